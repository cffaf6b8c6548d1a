//! Finds and ends the processes that an interrupted attempt has left running.

use dayend_record::Result;
use dayend_store::{LogLevel, Run, Step, StepState};

use crate::Engine;

/// Names a step or an item among all others, in any attempt. Its processes carry it.
pub(crate) fn token_of(run: &Run, step: &Step) -> String {
    // A step's partitions share its load, and so its token.
    format!("{}/{}/{}", run.uuid, step.name, if step.item.is_some() { step.part } else { 0 })
}

impl Engine<'_> {
    /// The steps and items whose processes have outlived the Dayend that started them, each with its token.
    pub(crate) fn orphans(&self, run: &Run) -> Result<Vec<(Step, String)>> {
        let mut orphans = Vec::new();
        for step in
            self.store.steps(run.id)?.into_iter().filter(|step| !run.state.is_live() && !step.state.is_through())
        {
            let items = self.store.items(run.id, &step.name)?;
            let interrupted = std::iter::once(step)
                .chain(items)
                .filter(|it| matches!(it.state, StepState::Running | StepState::InDoubt | StepState::Stopped));
            let with_tokens = interrupted.map(|step| (token_of(run, &step), step));
            orphans.extend(
                with_tokens
                    .filter(|(token, _)| !dayend_command::survivors_of(token).is_empty())
                    .map(|(token, step)| (step, token)),
            );
        }
        Ok(orphans)
    }

    pub fn end_orphans(&self, run: &Run) -> Result<()> {
        for (step, token) in self.orphans(run)? {
            let ended = dayend_command::end_tree(&token)?;
            self.say(
                run,
                &step.label(),
                LogLevel::Warning,
                &format!("ended {ended} processes that an interrupted attempt left running"),
            );
        }
        self.store.flush_log()
    }
}
