//! Keeps the files that outputs replace, since nobody may have collected them yet.
//!
//! They are kept beside the store. Beside the output, whatever sends a whole folder would send them too.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use dayend_port::{idle_in, make_private_folder};
use dayend_record::{Fault, Result};
use jiff::Timestamp;

use crate::Context;
use crate::aside::{Ready, sync_folder};
use crate::hash::file_digest;

/// Of one path, so that a file which is refreshed all day pushes out no other's.
const MOST_VERSIONS: usize = 100;
/// Of one path too. Its latest version stays whatever its size.
const MOST_BYTES: u64 = 1 << 30;
/// The end of a name, short enough to follow a time in any file system.
const NAME_CHARS: usize = 50;
const NAMED_IN_LOG: usize = 3;
/// A sweep looks at the folder of every path, so each item of a long `for_each` must not make one.
const SWEEP_EVERY: Duration = Duration::from_secs(60);

/// Comes before the renames, and may be repeated.
pub(crate) fn keep_replaced(files: &[Ready], context: &Context) -> Result<()> {
    let Some(root) = context.store.as_ref().map(|store| &store.replaced_folder) else { return Ok(()) };
    let period = context.definition.settings.retention.replaced.0;
    let oldest = Timestamp::now().checked_sub(period).unwrap_or(Timestamp::UNIX_EPOCH);
    if is_sweep_due() {
        for folder in idle_in(root, |_| Some(period)) {
            let _ = fs::remove_dir_all(folder);
        }
    }
    let mut count = 0;
    for file in files.iter().filter(|_| !period.is_zero()) {
        context.stop.check()?;
        let kept = keep(file, root, oldest).map_err(|fault| {
            let what = format!("cannot keep the earlier {} in {}", file.path.display(), root.display());
            fault.context(what).hint("move it away, or set `retention: {replaced: 0s}` in dayend.yaml to keep none")
        })?;
        let Some(kept) = kept else { continue };
        count += 1;
        if count <= NAMED_IN_LOG {
            context.note(&format!("{} held something else, which is kept as {}", file.path.display(), kept.display()));
        }
    }
    if count > NAMED_IN_LOG {
        context.note(&format!("{} more such files are kept in {}", count - NAMED_IN_LOG, root.display()));
    }
    Ok(())
}

fn would_lose_bytes(Ready { aside, path, digest }: &Ready) -> io::Result<bool> {
    // With no file aside, the rename is done. One over a link leaves the link's file alone.
    let (Ok(new), Ok(old)) = (aside.metadata(), path.symlink_metadata()) else { return Ok(false) };
    Ok(old.is_file() && old.len() > 0 && (old.len() != new.len() || file_digest(path)? != *digest))
}

fn keep(file: &Ready, root: &Path, oldest: Timestamp) -> Result<Option<PathBuf>> {
    let folder = root.join(&blake3::hash(file.path.as_os_str().as_encoded_bytes()).to_hex()[..16]);
    let name: Vec<char> = file.path.file_name().unwrap_or_default().to_string_lossy().chars().collect();
    let name = String::from_iter(&name[name.len().saturating_sub(NAME_CHARS)..]);
    let kept = folder.join(format!("{}-{name}", stamp(Timestamp::now())));
    let keep_if_needed = || -> io::Result<bool> {
        let is_needed = would_lose_bytes(file)?;
        if is_needed {
            link_or_copy(&file.path, &folder, &kept)?;
        }
        Ok(is_needed)
    };
    match keep_if_needed() {
        Ok(true) => {}
        Ok(false) => return Ok(None),
        // It has just been collected.
        Err(error) if error.kind() == io::ErrorKind::NotFound && !file.path.exists() => return Ok(None),
        Err(error) => return Err(Fault::from(error)),
    }
    sync_folder(&folder).and_then(|()| sync_folder(root))?;
    thin_out(&folder, &kept, oldest);
    Ok(Some(kept))
}

fn link_or_copy(path: &Path, folder: &Path, kept: &Path) -> io::Result<()> {
    // The output's own folder may have been all that kept others from reading it.
    make_private_folder(folder)?;
    fs::hard_link(path, kept).or_else(|_| {
        let mut copy = tempfile::NamedTempFile::new_in(folder)?;
        io::copy(&mut File::open(path)?, copy.as_file_mut())?;
        copy.as_file().sync_data()?;
        Ok(copy.persist(kept).map(drop)?)
    })
}

/// These sort as their times do, and after the name of a copy that a kill has left half made.
fn stamp(time: Timestamp) -> String {
    time.strftime("%Y%m%dT%H%M%S%.6fZ").to_string()
}

fn thin_out(folder: &Path, latest: &Path, oldest: Timestamp) {
    let mut versions: Vec<PathBuf> = fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect();
    versions.sort();
    let (oldest, mut bytes) = (folder.join(stamp(oldest)), 0);
    for (newer, version) in versions.iter().rev().enumerate() {
        bytes += version.metadata().map_or(0, |it| it.len());
        if version != latest && (newer >= MOST_VERSIONS || bytes > MOST_BYTES || *version < oldest) {
            let _ = fs::remove_file(version);
        }
    }
}

fn is_sweep_due() -> bool {
    static LAST: Mutex<Option<Instant>> = Mutex::new(None);
    let Ok(mut last) = LAST.lock() else { return true };
    let is_due = last.is_none_or(|at| at.elapsed() >= SWEEP_EVERY);
    if is_due {
        *last = Some(Instant::now());
    }
    is_due
}
