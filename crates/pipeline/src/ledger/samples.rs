//! What an append leaves of each file's records: a sample to compare a later file with, and the file's openings, by
//! which that one finds the few that it could repeat, however long the history is.

use std::collections::HashMap;

use dayend_port::{Database, Param, SqlRow, params};
use dayend_record::Result;

use super::{Hold, Ledger, Load, to_json};
use crate::input::{Input, Sample};

/// How many files that open like it a file is compared with.
pub(super) const MOST_COMPARED: usize = 3;

impl Ledger {
    /// Each input comes with its place in the load.
    pub(super) fn add_openings(
        &self,
        database: &mut dyn Database,
        target: &str,
        load: &str,
        inputs: &[(usize, &Input)],
    ) -> Result<()> {
        let rows = inputs.iter().flat_map(|&(place, input)| {
            input.sampler.openings().into_iter().map(move |opening| params![target, opening, load, place].to_vec())
        });
        database.insert_rows(&self.sql("{p}dayend_openings"), &rows.collect::<Vec<_>>())
    }

    pub(super) fn drop_openings(&self, database: &mut dyn Database, load: &str, place: usize) -> Result<()> {
        let delete = self.sql("delete from {p}dayend_openings where load_id = ? and input = ?");
        database.execute(&delete, params![load, place]).map(drop)
    }

    /// In a chunk's transaction, adds what was sampled of its records, which lie between two
    /// [places](crate::partition::Mark::place). `input_at` gives the load's inputs.
    pub fn add_samples<'i>(
        &self,
        database: &mut dyn Database,
        hold: &Hold,
        (from, to): ((usize, u64), (usize, u64)),
        input_at: impl Fn(usize) -> Option<&'i Input>,
    ) -> Result<()> {
        let own_row = "where load_id = ? and input = ? and part = ?";
        for (place, input) in (from.0..=to.0).filter_map(|place| Some((place, input_at(place)?))) {
            let (first, is_done) = (if place == from.0 { from.1 + 1 } else { 1 }, place < to.0);
            let mut sample = input.sampler.taken_of(first..=if is_done { u64::MAX } else { to.1 });
            // Most chunks of a long file add nothing. Its last adds the number of its records.
            if !input.sampler.is_begun() || sample.is_empty() && !is_done {
                continue;
            }
            let select = self.sql(&format!("select sample from {{p}}dayend_samples {own_row}"));
            let sql = match database.query(&select, params![&hold.load, place, hold.part])?.pop() {
                Some(mut row) => {
                    sample.merge(&row.take_json()?);
                    format!("update {{p}}dayend_samples set sample = ? {own_row}")
                }
                None => "insert into {p}dayend_samples (sample, load_id, input, part) values (?, ?, ?, ?)".to_owned(),
            };
            database.execute(&self.sql(&sql), params![&to_json(&sample), &hold.load, place, hold.part])?;
        }
        Ok(())
    }

    /// Of the records that were not rejected, over all of the load's partitions.
    pub(super) fn sample(&self, database: &mut dyn Database, load: &Load, place: usize) -> Result<Sample> {
        let select = self.sql("select sample from {p}dayend_samples where load_id = ? and input = ?");
        let mut sample = Sample::default();
        for mut row in database.query(&select, params![&load.id, place])? {
            sample.merge(&row.take_json()?);
        }
        if load.counts().rejected > 0 && !sample.is_empty() {
            let mut params = params![&load.id, &load.plan.inputs[place].name].to_vec();
            params.extend(sample.record_numbers().map(Param::from));
            let select = format!(
                "select record from {{p}}dayend_rejects where load_id = ? and file = ? and record in ({})",
                vec!["?"; params.len() - 2].join(", ")
            );
            let mut rejected = database.query(&self.sql(&select), &params)?;
            sample.leave_out(&rejected.iter_mut().map(SqlRow::take).collect::<Result<Vec<u64>>>()?);
        }
        Ok(sample)
    }
}

/// A file of a load: the load's id, and the file's place there.
type Listed = (String, usize);

/// Looks files up among one target's openings. It asks nothing twice, since every file of a long glob, and of the
/// history, may open with the same records.
pub(super) struct Openings<'o> {
    ledger: &'o Ledger,
    target: &'o str,
    is_listed: HashMap<i64, bool>,
    files_under: HashMap<Vec<i64>, Vec<Listed>>,
}

impl<'o> Openings<'o> {
    pub fn new(ledger: &'o Ledger, target: &'o str) -> Openings<'o> {
        Openings { ledger, target, is_listed: HashMap::new(), files_under: HashMap::new() }
    }

    /// The files that open most like this one, and of those the latest.
    pub fn files_like(&mut self, database: &mut dyn Database, input: &Input) -> Result<&[Listed]> {
        let mut openings = input.sampler.possible_openings();
        let unknown: Vec<i64> = openings.iter().copied().filter(|it| !self.is_listed.contains_key(it)).collect();
        self.is_listed.extend(unknown.iter().map(|&opening| (opening, false)));
        let select = "select distinct opening from {p}dayend_openings where target = ? and opening in ({list})";
        for mut row in self.ask(database, select, &unknown)? {
            self.is_listed.insert(row.take()?, true);
        }
        openings.retain(|opening| self.is_listed[opening]);
        if !self.files_under.contains_key(&openings) {
            let mut files = Vec::new();
            // Apart, so that failed tries do not crowd out the load that got through.
            for state in ["= 'finished'", "<> 'finished'"] {
                let select = format!(
                    "select load_id, input from {{p}}dayend_openings join {{p}}dayend_loads on id = load_id
                     where target = ? and opening in ({{list}}) and state {state} group by load_id, input
                     order by count(*) desc, max(started_at) desc, input desc limit {MOST_COMPARED}"
                );
                for mut row in self.ask(database, &select, &openings)? {
                    files.push((row.take()?, row.take()?));
                }
            }
            self.files_under.insert(openings.clone(), files);
        }
        Ok(&self.files_under[&openings])
    }

    fn ask(&self, database: &mut dyn Database, select: &str, openings: &[i64]) -> Result<Vec<SqlRow>> {
        if openings.is_empty() {
            return Ok(Vec::new());
        }
        let select = self.ledger.sql(&select.replace("{list}", &vec!["?"; openings.len()].join(", ")));
        let mut params = vec![Param::from(self.target)];
        params.extend(openings.iter().map(|&opening| Param::from(opening)));
        database.query(&select, &params)
    }
}
