//! A load whose partitions run in several processes: one plans it, each partition has its own, and one closes it.
//! Nobody holds the load between these stages, so each finds in the ledger all that it needs.

use dayend_port::{Database, in_transaction};
use dayend_record::{Fault, Result, locked};

use super::{Tables, got_there_first};
use crate::books::Books;
use crate::input::not_as_planned;
use crate::ledger::{Hold, Load, LoadPlan, LoadState, Spread};
use crate::partition::KeyHash;
use crate::produce::Task;
use crate::reading::{Feed, Reading};
use crate::{Outcome, Share, rejects};

impl Tables<'_> {
    /// A query's spool and a person's corrections are on this machine alone.
    pub(super) fn spreads(&self, load: &Load) -> bool {
        self.context.share == Share::Plan
            && load.parts.len() > 1
            && self.tables.iter().flatten().all(|table| table.exists)
            && !self.reads_query()
            && self.context.corrects.is_none()
            && !locked(&self.database).dialect().facts().has_one_writer
    }

    /// Stores what the other stages must know, and lets go of the load.
    pub(super) fn hand_out(&self, load: &Load, reading: &Reading, warned: bool) -> Result<Outcome> {
        let (head, tail) = reading.surround();
        let files = reading.inputs.iter().map(|input| (input.note.name.clone(), input.note.digest.clone())).collect();
        let spread = Spread { files, head: hex::encode(head), tail: hex::encode(tail), warned };
        let plan = LoadPlan { spread: Some(spread), ..load.plan.clone() };
        self.change(load, |database| self.ledger.set_plan(database, &load.id, &plan))?;
        self.persist(|database| self.ledger.release(database, &load.id))?;
        Ok(Outcome::Split(load.parts.len()))
    }

    pub(super) fn run_part(&self, part: usize) -> Result<Outcome> {
        let (step, context) = (self.step, self.context);
        self.persist(|database| self.ledger.upgrade(database))?;
        let load = self.persist(|database| self.take_part(database, part))?;
        let spread = spread_of(&load)?;
        if load.has_finished(part) {
            return self.report_part(&load, part, spread);
        }
        let read = step.read.as_ref().ok_or_else(|| Fault::definition("`read` is missing"))?;
        let mut reading = Reading::open(step, &Feed::Planned(read, &spread.files), &self.hints(), false, context)?;
        self.bind(&mut reading)?;
        let inputs = planned_inputs(&load, part, &reading)?;
        if let Some(key) = &load.plan.split.key
            && KeyHash::new(&key.fields, reading.shape(context))?.types() != key.types
        {
            return Err(plan_again(
                &load,
                &format!("is partitioned by {}, whose type has changed", key.fields.join(", ")),
            ));
        }
        let context = &context.on_date(load.plan.business_date);
        let books = Books::open_part(context.observer, step.rejects.limit, &load, reading.surround(), part)?;
        let task = Task { inputs, ..Task::whole(step, context, &reading, step.checkpoint) };
        self.pump_one(&task, &load, part, &books, true)?;
        Ok(Outcome::done(books.committed()))
    }

    /// Gives the load with this partition either finished or ours.
    fn take_part(&self, database: &mut dyn Database, part: usize) -> Result<Load> {
        let load = self.planned_load(database)?;
        let Some(own) = load.parts.get(part..=part) else {
            return Err(plan_again(&load, &format!("has no partition {}", part + 1)));
        };
        if load.has_finished(part) {
            return Ok(load);
        }
        let is_ready = self.tables.iter().flatten().all(|table| table.exists);
        if !is_ready || !load.plan.writes_to(&self.targets) {
            return Err(plan_again(&load, "was planned for other tables"));
        }
        // An attempt that has lost its partition is refused here, before it can take a checkpoint that is free.
        self.context.observer.load_found(&load.id)?;
        self.ledger.oust(&load, own, self.context)?;
        in_transaction(database, |database| self.ledger.take_part(database, &load, part))?.ok_or_else(got_there_first)
    }

    fn report_part(&self, load: &Load, part: usize, spread: &Spread) -> Result<Outcome> {
        let (observer, counts) = (self.context.observer, load.parts[part].checkpoint.counts);
        let bytes = |text: &str| hex::decode(text).map_err(|_| plan_again(load, "has a damaged plan"));
        observer.began(counts, (&bytes(&spread.head)?, &bytes(&spread.tail)?))?;
        let hold = Hold { load: load.id.clone(), part, fence: 0 };
        let pages = &mut |after| self.persist(|database| self.ledger.rejects_after(database, &hold, after));
        rejects::each_page(pages, |page| observer.rejected(page))?;
        Ok(Outcome::done(counts))
    }

    pub(super) fn close(&self) -> Result<Outcome> {
        let load = self.persist(|database| {
            self.ledger.oust_predecessors(database, self.context)?;
            in_transaction(database, |database| {
                self.ledger.lock(database)?;
                let load = self.planned_load(database)?;
                refuse_unfinished(&load)?;
                if load.state == LoadState::Finished {
                    return Ok(load);
                }
                self.ledger.refuse_if_live(&load)?;
                self.ledger.take_over(database, &load)
            })
        })?;
        if load.state == LoadState::Open {
            self.context.observer.load_found(&load.id)?;
            self.finish(&load, &self.context.on_date(load.plan.business_date))?;
        }
        let warned = load.plan.spread.as_ref().is_some_and(|spread| spread.warned);
        Ok(Outcome::Done { counts: load.counts(), warned, output: String::new() })
    }

    fn planned_load(&self, database: &mut dyn Database) -> Result<Load> {
        let id = self.context.earlier_load.as_ref().ok_or_else(|| Fault::failed("the load has not been planned"))?;
        let load = if self.ledger.version(database)? == 0 { None } else { self.ledger.load(database, id)? };
        load.filter(|load| load.state != LoadState::Abandoned).ok_or_else(|| {
            Fault::blocked(format!("load {id} is not open in {}", database.label()))
                .hint("another process has abandoned it or started it again, or this worker has another database")
        })
    }
}

fn plan_again(load: &Load, why: &str) -> Fault {
    Fault::failed(format!("{} {why}", load.describe())).hint("resume the run, which plans the step again")
}

fn spread_of(load: &Load) -> Result<&Spread> {
    load.plan.spread.as_ref().ok_or_else(|| plan_again(load, "was not planned for several workers"))
}

fn refuse_unfinished(load: &Load) -> Result<()> {
    match (0..load.parts.len()).find(|&part| !load.has_finished(part)) {
        Some(part) => Err(plan_again(load, &format!("cannot end, since partition {} is not finished", part + 1))),
        None if load.parts.iter().all(|part| part.checkpoint.counts.balance()) => Ok(()),
        None => Err(Fault::failed(format!("the books of {} do not balance: {:?}", load.describe(), load.counts()))),
    }
}

/// For each of the load's inputs, its index in the reading. One that the partition has yet to read must be there.
fn planned_inputs(load: &Load, part: usize, reading: &Reading) -> Result<Vec<Option<usize>>> {
    let (share, mark) = (load.plan.split.share(part, load.plan.inputs.len()), &load.parts[part].checkpoint.mark);
    let mut found = Vec::new();
    for (index, old) in load.plan.inputs.iter().enumerate() {
        let same = reading.inputs.iter().position(|new| new.note.name == old.name && new.note.digest == old.digest);
        // A file that was gone when the load was last settled has no digest.
        if same.is_none() && index >= mark.input && share.covers(index) && !old.digest.is_empty() {
            return Err(not_as_planned(&old.name));
        }
        found.push(same);
    }
    Ok(found)
}
