//! Starts an attempt: of a new run, or of the unfinished one that a request turns out to mean.

use dayend_port::{Owner, Param, params};
use dayend_record::{Fault, Result};
use jiff::civil::Date;

use crate::session::{Session, to_json};
use crate::{Attempt, Params, Run, RunState, Step, Store};

/// What the store must know of a step.
#[derive(Clone, Debug)]
pub struct StepSeed {
    pub name: String,
    /// Of what it does, by which it is known if it is renamed.
    pub fingerprint: String,
    pub has_counts: bool,
    /// Its items do the work, and only they can be in doubt.
    pub has_items: bool,
    /// It may run again after an interruption. Any other is then in doubt.
    pub repeatable: bool,
    /// It runs again in each attempt, even if it succeeded.
    pub every_attempt: bool,
}

/// The definition and the person that an attempt begins with.
#[derive(Clone, Copy, Debug)]
pub struct Resumption<'r> {
    pub actor: &'r str,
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
    /// As they may be shown.
    pub params: &'s Params,
    pub business_date: Date,
    /// The caller named the date, so a finished run for it means that there is nothing to do.
    pub is_dated: bool,
    pub again: bool,
    /// The job's target settles an earlier day's unfinished work, so that is no obstacle.
    pub settles_itself: bool,
    pub corrects: Option<i64>,
    pub parent: Option<i64>,
    pub business_key: Option<&'s str>,
    pub with: Resumption<'s>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Admission {
    Started(Attempt),
    /// Its owner is alive.
    Live(Run),
    /// It is for an earlier date, and unfinished.
    Earlier(Run),
    /// It is over, and cannot be resumed.
    Over(Run),
    /// These steps wait for a person.
    InDoubt(Run, Vec<Step>),
}

impl Store {
    pub fn submit(&self, submission: &Submission) -> Result<Admission> {
        let identity = submission.identity;
        let (date, uuid) = (submission.business_date.to_string(), uuid::Uuid::new_v4().to_string());
        self.change(|session| {
            // One at a time, or two launches could each find no run and make one.
            session.execute("update dayend_store set version = version", &[])?;
            let unfinished = session.runs(
                "state in ('running', 'failed', 'stopped', 'blocked') and identity = ? order by id",
                params![identity],
            )?;
            if let Some(run) = unfinished.iter().rfind(|run| run.business_date == submission.business_date) {
                let is_ours_already = run.uuid == uuid;
                return if is_ours_already {
                    Ok(Admission::Started(Attempt { run: run.id, number: 1 }))
                } else {
                    session.resume(run.id, &submission.with)
                };
            }
            const NOTHING_STARTED: Option<i64> = Some(2);
            let mut earlier = unfinished
                .into_iter()
                .filter(|run| run.business_date < submission.business_date && run.exit_code != NOTHING_STARTED);
            if let Some(run) = earlier.next().filter(|_| !submission.is_dated && !submission.settles_itself) {
                return Ok(if run.state == RunState::Running { Admission::Live(run) } else { Admission::Earlier(run) });
            }
            let done = "identity = ? and business_date = ? and state = 'succeeded' order by id desc limit 1";
            match session.runs(done, params![identity, &date])?.pop() {
                Some(run) if submission.is_dated && !submission.again => Ok(Admission::Over(run)),
                _ => session.insert_run(submission, identity, &uuid),
            }
        })
    }

    pub fn resume(&self, run: i64, with: &Resumption) -> Result<Admission> {
        self.change(|session| session.resume(run, with))
    }
}

