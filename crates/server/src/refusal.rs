//! The ways in which a request is refused.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use dayend_app::Error;
use dayend_record::{Fault, FaultKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The body of every answer that is not a 200.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    pub message: String,
    pub hint: Option<String>,
    /// What the same command would exit with.
    pub exit_code: i64,
}

#[derive(Debug)]
pub struct Refusal(pub StatusCode, pub Problem);

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>, hint: Option<&str>) -> Refusal {
        let exit_code = if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS { 8 } else { 2 };
        Refusal(status, Problem { message: message.into(), hint: hint.map(str::to_owned), exit_code })
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Refusal {
        let exit_code = error.exit_code();
        let (status, Fault { message, hint, .. }) = match error {
            Error::Unknown(fault) => (StatusCode::NOT_FOUND, fault),
            Error::Forbidden(fault) => (StatusCode::FORBIDDEN, fault),
            Error::Busy(fault) => (StatusCode::TOO_MANY_REQUESTS, fault),
            Error::Mistakes(_) => (StatusCode::BAD_REQUEST, Fault::definition(error.to_string())),
            Error::Fault(fault) => match fault.kind {
                FaultKind::Definition => (StatusCode::BAD_REQUEST, fault),
                FaultKind::Blocked => (StatusCode::CONFLICT, fault),
                // Worth asking again, which a connector does.
                _ if fault.message.starts_with("the store") => (StatusCode::SERVICE_UNAVAILABLE, fault),
                _ => (StatusCode::INTERNAL_SERVER_ERROR, fault),
            },
        };
        Refusal(status, Problem { message, hint, exit_code })
    }
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Refusal {
        Error::from(fault).into()
    }
}

impl From<std::io::Error> for Refusal {
    fn from(error: std::io::Error) -> Refusal {
        Fault::from(error).into()
    }
}

pub fn bad_request(why: impl std::fmt::Display) -> Refusal {
    let hint = "/openapi.json describes every request";
    Refusal::new(StatusCode::BAD_REQUEST, format!("the request is not as expected: {why}"), Some(hint))
}

pub fn too_many(what: &str) -> Refusal {
    Refusal::new(StatusCode::TOO_MANY_REQUESTS, format!("too many {what}"), Some("wait a little, and try again"))
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let body = serde_json::to_string(&self.1).unwrap_or_default();
        let mut response = (self.0, [(header::CONTENT_TYPE, "application/json")], body).into_response();
        let extra = match self.0 {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::TOO_MANY_REQUESTS => Some((header::RETRY_AFTER, "3")),
            _ => None,
        };
        response.headers_mut().extend(extra.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}
