//! What the ledger remembers of an input. It is stored as JSON, so a field here is part of the ledger's format.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct InputNote {
    /// Without its folder.
    pub name: String,
    pub digest: String,
    pub size: u64,
    /// A digest of what stands round the records, such as a header.
    pub surround: String,
    /// A digest of each of the first few data records: of their values, which outlast being saved another way.
    pub first_records: Vec<String>,
    /// For each field whose text could be read in two ways, the one that the file's own evidence chose.
    pub readings: Vec<(String, String)>,
    /// Known only if something needed it counted.
    pub records: Option<u64>,
    pub controls_hold: bool,
}

impl InputNote {
    pub fn has_records(&self) -> bool {
        !self.first_records.is_empty()
    }

    /// Whether this is the other, or what a person would get by fixing a record in it.
    pub fn resembles(&self, other: &InputNote) -> bool {
        self.name == other.name || self.has_records() && self.first_records.first() == other.first_records.first()
    }

    /// Whether most of the first records, as far as `committed`, are the other's. One alone may be a constant header.
    pub fn opens_like(&self, other: &InputNote, committed: u64) -> bool {
        let compared = &self.first_records[..self.first_records.len().min(committed.try_into().unwrap_or(usize::MAX))];
        2 * compared.iter().filter(|record| other.first_records.contains(record)).count() > compared.len()
    }

    /// A field that an edit has made the reader take in another sense.
    pub fn read_otherwise_in<'n>(&'n self, edited: &InputNote) -> Option<&'n str> {
        let differs = |(field, way): &&(String, String)| {
            edited.readings.iter().any(|(other, other_way)| other == field && other_way != way)
        };
        self.readings.iter().find(differs).filter(|_| self.digest != edited.digest).map(|(field, _)| field.as_str())
    }
}
