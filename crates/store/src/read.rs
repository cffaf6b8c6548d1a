//! Looking at runs.

use dayend_port::{Param, params};
use dayend_record::{Fault, Result};
use jiff::Timestamp;
use jiff::civil::Date;

use crate::admit::UNFINISHED;
use crate::model::{RUN_COLUMNS, STEP_COLUMNS, take_instant, take_time};
use crate::session::{Session, given};
use crate::{AttemptRecord, Run, RunState, Step, Store};

/// Enough to tell whether there is anything new, without taking the store's lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tide {
    pub revision: i64,
    /// The project's current version, or 0.
    pub project: i64,
    pub now: Timestamp,
}

#[derive(Clone, Debug, Default)]
pub struct RunFilter {
    pub job: Option<String>,
    pub state: Option<RunState>,
    pub business_date: Option<Date>,
    pub business_key: Option<String>,
    pub parent: Option<i64>,
    pub corrects: Option<i64>,
    /// Only those with a lower number.
    pub before: Option<i64>,
    pub limit: Option<u64>,
}

impl Store {
    pub fn run(&self, id: i64) -> Result<Run> {
        self.read(|session| session.run(id))
    }

    pub fn tide(&self) -> Result<Tide> {
        let mut row =
            self.read(|session| session.query_one("select revision, project, {now} from dayend_store", &[]))?;
        Ok(Tide { revision: row.take()?, project: row.take()?, now: self.time_or(take_time(&mut row)?) })
    }

    /// Newest first.
    pub fn runs(&self, filter: &RunFilter) -> Result<Vec<Run>> {
        // SQL cannot tell a live run from an interrupted one, so their limit has to wait.
        let may_be_live = filter.state.is_some_and(|state| state.is_live() || state == RunState::Interrupted);
        let date = filter.business_date.map(|date| date.to_string());
        let (tests, values) = given(&[
            ("job = ?", filter.job.as_deref().into()),
            ("state = ?", filter.state.filter(|it| *it != RunState::Interrupted).map(RunState::word).into()),
            ("business_date = ?", date.as_deref().into()),
            ("business_key = ?", filter.business_key.as_deref().into()),
            ("parent = ?", filter.parent.into()),
            ("corrects = ?", filter.corrects.into()),
            ("id < ?", filter.before.into()),
        ]);
        let limit = filter.limit.map_or(i64::MAX, |limit| limit.try_into().unwrap_or(i64::MAX));
        let among = if filter.state == Some(RunState::Interrupted) { "state in ('queued', 'running')" } else { "true" };
        let most = if may_be_live { i64::MAX } else { limit };
        let condition = format!("{among}{tests} order by id desc limit ?");
        let mut runs = self.read(|session| session.runs(&condition, &[&values[..], params![most]].concat()))?;
        runs.retain(|run| filter.state.is_none_or(|state| state == run.state));
        runs.truncate(limit.try_into().unwrap_or(usize::MAX));
        Ok(runs)
    }

    /// Those that have changed since a revision, in the order of their changes.
    pub fn runs_since(&self, revision: i64) -> Result<Vec<Run>> {
        self.read(|session| session.runs_since(revision))
    }

    pub fn first_ahead_in_line(&self, run: &Run) -> Result<Option<Run>> {
        self.read(|session| session.first_ahead_in_line(run))
    }

    /// In the job's order, without their items.
    pub fn steps(&self, run: i64) -> Result<Vec<Step>> {
        self.read(|session| session.steps(run))
    }

    pub fn items(&self, run: i64, step: &str) -> Result<Vec<Step>> {
        self.read(|session| session.items(run, step))
    }

    /// Whether another run can still go on with this load.
    pub fn is_load_wanted(&self, load: &str, apart_from: i64) -> Result<bool> {
        let wanting = format!(
            "run_id in (select id from dayend_runs where {UNFINISHED} and id <> ?)
             and state not in ('succeeded', 'skipped') and (load_id = ? or prior_load like ?)"
        );
        let within = format!("%{load}%");
        Ok(!self.read(|session| session.steps_where(&wanting, params![apart_from, load, &within]))?.is_empty())
    }

