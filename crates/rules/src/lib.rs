//! SQL expressions with PostgreSQL's meaning, and the rules, templates and control totals made of them.
//!
//! Text is parsed to a `Syntax` tree, which `bind` checks against a [`Scope`] and turns into the `Node` tree that runs.

mod aggregate;
mod bind;
mod cast;
mod checked;
mod constant;
mod decimal;
mod expression;
mod functions;
mod interval;
mod kind;
mod node;
mod parse;
mod resolve;
mod rules;
mod scope;
mod spell;
mod syntax;
mod template;
mod zone;

pub use aggregate::{Aggregate, Totals};
pub use expression::Expression;
pub use rules::{RuleSet, Rules};
pub use scope::{Scope, Variables};
pub use template::Template;
