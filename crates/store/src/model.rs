use std::time::Duration;

use dayend_port::{FromSql, Owner, SqlRow, SqlValue};
use dayend_record::{Counts, Result};
use indexmap::IndexMap;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;

pub type Params = IndexMap<String, String>;

/// An enum that is stored, and shown, as a word.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
        pub enum $name {
            $($(#[$variant_doc])* #[serde(rename = $word)] $variant,)*
        }

        impl $name {
            pub const WORDS: &[&str] = &[$($word),*];

            pub fn word(self) -> &'static str {
                match self {
                    $($name::$variant => $word,)*
                }
            }

            pub fn from_word(word: &str) -> Option<$name> {
                match word {
                    $($word => Some($name::$variant),)*
                    _ => None,
                }
            }
        }

        impl FromSql for $name {
            fn from_sql(value: SqlValue) -> Option<$name> {
                $name::from_word(&String::from_sql(value)?)
            }
        }
    };
}
pub(crate) use words;

words! {
    RunState {
        Running = "running",
        /// Never stored: it is running, and its owner is dead.
        Interrupted = "interrupted",
        Succeeded = "succeeded",
        Failed = "failed",
        Stopped = "stopped",
        Blocked = "blocked",
        /// Its input had been loaded before.
        Duplicate = "duplicate",
        Abandoned = "abandoned",
        /// A later run went on with its load.
        Superseded = "superseded",
    }
}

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

impl RunState {
    /// A run that met a duplicate is over, unless a person names it and wants more of it.
    pub fn can_reopen(self) -> bool {
        self.can_resume() || self == RunState::Duplicate
    }

    pub fn can_resume(self) -> bool {
        matches!(self, RunState::Interrupted | RunState::Failed | RunState::Stopped | RunState::Blocked)
    }
}

impl StepState {
    /// Its successors may start.
    pub fn is_through(self) -> bool {
        matches!(self, StepState::Succeeded | StepState::Skipped)
    }

    /// It will change without anyone's help.
    pub fn is_under_way(self) -> bool {
        matches!(self, StepState::Ready | StepState::Running | StepState::Waiting)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub id: i64,
    /// Unlike the number, never used again by another store.
    pub uuid: String,
    pub job: String,
    pub params: Params,
    pub business_date: Date,
    pub state: RunState,
    pub exit_code: Option<i64>,
    pub attempt: i64,
    pub allow_duplicate: bool,
    /// It was asked for by its date, and is to happen once for that date.
    pub once: bool,
    pub corrects: Option<i64>,
    /// The run whose step started this one.
    pub parent: Option<i64>,
    pub business_key: Option<String>,
    pub held: bool,
    pub stop_requested: bool,
    pub owner: Option<Owner>,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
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
    /// The same, from before its last rerun.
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
}

/// The right to drive a run. It ends when another attempt begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub run: i64,
    pub number: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AttemptRecord {
    pub attempt: i64,
    pub actor: String,
    /// The definition differs from that of the attempt before.
    pub new_definition: bool,
    /// `None` while it runs.
    pub state: Option<RunState>,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
}

/// A step or an item, leased to one attempt.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub attempt: Attempt,
    pub step: Step,
}

/// What came of a claim.
#[derive(Clone, Debug, PartialEq)]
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
}

impl Ending {
    pub fn of(state: StepState, rc: Option<i64>) -> Ending {
        Ending { state, rc, counts: None, output: None, message: None, hint: None, wake: None, is_retry: false }
    }
}

/// A change to a step that nobody has claimed.
#[derive(Clone, Debug, PartialEq)]
pub enum Move {
    Ready(String),
    End(String, Ending),
}

pub(crate) const RUN_COLUMNS: &str = "id, uuid, job, params, business_date, state, exit_code, attempt, allow_duplicate,
    once, corrects, parent, business_key, held, stop_requested, owner, started_at, ended_at, {now} - seen_at";

pub(crate) const STEP_COLUMNS: &str =
    "name, part, state, rc, has_counts, records_read, written, filtered, rejected, tries,
    round, repeatable, held, load_id, prior_load, item, memo, output, message, hint, wake_at, started_at, ended_at";

pub(crate) fn take_time(row: &mut SqlRow) -> Result<Option<Timestamp>> {
    Ok(row.take::<Option<i64>>()?.and_then(|millisecond| Timestamp::from_millisecond(millisecond).ok()))
}

impl Run {
    pub(crate) fn from_row(mut row: SqlRow) -> Result<Run> {
        let mut run = Run {
            id: row.take()?,
            uuid: row.take()?,
            job: row.take()?,
            params: row.take_json()?,
            business_date: row.take::<String>()?.parse().unwrap_or_default(),
            state: row.take()?,
            exit_code: row.take()?,
            attempt: row.take()?,
            allow_duplicate: row.take()?,
            once: row.take()?,
            corrects: row.take()?,
            parent: row.take()?,
            business_key: row.take()?,
            held: row.take()?,
            stop_requested: row.take()?,
            owner: row.take_json()?,
            started: take_time(&mut row)?.unwrap_or_default(),
            ended: take_time(&mut row)?,
        };
        let silent_for = Duration::from_millis(row.take::<i64>()?.max(0).unsigned_abs());
        if run.state == RunState::Running && !run.owner.as_ref().is_some_and(|owner| owner.is_alive(silent_for)) {
            run.state = RunState::Interrupted;
        }
        Ok(run)
    }
}

impl Step {
    pub(crate) fn from_row(mut row: SqlRow) -> Result<Step> {
        Ok(Step {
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
            prior_load: row.take()?,
            item: row.take()?,
            memo: row.take()?,
            output: row.take()?,
            message: row.take()?,
            hint: row.take()?,
            wake: take_time(&mut row)?,
            started: take_time(&mut row)?,
            ended: take_time(&mut row)?,
        })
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
