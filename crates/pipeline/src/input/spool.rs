//! A file of rows that are already typed: a query's result, a load's rejects, or an output that is encoded at the end.
//!
//! Each row is its length, its packed values, and for a rejected row its field and reason.

use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;

use dayend_port::{Content, Hints, Layout, Position, ReadFormat, Source, Stop};
use dayend_record::{Arena, Batch, Fault, Origin, Problem, Result, Schema, Value, pack};

#[inline]
pub(crate) fn write_row(values: &[Value], problem: Option<&Problem>, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    values.iter().for_each(|value| pack::write(value, out));
    if let Some(problem) = problem {
        pack::write(&problem.field.as_deref().map_or(Value::Null, Value::Text), out);
        pack::write(&Value::Text(&problem.reason), out);
    }
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

pub(crate) struct SpoolSource<R> {
    bytes: BufReader<R>,
    width: usize,
    position: Position,
    stop: Stop,
}

impl<R: Read> SpoolSource<R> {
    /// `bytes` start at `position`.
    pub fn new(bytes: R, width: usize, position: Position) -> SpoolSource<R> {
        SpoolSource { bytes: BufReader::with_capacity(64 << 10, bytes), width, position, stop: Stop::default() }
    }

    /// Moves the position past the next row, whose bytes the caller must take.
    fn next_length(&mut self) -> Result<Option<usize>> {
        if self.bytes.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let mut length = [0; 4];
        self.bytes.read_exact(&mut length)?;
        self.position.records += 1;
        self.position.offset += 4 + u64::from(u32::from_le_bytes(length));
        Ok(Some(u32::from_le_bytes(length) as usize))
    }

    #[inline]
    fn take_into<'a>(&mut self, arena: &'a Arena, length: usize) -> Result<&'a [u8]> {
        if let Some(buffered) = self.bytes.buffer().get(..length) {
            let taken = arena.alloc_slice_copy(buffered);
            self.bytes.consume(length);
            return Ok(taken);
        }
        let taken = arena.alloc_slice_fill_copy(length, 0);
        self.bytes.read_exact(taken)?;
        Ok(taken)
    }

    pub fn until(self, stop: Stop) -> SpoolSource<R> {
        SpoolSource { stop, ..self }
    }
}

impl<R: Read> Source for SpoolSource<R> {
    fn fill(&mut self, batch: &mut Batch<'_>) -> Result<()> {
        self.stop.check()?;
        let arena = batch.arena;
        while !batch.is_full()
            && let Some(length) = self.next_length()?
        {
            let mut packed = self.take_into(arena, length)?;
            let origin = Origin { record: self.position.records, ..Origin::default() };
            batch.weigh(packed.len());
            let row = batch.push(origin, &[]);
            for value in &mut row.values[..self.width] {
                pack::read_into(&mut packed, arena, value).ok_or_else(|| Fault::failed("a spool file is damaged"))?;
            }
            if !packed.is_empty()
                && let (Some(field), Some(reason)) = (pack::read(&mut packed, arena), pack::read(&mut packed, arena))
            {
                row.reject(Problem {
                    field: (!field.is_null()).then(|| field.to_string()),
                    reason: reason.to_string(),
                });
            }
        }
        Ok(())
    }

    fn skip(&mut self, until_offset: u64) -> Result<()> {
        while self.position.offset < until_offset
            && let Some(length) = self.next_length()?
        {
            std::io::copy(&mut (&mut self.bytes).take(length as u64), &mut std::io::sink())?;
        }
        Ok(())
    }

    fn position(&self) -> Position {
        self.position.clone()
    }
}

pub(crate) struct SpoolFormat(pub Schema);

impl ReadFormat for SpoolFormat {
    fn declared_schema(&self) -> Option<Schema> {
        Some(self.0.clone())
    }

    fn survey(&self, content: Arc<dyn Content>, _: &Hints) -> Result<Box<dyn Layout>> {
        Ok(Box::new(SpoolLayout { schema: self.0.clone(), content }))
    }
}

struct SpoolLayout {
    schema: Schema,
    content: Arc<dyn Content>,
}

impl Layout for SpoolLayout {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn describe(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    fn open(&self, at: Option<&Position>) -> Result<Box<dyn Source>> {
        let at = at.cloned().unwrap_or_default();
        Ok(Box::new(SpoolSource::new(self.content.read_from(at.offset)?, self.schema.len(), at)))
    }
}
