//! Starts an attempt: of a new run, or of the unfinished one that a request turns out to mean.

use dayend_port::{Owner, params};
use dayend_record::Result;
use jiff::Timestamp;
use jiff::civil::Date;

use crate::model::take_date;
use crate::session::{Session, to_json};
use crate::{Attempt, Params, Run, RunState, Step, StepSeed, Store};

pub(crate) const UNFINISHED: &str = "state in ('queued', 'running', 'failed', 'stopped', 'blocked')";

/// Who is to do an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    ThisProcess,
    /// This process too, once the resources that the run needs are free.
    ThisProcessInTurn,
    Servers,
}

/// The definition and the person that an attempt begins with.
#[derive(Clone, Copy, Debug)]
pub struct Resumption<'r> {
    pub actor: &'r str,
    /// A request that comes twice under one name begins one attempt.
    pub request: &'r str,
    /// For the audit trail, where no person asked.
    pub cause: &'r str,
    pub driver: Driver,
    pub snapshot: &'r str,
    pub steps: &'r [StepSeed],
    pub allow_duplicate: bool,
    pub from_start: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Submission<'s> {
    pub job: &'s str,
    /// The same for requests that mean the same work: a digest of the job and its parameters.
    pub identity: &'s str,
    /// The same for runs that go one after another: a digest of the job and the key of their messages.
    pub line: Option<&'s str>,
    /// As they may be shown.
    pub params: &'s Params,
    pub business_date: Date,
    /// The caller named the date, so a finished run for it means that there is nothing to do.
    pub is_dated: bool,
    pub again: bool,
    /// It is part of a run that has no named date, so it does not stand for its own.
    pub is_extra: bool,
    /// The job's target settles an earlier day's unfinished work, so that is no obstacle.
    pub settles_itself: bool,
    /// An unfinished run of the same work is resumed. A person asks for that; a schedule does not.
    pub resumes: bool,
    pub priority: i64,
    pub slot: Option<Timestamp>,
    pub submitted_by: Option<i64>,
    /// Against whose limits it counts, if not the actor's.
    pub charged_to: Option<&'s str>,
    pub corrects: Option<i64>,
    pub parent: Option<i64>,
    pub business_key: Option<&'s str>,
    pub with: Resumption<'s>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Admission {
    Started(Attempt),
    /// It is being worked on, or is unfinished and not to be resumed.
    Live(Run),
    /// It is for an earlier date, and unfinished.
    Earlier(Run),
    /// It is over, and cannot be resumed.
    Over(Run),
    /// These steps wait for a person.
    InDoubt(Run, Vec<Step>),
    /// The job's history is gone up to this date, so nobody knows whether it has run.
    Purged(Date),
}

impl Store {
    pub fn submit(&self, submission: &Submission) -> Result<Admission> {
        self.change(|session| session.submit(submission))
    }

    pub fn resume(&self, run: i64, with: &Resumption) -> Result<Admission> {
        self.change(|session| session.resume(run, with))
    }

    /// The attempt that this request began, if it has been made before.
    pub fn attempt_of(&self, request: &str) -> Result<Option<Attempt>> {
        self.read(|session| session.attempt_of(request))
    }
}

