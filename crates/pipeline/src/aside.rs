//! Files that are written aside under a hidden name, and renamed into place when they are whole.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use dayend_project::Packing;
use dayend_record::{Fault, Result};
use serde::{Deserialize, Serialize};

use crate::hash::file_digest;

/// Names one attempt's temporary files, and knows those of earlier attempts at the same targets.
pub(crate) struct Attempt {
    /// The same for every attempt, even after the store is lost.
    family: String,
    own: String,
    made: usize,
    folders: HashSet<PathBuf>,
}

/// A temporary file that keeps the hash of what it is given.
pub(crate) struct Aside {
    pub path: PathBuf,
    pub length: u64,
    file: File,
    hasher: blake3::Hasher,
    /// It will never be put in place, so needs no hash.
    is_spool: bool,
}

/// A whole file that only waits for its rename. Stored in the ledger.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Ready {
    pub aside: PathBuf,
    pub path: PathBuf,
    pub digest: String,
}

pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Fault {
    move |error| match Fault::from(error) {
        fault if fault.hint.is_some() || fault.kind != dayend_record::FaultKind::Failed => fault,
        fault => fault.context(format!("cannot write {}", path.display())),
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new("."))
}

impl Attempt {
    pub fn new<'t>(targets: impl Iterator<Item = &'t str>) -> Attempt {
        let family =
            format!(".dayend-{}-", &blake3::hash(targets.collect::<Vec<_>>().join("\n").as_bytes()).to_hex()[..12]);
        let own = format!("{family}{}-", &uuid::Uuid::new_v4().simple().to_string()[..12]);
        Attempt { family, own, made: 0, folders: HashSet::new() }
    }

    /// In the folder of `beside`, so that a rename can put it there.
    pub fn create(&mut self, beside: &Path) -> Result<Aside> {
        let folder = folder_of(beside);
        if self.folders.insert(folder.to_owned()) {
            fs::create_dir_all(folder).map_err(at(beside))?;
        }
        if beside.metadata().is_ok_and(|existing| !existing.is_file()) {
            return Err(Fault::failed(format!("cannot write {}: it is not a regular file", beside.display())));
        }
        self.made += 1;
        let path = folder.join(format!("{}{}.part", self.own, self.made));
        let file = File::create_new(&path).map_err(at(beside))?;
        // Whoever could not read the old file must not be able to read the new one.
        if let Ok(existing) = beside.metadata() {
            file.set_permissions(existing.permissions()).map_err(at(beside))?;
        }
        Ok(Aside { path, length: 0, file, hasher: blake3::Hasher::new(), is_spool: false })
    }

    /// Makes the names of the files so far survive a power cut.
    pub fn sync_folders(&self) -> Result<()> {
        self.folders.iter().try_for_each(|folder| sync_folder(folder))
    }

    /// Removes what other attempts left in the folders that this one uses; with `own_too`, its own files as well.
    pub fn sweep(&self, own_too: bool) {
        self.sweep_if(own_too, || true);
    }

    /// Asks only after it has listed the files. So if the work `is_ours` still, none of them is a successor's.
    pub fn sweep_if(&self, own_too: bool, is_ours: impl FnOnce() -> bool) {
        let mut found = self.files_named(&self.family);
        found.retain(|(name, _)| own_too || !name.starts_with(&self.own));
        if !found.is_empty() && is_ours() {
            found.iter().for_each(|(_, path)| drop(fs::remove_file(path)));
        }
    }

    /// Removes this attempt's files, and no others.
    pub fn withdraw(&self) {
        self.files_named(&self.own).iter().for_each(|(_, path)| drop(fs::remove_file(path)));
    }

    fn files_named(&self, start: &str) -> Vec<(String, PathBuf)> {
        let entries = self.folders.iter().flat_map(fs::read_dir).flatten().flatten();
        let named = entries.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()));
        named.filter(|(name, _)| name.starts_with(start)).collect()
    }

    /// Has [`sweep`](Self::sweep) look beside this file too.
    pub fn include(&mut self, file: &Path) {
        self.folders.insert(folder_of(file).to_owned());
    }

    /// Writes a whole file, compressed if its name says so.
    pub fn write(&mut self, path: &Path, fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> Result<Ready> {
        let mut aside = self.create(path)?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let file = aside.file.try_clone().map_err(at(path))?;
        syncing_meanwhile(file, || pack(&name, &mut aside, fill)).map_err(at(path))?;
        aside.finish(path)
    }
}

