//! Which load has appended which content to which table.

use std::collections::HashMap;

use dayend_port::{Database, params};
use dayend_record::Result;

use super::{Ledger, Load, LoadState};

/// The claims as one decision sees them. It reads each load once, since one load may hold every file of a long glob.
pub(super) struct Claims<'l> {
    ledger: &'l Ledger,
    loads: HashMap<String, Option<Load>>,
}

impl<'l> Claims<'l> {
    pub fn new(ledger: &'l Ledger) -> Claims<'l> {
        Claims { ledger, loads: HashMap::new() }
    }

    /// The load that has appended this content to this table, wholly or in part.
    pub fn claimant(&mut self, database: &mut dyn Database, target: &str, digest: &str) -> Result<Option<&Load>> {
        let select = self.ledger.sql("select load_id from {p}dayend_claims where target = ? and content = ?");
        let Some(mut claim) = database.query(&select, params![target, digest])?.pop() else { return Ok(None) };
        let id: String = claim.take()?;
        if !self.loads.contains_key(&id) {
            self.loads.insert(id.clone(), self.ledger.load(database, &id)?);
        }
        Ok(self.loads[&id].as_ref())
    }

    /// A finished load with rows keeps its claim. Any other gives way, since a person has chosen to load the content
    /// again.
    pub fn claim(&mut self, database: &mut dyn Database, target: &str, digest: &str, load: &str) -> Result<()> {
        let sql = match self.claimant(database, target, digest)? {
            Some(earlier) if earlier.state == LoadState::Finished && earlier.counts().written > 0 => return Ok(()),
            Some(_) => "update {p}dayend_claims set load_id = ? where target = ? and content = ?",
            None => "insert into {p}dayend_claims (load_id, target, content) values (?, ?, ?)",
        };
        database.execute(&self.ledger.sql(sql), params![load, target, digest]).map(drop)
    }
}

impl Ledger {
    /// Target by target, since the table's key starts with that.
    pub(super) fn release_claim(&self, database: &mut dyn Database, load: &Load, digest: &str) -> Result<()> {
        let delete = self.sql("delete from {p}dayend_claims where target = ? and content = ? and load_id = ?");
        for target in load.plan.targets.iter().flat_map(|target| target.names()) {
            database.execute(&delete, params![target, digest, &load.id])?;
        }
        Ok(())
    }
}
