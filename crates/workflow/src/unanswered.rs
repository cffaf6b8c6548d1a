//! Finds the task that a run would get past if a step were marked as succeeded, or run again alone.

use std::sync::Arc;

use dayend_project::{Definition, Job};
use dayend_record::{Fault, Result, names};
use dayend_store::{Run, Step, step_name_in};

use crate::check::MOST_NESTING;
use crate::{Engine, Loaded, parse_snapshot};

/// Whether the step at `index` may be left out for what `marked`, or a step after that, comes to. In doubt, it may.
fn is_decided_by(job: &Job, index: usize, marked: usize) -> bool {
    let step = &job.steps[index];
    let mut sources = job.descendants(marked).chain([job.name_of(marked)]);
    let texts: Vec<String> = step.when.iter().chain(step.params.values()).map(|text| text.to_lowercase()).collect();
    let is_read = |name: &str| texts.iter().any(|text| text.contains("steps") && text.contains(&name.to_lowercase()));
    // Items may come from a file or a table that any earlier step fills.
    job.ancestors(index)[marked] && (step.for_each.is_some() || sources.any(is_read))
}

impl Engine<'_> {
    /// The steps after a marked one wait for nothing before it, and a marked `job` step leaves out all of its job.
    pub fn refuse_marking_past_task(&self, run: &Run, label: &str) -> Result<()> {
        let Some(definition) = self.definition_of(run)? else { return Ok(()) };
        let Some(marked) = definition.job.steps.get_index_of(step_name_in(label)) else {
            return Ok(());
        };
        let before = definition.job.ancestors(marked);
        let is_task = definition.job.steps[marked].task.is_some();
        let is_passed = |index: usize| !is_task && (index == marked || before[index]);
        let is_decided = |index: usize| !is_task && is_decided_by(&definition.job, index, marked);
        if let Some(task) = self.unanswered_task(&definition, Some(run), &is_decided, run.served, 0)? {
            return Err(Fault::definition(format!(
                "`{label}` decides whether {task} is asked, so it cannot be marked"
            ))
            .hint("a marked step has no result of its own; resume the run, or rerun the step"));
        }
        match self.unanswered_task(&definition, Some(run), &is_passed, run.served, 0)? {
            Some(task) => Err(Fault::definition(format!("marking `{label}` would pass {task}, which has no answer"))
                .hint("only its answer can pass a task; `dayend tasks` lists the open ones")),
            None => Ok(()),
        }
    }

    /// An answer was given to what the step came to before, and must not stand for what it comes to next.
    pub fn refuse_rerunning_before_task(&self, definition: &Definition, run: &Run, label: &str) -> Result<()> {
        let job = &definition.job;
        let Some(repeated) = job.steps.get_index_of(step_name_in(label)) else {
            return Err(Fault::definition(format!("the job has no step `{label}`")).hint(names::suggest(
                label,
                "steps",
                job.steps.keys().map(String::as_str),
            )));
        };
        let is_later = |index: usize| job.ancestors(index)[repeated];
        match self.unanswered_task(definition, None, &is_later, run.served, 0)? {
            Some(task) => {
                Err(Fault::definition(format!("{task} comes after `{label}`, so that cannot run again alone"))
                    .hint("rerun it with all that comes after it, which asks again"))
            }
            None => Ok(()),
        }
    }

    fn definition_of(&self, run: &Run) -> Result<Option<Definition>> {
        Ok(Definition::from_snapshot(&parse_snapshot(&self.store.snapshot(&run.snapshot)?)?).0)
    }

    /// With no run, the job has yet to start.
    fn unanswered_task(
        &self,
        definition: &Definition,
        run: Option<&Run>,
        is_passed: &dyn Fn(usize) -> bool,
        is_served: bool,
        depth: usize,
    ) -> Result<Option<String>> {
        let rows: Vec<Step> = run.map_or(Ok(Vec::new()), |run| self.store.steps(run.id))?;
        for (index, (name, step)) in definition.job.steps.iter().enumerate() {
            if !is_passed(index) || rows.iter().any(|row| row.name == *name && row.state.is_through()) {
                continue;
            }
            if step.task.is_some() {
                return Ok(Some(format!("the task `{name}` of {}", definition.name)));
            }
            let Some(job) = step.job.as_deref().filter(|_| depth < MOST_NESTING) else { continue };
            let child = rows.iter().find(|row| row.name == *name).and_then(|row| self.store.run(row.child()?).ok());
            let child = child.as_ref();
            let inner: Option<Arc<Loaded>> = match child {
                Some(child) => self.definition_of(child)?.map(Loaded::new).transpose()?,
                None if is_served => self.library.current_job(self.store, job).ok(),
                None => definition.child(job).and_then(Loaded::new).ok(),
            };
            let within = inner.map(|it| self.unanswered_task(&it.definition, child, &|_| true, is_served, depth + 1));
            if let Some(task) = within.transpose()?.flatten() {
                return Ok(Some(task));
            }
        }
        Ok(None)
    }
}
