//! Moving runs and steps on: starting a queued run, making steps ready, handing them to workers, and ending the run.

use dayend_port::{Owner, Param, params};
use dayend_record::Result;
use jiff::Timestamp;

use crate::model::{MET, rank, take_stop, take_time};
use crate::session::{Session, to_json};
use crate::work::THIS_STEP;
use crate::{Attempt, Claim, Holds, Move, Run, RunState, Step, StepState, StopCause, Store, Waiting};

/// Whose runs a dispatcher looks after.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Charge {
    ThisProcess,
    Served,
}

/// A step or an item that is ready or running.
#[derive(Clone, Debug, PartialEq)]
pub struct Work {
    pub attempt: Attempt,
    pub name: String,
    pub part: i64,
    pub is_running: bool,
    pub fence: i64,
    pub node: Option<String>,
    pub labels: Vec<String>,
    /// The rest are its run's.
    pub stop: Option<StopCause>,
    pub is_out_of_time: bool,
    pub rate: Option<u64>,
    pub rank: i64,
}

/// How far a step's items are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub any_pending: bool,
    pub ready: usize,
    pub running: usize,
    /// Each for a run of its own.
    pub awaiting: usize,
    /// The first that waits for a time does so until then.
    pub wake: Option<Timestamp>,
}

/// Takes [`Charge::owner`].
const IN_CHARGE: &str = "coalesce(r.owner, '') = ?";

impl Charge {
    fn owner(self) -> String {
        if self == Charge::ThisProcess { to_json(Owner::this_process()) } else { String::new() }
    }
}

impl Work {
    fn place(&self) -> [Param<'_>; 3] {
        *params![self.attempt.run, self.part, &self.name]
    }
}

impl Store {
    /// What the servers and workers are doing, or could be.
    pub fn served_work(&self) -> Result<Vec<Work>> {
        self.read(|session| session.work(Charge::Served))
    }

    pub fn count_runs(&self, state: RunState) -> Result<u64> {
        self.read(|session| {
            session.query_one("select count(*) from dayend_runs where state = ?", params![state.word()])?.take()
        })
    }

    /// Shows that this process is alive, for the runs that it owns.
    pub fn renew_own_runs(&self) -> Result<()> {
        let touch = "update dayend_runs set seen_at = {now} where state in ('queued', 'running') and owner = ?";
        self.beat(touch, params![&to_json(Owner::this_process())]).map(drop)
    }
}

