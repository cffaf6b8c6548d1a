//! The keys of a step that reads and writes records.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use dayend_format::{csv, fixed, json, jsonl, xml};
use dayend_port::Mode;
use dayend_record::Decimal;
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, Unexpected, Visitor};

use crate::units::{deserialize_from_text, word_or_mapping};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Read {
    /// Paths or globs.
    pub file: Vec<String>,
    pub latest: Option<Latest>,
    /// Which file of a zip archive that holds several.
    pub member: Option<String>,

    pub db: Option<String>,
    pub query: Option<String>,
    pub table: Option<String>,

    pub csv: Option<csv::ReadOptions>,
    pub jsonl: Option<jsonl::ReadOptions>,
    pub json: Option<json::ReadOptions>,
    pub fixed: Option<fixed::ReadOptions>,
    pub xml: Option<xml::ReadOptions>,
    pub copybook: Option<dayend_copybook::ReadOptions>,
    pub xlsx: Option<dayend_xlsx::ReadOptions>,
    pub parquet: Option<dayend_parquet::ReadOptions>,
}

/// What makes one of a glob's files the latest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Latest {
    Name,
    Modified,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Write {
    /// Record types.
    pub records: Vec<String>,
    /// A list, to write one row for each of its items.
    pub explode: Option<String>,
    pub when: Option<String>,
    pub map: IndexMap<String, String>,
    pub columns: Option<Vec<String>>,

    pub db: Option<String>,
    pub table: Option<String>,
    /// Statements to run for each record, in place of a table.
    pub sql: Vec<String>,
    pub mode: Option<Mode>,
    pub key: Vec<String>,
    pub create: bool,
    pub allow_empty: bool,

    pub file: Option<String>,
    pub header: Option<IndexMap<String, String>>,
    pub trailer: Option<IndexMap<String, String>>,

    pub csv: Option<csv::WriteOptions>,
    pub jsonl: Option<jsonl::WriteOptions>,
    pub json: Option<json::WriteOptions>,
    pub fixed: Option<fixed::WriteOptions>,
    pub xml: Option<xml::WriteOptions>,
    pub copybook: Option<dayend_copybook::WriteOptions>,
    pub xlsx: Option<dayend_xlsx::WriteOptions>,
    pub parquet: Option<dayend_parquet::WriteOptions>,
    pub report: Option<dayend_report::WriteOptions>,
}

impl Write {
    /// `file: "-"`.
    pub fn is_standard_output(&self) -> bool {
        self.file.as_deref() == Some("-")
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Rejects {
    pub limit: RejectLimit,
    pub write: Option<Box<Write>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Duplicates {
    /// The run ends as already done.
    #[default]
    Refuse,
    /// The step succeeds with nothing to do.
    Skip,
}

/// Written as a count, which splits one file by bytes and several by file, or as a mapping.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, remote = "Self")]
pub struct Partitions {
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
