//! Workers, and the resources and queues that runs share.

use super::prelude::*;

const HOLDERS_NAMED: usize = 12;

fn load(name: &str, used: u64, capacity: u64) -> Markup {
    html! { td.tight { progress value=(used) max=(capacity.max(1)) aria-label={ "Use of " (name) } {} (used) " of " (capacity) } }
}

pub fn show(visit: &Visit) -> Answer {
    let (workers, resources) = (visit.ask(ListWorkers {})?, visit.ask(ListResources {})?);
    let worker_rows = html! { @for worker in &workers {
        tr {
            td.tight { (ui::state(&worker.state)) }
            td.lead { strong { (worker.name) } @if worker.serves { " " span.tag { "server" } } }
            td.faint { (worker.host) ", process " (worker.pid) }
            td { @for label in &worker.labels { span.tag { (label) } " " } }
            (load(&worker.name, worker.running as u64, worker.capacity as u64))
            td.number data-label="Since" { (visit.time(worker.started_at)) }
            td.number { @if visit.is(Role::Operator) && worker.state != "lost" {
                (visit.form(&format!("/workers/{}/drain", escape_for_url(&worker.id)), "", html! {
                    @if worker.state == "up" {
                        button name="draining" value="yes"
                            data-confirm={ "Drain " (worker.name) "? It finishes its " (words::count(worker.running, "step")) ", and takes no more." } { "Drain" }
                    } @else { button { "Take work again" } }
                }))
            } }
        }
    } };
    let resource_rows = html! { @for resource in &resources {
        tr {
            td.lead { strong { (resource.name) } " " span.tag { (resource.kind.word()) } }
            (load(&resource.name, resource.holders.iter().map(|(_, share)| share).sum(), resource.capacity))
            td.whole { @for (run, _) in resource.holders.iter().take(HOLDERS_NAMED) { (ui::run_link(*run)) " " } }
            td.number data-label="Waiting" { (resource.waiting) }
        }
    } };
    let body = html! {
        (ui::plain_head("Workers", "Who does the work, and what runs have to share", html! {}))
        (ui::card("Servers and workers", html! { (ui::prose("`dayend worker` adds one")) },
            ui::table(&["State", "Name", "Where", "Labels", "Steps", "#Since", "~Actions"], worker_rows)))
        (ui::card("Resources and queues", html! {}, match resources.is_empty() {
            false => ui::table(&["Name", "In use", "Held by", "#Runs waiting"], resource_rows),
            true => ui::empty(
                "None is defined",
                "Count what jobs must share in `dayend.yaml`. A job that `uses` some then waits until they are free.",
                "resources: {warehouse: 4}\nqueues: {reports: 2}",
            ),
        }))
    };
    Page::new(Section::Workers, "Workers", body).live()
}

pub fn drain(visit: &Visit) -> Answer {
    let draining = visit.has("draining");
    visit.ask(SetDraining { worker: visit.field("worker").to_owned(), draining })?;
    go("/workers", if draining { "The worker takes no new work." } else { "The worker takes work again." })
}
