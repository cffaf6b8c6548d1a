//! Text formats: bytes to records and back. Each format's module has its options, a `reader` and a `writer`.

pub mod csv;
pub mod fields;
pub mod fixed;
pub mod json;
pub mod jsonl;
pub mod message;
mod node;
mod text;
mod tree;
pub mod xml;

pub use tree::Nesting;
