use std::io::{ErrorKind, Read};
use std::sync::Arc;

use dayend_port::{Content, MAX_RECORD_BYTES, Position};
use dayend_record::{Arena, Batch, Fault, Origin, Problem, Result, Row, quote};
use encoding_rs::Decoder;

use super::charset::{Charset, decode};

const CTRL_Z: u8 = 0x1A;
const READ_BYTES: usize = 64 << 10;

/// How files begin that no encoding makes text of, what they are, and what to do.
const PACKINGS: [(&[u8], &str, &str); 3] = [
    (b"\x1F\x8B\x08", "data that is compressed with gzip", "add .gz to the file's name, or unpack it first"),
    (b"\x28\xB5\x2F\xFD", "data that is compressed with zstd", "add .zst to the file's name, or unpack it first"),
    (b"PK\x03\x04", "a zip archive", "add .zip to the file's name, or .xlsx if it is an Excel workbook"),
];

/// Content whose character set is settled.
#[derive(Clone)]
pub(crate) struct Input {
    pub(super) content: Arc<dyn Content>,
    pub charset: Charset,
    /// The byte order mark, if there is one.
    pub mark: Vec<u8>,
    /// The format's options, as in `read.csv`.
    pub key: &'static str,
}

impl Input {
    /// A byte order mark outranks `charset`.
    pub fn new(content: Arc<dyn Content>, charset: Option<Charset>, key: &'static str) -> Result<Input> {
        let mut mark = Vec::new();
        content.read_from(0)?.take(4).read_to_end(&mut mark)?;
        if let Some((_, what, advice)) = PACKINGS.iter().find(|(magic, ..)| mark.starts_with(magic)) {
            return Err(Fault::failed(format!("expected text, found {what}")).hint(*advice));
        }
        let (charset, length) = Charset::from_mark(&mark).unwrap_or((charset.unwrap_or(Charset::utf8()), 0));
        mark.truncate(length);
        Ok(Input { content, charset, mark, key })
    }

    pub fn start(&self) -> Position {
        Position { offset: self.mark.len() as u64, ..Position::default() }
    }

    pub fn open(&self, at: &Position) -> Result<Window> {
        Ok(Window {
            reader: self.content.read_from(at.offset)?,
            input: self.clone(),
            decoder: self.charset.decoder(),
            raw: vec![0; READ_BYTES],
            raw_start: 0,
            raw_end: 0,
            decoded: Vec::new(),
            start: 0,
            end: 0,
            ended: false,
            place: Place { offset: at.offset, lines: at.lines },
            after_record: Place { offset: at.offset, lines: at.lines },
            records: at.records,
        })
    }

    /// The first facts of a layout's description.
    pub fn describe(&self, format: impl Into<String>) -> Vec<(String, String)> {
        vec![("format".into(), format.into()), ("encoding".into(), self.charset.name().into())]
    }

    /// The content's own bytes before `offset`.
    pub fn bytes_before(&self, offset: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.content.read_from(0)?.take(offset).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Syntax, or names from this input, as they would stand in it.
    pub fn encoded(&self, text: &str) -> Vec<u8> {
        let mut bytes = Vec::new();
        // What was decoded from a character set can be encoded in it again.
        let _ = self.charset.encode(text, &mut bytes);
        bytes
    }

    /// Why `text`, which is not valid, cannot be read.
    #[cold]
    pub fn undecodable(&self, text: &[u8]) -> String {
        let valid = text.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let before = &valid[valid.floor_char_boundary(valid.len().saturating_sub(30))..];
        format!(
            "expected {} text, found other bytes after {}: set `{}.encoding` to the file's encoding, such as \
             windows-1252",
            self.charset.name(),
            quote(before),
            self.key
        )
    }

    /// For a survey, where bytes that do not decode are a fault.
    #[inline]
    pub fn check<'t>(&self, text: &'t [u8], line: u64) -> Result<&'t str> {
        simdutf8::basic::from_utf8(text).map_err(|_| Fault::failed(format!("line {line}: {}", self.undecodable(text))))
    }
}

#[derive(Clone, Copy)]
struct Place {
    offset: u64,
    lines: u64,
}

/// The unread start of an input as UTF-8, kept in step with the input's own bytes. Bytes that do not decode are
/// invalid UTF-8 here, so that they spoil one record and no more.
pub(crate) struct Window {
    reader: Box<dyn Read + Send>,
    pub input: Input,
    decoder: Option<Decoder>,
    raw: Vec<u8>,
    raw_start: usize,
    raw_end: usize,
    decoded: Vec<u8>,
    /// The visible part of `decoded`, or of `raw` if there is no decoder.
    start: usize,
    end: usize,
    ended: bool,
    place: Place,
    after_record: Place,
    records: u64,
}

impl Window {
    /// Never ends between CR and LF, and never holds the Ctrl-Z that ends a file.
    #[inline]
    pub fn text(&self) -> &[u8] {
        &(if self.decoder.is_some() { &self.decoded } else { &self.raw })[self.start..self.end]
    }

    /// Whether [`text`](Self::text) is all that is left.
    #[inline]
    pub fn ended(&self) -> bool {
        self.ended
    }

