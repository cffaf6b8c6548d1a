//! Starts or resumes a run at a person's request.

use std::sync::Arc;

use dayend_port::Stop;
use dayend_record::{Fault, Result};
use dayend_store::Admission;

use crate::request::CONCEALED;
use crate::{Asking, Engine, Loaded, Request, Start};

impl Engine<'_> {
    /// Starts a run or goes on with the unfinished one. Unless it is served, also drives it to its end.
    pub fn run(&self, job: &Arc<Loaded>, request: &Request, asking: &Asking, stop: &Stop) -> Result<Start> {
        self.adopt(job, asking, Some(&request.params), String::new());
        let admission = self.store.transact(|store| asking.submit(store, job, request))?;
        self.act_on(admission, job, asking, true, stop)
    }

    pub fn resume(&self, job: &Arc<Loaded>, run: i64, asking: &Asking, stop: &Stop) -> Result<Start> {
        let stored = self.store.run(run)?;
        if let Some((name, _)) =
            stored.params.iter().find(|(_, value)| *value == CONCEALED && stored.state.can_reopen())
        {
            let hint = "go on by repeating the `dayend run` command; better, pass secrets in the environment";
            return Err(Fault::definition(format!(
                "the parameter `{name}` of run {run} is a secret, so it was not stored"
            ))
            .hint(hint));
        }
        self.adopt(job, asking, None, String::new());
        self.act_on(self.store.transact(|store| asking.resume(store, job, run))?, job, asking, false, stop)
    }

    fn act_on(&self, admission: Admission, job: &Loaded, asking: &Asking, is_new: bool, stop: &Stop) -> Result<Start> {
        let Admission::Started(attempt) = admission else { return self.refusal(admission, is_new) };
        let is_extra = is_new && self.mention_if_extra(job, attempt)?;
        self.mention_dropped_steps(job, attempt)?;
        if !asking.served {
            self.drive(attempt, stop)?;
        }
        Ok(Start { run: attempt.run, refusal: None, is_extra })
    }
}
