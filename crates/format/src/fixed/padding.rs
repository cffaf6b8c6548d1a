//! Widths count characters. This tells when a file's writer counted something else, which shifts the fields after an
//! accent.

use std::borrow::Cow;

use dayend_record::Type;

use super::{Align, Slot};

/// So many votes settle it, and a line has no more than these.
pub(super) const CONVINCING: i64 = 2;

#[derive(Clone, Copy)]
pub(super) enum Unit {
    /// Of UTF-8.
    Bytes,
    /// With their accents, which were decomposed afterwards.
    Letters,
}

/// How a cell shows that it was cut where its writer ended it.
enum Cut {
    /// By padding with a word just behind, or a number that ends with the cell.
    Clean,
    /// By one blank, which may as well part two words.
    Doubtful,
}

/// A line as one unit measures it.
struct Measured<'l> {
    line: &'l str,
    /// Where each unit starts, and the last one ends. `None` for bytes.
    bounds: Option<Cow<'l, [usize]>>,
}

/// A line whose fields lie elsewhere by another unit than they do by characters.
pub(super) struct Shift<'l> {
    unit: Unit,
    by_unit: Measured<'l>,
    by_characters: Measured<'l>,
    slots: &'l [Slot],
}

impl Measured<'_> {
    fn count(&self) -> usize {
        self.bounds.as_ref().map_or(self.line.len(), |bounds| bounds.len() - 1)
    }

    fn byte_at(&self, place: usize) -> usize {
        let place = place.min(self.count());
        self.bounds.as_ref().map_or(place, |bounds| bounds[place])
    }

    /// How many of its cells are cut cleanly, and how many doubtfully.
    fn cuts(&self, slots: &[Slot]) -> (i64, i64) {
        slots.iter().filter_map(|slot| self.cut_of(slot)).fold((0, 0), |(clean, doubtful), cut| match cut {
            Cut::Clean => (clean + 1, doubtful),
            Cut::Doubtful => (clean, doubtful + 1),
        })
    }

    fn cut_of(&self, slot: &Slot) -> Option<Cut> {
        let (start, end) = (self.byte_at(slot.span.start), self.byte_at(slot.span.end));
        let (cell, next) = (&self.line.as_bytes()[start..end], self.line.as_bytes().get(end));
        let options = &slot.options;
        let is_right =
            options.scale.is_some() || slot.align(options.ty.as_ref().unwrap_or(&Type::Text)) == Align::Right;
        let is_number = |text: &[u8]| text.iter().all(|byte| b"0123456789+-.,".contains(byte));
        match cell {
            [first, .., b' '] if !is_right && *first != b' ' && next.is_some_and(|next| *next != b' ') => {
                Some(if cell.ends_with(b"  ") { Cut::Clean } else { Cut::Doubtful })
            }
            [.., b'0'..=b'9'] if slot.span.end <= self.count() && is_number(cell.trim_ascii_start()) => {
                Some(Cut::Clean)
            }
            _ => None,
        }
    }
}

/// What decomposing splits off in European scripts, kana and Hangul. Others' marks stand apart in any form.
fn is_accent(c: char) -> bool {
    matches!(c, '\u{300}'..='\u{36f}' | '\u{3099}'..='\u{309a}' | '\u{1161}'..='\u{11c2}')
}

impl Shift<'_> {
    /// A line that has merely lost its padding does not end in a space, and is not too long.
    pub fn fills(&self, width: usize) -> bool {
        self.by_unit.count() == width && (self.by_unit.line.ends_with(' ') || self.by_characters.count() > width)
    }

    /// Positive if the line fits the unit better than it does characters, and negative if worse.
    pub fn votes(&self, width: usize) -> i64 {
        if self.by_characters.count() == width || self.unit.count(self.by_unit.line.trim_end_matches(' ')) > width {
            return -CONVINCING;
        }
        let (clean, doubtful) = self.by_unit.cuts(self.slots);
        let (clean_against, doubtful_against) = self.by_characters.cuts(self.slots);
        (CONVINCING * (clean - clean_against) + (doubtful - doubtful_against).signum()).clamp(-CONVINCING, CONVINCING)
    }
}

impl Unit {
    fn count(self, line: &str) -> usize {
        match self {
            Unit::Bytes => line.len(),
            Unit::Letters => line.chars().filter(|c| !is_accent(*c)).count(),
        }
    }

    /// `characters` has the bounds of the line's characters, or nothing if they are all ASCII.
    pub fn shift_of<'l>(self, line: &'l str, characters: &'l [usize], slots: &'l [Slot]) -> Option<Shift<'l>> {
        if self.count(line) == characters.len().checked_sub(1)? {
            return None;
        }
        let letters = characters.iter().copied().filter(|&at| !line[at..].starts_with(is_accent));
        let by_unit = Measured { line, bounds: matches!(self, Unit::Letters).then(|| letters.collect()) };
        let by_characters = Measured { line, bounds: Some(characters.into()) };
        let is_moved = |slot: &Slot| by_unit.byte_at(slot.span.start) != by_characters.byte_at(slot.span.start);
        slots.iter().any(is_moved).then_some(Shift { unit: self, by_unit, by_characters, slots })
    }

    pub fn explain(self, line: &str, width: usize) -> String {
        let cause = match self {
            Unit::Letters => {
                "with accents that stand apart from their letters, which shifts the fields after them: have the file \
                 saved with composed accents (Unicode NFC)"
                    .to_owned()
            }
            Unit::Bytes => format!(
                "in {} bytes, padded by bytes, which shifts the fields after an accent: have the file padded by \
                 characters, or written in a one-byte encoding",
                line.len()
            ),
        };
        format!("expected {width} characters, found {} {cause}", line.chars().count())
    }
}
