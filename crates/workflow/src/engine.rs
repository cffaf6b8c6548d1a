use std::path::Path;

use dayend_pipeline::{Choices, Progress};
use dayend_port::{Connect, Stop};
use dayend_project::{Definition, OnResume, Phase};
use dayend_record::{Fault, Result};
use dayend_store::{Admission, LogLevel, Params, Resumption, Run, StepSeed, Store, Submission};
use jiff::civil::Date;

use crate::advance::{EXIT_BLOCKED, EXIT_DONE_ALREADY};
use crate::scope::JobScope;
use crate::{drive, execute};

/// Follows a run for whoever is watching. The store's log gets the same lines.
pub trait Reporter: Sync {
    fn line(&self, step: &str, level: LogLevel, text: &str);

    fn progressed(&self, step: &str, progress: Progress);

    /// No more progress will come from this step.
    fn ended(&self, step: &str);
}

/// What every run in a process shares.
#[derive(Clone, Copy)]
pub struct Engine<'e> {
    pub store: &'e Store,
    pub connect: &'e Connect,
    /// Steps keep their spools under here.
    pub work_folder: &'e Path,
    pub reporter: &'e dyn Reporter,
    pub actor: &'e str,
}

/// A request to run a job.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Checked, and with their defaults.
    pub params: Params,
    /// Today's business date if none is named.
    pub date: Option<Date>,
    /// The caller named the date, so a finished run for it means that there is nothing to do.
    pub is_dated: bool,
    pub again: bool,
    pub choices: Choices,
    pub corrects: Option<i64>,
    /// The run and the step's key, for a job that is another's step.
    pub parent: Option<(i64, String)>,
}

/// What came of asking for an attempt.
#[derive(Clone, Debug)]
pub struct Start {
    pub run: i64,
    /// Why no attempt was made.
    pub refusal: Option<Refusal>,
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub exit_code: i64,
    pub message: String,
    pub hint: Option<String>,
}

impl Engine<'_> {
    /// Starts a run or goes on with the unfinished one, and drives it to its end.
    pub fn run(&self, definition: &Definition, request: &Request, stop: &Stop) -> Result<Start> {
        let job = &definition.job;
        let business_date =
            request.date.map_or_else(|| definition.settings.business_date(jiff::Timestamp::now()), Ok)?;
        let scope = JobScope::new(definition, Some((&request.params, business_date)))?;
        let key = job.key.as_ref().map(|key| dayend_rules::Template::compile(key, scope.base())?.render());
        let business_key = key.transpose().map_err(|fault| fault.under(&["key"]))?;
        let origin = format!("{} {}", definition.origin(), request.parent.as_ref().map_or("", |(_, step)| step));
        let admission = self.with_resumption(definition, request.choices, |with| {
            self.store.submit(&Submission {
                job: &definition.name,
                origin: &origin,
                params: &definition.shown_params(&request.params),
                business_date,
                is_dated: request.is_dated,
                again: request.again,
                settles_itself: job.steps.len() == 1 && job.steps[0].is_one_load(),
                corrects: request.corrects,
                parent: request.parent.as_ref().map(|(run, _)| *run),
                business_key: business_key.as_deref(),
                with: *with,
            })
        })?;
        self.act_on(admission, definition, Some(&request.params), request.choices, stop)
    }

    pub fn resume(&self, definition: &Definition, run: i64, choices: Choices, stop: &Stop) -> Result<Start> {
        let admission = self.with_resumption(definition, choices, |with| self.store.resume(run, with))?;
        self.act_on(admission, definition, None, choices, stop)
    }

    /// Gives up the run and whatever its steps have half done. Says how many records stay written.
    pub fn abandon(&self, definition: &Definition, run: &Run) -> Result<u64> {
        run.refuse_unless_idle("abandoned")?;
        let left = execute::abandon(self, definition, run)?;
        self.store.abandon(run.id, self.actor, &format!("{left} written records stay")).map(|()| left)
    }

    fn with_resumption<T>(
        &self,
        definition: &Definition,
        choices: Choices,
        admit: impl FnOnce(&Resumption) -> Result<T>,
    ) -> Result<T> {
        let job = &definition.job;
        let seed = |(index, (name, step)): (usize, (&String, &dayend_project::Step))| StepSeed {
            name: name.clone(),
            has_counts: step.read.is_some(),
            has_items: step.for_each.is_some(),
            repeatable: execute::is_repeatable(step, definition),
            every_attempt: job.phase(index) != Phase::Main || step.on_resume == OnResume::Rerun,
        };
        let steps: Vec<StepSeed> = job.steps.iter().enumerate().map(seed).collect();
        let snapshot =
            serde_json::to_string(&definition.snapshot()).map_err(|error| Fault::failed(error.to_string()))?;
        let Choices { allow_duplicate, from_start } = choices;
        admit(&Resumption { actor: self.actor, snapshot: &snapshot, steps: &steps, allow_duplicate, from_start })
    }

    /// `params` are those of a request, which may hold a password that the store's copy lacks.
    fn act_on(
        &self,
        admission: Admission,
        definition: &Definition,
        params: Option<&Params>,
        choices: Choices,
        stop: &Stop,
    ) -> Result<Start> {
        let refuse = |run: &Run, exit_code, message: String, hint: Option<String>| {
            Ok(Start {
                run: run.id,
                refusal: Some(Refusal { exit_code, message: format!("run {} of {} {message}", run.id, run.job), hint }),
            })
        };
        match admission {
            Admission::Started(attempt) => {
                let mut run = self.store.run(attempt.run)?;
                run.params = params.cloned().unwrap_or(run.params);
                let choices = Choices {
                    allow_duplicate: choices.allow_duplicate || run.allow_duplicate && !choices.from_start,
                    ..choices
                };
                drive::drive(self, definition, &run, attempt, choices, stop)
                    .map(|()| Start { run: run.id, refusal: None })
            }
            Admission::Live(run) => {
                let owner = run.owner.as_ref().map(ToString::to_string).unwrap_or_default();
                refuse(
                    &run,
                    EXIT_BLOCKED,
                    format!("is being worked on by {owner}"),
                    Some(format!("wait for it, or `dayend stop {}`", run.id)),
                )
            }
            Admission::Earlier(run) => {
                let hint = format!(
                    "finish it with `dayend resume {0}`, give it up with `dayend abandon {0}`, or leave it and name a date with --date",
                    run.id
                );
                refuse(&run, EXIT_BLOCKED, format!("for {} is {}", run.business_date, run.state.word()), Some(hint))
            }
            Admission::Over(run) if run.state == dayend_store::RunState::Abandoned => {
                Err(Fault::definition(format!("run {} was abandoned, so it cannot be resumed", run.id))
                    .hint("start a new run"))
            }
            Admission::Over(run) => {
                let hint = params.map(|_| "add --again to run it once more".to_owned());
                refuse(
                    &run,
                    EXIT_DONE_ALREADY,
                    format!("for {} is already done ({})", run.business_date, run.state.word()),
                    hint,
                )
            }
            Admission::InDoubt(run, steps) => {
                let labels: Vec<String> = steps.iter().take(5).map(|step| step.label()).collect();
                let message = format!("waits for a person: {} was interrupted, and is in doubt", labels.join(", "));
                let hint = format!(
                    "find out whether it did its work. If so, `dayend mark-ok {0} {1}` and resume; if not, `dayend rerun {0} {1}`",
                    run.id, labels[0]
                );
                refuse(&run, EXIT_BLOCKED, message, Some(hint))
            }
        }
    }
}
