//! A file that has grown, was corrected or was saved another way is other content, and would still double rows.

use std::collections::HashMap;

use dayend_port::{Database, Mode};
use dayend_record::{Fault, Result};
use indexmap::IndexSet;

use super::samples::{MOST_COMPARED, Openings};
use super::settle::{START_AGAIN, Wish};
use super::{Ledger, Load, LoadState};
use crate::input::{Enough, Input, Overlap};

pub(super) const IF_MEANT: &str =
    "if they are new records that only look alike, set `allow_grown: true`, or add --allow-duplicate for this once";

impl Wish<'_> {
    /// The tables that would take a record twice, unless that is meant.
    pub(super) fn at_risk(&self) -> IndexSet<&str> {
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
                return Err(repeats_appended(input, overlap, earlier[at], target).hint(format!(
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
pub(super) fn keys_of(files: &[(&Load, usize)]) -> Vec<String> {
    files.iter().map(|(load, place)| format!("{}/{place}", load.id)).collect()
}

fn repeats_appended(input: &Input, overlap: Overlap, (load, place): (&Load, usize), target: &str) -> Fault {
    let (name, other, by) = (&input.note.name, &load.plan.inputs[place].name, load.describe());
    Fault::blocked(format!("{name} repeats {overlap} of the {other} that was already appended to {target}, by {by}"))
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
