//! Runs a records step.
//!
//! `input` hashes and surveys what is read, and `plan` binds the step's rules and outputs to its fields. A `target`
//! settles with the `ledger` whether this is a new load or a half-done one. Then `produce` turns records into encoded
//! pieces on one thread, while `commit` writes them on another, a chunk to a transaction.

mod check;
mod commit;
mod context;
mod control;
mod input;
mod inspect;
mod ledger;
mod piece;
mod plan;
mod produce;
mod rejects;
mod retry;
mod step;
mod target;

pub use check::{Checked, Strictness, check};
pub use context::{Choices, Context, Observer, Outcome, Progress, StoreAccess};
pub use input::list_files;
pub use inspect::{Inspection, inspect};
pub use step::{abandon, run};
