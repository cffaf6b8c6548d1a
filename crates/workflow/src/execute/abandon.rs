//! Gives up a run, and clears up after each kind of step.

use dayend_pipeline::{Choices, Context, Share};
use dayend_project::{Definition, Kind};
use dayend_record::Result;
use dayend_store::{Claim, Run};

use super::{Controls, Execution};
use crate::Engine;

impl Engine<'_> {
    /// Gives up the run and whatever its steps have half done. Says how many records stay written.
    pub fn abandon(&self, definition: &Definition, run: &Run) -> Result<u64> {
        run.refuse_unless_idle("abandoned")?;
        let mut left = 0;
        for row in self.store.steps(run.id)?.into_iter().filter(|row| definition.job.steps.contains_key(&row.name)) {
            let items = if row.is_split() || row.state.is_through() {
                Vec::new()
            } else {
                self.store.items(run.id, &row.name)?
            };
            for step in
                std::iter::once(row).chain(items).filter(|step| step.started.is_some() && !step.state.is_through())
            {
                let claim = &Claim { attempt: run.current_attempt(), step, fence: None };
                let mut execution = Execution::new(self, definition, run, claim, Controls::default())?;
                execution.choices = Choices::default();
                execution.set_item()?;
                left += execution.abandon()?;
            }
        }
        self.store.abandon(run.id, self.actor, &format!("{left} written records stay")).map(|()| left)
    }
}

impl Execution<'_> {
    fn abandon(&self) -> Result<u64> {
        self.abandon_on_kubernetes()?;
        if self.step().is_command() || self.step().program.is_some() {
            dayend_command::end_tree(&self.token())?;
        }
        match self.step().kind()? {
            Kind::Records => self.with_context(|context| {
                let mut context = Context { share: Share::Whole, takes_over: self.run.served, ..context.clone() };
                // A load that blocked this run is given up with it only if no run here can finish it.
                if context.load_only_met().map(|load| self.engine.store.is_load_wanted(load)).transpose()? == Some(true)
                {
                    context.earlier_load = None;
                }
                dayend_pipeline::abandon(self.step(), &context)
            }),
            Kind::Job(_) => self.abandon_child(),
            Kind::Command
            | Kind::Sql(_)
            | Kind::Http(_)
            | Kind::Transfer(_)
            | Kind::Wait(_)
            | Kind::Publish(_)
            | Kind::Task(_) => Ok(0),
        }
    }
}
