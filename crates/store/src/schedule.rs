//! What the scheduler must not forget: its cursors, the slots that it has filled, and deadlines.

use std::time::Duration;

use dayend_port::{SqlRow, params};
use dayend_record::Result;
use jiff::Timestamp;
use jiff::civil::Date;

use crate::admit::UNFINISHED;
use crate::model::{take_date, take_instant, words};
use crate::session::Session;
use crate::{Run, Store};

words! {
    DeadlineKind {
        /// The job is to have succeeded.
        Finish = "finish",
        /// Its file is to have come.
        File = "file",
    }
}

words! {
    DeadlineState {
        Open = "open",
        /// The forecast has been past it.
        AtRisk = "at_risk",
        Met = "met",
        Missed = "missed",
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Deadline {
    pub job: String,
    pub business_date: Date,
    pub kind: DeadlineKind,
    pub due: Timestamp,
    pub state: DeadlineState,
}

/// One slot with its run, or several in a row that were dropped.
#[derive(Clone, Debug, PartialEq)]
pub struct SlotRecord {
    pub unshifted: Timestamp,
    pub business_date: Date,
    pub run: Option<i64>,
    pub dropped: u64,
    /// The last of them.
    pub through: Timestamp,
}

fn deadline(row: &mut SqlRow) -> Result<Deadline> {
    let (job, business_date) = (row.take()?, take_date(row)?.unwrap_or_default());
    Ok(Deadline { job, business_date, kind: row.take()?, due: take_instant(row)?, state: row.take()? })
}

const DEADLINES: &str = "select job, business_date, kind, due_at, state from dayend_deadlines where";

const FOLLOWED: &str = "followed_through";

impl Store {
    pub fn followed_through(&self) -> Result<Option<(i64, i64)>> {
        self.read(|session| session.followed_through())
    }

    pub fn mark(&self, name: &str) -> Result<Option<String>> {
        self.read(|session| session.mark(name))
    }

    /// Soonest first.
    pub fn open_deadlines(&self) -> Result<Vec<Deadline>> {
        self.read(|session| session.open_deadlines())
    }

    pub fn deadlines_on(&self, date: Date) -> Result<Vec<Deadline>> {
        let select = format!("{DEADLINES} business_date = ? order by due_at, job");
        self.read(|session| session.query_as(&select, params![&date.to_string()], deadline))
    }

    /// Newest first.
    pub fn slots(&self, job: &str, most: u64) -> Result<Vec<SlotRecord>> {
        let select = "select unshifted, business_date, run_id, dropped, through from dayend_slots
                      where job = ? order by unshifted desc limit ?";
        self.read(|session| {
            session.query_as(select, params![job, most], |row| {
                let (unshifted, business_date) = (take_instant(row)?, take_date(row)?.unwrap_or_default());
                Ok(SlotRecord {
                    unshifted,
                    business_date,
                    run: row.take()?,
                    dropped: row.take()?,
                    through: take_instant(row)?,
                })
            })
        })
    }

    pub fn runs_on(&self, job: &str, date: Date) -> Result<Vec<Run>> {
        self.read(|session| session.runs_on(job, date))
    }

    /// How long the job's latest runs took, of those that succeeded at the first attempt.
    pub fn durations(&self, job: &str, most: u64) -> Result<Vec<Duration>> {
        let select = "select ended_at - started_at from dayend_runs
                      where job = ? and state = 'succeeded' and attempt = 1 and corrects is null
                      order by id desc limit ?";
        self.read(|session| session.query_as(select, params![job, most], crate::model::take_duration))
    }

    /// Each paused job, and who paused it.
    pub fn paused_jobs(&self) -> Result<Vec<(String, String)>> {
        let select = "select job, paused_by from dayend_jobs where paused_by is not null";
        self.read(|session| session.query_as(select, &[], |row| Ok((row.take()?, row.take()?))))
    }
}

impl Session<'_> {
    pub fn mark(&mut self, name: &str) -> Result<Option<String>> {
        Ok(self.query_as("select value from dayend_cursors where name = ?", params![name], |row| row.take())?.pop())
    }

    /// The revision up to which runs have been followed, and under which version of the project, so that a run that
    /// ends while no server runs still counts.
    pub fn followed_through(&mut self) -> Result<Option<(i64, i64)>> {
        let mark = self.mark(FOLLOWED)?.unwrap_or_default();
        Ok(mark.split_once(' ').and_then(|(revision, version)| revision.parse().ok().zip(version.parse().ok())))
    }

    pub fn set_followed_through(&mut self, revision: i64, version: i64) -> Result<()> {
        self.set_mark(FOLLOWED, &format!("{revision} {version}"))
    }

    pub fn set_mark(&mut self, name: &str, value: &str) -> Result<()> {
        let set = "insert into dayend_cursors values (?, ?) on conflict (name) do update set value = excluded.value";
        self.execute(set, params![name, value]).map(drop)
    }

    /// Whether it has a run, or has been dropped.
    pub fn has_slot(&mut self, job: &str, unshifted: Timestamp) -> Result<bool> {
        self.exists("dayend_slots where job = ? and unshifted = ?", params![job, unshifted.as_millisecond()])
    }

    /// The run of a slot of this business date, at whatever time that stood.
    pub fn run_of_date(&mut self, job: &str, date: Date, near: Timestamp) -> Result<Option<i64>> {
        const TWO_DAYS_MS: i64 = 48 * 3_600_000;
        let select = "select run_id from dayend_slots
                      where job = ? and unshifted between ? and ? and business_date = ? and dropped = 0 limit 1";
        let (near, date) = (near.as_millisecond(), date.to_string());
        Ok(self.query_as(select, params![job, near - TWO_DAYS_MS, near + TWO_DAYS_MS, &date], |row| row.take())?.pop())
    }

    /// Unless it was dropped.
    pub fn run_of_slot(&mut self, job: &str, unshifted: Timestamp) -> Result<Option<i64>> {
        let select = "select run_id from dayend_slots where job = ? and unshifted = ? and dropped = 0";
        Ok(self.query_as(select, params![job, unshifted.as_millisecond()], |row| row.take())?.pop())
    }

    pub fn record_slot(&mut self, job: &str, slot: &SlotRecord) -> Result<()> {
        let insert = "insert into dayend_slots values (?, ?, ?, ?, ?, ?) on conflict (job, unshifted) do update
                      set run_id = excluded.run_id, dropped = excluded.dropped";
        let (first, last) = (slot.unshifted.as_millisecond(), slot.through.as_millisecond());
        self.execute(insert, params![job, first, &slot.business_date.to_string(), slot.run, slot.dropped, last])
            .map(drop)
    }

    /// The runs of slots that this actor has made and that have never begun, oldest first.
    pub fn unbegun(&mut self, job: &str, actor: &str) -> Result<Vec<Run>> {
        let unbegun = "job = ? and state = 'queued' and attempt = 1 and actor = ? and exists (
                         select 1 from dayend_slots s
                         where s.job = dayend_runs.job and unshifted = slot_at and run_id = id)
                       order by id";
        self.runs(unbegun, params![job, actor])
    }

    /// Gives up a queued run, for a slot that is overtaken or a file that is gone.
    pub fn drop_run(&mut self, run: &Run, why: &str) -> Result<()> {
        self.end_run(run.current_attempt(), crate::RunState::Abandoned, 16)?;
        self.audit("dayend", "drop", Some(run.id), why)
    }

    /// The job's latest for a business date, newest first, without corrections.
    pub fn runs_on(&mut self, job: &str, date: Date) -> Result<Vec<Run>> {
        let on = "job = ? and business_date = ? and corrects is null order by id desc limit 1000";
        self.runs(on, params![job, &date.to_string()])
    }

    /// Without corrections, oldest first.
    pub fn unfinished_on(&mut self, job: &str, date: Date) -> Result<Vec<Run>> {
        let on = format!("job = ? and {UNFINISHED} and business_date || '' = ? and corrects is null order by id + 0");
        self.runs(&on, params![job, &date.to_string()])
    }

    pub fn unfinished_before(&mut self, job: &str, date: Date) -> Result<Vec<Run>> {
        let before = format!("job = ? and {UNFINISHED} and business_date || '' < ? and corrects is null");
        self.runs(&before, params![job, &date.to_string()])
    }

    /// The job's last run that is unfinished and comes before this one, by date and then by slot.
    pub fn earlier_unfinished(&mut self, run: &Run) -> Result<Option<Run>> {
        let earlier = "corrects is null and (business_date || '' < ? or business_date || '' = ? and slot_at < ?)
                       order by business_date || '' desc, slot_at desc, id + 0 desc limit 1";
        let (date, slot) = (run.business_date.to_string(), run.slot.map(Timestamp::as_millisecond));
        // In a long queue it is the run just before, and finding that need not read the whole queue.
        let nearest = format!(
            "id in (select id from dayend_runs where job = ? and (business_date, id) < (?, ?)
                    order by business_date desc, id desc limit 1) and {} and {earlier}",
            UNFINISHED.replace("state", "state || ''")
        );
        match self.runs(&nearest, params![&run.job, &date, run.id, &date, &date, slot])?.pop() {
            Some(found) => Ok(Some(found)),
            None => Ok(self
                .runs(&format!("job = ? and {UNFINISHED} and {earlier}"), params![&run.job, &date, &date, slot])?
                .pop()),
        }
    }

    pub fn paused_by(&mut self, job: &str) -> Result<Option<String>> {
        let select = "select paused_by from dayend_jobs where job = ?";
        Ok(self.query_as(select, params![job], |row| row.take())?.pop().flatten())
    }

    pub fn set_urgency(&mut self, run: i64, urgency: i64) -> Result<()> {
        self.update_run(run, "urgency = ?", params![urgency])
    }

    pub fn unfinished_runs(&mut self, job: &str) -> Result<Vec<Run>> {
        self.runs(&format!("job = ? and {UNFINISHED}"), params![job])
    }

    /// Those that have begun and can be resumed.
    pub fn halted_runs(&mut self, job: &str) -> Result<Vec<Run>> {
        self.runs("job = ? and state in ('failed', 'stopped', 'blocked')", params![job])
    }

    pub fn open_deadlines(&mut self) -> Result<Vec<Deadline>> {
        self.query_as(&format!("{DEADLINES} state in ('open', 'at_risk') order by due_at, job"), &[], deadline)
    }

    /// Makes the timer, or moves it. One that is settled stays so.
    pub fn plan_deadline(&mut self, deadline: &Deadline) -> Result<()> {
        let plan = "insert into dayend_deadlines values (?, ?, ?, ?, 'open')
                    on conflict (job, business_date, kind) do update set due_at = excluded.due_at
                    where dayend_deadlines.state in ('open', 'at_risk')";
        let Deadline { job, business_date, kind, due, .. } = deadline;
        self.execute(plan, params![job, &business_date.to_string(), kind.word(), due.as_millisecond()]).map(drop)
    }

    /// With no state, it is no longer in the plan. Says whether it was still as the caller saw it.
    pub fn move_deadline(&mut self, deadline: &Deadline, to: Option<DeadlineState>) -> Result<bool> {
        let it = "job = ? and business_date = ? and kind = ? and state = ?";
        let date = deadline.business_date.to_string();
        let place = params![&deadline.job, &date, deadline.kind.word(), deadline.state.word()];
        Ok(0 < match to {
            Some(to) => self.execute(
                &format!("update dayend_deadlines set state = ? where {it}"),
                &[&params![to.word()][..], place].concat(),
            )?,
            None => self.execute(&format!("delete from dayend_deadlines where {it}"), place)?,
        })
    }
}
