//! Cuts records from a window, and cells from a record.

use dayend_record::{Fault, Result, quote};

use super::Slot;
use super::padding::{CONVINCING, Unit};
use crate::text::Window;

#[derive(Clone)]
pub(super) struct Cutter {
    /// Without the fillers.
    pub slots: Vec<Slot>,
    /// Where the last field or filler ends.
    pub width: usize,
    pub length: Option<usize>,
    /// What else the writer may have counted, each with the balance of the sample's votes for it.
    suspects: Vec<(Unit, i64)>,
    /// Where each character of the current record starts, and the last one ends. Empty if the record is ASCII.
    bounds: Vec<usize>,
    pub characters: usize,
}

impl Cutter {
    pub fn new(mut slots: Vec<Slot>, length: Option<usize>) -> Cutter {
        let width = slots.iter().map(|slot| slot.span.end).max().unwrap_or(0);
        slots.retain(|slot| !slot.options.filler);
        Cutter { slots, width, length, suspects: Vec::new(), bounds: Vec::new(), characters: 0 }
    }

    pub fn for_file(&self, is_utf8: bool) -> Cutter {
        let suspects = [Unit::Letters].into_iter().chain(is_utf8.then_some(Unit::Bytes));
        Cutter { suspects: suspects.map(|unit| (unit, 0)).collect(), ..self.clone() }
    }

    /// The next record's length without and with its line ending.
    pub fn next(&self, window: &mut Window) -> Result<Option<(usize, usize)>> {
        let Some(length) = self.length else {
            while let Some((end, length)) = window.find_line()? {
                // A blank line of the full width is a record of nulls.
                if end >= self.width || !window.text()[..end].trim_ascii().is_empty() {
                    return Ok(Some((end, length)));
                }
                window.skip(length);
            }
            return Ok(None);
        };
        let text = window.peek(4 * length + 4)?;
        let text = &text[..text.len().min(4 * length + 4)];
        if matches!(text, b"" | b"\n" | b"\r\n") {
            return Ok(None);
        }
        let end = if text.get(..length).is_some_and(<[u8]>::is_ascii) {
            length
        } else {
            // A byte that does not decode counts as one character, which keeps the records after it in place.
            let sizes = text
                .utf8_chunks()
                .flat_map(|chunk| chunk.valid().chars().map(char::len_utf8).chain(chunk.invalid().iter().map(|_| 1)));
            sizes.take(length).sum()
        };
        if memchr::memchr2(b'\n', b'\r', &text[..end]).is_some() {
            let record = window.here().records + 1;
            return Err(Fault::failed(format!(
                "record {record}: expected {length} characters, found a line break among them"
            ))
            .hint("remove `read.fixed.length` if each record is a line"));
        }
        Ok(Some((end, end)))
    }

    /// Makes `record` the current one, and says why it has the wrong length if it has.
    pub fn measure(&mut self, record: &str) -> Option<String> {
        self.find_characters(record);
        let (found, width, beyond) = (self.characters, self.width, record[self.byte_at(self.width)..].trim());
        match self.length {
            Some(length) if found < length => {
                Some(format!("expected {length} characters, found {found} at the end of the file"))
            }
            Some(_) => None,
            None if let Some(unit) = self.wrong_unit(record) => Some(unit.explain(record, width)),
            None if !beyond.is_empty() => Some(format!(
                "expected {width} characters, found {} after them: check the widths in `read.fixed.fields`, or \
                 add a filler",
                quote(beyond)
            )),
            None => None,
        }
    }

    /// Takes this record's word on how the file was padded.
    pub fn vote(&mut self, record: &str) {
        self.find_characters(record);
        for (unit, votes) in self.suspects.iter_mut().filter(|_| self.length.is_none()) {
            *votes += unit.shift_of(record, &self.bounds, &self.slots).map_or(0, |shift| shift.votes(self.width));
        }
    }

    fn find_characters(&mut self, record: &str) {
        self.bounds.clear();
        if !record.is_ascii() {
            self.bounds.extend(record.char_indices().map(|(at, _)| at).chain([record.len()]));
        }
        self.characters = self.bounds.len().checked_sub(1).unwrap_or(record.len());
    }

    fn wrong_unit(&self, record: &str) -> Option<Unit> {
        let is_found = |&&(unit, votes): &&(Unit, i64)| {
            unit.shift_of(record, &self.bounds, &self.slots).is_some_and(|shift| {
                let votes = if votes.abs() < CONVINCING { shift.votes(self.width) } else { votes };
                votes >= CONVINCING || shift.fills(self.width)
            })
        };
        self.suspects.iter().filter(|_| !self.bounds.is_empty()).find(is_found).map(|(unit, _)| *unit)
    }

    pub fn byte_at(&self, character: usize) -> usize {
        let character = character.min(self.characters);
        self.bounds.get(character).copied().unwrap_or(character)
    }

    pub fn cell<'t>(&self, record: &'t str, slot: &Slot) -> &'t str {
        &record[self.byte_at(slot.span.start)..self.byte_at(slot.span.end)]
    }
}
