//! What becomes of a file that has come: a run, or an alert that says why not.

use dayend_project::FILE_PARAM;
use dayend_record::{Fault, Result};
use dayend_store::{Admission, Arrived, NewAlert, Transaction};
use dayend_workflow::{Asking, Loaded, Request};

pub(crate) struct Delivery<'d> {
    pub job: &'d Loaded,
    pub place: &'d str,
    /// Of a local file.
    pub stamp: Option<String>,
    /// The same only for the same bytes.
    pub content: String,
    /// The path of the copy that a run would get.
    pub copy: String,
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

    /// Its content has a run, and that has a copy of its own.
    pub fn has_needless_copy(&self, store: &mut Transaction) -> Result<bool> {
        let Some(came) = store.arrival(&self.job.definition.name, &self.content)? else { return Ok(false) };
        Ok(store.run_of(&came)?.is_none_or(|run| run.params.get(FILE_PARAM) != Some(&self.copy)))
    }

    fn start_unless_known(&self, store: &mut Transaction) -> Result<()> {
        let (name, place) = (&self.job.definition.name, self.place);
        let earlier = match store.arrival(name, &self.content)? {
            // Only its owner or its permissions have changed.
            Some(earlier) if earlier.place == place && self.stamp.is_some() && earlier.stamp == self.stamp => {
                return Ok(());
            }
            Some(earlier) if !self.is_another_dates_snapshot(store, &earlier)? => earlier,
            _ => return self.start(store),
        };
        if earlier.place == place {
            self.record(store, earlier.run)?;
        }
        let summary =
            format!("{place} has the same content as the file of run {}, so {name} was not started", earlier.run);
        let detail = format!("that file was {}; `dayend submit` starts the job all the same", earlier.place);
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
        let given = [(FILE_PARAM.to_owned(), self.copy.clone())];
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
                    "run {new} has the new content. If that is the same file mended, and run {old} is still unfinished \
                     afterwards, `dayend abandon {old}`. If not, `dayend resume {old}` reads its copy of the old one"
                );
                store.raise(&alert("warning", name, Some(old), summary, detail))?;
            }
        }
        Ok(())
    }

    fn record(&self, store: &mut Transaction, run: i64) -> Result<()> {
        let came = Arrived { run, place: self.place.to_owned(), stamp: self.stamp.clone() };
        store.record_arrival(&self.job.definition.name, &self.content, &came)
    }
}