impl Session<'_> {
    fn attempt_of(&mut self, request: &str) -> Result<Option<Attempt>> {
        let select = "select run_id, attempt from dayend_attempts where request = ?";
        Ok(self.query_as(select, params![request], |row| Ok(Attempt { run: row.take()?, number: row.take()? }))?.pop())
    }

    pub fn submit(&mut self, submission: &Submission) -> Result<Admission> {
        if let Some(attempt) = self.attempt_of(submission.with.request)? {
            return Ok(Admission::Started(attempt));
        }
        match self.precedent(submission)? {
            Some(Admission::Live(run)) if run.business_date == submission.business_date => {
                if submission.is_dated && !submission.is_extra && !run.dated {
                    self.update_run(run.id, "dated = 1", &[])?;
                }
                if submission.resumes { self.resume(run.id, &submission.with) } else { Ok(Admission::Live(run)) }
            }
            Some(obstacle) => Ok(obstacle),
            None => self.insert_run(submission),
        }
    }

    /// What keeps a request from making a new run. An unfinished run of its own date is `Live`. Nothing is changed.
    pub fn precedent(&mut self, submission: &Submission) -> Result<Option<Admission>> {
        let (identity, date) = (submission.identity, submission.business_date.to_string());
        let mut unfinished = self.runs(&format!("identity = ? and {UNFINISHED}"), params![identity])?;
        unfinished.sort_by_key(|run| run.id);
        let is_it = |run: &&Run| run.business_date == submission.business_date && (submission.resumes || run.dated);
        if let Some(run) = unfinished.iter().rfind(is_it) {
            return Ok(Some(Admission::Live(run.clone())));
        }
        const NOTHING_STARTED: Option<i64> = Some(2);
        let mut earlier = unfinished
            .into_iter()
            .filter(|run| run.business_date < submission.business_date && run.exit_code != NOTHING_STARTED);
        if let Some(run) = earlier.next().filter(|_| !submission.is_dated && !submission.settles_itself) {
            return Ok(Some(if run.state.is_live() { Admission::Live(run) } else { Admission::Earlier(run) }));
        }
        if submission.is_dated && !submission.again {
            // An extra run at noon, with no date, does not stand for the night's.
            let counts = if submission.resumes { "" } else { " and dated = 1" };
            // The `||` keeps SQLite to the index on the date.
            let done = format!(
                "identity = ? and business_date = ? and state || '' = 'succeeded'{counts} order by id + 0 desc limit 1"
            );
            if let Some(run) = self.runs(&done, params![identity, &date])?.pop() {
                return Ok(Some(Admission::Over(run)));
            }
            let purged = "select purged_through from dayend_jobs where job = ? and purged_through >= ?";
            if let Some(through) = self.query_as(purged, params![submission.job, &date], take_date)?.pop().flatten() {
                return Ok(Some(Admission::Purged(through)));
            }
        }
        Ok(None)
    }

    fn insert_run(&mut self, submission: &Submission) -> Result<Admission> {
        let insert = "insert into dayend_runs (uuid, job, identity, params, business_date, corrects, parent,
                        business_key, once, actor, submitted_by, slot_at, priority, dated, line, started_at, seen_at,
                        state, attempt, snapshot)
                      values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, 'queued', 0, '') returning id";
        let Submission { job, identity, corrects, parent, business_key, submitted_by, priority, .. } = *submission;
        let (params, date) = (to_json(submission.params), submission.business_date.to_string());
        let (uuid, once) = (uuid::Uuid::new_v4().to_string(), submission.is_dated && !submission.again);
        let actor = submission.charged_to.unwrap_or(submission.with.actor);
        let (slot, now) = (submission.slot.map(Timestamp::as_millisecond), self.now_ms());
        let dated = submission.is_dated && !submission.is_extra;
        let what = params![&uuid, job, identity, &params, &date, corrects, parent, business_key, once];
        let values = [&what[..], params![actor, submitted_by, slot, priority, dated, submission.line, now]].concat();
        let id = self.query_one(insert, &values)?.take()?;
        self.begin_attempt(Attempt { run: id, number: 1 }, &submission.with)
    }

    pub fn resume(&mut self, id: i64, with: &Resumption) -> Result<Admission> {
        if let Some(attempt) = self.attempt_of(with.request)? {
            return Ok(Admission::Started(attempt));
        }
        let run = self.run_for_change(id)?;
        if !run.state.can_reopen() {
            return Ok(if run.state.is_live() { Admission::Live(run) } else { Admission::Over(run) });
        }
        self.settle_interruption(&run)?;
        self.follow_renames(id, with.steps)?;
        self.refuse_unclear_renames(id, with.steps)?;
        let mut in_doubt = self.steps_where("run_id = ? and state = 'in_doubt' order by ordinal, part", params![id])?;
        in_doubt.retain(|step| {
            let seed = with.steps.iter().find(|seed| seed.name == step.name);
            seed.is_some_and(|seed| !seed.repeatable && !seed.every_attempt && seed.has_items == (step.part > 0))
        });
        if !in_doubt.is_empty() {
            self.update_run(id, "state = 'blocked', exit_code = 12", &[])?;
            return Ok(Admission::InDoubt(self.run(id)?, in_doubt));
        }
        self.begin_attempt(Attempt { run: id, number: run.attempt + 1 }, with)
    }

    /// Records that the run's owner died, and what that leaves of the steps that it was running.
    pub(crate) fn settle_interruption(&mut self, run: &Run) -> Result<()> {
        if run.state != RunState::Interrupted {
            return Ok(());
        }
        self.interrupt_steps(run.id)?;
        self.execute(
            "update dayend_attempts set state = 'interrupted' where run_id = ? and attempt = ?",
            params![run.id, run.attempt],
        )?;
        let failed =
            "state = 'failed', exit_code = 8, owner = null, ended_at = seen_at, look_at = null, waiting = null";
        self.update_run(run.id, failed, &[])
    }

    /// For a run that ends while some of its steps may be running.
    pub fn interrupt_steps(&mut self, run: i64) -> Result<()> {
        let update = "update dayend_steps set message = case state when 'running' then 'interrupted' else message end,
                        state = case when state = 'ready' and remote is null then 'pending'
                                     when repeatable = 0 then 'in_doubt' else 'stopped' end, node = null
                      where run_id = ? and state in ('ready', 'running')";
        self.execute(update, params![run]).map(drop)
    }

    /// Gives its digest.
    pub fn keep_snapshot(&mut self, body: &str) -> Result<String> {
        let digest = digest_of(body);
        self.execute("insert into dayend_snapshots values (?, ?) on conflict do nothing", params![&digest, body])?;
        Ok(digest)
    }

    fn begin_attempt(&mut self, attempt: Attempt, with: &Resumption) -> Result<Admission> {
        let (Attempt { run, number }, now) = (attempt, self.now_ms());
        let digest = self.keep_snapshot(with.snapshot)?;
        let is_new_definition =
            number > 1 && !self.exists("dayend_runs where id = ? and snapshot = ?", params![run, &digest])?;
        // Leave to load a duplicate lasts for the run. Leave to start again over written rows is for one attempt only.
        let keeps_leave = with.allow_duplicate && !with.from_start;
        let (is_served, is_queued) = (with.driver == Driver::Servers, with.driver != Driver::ThisProcess);
        let owner = (!is_served).then(|| to_json(Owner::this_process()));
        let (state, begun) = if is_queued { ("queued", None) } else { ("running", Some(now)) };
        let choices = i64::from(with.allow_duplicate) | i64::from(with.from_start) << 1;
        self.update_run(
            run,
            "state = ?, attempt = ?, snapshot = ?, owner = ?, served = ?, request = ?, queued_at = ?, begun_at = ?,
             look_at = ?, choices = ?, allow_duplicate = allow_duplicate | ?, seen_at = {now}, exit_code = null,
             ended_at = null, stop_requested = 0, holds = null, waiting = null, busy_since = null",
            &[
                &params![state, number, &digest, owner.as_deref(), is_served, with.request][..],
                params![now, begun, begun, choices, keeps_leave],
            ]
            .concat(),
        )?;
        let insert = "insert into dayend_attempts (run_id, attempt, actor, snapshot, request, started_at)
                      values (?, ?, ?, ?, ?, ?)";
        self.execute(insert, params![run, number, with.actor, &digest, with.request, now])?;
        if is_new_definition {
            self.mind_edited_tasks(run, with)?;
        }
        self.seed_steps(run, with.steps)?;
        let remarks = [
            (!with.cause.is_empty(), with.cause),
            (is_new_definition, "with a changed definition"),
            (with.allow_duplicate, "--allow-duplicate"),
            (with.from_start, "--from-start"),
        ];
        let remarks: Vec<&str> = remarks.into_iter().filter(|(holds, _)| *holds).map(|(_, remark)| remark).collect();
        let action = match (number, is_served) {
            (1, true) => "submit",
            (1, false) => "start",
            _ => "resume",
        };
        self.audit(with.actor, action, Some(run), &remarks.join(" "))?;
        Ok(Admission::Started(attempt))
    }

    /// Gives a run that has never begun the definition that is current now.
    pub fn redefine(&mut self, run: i64, snapshot: &str, steps: &[StepSeed], params: &Params) -> Result<()> {
        let digest = self.keep_snapshot(snapshot)?;
        self.update_run(run, "snapshot = ?, params = ?", params![&digest, &to_json(params)])?;
        self.execute("update dayend_attempts set snapshot = ? where run_id = ?", params![&digest, run])?;
        self.seed_steps(run, steps)
    }
}

pub fn digest_of(snapshot: &str) -> String {
    blake3::hash(snapshot.as_bytes()).to_string()
}
