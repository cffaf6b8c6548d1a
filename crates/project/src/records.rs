//! The keys of a step that reads and writes records.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use dayend_port::Mode;
use dayend_record::Decimal;
use dayend_record::json_schema::or;
use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, Unexpected, Visitor};

use crate::format_table::formats;
use crate::units::{deserialize_from_text, word_or_mapping};

formats! { read
    #[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields, default)]
    pub struct Read {
        /// A path, a glob, or a list of them.
        pub file: Vec<String>,
        /// Of the matching files, read only the last.
        pub latest: Option<Latest>,
        /// Which file of a zip archive that holds several.
        pub member: Option<String>,

        /// In place of files: a connection's name, or a URL.
        pub db: Option<String>,
        /// SQL, with `:name` for a parameter.
        pub query: Option<String>,
        /// A whole table, in place of a query.
        pub table: Option<String>,
    }
}

/// What makes one of a glob's files the latest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Latest {
    Name,
    Modified,
}

formats! { write
    #[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields, default)]
    pub struct Write {
        /// Only these record types.
        pub records: Vec<String>,
        /// A list, to write one row for each of its items.
        pub explode: Option<String>,
        /// An expression. Only records for which it holds are written here.
        pub when: Option<String>,
        /// Fields to add or replace for this output alone, each with its expression.
        pub map: IndexMap<String, String>,
        /// The fields to write, in this order.
        pub columns: Option<Vec<String>>,

        /// A connection's name, or a URL.
        pub db: Option<String>,
        /// Fields meet its columns by name.
        pub table: Option<String>,
        /// Statements to run for each record, in place of a table.
        pub sql: Vec<String>,
        /// Lets a record count as written when its statements, all of them updates, match no row.
        pub allow_unmatched: bool,
        /// How rows meet those that the table has. The default is `append`.
        pub mode: Option<Mode>,
        /// The columns by which an upsert finds a row.
        pub key: Vec<String>,
        /// Makes the table if it is missing.
        pub create: bool,
        /// Lets an input with no records replace the table's rows.
        pub allow_empty: bool,

        /// A path, or `-` for standard output.
        pub file: Option<String>,
        /// The fields of a computed first record, each with its expression.
        pub header: Option<IndexMap<String, String>>,
        /// The fields of a computed last record, each with its expression.
        pub trailer: Option<IndexMap<String, String>>,
    }
}

impl Write {
    /// `file: "-"`.
    pub fn is_standard_output(&self) -> bool {
        self.file.as_deref() == Some("-")
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Rejects {
    /// How many records may be rejected, or a share such as "2%". The default is 0.
    pub limit: RejectLimit,
    /// A file or a table that gets them too.
    pub write: Option<Box<Write>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, JsonSchema)]
#[schemars(with = "String", inline)]
pub enum RejectLimit {
    Count(u64),
    Percent(Decimal),
}

impl Default for RejectLimit {
    fn default() -> RejectLimit {
        RejectLimit::Count(0)
    }
}

impl RejectLimit {
    /// How many of `records` may be rejected. A share is rounded down.
    pub fn of(self, records: u64) -> u64 {
        match self {
            RejectLimit::Count(count) => count,
            RejectLimit::Percent(percent) => {
                (percent.units() * i128::from(records) / Decimal::power_of_ten(percent.scale() + 2)) as u64
            }
        }
    }
}

impl FromStr for RejectLimit {
    type Err = String;

    fn from_str(text: &str) -> Result<RejectLimit, String> {
        let is_share = |it: &Decimal| (Decimal::ZERO..=Decimal::from(100)).contains(it) && it.scale() <= 9;
        let limit = match text.strip_suffix('%') {
            Some(percent) => percent.trim().parse().ok().filter(is_share).map(RejectLimit::Percent),
            None => text.parse().ok().map(RejectLimit::Count),
        };
        limit.ok_or_else(|| format!("expected a number of records, or a share from 0% to 100%, found `{text}`"))
    }
}

deserialize_from_text!(RejectLimit);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Checkpoint {
    #[default]
    Adaptive,
    Records(u64),
    Every(Duration),
    /// All or nothing.
    None,
}

impl<'de> Deserialize<'de> for Checkpoint {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Checkpoint, D::Error> {
        deserializer.deserialize_any(CheckpointVisitor)
    }
}

impl JsonSchema for Checkpoint {
    fn schema_name() -> Cow<'static, str> {
        "Checkpoint".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let properties = json_schema!({
            "records": {"description": "Commit after this many records.", "type": "integer", "minimum": 1},
            "seconds": {"description": "Commit after this many seconds.", "type": "number", "exclusiveMinimum": 0},
        });
        json_schema!({"anyOf": [
            {"const": "none", "description": "All or nothing."},
            {"const": "adaptive", "description": "The default."},
            {"type": "object", "properties": properties, "additionalProperties": false, "maxProperties": 1},
        ]})
    }
}

struct CheckpointVisitor;

impl<'de> Visitor<'de> for CheckpointVisitor {
    type Value = Checkpoint;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("{records: N}, {seconds: N}, none or adaptive")
    }

    fn visit_str<E: Error>(self, word: &str) -> Result<Checkpoint, E> {
        match word {
            "none" => Ok(Checkpoint::None),
            "adaptive" => Ok(Checkpoint::Adaptive),
            _ => Err(E::invalid_value(Unexpected::Str(word), &self)),
        }
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Checkpoint, M::Error> {
        let checkpoint = match map.next_key::<String>()?.as_deref() {
            Some("records") => Some(map.next_value()?).filter(|&records| records > 0).map(Checkpoint::Records),
            Some("seconds") => {
                Duration::try_from_secs_f64(map.next_value()?).ok().filter(|it| !it.is_zero()).map(Checkpoint::Every)
            }
            Some(other) => return Err(M::Error::unknown_field(other, &["records", "seconds"])),
            None => Some(Checkpoint::Adaptive),
        };
        match map.next_key::<String>()? {
            Some(_) => Err(M::Error::custom("expected either `records` or `seconds`, found more")),
            None => checkpoint
                .ok_or_else(|| M::Error::custom("expected a number above 0; `checkpoint: none` is all or nothing")),
        }
    }
}

/// What an input that was already appended means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Duplicates {
    /// The run ends as already done.
    #[default]
    Refuse,
    /// The step succeeds with nothing to do.
    Skip,
}

/// Written as a count, which splits one file by bytes and several by file, or as a mapping.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, remote = "Self")]
#[schemars(!remote, transform = or::<usize>)]
pub struct Partitions {
    /// How many parts go at once.
    pub count: usize,
    /// Fields whose hash picks a record's partition.
    #[serde(default)]
    pub key: Vec<String>,
    /// A column of a query, whose values are split into ranges.
    pub range: Option<String>,
}

impl Partitions {
    /// The fields whose records all go to one partition, and so keep their order.
    pub fn kept_together(&self) -> impl Iterator<Item = &String> {
        self.key.iter().chain(&self.range)
    }
}

word_or_mapping!(Partitions, "a count, or {count: N, key: FIELD}", |text| {
    text.parse()
        .map(|count| Partitions { count, ..Partitions::default() })
        .map_err(|_| format!("expected a count, found `{text}`"))
});
