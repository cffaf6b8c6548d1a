use std::collections::BTreeMap;

use dayend_port::{SqlRow, check_topic};
use dayend_record::{Fault, Result, thousands};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::take_instant;

pub const MOST_BODY_BYTES: usize = dayend_port::MAX_RECORD_BYTES;
const MOST_KEY_BYTES: usize = 1024;

/// All that a sender gives.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Content {
    pub topic: String,
    pub key: Option<String>,
    pub sender: String,
    pub headers: BTreeMap<String, String>,
    pub details: Details,
    pub body: Vec<u8>,
}

/// What few messages have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply_to: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub correlation_id: Option<String>,
    /// The broker that first stored it, and its id there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    /// Each `BROKER/TOPIC` that it, or what it was made from, has been on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub path: Vec<String>,
    /// Why it cannot be delivered as it arrived.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flaw: Option<String>,
    /// It has no id, its broker has handed it out before, and this stored message is just like it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub may_repeat: Option<i64>,
    /// It is one item of a message that its route has split.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_part: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub id: i64,
    pub at: Timestamp,
    /// The message that a route made it from.
    pub parent: Option<i64>,
    pub content: Content,
}

/// A message to store.
#[derive(Clone, Debug, Default)]
pub struct Posting {
    pub content: Content,
    /// A second message for the same place with this name is the same message.
    pub name: Option<String>,
    /// The one subscription that it is for, whatever its topic.
    pub only_for: Option<String>,
    pub parent: Option<i64>,
}

/// Says why `key` cannot be a key.
pub fn check_key(key: &str) -> Result<(), String> {
    match key.len() {
        _ if key.contains('\0') => Err("a key cannot hold a NUL character".to_owned()),
        ..=MOST_KEY_BYTES => Ok(()),
        bytes => Err(format!("expected a key of {MOST_KEY_BYTES} bytes at most, found {bytes}")),
    }
}

/// The message that a line of a file is, counted from 1. A blank one is none.
pub fn line_as_body(line: &[u8], number: usize) -> Option<&[u8]> {
    let line = line.strip_prefix("\u{feff}".as_bytes()).filter(|_| number == 1).unwrap_or(line);
    let line = line.strip_suffix(b"\n").map_or(line, |line| line.strip_suffix(b"\r").unwrap_or(line));
    Some(line).filter(|line| !line.is_empty())
}

/// A field of a body that is a JSON object, as text. A number keeps its digits.
pub fn json_field(body: &[u8], name: &str) -> Option<String> {
    let fields: BTreeMap<String, &serde_json::value::RawValue> = serde_json::from_slice(body).ok()?;
    let text = Some(fields.get(name)?.get()).filter(|text| *text != "null")?;
    Some(serde_json::from_str(text).unwrap_or_else(|_| text.to_owned()))
}

impl Posting {
    /// Whether a publisher may send it.
    pub fn check(&self) -> Result<()> {
        let Content { topic, key, body, .. } = &self.content;
        check_topic(topic).and(key.as_deref().map_or(Ok(()), check_key)).map_err(Fault::definition)?;
        if body.len() > MOST_BODY_BYTES {
            let message = format!("expected a message of 8 MiB at most, found {} bytes", thousands(body.len() as u64));
            return Err(Fault::definition(message).hint("split it, or send it as a file"));
        }
        Ok(())
    }

    /// Its name among all of the store's messages.
    pub(super) fn full_name(&self) -> Option<String> {
        let place = self.only_for.as_ref().map_or(self.content.topic.clone(), |only| format!("@{only}"));
        self.name.as_deref().map(|name| indexable(&place, name))
    }
}

/// A name within a scope, short enough for an index whatever it holds.
pub(super) fn indexable(scope: &str, name: &str) -> String {
    match check_key(name) {
        Ok(()) => format!("{scope} {name}"),
        Err(_) => format!("{scope}#{}", blake3::hash(name.as_bytes())),
    }
}

pub(super) const MESSAGE_COLUMNS: &str = "id, at, parent, topic, message_key, sender, headers, details, body";

impl Message {
    /// Names it for ever. An id alone comes again after the store is restored from a backup.
    pub fn stamp(&self) -> String {
        format!("{}-{:x}", self.id, self.at.as_millisecond())
    }

    pub(super) fn from_row(row: &mut SqlRow) -> Result<Message> {
        Ok(Message {
            id: row.take()?,
            at: take_instant(row)?,
            parent: row.take()?,
            content: Content {
                topic: row.take()?,
                key: row.take()?,
                sender: row.take()?,
                headers: row.take_json::<Option<_>>()?.unwrap_or_default(),
                details: row.take_json::<Option<_>>()?.unwrap_or_default(),
                body: row.take()?,
            },
        })
    }
}
