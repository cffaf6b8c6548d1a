//! A batch's way through the rules, which is the same in a step, a route and an online call.

use std::sync::mpsc::Receiver;

use dayend_program::Running;
use dayend_project::Step;
use dayend_record::{Batch, Fate, Problem, Result};

use crate::lookup::Lookups;
use crate::plan::Plan;
use crate::{Context, Tone};

/// Puts the live rows through the step's rules, in their order.
pub(crate) fn judge(
    batch: &mut Batch,
    plan: &Plan,
    lookups: &mut Lookups,
    program: Option<&mut UserProgram>,
) -> Result<()> {
    for row in batch.rows.iter_mut().filter(|row| row.is_live() && !plan.written_types[row.record_type]) {
        row.fate = Fate::Filtered;
    }
    lookups.apply(batch, &plan.lookups)?;
    if let Some(((map, _), program)) = plan.program.as_ref().zip(program) {
        map.apply(batch);
        program.running.iter_mut().try_for_each(|running| running.apply(batch))?;
        program.relay();
    }
    if !plan.rules.is_empty() {
        plan.rules.apply(batch);
    }
    Ok(())
}

/// A reject names one field. Its reason mentions a few more, so that the record can be fixed in one go.
#[cold]
pub(crate) fn in_one(problems: Vec<Problem>) -> Problem {
    let mut problems = problems.into_iter();
    let mut first = problems.next().unwrap_or_else(|| Problem::in_record("rejected"));
    problems.by_ref().take(3).for_each(|problem| first.reason.push_str(&format!("; also {problem}")));
    if problems.len() > 0 {
        first.reason.push_str(&format!("; and {} more", problems.len()));
    }
    first
}

/// The step's `program`, and what it has printed since we last looked.
pub(crate) struct UserProgram<'u> {
    running: Option<Running>,
    printed: Receiver<String>,
    context: &'u Context<'u>,
}

impl<'u> UserProgram<'u> {
    pub fn start(step: &Step, plan: &Plan, context: &'u Context<'u>) -> Result<Option<UserProgram<'u>>> {
        let (Some((_, program)), Some(options)) = (&plan.program, &step.program) else {
            return Ok(None);
        };
        let mut launch = context.launch(&options.run, &step.env).map_err(|fault| fault.under(&["program", "run"]))?;
        launch.token = context.token_of(context.share);
        let (log, printed) = Context::output_log();
        Ok(Some(UserProgram {
            running: Some(program.start(launch, &context.stop, &context.secrets(), log)?),
            printed,
            context,
        }))
    }

    /// Waits for it to exit cleanly.
    pub fn finish(mut self) -> Result<()> {
        self.running.take().map_or(Ok(()), Running::finish)
    }

    fn relay(&self) {
        self.printed.try_iter().for_each(|line| self.context.observer.say(Tone::Output, &line));
    }
}

impl Drop for UserProgram<'_> {
    fn drop(&mut self) {
        self.running = None;
        self.relay();
    }
}
