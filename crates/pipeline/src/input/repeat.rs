//! Whether a file holds most of another's records, of which only a sample is left.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::atomic::Ordering;

use dayend_port::{Position, Source, each_batch};
use dayend_record::{FaultKind, Result, Row, locked};

use super::Input;
use super::sample::{RecordHasher, Sample, Specimen};

/// Fewer specimens than this say too little of a file that ends early.
const FEWEST_OF_A_PART: usize = 4;
/// Records of a few values are in the same places by chance, and it must be less likely than this that all are.
const LIKELIEST_CHANCE: f64 = 0.001;
const MOST: f64 = 0.75;

/// How many of another file's records make a repeat.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Enough {
    /// In their places.
    Most,
    /// A few in their places, or most in any order, and one at least after the records that are loaded already.
    Some { loaded: u64 },
}

/// How many of the other file's records this one has.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Overlap {
    shared: u64,
    records: u64,
    is_exact: bool,
}

impl fmt::Display for Overlap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Overlap { shared, records, is_exact } = *self;
        match is_exact {
            // Its load has not come to its end.
            false if records == 0 => write!(f, "records"),
            true if records == 1 => write!(f, "the one record"),
            true if shared == records => write!(f, "all {records} records"),
            true => write!(f, "{shared} of the {records} records"),
            false if shared == records => write!(f, "all or nearly all of the {records} records"),
            false => write!(f, "about {shared} of the {records} records"),
        }
    }
}

/// Where one sampled hash occurs in this file.
#[derive(Default)]
struct Sightings {
    count: u64,
    last: u64,
}

/// What one reading of this file shows of some samples.
struct Search {
    sightings: HashMap<u64, Sightings>,
    /// The specimens that were not met in their own places.
    displaced: HashSet<Specimen>,
    records: u64,
    last_record: u64,
}

impl Search {
    fn new<'s>(samples: impl Iterator<Item = &'s Sample>) -> Search {
        let displaced: HashSet<Specimen> = samples.flat_map(|sample| &sample.specimens).copied().collect();
        let sightings = displaced.iter().map(|(_, hash)| (*hash, Sightings::default())).collect();
        Search { sightings, displaced, records: 0, last_record: 0 }
    }

    fn meet(&mut self, record: u64, hash: u64) {
        (self.records, self.last_record) = (self.records + 1, record);
        if let Some(seen) = self.sightings.get_mut(&hash) {
            *seen = Sightings { count: seen.count + 1, last: record };
            self.displaced.remove(&(record, hash));
        }
    }

    /// How far it has moved. A record that this file has several times may be any of them, and says nothing.
    fn shift_of(&self, specimen: &Specimen) -> Option<i64> {
        let seen = &self.sightings[&specimen.1];
        match self.displaced.contains(specimen) {
            true => (seen.count == 1).then(|| seen.last as i64 - specimen.0 as i64),
            false => Some(0),
        }
    }

    /// How likely another record of this file is to have the same values.
    fn chance_of(&self, specimen: &Specimen) -> f64 {
        self.sightings[&specimen.1].count.saturating_sub(1) as f64 / self.records.max(1) as f64
    }

    /// How many of these are in their places, if that is enough of those that chance would not put there. A
    /// record that has moved as far as its neighbour still is: some were added or taken out above them.
    fn enough_in_place(&self, specimens: &[Specimen], enough: Enough) -> Option<u64> {
        let (met, shifts): (Vec<&Specimen>, Vec<i64>) =
            specimens.iter().filter_map(|specimen| Some((specimen, self.shift_of(specimen)?))).unzip();
        let is_in_place = |&(at, shift): &(usize, &i64)| {
            *shift == 0 || shifts[..at].last() == Some(shift) || shifts.get(at + 1) == Some(shift)
        };
        let chances: Vec<f64> =
            shifts.iter().enumerate().filter(is_in_place).map(|(at, _)| self.chance_of(met[at])).collect();
        let by_chance: f64 = specimens.iter().map(|specimen| self.chance_of(specimen)).sum();
        let share = if enough == Enough::Most { MOST } else { 0.125 };
        let is_enough = chances.len() as f64 - by_chance >= share * (specimens.len() as f64 - by_chance);
        (is_enough && chances.iter().product::<f64>() < LIKELIEST_CHANCE).then_some(chances.len() as u64)
    }

    /// How many of these are here just once, in any order, if most are. Chance gives under two fifths.
    fn most_anywhere(&self, specimens: &[Specimen]) -> Option<u64> {
        let found = specimens.iter().filter(|(_, hash)| self.sightings[hash].count == 1).count();
        (found as f64 >= MOST * specimens.len() as f64).then_some(found as u64)
    }

    /// `None` unless this file has enough of the sampled one, or of that one's beginning.
    fn overlap_with(&self, sample: &Sample, enough: Enough) -> Option<Overlap> {
        let is_past = |loaded| sample.specimens.iter().any(|(_, hash)| self.sightings[hash].last > loaded);
        if matches!(enough, Enough::Some { loaded } if !is_past(loaded)) {
            return None;
        }
        let mut specimens = sample.specimens.clone();
        specimens.sort_unstable();
        let beginning = &specimens[..specimens.partition_point(|(record, _)| *record <= self.last_record)];
        let is_cut_off = beginning.len() >= FEWEST_OF_A_PART;
        let has_every_record = sample.is_exhaustive() && specimens.iter().all(|it| !self.displaced.contains(it));
        let whole =
            if has_every_record { Some(specimens.len() as u64) } else { self.enough_in_place(&specimens, enough) };
        let found = whole
            .or_else(|| self.most_anywhere(&specimens).filter(|_| enough != Enough::Most))
            .filter(|&found| found > 0)
            .or_else(|| self.enough_in_place(beginning, enough).filter(|_| is_cut_off))?;
        let (sampled, is_exact) = ((specimens.len() + sample.left_out) as u64, sample.is_exhaustive());
        let records = if is_exact { sampled } else { sample.records };
        Some(Overlap { shared: records * found / sampled, records, is_exact })
    }
}

