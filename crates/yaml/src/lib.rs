//! YAML that remembers where everything stood, read into typed definitions with every mistake reported at once.
//!
//! A serde reader alone stops at the first mistake, and cannot place one that is found later, such as an unknown field
//! in an expression. So a document stays a tree, and both kinds of mistake point into it by their keys.

mod data;
mod diagnostic;
mod document;
mod edit;
mod emit;
mod node;
mod parse;
mod typed;

pub use diagnostic::Diagnostic;
pub use document::Document;
pub use node::Node;
