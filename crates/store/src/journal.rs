//! What is only ever appended: logs, the audit trail, and the copy of each step's rejects.

use dayend_port::{FromSql, Param, SqlValue, params};
use dayend_record::{Problem, Reject, Result};
use jiff::Timestamp;
use serde::Serialize;

use crate::model::{take_time, words};
use crate::session::{Session, locked};
use crate::{Claim, Store};

const PAGE: i64 = 1000;

words! {
    LogLevel {
        Info = "info",
        Warning = "warning",
        Error = "error",
        /// What a command printed.
        Output = "output",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LogLine {
    pub at: Timestamp,
    pub step: Option<String>,
    pub level: LogLevel,
    pub message: String,
}

pub(crate) struct PendingLine(i64, LogLine);

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AuditEntry {
    pub at: Timestamp,
    pub actor: String,
    pub action: String,
    pub detail: String,
}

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
        let line = LogLine { at: Timestamp::now(), step: step.map(str::to_owned), level, message: storable(message) };
        locked(&self.pending_log).push(PendingLine(run, line));
    }

    pub fn flush_log(&self) -> Result<()> {
        let is_empty = locked(&self.pending_log).is_empty();
        if is_empty { Ok(()) } else { self.change(|_| Ok(())) }
    }

    /// Oldest first, a page at a time.
    pub fn each_log_line(&self, run: i64, visit: &mut dyn FnMut(LogLine) -> Result<()>) -> Result<()> {
        let select =
            "select id, at, step, level, message from dayend_log where run_id = ? and id > ? order by id limit ?";
        let mut after = 0i64;
        loop {
            let page = self.read(|session| session.query(select, params![run, after, PAGE]))?;
            if page.is_empty() {
                return Ok(());
            }
            for mut row in page {
                after = row.take()?;
                let at = take_time(&mut row)?.unwrap_or_default();
                visit(LogLine { at, step: row.take()?, level: row.take()?, message: row.take()? })?;
            }
        }
    }

    pub fn audit_trail(&self, run: i64) -> Result<Vec<AuditEntry>> {
        let select = "select at, actor, action, detail from dayend_audit where run_id = ? order by id";
        let entry = |mut row| {
            let at = take_time(&mut row)?.unwrap_or_default();
            Ok(AuditEntry { at, actor: row.take()?, action: row.take()?, detail: row.take()? })
        };
        self.read(|session| session.query(select, params![run]))?.into_iter().map(entry).collect()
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
            let there = "select 1 from dayend_run_rejects where run_id = ? and step = ? and part = ? and file = ? \
                and record = ?";
            let key = [&place[..], params![&first.file, first.origin.record]].concat();
            if std::mem::replace(&mut is_repeat, true) && !session.query(there, &key)?.is_empty() {
                return Ok(());
            }
            let columns = "run_id, step, part, file, record, byte_offset, line, field, reason, raw, carried";
            session.database.insert_rows(&format!("dayend_run_rejects ({columns})"), &rows)
        })
    }

    /// Those of a step and all its items, in order, a page at a time.
    pub fn each_reject(&self, run: i64, step: &str, visit: &mut dyn FnMut(Reject) -> Result<()>) -> Result<()> {
        let select = "select part, id, file, record, byte_offset, line, field, reason, raw, carried from \
            dayend_run_rejects
                      where run_id = ? and step = ? and (part, file, record, id) > (?, ?, ?, ?) order by part, file, \
                      record, id limit ?";
        let (mut part, mut file, mut record, mut id) = (0i64, String::new(), 0u64, 0i64);
        loop {
            let page = self.read(|session| session.query(select, params![run, step, part, &file, record, id, PAGE]))?;
            if page.is_empty() {
                return Ok(());
            }
            for mut row in page {
                (part, id) = (row.take()?, row.take()?);
                let reject = row.take_reject()?;
                (file, record) = (reject.file.clone(), reject.origin.record);
                visit(reject)?;
            }
        }
    }

    pub fn steps_with_rejects(&self, run: i64) -> Result<Vec<String>> {
        let select = "select distinct step from dayend_run_rejects where run_id = ?";
        self.read(|session| session.query(select, params![run]))?.iter_mut().map(|row| row.take()).collect()
    }

    /// What goes before and after a step's raw rejects.
    pub fn reject_surround(&self, run: i64, step: &str) -> Result<(Vec<u8>, Vec<u8>)> {
        let select = "select raw_head, raw_tail from dayend_steps where run_id = ? and name = ? and raw_head is not \
            null order by part limit 1";
        let found = self.read(|session| session.query(select, params![run, step]))?.pop();
        found.map_or(Ok(Default::default()), |mut row| Ok((row.take()?, row.take()?)))
    }
}

impl Session<'_> {
    pub fn write_log(&mut self, lines: &[PendingLine]) -> Result<()> {
        let rows = lines.iter().map(|PendingLine(run, line)| {
            params![*run, line.step.as_deref(), line.at.as_millisecond(), line.level.word(), &line.message].to_vec()
        });
        self.database.insert_rows("dayend_log (run_id, step, at, level, message)", &rows.collect::<Vec<_>>())
    }

    pub fn audit(&mut self, actor: &str, action: &str, run: i64, detail: &str) -> Result<()> {
        let insert = "insert into dayend_audit (at, actor, action, run_id, detail) values ({now}, ?, ?, ?, ?)";
        self.execute(insert, params![actor, action, run, detail]).map(drop)
    }
}
