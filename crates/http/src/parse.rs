//! URLs and headers, from text.

use std::time::{Duration, SystemTime};

use dayend_record::{Fault, Result, quote};
use percent_encoding::percent_decode_str;
use ureq::http::header::{CONTENT_LENGTH, RETRY_AFTER, TRANSFER_ENCODING};
use ureq::http::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

/// Its faults do not show the URL, any part of which may be a secret.
pub fn parse_url(text: &str) -> Result<Url> {
    let refuse = |why: &str| Fault::definition(format!("the URL {why}")).under(&["url"]);
    let text = text.trim();
    if !text.split_once("://").is_some_and(|(scheme, _)| ["http", "https"].contains(&&*scheme.to_lowercase())) {
        return Err(refuse("must begin with http:// or https://"));
    }
    // The parser would drop the first and resolve the second, and the request would go to another resource.
    if text.contains(char::is_control) {
        return Err(refuse("holds a line break or another control character"));
    }
    let mut segments = text.split(['?', '#']).take(1).flat_map(|path| path.split(['/', '\\']));
    if segments.any(|segment| matches!(&*percent_decode_str(segment).decode_utf8_lossy(), "." | "..")) {
        return Err(refuse("has `.` or `..` as a part of its path"));
    }
    Url::parse(text).map_err(|error| refuse(&format!("is not valid: {error}")))
}

pub fn parse_header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue)> {
    let refuse = |why: &str| Fault::definition(format!("the header {} {why}", quote(name))).under(&["headers", name]);
    let parsed = HeaderName::try_from(name).map_err(|_| refuse("has a character that a header's name cannot have"))?;
    if [CONTENT_LENGTH, TRANSFER_ENCODING].contains(&parsed) {
        return Err(refuse("follows from the body, and cannot be set"));
    }
    let value = HeaderValue::from_bytes(value.as_bytes());
    Ok((parsed, value.map_err(|_| refuse("holds a line break or another control character"))?))
}

/// How long a server that is too busy asks to be left alone. It writes that as seconds or as a date.
pub fn retry_after(status: u16, headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER).filter(|_| matches!(status, 429 | 503))?.to_str().ok()?.trim();
    let until = || Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    text.parse().ok().map(Duration::from_secs).or_else(until)
}
