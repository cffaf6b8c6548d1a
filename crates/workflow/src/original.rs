//! A triggered run works on its own copy of a file. When a step moves or removes that, the original goes too.

use std::fs;
use std::path::{Path, PathBuf};

use dayend_project::FILE_PARAM;
use dayend_record::{Fault, Result};
use dayend_store::{Run, Store};

/// Changes when a local file does. `None` if it cannot be seen from here.
pub fn stamp_of(path: &Path) -> Option<String> {
    let metadata = path.metadata().ok()?;
    Some(format!("{} {}", metadata.len(), jiff::Timestamp::try_from(metadata.modified().ok()?).ok()?))
}

/// The local file that started a run, or the run whose step this one is.
pub(crate) struct Original {
    run: i64,
    place: PathBuf,
    copy: PathBuf,
}

impl Original {
    /// Before a step, and only if the copy is there: one that this node has never seen was not moved by it.
    pub fn of(store: &Store, run: &Run) -> Result<Option<Original>> {
        if let Some(parent) = run.parent {
            return Original::of(store, &store.run(parent)?);
        }
        let copy = run.params.get(FILE_PARAM).map(PathBuf::from).filter(|copy| run.slot.is_some() && copy.exists());
        let Some(copy) = copy else { return Ok(None) };
        let came = store.arrival_of(run.id)?.filter(|came| came.stamp.is_some());
        Ok(came.map(|came| Original { run: run.id, place: came.place.into(), copy }))
    }

    /// After the step. Gives a line for the log if the original was removed.
    pub fn follow_copy(&self, store: &Store) -> Result<Option<String>> {
        if self.copy.try_exists()? {
            return Ok(None);
        }
        let Some(stamp) = store.arrival_of(self.run)?.and_then(|came| came.stamp) else { return Ok(None) };
        let place = self.place.display();
        let removed = remove_if_unchanged(&self.place, &stamp)
            .map_err(|error| Fault::from(error).context(format!("cannot remove {place}")))?;
        store.forget_original(self.run)?;
        Ok(removed.then(|| format!("removed {place}, since the run's copy of it has gone")))
    }
}

fn remove_if_unchanged(place: &Path, stamp: &str) -> std::io::Result<bool> {
    let is_unchanged = |path: &Path| stamp_of(path).is_some_and(|now| now == stamp);
    if !is_unchanged(place) {
        return Ok(false);
    }
    // The next file may come between the look and the removal, so it is looked at again where nothing can.
    let aside = place.with_file_name(format!(".dayend-{}", uuid::Uuid::new_v4()));
    fs::rename(place, &aside)?;
    if is_unchanged(&aside) { fs::remove_file(aside).map(|()| true) } else { fs::rename(aside, place).map(|()| false) }
}
