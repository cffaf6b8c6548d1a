//! A file's bytes, hashed in a first pass and checked against that hash on every later read.
//!
//! The hash is kept for each block. That lets a read be verified before anything is made of it, and gives the digest of
//! any prefix for the price of one block.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::path::Path;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, Weak};

use dayend_port::{Content, Stop};
use dayend_record::{Fault, Result, locked};

use super::unpack::Packed;

/// Stored digests depend on this: it is part of the ledger's format.
const BLOCK_BYTES: u64 = 256 << 10;
/// More than any source reads ahead of its position, as a rule.
const RECENT_BLOCKS: usize = 4;
const BLOCKS_AHEAD: usize = 2;

type Block = Arc<Vec<u8>>;

#[derive(Clone)]
pub(crate) struct FileContent(Arc<Hashed>);

struct Hashed {
    file: Packed,
    size: u64,
    hashes: Vec<blake3::Hash>,
    /// Blocks that a reader still holds. Finding one here spares a compressed file from being read through again.
    recent: Mutex<VecDeque<(usize, Weak<Vec<u8>>)>>,
    stop: Stop,
}

impl FileContent {
    pub fn hash(path: &Path, member: Option<&str>, stop: &Stop) -> Result<FileContent> {
        let file = Packed::open(path, member)?;
        let halfway = file.plain_size().map_or(0, |size| size / 2 / BLOCK_BYTES * BLOCK_BYTES);
        let (size, hashes) = if halfway < RECENT_BLOCKS as u64 * BLOCK_BYTES {
            hash_blocks(file.read_from(0)?, stop)?
        } else {
            hash_halves(&file, halfway, stop)?
        };
        Ok(FileContent(Arc::new(Hashed { file, size, hashes, recent: Mutex::default(), stop: stop.clone() })))
    }

    /// The name that says what the format is: a zip member's, or else the file's own.
    pub fn inner_name(&self) -> &str {
        &self.0.file.inner_name
    }

    /// Knows the content, whatever its name or compression.
    pub fn digest(&self) -> String {
        digest_of(&self.0.hashes, &[], self.0.size)
    }

    /// Knows the bytes before `offset`. `None` if there are fewer.
    pub fn prefix_digest(&self, offset: u64) -> Result<Option<String>> {
        if offset > self.0.size {
            return Ok(None);
        }
        let (whole, rest) = ((offset / BLOCK_BYTES) as usize, (offset % BLOCK_BYTES) as usize);
        let held =
            || self.0.recent().iter().filter(|(index, _)| *index == whole).find_map(|(_, block)| block.upgrade());
        let block = match rest {
            0 => Block::default(),
            _ => held().map_or_else(|| self.reader_at(whole)?.next_block(), Ok)?,
        };
        Ok(Some(digest_of(&self.0.hashes[..whole], &block[..rest], offset)))
    }

    fn reader_at(&self, block: usize) -> io::Result<VerifiedReader> {
        let bytes = self.0.file.read_from(block as u64 * BLOCK_BYTES)?;
        let supply = Supply::Here(Blocks { content: self.0.clone(), bytes, next: block });
        Ok(VerifiedReader { content: self.0.clone(), supply, next: block, held: VecDeque::new(), taken: 0 })
    }
}

impl Hashed {
    fn recent(&self) -> std::sync::MutexGuard<'_, VecDeque<(usize, Weak<Vec<u8>>)>> {
        locked(&self.recent)
    }
}

/// Gives the size too.
fn hash_blocks(mut bytes: impl Read, stop: &Stop) -> Result<(u64, Vec<blake3::Hash>)> {
    let (mut size, mut hashes, mut block) = (0, Vec::new(), Vec::new());
    while read_block(&mut bytes, &mut block)? > 0 {
        stop.check()?;
        // Readers take a short block for the last.
        if size % BLOCK_BYTES != 0 {
            return Err(changed(size));
        }
        size += block.len() as u64;
        hashes.push(blake3::hash(&block));
    }
    Ok((size, hashes))
}

