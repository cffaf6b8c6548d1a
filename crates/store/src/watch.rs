//! What someone who keeps watch needs: what is left over, how fast steps go, and any part of a log.

use dayend_port::params;
use dayend_record::{Counts, Result};
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::admit::UNFINISHED;
use crate::session::given;
use crate::{LogLine, Run, Store};

/// How a running step was getting on when it last said.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pace {
    /// Committed or not.
    pub read: u64,
    pub records_a_second: f64,
    /// From 0 to 1, where the input's size is known.
    pub fraction: Option<f64>,
    pub seconds_left: Option<f64>,
}

/// One of those that a step's worker does by itself. Partitions on workers of their own are rows, as items are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Partition {
    /// Committed.
    pub counts: Counts,
    pub pace: Option<Pace>,
    pub is_done: bool,
}

#[derive(Clone, Debug, Default)]
pub struct LogFilter {
    /// With its items.
    pub step: Option<String>,
    /// Found anywhere in the line, in any case.
    pub text: Option<String>,
    /// Only warnings and errors.
    pub trouble: bool,
    /// With this, the first lines after that one. Without it, the last.
    pub after: Option<i64>,
    pub before: Option<i64>,
}

impl Pace {
    /// Of steps that run side by side. It has no fraction, since their sizes differ.
    pub fn together(paces: impl Iterator<Item = Pace>) -> Option<Pace> {
        paces.reduce(|sum, pace| Pace {
            read: sum.read + pace.read,
            records_a_second: sum.records_a_second + pace.records_a_second,
            fraction: None,
            seconds_left: sum.seconds_left.zip(pace.seconds_left).map(|(one, other)| one.max(other)),
        })
    }
}

/// For a `like` with `escape '!'`.
pub(crate) fn like_literal(text: &str) -> String {
    text.replace('!', "!!").replace('%', "!%").replace('_', "!_")
}

impl Store {
    /// The newest of the runs that earlier business dates have left unfinished.
    pub fn unfinished_before(&self, date: Date, most: u64) -> Result<Vec<Run>> {
        // The sums keep the planner on the index of states, among a million finished runs.
        let condition = format!("{UNFINISHED} and business_date || '' < ? order by id + 0 desc limit ?");
        self.read(|session| session.runs(&condition, params![&date.to_string(), most]))
    }

    /// Of each running step or item, with its name and its part.
    pub fn paces(&self, run: i64) -> Result<Vec<(String, i64, Pace)>> {
        let select = "select name, part, pace from dayend_steps
                      where run_id = ? and state = 'running' and pace is not null";
        self.read(|session| {
            session.query_as(select, params![run], |row| Ok((row.take()?, row.take()?, row.take_json()?)))
        })
    }

    /// Of each step that has any, with its name.
    pub fn partitions(&self, run: i64) -> Result<Vec<(String, Vec<Partition>)>> {
        let select =
            "select name, partitions from dayend_steps where run_id = ? and part = 0 and partitions is not null";
        self.read(|session| session.query_as(select, params![run], |row| Ok((row.take()?, row.take_json()?))))
    }

    /// Oldest first.
    pub fn search_log(&self, run: i64, filter: &LogFilter, most: u64) -> Result<Vec<LogLine>> {
        let pattern = filter.text.as_deref().map(|text| format!("%{}%", like_literal(text)));
        let items = filter.step.as_deref().map(|step| format!("{}[%", like_literal(step)));
        let holds = if self.is_shared() { "message ilike ? escape '!'" } else { "message like ? escape '!'" };
        let (tests, values) = given(&[
            ("step || '[' like ? escape '!'", items.as_deref().into()),
            (holds, pattern.as_deref().into()),
            ("id > ?", filter.after.into()),
            ("id < ?", filter.before.into()),
        ]);
        let levels = if filter.trouble { "level in ('warning', 'error')" } else { "true" };
        let order = if filter.after.is_some() { "id" } else { "id desc" };
        let values = [&params![run][..], &values, params![most]].concat();
        let mut lines = self.log_lines(&format!("{levels}{tests} order by {order}"), &values)?;
        lines.sort_by_key(|line| line.id);
        Ok(lines)
    }
}
