//! What becomes of a file that has come: a run, or an alert that says why not.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use dayend_project::FILE_PARAM;
use dayend_record::{Fault, Result};
use dayend_store::{Admission, Arrived, NewAlert, Run, Transaction};
use dayend_workflow::{Asking, Loaded, Request};

pub(crate) struct Delivery<'d> {
    pub job: &'d Loaded,
    pub place: &'d str,
    /// Of a local file.
    pub stamp: Option<String>,
    /// It is the file that was last seen there, as after a `chmod`, unless its run has removed that.
    pub lay_there: bool,
    /// The same only for the same bytes.
    pub content: String,
    /// The path of the copy that a run would get.
    pub copy: &'d Path,
}

pub(crate) fn copy_of(run: &Run) -> Option<&Path> {
    run.params.get(FILE_PARAM).map(Path::new)
}

pub(crate) fn folder_name(copy: &Path) -> Option<&OsStr> {
    copy.parent()?.file_name()
}

pub(crate) fn alert(kind: &'static str, job: &str, run: Option<i64>, summary: String, detail: String) -> NewAlert {
    NewAlert { kind, job: Some(job.to_owned()), run, business_date: None, summary, detail }
}

impl Delivery<'_> {
    /// Records the file and makes its run, or alerts that it cannot.
    pub fn receive(&self, store: &mut Transaction) -> Result<()> {
        store.try_alone(|store| self.start_unless_known(store))?.or_else(|fault| {
            let name = &self.job.definition.name;
            let summary = format!("{} has come, and no run of {name} could be made for it", self.place);
            store.raise(&alert("failure", name, None, summary, format!("{fault}\nmend that, and touch the file")))
        })
    }

    /// The run that has this content by another copy: `Some(None)` if that is past retention.
    pub fn other_run(&self, store: &mut Transaction) -> Result<Option<Option<Run>>> {
        let Some(came) = store.arrival(&self.job.definition.name, &self.content)? else { return Ok(None) };
        // A parameter's path is tidied, so only the folders' names can be compared.
        let is_own = |run: &Run| copy_of(run).and_then(folder_name) == folder_name(self.copy);
        Ok(Some(store.run_of(&came)?).filter(|run| !run.as_ref().is_some_and(is_own)))
    }

    /// Removes a copy that no run was made for, unless an unfinished run has lost its own and can have this one.
    pub fn give_up_copy(&self, other: Option<&Run>) {
        let lost = other.filter(|run| run.state.can_resume()).and_then(copy_of).filter(|copy| !copy.exists());
        let given_up = lost.map_or_else(|| fs::remove_file(self.copy), |lost| fs::rename(self.copy, lost));
        // Retention takes what is left.
        let _ = given_up.and_then(|()| self.copy.parent().map_or(Ok(()), fs::remove_dir));
    }

    fn start_unless_known(&self, store: &mut Transaction) -> Result<()> {
        let (name, place) = (&self.job.definition.name, self.place);
        let earlier = match store.arrival(name, &self.content)? {
            Some(earlier) if self.lay_there && (earlier.place != place || earlier.stamp.is_some()) => return Ok(()),
            Some(earlier) if !self.is_another_dates_snapshot(store, &earlier)? => earlier,
            _ => return self.start(store),
        };
        if earlier.place == place {
            self.record(store, earlier.run)?;
        }
        let summary =
            format!("{place} has the same content as the file of run {}, so {name} was not started", earlier.run);
        let advice = match store.run_of(&earlier)?.filter(|run| run.state.can_resume()) {
            Some(run) => format!("`dayend resume {}` goes on with it", run.id),
            None => "`dayend submit` starts the job all the same".to_owned(),
        };
        let detail = format!("that file was {}; {advice}", earlier.place);
        store.raise(&alert("warning", name, None, summary, detail))
    }

    /// Balances that have not changed are still the new date's.
    fn is_another_dates_snapshot(&self, store: &mut Transaction, earlier: &Arrived) -> Result<bool> {
        let definition = &self.job.definition;
        if !definition.job.steps.values().any(|step| step.snapshot) {
            return Ok(false);
        }
        let today = definition.business_day()?.date_at(store.now());
        Ok(store.run_of(earlier)?.is_none_or(|run| run.business_date != today))
    }

    fn start(&self, store: &mut Transaction) -> Result<()> {
        let definition = &self.job.definition;
        let given = [(FILE_PARAM.to_owned(), self.copy.to_string_lossy().into_owned())];
        let params = definition.job.bind_params(&given, &definition.folder, &definition.folder)?;
        let (slot, occasion) = (Some(store.now()), Some(self.content.clone()));
        let request = Request { params, is_dated: true, again: true, slot, occasion, ..Request::default() };
        let run = match Asking::by_scheduler(format!("the file {}", self.place)).submit(store, self.job, &request)? {
            Admission::Started(attempt) => attempt.run,
            Admission::Live(run) => run.id,
            other => return Err(Fault::failed(format!("the store answered {other:?}"))),
        };
        self.warn_of_halted_runs(store, run)?;
        self.record(store, run)
    }

    /// Only a person knows whether the new file mends the old one or follows it.
    fn warn_of_halted_runs(&self, store: &mut Transaction, new: i64) -> Result<()> {
        let (name, place) = (&self.job.definition.name, self.place);
        for old in store.halted_runs(name)?.iter().map(|run| run.id) {
            if store.arrival_of(old)?.is_some_and(|came| came.place == place) {
                let summary =
                    format!("{place} has been replaced, and run {old} of {name}, which had it, is unfinished");
                let detail = format!(
                    "run {new} has the new content. If that mends or outdates the old, and run {old} is still unfinished \
                     afterwards, `dayend abandon {old}`. If not, `dayend resume {old}` reads its copy of the old one"
                );
                store.raise(&alert("warning", name, Some(old), summary, detail))?;
            }
        }
        Ok(())
    }

    fn record(&self, store: &mut Transaction, run: i64) -> Result<()> {
        let (place, content, stamp) = (self.place.to_owned(), self.content.clone(), self.stamp.clone());
        store.record_arrival(&self.job.definition.name, &Arrived { run, place, content, stamp })
    }
}
