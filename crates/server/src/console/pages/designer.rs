//! The designer: a job's graph beside its YAML. The text in the form is the draft, and each change is made in it.

use axum::http::StatusCode;
use dayend_app::KINDS;

use super::job;
use super::prelude::*;
use crate::console::diff;
use crate::console::frame::Reply;
use crate::console::graph::{self, Node};
use crate::console::layout::WIDTH;
use crate::refusal::Problem;

const NEW_JOB: &str = "description: What this job is for\nsteps:\n  first:\n    shell: echo hello\n";

/// What the form carries from one change to the next.
struct Work {
    text: String,
    /// Of the file that the draft was begun from.
    base: String,
    step: String,
    refused: Option<Problem>,
}

pub fn new(visit: &Visit) -> Answer {
    if let Some(job) = visit.text("name") {
        return Ok(Reply::Redirect(format!("{}/design", ui::job_url(&job)), None));
    }
    let body = html! { .narrow {
        (ui::plain_head("New job", "Nothing is written until you save it in the designer.", html! {}))
        form.card.pad.stack {
            (ui::labelled("Name", "Its file will be `jobs/NAME.yaml`.", html! { input name="name" required autofocus; }))
            .actions { button.primary { "Open the designer" } a.button href="/jobs" { "Cancel" } }
        }
    } };
    Page::new(Section::Jobs, "New job", body).still()
}

pub fn open(visit: &Visit) -> Answer {
    let JobFile { text, base } = visit.ask(OpenJobFile { job: visit.field("job").to_owned() })?;
    let text = if base.is_empty() { NEW_JOB.to_owned() } else { text };
    show(visit, Work { text, base, step: visit.field("step").to_owned(), refused: None })
}

pub fn change(visit: &Visit) -> Answer {
    let [text, base, step] = ["text", "base", "step"].map(|name| visit.field(name).to_owned());
    let mut work = Work { text, base, step, refused: None };
    match apply(visit, &mut work) {
        Ok(true) => {
            return go(
                format!("{}/design", ui::job_url(visit.field("job"))),
                "The job is saved, and its next run uses it.",
            );
        }
        Ok(false) => {}
        Err(refusal) if refusal.0 == StatusCode::FORBIDDEN => return Err(refusal),
        Err(Refusal(status, problem)) => {
            visit.call.head.borrow_mut().0 = status;
            work.refused = Some(problem);
        }
    }
    show(visit, work)
}

/// Says whether the file was saved. A button's value is a verb, and the steps that it concerns, with colons between.
fn apply(visit: &Visit, work: &mut Work) -> Result<bool, Refusal> {
    let (job, asked) = (visit.field("job"), visit.field("do").splitn(3, ':').collect::<Vec<_>>());
    let edit = |text: &mut String, edit| -> Result<(), Refusal> {
        *text = visit.ask(DraftJob { job: job.to_owned(), text: text.clone(), edit: Some(edit), step: None })?.text;
        Ok(())
    };
    // What has been typed into the step's own box is never lost to another button.
    if asked != ["check"] && visit.field("step_text") != visit.field("step_was") {
        edit(&mut work.text, Edit::Replace { step: work.step.clone(), text: visit.field("step_text").to_owned() })?;
    }
    let step = work.step.clone();
    match asked[..] {
        ["choose", step] => work.step = step.to_owned(),
        ["add"] => {
            let (name, after) = (visit.text("new_name").unwrap_or_default(), Some(step).filter(|it| !it.is_empty()));
            edit(&mut work.text, Edit::Add { step: name.clone(), kind: visit.field("new_kind").to_owned(), after })?;
            work.step = name;
        }
        ["connect"] => edit(&mut work.text, Edit::Connect { step, after: visit.field("other").to_owned() })?,
        ["connect", after, step] => edit(&mut work.text, Edit::Connect { step: step.into(), after: after.into() })?,
        ["disconnect", after, step] => {
            edit(&mut work.text, Edit::Disconnect { step: step.into(), after: after.into() })?
        }
        ["remove"] => edit(&mut work.text, Edit::Remove { step })?,
        ["save", ref over @ ..] => {
            let base = over.first().map_or(work.base.clone(), |base| (*base).to_owned());
            return visit.ask(SaveJobFile { job: job.to_owned(), text: work.text.clone(), base }).map(|_| true);
        }
        _ => {}
    }
    Ok(false)
}

