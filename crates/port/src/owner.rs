use std::sync::LazyLock;
use std::time::Duration;
use std::{fmt, fs};

use serde::{Deserialize, Serialize};

/// How long an owner that we cannot look at may stay silent before its work is taken over.
pub const LEASE: Duration = Duration::from_secs(20);

/// The process that holds a run or a load.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    pub host: String,
    pub pid: u32,
    /// The boot and the namespace within which `pid` means something. Empty where the system does not say.
    pub pid_space: String,
    /// Tells this process from a later one with its number.
    pub started: String,
}

impl Owner {
    pub fn this_process() -> &'static Owner {
        static THIS: LazyLock<Owner> = LazyLock::new(|| {
            let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok();
            let space = boot.zip(fs::read_link("/proc/self/ns/pid").ok());
            Owner {
                host: gethostname::gethostname().to_string_lossy().into_owned(),
                pid: std::process::id(),
                pid_space: space.map(|(boot, pids)| format!("{} {}", boot.trim(), pids.display())).unwrap_or_default(),
                started: start_time(std::process::id()).unwrap_or_default(),
            }
        });
        &THIS
    }

    /// `None` for a process on another machine or in another container.
    pub fn is_running(&self) -> Option<bool> {
        let visible = !self.pid_space.is_empty() && self.pid_space == Owner::this_process().pid_space;
        visible.then(|| start_time(self.pid).is_some_and(|started| started == self.started))
    }

    /// Whether it still holds its work, given how long ago it last showed a sign of life.
    pub fn is_alive(&self, silent_for: Duration) -> bool {
        self.is_running().unwrap_or(silent_for < LEASE)
    }
}

/// `None` if the process is gone, or is a zombie that its parent has yet to collect.
fn start_time(pid: u32) -> Option<String> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    // The command's name comes first, and may hold spaces and brackets.
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|state| !matches!(*state, "Z" | "X"))?;
    fields.nth(18).map(str::to_owned)
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "process {} on {}", self.pid, self.host)
    }
}
