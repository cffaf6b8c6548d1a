//! The list of jobs; a job's definition, the form that starts it, and the head that its pages share.

use super::action;
use super::prelude::*;
use crate::console::graph::{self, Node};

const A_PAGE: u64 = 100;
/// Keeps a job's parameters apart from the form's own fields.
const PARAM: &str = "param.";

pub fn table(visit: &Visit, jobs: &[JobView]) -> Markup {
    let rows = html! { @for job in jobs {
        tr {
            td.lead { strong { (ui::job_link(&job.job)) } @if job.paused_by.is_some() { " " (ui::state("paused")) } }
            td.whole { @if let Some(description) = &job.description { (description) } }
            td.faint { (job.started_by()) }
            td.number data-label="Next" { @if let Some(at) = job.next_at { (visit.time(at)) } }
        }
    } };
    ui::table(&["Job", "Description", "Starts", "#Next"], rows)
}

pub fn list(visit: &Visit) -> Answer {
    let jobs = visit.ask(ListJobs { text: visit.text("q"), limit: Some(A_PAGE), cursor: visit.text("cursor") })?;
    let body = html! {
        (ui::plain_head("Jobs", "The project's jobs, as the server has them now", html! {
            (visit.filter("Filter by name", &[]))
            @if visit.is_admin() { a.button.primary href="/new-job" { "New job" } }
        }))
        .card {
            @if !jobs.items.is_empty() { (table(visit, &jobs.items)) }
            @else if visit.has("q") { (ui::empty("No job matches", "The filter looks for any part of a name.", "")) }
            @else { (ui::empty(
                "There are no jobs yet",
                "A job is a YAML file in the project's `jobs/` folder, and shows here as soon as it is saved. `dayend check` says why one does not.",
                "steps:\n  load:\n    read: {file: in/orders.csv}\n    write: {db: \"sqlite:shop.db\", table: orders, create: true}",
            )) }
        }
        (visit.more(&jobs.next))
    };
    Page::new(Section::Jobs, "Jobs", body).still()
}

pub fn of(visit: &Visit) -> Result<Outline, Refusal> {
    visit.ask(ShowJob { job: visit.field("job").to_owned() })
}

/// `about` is `None` for a job that has runs, but is not in the server's project.
pub fn page(visit: &Visit, about: Option<&JobView>, tab: &str, content: Markup) -> Page {
    let (name, url) = (visit.field("job"), ui::job_url(visit.field("job")));
    let mut tabs = vec![("Runs", url.clone())];
    if about.is_some() {
        tabs.extend([("Definition", format!("{url}/definition")), ("Calendar", format!("{url}/calendar"))]);
    }
    tabs.extend(visit.is_admin().then(|| ("Designer", format!("{url}/design"))));
    let paused_by = about.and_then(|job| job.paused_by.as_ref());
    let words = html! { @match about {
        Some(job) => {
            @if let Some(description) = &job.description { (description) " · " }
            (job.started_by()) @if let Some(at) = job.next_at { " · next " (visit.time(at)) }
            @if let Some(actor) = paused_by { " · paused by " (actor) }
        }
        None => "It is not among the server's jobs",
    } };
    let actions = html! { @if about.is_some() && visit.is(Role::Operator) && tab != "Start" {
        (visit.form(&format!("{url}/pause"), "", html! {
            @if paused_by.is_some() { button { "Unpause" } } @else {
                button name="paused" value="yes"
                    data-confirm={ "Pause " (name) "? Its new runs wait in the queue until it is unpaused. Those that have begun go on." } { "Pause" }
            }
        }))
        a.button.primary[tab != "Designer"] href={ (url) "/start" } { "Start a run" }
    } };
    let title = html! { (name) @if paused_by.is_some() { " " (ui::state("paused")) } };
    Page::new(
        Section::Jobs,
        format!("{name}: {tab}"),
        html! { (ui::head(title, words, actions)) (ui::tabs(tab, &tabs)) (content) },
    )
}

pub fn definition(visit: &Visit) -> Answer {
    let job = of(visit)?;
    let nodes: Vec<Node> = job.steps.iter().map(Node::of).collect();
    let content = html! { .halves {
        .card { (graph::draw(&nodes, "")) }
        .card { @match &job.text {
            Some(text) => (ui::source("The job's file", text)),
            None => (ui::empty("The file is for operators", "It may name servers and accounts, so it takes the role `operator`.", "")),
        } }
    } };
    page(visit, Some(&job.about), "Definition", content).still()
}

pub fn form(visit: &Visit) -> Answer {
    let (job, url) = (of(visit)?, ui::job_url(visit.field("job")));
    let param = |param: &ParamOutline| {
        let name = format!("{PARAM}{}", param.name);
        let value = visit.sent(&name).or(param.default.as_deref()).unwrap_or_default();
        let control = html! {
            @if param.ty == "boolean" { select name=(name) required { option {} (ui::options(value, ["true", "false"])) } }
            @else { input type=(ui::input_type(&param.ty)) name=(name) value=(value) required[param.default.is_none()]; }
        };
        ui::labelled(
            &param.name,
            &format!("{} `{}`", param.description.as_deref().unwrap_or_default(), param.ty),
            control,
        )
    };
    let start = html! {
        // A form that is sent twice starts one run.
        input type="hidden" name="request" value=(visit.now.as_nanosecond());
        @for it in &job.params { (param(it)) }
        .fields {
            (visit.input("Business date", "date", "date", "With a date, the job runs once for it. With none, this is one more run today."))
            (visit.input("Priority", "priority", "number", "From -1000 to 1000. The job's own, if left empty."))
        }
        (visit.checkbox("Run it even if that date is done already", "again"))
        .actions { button.primary { "Start " (job.about.job) } a.button href=(url) { "Cancel" } }
    };
    let backfill = html! {
        p.faint { "Queues the runs that were planned for these business dates, oldest first." }
        .fields { (visit.input("From", "from", "date", "")) (visit.input("To", "to", "date", "")) }
        (visit.checkbox("Run those that are done already too", "again"))
        .actions { button { "See what it would do" } }
    };
    let content = html! { .narrow {
        (ui::card("Start a run", html! {}, visit.form(&format!("{url}/start"), "pad stack", start)))
        (ui::card("Fill in past dates", html! {}, html! { form.pad.stack action={ (url) "/backfill" } { (backfill) } }))
    } };
    page(visit, Some(&job.about), "Start", content).still()
}

pub fn start(visit: &Visit) -> Answer {
    let job = of(visit)?;
    // A default is left to the job, whose own may hold a password that the form was not shown.
    let given = |param: &ParamOutline| {
        let value = visit.sent(&format!("{PARAM}{}", param.name)).filter(|it| Some(*it) != param.default.as_deref())?;
        Some((param.name.clone(), value.to_owned()))
    };
    let submit = Submit {
        params: job.params.iter().filter_map(given).collect(),
        job: job.about.job,
        date: visit.text("date"),
        again: visit.has("again"),
        only_new: true,
        priority: visit.parsed("priority")?,
        request: visit.text("request"),
        ..Submit::default()
    };
    action::arrive(&visit.ask(submit)?, "is queued")
}

pub fn pause(visit: &Visit) -> Answer {
    let job = visit.field("job");
    go(ui::job_url(job), visit.ask(SetPaused { job: job.to_owned(), paused: visit.has("paused") })?.message)
}
