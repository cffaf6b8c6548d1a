//! From frames to rows.

use std::sync::Arc;

use dayend_port::{Content, MAX_RECORD_BYTES, Position, Source};
use dayend_record::{Arena, Batch, Decimal, Problem, Result, Row};

use super::Format;
use super::decode::{Cursor, Decoder};
use super::frame::{CTRL_Z, Framer};
use super::padded::Padded;
use super::plan::Selector;
use crate::Framing;
use crate::codec::show;
use crate::options::READ;

/// A batch ends early once its tables have this many values, since short records can have long tables.
const MOST_LISTED: usize = 1 << 18;

pub struct Records {
    pub format: Arc<Format>,
    pub content: Arc<dyn Content>,
    pub framer: Framer,
    pub padded: Vec<Padded>,
}

impl Source for Records {
    fn fill(&mut self, batch: &mut Batch<'_>) -> Result<()> {
        let (format, arena, mut listed) = (&*self.format, batch.arena, 0);
        while !batch.is_full() && listed < MOST_LISTED && !self.framer.is_done(format)? {
            let frame = self.framer.next(format, arena)?;
            let is_last = format.plan.last.is_some() && self.framer.is_done(format)?;
            let record_type = format.record_type(frame.data, frame.origin.record == 1, is_last);
            let row = batch.push(frame.origin, frame.raw);
            listed += format.decode(frame.data, record_type, row, arena);
            self.padded.iter().for_each(|padded| padded.read(format, frame.data, row, arena));
        }
        Ok(())
    }

    fn position(&self) -> Position {
        self.framer.position()
    }

    fn skip(&mut self, until_offset: u64) -> Result<()> {
        let (format, mut arena) = (&*self.format, Arena::new());
        if format.options.framing == Framing::Fixed {
            self.framer.leap(until_offset, format.record_length as u64, &*self.content)?;
        }
        // Looking for the last record passes what follows each one, and so must this to stop at the same places.
        while self.framer.window.offset < until_offset && !self.framer.is_done(format)? {
            arena.reset();
            self.framer.next(format, &arena)?;
            if format.plan.last.is_some() {
                self.framer.is_done(format)?;
            }
        }
        Ok(())
    }
}

impl Format {
    #[inline]
    pub(super) fn record_type(&self, record: &[u8], is_first: bool, is_last: bool) -> Result<usize, Problem> {
        let plan = &self.plan;
        let by_position = plan.first.filter(|_| is_first).or(plan.last.filter(|_| is_last));
        let Some(selector @ Selector { key, tags }) = plan.selector.as_ref().filter(|_| by_position.is_none()) else {
            return Ok(by_position.or(plan.other).unwrap_or(0));
        };
        let padded;
        let bytes = match key.bytes(record) {
            None if self.options.framing == Framing::Lines => {
                padded = [record, &vec![self.dialect.page.space; key.end()]].concat();
                key.bytes(&padded)
            }
            bytes => bytes,
        };
        let tag = bytes.and_then(|bytes| tags.iter().find(|(tag, _)| tag.matches(bytes, key, &self.dialect)));
        tag.map(|(_, index)| *index).or(plan.other).ok_or_else(|| self.unknown_type(selector, bytes))
    }

    #[cold]
    fn unknown_type(&self, selector: &Selector, bytes: Option<&[u8]>) -> Problem {
        let known = selector.tags.iter().map(|(tag, _)| &*tag.spelling).collect::<Vec<_>>().join(", ");
        let found = bytes.map_or("the end of the record".into(), |bytes| show(bytes, &self.dialect.page));
        Problem::in_field(
            &selector.key.name,
            format!("expected a record type in {READ}.record_types ({known}), found {found}"),
        )
    }

    /// Fills a row, and says how many values its tables took.
    #[inline]
    pub(super) fn decode<'a>(
        &self,
        record: &'a [u8],
        record_type: Result<usize, Problem>,
        row: &mut Row<'a>,
        arena: &'a Arena,
    ) -> usize {
        let framing = self.options.framing;
        row.record_type = *record_type.as_ref().unwrap_or(&0);
        let shape = &self.plan.shapes[row.record_type];
        let mut decoder = Decoder::new(Cursor::new(shape, record, &self.dialect), framing == Framing::Lines, arena);
        decoder.run(&shape.steps, row.values);
        if let Err(problem) = record_type {
            // Only the fields that all types share mean anything.
            row.reject(problem);
            return decoder.listed;
        }
        if let Some(record_type) = self.plan.types.get(row.record_type) {
            row.values[record_type.field] = decoder.own;
        }
        if !decoder.is_clean() {
            decoder.problems().for_each(|problem| row.reject(problem));
        }
        if framing != Framing::Fixed && !decoder.lost {
            let most = self.options.record_length.unwrap_or(decoder.cursor.place(shape.full_length));
            let extra = record.get(most..).unwrap_or_default();
            if !(if framing == Framing::Lines { self.dialect.page.trim(extra) } else { extra }).is_empty() {
                let (length, extra) = (record.len(), show(extra, &self.dialect.page));
                row.reject(Problem::in_record(format!(
                    "expected a record of at most {most} bytes, found {length}, ending in {extra}; \
                     if that is padding, set {READ}.record_length"
                )));
            }
        }
        decoder.listed
    }

    /// The length of the record that `bytes` begin with, where its own fields give it. `left` is the rest of the file.
    pub(super) fn measure(&self, bytes: &[u8], is_first: bool, left: u64) -> Result<usize, String> {
        if let Some((key, add)) = &self.plan.length_field {
            let field = key.bytes(bytes).ok_or_else(|| format!("the file ends before the field {}", key.name))?;
            let length = key.scalar.number(field, &self.dialect).and_then(Decimal::to_i64);
            let length = length.and_then(|length| usize::try_from(length.checked_add(*add)?).ok());
            return length.filter(|length| (key.end()..=MAX_RECORD_BYTES).contains(length)).ok_or_else(|| {
                format!("expected the record's length in {}, found {}", key.name, show(field, &self.dialect.page))
            });
        }
        let length_as = |is_last| {
            let shape = &self.plan.shapes[self.record_type(bytes, is_first, is_last)?];
            let mut cursor = Cursor::new(shape, bytes, &self.dialect);
            cursor.walk(&shape.steps, &mut |_, _| {})?;
            Ok(cursor.place(shape.length).max(1))
        };
        let ends_the_file =
            |&length: &usize| length as u64 == left || length as u64 + 1 == left && bytes.get(length) == Some(&CTRL_Z);
        match self.plan.last.and_then(|_| length_as(true).ok()).filter(ends_the_file) {
            Some(length) => Ok(length),
            None => length_as(false).map_err(|problem: Problem| format!("cannot tell the record's length: {problem}")),
        }
    }

    /// No record, with its framing, is shorter.
    pub(super) fn shortest(&self) -> usize {
        match self.options.framing {
            Framing::Fixed => self.record_length,
            Framing::LengthField => self.plan.length_field.as_ref().map_or(1, |(key, _)| key.end()),
            Framing::None if self.plan.has_counters => 2,
            Framing::None => self.plan.shapes.iter().map(|shape| shape.length).min().unwrap_or(1),
            _ => 2,
        }
    }
}
