//! Publishing, whose bodies must reach the store as they were written.

use std::io::Write;

use axum::http::header::CONTENT_TYPE;
use dayend_app::Body;
use dayend_app::operations::{NewMessage, PublishBatch};
use schemars::JsonSchema;

use crate::call::Call;
use crate::refusal::{Refusal, bad_request};
use crate::route::write_json;

/// Publish the request's body as one message, once for each `Idempotency-Key`. The header `Dayend-Key` gives its key,
/// and `Dayend-Header-NAME` one of its headers.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "it only describes the request")]
pub struct Publish {
    topic: String,
    body: serde_json::Value,
}

pub fn one(call: &Call, out: &mut dyn Write) -> Result<(), Refusal> {
    let Body { body, body_base64 } = Body::of(call.body.to_vec());
    let mut message = NewMessage { body, body_base64, ..NewMessage::default() };
    for (name, value) in &call.headers {
        let text =
            || String::from_utf8(value.as_bytes().to_vec()).map_err(|_| bad_request(format!("{name} is not UTF-8")));
        match (name.as_str(), name.as_str().strip_prefix("dayend-header-")) {
            ("idempotency-key", _) => message.id = Some(text()?),
            ("dayend-key", _) => message.key = Some(text()?),
            // It is curl's default, and says nothing of the body.
            _ if name == CONTENT_TYPE && value != "application/x-www-form-urlencoded" => {
                message.content_type = Some(text()?)
            }
            (_, Some(own)) => drop(message.headers.insert(own.to_owned(), text()?)),
            _ => {}
        }
    }
    write_json(&ask(call, vec![message])?[0], out)
}

pub fn many(call: &Call, out: &mut dyn Write) -> Result<(), Refusal> {
    let PublishBatch { messages, .. } = serde_json::from_slice(&call.body).map_err(bad_request)?;
    write_json(&ask(call, messages)?, out)
}

fn ask(call: &Call, messages: Vec<NewMessage>) -> Result<Vec<dayend_app::operations::Stored>, Refusal> {
    if !call.query.is_empty() {
        return Err(bad_request("it takes no query; a message's key goes in the header Dayend-Key"));
    }
    Ok(call.app()?.ask(PublishBatch { topic: call.path[0].1.clone(), messages })?)
}
