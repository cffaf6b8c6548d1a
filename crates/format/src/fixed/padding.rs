//! Widths count characters. This tells when a file's writer counted something else, which shifts the fields after an
//! accent.

use dayend_record::Type;

use super::{Align, Slot};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unit {
    Characters,
    /// Of UTF-8.
    Bytes,
    /// With their accents, which were decomposed afterwards.
    Letters,
}

/// A line as one unit measures it.
struct Measured<'l> {
    line: &'l str,
    /// Where each unit starts.
    starts: Vec<usize>,
}

impl<'l> Measured<'l> {
    fn new(line: &'l str, unit: Unit) -> Measured<'l> {
        let letters = line.char_indices().filter(|(_, c)| unit != Unit::Letters || !is_accent(*c));
        let starts = if unit == Unit::Bytes { (0..line.len()).collect() } else { letters.map(|(at, _)| at).collect() };
        Measured { line, starts }
    }

    fn byte_at(&self, place: usize) -> usize {
        self.starts.get(place).copied().unwrap_or(self.line.len())
    }

    /// Whether its cell is padded text with a word just behind, or a number that ends with the cell.
    fn is_cut_cleanly(&self, slot: &Slot) -> bool {
        let (start, end) = (self.byte_at(slot.span.start), self.byte_at(slot.span.end));
        let (cell, next) = (&self.line.as_bytes()[start..end], self.line.as_bytes().get(end));
        let options = &slot.options;
        let is_right =
            options.scale.is_some() || slot.align(options.ty.as_ref().unwrap_or(&Type::Text)) == Align::Right;
        let is_number = |text: &[u8]| text.iter().all(|byte| b"0123456789+-.,".contains(byte));
        match cell {
            [first, .., b' '] => !is_right && *first != b' ' && next.is_some_and(|next| *next != b' '),
            [.., b'0'..=b'9'] => slot.span.end <= self.starts.len() && is_number(cell.trim_ascii_start()),
            _ => false,
        }
    }
}

/// What decomposing splits off in European scripts, kana and Hangul. Others' marks stand apart in any form.
fn is_accent(c: char) -> bool {
    matches!(c, '\u{300}'..='\u{36f}' | '\u{3099}'..='\u{309a}' | '\u{1161}'..='\u{11c2}')
}

impl Unit {
    fn count(self, line: &str) -> usize {
        match self {
            Unit::Characters => line.chars().count(),
            Unit::Bytes => line.len(),
            Unit::Letters => line.chars().filter(|c| !is_accent(*c)).count(),
        }
    }

    /// A line that has merely lost its padding does not end in a space, and is not too long.
    pub fn fills(self, line: &str, width: usize) -> bool {
        self.count(line) == width && (line.ends_with(' ') || Unit::Characters.count(line) > width)
    }

    pub fn shifts(self, line: &str, slots: &[Slot]) -> bool {
        if self.count(line) == Unit::Characters.count(line) {
            return false;
        }
        let (own, declared) = (Measured::new(line, self), Measured::new(line, Unit::Characters));
        slots.iter().any(|slot| own.byte_at(slot.span.start) != declared.byte_at(slot.span.start))
    }

    /// 1 if the line fits this unit better than it does characters, -1 if worse. One line may mislead.
    pub fn vote(self, line: &str, slots: &[Slot], width: usize) -> i64 {
        let clean_cuts = |unit| {
            let measured = Measured::new(line, unit);
            slots.iter().filter(|slot| measured.is_cut_cleanly(slot)).count()
        };
        if !self.shifts(line, slots) {
            0
        } else if Unit::Characters.count(line) == width || self.count(line.trim_end_matches(' ')) > width {
            -1
        } else {
            clean_cuts(self).cmp(&clean_cuts(Unit::Characters)) as i64
        }
    }

    pub fn explain(self, line: &str, width: usize) -> String {
        let cause = match self {
            Unit::Letters => {
                "with accents that stand apart from their letters, which shifts the fields after them: have the file \
                 saved with composed accents (Unicode NFC)"
                    .to_owned()
            }
            _ => format!(
                "in {} bytes, padded by bytes, which shifts the fields after an accent: have the file padded by \
                 characters, or written in a one-byte encoding",
                line.len()
            ),
        };
        format!("expected {width} characters, found {} {cause}", Unit::Characters.count(line))
    }
}
