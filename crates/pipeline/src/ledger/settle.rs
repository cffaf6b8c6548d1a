//! Decides what running a load a second time means: go on, start anew, do nothing, or ask a person.

use std::collections::{BTreeSet, HashMap};
use std::mem::discriminant;

use dayend_port::{Database, Mode, Table};
use dayend_project::Step;
use dayend_record::{Fault, Result};

use super::claims::Claims;
use super::{Ledger, Load, LoadPlan, LoadState, Reach, TargetNote, Worker, posting};
use crate::Context;
use crate::input::{Input, InputNote};
use crate::partition::{Mark, Split};
use crate::reading::Reading;

/// With neither, the files that the earlier load got through would be left out.
pub(super) const START_AGAIN: &str =
    "remove those rows, and add --from-start if the table is then empty, or else --allow-duplicate";

/// The load that a step would like to make.
pub(crate) struct Wish<'w> {
    pub targets: &'w [TargetNote],
    /// `None` for an output that runs statements.
    pub tables: &'w [Option<Table>],
    /// For each output, whether its table's own key refuses a record that comes again.
    pub keyed: &'w [bool],
    pub reading: &'w Reading,
    pub reads_query: bool,
    pub step: &'w Step,
    pub context: &'w Context<'w>,
    pub worker: &'w Worker,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Verdict {
    /// An earlier attempt of this very step finished it.
    Finished(Load),
    /// Every input was appended before. Says by whom.
    Duplicate(String),
    Begin {
        /// Indexes into the reading's inputs.
        inputs: Vec<usize>,
        /// Why each of the others is left out.
        skipped: Vec<String>,
        /// An unfinished load that this one takes the place of.
        instead_of: Option<Load>,
    },
    Resume(Load, Resumption),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Resumption {
    /// For each of the load's inputs, the one that stands for it now. `None` if it is done, or never begun and gone.
    pub inputs: Vec<Option<usize>>,
    /// The inputs that are neither in the load nor appended before. They wait for the next run.
    pub left_out: Vec<usize>,
    /// The split and each partition's mark, where an edit has moved them.
    pub(super) moved: Option<(Split, Vec<Mark>)>,
}

impl Resumption {
    /// The load's inputs that are not done, and have none to stand for them.
    pub fn dropped_from<'l>(&self, load: &'l Load) -> impl Iterator<Item = &'l InputNote> {
        let is_dropped = |(index, old): &(usize, &InputNote)| {
            self.inputs[*index].is_none() && load.reach(*index) != Reach::Done && old.has_records()
        };
        load.plan.inputs.iter().enumerate().filter(is_dropped).map(|(_, old)| old)
    }
}

impl Verdict {
    /// For each input of the load that results, its index in the reading.
    pub fn inputs(&self) -> Vec<Option<usize>> {
        match self {
            Verdict::Begin { inputs, .. } => inputs.iter().copied().map(Some).collect(),
            Verdict::Resume(_, resumption) => resumption.inputs.clone(),
            Verdict::Finished(_) | Verdict::Duplicate(_) => Vec::new(),
        }
    }

    /// The open load that it concerns.
    pub fn load(&self) -> Option<&Load> {
        match self {
            Verdict::Begin { instead_of, .. } => instead_of.as_ref(),
            Verdict::Resume(load, _) => Some(load),
            Verdict::Finished(_) | Verdict::Duplicate(_) => None,
        }
    }
}

