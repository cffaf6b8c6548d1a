//! A file that has grown, or was saved another way, is other content. So a load also claims how each file opens, by
//! which a later one finds the few files that it could repeat, however long the history is.

use std::collections::HashMap;

use dayend_port::{Database, Param, params};
use dayend_record::{Fault, Result};

use super::{Ledger, Load, LoadState};
use crate::input::{Input, InputNote};

/// How many loads are remembered of files that open alike.
const SEATS: usize = 3;

/// What stands in a claim in place of a digest. Part of the ledger's format.
fn seats(opening: &str) -> impl Iterator<Item = String> {
    (0..SEATS).map(move |seat| format!("opening {opening} {seat}"))
}

impl Ledger {
    /// The seats among these that are taken, each with its load, oldest first.
    fn seated(&self, database: &mut dyn Database, target: &str, seats: &[String]) -> Result<Vec<(String, String)>> {
        let select = format!(
            "select content, load_id from {{p}}dayend_claims join {{p}}dayend_loads on id = load_id
             where target = ? and content in ({}) order by started_at",
            vec!["?"; seats.len()].join(", ")
        );
        let params: Vec<Param> = std::iter::once(target.into()).chain(seats.iter().map(Param::from)).collect();
        database.query(&self.sql(&select), &params)?.iter_mut().map(|row| Ok((row.take()?, row.take()?))).collect()
    }

    /// Takes a free seat, or else the oldest load's.
    pub(super) fn claim_opening(
        &self,
        database: &mut dyn Database,
        target: &str,
        input: &InputNote,
        load: &str,
    ) -> Result<()> {
        let Some(opening) = &input.opening else { return Ok(()) };
        let seats: Vec<String> = seats(opening).collect();
        let taken = self.seated(database, target, &seats)?;
        if taken.iter().any(|(_, holder)| holder == load) {
            return Ok(());
        }
        let seat = seats.iter().find(|seat| taken.iter().all(|(it, _)| it != *seat)).unwrap_or_else(|| &taken[0].0);
        let delete = self.sql("delete from {p}dayend_claims where target = ? and content = ?");
        database.execute(&delete, params![target, seat])?;
        let insert = self.sql("insert into {p}dayend_claims (load_id, target, content) values (?, ?, ?)");
        database.execute(&insert, params![load, target, seat]).map(drop)
    }

    /// The fault for the first input that begins with all of a file that was appended to one of the targets.
    pub(super) fn find_repeat<'i>(
        &self,
        database: &mut dyn Database,
        targets: &[&str],
        inputs: impl Iterator<Item = &'i Input>,
    ) -> Result<Option<Fault>> {
        let mut loads: HashMap<String, Option<Load>> = HashMap::new();
        for input in inputs.filter(|input| !input.openings.is_empty()) {
            let seats: Vec<String> = input.openings.iter().flat_map(|opening| seats(opening)).collect();
            let mut claims: Vec<(&str, String)> = Vec::new();
            for &target in targets {
                for (_, id) in self.seated(database, target, &seats)?.into_iter().rev() {
                    if !loads.contains_key(&id) {
                        let has_appended = |it: &Load| it.state == LoadState::Finished && it.counts().written > 0;
                        loads.insert(id.clone(), self.load(database, &id)?.filter(has_appended));
                    }
                    if claims.iter().all(|(_, known)| *known != id) {
                        claims.push((target, id));
                    }
                }
            }
            let opens_alike = |old: &&InputNote| old.opening.as_ref().is_some_and(|it| input.openings.contains(it));
            let (mut earlier, mut appends) = (Vec::new(), Vec::new());
            for (target, load) in claims.iter().filter_map(|(target, id)| Some((*target, loads[id].as_ref()?))) {
                for old in load.plan.inputs.iter().rev().filter(opens_alike).take(SEATS) {
                    earlier.push(old);
                    appends.push((target, load));
                }
            }
            if let Some(index) = input.begins_with_any(&earlier)? {
                let (new, old, (target, load)) = (&input.note.name, &earlier[index].name, appends[index]);
                let message = format!(
                    "{new} has grown or was saved another way: it begins with all of the {old} that was already \
                     appended to {target}, by {}",
                    load.describe()
                );
                return Ok(Some(Fault::blocked(message).hint(
                    "load any new records from a file of their own; if the earlier rows are gone, or all of it is \
                     meant to go in again as with a daily snapshot, set `allow_grown: true`",
                )));
            }
        }
        Ok(None)
    }
}
