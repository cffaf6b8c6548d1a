//! Messages: the map of routes, and what is suspended on them by its cause.

use std::collections::BTreeMap;

use dayend_app::Cause;

use super::prelude::*;
use crate::console::graph::{self, Node};

const EXAMPLE: &str = "from: {topic: orders}\nread: {json: {}}\nto: {db: shop, table: orders}";

pub fn page(tab: &str, content: Markup) -> Page {
    let tabs = [
        ("Routes", "/messages"),
        ("Suspended", "/messages/list?state=suspended"),
        ("Unrouted", "/messages/list?state=unrouted"),
        ("All messages", "/messages/list"),
    ];
    let body = html! {
        (ui::plain_head("Messages", "A bad message is suspended where it stands, and holds back only those with its key.", html! {}))
        (ui::tabs(tab, &tabs.map(|(name, url)| (name, url.to_owned()))))
        (content)
    };
    Page::new(Section::Messages, format!("Messages: {tab}"), body)
}

fn list_url(route: &str, state: &str, cause: &str) -> String {
    ui::url("/messages/list", &[("state", state), ("route", route), ("cause", cause)])
}

fn number(count: i64) -> String {
    thousands(count.unsigned_abs())
}

fn rate(flow: &Flow) -> String {
    match flow.a_second {
        None => "…/s".to_owned(),
        Some(rate) if rate > 0.0 && rate < 10.0 => format!("{rate:.1}/s"),
        Some(rate) => format!("{}/s", thousands(rate.round() as u64)),
    }
}

pub fn show(visit: &Visit) -> Answer {
    let (flows, causes) = (visit.ask(MapRoutes {})?, visit.ask(ListCauses {})?);
    let content = html! {
        @if !causes.is_empty() { (ui::card("Suspended, by cause", html! {}, cause_table(visit, &causes))) }
        @if flows.is_empty() {
            .card { (ui::empty("There are no routes yet", "A route is a file in `routes/`, which says where messages come from and where they go.", EXAMPLE)) }
        } @else {
            (ui::card("Map", html! { "Deliveries a second, and backlogs" }, map(&flows)))
            (ui::card("Routes", html! {}, route_table(visit, &flows)))
        }
    };
    page("Routes", content).live()
}

fn cause_table(visit: &Visit, causes: &[Cause]) -> Markup {
    let rows = html! { @for cause in causes {
        tr {
            td.tight { span.state.bad { (icon("bad")) (words::count(cause.count as usize, "message")) } }
            td.lead { strong { (cause.route) } }
            td.whole { a href=(list_url(&cause.route, "suspended", &cause.cause)) { (cause.cause) } }
            td.number data-label="Since" { (visit.time(cause.since)) }
        }
    } };
    ui::table(&["Suspended", "Route", "Cause", "#Since"], rows)
}

fn map(flows: &[Flow]) -> Markup {
    let mut ends = BTreeMap::<&str, Vec<String>>::new();
    for flow in flows {
        for from in &flow.from {
            ends.entry(from).or_default();
        }
        flow.to.iter().for_each(|to| ends.entry(to).or_default().push(flow.route.name.clone()));
    }
    let routes = flows.iter().map(|flow| {
        let RouteView { name, state, backlog, suspended, .. } = &flow.route;
        let is_moving = state == "running" || state == "open";
        let (state, detail) = match suspended {
            0 if is_moving => ("running", format!("{} · backlog {}", rate(flow), number(*backlog))),
            0 => (&**state, format!("{} · backlog {}", words::label(state), number(*backlog))),
            _ => ("suspended", format!("{} · {} of {} suspended", rate(flow), number(*suspended), number(*backlog))),
        };
        let url = list_url(name, if *suspended > 0 { "suspended" } else { "" }, "");
        Node { name, after: &flow.from, look: ui::look(state), detail, url: Some(url), ..Node::default() }
    });
    let ends = ends.iter().map(|(name, after)| {
        let (kind, title) = name.split_once(' ').unwrap_or((name, name));
        let symbol = if ["db", "table", "file"].contains(&kind) {
            "workers"
        } else if kind == "job" {
            "jobs"
        } else {
            "messages"
        };
        Node { name, title: Some(title), after, look: ("plain", symbol), detail: kind.to_owned(), ..Node::default() }
    });
    graph::draw(&routes.chain(ends).collect::<Vec<_>>(), "")
}

fn route_table(visit: &Visit, flows: &[Flow]) -> Markup {
    let rows = html! { @for flow in flows {
        @let route = &flow.route;
        tr {
            td.tight { (ui::state(&route.state)) }
            td.lead { a href=(list_url(&route.name, "", "")) { strong { (route.name) } } }
            td.whole { @if let Some(trouble) = &route.trouble { .clamp { (trouble) } } }
            td.number data-label="Rate" { (rate(flow)) }
            td.number data-label="Backlog" { (number(route.backlog)) }
            td.number data-label="Suspended" { (number(route.suspended)) }
            td.number data-label="Delivered" { (number(route.delivered)) }
            td.number { @if visit.is(Role::Operator) {
                (visit.form(&format!("/routes/{}/pause", escape_for_url(&route.name)), "", html! {
                    @if route.state == "paused" { button { "Unpause" } } @else {
                        button name="paused" value="yes" data-confirm={ "Pause " (route.name) "? Its messages still arrive, and wait." } { "Pause" }
                    }
                }))
            } }
        }
    } };
    ui::table(&["State", "Route", "~Trouble", "#Rate", "#Backlog", "#Suspended", "#Delivered", "~Actions"], rows)
}

pub fn pause(visit: &Visit) -> Answer {
    go(
        "/messages",
        visit.ask(SetRoutePaused { name: visit.field("route").to_owned(), paused: visit.has("paused") })?.message,
    )
}
