//! What an operator does to a run. Each act is audited.

use dayend_port::params;
use dayend_record::{Fault, Result, names};

use crate::session::Session;
use crate::{Run, RunState, Step, StopCause, Store};

impl Store {
    /// Ends an unfinished run for good.
    pub fn abandon(&self, id: i64, actor: &str, detail: &str) -> Result<()> {
        self.change(|session| {
            session.idle_run(id, "abandoned")?;
            session.update_run(id, "state = 'abandoned'", &[])?;
            session.cancel_tasks(id, None, Some(actor), "the run was abandoned")?;
            session.audit(actor, "abandon", Some(id), detail)
        })
    }

    /// Asks for the run to stop at the next safe place. Says whether it was live.
    pub fn request_stop(&self, id: i64, actor: &str) -> Result<bool> {
        self.change(|session| session.request_stop(id, actor))
    }

    /// Changes what is given. A rate of 0 is the job's own again.
    pub fn adjust(&self, id: i64, priority: Option<i64>, rate: Option<u64>, actor: &str) -> Result<()> {
        self.change(|session| {
            session.unfinished_run(id, "adjust")?;
            if let Some(priority) = priority {
                session.update_run(id, "priority = ?", params![priority])?;
                session.audit(actor, "adjust", Some(id), &format!("priority {priority}"))?;
            }
            if let Some(rate) = rate {
                session.update_run(id, "rate = nullif(?, 0)", params![rate])?;
                session.tell_workers_of(id)?;
                session.audit(actor, "adjust", Some(id), &format!("rate {rate}"))?;
            }
            Ok(())
        })
    }

    /// For a backup: by the time that it is restored, these runs may long have finished.
    pub fn hold_live_runs(&self, actor: &str) -> Result<()> {
        self.change(|session| {
            session.live_runs()?.iter().try_for_each(|run| {
                session.update_run(run.id, "held = 1", &[])?;
                session.look_soon(run.id)?;
                session.audit(actor, "hold", Some(run.id), "it was under way when this backup was made")
            })
        })
    }

    /// Lets the run go whatever other jobs, earlier dates, its window and its time a day say.
    pub fn waive(&self, id: i64, actor: &str) -> Result<()> {
        self.change(|session| {
            session.unfinished_run(id, "release")?;
            session.update_run(id, "waived = 1", &[])?;
            session.look_soon(id)?;
            session.audit(actor, "waive", Some(id), "")
        })
    }

    /// Keeps all of a job's queued runs from starting, or lets them again.
    pub fn set_paused(&self, job: &str, paused: bool, actor: &str) -> Result<()> {
        self.change(|session| {
            let pause = "insert into dayend_jobs (job, paused_by) values (?, ?)
                         on conflict (job) do update set paused_by = excluded.paused_by";
            session.execute(pause, params![job, paused.then_some(actor)])?;
            let touch = params![session.make_news(), job];
            session.execute("update dayend_runs set revision = ? where job = ? and state = 'queued'", touch)?;
            session.audit_job(actor, if paused { "pause" } else { "unpause" }, job, "")
        })
    }

    /// Keeps one step, or all, from starting; or lets them again. Releasing the run releases each of its steps too.
    pub fn set_held(&self, id: i64, step: Option<&str>, held: bool, actor: &str) -> Result<()> {
        let action = if held { "hold" } else { "release" };
        self.change(|session| {
            let run = session.unfinished_run(id, action)?;
            if let Some(label) = step {
                let step = session.named_step(id, label)?;
                if held
                    && (step.state.is_through()
                        || step.part > 0
                        || run.state == RunState::Running && step.state == crate::StepState::Running)
                {
                    return Err(Fault::definition(format!(
                        "`{label}` cannot be held: only a whole step that has yet to start can"
                    )));
                }
                session.execute(
                    "update dayend_steps set held = ? where run_id = ? and part = 0 and name = ?",
                    params![held, id, &step.name],
                )?;
            } else {
                session.update_run(id, "held = ?", params![held])?;
                session.execute(
                    "update dayend_steps set held = held & ? where run_id = ? and part = 0",
                    params![held, id],
                )?;
            }
            session.look_soon(id)?;
            session.audit(actor, action, Some(id), step.unwrap_or_default())
        })
    }
}

impl Session<'_> {
    pub fn request_stop(&mut self, id: i64, actor: &str) -> Result<bool> {
        let run = self.run_for_change(id)?;
        if !run.state.is_live() || run.stop.is_some() {
            return Ok(run.state.is_live());
        }
        self.audit(actor, "stop", Some(id), "")?;
        match run.state {
            RunState::Queued => self.end_run(run.current_attempt(), RunState::Stopped, 16),
            _ => self.begin_stopping(id, StopCause::Request),
        }
        .map(|()| true)
    }

    pub fn begin_stopping(&mut self, id: i64, cause: StopCause) -> Result<()> {
        self.update_run(id, "stop_requested = ?, look_at = 0", params![cause as i64])?;
        self.tell_workers_of(id)
    }

    fn tell_workers_of(&mut self, run: i64) -> Result<()> {
        let select = "select distinct node from dayend_steps
                      where run_id = ? and state in ('ready', 'running') and node is not null";
        let nodes: Vec<String> = self.query_as(select, params![run], |row| row.take())?;
        self.head().concerns.extend(nodes);
        Ok(())
    }

    fn unfinished_run(&mut self, id: i64, action: &str) -> Result<Run> {
        let run = self.run_for_change(id)?;
        if run.state.is_live() || run.state.can_resume() {
            return Ok(run);
        }
        Err(Fault::definition(format!("run {id} is {}, so there is nothing to {action}", run.state.word())))
    }

    /// An unfinished run that nobody is working on.
    pub(crate) fn idle_run(&mut self, id: i64, done_to: &str) -> Result<Run> {
        let run = self.run_for_change(id)?;
        run.refuse_unless_idle(done_to)?;
        self.settle_interruption(&run).map(|()| run)
    }

    /// By `name`, or `name[3]` for an item.
    pub(crate) fn named_step(&mut self, run: i64, label: &str) -> Result<Step> {
        let item = label.strip_suffix(']').and_then(|rest| rest.rsplit_once('['));
        let (name, part) = item.and_then(|(name, part)| Some((name, part.parse().ok()?))).unwrap_or((label, 0i64));
        if let Some(step) = self.steps_where("run_id = ? and part = ? and name = ?", params![run, part, name])?.pop() {
            return Ok(step);
        }
        let steps = self.steps_where("run_id = ? and part = 0 order by ordinal", params![run])?;
        Err(Fault::definition(format!("run {run} has no step `{label}`")).hint(names::suggest(
            label,
            "steps",
            steps.iter().map(|it| it.name.as_str()),
        )))
    }
}
