use std::io::{self, Read};
use std::sync::Arc;

use dayend_record::{Arena, Batch, Problem, Result, Schema, Type, Value};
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
    /// The only fields whose values matter, by their own names, if that is not all of them. A format that infers types
    /// leaves the others as text, and reads no further for their sake. A name that is no field does no harm.
    pub needed: Option<Vec<String>>,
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

/// How far files of one format can differ, and still be of one kind.
#[derive(Clone, Copy, Debug, Default)]
pub struct Leeway {
    /// A record leaves out what is null, so a file need not name every field.
    pub omits_nulls: bool,
    /// A list is a field that is repeated, so a file need not show that it is one.
    pub repeats: bool,
}

/// A format, settled for one input.
pub trait Layout: Send + Sync {
    /// No fields at all means that the input is empty and does not even name them.
    fn schema(&self) -> &Schema;

    fn leeway(&self) -> Leeway {
        Leeway::default()
    }

    /// What goes before and after some records' raw bytes to make them a file of this format again.
    fn surround(&self) -> (Vec<u8>, Vec<u8>) {
        (Vec::new(), Vec::new())
    }

    /// What was settled, as label and value, for `inspect`.
    fn describe(&self) -> Vec<(String, String)>;

    /// The choices that decide what ambiguous text means, as field name and a word that never changes: `decimal-point`
    /// or `decimal-comma` for every field of numbers, and `day-first` or `month-first` for a field of dates. Dates that
    /// have no such order are not listed: none that is ambiguous is then accepted.
    fn readings(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    /// The number of data records, where the input states it. Such a format's offsets need not show progress.
    fn stated_records(&self) -> Option<u64> {
        None
    }

    /// Starts at the first record, or at a position that an earlier source of this layout gave.
    fn open(&self, at: Option<&Position>) -> Result<Box<dyn Source>>;

    /// `None` unless the records' raw bytes make a file of this format in any order.
    fn movable(&self) -> Option<Box<dyn Movable + '_>> {
        None
    }
}

/// Appends text as a character set's bytes.
pub type TextBytes = Arc<dyn Fn(&str, &mut Vec<u8>) + Send + Sync>;

/// What it takes to put an input's records in another order, or among those of another input.
#[derive(Clone, Default)]
pub struct RecordForm {
    /// The input's size, against which offsets show progress.
    pub bytes: u64,
    /// As label and value. Inputs can share a file if they agree on every label that both have.
    pub dialect: Vec<(String, String)>,
    /// Whether each record names its fields, so that inputs need not have the same ones in the same order.
    pub names_fields: bool,
    /// What ends the input's first line, if anything does.
    pub line_ending: Option<Vec<u8>>,
    /// LF and CR in the input's character set, where a last line may lack its ending.
    pub line_breaks: Option<[Vec<u8>; 2]>,
    /// `None` where the bytes are in the order of Unicode.
    pub text_bytes: Option<TextBytes>,
    pub is_ebcdic: bool,
    /// Whether text is padded with spaces to its field's width.
    pub pads_text: bool,
}

/// What to decode. Other fields may be left null, and their faults reject nothing.
#[derive(Default)]
pub struct Wanted {
    pub fields: Vec<Vec<usize>>,
    /// Those of them that must decode on their own, even where the format would give null for one of several views.
    pub strict: Vec<Vec<usize>>,
    /// Text fields that are also given with their padding, in the values that follow the schema's. One that is Unicode
    /// whatever the input's character set is given as bytes of UTF-8.
    pub padded: Vec<Vec<usize>>,
    /// The record types of which no field is wanted.
    pub unread_types: Vec<usize>,
}

/// Another number for one field of a record.
pub struct Change<'c> {
    pub record_type: usize,
    pub field: &'c [usize],
    pub number: Value<'c>,
    /// What all the inputs that share the file have settled. One that has only integers knows no decimal mark.
    pub dialect: &'c [(String, String)],
}

/// An input whose records can be moved as bytes. Fields are given as paths of indexes, as in `value_at`.
pub trait Movable {
    fn form(&self) -> Result<RecordForm>;

    fn open(&self, wanted: &Wanted) -> Result<Box<dyn Source>>;

    /// A record's raw bytes after a change, or why the number does not fit.
    fn rewrite(&self, raw: &[u8], change: &Change) -> Result<Vec<u8>, Problem>;

    /// Where records stand in blocks, what makes blocks like those that have been read.
    fn blocks(&self) -> Option<Box<dyn Blocks>> {
        None
    }
}

pub trait Blocks {
    /// Takes a record's raw bytes, and appends the blocks that it fills.
    fn push(&mut self, raw: &[u8], out: &mut Vec<u8>);

    /// Appends the last block.
    fn finish(&mut self, out: &mut Vec<u8>);
}

pub trait Source {
    /// Adds rows until the batch is full or the input ends; adding none means that it has ended.
    /// A bad record is a rejected row. An error means that the next record cannot even be found.
    fn fill(&mut self, batch: &mut Batch<'_>) -> Result<()>;

    /// The place just after the last record that `fill` added.
    fn position(&self) -> Position;

    /// Passes records until [`position`](Self::position) is at or after `until_offset`, or the input ends.
    /// The default decodes each one, and is slow.
    fn skip(&mut self, until_offset: u64) -> Result<()> {
        // A source does not say how many fields it fills, so this leaves room for more than any format has.
        const WIDEST: usize = 1 << 15;
        let mut arena = Arena::new();
        while self.position().offset < until_offset {
            arena.reset();
            let mut batch = Batch::new(&arena, WIDEST, 1);
            self.fill(&mut batch)?;
            if batch.rows.is_empty() {
                break;
            }
        }
        Ok(())
    }
}

/// Calls `visit` with each batch until the source ends.
pub fn each_batch(
    source: &mut dyn Source,
    width: usize,
    mut visit: impl FnMut(&mut Batch) -> Result<()>,
) -> Result<()> {
    let mut arena = Arena::new();
    loop {
        arena.reset();
        let mut batch = Batch::new(&arena, width, Batch::ROWS);
        source.fill(&mut batch)?;
        if batch.rows.is_empty() {
            return Ok(());
        }
        visit(&mut batch)?;
    }
}
