//! One request for a page by someone who has signed in.

use std::str::FromStr;

use axum::http::StatusCode;
use dayend_app::operations::{Concern, Operation};
use dayend_app::{App, Caller, Role};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use maud::{Markup, html};

use super::session::{self, FORM_TOKEN};
use super::ui;
use crate::call::Call;
use crate::refusal::{Problem, Refusal};

pub struct Visit<'v> {
    pub call: &'v Call<'v>,
    pub caller: &'v Caller,
    pub zone: TimeZone,
    pub now: Timestamp,
    /// The business date.
    pub today: Date,
    /// Why the form that was sent is shown again.
    pub refused: Option<Problem>,
    app: App<'static>,
    fields: Fields,
}

/// Those of the path, then of the form, then of the query.
pub struct Fields(Vec<(String, String)>);

pub fn invalid(message: impl Into<String>) -> Refusal {
    Refusal::new(StatusCode::BAD_REQUEST, message, None)
}

impl Fields {
    pub fn of(call: &Call) -> Result<Fields, Refusal> {
        let mut fields = call.path.clone();
        for encoded in [&call.body[..], call.query.as_bytes()] {
            fields.extend(serde_urlencoded::from_bytes::<Vec<_>>(encoded).map_err(|it| invalid(it.to_string()))?);
        }
        match fields.iter().any(|(_, value)| value.contains('\0')) {
            true => Err(invalid("the request holds a NUL")),
            false => Ok(Fields(fields)),
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

impl<'v> Visit<'v> {
    pub fn of(call: &'v Call) -> Result<Visit<'v>, Refusal> {
        let (app, day, now) = (call.app()?, call.server.host.business_day()?, Timestamp::now());
        let caller = call.caller.as_ref().expect("a caller has given the app");
        let (today, fields) = (day.date_at(now), Fields::of(call)?);
        Ok(Visit { call, caller, zone: day.zone, now, today, refused: None, app, fields })
    }

    pub fn ask<O: Operation>(&self, operation: O) -> Result<O::Reply, Refusal> {
        Ok(self.app.ask(operation)?)
    }

    /// For a part of a page that is left out for someone who may not see it.
    pub fn ask_if_allowed<O: Operation>(&self, operation: O) -> Result<Option<O::Reply>, Refusal> {
        self.may(O::ROLE, operation.concern()).then(|| self.ask(operation)).transpose()
    }

    pub fn require(&self, role: Role, concern: Concern) -> Result<(), Refusal> {
        Ok(self.app.allow(role, concern)?)
    }

    pub fn may(&self, role: Role, concern: Concern) -> bool {
        self.require(role, concern).is_ok()
    }

    pub fn is(&self, role: Role) -> bool {
        self.caller.access.role >= role
    }

    pub fn is_admin(&self) -> bool {
        self.may(Role::Admin, Concern::Everything)
    }

    /// As it was sent, if it was.
    pub fn sent(&self, name: &str) -> Option<&str> {
        self.fields.get(name)
    }

    pub fn field(&self, name: &str) -> &str {
        self.sent(name).unwrap_or_default()
    }

    /// Trimmed, unless it is blank.
    pub fn text(&self, name: &str) -> Option<String> {
        Some(self.field(name).trim().to_owned()).filter(|text| !text.is_empty())
    }

    pub fn has(&self, name: &str) -> bool {
        self.text(name).is_some()
    }

    pub fn parsed<T: FromStr>(&self, name: &str) -> Result<Option<T>, Refusal> {
        let parse = |text: String| text.parse().map_err(|_| invalid(format!("`{text}` cannot be the {name}")));
        self.text(name).map(parse).transpose()
    }

    pub fn required<T: FromStr>(&self, name: &str) -> Result<T, Refusal> {
        self.parsed(name)?.ok_or_else(|| invalid(format!("the {name} is missing")))
    }

    /// One of an enum's words.
    pub fn word<T: serde::de::DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Refusal> {
        let read = |word: String| serde_json::from_value(word.into()).map_err(|it| invalid(format!("{name}: {it}")));
        self.text(name).map(read).transpose()
    }

    /// This page's URL, with these parts of its query changed. An empty value removes one.
    pub fn here(&self, changes: &[(&str, &str)]) -> String {
        let query: Vec<(String, String)> = serde_urlencoded::from_str(&self.call.query).unwrap_or_default();
        let kept = query.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let kept = kept.filter(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
        let url = ui::url("", &kept.chain(changes.iter().copied()).collect::<Vec<_>>());
        if url.is_empty() { "?".to_owned() } else { url }
    }

    pub fn form_token(&self) -> Markup {
        html! { input type="hidden" name=(FORM_TOKEN) value=(session::form_token(&self.call.headers)); }
    }

    /// A form that changes something.
    pub fn form(&self, action: &str, class: &str, content: Markup) -> Markup {
        html! { form method="post" action=(action) class=(class) { (self.form_token()) (content) } }
    }
}
