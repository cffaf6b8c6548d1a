//! Users and tokens.

use axum::http::StatusCode;
use dayend_app::Access;

use super::prelude::*;

/// What was typed with commas between.
fn list(visit: &Visit, name: &str) -> Vec<String> {
    visit.field(name).split(',').map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned).collect()
}

fn access_cells(access: &Access) -> Markup {
    html! {
        td { (access.role.word()) }
        td data-label="Limited to" {
            @if access.jobs.is_empty() && access.topics.is_empty() { span.faint { "no limit" } }
            (access.jobs.join(", ")) @for topic in &access.topics { " " span.tag { "topic " (topic) } }
        }
        td { @for group in &access.groups { span.tag { (group) } " " } }
    }
}

/// `kind` is `user` or `token`. The form's fields start with it, since both forms are on one page.
fn access_fields(visit: &Visit, kind: &str) -> Markup {
    let name = |field: &str| format!("{kind}_{field}");
    html! {
        (visit.input("Name", &name("name"), "text", ""))
        (ui::labelled("Role", "", html! { select name=(name("role")) { (ui::options(visit.field(&name("role")), Role::WORDS.iter().copied())) } }))
        (visit.input("Jobs", &name("jobs"), "text", "As `claims-*, night`. Empty means all."))
        (visit.input("Groups", &name("groups"), "text", "Tasks are offered to groups."))
    }
}

fn remove_button(visit: &Visit, kind: &str, name: &str, verb: &str) -> Markup {
    visit.form("/access/remove", "", html! {
        button name=(kind) value=(name) aria-label={ (verb) " " (name) } data-confirm={ (verb) " " (name) "? Its access ends at once." } { (verb) }
    })
}

fn page(visit: &Visit, issued: Option<Issued>) -> Answer {
    let (users, tokens) = (visit.ask(ListUsers {})?, visit.ask(ListTokens {})?);
    let user_rows = html! { @for user in &users {
        @let Access { role, jobs, groups, .. } = &user.access;
        @let filled = [("changing", &*user.name), ("user_name", &*user.name), ("user_role", role.word()), ("user_jobs", &jobs.join(", ")), ("user_groups", &groups.join(", "))];
        tr {
            td.lead { strong { (user.name) } @if user.provider { " " span.tag { "OpenID Connect" } } }
            (access_cells(&user.access))
            td.number { .actions {
                @if !user.provider { a.button href={ (ui::url("/access", &filled)) "#user" } aria-label={ "Change " (user.name) } { "Change" } }
                (remove_button(visit, "user", &user.name, "Remove"))
            } }
        }
    } };
    let token_rows = html! { @for token in &tokens {
        tr {
            td.lead { strong { (token.name) } " " span.faint { "by " (token.created_by) } }
            (access_cells(&token.access))
            td data-label="Used" { @if let Some(at) = token.used_at { (visit.clock(at, "%F")) } }
            td data-label="Expires" { @match token.expires_at { Some(at) => (visit.time(at)), None => span.faint { "never" } } }
            td.number { (remove_button(visit, "token", &token.name, "Revoke")) }
        }
    } };
    let user_form = html! {
        h3 #user { @match visit.text("changing") { Some(name) => { "Change " (name) }, None => "Add a user" } }
        input type="hidden" name="changing" value=(visit.field("changing"));
        .fields {
            (access_fields(visit, "user"))
            (ui::labelled("Password", "At least 12 characters. Empty keeps the old one.", html! { input type="password" name="password" autocomplete="new-password"; }))
        }
        .actions { button.primary { "Save the user" } }
    };
    let token_form = html! {
        h3 { "Make a token" }
        .fields {
            (access_fields(visit, "token"))
            (visit.input("Topics", "token_topics", "text", "As `orders.#`. A limit to jobs or topics allows nothing else."))
            (visit.input("Expires after", "expires", "text", "As `90d`, or `never`. Empty means a year."))
        }
        .actions { button { "Make the token" } }
    };
    let body = html! {
        (ui::plain_head("Access", "A viewer looks and answers tasks, an operator acts on runs and messages, and an admin does everything.", html! {}))
        @if let Some(Issued { token, about }) = &issued {
            (ui::notice("good", html! { p { "This is the token " strong { (about.name) } ", which expires " (about.expiry()) ". Copy it now: it is never shown again." } pre.wrap.secret { (token) } }))
        }
        (ui::card("Users", html! {}, html! {
            @if users.is_empty() { (ui::empty("There are no users yet", "Make an admin for yourself first: the first code does not work a second time.", "")) }
            @else { (ui::table(&["Name", "Role", "Limited to", "Groups", "~Actions"], user_rows)) }
            (visit.form("/access/users", "pad stack foot", user_form))
        }))
        (ui::card("Tokens", html! { "For scripts and other programs" }, html! {
            @if !tokens.is_empty() { (ui::table(&["Name", "Role", "Limited to", "Groups", "Used", "Expires", "~Actions"], token_rows)) }
            (visit.form("/access/tokens", "pad stack foot", token_form))
        }))
    };
    Page::new(Section::Access, "Access", body).still()
}

pub fn show(visit: &Visit) -> Answer {
    page(visit, None)
}

pub fn set_user(visit: &Visit) -> Answer {
    let user = SetUser {
        name: visit.text("user_name").unwrap_or_default(),
        role: visit.word("user_role")?,
        jobs: Some(list(visit, "user_jobs")),
        groups: Some(list(visit, "user_groups")),
        password: visit.sent("password").filter(|it| !it.is_empty()).map(str::to_owned),
    };
    if user.name != visit.field("changing") && visit.ask(ListUsers {})?.iter().any(|it| it.name == user.name) {
        let hint = "nothing was changed; choose another name, or press Change beside that user";
        return Err(Refusal::new(StatusCode::CONFLICT, format!("there is a user `{}` already", user.name), Some(hint)));
    }
    go("/access", visit.ask(user)?.message)
}

/// The secret is in the answer itself, and so never in a URL or a cookie.
pub fn create_token(visit: &Visit) -> Answer {
    let token = CreateToken {
        name: visit.text("token_name").unwrap_or_default(),
        role: visit.word("token_role")?.unwrap_or(Role::Viewer),
        jobs: list(visit, "token_jobs"),
        topics: list(visit, "token_topics"),
        groups: list(visit, "token_groups"),
        expires: visit.text("expires"),
    };
    page(visit, Some(visit.ask(token)?))
}

pub fn remove(visit: &Visit) -> Answer {
    let done = match visit.text("user") {
        Some(name) => visit.ask(RemoveUser { name })?,
        None => visit.ask(RevokeToken { name: visit.required("token")? })?,
    };
    go("/access", done.message)
}
