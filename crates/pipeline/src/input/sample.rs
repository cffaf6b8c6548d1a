//! The little that is kept of a file's records, to know them again however they are saved. The hashes here, and the
//! choice of places, are part of the ledger's format.

use std::ops::RangeInclusive;
use std::sync::{Mutex, MutexGuard};

use dayend_record::{Row, Schema, Type, Value, locked, names};
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::hash::chain;

/// How many records at the head of a file it is looked up by.
pub(super) const HEAD_RECORDS: usize = 32;
/// Where the pairs start that a file is listed under. They are far apart, so that a few corrections spare one.
const LISTED_PAIRS: [usize; 5] = [0, 2, 6, 14, 30];
/// With fewer records, a repeat has them all.
const FEW_RECORDS: usize = 4;
const SAMPLED_RECORDS: usize = 64;

/// A record's number in its file, and the hash of its values.
pub(super) type Specimen = (u64, u64);

/// The records whose numbers [`rank`] lowest. So the samples of a file's parts add up to that of the whole, however it
/// was cut by chunks, resumes and partitions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sample {
    /// By rank.
    pub(super) specimens: Vec<Specimen>,
    /// In the whole file, once its end was seen.
    pub(super) records: u64,
    /// How many specimens were [left out](Self::leave_out).
    #[serde(skip)]
    pub(super) left_out: usize,
}

/// Multiples of the golden ratio: the lowest are spread evenly over any number of records, in no short period.
fn rank(record: u64) -> u64 {
    record.wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

impl Sample {
    pub fn is_empty(&self) -> bool {
        self.specimens.is_empty()
    }

    /// Whether every record was sampled.
    pub(super) fn is_exhaustive(&self) -> bool {
        self.specimens.len() + self.left_out < SAMPLED_RECORDS
    }

    pub fn record_numbers(&self) -> impl Iterator<Item = u64> {
        self.specimens.iter().map(|(record, _)| *record)
    }

    /// Records that were rejected cannot be doubled. If that is all of a long file's sample, it stays: some of the
    /// others were written.
    pub fn leave_out(&mut self, rejected: &[u64]) {
        let mut written = self.specimens.clone();
        written.retain(|(record, _)| !rejected.contains(record));
        if !written.is_empty() || self.is_exhaustive() {
            self.left_out += self.specimens.len() - written.len();
            self.specimens = written;
        }
    }

    pub fn merge(&mut self, other: &Sample) {
        other.specimens.iter().for_each(|&(record, hash)| self.offer(record, || hash));
        self.records = self.records.max(other.records);
    }

    #[inline]
    fn offer(&mut self, record: u64, hash: impl FnOnce() -> u64) {
        if self.specimens.get(SAMPLED_RECORDS - 1).is_some_and(|last| rank(last.0) < rank(record)) {
            return;
        }
        if let Err(at) = self.specimens.binary_search_by_key(&rank(record), |it| rank(it.0)) {
            self.specimens.truncate(SAMPLED_RECORDS - 1);
            self.specimens.insert(at, (record, hash()));
        }
    }
}

/// Takes an input's sample from whatever reads it.
pub(crate) struct Sampler {
    /// The type and hash of each of the first records that decode.
    head: Vec<(usize, u64)>,
    /// Which record types count. Headers and trailers that reach no table do not, and none does until it is begun.
    counted_types: Vec<bool>,
    /// Goes into each opening, so that a snapshot finds only those of its own date.
    seed: u64,
    sample: Mutex<Sample>,
}

impl Sampler {
    pub(super) fn new(schema: &Schema, head: &[Row]) -> Sampler {
        let mut hasher = RecordHasher::new(schema);
        let head = head.iter().filter(|row| row.is_live()).map(|row| (row.record_type, hasher.hash(row))).collect();
        Sampler { head, counted_types: Vec::new(), seed: 0, sample: Mutex::default() }
    }

    pub fn begin(&mut self, written_types: &[bool], snapshot_of: Option<Date>) {
        self.seed = snapshot_of.map_or(0, |date| chain(0, date.to_string().as_bytes()));
        self.counted_types = written_types.to_vec();
    }

    pub fn is_begun(&self) -> bool {
        !self.counted_types.is_empty()
    }

    pub(super) fn counts(&self, row: &Row) -> bool {
        row.is_live() && self.counted_types.get(row.record_type) == Some(&true)
    }

    fn sample(&self) -> MutexGuard<'_, Sample> {
        locked(&self.sample)
    }

    pub(super) fn see(&self, rows: &[Row], hasher: &mut RecordHasher) {
        let mut sample = self.sample();
        rows.iter().filter(|row| self.counts(row)).for_each(|row| sample.offer(row.origin.record, || hasher.hash(row)));
    }

    pub(super) fn see_end(&self, records: u64) {
        self.sample().records = records;
    }

    /// What it has so far of the records with these numbers.
    pub fn taken_of(&self, records: RangeInclusive<u64>) -> Sample {
        let mut sample = self.sample().clone();
        sample.specimens.retain(|(record, _)| records.contains(record));
        sample
    }

    fn counted_head(&self) -> Vec<u64> {
        self.head.iter().filter(|(ty, _)| self.counted_types.get(*ty) == Some(&true)).map(|(_, hash)| *hash).collect()
    }

    /// What the file is listed under. These are pairs of records, since one alone may be a constant header.
    pub fn openings(&self) -> Vec<i64> {
        let head = self.counted_head();
        let mut openings: Vec<i64> = match head.len() < FEW_RECORDS {
            true => head.chunks(1).take(1).map(|it| self.opening(it)).collect(),
            false => LISTED_PAIRS.iter().filter_map(|&at| head.get(at..at + 2)).map(|it| self.opening(it)).collect(),
        };
        openings.sort_unstable();
        openings.dedup();
        openings
    }

    /// What a file that this one repeats may be listed under.
    pub fn possible_openings(&self) -> Vec<i64> {
        let head = self.counted_head();
        head.chunks(1).take(FEW_RECORDS).chain(head.windows(2)).map(|it| self.opening(it)).collect()
    }

    fn opening(&self, hashes: &[u64]) -> i64 {
        hashes.iter().fold(self.seed, |sum, hash| chain(sum, &hash.to_le_bytes())) as i64
    }
}

