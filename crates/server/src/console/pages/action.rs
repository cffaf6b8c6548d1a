//! An operator's actions on a run. Each has a page that says what it will affect, and only that page's form acts.

use axum::http::StatusCode;
use dayend_app::{RunState, RunView, StepView};

use super::prelude::*;

const MOST_STEPS_LISTED: usize = 200;

/// With its word in a URL, its name, and what it does.
const ACTIONS: [(Action, &str, &str, &str); 8] = [
    (
        Action::Resume,
        "resume",
        "Resume",
        "The run goes on from where it stopped. What is done stays done, and no record is written twice.",
    ),
    (Action::Release, "release", "Release", "What was held may start."),
    (Action::Stop, "stop", "Stop", "The run stops at the next safe place, and can be resumed later."),
    (Action::Rerun, "rerun", "Rerun", "Work that is done is done again, and the run starts at once."),
    (
        Action::MarkOk,
        "mark-ok",
        "Mark as succeeded",
        "The step counts as done, on your word. The run stays as it is until you resume it.",
    ),
    (Action::Hold, "hold", "Hold", "Nothing that is held starts until it is released. What is running goes on."),
    (
        Action::Adjust,
        "adjust",
        "Adjust",
        "A higher priority starts sooner. A rate slows the loads, so that a database is spared.",
    ),
    (
        Action::Abandon,
        "abandon",
        "Abandon",
        "The run is given up for good, and cannot be resumed. What it has written stays.",
    ),
];

pub fn buttons(visit: &Visit, run: &RunView, step: Option<&StepView>) -> Markup {
    let offered = ACTIONS.iter().filter(|(action, ..)| visit.is(Role::Operator) && action.suits(run, step));
    html! { @for (action, word, name, _) in offered {
        a.button.primary[*action == Action::Resume]
            href=(ui::url(&format!("/runs/{}/do/{word}", run.run), &[("step", step.map_or("", |step| &step.name))])) {
            (name) @if step.is_some() && *action != Action::MarkOk { " step" }
        }
    } }
}

fn chosen(visit: &Visit) -> Result<(Action, &'static str, &'static str, &'static str), Refusal> {
    let found = ACTIONS.into_iter().find(|(_, word, ..)| *word == visit.field("action"));
    found.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "there is no such action", None))
}

pub fn foresee(visit: &Visit) -> Answer {
    let ((action, word, name, meaning), step) = (chosen(visit)?, visit.text("step"));
    let only = action == Action::Rerun && visit.has("only");
    let asked = Foresee { run: visit.required("run")?, action, step: step.clone(), only };
    let Foresight { run, steps, new_definition, definition, held_up } = visit.ask(asked)?;
    let url = format!("/runs/{}/do/{word}", run.run);
    let just = if only { "only " } else { "" };
    let what = step.as_ref().map_or(format!("run {}", run.run), |step| format!("{just}step {step}"));
    let title = if action == Action::MarkOk { format!("Mark {what} as succeeded") } else { format!("{name} {what}") };
    let rows = html! { @for (name, effect) in steps.iter().take(MOST_STEPS_LISTED) {
        @let state = run.steps.iter().find(|step| step.name == *name).map_or("planned", ui::step_state);
        tr { td.tight { (ui::state(state)) } td.lead { strong { (name) } } td.whole { (effect) } }
    } };
    let choices = html! {
        input type="hidden" name="step" value=[&step];
        @if only { input type="hidden" name="only" value="on"; }
        input type="hidden" name="attempt" value=(run.attempt);
        input type="hidden" name="definition" value=[&definition];
        @match action {
            Action::Resume | Action::Rerun => details open[run.state == RunState::Duplicate || run.state == RunState::Blocked] {
                summary { "Choices for work that is done a second time" }
                (visit.checkbox("Append content even if it has been appended before", "allow_duplicate"))
                (visit.checkbox("Start a half-done load again from its first record", "from_start"))
            },
            Action::Release if step.is_none() => (visit.checkbox("Go now, without waiting for other jobs, earlier dates, its window, a pause or its time a day", "now")),
            Action::Adjust => .fields {
                (visit.input("Priority", "priority", "number", &format!("From -1000 to 1000. It is {} now.", run.priority)))
                (visit.input("Records a second", "rate", "number", "0 goes back to the job's own rate."))
            },
            _ => {}
        }
        .actions {
            button.(if action == Action::Abandon { "danger" } else { "primary" }) { (title) }
            @if let Some(step) = step.as_deref().filter(|_| action == Action::Rerun) {
                a.button href=(ui::url(&url, &[("step", step), ("only", if only { "" } else { "on" })])) {
                    @if only { "With the later steps…" } @else { "Only this step…" }
                }
            }
            a.button href={ "/runs/" (run.run) } { "Cancel" }
        }
    };
    let about = html! { (ui::job_link(&run.job)) " " (ui::run_link(run.run)) " for " (run.business_date) " " (ui::state(ui::run_state(&run))) };
    let body = html! { .narrow {
        (ui::head(html! { (title) "?" }, about, html! {}))
        p.intro { (meaning) }
        @if new_definition { (ui::notice("warn", html! { "The job has been changed since the last attempt. The next one uses the new definition." })) }
        @if !steps.is_empty() {
            (ui::card("What it affects", html! { (words::count(steps.len(), "step")) }, ui::table(&["Now", "Step", "What happens to it"], rows)))
        }
        @if !held_up.is_empty() {
            (ui::card("What depends on this run", html! {}, html! { ul.plain { @for line in &held_up { li { (words::sentence(line)) } } } }))
        }
        (visit.form(&url, "stack", choices))
    } };
    Page::new(Section::Today, title, body).still()
}

pub fn perform(visit: &Visit) -> Answer {
    let (action, run, step) = (chosen(visit)?.0, visit.required("run")?, visit.text("step"));
    // What was shown must still hold. This also makes a second click harmless.
    if visit.ask(ShowRun { run })?.attempt != visit.required::<i64>("attempt")? {
        let hint = "nothing was done; look at the run again";
        return Err(Refusal::new(
            StatusCode::CONFLICT,
            format!("run {run} has had another attempt meanwhile"),
            Some(hint),
        ));
    }
    let leave = Leave { allow_duplicate: visit.has("allow_duplicate"), from_start: visit.has("from_start") };
    let (definition, only) = (visit.text("definition"), visit.has("only"));
    let (view, done) = match action {
        Action::Resume => (visit.ask(Resume { run, leave, definition, request: None })?, "is resumed"),
        Action::Rerun => (visit.ask(Rerun { run, step, only, leave, definition, request: None })?, "runs again"),
        Action::MarkOk => (visit.ask(MarkOk { run, step })?, "has that step marked as succeeded, and can be resumed"),
        Action::Stop => (visit.ask(StopRun { run })?, "has been told to stop"),
        Action::Hold => (visit.ask(Hold { run, step })?, "has the hold"),
        Action::Release => (visit.ask(Release { run, step, now: visit.has("now") })?, "is released"),
        Action::Adjust => (
            visit.ask(Adjust { run, priority: visit.parsed("priority")?, rate: visit.parsed("rate")? })?,
            "is adjusted",
        ),
        Action::Abandon => (visit.ask(Abandon { run })?.run, "is abandoned"),
    };
    arrive(&view, done)
}

/// A command that makes no attempt says why in its answer.
pub fn arrive(run: &RunView, done: &str) -> Answer {
    match &run.message {
        Some(message) => Err(Refusal::new(StatusCode::CONFLICT, message, run.hint.as_deref())),
        None => go(format!("/runs/{}", run.run), format!("Run {} {done}.", run.run)),
    }
}