impl Input {
    /// Which of the other files this one repeats, given a key for each and a way to its sample. It is read once
    /// for them all, and not again for the same ones.
    pub fn repeats_any(
        &self,
        keys: &[String],
        enough: Enough,
        mut sample_of: impl FnMut(usize) -> Result<Sample>,
    ) -> Result<Option<(usize, Overlap)>> {
        let mut known = locked(&self.overlaps);
        let keys: Vec<(String, Enough)> = keys.iter().map(|key| (key.clone(), enough)).collect();
        let new = (0..keys.len()).filter(|&at| !known.contains_key(&keys[at]));
        let new: Vec<(usize, Sample)> = new.map(|at| Ok((at, sample_of(at)?))).collect::<Result<_>>()?;
        if !new.is_empty() {
            let mut search = Search::new(new.iter().map(|(_, sample)| sample));
            let mut hasher = RecordHasher::new(self.layout.schema());
            self.each_counted_record(|row| search.meet(row.origin.record, hasher.hash(row)))?;
            known.extend(new.iter().map(|(at, sample)| (keys[*at].clone(), search.overlap_with(sample, enough))));
        }
        Ok(keys.iter().enumerate().find_map(|(at, key)| Some((at, known[key]?))))
    }

    /// For a file that is not loaded yet.
    pub fn read_sample(&self) -> Result<Sample> {
        if !self.is_sampled.swap(true, Ordering::Relaxed) {
            let mut source = self.open(&Position::default())?;
            up_to_a_fault(each_batch(&mut source, self.width(), |_| Ok(())))?;
            self.sampler.see_end(source.position().records);
        }
        Ok(self.sampler.taken_of(1..=u64::MAX))
    }

    fn each_counted_record(&self, mut visit: impl FnMut(&Row)) -> Result<()> {
        up_to_a_fault(each_batch(&mut *self.layout.open(None)?, self.layout.schema().len(), |batch| {
            batch.rows.iter().filter(|row| self.sampler.counts(row)).for_each(&mut visit);
            Ok(())
        }))
    }
}

/// A fault in the content is the load's to meet, after the records before it.
fn up_to_a_fault(read: Result<()>) -> Result<()> {
    read.or_else(|fault| if fault.kind == FaultKind::Failed { Ok(()) } else { Err(fault) })
}
