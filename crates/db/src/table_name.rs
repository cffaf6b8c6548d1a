//! A table's name as a user writes it: `claims`, `cms.claims`, or `"Odd.Name"`.

use dayend_record::{Fault, Result, quote};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    pub text: String,
    /// Its letter case counts.
    pub quoted: bool,
}

/// The schema, if one is named, and the table.
pub fn parse(name: &str) -> Result<(Option<Part>, Part)> {
    let mut parts = vec![Part { text: String::new(), quoted: false }];
    let (mut in_quotes, mut characters) = (false, name.trim().chars().peekable());
    while let (Some(character), Some(part)) = (characters.next(), parts.last_mut()) {
        match character {
            '"' if in_quotes && characters.next_if_eq(&'"').is_some() => part.text.push('"'),
            '"' if in_quotes => in_quotes = false,
            '"' if part.text.is_empty() => (in_quotes, part.quoted) = (true, true),
            '.' if !in_quotes => parts.push(Part { text: String::new(), quoted: false }),
            character => part.text.push(character),
        }
    }
    let well_formed = !in_quotes && parts.iter().all(|part| !part.text.is_empty() && !part.text.contains('\0'));
    match (parts.pop(), parts.pop()) {
        (Some(table), schema) if well_formed && parts.is_empty() => Ok((schema, table)),
        _ => Err(Fault::definition(format!("expected a table's name, found {}", quote(name)))
            .hint("write TABLE or SCHEMA.TABLE, with double quotes round a name that holds a dot")),
    }
}
