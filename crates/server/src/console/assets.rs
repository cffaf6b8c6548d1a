//! The files that are built into the binary.

use std::io::Write;
use std::sync::LazyLock;

use axum::http::{StatusCode, header};

use crate::call::Call;
use crate::refusal::Refusal;

const STYLE: &str =
    concat!(include_str!("assets/base.css"), include_str!("assets/parts.css"), include_str!("assets/pictures.css"));
const ASSETS: [(&str, &str, &str); 3] = [
    ("console.css", "text/css; charset=utf-8", STYLE),
    ("console.js", "text/javascript; charset=utf-8", include_str!("assets/console.js")),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

/// It changes with the content, so a browser may keep what it has for good.
pub fn url(name: &str) -> String {
    static VERSION: LazyLock<String> =
        LazyLock::new(|| blake3::hash(ASSETS.map(|(.., text)| text).concat().as_bytes()).to_hex()[..12].to_owned());
    format!("/assets/{name}?v={}", *VERSION)
}

pub fn send(call: &Call, out: &mut dyn Write) -> Result<(), Refusal> {
    let found = ASSETS.iter().find(|(name, ..)| *name == call.path[0].1);
    let (_, content_type, text) =
        found.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "there is no such file", None))?;
    call.set_header(header::CONTENT_TYPE, content_type);
    call.set_header(header::CACHE_CONTROL, "max-age=31536000, immutable");
    Ok(out.write_all(text.as_bytes())?)
}
