//! A run and its attempts.

use std::collections::BTreeMap;

use dayend_port::{Owner, SqlRow};
use dayend_record::{Fault, Result};
use indexmap::IndexMap;
use jiff::Timestamp;
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{take_date, take_duration, take_instant, take_time, words};

pub type Params = IndexMap<String, String>;

words! {
    RunState {
        /// Something keeps it from starting, or nobody has looked at it yet.
        Queued = "queued",
        Running = "running",
        /// Never stored: it is queued or running, and its owner is dead.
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
    /// What a run waits for.
    WaitKind {
        Job = "job",
        File = "file",
        Resource = "resource",
        Queue = "queue",
        Limit = "limit",
        Window = "window",
        /// For its calendar, which does not reach its date, or has since ruled that out.
        Calendar = "calendar",
        Time = "time",
        Person = "person",
        Worker = "worker",
        /// For what another run holds, which cannot end until this one has.
        Deadlock = "deadlock",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Waiting {
    pub kind: WaitKind,
    /// The name of the job, file, resource or whatever it is.
    pub on: String,
    pub message: String,
}

/// The counted things that an attempt has while it runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holds {
    pub resources: BTreeMap<String, u64>,
    pub queue: Option<String>,
}

/// Why a run is to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopCause {
    Request = 1,
    Timeout = 2,
}

/// Being queued for this long counts as much as a point of priority, so that every run's turn comes.
const PRIORITY_POINT_MS: i64 = 60_000;

impl RunState {
    /// It will change without anyone's help.
    pub fn is_live(self) -> bool {
        matches!(self, RunState::Queued | RunState::Running)
    }

    /// A run that met a duplicate is over, unless a person names it and wants more of it.
    pub fn can_reopen(self) -> bool {
        self.can_resume() || self == RunState::Duplicate
    }

    pub fn can_resume(self) -> bool {
        matches!(self, RunState::Interrupted | RunState::Failed | RunState::Stopped | RunState::Blocked)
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
    pub stop: Option<StopCause>,
    /// The one process that drives it. A served run has none.
    pub owner: Option<Owner>,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    /// The digest of its definition.
    pub snapshot: String,
    /// Its latest attempt is the servers' and workers' to do.
    pub served: bool,
    /// Who asked for it first, or for the run whose command did. It counts against their limits.
    pub actor: String,
    /// Names the request for its latest attempt.
    pub request: String,
    /// The run whose command asked for this one.
    pub submitted_by: Option<i64>,
    /// The unshifted instant of the schedule's slot that it is for.
    pub slot: Option<Timestamp>,
    pub priority: i64,
    /// Added to its priority for the sake of a deadline.
    pub urgency: i64,
    /// An operator's records a second.
    pub rate: Option<u64>,
    /// An operator has let it start whatever other jobs and its window say.
    pub waived: bool,
    pub holds: Holds,
    pub waiting: Option<Waiting>,
    /// When its latest attempt was asked for, and when that began.
    pub queued: Timestamp,
    pub begun: Option<Timestamp>,
    pub revision: i64,
    /// What a person chose for its latest attempt.
    pub attempt_allows_duplicate: bool,
    pub from_start: bool,
    /// Its date was named, or is a slot's. Any other run is an extra one as far as the schedule goes.
    pub dated: bool,
    /// Shared by the runs of a job that messages with one key have started.
    pub line: Option<String>,
}

/// The right to drive a run. It ends when another attempt begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub run: i64,
    pub number: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AttemptRecord {
    pub attempt: i64,
    pub actor: String,
    /// The definition differs from that of the attempt before.
    pub new_definition: bool,
    /// `None` while it runs.
    pub state: Option<RunState>,
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    #[schemars(with = "Option<String>")]
    pub ended_at: Option<Timestamp>,
}

pub(crate) const RUN_COLUMNS: &str = "id, uuid, job, params, business_date, state, exit_code, attempt, allow_duplicate,
    once, corrects, parent, business_key, held, stop_requested, owner, started_at, ended_at, snapshot,
    served, actor, request, submitted_by, slot_at, priority, urgency, rate, waived, holds, waiting, queued_at, begun_at,
    revision, choices & 1, choices & 2, dated, line, {now} - seen_at";

pub(crate) fn take_stop(row: &mut SqlRow) -> Result<Option<StopCause>> {
    let stored: i64 = row.take()?;
    Ok([StopCause::Request, StopCause::Timeout].into_iter().find(|cause| *cause as i64 == stored))
}

pub(crate) fn rank(queued_ms: i64, priority: i64) -> i64 {
    queued_ms - priority * PRIORITY_POINT_MS
}

impl Run {
    /// By a person, a schedule or another run. Any other run's date is merely the day on which it began.
    pub fn has_a_chosen_date(&self) -> bool {
        self.once || self.parent.is_some() || self.dated && self.slot.is_none()
    }

    /// The lowest goes first.
    pub fn rank(&self) -> i64 {
        rank(self.queued.as_millisecond(), self.priority + self.urgency)
    }

    pub fn current_attempt(&self) -> Attempt {
        Attempt { run: self.id, number: self.attempt }
    }

    pub(crate) fn from_row(mut row: SqlRow) -> Result<Run> {
        let mut run = Run {
            id: row.take()?,
            uuid: row.take()?,
            job: row.take()?,
            params: row.take_json()?,
            business_date: take_date(&mut row)?.unwrap_or_default(),
            state: row.take()?,
            exit_code: row.take()?,
            attempt: row.take()?,
            allow_duplicate: row.take()?,
            once: row.take()?,
            corrects: row.take()?,
            parent: row.take()?,
            business_key: row.take()?,
            held: row.take()?,
            stop: take_stop(&mut row)?,
            owner: row.take_json()?,
            started: take_instant(&mut row)?,
            ended: take_time(&mut row)?,
            snapshot: row.take()?,
            served: row.take()?,
            actor: row.take()?,
            request: row.take()?,
            submitted_by: row.take()?,
            slot: take_time(&mut row)?,
            priority: row.take()?,
            urgency: row.take()?,
            rate: row.take()?,
            waived: row.take()?,
            holds: row.take_json::<Option<_>>()?.unwrap_or_default(),
            waiting: row.take_json()?,
            queued: take_instant(&mut row)?,
            begun: take_time(&mut row)?,
            revision: row.take()?,
            attempt_allows_duplicate: row.take()?,
            from_start: row.take()?,
            dated: row.take()?,
            line: row.take()?,
        };
        let silent_for = take_duration(&mut row)?;
        if run.state.is_live() && !run.served && !run.owner.as_ref().is_some_and(|owner| owner.is_alive(silent_for)) {
            run.state = RunState::Interrupted;
        }
        Ok(run)
    }

    /// Of a live run. It completes "run 7 ...".
    pub fn in_whose_hands(&self) -> String {
        match &self.owner {
            Some(owner) => format!("is being worked on by {owner}"),
            None => format!("is {} on the server", self.state.word()),
        }
    }

    /// `done_to` completes "it cannot be ...".
    pub fn refuse_unless_idle(&self, done_to: &str) -> Result<()> {
        match self.state {
            state if state.is_live() => Err(Fault::blocked(format!("run {} {}", self.id, self.in_whose_hands()))
                .hint(format!("wait for it, or `dayend stop {}`", self.id))),
            state if state.can_reopen() => Ok(()),
            state => Err(Fault::definition(format!("run {} is {}, so it cannot be {done_to}", self.id, state.word()))),
        }
    }
}