/// Keeps the disk at work, so that the last sync has little left to wait for.
fn syncing_meanwhile(file: File, write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    std::thread::scope(|scope| {
        let (writing, ended) = channel::<()>();
        let syncer = scope.spawn(move || {
            while ended.recv_timeout(Duration::from_millis(200)) == Err(RecvTimeoutError::Timeout) {
                file.sync_data()?;
            }
            Ok(())
        });
        let written = write();
        drop(writing);
        // A failed sync is reported only once, so it must not be lost here.
        written.and(syncer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

fn pack(name: &str, out: &mut Aside, fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> io::Result<()> {
    fn through<W: Write + Send>(out: W, fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> io::Result<W> {
        let mut buffered = BufWriter::with_capacity(256 << 10, out);
        fill(&mut buffered)?;
        buffered.into_inner().map_err(io::IntoInnerError::into_error)
    }
    match Packing::of(name) {
        (Packing::Plain, _) => through(out, fill).map(drop),
        (Packing::Gzip, _) => {
            through(flate2::write::GzEncoder::new(out, flate2::Compression::default()), fill)?.finish().map(drop)
        }
        (Packing::Zstd, _) => {
            let mut encoder = zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?;
            encoder.include_checksum(true)?;
            through(encoder, fill)?.finish().map(drop)
        }
        (Packing::Zip, member) => {
            // A fixed date, since the same rows must give the same bytes.
            let options =
                zip::write::SimpleFileOptions::default().last_modified_time(zip::DateTime::default()).large_file(true);
            let mut archive = zip::ZipWriter::new_stream(out);
            archive.start_file(member, options)?;
            Ok(through(archive, fill)?.finish().map(drop)?)
        }
    }
}

pub(crate) fn sync_folder(folder: &Path) -> Result<()> {
    // Windows cannot open a folder, and needs no such sync.
    if cfg!(unix) { File::open(folder).and_then(|folder| folder.sync_all()).map_err(at(folder)) } else { Ok(()) }
}

impl Aside {
    pub fn into_spool(self) -> Aside {
        Aside { is_spool: true, ..self }
    }

    /// Starts with the committed part of an earlier attempt's file. That attempt may be frozen and not dead, so its
    /// file is never written to again.
    pub fn continue_from(&mut self, earlier: &Path, length: u64) -> io::Result<()> {
        let mut committed = io::BufReader::with_capacity(1 << 20, File::open(earlier)?.take(length));
        if io::copy(&mut committed, self)? == length { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }

    pub fn finish(&self, path: &Path) -> Result<Ready> {
        self.sync().map_err(at(path))?;
        Ok(Ready { aside: self.path.clone(), path: path.to_owned(), digest: self.hasher.finalize().to_string() })
    }
}

impl Write for Aside {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes)?;
        if !self.is_spool {
            self.hasher.update(&bytes[..count]);
        }
        self.length += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Renames each file into place. One that an earlier attempt has renamed is recognised by its hash.
pub(crate) fn put_in_place(files: &[Ready]) -> Result<()> {
    for Ready { aside, path, digest } in files {
        match fs::rename(aside, path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(at(path)(error)),
            Err(_) if !file_digest(path).is_ok_and(|found| found == *digest) => {
                let message = format!(
                    "{} was put in place by an interrupted attempt, and has been moved or changed since",
                    path.display()
                );
                return Err(Fault::blocked(message)
                    .hint("if it was collected, abandon the run; to write it again, add --from-start"));
            }
            _ => {}
        }
    }
    files.iter().map(|file| folder_of(&file.path)).collect::<HashSet<_>>().into_iter().try_for_each(sync_folder)
}
