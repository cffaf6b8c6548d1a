//! The vocabulary that every other crate shares: values, types, batches of records, and what goes wrong with them.
//! Nothing here does I/O.

mod batch;
mod contain;
mod convert;
mod decimal;
pub mod english;
mod fault;
pub mod iso;
pub mod json;
pub mod json_schema;
mod leaf;
mod list_literal;
mod lock;
pub mod names;
pub mod pack;
mod types;
mod value;

pub use batch::{Batch, Counts, Fate, Origin, Problem, Reject, Row};
pub use bumpalo::Bump as Arena;
pub use contain::contain_panic;
pub use convert::{convert, parse_boolean};
pub use decimal::{Decimal, DecimalError, MAX_DIGITS};
pub use fault::{Fault, FaultKind, Missing, Result, quote, thousands};
pub use leaf::{Leaf, place_at, set_at, value_at};
pub use lock::locked;
pub use types::{DecimalSize, Field, Schema, Type};
pub use value::Value;
