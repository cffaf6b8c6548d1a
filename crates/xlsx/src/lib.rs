//! Excel workbooks as records. Without the `codec` feature only the options exist.

#[cfg(feature = "codec")]
mod read;
#[cfg(feature = "codec")]
mod serial;
#[cfg(feature = "codec")]
mod write;

use dayend_format::fields::{DecimalMark, ExtraRows, Fields, Words};
use dayend_port::{ReadFormat, WriteFormat};
use dayend_record::Result;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "XlsxReadOptions")]
pub struct ReadOptions {
    /// By default, the only sheet that holds anything.
    pub sheet: Option<String>,
    /// `false` if no row names the columns. `true` takes the first even if it looks like data.
    pub header: Option<bool>,
    /// Rows above the header.
    pub skip: Option<u64>,
    /// Units under the header, and totals at the end.
    pub extra_rows: Option<ExtraRows>,
    /// The decimal mark.
    pub decimal: Option<DecimalMark>,
    /// A strftime pattern, such as "%d/%m/%Y".
    pub date_format: Option<String>,
    /// The time zone of instants that have no offset.
    pub zone: Option<String>,
    /// Words that mean null.
    pub null: Option<Words>,
    /// Types, by field name.
    pub fields: Fields,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "XlsxWriteOptions")]
pub struct WriteOptions {
    /// The sheet's name.
    pub sheet: Option<String>,
    /// Whether a row names the columns. It does by default.
    pub header: Option<bool>,
}

#[cfg(feature = "codec")]
pub fn reader(options: &ReadOptions) -> Result<Box<dyn ReadFormat>> {
    Ok(Box::new(read::XlsxReader::new(options)?))
}

#[cfg(feature = "codec")]
pub fn writer(options: &WriteOptions) -> Result<Box<dyn WriteFormat>> {
    Ok(Box::new(write::XlsxWriter::new(options)?))
}

#[cfg(not(feature = "codec"))]
pub fn reader(_: &ReadOptions) -> Result<Box<dyn ReadFormat>> {
    Err(left_out())
}

#[cfg(not(feature = "codec"))]
pub fn writer(_: &WriteOptions) -> Result<Box<dyn WriteFormat>> {
    Err(left_out())
}

#[cfg(not(feature = "codec"))]
fn left_out() -> dayend_record::Fault {
    dayend_record::Fault::definition("this build of dayend lacks the xlsx format")
        .hint("use a build that has the default features")
}

/// The size of a sheet.
#[cfg(feature = "codec")]
const MAX_ROWS: u32 = 1 << 20;
#[cfg(feature = "codec")]
const MAX_COLUMNS: usize = 1 << 14;

/// The significant digits that a spreadsheet keeps of a number.
#[cfg(feature = "codec")]
const NUMBER_DIGITS: u8 = 15;
