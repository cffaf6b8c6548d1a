//! The console: pages that are made here, with forms, one style sheet and one small script.
//!
//! Its routes are part of the server's one list, so the gateway checks their roles, and the token of every form,
//! before any code of a page runs. A page learns all that it shows by asking the app, as the API does.

mod assets;
mod controls;
mod diff;
mod frame;
mod graph;
mod layout;
mod pages;
mod serve;
pub mod session;
mod ui;
mod visit;
mod words;

use axum::http::Method;
use dayend_app::Role;

pub use self::frame::{HEADERS, refusal_page};
use self::pages::*;
use self::serve::{Handler, serve};
use crate::route::Route;

const HTML: &str = "text/html; charset=utf-8";
/// A job's file or a message at its largest, with every byte escaped.
const MOST_TEXT_BYTES: usize = 16 << 20;

/// A form that is refused is shown again, as it was filled in, by the page after `else`.
macro_rules! pages {
    ($($method:ident $path:literal $role:ident $handler:path $(, else $again:path)?;)*) => {
        vec![$(Route::page(Method::$method, $path, stringify!($handler), Some(Role::$role), HTML, |call, out| {
            let again: &[Handler] = &[$($again)?];
            serve(call, out, $handler, again.first().copied())
        })),*]
    };
}

pub fn routes() -> Vec<Route> {
    let mut routes = pages! {
        GET "/" Viewer today::show;
        GET "/runs/{run}" Viewer run::show;
        GET "/runs/{run}/log" Viewer log::show;
        GET "/runs/{run}/rejects" Viewer rejects::show;
        GET "/runs/{run}/attempts" Viewer history::attempts;
        GET "/runs/{run}/report" Viewer history::report;
        GET "/runs/{run}/do/{action}" Operator action::foresee;
        POST "/runs/{run}/do/{action}" Operator action::perform, else action::foresee;
        GET "/jobs" Viewer job::list;
        GET "/jobs/{job}" Viewer trends::show;
        GET "/jobs/{job}/definition" Viewer job::definition;
        GET "/jobs/{job}/calendar" Viewer calendar::show;
        GET "/jobs/{job}/start" Operator job::form;
        POST "/jobs/{job}/start" Operator job::start, else job::form;
        GET "/jobs/{job}/backfill" Operator backfill::foresee, else job::form;
        POST "/jobs/{job}/backfill" Operator backfill::perform, else backfill::foresee;
        POST "/jobs/{job}/pause" Operator job::pause;
        GET "/new-job" Admin designer::new;
        GET "/jobs/{job}/design" Admin designer::open;
        POST "/jobs/{job}/design" Admin designer::change;
        GET "/deadlines" Viewer deadlines::show;
        GET "/messages" Viewer routes::show;
        POST "/routes/{route}/pause" Operator routes::pause;
        GET "/messages/list" Viewer message::list;
        POST "/messages/list" Operator message::act_on_many, else message::list;
        GET "/messages/{message}" Operator message::show;
        POST "/messages/{message}" Operator message::act, else message::show;
        GET "/tasks" Viewer tasks::list;
        GET "/tasks/{task}" Viewer tasks::show;
        POST "/tasks/{task}" Viewer tasks::act, else tasks::show;
        GET "/search" Viewer search::show;
        GET "/workers" Viewer workers::show;
        POST "/workers/{worker}/drain" Operator workers::drain;
        GET "/alerts" Viewer audit::alerts;
        GET "/audit" Viewer audit::show;
        POST "/audit/verify" Admin audit::verify;
        GET "/access" Admin access::show;
        POST "/access/users" Admin access::set_user, else access::show;
        POST "/access/tokens" Admin access::create_token, else access::show;
        POST "/access/remove" Admin access::remove, else access::show;
    };
    for route in routes.iter_mut().filter(|route| ["designer::change", "message::act"].contains(&route.name)) {
        route.most_body_bytes = MOST_TEXT_BYTES;
    }
    let open = |method, path, name, content_type, handler| Route {
        most_body_bytes: 16 << 10,
        ..Route::page(method, path, name, None, content_type, handler)
    };
    let download = |path, name, role, content_type, handler| Route {
        streams: true,
        ..Route::page(Method::GET, path, name, Some(role), content_type, handler)
    };
    routes.extend([
        open(Method::GET, "/assets/{name}", "assets::send", "", assets::send),
        open(Method::GET, "/sign-in", "sign_in::form", HTML, sign_in::form),
        open(Method::POST, "/sign-in", "sign_in::by_password", HTML, sign_in::by_password),
        open(Method::GET, "/sign-in/oidc", "sign_in::leave", HTML, sign_in::leave),
        open(Method::GET, "/sign-in/oidc/callback", "sign_in::come_back", HTML, sign_in::come_back),
        Route::page(Method::POST, "/sign-out", "sign_in::end", Some(Role::Viewer), HTML, sign_in::end),
        download("/runs/{run}/log/whole", "log::whole", Role::Viewer, "text/plain; charset=utf-8", log::whole),
        download("/runs/{run}/rejects/raw", "rejects::raw", Role::Operator, "application/octet-stream", rejects::raw),
    ]);
    routes
}
