//! What a transfer asks of a file server or a disk.

#[cfg(feature = "ftp")]
mod ftp;
mod local;
#[cfg(any(feature = "ftp", feature = "sftp", feature = "s3"))]
mod net;
#[cfg(feature = "s3")]
mod s3;
#[cfg(feature = "sftp")]
mod sftp;
#[cfg(any(feature = "ftp", feature = "s3"))]
mod tls;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use dayend_port::Stop;
use dayend_record::{Fault, FaultKind, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::options::default_stall_seconds;
use crate::place::{draft_name, split};
use crate::url::{Scheme, Server};

const BLOCK_BYTES: usize = 256 << 10;

/// Tells one state of a file from another, as well as its server can.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub size: u64,
    pub version: String,
}

/// What a watch needs to know of a file.
pub(crate) struct Sighting {
    pub size: u64,
    /// The same whether it comes from a listing or from a look at the one file.
    pub version: String,
    pub modified: Option<Timestamp>,
}

/// One connection. After a `Transient` fault it is not used again.
///
/// A file is written as a *draft*, which nobody takes for the file. Publishing uses the draft up, so that its absence
/// shows that a publication whose answer was lost did happen.
pub(crate) trait Site: Send {
    /// The names in a folder that `wanted` accepts. They may include folders. A missing folder is empty.
    fn list(&mut self, folder: &str, wanted: &dyn Fn(&str) -> bool) -> Result<Vec<String>>;

    /// `None` unless there is a file at this path.
    fn stat(&mut self, path: &str) -> Result<Option<Stamp>>;

    /// `None` unless there is a file at this path.
    fn look(&mut self, path: &str) -> Result<Option<Sighting>>;

    /// The files in a folder that `wanted` accepts, by name. A missing folder is empty.
    fn survey(&mut self, folder: &str, wanted: &dyn Fn(&str) -> bool) -> Result<Vec<(String, Sighting)>> {
        let mut files = Vec::new();
        for name in self.list(folder, wanted)? {
            files.extend(self.look(&format!("{folder}{name}"))?.map(|file| (name, file)));
        }
        Ok(files)
    }

    /// A reader that is dropped before its end may leave the connection useless.
    fn open(&mut self, path: &str) -> Result<Box<dyn Read + '_>>;

    /// Makes the folder and those above it, where they are missing.
    fn make_folder(&mut self, folder: &str) -> Result<()>;

    /// Gives the name of a new draft for `path`.
    fn reserve(&mut self, path: &str, tag: &str) -> Result<String> {
        Ok(format!("{}{}", split(path).0, draft_name(tag)))
    }

    /// Writes all the content, of about `size` bytes, as durably as the server allows.
    fn fill(&mut self, path: &str, draft: &str, size: u64, content: &mut dyn Read) -> Result<()>;

    fn draft_size(&mut self, _path: &str, draft: &str) -> Result<Option<u64>> {
        Ok(self.stat(draft)?.map(|stamp| stamp.size))
    }

    /// Makes the draft the file at `path`, in place of any that is there.
    fn publish(&mut self, path: &str, draft: &str) -> Result<()>;

    fn discard(&mut self, _path: &str, draft: &str) -> Result<()> {
        self.remove(draft)
    }

    /// Moves a file to a free name in one step. False if the server cannot do that for these two.
    fn rename(&mut self, from: &str, to: &str) -> Result<bool>;

    /// It is no fault if the file is gone already.
    fn remove(&mut self, path: &str) -> Result<()>;

    /// Makes sure that a file which is already there survives a loss of power.
    fn sync(&mut self, _path: &str) -> Result<()> {
        Ok(())
    }

    /// A text that is the same for every way to name this file, where the site can tell.
    fn identity(&mut self, _path: &str) -> Option<String> {
        None
    }
}

/// What every connection of one transfer shares.
#[derive(Clone, Debug)]
pub(crate) struct Surroundings {
    pub folder: PathBuf,
    pub stop: Stop,
    #[cfg_attr(not(any(feature = "ftp", feature = "sftp", feature = "s3")), expect(dead_code))]
    pub stall: Duration,
}

impl Surroundings {
    /// For work that has no `stall_seconds` of its own.
    pub fn usual(folder: &Path, stop: Stop) -> Surroundings {
        Surroundings { folder: folder.to_owned(), stop, stall: Duration::from_secs(default_stall_seconds().into()) }
    }
}

pub(crate) fn connect(server: &Server, surroundings: &Surroundings) -> Result<Box<dyn Site>> {
    Ok(match server.scheme {
        Scheme::File => Box::new(local::Local::new(&surroundings.folder)),
        #[cfg(feature = "ftp")]
        Scheme::Ftp | Scheme::Ftps => Box::new(ftp::Ftp::connect(server, surroundings)?),
        #[cfg(feature = "sftp")]
        Scheme::Sftp => Box::new(sftp::Sftp::connect(server, surroundings)?),
        #[cfg(feature = "s3")]
        Scheme::S3 => Box::new(s3::S3::connect(server, surroundings)?),
        #[cfg(not(all(feature = "ftp", feature = "sftp", feature = "s3")))]
        _ => unreachable!("the URL of a protocol that is not built does not parse"),
    })
}

pub(crate) fn transient(message: impl Into<String>) -> Fault {
    Fault::new(FaultKind::Transient, message)
}

/// Publishes on a server whose `rename` may refuse to replace a file.
#[cfg(any(feature = "ftp", feature = "sftp"))]
fn rename_over<S: Site>(
    site: &mut S,
    path: &str,
    draft: &str,
    rename: fn(&mut S, &str, &str) -> Result<()>,
) -> Result<()> {
    match rename(site, draft, path) {
        Err(fault) if fault.kind == FaultKind::Failed && site.stat(path)?.is_some() && site.stat(draft)?.is_some() => {
            // The refusal may have had another cause, so the old file is not deleted before the new one is in place.
            let aside = draft.strip_suffix(".part").unwrap_or(draft).to_owned() + "-old.part";
            rename(site, path, &aside)?;
            if granted(rename(site, draft, path))? {
                return site.remove(&aside);
            }
            rename(site, &aside, path).and(Err(fault))
        }
        result => result,
    }
}

/// False if the server refused.
#[cfg(any(feature = "ftp", feature = "sftp"))]
fn granted(result: Result<()>) -> Result<bool> {
    match result {
        Err(fault) if fault.kind == FaultKind::Failed => Ok(false),
        result => result.map(|()| true),
    }
}

/// Asks for each folder of a path, from the top. A refusal mostly means that it exists, and else the write will tell.
#[cfg(any(feature = "ftp", feature = "sftp"))]
fn make_each_folder(folder: &str, mut make: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let mut ends = folder.match_indices('/').map(|(end, _)| end).filter(|&end| end > 0);
    ends.try_for_each(|end| granted(make(&folder[..end])).map(drop))
}

/// Hands all the content to `take`, a block at a time.
pub(crate) fn pour(content: &mut dyn Read, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let mut block = vec![0; BLOCK_BYTES];
    loop {
        match content.read(&mut block) {
            Ok(0) => return Ok(()),
            Ok(count) => take(&block[..count])?,
            Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error.into()),
        }
    }
}
