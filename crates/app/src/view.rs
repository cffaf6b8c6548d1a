//! Runs as people and scripts see them. The field names are a contract.

use dayend_record::{Counts, Result};
use dayend_store::{AttemptRecord, AuditEntry, Params, Run, RunState, Step, StepState, Store};
use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct RunView {
    pub run: i64,
    pub job: String,
    pub state: RunState,
    /// `None` while it runs. In the answer to a command that would run it, that command's.
    pub exit_code: Option<i64>,
    pub business_date: Date,
    pub params: Params,
    pub attempt: i64,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub held: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub corrects: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<i64>,
    /// Why the command made no attempt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// The command that carries on from here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    pub steps: Vec<StepView>,
    #[serde(flatten)]
    pub details: Option<Details>,
}

/// What only `show` looks up.
#[derive(Clone, Debug, Serialize)]
pub struct Details {
    pub corrected_by: Vec<i64>,
    pub attempts: Vec<AttemptRecord>,
    pub audit: Vec<AuditEntry>,
}

#[derive(Clone, Debug, Serialize)]
pub struct StepView {
    pub name: String,
    pub state: StepState,
    pub rc: Option<i64>,
    #[serde(flatten)]
    pub counts: Counts,
    #[serde(skip)]
    pub has_counts: bool,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub held: bool,
    /// The steps that it waits for. Only `show` looks them up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// Of a `for_each`. Only `show` looks them up.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<StepView>,
}

impl RunView {
    pub(crate) fn of(run: Run, store: &Store) -> Result<RunView> {
        let steps = store.steps(run.id)?.into_iter().map(|step| StepView::of(step, run.state)).collect();
        Ok(RunView {
            run: run.id,
            job: run.job,
            state: run.state,
            exit_code: run.exit_code,
            business_date: run.business_date,
            params: run.params,
            attempt: run.attempt,
            started_at: run.started,
            ended_at: run.ended,
            held: run.held,
            key: run.business_key,
            corrects: run.corrects,
            parent: run.parent,
            message: None,
            hint: None,
            next: None,
            steps,
            details: None,
        })
    }
}

impl StepView {
    pub(crate) fn of(step: Step, run_state: RunState) -> StepView {
        let is_orphaned = run_state == RunState::Interrupted && step.state == StepState::Running;
        StepView {
            name: step.label(),
            state: if is_orphaned { step.state_if_interrupted() } else { step.state },
            rc: step.rc,
            counts: step.counts.unwrap_or_default(),
            has_counts: step.counts.is_some(),
            started_at: step.started,
            ended_at: step.ended,
            held: step.held,
            after: None,
            output: step.output.filter(|output| !output.is_empty()),
            message: step.message,
            hint: step.hint,
            items: Vec::new(),
        }
    }
}
