//! Fixed-width text, with its columns declared in the job.

mod cutter;
mod padding;
mod read;
mod write;

use std::ops::Range;

use dayend_port::{MAX_RECORD_BYTES, ReadFormat, WriteFormat};
use dayend_record::{Fault, MAX_DIGITS, Result, Type};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::fields::{DecimalMark, Words};
pub use crate::text::LineEnding;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "FixedReadOptions")]
pub struct ReadOptions {
    /// Each field's place and type, by name.
    pub fields: Fields,
    /// The characters in a record, for a file without line endings.
    pub length: Option<usize>,
    /// Lines, or records of `length`, before the data.
    pub skip: u64,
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
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "FixedWriteOptions")]
pub struct WriteOptions {
    /// Each field's place, by name.
    pub fields: Fields,
    /// The same, for a computed header.
    pub header_fields: Fields,
    /// The same, for a computed trailer.
    pub trailer_fields: Fields,
    /// The characters in a record, for a file without line endings.
    pub length: Option<usize>,
    /// `lf` by default.
    pub line_ending: LineEnding,
    /// Such as utf-8, windows-1252 or utf-16le.
    pub encoding: Option<String>,
    /// The decimal mark.
    pub decimal: Option<DecimalMark>,
    /// A strftime pattern, such as "%d/%m/%Y".
    pub date_format: Option<String>,
}

pub type Fields = IndexMap<String, FieldOptions>;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a mapping such as {type: integer, width: 8}")]
#[schemars(rename = "FixedFieldOptions")]
pub struct FieldOptions {
    /// In characters.
    pub width: usize,
    /// From 1. By default a field follows the one before it.
    pub start: Option<usize>,
    /// The field's type.
    #[serde(rename = "type")]
    pub ty: Option<Type>,
    /// Digits after an implied decimal point.
    pub scale: Option<u8>,
    /// By default numbers go right, and the rest left.
    pub align: Option<Align>,
    /// A space by default.
    pub pad: Option<char>,
    /// A filler is not read, and is written as padding.
    #[serde(default)]
    pub filler: bool,
    /// A strftime pattern.
    pub format: Option<String>,
    /// The time zone of instants that have no offset.
    pub zone: Option<String>,
    /// Words that mean null.
    pub null: Option<Words>,
    /// The decimal mark.
    pub decimal: Option<DecimalMark>,
    /// The sign or code that may stand beside a number.
    pub currency: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Align {
    Left,
    Right,
}

pub fn reader(options: &ReadOptions) -> Result<Box<dyn ReadFormat>> {
    Ok(Box::new(read::FixedReader::new(options)?))
}

pub fn writer(options: &WriteOptions) -> Result<Box<dyn WriteFormat>> {
    Ok(Box::new(write::FixedWriter::new(options)?))
}

/// A field, and the characters that it takes.
#[derive(Clone)]
struct Slot {
    name: String,
    span: Range<usize>,
    options: FieldOptions,
}

impl Slot {
    fn pad(&self) -> char {
        self.options.pad.unwrap_or(' ')
    }

    fn align(&self, ty: &Type) -> Align {
        self.options.align.unwrap_or(if ty.is_number() { Align::Right } else { Align::Left })
    }
}

/// Checks and places the fields under `option`.
fn lay_out(fields: &Fields, option: &str, length: Option<usize>) -> Result<Vec<Slot>> {
    // Four bytes a character must still fit a record.
    const MOST: usize = MAX_RECORD_BYTES / 4;
    if fields.values().all(|field| field.filler) {
        return Err(Fault::definition("fixed-width text needs its fields declared")
            .hint(format!("add `{option}`, as in {{id: {{type: integer, width: 8}}, name: {{width: 20}}}}"))
            .under(&[option]));
    }
    if length.is_some_and(|length| length > MOST) {
        return Err(Fault::definition(format!("a record has at most {MOST} characters")).under(&["length"]));
    }
    let mut end = 0;
    let place = |(name, options): (&String, &FieldOptions)| {
        let fault = |key, message: String| Err(Fault::definition(message).under(&[option, name, key]));
        let Some(start) = options.start.map_or(Some(end), |start| start.checked_sub(1)) else {
            return fault("start", "the first character is number 1".into());
        };
        end = start.saturating_add(options.width);
        let limit = length.unwrap_or(MOST);
        if options.width == 0 {
            fault("width", "a field is at least 1 character wide".into())
        } else if end > limit {
            fault("width", format!("the field ends at character {end}, and a record has at most {limit}"))
        } else if options.scale.is_some_and(|scale| scale > MAX_DIGITS) {
            fault("scale", format!("a number has at most {MAX_DIGITS} digits"))
        } else if let Some(ty) = options.ty.as_ref().filter(|ty| options.scale.is_some() && !ty.is_number()) {
            fault("scale", format!("`scale` is for numbers, and this field is {ty}"))
        } else if options.pad.is_some_and(|pad| pad.is_control() && pad != '\0' || matches!(pad, '1'..='9' | '-')) {
            fault("pad", "this character could be taken for part of the value or the record's end".into())
        } else {
            Ok(Slot { name: name.clone(), span: start..end, options: options.clone() })
        }
    };
    fields.iter().map(place).collect()
}
