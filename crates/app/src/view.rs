//! Runs as people and scripts see them. The field names are a contract.

use dayend_record::{Counts, Result};
use dayend_store::{
    AttemptRecord, AuditEntry, Pace, Params, Partition, Run, RunState, Step, StepState, Store, Waiting,
};
use jiff::Timestamp;
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RunView {
    pub run: i64,
    pub job: String,
    pub state: RunState,
    /// `None` while it runs. In the answer to a command that would run it, that command's.
    pub exit_code: Option<i64>,
    #[schemars(with = "String")]
    pub business_date: Date,
    pub params: Params,
    pub attempt: i64,
    /// `None` until it has first left the queue.
    #[schemars(with = "Option<String>")]
    pub started_at: Option<Timestamp>,
    #[schemars(with = "Option<String>")]
    pub ended_at: Option<Timestamp>,
    /// When its latest attempt was asked for.
    #[schemars(with = "String")]
    pub queued_at: Timestamp,
    pub held: bool,
    /// Its latest attempt is a server's.
    pub served: bool,
    pub priority: i64,
    /// An operator's records a second.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rate: Option<u64>,
    /// Why it is not moving.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting: Option<Waiting>,
    /// The instant that its schedule planned it for, before any holiday shift, or at which its file came.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub slot: Option<Timestamp>,
    /// The run whose command asked for this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub submitted_by: Option<i64>,
    /// The request met this very run, still at work, and so started no second copy.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub attached: bool,
    /// The request had no date, and made a run beside the one that is planned for the day.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub extra: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub corrects: Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<i64>,
    /// Why the command made no attempt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// The command that carries on from here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    pub steps: Vec<StepView>,
    #[serde(flatten)]
    pub details: Option<Details>,
}

/// What only `show` looks up.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Details {
    pub corrected_by: Vec<i64>,
    pub attempts: Vec<AttemptRecord>,
    pub audit: Vec<AuditEntry>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StepView {
    pub name: String,
    pub state: StepState,
    pub rc: Option<i64>,
    #[serde(flatten)]
    #[schemars(with = "CountsSchema")]
    pub counts: Counts,
    /// It reads records, so its counts mean something.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_counts: bool,
    /// The one that is doing it. Only `show` looks it up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worker: Option<String>,
    #[schemars(with = "Option<String>")]
    pub started_at: Option<Timestamp>,
    #[schemars(with = "Option<String>")]
    pub ended_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub held: bool,
    /// The steps that it waits for. Only `show` looks them up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// The key that makes it what it is, as `read` or `sql`. Only `show` looks up this and the next two.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// `on_failure` or `finally`, unless it is one of the job's `steps`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    /// While it reads records.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pace: Option<Pace>,
    /// The run that a `job` step has started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub child: Option<i64>,
    /// What an item of a `for_each` stands for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<String>,
    /// Of a `for_each`, or its partitions on workers of their own. Only `show` looks them up.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<StepView>,
    /// Those that its own worker does. Only `show` looks them up.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub partitions: Vec<StepView>,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "it only describes `Counts`")]
struct CountsSchema {
    read: u64,
    written: u64,
    filtered: u64,
    rejected: u64,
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
            started_at: Some(run.started).filter(|_| run.state != RunState::Queued || run.attempt > 1),
            queued_at: run.queued,
            served: run.served,
            priority: run.priority,
            rate: run.rate,
            waiting: run.waiting,
            slot: run.slot,
            submitted_by: run.submitted_by,
            attached: false,
            extra: false,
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
            child: step.child(),
            state: if is_orphaned { step.state_if_interrupted() } else { step.state },
            rc: step.rc,
            counts: step.counts.unwrap_or_default(),
            has_counts: step.counts.is_some(),
            started_at: step.started,
            ended_at: step.ended,
            held: step.held,
            worker: None,
            after: None,
            output: step.output.filter(|output| !output.is_empty()),
            message: step.message,
            hint: step.hint,
            kind: None,
            phase: None,
            pace: None,
            item: step.item.as_deref().map(dayend_workflow::describe_item),
            items: Vec::new(),
            partitions: Vec::new(),
        }
    }

    /// One that is not done stands as its step does.
    pub(crate) fn partition(&self, part: i64, partition: &Partition) -> StepView {
        let state = if partition.is_done { StepState::Succeeded } else { self.state };
        StepView {
            name: format!("{}[{part}]", self.name),
            state,
            counts: partition.counts,
            pace: partition.pace.filter(|_| state == StepState::Running),
            rc: None,
            started_at: None,
            ended_at: None,
            worker: None,
            after: None,
            output: None,
            message: None,
            hint: None,
            ..self.clone()
        }
    }
}
