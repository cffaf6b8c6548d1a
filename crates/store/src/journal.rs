//! What is only ever appended: logs, and the copy of each step's rejects.

use dayend_port::{Param, params};
use dayend_record::{Problem, Reject, Result, locked};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{take_instant, words};
use crate::session::{PendingLine, Session};
use crate::{Claim, Store};

const PAGE: u64 = 1000;

words! {
    LogLevel {
        Info = "info",
        Warning = "warning",
        Error = "error",
        /// What a command printed.
        Output = "output",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LogLine {
    /// Rises from line to line. Give it as `after` to read on.
    pub id: i64,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub step: Option<String>,
    pub level: LogLevel,
    pub message: String,
}

fn pending_line(run: i64, step: Option<&str>, level: LogLevel, message: &str) -> PendingLine {
    let step = step.filter(|step| !step.is_empty()).map(str::to_owned);
    PendingLine { run, step, at: Timestamp::now(), level: level.word(), message: storable(message) }
}

/// How far a reader of a step's rejects has come.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RejectCursor(i64, String, u64, i64);

/// PostgreSQL keeps no NUL in text, and a command may print one.
pub(crate) fn storable(text: &str) -> String {
    text.replace('\0', "\\0")
}

/// Its reason and its field's name may quote the input.
fn storable_reject(reject: &Reject) -> Reject {
    let Problem { field, reason } = &reject.problem;
    Reject { problem: Problem { field: field.as_deref().map(storable), reason: storable(reason) }, ..reject.clone() }
}

impl Store {
    /// Kept with the next change, or by [`flush_log`](Self::flush_log).
    pub fn log(&self, run: i64, step: Option<&str>, level: LogLevel, message: &str) {
        locked(&self.pending_log).push(pending_line(run, step, level, message));
    }

    pub fn flush_log(&self) -> Result<()> {
        let is_empty = locked(&self.pending_log).is_empty();
        if is_empty { Ok(()) } else { self.change(|_| Ok(())) }
    }

    /// The lines after the one with this id, oldest first.
    pub fn log_page(&self, run: i64, after: i64, most: u64) -> Result<Vec<LogLine>> {
        self.log_lines("id > ? order by id", params![run, after, most])
    }

    /// The last lines, oldest first.
    pub fn log_tail(&self, run: i64, most: u64) -> Result<Vec<LogLine>> {
        Ok(self.log_lines("true order by id desc", params![run, most])?.into_iter().rev().collect())
    }

    /// The first lines that are errors.
    pub fn log_errors(&self, run: i64, most: u64) -> Result<Vec<LogLine>> {
        self.log_lines("level = 'error' order by id", params![run, most])
    }

    pub(crate) fn log_lines(&self, condition: &str, values: &[Param]) -> Result<Vec<LogLine>> {
        let select =
            format!("select id, at, step, level, message from dayend_log where run_id = ? and {condition} limit ?");
        self.read(|session| {
            session.query_as(&select, values, |row| {
                let (id, at) = (row.take()?, take_instant(row)?);
                Ok(LogLine { id, at, step: row.take()?, level: row.take()?, message: row.take()? })
            })
        })
    }

    /// Appends to the claim's rejects.
    pub fn add_rejects(&self, claim: &Claim, rejects: &[Reject]) -> Result<()> {
        let rejects: Vec<Reject> = rejects.iter().map(storable_reject).collect();
        let Some(first) = rejects.first() else { return Ok(()) };
        let place = *params![claim.attempt.run, &claim.step.name, claim.step.part];
        let rows: Vec<Vec<Param>> =
            rejects.iter().map(|reject| [&place[..], &Param::of_reject(reject)].concat()).collect();
        let mut is_repeat = false;
        self.change(|session| {
            session.confirm(claim)?;
            let there = "dayend_run_rejects where run_id = ? and step = ? and part = ? and file = ? and record = ?";
            let key = [&place[..], params![&first.file, first.origin.record]].concat();
            if std::mem::replace(&mut is_repeat, true) && session.exists(there, &key)? {
                return Ok(());
            }
            let columns = "run_id, step, part, file, record, byte_offset, line, field, reason, raw, carried";
            session.database.insert_rows(&format!("dayend_run_rejects ({columns})"), &rows)
        })
    }

    /// The next of those of a step and all its items, in order. Moves the cursor past them.
    pub fn reject_page(&self, run: i64, step: &str, cursor: &mut RejectCursor, most: u64) -> Result<Vec<Reject>> {
        let select = "select part, id, file, record, byte_offset, line, field, reason, raw, carried
                      from dayend_run_rejects where run_id = ? and step = ? and (part, file, record, id) > (?, ?, ?, ?)
                      order by part, file, record, id limit ?";
        let RejectCursor(part, file, record, id) = cursor.clone();
        let page = self.read(|session| session.query(select, params![run, step, part, &file, record, id, most]))?;
        let take = |mut row: dayend_port::SqlRow| {
            let (part, id, reject) = (row.take()?, row.take()?, row.take_reject()?);
            *cursor = RejectCursor(part, reject.file.clone(), reject.origin.record, id);
            Ok(reject)
        };
        page.into_iter().map(take).collect()
    }

    pub fn each_reject(&self, run: i64, step: &str, visit: &mut dyn FnMut(Reject) -> Result<()>) -> Result<()> {
        let mut cursor = RejectCursor::default();
        loop {
            let page = self.reject_page(run, step, &mut cursor, PAGE)?;
            if page.is_empty() {
                return Ok(());
            }
            page.into_iter().try_for_each(&mut *visit)?;
        }
    }

    pub fn steps_with_rejects(&self, run: i64) -> Result<Vec<String>> {
        let select = "select distinct step from dayend_run_rejects where run_id = ?";
        self.read(|session| session.query(select, params![run]))?.iter_mut().map(|row| row.take()).collect()
    }

    /// What goes before and after a step's raw rejects.
    pub fn reject_surround(&self, run: i64, step: &str) -> Result<(Vec<u8>, Vec<u8>)> {
        let select = "select raw_head, raw_tail from dayend_steps
                      where run_id = ? and name = ? and raw_head is not null order by part limit 1";
        let found = self.read(|session| session.query(select, params![run, step]))?.pop();
        found.map_or(Ok(Default::default()), |mut row| Ok((row.take()?, row.take()?)))
    }
}

impl Session<'_> {
    pub fn log(&mut self, run: i64, step: &str, level: LogLevel, message: &str) -> Result<()> {
        self.write_log(&[pending_line(run, Some(step), level, message)])
    }
}
