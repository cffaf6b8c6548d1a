//! What an operator does to a run's steps: marks one as succeeded, or has it run again.

use dayend_project::Definition;
use dayend_record::{Fault, Result};
use dayend_store::{Run, step_name_in};

use crate::{Engine, Loaded};

impl Engine<'_> {
    /// Nobody can say that a command has done its work while it is still at it.
    pub fn mark_ok(&self, run: &Run, label: &str) -> Result<()> {
        let refuse = |run: &Run| {
            Err(Fault::blocked(format!("the command of `{label}` is still running"))
                .hint(format!("wait for it, or end it with `dayend stop {}`", run.id)))
        };
        if self.orphans(run)?.iter().any(|(step, _)| step.label() == label || step.name == label) {
            return refuse(run);
        }
        for child in self.store.unfinished_under(run.id, label)? {
            if !self.orphans(&child)?.is_empty() {
                return refuse(&child);
            }
        }
        self.refuse_marking_past_task(run, label)?;
        self.store.mark_ok(run.id, label, self.actor)
    }

    /// Readies a step to run again, with all that comes after it. With no step, all of them.
    pub fn rerun(&self, definition: &Definition, run: i64, label: Option<&str>) -> Result<()> {
        let job = &definition.job;
        let descendants: Vec<&str> = match label.map(|label| job.steps.get_index_of(step_name_in(label))) {
            Some(index) => index.into_iter().flat_map(|index| job.descendants(index)).collect(),
            None => job.steps.keys().map(String::as_str).collect(),
        };
        self.store.rerun(run, label.unwrap_or(job.name_of(0)), &descendants, self.actor)
    }

    /// Readies a step to run again, and leaves those after it as they are.
    pub fn rerun_only(&self, job: &Loaded, run: &Run, label: &str) -> Result<()> {
        self.refuse_rerunning_before_task(&job.definition, run, label)?;
        let steps = &job.definition.job;
        let needed = steps.steps.get_index_of(step_name_in(label)).map(|index| steps.ancestors(index));
        let is_needed = |index: usize| needed.as_ref().is_some_and(|needed| needed[index]);
        let unneeded = job.seeds.iter().enumerate().filter(|(index, _)| !is_needed(*index)).map(|(_, seed)| seed);
        self.store.rerun_only(run.id, label, &unneeded.collect::<Vec<_>>(), self.actor)
    }
}
