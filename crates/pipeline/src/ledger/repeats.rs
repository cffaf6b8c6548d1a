//! A file that has grown, was corrected or was saved another way is other content, and would still double rows.

use std::collections::HashMap;

use dayend_port::{Database, Mode};
use dayend_record::{Fault, Result};
use indexmap::IndexSet;

use super::samples::{MOST_COMPARED, Openings};
use super::settle::{Resumption, START_AGAIN, Wish};
use super::{Ledger, Load, LoadState};
use crate::input::{Enough, Input, Overlap, Sample};

/// A failed run's input is compared with this many of the files that were appended since.
const MOST_FILES_SINCE: usize = 100;
const IF_MEANT: &str = "if they are new records that only look alike, set `allow_grown: true`, or add --allow-duplicate \
                        for this once";

impl Wish<'_> {
    /// The tables that would take a record twice, unless that is meant.
    fn at_risk(&self) -> IndexSet<&str> {
        // Corrections repeat records that were rejected, and are limited by the number of those.
        let is_meant = self.step.allow_grown || self.context.choices.allow_duplicate || self.context.corrects.is_some();
        let appended = self.targets.iter().zip(self.keyed).filter(|(target, _)| target.mode == Mode::Append);
        appended.filter(|&(_, &is_keyed)| !is_keyed && !is_meant).flat_map(|(target, _)| target.names()).collect()
    }

    /// Refuses an input that has most of the records of an appended file, or of another input.
    pub(super) fn refuse_repeats(&self, inputs: &[&Input], ledger: &Ledger, database: &mut dyn Database) -> Result<()> {
        let at_risk = self.at_risk();
        for target in &at_risk {
            self.refuse_appended(target, inputs, ledger, database)?;
        }
        if at_risk.is_empty() { Ok(()) } else { refuse_near_copies(inputs) }
    }

    /// For a step that has failed on its input before and starts anew. It left `own`, if it got that far.
    pub(super) fn refuse_mended_since(
        &self,
        own: Option<&Load>,
        inputs: &[&Input],
        ledger: &Ledger,
        database: &mut dyn Database,
    ) -> Result<()> {
        let context = self.context;
        let has_tried = context.earlier_load.is_some() || context.load_before_rerun.is_some();
        if self.at_risk().is_empty() || !has_tried || own.is_some_and(|own| own.state == LoadState::Finished) {
            return Ok(());
        }
        let later = ledger.loads_since(database, context.run_began)?;
        self.refuse_parts_of(later, inputs, ledger, database)
    }

    /// For a half-done load that is to go on.
    pub(super) fn refuse_overtaken(
        &self,
        load: &Load,
        resumption: &Resumption,
        ledger: &Ledger,
        database: &mut dyn Database,
    ) -> Result<()> {
        if self.at_risk().is_empty() {
            return Ok(());
        }
        let mut later = ledger.loads_after(database, load)?;
        later.retain(|other| !load.plan.worker.as_ref().is_some_and(|worker| worker.is_of_the_run_of(other)));
        let inputs: Vec<&Input> = resumption.inputs.iter().flatten().map(|&index| &self.inputs()[index]).collect();
        self.refuse_parts_of(later, &inputs, ledger, database)
    }

    /// What another run has appended meanwhile may be an input with many records mended, or the rest of one. So here a
    /// small share of them is enough.
    fn refuse_parts_of(
        &self,
        mut loads: Vec<Load>,
        inputs: &[&Input],
        ledger: &Ledger,
        database: &mut dyn Database,
    ) -> Result<()> {
        let at_risk = self.at_risk();
        loads.retain(|load| {
            let is_others = !self.worker.is_of_the_run_of(load) && !self.context.has_had(&load.id);
            let shares_a_table = load.plan.targets.iter().any(|target| at_risk.contains(target.name.as_str()));
            is_others && shares_a_table && load.counts().written > 0 && self.may_repeat(load)
        });
        if loads.is_empty() || self.tables_are_empty(database)? {
            return Ok(());
        }
        let files = loads.iter().flat_map(|load| (0..load.plan.inputs.len()).map(move |place| (load, place)));
        let files: Vec<(&Load, usize)> = files.take(MOST_FILES_SINCE).collect();
        let (keys, mut samples) = (keys_of(&files), vec![None; files.len()]);
        let mut sample_of = |at: usize| match &mut samples[at] {
            Some(sample) => Ok(Sample::clone(sample)),
            unread => Ok(unread.insert(ledger.sample(database, files[at].0, files[at].1)?).clone()),
        };
        for input in inputs {
            if let Some((at, overlap)) = input.repeats_any(&keys, Enough::Some, &mut sample_of)? {
                let way_out = match inputs.len() {
                    1 => "abandon this run",
                    _ => "take this file away, abandon this run if the file is half loaded, and run this again",
                };
                let hint = format!("if that file is this one mended, or the rest of it, {way_out}; {IF_MEANT}");
                return Err(repeats_appended(input, overlap, files[at], "since this one was first tried").hint(hint));
            }
        }
        Ok(())
    }

    fn refuse_appended(
        &self,
        target: &str,
        inputs: &[&Input],
        ledger: &Ledger,
        database: &mut dyn Database,
    ) -> Result<()> {
        let mut loads: HashMap<String, Option<Load>> = HashMap::new();
        let mut openings = Openings::new(ledger, target);
        for input in inputs {
            let alike = openings.files_like(database, input)?;
            if loads.is_empty() && !alike.is_empty() && self.tables_are_empty(database)? {
                return Ok(());
            }
            for (id, _) in alike {
                if !loads.contains_key(id) {
                    loads.insert(id.clone(), ledger.load(database, id)?.filter(|load| load.counts().written > 0));
                }
            }
            let earlier: Vec<(&Load, usize)> =
                alike.iter().filter_map(|(id, place)| Some((loads[id].as_ref()?, *place))).collect();
            let sample_of = |at: usize| ledger.sample(database, earlier[at].0, earlier[at].1);
            if let Some((at, overlap)) = input.repeats_any(&keys_of(&earlier), Enough::Most, sample_of)? {
                let load = earlier[at].0;
                if load.state != LoadState::Finished {
                    return ledger.refuse_if_live(load).and(Err(repeats_unfinished(input, load, target)));
                }
                return Err(repeats_appended(input, overlap, earlier[at], &format!("to {target}")).hint(format!(
                    "if it was only sent again, there is nothing to load; if it has grown or was corrected, load just \
                     the new records from a file of their own, or use `mode: upsert` with a key; if it is each day's \
                     snapshot, set `snapshot: true`; {IF_MEANT}"
                )));
            }
        }
        Ok(())
    }
}

