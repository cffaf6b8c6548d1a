//! Finds a record's end and its cells, without copying or decoding anything.

use dayend_port::MAX_RECORD_BYTES;
use dayend_record::{Arena, Fault, Result};
use wide::u8x16;

use super::dialect::Dialect;
use crate::text::{Window, count_breaks, too_long};

/// A cell's text within its record, without the quotes around it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Cell {
    pub start: u32,
    pub end: u32,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    Bare,
    Quoted,
    /// Quoted, with doubled quotes or escapes inside.
    Escaped,
}

impl Cell {
    #[inline]
    fn bare(start: usize, end: usize) -> Cell {
        Cell { start: start as u32, end: end as u32, form: Form::Bare }
    }

    #[inline]
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    pub fn text<'a>(self, record: &'a str, dialect: &Dialect, arena: &'a Arena) -> &'a str {
        let text = &record[self.range()];
        if self.form == Form::Escaped { unescape(text, dialect, arena) } else { text }
    }
}

fn unescape<'a>(mut text: &str, dialect: &Dialect, arena: &'a Arena) -> &'a str {
    let is_special = |byte: &u8| Some(*byte) == dialect.quote || Some(*byte) == dialect.escape;
    let mut plain = bumpalo::collections::String::with_capacity_in(text.len(), arena);
    while let Some(at) = text.as_bytes().windows(2).position(|pair| pair.iter().all(is_special)) {
        plain.push_str(&text[..at]);
        plain.push_str(&text[at + 1..at + 2]);
        text = &text[at + 2..];
    }
    plain.push_str(text);
    plain.into_bump_str()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Record {
    /// With its line ending.
    pub length: usize,
    pub breaks: u64,
    /// The first cell that goes on after its closing quote.
    pub overrun: Option<usize>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Split {
    Record(Record),
    /// The text ends before the record does, perhaps inside a quote that opened at this index.
    Short {
        open_quote: Option<usize>,
    },
}

/// Splits the record that `text` starts with. `ended` says that nothing follows `text`.
#[inline(always)]
pub(super) fn split(text: &[u8], ended: bool, dialect: &Dialect, cells: &mut Vec<Cell>) -> Split {
    cells.clear();
    if let [separator] = *dialect.separator.as_bytes()
        && !dialect.skips_space
        && let Some(end) = split_plain_line(text, separator, dialect.quote.unwrap_or(b'\n'), cells)
    {
        return Split::Record(Record { length: after_break(text, end), breaks: 1, overrun: None });
    }
    cells.clear();
    split_any(text, ended, dialect, cells)
}

/// The first line's length without and with its ending, if it has an ending and no quotes.
#[inline(always)]
pub(super) fn plain_line(text: &[u8], dialect: &Dialect) -> Option<(usize, usize)> {
    let end = memchr::memchr3(b'\n', b'\r', dialect.quote.unwrap_or(b'\n'), text)?;
    matches!(text[end], b'\n' | b'\r').then(|| (end, after_break(text, end)))
}

#[inline]
fn after_break(text: &[u8], at: usize) -> usize {
    at + if text[at..].starts_with(b"\r\n") { 2 } else { 1 }
}

/// The fast path, which gives the end of a line that has no quotes. It takes 64 bytes at a time, as a bit for each,
/// and so leaves the last few of the text to the general one.
#[inline]
fn split_plain_line(text: &[u8], separator: u8, quote: u8, cells: &mut Vec<Cell>) -> Option<usize> {
    let [separator, quote, lf, cr] = [separator, quote, b'\n', b'\r'].map(u8x16::splat);
    let mut start = 0;
    for (base, block) in (0..).step_by(64).zip(text.as_chunks::<64>().0) {
        let (mut cuts, mut stops) = (0u64, 0u64);
        for (index, bytes) in block.as_chunks::<16>().0.iter().enumerate() {
            let bytes = u8x16::from_array(*bytes);
            let bits = |found: u8x16| u64::from(found.to_bitmask()) << (16 * index);
            cuts |= bits(bytes.simd_eq(separator));
            stops |= bits(bytes.simd_eq(quote) | bytes.simd_eq(lf) | bytes.simd_eq(cr));
        }
        // Those before the first stop.
        cuts &= stops.wrapping_sub(1) & !stops;
        while cuts != 0 {
            let end = base + cuts.trailing_zeros() as usize;
            cells.push(Cell::bare(start, end));
            (start, cuts) = (end + 1, cuts & (cuts - 1));
        }
        if stops != 0 {
            let end = base + stops.trailing_zeros() as usize;
            cells.push(Cell::bare(start, end));
            return matches!(text[end], b'\n' | b'\r').then_some(end);
        }
    }
    None
}

fn split_any(text: &[u8], ended: bool, dialect: &Dialect, cells: &mut Vec<Cell>) -> Split {
    let separator = dialect.separator.as_bytes();
    let (mut at, mut breaks, mut overrun) = (0, 0, None);
    loop {
        let mut quoted = None;
        if let Some(quote) = dialect.quote.filter(|quote| text.get(at) == Some(quote)) {
            let Some((cell, has_breaks)) = find_closing(text, at + 1, quote, dialect.escape) else {
                return Split::Short { open_quote: Some(at) };
            };
            if has_breaks {
                breaks += count_breaks(&text[cell.range()]);
            }
            (quoted, at) = (Some(cell), cell.end as usize + 1);
        }
        let start = at;
        let ends_cell = |at: usize| {
            matches!(text[at], b'\n' | b'\r')
                || text[at] == separator[0] && (separator.len() == 1 || text[at..].starts_with(separator))
        };
        while at < text.len() && !ends_cell(at) {
            at += 1;
        }
        if quoted.is_some() && at > start {
            overrun.get_or_insert(cells.len());
        }
        cells.push(quoted.unwrap_or(Cell::bare(start, at)));
        match text.get(at) {
            None if ended => return Split::Record(Record { length: at, breaks, overrun }),
            None => return Split::Short { open_quote: None },
            Some(b'\n' | b'\r') => {
                return Split::Record(Record { length: after_break(text, at), breaks: breaks + 1, overrun });
            }
            Some(_) => at += separator.len(),
        }
        if dialect.skips_space {
            // More spaces than one are the value's own, unless its quotes show that they are not.
            let spaces = text[at..].iter().take_while(|&&byte| byte == b' ').count();
            let is_quoted = dialect.quote.is_some_and(|quote| text.get(at + spaces) == Some(&quote));
            at += if is_quoted { spaces } else { spaces.min(1) };
        }
    }
}

/// The quoted cell whose text begins at `start`, and whether it holds line breaks.
#[inline]
fn find_closing(text: &[u8], start: usize, quote: u8, escape: Option<u8>) -> Option<(Cell, bool)> {
    let escape = escape.unwrap_or(quote);
    let (mut at, mut form, mut has_breaks) = (start, Form::Quoted, false);
    loop {
        let byte = *text.get(at)?;
        if byte == quote || byte == escape {
            if text.get(at + 1).is_some_and(|&next| next == quote || next == byte) {
                (form, at) = (Form::Escaped, at + 1);
            } else if byte == quote {
                return Some((Cell { start: start as u32, end: at as u32, form }, has_breaks));
            }
        }
        has_breaks |= matches!(byte, b'\n' | b'\r');
        at += 1;
    }
}

/// What comes next in a window.
pub(super) enum Next {
    Record(Record),
    End,
    /// The record has no end that can be found.
    Lost(Fault),
}

/// Reads on until the window holds a whole record, which it does not pass.
#[inline(always)]
pub(super) fn next_record(window: &mut Window, dialect: &Dialect, cells: &mut Vec<Cell>) -> Result<Next> {
    loop {
        let text = window.text();
        match split(text, window.ended(), dialect, cells) {
            Split::Record(Record { length: 0, .. }) => return Ok(Next::End),
            Split::Record(record) if record.length <= MAX_RECORD_BYTES => return Ok(Next::Record(record)),
            Split::Short { .. } if !window.ended() && text.len() <= MAX_RECORD_BYTES => window.extend()?,
            Split::Short { open_quote: Some(at) } => {
                let line = window.line() + count_breaks(&text[..at]);
                let limit = match text.len() <= MAX_RECORD_BYTES {
                    true => "before the end of the file".to_string(),
                    false => format!("within the record size limit of {} MiB", MAX_RECORD_BYTES >> 20),
                };
                let fault = Fault::failed(format!("line {line}: a quote opens here and is not closed {limit}"));
                return Ok(Next::Lost(
                    fault.hint("close it, or set `read.csv.quote: none` if quotes are data in this file"),
                ));
            }
            _ => return Ok(Next::Lost(too_long(window.line()))),
        }
    }
}

/// Whether a record holds nothing but separators and spaces.
#[inline]
pub(super) fn is_blank(record: &[u8], cells: &[Cell]) -> bool {
    cells.iter().all(|cell| cell.form == Form::Bare && record[cell.range()].iter().all(u8::is_ascii_whitespace))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_path_agrees_with_the_general_one() {
        let mut random = fastrand::Rng::with_seed(2);
        let dialect = Dialect::new(None, None, None).unwrap();
        let alphabet = b"\"\r\naaaaaaaa,,,,,--\xAC\x00\xFF";
        for _ in 0..50_000 {
            let (plain, length) = (random.usize(..200), random.usize(..300));
            let byte_at = |at| alphabet[random.usize(if at < plain { 3 } else { 0 }..alphabet.len())];
            let text: Vec<u8> = (0..length).map(byte_at).collect();
            let (ended, mut fast, mut general) = (random.bool(), Vec::new(), Vec::new());
            assert_eq!(split(&text, ended, &dialect, &mut fast), split_any(&text, ended, &dialect, &mut general));
            assert_eq!(fast, general, "{text:?}");
        }
    }
}
