//! Puts records together from a row group's columns.

use std::sync::Arc;

use dayend_port::{Content, MAX_RECORD_BYTES, Position, Source};
use dayend_record::{Arena, Batch, Origin, Problem, Result, Value, json, quote};
use parquet::file::metadata::ParquetMetaData;

use super::Plan;
use super::column::{Column, disagreement};
use super::file::{damaged, guard, read_bytes};
use super::meaning::Stored;
use super::pages::{Window, chunk_range};
use super::plan::{Node, Shape};

/// A row group of up to this size is read in one piece. A larger one's columns share this much for reading ahead.
const READ_BYTES: u64 = 8 << 20;
/// Records are decoded about this many bytes at a time.
const STRIDE_BYTES: u64 = 1 << 20;
const STRIDE_RECORDS: u64 = 1024;

pub struct ParquetSource {
    content: Arc<dyn Content>,
    plan: Arc<Plan>,
    footer: ParquetMetaData,
    next_group: usize,
    columns: Vec<Column>,
    stride: u64,
    /// The records of this row group that are still to be decoded, and those that are decoded and still to be given.
    undecoded: u64,
    decoded: u64,
    records: u64,
}

impl ParquetSource {
    pub fn new(content: Arc<dyn Content>, plan: Arc<Plan>, footer: ParquetMetaData, records: u64) -> Result<Self> {
        let (mut next_group, mut skipped) = (0, records);
        while let Some(group) = footer.row_groups().get(next_group)
            && let Some(rest) = skipped.checked_sub(group.num_rows() as u64)
        {
            (next_group, skipped) = (next_group + 1, rest);
        }
        let columns = Vec::new();
        let mut source =
            ParquetSource { content, plan, footer, next_group, columns, stride: 1, undecoded: 0, decoded: 0, records };
        if skipped > 0 && !source.open_group()? {
            return Err(damaged(format!("it has fewer than {records} records")));
        }
        while skipped > 0 {
            skipped -= source.decode(skipped)?;
        }
        source.decoded = 0;
        Ok(source)
    }

    /// Moves to the next row group that has records, if there is one.
    fn open_group(&mut self) -> Result<bool> {
        self.columns.clear();
        let mut rest = self.footer.row_groups().iter().enumerate().skip(self.next_group);
        let Some((index, group)) = rest.find(|(_, group)| group.num_rows() > 0) else { return Ok(false) };
        let (mut start, mut end, mut bytes) = (u64::MAX, 0, 0u64);
        for chunk in group.columns() {
            let range = chunk_range(chunk)?;
            (start, end) = (start.min(range.start), end.max(range.end));
            let entries = (chunk.num_values() as u64).saturating_mul(size_of::<Value>() as u64);
            bytes = bytes.saturating_add(entries).saturating_add(chunk.uncompressed_size() as u64);
        }
        let window = match end.checked_sub(start) {
            Some(length @ ..=READ_BYTES) => Window { start, bytes: read_bytes(&*self.content, start, length)? },
            _ => Window::default(),
        };
        for chunk in group.columns() {
            let read_ahead = READ_BYTES / group.num_columns() as u64;
            self.columns.push(Column::new(self.content.clone(), chunk, window.clone(), read_ahead)?);
        }
        (self.next_group, self.undecoded) = (index + 1, group.num_rows() as u64);
        self.stride = (STRIDE_BYTES / (bytes / self.undecoded).max(1)).clamp(1, STRIDE_RECORDS);
        Ok(true)
    }

    /// Decodes a stride of this row group's records, but no more than `most`.
    fn decode(&mut self, most: u64) -> Result<u64> {
        self.decoded = self.stride.min(self.undecoded).min(most);
        self.undecoded -= self.decoded;
        // Asking for one too many at the end shows a column that has records which the footer does not count.
        let asked = self.decoded as usize + usize::from(self.undecoded == 0);
        for (column, described) in self.columns.iter_mut().zip(self.footer.file_metadata().schema_descr().columns()) {
            if column.decode(asked)? as u64 != self.decoded {
                let (name, group) = (quote(&described.path().string()), self.next_group);
                return Err(damaged(format!("column {name} has more or fewer records than row group {group} states")));
            }
        }
        Ok(self.decoded)
    }