/// Not their digests: two loads of one content may have got through different parts of it.
fn keys_of(files: &[(&Load, usize)]) -> Vec<String> {
    files.iter().map(|(load, place)| format!("{}/{place}", load.id)).collect()
}

fn repeats_appended(input: &Input, overlap: Overlap, (load, place): (&Load, usize), how: &str) -> Fault {
    let (name, other, by) = (&input.note.name, &load.plan.inputs[place].name, load.describe());
    Fault::blocked(format!("{name} repeats {overlap} of the {other} that was already appended {how}, by {by}"))
}

fn repeats_unfinished(input: &Input, load: &Load, target: &str) -> Fault {
    let (name, written) = (&input.note.name, load.counts().written);
    let message = format!(
        "{written} rows were already written to {target} by the unfinished {}, and {name} repeats them",
        load.describe()
    );
    let first = if load.state == LoadState::Open { "abandon that run, " } else { "" };
    Fault::blocked(message).hint(format!("if it takes that file's place, {first}{START_AGAIN}; {IF_MEANT}"))
}

/// Each is compared with those before and after it, since the longer of two may come first.
fn refuse_near_copies(inputs: &[&Input]) -> Result<()> {
    let mut listed: HashMap<i64, Vec<usize>> = HashMap::new();
    for (index, input) in inputs.iter().enumerate() {
        input.sampler.openings().into_iter().for_each(|opening| listed.entry(opening).or_default().push(index));
    }
    for (index, input) in inputs.iter().enumerate() {
        let alike = opening_most_like(index, input, &listed);
        let digests: Vec<String> = alike.iter().map(|&other| inputs[other].note.digest.clone()).collect();
        if let Some((at, overlap)) = input.repeats_any(&digests, Enough::Most, |at| inputs[alike[at]].read_sample())? {
            let (name, other) = (&input.note.name, &inputs[alike[at]].note.name);
            return Err(Fault::blocked(format!("{name} repeats {overlap} of {other}, and both are among the inputs"))
                .hint(format!("nothing was loaded: take one of them away; {IF_MEANT}")));
        }
    }
    Ok(())
}

/// The few other inputs that the one at `index` is compared with. `listed` has those under each opening, in order.
fn opening_most_like(index: usize, input: &Input, listed: &HashMap<i64, Vec<usize>>) -> Vec<usize> {
    // An opening that few files have says most. Where many have it, a copy's name is most likely next to its
    // original's.
    let mut candidates = Vec::new();
    for files in input.sampler.possible_openings().iter().filter_map(|opening| listed.get(opening)) {
        let from_previous = files.partition_point(|&other| other < index).saturating_sub(1);
        let near = files[from_previous..].iter().filter(|&&other| other != index).take(MOST_COMPARED);
        candidates.extend(near.map(|&other| (files.len(), other.abs_diff(index), other)));
    }
    candidates.sort_unstable();
    let distinct: IndexSet<usize> = candidates.into_iter().map(|(.., other)| other).collect();
    distinct.into_iter().take(MOST_COMPARED).collect()
}
