//! What every part of a run is given to work with.

use std::path::Path;

use dayend_pipeline::Progress;
use dayend_port::Connect;
use dayend_store::{LogLevel, Run, Store};

use crate::Library;

/// Follows a run for whoever is watching. The store's log gets the same lines.
pub trait Reporter: Sync {
    fn line(&self, step: &str, level: LogLevel, text: &str);

    fn progressed(&self, step: &str, progress: Progress);

    /// No more progress will come from this step.
    fn ended(&self, step: &str);
}

/// What every run in a process shares.
#[derive(Clone, Copy)]
pub struct Engine<'e> {
    pub store: &'e Store,
    pub library: &'e Library,
    pub connect: &'e Connect,
    /// Steps keep their spools under here.
    pub work_folder: &'e Path,
    pub reporter: &'e dyn Reporter,
    pub actor: &'e str,
}

impl Engine<'_> {
    /// To the log and to whoever is watching. `step` is empty for the run as a whole.
    pub(crate) fn say(&self, run: &Run, step: &str, level: LogLevel, text: &str) {
        self.store.log(run.id, Some(step), level, text);
        self.reporter.line(&self.library.label(run, step), level, text);
    }
}
