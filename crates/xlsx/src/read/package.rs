//! The zip archive that a workbook is: reading it at any place, and checking it before it is believed.

use std::fmt::Display;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::{Arc, OnceLock};

use calamine::{Reader, Xlsx, XlsxError};
use dayend_port::{Content, MAX_RECORD_BYTES};
use dayend_record::{Fault, Result, contain_panic, quote};
use zip::ZipArchive;

const MAX_UNPACKED_BYTES: u64 = 8 << 30;
/// These parts are held in memory.
const MAX_STRINGS_BYTES: u64 = 512 << 20;
const MAX_SETTINGS_BYTES: u64 = 64 << 20;
/// Real sheets unpack to some 10 to 40 times their size. Small parts may unpack to any.
const MAX_RATIO: u64 = 300;
const SMALL_PART_BYTES: u64 = 16 << 20;

const BLOCK_BYTES: u64 = 64 << 10;

pub type Workbook = Xlsx<Cursor>;

#[derive(Clone)]
pub struct Package {
    content: Arc<dyn Content>,
    /// The libraries wrap an error of the content's, such as a request to stop, beyond recognition.
    interruption: Arc<OnceLock<Fault>>,
}

impl Package {
    pub fn new(content: Arc<dyn Content>) -> Package {
        Package { content, interruption: Arc::default() }
    }

    /// Runs `work`, which reads this package, and gives the real cause if it fails.
    pub fn guard<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let outcome = contain_panic(work).unwrap_or_else(|message| Err(damaged(message)));
        outcome.map_err(|fault| self.interruption.get().cloned().unwrap_or(fault))
    }

    pub fn workbook(&self) -> Result<Workbook> {
        Xlsx::new(self.cursor()).map_err(|error| match error {
            XlsxError::FileNotFound(_) | XlsxError::RelationshipNotFound => {
                not_xlsx("a zip archive of something else", "if it is an .ods or .xlsb file, save it as .xlsx")
            }
            error => damaged(error),
        })
    }

    /// Checks sizes and checksums. The reader of cells stops short of a part's end, and so would never see its
    /// checksum.
    pub fn verify(&self) -> Result<()> {
        let mut start = Vec::new();
        self.cursor().take(4).read_to_end(&mut start)?;
        match start[..] {
            [b'P', b'K', ..] => {}
            [] => return Err(not_xlsx("an empty file", "ask for the file again")),
            [0xD0, 0xCF, 0x11, 0xE0] => {
                let found = "an .xls workbook or one that has a password";
                return Err(not_xlsx(found, "save it as .xlsx, without a password"));
            }
            _ => return Err(not_xlsx("another kind of file", "if it is text, name its format, such as `read.csv`")),
        }
        let mut archive = ZipArchive::new(self.cursor()).map_err(damaged)?;
        let mut room = MAX_UNPACKED_BYTES;
        for index in 0..archive.len() {
            let part = archive.by_index(index).map_err(damaged)?;
            let name = String::from_utf8_lossy(part.name_raw()).to_lowercase();
            let size = part.size();
            let most = room.min(most_bytes(&name, part.compressed_size().min(self.content.size())));
            if size > most {
                let name = quote(&name);
                let message = format!("the workbook's part {name} unpacks to {size} bytes, and its limit is {most}");
                return Err(Fault::failed(message).hint("split the workbook, or save the sheet as CSV"));
            }
            room -= size;
            check_part(part, size, name.ends_with(".xml"))
                .map_err(|error| damaged(format!("{}: {error}", quote(&name))))?;
        }
        Ok(())
    }

    fn cursor(&self) -> Cursor {
        Cursor { package: self.clone(), position: 0, block: Vec::new(), block_start: 0, rest: None }
    }
}

fn most_bytes(name: &str, packed: u64) -> u64 {
    let by_kind = if name.ends_with("sharedstrings.xml") {
        MAX_STRINGS_BYTES
    } else if [".rels", "styles.xml", "workbook.xml", "theme1.xml"].iter().any(|ending| name.ends_with(ending)) {
        MAX_SETTINGS_BYTES
    } else {
        MAX_UNPACKED_BYTES
    };
    by_kind.min(packed.saturating_mul(MAX_RATIO).max(SMALL_PART_BYTES))
}

fn check_part(mut part: impl Read, mut size: u64, is_xml: bool) -> io::Result<()> {
    let (mut block, mut untagged) = (vec![0; BLOCK_BYTES as usize], 0);
    loop {
        let count = part.read(&mut block)?;
        if count == 0 {
            return Ok(());
        }
        size = size.checked_sub(count as u64).ok_or_else(|| io::Error::other("it is longer than it says"))?;
        untagged = if is_xml && !block[..count].contains(&b'<') { untagged + count } else { 0 };
        if untagged > MAX_RECORD_BYTES {
            return Err(io::Error::other(format!("it holds a text of more than {MAX_RECORD_BYTES} bytes")));
        }
    }
}

fn not_xlsx(found: &str, hint: &str) -> Fault {
    Fault::failed(format!("expected an xlsx workbook, found {found}")).hint(hint)
}

pub fn damaged(cause: impl Display) -> Fault {
    Fault::failed(format!("the workbook is damaged or cut short: {cause}"))
        .hint("ask for the file again, and have it sent as binary")
}

/// Seeks within a block, and reads on from one, without opening the content again.
pub struct Cursor {
    package: Package,
    position: u64,
    block: Vec<u8>,
    block_start: u64,
    /// Stands at the end of the block.
    rest: Option<Box<dyn Read + Send>>,
}

impl Cursor {
    fn load(&mut self, start: u64) -> io::Result<()> {
        let following = self.rest.take().filter(|_| start == self.block_start + self.block.len() as u64);
        self.block.clear();
        self.block_start = start;
        let mut rest = following.map_or_else(|| self.package.content.read_from(start), Ok)?;
        rest.by_ref().take(BLOCK_BYTES).read_to_end(&mut self.block)?;
        self.rest = Some(rest);
        Ok(())
    }
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.package.content.size() {
            return Ok(0);
        }
        let within = self.position % BLOCK_BYTES;
        if self.rest.is_none() || self.block_start != self.position - within {
            let loaded = self.load(self.position - within);
            loaded.map_err(|error| self.package.interruption.get_or_init(|| error.into()).clone())?;
        }
        let count = self.block.get(within as usize..).unwrap_or_default().read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Cursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(distance) => self.package.content.size().checked_add_signed(distance),
            SeekFrom::Current(distance) => self.position.checked_add_signed(distance),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
