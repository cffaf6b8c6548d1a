//! Who holds a checkpoint: one call of one step, which a long-lived process outlives.

use std::collections::HashSet;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Mutex, MutexGuard};
use std::thread::JoinHandle;
use std::time::Duration;
use std::{fs, thread};

use dayend_port::{LEASE, Owner};
use dayend_record::locked;
use serde::{Deserialize, Serialize};

use crate::{Context, Share};

/// Part of the ledger's format. The first version stored the process alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Holder {
    #[serde(flatten)]
    pub process: Owner,
    /// Tells this call from any other.
    #[serde(default)]
    pub call: String,
    /// A thread that bears the call's name and lasts as long, so that any process on the machine can see it end.
    #[serde(default)]
    thread: Option<u32>,
    /// The same in every attempt and stage of one run's step.
    #[serde(default)]
    pub step: String,
    /// It works on one partition, and leaves the load's end to another.
    #[serde(default)]
    pub is_part: bool,
}

impl Holder {
    /// `None` for one on another machine or in another container.
    pub fn is_running(&self) -> Option<bool> {
        let goes_on = || self.thread.is_none_or(|thread| is_named(self.process.pid, thread, &self.call));
        self.process.is_running().map(|is_running| is_running && goes_on())
    }

    pub fn is_alive(&self, silent_for: Duration) -> bool {
        self.is_running().unwrap_or(silent_for < LEASE)
    }
}

fn is_named(process: u32, thread: u32, name: &str) -> bool {
    match fs::read_to_string(format!("/proc/{process}/task/{thread}/comm")) {
        Ok(found) => found.trim_end() == name,
        Err(error) => error.kind() != std::io::ErrorKind::NotFound,
    }
}

/// This call's standing in a ledger. It ends when dropped, even if the ledger cannot be told.
#[derive(Debug)]
pub(super) struct Tenure {
    pub holder: Holder,
    /// The calls that the store has ruled against.
    ousted: Mutex<HashSet<String>>,
    sentinel: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Tenure {
    /// For work that holds nothing beyond a transaction.
    pub fn passing() -> Tenure {
        // A thread's name has room for 15 bytes.
        let call = blake3::hash(uuid::Uuid::new_v4().as_bytes()).to_hex()[..15].to_owned();
        let process = Owner::this_process().clone();
        let holder = Holder { process, call, thread: None, step: String::new(), is_part: false };
        Tenure { holder, ousted: Mutex::default(), sentinel: None }
    }

    pub fn begin(context: &Context) -> Tenure {
        let mut tenure = Tenure::passing();
        let ((alive, ended), (tell, told)) = (channel::<()>(), channel());
        let sentinel = thread::Builder::new().name(tenure.holder.call.clone()).spawn(move || {
            let own = fs::read_link("/proc/thread-self").ok();
            let _ = tell.send(own.and_then(|path| path.file_name()?.to_str()?.parse::<u32>().ok()));
            let _ = ended.recv();
            // A thread is still listed for a moment after it has been joined.
            let _ = fs::write("/proc/thread-self/comm", "ended");
        });
        tenure.sentinel = sentinel.ok().map(|thread| (alive, thread));
        let holder = &mut tenure.holder;
        holder.thread = told.recv().ok().flatten().filter(|&it| is_named(holder.process.pid, it, &holder.call));
        (holder.step, holder.is_part) = (context.token.clone(), matches!(context.share, Share::Part(_)));
        tenure
    }

    pub fn ousted(&self) -> MutexGuard<'_, HashSet<String>> {
        locked(&self.ousted)
    }
}

impl Drop for Tenure {
    fn drop(&mut self) {
        if let Some((alive, thread)) = self.sentinel.take() {
            drop(alive);
            let _ = thread.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_holder_of_the_first_version_lives_as_long_as_its_process() {
        let holder: Holder = serde_json::from_value(serde_json::json!(Owner::this_process())).unwrap();
        assert_eq!(holder.is_running(), Owner::this_process().is_running());
        assert_ne!(holder, Tenure::passing().holder);
    }
}
