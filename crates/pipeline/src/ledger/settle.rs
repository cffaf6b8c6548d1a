//! Decides what running a load a second time means: go on, start anew, do nothing, or ask a person.

use std::mem::discriminant;

use dayend_port::{Database, Mode, Table};
use dayend_record::{Fault, Result};

use super::{InputNote, Ledger, Load, LoadPlan, LoadState, Mark, TargetNote};
use crate::Context;
use crate::input::Input;

/// The load that a step would like to make.
pub(crate) struct Wish<'w> {
    pub targets: &'w [TargetNote],
    pub tables: &'w [Table],
    pub inputs: &'w [Input],
    pub context: &'w Context<'w>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Verdict {
    /// An earlier attempt of this very step finished it.
    Finished(Load),
    /// Every input was appended before. Says by whom.
    Duplicate(String),
    Begin {
        /// Indexes into the wish's inputs.
        inputs: Vec<usize>,
        /// Why each of the others is left out.
        skipped: Vec<String>,
        /// An unfinished load that this one takes the place of.
        instead_of: Option<Load>,
    },
    Resume {
        load: Load,
        /// For each of the load's inputs, the one that stands for it now. `None` if it is done, or never begun and gone.
        inputs: Vec<Option<usize>>,
    },
}

impl Verdict {
    /// The wish's inputs that are to be read, in order.
    pub fn inputs(&self) -> Vec<usize> {
        match self {
            Verdict::Begin { inputs, .. } => inputs.clone(),
            Verdict::Resume { inputs, .. } => inputs.iter().flatten().copied().collect(),
            Verdict::Finished(_) | Verdict::Duplicate(_) => Vec::new(),
        }
    }

    /// The open load that it concerns.
    fn load(&self) -> Option<&Load> {
        match self {
            Verdict::Begin { instead_of, .. } => instead_of.as_ref(),
            Verdict::Resume { load, .. } => Some(load),
            Verdict::Finished(_) | Verdict::Duplicate(_) => None,
        }
    }
}

