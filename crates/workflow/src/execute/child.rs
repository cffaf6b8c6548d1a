//! A `job` step: another job, as a run of its own on the same business date.

use dayend_pipeline::Progress;
use dayend_port::url::without_passwords;
use dayend_project::{Definition, ParamType};
use dayend_record::{Fault, Result};
use dayend_store::{Admission, Ending, LogLevel, Params, Run, RunState, StepState};

use super::Execution;
use crate::advance::{EXIT_BLOCKED, EXIT_DONE_ALREADY, EXIT_FAILED, EXIT_STOPPED, failure};
use crate::{Engine, Reporter, Request};

/// A step notes its child where a records step notes its load.
const RUN_PREFIX: &str = "run ";

impl Execution<'_> {
    pub(super) fn child(&self, name: &str) -> Result<Ending> {
        let definition = self.definition.child(name)?;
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
        self.refuse_exposing_secrets(&definition, &params)?;
        let reporter = &Prefixed { reporter: self.engine.reporter, prefix: self.claim.step.label() };
        let engine = Engine { reporter, ..*self.engine };
        let admission = self.admit_child(&definition, &params)?;
        let own = match &admission {
            Admission::Started(attempt) => Some(attempt.run),
            Admission::InDoubt(run, _) => Some(run.id),
            _ => None,
        };
        own.iter().try_for_each(|run| engine.store.set_load(self.claim, &format!("{RUN_PREFIX}{run}")))?;
        let start = engine.act_on(admission, &definition, Some(&params), self.choices, &self.stop)?;
        let child = self.engine.store.run(start.run)?;
        let (state, rc) = match child.state {
            RunState::Succeeded => (StepState::Succeeded, child.exit_code.unwrap_or_default()),
            RunState::Duplicate | RunState::Superseded => (StepState::Duplicate, EXIT_DONE_ALREADY),
            RunState::Blocked | RunState::Running => (StepState::Blocked, EXIT_BLOCKED),
            RunState::Stopped => (StepState::Stopped, EXIT_STOPPED),
            RunState::Failed | RunState::Interrupted | RunState::Abandoned => (StepState::Failed, EXIT_FAILED),
        };
        let ended = format!("run {} of {} ended as {}", child.id, child.job, child.state.word());
        let ending = match start.refusal.clone() {
            _ if state == StepState::Succeeded => {
                self.say(LogLevel::Info, start.refusal.as_ref().map_or(&ended, |refusal| &refusal.message));
                Ending::of(state, Some(rc))
            }
            Some(refusal) => failure(Fault { hint: refusal.hint, ..Fault::blocked(refusal.message) }, rc),
            None => failure(Fault::failed(ended).hint(format!("`dayend show {}` says why", child.id)), rc),
        };
        Ok(Ending { state, output: Some(child.id.to_string()), ..ending })
    }

    /// The child's run would store and print a secret that only this one knows for a secret.
    fn refuse_exposing_secrets(&self, definition: &Definition, params: &Params) -> Result<()> {
        let (ours, theirs) = (self.secrets()?, crate::engine::secrets_among(params));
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
    fn admit_child(&self, definition: &Definition, params: &Params) -> Result<Admission> {
        let (engine, step) = (self.engine, &self.claim.step);
        if let Some(own) = self.child_run(definition, step.load.as_deref())? {
            return engine.readmit(definition, own.id, self.choices);
        }
        if let Some(before_rerun) = self.child_run(definition, step.prior_load.as_deref())? {
            engine.rerun(definition, before_rerun.id, None)?;
            return engine.readmit(definition, before_rerun.id, self.choices);
        }
        let (date, again, parent) = (Some(self.run.business_date), !self.run.once || step.round > 0, Some(self.run.id));
        let request = Request {
            params: params.clone(),
            date,
            is_dated: true,
            again,
            choices: self.choices,
            corrects: None,
            parent,
        };
        match engine.submit(definition, &request)? {
            // A stream that names a job twice wants it twice.
            Admission::Over(done) if done.parent == parent => {
                engine.submit(definition, &Request { again: true, ..request })
            }
            admission => Ok(admission),
        }
    }

    fn child_run(&self, job: &Definition, noted: Option<&str>) -> Result<Option<Run>> {
        let run = noted
            .and_then(|noted| noted.strip_prefix(RUN_PREFIX)?.parse().ok())
            .map(|run| self.engine.store.run(run))
            .transpose()?;
        Ok(run.filter(|run| run.job == job.name && !matches!(run.state, RunState::Abandoned | RunState::Superseded)))
    }

    pub(super) fn abandon_child(&self) -> Result<u64> {
        let definition = self.definition.child(self.step().job.as_deref().unwrap_or_default())?;
        match self.child_run(&definition, self.claim.step.load.as_deref())?.filter(|child| child.state.can_resume()) {
            Some(child) => self.engine.abandon(&definition, &child),
            None => Ok(0),
        }
    }
}

/// Shows a child's steps under the step that runs it.
struct Prefixed<'p> {
    reporter: &'p dyn Reporter,
    prefix: String,
}

impl Prefixed<'_> {
    fn label(&self, step: &str) -> String {
        format!("{}/{step}", self.prefix).trim_end_matches('/').to_owned()
    }
}

impl Reporter for Prefixed<'_> {
    fn line(&self, step: &str, level: LogLevel, text: &str) {
        self.reporter.line(&self.label(step), level, text);
    }

    fn progressed(&self, step: &str, progress: Progress) {
        self.reporter.progressed(&self.label(step), progress);
    }

    fn ended(&self, step: &str) {
        self.reporter.ended(&self.label(step));
    }
}
