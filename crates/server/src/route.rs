//! What is known of one route.

use std::io::Write;

use axum::http::Method;
use dayend_app::Role;
use dayend_app::operations::Operation;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;

use crate::call::Call;
use crate::refusal::Refusal;

pub const JSON: &str = "application/json";
const MOST_BODY_BYTES: usize = 1 << 20;

pub type Handler = fn(&Call, &mut dyn Write) -> Result<(), Refusal>;
type Describe = fn(&mut SchemaGenerator) -> Schema;

#[derive(Clone)]
pub struct Route {
    pub method: Method,
    pub path: &'static str,
    pub name: &'static str,
    /// `None` if it is open to all.
    pub role: Option<Role>,
    pub handler: Handler,
    pub content_type: &'static str,
    /// The answer is sent as it is written.
    pub streams: bool,
    pub most_body_bytes: usize,
    pub request: Describe,
    /// The one field of the request that the body is, if it is not all of them.
    pub body_field: Option<&'static str>,
    pub reply: Option<Describe>,
    /// It is the console's, so it takes a cookie in place of a token, and is no part of the API.
    pub is_page: bool,
}

/// An operation's place in the API.
pub trait Endpoint: Operation {
    const METHOD: Method;
    const PATH: &'static str;
}

pub fn write_json(value: &impl Serialize, out: &mut dyn Write) -> Result<(), Refusal> {
    Ok(serde_json::to_writer(out, value).map_err(std::io::Error::from)?)
}

impl Route {
    pub fn new<T: JsonSchema>(method: Method, path: &'static str, role: Option<Role>, handler: Handler) -> Route {
        Route {
            method,
            path,
            name: std::any::type_name::<T>().rsplit("::").next().unwrap_or_default(),
            role,
            handler,
            content_type: JSON,
            streams: false,
            most_body_bytes: MOST_BODY_BYTES,
            request: T::json_schema,
            body_field: None,
            reply: None,
            is_page: false,
        }
    }

    pub fn page(
        method: Method,
        path: &'static str,
        name: &'static str,
        role: Option<Role>,
        content_type: &'static str,
        handler: Handler,
    ) -> Route {
        Route { name, content_type, is_page: true, ..Route::new::<()>(method, path, role, handler) }
    }

    pub fn of<O: Endpoint>() -> Route {
        let handler: Handler = |call, out| write_json(&call.app()?.ask(call.read::<O>()?)?, out);
        Route {
            reply: Some(SchemaGenerator::subschema_for::<O::Reply>),
            ..Route::new::<O>(O::METHOD, O::PATH, Some(O::ROLE), handler)
        }
    }
}
