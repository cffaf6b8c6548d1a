//! Takes runs from their first step to their last.
//!
//! `advance` decides, purely, what may happen next in a run. A `dispatch` pass applies that to the store, starts queued
//! runs and hands out claims. A `worker` turns passes, and has `execute` do each claim on a thread of its own: for one
//! run under `dayend run`, and for all under a server.

mod admission;
mod advance;
mod check;
mod dispatch;
mod engine;
mod execute;
mod launch;
mod library;
mod mend;
mod original;
mod orphans;
mod request;
mod scope;
mod task;
mod trigger_check;
mod unanswered;
mod volumes;
mod worker;

pub use admission::{Refusal, Start};
pub use advance::exit_code_of;
pub use check::{Findings, check};
pub use dispatch::{Assignment, Dispatcher, Finish, Turn};
pub use engine::{Engine, Reporter};
pub use execute::unrecorded::Unrecorded;
pub use library::{Catalog, Library, Loaded, is_extra, parse_snapshot};
pub use original::stamp_of;
pub use request::{Asking, Request, SCHEDULER};
pub use scope::describe_item;
pub use worker::{Health, Membership};
