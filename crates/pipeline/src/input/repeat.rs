//! Whether a file begins with the whole of an earlier one, of which only the digest is left.
//!
//! The file is spelled again in each way that the earlier one may have been saved, and hashed as far as that one went.

use std::io::{BufRead, BufReader};
use std::sync::PoisonError;

use dayend_port::Content;
use dayend_record::{Result, Row};

use super::content::Digester;
use super::{Input, InputNote};

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
/// For an earlier file that had a last line ending, or blank lines, which this one lacks.
const LAST_LINES: &[u8] = b"\n\n\n\n";
/// What may have stood after an earlier file's last record, where this one has more records or nothing.
const CLOSINGS: [&str; 12] =
    ["", "\n", "\r\n", "\n\n", "\r\n\r\n", "\x1a", "]", "]\n", "\n]", "\n]\n", "\r\n]", "\r\n]\r\n"];
const LONGEST_CLOSING: usize = 5;

/// A digest of the first record's bytes, one of the first two, and so on. Stored claims depend on this.
pub(super) fn openings(rows: &[Row]) -> Vec<String> {
    let mut hasher = blake3::Hasher::new();
    let opening = |row: &Row| {
        let raw = row.raw.strip_prefix(BYTE_ORDER_MARK).unwrap_or(row.raw);
        // An array's record ends with a comma or a bracket, by its place.
        let length = raw.iter().rposition(|byte| !b",] \r\n".contains(byte)).map_or(0, |last| last + 1);
        for line in raw[..length].split(|byte| b"\r\n".contains(byte)) {
            hasher.update(line);
        }
        hasher.update(b"\n").finalize().to_hex()[..32].to_owned()
    };
    rows.iter().take_while(|row| !row.raw.is_empty()).map(opening).collect()
}

#[derive(Clone, Copy)]
enum Endings {
    AsTheyAre,
    Lf,
    Crlf,
    /// As a spreadsheet saves: LF within quotes.
    CrlfBetweenRecords,
}

/// As much of this file as an earlier one was long, with its last few bytes kept apart.
struct Prefix {
    digester: Digester,
    end: Vec<u8>,
}

impl Prefix {
    fn new(note: &InputNote, start: &[u8]) -> Prefix {
        let mut prefix = Prefix { digester: Digester::up_to(note.size), end: Vec::new() };
        prefix.add(start);
        prefix
    }

    fn add(&mut self, bytes: &[u8]) {
        let room = self.digester.room().saturating_sub(LONGEST_CLOSING as u64);
        let (hashed, rest) = bytes.split_at(room.min(bytes.len() as u64) as usize);
        self.digester.add(hashed);
        self.end.extend(rest.iter().take(LONGEST_CLOSING - self.end.len()));
    }

    fn is_full(&self) -> bool {
        self.end.len() as u64 >= self.digester.room()
    }

    fn could_be(&self, note: &InputNote) -> bool {
        CLOSINGS.iter().any(|closing| {
            let mut digester = self.digester.clone();
            let kept = (digester.room() as usize).saturating_sub(closing.len());
            digester.add(&self.end[..kept.min(self.end.len())]);
            digester.add(closing.as_bytes());
            digester.digest() == note.digest
        })
    }
}

/// One way in which the earlier files may have been saved.
struct Spelling {
    endings: Endings,
    is_after_cr: bool,
    is_quoted: bool,
    /// For each earlier file: without a byte order mark, and with one.
    prefixes: Vec<[Prefix; 2]>,
}

impl Spelling {
    fn new(endings: Endings, earlier: &[&InputNote]) -> Spelling {
        let start = |note: &&InputNote| [Prefix::new(note, b""), Prefix::new(note, BYTE_ORDER_MARK)];
        Spelling { endings, is_after_cr: false, is_quoted: false, prefixes: earlier.iter().map(start).collect() }
    }

    fn add(&mut self, bytes: &[u8]) {
        let mut spelled = Vec::with_capacity(2 * bytes.len());
        for &byte in bytes {
            let is_after_cr = std::mem::replace(&mut self.is_after_cr, byte == b'\r');
            self.is_quoted ^= byte == b'"';
            match self.endings {
                Endings::AsTheyAre => spelled.push(byte),
                _ if byte != b'\r' && byte != b'\n' => spelled.push(byte),
                _ if byte == b'\n' && is_after_cr => {}
                Endings::Lf => spelled.push(b'\n'),
                Endings::CrlfBetweenRecords if self.is_quoted => spelled.push(b'\n'),
                Endings::Crlf | Endings::CrlfBetweenRecords => spelled.extend(b"\r\n"),
            }
        }
        self.prefixes.iter_mut().flatten().for_each(|prefix| prefix.add(&spelled));
    }

    fn is_full(&self) -> bool {
        self.prefixes.iter().flatten().all(Prefix::is_full)
    }
}

impl Input {
    /// Which of the earlier files this one begins with, line endings and a byte order mark aside. It is read once for
    /// them all, and not again for the same ones.
    pub fn begins_with_any(&self, earlier: &[&InputNote]) -> Result<Option<usize>> {
        let mut known = self.begins_with.lock().unwrap_or_else(PoisonError::into_inner);
        let new: Vec<&InputNote> = earlier.iter().copied().filter(|note| !known.contains_key(&note.digest)).collect();
        if !new.is_empty() {
            let spellings = spell(&self.content, &new)?;
            for (index, note) in new.iter().enumerate() {
                let mut prefixes = spellings.iter().flat_map(|spelling| &spelling.prefixes[index]);
                known.insert(note.digest.clone(), prefixes.any(|prefix| prefix.could_be(note)));
            }
        }
        Ok(earlier.iter().position(|note| known[&note.digest]))
    }
}

fn spell(content: &dyn Content, earlier: &[&InputNote]) -> Result<[Spelling; 4]> {
    let mut spellings = [Endings::AsTheyAre, Endings::Lf, Endings::Crlf, Endings::CrlfBetweenRecords]
        .map(|endings| Spelling::new(endings, earlier));
    let mut reader = BufReader::new(content.read_from(0)?);
    if reader.fill_buf()?.starts_with(BYTE_ORDER_MARK) {
        reader.consume(BYTE_ORDER_MARK.len());
    }
    while !spellings.iter().all(Spelling::is_full) {
        let bytes = reader.fill_buf()?;
        let count = bytes.len();
        spellings.iter_mut().for_each(|spelling| spelling.add(if count == 0 { LAST_LINES } else { bytes }));
        if count == 0 {
            break;
        }
        reader.consume(count);
    }
    Ok(spellings)
}
