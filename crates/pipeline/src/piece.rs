//! A stretch of records on its way from the decoding thread to the writing one.

use dayend_port::EncodedRows;
use dayend_record::{Arena, Origin, Problem, Reject, Row, Schema, Type, Value, json, pack};

use crate::partition::Mark;

/// All of one input, in order. Its buffers go back to the decoding thread to be used again.
#[derive(Default)]
pub(crate) struct Piece {
    /// Among the load's inputs.
    pub input: usize,
    /// One for each output.
    pub rows: Vec<EncodedRows>,
    records: Vec<Kept>,
    /// Any record may yet be refused by the database, and a reject keeps its bytes.
    raw: Vec<u8>,
    /// The header records in view, from each of these records on.
    pub carried: Vec<(usize, String)>,
    /// By their index in the piece.
    pub rejects: Vec<(usize, Problem)>,
    /// The records that gave a row.
    pub written: u64,
    pub filtered: u64,
    /// Just after the last record.
    pub end: Mark,
    /// Of the partition's share, from 0 to 1.
    pub fraction: Option<f64>,
}

struct Kept {
    origin: Origin,
    raw_end: usize,
    /// The record had no bytes of its own, so its values stand in.
    is_packed: bool,
}

impl Piece {
    pub fn reset(&mut self, input: usize, outputs: usize) {
        self.rows.resize_with(outputs, EncodedRows::default);
        self.rows.iter_mut().for_each(|rows| rows.cut_from(0));
        self.records.clear();
        self.raw.clear();
        self.carried.clear();
        self.rejects.clear();
        (self.input, self.written, self.filtered) = (input, 0, 0);
    }

    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn bytes(&self) -> usize {
        self.raw.len() + self.rows.iter().map(|rows| rows.bytes.len()).sum::<usize>()
    }

    /// Before any rule has changed the row. `fields` is the number that the source filled.
    #[inline]
    pub fn keep(&mut self, row: &Row, fields: usize) {
        let is_packed = row.raw.is_empty();
        if is_packed {
            pack::write(&Value::Group(&row.values[..fields]), &mut self.raw);
        }
        self.raw.extend_from_slice(row.raw);
        self.records.push(Kept { origin: row.origin, raw_end: self.raw.len(), is_packed });
    }

    pub fn reject(&self, record: usize, problem: Problem, file: &str, schema: &Schema) -> Reject {
        let Kept { origin, raw_end, is_packed } = self.records[record];
        let mut bytes = &self.raw[record.checked_sub(1).map_or(0, |before| self.records[before].raw_end)..raw_end];
        let raw = match is_packed
            .then(Arena::new)
            .as_ref()
            .and_then(|arena| pack::read(&mut bytes, arena).map(|it| json_line(it, schema)))
        {
            Some(line) => line,
            None => bytes.to_vec(),
        };
        // PostgreSQL keeps no NUL in text, and a reason may quote one.
        let storable = |text: &str| text.replace('\0', "\\0");
        let problem = Problem { field: problem.field.as_deref().map(storable), reason: storable(&problem.reason) };
        let in_view = self.carried[..self.carried.partition_point(|(from, _)| *from <= record)].last();
        let carried = in_view.map(|(_, carried)| carried.clone()).unwrap_or_default();
        Reject { file: file.to_owned(), origin, problem, raw, carried }
    }
}

fn json_line(record: Value, schema: &Schema) -> Vec<u8> {
    let mut line = Vec::new();
    json::write(&record, &Type::Group(schema.clone()), &mut line);
    line.push(b'\n');
    line
}
