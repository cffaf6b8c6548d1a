//! Finding where each record begins and ends.

use std::io::Read;
use std::ops::Range;

use dayend_port::{Content, MAX_RECORD_BYTES, Position};
use dayend_record::{Arena, Fault, Origin, Result};

use super::Format;
use crate::Framing;
use crate::codec::show;
use crate::descriptor::{Blocker, CONTINUES, GOES_ON, MOST_DESCRIBED, WORD_BYTES};

pub const CTRL_Z: u8 = 0x1A;
const READ_BYTES: usize = 128 << 10;

/// A buffer over the part of the input that holds records.
pub struct Window {
    input: Box<dyn Read + Send>,
    buffer: Vec<u8>,
    unread: Range<usize>,
    pub offset: u64,
    end: u64,
    /// The input stopped before `end`.
    pub starved: bool,
}

impl Window {
    pub fn new(input: Box<dyn Read + Send>, span: Range<u64>) -> Window {
        Window { input, buffer: Vec::new(), unread: 0..0, offset: span.start, end: span.end, starved: false }
    }

    #[inline]
    fn left(&self) -> u64 {
        self.end.saturating_sub(self.offset)
    }

    /// The next bytes: `count` of them, or all that are left.
    #[inline]
    fn peek(&mut self, count: usize) -> Result<&[u8]> {
        let count = (count as u64).min(self.left()) as usize;
        if self.unread.len() < count {
            self.refill(count)?;
        }
        Ok(&self.buffer[self.unread.start..][..count])
    }

    #[cold]
    fn refill(&mut self, count: usize) -> Result<()> {
        self.buffer.copy_within(self.unread.clone(), 0);
        self.unread = 0..self.unread.len();
        let room = (READ_BYTES.max(2 * count) as u64).min(self.left()) as usize;
        self.buffer.resize(self.buffer.len().max(room), 0);
        while self.unread.end < count {
            match self.input.read(&mut self.buffer[self.unread.end..]) {
                Ok(0) => {
                    self.starved = true;
                    return Err(Fault::failed("the file is shorter than it was when the step began"));
                }
                Ok(read) => self.unread.end += read,
                Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    #[inline]
    fn skip(&mut self, count: usize) {
        self.unread.start += count;
        self.offset += count as u64;
    }
}

pub struct Frame<'a> {
    pub origin: Origin,
    pub raw: &'a [u8],
    pub data: &'a [u8],
}

/// What the blocks that have been read were like.
#[derive(Clone, Copy, Default)]
pub struct Blocking {
    /// With its descriptor word.
    pub longest: usize,
    pub is_spanned: bool,
}

pub struct Framer {
    pub window: Window,
    records: u64,
    lines: u64,
    /// The bytes of the current block that are still to be read.
    block_left: usize,
    pub blocking: Blocking,
    joined: Vec<u8>,
    reframed: Vec<u8>,
}

impl Framer {
    pub fn new(window: Window, at: Option<&Position>) -> Framer {
        let Position { records, lines, state, .. } = at.cloned().unwrap_or_default();
        Framer {
            window,
            records,
            lines,
            block_left: state.parse().unwrap_or(0),
            blocking: Blocking::default(),
            joined: Vec::new(),
            reframed: Vec::new(),
        }
    }

    pub fn position(&self) -> Position {
        let state = if self.block_left > 0 { self.block_left.to_string() } else { String::new() };
        Position { offset: self.window.offset, records: self.records, lines: self.lines, state }
    }

    /// Passes whole records of one length, as far as `until_offset`, without reading them.
    pub fn leap(&mut self, until_offset: u64, length: u64, content: &dyn Content) -> Result<()> {
        let window = &mut self.window;
        let records = until_offset.saturating_sub(window.offset).div_ceil(length).min(window.left() / length);
        // Reading through a little is cheaper than opening the content again.
        if records * length > READ_BYTES as u64 {
            let start = window.offset + records * length;
            *window = Window::new(content.read_from(start)?, start..window.end);
            self.records += records;
        }
        Ok(())
    }

    #[cold]
    fn fault(&self, message: String) -> Fault {
        Fault::failed(format!("record {} (offset {}): {message}", self.records + 1, self.window.offset))
    }

    /// Passes over what lies between records, and says whether that was all.
    #[inline]
    pub fn is_done(&mut self, format: &Format) -> Result<bool> {
        match format.options.framing {
            Framing::Lines => {
                while let ending @ 1.. = line_ending(self.window.peek(2)?, format) {
                    self.window.skip(ending);
                    self.lines += 1;
                }
                if let [CTRL_Z, ending @ ..] = self.window.peek(4)?
                    && line_ending(ending, format) == ending.len()
                {
                    return Ok(true);
                }
            }
            Framing::Bdw => self.enter_block(format)?,
            _ => {}
        }
        Ok(match self.window.left() {
            0 if self.block_left == 0 => true,
            1 => self.block_left == 0 && format.shortest() > 1 && self.window.peek(1)? == [CTRL_Z],
            _ => false,
        })
    }

    /// The next record. There must be one: see [`is_done`](Self::is_done).
    #[inline]
    pub fn next<'a>(&mut self, format: &Format, arena: &'a Arena) -> Result<Frame<'a>> {
        let (offset, mut line) = (self.window.offset, 0);
        let whole = |raw| (raw, raw);
        let (raw, data) = match format.options.framing {
            Framing::Fixed => whole(self.take(format.record_length, arena)?),
            Framing::Rdw | Framing::Bdw => self.described(format, arena)?,
            Framing::Lines => {
                line = self.lines + 1;
                self.line(format, arena)?
            }
            Framing::LengthField | Framing::None => {
                let (is_first, left) = (self.records == 0, self.window.left());
                let key_end = format.plan.length_field.as_ref().map_or(0, |(key, _)| key.end());
                let length = format.measure(self.window.peek(format.record_length.max(key_end) + 1)?, is_first, left);
                whole(self.take(length.map_err(|why| self.fault(why))?, arena)?)
            }
        };
        self.records += 1;
        Ok(Frame { origin: Origin { record: self.records, offset, line }, raw, data })
    }