impl Session<'_> {
    pub fn live_runs(&mut self) -> Result<Vec<Run>> {
        self.runs("state in ('queued', 'running')", &[])
    }

    /// The running ones in which something has happened, or a time has come.
    pub fn due_runs(&mut self, charge: Charge) -> Result<Vec<Run>> {
        let (owner, now) = (charge.owner(), self.now_ms());
        let due = format!("select id from dayend_runs r where look_at <= ? and {IN_CHARGE} order by look_at");
        self.runs(&format!("id in ({due})"), params![now, &owner])
    }

    pub fn next_look(&mut self, charge: Charge) -> Result<Option<Timestamp>> {
        let owner = charge.owner();
        let select =
            format!("select look_at from dayend_runs r where look_at is not null and {IN_CHARGE} order by 1 limit 1");
        Ok(self.query_as(&select, params![&owner], take_time)?.pop().flatten())
    }

    pub fn look_again(&mut self, run: i64, at: Option<Timestamp>) -> Result<()> {
        let update = "update dayend_runs set look_at = ? where id = ? and state = 'running'";
        self.execute(update, params![at.map(Timestamp::as_millisecond), run]).map(drop)
    }

    pub(crate) fn look_soon(&mut self, run: i64) -> Result<()> {
        self.make_news();
        self.look_again(run, Some(Timestamp::UNIX_EPOCH))
    }

    pub fn set_waiting(&mut self, run: i64, waiting: Option<&Waiting>) -> Result<()> {
        self.update_run(run, "waiting = ?", params![waiting.map(to_json).as_deref()])
    }

    /// Lets a queued run go.
    pub fn start_run(&mut self, run: &Run, holds: &Holds) -> Result<()> {
        let (now, holds) = (self.now_ms(), (*holds != Holds::default()).then(|| to_json(holds)));
        let started = if run.attempt == 1 { now } else { run.started.as_millisecond() };
        let start = "state = 'running', holds = ?, waiting = null, look_at = 0, begun_at = ?, started_at = ?";
        self.update_run(run.id, start, params![holds.as_deref(), now, started])
    }

    /// A hold that came since the move was decided wins.
    pub fn apply(&mut self, run: i64, change: &Move) -> Result<()> {
        self.make_news();
        match change {
            Move::Ready(name) => {
                let ready = "update dayend_steps set state = 'ready'
                             where run_id = ? and part = 0 and name = ? and state in ('pending', 'waiting')
                               and held = 0 and (select held from dayend_runs where id = run_id) = 0";
                self.execute(ready, params![run, name]).map(drop)
            }
            Move::End(name, ending) => {
                // The tasks of a `for_each` that has failed stay open for the next attempt.
                if self.exists(
                    &format!("dayend_steps where state = 'pending' and {THIS_STEP}"),
                    params![run, 0i64, name],
                )? {
                    self.cancel_tasks(run, Some(name), None, "the run no longer comes to it")?;
                }
                if ending.state == StepState::Skipped {
                    self.mind_skipped_task(run, name)?;
                }
                self.end_step(params![run, 0i64, name], "state in ('pending', 'waiting')", ending)
            }
        }
    }

    /// Takes back what is ready of a step and its items. One that has work going on elsewhere must still collect it.
    pub fn withdraw(&mut self, run: i64, name: &str) -> Result<u64> {
        let back = "update dayend_steps set state = 'pending', node = null
                    where run_id = ? and name = ? and state = 'ready' and awaits is null and remote is null";
        self.execute(back, params![run, name])
    }

    pub fn tally(&mut self, run: i64, name: &str) -> Result<Tally> {
        let items = "dayend_steps where run_id = ? and name = ? and part > 0 and";
        let any_pending = self.exists(&format!("{items} state = 'pending'"), params![run, name])?;
        let select = format!(
            "select count(case state when 'ready' then 1 end), count(case state when 'running' then 1 end),
               count(case state when 'waiting' then awaits end), min(case state when 'waiting' then wake_at end)
             from {items} state in ('ready', 'running', 'waiting')"
        );
        let row = &mut self.query_one(&select, params![run, name])?;
        Ok(Tally {
            any_pending,
            ready: row.take()?,
            running: row.take()?,
            awaiting: row.take()?,
            wake: take_time(row)?,
        })
    }

    /// Makes up to `most` more items ready, first those whose wait is over.
    pub fn ready_items(&mut self, run: i64, name: &str, most: usize) -> Result<()> {
        let ready = |which: &str| {
            format!(
                "update dayend_steps set state = 'ready' where run_id = ? and name = ? and part in (
                   select part from dayend_steps where run_id = ? and name = ? and part > 0 and {which}
                   order by part limit ?)"
            )
        };
        let (step, now) = (params![run, name, run, name], self.now_ms());
        // One that waits for a run has its place already.
        let timed_out = ready("state = 'waiting' and awaits is not null and wake_at <= ?");
        let mut made = self.execute(&timed_out, &[&step[..], params![now, i64::MAX]].concat())?;
        let woken =
            self.execute(&ready("state = 'waiting' and wake_at <= ?"), &[&step[..], params![now, most]].concat())?;
        made +=
            woken + self.execute(&ready("state = 'pending'"), &[&step[..], params![most as u64 - woken]].concat())?;
        if made > 0 {
            self.make_news();
        }
        Ok(())
    }

    /// The runs that a step or its items wait for.
    pub fn awaited_by(&mut self, run: i64, name: &str) -> Result<Vec<i64>> {
        let select = "select awaits from dayend_steps
                      where run_id = ? and name = ? and state = 'waiting' and awaits is not null";
        self.query_as(select, params![run, name], |row| row.take())
    }

    /// Has the runs that wait for this one looked at.
    pub fn tell_awaiting(&mut self, run: i64) -> Result<()> {
        let select = "select distinct run_id from dayend_steps where awaits = ? and state = 'waiting'";
        self.query_as(select, params![run], |row| row.take())?.into_iter().try_for_each(|run| self.look_soon(run))
    }

    pub fn has_lost_item(&mut self, run: i64, name: &str) -> Result<bool> {
        let lost = "dayend_steps where run_id = ? and name = ? and state in ('failed', 'blocked', 'in_doubt')";
        self.exists(lost, params![run, name])
    }

    /// Best first.
    pub fn work(&mut self, charge: Charge) -> Result<Vec<Work>> {
        let owner = charge.owner();
        let select = format!(
            "select r.id, r.attempt, s.name, s.part, s.state, s.fence, s.node, s.labels, r.stop_requested,
               r.waiting is not null, r.rate, r.queued_at, r.priority + r.urgency, s.ordinal
             from dayend_steps s cross join dayend_runs r
             where s.state in ('ready', 'running') and r.id = s.run_id and r.state = 'running' and {IN_CHARGE}"
        );
        let mut work: Vec<(Work, i64)> = self.query_as(&select, params![&owner], |row| {
            let work = Work {
                attempt: Attempt { run: row.take()?, number: row.take()? },
                name: row.take()?,
                part: row.take()?,
                is_running: row.take::<StepState>()? == StepState::Running,
                fence: row.take()?,
                node: row.take()?,
                labels: row.take_json::<Option<_>>()?.unwrap_or_default(),
                stop: take_stop(row)?,
                is_out_of_time: row.take()?,
                rate: row.take()?,
                rank: rank(row.take()?, row.take()?),
            };
            Ok((work, row.take()?))
        })?;
        work.sort_by_key(|(work, ordinal)| (work.rank, work.attempt.run, work.part, *ordinal));
        Ok(work.into_iter().map(|(work, _)| work).collect())
    }

    /// Sets ready work aside for a worker. Until that claims it, it is sure not to have begun.
    pub fn offer(&mut self, work: &Work, node: Option<&str>) -> Result<()> {
        let offer = format!("update dayend_steps set node = ? where state = 'ready' and {THIS_STEP}");
        self.execute(&offer, &[&params![node][..], &work.place()].concat())?;
        self.make_news();
        self.head().concerns.extend(node.map(str::to_owned));
        Ok(())
    }

    /// For a claim whose commit was never answered, so that nobody has begun on it.
    pub fn hand_back(&mut self, work: &Work) -> Result<()> {
        self.execute(&format!("update dayend_steps set state = 'ready' where {THIS_STEP}"), &work.place())?;
        self.look_soon(work.attempt.run)
    }

    /// Takes ready work. The claim has the step as it was until now.
    pub fn claim(&mut self, work: &Work, node: Option<&str>) -> Result<Option<Claim>> {
        let Some(step) = self.steps_where(&format!("state = 'ready' and {THIS_STEP}"), &work.place())?.pop() else {
            return Ok(None);
        };
        let take = format!(
            "update dayend_steps set state = 'running', fence = fence + 1, attempt = ?, node = ?, wake_at = null,
               awaits = null, message = null, hint = null, pace = null, partitions = null,
               started_at = coalesce(started_at, ?)
             where {THIS_STEP}"
        );
        let values = params![work.attempt.number, node, self.now_ms()];
        self.execute(&take, &[&values[..], &work.place()].concat())?;
        let fence = step.fence + 1;
        let step = Step { state: StepState::Running, fence, ..step };
        Ok(Some(Claim { attempt: work.attempt, step, fence: Some(fence) }))
    }

    pub fn end_run(&mut self, attempt: Attempt, state: RunState, exit_code: i64) -> Result<()> {
        let (Attempt { run, number }, now) = (attempt, self.now_ms());
        let end =
            "update dayend_attempts set state = ?, ended_at = ? where run_id = ? and attempt = ? and state is null";
        if self.execute(end, params![state.word(), now, run, number])? == 0 {
            return Ok(());
        }
        self.update_run(
            run,
            "state = ?, exit_code = ?, ended_at = ?, owner = null, stop_requested = 0, look_at = null, waiting = null",
            params![state.word(), exit_code, now],
        )?;
        self.execute(
            "update dayend_steps set state = 'pending', node = null where run_id = ? and state in ('ready', 'waiting')",
            params![run],
        )?;
        let wake = "update dayend_steps set state = 'ready', wake_at = null where awaits = ? and state = 'waiting'";
        self.execute(wake, params![run])?;
        self.audit("dayend", "end", Some(run), &format!("{}, exit code {exit_code}", state.word()))?;
        if state == RunState::Succeeded { self.supersede_others(run) } else { Ok(()) }
    }

    /// A run of one step has nothing left to do once another run has finished its load.
    fn supersede_others(&mut self, run: i64) -> Result<()> {
        let sharing = format!(
            "id in (select other.run_id from dayend_steps own cross join dayend_steps other
                    where own.run_id = ? and own.part = 0 and own.load_id not like '{MET}%'
                      and other.load_id = own.load_id and other.run_id <> own.run_id)
             and (select count(*) from dayend_steps where run_id = id and (part = 0 or item is not null)) = 1"
        );
        let others = self.runs(&sharing, params![run])?;
        for other in others.iter().filter(|other| other.state.can_resume()) {
            self.settle_interruption(other)?;
            self.update_run(other.id, "state = 'superseded'", &[])?;
            self.audit("dayend", "supersede", Some(other.id), &format!("run {run} finished its load"))?;
        }
        Ok(())
    }
}
