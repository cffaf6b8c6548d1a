//! Looking up a name, connecting and a driver's handshake cannot be interrupted, so they get a thread of their own.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use dayend_port::Stop;
use dayend_record::{Fault, Result};

/// How soon a stop is noticed.
pub const STOP_POLL: Duration = Duration::from_millis(20);

pub fn unless_stopped<T: Send + 'static>(stop: &Stop, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let outcome = start(work)?;
    loop {
        match wait(&outcome, STOP_POLL)? {
            Some(done) => return Ok(done),
            None => stop.check()?,
        }
    }
}

/// `None` if the time runs out first.
pub fn unless_late<T: Send + 'static>(time: Duration, work: impl FnOnce() -> T + Send + 'static) -> Result<Option<T>> {
    wait(&start(work)?, time)
}

fn start<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<Receiver<T>> {
    let (sender, outcome) = mpsc::channel();
    thread::Builder::new().spawn(move || drop(sender.send(work())))?;
    Ok(outcome)
}

fn wait<T>(outcome: &Receiver<T>, time: Duration) -> Result<Option<T>> {
    match outcome.recv_timeout(time) {
        Ok(done) => Ok(Some(done)),
        Err(RecvTimeoutError::Timeout) => Ok(None),
        Err(RecvTimeoutError::Disconnected) => Err(Fault::failed("the network client broke down")),
    }
}
