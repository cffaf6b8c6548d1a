//! Cookies, and the proof that a form was sent from one of our own pages.

use axum::http::{HeaderMap, Method, StatusCode, header};
use dayend_app::{Caller, Host};

use crate::call::Call;
use crate::refusal::Refusal;

pub const SESSION: &str = "dayend_session";
pub const FORM_TOKEN: &str = "csrf";

fn text_of<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    headers.get(name)?.to_str().ok()
}

pub fn cookie<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    let lines = headers.get_all(header::COOKIE).into_iter().filter_map(|line| str::from_utf8(line.as_bytes()).ok());
    lines.flat_map(|line| line.split(';')).find_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix('='))
}

/// With 0 seconds it is removed. `Lax`, so that the link in an alert and the way back from a provider both work.
pub fn set_cookie(call: &Call, name: &str, value: &str, seconds: i64) {
    let is_https = |name| text_of(&call.headers, name).is_some_and(|value| value.starts_with("https"));
    let is_secure = call.server.has_tls || is_https("x-forwarded-proto") || is_https("origin");
    let secure = if is_secure { "; Secure" } else { "" };
    let line = format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    call.set_header(header::SET_COOKIE, &line);
}

/// The API takes no cookie, and the console nothing else.
pub fn identify(host: &Host, headers: &HeaderMap) -> Result<Caller, Refusal> {
    let caller = cookie(headers, SESSION).map(|token| host.identify(token)).transpose()?.flatten();
    caller.ok_or_else(|| Refusal::new(StatusCode::UNAUTHORIZED, "nobody has signed in", None))
}

/// Only a page that was served to this session can know it, and it does not give the session away.
pub fn form_token(headers: &HeaderMap) -> blake3::Hash {
    blake3::derive_key("dayend console form token", cookie(headers, SESSION).unwrap_or_default().as_bytes()).into()
}

/// The sign-in form has no session yet, and so no token: what the browser says of its origin must do.
pub fn refuse_forgery(call: &Call) -> Result<(), Refusal> {
    if call.method == Method::GET {
        return Ok(());
    }
    let is_ours = match (text_of(&call.headers, "sec-fetch-site"), text_of(&call.headers, "origin")) {
        (Some(site), _) => ["same-origin", "none"].contains(&site),
        (None, Some(origin)) => origin.split_once("://").map(|(_, host)| host) == text_of(&call.headers, "host"),
        (None, None) => true,
    };
    let has_token = || {
        let fields: Vec<(String, String)> = serde_urlencoded::from_bytes(&call.body).unwrap_or_default();
        let given =
            fields.iter().find(|(name, _)| name == FORM_TOKEN).and_then(|(_, it)| it.parse::<blake3::Hash>().ok());
        // Hashes compare in constant time.
        given == Some(form_token(&call.headers))
    };
    if is_ours && (call.caller.is_none() || has_token()) {
        return Ok(());
    }
    let hint = "nothing was done; load the page again, and repeat what you did";
    Err(Refusal::new(
        StatusCode::FORBIDDEN,
        "the form is not from this console, or is from an earlier sign-in",
        Some(hint),
    ))
}