    pub fn step(&self, run: i64, name: &str, part: i64) -> Result<Step> {
        let found = self.read(|session| session.steps_where(crate::work::THIS_STEP, params![run, part, name]))?.pop();
        found.ok_or_else(|| Fault::definition(format!("run {run} has no step `{name}`")))
    }

    /// A definition, by its digest.
    pub fn snapshot(&self, digest: &str) -> Result<String> {
        self.read(|session| session.snapshot(digest))
    }

    pub fn attempts(&self, run: i64) -> Result<Vec<AttemptRecord>> {
        let select = "select attempt, actor, coalesce(snapshot <> lag(snapshot) over (order by attempt), false),
                        state, started_at, ended_at
                      from dayend_attempts where run_id = ? order by attempt";
        let record = |mut row: dayend_port::SqlRow| {
            Ok(AttemptRecord {
                attempt: row.take()?,
                actor: row.take()?,
                new_definition: row.take()?,
                state: row.take()?,
                started_at: take_instant(&mut row)?,
                ended_at: take_time(&mut row)?,
            })
        };
        self.read(|session| session.query(select, params![run]))?.into_iter().map(record).collect()
    }
}

fn no_such_run(id: i64) -> Fault {
    Fault::definition(format!("there is no run {id}"))
        .hint("`dayend runs` lists them; each project has a store of its own")
}

impl Session<'_> {
    pub fn run(&mut self, id: i64) -> Result<Run> {
        self.runs("id = ?", params![id])?.pop().ok_or_else(|| no_such_run(id))
    }

    /// Also keeps its owner's heartbeat out until the transaction ends.
    pub(crate) fn run_for_change(&mut self, id: i64) -> Result<Run> {
        self.execute("update dayend_runs set attempt = attempt where id = ?", params![id])?;
        self.run(id)
    }

    /// Every change that a dispatcher or a scheduler must see goes through here.
    pub(crate) fn update_run(&mut self, id: i64, assignments: &str, values: &[Param]) -> Result<()> {
        let update = format!("update dayend_runs set {assignments}, revision = ? where id = ?");
        let place = params![self.make_news(), id];
        self.execute(&update, &[values, place].concat()).map(drop)
    }

    pub(crate) fn runs(&mut self, condition: &str, params: &[Param]) -> Result<Vec<Run>> {
        self.query(&format!("select {RUN_COLUMNS} from dayend_runs where {condition}"), params)?
            .into_iter()
            .map(Run::from_row)
            .collect()
    }

    pub fn runs_since(&mut self, revision: i64) -> Result<Vec<Run>> {
        self.runs("revision > ? and revision < ? order by revision", params![revision, i64::MAX])
    }

    /// The oldest run of its line that is unfinished and earlier, or that is running.
    pub fn first_ahead_in_line(&mut self, run: &Run) -> Result<Option<Run>> {
        let Some(line) = &run.line else { return Ok(None) };
        // The sums keep the planner on the index of lines and states, which leaves the line's history unread.
        let ahead = format!("line = ? and {UNFINISHED} and (id + 0 < ? or state = 'running') order by id + 0 limit 1");
        Ok(self.runs(&ahead, params![line, run.id])?.pop())
    }

    pub fn snapshot(&mut self, digest: &str) -> Result<String> {
        self.query_one("select body from dayend_snapshots where digest = ?", params![digest])?.take()
    }

    pub fn steps(&mut self, run: i64) -> Result<Vec<Step>> {
        self.steps_where("run_id = ? and part = 0 order by ordinal", params![run])
    }

    pub fn items(&mut self, run: i64, step: &str) -> Result<Vec<Step>> {
        self.steps_where("run_id = ? and name = ? and part > 0 order by part", params![run, step])
    }

    pub(crate) fn steps_where(&mut self, condition: &str, params: &[Param]) -> Result<Vec<Step>> {
        self.query(&format!("select {STEP_COLUMNS} from dayend_steps where {condition}"), params)?
            .into_iter()
            .map(Step::from_row)
            .collect()
    }
}
