//! A `job` step: another job, as a run of its own on the same business date.

use dayend_pipeline::Progress;
use dayend_record::{Fault, Result};
use dayend_store::{Ending, LogLevel, RunFilter, RunState, StepState};

use super::Execution;
use crate::advance::{EXIT_BLOCKED, EXIT_DONE_ALREADY, EXIT_FAILED, EXIT_STOPPED, failure};
use crate::{Engine, Reporter, Request};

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
        let request = Request {
            params: definition
                .job
                .bind_params(&given, &self.definition.folder, &definition.folder)
                .map_err(|fault| fault.under(&["params"]))?,
            date: Some(self.run.business_date),
            is_dated: true,
            choices: self.choices,
            parent: Some((self.run.id, self.key())),
            ..Request::default()
        };
        let reporter = &Prefixed { reporter: self.engine.reporter, prefix: self.claim.step.label() };
        let start = Engine { reporter, ..*self.engine }.run(&definition, &request, &self.stop)?;
        self.engine.store.set_memo(self.claim, &start.run.to_string())?;
        let child = self.engine.store.run(start.run)?;
        let (state, rc) = match child.state {
            RunState::Succeeded => (StepState::Succeeded, child.exit_code.unwrap_or_default()),
            RunState::Duplicate | RunState::Superseded => (StepState::Duplicate, EXIT_DONE_ALREADY),
            RunState::Blocked | RunState::Running => (StepState::Blocked, EXIT_BLOCKED),
            RunState::Stopped => (StepState::Stopped, EXIT_STOPPED),
            RunState::Failed | RunState::Interrupted | RunState::Abandoned => (StepState::Failed, EXIT_FAILED),
        };
        let ended = format!("run {} of {} ended as {}", child.id, child.job, child.state.word());
        let ending = match start.refusal {
            _ if state == StepState::Succeeded => {
                self.say(LogLevel::Info, &ended);
                Ending::of(state, Some(rc))
            }
            Some(refusal) => failure(Fault { hint: refusal.hint, ..Fault::blocked(refusal.message) }, rc),
            None => failure(Fault::failed(ended).hint(format!("`dayend show {}` says why", child.id)), rc),
        };
        Ok(Ending { state, output: Some(child.id.to_string()), ..ending })
    }

    pub(super) fn abandon_child(&self) -> Result<u64> {
        let children = self.engine.store.runs(&RunFilter { parent: Some(self.run.id), ..RunFilter::default() })?;
        let definition = self.definition.child(self.step().job.as_deref().unwrap_or_default())?;
        let unfinished = children.iter().filter(|child| child.job == definition.name && child.state.can_resume());
        unfinished.map(|child| self.engine.abandon(&definition, child)).sum()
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
