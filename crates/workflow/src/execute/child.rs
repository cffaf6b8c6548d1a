//! A `job` step: another job, as a run of its own on the same business date.

use std::sync::Arc;

use dayend_port::url::without_passwords;
use dayend_project::{Definition, ParamType};
use dayend_record::{Fault, Result};
use dayend_store::{Admission, Ending, LogLevel, Params, Run, RunState, StepState};
use jiff::Timestamp;

use super::Execution;
use crate::advance::{EXIT_BLOCKED, EXIT_DONE_ALREADY, EXIT_FAILED, EXIT_STOPPED, failure};
use crate::{Asking, Loaded, Refusal, Request, SCHEDULER};

const OTHERS_POLL: jiff::SignedDuration = jiff::SignedDuration::from_secs(2);

impl Execution<'_> {
    /// The step waits as a row, and comes here again when the child has ended.
    pub(super) fn child(&self, name: &str) -> Result<Ending> {
        let (store, step) = (self.engine.store, &self.claim.step);
        let request = format!("{}/{}/{}", self.key(), self.claim.attempt.number, step.tries);
        let (child, refusal) = match store.attempt_of(&request)? {
            Some(attempt) => (attempt.run, None),
            None => {
                self.stop.check()?;
                self.start_child(name, request)?
            }
        };
        let child = store.run(child)?;
        if refusal.is_some() && child.state.is_live() && self.run.served {
            // It is someone else's, so a stop of this run must leave it alone.
            let (message, wake) =
                (format!("waiting for run {} of {}", child.id, child.job), Timestamp::now() + OTHERS_POLL);
            return Ok(Ending { message: Some(message), wake: Some(wake), ..Ending::of(StepState::Waiting, None) });
        }
        if (refusal.is_none() || child.state == RunState::Blocked) && step.child() != Some(child.id) {
            store.set_child(self.claim, child.id)?;
        }
        let timeout = self.step().timeout.filter(|_| refusal.is_none());
        let time_up = timeout.and_then(|timeout| child.queued.checked_add(timeout.0).ok());
        let is_late = time_up.is_some_and(|time| time <= Timestamp::now());
        if child.state.is_live() && refusal.is_none() {
            if is_late {
                store.request_stop(child.id, SCHEDULER)?;
            }
            let (message, wake) =
                (format!("waiting for run {} of {}", child.id, child.job), time_up.filter(|_| !is_late));
            return Ok(Ending {
                message: Some(message),
                wake,
                awaits: Some(child.id),
                ..Ending::of(StepState::Waiting, None)
            });
        }
        if let Some(timeout) = timeout.filter(|_| is_late && child.state == RunState::Stopped) {
            return Ok(failure(Fault::failed(format!("timed out after {timeout}")), EXIT_FAILED));
        }
        Ok(self.ending_of(&child, refusal))
    }

    fn child_job(&self, name: &str) -> Result<Arc<Loaded>> {
        match self.run.served {
            true => self.engine.library.current_job(self.engine.store, name),
            false => Loaded::new(self.definition.child(name)?),
        }
    }

    fn start_child(&self, name: &str, request: String) -> Result<(i64, Option<Refusal>)> {
        let job = self.child_job(name)?;
        let definition = &job.definition;
        let render =
            |(name, value): (&String, &String)| Ok((name.clone(), self.with_context(|context| context.render(value))?));
        let given = self
            .step()
            .params
            .iter()
            .map(render)
            .collect::<Result<Vec<_>>>()
            .map_err(|fault| fault.under(&["params"]))?;
        let params = definition
            .job
            .bind_params(&given, &self.definition.folder, &definition.folder)
            .map_err(|fault| fault.under(&["params"]))?;
        self.refuse_exposing_secrets(definition, &params)?;
        let actor = if self.run.served { &self.run.actor } else { self.engine.actor };
        let asking = Asking { name: request, ..Asking::new(actor, self.run.served, self.choices) };
        self.engine.adopt(&job, &asking, Some(&params), self.engine.library.label(self.run, &self.claim.step.label()));
        let admission = self.admit_child(&job, &asking, params)?;
        if let Admission::Started(attempt) = admission {
            self.engine.mention_dropped_steps(&job, attempt)?;
        }
        self.engine.refusal(admission, true).map(|start| (start.run, start.refusal))
    }

    fn ending_of(&self, child: &Run, refusal: Option<Refusal>) -> Ending {
        let (state, rc) = match child.state {
            RunState::Succeeded => (StepState::Succeeded, child.exit_code.unwrap_or_default()),
            RunState::Duplicate | RunState::Superseded => (StepState::Duplicate, EXIT_DONE_ALREADY),
            RunState::Blocked | RunState::Queued | RunState::Running => (StepState::Blocked, EXIT_BLOCKED),
            RunState::Stopped => (StepState::Stopped, EXIT_STOPPED),
            RunState::Failed | RunState::Interrupted | RunState::Abandoned => (StepState::Failed, EXIT_FAILED),
        };
        let ended = format!("run {} of {} ended as {}", child.id, child.job, child.state.word());
        let ending = match refusal {
            _ if state == StepState::Succeeded => {
                self.say(LogLevel::Info, refusal.as_ref().map_or(&ended, |refusal| &refusal.message));
                Ending::of(state, Some(rc))
            }
            Some(refusal) => failure(Fault { hint: refusal.hint, ..Fault::blocked(refusal.message) }, rc),
            None => failure(Fault::failed(ended).hint(format!("`dayend show {}` says why", child.id)), rc),
        };
        Ending { state, output: Some(child.id.to_string()), ..ending }
    }

    /// The child's run would store and print a secret that only this one knows for a secret.
    fn refuse_exposing_secrets(&self, definition: &Definition, params: &Params) -> Result<()> {
        let (ours, theirs) = (self.secrets()?, crate::request::secrets_among(params));
        for (name, value) in params
            .iter()
            .filter(|(name, _)| definition.job.params.get(*name).is_some_and(|it| it.ty != ParamType::Path))
        {
            let shown = theirs.mask(&without_passwords(value));
            let is_computed =
                self.step().params.get(name).is_some_and(|given| given.contains("${") && ours.mask(given) == *given);
            if is_computed && ours.mask(&shown) != shown {
                let fault = Fault::definition(format!("`{name}` is given a secret, which the other job would store"));
                return Err(fault
                    .hint(format!("name that parameter as one, such as `{name}_secret`"))
                    .under(&["params"]));
            }
        }
        Ok(())
    }

    /// The child is the same run as a person would get by asking for that job, parameters and date.
    fn admit_child(&self, job: &Loaded, asking: &Asking, params: Params) -> Result<Admission> {
        let (engine, step, definition) = (self.engine, &self.claim.step, &job.definition);
        if let Some(own) = self.child_run(definition, step.child())? {
            return engine.store.transact(|store| asking.resume(store, job, own.id));
        }
        if let Some(before_rerun) = self.child_run(definition, step.child_before_rerun())? {
            engine.rerun(definition, before_rerun.id, None)?;
            return engine.store.transact(|store| asking.resume(store, job, before_rerun.id));
        }
        let (date, again, parent) = (Some(self.run.business_date), !self.run.once || step.round > 0, Some(self.run.id));
        let priority = Some(self.run.priority.max(definition.job.policy.priority));
        let request = Request {
            params,
            date,
            is_dated: true,
            again,
            parent,
            priority,
            is_extra: !self.run.dated,
            ..Request::default()
        };
        engine.store.transact(|store| {
            store.confirm(self.claim)?;
            match asking.submit(store, job, &request)? {
                // A stream that names a job twice wants it twice.
                Admission::Over(done) if done.parent == parent => {
                    asking.submit(store, job, &Request { again: true, ..request.clone() })
                }
                admission => Ok(admission),
            }
        })
    }

    fn child_run(&self, job: &Definition, noted: Option<i64>) -> Result<Option<Run>> {
        let run = noted.map(|run| self.engine.store.run(run)).transpose()?;
        Ok(run.filter(|run| run.job == job.name && !matches!(run.state, RunState::Abandoned | RunState::Superseded)))
    }

    pub(super) fn abandon_child(&self) -> Result<u64> {
        let definition = &self.child_job(self.step().job.as_deref().unwrap_or_default())?.definition;
        match self.child_run(definition, self.claim.step.child())?.filter(|child| child.state.can_resume()) {
            Some(child) => self.engine.abandon(definition, &child),
            None => Ok(0),
        }
    }
}