fn show(visit: &Visit, work: Work) -> Answer {
    let (job, url) = (visit.field("job").to_owned(), format!("{}/design", ui::job_url(visit.field("job"))));
    let file = visit.ask(OpenJobFile { job: job.clone() })?;
    let draft = visit.ask(DraftJob { job, text: work.text, edit: None, step: Some(work.step.clone()) })?;
    let chosen = draft.steps.iter().find(|step| step.name == work.step);
    let nodes: Vec<Node> = draft.steps.iter().map(|step| node(&draft, step, chosen)).collect();
    let is_changed = draft.text != file.text;
    let is_overtaken = is_changed && file.base != work.base;
    let content = html! { form #designer method="post" action=(url) data-unsaved[is_changed] {
        (visit.form_token())
        input type="hidden" name="base" value=(if is_changed { &work.base } else { &file.base });
        input type="hidden" name="step" value=[chosen.map(|step| &step.name)];
        .toolbar {
            input name="new_name" placeholder="new_step" aria-label="Name of a new step" autocomplete="off" spellcheck="false";
            select name="new_kind" aria-label="Kind of a new step" { @for kind in KINDS { option value=(kind.key) selected[kind.key == "shell"] { (kind.title) } } }
            button name="do" value="add" { (icon("plus")) "Add step" @if let Some(step) = chosen { " after " (graph::clipped(&step.name, 24)) } }
            .apart {
                span.faint { @if is_changed { "Not saved" } @else { "Saved" } }
                noscript { button name="do" value="check" { "Check" } }
                a.button href=(url) { "Discard changes" }
                button.primary name="do" value="save" { "Save" }
            }
        }
        div {
            @if let Some(problem) = &work.refused { (ui::problem(problem)) }
            @if is_overtaken {
                (ui::card("Someone has changed the file meanwhile", html! { button.danger name="do" value={ "save:" (file.base) } { "Replace it with mine" } }, html! {
                    p.pad.faint { "Lines with − are in the file now. Lines with + are yours." }
                    (diff::compare("The file now, and your draft", &file.text, &draft.text))
                }))
            }
        }
        .halves.workshop {
            .column {
                .card {
                    @if nodes.is_empty() { (ui::empty("No steps can be read", "The graph comes back as soon as the YAML is sound.", "")) }
                    @else { (graph::draw(&nodes, &work.step)) }
                    p.caption { "Choose a step to edit it. Drag from one step to another to make the second wait for the first." }
                }
                @if let Some(step) = chosen { (panel(&draft, step)) }
            }
            .column { (editor(&draft)) (mistakes(&draft.mistakes)) }
        }
    } };
    job::page(visit, job::of(visit).ok().as_ref().map(|outline| &outline.about), "Designer", content).still()
}

fn node<'n>(draft: &Draft, step: &'n StepOutline, chosen: Option<&StepOutline>) -> Node<'n> {
    let mut node = Node { url: Some(ui::url("", &[("step", &step.name)])), ..Node::of(step) };
    let mistakes = draft.mistakes.iter().filter(|mistake| mistake.step.as_ref() == Some(&step.name)).count();
    if mistakes > 0 {
        (node.look, node.detail) = (ui::look("failed"), words::count(mistakes, "mistake"));
    }
    node.control = chosen.filter(|chosen| chosen.name != step.name && chosen.phase == step.phase).map(|chosen| {
        let (verb, symbol, words) = match chosen.after.contains(&step.name) {
            true => ("disconnect", "minus", "no longer wait"),
            false => ("connect", "plus", "wait"),
        };
        html! {
            g.port role="button" tabindex="0" data-do={ (verb) ":" (step.name) ":" (chosen.name) }
                transform={ "translate(" (WIDTH - 20) " 36)" } {
                title { "Make " (chosen.name) " " (words) " for " (step.name) }
                circle r="11" {}
                use href={ "#i-" (symbol) } x="-7" y="-7" width="14" height="14" {}
            }
        }
    });
    node
}

fn panel(draft: &Draft, step: &StepOutline) -> Markup {
    let others = draft
        .steps
        .iter()
        .filter(|it| it.name != step.name && it.phase == step.phase && !step.after.contains(&it.name));
    let content = html! { .pad.stack {
        .actions {
            span.faint { @if step.after.is_empty() { "Waits for no step" } @else { "Waits for" } }
            @for after in &step.after {
                button name="do" value={ "disconnect:" (after) ":" (step.name) } aria-label={ "No longer wait for " (after) } { (after) (icon("cross")) }
            }
            @if others.clone().next().is_some() {
                select name="other" aria-label="Another step to wait for" { (ui::options("", others.map(|it| it.name.as_str()))) }
                button name="do" value="connect" { "Connect" }
            }
        }
        @if let Some(text) = &draft.step_text {
            input type="hidden" name="step_was" value=(text);
            textarea.code name="step_text" rows=(text.lines().count().clamp(3, 16)) wrap="off" spellcheck="false" aria-label="The step's YAML" { "\n" (text) }
            .actions { button name="do" value="apply" { "Apply to the job" } }
        }
    } };
    ui::card(&step.name, html! { button name="do" value="remove" { "Remove step" } }, content)
}

fn editor(draft: &Draft) -> Markup {
    let lines = draft.text.split('\n').count();
    let is_wrong = |line| draft.mistakes.iter().any(|mistake| mistake.line == Some(line));
    html! { .card.editor {
        pre.gutter aria-hidden="true" { @for line in 1..=lines { @if is_wrong(line) { mark { "▸" (line) } } @else { (line) } "\n" } }
        // A browser drops the first line ending in a textarea.
        textarea.code name="text" rows=(lines + 1) wrap="off" spellcheck="false" aria-label="The job's YAML" { "\n" (draft.text) }
    } }
}

fn mistakes(mistakes: &[Mistake]) -> Markup {
    html! { #mistakes role="status" {
        @if mistakes.is_empty() { (ui::notice("good", html! { "The check finds no mistakes." })) }
        @for mistake in mistakes {
            (ui::notice("bad", html! {
                @if let Some(line) = mistake.line.filter(|line| *line > 0) { button.link type="button" data-line=(line) { "Line " (line) } }
                (ui::told(&mistake.message, mistake.hint.as_deref()))
            }))
        }
    } }
}