    fn add_rows<'a>(&mut self, batch: &mut Batch<'a>) -> Result<()> {
        let (mut problems, mut items) = (Vec::new(), Vec::new());
        while !batch.is_full() {
            if self.decoded == 0 {
                if self.undecoded == 0 && !self.open_group()? {
                    break;
                }
                self.decode(u64::MAX)?;
            }
            (self.records, self.decoded) = (self.records + 1, self.decoded - 1);
            let (arena, Plan { nodes, schema }) = (batch.arena, &*self.plan);
            let row = batch.push(Origin { record: self.records, ..Origin::default() }, &[]);
            let mut record =
                Record { columns: &mut self.columns, arena, bytes: 0, problems: &mut problems, items: &mut items };
            let mut bad_fields = Vec::new();
            for (index, node) in nodes.iter().enumerate() {
                let known = record.problems.len();
                row.values[index] = record.read(node, 0, 0).ok_or_else(disagreement)?;
                bad_fields.extend((record.problems.len() > known).then_some(index));
            }
            let bytes = record.bytes;
            if bytes > MAX_RECORD_BYTES {
                row.values.fill(Value::Null);
                problems = vec![Problem::in_record(format!("the record has more than {MAX_RECORD_BYTES} bytes"))];
            } else if !problems.is_empty() {
                let mut line = Vec::new();
                json::write_object(row.values, schema, &mut line);
                line.push(b'\n');
                row.raw = arena.alloc_slice_copy(&line);
                bad_fields.into_iter().for_each(|index| row.values[index] = Value::Null);
            }
            problems.dedup_by(|later, earlier| later.field == earlier.field);
            problems.drain(..).for_each(|problem| row.reject(problem));
            batch.weigh(bytes);
            if self.decoded == 0 {
                self.columns.iter().try_for_each(Column::check_spent)?;
            }
        }
        Ok(())
    }
}

impl Source for ParquetSource {
    fn fill(&mut self, batch: &mut Batch<'_>) -> Result<()> {
        guard(|| self.add_rows(batch))
    }

    fn position(&self) -> Position {
        let offset = if self.records > 0 { self.content.size() } else { 0 };
        Position { offset, records: self.records, ..Position::default() }
    }
}

/// One record in the making.
struct Record<'r, 'a> {
    columns: &'r mut [Column],
    arena: &'a Arena,
    /// Past the limit, its entries are passed and nothing is kept.
    bytes: usize,
    problems: &'r mut Vec<Problem>,
    /// The values so far of the groups and lists that are open.
    items: &'r mut Vec<Value<'a>>,
}

impl<'a> Record<'_, 'a> {
    /// The levels are those that its first entries must have, the definition level at least. `None` if they do not.
    #[inline]
    fn read(&mut self, node: &Node, least: i16, repetition: i16) -> Option<Value<'a>> {
        let definition = Some(self.columns[node.columns.start].definition()).filter(|level| *level >= least)?;
        match &node.shape {
            _ if definition < node.present => self.pass(node, definition, repetition).map(|()| Value::Null),
            Shape::Leaf { name, meaning } => {
                let column = &mut self.columns[node.columns.start];
                column.pass(node.present, repetition)?;
                let stored = column.next_value()?;
                self.bytes += if let Stored::Bytes(bytes) = stored { bytes.len() } else { 0 };
                if self.bytes > MAX_RECORD_BYTES {
                    return Some(Value::Null);
                }
                Some(meaning.read(stored, self.arena).unwrap_or_else(|| {
                    // What was found stands in for the value until the record's raw line is made.
                    let (expected, found) = meaning.misfit(stored);
                    self.problems
                        .push(Problem::in_field(name, format!("expected {expected}, found {}", quote(&found))));
                    Value::Text(self.arena.alloc_str(&found))
                }))
            }
            Shape::List { .. } if definition == node.present => {
                self.pass(node, definition, repetition).map(|()| Value::List(&[]))
            }
            _ => self.read_nested(node, repetition),
        }
    }

    fn read_nested(&mut self, node: &Node, repetition: i16) -> Option<Value<'a>> {
        let start = self.items.len();
        if let Shape::List { item, repeats } = &node.shape {
            self.read_item(item, node.present + 1, repetition)?;
            while self.columns[node.columns.start].repetition() == *repeats {
                self.read_item(item, node.present + 1, *repeats)?;
            }
        } else if let Shape::Group(fields) = &node.shape {
            fields.iter().try_for_each(|field| self.read_item(field, node.present, repetition))?;
        }
        let items = self.arena.alloc_slice_copy(&self.items[start..]);
        self.items.truncate(start);
        Some(if matches!(node.shape, Shape::List { .. }) { Value::List(items) } else { Value::Group(items) })
    }

    fn read_item(&mut self, node: &Node, least: i16, repetition: i16) -> Option<()> {
        let value = self.read(node, least, repetition)?;
        self.bytes += size_of::<i64>();
        self.items.extend((self.bytes <= MAX_RECORD_BYTES).then_some(value));
        Some(())
    }

    fn pass(&mut self, node: &Node, definition: i16, repetition: i16) -> Option<()> {
        self.columns[node.columns.clone()].iter_mut().try_for_each(|column| column.pass(definition, repetition))
    }
}
