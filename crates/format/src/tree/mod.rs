//! Records that nest, as JSON and XML have them: the survey of their shape, and reading them to it.

mod moving;
mod nesting;
mod plan;
mod shape;

pub(crate) use nesting::Nested;
pub use nesting::Nesting;
pub(crate) use plan::{GroupPlan, Syntax};
pub(crate) use shape::{TreeSurvey, refuse_schema};
