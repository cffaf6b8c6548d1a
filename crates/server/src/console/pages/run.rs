//! A run: its graph, its steps, and the head that its other pages share.

use dayend_app::{RunState, RunView, StepState, StepView, TaskState, WaitKind};

use super::action;
use super::prelude::*;
use crate::console::graph::{self, Node};

const ITEMS_A_PAGE: usize = 100;

pub fn step_url(run: i64, step: &str) -> String {
    ui::url(&format!("/runs/{run}"), &[("step", step)])
}

pub fn of(visit: &Visit) -> Result<RunView, Refusal> {
    visit.ask(ShowRun { run: visit.required("run")? })
}

pub fn page(visit: &Visit, run: &RunView, tab: &str, content: Markup) -> Page {
    let rejects = run.steps.iter().map(|step| step.counts.rejected).sum::<u64>();
    let rejects = if rejects > 0 && run.state != RunState::Failed {
        format!("Rejects ({})", thousands(rejects))
    } else {
        "Rejects".to_owned()
    };
    let tabs = [
        ("Steps", ""),
        ("Log", "/log"),
        (rejects.as_str(), "/rejects"),
        ("Attempts", "/attempts"),
        ("Report", "/report"),
    ];
    let about = html! {
        "For " a href={ "/?date=" (run.business_date) } { (run.business_date) }
        @if let Some(at) = run.started_at { " · started " (visit.time(at)) }
        @if run.started_at.is_some() && run.ended_at.is_some() { " · took " (visit.took(run.started_at, run.ended_at)) }
        @if run.attempt > 1 { " · attempt " (run.attempt) }
        @if let Some(code) = run.exit_code { " · exit code " (code) }
        @if let Some(parent) = run.parent { " · a step of " (ui::run_link(parent)) }
        @if let Some(other) = run.corrects { " · corrects " (ui::run_link(other)) }
        @if let Some(key) = &run.key { " " (ui::key_link(key)) }
    };
    let title = html! {
        (ui::job_link(&run.job)) " " span.faint { "#" (run.run) } " " (ui::state(ui::run_state(run)))
        @if run.held { " " (ui::state("held")) }
    };
    let body = html! {
        (ui::head(title, about, action::buttons(visit, run, None)))
        (ui::tabs(if tab == "Rejects" { &rejects } else { tab }, &tabs.map(|(name, path)| (name, format!("/runs/{}{path}", run.run)))))
        (content)
    };
    Page::new(Section::Today, format!("{} #{}: {tab}", run.job, run.run), body)
}

fn is_trouble(step: &&StepView) -> bool {
    ui::look(step.state.word()).0 == "bad" || step.state == StepState::Duplicate
}

