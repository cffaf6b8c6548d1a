//! What formats that hold their values as text have in common: declared fields, finding the header, the ways that
//! people spell numbers and dates, and inferring types.
//!
//! A reader makes [`Declarations`] from its options, finds its names with [`find_header`], shows each column's cells to
//! a [`ColumnSurvey`], and [`settle`]s those into the [`Column`]s that read the values.

mod column;
mod date;
mod declare;
mod extra;
mod header;
mod number;
mod spell;
mod survey;

pub use column::{Column, describe, schema_of};
pub(crate) use date::DateFormat;
pub use declare::{Declarations, FieldOptions, Fields, Spellings, Words};
pub use extra::{ExtraRows, looks_like_totals, totals_reason};
pub use header::{Header, HeaderSearch, TOP_BYTES, TOP_ROWS, TopRow, find_header};
pub use number::DecimalMark;
pub use survey::{ColumnSurvey, SAMPLE_RECORDS, settle};

/// No record has more fields than this.
pub const MAX_FIELDS: usize = 20_000;
pub(crate) use declare::spellings;
pub(crate) use header::{DECIMAL_COMMA_ADVICE, could_be_split_number};
pub(crate) use spell::Speller;