impl Session<'_> {
    fn insert_run(&mut self, submission: &Submission, identity: &str, uuid: &str) -> Result<Admission> {
        let insert = "insert into dayend_runs (uuid, job, identity, params, business_date, corrects, parent, \
            business_key, once, state,
                        attempt, snapshot, seen_at, started_at)
                      values (?, ?, ?, ?, ?, ?, ?, ?, ?, 'running', 0, '', {now}, {now}) returning id";
        let Submission { job, corrects, parent, business_key, .. } = *submission;
        let (params, date) = (to_json(submission.params), submission.business_date.to_string());
        let id = self
            .query(
                insert,
                params![
                    uuid,
                    job,
                    identity,
                    &params,
                    &date,
                    corrects,
                    parent,
                    business_key,
                    submission.is_dated && !submission.again
                ],
            )?
            .swap_remove(0)
            .take()?;
        self.begin_attempt(Attempt { run: id, number: 1 }, &submission.with)
    }

    fn resume(&mut self, id: i64, with: &Resumption) -> Result<Admission> {
        let run = self.run_for_change(id)?;
        if !run.state.can_reopen() {
            return Ok(if run.state == RunState::Running { Admission::Live(run) } else { Admission::Over(run) });
        }
        self.settle_interruption(&run)?;
        self.follow_renames(id, with.steps)?;
        self.refuse_unclear_renames(id, with.steps)?;
        let mut in_doubt = self.steps("run_id = ? and state = 'in_doubt' order by ordinal, part", params![id])?;
        in_doubt.retain(|step| {
            let seed = with.steps.iter().find(|seed| seed.name == step.name);
            seed.is_some_and(|seed| !seed.repeatable && !seed.every_attempt && seed.has_items == (step.part > 0))
        });
        if !in_doubt.is_empty() {
            self.execute("update dayend_runs set state = 'blocked', exit_code = 12 where id = ?", params![id])?;
            return Ok(Admission::InDoubt(self.run(id)?, in_doubt));
        }
        self.begin_attempt(Attempt { run: id, number: run.attempt + 1 }, with)
    }

    /// Records that the run's owner died, and what that leaves of the steps that it was running.
    pub fn settle_interruption(&mut self, run: &Run) -> Result<()> {
        if run.state != RunState::Interrupted {
            return Ok(());
        }
        self.execute(
            "update dayend_steps set state = case repeatable when 0 then 'in_doubt' else 'stopped' end, message = \
             'interrupted'
             where run_id = ? and state = 'running'",
            params![run.id],
        )?;
        self.execute(
            "update dayend_attempts set state = 'interrupted' where run_id = ? and attempt = ?",
            params![run.id, run.attempt],
        )?;
        self.execute(
            "update dayend_runs set state = 'failed', exit_code = 8, owner = null, ended_at = seen_at where id = ?",
            params![run.id],
        )
        .map(drop)
    }

    fn begin_attempt(&mut self, attempt: Attempt, with: &Resumption) -> Result<Admission> {
        let Attempt { run, number } = attempt;
        let digest = blake3::hash(with.snapshot.as_bytes()).to_string();
        self.execute(
            "insert into dayend_snapshots values (?, ?) on conflict do nothing",
            params![&digest, with.snapshot],
        )?;
        let is_new_definition = number > 1
            && self.query("select 1 from dayend_runs where id = ? and snapshot = ?", params![run, &digest])?.is_empty();
        // Leave to load a duplicate lasts for the run. Leave to start again over written rows is for one attempt only.
        let keeps_leave = with.allow_duplicate && !with.from_start;
        self.execute(
            "update dayend_runs set state = 'running', exit_code = null, attempt = ?, snapshot = ?, owner = ?, \
             seen_at = {now},
               ended_at = null, stop_requested = 0, allow_duplicate = allow_duplicate | ? where id = ?",
            params![number, &digest, &to_json(Owner::this_process()), keeps_leave, run],
        )?;
        let insert =
            "insert into dayend_attempts (run_id, attempt, actor, snapshot, started_at) values (?, ?, ?, ?, {now})";
        self.execute(insert, params![run, number, with.actor, &digest])?;
        self.seed_steps(run, with.steps)?;
        let remarks = [
            (is_new_definition, "with a changed definition"),
            (with.allow_duplicate, "--allow-duplicate"),
            (with.from_start, "--from-start"),
        ];
        let remarks: Vec<&str> = remarks.into_iter().filter(|(holds, _)| *holds).map(|(_, remark)| remark).collect();
        self.audit(with.actor, if number == 1 { "start" } else { "resume" }, run, &remarks.join(" "))?;
        Ok(Admission::Started(attempt))
    }

    /// A step that is gone, and a new one that does the very same, are one step: it must not run a second time.
    /// One that was interrupted is not followed, since its processes and its mark go by its name.
    fn follow_renames(&mut self, run: i64, seeds: &[StepSeed]) -> Result<()> {
        let mut known = self.fingerprints(run, "true")?;
        let added: Vec<&StepSeed> =
            seeds.iter().filter(|seed| known.iter().all(|(name, _)| *name != seed.name)).collect();
        let interrupted = self.fingerprints(run, "state in ('in_doubt', 'stopped', 'waiting')")?;
        known.retain(|step| seeds.iter().all(|seed| seed.name != step.0) && !interrupted.contains(step));
        for seed in added {
            let Some((old, _)) =
                known.iter().position(|(_, fingerprint)| *fingerprint == seed.fingerprint).map(|at| known.remove(at))
            else {
                continue;
            };
            self.execute(
                "update dayend_steps set name = ? where run_id = ? and name = ?",
                params![&seed.name, run, &old],
            )?;
            self.execute(
                "update dayend_run_rejects set step = ? where run_id = ? and step = ?",
                params![&seed.name, run, &old],
            )?;
        }
        Ok(())
    }

    /// Each step's name and fingerprint.
    fn fingerprints(&mut self, run: i64, condition: &str) -> Result<Vec<(String, String)>> {
        let select = format!(
            "select name, fingerprint from dayend_steps where run_id = ? and part = 0 and {condition} order by ordinal"
        );
        self.query(&select, params![run])?.into_iter().map(|mut row| Ok((row.take()?, row.take()?))).collect()
    }

    /// A step that has done work, and may now stand under another name, would do it again.
    fn refuse_unclear_renames(&mut self, run: i64, seeds: &[StepSeed]) -> Result<()> {
        let known = self.fingerprints(run, "true")?;
        for (name, fingerprint) in self.fingerprints(run, "started_at is not null and state <> 'skipped'")? {
            let now = seeds.iter().find(|seed| seed.name == name);
            let may_be_it = |seed: &&StepSeed| match (now, known.iter().find(|(name, _)| *name == seed.name)) {
                (None, None) => true,
                (_, before) => seed.fingerprint == fingerprint && before.is_none_or(|(_, old)| *old != fingerprint),
            };
            let is_in_place = now.is_some_and(|seed| seed.fingerprint == fingerprint);
            if let Some(other) = seeds.iter().filter(|seed| !is_in_place && !seed.every_attempt).find(may_be_it) {
                let message =
                    format!("the step `{name}` has run, and `{}` may be that step under another name", other.name);
                return Err(Fault::blocked(message)
                    .hint(format!("keep `{name}` in the job, under that name, until run {run} is over")));
            }
        }
        Ok(())
    }

    /// Brings the rows in line with the definition, and makes whatever is not through pending again.
    fn seed_steps(&mut self, run: i64, seeds: &[StepSeed]) -> Result<()> {
        let known = self.steps("run_id = ? and part = 0", params![run])?;
        for dropped in known.iter().filter(|step| seeds.iter().all(|seed| seed.name != step.name)) {
            // One that has done something stays on record.
            self.execute(
                "delete from dayend_steps where run_id = ? and name = ? and started_at is null",
                params![run, &dropped.name],
            )?;
        }
        let mut new_rows: Vec<Vec<Param>> = Vec::new();
        for (ordinal, seed) in seeds.iter().enumerate() {
            if known.iter().all(|step| step.name != seed.name) {
                new_rows.push(
                    params![
                        run,
                        0i64,
                        &seed.name,
                        ordinal,
                        "pending",
                        seed.has_counts,
                        seed.repeatable,
                        &seed.fingerprint
                    ]
                    .to_vec(),
                );
                continue;
            }
            let update = "update dayend_steps set ordinal = ?, has_counts = ?, repeatable = ?, fingerprint = ? where \
                run_id = ? and name = ?";
            self.execute(
                update,
                params![ordinal, seed.has_counts, seed.repeatable, &seed.fingerprint, run, &seed.name],
            )?;
            let is_through = known.iter().any(|step| step.name == seed.name && step.state.is_through());
            if seed.every_attempt && is_through {
                self.reset_step(run, &seed.name)?;
            } else if !is_through {
                let again = "update dayend_steps set state = 'pending', rc = null, tries = 0, message = null, hint = \
                    null, wake_at = null,
                               ended_at = null where run_id = ? and name = ? and state not in ('succeeded', 'skipped')";
                self.execute(again, params![run, &seed.name])?;
            }
        }
        self.database.insert_rows(
            "dayend_steps (run_id, part, name, ordinal, state, has_counts, repeatable, fingerprint)",
            &new_rows,
        )
    }
}
