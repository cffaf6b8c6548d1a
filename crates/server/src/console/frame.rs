//! What is the same round every page.

use axum::http::{HeaderName, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use dayend_app::Role;
use dayend_app::operations::Concern;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::ui::{self, icon};
use super::visit::Visit;
use super::words::sentence;
use super::{HTML, assets};
use crate::refusal::Refusal;

/// Nothing inline runs or styles, nothing comes from elsewhere, and no text can be turned into markup by a script.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
pub const HEADERS: [(HeaderName, &str); 3] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::REFERRER_POLICY, "same-origin"),
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Today,
    Jobs,
    Deadlines,
    Messages,
    Tasks,
    Workers,
    Alerts,
    Audit,
    Access,
    None,
}

const SECTIONS: [(Section, &str, &str, &str); 9] = [
    (Section::Today, "/", "Today", "today"),
    (Section::Jobs, "/jobs", "Jobs", "jobs"),
    (Section::Deadlines, "/deadlines", "Deadlines", "deadlines"),
    (Section::Messages, "/messages", "Messages", "messages"),
    (Section::Tasks, "/tasks", "Tasks", "tasks"),
    (Section::Workers, "/workers", "Workers", "workers"),
    (Section::Alerts, "/alerts", "Alerts", "alerts"),
    (Section::Audit, "/audit", "Audit", "audit"),
    (Section::Access, "/access", "Access", "access"),
];

pub type Answer = Result<Reply, Refusal>;

pub enum Reply {
    Page(Page),
    /// With a note that the next page shows once.
    Redirect(String, Option<String>),
}

pub fn go(url: impl Into<String>, note: impl Into<String>) -> Answer {
    Ok(Reply::Redirect(url.into(), Some(note.into())))
}

pub struct Page {
    section: Section,
    title: String,
    body: Markup,
    is_live: bool,
}

impl Page {
    pub fn new(section: Section, title: impl Into<String>, body: Markup) -> Page {
        Page { section, title: title.into(), body, is_live: false }
    }

    pub fn still(self) -> Answer {
        self.live_if(false)
    }

    /// The script keeps such a page up to date.
    pub fn live(self) -> Answer {
        self.live_if(true)
    }

    pub fn live_if(self, is_live: bool) -> Answer {
        Ok(Reply::Page(Page { is_live, ..self }))
    }
}

fn document(title: &str, class: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Dayend" }
                link rel="icon" href=(assets::url("icon.svg"));
                link rel="stylesheet" href=(assets::url("console.css"));
                script type="module" src=(assets::url("console.js")) {}
            }
            body class=(class) { (PreEscaped(include_str!("assets/symbols.svg"))) (body) }
        }
    }
}

fn brand() -> Markup {
    html! { a.brand href="/" { img src=(assets::url("icon.svg")) alt="" width="26" height="26"; "Dayend" } }
}

pub fn whole(visit: &Visit, page: &Page, note: Option<&str>) -> Markup {
    let is_offered = |section: Section| match section {
        Section::Access => visit.is_admin(),
        Section::Workers => visit.may(Role::Viewer, Concern::Everything),
        Section::Messages => visit.may(Role::Viewer, Concern::Messages),
        _ => true,
    };
    let body = html! {
        a.skip href="#main" { "Skip to the content" }
        header.side {
            (brand())
            form.find role="search" aria-label="Everything" action="/search" {
                (icon("search"))
                input #find type="search" name="q" placeholder="Key, job or run" aria-label="Business key, job or run number";
                kbd aria-hidden="true" { "/" }
            }
            nav aria-label="Sections" {
                @for (section, url, name, symbol) in SECTIONS.into_iter().filter(|(section, ..)| is_offered(*section)) {
                    a href=(url) aria-current=[(section == page.section).then_some("page")] { (icon(symbol)) (name) }
                }
            }
            .who {
                @if page.is_live { button #live.quiet type="button" aria-pressed="true" hidden { "Live" } }
                p.zone { "Times in " (visit.zone.iana_name().unwrap_or("local time")) }
                p.name { strong { (visit.caller.name) } " " span { (visit.caller.access.role.word()) } }
                (visit.form("/sign-out", "", html! { button.quiet { "Sign out" } }))
            }
        }
        .sheet {
            #notices role="status" {
                @if let Some(note) = note { (ui::notice("good", html! { (sentence(note)) })) }
                #stale hidden { (ui::notice("warn", html! { "The server does not answer, so this page may be out of date." })) }
            }
            main #main tabindex="-1" data-live[page.is_live] {
                @if let Some(problem) = &visit.refused { (ui::problem(problem)) }
                (page.body)
            }
        }
    };
    document(&page.title, "console", body)
}

/// For someone who has not signed in, or may not be here.
pub fn bare(title: &str, body: Markup) -> Markup {
    document(title, "bare", html! { main { (brand()) .card { (body) } } })
}

pub fn title_of(refusal: &Refusal) -> &'static str {
    match refusal.0 {
        StatusCode::NOT_FOUND => "Not found",
        StatusCode::FORBIDDEN => "Not allowed",
        status if status.is_server_error() => "Something went wrong",
        _ => "That cannot be done",
    }
}

pub fn explain(refusal: &Refusal) -> Markup {
    html! {
        header.head { h1 { (title_of(refusal)) } }
        (ui::problem(&refusal.1))
        p { a.button href="/" { "Go to Today" } }
    }
}

pub fn refusal_page(refusal: Refusal, method: &Method, uri: &Uri) -> Response {
    if refusal.0 == StatusCode::UNAUTHORIZED {
        let next = uri.path_and_query().map(|it| it.as_str()).filter(|it| method == Method::GET && *it != "/");
        let url = ui::url("/sign-in", &[("next", next.unwrap_or_default())]);
        return (StatusCode::SEE_OTHER, [(header::LOCATION, url)]).into_response();
    }
    (refusal.0, HEADERS, [(header::CONTENT_TYPE, HTML)], bare(title_of(&refusal), explain(&refusal)).0).into_response()
}
