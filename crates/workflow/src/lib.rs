//! Takes a run from its first step to its last.
//!
//! `advance` decides, purely, what may happen next. `drive` applies that to the store, claims what is ready, has
//! `execute` do each claim on a thread of its own, and records what came of it.

mod advance;
mod check;
mod drive;
mod engine;
mod execute;
mod scope;

pub use advance::exit_code_of;
pub use check::{Findings, check};
pub use engine::{Engine, Refusal, Reporter, Request, Start};
pub use execute::records::print;
