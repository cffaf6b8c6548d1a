//! Changing what a run's steps have come to: marking one as succeeded, and readying one to run again.

use std::collections::HashMap;

use dayend_port::params;
use dayend_record::{Fault, Result};

use crate::model::{CHILD, MET};
use crate::session::{Session, to_json};
use crate::{Run, RunState, Step, StepSeed, Store};

const MARK: &str = "update dayend_steps set state = 'succeeded', rc = 0, output = '', message = ?, hint = null,
                      ended_at = {now}
                    where state not in ('succeeded', 'skipped') and run_id = ?";
const REOPEN: &str = "update dayend_runs set state = 'stopped', exit_code = 16 where id = ? and state in";

impl Store {
    /// Counts a step or an item as succeeded, on a person's word, and with it the runs that it has started.
    pub fn mark_ok(&self, id: i64, label: &str, actor: &str) -> Result<()> {
        self.change(|session| {
            session.idle_run(id, "changed")?;
            let step = session.named_step(id, label)?;
            session.refuse_marking_task(id, &step.name)?;
            if step.part > 0 && step.item.is_none() {
                let fault = Fault::definition(format!("`{label}` is a partition, and its records would be left out"));
                return Err(fault.hint("resume the run, or mark the whole step"));
            }
            if step.state.is_through() {
                return Err(Fault::definition(format!("`{label}` is {} already", step.state.word())));
            }
            let message = format!("marked ok by {actor}");
            for child in session.unfinished_under(id, &step)? {
                session.idle_run(child.id, "changed")?;
                session.execute(&format!("{MARK} and started_at is not null"), params![&message, child.id])?;
                let skip = "update dayend_steps set state = 'skipped' where run_id = ? and state <> 'succeeded'";
                session.execute(skip, params![child.id])?;
                session.update_run(child.id, "state = 'succeeded', exit_code = 0", &[])?;
                session.audit(actor, "mark-ok", Some(child.id), &format!("with {label} of run {id}"))?;
            }
            let mark = format!("{MARK} and name = ? and (part = ? or ? = 0)");
            session.execute(&mark, params![&message, id, &step.name, step.part, step.part])?;
            session.execute(&format!("{REOPEN} ('duplicate')"), params![id])?;
            session.update_run(id, "attempt = attempt", &[])?;
            session.audit(actor, "mark-ok", Some(id), &format!("{label}, which was {}", step.state.word()))
        })
    }

    /// The runs that [`mark_ok`](Self::mark_ok) would mark with this step or item.
    pub fn unfinished_under(&self, run: i64, label: &str) -> Result<Vec<Run>> {
        self.read(|session| session.named_step(run, label).and_then(|step| session.unfinished_under(run, &step)))
    }

    /// Makes a step or an item run again when the run resumes, and `descendants` after it. A finished run is opened
    /// again.
    pub fn rerun(&self, id: i64, label: &str, descendants: &[&str], actor: &str) -> Result<()> {
        self.change(|session| {
            session.ready_again(id, label)?;
            for name in descendants {
                if session.named_step(id, name).is_ok() {
                    session.cancel_tasks(id, Some(name), Some(actor), "a step before it is run again")?;
                    session.reset_step(id, name)?;
                }
            }
            session.audit(actor, "rerun", Some(id), label)
        })
    }

    /// The same, but the steps after it stay as they are. If the run had succeeded, it skips those of `unneeded` that
    /// its job has gained since.
    pub fn rerun_only(&self, id: i64, label: &str, unneeded: &[&StepSeed], actor: &str) -> Result<()> {
        let skip = "insert into dayend_steps (run_id, part, name, ordinal, state, has_counts, repeatable, fingerprint)
                    values (?, 0, ?, 0, 'skipped', ?, ?, ?) on conflict do nothing";
        self.change(|session| {
            let had_succeeded = session.run_for_change(id)?.state == RunState::Succeeded;
            session.ready_again(id, label)?;
            for seed in unneeded.iter().filter(|_| had_succeeded) {
                session.execute(skip, params![id, &seed.name, seed.has_counts, seed.repeatable, &seed.fingerprint])?;
            }
            session.audit(actor, "rerun", Some(id), &format!("{label} --only"))
        })
    }
}

