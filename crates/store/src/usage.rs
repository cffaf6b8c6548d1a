//! The run time that jobs and users have had.

use std::time::Duration;

use dayend_port::params;
use dayend_record::Result;
use jiff::civil::Date;

use crate::model::take_duration;
use crate::session::Session;

impl Session<'_> {
    /// The run time that a job or a user has had in a day.
    pub fn usage(&mut self, name: &str, day: Date) -> Result<Duration> {
        let select = "select ms from dayend_usage where name = ? and day = ?";
        let used = self.query_as(select, params![name, &day.to_string()], take_duration)?.pop();
        Ok(used.unwrap_or_default())
    }

    pub fn add_usage(&mut self, name: &str, day: Date, time: Duration) -> Result<()> {
        let add = "insert into dayend_usage values (?, ?, ?)
                   on conflict (name, day) do update set ms = dayend_usage.ms + excluded.ms";
        self.execute(add, params![name, &day.to_string(), time.as_millis() as u64]).map(drop)
    }

    pub fn start_clock(&mut self, run: i64) -> Result<()> {
        let now = self.now_ms();
        self.execute("update dayend_runs set busy_since = ? where id = ?", params![now, run]).map(drop)
    }

    /// Gives how long the run's clock had been going.
    pub fn stop_clock(&mut self, run: i64) -> Result<Duration> {
        let select = "select ? - busy_since from dayend_runs where id = ? and busy_since is not null";
        let now = self.now_ms();
        let Some(time) = self.query_as(select, params![now, run], take_duration)?.pop() else {
            return Ok(Duration::ZERO);
        };
        self.execute("update dayend_runs set busy_since = null where id = ?", params![run]).map(|_| time)
    }
}
