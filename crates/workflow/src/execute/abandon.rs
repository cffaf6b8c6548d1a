//! Gives up a run, and clears up after each kind of step.

use dayend_pipeline::{Choices, Context, Share};
use dayend_project::{Definition, Kind};
use dayend_record::{FaultKind, Result};
use dayend_store::{Claim, LogLevel, Run, Step};

use super::{Controls, Execution};
use crate::Engine;

impl Engine<'_> {
    /// Gives up the run and whatever its steps have half done. Says how many records stay written.
    pub fn abandon(&self, definition: &Definition, run: &Run) -> Result<u64> {
        run.refuse_unless_idle("abandoned")?;
        let mut left = 0;
        for row in self.store.steps(run.id)?.into_iter().filter(|row| definition.job.steps.contains_key(&row.name)) {
            for step in self.with_items(run, row)?.into_iter().filter(may_be_half_done) {
                let claim = &Claim { attempt: run.current_attempt(), step, fence: None };
                let mut execution = Execution::new(self, definition, run, claim, Controls::default())?;
                execution.choices = Choices::default();
                execution.set_item()?;
                left += execution.abandon()?;
            }
        }
        self.store.abandon(run.id, self.actor, &format!("{left} written records stay")).map(|()| left)
    }

    /// The step and its items, with those that a rerun has taken away.
    fn with_items(&self, run: &Run, row: Step) -> Result<Vec<Step>> {
        if row.is_split() || row.state.is_through() {
            return Ok(vec![row]);
        }
        let (mut steps, former) = (self.store.items(run.id, &row.name)?, row.loads_of_former_items());
        let prior_load = row.prior_load.clone().filter(|_| former.is_empty());
        if steps.is_empty() {
            let as_step = |(item, load)| Step {
                item: Some(item),
                prior_load: Some(load),
                load: None,
                met_load: None,
                ..row.clone()
            };
            steps.extend(former.into_iter().map(as_step));
        }
        steps.insert(0, Step { prior_load, ..row });
        Ok(steps)
    }
}

fn may_be_half_done(step: &Step) -> bool {
    let loaded_before_rerun = step.counts.is_some() && step.prior_load.is_some();
    !step.state.is_through() && (step.started.is_some() || loaded_before_rerun)
}

impl Execution<'_> {
    fn abandon(&self) -> Result<u64> {
        self.abandon_on_kubernetes()?;
        if self.step().is_command() || self.step().program.is_some() {
            dayend_command::end_tree(&self.token())?;
        }
        match self.step().kind()? {
            Kind::Records => self.abandon_load(),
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

    fn abandon_load(&self) -> Result<u64> {
        let row = &self.claim.step;
        self.with_context(|context| {
            let context = Context { share: Share::Whole, takes_over: self.run.served, ..context.clone() };
            let give_up = |load: &String| dayend_pipeline::abandon(self.step(), load, &context);
            let mut left = match (&row.load, &row.prior_load) {
                (Some(load), _) => give_up(load)?,
                // The step has not run since, so the results that name its table may be gone.
                (None, Some(before_rerun)) => match give_up(before_rerun) {
                    Err(fault) if fault.kind == FaultKind::Definition => {
                        let what = format!("its load from before the rerun is left as it is: {}", fault.message);
                        self.say(LogLevel::Warning, &context.secrets().mask(&what));
                        0
                    }
                    left => left?,
                },
                (None, None) => 0,
            };
            // A load that blocked this run is given up with it only if no run here can finish it.
            if let Some(load) = &row.met_load
                && !self.engine.store.is_load_wanted(load, self.run.id)?
            {
                left += give_up(load)?;
            }
            dayend_pipeline::remove_work(&context);
            Ok(left)
        })
    }
}
