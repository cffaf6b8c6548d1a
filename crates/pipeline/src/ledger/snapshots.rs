//! An input that is a business date's state of things goes in once for each date, whatever it holds.

use dayend_port::Database;
use dayend_record::{Fault, Result};

use super::claims::Claims;
use super::settle::Wish;
use super::{Ledger, Load};
use crate::input::InputNote;

impl Wish<'_> {
    /// A snapshot of one date repeats none of another.
    pub(super) fn may_repeat(&self, load: &Load) -> bool {
        !self.step.snapshot || load.plan.business_date == self.context.business_date
    }

    /// A snapshot claims the bare content too, for the day when its step is no longer one.
    pub(super) fn claimed_as(&self, digest: &str) -> Vec<String> {
        [digest.to_owned()].into_iter().chain(self.dated(digest)).collect()
    }

    pub(super) fn claims_of(&self, note: &InputNote) -> Vec<String> {
        self.claimed_as(&note.digest).into_iter().chain(self.dated_name(note)).collect()
    }

    fn dated(&self, digest: &str) -> Option<String> {
        self.step.snapshot.then(|| format!("{digest} {}", self.context.business_date))
    }

    fn dated_name(&self, note: &InputNote) -> Option<String> {
        self.dated(&format!("name {}", blake3::hash(note.name.as_bytes())))
    }

    /// The same file or query may give quite other records later in the day.
    pub(super) fn refuse_second_snapshot(
        &self,
        fresh: &[usize],
        ledger: &Ledger,
        database: &mut dyn Database,
    ) -> Result<()> {
        if self.step.allow_grown || self.context.choices.allow_duplicate || self.context.corrects.is_some() {
            return Ok(());
        }
        let mut claims = Claims::new(ledger);
        for note in fresh.iter().map(|&new| &self.inputs()[new].note).filter(|note| note.has_records()) {
            let Some(name) = self.dated_name(note) else { break };
            for target in self.appended_targets() {
                let has_it = |load: &&Load| {
                    load.plan.inputs.iter().any(|old| old.name == note.name && self.has_appended(load, &old.digest))
                };
                if let Some(load) = claims.claimant(database, target, &name)?.filter(has_it)
                    && !self.tables_are_empty(database)?
                {
                    let (name, date, load) = (&note.name, self.context.business_date, load.describe());
                    let message = format!("{target} has a snapshot of {name} for {date} already, from {load}");
                    return Err(Fault::blocked(message)
                        .hint("to put this one in its place, remove that date's rows and add --allow-duplicate"));
                }
            }
        }
        Ok(())
    }
}
