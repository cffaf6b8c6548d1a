use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

/// Makes it and its parents for their owner alone. One that exists stays as it is.
pub fn make_private_folder(folder: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// The entries that have not changed for longer than `kept_for` gives for their names.
pub fn idle_in(folder: &Path, kept_for: impl Fn(&str) -> Option<Duration>) -> Vec<PathBuf> {
    // A share's clock is not ours, so the time is read from a new file there.
    let now = LazyCell::new(|| tempfile::tempfile_in(folder).and_then(|probe| probe.metadata()?.modified()).ok());
    let is_idle = |entry: &fs::DirEntry| {
        let period = kept_for(&entry.file_name().to_string_lossy())?;
        Some((*now)?.duration_since(entry.metadata().ok()?.modified().ok()?).ok()? > period)
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| is_idle(entry) == Some(true)).map(|entry| entry.path()).collect()
}
