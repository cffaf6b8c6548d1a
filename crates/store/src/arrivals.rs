//! The files that triggers have seen, and the runs that their contents have started.

use dayend_port::{Param, params};
use dayend_record::Result;

use crate::session::{Session, to_json};
use crate::{Params, Run, Store};

/// A local file that a run reads where it lies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalFile {
    pub run: i64,
    pub place: String,
    /// As it was when it came.
    pub stamp: String,
    /// A copy of what it held then.
    pub spare: Option<String>,
}

impl Store {
    /// The stamp of each file of the job's that has been dealt with, by its place.
    pub fn sightings(&self, job: &str) -> Result<Vec<(String, String)>> {
        let select = "select place, stamp from dayend_sightings where job = ?";
        self.read(|session| session.query_as(select, params![job], |row| Ok((row.take()?, row.take()?))))
    }

    /// Those of the job's that have no spare copy.
    pub fn files_without_spare(&self, job: &str) -> Result<Vec<LocalFile>> {
        self.read(|session| session.awaiting_files("r.job = ? and spare is null", params![job]))
    }

    /// With the hash of what it held when it came.
    pub fn file_of(&self, run: i64) -> Result<Option<(LocalFile, String)>> {
        let select = "select place, stamp, spare, content from dayend_arrivals where run_id = ? and stamp is not null";
        let found = self.read(|session| {
            session.query_as(select, params![run], |row| {
                Ok((LocalFile { run, place: row.take()?, stamp: row.take()?, spare: row.take()? }, row.take()?))
            })
        });
        Ok(found?.pop())
    }

    /// For a run that has changed its file.
    pub fn set_stamp(&self, run: i64, stamp: &str) -> Result<()> {
        let set = "update dayend_arrivals set stamp = ? where run_id = ?";
        self.change(|session| session.execute(set, params![stamp, run]).map(drop))
    }

    /// Says whether the run still waits, and has no other.
    pub fn set_spare(&self, run: i64, spare: &str) -> Result<bool> {
        self.change(|session| {
            let is_wanted = session.awaiting_file(run)?.is_some_and(|it| it.spare.is_none_or(|it| it == spare));
            let set = "update dayend_arrivals set spare = ? where run_id = ?";
            Ok(is_wanted && session.execute(set, params![spare, run])? > 0)
        })
    }
}

impl Session<'_> {
    pub fn awaiting_file(&mut self, run: i64) -> Result<Option<LocalFile>> {
        Ok(self.awaiting_files("r.id = ?", params![run])?.pop())
    }

    fn awaiting_files(&mut self, condition: &str, values: &[Param]) -> Result<Vec<LocalFile>> {
        let select = format!(
            "select r.id, place, stamp, spare from dayend_runs r cross join dayend_arrivals a
             where {condition} and r.state = 'queued' and a.run_id = r.id and stamp is not null
               and not exists (select 1 from dayend_steps s where s.run_id = r.id
                               and (s.started_at is not null or s.round > 0))"
        );
        self.query_as(&select, values, |row| {
            Ok(LocalFile { run: row.take()?, place: row.take()?, stamp: row.take()?, spare: row.take()? })
        })
    }

    /// The job's running runs that have records to read, and have yet to begin with that.
    pub fn runs_yet_to_read(&mut self, job: &str) -> Result<Vec<Run>> {
        let reading = "select 1 from dayend_steps s where s.run_id = dayend_runs.id and has_counts = 1";
        let condition = format!(
            "job = ? and state = 'running' and exists ({reading})
             and not exists ({reading} and s.started_at is not null)"
        );
        self.runs(&condition, params![job])
    }

    /// For a run that is to read its file's spare copy.
    pub fn set_params(&mut self, run: i64, params: &Params) -> Result<()> {
        self.update_run(run, "params = ?", params![&to_json(params)])
    }

    /// The run that this content started, and where it lay.
    pub fn arrival(&mut self, job: &str, content: &str) -> Result<Option<(i64, String)>> {
        let select = "select run_id, place from dayend_arrivals where job = ? and content = ?";
        Ok(self.query_as(select, params![job, content], |row| Ok((row.take()?, row.take()?)))?.pop())
    }

    /// `stamp` is that of a file that its run will read where it lies.
    pub fn record_arrival(
        &mut self,
        job: &str,
        content: &str,
        place: &str,
        run: i64,
        stamp: Option<&str>,
    ) -> Result<()> {
        let insert = "insert into dayend_arrivals (job, content, place, run_id, stamp) values (?, ?, ?, ?, ?)
                      on conflict (job, content) do update set stamp = excluded.stamp";
        self.execute(insert, params![job, content, place, run, stamp]).map(drop)
    }

    /// For a run that never read its file, whose content may then come again.
    pub fn forget_arrival(&mut self, run: i64) -> Result<()> {
        self.execute("delete from dayend_arrivals where run_id = ?", params![run]).map(drop)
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