pub fn show(visit: &Visit) -> Answer {
    let run = of(visit)?;
    let first = |test: fn(&&StepView) -> bool| run.steps.iter().find(test);
    let chosen = (run.steps.iter().find(|step| step.name == visit.field("step")).or_else(|| first(is_trouble)))
        .or_else(|| first(|step| step.state.is_under_way()))
        .or_else(|| first(|step| step.state == StepState::Stopped || step.counts.rejected > 0))
        .or(run.steps.first());
    let nodes: Vec<Node> = run.steps.iter().map(|step| node(visit, run.run, step)).collect();
    let open = ListTasks { run: Some(run.run), state: Some(TaskState::Open), ..ListTasks::default() };
    let may_ask = run.steps.iter().any(|step| step.kind.as_deref() == Some("task") && !step.state.is_through());
    let tasks = if may_ask { visit.ask(open)?.items } else { Vec::new() };
    let tasks = html! { @for view in &tasks { p { "Open task: " a href={ "/tasks/" (view.task.id) } { (view.task.question.title) } } } };
    let culprit = first(is_trouble).filter(|_| run.state.can_reopen());
    // The record that fails a step is kept, though it is not counted.
    let first_reject =
        |step: &StepView| ListRejects { run: run.run, step: Some(step.name.clone()), limit: Some(1), cursor: None };
    let has_rejects =
        culprit.map(|step| visit.ask(first_reject(step))).transpose()?.is_some_and(|it| !it.items.is_empty());
    let content = html! {
        @if let Some(step) = culprit {
            (ui::notice("bad", html! {
                p { strong { (step.name) } " " (if step.state == StepState::Failed { "has" } else { "is" }) " " (step.state.word().replace('_', " ")) "." }
                @if let Some(message) = &step.message { (ui::told(message, step.hint.as_deref())) }
                @if has_rejects { p { a href={ "/runs/" (run.run) "/rejects" } { "Read the rejects" } } }
                (tasks)
            }))
        } @else if let Some(waiting) = &run.waiting {
            (ui::notice(if waiting.kind == WaitKind::Deadlock { "bad" } else { "wait" }, html! {
                (ui::told(&words::sentence(&waiting.message), None))
                (tasks)
            }))
        } @else if !tasks.0.is_empty() { (ui::notice("wait", tasks)) }
        .split {
            .card { (graph::draw(&nodes, chosen.map_or("", |step| &step.name))) }
            .column {
                @if let Some(step) = chosen { (panel(visit, &run, step, culprit.is_some_and(|it| it.name == step.name))) }
                (particulars(visit, &run))
            }
        }
        @if let Some(step) = chosen.filter(|step| !step.items.is_empty() || !step.partitions.is_empty()) { (items(visit, &run, step)?) }
        (ui::card("Steps", html! { (words::count(run.steps.len(), "step")) }, step_table(visit, &run, run.steps.iter())))
    };
    page(visit, &run, "Steps", content).live_if(run.state != RunState::Succeeded)
}

fn node<'n>(visit: &Visit, run: i64, step: &'n StepView) -> Node<'n> {
    let state = ui::step_state(step);
    let figure = match step.pace {
        Some(pace) => Some(format!("{}/s", thousands(pace.records_a_second as u64))),
        None if step.counts.rejected > 0 => Some(words::count(step.counts.rejected as usize, "reject")),
        None if step.counts.written > 0 => Some(words::count(step.counts.written as usize, "record")),
        None => Some(took(visit, step)).filter(|took| !took.is_empty()),
    };
    Node {
        name: &step.name,
        after: step.after.as_deref().unwrap_or_default(),
        phase: step.phase.as_deref(),
        look: ui::look(state),
        detail: words::label(state) + &figure.map(|figure| format!(" · {figure}")).unwrap_or_default(),
        fraction: step.pace.and_then(|pace| pace.fraction),
        url: Some(step_url(run, &step.name)),
        ..Node::default()
    }
}

fn took(visit: &Visit, step: &StepView) -> String {
    match step.state.is_under_way() {
        true => visit.took(step.started_at, None),
        false => visit.took(step.ended_at.and(step.started_at), step.ended_at),
    }
}

fn progress(step: &StepView) -> Markup {
    html! { @if let Some(pace) = &step.pace {
        .pace {
            progress value=[pace.fraction] aria-label={ "Progress of " (step.name) } {}
            span { @if let Some(fraction) = pace.fraction { (format!("{:.0}%, ", fraction * 100.0)) } (words::pace(pace)) }
        }
    } }
}

fn read_so_far(step: &StepView) -> u64 {
    step.pace.map_or(0, |pace| pace.read).max(step.counts.read)
}

