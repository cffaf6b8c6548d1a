//! A file that has grown, was corrected or was saved another way is other content, and would still double rows.

use std::collections::HashMap;

use dayend_port::Database;
use dayend_record::{Fault, Result};

use super::samples::{MOST_COMPARED, Openings};
use super::settle::Wish;
use super::{Ledger, Load};
use crate::input::Input;

const IF_MEANT: &str = "if those records are meant to go in again, as with a daily snapshot, set `allow_grown: true`, \
                        or add --allow-duplicate for this once";

impl Wish<'_> {
    /// Refuses an input that has most of the records of an appended file, or of another input.
    pub(super) fn refuse_repeats(&self, inputs: &[&Input], ledger: &Ledger, database: &mut dyn Database) -> Result<()> {
        // Corrections repeat records that were rejected, and are limited by the number of those.
        let is_meant = self.step.allow_grown || self.context.choices.allow_duplicate || self.context.corrects.is_some();
        if is_meant || self.appended_targets().next().is_none() {
            return Ok(());
        }
        for target in self.appended_targets() {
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
            let sample_of = |at: usize| ledger.sample(database, &earlier[at].0.id, earlier[at].1);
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
                     `mode: upsert` with a key; {IF_MEANT}"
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
        let mut shared_openings: HashMap<usize, usize> = HashMap::new();
        for files in input.sampler.possible_openings().iter().filter_map(|opening| listed.get(opening)) {
            // Where many open alike, a copy's name is most likely next to its original's.
            let near = files.iter().skip(files.partition_point(|&other| other < index).saturating_sub(1));
            for &other in near.filter(|&&other| other != index).take(MOST_COMPARED) {
                *shared_openings.entry(other).or_default() += 1;
            }
        }
        let mut alike: Vec<usize> = shared_openings.keys().copied().collect();
        alike.sort_by_key(|other| (usize::MAX - shared_openings[other], other.abs_diff(index), *other));
        alike.truncate(MOST_COMPARED);
        let digests: Vec<&str> = alike.iter().map(|&other| &*inputs[other].note.digest).collect();
        if let Some((at, overlap)) = input.repeats_any(&digests, |at| inputs[alike[at]].read_sample())? {
            let (name, other) = (&input.note.name, &inputs[alike[at]].note.name);
            return Err(Fault::blocked(format!("{name} repeats {overlap} of {other}, and both are among the inputs"))
                .hint(format!("nothing was loaded: take one of them away; {IF_MEANT}")));
        }
    }
    Ok(())
}