    #[inline]
    fn need(&mut self, count: usize) -> Result<&[u8]> {
        match self.window.left() {
            left if left < count as u64 => {
                Err(self.fault(format!("expected {count} bytes, but the file ends after {left}")))
            }
            _ => self.window.peek(count),
        }
    }

    #[inline]
    fn take<'a>(&mut self, count: usize, arena: &'a Arena) -> Result<&'a [u8]> {
        let bytes = arena.alloc_slice_copy(self.need(count)?);
        self.window.skip(count);
        Ok(bytes)
    }

    fn line<'a>(&mut self, format: &Format, arena: &'a Arena) -> Result<(&'a [u8], &'a [u8])> {
        let [newline, other] = format.dialect.page.line_ends();
        let mut reach = format.record_length + 2;
        let length = loop {
            let bytes = self.window.peek(reach)?;
            match memchr::memchr3(newline, other, b'\r', bytes) {
                Some(length) => break length,
                None if bytes.len() < reach => {
                    // The last line gets the ending that it lacks, so that it can be put before others.
                    let (length, kept) = (bytes.len(), bytes.strip_suffix(&[CTRL_Z]).unwrap_or(bytes));
                    let raw = arena.alloc_slice_copy(&[kept, &[newline]].concat());
                    self.window.skip(length);
                    return Ok((raw, &raw[..raw.len() - 1]));
                }
                None if reach > MAX_RECORD_BYTES => {
                    return Err(self.fault(format!("found no line ending in {} MiB", MAX_RECORD_BYTES >> 20)));
                }
                None => reach = (reach * 2).min(MAX_RECORD_BYTES + 1),
            }
        };
        let ending = line_ending(&self.window.peek(length + 2)?[length..], format);
        let raw = self.take(length + ending, arena)?;
        self.lines += 1;
        Ok((raw, &raw[..length]))
    }

    fn word(&mut self) -> Result<[u8; 4]> {
        let bytes = self.need(WORD_BYTES)?;
        Ok([bytes[0], bytes[1], bytes[2], bytes[3]])
    }

    #[cold]
    fn bad_word(&self, what: &str, word: [u8; 4], format: &Format) -> Fault {
        let found = show(&word, &format.dialect.page);
        let remark = if found.ends_with(')') { ", which is text" } else { "" };
        self.fault(format!("expected {what}, found {found}{remark}"))
    }

    fn enter_block(&mut self, format: &Format) -> Result<()> {
        while self.block_left == 0 && self.window.left() > 1 {
            let word = self.word()?;
            let (length, left) = (format.options.bdw.block(word), self.window.left() - WORD_BYTES as u64);
            // Text has its first bit set like a large block's word, but no block is anywhere near so long.
            let Some(length) = length.filter(|&length| length <= 2 * MAX_RECORD_BYTES) else {
                return Err(self.bad_word("a block descriptor word (BDW)", word, format));
            };
            if length as u64 > left {
                return Err(self.fault(format!("expected a block of {length} bytes, but the file ends after {left}")));
            }
            self.window.skip(WORD_BYTES);
            self.block_left = length;
            self.blocking.longest = self.blocking.longest.max(length + WORD_BYTES);
        }
        Ok(())
    }

    /// Reads a record's word, and gives the length of its segment with that word, and its flags.
    fn segment(&mut self, format: &Format, continues: bool) -> Result<(usize, u8)> {
        let word = self.word()?;
        let Some((length, flags)) = format.options.rdw.record(word) else {
            return Err(self.bad_word("a record descriptor word (RDW)", word, format));
        };
        if (flags & CONTINUES != 0) != continues {
            let expected = if continues { "the next segment of a spanned record" } else { "the start of a record" };
            return Err(self.bad_word(expected, word, format));
        }
        let length = length + WORD_BYTES;
        if format.options.framing == Framing::Bdw {
            let left = self.block_left;
            self.block_left = left.checked_sub(length).ok_or_else(|| {
                self.fault(format!("expected a record of at most the {left} bytes left in its block, found {length}"))
            })?;
        }
        Ok((length, flags))
    }

    fn described<'a>(&mut self, format: &Format, arena: &'a Arena) -> Result<(&'a [u8], &'a [u8])> {
        let blocked = format.options.framing == Framing::Bdw;
        let (mut length, mut flags) = self.segment(format, false)?;
        if !blocked && flags == 0 {
            let raw = self.take(length, arena)?;
            return Ok((raw, &raw[WORD_BYTES..]));
        }
        self.joined.clear();
        self.reframed.clear();
        loop {
            self.need(length)?;
            let segment = self.window.peek(length)?;
            self.joined.extend_from_slice(&segment[WORD_BYTES..]);
            if !blocked {
                self.reframed.extend_from_slice(segment);
            }
            self.window.skip(length);
            if flags & GOES_ON == 0 {
                break;
            }
            if self.joined.len().max(self.reframed.len()) > MAX_RECORD_BYTES {
                return Err(self.fault(format!("a spanned record is longer than {} MiB", MAX_RECORD_BYTES >> 20)));
            }
            if blocked {
                self.blocking.is_spanned = true;
                self.enter_block(format)?;
            }
            (length, flags) = self.segment(format, true)?;
        }
        if blocked {
            // In a block of its own, a record can be read again whatever is put around it.
            let spans = format.options.rdw.endian == crate::Endian::Big;
            let mut blocker = Blocker::new(format.options.rdw, format.options.bdw, MOST_DESCRIBED, spans);
            blocker.push(&self.joined, &mut self.reframed);
            blocker.flush(&mut self.reframed);
        }
        Ok((arena.alloc_slice_copy(&self.reframed), arena.alloc_slice_copy(&self.joined)))
    }
}

/// The length of the line ending that these bytes begin with, or 0.
pub(super) fn line_ending(bytes: &[u8], format: &Format) -> usize {
    let ends = format.dialect.page.line_ends();
    match bytes {
        [b'\r', next, ..] if ends.contains(next) => 2,
        [first, ..] => usize::from(*first == b'\r' || ends.contains(first)),
        [] => 0,
    }
}
