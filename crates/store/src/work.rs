//! What the owner of an attempt does: move steps on, claim them, and record what came of them.

use std::collections::HashMap;

use dayend_port::{Owner, Param, params};
use dayend_record::{Counts, Fault, Result};
use jiff::Timestamp;

use crate::journal::storable;
use crate::session::{Session, to_json};
use crate::{Attempt, Claim, Ending, Move, RunState, Step, StepState, Store};

/// What an owner learns from a look at its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pulse {
    GoOn,
    Stop,
    /// Another attempt has the run.
    Lost,
}

const THIS_STEP: &str = "run_id = ? and part = ? and name = ?";

fn place(claim: &Claim) -> [Param<'_>; 3] {
    *params![claim.attempt.run, claim.step.part, &claim.step.name]
}

fn lost() -> Fault {
    Fault::blocked("another process has taken this run over")
}

impl Store {
    /// With `renew`, also shows that the owner is alive.
    pub fn pulse(&self, attempt: Attempt, renew: bool) -> Result<Pulse> {
        if renew {
            let touch = "update dayend_runs set seen_at = {now} where id = ? and attempt = ?";
            self.change(|session| session.execute(touch, params![attempt.run, attempt.number]))?;
        }
        let select = "select stop_requested from dayend_runs where id = ? and attempt = ? and state = 'running'";
        let found = self.read(|session| session.query(select, params![attempt.run, attempt.number]))?.pop();
        found.map_or(Ok(Pulse::Lost), |mut row| Ok(if row.take()? { Pulse::Stop } else { Pulse::GoOn }))
    }

    /// Applies the moves, then claims up to the given number of what is ready under each name: a step, or its items.
    /// A hold that came since the moves were decided wins.
    pub fn advance(&self, attempt: Attempt, moves: &[Move], wanted: &[(&str, usize)]) -> Result<Vec<Claim>> {
        // Claims from a commit whose answer was lost are still ours, and nobody is running them.
        let mut earlier: Vec<Claim> = Vec::new();
        self.change(|session| {
            session.own(attempt)?;
            if earlier.first().is_some_and(|claim| session.confirm(claim).is_ok()) {
                return Ok(earlier.clone());
            }
            for change in moves {
                match change {
                    Move::Ready(name) => session.make_ready(attempt.run, name)?,
                    Move::End(name, ending) => drop(session.end_step(
                        params![attempt.run, 0i64, name],
                        "state in ('pending', 'waiting')",
                        ending,
                    )?),
                }
            }
            earlier.clear();
            for &(name, most) in wanted {
                earlier.extend(session.claim(attempt, name, most)?);
            }
            Ok(earlier.clone())
        })
    }

    pub fn finish(&self, claim: &Claim, ending: &Ending) -> Result<()> {
        self.change(|session| {
            session.own(claim.attempt)?;
            session.end_step(&place(claim), "state = 'running'", ending).map(drop)
        })
    }

    /// Gives a claimed step its items, for which it then waits. Items from an earlier attempt stay as they are, and
    /// those of them that are not through become ready.
    pub fn expand(&self, claim: &Claim, items: Option<&[String]>) -> Result<()> {
        let Claim { attempt: Attempt { run, .. }, step } = claim;
        self.change(|session| {
            session.own(claim.attempt)?;
            let mark = "update dayend_steps set state = 'waiting', wake_at = null, memo = 'expanded' where state = \
                'running' and";
            if session.execute(&format!("{mark} {THIS_STEP}"), &place(claim))? == 0 {
                return Ok(());
            }
            let mut loads: HashMap<String, String> =
                step.prior_load.as_deref().and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default();
            let items: Vec<_> = items.into_iter().flatten().map(|item| (item, loads.remove(item))).collect();
            let rows = items.iter().zip(1i64..).map(|((item, load), part)| {
                let has_counts = step.counts.is_some();
                params![*run, part, &step.name, 0i64, "pending", has_counts, true, step.round, *item, load.as_deref()]
                    .to_vec()
            });
            let columns = "run_id, part, name, ordinal, state, has_counts, repeatable, round, item, prior_load";
            session.database.insert_rows(&format!("dayend_steps ({columns})"), &rows.collect::<Vec<_>>())?;
            let ready = "update dayend_steps set state = 'ready',
                           repeatable = (select repeatable from dayend_steps where run_id = ? and part = 0 and name = ?)
                         where run_id = ? and name = ? and state = 'pending' and part > 0";
            session.execute(ready, params![*run, &step.name, *run, &step.name]).map(drop)
        })
    }

