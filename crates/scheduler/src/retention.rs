//! Removes what is past the project's `retention`, a little at a time.

use std::path::PathBuf;
use std::time::Duration;

use dayend_project::FILE_PARAM;
use dayend_record::Result;
use dayend_store::{RunFilter, RunState};
use jiff::Timestamp;

use crate::arrivals::ARRIVALS_FOLDER;
use crate::{Service, Site};

/// By the store's clock, as retention itself is.
const BETWEEN_SWEEPS: Duration = Duration::from_secs(3600);
const BETWEEN_LOOKS: Duration = Duration::from_secs(2);
/// Leaves the store's lock to others most of the time.
const BETWEEN_BATCHES: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Retention {
    /// How far among the runs this sweep has come.
    reached: i64,
    /// When the last sweep ended.
    swept: Option<Timestamp>,
}

impl Service for Retention {
    fn pass(&mut self, site: Site) -> Result<Duration> {
        let tide = site.store.tide()?;
        if self.swept.is_some_and(|swept| tide.now.duration_since(swept).unsigned_abs() < BETWEEN_SWEEPS) {
            return Ok(BETWEEN_LOOKS);
        }
        let catalog = site.library.catalog_at(site.store, tide.project)?;
        // Until a project is published, nobody has said how long its history is to be kept.
        if catalog.version == 0 {
            return Ok(BETWEEN_LOOKS);
        }
        let retention = catalog.project.settings.retention;
        let [runs, audit] =
            [retention.runs, retention.audit].map(|it| tide.now.checked_sub(it.0).unwrap_or(Timestamp::UNIX_EPOCH));
        if let Some(reached) = site.store.purge_runs(runs, self.reached)? {
            self.reached = reached;
            return Ok(BETWEEN_BATCHES);
        }
        if site.store.purge_audit(audit)? || site.store.purge_outputs(runs)? {
            return Ok(BETWEEN_BATCHES);
        }
        site.store.purge_records(runs)?;
        let is_old = |entry: &std::fs::DirEntry| {
            let modified = entry.metadata().and_then(|it| it.modified()).ok();
            modified.and_then(|time| Timestamp::try_from(time).ok()).is_some_and(|time| time < runs)
        };
        let fetched = std::fs::read_dir(catalog.project.folder.join(ARRIVALS_FOLDER)).into_iter().flatten().flatten();
        let mut needed = Vec::new();
        for state in [RunState::Queued, RunState::Running, RunState::Failed, RunState::Stopped, RunState::Blocked] {
            let unfinished = site.store.runs(&RunFilter { state: Some(state), ..RunFilter::default() })?;
            needed.extend(
                unfinished.into_iter().filter_map(|mut run| run.params.swap_remove(FILE_PARAM)).map(PathBuf::from),
            );
        }
        let is_needed = |entry: &std::fs::DirEntry| needed.iter().any(|file| file.starts_with(entry.path()));
        fetched
            .filter(|entry| is_old(entry) && !is_needed(entry))
            .for_each(|entry| drop(std::fs::remove_dir_all(entry.path())));
        (self.reached, self.swept) = (0, Some(tide.now));
        Ok(BETWEEN_LOOKS)
    }
}