impl Session<'_> {
    fn ready_again(&mut self, id: i64, label: &str) -> Result<()> {
        if self.run_for_change(id)?.state != RunState::Succeeded {
            self.idle_run(id, "changed")?;
        }
        let step = match self.named_step(id, label)? {
            partition if partition.part > 0 && partition.item.is_none() => self.named_step(id, &partition.name)?,
            step => step,
        };
        if step.part == 0 && step.state.is_through() {
            self.reset_step(id, &step.name)?;
        } else {
            let note = "update dayend_steps set rerun_from = state
                        where run_id = ? and name = ? and (part = ? or ? = 0) and state in ('blocked', 'in_doubt')";
            self.execute(note, params![id, &step.name, step.part, step.part])?;
            // What is half done keeps its load and its finished items, and goes on from there.
            let again = "update dayend_steps set state = 'pending', round = round + ?
                         where run_id = ? and name = ? and (part in (0, ?) or ? = 0 and state = 'in_doubt')";
            self.execute(again, params![step.state.is_through(), id, &step.name, step.part, step.part])?;
        }
        self.execute(&format!("{REOPEN} ('succeeded', 'duplicate')"), params![id])?;
        // Leave to append a duplicate was given for the work as it stood, not for doing it again.
        self.update_run(id, "allow_duplicate = 0", &[])
    }

    /// Those that the step or its items have started, those that their steps have, and so on.
    fn unfinished_under(&mut self, run: i64, step: &Step) -> Result<Vec<Run>> {
        let open = format!("run_id = ? and state not in ('succeeded', 'skipped') and load_id like '{CHILD}%'");
        let own = format!("{open} and name = ? and (part = ? or ? = 0)");
        let (mut pending, mut found) =
            (self.steps_where(&own, params![run, &step.name, step.part, step.part])?, Vec::<Run>::new());
        while let Some(step) = pending.pop() {
            let Some(child) = self.runs("id = ?", params![step.child()])?.pop() else { continue };
            if (child.state.is_live() || child.state.can_resume()) && found.iter().all(|it| it.id != child.id) {
                pending.extend(self.steps_where(&open, params![child.id])?);
                found.push(child);
            }
        }
        Ok(found)
    }

    /// As if it had never run. A new round keeps what it did before from counting as done.
    pub(crate) fn reset_step(&mut self, run: i64, name: &str) -> Result<()> {
        self.execute("delete from dayend_run_rejects where run_id = ? and step = ?", params![run, name])?;
        // The items are listed anew, and each must then know the load that it had made.
        let items = self.steps_where("run_id = ? and name = ? and part > 0", params![run, name])?;
        // An item that was rerun by itself may be rounds ahead of its step.
        let ahead = items.iter().map(|item| item.round).max().unwrap_or(0);
        let loads: HashMap<String, String> =
            items.into_iter().filter_map(|it| it.item.zip(it.load.or(it.prior_load))).collect();
        if !loads.is_empty() {
            let keep = "update dayend_steps set prior_load = ? where run_id = ? and part = 0 and name = ?";
            self.execute(keep, params![&to_json(&loads), run, name])?;
        }
        self.execute("delete from dayend_steps where run_id = ? and name = ? and part > 0", params![run, name])?;
        let reset = format!(
            "update dayend_steps set state = 'pending', rc = null, records_read = 0,
                       round = 1 + case when round > ? then round else ? end,
                       written = 0, filtered = 0, rejected = 0, tries = 0,
                       prior_load = case when load_id not like '{MET}%' then load_id else prior_load end,
                       load_id = null, memo = null, output = null, message = null, hint = null, partitions = null,
                       wake_at = null, started_at = null, ended_at = null, rerun_from = null
                     where run_id = ? and part = 0 and name = ?"
        );
        self.execute(&reset, params![ahead, ahead, run, name]).map(drop)
    }
}
