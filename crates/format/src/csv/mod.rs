//! Separated values: CSV, TSV and their kin.

mod dialect;
mod formula;
mod read;
mod split;
mod survey;
mod write;

use dayend_port::{ReadFormat, WriteFormat};
use dayend_record::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::fields::{DecimalMark, ExtraRows, Fields, Words};
pub use crate::text::LineEnding;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "CsvReadOptions")]
pub struct ReadOptions {
    /// Found from the file unless given.
    pub separator: Option<String>,
    /// One character, or `none`.
    pub quote: Option<String>,
    /// Makes a quote inside quotes literal. Doubling always works.
    pub escape: Option<String>,
    /// Found from the header unless given.
    pub space_after_separator: Option<Space>,
    /// `false` if no row names the columns. `true` takes the first even if it looks like data.
    pub header: Option<bool>,
    /// Lines above the header.
    pub skip: Option<u64>,
    /// Such as utf-8, windows-1252 or utf-16le.
    pub encoding: Option<String>,
    /// The decimal mark.
    pub decimal: Option<DecimalMark>,
    /// A strftime pattern, such as "%d/%m/%Y".
    pub date_format: Option<String>,
    /// The time zone of instants that have no offset.
    pub zone: Option<String>,
    /// Words that mean null.
    pub null: Option<Words>,
    pub empty_rows: Option<EmptyRows>,
    /// Units under the header, and totals at the end.
    pub extra_rows: Option<ExtraRows>,
    /// Whether an apostrophe before a formula is a guard, to be taken off. Unless this says, such a value is a reject.
    pub formulas: Option<ReadFormulas>,
    /// Types, by field name.
    pub fields: Fields,
}

/// Whether a space after a separator is only there for the eye, or is the start of the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Space {
    Skip,
    Keep,
}

/// Whether a row of the right width with nothing in it is a record of nulls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EmptyRows {
    Skip,
    Keep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ReadFormulas {
    Keep,
    /// Drops the apostrophe that the writer puts before a formula.
    Unguard,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "CsvWriteOptions")]
pub struct WriteOptions {
    /// Any characters, or `tab`. A comma by default.
    pub separator: Option<String>,
    /// One character, or `none`.
    pub quote: Option<String>,
    /// Whether a row names the columns. It does by default.
    pub header: Option<bool>,
    /// `lf` by default.
    pub line_ending: LineEnding,
    /// Such as utf-8, windows-1252 or utf-16le.
    pub encoding: Option<String>,
    /// On by default for UTF-16 alone.
    pub bom: Option<bool>,
    /// The decimal mark.
    pub decimal: Option<DecimalMark>,
    /// A strftime pattern, such as "%d/%m/%Y".
    pub date_format: Option<String>,
    /// Whether text that a spreadsheet would run is guarded, as it is by default.
    pub formulas: WriteFormulas,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WriteFormulas {
    /// Puts an apostrophe before text that a spreadsheet would run.
    #[default]
    Guard,
    Keep,
}

pub fn reader(options: &ReadOptions) -> Result<Box<dyn ReadFormat>> {
    Ok(Box::new(survey::CsvReader::new(options)?))
}

pub fn writer(options: &WriteOptions) -> Result<Box<dyn WriteFormat>> {
    Ok(Box::new(write::CsvWriter::new(options)?))
}
