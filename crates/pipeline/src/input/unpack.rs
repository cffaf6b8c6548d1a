//! Reads through gzip, zstd and zip.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use dayend_project::Packing;
use dayend_record::{Fault, Result, names};
use zip::ZipArchive;

/// Blank-padded records shrink to a hundredth or so. Past both of these, the file was made to fill a disk.
const MOST_EXPANSION: u64 = 500;
const FREE_EXPANSION_BYTES: u64 = 256 << 20;

#[derive(Clone)]
pub(super) struct Packed {
    pub path: PathBuf,
    pub inner_name: String,
    packing: Packing,
}

impl Packed {
    pub fn open(path: &Path, member: Option<&str>) -> Result<Packed> {
        if !path.metadata()?.is_file() {
            return Err(Fault::failed("it is not a regular file")
                .hint("an input is read more than once, so save it to a file first"));
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let packing = Packing::of(&name).0;
        let inner_name = if packing == Packing::Zip { choose_member(path, member)? } else { name.into_owned() };
        Ok(Packed { path: path.to_owned(), inner_name, packing })
    }

    /// `None` if it is compressed.
    pub fn plain_size(&self) -> Option<u64> {
        self.path.metadata().ok().filter(|_| self.packing == Packing::Plain).map(|file| file.len())
    }

    pub fn read_from(&self, offset: u64) -> io::Result<Box<dyn Read + Send>> {
        let mut file = File::open(&self.path)?;
        if self.packing == Packing::Plain {
            file.seek(SeekFrom::Start(offset))?;
            return Ok(Box::new(file));
        }
        // On a thread of its own: that overlaps the work, and a zip member can only borrow its archive.
        let (sender, chunks) = sync_channel(2);
        let packed = self.clone();
        std::thread::spawn(move || {
            packed.unpack(file, &sender).map_err(|error| drop(sender.send(Err(damaged(error)))))
        });
        let mut unpacked = Unpacked { chunks, current: io::Cursor::default(), ended: false };
        io::copy(&mut (&mut unpacked).take(offset), &mut io::sink())?;
        Ok(Box::new(unpacked))
    }

    /// Ends with an empty chunk, so that a thread that dies is not taken for the end of the file.
    fn unpack(&self, file: File, sender: &SyncSender<io::Result<Vec<u8>>>) -> io::Result<()> {
        let packed_bytes = Arc::new(AtomicU64::new(0));
        let file = BufReader::with_capacity(64 << 10, Counted { file, count: packed_bytes.clone() });
        let mut archive;
        let mut decoder: Box<dyn Read> = match self.packing {
            Packing::Zip => {
                archive = ZipArchive::new(file)?;
                Box::new(archive.by_name(&self.inner_name)?)
            }
            Packing::Zstd => Box::new(zstd::Decoder::with_buffer(file)?),
            Packing::Gzip | Packing::Plain => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        };
        let mut unpacked_bytes = 0;
        loop {
            let mut chunk = Vec::with_capacity(256 << 10);
            let count = (&mut decoder).take(256 << 10).read_to_end(&mut chunk)?;
            unpacked_bytes += count as u64;
            if unpacked_bytes > FREE_EXPANSION_BYTES.max(MOST_EXPANSION * packed_bytes.load(Ordering::Relaxed)) {
                let message =
                    format!("it expands more than {MOST_EXPANSION} times, past {} MiB", FREE_EXPANSION_BYTES >> 20);
                return Err(Fault::failed(message).hint("if you trust it, decompress it first").into());
            }
            if sender.send(Ok(chunk)).is_err() || count == 0 {
                return Ok(());
            }
        }
    }
}

fn damaged(error: io::Error) -> io::Error {
    match Fault::from(error) {
        fault if fault.hint.is_some() => fault,
        fault => fault.context("cannot decompress it").hint("it may be cut short, or have been transferred as text"),
    }
    .into()
}

fn choose_member(path: &Path, wanted: Option<&str>) -> Result<String> {
    let archive = ZipArchive::new(BufReader::new(File::open(path)?)).map_err(|error| damaged(error.into()))?;
    let is_content =
        |name: &String| !name.ends_with('/') && !name.starts_with("__MACOSX/") && !name.ends_with(".DS_Store");
    let all: Vec<String> = archive.file_names().flatten().map(String::from).filter(is_content).collect();
    let pattern = wanted.and_then(|wanted| glob::Pattern::new(wanted).ok());
    let is_wanted =
        |name: &&String| wanted.is_none_or(|it| it == *name) || pattern.as_ref().is_some_and(|it| it.matches(name));
    match all.iter().filter(is_wanted).collect::<Vec<_>>()[..] {
        [only] if !archive.has_duplicate_names() => Ok(only.clone()),
        ref several => {
            let members = names::suggest(wanted.unwrap_or_default(), "members", all.iter().map(String::as_str));
            Err(Fault::failed(format!("expected one file to read in the archive, found {}", several.len()))
                .hint(format!("choose one with `read.member`; {members}")))
        }
    }
}

struct Counted {
    file: File,
    count: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer).inspect(|&count| _ = self.count.fetch_add(count as u64, Ordering::Relaxed))
    }
}

impl Seek for Counted {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

struct Unpacked {
    chunks: Receiver<io::Result<Vec<u8>>>,
    current: io::Cursor<Vec<u8>>,
    ended: bool,
}

impl Read for Unpacked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.ended && self.current.position() == self.current.get_ref().len() as u64 {
            self.current =
                io::Cursor::new(self.chunks.recv().map_err(|_| io::Error::other("decompression ended early"))??);
            self.ended = self.current.get_ref().is_empty();
        }
        self.current.read(buffer)
    }
}
