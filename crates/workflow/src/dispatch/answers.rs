//! A run that cannot succeed does not wait for people. `advance` sees to its own tasks, and this to those further down.

use dayend_project::{Job, Phase};
use dayend_record::Result;
use dayend_store::{LogLevel, Move, Run, Step};

use super::Pass;
use crate::SCHEDULER;
use crate::advance::sum_up;

impl Pass<'_, '_> {
    /// For a run in which nothing can move. Its tasks, and its children's, stay open for the next attempt.
    pub(super) fn stop_waiting_for_answers(&mut self, run: &Run, job: &Job, steps: &[Step]) -> Result<Vec<Move>> {
        let main = || steps.iter().enumerate().filter(|(index, _)| job.phase(*index) == Phase::Main);
        let under_way = || main().filter(|(_, step)| step.state.is_under_way());
        let may_ask = |(index, _): (usize, &Step)| job.steps[index].task.is_some() || job.steps[index].job.is_some();
        if run.stop.is_some() || under_way().next().is_none() || !under_way().all(may_ask) {
            return Ok(Vec::new());
        }
        // A run that has this one as a step may be the one that cannot succeed.
        self.store.tell_awaiting(run.id)?;
        let mut with_lost_items = Vec::new();
        for (index, step) in under_way().filter(|(index, _)| job.steps[*index].for_each.is_some()) {
            with_lost_items.extend(self.store.has_lost_item(run.id, &step.name)?.then_some((index, &step.name)));
        }
        let is_lost = !with_lost_items.is_empty() || main().any(|(_, step)| step.state.is_lost());
        if !is_lost || !self.store.waits_only_for_answers(run.id)? {
            return Ok(Vec::new());
        }
        for (_, step) in under_way() {
            for child in self.store.awaited_by(run.id, &step.name)? {
                let text = format!("run {child} is stopped, since this run cannot succeed; its tasks stay open");
                self.say(run, &step.name, LogLevel::Info, &text)?;
                self.store.request_stop(child, SCHEDULER)?;
            }
        }
        with_lost_items.retain(|(index, _)| job.steps[*index].task.is_some());
        let end = |(_, name): (usize, &String)| Ok(Move::End(name.clone(), sum_up(&self.store.items(run.id, name)?)));
        with_lost_items.into_iter().map(end).collect()
    }
}
