//! How names are compared.

/// The form in which two names meet: case, spaces, hyphens and underscores do not count.
pub fn fold(name: &str) -> String {
    name.chars().filter(|&c| !c.is_whitespace() && c != '-' && c != '_').flat_map(char::to_lowercase).collect()
}

/// Where `name` stands among `names`: the exact spelling, or else the only one that folds the same.
pub fn find<'a>(name: &str, names: impl Iterator<Item = &'a str> + Clone) -> Option<usize> {
    names.clone().position(|candidate| candidate == name).or_else(|| {
        let folded = fold(name);
        let mut matches = names.enumerate().filter(|(_, candidate)| fold(candidate) == folded);
        matches.next().filter(|_| matches.next().is_none()).map(|(index, _)| index)
    })
}

/// The candidate that `name` is most likely a misspelling of.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = fold(name);
    let allowed = name.chars().count().div_ceil(3);
    candidates
        .into_iter()
        .map(|candidate| (strsim::osa_distance(&name, &fold(candidate)), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// A hint for an unknown name: the likely spelling, or else the choices. `what` is a plural, such as "fields".
pub fn suggest<'a>(name: &str, what: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    const MOST_LISTED: usize = 30;
    let candidates: Vec<&str> = candidates.into_iter().collect();
    match nearest(name, candidates.iter().copied()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None if candidates.is_empty() => format!("there are no {what}"),
        None if candidates.len() > MOST_LISTED => {
            format!("the {what} are {}, ...", candidates[..MOST_LISTED].join(", "))
        }
        None => format!("the {what} are {}", candidates.join(", ")),
    }
}

/// `Claim ID` and `CLAIM-ID` both become `claim_id`, which needs no quotes in anyone's SQL.
pub fn snake_case(name: &str) -> String {
    name.split(|c: char| c.is_whitespace() || c == '-')
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("_")
        .to_lowercase()
}
