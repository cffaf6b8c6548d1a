//! The store: runs, schedules, alerts, accounts and the audit trail, on SQLite or PostgreSQL with the same SQL.
//!
//! Each state change checks its transition, applies it and appends its audit row in one transaction. The store does
//! not know what a definition says.

mod accounts;
mod admit;
mod alerts;
mod arrivals;
mod audit;
mod dispatch;
mod expiry;
mod journal;
mod mend;
pub mod messages;
mod model;
mod nodes;
mod provider_users;
mod purge;
mod read;
mod relocate;
mod schedule;
mod schema;
mod seed;
mod session;
mod tasks;
mod usage;
mod verbs;
mod versions;
mod watch;
mod work;

pub use accounts::{Access, Role, Token, TokenKind, User};
pub use admit::{Admission, Driver, Resumption, Submission, digest_of};
pub use alerts::{Alert, Delivery, NewAlert};
pub use arrivals::Arrived;
pub use audit::{AuditEntry, AuditFilter, AuditProof};
pub use dispatch::{Charge, Tally, Work};
pub use journal::{LogLevel, LogLine, RejectCursor};
pub use model::{
    Attempt, AttemptRecord, Claim, Ending, Holds, Move, Params, Run, RunState, Step, StepState, StopCause, WaitKind,
    Waiting, in_doubt_hint, step_name_in,
};
pub use nodes::Node;
pub use read::{RunFilter, Tide};
pub use schedule::{Deadline, DeadlineKind, DeadlineState, SlotRecord};
pub use seed::StepSeed;
pub use session::{Clock, Session as Transaction, Store};
pub use tasks::{
    Act, Audience, FormField, Outcome, Person, Question, RUN_HEADER, Rights, Task, TaskFilter, TaskState, Timing,
};
pub use versions::{Entries, Version};
pub use watch::{LogFilter, Pace, Partition};
