//! The `http` step: one request, and either its answer, proof that nothing was sent, or the doubt between the two.
//! Also a [`Session`], for the many requests of a route.

mod call;
mod client;
mod json;
mod options;
mod parse;
mod request;
mod session;

pub use call::{Answer, call};
pub use client::is_loopback;
pub use dayend_command::escape_for_url;
pub use dayend_net::tls::TlsFiles;
pub use json::Json;
pub use options::{Method, Options, refuse_unescaped};
pub use parse::{parse_header, parse_url};
pub use session::{Reply, Session};

/// A text in the options that may hold `${...}`, with the keys that lead to it.
pub type Text<'o> = (Vec<String>, &'o mut String);
