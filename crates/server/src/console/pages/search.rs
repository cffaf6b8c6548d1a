//! Following a business key across runs, messages and tasks. A job's name and a run's number are found too.

use dayend_app::RunView;

use super::prelude::*;
use super::{job, message, tasks};

const JOBS_SHOWN: u64 = 10;

fn run_table(visit: &Visit, runs: &[RunView]) -> Markup {
    let rows = html! { @for run in runs {
        tr {
            td.tight { (ui::state(ui::run_state(run))) }
            td.lead { a href={ "/runs/" (run.run) } { strong { (run.job) } " " span.faint { "#" (run.run) } } }
            td.number data-label="For" { (run.business_date) }
            td.number data-label="Started" { @if let Some(at) = run.started_at { (visit.time(at)) } }
        }
    } };
    ui::table(&["State", "Run", "#Business date", "#Started"], rows)
}

pub fn show(visit: &Visit) -> Answer {
    let (mut found, key) = (Vec::new(), visit.text("q"));
    if let Some(key) = &key {
        let mut trail = visit.ask(TraceKey { key: key.clone() })?;
        let numbered =
            key.trim_start_matches('#').parse().ok().filter(|number| trail.runs.iter().all(|it| it.run != *number));
        trail.runs.extend(numbered.and_then(|run| visit.ask(ShowRun { run }).ok()));
        let jobs = visit.ask(ListJobs { text: Some(key.clone()), limit: Some(JOBS_SHOWN), cursor: None })?.items;
        let parts = [
            ("Runs", trail.runs.len(), run_table(visit, &trail.runs)),
            ("Messages", trail.messages.len(), message::table(visit, &trail.messages)),
            ("Tasks", trail.tasks.len(), tasks::table(visit, &trail.tasks)),
            ("Jobs", jobs.len(), job::table(visit, &jobs)),
        ];
        let parts = parts.into_iter().filter(|(_, count, _)| *count > 0);
        found.extend(parts.map(|(title, count, table)| ui::card(title, html! { (count) }, table)));
        found.extend(trail.more.then(|| html! { p.faint { "There are older ones too, which are not shown." } }));
    }
    let body = html! {
        (ui::plain_head("Search", "All that has one business key, such as an order's number", visit.filter("Business key", &[])))
        @for part in &found { (part) }
        @if found.is_empty() {
            .card { (ui::empty(
                if key.is_some() { "Nothing has this key" } else { "Follow a key" },
                "A job says what its `key` is, and a message is published with one. Runs, messages and tasks are then found by the whole key.",
                "params: {order: text}\nkey: ${order}",
            )) }
        }
    };
    Page::new(Section::None, "Search", body).still()
}
