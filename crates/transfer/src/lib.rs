//! The `transfer` step: gets, puts, moves and archives files, each exactly once. And the watch for files that arrive.

mod end;
mod fetch;
mod memo;
mod options;
mod place;
mod retire;
mod run;
mod site;
mod url;
mod watch;

use std::path::Path;

use dayend_port::Stop;
use dayend_record::Result;

pub use fetch::Remote;
pub use options::{IfExists, IfMissing, Options};
pub use watch::{Arrival, Completion, Taken, Watched, Watcher};

/// What a transfer needs from the run that it is a step of.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// Where relative paths start.
    pub folder: &'a Path,
    /// The URL of the connection with this name, if there is one.
    pub connection: &'a dyn Fn(&str) -> Result<Option<String>>,
    /// What an earlier attempt at this step saved last.
    pub memo: Option<&'a str>,
    /// Replaces the memo, durably.
    pub save_memo: &'a dyn Fn(&str) -> Result<()>,
    /// A person has said that the files which the memo has [in doubt](Outcome::InDoubt) are to be sent again.
    pub sends_again: bool,
    pub stop: &'a Stop,
    /// Adds a line to the step's log.
    pub note: &'a dyn Fn(&str),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The destination of each file, as the job would write it.
    Done(Vec<String>),
    /// Nothing shows whether an interrupted upload arrived. Each attempt ends so, until it shows or a person has spoken.
    InDoubt {
        why: String,
        /// Other files are still to be sent, or sources to be archived.
        has_more: bool,
    },
}

/// Does the transfer, or the rest of it.
pub fn transfer(options: &Options, context: Context) -> Result<Outcome> {
    run::Run::new(options, context)?.finish()
}
