//! What is done to the store as a whole, by someone who can open it: publishing, backing up and moving.

use std::path::Path;

use dayend_port::{Dialect, Mode, url};
use dayend_project::{Step, Write};
use dayend_record::{Fault, Result};
use dayend_scheduler::Publisher;
use dayend_store::{NewAlert, Store};

use crate::{App, Error};

/// Who has paused a job, or locked the accounts, in a backup.
const BACKUP: &str = "(backup)";

/// A query gives other rows by now, and an upsert, a replace or an output file would put old data over new.
fn appends_files(step: &Step) -> bool {
    let appends = |write: &Write| write.table.is_some() && write.mode.unwrap_or_default() == Mode::Append;
    step.read.as_ref().is_some_and(|read| !read.file.is_empty()) && step.write.iter().all(appends)
}

/// One alert, of a kind of its own: it would otherwise be folded into another, and lose its advice.
fn alert_of_restore(copy: &Store, has_locked: bool, has_paused: bool) -> Result<()> {
    let locked = (
        "its tokens and passwords are locked until `dayend store unlock`",
        "before you unlock, revoke or remove again the tokens and users that went since the backup was made",
    );
    let paused = (
        "the jobs that could repeat their work are paused until `dayend unpause JOB`",
        "`dayend jobs` lists the paused jobs; first abandon each queued run that has run already",
    );
    let (states, advice): (Vec<&str>, Vec<&str>) =
        [has_locked.then_some(locked), has_paused.then_some(paused)].into_iter().flatten().unzip();
    let summary = format!("this store is restored from a backup, so {}", states.join(", and "));
    let alert = NewAlert { kind: "restored", summary, detail: advice.join("\n"), ..NewAlert::default() };
    if states.is_empty() { Ok(()) } else { copy.transact(|store| store.raise(&alert)) }
}

impl App<'_> {
    /// Makes the caller's project the current version, unless it has a mistake. Gives that version.
    pub fn publish(&self) -> Result<i64, Error> {
        Publisher::new(self.project()?, &self.actor).publish(self.site()?)?.map_err(Error::Mistakes)
    }

    /// To a SQLite file that is itself a store, while servers go on. Gives the number of rows.
    pub fn back_up(&self, file: &Path) -> Result<u64> {
        let (file, store) = (self.folder.join(file), self.store()?);
        if file.exists() {
            return Err(Fault::definition(format!("{} exists", file.display())).hint("name a new file"));
        }
        let in_folder = |error| Fault::from(error).context(format!("cannot write {}", file.display()));
        // Private, and under another name until it is whole.
        let folder = file.parent().unwrap_or(&self.folder);
        let aside = tempfile::Builder::new().prefix(".dayend-backup-").tempfile_in(folder).map_err(in_folder)?;
        let url = format!("sqlite:{}", aside.path().display());
        let copy = Store::open(&url)?;
        let rows = store.copy_to(&copy, &|tables| self.prepare(&url, tables))?;
        copy.hold_live_runs(&self.actor)?;
        let paused = self.pause_what_would_repeat(&copy)?;
        // A backup cannot know which of them will have been revoked, removed or changed by the time that it is restored.
        let locked = copy.lock_accounts(BACKUP)?;
        alert_of_restore(&copy, locked > 0, paused > 0)?;
        // Closing it brings its journal into the file.
        drop(copy);
        aside.as_file().sync_all().map_err(in_folder)?;
        aside.persist_noclobber(&file).map_err(|error| in_folder(error.error))?;
        std::fs::File::open(folder).and_then(|folder| folder.sync_all()).map_err(in_folder)?;
        store.audit(&self.actor, "store-backup", &file.display().to_string()).map(|()| rows)
    }

    /// A restored store would run again all that has run since. Only a table that a file is appended to knows better.
    fn pause_what_would_repeat(&self, copy: &Store) -> Result<u64> {
        let site = self.site()?;
        let (catalog, paused) = (site.library.current(site.store)?, copy.paused_jobs()?);
        let only_appends_files =
            |job: &str| site.job(&catalog, job).is_ok_and(|it| it.definition.job.steps.values().all(appends_files));
        let mut count = 0;
        for (job, listing) in &catalog.timetable.jobs {
            let starts_by_itself = listing.is_started_by_server() || listing.policy.trigger.is_some();
            if starts_by_itself && !only_appends_files(job) && paused.iter().all(|(name, _)| name != job) {
                copy.set_paused(job, true, BACKUP)?;
                count += 1;
            }
        }
        Ok(count)
    }

    /// Lets a restored store's tokens and passwords work again. Gives their number.
    pub fn unlock_accounts(&self) -> Result<u64> {
        self.store()?.unlock_accounts(&self.actor)
    }

    /// From SQLite to an empty PostgreSQL database. Gives the number of rows.
    pub fn move_store(&self, to: &str) -> Result<u64> {
        let store = self.store()?;
        if store.is_shared() || url::dialect_of(to) != Some(Dialect::Postgres) {
            let fault = Fault::definition("a store moves from SQLite to PostgreSQL");
            return Err(fault.hint("write postgres://USER@HOST/DATABASE; `dayend store backup` goes the other way"));
        }
        store.move_to(&Store::open(to)?, &self.actor, &|tables| self.prepare(to, tables))
    }

    /// The loads of output files have their ledger in the store.
    fn prepare(&self, url: &str, tables: &[String]) -> Result<()> {
        match tables.iter().any(|table| table == "dayend_ledger") {
            true => dayend_pipeline::install_in_store(&mut *(self.connect)(url)?),
            false => Ok(()),
        }
    }
}