    /// `None` once no item is under way. Otherwise the time from which one that is not running can be claimed, if any.
    pub fn items_under_way(&self, run: i64, step: &str) -> Result<Option<Option<Timestamp>>> {
        self.read(|session| {
            let mut first_in = |state: &str, order: &str| {
                let select =
                    format!("run_id = ? and name = ? and state = '{state}' and part > 0 order by {order} limit 1");
                session.steps(&select, params![run, step]).map(|mut found| found.pop())
            };
            if first_in("ready", "part")?.is_some() {
                return Ok(Some(Some(Timestamp::UNIX_EPOCH)));
            }
            Ok(first_in("waiting", "wake_at")?.or(first_in("running", "part")?).map(|item| item.wake))
        })
    }

    pub fn set_load(&self, claim: &Claim, load: &str) -> Result<()> {
        self.set(claim, "load_id = ?", params![load])
    }

    pub fn set_memo(&self, claim: &Claim, memo: &str) -> Result<()> {
        self.set(claim, "memo = ?", params![memo])
    }

    pub fn set_counts(&self, claim: &Claim, counts: Counts) -> Result<()> {
        self.set(claim, SET_COUNTS, &count_params(counts))
    }

    /// Starts the copy of a step's books afresh, from what its target has committed.
    pub fn restart_books(&self, claim: &Claim, counts: Counts, surround: (&[u8], &[u8])) -> Result<()> {
        self.change(|session| {
            session.confirm(claim)?;
            session
                .execute("delete from dayend_run_rejects where run_id = ? and part = ? and step = ?", &place(claim))?;
            let update = format!("update dayend_steps set {SET_COUNTS}, raw_head = ?, raw_tail = ? where {THIS_STEP}");
            session
                .execute(&update, &[&count_params(counts)[..], params![surround.0, surround.1], &place(claim)].concat())
                .map(drop)
        })
    }

    fn set(&self, claim: &Claim, assignments: &str, values: &[Param]) -> Result<()> {
        self.change(|session| {
            session.confirm(claim)?;
            session
                .execute(
                    &format!("update dayend_steps set {assignments} where {THIS_STEP}"),
                    &[values, &place(claim)].concat(),
                )
                .map(drop)
        })
    }

    pub fn end_run(&self, attempt: Attempt, state: RunState, exit_code: i64) -> Result<()> {
        let Attempt { run, number } = attempt;
        self.change(|session| {
            let end =
                "update dayend_runs set state = ?, exit_code = ?, owner = null, ended_at = {now}, stop_requested = 0
                       where id = ? and attempt = ? and state = 'running'";
            if session.execute(end, params![state.word(), exit_code, run, number])? == 0 {
                return Ok(());
            }
            session.execute(
                "update dayend_attempts set state = ?, ended_at = {now} where run_id = ? and attempt = ?",
                params![state.word(), run, number],
            )?;
            session.execute(
                "update dayend_steps set state = 'pending' where run_id = ? and state in ('ready', 'waiting')",
                params![run],
            )?;
            session.audit("dayend", "end", run, &format!("{}, exit code {exit_code}", state.word()))?;
            if state == RunState::Succeeded { session.supersede_others(run) } else { Ok(()) }
        })
    }
}

const SET_COUNTS: &str = "records_read = ?, written = ?, filtered = ?, rejected = ?";

fn count_params(counts: Counts) -> [Param<'static>; 4] {
    *params![counts.read, counts.written, counts.filtered, counts.rejected]
}