fn hash_halves(file: &Packed, halfway: u64, stop: &Stop) -> Result<(u64, Vec<blake3::Hash>)> {
    let (first, second) = std::thread::scope(|scope| {
        let second = scope.spawn(|| hash_blocks(file.read_from(halfway)?, stop));
        let first = file.read_from(0).map_err(Fault::from).and_then(|bytes| hash_blocks(bytes.take(halfway), stop));
        (first, second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let ((first_size, first), (second_size, second)) = (first?, second?);
    if first_size != halfway {
        return Err(changed(first_size));
    }
    Ok((first_size + second_size, [first, second].concat()))
}

fn changed(offset: u64) -> Fault {
    Fault::failed(format!("the file changed while it was being read, at or after offset {offset}"))
        .hint("wait until whatever writes it has finished, then run this again")
}

fn digest_of(hashes: &[blake3::Hash], rest: &[u8], size: u64) -> String {
    let mut hasher = blake3::Hasher::new();
    hasher.update(&size.to_le_bytes());
    for hash in hashes {
        hasher.update(hash.as_bytes());
    }
    hasher.update(blake3::hash(rest).as_bytes()).finalize().to_string()
}

fn read_block(bytes: &mut dyn Read, block: &mut Vec<u8>) -> io::Result<usize> {
    block.resize(BLOCK_BYTES as usize, 0);
    let mut filled = 0;
    while filled < block.len() {
        match bytes.read(&mut block[filled..]) {
            Ok(0) => break,
            Ok(count) => filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    block.truncate(filled);
    Ok(filled)
}

impl Content for FileContent {
    fn size(&self) -> u64 {
        self.0.size
    }

    fn read_from(&self, offset: u64) -> io::Result<Box<dyn Read + Send>> {
        let offset = offset.min(self.0.size);
        let mut reader = self.reader_at((offset / BLOCK_BYTES) as usize)?;
        reader.next_block()?;
        reader.taken = (offset % BLOCK_BYTES) as usize;
        Ok(Box::new(reader))
    }
}

struct Blocks {
    content: Arc<Hashed>,
    bytes: Box<dyn Read + Send>,
    next: usize,
}

impl Blocks {
    /// Empty at the end, once it is sure that the file has not grown.
    fn verify_next(&mut self, mut block: Vec<u8>) -> io::Result<Vec<u8>> {
        read_block(&mut self.bytes, &mut block)?;
        if self.content.hashes.get(self.next) != (!block.is_empty()).then(|| blake3::hash(&block)).as_ref() {
            return Err(changed(self.next as u64 * BLOCK_BYTES).into());
        }
        self.next += 1;
        Ok(block)
    }
}

enum Supply {
    Here(Blocks),
    /// From a thread that fills each buffer that it is sent.
    Ahead(Sender<Vec<u8>>, Receiver<io::Result<Vec<u8>>>),
}

impl Supply {
    fn next(&mut self, spare: Vec<u8>) -> io::Result<Vec<u8>> {
        match self {
            Supply::Here(blocks) => blocks.verify_next(spare),
            Supply::Ahead(spares, verified) => {
                let _ = spares.send(spare);
                verified.recv().map_err(|_| io::Error::other("reading ended early"))?
            }
        }
    }

    fn go_ahead(&mut self) {
        if let Supply::Here(_) = self {
            let ((spares, to_fill), (filled, verified)) = (channel(), channel());
            (0..BLOCKS_AHEAD).for_each(|_| drop(spares.send(Vec::new())));
            if let Supply::Here(mut blocks) = std::mem::replace(self, Supply::Ahead(spares, verified)) {
                std::thread::spawn(move || to_fill.iter().all(|spare| filled.send(blocks.verify_next(spare)).is_ok()));
            }
        }
    }
}

struct VerifiedReader {
    content: Arc<Hashed>,
    supply: Supply,
    next: usize,
    /// The current block is the last.
    held: VecDeque<Block>,
    taken: usize,
}

impl VerifiedReader {
    fn next_block(&mut self) -> io::Result<Block> {
        self.content.stop.check()?;
        let oldest = if self.held.len() == RECENT_BLOCKS { self.held.pop_front() } else { None };
        // A reader that has come this far is no mere sample, and is worth a thread.
        if oldest.is_some() {
            self.supply.go_ahead();
        }
        let block = self.supply.next(oldest.and_then(Arc::into_inner).unwrap_or_default())?;
        let block = Arc::new(block);
        let mut recent = self.content.recent();
        recent.retain(|(_, block)| block.strong_count() > 0);
        recent.push_back((self.next, Arc::downgrade(&block)));
        self.held.push_back(block.clone());
        (self.next, self.taken) = (self.next + 1, 0);
        Ok(block)
    }
}

impl Read for VerifiedReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // A block that is not full was the last, and its hash has shown that nothing follows it.
        if self.taken == BLOCK_BYTES as usize {
            self.next_block()?;
        }
        let count = self.held.back().map_or(&[][..], |block| &block[self.taken..]).read(buffer)?;
        self.taken += count;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn content(path: &Path, bytes: &[u8]) -> FileContent {
        std::fs::write(path, bytes).unwrap();
        FileContent::hash(path, None, &Stop::default()).unwrap()
    }

    fn read(content: &FileContent, offset: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        content.read_from(offset)?.read_to_end(&mut bytes).map(|_| bytes)
    }

    #[test]
    fn a_prefix_digest_changes_with_the_bytes_before_it_and_no_others() {
        let folder = tempfile::tempdir().unwrap();
        let bytes: Vec<u8> = (0..2 * BLOCK_BYTES + 10).map(|index| (index % 251) as u8).collect();
        let original = content(&folder.path().join("a"), &bytes);
        for at in [0, 5, BLOCK_BYTES - 1, BLOCK_BYTES, 2 * BLOCK_BYTES + 9] {
            let mut edited = bytes.clone();
            edited[at as usize] ^= 1;
            let edited = content(&folder.path().join("b"), &edited);
            assert_eq!(original.prefix_digest(at).unwrap(), edited.prefix_digest(at).unwrap());
            assert_ne!(original.prefix_digest(at + 1).unwrap(), edited.prefix_digest(at + 1).unwrap());
            assert_eq!(read(&original, at).unwrap(), bytes[at as usize..]);
        }
        assert_eq!(original.prefix_digest(original.size() + 1).unwrap(), None);
    }

    #[test]
    fn two_threads_give_the_hashes_of_one() {
        let folder = tempfile::tempdir().unwrap();
        let bytes: Vec<u8> = (0..21 * BLOCK_BYTES + 10).map(|index| (index % 251) as u8).collect();
        let hashed = content(&folder.path().join("a"), &bytes);
        assert_eq!((hashed.size(), hashed.0.hashes.clone()), hash_blocks(&bytes[..], &Stop::default()).unwrap());
        assert!(read(&hashed, 7).unwrap() == bytes[7..]);
    }

    #[test]
    fn any_change_after_the_first_pass_stops_the_read() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a");
        for size in [0, 100, BLOCK_BYTES as usize, 20 * BLOCK_BYTES as usize + 5] {
            for changed in [vec![1; size + 1], vec![1; size.saturating_sub(1)], vec![2; size]] {
                let hashed = content(&path, &vec![1; size]);
                std::fs::write(&path, &changed).unwrap();
                assert_eq!(read(&hashed, 0).is_ok(), changed == vec![1; size]);
            }
        }
    }
}
