//! Runs a process as a Kubernetes Job, and follows it to its end. Without the `client` feature only the options exist.

#[cfg(feature = "client")]
mod cluster;
#[cfg(feature = "client")]
mod follow;
#[cfg(feature = "client")]
mod log;
#[cfg(feature = "client")]
mod manifest;
mod options;
#[cfg(feature = "client")]
mod state;

use dayend_port::Stop;
use dayend_record::Result;

pub use options::{Effect, Options, PullPolicy, Resources, Toleration, Volume};

/// One process to run. Its arguments and environment may hold secrets, so both travel in a Secret that the Job owns.
#[derive(Clone, Default)]
pub struct Task {
    /// Hexadecimal, of which the first 40 digits count. The same key is the same Job, so calling again adopts it.
    pub key: String,
    /// For people: "run 7 of load, step a[2]".
    pub label: String,
    pub arguments: Vec<String>,
    pub env: Vec<(String, String)>,
    /// A lost pod is replaced, though not one that exited by itself. Otherwise there is never a second pod.
    pub repeatable: bool,
    /// How many [`Event::Line`]s earlier calls gave, which are not given again.
    pub lines_seen: u64,
    /// An earlier call reported [`Event::Created`].
    pub was_started: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event<'e> {
    /// The Job exists, and is held back until the listener returns. One that cannot record this asks to leave.
    Created,
    /// A value in one of the options' `secrets`. It comes before any line that may hold it, and may come again.
    Secret(&'e str),
    Line(&'e str),
    /// Why nothing moves, once for each change.
    Waiting(&'e str),
    Running,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    /// The process ended by itself. The message is what it wrote to /dev/termination-log, or else says that it ran out
    /// of memory.
    Code {
        code: i32,
        message: String,
    },
    /// It may or may not have done its work.
    Lost(String),
    NeverStarted(String),
    Stopped {
        had_started: bool,
    },
    Left,
}

/// Starts the task's Job or adopts it, and follows it through any outage of the API server.
///
/// `stop` deletes the Job and waits until its pods are gone. `leave` returns at once, and lets the Job go on for
/// another server to adopt. A finished Job stays until [`remove`], so that a server killed before it recorded the
/// result finds it again. After a fault, this call has started nothing.
pub fn run(options: &Options, task: &Task, stop: &Stop, leave: &Stop, on: &(dyn Fn(Event) + Sync)) -> Result<Exit> {
    follow::run(options, task, stop, leave, on)
}

/// Deletes the Job, if it is there.
pub fn remove(options: &Options, key: &str) -> Result<()> {
    follow::remove(options, key)
}

#[cfg(not(feature = "client"))]
mod follow {
    use dayend_record::Fault;

    use super::{Event, Exit, Options, Result, Stop, Task};

    pub fn run(_: &Options, _: &Task, _: &Stop, _: &Stop, _: &(dyn Fn(Event) + Sync)) -> Result<Exit> {
        Err(left_out())
    }

    pub fn remove(_: &Options, _: &str) -> Result<()> {
        Err(left_out())
    }

    fn left_out() -> Fault {
        Fault::definition("this build of dayend lacks the Kubernetes executor")
            .hint("use a build that has the default features")
    }
}
