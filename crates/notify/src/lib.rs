//! Sends alerts by e-mail, to a webhook or to a program. Keeping, grouping and repeating them is the caller's work.

mod channel;
mod chat;
mod email;
mod notice;
mod program;
mod relay;
mod webhook;

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use dayend_net::STOP_POLL;
use dayend_port::Stop;
use dayend_record::{Fault, FaultKind, Result};

pub use channel::Channel;
use channel::Way;
pub use notice::Notice;

/// The most that one message holds.
pub const MOST_NOTICES: usize = 50;
const TIME_ALLOWED: Duration = Duration::from_secs(20);

/// Sends one message for all the notices, through a channel whose texts are filled in. After a fault it may have
/// arrived all the same. A fault never holds a URL's path, a password or a header's value.
pub fn send(channel: &Channel, notices: &[Notice], folder: &Path, stop: &Stop) -> Result<()> {
    stop.check()?;
    if !(1..=MOST_NOTICES).contains(&notices.len()) {
        return Err(Fault::failed(format!(
            "expected 1 to {MOST_NOTICES} alerts in a message, found {}",
            notices.len()
        )));
    }
    let (key, way) = channel.way()?;
    let sent = within(TIME_ALLOWED, stop, |stop| match way {
        Way::Email(email) => email.send(notices, folder, stop),
        Way::Webhook(webhook, format) => webhook.send(format, notices, folder, stop),
        Way::Run(arguments) => program::send(arguments, notices, folder, stop),
    });
    sent.map_err(|fault| fault.under(&[key]))
}

/// Gives the work a stop of its own, which comes with the caller's or when the time is up.
fn within(time: Duration, stop: &Stop, work: impl FnOnce(&Stop) -> Result<()>) -> Result<()> {
    let (own, start) = (&Stop::default(), Instant::now());
    let result = thread::scope(|scope| {
        let (_working, ended) = mpsc::channel::<()>();
        thread::Builder::new().spawn_scoped(scope, move || {
            while ended.recv_timeout(STOP_POLL) == Err(RecvTimeoutError::Timeout) {
                if stop.is_requested() || start.elapsed() >= time {
                    return own.request();
                }
            }
        })?;
        work(own)
    });
    if result.is_err() && own.is_requested() {
        stop.check()?;
        return Err(transient(format!("the alert was not taken within {} s", time.as_secs())));
    }
    result
}

fn transient(message: String) -> Fault {
    Fault::new(FaultKind::Transient, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_hangs_is_given_up() {
        let fault = within(Duration::ZERO, &Stop::default(), |stop| stop.sleep(Duration::MAX)).unwrap_err();
        assert_eq!(fault, transient("the alert was not taken within 0 s".into()));
    }
}
