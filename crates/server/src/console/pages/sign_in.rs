//! Signing in and out.

use std::io::Write;

use axum::http::StatusCode;
use percent_encoding::percent_decode_str;

use super::prelude::*;
use crate::call::Call;
use crate::console::frame;
use crate::console::serve::redirect;
use crate::console::session::{SESSION, cookie, set_cookie};
use crate::console::visit::Fields;

/// These two last while the browser is with the provider.
const PROVIDER_SECRET: &str = "dayend_oidc";
const NEXT: &str = "dayend_next";
const PROVIDER_SECONDS: i64 = 600;

/// Only a path of our own, so that a link to this page cannot send someone elsewhere.
fn own_path(next: Option<&str>) -> &str {
    let is_own = |path: &&str| {
        path.starts_with('/') && !path.starts_with("//") && path.bytes().all(|it| it.is_ascii_graphic() && it != b'\\')
    };
    next.filter(is_own).unwrap_or("/")
}

fn page(call: &Call, out: &mut dyn Write, refused: Option<Refusal>) -> Result<(), Refusal> {
    let fields = Fields::of(call)?;
    let next = own_path(fields.get("next"));
    let body = html! {
        h1 { "Sign in" }
        @if let Some(refusal) = &refused { (ui::problem(&refusal.1)) }
        @if let Some(label) = call.server.host.provider_label()? {
            a.button.wide href=(ui::url("/sign-in/oidc", &[("next", next)])) { "Sign in with " (label) }
            p.or { "or with a password" }
        }
        form.stack method="post" action="/sign-in" {
            input type="hidden" name="next" value=(next);
            (ui::labelled("Name", "", html! {
                input name="name" value=[fields.get("name")] autocomplete="username" autocapitalize="none" required autofocus;
            }))
            (ui::labelled("Password", "", html! {
                input type="password" name="password" autocomplete="current-password" required;
            }))
            button.primary.wide { "Sign in" }
        }
        details {
            summary { "Nobody has an account yet?" }
            form.stack method="post" action="/sign-in" {
                input type="hidden" name="next" value="/access";
                (ui::labelled("First code", "`dayend serve` prints it at a terminal. It works once, so make yourself a user next.", html! {
                    input type="password" name="code" autocomplete="one-time-code" required;
                }))
                button.wide { "Use the code" }
            }
        }
    };
    call.head.borrow_mut().0 = refused.map_or(StatusCode::OK, |refusal| refusal.0);
    Ok(out.write_all(frame::bare("Sign in", body).0.as_bytes())?)
}

fn admit(call: &Call, out: &mut dyn Write, issued: Result<Issued, Refusal>, next: Option<&str>) -> Result<(), Refusal> {
    let Issued { token, about } = match issued {
        Ok(issued) => issued,
        Err(refusal) => return page(call, out, Some(refusal)),
    };
    let lasts = about.expires_at.map_or(0, |end| end.duration_since(about.created_at).as_secs());
    set_cookie(call, SESSION, &token, lasts);
    redirect(call, own_path(next));
    Ok(())
}

pub fn form(call: &Call, out: &mut dyn Write) -> Result<(), Refusal> {
    page(call, out, None)
}

pub fn by_password(call: &Call, out: &mut dyn Write) -> Result<(), Refusal> {
    let fields = Fields::of(call)?;
    let [name, code] = ["name", "code"].map(|name| fields.get(name).map(|text| text.trim().to_owned()));
    let request = SignIn { name, password: fields.get("password").map(str::to_owned), code };
    admit(call, out, call.server.sign_in(call.peer, || Ok(request)), fields.get("next"))
}

pub fn leave(call: &Call, out: &mut dyn Write) -> Result<(), Refusal> {
    let departure = call.server.count_sign_in(call.peer).and_then(|()| Ok(call.server.host.leave_for_provider()?));
    let departure = match departure {
        Ok(departure) => departure,
        Err(refusal) => return page(call, out, Some(refusal)),
    };
    set_cookie(call, PROVIDER_SECRET, &departure.secret, PROVIDER_SECONDS);
    set_cookie(call, NEXT, &escape_for_url(own_path(Fields::of(call)?.get("next"))), PROVIDER_SECONDS);
    redirect(call, &departure.url);
    Ok(())
}

pub fn come_back(call: &Call, out: &mut dyn Write) -> Result<(), Refusal> {
    let [secret, next] = [PROVIDER_SECRET, NEXT].map(|name| cookie(&call.headers, name).unwrap_or_default());
    [PROVIDER_SECRET, NEXT].into_iter().for_each(|name| set_cookie(call, name, "", 0));
    let counted = call.server.count_sign_in(call.peer);
    let issued = counted.and_then(|()| Ok(call.server.host.return_from_provider(secret, &call.query)?));
    admit(call, out, issued, Some(&percent_decode_str(next).decode_utf8_lossy()))
}

pub fn end(call: &Call, _: &mut dyn Write) -> Result<(), Refusal> {
    if let Some((caller, token)) = call.caller.as_ref().zip(cookie(&call.headers, SESSION)) {
        call.server.host.sign_out(caller, token)?;
    }
    set_cookie(call, SESSION, "", 0);
    redirect(call, "/sign-in");
    Ok(())
}
