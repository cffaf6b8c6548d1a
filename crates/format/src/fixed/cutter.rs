//! Cuts records from a window, and cells from a record.

use dayend_record::{Fault, Result, quote};
use unicode_segmentation::UnicodeSegmentation;

use super::Slot;
use crate::text::Window;

#[derive(Clone)]
pub(super) struct Cutter {
    /// Without the fillers.
    pub slots: Vec<Slot>,
    /// Where the last field or filler ends.
    pub width: usize,
    pub length: Option<usize>,
    is_utf8: bool,
    /// Where each character of the current record starts, and the last one ends. Empty if the record is ASCII.
    bounds: Vec<usize>,
    pub characters: usize,
}

impl Cutter {
    pub fn new(mut slots: Vec<Slot>, length: Option<usize>, is_utf8: bool) -> Cutter {
        let width = slots.iter().map(|slot| slot.span.end).max().unwrap_or(0);
        slots.retain(|slot| !slot.options.filler);
        Cutter { slots, width, length, is_utf8, bounds: Vec::new(), characters: 0 }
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
        self.bounds.clear();
        if !record.is_ascii() {
            self.bounds.extend(record.char_indices().map(|(at, _)| at).chain([record.len()]));
        }
        self.characters = self.bounds.len().checked_sub(1).unwrap_or(record.len());
        let (found, width, beyond) = (self.characters, self.width, record[self.byte_at(self.width)..].trim());
        match self.length {
            Some(length) if found < length => {
                Some(format!("expected {length} characters, found {found} at the end of the file"))
            }
            Some(_) => None,
            None if self.is_padded_by_bytes(record) => Some(format!(
                "expected {width} characters, found {found} in {} bytes, padded by bytes, which shifts the fields \
                 after an accent: have the file padded by characters, or written in a one-byte encoding",
                record.len()
            )),
            None if self.is_padded_by_letters(record) => Some(format!(
                "expected {width} characters, found {found} with accents that stand apart from their letters, which \
                 shifts the fields after them: have the file saved with composed accents (Unicode NFC)"
            )),
            None if !beyond.is_empty() => Some(format!(
                "expected {width} characters, found {} after them: check the widths in `read.fixed.fields`, or \
                 add a filler",
                quote(beyond)
            )),
            None => None,
        }
    }

    fn is_in_doubt(&self) -> bool {
        !self.bounds.is_empty() && self.characters != self.width
    }

    fn is_padded_by_bytes(&self, record: &str) -> bool {
        self.is_utf8 && self.is_in_doubt() && self.fits_better(record, record.len(), |place| place)
    }

    fn is_padded_by_letters(&self, record: &str) -> bool {
        self.is_in_doubt() && {
            let starts: Vec<usize> = record.grapheme_indices(true).map(|(at, _)| at).collect();
            self.fits_better(record, starts.len(), |place| starts.get(place).copied().unwrap_or(record.len()))
        }
    }

    /// Whether the line was laid out in another unit than characters. It has `length` of those.
    fn fits_better(&self, record: &str, length: usize, byte_at: impl Fn(usize) -> usize) -> bool {
        let is_shifted = |slot: &Slot| byte_at(slot.span.start).min(record.len()) != self.byte_at(slot.span.start);
        // A line that has merely lost its padding does not end in a space.
        let is_full = length == self.width && (record.ends_with(' ') || self.characters > self.width);
        length <= self.width
            && self.slots.iter().any(is_shifted)
            && (is_full || self.clean_cuts(record, &byte_at) > self.clean_cuts(record, |place| self.byte_at(place)))
    }

    /// The cells that hold a word and its padding, with the next word just behind.
    fn clean_cuts(&self, record: &str, byte_at: impl Fn(usize) -> usize) -> usize {
        let is_clean = |slot: &&Slot| {
            let with_next = record.as_bytes().get(byte_at(slot.span.start)..=byte_at(slot.span.end));
            matches!(with_next, Some(&[first, .., b' ', next]) if first != b' ' && next != b' ')
        };
        self.slots.iter().filter(is_clean).count()
    }

    pub fn byte_at(&self, character: usize) -> usize {
        let character = character.min(self.characters);
        self.bounds.get(character).copied().unwrap_or(character)
    }

    pub fn cell<'t>(&self, record: &'t str, slot: &Slot) -> &'t str {
        &record[self.byte_at(slot.span.start)..self.byte_at(slot.span.end)]
    }
}
