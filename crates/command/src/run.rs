use std::process::Stdio;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use dayend_port::Stop;
use dayend_record::Result;
use rustix::io::retry_on_intr;
use rustix::process::{WaitId, WaitIdOptions, waitid};

use crate::transcript::Heard;
use crate::{Exit, Launch, Process, Secrets};

/// Only a stop waits for this: an exit or a line wakes the loop at once.
const STOP_POLL: Duration = Duration::from_millis(20);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finished {
    pub exit: Exit,
    /// Standard output, masked, without its trailing line breaks. Past 64 KiB, only its last line.
    pub output: String,
    /// Nothing of `output` was masked, cut or replaced.
    pub is_whole: bool,
    /// The last few lines of both streams.
    pub tail: Vec<String>,
}

/// Runs a command to its end. A stop that comes before it starts is a fault of that kind: nothing ran.
pub fn run(launch: &Launch, stop: &Stop, secrets: &Secrets, log: &(dyn Fn(&str) + Sync)) -> Result<Finished> {
    stop.check()?;
    // `None` says that the child has exited. Lines queue here, up to the log's bound, so a slow log holds up no child.
    let (sender, events) = mpsc::channel::<Option<String>>();
    let lines = sender.clone();
    let mut process = Process::start(launch, launch.token.clone(), Stdio::null(), secrets)?;
    process.listen(secrets, Box::new(move |line| drop(lines.send(Some(line.to_owned())))))?;
    let pid = process.pid();
    thread::Builder::new().spawn(move || {
        let _ = retry_on_intr(|| waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT));
        let _ = sender.send(None);
    })?;
    while !stop.is_requested() {
        match events.recv_timeout(STOP_POLL) {
            Ok(Some(line)) => log(&line),
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            Ok(None) | Err(mpsc::RecvTimeoutError::Disconnected) => break,
        }
    }
    // A service manager signals the child along with Dayend, so a failure during a stop counts as the stop.
    let exit = process.exit()?.filter(|exit| *exit == Exit::Code(0) || !stop.is_requested()).unwrap_or(Exit::Stopped);
    let ended = if exit == Exit::Stopped { process.end_tree() } else { Ok(()) };
    let Heard { output, is_whole, tail } = process.leave();
    events.try_iter().flatten().for_each(|line| log(&line));
    ended.map(|()| Finished { exit, output, is_whole, tail })
}
