//! Record and block descriptor words.

use crate::{Descriptor, Endian};

pub const WORD_BYTES: usize = 4;
/// The longest record or ordinary block on z/OS, with its descriptor.
pub const MOST_DESCRIBED: usize = 32_760;

/// The flags of a spanned record's segments.
pub const GOES_ON: u8 = 1;
pub const CONTINUES: u8 = 2;

impl Descriptor {
    fn counted(self) -> usize {
        if self.includes_header { WORD_BYTES } else { 0 }
    }

    /// The bytes of data after a record's word, and its segment flags.
    #[inline]
    pub(crate) fn record(self, word: [u8; 4]) -> Option<(usize, u8)> {
        let (length, flags) = match (self.endian, word) {
            (Endian::Big, [high, low, flags @ 0..=3, 0]) => ([high, low], flags),
            (Endian::Little, [0, 0, low, high] | [low, high, 0, 0]) => ([high, low], 0),
            _ => return None,
        };
        Some((usize::from(u16::from_be_bytes(length)).checked_sub(self.counted())?, flags))
    }

    /// The bytes after a block's word. A large block sets the first bit, and has its length in the other 31.
    pub(crate) fn block(self, word: [u8; 4]) -> Option<usize> {
        if self.endian == Endian::Big && word[0] >= 0x80 {
            return ((u32::from_be_bytes(word) & !(1 << 31)) as usize).checked_sub(self.counted());
        }
        self.record(word).filter(|(_, flags)| *flags == 0).map(|(length, _)| length)
    }

    pub(crate) fn word(self, data_bytes: usize, flags: u8) -> [u8; 4] {
        let [high, low] = ((data_bytes + self.counted()) as u16).to_be_bytes();
        if self.endian == Endian::Big { [high, low, flags, 0] } else { [0, 0, low, high] }
    }

    fn block_word(self, data_bytes: usize) -> [u8; 4] {
        match data_bytes + WORD_BYTES > MOST_DESCRIBED && self.endian == Endian::Big {
            true => ((data_bytes + self.counted()) as u32 | 1 << 31).to_be_bytes(),
            false => self.word(data_bytes, 0),
        }
    }
}

/// Gathers records into blocks.
pub struct Blocker {
    rdw: Descriptor,
    bdw: Descriptor,
    /// A block's bytes after its word.
    room: usize,
    spanned: bool,
    block: Vec<u8>,
}

impl Blocker {
    pub fn new(rdw: Descriptor, bdw: Descriptor, block_size: usize, spanned: bool) -> Blocker {
        Blocker { rdw, bdw, room: block_size - WORD_BYTES, spanned, block: Vec::new() }
    }

    /// Appends the blocks that this record fills. Unless records are spanned, it must fit in one.
    pub fn push(&mut self, mut record: &[u8], out: &mut Vec<u8>) {
        let mut flags = 0;
        loop {
            let least = if self.spanned { record.len().min(1) } else { record.len() };
            if self.block.len() + WORD_BYTES + least > self.room {
                self.flush(out);
            }
            let room = (self.room - self.block.len()).min(MOST_DESCRIBED) - WORD_BYTES;
            let (segment, rest) = record.split_at(if self.spanned { record.len().min(room) } else { record.len() });
            self.block.extend(self.rdw.word(segment.len(), flags | if rest.is_empty() { 0 } else { GOES_ON }));
            self.block.extend_from_slice(segment);
            if rest.is_empty() {
                return;
            }
            (record, flags) = (rest, CONTINUES);
        }
    }

    pub fn flush(&mut self, out: &mut Vec<u8>) {
        if !self.block.is_empty() {
            out.extend(self.bdw.block_word(self.block.len()));
            out.append(&mut self.block);
        }
    }
}