fn panel(visit: &Visit, run: &RunView, step: &StepView, is_told: bool) -> Markup {
    let count = |number| step.has_counts.then(|| html! { (thousands(number)) });
    let within = |page: &str| ui::url(&format!("/runs/{}/{page}", run.run), &[("step", &step.name)]);
    let content = html! { .pad.stack {
        (progress(step))
        @if let Some(message) = step.message.as_ref().filter(|_| !is_told) { div { (ui::told(message, step.hint.as_deref())) } }
        (ui::facts(&[
            ("Kind", step.kind.as_deref().and_then(|kind| fact(graph::kind_name(Some(kind))))),
            ("Started", step.started_at.map(|at| visit.time(at))),
            ("Took", Some(took(visit, step)).filter(|took| !took.is_empty()).and_then(fact)),
            ("Return code", step.rc.and_then(fact)),
            ("Read", count(read_so_far(step))),
            ("Written", count(step.counts.written)),
            ("Filtered", count(step.counts.filtered)),
            ("Rejected", count(step.counts.rejected)),
            ("Worker", step.worker.as_ref().and_then(fact)),
            ("Its run", step.child.map(ui::run_link)),
            ("Output", step.output.as_ref().and_then(|output| fact(graph::clipped(output, 200)))),
        ]))
        .actions {
            a.button href=(within("log")) { "Step's log" }
            @if step.counts.rejected > 0 { a.button href=(within("rejects")) { "Step's rejects" } }
            (action::buttons(visit, run, Some(step)))
        }
    } };
    ui::card(&step.name, ui::state(ui::step_state(step)), content)
}

fn particulars(visit: &Visit, run: &RunView) -> Markup {
    let corrections = run.details.iter().flat_map(|details| &details.corrected_by);
    let mut facts = vec![
        ("Asked for", Some(visit.time(run.queued_at))),
        ("Priority", fact(run.priority)),
        ("Slot", run.slot.map(|slot| visit.time(slot))),
        ("Records/s at most", run.rate.map(thousands).and_then(fact)),
        ("Submitted by", run.submitted_by.map(ui::run_link)),
    ];
    facts.extend(corrections.map(|other| ("Corrected by", Some(ui::run_link(*other)))));
    facts.extend(
        run.params.iter().map(|(name, value)| (name.as_str(), Some(html! { code { (graph::clipped(value, 300)) } }))),
    );
    ui::card("Run", html! {}, html! { .pad { (ui::facts(&facts)) } })
}

fn items(visit: &Visit, run: &RunView, step: &StepView) -> Result<Markup, Refusal> {
    let (offset, mut items) =
        (visit.parsed("offset")?.unwrap_or(0), Vec::from_iter(step.items.iter().chain(&step.partitions)));
    items.sort_by_key(|item| (!is_trouble(item), !item.state.is_under_way()));
    let noun = if items.iter().any(|item| item.item.is_some()) { "item" } else { "partition" };
    let table = step_table(visit, run, items.iter().copied().skip(offset).take(ITEMS_A_PAGE));
    Ok(html! {
        (ui::card(&format!("{}s of {}", words::label(noun), step.name), html! { (words::count(items.len(), noun)) }, table))
        (visit.pages(offset, ITEMS_A_PAGE, items.len()))
    })
}

fn step_table<'s>(visit: &Visit, run: &RunView, steps: impl Iterator<Item = &'s StepView>) -> Markup {
    let rows = html! { @for step in steps {
        @let count = |number| if step.has_counts && (step.started_at.is_some() || step.counts.read > 0) { thousands(number) } else { String::new() };
        @let is_item = step.name.ends_with(']');
        tr {
            td.tight { (ui::state(ui::step_state(step))) }
            td.lead { @if is_item { (step.name) } @else { a href=(step_url(run.run, &step.name)) { (step.name) } } }
            td.whole {
                (progress(step))
                @if let Some(item) = &step.item { code { (graph::clipped(item, 120)) } " " }
                @if let Some(worker) = &step.worker { span.faint { "on " (worker) } }
                @if let Some(message) = &step.message { .clamp { (ui::prose(&graph::clipped(message, 300))) } }
                @if step.item.is_some() && is_trouble(&step) { .actions { (action::buttons(visit, run, Some(step))) } }
            }
            td.number data-label="Read" { (count(read_so_far(step))) }
            td.number data-label="Written" { (count(step.counts.written)) }
            td.number data-label="Rejected" { (count(step.counts.rejected)) }
            td.number data-label="Took" { (took(visit, step)) }
        }
    } };
    ui::table(&["State", "Step", "~Notes", "#Read", "#Written", "#Rejected", "#Took"], rows)
}
