//! What a job can say about a mainframe file.

use std::fmt;

use dayend_port::MAX_RECORD_BYTES;
use dayend_record::{Fault, Result};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "CopybookReadOptions")]
pub struct ReadOptions {
    /// The copybook.
    pub path: String,
    /// Which columns of the copybook hold code. Found from its text unless given.
    pub source_format: Option<SourceFormat>,
    /// cp037 by default; also ascii, latin1 and the other EBCDIC pages.
    pub encoding: Option<String>,
    /// How the file says where a record ends.
    pub framing: Framing,
    /// For record descriptor words that other tools wrote.
    pub rdw: Descriptor,
    /// For block descriptor words that other tools wrote.
    pub bdw: Descriptor,
    /// With `framing: length_field`.
    pub length_field: Option<LengthField>,
    /// For records that are padded beyond the layout.
    pub record_length: Option<usize>,
    /// Bytes at the start of the file that are no records.
    pub skip_start: u64,
    /// Bytes at the end of the file that are no records.
    pub skip_end: u64,
    /// The form of COMP-1 and COMP-2.
    pub floats: Floats,
    /// The byte order of COMP-5 and of IEEE floats.
    pub native_endian: Endian,
    pub odo: Odo,
    /// The one 01 level, REDEFINES or group to use.
    pub record: Option<String>,
    /// For a file with several kinds of record.
    pub record_types: Option<RecordTypes>,
    /// The file holds corrected rejects, so its first and last records are of no special type.
    #[serde(skip)]
    pub corrections: bool,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "CopybookWriteOptions")]
pub struct WriteOptions {
    /// The copybook.
    pub path: String,
    /// Which columns of the copybook hold code. Found from its text unless given.
    pub source_format: Option<SourceFormat>,
    /// cp037 by default; also ascii, latin1 and the other EBCDIC pages.
    pub encoding: Option<String>,
    /// How the file says where a record ends.
    pub framing: Framing,
    /// For record descriptor words that other tools wrote.
    pub rdw: Descriptor,
    /// For block descriptor words that other tools wrote.
    pub bdw: Descriptor,
    /// With `framing: length_field`.
    pub length_field: Option<LengthField>,
    /// For records that are padded beyond the layout.
    pub record_length: Option<usize>,
    /// For `bdw`. The default is 27998.
    pub block_size: Option<usize>,
    /// Whether a record may go on in the next block.
    pub spanned: bool,
    /// The form of COMP-1 and COMP-2.
    pub floats: Floats,
    /// The byte order of COMP-5 and of IEEE floats.
    pub native_endian: Endian,
    pub odo: Odo,
    pub signs: Signs,
    /// What is written for a number that is null. Without it, such a record is a reject.
    pub null_numbers: Option<NullNumbers>,
    /// The one 01 level, REDEFINES or group to use.
    pub record: Option<String>,
    /// The layout of the computed header.
    pub header_record: Option<String>,
    /// The layout of the computed trailer.
    pub trailer_record: Option<String>,
    /// For a file with several kinds of record.
    pub record_types: Option<RecordTypes>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SourceFormat {
    /// Code in columns 8 to 72.
    Fixed,
    /// Code from column 8 to the end of the line.
    Variable,
    Free,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Framing {
    #[default]
    Fixed,
    Rdw,
    Bdw,
    Lines,
    LengthField,
    None,
}

/// How a record or block descriptor word holds its length. The default is how z/OS does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Descriptor {
    /// Its byte order.
    pub endian: Endian,
    /// Whether the length counts the word itself.
    pub includes_header: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Endian {
    #[default]
    Big,
    Little,
}

/// A record is `field + add` bytes long.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LengthField {
    /// The item that holds the length.
    pub field: String,
    /// Bytes that it does not count.
    #[serde(default)]
    pub add: i32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Floats {
    #[default]
    Ibm,
    Ieee,
}

/// Where the items after an OCCURS DEPENDING ON table stand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Odo {
    /// After the last occurrence in use.
    #[default]
    Shift,
    /// After room for every occurrence.
    Max,
}

/// How a digit carries a sign in an ASCII file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Signs {
    /// `{`, `A` to `I`, `}` and `J` to `R`, which become IBM's signs in a text transfer.
    #[default]
    Ibm,
    /// Plain digits and `p` to `y`, as GnuCOBOL and Micro Focus have them.
    Ascii,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NullNumbers {
    Zero,
    /// In zoned, packed and edited items. Binary ones get zero.
    Spaces,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(extend("patternProperties" = {"^default$": {"type": "string"}}))]
pub struct RecordTypes {
    /// The item that tells the types apart.
    pub field: Option<String>,
    /// From a value of `field` to a type's name.
    pub values: IndexMap<String, String>,
    /// The type of the file's first record.
    pub first: Option<String>,
    /// The type of the file's last record.
    pub last: Option<String>,
    /// The type of any other record.
    #[serde(alias = "default")]
    pub other: Option<String>,
}

impl Default for Descriptor {
    fn default() -> Descriptor {
        Descriptor { endian: Endian::Big, includes_header: true }
    }
}

impl fmt::Display for Descriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let endian = if self.endian == Endian::Big { "big" } else { "little" };
        write!(f, "{{endian: {endian}, includes_header: {}}}", self.includes_header)
    }
}

impl fmt::Display for Framing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Framing::Fixed => "fixed",
            Framing::Rdw => "rdw",
            Framing::Bdw => "bdw",
            Framing::Lines => "lines",
            Framing::LengthField => "length_field",
            Framing::None => "none",
        })
    }
}

/// The full key of the options, for messages.
pub(crate) const READ: &str = "read.copybook";
pub(crate) const WRITE: &str = "write.copybook";

impl Framing {
    /// Refuses an option that this framing would ignore. Each is given with whether it is set.
    pub(crate) fn refuse_unused(self, side: &str, options: &[(&str, bool)]) -> Result<()> {
        for &(key, set) in options {
            let needs: &[Framing] = match key {
                "rdw" => &[Framing::Rdw, Framing::Bdw],
                "length_field" => &[Framing::LengthField],
                _ => &[Framing::Bdw],
            };
            if set && !needs.contains(&self) {
                let fault = Fault::definition(format!("{side}.{key} means nothing with the framing `{self}`"));
                return Err(fault.hint(format!("set {side}.framing to {}", needs[0])).under(&[key]));
            }
            if !set && key == "length_field" && self == Framing::LengthField {
                let fault = Fault::definition("the framing `length_field` needs the field that holds the length");
                return Err(fault
                    .hint(format!("add {side}.length_field: {{field: NAME, add: 0}}"))
                    .under(&["framing"]));
            }
        }
        Ok(())
    }
}

/// The length to which records are padded, given the longest layout's.
pub(crate) fn padded_length(side: &str, option: Option<usize>, layout: usize) -> Result<usize> {
    match option {
        Some(length) if !(layout..=MAX_RECORD_BYTES).contains(&length) => Err(Fault::definition(format!(
            "expected {side}.record_length to be from {layout}, the layout's length, to {MAX_RECORD_BYTES}, \
             found {length}"
        ))
        .hint("records that are shorter than the layout belong to another copybook, or to another version of it")
        .under(&["record_length"])),
        _ => Ok(option.unwrap_or(layout)),
    }
}
