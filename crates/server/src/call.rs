//! One request as a route's handler sees it.

use std::cell::RefCell;
use std::net::IpAddr;

use axum::body::Bytes;
use axum::http::{HeaderMap, HeaderName, Method, StatusCode};
use dayend_app::{App, Caller};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::refusal::{Refusal, bad_request};
use crate::server::Server;

/// The names in a path that are numbers.
const NUMBERS: [&str; 4] = ["message", "run", "task", "version"];

pub type Head = (StatusCode, HeaderMap);

pub struct Call<'c> {
    pub server: &'c Server,
    /// `None` on a route that is open to all.
    pub caller: Option<Caller>,
    pub peer: IpAddr,
    pub method: Method,
    pub headers: HeaderMap,
    pub path: Vec<(String, String)>,
    pub query: String,
    pub body: Bytes,
    /// Of the answer, unless that is a stream or a refusal.
    pub head: RefCell<Head>,
}

pub fn takes_body(method: &Method) -> bool {
    [Method::POST, Method::PUT].contains(method)
}

impl Call<'_> {
    pub fn set_header(&self, name: HeaderName, value: &str) {
        if let Ok(value) = value.parse() {
            self.head.borrow_mut().1.append(name, value);
        }
    }

    pub fn app(&self) -> Result<App<'static>, Refusal> {
        let caller =
            self.caller.clone().ok_or_else(|| Refusal::new(StatusCode::UNAUTHORIZED, "nobody has signed in", None))?;
        Ok(self.server.host.app_for(caller))
    }

    /// The names in the path, with the query's or with the fields of a JSON body.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Refusal> {
        let has_nul = |text: &str| text.contains('\0');
        if self.path.iter().any(|(_, value)| has_nul(value)) || self.query.contains("%00") {
            return Err(bad_request("it holds a NUL"));
        }
        if !takes_body(&self.method) {
            let path = serde_urlencoded::to_string(&self.path).map_err(bad_request)?;
            return serde_urlencoded::from_str(&format!("{path}&{}", self.query)).map_err(bad_request);
        }
        if !self.query.is_empty() {
            return Err(bad_request("it takes a JSON body, and no query"));
        }
        let body = if self.body.trim_ascii().is_empty() { b"{}" } else { &self.body[..] };
        let mut fields: Map<String, Value> = serde_json::from_slice(body).map_err(bad_request)?;
        if fields.values().flat_map(texts_in).any(has_nul) {
            return Err(bad_request("it holds a NUL"));
        }
        for (name, text) in &self.path {
            let number = text.parse::<i64>().ok().filter(|_| NUMBERS.contains(&name.as_str()));
            fields.insert(name.clone(), number.map_or(text.as_str().into(), Value::from));
        }
        serde_json::from_value(Value::Object(fields)).map_err(bad_request)
    }
}

fn texts_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts_in).collect(),
        Value::Object(fields) => fields.values().flat_map(texts_in).collect(),
        _ => Vec::new(),
    }
}
