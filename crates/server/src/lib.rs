//! The HTTP API and the console: one list of routes, from which come the router, the API's description and its client.
//! This crate knows nothing of the store.

mod call;
mod client;
mod console;
mod gateway;
mod listener;
mod live_log;
mod metrics;
mod openapi;
mod publish;
mod refusal;
mod route;
mod routes;
mod server;

pub use client::Client;
pub use listener::{Listening, Tls, listen};
pub use route::Endpoint;
pub use routes::console_routes;
