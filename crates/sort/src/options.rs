//! What a job can say about a sort.

use dayend_record::json_schema::or_words;
use dayend_record::quote;
use dayend_rules::RuleSet;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "SortOptions")]
pub struct Options {
    /// The keys, most significant first, as in `amount desc`.
    pub by: Vec<Key>,
    /// Keeps only the first record of each key.
    pub unique: bool,
    /// Keeps only the first record of each key, with the totals of these fields in it.
    pub sum: Vec<String>,
    /// The order of text.
    pub collation: Collation,
    /// The budget. The default is 256MB.
    pub memory: Memory,
    /// The record types that are sorted.
    pub records: Vec<String>,
    /// What becomes of the other types. By default they are kept, as long as they still describe the file.
    pub others: Option<Others>,
}

impl Options {
    /// The fields that it reads, each by its own name without its groups'.
    pub fn names(&self) -> Vec<String> {
        let written = self.by.iter().map(|key| &key.field).chain(&self.sum);
        // A dot may also be part of a column's name.
        let mut names = Vec::new();
        for name in written.flat_map(|name| [name.as_str(), name.rsplit('.').next().unwrap_or(name)]) {
            if !names.iter().any(|known| known == name) {
                names.push(name.to_string());
            }
        }
        names
    }

    /// What to give a survey as the fields that are needed: [`names`](Self::names), and whatever in the text of the
    /// step's filter could be a field's name.
    pub fn needed(&self, filter: Option<&str>) -> Vec<String> {
        let filter = filter.unwrap_or_default();
        let words = filter.split(|c: char| !c.is_alphanumeric() && c != '_').chain(filter.split('"'));
        let bare = RuleSet { map: Vec::new(), check: Vec::new(), filter: Some(filter) }.names();
        self.names().into_iter().chain(bare).chain(words.filter(|word| !word.is_empty()).map(String::from)).collect()
    }
}

/// Written as in SQL: `amount desc nulls last`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(from = "String")]
pub struct Key {
    pub field: String,
    pub descending: bool,
    pub nulls_first: bool,
}

impl From<String> for Key {
    fn from(text: String) -> Key {
        fn without<'t>(text: &'t str, word: &str) -> Option<&'t str> {
            let (rest, last) = text.rsplit_once(char::is_whitespace)?;
            last.eq_ignore_ascii_case(word).then_some(rest.trim_end())
        }
        let text = text.trim();
        let placed = |word, first| Some((without(without(text, word)?, "nulls")?, Some(first)));
        let (text, nulls_first) = placed("first", true).or(placed("last", false)).unwrap_or((text, None));
        let directions = [("desc", true), ("descending", true), ("asc", false), ("ascending", false)];
        let directed = directions.iter().find_map(|&(word, descending)| Some((without(text, word)?, descending)));
        let (field, descending) = directed.unwrap_or((text, false));
        let field = field.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(field);
        Key { field: field.to_string(), descending, nulls_first: nulls_first.unwrap_or(descending) }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(transform = or_words(&["ascii"]))]
pub enum Collation {
    /// The bytes of the input's own character set.
    #[default]
    Source,
    /// The input's code page if that is EBCDIC, and otherwise cp037.
    Ebcdic,
    #[serde(alias = "ascii")]
    Unicode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Others {
    Keep,
    Drop,
}

/// A budget in bytes, written as `256MB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Memory(pub usize);

impl Default for Memory {
    fn default() -> Memory {
        Memory(256 << 20)
    }
}

impl TryFrom<String> for Memory {
    type Error = String;

    fn try_from(text: String) -> Result<Memory, String> {
        let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
        let shift = match unit.trim().to_ascii_lowercase().as_str() {
            "k" | "kb" | "kib" => Some(10),
            "m" | "mb" | "mib" => Some(20),
            "g" | "gb" | "gib" => Some(30),
            _ => None,
        };
        match shift.zip(number.parse::<f64>().ok()).map(|(shift, number)| (number * f64::from(1 << shift)) as usize) {
            Some(bytes) if bytes >= 1 << 20 => Ok(Memory(bytes)),
            _ => Err(format!("expected a size of at least 1MB, such as 256MB or 2GB, found {}", quote(&text))),
        }
    }
}
