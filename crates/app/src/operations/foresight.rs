//! What an operator's action would affect. Nothing is changed.

use dayend_record::{Fault, thousands};
use dayend_store::{RunState, StepState, WaitKind, digest_of, step_name_in};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::control::lone_step;
use super::{ShowRun, operation};
use crate::{App, Error, RunView, StepView};

const MOST_RUNS_NAMED: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Resume,
    Rerun,
    MarkOk,
    Stop,
    Hold,
    Release,
    Adjust,
    Abandon,
}

/// Say what an action on a run would affect.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Foresee {
    pub run: i64,
    pub action: Action,
    pub step: Option<String>,
    /// For a rerun: just that step.
    #[serde(default)]
    pub only: bool,
}
operation!(Foresee, Operator, Foresight, |it| Run(it.run));

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Foresight {
    pub run: RunView,
    /// Each step that is affected, and how.
    pub steps: Vec<(String, String)>,
    /// The job's definition has changed since the last attempt, and the next takes the new one.
    pub new_definition: bool,
    /// The digest of the definition that the next attempt would have.
    pub definition: Option<String>,
    /// The runs, jobs and deadlines that wait for this run.
    pub held_up: Vec<String>,
}

impl Action {
    /// Whether it makes sense now, for the run or for one of its steps. The store has the last word.
    pub fn suits(self, run: &RunView, step: Option<&StepView>) -> bool {
        let (state, is_open) = (run.state, run.state.is_live() || run.state.can_resume());
        match (self, step) {
            (Action::Rerun, _) => state.can_reopen() || state == RunState::Succeeded,
            (Action::MarkOk, Some(step)) => {
                state.can_reopen() && !step.state.is_through() && step.kind.as_deref() != Some("task")
            }
            (Action::Hold, Some(step)) => {
                is_open && !step.held && !step.state.is_through() && step.state != StepState::Running
            }
            (Action::Release, Some(step)) => is_open && step.held,
            (_, Some(_)) | (Action::MarkOk, None) => false,
            (Action::Resume | Action::Abandon, None) => {
                state.can_reopen() || self == Action::Abandon && state == RunState::Queued
            }
            (Action::Stop, None) => state.is_live(),
            (Action::Hold, None) => is_open && !run.held,
            (Action::Release, None) => {
                let is_limited = run.waiting.as_ref().is_some_and(|waiting| waiting.kind == WaitKind::Limit);
                is_open
                    && (run.held || state == RunState::Queued || is_limited || run.steps.iter().any(|step| step.held))
            }
            (Action::Adjust, None) => is_open,
        }
    }
}

fn going_on(step: &StepView) -> String {
    match step.state {
        StepState::InDoubt => "is in doubt, and blocks the run until it is marked as succeeded or rerun".to_owned(),
        StepState::Pending => "runs when its turn comes".to_owned(),
        _ if step.counts.read > 0 => {
            format!("goes on from its checkpoint, with {} records written so far", thousands(step.counts.written))
        }
        _ => "is tried again".to_owned(),
    }
}

fn doing_again(step: &StepView) -> String {
    match (step.started_at, step.counts.written) {
        (None, _) => "runs when its turn comes".to_owned(),
        (_, 0) => "runs again".to_owned(),
        (_, written) => format!("runs again; it has written {} records before", thousands(written)),
    }
}

