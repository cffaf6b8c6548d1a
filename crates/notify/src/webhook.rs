use std::fmt;
use std::path::Path;

use dayend_command::Secrets;
use dayend_http::{Answer, Options, call};
use dayend_port::{Period, Stop};
use dayend_record::json_schema::or;
use dayend_record::{Fault, FaultKind, Result};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::notice::{self, Notice};
use crate::{TIME_ALLOWED, chat, transient};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = or::<String>)]
pub(crate) struct Webhook {
    url: String,
    format: Option<Format>,
    /// Names and values.
    #[serde(default)]
    headers: IndexMap<String, String>,
    /// A PEM file of certificate authorities, trusted instead of the system's.
    ca: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Format {
    Json,
    Slack,
    Teams,
}

impl Webhook {
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        [&mut self.url].into_iter().chain(self.headers.values_mut()).chain(&mut self.ca)
    }

    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let headers = self.headers.iter().filter(|(name, _)| !name.eq_ignore_ascii_case("content-type"));
        headers.map(|(_, value)| value.as_str()).chain([self.url.as_str()])
    }

    pub fn check(&self) -> Vec<Fault> {
        self.request(String::new()).check()
    }

    pub fn send(&self, implied: Format, notices: &[Notice], folder: &Path, stop: &Stop) -> Result<()> {
        let request = self.request(match self.format.unwrap_or(implied) {
            Format::Json => notice::to_json(notices),
            Format::Slack => chat::slack(notices),
            Format::Teams => chat::teams(notices),
        });
        match call(&request, folder, &notice::key(notices), stop, &Secrets::default())? {
            Answer::Answered { is_ok: true, body, .. } => {
                chat::refusal_by_teams(&body).map_or(Ok(()), |status| Err(self.refusal(status, "")))
            }
            Answer::Answered { status, body, .. } => Err(self.refusal(status, body.trim())),
            // What follows the first line is advice on options that only an `http` step has.
            Answer::InDoubt(why) => Err(transient(why.lines().next().unwrap_or_default().to_owned())),
        }
    }

    fn request(&self, body: String) -> Options {
        let mut headers = self.headers.clone();
        if !headers.keys().any(|name| name.eq_ignore_ascii_case("content-type")) {
            headers.insert("content-type".to_owned(), "application/json".to_owned());
        }
        Options {
            timeout: Some(Period(TIME_ALLOWED)),
            url: self.url.clone(),
            headers,
            body: Some(body),
            ca: self.ca.clone(),
            ..Options::default()
        }
    }

    /// An error page may repeat the request in any spelling, so only a bare code such as `no_service` is shown.
    fn refusal(&self, status: u16, body: &str) -> Fault {
        let is_code = (1..=60).contains(&body.len()) && body.chars().all(|c| c.is_ascii_lowercase() || c == '_');
        let is_ours = self.headers.values().chain([&self.url]).any(|text| text.contains(body));
        let code = if is_code && !is_ours { format!(" ({body})") } else { String::new() };
        let kind = if matches!(status, 408 | 429 | 500..) { FaultKind::Transient } else { FaultKind::Failed };
        Fault::new(kind, format!("the webhook answered with status {status}{code}"))
    }
}

pub(crate) fn url_or_mapping<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Webhook>, D::Error> {
    struct Either;

    impl<'de> Visitor<'de> for Either {
        type Value = Webhook;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a URL, or a mapping with `url`")
        }

        fn visit_str<E>(self, url: &str) -> Result<Webhook, E> {
            Ok(Webhook { url: url.to_owned(), ..Webhook::default() })
        }

        fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Webhook, A::Error> {
            Webhook::deserialize(MapAccessDeserializer::new(entries))
        }
    }

    deserializer.deserialize_any(Either).map(Some)
}
