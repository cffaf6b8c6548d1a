//! Separated values: CSV, TSV and their kin.

mod dialect;
mod formula;
mod read;
mod split;
mod survey;
mod write;

use dayend_port::{ReadFormat, WriteFormat};
use dayend_record::Result;
use serde::Deserialize;

use crate::fields::{DecimalMark, Fields, Words};
pub use crate::text::LineEnding;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReadOptions {
    /// Found from the file unless given.
    pub separator: Option<String>,
    /// One character, or `none`.
    pub quote: Option<String>,
    pub escape: Option<String>,
    /// Found from the header unless given.
    pub space_after_separator: Option<Space>,
    pub header: Option<bool>,
    /// Lines above the header.
    pub skip: Option<u64>,
    pub encoding: Option<String>,
    pub decimal: Option<DecimalMark>,
    pub date_format: Option<String>,
    pub zone: Option<String>,
    pub null: Option<Words>,
    pub empty_rows: Option<EmptyRows>,
    pub formulas: ReadFormulas,
    pub fields: Fields,
}

/// Whether a space after a separator is only there for the eye, or is the start of the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Space {
    Skip,
    Keep,
}

/// Whether a row of the right width with nothing in it is a record of nulls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EmptyRows {
    Skip,
    Keep,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ReadFormulas {
    #[default]
    Keep,
    /// Drops the apostrophe that the writer puts before a formula.
    Unguard,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WriteOptions {
    pub separator: Option<String>,
    /// One character, or `none`.
    pub quote: Option<String>,
    /// Whether a row names the columns. It does by default.
    pub header: Option<bool>,
    pub line_ending: LineEnding,
    pub encoding: Option<String>,
    /// On by default for UTF-16 alone.
    pub bom: Option<bool>,
    pub decimal: Option<DecimalMark>,
    pub date_format: Option<String>,
    pub formulas: WriteFormulas,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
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