impl Foresee {
    fn carry_out(self, app: &App) -> Result<Foresight, Error> {
        let run = ShowRun { run: self.run }.carry_out(app)?;
        let named = self.step.as_deref().map(step_name_in);
        app.steps_named(self.run, named)?;
        let all = || run.steps.iter().flat_map(|step| std::iter::once(step).chain(&step.items));
        let chosen = self.step.as_ref().and_then(|label| all().find(|step| step.name == *label));
        if !self.action.suits(&run, chosen) {
            let what = chosen.map(|step| format!(" and {} is {}", step.name, step.state.word())).unwrap_or_default();
            let message = format!("run {} is {}{what}, so that cannot be done now", run.run, run.state.word());
            return Err(Fault::blocked(message).into());
        }
        let mut with_it = String::new();
        if let Some(label) = self.step.as_ref().filter(|_| self.action == Action::MarkOk) {
            for child in app.store()?.unfinished_under(self.run, label)?.iter().take(MOST_RUNS_NAMED) {
                with_it += &format!("; so does run {} of {}", child.id, child.job);
            }
            app.engine(app.home(None)?).refuse_marking_past_task(&app.store()?.run(self.run)?, label)?;
        }
        let starts = matches!(self.action, Action::Resume | Action::Rerun);
        let next = starts.then(|| app.next_attempt(self.run)).transpose()?.map(|(job, _)| job);
        let job = next.as_ref().map(|next| &next.definition.job);
        let alone = lone_step(&self.step, self.only && self.action == Action::Rerun)?;
        if let Some((next, label)) = next.as_ref().zip(alone) {
            let (engine, stored) = (app.engine(app.home(None)?), app.store()?.run(self.run)?);
            engine.refuse_rerunning_before_task(&next.definition, &stored, label)?;
        }
        let after_it: Vec<&str> = job
            .zip(named.filter(|_| alone.is_none()))
            .and_then(|(job, name)| Some(job.descendants(job.steps.get_index_of(name)?).collect()))
            .unwrap_or_default();
        let effect = |step: &StepView| -> Option<String> {
            let (is_named, is_open) = (named == Some(&step.name), !step.state.is_through());
            let is_meant = is_named || named.is_none();
            let defined = job.and_then(|job| job.steps.get_index_of(&step.name));
            let repeats = next.as_ref().zip(defined).is_some_and(|(next, index)| next.seeds[index].every_attempt);
            let is_task = step.kind.as_deref() == Some("task");
            let is_asked = is_task && step.state == StepState::Waiting;
            Some(match self.action {
                _ if starts && defined.is_none() => "is no longer in the job, and is left out".to_owned(),
                _ if starts && step.phase.as_deref() == Some("on_failure") => "runs if this attempt fails".to_owned(),
                Action::Resume if is_task && is_open => {
                    "waits for an answer, which you may not give unless it allows self-approval".to_owned()
                }
                Action::Stop if is_asked => "stays open, and can be answered".to_owned(),
                Action::Abandon if is_asked => "is cancelled".to_owned(),
                Action::Stop if step.state == StepState::Failed => return None,
                Action::Stop
                    if step.phase.as_deref() == Some("on_failure") && all().any(|it| it.state == StepState::Failed) =>
                {
                    "runs, since a step has failed".to_owned()
                }
                Action::Rerun if is_named && is_open && step.state != StepState::InDoubt => going_on(step),
                Action::Rerun if is_meant || after_it.contains(&step.name.as_str()) => doing_again(step),
                _ if starts && is_open => going_on(step),
                _ if repeats => "runs again, as in every attempt".to_owned(),
                Action::MarkOk if is_named => {
                    format!("counts as succeeded, without doing the rest of its work{with_it}")
                }
                Action::MarkOk if step.after.iter().flatten().any(|it| named == Some(it)) => {
                    "no longer waits for it, once the run is resumed".to_owned()
                }
                Action::Stop if step.state == StepState::Running && step.has_counts => {
                    "stops at its next checkpoint".to_owned()
                }
                Action::Stop if step.state.is_under_way() => "is stopped".to_owned(),
                Action::Stop if is_open && step.phase.is_none() => "does not start".to_owned(),
                Action::Hold if is_meant && is_open && step.state != StepState::Running => {
                    "does not start until it is released".to_owned()
                }
                Action::Release if is_meant && is_open && step.state != StepState::Running => "may start".to_owned(),
                Action::Adjust if is_open && step.has_counts => "takes the new rate".to_owned(),
                Action::Abandon if step.counts.written > 0 => {
                    format!("has written {} records, which stay", thousands(step.counts.written))
                }
                Action::Abandon if is_open => "is never finished".to_owned(),
                _ => return None,
            })
        };
        let mut steps: Vec<_> = run.steps.iter().filter_map(|step| Some((step.name.clone(), effect(step)?))).collect();
        if let Some((next, job)) = next.as_ref().zip(job) {
            let lone = named.filter(|_| alone.is_some() && run.state == RunState::Succeeded);
            let needed = lone.and_then(|name| job.steps.get_index_of(name)).map(|index| job.ancestors(index));
            let is_new = |name: &str| run.steps.iter().all(|it| it.name != name);
            for (index, seed) in next.seeds.iter().enumerate().filter(|(_, seed)| is_new(&seed.name)) {
                let runs = seed.every_attempt || needed.as_ref().is_none_or(|needed| needed[index]);
                let effect = if runs { "is new in the job, and runs" } else { "is new in the job, and is skipped" };
                steps.push((seed.name.clone(), effect.to_owned()));
            }
        }
        let before = app.store()?.run(self.run)?.snapshot;
        let definition = next.as_ref().map(|next| digest_of(&next.snapshot));
        let new_definition = definition.as_ref().is_some_and(|digest| *digest != before);
        let held_up = super::report::others_held_up(app, &run)?;
        Ok(Foresight { run, steps, new_definition, definition, held_up })
    }
}