/// Hashes a record's values with their fields' names. The fields' order, nulls, white space and a number's trailing
/// zeros make no difference.
pub(super) struct RecordHasher {
    fields: Vec<FieldSeed>,
    spelled: Vec<u8>,
}

struct FieldSeed {
    name: u64,
    inner: Vec<FieldSeed>,
}

fn seeds_of(schema: &Schema) -> Vec<FieldSeed> {
    fn inside(ty: &Type) -> Vec<FieldSeed> {
        match ty {
            Type::Group(schema) => seeds_of(schema),
            Type::List(item) => inside(item),
            _ => Vec::new(),
        }
    }
    let fields = schema.fields.iter();
    fields.map(|it| FieldSeed { name: chain(0, names::fold(&it.name).as_bytes()), inner: inside(&it.ty) }).collect()
}

impl RecordHasher {
    pub fn new(schema: &Schema) -> RecordHasher {
        RecordHasher { fields: seeds_of(schema), spelled: Vec::new() }
    }

    pub fn hash(&mut self, row: &Row) -> u64 {
        hash_group(row.values, &self.fields, &mut self.spelled)
    }
}

fn hash_group(values: &[Value], fields: &[FieldSeed], spelled: &mut Vec<u8>) -> u64 {
    values.iter().zip(fields).fold(0, |sum, (value, field)| sum.wrapping_add(hash_value(value, field, spelled)))
}

fn hash_value(value: &Value, field: &FieldSeed, spelled: &mut Vec<u8>) -> u64 {
    spelled.clear();
    match *value {
        Value::Group(values) => return hash_group(values, &field.inner, spelled),
        Value::List(items) => {
            return items.iter().fold(0, |sum, item| chain(sum, &hash_value(item, field, spelled).to_le_bytes()));
        }
        Value::Decimal(decimal) => Value::Decimal(decimal.normalize()).write_text(spelled),
        other => other.write_text(spelled),
    }
    spelled.retain(|byte| !byte.is_ascii_whitespace());
    if spelled.is_empty() { 0 } else { chain(field.name, spelled) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample_of(records: RangeInclusive<u64>) -> Sample {
        let mut sample = Sample::default();
        records.for_each(|record| sample.offer(record, || record));
        sample
    }

    #[test]
    fn a_sample_is_spread_evenly_and_is_the_sum_of_its_parts() {
        for records in [64, 100, 1000, 4096, 1_000_000] {
            let (whole, mut sum) = (sample_of(1..=records), sample_of(records / 3..=records));
            sum.merge(&sample_of(1..=records / 2));
            assert_eq!(sum, whole);
            for quarter in 0..4 {
                let within = whole.specimens.iter().filter(|(record, _)| (record - 1) * 4 / records == quarter);
                assert!((14..=18).contains(&within.count()), "quarter {quarter} of {records}");
            }
        }
    }
}
