//! Records that nest, as JSON and XML have them: the survey of their shape, and reading them to it.

mod moving;
mod nesting;
mod plan;
mod shape;

pub(crate) use nesting::Nested;
pub use nesting::Nesting;
pub(crate) use plan::GroupPlan;
pub(crate) use shape::{Syntax, TreeSurvey, refuse_schema};
