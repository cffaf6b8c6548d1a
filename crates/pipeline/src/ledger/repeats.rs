//! A file that has grown, was corrected or was saved another way is other content, and would still double rows.

use std::collections::HashMap;

use dayend_port::{Database, Mode};
use dayend_record::{Fault, Result};
use indexmap::IndexSet;

use super::samples::{MOST_COMPARED, Openings};
use super::settle::Wish;
use super::{Ledger, Load};
use crate::input::Input;

const IF_MEANT: &str = "if they are new records that only look alike, set `allow_grown: true`, or add --allow-duplicate \
                        for this once";

impl Wish<'_> {
    /// Refuses an input that has most of the records of an appended file, or of another input.
    pub(super) fn refuse_repeats(&self, inputs: &[&Input], ledger: &Ledger, database: &mut dyn Database) -> Result<()> {
        // Corrections repeat records that were rejected, and are limited by the number of those.
        let is_meant = self.step.allow_grown || self.context.choices.allow_duplicate || self.context.corrects.is_some();
        let at_risk =
            self.targets.iter().zip(self.keyed).filter(|&(target, &is_keyed)| target.mode == Mode::Append && !is_keyed);
        let at_risk: IndexSet<&str> = at_risk.flat_map(|(target, _)| target.names()).collect();
        if is_meant || at_risk.is_empty() {
            return Ok(());
        }
        for target in at_risk {
            self.refuse_appended(target, inputs, ledger, database)?;
        }
        refuse_near_copies(inputs)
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
            let digests: Vec<&str> = earlier.iter().map(|(load, place)| &*load.plan.inputs[*place].digest).collect();
            let sample_of = |at: usize| ledger.sample(database, earlier[at].0, earlier[at].1);
            if let Some((at, overlap)) = input.repeats_any(&digests, sample_of)? {
                let (load, place) = earlier[at];
                let message = format!(
                    "{} repeats {overlap} of the {} that was already appended to {target}, by {}",
                    input.note.name,
                    load.plan.inputs[place].name,
                    load.describe()
                );
                return Err(Fault::blocked(message).hint(format!(
                    "if it has grown or was corrected, load just the new records from a file of their own, or use \
                     `mode: upsert` with a key; if it is each day's snapshot, set `snapshot: true`; {IF_MEANT}"
                )));
            }
        }
        Ok(())
    }
}

/// Each is compared with those before and after it, since the longer of two may come first.
fn refuse_near_copies(inputs: &[&Input]) -> Result<()> {
    let mut listed: HashMap<i64, Vec<usize>> = HashMap::new();
    for (index, input) in inputs.iter().enumerate() {
        input.sampler.openings().into_iter().for_each(|opening| listed.entry(opening).or_default().push(index));
    }
    for (index, input) in inputs.iter().enumerate() {
        let alike = opening_most_like(index, input, &listed);
        let digests: Vec<&str> = alike.iter().map(|&other| &*inputs[other].note.digest).collect();
        if let Some((at, overlap)) = input.repeats_any(&digests, |at| inputs[alike[at]].read_sample())? {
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
