//! What becomes of a claimed step: its notes, its items and its end. A claim that has been taken over changes nothing.

use dayend_port::{Param, params};
use dayend_record::{Counts, Fault, Result};
use jiff::Timestamp;

use crate::journal::storable;
use crate::model::{CHILD, MET, SPLIT};
use crate::session::{Session, to_json};
use crate::{Claim, Ending, Pace, Partition, StepState, Store};

pub(crate) const THIS_STEP: &str = "run_id = ? and part = ? and name = ?";
const SET_COUNTS: &str = "records_read = ?, written = ?, filtered = ?, rejected = ?";

fn place(claim: &Claim) -> [Param<'_>; 3] {
    *params![claim.attempt.run, claim.step.part, &claim.step.name]
}

fn count_params(counts: Counts) -> [Param<'static>; 4] {
    *params![counts.read, counts.written, counts.filtered, counts.rejected]
}

impl Store {
    pub fn set_load(&self, claim: &Claim, load: &str) -> Result<()> {
        self.set(claim, "load_id = ?", params![load])
    }

    pub fn set_met_load(&self, claim: &Claim, load: &str) -> Result<()> {
        self.set_load(claim, &format!("{MET}{load}"))
    }

    pub fn set_child(&self, claim: &Claim, run: i64) -> Result<()> {
        self.set_load(claim, &format!("{CHILD}{run}"))
    }

    pub fn set_memo(&self, claim: &Claim, memo: &str) -> Result<()> {
        self.set(claim, "memo = ?, rerun_from = null", params![memo])
    }

    /// While it has one, a step whose worker dies is handed to another, which adopts the work.
    pub fn set_remote(&self, claim: &Claim, remote: Option<&str>) -> Result<()> {
        self.set(claim, "remote = ?", params![remote])
    }

    /// Why a running step makes no progress.
    pub fn set_message(&self, claim: &Claim, message: Option<&str>) -> Result<()> {
        self.set(claim, "message = ?", params![message.map(storable).as_deref()])
    }

    /// What a pod leaves for the step's worker to record.
    pub fn set_output(&self, claim: &Claim, output: &str) -> Result<()> {
        self.set(claim, "output = ?", params![output])
    }

    pub fn set_counts(&self, claim: &Claim, counts: Counts, pace: Option<Pace>) -> Result<()> {
        let pace = pace.as_ref().map(to_json);
        let values = [&count_params(counts)[..], params![pace.as_deref()]].concat();
        self.set(claim, &format!("{SET_COUNTS}, pace = ?, losses = 0"), &values)
    }

    pub fn set_partitions(&self, claim: &Claim, partitions: &[Partition]) -> Result<()> {
        self.set(claim, "partitions = ?", params![&to_json(&partitions)])
    }

    pub fn set_pace(&self, claim: &Claim, pace: Pace) -> Result<()> {
        self.set(claim, "pace = ?", params![&to_json(&pace)])
    }

    /// Starts the copy of a step's books afresh, from what its target has committed.
    pub fn restart_books(&self, claim: &Claim, counts: Counts, surround: (&[u8], &[u8])) -> Result<()> {
        self.change(|session| {
            session.confirm(claim)?;
            session
                .execute("delete from dayend_run_rejects where run_id = ? and part = ? and step = ?", &place(claim))?;
            let values = [&count_params(counts)[..], params![surround.0, surround.1]].concat();
            session.update_step(claim, &format!("{SET_COUNTS}, raw_head = ?, raw_tail = ?"), &values)
        })
    }

    fn set(&self, claim: &Claim, assignments: &str, values: &[Param]) -> Result<()> {
        self.change(|session| session.confirm(claim).and_then(|()| session.update_step(claim, assignments, values)))
    }
}

