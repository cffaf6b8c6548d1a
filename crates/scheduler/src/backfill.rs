//! A slot that a person asks for. One that has a run already keeps it, and resumes it if it is unfinished.

use dayend_calendar::{Schedule, Slot};
use dayend_record::Result;
use dayend_store::{Admission, Run, RunState, Transaction};
use dayend_workflow::{Asking, Loaded, Request};

use crate::slots::{record_of, request_for};

pub struct PastSlot<'p> {
    pub job: &'p Loaded,
    pub schedule: Option<&'p Schedule>,
    pub slot: Slot,
    /// Even if it is done.
    pub again: bool,
}

impl PastSlot<'_> {
    pub fn fill(&self, store: &mut Transaction, asking: &Asking) -> Result<Admission> {
        let admission = match self.own_run(store)? {
            Some(run) => asking.resume(store, self.job, run.id)?,
            None => asking.submit(store, self.job, &self.request()?)?,
        };
        if let Admission::Started(attempt) = admission {
            store.record_slot(&self.job.definition.name, &record_of(self.slot, Some(attempt.run)))?;
        }
        Ok(admission)
    }

    /// What [`fill`](Self::fill) would meet in place of making a new run. One that it would resume is `Live`.
    pub fn precedent(&self, store: &mut Transaction, asking: &Asking) -> Result<Option<Admission>> {
        match self.own_run(store)? {
            Some(run) if run.state.is_live() || run.state.can_reopen() => Ok(Some(Admission::Live(run))),
            Some(run) => Ok(Some(Admission::Over(run))),
            None => asking.precedent(store, self.job, &self.request()?),
        }
    }

    fn own_run(&self, store: &mut Transaction) -> Result<Option<Run>> {
        let (name, Slot { business_date, unshifted, .. }) = (&self.job.definition.name, self.slot);
        let known = match self.schedule.is_none_or(Schedule::is_at_most_daily) {
            true => store.run_of_date(name, business_date, unshifted)?,
            false => store.run_of_slot(name, unshifted)?,
        };
        let stands = |Run { state, .. }: &Run| {
            *state != RunState::Abandoned && (!self.again || state.is_live() || state.can_resume())
        };
        Ok(known.and_then(|run| store.run(run).ok()).filter(stands))
    }

    fn request(&self) -> Result<Request> {
        let request = request_for(self.job, self.schedule, self.slot)?;
        Ok(Request { again: request.again || self.again, ..request })
    }
}
