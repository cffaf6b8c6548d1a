//! Looking at runs.

use dayend_port::{Param, params};
use dayend_record::{Fault, Result};
use jiff::civil::Date;

use crate::model::{RUN_COLUMNS, STEP_COLUMNS, take_time};
use crate::session::Session;
use crate::{AttemptRecord, Run, RunState, Step, Store};

#[derive(Clone, Debug, Default)]
pub struct RunFilter {
    pub job: Option<String>,
    pub state: Option<RunState>,
    pub business_date: Option<Date>,
    pub business_key: Option<String>,
    pub parent: Option<i64>,
    pub corrects: Option<i64>,
    pub limit: Option<u64>,
}

impl Store {
    pub fn run(&self, id: i64) -> Result<Run> {
        self.read(|session| session.run(id))
    }

    /// Newest first.
    pub fn runs(&self, filter: &RunFilter) -> Result<Vec<Run>> {
        let stored_state =
            filter.state.map(|state| if state == RunState::Interrupted { RunState::Running } else { state });
        let date = filter.business_date.map(|date| date.to_string());
        let conditions: [(&str, Param); 6] = [
            ("job", filter.job.as_deref().into()),
            ("state", stored_state.map(RunState::word).into()),
            ("business_date", date.as_deref().into()),
            ("business_key", filter.business_key.as_deref().into()),
            ("parent", filter.parent.into()),
            ("corrects", filter.corrects.into()),
        ];
        let given =
            conditions.into_iter().filter(|(_, value)| !matches!(value, Param::Text(None) | Param::Integer(None)));
        let (tests, values): (String, Vec<Param>) =
            given.map(|(column, value)| (format!(" and {column} = ?"), value)).unzip();
        let limit = filter.limit.map_or(i64::MAX, |limit| limit.try_into().unwrap_or(i64::MAX));
        // SQL cannot tell a running run from an interrupted one, so their limit has to wait.
        let most = if stored_state == Some(RunState::Running) { i64::MAX } else { limit };
        let mut runs =
            self.read(|session| session.runs(&format!("1 = 1{tests} order by id desc limit {most}"), &values))?;
        runs.retain(|run| filter.state.is_none_or(|state| state == run.state));
        runs.truncate(limit.try_into().unwrap_or(usize::MAX));
        Ok(runs)
    }

    /// In the job's order, without their items.
    pub fn steps(&self, run: i64) -> Result<Vec<Step>> {
        self.read(|session| session.steps("run_id = ? and part = 0 order by ordinal", params![run]))
    }

    pub fn items(&self, run: i64, step: &str) -> Result<Vec<Step>> {
        self.read(|session| session.steps("run_id = ? and name = ? and part > 0 order by part", params![run, step]))
    }

    /// The definition that the run's latest attempt began with.
    pub fn snapshot(&self, run: i64) -> Result<String> {
        let select = "select body from dayend_snapshots join dayend_runs on snapshot = digest where id = ?";
        self.read(|session| session.query(select, params![run])?.pop().ok_or_else(|| no_such_run(run))?.take())
    }

    pub fn attempts(&self, run: i64) -> Result<Vec<AttemptRecord>> {
        let select = "select attempt, actor, coalesce(snapshot <> lag(snapshot) over (order by attempt), false), \
            state, started_at, ended_at
                      from dayend_attempts where run_id = ? order by attempt";
        let record = |mut row: dayend_port::SqlRow| {
            Ok(AttemptRecord {
                attempt: row.take()?,
                actor: row.take()?,
                new_definition: row.take()?,
                state: row.take()?,
                started_at: take_time(&mut row)?.unwrap_or_default(),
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

    /// Also locks it until the transaction ends.
    pub fn run_for_change(&mut self, id: i64) -> Result<Run> {
        self.execute("update dayend_runs set attempt = attempt where id = ?", params![id])?;
        self.run(id)
    }

    pub fn runs(&mut self, condition: &str, params: &[Param]) -> Result<Vec<Run>> {
        self.query(&format!("select {RUN_COLUMNS} from dayend_runs where {condition}"), params)?
            .into_iter()
            .map(Run::from_row)
            .collect()
    }

    pub fn steps(&mut self, condition: &str, params: &[Param]) -> Result<Vec<Step>> {
        self.query(&format!("select {STEP_COLUMNS} from dayend_steps where {condition}"), params)?
            .into_iter()
            .map(Step::from_row)
            .collect()
    }
}
