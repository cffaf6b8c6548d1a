//! What a file's bytes show of themselves, with no copybook.

use std::sync::Arc;

use dayend_port::Content;

use super::read_span;
use super::sample::{SAMPLE_BYTES, shares_of_text};
use crate::descriptor::{MOST_DESCRIBED, WORD_BYTES};
use crate::options::READ;
use crate::{Descriptor, Endian, Framing};

/// What can be said about a file with no copybook: its code page, its framing and its record length.
pub fn guess(content: Arc<dyn Content>) -> Vec<String> {
    let size = content.size();
    let head = match read_span(&*content, 0..size.min(SAMPLE_BYTES as u64)) {
        Ok(head) => head,
        Err(fault) => return vec![format!("the file cannot be read: {}", fault.message)],
    };
    let mut findings = Vec::new();
    let [ascii, ebcdic] = shares_of_text(&head);
    if ebcdic > 0.5 && ebcdic > ascii {
        findings.push(format!("the text looks like EBCDIC; {READ}.encoding is cp037 unless it is set"));
    } else if ascii > 0.5 && ascii > ebcdic {
        findings.push(format!("the text looks like ASCII: set {READ}.encoding to ascii"));
    }
    if let Some(described) = Described::all().find(|described| described.fits(&head, size)) {
        findings.push(described.finding());
    } else if let Some(length) = line_length(&head) {
        findings.push(format!("the records look like lines of up to {length} bytes: set {READ}.framing to lines"));
    } else if let Some(length) = likely_length(&head, size) {
        findings
            .push(format!("the records look fixed at {length} bytes, which makes {} of them", size / length as u64));
    }
    findings
}

/// A framing with descriptor words.
#[derive(Clone, Copy)]
pub struct Described {
    pub rdw: Descriptor,
    pub bdw: Option<Descriptor>,
}

impl Described {
    /// Blocks come first, since a block also passes for a record.
    pub fn all() -> impl Iterator<Item = Described> {
        let words = [Endian::Big, Endian::Little]
            .map(|endian| [true, false].map(|includes_header| Descriptor { endian, includes_header }));
        let words = words.into_iter().flatten();
        words.clone().map(Some).chain([None]).flat_map(move |bdw| words.clone().map(move |rdw| Described { rdw, bdw }))
    }

    pub fn framing(self) -> Framing {
        if self.bdw.is_some() { Framing::Bdw } else { Framing::Rdw }
    }

    /// Whether each word leads to the next, all through `head`, the start of `size` bytes.
    pub fn fits(self, head: &[u8], size: u64) -> bool {
        let (mut at, mut block_end, mut records) = (0, 0, 0);
        while let Some(&word) = head.get(at..).and_then(<[u8]>::first_chunk) {
            at += WORD_BYTES;
            if let Some(bdw) = self.bdw.filter(|_| at > block_end) {
                let Some(length) = bdw.block(word).filter(|&length| (at + length) as u64 <= size) else { return false };
                block_end = at + length;
                continue;
            }
            let Some((length @ 1.., _)) = self.rdw.record(word) else { return false };
            (at, records) = (at + length, records + 1);
            if self.bdw.is_some() && at > block_end {
                return false;
            }
        }
        records > 0 && at as u64 == size || records > 2 && (at as u64) < size && (head.len() as u64) < size
    }

    pub fn finding(self) -> String {
        let variants = [("bdw", self.bdw), ("rdw", Some(self.rdw))].into_iter().filter_map(|(key, word)| {
            word.filter(|word| *word != Descriptor::default()).map(|word| format!(", and {READ}.{key} to {word}"))
        });
        let what = match self.bdw {
            Some(_) => "the records are in blocks, each with a block descriptor word (BDW)",
            None => "each record begins with a record descriptor word (RDW)",
        };
        let variants: String = variants.collect();
        let whose = if variants.is_empty() { "" } else { ", though not as z/OS writes it" };
        format!("{what}{whose}: set {READ}.framing to {}{variants}", self.framing())
    }
}

/// The longest line, if these bytes are lines of text.
pub fn line_length(head: &[u8]) -> Option<usize> {
    let [ascii, ebcdic] = shares_of_text(head);
    let (ends, lowest) = if ascii > ebcdic { ([b'\n'; 2], b' ') } else { ([0x15, 0x25], 0x40) };
    let lines = head.split(|byte| ends.contains(byte)).map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    let controls = lines.clone().flatten().filter(|&&byte| byte < lowest).count();
    (lines.clone().count() > 1 && controls <= 1 + head.len() / 200).then(|| lines.map(<[u8]>::len).max())?
}

/// How often a byte is of another kind than the one `length` further on. Records of one layout make this small.
pub fn unlikeness(head: &[u8], length: usize) -> f64 {
    let kind = |byte: &u8| match byte {
        0 => 0,
        0x20 | 0x40 => 1,
        b'0'..=b'9' | 0xF0..=0xF9 => 2,
        0x41.. => 3,
        _ => 4,
    };
    let pairs = head.iter().zip(head.get(length..).unwrap_or_default()).take(SAMPLE_BYTES / 4);
    pairs.clone().filter(|(a, b)| kind(a) != kind(b)).count() as f64 / pairs.len().max(1) as f64
}

/// The shortest length that divides the file and at which its bytes plainly repeat in kind.
pub fn likely_length(head: &[u8], size: u64) -> Option<usize> {
    let lengths = (4..=MOST_DESCRIBED.min(head.len() / 2)).filter(|&length| size.is_multiple_of(length as u64));
    let scored: Vec<(usize, f64)> = lengths
        .map(|length| (length, unlikeness(head, length)))
        .filter(|&(length, score)| score < unlikeness(head, length - 1) && score < unlikeness(head, length + 1))
        .collect();
    // A length with few records to compare scores well by luck.
    let trusted = scored.iter().enumerate().filter(|(index, (length, _))| *index == 0 || length * 4 <= head.len());
    let &(surest, best) = trusted.map(|(_, scored)| scored).min_by(|a, b| a.1.total_cmp(&b.1))?;
    let by_chance = (1..8).map(|eighths| unlikeness(head, surest * eighths / 8 + 1)).fold(0.0, f64::max);
    // Records that take turns, or whose numbers count up, are most alike several records apart.
    let dip = |length: usize| unlikeness(head, length - 1).min(unlikeness(head, length + 1)) - unlikeness(head, length);
    let repeats = |&&(length, score): &&(usize, f64)| {
        surest.is_multiple_of(length) && score <= best + (by_chance - best) / 3.0 && dip(length) >= dip(surest) / 2.0
    };
    scored.iter().find(repeats).filter(|_| best * 1.5 < by_chance).map(|(length, _)| *length)
}
