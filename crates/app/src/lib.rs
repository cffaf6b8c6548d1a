//! What a person can ask of Dayend, and the views that answer. This crate knows nothing of terminals or of HTTP.

mod callers;
mod cases;
mod check;
mod copy;
mod error;
mod home;
mod host;
mod init;
pub mod operations;
mod plan_changes;
mod provider;
mod route_host;
mod routing;
mod runs;
mod sessions;
mod storage;
mod tallies;
mod view;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

pub use dayend_broker::{Body, CaptureAct, Trial};
pub use dayend_oidc::Departure;
pub use dayend_pipeline::{Choices, Inspection, Progress, has_printed_records};
use dayend_port::{Connect, Stop};
use dayend_project::Project;
pub use dayend_project::{Diagnostic, FileKind, KINDS};
use dayend_record::Fault;
pub use dayend_scheduler::{Leg, Outlook, Planned, Publisher};
pub use dayend_store::messages::{Cause, Listed, MOST_BODY_BYTES, MessageState, Traffic, line_as_body};
pub use dayend_store::{
    Access, Alert, AuditEntry, AuditProof, LogLevel, LogLine, Pace, Role, RunState, StepState, Token, User, Version,
    WaitKind, Waiting,
};
pub use dayend_store::{Audience, FormField, Question, Task, TaskState};
use dayend_workflow::Unrecorded;
pub use dayend_workflow::{Findings, Membership, Reporter};

pub use self::callers::Caller;
pub use self::cases::{CaseResult, CaseState, Difference};
pub use self::copy::{Copied, CopyRequest};
pub use self::error::Error;
use self::home::Home;
pub use self::host::{Host, Measures};
pub use self::init::{Initialized, SCHEMA_FOLDER};
pub use self::plan_changes::{Baseline, PlanChanges, SlotChange};
pub use self::runs::RunRequest;
pub use self::view::{Details, RunView, StepView};

/// One caller's way in.
pub struct App<'a> {
    /// The caller's folder. Paths that they give start here, and the project is found upward from it.
    pub folder: PathBuf,
    /// The store's URL, if the caller names one.
    store: Option<String>,
    actor: String,
    access: Access,
    /// The caller has come through a server, so nothing is to run in this call itself.
    is_remote: bool,
    connect: Connect,
    pub reporter: &'a dyn Reporter,
    pub stop: Stop,
    home: OnceLock<Arc<Home>>,
}

impl<'a> App<'a> {
    /// Whoever can open the store may do anything.
    pub fn local(
        folder: PathBuf,
        store: Option<String>,
        actor: String,
        connect: Connect,
        reporter: &'a dyn Reporter,
    ) -> App<'a> {
        let access = Access::unlimited(Role::Admin);
        App {
            folder,
            store,
            actor,
            access,
            is_remote: false,
            connect,
            reporter,
            stop: Stop::default(),
            home: OnceLock::new(),
        }
    }

    /// The same person in another project, with that project's own store.
    pub fn in_project(&self, folder: &std::path::Path) -> App<'a> {
        let app = App::local(self.folder.join(folder), None, self.actor.clone(), self.connect.clone(), self.reporter);
        App { stop: self.stop.clone(), ..app }
    }

    /// The caller's project, for a command that makes no sense without one.
    fn project(&self) -> Result<Project, Fault> {
        Project::find(&self.folder).ok_or_else(|| {
            Fault::definition(format!("there is no dayend.yaml in {} or above it", self.folder.display()))
                .hint("go to a project's folder, or start one with `dayend init`")
        })
    }

    fn unrecorded(&self) -> Unrecorded<'_> {
        Unrecorded { connect: &self.connect, reporter: self.reporter, stop: &self.stop }
    }
}
