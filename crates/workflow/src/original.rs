//! A triggered run works on its own copy of a file. When a step takes that away, the original goes too.

use std::path::{Path, PathBuf};
use std::{fs, io};

use dayend_project::FILE_PARAM;
use dayend_record::{Fault, Result};
use dayend_store::{Arrived, Run, Store};

/// Changes when a local file does. `None` if it cannot be seen from here.
pub fn stamp_of(path: &Path) -> Option<String> {
    let metadata = path.metadata().ok()?;
    Some(format!("{} {}", metadata.len(), jiff::Timestamp::try_from(metadata.modified().ok()?).ok()?))
}

/// This run or the one whose step it is, however far up, if a file may have started that.
pub(crate) fn triggered_run(store: &Store, run: &Run) -> Result<Option<Run>> {
    match run.parent {
        Some(parent) => triggered_run(store, &store.run(parent)?),
        None => Ok((run.slot.is_some() && run.params.contains_key(FILE_PARAM)).then(|| run.clone())),
    }
}

/// What to do, if the fault is about a triggered run's copy of its file, and that has gone.
pub(crate) fn advice_on_missing_copy(store: &Store, run: &Run, fault: &Fault) -> Option<String> {
    let run = triggered_run(store, run).ok()??;
    let copy = run.params.get(FILE_PARAM).filter(|copy| fault.message.contains(*copy) && !Path::new(copy).exists())?;
    Some(format!(
        "a step has moved the run's copy of its file, or retention has cleared it. To do this step again, put the file \
         back as {copy}, and resume; if its work is done, `dayend abandon {}`",
        run.id
    ))
}

/// The local file that started a run.
pub(crate) struct Original {
    run: i64,
    /// It holds the copy, and whatever steps make of it.
    folder: PathBuf,
}

impl Original {
    /// Before a step, and only if the folder holds something: a copy that this node never saw was not moved by it.
    pub fn of(store: &Store, run: &Run) -> Result<Option<Original>> {
        let Some(run) = triggered_run(store, run)? else { return Ok(None) };
        let folder = run.params.get(FILE_PARAM).and_then(|it| Path::new(it).parent());
        let Some(folder) = folder.filter(|it| is_empty(it).is_ok_and(|is| !is)) else { return Ok(None) };
        let came = store.arrival_of(run.id)?.filter(|came| came.stamp.is_some());
        Ok(came.map(|_| Original { run: run.id, folder: folder.to_owned() }))
    }

    /// After the step. Gives a line for the log if the original was removed.
    pub fn follow_copy(&self, store: &Store) -> Result<Option<String>> {
        // Retention clears that folder, so what has only been renamed or unpacked there is not safe yet.
        if !is_empty(&self.folder).unwrap_or(false) {
            return Ok(None);
        }
        let Some(came) = store.arrival_of(self.run)? else { return Ok(None) };
        let place = &came.place;
        let removed =
            remove_if_unchanged(&came).map_err(|error| Fault::from(error).context(format!("cannot remove {place}")))?;
        store.forget_original(self.run)?;
        Ok(removed.then(|| format!("removed {place}, since the run's copy of it has gone")))
    }
}

fn is_empty(folder: &Path) -> io::Result<bool> {
    Ok(folder.read_dir()?.next().is_none())
}

fn remove_if_unchanged(came: &Arrived) -> io::Result<bool> {
    let place = Path::new(&came.place);
    let has_stamp = |path: &Path| came.stamp.is_some() && stamp_of(path) == came.stamp;
    if !has_stamp(place) {
        return Ok(false);
    }
    // The next file may come at any moment, and with the same size and time. So it is read where nothing can.
    let aside = place.with_file_name(format!(".dayend-{}", uuid::Uuid::new_v4()));
    fs::rename(place, &aside)?;
    let has_content = fs::File::open(&aside).and_then(|file| {
        let mut hasher = blake3::Hasher::new();
        Ok(hasher.update_reader(file)?.count() == 0 || hasher.finalize().to_string() == came.content)
    });
    if has_stamp(&aside) && has_content.unwrap_or(false) {
        return fs::remove_file(aside).map(|()| true);
    }
    fs::rename(aside, place).map(|()| false)
}
