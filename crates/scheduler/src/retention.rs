//! Removes what is past the project's `retention`, a little at a time.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use dayend_port::idle_in;
use dayend_record::Result;
use dayend_store::{RunFilter, RunState, Store};
use dayend_transfer::Taken;
use dayend_workflow::Catalog;
use jiff::Timestamp;

use crate::arrivals::{ARRIVALS_FOLDER, arrivals_folder};
use crate::delivery::{copy_of, folder_name};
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
        remove_copies(site.store, &catalog)?;
        (self.reached, self.swept) = (0, Some(tide.now));
        Ok(BETWEEN_LOOKS)
    }
}

/// Of the files that have started runs. An unfinished run keeps its copy.
fn remove_copies(store: &Store, catalog: &Catalog) -> Result<()> {
    let mut needed = HashSet::new();
    for state in [RunState::Queued, RunState::Running, RunState::Failed, RunState::Stopped, RunState::Blocked] {
        let unfinished = store.runs(&RunFilter { state: Some(state), ..RunFilter::default() })?;
        needed.extend(unfinished.iter().filter_map(copy_of).filter_map(folder_name).map(ToOwned::to_owned));
    }
    let triggers = catalog.timetable.jobs.values().filter_map(|listing| listing.policy.trigger.as_deref());
    let mut folders: HashSet<PathBuf> = triggers.filter_map(|trigger| arrivals_folder(trigger, catalog).ok()).collect();
    folders.insert(catalog.project.folder.join(ARRIVALS_FOLDER));
    let retention = catalog.project.settings.retention;
    let kept_for = |name: &str| {
        let period = match Taken::of_folder(name).filter(|_| !needed.contains(OsStr::new(name)))? {
            // The server may have given out its only one.
            Taken::Fetched => retention.runs.0,
            Taken::Copied => retention.copies.0,
        };
        // A new one may be about to get its run.
        Some(period.max(BETWEEN_SWEEPS))
    };
    for copy in folders.iter().flat_map(|folder| idle_in(folder, kept_for)) {
        let _ = fs::remove_dir_all(copy);
    }
    Ok(())
}
