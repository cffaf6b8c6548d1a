//! A task as its step sees it: asking, reminding, escalating, and what a changed run does to it.

use std::collections::HashSet;
use std::time::Duration;

use dayend_port::params;
use dayend_record::{Fault, Result};
use jiff::{SignedDuration, Timestamp};

use super::{Question, Task, TaskState};
use crate::model::take_instant;
use crate::session::{Session, to_json};
use crate::{Claim, Ending, LogLevel, NewAlert, Resumption, StepState};

const DAYEND: &str = "dayend";
/// A waiting step needs a time to wake, though an answer does not wait for it.
const LONGEST_SLEEP: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    /// Counts only when the task is opened.
    pub due: Option<Timestamp>,
    pub remind_every: Option<Duration>,
    pub timeout: Option<Duration>,
    /// It goes to the least loaded member, and is not left for one to claim.
    pub assigns: bool,
}

impl Task {
    pub(super) fn wait_message(&self) -> String {
        format!("waiting for task {}, which is {}", self.id, self.whereabouts())
    }
}

impl Session<'_> {
    /// Opens the step's task or finds it, does what is due, and records that the step waits. `None` if it has expired.
    pub fn tend_task(&mut self, claim: &Claim, question: &Question, timing: &Timing) -> Result<Option<Ending>> {
        let (mut task, now) = (self.task_for(claim, question, timing)?, self.now());
        let after = |time: Timestamp, wait: Option<Duration>| wait.and_then(|wait| time.checked_add(wait).ok());
        let expiry = after(task.opened_at, timing.timeout);
        if expiry.is_some_and(|time| time <= now) {
            self.close_task(&task, TaskState::Expired, DAYEND, None)?;
            return self.audit_task(&task, DAYEND, "expire", "").map(|()| None);
        }
        let mut row =
            self.query_one("select reminded_at, is_overdue from dayend_tasks where id = ?", params![task.id])?;
        let (mut reminded, was_overdue): (_, bool) = (take_instant(&mut row)?, row.take()?);
        let is_newly_overdue = !was_overdue && task.due_at.is_some_and(|time| time <= now);
        if is_newly_overdue {
            task = self.escalate(task, timing)?;
            self.alert_about(&task, "task_overdue", "is overdue")?;
            reminded = now;
        } else if after(reminded, timing.remind_every).is_some_and(|time| time <= now) {
            self.alert_about(&task, "task_reminder", "still waits")?;
            reminded = now;
        }
        let note = "update dayend_tasks set reminded_at = ?, is_overdue = is_overdue | ? where id = ?";
        self.execute(note, params![reminded.as_millisecond(), is_newly_overdue, task.id])?;
        let times = [expiry, task.due_at, after(reminded, timing.remind_every), now.checked_add(LONGEST_SLEEP).ok()];
        let wake = times.into_iter().flatten().filter(|time| *time > now).min();
        let ending = Ending { wake, message: Some(task.wait_message()), ..Ending::of(StepState::Waiting, None) };
        self.finish(claim, &ending).map(|()| Some(ending))
    }

    /// Whether open tasks are all that is under way in the run, and in the runs that it waits for.
    pub fn waits_only_for_answers(&mut self, run: i64) -> Result<bool> {
        let open = "dayend_tasks t where t.state = 'open' and t.run_id";
        let is_busy = format!(
            "dayend_steps s where run_id = ? and (state in ('ready', 'running')
               or state = 'waiting' and awaits is null and wake_at is not null
                 and not exists (select 1 from {open} = s.run_id and t.step = s.name and t.part = s.part))"
        );
        let is_at_rest = "dayend_runs where id = ? and state = 'running' and (look_at is null or look_at > ?)";
        let awaited = "select awaits from dayend_steps where run_id = ? and state = 'waiting' and awaits is not null";
        let (mut pending, mut seen, mut asks, now) = (vec![run], HashSet::from([run]), false, self.now_ms());
        while let Some(id) = pending.pop() {
            if id != run && !self.exists(is_at_rest, params![id, now])? || self.exists(&is_busy, params![id])? {
                return Ok(false);
            }
            asks |= self.exists(&format!("{open} = ?"), params![id])?;
            pending.extend(
                self.query_as(awaited, params![id], |row| row.take())?.into_iter().filter(|id: &i64| seen.insert(*id)),
            );
        }
        Ok(asks)
    }

    fn task_for(&mut self, claim: &Claim, question: &Question, timing: &Timing) -> Result<Task> {
        let (run, attempt, step) = (claim.attempt.run, claim.attempt.number, &claim.step);
        let open = "t.run_id = ? and t.step = ? and t.part = ? and t.state = 'open'";
        let Some(task) = self.tasks_where(open, params![run, &step.name, step.part])?.pop() else {
            return self.open_task(claim, question, timing);
        };
        let adopt = "update dayend_tasks set attempt = ? where id = ? and attempt <> ?";
        if self.execute(adopt, params![attempt, task.id, attempt])? == 0 {
            return Ok(task);
        }
        if task.question != *question {
            self.cancel_task(&task, DAYEND, "what it asks has changed")?;
            return self.open_task(claim, question, timing);
        }
        // Whoever has it may be the one who resumed the run.
        let barred = self.barred_from(&task)?;
        match task.assignee.as_ref().filter(|name| barred.contains(&name.to_lowercase())) {
            Some(name) => {
                self.audit_task(&task, DAYEND, "release", &format!("{name} has resumed its run"))?;
                self.offer_task(&task, timing, |_| true)
            }
            None => Ok(task),
        }
    }

    fn open_task(&mut self, claim: &Claim, question: &Question, timing: &Timing) -> Result<Task> {
        let (run, step, now) = (claim.attempt.run, &claim.step, self.now_ms());
        // A run that submitted this one may be purged while the task is open.
        self.note_starters_of(run, run)?;
        let insert =
            "insert into dayend_tasks (run_id, step, part, attempt, state, question, opened_at, reminded_at, due_at)
                      values (?, ?, ?, ?, 'open', ?, ?, ?, ?) returning id";
        let (asked, due) = (to_json(question), timing.due.map(Timestamp::as_millisecond));
        let id = self
            .query_one(insert, params![run, &step.name, step.part, claim.attempt.number, &asked, now, now, due])?
            .take()?;
        let task = self.task(id)?;
        let task = self.offer_task(&task, timing, |_| true)?;
        self.audit_task(&task, DAYEND, "open", &format!("{}; {}", question.title, task.whereabouts()))?;
        self.alert_about(&task, "task", "is new").map(|()| task)
    }

    /// Takes it from whoever has it, and gives it to one of the members that are `wanted`, if it is to be assigned.
    fn offer_task(&mut self, task: &Task, timing: &Timing, wanted: impl Fn(&String) -> bool) -> Result<Task> {
        let mut members = if timing.assigns { self.members_for(task)? } else { Vec::new() };
        members.retain(wanted);
        let assignee = self.least_loaded(members)?;
        self.set_assignee(task, assignee.as_deref())
    }

    fn escalate(&mut self, task: Task, timing: &Timing) -> Result<Task> {
        let Some(audience) = task.question.escalates_to.clone() else { return Ok(task) };
        let mut above = self.users_where("true", &[])?;
        above.retain(|(user, _)| audience.includes(&user.access));
        let (was, task) = (task.whereabouts(), Task { escalated: true, ..task });
        let task = self.offer_task(&task, timing, |name| above.iter().any(|(user, _)| user.name == *name))?;
        self.audit_task(&task, DAYEND, "escalate", &format!("it was {was}, and is {}", task.whereabouts()))?;
        Ok(task)
    }

    fn alert_about(&mut self, task: &Task, kind: &'static str, news: &str) -> Result<()> {
        let summary = format!("task {} {news}, and is {}: {}", task.id, task.whereabouts(), task.question.title);
        let level = if kind == "task_overdue" { LogLevel::Warning } else { LogLevel::Info };
        self.log(task.run, &task.step, level, &summary)?;
        let due = task.due_at.map(|time| format!("it is due at {time:.0}\n")).unwrap_or_default();
        let detail = format!("{due}answer it in the console, or see `dayend tasks show {}`", task.id);
        self.raise(&NewAlert {
            kind,
            job: Some(task.job.clone()),
            run: Some(task.run),
            business_date: None,
            summary,
            detail,
        })
    }

    fn cancel_task(&mut self, task: &Task, actor: &str, why: &str) -> Result<()> {
        self.close_task(task, TaskState::Cancelled, actor, Some(why))?;
        self.audit_task(task, actor, "cancel", why)
    }

    /// The open ones of a step, or of the whole run.
    pub(crate) fn cancel_tasks(&mut self, run: i64, step: Option<&str>, actor: Option<&str>, why: &str) -> Result<()> {
        let open = "t.run_id = ? and t.step = coalesce(?, t.step) and t.state = 'open'";
        let tasks = self.tasks_where(open, params![run, step])?;
        tasks.iter().try_for_each(|task| self.cancel_task(task, actor.unwrap_or(DAYEND), why))
    }

    /// A step that ran again may make a task's `when` false. That is allowed, but never quietly.
    pub(crate) fn mind_skipped_task(&mut self, run: i64, step: &str) -> Result<()> {
        if !self.exists("dayend_tasks where run_id = ? and step = ?", params![run, step])? {
            return Ok(());
        }
        let detail = format!("the task `{step}` was asked before, and now its `when` does not hold");
        self.audit(DAYEND, "task-skip", Some(run), &detail)?;
        let job = self.run(run)?.job;
        let summary = format!("run {run} of {job} skips a task that it had asked");
        self.raise(&NewAlert { kind: "warning", job: Some(job), run: Some(run), business_date: None, summary, detail })
    }

    /// The task steps that nobody has passed, each with its terms.
    fn unanswered_steps(&mut self, run: i64) -> Result<Vec<(String, String)>> {
        let select = "select name, task_terms from dayend_steps
                      where run_id = ? and part = 0 and task_terms is not null and state not in ('succeeded', 'skipped')";
        self.query_as(select, params![run], |row| Ok((row.take()?, row.take()?)))
    }

    pub(crate) fn refuse_marking_task(&mut self, run: i64, step: &str) -> Result<()> {
        match self.unanswered_steps(run)?.iter().any(|(name, _)| name == step) {
            true => Err(Fault::definition(format!("`{step}` is a task, which only its answer can pass"))
                .hint(format!("resume the run if it has ended; `dayend tasks list --run {run}` shows its tasks"))),
            false => Ok(()),
        }
    }

    /// A resume may bring a definition that drops or weakens a task. That is allowed, but never quietly.
    pub(crate) fn mind_edited_tasks(&mut self, run: i64, with: &Resumption) -> Result<()> {
        for (name, terms) in self.unanswered_steps(run)? {
            let how = match with.steps.iter().find(|seed| seed.name == name).and_then(|seed| seed.task_terms.as_ref()) {
                Some(now) if *now == terms => continue,
                Some(_) => "changes it, or what waits for it",
                None => "no longer has it",
            };
            let what = format!("the task `{name}` is unanswered, and the job's new definition {how}");
            self.cancel_tasks(run, Some(&name), Some(with.actor), "the job's definition has changed")?;
            self.audit(with.actor, "task-edit", Some(run), &what)?;
            self.log(run, &name, LogLevel::Warning, &what)?;
            let job = self.run(run)?.job;
            let summary = format!("{} resumed run {run} of {job} with a changed task", with.actor);
            let (job, run) = (Some(job), Some(run));
            self.raise(&NewAlert { kind: "warning", job, run, business_date: None, summary, detail: what })?;
        }
        Ok(())
    }

    pub(crate) fn note_task_terms(&mut self, run: i64, seeds: &[crate::StepSeed], is_new: bool) -> Result<()> {
        if !is_new {
            self.execute(
                "update dayend_steps set task_terms = null where run_id = ? and task_terms is not null",
                params![run],
            )?;
        }
        for (name, terms) in seeds.iter().filter_map(|seed| Some((&seed.name, seed.task_terms.as_ref()?))) {
            let note = "update dayend_steps set task_terms = ? where run_id = ? and part = 0 and name = ?";
            self.execute(note, params![terms, run, name])?;
        }
        Ok(())
    }
}
