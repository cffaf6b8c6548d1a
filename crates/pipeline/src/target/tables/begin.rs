//! What comes before a load's first row: its tables are made, and the ledger says whether it is new or half done.

use dayend_port::in_transaction;
use dayend_project::{Checkpoint as Cadence, Duplicates};
use dayend_record::{Counts, Result, locked};

use super::writer::encodings;
use super::{Tables, busy_is_blocked, create, got_there_first};
use crate::Outcome;
use crate::control::{first_pass, first_pass_over};
use crate::input::Input;
use crate::ledger::settle::{Verdict, Wish};
use crate::ledger::{Load, Worker};
use crate::partition::Split;
use crate::plan::{Plan, keyed_outputs};
use crate::produce::Task;
use crate::reading::Reading;
use crate::retry::Retry;
use crate::target::report_finished;

/// A load that is ready to be pumped.
pub(super) struct Settled {
    pub load: Load,
    /// For each of its inputs, the index in the reading.
    pub inputs: Vec<Option<usize>>,
    pub warned: bool,
}

impl Tables<'_> {
    /// Begins or takes over the load. The inner error is the outcome of a step that has nothing to do.
    pub(super) fn settle(&mut self, plan: &Plan, reading: &mut Reading) -> Result<Result<Settled, Outcome>> {
        let mut retry = Retry::patient();
        loop {
            let prepared = self.prepare(plan, reading);
            match prepared.and_then(|()| self.try_to_settle(plan, reading)).map_err(busy_is_blocked) {
                Ok(settled) => return Ok(settled),
                Err(fault) => retry.wait_after(fault, self.context)?,
            }
            let _ = locked(&self.database).reconnect();
        }
    }

    fn prepare(&mut self, plan: &Plan, reading: &mut Reading) -> Result<()> {
        self.ledger.install(&mut **locked(&self.database))?;
        if self.tables.iter().flatten().any(|table| !table.exists) {
            first_pass(self.step, reading, self.context)?;
            self.create_tables(plan, reading)?;
        }
        Ok(())
    }

    fn try_to_settle(&mut self, plan: &Plan, reading: &mut Reading) -> Result<Result<Settled, Outcome>> {
        let (step, context, shared) = (self.step, self.context, self.database.clone());
        let database = &mut **locked(&shared);
        // A commit whose answer was lost may have made us the owner already.
        self.owned.iter().try_for_each(|id| self.ledger.release(database, id))?;
        self.ledger.oust_predecessors(database, context)?;
        let (reads_query, keyed) = (self.reads_query(), &keyed_outputs(step, plan, &self.tables, &reading.schema));
        let worker = &Worker::of(step, context)?;
        // Judged once without the lock, which must not be held through a pass over the inputs.
        let verdict =
            Wish { targets: &self.targets, tables: &self.tables, keyed, reading, reads_query, step, context, worker }
                .decide(&self.ledger, database)?;
        match &verdict {
            Verdict::Finished(load) => {
                return report_finished(&self.ledger, database, load, reading, context).map(Err);
            }
            Verdict::Duplicate(why) if step.duplicates == Duplicates::Skip => {
                context.note(why);
                return Ok(Err(Outcome::done(Counts::default())));
            }
            Verdict::Duplicate(why) => return Ok(Err(Outcome::Duplicate(why.clone()))),
            Verdict::Resume(load, resumption) => remember_notes(load, &resumption.inputs, &mut reading.inputs),
            Verdict::Begin { .. } => {}
        }
        let inputs = verdict.inputs();
        let chosen: Vec<usize> = inputs.iter().flatten().copied().collect();
        first_pass_over(step, reading, &chosen, context)?;
        let split = match verdict {
            Verdict::Begin { .. } => Split::plan(
                step,
                plan,
                reading.shape(context),
                &chosen.iter().map(|&it| &reading.inputs[it]).collect::<Vec<_>>(),
            )?,
            _ => Split::none(),
        };
        // An attempt that has lost its step is refused here, before it can touch a load that is between two stages.
        match &verdict {
            Verdict::Resume(load, _) => context.observer.load_found(&load.id)?,
            _ => verdict.load().map_or(Ok(()), |load| context.met_load(&load.id))?,
        }
        let wish =
            Wish { targets: &self.targets, tables: &self.tables, keyed, reading, reads_query, step, context, worker };
        let load = in_transaction(database, |database| {
            self.ledger.lock(database)?;
            let load = wish.carry_out(&verdict, &split, &self.ledger, database)?;
            self.owned = load.as_ref().map(|load| load.id.clone());
            Ok(load)
        })?;
        let load = load.ok_or_else(got_there_first)?;
        Ok(Ok(Settled { load, inputs, warned: self.announce(&verdict, reading) }))
    }

    fn create_tables(&mut self, plan: &Plan, reading: &Reading) -> Result<()> {
        let mut planned = create::plan_tables(self.step, plan, &self.tables, reading.has_records())?;
        if locked(&self.database).dialect().facts().keeps_decimals_as_floats {
            create::size_decimals(&mut planned, &Task::whole(self.step, self.context, reading, Cadence::None))?;
        }
        let database = &mut **locked(&self.database);
        for (index, columns) in planned.iter().enumerate().filter(|(_, columns)| !columns.is_empty()) {
            let table =
                create::create_table(database, &self.ledger, &self.names[index], &self.step.write[index], columns)
                    .map_err(busy_is_blocked)?;
            self.context.note(&format!("created the table {}", table.name));
            self.tables[index] = Some(table);
        }
        let missing = self.names.iter().zip(&self.tables).filter(|(_, it)| it.as_ref().is_some_and(|it| !it.exists));
        for (name, _) in missing {
            let table = create::forget_history(database, &self.ledger, name).map_err(busy_is_blocked)?;
            self.context.note(&format!("{} is not created yet, since no record shows its fields' types", table.name));
        }
        encodings(self.step, plan, reading.shape(self.context), &self.tables, database).map(drop)
    }

    /// Says whether it warned.
    fn announce(&self, verdict: &Verdict, reading: &Reading) -> bool {
        let warnings: Vec<String> = match verdict {
            Verdict::Resume(load, resumption) => {
                self.context.note(&format!("going on after {} records, with {}", load.counts().read, load.describe()));
                let (date, gone) = (load.plan.business_date, resumption.dropped_from(load));
                if date != self.context.business_date {
                    self.context.note(&format!("that load keeps its business date, {date}"));
                }
                let mut warnings: Vec<String> =
                    gone.map(|old| format!("{} was part of the load, and is gone", old.name)).collect();
                for &late in &resumption.left_out {
                    let text = format!(
                        "{} is not part of that load, and waits for the next run",
                        reading.inputs[late].note.name
                    );
                    // This date's run would otherwise seem to have done its own work.
                    match date == self.context.business_date {
                        true => self.context.note(&text),
                        false => warnings.push(text),
                    }
                }
                warnings
            }
            Verdict::Begin { skipped, .. } if self.step.duplicates == Duplicates::Skip => {
                skipped.iter().for_each(|why| self.context.note(why));
                Vec::new()
            }
            Verdict::Begin { skipped, .. } => skipped.iter().map(|why| format!("{why}, so it is left out")).collect(),
            Verdict::Finished(_) | Verdict::Duplicate(_) => Vec::new(),
        };
        warnings.iter().for_each(|warning| self.context.warn(warning));
        !warnings.is_empty()
    }
}

/// What the first pass learned of an unchanged input need not be learned again.
fn remember_notes(load: &Load, standing_for: &[Option<usize>], inputs: &mut [Input]) {
    for (old, &index) in load.plan.inputs.iter().zip(standing_for).filter_map(|(old, now)| Some((old, now.as_ref()?))) {
        let new = &mut inputs[index].note;
        if new.digest == old.digest {
            (new.records, new.controls_hold) = (new.records.or(old.records), new.controls_hold || old.controls_hold);
        }
    }
}
