//! What a person can ask of Dayend, and the views that answer. This crate knows nothing of terminals.

mod check;
mod copy;
mod error;
mod history;
mod home;
mod runs;
mod view;

use std::path::PathBuf;

pub use dayend_pipeline::{Choices, Inspection, Progress};
use dayend_port::{Connect, Stop};
pub use dayend_project::Diagnostic;
pub use dayend_store::{AuditEntry, LogLevel, LogLine, RunFilter, RunState};
pub use dayend_workflow::{Findings, Reporter};

pub use self::copy::{Copied, CopyRequest};
pub use self::error::Error;
pub use self::history::RejectView;
pub use self::runs::RunRequest;
pub use self::view::{Details, RunView, StepView};

/// One caller's way in.
pub struct App<'a> {
    /// The caller's folder. Paths that they give start here, and the project is found upward from it.
    pub folder: PathBuf,
    /// The store's URL, if the caller names one.
    pub store: Option<String>,
    pub actor: String,
    pub connect: Connect,
    pub reporter: &'a dyn Reporter,
    pub stop: Stop,
}
