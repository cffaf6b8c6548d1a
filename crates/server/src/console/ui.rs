//! The parts that pages are made of.

use dayend_app::{RunView, StepState, StepView};
use dayend_command::escape_for_url;
use maud::{Markup, html};

use super::words::{label, sentence};
use crate::refusal::Problem;

/// Empty values are left out.
pub fn url(path: &str, query: &[(&str, &str)]) -> String {
    let given = query.iter().filter(|(_, value)| !value.is_empty());
    let pairs: Vec<String> =
        given.map(|(name, value)| format!("{}={}", escape_for_url(name), escape_for_url(value))).collect();
    if pairs.is_empty() { path.to_owned() } else { format!("{path}?{}", pairs.join("&")) }
}

pub fn job_url(job: &str) -> String {
    format!("/jobs/{}", escape_for_url(job))
}

pub fn job_link(job: &str) -> Markup {
    html! { a href=(job_url(job)) { (job) } }
}

pub fn run_link(run: i64) -> Markup {
    html! { a href={ "/runs/" (run) } { "#" (run) } }
}

pub fn key_link(key: &str) -> Markup {
    html! { a.tag href=(url("/search", &[("q", key)])) { (key) } }
}

pub fn icon(name: &str) -> Markup {
    html! { svg.icon aria-hidden="true" { use href={ "#i-" (name) } {} } }
}

/// A state's colour, and the shape that says the same.
pub fn look(state: &str) -> (&'static str, &'static str) {
    match state {
        "succeeded" | "delivered" | "completed" | "up" | "met" | "on_time" => ("good", "good"),
        "failed" | "missed" | "lost" | "rejected" | "expired" | "stalled" | "suspended" | "trouble" => ("bad", "bad"),
        "blocked" | "in_doubt" | "interrupted" | "overdue" => ("bad", "warn"),
        "warning" | "at_risk" | "unrouted" | "unserved" | "undefined" => ("warn", "warn"),
        "stopped" | "paused" | "held" | "draining" | "drained" => ("warn", "pause"),
        "running" => ("busy", "busy"),
        "queued" | "ready" | "waiting" | "open" => ("wait", "wait"),
        "pending" | "planned" => ("idle", "idle"),
        _ => ("idle", "skip"),
    }
}

/// Work that ends with a warning's code has succeeded, and still wants a look.
pub fn graded(state: &'static str, code: Option<i64>) -> &'static str {
    if state == "succeeded" && code.is_some_and(|code| code > 0) { "warning" } else { state }
}

pub fn run_state(run: &RunView) -> &'static str {
    graded(run.state.word(), run.exit_code)
}

pub fn step_state(step: &StepView) -> &'static str {
    match step.state {
        state if step.held && !state.is_through() => "held",
        StepState::Waiting if step.items.iter().any(|item| item.state == StepState::Running) => "running",
        state => graded(state.word(), step.rc),
    }
}

pub fn state(word: &str) -> Markup {
    let (tone, symbol) = look(word);
    html! { span.state.(tone) { (icon(symbol)) (label(word)) } }
}

pub fn notice(tone: &str, content: Markup) -> Markup {
    html! { .notice.(tone) { (icon(tone)) div { (content) } } }
}

pub fn problem(problem: &Problem) -> Markup {
    html! { div role="alert" { (notice("bad", told(&sentence(&problem.message), problem.hint.as_deref()))) } }
}

/// A message with its hint.
pub fn told(message: &str, hint: Option<&str>) -> Markup {
    html! {
        // One that quotes a line of a definition needs its columns.
        @if message.contains(" --> ") { pre.wrap { (message) } } @else { p.told { (prose(message)) } }
        @if let Some(hint) = hint { p.hint { (prose(hint)) } }
    }
}

/// What stands between backticks is set as code.
pub fn prose(text: &str) -> Markup {
    let is_paired = text.matches('`').count().is_multiple_of(2);
    html! {
        @if is_paired {
            @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } }
        } @else { (text) }
    }
}

pub fn head(title: Markup, about: Markup, actions: Markup) -> Markup {
    html! { header.head { div { h1 { (title) } p.about { (about) } } .actions { (actions) } } }
}

pub fn plain_head(title: &str, about: &str, actions: Markup) -> Markup {
    head(html! { (title) }, html! { (about) }, actions)
}

/// Each is a name and its URL.
pub fn tabs(current: &str, tabs: &[(&str, String)]) -> Markup {
    html! {
        nav.tabs aria-label="Views" {
            @for (name, url) in tabs { a href=(url) aria-current=[(*name == current).then_some("page")] { (name) } }
        }
    }
}

pub fn card(title: &str, aside: Markup, content: Markup) -> Markup {
    html! { section.card { header { h2 { (title) } .aside { (aside) } } (content) } }
}

/// What a page with nothing on it is for, and how something gets there.
pub fn empty(title: &str, explanation: &str, example: &str) -> Markup {
    html! {
        .empty { p.title { (title) } p { (prose(explanation)) } @if !example.is_empty() { pre.wrap { (example) } } }
    }
}

/// A heading that starts with `#` is that of a column of numbers, and one with `~` is only for those who cannot see.
/// On a phone each row becomes a block, and the cells of class `minor` are left out.
pub fn table(headings: &[&str], rows: Markup) -> Markup {
    html! {
        table.rows {
            thead { tr { @for heading in headings {
                @match heading.strip_prefix('~') {
                    Some(heading) => th { span.unseen { (heading) } },
                    None => th.number[heading.starts_with('#')] { (heading.trim_start_matches('#')) },
                }
            } } }
            tbody { (rows) }
        }
    }
}

/// Something wide or long, which the keyboard can scroll too.
pub fn scroller(class: &str, name: &str, content: Markup) -> Markup {
    html! { .scroller.(class) tabindex="0" role="group" aria-label=(name) { (content) } }
}

pub fn source(name: &str, text: &str) -> Markup {
    scroller("source", name, html! { pre { @for line in text.lines() { span { (line) "\n" } } } })
}

pub fn facts(facts: &[(&str, Option<Markup>)]) -> Markup {
    html! { dl.facts { @for (name, value) in facts { @if let Some(value) = value { div { dt { (name) } dd { (value) } } } } } }
}

pub fn fact(value: impl maud::Render) -> Option<Markup> {
    Some(value.render())
}

pub fn labelled(name: &str, hint: &str, control: Markup) -> Markup {
    html! { label.field { span { (name) } (control) @if !hint.is_empty() { small { (prose(hint)) } } } }
}

pub fn options<'o>(chosen: &str, words: impl IntoIterator<Item = &'o str>) -> Markup {
    html! { @for word in words { option value=(word) selected[word == chosen] { (word) } } }
}

/// The kind of input for one of our types. Numbers stay text, since a browser would round or respell them.
pub fn input_type(ty: &str) -> &'static str {
    if ty == "date" { "date" } else { "text" }
}

pub fn pager(links: &[(&str, Option<String>)]) -> Markup {
    html! {
        @if links.iter().any(|(_, url)| url.is_some()) {
            .pager { @for (name, url) in links { @if let Some(url) = url { a.button href=(url) { (name) } } } }
        }
    }
}