impl Session<'_> {
    /// Whether the step is still running under this claim.
    pub fn stands(&mut self, claim: &Claim) -> Result<bool> {
        let from = "dayend_steps s join dayend_runs r on r.id = s.run_id
                    where s.run_id = ? and s.part = ? and s.name = ? and r.attempt = ? and r.state = 'running' and";
        let of_attempt = [&place(claim)[..], params![claim.attempt.number]].concat();
        match claim.fence {
            Some(fence) => self.exists(
                &format!("{from} s.state = 'running' and s.fence = ?"),
                &[&of_attempt, &params![fence][..]].concat(),
            ),
            None => self.exists(&format!("{from} s.state in ('ready', 'running')"), &of_attempt),
        }
    }

    pub fn confirm(&mut self, claim: &Claim) -> Result<()> {
        if self.stands(claim)? { Ok(()) } else { Err(Fault::blocked("another process has taken this run over")) }
    }

    fn update_step(&mut self, claim: &Claim, assignments: &str, values: &[Param]) -> Result<()> {
        let update = format!("update dayend_steps set {assignments} where {THIS_STEP}");
        self.execute(&update, &[values, &place(claim)].concat()).map(drop)
    }

    /// Records what came of a claim, if it still stands. An ending of `Ready` hands the step back.
    pub fn finish(&mut self, claim: &Claim, ending: &Ending) -> Result<()> {
        if !self.stands(claim)? {
            return Ok(());
        }
        let has_ended = |session: &mut Self, run| session.run(run).map(|run| !run.state.is_live());
        let is_due = ending.awaits.map_or(Ok(false), |run| has_ended(self, run))?;
        let ending = if is_due { &Ending { state: StepState::Ready, ..ending.clone() } } else { ending };
        self.end_step(&place(claim), "state = 'running'", ending)?;
        self.look_soon(claim.attempt.run)
    }

    /// Gives a claimed step its items, for which it then waits. Items from an earlier attempt stay as they are.
    pub fn expand(&mut self, claim: &Claim, items: Option<&[String]>) -> Result<()> {
        if !self.stands(claim)? {
            return Ok(());
        }
        let mut loads = claim.step.loads_of_former_items();
        let items: Vec<_> = items.into_iter().flatten().map(|item| (Some(item.as_str()), loads.remove(item))).collect();
        self.add_items(claim, &items, "expanded")
    }

    /// The same for the partitions of the step's load.
    pub fn split(&mut self, claim: &Claim, partitions: usize) -> Result<()> {
        if !self.stands(claim)? {
            return Ok(());
        }
        self.unsplit(claim.attempt.run, &claim.step.name)?;
        self.add_items(claim, &vec![(None, None); partitions], SPLIT)
    }

    /// Each is what it stands for, and its load before a rerun.
    fn add_items(&mut self, claim: &Claim, items: &[(Option<&str>, Option<String>)], memo: &str) -> Result<()> {
        let (run, step) = (claim.attempt.run, &claim.step);
        self.update_step(claim, "state = 'waiting', wake_at = null, node = null, memo = ?", params![memo])?;
        let rows = items.iter().zip(1i64..).map(|((item, load), part)| {
            let has_counts = step.counts.is_some();
            params![run, part, &step.name, 0i64, "pending", has_counts, true, step.round, *item, load.as_deref()]
                .to_vec()
        });
        let columns = "run_id, part, name, ordinal, state, has_counts, repeatable, round, item, prior_load";
        self.database.insert_rows(&format!("dayend_steps ({columns})"), &rows.collect::<Vec<_>>())?;
        let inherit = "update dayend_steps set (repeatable, labels, load_id) = (
                         select repeatable, labels, case when dayend_steps.item is null then load_id
                                                    else dayend_steps.load_id end
                         from dayend_steps whole where run_id = ? and part = 0 and name = ?)
                       where run_id = ? and name = ? and state = 'pending' and part > 0";
        self.execute(inherit, params![run, &step.name, run, &step.name])?;
        self.look_soon(run)
    }

    pub(crate) fn end_step(&mut self, place: &[Param], condition: &str, ending: &Ending) -> Result<()> {
        if let Some(counts) = ending.counts {
            self.execute(
                &format!("update dayend_steps set {SET_COUNTS} where {condition} and {THIS_STEP}"),
                &[&count_params(counts), place].concat(),
            )?;
        }
        let update = format!(
            "update dayend_steps set state = ?, rc = ?, output = ?, message = ?, hint = ?, wake_at = ?, awaits = ?,
               tries = tries + ?, ended_at = ?, owner = null, node = null where {condition} and {THIS_STEP}"
        );
        let texts = [&ending.output, &ending.message, &ending.hint].map(|text| text.as_deref().map(storable));
        let [output, message, hint] = texts.each_ref().map(Option::as_deref);
        let (wake, ended) =
            (ending.wake.map(Timestamp::as_millisecond), (!ending.state.is_under_way()).then(|| self.now_ms()));
        let values =
            params![ending.state.word(), ending.rc, output, message, hint, wake, ending.awaits, ending.is_retry, ended];
        self.execute(&update, &[values, place].concat()).map(drop)
    }
}
