use std::fmt;
use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};

use crate::{Arena, Value};

/// Where a record stands in its input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// Data records, from 1.
    pub record: u64,
    /// Of the record's first byte, in the decompressed input.
    pub offset: u64,
    /// From 1, or 0 in a format that has no lines.
    pub line: u64,
}

/// What is wrong with one record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// The field's own name, without its groups'. `None` when the record as a whole is at fault.
    pub field: Option<String>,
    /// What was expected, what was found and, where it is not obvious, what to do.
    pub reason: String,
}

impl Problem {
    pub fn in_field(field: impl Into<String>, reason: impl Into<String>) -> Problem {
        Problem { field: Some(field.into()), reason: reason.into() }
    }

    pub fn in_record(reason: impl Into<String>) -> Problem {
        Problem { field: None, reason: reason.into() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.field {
            Some(field) => write!(f, "field {field}: {}", self.reason),
            None => f.write_str(&self.reason),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    Live,
    Filtered,
    /// Never empty. A reader lists every field that it could not decode, and leaves those null.
    Rejected(Vec<Problem>),
}

#[derive(Debug)]
pub struct Row<'a> {
    pub origin: Origin,
    /// The record's bytes as they stand in the input, framing and line ending included.
    pub raw: &'a [u8],
    /// Which of the input's record types this is; 0 where there is only one.
    pub record_type: usize,
    pub fate: Fate,
    /// The source's fields in order, then room for those that rules add.
    pub values: &'a mut [Value<'a>],
}

impl Row<'_> {
    #[inline]
    pub fn is_live(&self) -> bool {
        matches!(self.fate, Fate::Live)
    }

    #[cold]
    pub fn reject(&mut self, problem: Problem) {
        match &mut self.fate {
            Fate::Rejected(problems) => problems.push(problem),
            fate => *fate = Fate::Rejected(vec![problem]),
        }
    }
}

/// Rows that travel together from a source through the rules to an encoder. All their data lives in one arena, which
/// the owner resets between batches.
pub struct Batch<'a> {
    pub arena: &'a Arena,
    pub rows: Vec<Row<'a>>,
    width: usize,
    most_rows: usize,
    bytes: usize,
}

impl<'a> Batch<'a> {
    /// Small enough to stay in the processor's cache from decoding to encoding.
    pub const ROWS: usize = 512;
    const BYTES: usize = 256 << 10;

    /// `width` is the number of values in each row: at least the source's fields.
    pub fn new(arena: &'a Arena, width: usize, most_rows: usize) -> Batch<'a> {
        Batch { arena, rows: Vec::with_capacity(most_rows.min(Batch::ROWS)), width, most_rows, bytes: 0 }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.rows.len() >= self.most_rows || self.bytes >= Batch::BYTES
    }

    /// Counts data that a row holds beside its raw bytes, so that a batch of large rows stays short.
    #[inline]
    pub fn weigh(&mut self, bytes: usize) {
        self.bytes += bytes;
    }

    /// Adds a live row whose values are all null.
    #[inline]
    pub fn push(&mut self, origin: Origin, raw: &'a [u8]) -> &mut Row<'a> {
        self.bytes += raw.len() + self.width * size_of::<Value>();
        let values = self.arena.alloc_slice_fill_copy(self.width, Value::Null);
        self.rows.push_mut(Row { origin, raw, record_type: 0, fate: Fate::Live, values })
    }
}

/// A rejected record, as it is kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reject {
    /// The input's name.
    pub file: String,
    pub origin: Origin,
    pub problem: Problem,
    pub raw: Vec<u8>,
    /// The header records that the rules could see from it, packed, so that its correction sees them too.
    pub carried: String,
}

impl fmt::Display for Reject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Origin { record, offset, line } = self.origin;
        match line {
            0 => write!(f, "{}, record {record} (offset {offset}): {}", self.file, self.problem),
            _ => write!(f, "{}, record {record} (line {line}): {}", self.file, self.problem),
        }
    }
}

/// A step's books, in input records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub read: u64,
    pub written: u64,
    pub filtered: u64,
    pub rejected: u64,
}

impl Counts {
    pub fn balance(&self) -> bool {
        self.read == self.written + self.filtered + self.rejected
    }
}

impl Add for Counts {
    type Output = Counts;

    fn add(self, other: Counts) -> Counts {
        Counts {
            read: self.read + other.read,
            written: self.written + other.written,
            filtered: self.filtered + other.filtered,
            rejected: self.rejected + other.rejected,
        }
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Counts) {
        *self = *self + other;
    }
}
