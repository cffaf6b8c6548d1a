//! What consumers send and get. Another Dayend is one of them.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use dayend_record::{Fault, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a subscription is to be given.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wanted {
    pub topic: String,
    pub when: Option<String>,
    pub backlog_limit: Option<u32>,
    pub backlog_alert: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Asking {
    pub max: Option<u32>,
    pub wait_seconds: Option<f64>,
    pub lease_seconds: Option<f64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ids {
    pub ids: Vec<i64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Handouts {
    pub messages: Vec<Handout>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Handout {
    pub id: i64,
    pub topic: String,
    pub key: Option<String>,
    pub sender: String,
    pub published_at: String,
    pub headers: BTreeMap<String, String>,
    pub content_type: Option<String>,
    #[serde(flatten)]
    pub body: Body,
    /// 1 the first time that it is handed out.
    pub deliveries: i64,
    /// 0 until the subscription is replayed, and then a higher number for each replay.
    pub replay: i64,
    /// The broker that first stored it, and its id there.
    pub origin: String,
    /// Each broker and topic that it has been on.
    pub path: Vec<String>,
}

/// Bytes in JSON: as text if they are UTF-8 with no NUL.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Body {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body_base64: Option<String>,
}

impl Body {
    pub fn of(bytes: Vec<u8>) -> Body {
        let encoded = |bytes: &[u8]| Body { body: None, body_base64: Some(STANDARD.encode(bytes)) };
        match String::from_utf8(bytes) {
            Ok(text) if text.contains('\0') => encoded(text.as_bytes()),
            Ok(text) => Body { body: Some(text), body_base64: None },
            Err(error) => encoded(error.as_bytes()),
        }
    }

    pub fn into_bytes(self) -> Result<Vec<u8>> {
        match (self.body, self.body_base64) {
            (Some(text), None) => Ok(text.into_bytes()),
            (None, Some(encoded)) => STANDARD
                .decode(encoded)
                .map_err(|error| Fault::definition(format!("`body_base64` is not Base64: {error}"))),
            _ => Err(Fault::definition("a message has one of `body` and `body_base64`")),
        }
    }
}
