use dayend_record::{Fault, Result, quote};

#[derive(Clone, Debug)]
pub(super) struct Dialect {
    pub separator: String,
    pub quote: Option<u8>,
    /// Inside quotes, it makes the quote or the escape after it literal.
    pub escape: Option<u8>,
    /// Whether a space after a separator belongs to it.
    pub skips_space: bool,
}

impl Dialect {
    /// From the options. The separator is a comma unless given.
    pub fn new(separator: Option<&str>, quote_option: Option<&str>, escape: Option<&str>) -> Result<Dialect> {
        let quote_byte = character("quote", quote_option.unwrap_or("\""))?;
        let escape = character("escape", escape.unwrap_or("none"))?.filter(|&escape| Some(escape) != quote_byte);
        let separator = match separator.unwrap_or(",") {
            "tab" | "\\t" => "\t",
            "comma" => ",",
            "semicolon" => ";",
            "pipe" => "|",
            "space" => " ",
            other => other,
        };
        let is_taken =
            |byte: u8| matches!(byte, b'\n' | b'\r') || byte.is_ascii_alphanumeric() || Some(byte) == quote_byte;
        if separator.is_empty() || separator.bytes().any(is_taken) {
            let message = format!("expected a separator such as \";\", \"|\" or tab, found {}", quote(separator));
            return Err(Fault::definition(message).under(&["separator"]));
        }
        Ok(Dialect { separator: separator.to_string(), quote: quote_byte, escape, skips_space: false })
    }

    pub fn with_separator(&self, separator: &str) -> Dialect {
        Dialect { separator: separator.to_string(), ..self.clone() }
    }
}

fn character(option: &str, text: &str) -> Result<Option<u8>> {
    match text.as_bytes() {
        b"" | b"none" => Ok(None),
        &[byte] if byte.is_ascii_punctuation() => Ok(Some(byte)),
        _ => {
            let message = format!("expected one punctuation mark or `none`, found {}", quote(text));
            Err(Fault::definition(message).under(&[option]))
        }
    }
}
