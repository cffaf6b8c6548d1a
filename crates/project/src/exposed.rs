//! Secrets that are written out in such a way that they cannot be taken from a text before it is stored.
//!
//! Only a text on its way to the store is held to this, so that whatever is there already still opens.

use dayend_record::Fault;
use dayend_yaml::{Diagnostic, Document, Node};

use crate::NOT_STORED;
use crate::secrets::in_query;

/// `conceal` gives the text as the store would have it.
pub(crate) fn exposed(document: &Document, conceal: &dyn Fn(&str) -> String) -> Vec<Diagnostic> {
    let mut places = Vec::new();
    find(&document.root, &mut Vec::new(), &mut places);
    let stored = (!places.is_empty()).then(|| Document::parse("", &conceal(&document.text)).0).flatten();
    let refuse = |keys: &Vec<String>| {
        let keys: Vec<&str> = keys.iter().map(String::as_str).collect();
        stored.as_ref()?.root.get(&keys)?.as_text().filter(|text| holds_secret(&keys, text))?;
        let hint = match keys[..] {
            ["params", name, "default"] => {
                format!(
                    "drop `{name}`, and write ${{env.NAME}} in the step that needs it; if it is no secret, rename it"
                )
            }
            _ => "put it in the environment, and write ${env.NAME}; in a URL, %XX for a space or a quote also does"
                .into(),
        };
        let fault = Fault::definition("this secret is written out, and would be kept in the store in clear")
            .hint(hint)
            .under(&keys);
        let without_value =
            |text: &str| if text == fault.message { text.to_owned() } else { format!("{}: ***", keys[keys.len() - 1]) };
        Some(document.place(&fault).concealing(without_value))
    };
    places.iter().filter_map(refuse).collect()
}

fn find(node: &Node, keys: &mut Vec<String>, places: &mut Vec<Vec<String>>) {
    if let Some(text) = node.as_text().filter(|_| !node.is_null())
        && holds_secret(&Vec::from_iter(keys.iter().map(String::as_str)), text)
    {
        places.push(keys.clone());
    }
    let members = node.members().map(|(key, member)| (key.to_owned(), member));
    let items = node.items().into_iter().flatten().enumerate().map(|(index, item)| (index.to_string(), item));
    for (key, child) in members.chain(items) {
        keys.push(key);
        find(child, keys, places);
        keys.pop();
    }
}

fn holds_secret(keys: &[&str], text: &str) -> bool {
    match keys {
        [.., "env", name]
        | [.., "http" | "soap" | "webhook" | "slack" | "teams", "headers" | "query", name]
        | ["params", name, "default"] => is_plain_secret((name, text)),
        // An expression, for a field that happens to be called `url`.
        [.., "map" | "check" | "control" | "header" | "trailer" | "key", _] => false,
        ["connections", _] | ["trigger", "file"] | [.., "transfer", "from" | "to"] | [.., "db" | "url" | "smtp"] => {
            password_in(text).is_some_and(is_literal) || text.contains("://") && in_query(text).any(is_plain_secret)
        }
        _ => false,
    }
}

/// A path may hold `:` and `@` too, as in `https://host:8443/users/ann@corp`.
fn password_in(url: &str) -> Option<&str> {
    let address = url.split_once("://")?.1.split('?').next()?;
    let (user, password) = address.rsplit_once('@')?.0.split_once(':')?;
    let is_port = password.split_once('/').is_some_and(|(digits, _)| digits.parse::<u16>().is_ok());
    (!user.contains('/') && !is_port).then_some(password)
}

/// Fewer names than are masked in a log, since `MAX_TOKENS: 100` must not be refused.
fn is_plain_secret((name, value): (&str, &str)) -> bool {
    const ENDINGS: &str =
        "PASSWORD PASSWD PASSPHRASE _PWD SECRET TOKEN AUTHORIZATION APIKEY API_KEY SECRET_KEY ACCESS_KEY";
    let name = name.to_ascii_uppercase().replace('-', "_");
    let is_switch = ["true", "false", "yes", "no", "0", "1"].iter().any(|word| value.eq_ignore_ascii_case(word));
    ENDINGS.split(' ').any(|ending| name.ends_with(ending)) && is_literal(value) && !is_switch
}

fn is_literal(value: &str) -> bool {
    !value.is_empty() && !value.contains("${") && !value.contains(NOT_STORED)
}
