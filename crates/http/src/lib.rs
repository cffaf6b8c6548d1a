//! The `http` step: one request, and either its answer, proof that nothing was sent, or the doubt between the two.

mod call;
mod client;
mod json;
mod options;
mod request;

pub use call::{Answer, call};
pub use dayend_command::escape_for_url;
pub use json::Json;
pub use options::{Method, Options};

/// A text in the options that may hold `${...}`, with the keys that lead to it.
pub type Text<'o> = (Vec<String>, &'o mut String);