    /// The line that [`text`](Self::text) starts on.
    #[inline]
    pub fn line(&self) -> u64 {
        self.place.lines + 1
    }

    /// Reads on. A long text is doubled, so that scanning it afresh each time stays linear.
    pub fn extend(&mut self) -> Result<()> {
        if self.ended {
            return Ok(());
        }
        self.raw.copy_within(self.raw_start..self.raw_end, 0);
        let kept = self.raw_end - self.raw_start;
        (self.raw_start, self.raw_end) = (0, kept);
        self.raw.resize(self.raw.len().max(2 * kept), 0);
        let wanted = if kept < 1024 { kept + 1 } else { 2 * kept };
        while self.raw_end < wanted && !self.ended {
            match self.reader.read(&mut self.raw[self.raw_end..]) {
                Ok(0) => self.ended = true,
                Ok(read) => self.raw_end += read,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
        let text = match &mut self.decoder {
            Some(decoder) => {
                self.decoded.drain(..self.start);
                decode(decoder, &self.raw[kept..self.raw_end], self.ended, &mut self.decoded);
                &self.decoded
            }
            None => &self.raw[..self.raw_end],
        };
        let held_back = text.last().is_some_and(|&last| last == CTRL_Z || last == b'\r' && !self.ended);
        (self.start, self.end) = (0, text.len() - usize::from(held_back));
        Ok(())
    }

    /// At least `length` bytes of text, if there are so many.
    pub fn peek(&mut self, length: usize) -> Result<&[u8]> {
        while self.text().len() < length && !self.ended {
            self.extend()?;
        }
        Ok(self.text())
    }

    /// The next line's length without and with its ending, or `None` at the end.
    pub fn find_line(&mut self) -> Result<Option<(usize, usize)>> {
        loop {
            let text = self.text();
            let found = memchr::memchr2(b'\n', b'\r', text);
            match found {
                _ if found.unwrap_or(text.len()) > MAX_RECORD_BYTES => return Err(too_long(self.line())),
                Some(end) => return Ok(Some((end, end + if text[end..].starts_with(b"\r\n") { 2 } else { 1 }))),
                None if self.ended => return Ok((!text.is_empty()).then_some((text.len(), text.len()))),
                None => self.extend()?,
            }
        }
    }

    pub fn skip_lines(&mut self, lines: u64) -> Result<()> {
        for _ in 0..lines {
            let Some((_, length)) = self.find_line()? else { break };
            self.skip(length);
        }
        Ok(())
    }

    /// Passes `length` bytes of text that hold `breaks` line breaks, and gives the input's own bytes for them.
    #[inline(always)]
    pub fn advance(&mut self, length: usize, breaks: u64) -> &[u8] {
        let raw_length = match self.decoder {
            None => length,
            Some(_) => self.input.charset.raw_length(&self.text()[..length], &self.raw[self.raw_start..self.raw_end]),
        };
        self.start += length;
        self.raw_start += raw_length;
        self.place.offset += raw_length as u64;
        self.place.lines += breaks;
        &self.raw[self.raw_start - raw_length..self.raw_start]
    }

    pub fn skip(&mut self, length: usize) {
        self.advance(length, count_breaks(&self.text()[..length]));
    }

    /// Passes a record without making a row of it.
    #[inline]
    pub fn pass_record(&mut self, length: usize, breaks: u64) {
        self.records += 1;
        self.advance(length, breaks);
        self.after_record = self.place;
    }

    /// Makes a row of the next `length` bytes. The row is already rejected if they do not decode.
    #[inline(always)]
    pub fn take_row<'a, 'b>(
        &mut self,
        length: usize,
        breaks: u64,
        batch: &'b mut Batch<'a>,
    ) -> (&'b mut Row<'a>, Option<&'a str>) {
        let arena: &'a Arena = batch.arena;
        self.records += 1;
        let origin = Origin { record: self.records, offset: self.place.offset, line: self.line() };
        let text = &*arena.alloc_slice_copy(&self.text()[..length]);
        let is_decoded = self.decoder.is_some();
        let raw = self.advance(length, breaks);
        let row = batch.push(origin, if is_decoded { arena.alloc_slice_copy(raw) } else { text });
        self.after_record = self.place;
        let valid = simdutf8::basic::from_utf8(text).ok();
        if valid.is_none() {
            row.reject(Problem::in_record(self.input.undecodable(text)));
        }
        (row, valid)
    }

    /// Where [`text`](Self::text) starts.
    pub fn here(&self) -> Position {
        self.position(self.place)
    }

    /// The place just after the last row.
    #[inline]
    pub fn after_record(&self) -> Position {
        self.position(self.after_record)
    }

    #[inline]
    fn position(&self, Place { offset, lines }: Place) -> Position {
        Position { offset, records: self.records, lines, state: String::new() }
    }
}

/// LF, CRLF and CR are one line break each.
pub(crate) fn count_breaks(text: &[u8]) -> u64 {
    memchr::memchr2_iter(b'\n', b'\r', text).filter(|&at| !text[at..].starts_with(b"\r\n")).count() as u64
}

#[cold]
pub(crate) fn too_long(line: u64) -> Fault {
    Fault::failed(format!("line {line}: a record is longer than the limit of {} MiB", MAX_RECORD_BYTES >> 20))
}
