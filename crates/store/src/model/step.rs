//! A step of a run, a claim on it, and what comes of that.

use std::collections::HashMap;

use dayend_port::SqlRow;
use dayend_record::{Counts, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Attempt, take_time, words};

words! {
    StepState {
        Pending = "pending",
        /// Any worker may claim it.
        Ready = "ready",
        Running = "running",
        /// For a time, or for its items. It holds no thread.
        Waiting = "waiting",
        Succeeded = "succeeded",
        Skipped = "skipped",
        Failed = "failed",
        Stopped = "stopped",
        Blocked = "blocked",
        /// It was interrupted, and may or may not have done its work.
        InDoubt = "in_doubt",
        Duplicate = "duplicate",
    }
}

impl StepState {
    /// Its successors may start.
    pub fn is_through(self) -> bool {
        matches!(self, StepState::Succeeded | StepState::Skipped)
    }

    /// Its run cannot succeed in this attempt.
    pub fn is_lost(self) -> bool {
        matches!(self, StepState::Failed | StepState::Blocked | StepState::InDoubt)
    }

    /// It will change without anyone's help.
    pub fn is_under_way(self) -> bool {
        matches!(self, StepState::Ready | StepState::Running | StepState::Waiting)
    }
}

/// A step of a run, or with `part` above 0 one of its items.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub name: String,
    pub part: i64,
    pub state: StepState,
    pub rc: Option<i64>,
    /// `None` for a step that reads no records.
    pub counts: Option<Counts>,
    /// Failures so far in this attempt.
    pub tries: i64,
    /// Raised by each rerun, so that what the step did before does not count as done.
    pub round: i64,
    pub repeatable: bool,
    pub held: bool,
    /// The load that it works on, or the run that it has started.
    pub load: Option<String>,
    /// Or else one that stood in its way, and that it has never worked on.
    pub met_load: Option<String>,
    /// Its own, from before its last rerun. A `for_each` has those of its items, as JSON.
    pub prior_load: Option<String>,
    /// What an item stands for.
    pub item: Option<String>,
    /// Whatever the step needs to go on after a wait or an interruption.
    pub memo: Option<String>,
    /// For later steps to read.
    pub output: Option<String>,
    pub message: Option<String>,
    pub hint: Option<String>,
    pub wake: Option<Timestamp>,
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    /// Raised by each claim.
    pub fence: i64,
    /// The worker that it is offered to, or that has it.
    pub node: Option<String>,
    /// The run whose end it waits for.
    pub awaits: Option<i64>,
    /// What it has started outside, which outlives its worker.
    pub remote: Option<String>,
    /// What a worker must have to take it.
    pub labels: Vec<String>,
    /// The one in which it was last claimed.
    pub attempt: Option<i64>,
    /// `Blocked` or `InDoubt`, if a person has rerun it out of that state. That is their word on the memo as it then
    /// stood, so it lasts until the next is saved.
    pub rerun_from: Option<StepState>,
}

/// A step or an item, leased to one attempt.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub attempt: Attempt,
    pub step: Step,
    /// `None` for a pod, which works for whichever claim is the step's now.
    pub fence: Option<i64>,
}

/// What came of a claim.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub state: StepState,
    pub rc: Option<i64>,
    pub counts: Option<Counts>,
    pub output: Option<String>,
    pub message: Option<String>,
    pub hint: Option<String>,
    /// For a waiting step: when to claim it again.
    pub wake: Option<Timestamp>,
    /// It failed, and waits to be tried again.
    pub is_retry: bool,
    /// For a waiting step: the run whose end makes it ready.
    pub awaits: Option<i64>,
}

impl Ending {
    pub fn of(state: StepState, rc: Option<i64>) -> Ending {
        Ending {
            state,
            rc,
            counts: None,
            output: None,
            message: None,
            hint: None,
            wake: None,
            is_retry: false,
            awaits: None,
        }
    }
}

/// A change to a step that nobody has claimed.
#[derive(Clone, Debug, PartialEq)]
pub enum Move {
    Ready(String),
    End(String, Ending),
}

pub(crate) const SPLIT: &str = "split";
/// Before the number of a `job` step's run, which it notes where a records step notes its load.
pub(crate) const CHILD: &str = "run ";
/// Before a load that a step has only met.
pub(crate) const MET: &str = "met ";

pub(crate) const STEP_COLUMNS: &str =
    "name, part, state, rc, has_counts, records_read, written, filtered, rejected, tries,
    round, repeatable, held, load_id, prior_load, item, memo, output, message, hint, wake_at, started_at, ended_at,
    fence, node, awaits, remote, labels, attempt, rerun_from";

impl Step {
    pub(crate) fn from_row(mut row: SqlRow) -> Result<Step> {
        let mut step = Step {
            name: row.take()?,
            part: row.take()?,
            state: row.take()?,
            rc: row.take()?,
            counts: row.take::<bool>()?.then_some(row.take_counts()?),
            tries: row.take()?,
            round: row.take()?,
            repeatable: row.take()?,
            held: row.take()?,
            load: row.take()?,
            met_load: None,
            prior_load: row.take()?,
            item: row.take()?,
            memo: row.take()?,
            output: row.take()?,
            message: row.take()?,
            hint: row.take()?,
            wake: take_time(&mut row)?,
            started: take_time(&mut row)?,
            ended: take_time(&mut row)?,
            fence: row.take()?,
            node: row.take()?,
            awaits: row.take()?,
            remote: row.take()?,
            labels: row.take_json::<Option<_>>()?.unwrap_or_default(),
            attempt: row.take()?,
            rerun_from: row.take()?,
        };
        step.met_load = step.load.take_if(|load| load.starts_with(MET)).map(|load| load[MET.len()..].to_owned());
        Ok(step)
    }

    /// It has handed its work to its items or its partitions, and waits for them.
    pub fn waits_for_items(&self) -> bool {
        self.state == StepState::Waiting && self.wake.is_none() && self.awaits.is_none()
    }

    /// The run that a `job` step has started.
    pub fn child(&self) -> Option<i64> {
        child_in(self.load.as_deref()?)
    }

    /// For a `for_each` that a rerun has reset, the load that each item had.
    pub fn loads_of_former_items(&self) -> HashMap<String, String> {
        self.prior_load.as_deref().and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default()
    }

    pub fn child_before_rerun(&self) -> Option<i64> {
        child_in(self.prior_load.as_deref()?)
    }

    pub fn was_claimed_in(&self, attempt: Attempt) -> bool {
        self.attempt == Some(attempt.number)
    }

    /// Its items are its partitions.
    pub fn is_split(&self) -> bool {
        self.memo.as_deref() == Some(SPLIT)
    }

    /// What becomes of it if it is running when its owner dies.
    pub fn state_if_interrupted(&self) -> StepState {
        if self.repeatable { StepState::Stopped } else { StepState::InDoubt }
    }

    /// As `load`, or `load[3]` for an item.
    pub fn label(&self) -> String {
        if self.part == 0 { self.name.clone() } else { format!("{}[{}]", self.name, self.part) }
    }
}

fn child_in(load: &str) -> Option<i64> {
    load.strip_prefix(CHILD)?.parse().ok()
}

/// As `load`, of `load[3]`.
pub fn step_name_in(label: &str) -> &str {
    label.split_once('[').map_or(label, |(name, _)| name)
}

pub fn in_doubt_hint(run: i64, label: &str) -> String {
    format!(
        "find out whether it did its work. If so, `dayend mark-ok {run} {label}` and resume; \
         if not, `dayend rerun {run} {label}`"
    )
}
