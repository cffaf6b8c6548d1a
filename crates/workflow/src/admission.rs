//! What goes before and after asking the store for an attempt, whether a person asks or a `job` step.

use std::sync::Arc;

use dayend_record::{Fault, Result};
use dayend_store::{Admission, Attempt, LogLevel, Params, Run, RunState, in_doubt_hint};

use crate::advance::{EXIT_BLOCKED, EXIT_DONE_ALREADY};
use crate::library::Own;
use crate::{Asking, Engine, Loaded, is_extra};

/// What came of asking for an attempt.
#[derive(Clone, Debug)]
pub struct Start {
    pub run: i64,
    /// Why no attempt was made.
    pub refusal: Option<Refusal>,
    pub is_extra: bool,
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub exit_code: i64,
    pub message: String,
    pub hint: Option<String>,
}

impl Engine<'_> {
    /// Before the request is made, since a pass may find its run the moment after.
    pub(crate) fn adopt(&self, job: &Arc<Loaded>, asking: &Asking, params: Option<&Params>, prefix: String) {
        if !asking.served {
            self.library.adopt(&asking.name, Own { job: job.clone(), params: params.cloned(), prefix });
        }
    }

    pub(crate) fn mention_if_extra(&self, job: &Loaded, attempt: Attempt) -> Result<bool> {
        const WARNING: &str = "with no --date this is an extra run, beside the one that is planned for the day";
        let policy = &job.definition.job.policy;
        if policy.schedule.is_none() && !policy.is_follower() {
            return Ok(false);
        }
        let run = self.store.run(attempt.run)?;
        // The catalog takes time to load, and a run that needs none must not fail for it.
        let is_extra =
            !run.dated && self.library.current(self.store).is_ok_and(|catalog| is_extra(&run, &catalog.timetable));
        match is_extra {
            true if run.served => self.store.log(run.id, None, LogLevel::Warning, WARNING),
            true => self.say(&run, "", LogLevel::Warning, WARNING),
            false => {}
        }
        Ok(is_extra)
    }

    pub(crate) fn mention_dropped_steps(&self, job: &Loaded, attempt: Attempt) -> Result<()> {
        if attempt.number > 1 {
            let run = self.store.run(attempt.run)?;
            for gone in self.store.steps(run.id)?.iter().filter(|it| !job.definition.job.steps.contains_key(&it.name)) {
                self.say(
                    &run,
                    &gone.name,
                    LogLevel::Warning,
                    "it ran in an earlier attempt, and is no longer in the job",
                );
            }
        }
        self.store.flush_log()
    }

    /// `is_new` if the request was for a job, and not for a run by its number.
    pub fn refusal(&self, admission: Admission, is_new: bool) -> Result<Start> {
        let refuse = |run: &Run, exit_code, message: String, hint: Option<String>| {
            let message = format!("run {} of {} {message}", run.id, run.job);
            Ok(Start { run: run.id, refusal: Some(Refusal { exit_code, message, hint }), is_extra: false })
        };
        match admission {
            Admission::Started(attempt) => Ok(Start { run: attempt.run, refusal: None, is_extra: false }),
            Admission::Live(run) => {
                let hint = format!("wait for it, or `dayend stop {}`", run.id);
                refuse(&run, EXIT_BLOCKED, run.in_whose_hands(), Some(hint))
            }
            Admission::Earlier(run) => {
                let hint = format!(
                    "finish it with `dayend resume {0}`, give it up with `dayend abandon {0}`, or leave it and name a \
                     date with --date",
                    run.id
                );
                refuse(&run, EXIT_BLOCKED, format!("for {} is {}", run.business_date, run.state.word()), Some(hint))
            }
            Admission::Over(run) if run.state == RunState::Abandoned => {
                Err(Fault::definition(format!("run {} was abandoned, so it cannot be resumed", run.id))
                    .hint("start a new run"))
            }
            Admission::Over(run) => {
                let message = format!("for {} is already done ({})", run.business_date, run.state.word());
                refuse(&run, EXIT_DONE_ALREADY, message, is_new.then(|| "add --again to run it once more".to_owned()))
            }
            Admission::InDoubt(run, steps) => {
                let labels: Vec<String> = steps.iter().take(5).map(|step| step.label()).collect();
                let still = if self.orphans(&run)?.is_empty() { "" } else { "; its command is still running" };
                let message =
                    format!("waits for a person: {} was interrupted, and is in doubt{still}", labels.join(", "));
                refuse(&run, EXIT_BLOCKED, message, Some(in_doubt_hint(run.id, &labels[0])))
            }
            Admission::Purged(through) => {
                let message = format!("the job's history up to {through} is past retention, so this date may have run");
                Err(Fault::blocked(message).hint("add --again if it is to run all the same"))
            }
        }
    }
}