impl Session<'_> {
    /// Locks the run, and fails unless the attempt still has it.
    fn own(&mut self, attempt: Attempt) -> Result<()> {
        let touch = "update dayend_runs set seen_at = {now} where id = ? and attempt = ? and state = 'running'";
        if self.execute(touch, params![attempt.run, attempt.number])? == 1 { Ok(()) } else { Err(lost()) }
    }

    pub fn confirm(&mut self, claim: &Claim) -> Result<()> {
        self.own(claim.attempt)?;
        let running =
            self.query(&format!("select 1 from dayend_steps where state = 'running' and {THIS_STEP}"), &place(claim))?;
        if running.is_empty() { Err(lost()) } else { Ok(()) }
    }

    fn make_ready(&mut self, run: i64, name: &str) -> Result<()> {
        let ready = "update dayend_steps set state = 'ready' where run_id = ? and part = 0 and name = ? and state in \
            ('pending', 'waiting')
                     and held = 0 and (select held from dayend_runs where id = run_id) = 0";
        self.execute(ready, params![run, name]).map(drop)
    }

    fn claim(&mut self, attempt: Attempt, name: &str, most: usize) -> Result<Vec<Claim>> {
        let due = "update dayend_steps set state = 'ready' where run_id = ? and name = ? and state = 'waiting' and \
            part > 0 and wake_at <= ?";
        self.execute(due, params![attempt.run, name, Timestamp::now().as_millisecond()])?;
        let ready = self.steps(
            "run_id = ? and name = ? and state = 'ready' order by part limit ?",
            params![attempt.run, name, most],
        )?;
        let take = format!(
            "update dayend_steps set state = 'running', attempt = ?, owner = ?, wake_at = null, message = null, hint \
             = null,
               started_at = coalesce(started_at, {{now}}) where {THIS_STEP}"
        );
        let owner = to_json(Owner::this_process());
        let claim = |step: Step| {
            let claim = Claim { attempt, step: Step { state: StepState::Running, ..step } };
            self.execute(&take, &[&params![attempt.number, &owner][..], &place(&claim)].concat()).map(|_| claim)
        };
        ready.into_iter().map(claim).collect()
    }

    fn end_step(&mut self, place: &[Param], condition: &str, ending: &Ending) -> Result<u64> {
        if let Some(counts) = ending.counts {
            self.execute(
                &format!("update dayend_steps set {SET_COUNTS} where {condition} and {THIS_STEP}"),
                &[&count_params(counts), place].concat(),
            )?;
        }
        let ended = if ending.state == StepState::Waiting { "null" } else { "{now}" };
        let update = format!(
            "update dayend_steps set state = ?, rc = ?, output = ?, message = ?, hint = ?, wake_at = ?, tries = tries \
             + ?,
               owner = null, ended_at = {ended} where {condition} and {THIS_STEP}"
        );
        let [output, message, hint] =
            [&ending.output, &ending.message, &ending.hint].map(|text| text.as_deref().map(storable));
        let wake = ending.wake.map(Timestamp::as_millisecond);
        let values = params![
            ending.state.word(),
            ending.rc,
            output.as_deref(),
            message.as_deref(),
            hint.as_deref(),
            wake,
            ending.is_retry
        ];
        self.execute(&update, &[values, place].concat())
    }

    /// A run of one step has nothing left to do once another run has finished its load.
    fn supersede_others(&mut self, run: i64) -> Result<()> {
        let others = self.runs(
            "id in (select other.run_id from dayend_steps own join dayend_steps other using (load_id)
                    where own.run_id = ? and own.part = 0 and other.run_id <> own.run_id)
             and (select count(*) from dayend_steps where run_id = id) = 1",
            params![run],
        )?;
        for other in others.iter().filter(|other| other.state.can_resume()) {
            self.settle_interruption(other)?;
            self.execute("update dayend_runs set state = 'superseded' where id = ?", params![other.id])?;
            self.audit("dayend", "supersede", other.id, &format!("run {run} finished its load"))?;
        }
        Ok(())
    }
}
