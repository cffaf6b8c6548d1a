//! The incident report: what someone who was asleep needs to know about a run.

use dayend_record::Result;
use dayend_store::{Alert, LogLine, RunFilter, RunState, StepState, WaitKind};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ShowRun, operation};
use crate::{App, Error, RunView, StepView};

const LOG_TAIL: u64 = 30;
const MOST_EVENTS: usize = 200;

/// Write an incident report on a run.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReportRun {
    pub run: i64,
}
operation!(ReportRun, Viewer, Report, |it| Run(it.run));

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    /// With its counts, and under `audit` who did what.
    pub run: RunView,
    /// What stands in its way now, or else the errors that it has had.
    pub cause: Vec<String>,
    pub timeline: Vec<Event>,
    pub log_tail: Vec<LogLine>,
    /// The steps, runs, jobs and deadlines that wait for it, or did.
    pub held_up: Vec<String>,
    pub alerts: Vec<Alert>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub what: String,
}

fn is_trouble(step: &&StepView) -> bool {
    !step.state.is_through() && !step.state.is_under_way() && step.state != StepState::Pending
}

impl ReportRun {
    fn carry_out(self, app: &App) -> Result<Report, Error> {
        let (store, run) = (app.store()?, ShowRun { run: self.run }.carry_out(app)?);
        let troubled = run
            .steps
            .iter()
            .flat_map(|step| std::iter::once(step).chain(step.items.iter().filter(is_trouble).take(10)));
        let told = |step: &StepView| {
            let hint = step.hint.as_ref().map(|hint| format!(" ({hint})")).unwrap_or_default();
            format!("{}: {}{hint}", step.name, step.message.as_deref().unwrap_or(step.state.word()))
        };
        let mut cause: Vec<String> = troubled.filter(is_trouble).map(told).collect();
        cause.extend(run.waiting.iter().filter(|_| run.state.is_live()).map(|waiting| waiting.message.clone()));
        let errors = store.log_errors(run.run, MOST_EVENTS as u64)?;
        let of_line = |line: &LogLine| format!("{}: {}", line.step.as_deref().unwrap_or("run"), line.message);
        if cause.is_empty() {
            cause.extend(errors.iter().rev().take(5).rev().map(of_line));
        }
        let alerts = store.alerts_of(&run.job, run.run)?;

        let mut timeline: Vec<(Timestamp, String)> = errors.iter().map(|line| (line.at, of_line(line))).collect();
        let audit = run.details.iter().flat_map(|details| &details.audit);
        timeline.extend(
            audit.map(|it| (it.at, format!("{}: {} {}", it.actor, it.action, it.detail).trim_end().to_owned())),
        );
        timeline.extend(alerts.iter().map(|alert| (alert.at, format!("alert: {}", alert.summary))));
        for step in run.steps.iter().take(MOST_EVENTS) {
            timeline.extend(step.started_at.map(|at| (at, format!("{} started", step.name))));
            timeline.extend(step.ended_at.map(|at| (at, format!("{} ended as {}", step.name, step.state.word()))));
        }
        timeline.sort_by_key(|(at, _)| *at);
        let timeline = timeline.into_iter().map(|(at, what)| Event { at, what }).collect();
        Ok(Report {
            cause,
            timeline,
            log_tail: store.log_tail(run.run, LOG_TAIL)?,
            held_up: steps_held_up(&run).into_iter().chain(others_held_up(app, &run)?).collect(),
            alerts,
            run,
        })
    }
}

fn steps_held_up(run: &RunView) -> Option<String> {
    let pending: Vec<&str> =
        run.steps.iter().filter(|it| it.state == StepState::Pending).map(|it| it.name.as_str()).collect();
    (!pending.is_empty()).then(|| format!("its own steps {}", pending.join(", ")))
}

/// The runs, jobs and deadlines that wait for it, or did.
pub(super) fn others_held_up(app: &App, run: &RunView) -> Result<Vec<String>> {
    let site = app.site()?;
    let mut lines = Vec::from_iter(run.parent.map(|parent| format!("run {parent}, of which it is a step")));
    let timetable = &site.library.current(site.store)?.timetable;
    let (mut behind, mut next) = (vec![run.job.as_str()], 0);
    while let Some(&job) = behind.get(next) {
        let after = timetable.jobs.iter().filter(|(_, it)| it.policy.after.iter().any(|other| other == job));
        let new: Vec<&str> = after.map(|(name, _)| name.as_str()).filter(|name| !behind.contains(name)).collect();
        behind.extend(new.into_iter().take(MOST_EVENTS.saturating_sub(behind.len())));
        next += 1;
    }
    behind.retain(|job| app.may_see(job));
    for job in behind.iter().filter(|job| **job != run.job) {
        match site.store.runs_on(job, run.business_date)?.first() {
            Some(other) if other.state == RunState::Queued => {
                lines.push(format!("run {} of {job} is queued", other.id))
            }
            Some(other) if run.attempt > 1 => {
                lines.push(format!("run {} of {job} started at {:.0}", other.id, other.started));
            }
            None if timetable.planned_start(job, run.business_date).is_some() && run.state != RunState::Succeeded => {
                lines.push(format!("{job} cannot run for {}", run.business_date));
            }
            _ => {}
        }
    }
    let later = site.store.runs(&RunFilter {
        job: Some(run.job.clone()),
        state: Some(RunState::Queued),
        ..RunFilter::default()
    })?;
    let is_behind = |it: &dayend_store::Waiting| matches!(it.kind, WaitKind::Job | WaitKind::Limit) && it.on == run.job;
    let later =
        later.iter().filter(|other| other.id != run.run && other.waiting.as_ref().is_some_and(is_behind)).take(20);
    lines.extend(
        later.map(|other| format!("run {} of {}, for {}, is queued", other.id, other.job, other.business_date)),
    );
    let deadlines =
        site.store.deadlines_on(run.business_date)?.into_iter().filter(|it| behind.contains(&it.job.as_str()));
    lines.extend(
        deadlines
            .map(|it| format!("the deadline of {} at {:.0} is {}", it.job, it.due, it.state.word().replace('_', " "))),
    );
    Ok(lines)
}