impl Wish<'_> {
    /// Under the ledger's lock, acts on a verdict, and gives the load that this process then owns.
    /// `None` if the verdict no longer holds. The transaction may then commit: at most a fence was raised.
    pub fn carry_out(&self, verdict: &Verdict, ledger: &Ledger, database: &mut dyn Database) -> Result<Option<Load>> {
        let now = self.decide(ledger, database)?;
        let id = |verdict: &Verdict| verdict.load().map(|load| load.id.clone());
        if now.inputs() != verdict.inputs() || id(&now) != id(verdict) || discriminant(&now) != discriminant(verdict) {
            return Ok(None);
        }
        if let Some(seen) = now.load() {
            let taken = ledger.take_over(database, seen)?;
            if taken.state != LoadState::Open || taken.counts() != seen.counts() {
                return ledger.release(database, &seen.id).map(|()| None);
            }
        }
        let notes = now.inputs().into_iter().map(|index| self.inputs[index].note.clone());
        let (id, plan) = match now {
            Verdict::Resume { mut load, .. } => {
                let mark = &load.parts[0].checkpoint.mark;
                // A half-loaded file keeps the claim on what it was before it was fixed: those rows are in the table too.
                let unread =
                    load.plan.inputs.split_off(mark.input).into_iter().skip(usize::from(mark.position.records > 0));
                unread.into_iter().try_for_each(|old| ledger.release_claim(database, &load.id, &old.digest))?;
                load.plan.inputs.extend(notes);
                ledger.set_plan(database, &load.id, &load.plan)?;
                (load.id, load.plan)
            }
            _ => {
                now.load().map(|old| ledger.give_up(database, old)).transpose()?;
                let (business_date, label) = (self.context.business_date, self.context.label.clone());
                let plan = LoadPlan { targets: self.targets.to_vec(), inputs: notes.collect(), business_date, label };
                (ledger.insert(database, &plan, &[Mark::default()])?, plan)
            }
        };
        for input in plan.inputs.iter().filter(|input| input.has_records()) {
            self.appended_targets().try_for_each(|target| ledger.claim(database, target, &input.digest, &id))?;
        }
        ledger.load(database, &id)
    }

    pub fn decide(&self, ledger: &Ledger, database: &mut dyn Database) -> Result<Verdict> {
        let earlier = self.context.earlier_load.as_ref().map(|id| ledger.load(database, id)).transpose()?.flatten();
        if let Some(load) = earlier.filter(|load| load.state == LoadState::Finished && self.has_content_of(load)) {
            return Ok(Verdict::Finished(load));
        }
        let mut unfinished = ledger.unfinished_loads(database)?;
        unfinished
            .retain(|load| load.plan.targets.iter().any(|old| self.targets.iter().any(|new| new.name == old.name)));
        let (open, abandoned): (Vec<Load>, Vec<Load>) =
            unfinished.into_iter().partition(|load| load.state == LoadState::Open);

        let (fresh, skipped) = self.without_duplicates(ledger, database)?;
        let resembles = |load: &&Load| {
            fresh.iter().any(|&index| load.plan.inputs.iter().any(|old| old.resembles(&self.inputs[index].note)))
        };
        let same_load = open.iter().find(|load| self.has_content_of(load)).or_else(|| open.iter().find(resembles));
        if let Some(load) = same_load
            && let Some(inputs) = self.resumable(load, database).map_err(|fault| self.blame(load, fault))?
        {
            return Ok(Verdict::Resume { load: load.clone(), inputs });
        }
        if fresh.is_empty() {
            return Ok(Verdict::Duplicate(skipped.join("; ")));
        }
        for load in &abandoned {
            self.refuse_repeating(load, &fresh, database)?;
        }
        Ok(Verdict::Begin { inputs: fresh, skipped, instead_of: same_load.cloned() })
    }

    /// Tells the step which load stands in its way, so that abandoning the run reaches that load.
    fn blame(&self, load: &Load, fault: Fault) -> Fault {
        if load.refuse_if_live().is_err() {
            fault
        } else {
            self.context.observer.load_found(&load.id).err().unwrap_or(fault)
        }
    }

    fn has_content_of(&self, load: &Load) -> bool {
        let same =
            |old: &InputNote, new: &InputNote| old.digest == new.digest && (new.has_records() || old.name == new.name);
        load.plan.inputs.iter().any(|old| self.inputs.iter().any(|new| same(old, &new.note)))
    }

    fn appended_targets(&self) -> impl Iterator<Item = &str> {
        self.targets.iter().filter(|target| target.mode == Mode::Append).map(|target| target.name.as_str())
    }

    /// The inputs that were not appended before, and a word about each that was.
    fn without_duplicates(&self, ledger: &Ledger, database: &mut dyn Database) -> Result<(Vec<usize>, Vec<String>)> {
        let (mut fresh, mut skipped) = (Vec::new(), Vec::new());
        let mut seen = std::collections::HashMap::new();
        'inputs: for (index, Input { note, .. }) in self.inputs.iter().enumerate() {
            for target in
                self.appended_targets().filter(|_| note.has_records() && !self.context.choices.allow_duplicate)
            {
                let claimant = ledger.claimant(database, target, &note.digest)?;
                let twin = *seen.entry(&note.digest).or_insert(index);
                if let Some(load) = claimant.filter(|load| has_appended(load, &note.digest)) {
                    skipped.push(format!("{} was already appended to {target}, by {}", note.name, load.describe()));
                    continue 'inputs;
                } else if twin != index {
                    skipped.push(format!("{} has the same content as {}", note.name, self.inputs[twin].note.name));
                    continue 'inputs;
                }
            }
            fresh.push(index);
        }
        Ok((fresh, skipped))
    }

    /// The inputs with which `load` goes on, or `None` to start again in its place.
    fn resumable(&self, load: &Load, database: &mut dyn Database) -> Result<Option<Vec<Option<usize>>>> {
        load.refuse_if_live()?;
        let written = load.counts().written;
        let so_far = format!("{written} rows were already written by {}", load.describe());
        if self.context.choices.from_start {
            return self.refuse_doubling(&so_far, written, database).map(|()| None);
        }
        let obstacle = match self.inputs_for(load)? {
            _ if load.plan.targets != self.targets => "it writes other tables, or in another mode".to_owned(),
            Err(obstacle) => obstacle,
            Ok(_) if written > 0 && self.tables_are_empty(database)? => "the table is empty now".to_owned(),
            Ok(inputs) => return Ok(Some(inputs).filter(|_| load.counts().read > 0)),
        };
        if written == 0 {
            return Ok(None);
        }
        Err(Fault::blocked(format!("{so_far}, and it cannot go on: {obstacle}")).hint(
            "put back what changed and run this again; or remove those rows and add --from-start \
             (with --allow-duplicate unless the table is empty); or, if this is another file, abandon the run",
        ))
    }

    /// Starting again writes the committed rows a second time, unless they are gone or are only overwritten.
    fn refuse_doubling(&self, so_far: &str, written: u64, database: &mut dyn Database) -> Result<()> {
        let harmless = written == 0 || self.appended_targets().next().is_none();
        if harmless || self.context.choices.allow_duplicate || self.tables_are_empty(database)? {
            return Ok(());
        }
        Err(Fault::blocked(format!("{so_far}, and the table is not empty, so starting again could double them")).hint(
            "drop --from-start to go on from there; or remove those rows, and add --allow-duplicate if others remain",
        ))
    }

    /// An abandoned load's rows are still there, so neither its file nor a fixed copy may be loaded unasked.
    fn refuse_repeating(&self, load: &Load, fresh: &[usize], database: &mut dyn Database) -> Result<()> {
        let written = load.counts().written;
        if written == 0 || self.appended_targets().next().is_none() || self.context.choices.allow_duplicate {
            return Ok(());
        }
        for mark in load.parts.iter().map(|part| &part.checkpoint.mark).filter(|mark| mark.position.records > 0) {
            let old = &load.plan.inputs[mark.input];
            for input in fresh.iter().map(|&index| &self.inputs[index]).filter(|input| input.note.resembles(old)) {
                if !starts_the_same(input, old, mark)? {
                    continue;
                }
                let so_far = format!(
                    "{written} rows of {} were already written by the abandoned {}",
                    input.note.name,
                    load.describe()
                );
                if self.context.choices.from_start {
                    return self.refuse_doubling(&so_far, written, database);
                }
                let hint = "remove those rows and add --from-start (with --allow-duplicate unless the table is empty)";
                return Err(Fault::blocked(so_far).hint(hint));
            }
        }
        Ok(())
    }

    /// The inner error says what has changed.
    fn inputs_for(&self, load: &Load) -> Result<Result<Vec<Option<usize>>, String>> {
        let mut unused: Vec<usize> = (0..self.inputs.len()).collect();
        let mut found = vec![None; load.plan.inputs.len()];
        let likenesses: [fn(&InputNote, &InputNote) -> bool; 4] = [
            |old, new| old.digest == new.digest && old.name == new.name,
            |old, new| old.digest == new.digest,
            |old, new| old.name == new.name,
            InputNote::resembles,
        ];
        for (rank, alike) in likenesses.into_iter().enumerate() {
            for (index, old) in load.plan.inputs.iter().enumerate() {
                // Among many files, a shared first record is too weak a sign, unless this is the file that stopped the load.
                let may_be_renamed = load.plan.inputs.len() == 1 || rank < 3 || load.is_reading(index);
                if found[index].is_none() && may_be_renamed {
                    found[index] =
                        unused.iter().position(|&new| alike(old, &self.inputs[new].note)).map(|at| unused.remove(at));
                }
            }
        }
        let mark = &load.parts[0].checkpoint.mark;
        for (index, (old, found)) in load.plan.inputs.iter().zip(&mut found).enumerate().take(mark.input + 1) {
            let unchanged = match found.map(|new| &self.inputs[new]) {
                new if index < mark.input => {
                    found.take().is_none() || new.is_some_and(|new| new.note.digest == old.digest)
                }
                _ if mark.position.records == 0 => true,
                Some(new) => starts_the_same(new, old, mark)?,
                None => return Ok(Err(format!("{} is half loaded, and is not among the inputs", old.name))),
            };
            if !unchanged {
                let records = if index < mark.input {
                    "the records".to_owned()
                } else {
                    format!("the first {} records", mark.position.records)
                };
                return Ok(Err(format!("{records} of {} are committed, and their bytes have changed", old.name)));
            }
        }
        Ok(Ok(found))
    }

    fn tables_are_empty(&self, database: &mut dyn Database) -> Result<bool> {
        for table in self.tables.iter().filter(|table| table.exists) {
            if database.has_rows(table)? != Some(false) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Load {
    fn is_reading(&self, input: usize) -> bool {
        self.parts.iter().any(|part| part.checkpoint.mark.input == input)
    }
}

/// A load that stopped has still appended the files before the one that it stopped in.
fn has_appended(load: &Load, digest: &str) -> bool {
    let done = load.parts.iter().map(|part| part.checkpoint.mark.input).min().unwrap_or(0);
    load.state == LoadState::Finished || load.plan.inputs.iter().take(done).any(|input| input.digest == digest)
}

/// Whether the bytes before the mark are those that were committed.
pub(crate) fn starts_the_same(new: &Input, old: &InputNote, mark: &Mark) -> Result<bool> {
    // At the old end of the file, more bytes could have lengthened the last record.
    let may_differ_later = mark.position.offset < old.size;
    Ok(new.note.digest == old.digest
        || may_differ_later && new.content.prefix_digest(mark.position.offset)?.as_ref() == Some(&mark.prefix_digest))
}
