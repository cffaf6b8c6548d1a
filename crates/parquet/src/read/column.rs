//! One column of a row group, decoded some records at a time.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use dayend_port::Content;
use dayend_record::Result;
use parquet::column::reader::{ColumnReader, get_column_reader};
use parquet::data_type::{ByteArray, FixedLenByteArray, Int96};
use parquet::file::metadata::ColumnChunkMetaData;

use super::file::{damaged, fault_of};
use super::meaning::Stored;
use super::pages::{Pages, Window};

/// Only the one for the column's physical type is used.
#[derive(Default)]
struct Values {
    booleans: Vec<bool>,
    int32s: Vec<i32>,
    int64s: Vec<i64>,
    int96s: Vec<Int96>,
    floats: Vec<f32>,
    doubles: Vec<f64>,
    strings: Vec<ByteArray>,
    fixed: Vec<FixedLenByteArray>,
}

/// It has an entry for each value, and for each null or empty list in the place of one.
pub struct Column {
    reader: ColumnReader,
    given: Arc<AtomicU64>,
    values: Values,
    /// Empty in a column that cannot be null, or that is in no list.
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    entries: usize,
    next_entry: usize,
    next_value: usize,
}

impl Column {
    pub fn new(
        content: Arc<dyn Content>,
        chunk: &ColumnChunkMetaData,
        window: Window,
        read_ahead: u64,
    ) -> Result<Column> {
        let given = Arc::<AtomicU64>::default();
        let pages = Pages::new(content, chunk, window, read_ahead, given.clone())?;
        Ok(Column {
            reader: get_column_reader(chunk.column_descr_ptr(), Box::new(pages)),
            given,
            values: Values::default(),
            definitions: Vec::new(),
            repetitions: Vec::new(),
            entries: 0,
            next_entry: 0,
            next_value: 0,
        })
    }

    /// Replaces its entries by those of the next records, and says how many it found.
    pub fn decode(&mut self, records: usize) -> Result<usize> {
        self.given.store(0, Ordering::Relaxed);
        self.definitions.clear();
        self.repetitions.clear();
        macro_rules! read {
            ($reader:ident, $values:ident) => {{
                self.values.$values.clear();
                $reader.read_records(
                    records,
                    Some(&mut self.definitions),
                    Some(&mut self.repetitions),
                    &mut self.values.$values,
                )
            }};
        }
        let counts = match &mut self.reader {
            ColumnReader::BoolColumnReader(reader) => read!(reader, booleans),
            ColumnReader::Int32ColumnReader(reader) => read!(reader, int32s),
            ColumnReader::Int64ColumnReader(reader) => read!(reader, int64s),
            ColumnReader::Int96ColumnReader(reader) => read!(reader, int96s),
            ColumnReader::FloatColumnReader(reader) => read!(reader, floats),
            ColumnReader::DoubleColumnReader(reader) => read!(reader, doubles),
            ColumnReader::ByteArrayColumnReader(reader) => read!(reader, strings),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => read!(reader, fixed),
        };
        let (found, _, entries) = counts.map_err(fault_of)?;
        (self.entries, self.next_entry, self.next_value) = (entries, 0, 0);
        Ok(found)
    }

    /// The next entry's definition level.
    #[inline]
    pub fn definition(&self) -> i16 {
        self.definitions.get(self.next_entry).copied().unwrap_or(0)
    }

    /// The next entry's repetition level; 0 at the start of a record, and after the last.
    #[inline]
    pub fn repetition(&self) -> i16 {
        self.repetitions.get(self.next_entry).copied().unwrap_or(0)
    }

    /// Passes an entry that must have these levels, since the columns of one group must tell the same story.
    #[inline]
    pub fn pass(&mut self, definition: i16, repetition: i16) -> Option<()> {
        let agrees =
            self.next_entry < self.entries && (self.definition(), self.repetition()) == (definition, repetition);
        self.next_entry += 1;
        agrees.then_some(())
    }

    #[inline]
    pub fn next_value(&mut self) -> Option<Stored<'_>> {
        let (values, index) = (&self.values, self.next_value);
        self.next_value += 1;
        Some(match self.reader {
            ColumnReader::BoolColumnReader(_) => Stored::Boolean(*values.booleans.get(index)?),
            ColumnReader::Int32ColumnReader(_) => Stored::Int32(*values.int32s.get(index)?),
            ColumnReader::Int64ColumnReader(_) => Stored::Int64(*values.int64s.get(index)?),
            ColumnReader::Int96ColumnReader(_) => {
                let &[low, high, day] = values.int96s.get(index)?.data() else { return None };
                Stored::Int96(day as i32, i64::from(high) << 32 | i64::from(low))
            }
            ColumnReader::FloatColumnReader(_) => Stored::Float(*values.floats.get(index)?),
            ColumnReader::DoubleColumnReader(_) => Stored::Double(*values.doubles.get(index)?),
            ColumnReader::ByteArrayColumnReader(_) => Stored::Bytes(values.strings.get(index)?.data()),
            ColumnReader::FixedLenByteArrayColumnReader(_) => Stored::Bytes(values.fixed.get(index)?.data()),
        })
    }

    /// Follows the last decoded record.
    pub fn check_spent(&self) -> Result<()> {
        if self.next_entry == self.entries { Ok(()) } else { Err(disagreement()) }
    }
}

pub fn disagreement() -> dayend_record::Fault {
    damaged("its columns disagree on where nulls and lists are")
}
