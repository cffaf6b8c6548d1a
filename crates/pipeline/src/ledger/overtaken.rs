//! While a load lay failed or stopped, another run may have done its work from another file.

use dayend_port::{Database, Mode};
use dayend_record::{Fault, Result};

use super::repeats::{IF_MEANT, keys_of};
use super::settle::{Resumption, Wish};
use super::{Ledger, Load, LoadState, Reach};
use crate::input::{Enough, Input, Overlap, Sample};

/// An input is compared with this many of the files that were appended since.
const MOST_FILES_SINCE: usize = 100;

impl Wish<'_> {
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
        let mut later = ledger.loads_since(database, context.run_began)?;
        later.retain(|load| !self.worker.is_of_the_run_of(load));
        self.refuse_parts_of(later, &Vec::from_iter(inputs.iter().map(|&input| (input, 0))), ledger, database)
    }

    /// For a half-done load that is to go on.
    pub(super) fn refuse_overtaken(
        &self,
        load: &Load,
        resumption: &Resumption,
        ledger: &Ledger,
        database: &mut dyn Database,
    ) -> Result<()> {
        let mut later = ledger.loads_after(database, load)?;
        refuse_replaced(load, &later)?;
        later.retain(|other| !load.plan.worker.as_ref().is_some_and(|worker| worker.is_of_the_run_of(other)));
        let loaded = |place| if let Reach::UpTo(mark) = load.reach(place) { mark.position.records } else { 0 };
        let inputs = resumption.inputs.iter().enumerate();
        let inputs = inputs.filter_map(|(place, &index)| Some((&self.inputs()[index?], loaded(place))));
        self.refuse_parts_of(later, &Vec::from_iter(inputs), ledger, database)
    }

    /// What was appended meanwhile may be an input with many records mended, or a part of one. So here a small share
    /// of them is enough. Each input comes with the number of its first records that are loaded.
    fn refuse_parts_of(
        &self,
        mut loads: Vec<Load>,
        inputs: &[(&Input, u64)],
        ledger: &Ledger,
        database: &mut dyn Database,
    ) -> Result<()> {
        let at_risk = self.at_risk();
        loads.retain(|load| {
            let shares_a_table = load.plan.targets.iter().any(|target| at_risk.contains(target.name.as_str()));
            shares_a_table && load.counts().written > 0 && self.may_repeat(load) && !self.context.has_had(&load.id)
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
        for &(input, loaded) in inputs {
            if let Some((at, overlap)) = input.repeats_any(&keys, Enough::Some { loaded }, &mut sample_of)? {
                return Err(repeats_later(input, overlap, files[at], inputs.len() > 1));
            }
        }
        Ok(())
    }
}

/// The committed rows are gone then, and the rest may be there.
fn refuse_replaced(load: &Load, later: &[Load]) -> Result<()> {
    let written = load.counts().written;
    if written == 0 {
        return Ok(());
    }
    for other in later.iter().filter(|other| other.state == LoadState::Finished) {
        let mut replaced = other.plan.targets.iter().filter(|target| target.mode == Mode::Replace);
        if let Some(target) = replaced.find(|target| load.plan.targets.iter().any(|own| own.is(target))) {
            let (own, table, by) = (load.describe(), &target.name, other.describe());
            let message = format!("{own} cannot go on: its {written} rows went when {table} was replaced, by {by}");
            return Err(Fault::blocked(message).hint(
                "if the table is as it should be, abandon this run; or remove any of this input's records that it has, \
                 and add --from-start and --allow-duplicate",
            ));
        }
    }
    Ok(())
}

fn repeats_later(input: &Input, overlap: Overlap, (load, place): (&Load, usize), is_one_of_many: bool) -> Fault {
    let (name, other, by) = (&input.note.name, &load.plan.inputs[place].name, load.describe());
    let unfinished = if load.state == LoadState::Finished { "" } else { "the unfinished " };
    let way_out = match is_one_of_many {
        true => "take this file away, abandon this run if the file is half loaded, and run this again",
        false => "abandon this run",
    };
    let message = format!("{name} repeats {overlap} of the {other} that has been appended since, by {unfinished}{by}");
    Fault::blocked(message).hint(format!(
        "if that load wrote all that was left of this file, {way_out}; if only some of it, take those records out of \
         the part that is not loaded; {IF_MEANT}"
    ))
}
