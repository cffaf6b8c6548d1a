//! Runs the steps that touch data: records, sort and SQL.
//!
//! `input` hashes and surveys what is read, `reading` holds that with the step's lookups, and `plan` binds the step's
//! rules and outputs to its fields. A `target` settles with the `ledger` whether this is a new load or a half-done one.
//! Then, for each partition, `produce` turns records into encoded pieces on one thread, while `commit` writes them on
//! another, a chunk to a transaction.

mod aside;
mod bindings;
mod books;
mod check;
mod commit;
mod connect;
mod context;
mod control;
mod hash;
mod input;
mod inspect;
mod judge;
mod ledger;
mod lookup;
pub mod messages;
mod online;
mod order;
mod overwrites;
mod pace;
mod partition;
mod piece;
mod plan;
mod produce;
mod reading;
mod rehearse;
mod rejects;
mod retry;
mod sort;
mod statements;
mod step;
mod target;
mod typing;

pub use check::{Checked, Strictness, check, check_sql};
pub use context::{
    Choices, Context, Corrected, DATE_VARIABLE, LiveRate, Observer, Outcome, Progress, Share, StoreAccess, Tone,
};
pub use input::{each_row, files_matching};
pub use inspect::{Inspection, inspect};
pub use ledger::install_in_store;
pub use online::{Verdict, apply_rules};
pub use rehearse::{Rehearsal, rehearse};
pub use statements::run_sql;
pub use step::{abandon, remove_work, run};
pub use target::print::has_printed_records;
