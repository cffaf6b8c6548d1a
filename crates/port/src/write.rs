use std::io::Write;

use dayend_record::{Arena, Fault, Problem, Result, Schema, Value};

use crate::{Source, each_batch};

/// Turns rows into the bytes that a file or a database takes. It runs on the decoding thread.
pub trait Encoder: Send {
    /// Appends one row, or says why it does not fit. After a problem the caller discards what was appended.
    fn encode<'a>(&mut self, values: &[Value<'a>], arena: &'a Arena, out: &mut Vec<u8>) -> Result<(), Problem>;
}

/// The fields of an output file's records.
#[derive(Clone, Debug, Default)]
pub struct FileShape {
    pub body: Schema,
    /// A computed record before the body.
    pub header: Option<Schema>,
    /// A computed record after the body.
    pub trailer: Option<Schema>,
}

/// The records of one output file, in the types of its [`FileShape`].
pub struct FileRecords<'r> {
    pub header: Option<&'r [Value<'r>]>,
    /// Only rows that the writer's encoder has accepted.
    pub body: &'r mut dyn Source,
    pub trailer: Option<&'r [Value<'r>]>,
    /// The number of values in a body row.
    pub width: usize,
}

impl FileRecords<'_> {
    /// Calls `visit` with each body row. A problem here is a fault, since the encoder has accepted every row.
    pub fn each_row(&mut self, mut visit: impl for<'a> FnMut(&[Value<'a>], &'a Arena) -> Result<()>) -> Result<()> {
        each_batch(self.body, self.width, |batch| batch.rows.iter().try_for_each(|row| visit(row.values, batch.arena)))
    }

    /// Writes each body row as `encoder` encodes it.
    pub fn encode_body(&mut self, encoder: &mut dyn Encoder, out: &mut dyn Write) -> Result<()> {
        let mut bytes = Vec::new();
        self.each_row(|values, arena| {
            bytes.clear();
            encoder.encode(values, arena, &mut bytes).map_err(|problem| Fault::failed(problem.to_string()))?;
            Ok(out.write_all(&bytes)?)
        })
    }
}

/// A file format with its options.
pub trait WriteFormat: Send + Sync {
    /// Refuses, before the first row, fields that the format has no place for and records that it cannot write.
    fn bind(&self, shape: &FileShape) -> Result<Box<dyn FileWriter>>;
}

/// A format, bound to the fields that it writes. The same rows always give the same bytes.
pub trait FileWriter: Send + Sync {
    /// Decides which body rows are rejects. Unless the format is [appendable](Self::appendable) its bytes are unused,
    /// and it need not write any.
    fn encoder(&self) -> Box<dyn Encoder>;

    /// What goes before and after the encoded rows, if that is all there is to the file. Rows then go straight into
    /// it. Otherwise they are spooled, and [`write_file`](Self::write_file) makes the file once, at the end.
    fn appendable(&self) -> Option<(Vec<u8>, Vec<u8>)>;

    /// Writes a whole file. `out` is buffered.
    fn write_file(&self, records: FileRecords<'_>, out: &mut (dyn Write + Send)) -> Result<()>;
}
