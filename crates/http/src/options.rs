use dayend_port::Period;
use dayend_record::Fault;
use dayend_record::json_schema::or_words;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::parse::{parse_header, parse_url};
use crate::{Json, Text};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "HttpOptions")]
pub struct Options {
    /// http:// or https://.
    pub url: String,
    /// POST if there is a body, and otherwise GET.
    pub method: Option<Method>,
    /// Names and values.
    #[serde(default)]
    pub headers: IndexMap<String, String>,
    /// Names and values, added to those in the URL.
    #[serde(default)]
    pub query: IndexMap<String, String>,
    /// Text to send.
    pub body: Option<String>,
    /// A mapping or a list, sent as JSON.
    pub json: Option<Json>,
    /// A file to send.
    pub body_file: Option<String>,
    /// The statuses that mean success. None listed means 200 to 299.
    #[serde(default)]
    pub ok: Vec<u16>,
    /// A file for the body of a successful answer.
    pub save_to: Option<String>,
    /// A PEM file of certificate authorities, trusted instead of the system's.
    pub ca: Option<String>,
    /// The default is 30s.
    pub connect_timeout: Option<Period>,
    /// For the whole request. The default is 5m.
    pub timeout: Option<Period>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
#[schemars(transform = or_words(&["get", "head", "post", "put", "patch", "delete"]))]
pub enum Method {
    #[serde(alias = "get")]
    Get,
    #[serde(alias = "head")]
    Head,
    #[serde(alias = "post")]
    Post,
    #[serde(alias = "put")]
    Put,
    #[serde(alias = "patch")]
    Patch,
    #[serde(alias = "delete")]
    Delete,
}

impl Method {
    pub fn name(self) -> &'static str {
        match self {
            Method::Get => "GET",
            Method::Head => "HEAD",
            Method::Post => "POST",
            Method::Put => "PUT",
            Method::Patch => "PATCH",
            Method::Delete => "DELETE",
        }
    }
}

impl Options {
    /// Every text that may hold `${...}`. Only values filled into `url` need escaping first.
    pub fn texts_mut(&mut self) -> Vec<Text<'_>> {
        let mut texts = vec![(vec!["url".to_owned()], &mut self.url)];
        for (key, map) in [("headers", &mut self.headers), ("query", &mut self.query)] {
            texts.extend(map.iter_mut().map(|(name, value)| (vec![key.to_owned(), name.clone()], value)));
        }
        let Options { body, body_file, save_to, ca, .. } = self;
        for (key, text) in [("body", body), ("body_file", body_file), ("save_to", save_to), ("ca", ca)] {
            texts.extend(text.as_mut().map(|text| (vec![key.to_owned()], text)));
        }
        if let Some(json) = &mut self.json {
            json.texts_mut(vec!["json".to_owned()], &mut texts);
        }
        texts
    }

    /// The mistakes that show before `${...}` is filled in.
    pub fn check(&self) -> Vec<Fault> {
        let mut faults = Vec::new();
        if !self.url.contains("${") {
            faults.extend(parse_url(&self.url).err());
        }
        faults.extend(self.headers.iter().filter_map(|(name, value)| parse_header(name, value).err()));
        faults.extend(self.body.as_ref().and_then(|body| refuse_unescaped(body, "body_file")));
        let mut refuse = |key: &str, message: String| faults.push(Fault::definition(message).under(&[key]));
        match self.bodies()[..] {
            [first, second, ..] => refuse(second, format!("a request has one body, but has `{first}` and `{second}`")),
            [body] if self.is_safe_to_repeat() => {
                refuse(body, format!("a {} request takes no `{body}`: use POST or PUT", self.method().name()));
            }
            _ => {}
        }
        if let Some(status) = self.ok.iter().find(|status| !(200..600).contains(*status)) {
            refuse("ok", format!("expected statuses from 200 to 599, found {status}"));
        }
        for (key, period) in [("timeout", self.timeout), ("connect_timeout", self.connect_timeout)] {
            if period.is_some_and(|period| period.0.is_zero()) {
                refuse(key, format!("expected `{key}` to be more than 0"));
            }
        }
        faults
    }

    pub fn is_safe_to_repeat(&self) -> bool {
        matches!(self.method(), Method::Get | Method::Head)
    }

    pub(crate) fn method(&self) -> Method {
        self.method.unwrap_or(if self.bodies().is_empty() { Method::Get } else { Method::Post })
    }

    pub(crate) fn is_ok(&self, status: u16) -> bool {
        if self.ok.is_empty() { (200..300).contains(&status) } else { self.ok.contains(&status) }
    }

    fn bodies(&self) -> Vec<&'static str> {
        let given =
            [("body", self.body.is_some()), ("json", self.json.is_some()), ("body_file", self.body_file.is_some())];
        given.into_iter().filter_map(|(key, is_given)| is_given.then_some(key)).collect()
    }
}

/// A value with a quote or a bracket in it would break such a body, or change what it says.
pub fn refuse_unescaped(body: &str, key_for_file: &str) -> Option<Fault> {
    let (format, hint) = match body.trim().as_bytes() {
        [b'{', .., b'}'] | [b'[', .., b']'] => {
            ("JSON", "write it under `json`, as in json: {name: \"${name}\"}".to_owned())
        }
        [b'<', .., b'>'] => ("XML", format!("have a records step write the XML, and send that with `{key_for_file}`")),
        _ => return None,
    };
    let message = format!("`body` looks like {format}, and what ${{...}} puts into it would not be escaped");
    body.replace("$${", "").contains("${").then(|| Fault::definition(message).hint(hint).under(&["body"]))
}
