//! What an append leaves of each file's records: a sample to compare a later file with, and the file's openings, by
//! which that one finds the few that it could repeat, however long the history is.

use dayend_port::{Database, Param, params};
use dayend_record::Result;

use super::{Hold, Ledger, to_json};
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

    /// The files of finished loads that open most like this one, and of those the latest: each as its load's id and
    /// its place there.
    pub(super) fn opening_like(
        &self,
        database: &mut dyn Database,
        target: &str,
        input: &Input,
    ) -> Result<Vec<(String, usize)>> {
        let openings = input.sampler.possible_openings();
        if openings.is_empty() {
            return Ok(Vec::new());
        }
        let select = format!(
            "select load_id, input from {{p}}dayend_openings join {{p}}dayend_loads on id = load_id
             where target = ? and opening in ({}) and state = 'finished' group by load_id, input
             order by count(*) desc, max(started_at) desc, input desc limit {MOST_COMPARED}",
            vec!["?"; openings.len()].join(", ")
        );
        let params: Vec<Param> = std::iter::once(target.into()).chain(openings.into_iter().map(Param::from)).collect();
        database.query(&self.sql(&select), &params)?.iter_mut().map(|row| Ok((row.take()?, row.take()?))).collect()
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

    /// Over all of the load's partitions.
    pub(super) fn sample(&self, database: &mut dyn Database, load: &str, place: usize) -> Result<Sample> {
        let select = self.sql("select sample from {p}dayend_samples where load_id = ? and input = ?");
        let mut sample = Sample::default();
        for mut row in database.query(&select, params![load, place])? {
            sample.merge(&row.take_json()?);
        }
        Ok(sample)
    }
}
