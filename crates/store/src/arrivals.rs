//! The files that triggers have seen, and the runs that their contents have started.

use dayend_port::{Param, params};
use dayend_record::Result;

use crate::session::Session;
use crate::{Run, Store};

/// A content that has started a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Arrived {
    pub run: i64,
    pub place: String,
    /// Its hash, unless it is empty.
    pub content: String,
    /// Of a local file, until its run has removed it.
    pub stamp: Option<String>,
}

impl Store {
    /// The stamp of each file of the job's that has been dealt with, by its place.
    pub fn sightings(&self, job: &str) -> Result<Vec<(String, String)>> {
        let select = "select place, stamp from dayend_sightings where job = ?";
        self.read(|session| session.query_as(select, params![job], |row| Ok((row.take()?, row.take()?))))
    }

    pub fn arrival_of(&self, run: i64) -> Result<Option<Arrived>> {
        self.read(|session| session.arrival_of(run))
    }

    /// A run of `job` in which `step` has succeeded, for a file that came to the same place after that of `triggered`.
    pub fn overtaker(&self, triggered: i64, job: &str, step: &str) -> Result<Option<i64>> {
        let select = "with recursive later (id) as (
                        select newer.run_id from dayend_arrivals own cross join dayend_arrivals newer
                        where own.run_id = ? and newer.run_id > own.run_id and newer.job = own.job and newer.place = own.place
                        union all select child.id from later cross join dayend_runs child where child.parent = later.id)
                      select r.id from later cross join dayend_runs r cross join dayend_steps s
                      where r.id = later.id and r.job = ? and s.run_id = r.id and s.name = ? and s.part = 0
                        and s.state = 'succeeded' limit 1";
        Ok(self.read(|session| session.query_as(select, params![triggered, job, step], |row| row.take()))?.pop())
    }

    /// Whatever lies in its place from now on is another delivery.
    pub fn forget_original(&self, run: i64) -> Result<()> {
        let set = "update dayend_arrivals set stamp = null where run_id = ?";
        self.change(|session| session.execute(set, params![run]).map(drop))
    }
}

impl Session<'_> {
    pub fn arrival(&mut self, job: &str, content: &str) -> Result<Option<Arrived>> {
        self.arrival_where("job = ? and content = ?", params![job, content])
    }

    pub fn arrival_of(&mut self, run: i64) -> Result<Option<Arrived>> {
        self.arrival_where("run_id = ?", params![run])
    }

    fn arrival_where(&mut self, condition: &str, values: &[Param]) -> Result<Option<Arrived>> {
        let select = format!("select run_id, place, content, stamp from dayend_arrivals where {condition}");
        let found = self.query_as(&select, values, |row| {
            Ok(Arrived { run: row.take()?, place: row.take()?, content: row.take()?, stamp: row.take()? })
        });
        Ok(found?.pop())
    }

    pub fn record_arrival(&mut self, job: &str, came: &Arrived) -> Result<()> {
        // A snapshot's content has a run on each date, and the earlier ones must still be known by their places.
        let retire = "update dayend_arrivals set content = content || ' ' || run_id where job = ? and content = ? and run_id <> ?";
        self.execute(retire, params![job, &came.content, came.run])?;
        let insert = "insert into dayend_arrivals (job, content, place, run_id, stamp) values (?, ?, ?, ?, ?)
                      on conflict (job, content) do update set stamp = excluded.stamp";
        self.execute(insert, params![job, &came.content, &came.place, came.run, came.stamp.as_deref()]).map(drop)
    }

    /// `None` once it is past retention.
    pub fn run_of(&mut self, came: &Arrived) -> Result<Option<Run>> {
        Ok(self.runs("id = ?", params![came.run])?.pop())
    }

    /// With no stamp, the file is gone. Says whether that is news.
    pub fn set_sighting(&mut self, job: &str, place: &str, stamp: Option<&str>) -> Result<bool> {
        let set = "insert into dayend_sightings values (?, ?, ?)
                   on conflict (job, place) do update set stamp = excluded.stamp
                   where dayend_sightings.stamp <> excluded.stamp";
        Ok(0 < match stamp {
            Some(stamp) => self.execute(set, params![job, place, stamp])?,
            None => self.execute("delete from dayend_sightings where job = ? and place = ?", params![job, place])?,
        })
    }
}
