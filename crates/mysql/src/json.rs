//! MySQL's `json` keeps the parsed document: of two members with one name only the last, and numbers as 64-bit
//! integers or floats.

use std::borrow::Cow;

use dayend_record::{Decimal, quote};

/// Why the server would not give this valid document back with the same content.
pub(crate) fn survives_parsing(document: &str) -> Result<(), String> {
    let (mut names, mut starts) = (Vec::<Cow<str>>::new(), Vec::new());
    let mut rest = document;
    while let Some(first) = rest.bytes().next() {
        let length = match first {
            b'"' => string_length(rest.as_bytes()),
            b'-' | b'0'..=b'9' => {
                rest.find(|c| !matches!(c, '0'..='9' | '-' | '+' | '.' | 'e' | 'E')).unwrap_or(rest.len())
            }
            _ => rest.ceil_char_boundary(1),
        };
        let token;
        (token, rest) = rest.split_at(length);
        match first {
            b'{' => starts.push(names.len()),
            b'}' => {
                let start = starts.pop().unwrap_or(0);
                names[start..].sort_unstable();
                if let Some(twice) = names[start..].windows(2).find(|pair| pair[0] == pair[1]) {
                    return Err(format!("two members named {}, of which MySQL would keep one", quote(&twice[0])));
                }
                names.truncate(start);
            }
            b'"' if rest.trim_start().starts_with(':') => names.push(match serde_json::from_str::<&str>(token) {
                Ok(plain) => plain.into(),
                Err(_) => serde_json::from_str::<String>(token).map_or(token.into(), Cow::Owned),
            }),
            b'-' | b'0'..=b'9' if !is_exact(token) => {
                return Err(format!(
                    "the number {}, which MySQL could round: a longtext column keeps it",
                    quote(token)
                ));
            }
            _ => {}
        }
    }
    Ok(())
}

fn string_length(text: &[u8]) -> usize {
    let mut at = 1;
    while let Some(&byte) = text.get(at).filter(|&&byte| byte != b'"') {
        at += if byte == b'\\' { 2 } else { 1 };
    }
    text.len().min(at + 1)
}

/// The server's parser takes one multiplication or division, which is right only if both operands are exact floats.
fn is_exact(number: &str) -> bool {
    const EXACT_DIGITS: u8 = 15;
    const EXACT_POWER: u8 = 22;
    let is_short = |decimal: Decimal| decimal.digits() <= EXACT_DIGITS && decimal.scale() <= EXACT_POWER;
    number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok() || number.parse().is_ok_and(is_short)
}

#[cfg(test)]
mod tests {
    use super::survives_parsing;

    #[test]
    fn documents_that_parsing_would_change_are_found() {
        for (document, survives) in [
            (r#"{"a": 1.25, "b": {"a": [18446744073709551615, -9223372036854775808, 1e-7]}, "é": true}"#, true),
            (r#"[{"a": "a"}, {"a": "12345678901234567.89 \" }"}]"#, true),
            (r#"{"a": 1, "b": {}, "\u0061" : 2}"#, false),
            ("12345678901234567.89", false),
            ("[18446744073709551616]", false),
            ("[1e400]", false),
        ] {
            assert_eq!(survives_parsing(document).is_ok(), survives, "{document}");
        }
    }
}