impl Wish<'_> {
    pub(super) fn inputs(&self) -> &[Input] {
        &self.reading.inputs
    }

    /// Under the ledger's lock, acts on a verdict, and gives the load that this process then owns. A new one is split
    /// by `split`. `None` if the verdict no longer holds; the transaction may then commit, as at most a fence was
    /// raised.
    pub fn carry_out(
        &self,
        verdict: &Verdict,
        split: &Split,
        ledger: &Ledger,
        database: &mut dyn Database,
    ) -> Result<Option<Load>> {
        let now = self.decide(ledger, database)?;
        let (inputs, id) = (now.inputs(), |verdict: &Verdict| verdict.load().map(|load| load.id.clone()));
        if inputs != verdict.inputs() || id(&now) != id(verdict) || discriminant(&now) != discriminant(verdict) {
            return Ok(None);
        }
        if let Some(seen) = now.load() {
            let taken = ledger.take_over(database, seen)?;
            if taken.state != LoadState::Open || taken.counts() != seen.counts() {
                return ledger.release(database, &seen.id).map(|()| None);
            }
        }
        let unlisted = self.unlisted(&now);
        let id = match now {
            Verdict::Resume(load, resumption) => self.update(load, resumption, ledger, database)?,
            _ => {
                now.load().map(|old| ledger.give_up(database, old)).transpose()?;
                let plan = LoadPlan {
                    targets: self.targets.to_vec(),
                    inputs: inputs.iter().flatten().map(|&index| self.inputs()[index].note.clone()).collect(),
                    split: split.clone(),
                    business_date: self.context.business_date,
                    label: self.context.label.clone(),
                    worker: Some(self.worker.clone()),
                    spread: None,
                };
                ledger.insert(database, &plan)?
            }
        };
        let mut claims = Claims::new(ledger);
        for note in inputs.iter().flatten().map(|&index| &self.inputs()[index].note).filter(|note| note.has_records()) {
            for target in self.appended_targets() {
                for content in self.claims_of(note) {
                    claims.claim(database, target, &content, &id)?;
                }
            }
        }
        for target in self.appended_targets().collect::<BTreeSet<_>>() {
            ledger.add_openings(database, target, &id, &unlisted)?;
        }
        ledger.load(database, &id)
    }

    /// The inputs that are new to the load, each with its place there.
    fn unlisted(&self, verdict: &Verdict) -> Vec<(usize, &Input)> {
        let inputs = verdict.inputs().into_iter().enumerate();
        let is_new = |(place, input): &(usize, &Input)| match verdict {
            Verdict::Resume(load, _) => load.plan.inputs[*place].digest != input.note.digest,
            _ => true,
        };
        inputs.filter_map(|(place, index)| Some((place, &self.inputs()[index?]))).filter(is_new).collect()
    }

    /// Records which content the load goes on with.
    fn update(
        &self,
        load: Load,
        resumption: Resumption,
        ledger: &Ledger,
        database: &mut dyn Database,
    ) -> Result<String> {
        let mut plan =
            LoadPlan { targets: self.targets.to_vec(), worker: Some(self.worker.clone()), ..load.plan.clone() };
        for (index, now) in resumption.inputs.iter().enumerate().filter(|(index, _)| load.reach(*index) != Reach::Done)
        {
            // A half-loaded file keeps the claim on what it was before it was fixed: those rows are in the table too.
            if load.reach(index) == Reach::Untouched {
                for content in self.claims_of(&plan.inputs[index]) {
                    ledger.release_claim(database, &load, &content)?;
                }
            }
            plan.inputs[index] = now.map_or_else(InputNote::default, |now| self.inputs()[now].note.clone());
            if plan.inputs[index].digest != load.plan.inputs[index].digest {
                ledger.drop_openings(database, &load.id, index)?;
            }
        }
        if let Some((split, marks)) = resumption.moved {
            plan.split = split;
            marks.iter().enumerate().try_for_each(|(part, mark)| ledger.move_mark(database, &load.id, part, mark))?;
        }
        ledger.set_plan(database, &load.id, &plan).map(|()| load.id)
    }

    pub fn decide(&self, ledger: &Ledger, database: &mut dyn Database) -> Result<Verdict> {
        let earlier = self.context.earlier_load.as_ref().map(|id| ledger.load(database, id)).transpose()?.flatten();
        let before_rerun =
            self.context.load_before_rerun.as_ref().map(|id| ledger.load(database, id)).transpose()?.flatten();
        let is_finished = |load: &Load| load.state == LoadState::Finished && self.may_repeat(load);
        let is_done = |load: &&Load| {
            is_finished(load) && self.has_content_of(load) && (self.rival_of(load).is_none() || self.is_all_in(load))
        };
        // Without its spool a query gives another snapshot, which must not be loaded on top of the first.
        let ends_the_step = |load: &&Load| is_done(load) || self.reads_query && is_finished(load);
        if let Some(load) = earlier.as_ref().filter(ends_the_step).filter(|_| !self.context.choices.from_start) {
            return Ok(Verdict::Finished(load.clone()));
        }
        let mut unfinished = ledger.unfinished_loads(database)?;
        unfinished.retain(|load| load.plan.targets.iter().any(|old| self.targets.iter().any(|new| new.is(old))));
        let (open, abandoned): (Vec<Load>, Vec<Load>) =
            unfinished.into_iter().partition(|load| load.state == LoadState::Open);

        let (fresh, skipped) = self.without_duplicates(ledger, database)?;
        let resembles = |load: &&Load| {
            fresh.iter().any(|&new| load.plan.inputs.iter().any(|old| old.resembles(&self.inputs()[new].note)))
        };
        // Whatever has been edited since, the step's own half-done load must not be left behind unseen.
        let own =
            earlier.iter().chain(&before_rerun).find(|load| load.state == LoadState::Open && load.counts().written > 0);
        let same_load =
            own.or(open.iter().find(|load| self.has_content_of(load))).or_else(|| open.iter().find(resembles));
        if let Some(load) = same_load {
            ledger.refuse_if_live(load)?;
            // So that abandoning this run reaches the load that stands in its way, unless that is another date's.
            let blame = |fault| match self.may_repeat(load) {
                true => self.context.met_load(&load.id).err().unwrap_or(fault),
                false => fault,
            };
            if let Some(resumption) = self.resumable(load, &fresh, database).map_err(blame)? {
                self.refuse_overtaken(load, &resumption, ledger, database).map_err(blame)?;
                return Ok(Verdict::Resume(load.clone(), resumption));
            }
        }
        if fresh.is_empty() {
            if let Some(load) = before_rerun.as_ref().filter(is_done) {
                self.context.note("this step has appended its input already; only --allow-duplicate appends it again");
                return Ok(Verdict::Finished(load.clone()));
            }
            return Ok(Verdict::Duplicate(skipped.join("; ")));
        }
        let fresh_inputs: Vec<&Input> = fresh.iter().map(|&new| &self.inputs()[new]).collect();
        self.refuse_mended_since(earlier.as_ref().or(before_rerun.as_ref()), &fresh_inputs, ledger, database)?;
        let own_finished =
            before_rerun.iter().filter(|load| load.state == LoadState::Finished && self.may_share_a_target_with(load));
        for load in abandoned.iter().chain(own_finished).filter(|load| self.may_repeat(load)) {
            self.refuse_repeating(load, &fresh, database)?;
        }
        if self.tables.iter().any(Option::is_none) && !self.context.choices.allow_duplicate {
            let notes: Vec<&InputNote> = fresh_inputs.iter().map(|input| &input.note).collect();
            posting::refuse_if_renamed(&notes, ledger, database, self.context)?;
        }
        self.refuse_second_snapshot(&fresh, ledger, database)?;
        self.refuse_repeats(&fresh_inputs, ledger, database)?;
        Ok(Verdict::Begin { inputs: fresh, skipped, instead_of: same_load.cloned() })
    }

    fn has_content_of(&self, load: &Load) -> bool {
        let same =
            |old: &InputNote, new: &InputNote| old.digest == new.digest && (new.has_records() || old.name == new.name);
        load.plan.inputs.iter().any(|old| self.inputs().iter().any(|new| same(old, &new.note)))
    }

    /// Statements may write anywhere.
    fn may_share_a_target_with(&self, load: &Load) -> bool {
        self.tables.iter().any(Option::is_none)
            || self.appended_targets().any(|name| load.plan.targets.iter().any(|old| old.name == name))
    }

    pub(super) fn appended_targets(&self) -> impl Iterator<Item = &str> {
        self.targets.iter().filter(|target| target.mode == Mode::Append).flat_map(TargetNote::names)
    }

    /// The inputs that were not appended before, and a word about each that was.
    fn without_duplicates(&self, ledger: &Ledger, database: &mut dyn Database) -> Result<(Vec<usize>, Vec<String>)> {
        let (mut fresh, mut skipped, mut seen) = (Vec::new(), Vec::new(), HashMap::new());
        let mut claims = Claims::new(ledger);
        'inputs: for (index, Input { note, .. }) in self.inputs().iter().enumerate() {
            for target in
                self.appended_targets().filter(|_| note.has_records() && !self.context.choices.allow_duplicate)
            {
                let twin = *seen.entry(&note.digest).or_insert(index);
                for content in self.claimed_as(&note.digest) {
                    let claimant = claims.claimant(database, target, &content)?;
                    if let Some(load) = claimant.filter(|it| self.may_repeat(it) && self.has_appended(it, &note.digest))
                    {
                        self.refuse_other_item(load, &note.name)?;
                        skipped.push(format!("{} was already appended to {target}, by {}", note.name, load.describe()));
                        continue 'inputs;
                    }
                }
                if twin != index {
                    skipped.push(format!("{} has the same content as {}", note.name, self.inputs()[twin].note.name));
                    continue 'inputs;
                }
            }
            fresh.push(index);
        }
        Ok((fresh, skipped))
    }

    /// A load that stopped has still appended the files that it got through, unless a person is starting it again.
    /// One whose records were all rejected has appended nothing.
    pub(super) fn has_appended(&self, load: &Load, digest: &str) -> bool {
        let got_through =
            |(index, input): (usize, &InputNote)| input.digest == digest && load.reach(index) == Reach::Done;
        match load.state {
            LoadState::Finished => load.counts().written > 0 || load.counts().rejected == 0,
            LoadState::Open | LoadState::Abandoned => {
                !self.context.choices.from_start && load.plan.inputs.iter().enumerate().any(got_through)
            }
        }
    }

    /// The rows of a load that was abandoned, or is being rerun, are still there, so neither its file nor a fixed copy
    /// may be loaded unasked.
    fn refuse_repeating(&self, load: &Load, fresh: &[usize], database: &mut dyn Database) -> Result<()> {
        let written = load.counts().written;
        if written == 0
            || self.appended_targets().next().is_none()
            || self.context.choices.allow_duplicate
            || self.tables_are_empty(database)?
        {
            return Ok(());
        }
        // Its records may all have changed since, and still stand for the same things.
        let is_taken_again = self.context.has_had(&load.id)
            || (self.step.snapshot || self.reads_query) && load.plan.business_date == self.context.business_date;
        for (index, old) in load.plan.inputs.iter().enumerate() {
            for new in fresh.iter().map(|&new| &self.inputs()[new]) {
                let repeats = match load.reach(index) {
                    Reach::Untouched => false,
                    _ if is_taken_again && old.name == new.note.name => true,
                    _ if load.state == LoadState::Finished => {
                        old.name == new.note.name
                            || old.first_records.iter().any(|it| new.note.first_records.contains(it))
                    }
                    Reach::UpTo(mark) => old.opens_like(&new.note, mark.position.records),
                    Reach::Scattered | Reach::Done => old.opens_like(&new.note, u64::MAX),
                };
                if repeats {
                    let which = if load.state == LoadState::Abandoned { "abandoned" } else { "earlier" };
                    let message = format!(
                        "{written} rows were already written by the {which} {}, and {} repeats them",
                        load.describe(),
                        new.note.name
                    );
                    return Err(Fault::blocked(message).hint(START_AGAIN));
                }
            }
        }
        Ok(())
    }

    pub(super) fn tables_are_empty(&self, database: &mut dyn Database) -> Result<bool> {
        for table in self.tables {
            if table.as_ref().map(|table| database.has_rows(table)).transpose()?.flatten() != Some(false) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
