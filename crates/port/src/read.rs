use std::io::{self, Read};
use std::sync::Arc;

use dayend_record::{Batch, Result, Schema, Type};
use serde::{Deserialize, Serialize};

/// No record is longer than this. It bounds the memory that an unclosed quote or a wrong length can take.
pub const MAX_RECORD_BYTES: usize = 8 << 20;

/// The bytes of one input, after decompression. They are the same however often they are read.
pub trait Content: Send + Sync {
    fn size(&self) -> u64;

    /// Reads from `offset` to the end. Cheap at any offset for a plain file; a compressed one is read through.
    fn read_from(&self, offset: u64) -> io::Result<Box<dyn Read + Send>>;
}

impl Content for Vec<u8> {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read_from(&self, offset: u64) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(io::Cursor::new(self.get(offset as usize..).unwrap_or_default().to_vec())))
    }
}

/// A place between two records. Everything that the records before it were made from lies before `offset`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub offset: u64,
    /// Data records before this place.
    pub records: u64,
    /// Line breaks before this place; 0 in a format that has no lines.
    pub lines: u64,
    /// Whatever else the source needs to go on from here, such as the open elements of an XML document.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub state: String,
}

/// What the job knows about an input's fields before reading it.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    /// The target's columns. A field that the job does not declare takes the type of the column that it meets, and is
    /// inferred from the whole input only if there is none.
    pub columns: Schema,
    /// More names that are likely to be fields, which helps to find a header. They carry no type.
    pub names: Vec<String>,
    /// The project's time zone, for instants that are written without an offset.
    pub zone: Option<String>,
}

impl Hints {
    pub fn type_of(&self, field: &str) -> Option<&Type> {
        self.columns.find(field).map(|index| &self.columns.fields[index].ty)
    }
}

/// A file format with its options.
pub trait ReadFormat: Send + Sync {
    /// The fields, where the options alone settle them. `check` uses this, having no input.
    fn declared_schema(&self) -> Option<Schema>;

    /// The record types, if the options name any.
    fn record_types(&self) -> &[RecordType] {
        &[]
    }

    /// Settles, before the first record, all that the options leave open: dialect, names, types and spellings.
    /// It reads no more of the content than it must, since every resume pays for it again.
    fn survey(&self, content: Arc<dyn Content>, hints: &Hints) -> Result<Box<dyn Layout>>;
}

/// One of several kinds of record in an input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordType {
    pub name: String,
    /// The top-level group that holds this type's own fields. It is null in records of every other type.
    /// Fields outside all such groups are common to every type.
    pub field: usize,
}

/// A format, settled for one input.
pub trait Layout: Send + Sync {
    /// No fields at all means that the input is empty and does not even name them.
    fn schema(&self) -> &Schema;

    /// What goes before and after some records' raw bytes to make them a file of this format again.
    fn surround(&self) -> (Vec<u8>, Vec<u8>) {
        (Vec::new(), Vec::new())
    }

    /// What was settled, as label and value, for `inspect`.
    fn describe(&self) -> Vec<(String, String)>;

    /// The number of data records, where the input states it. Such a format's offsets need not show progress.
    fn stated_records(&self) -> Option<u64> {
        None
    }

    /// Starts at the first record, or at a position that an earlier source of this layout gave.
    fn open(&self, at: Option<&Position>) -> Result<Box<dyn Source>>;
}

pub trait Source {
    /// Adds rows until the batch is full or the input ends; adding none means that it has ended.
    /// A bad record is a rejected row. An error means that the next record cannot even be found.
    fn fill(&mut self, batch: &mut Batch<'_>) -> Result<()>;

    /// The place just after the last record that `fill` added.
    fn position(&self) -> Position;
}
