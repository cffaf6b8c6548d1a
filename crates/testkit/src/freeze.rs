//! A process that stands still, as on a machine that has hung.

use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::server::run;

/// Returns once every thread stands still. The signal alone is not enough: one thread takes it and stops the others,
/// which on a busy machine go on working until that one has had its turn.
pub fn freeze(pid: u32) {
    signal(pid, "STOP");
    let start = Instant::now();
    while !stands_still(pid) {
        assert!(start.elapsed() < Duration::from_secs(60), "process {pid} does not stop");
        thread::sleep(Duration::from_millis(1));
    }
}

pub fn thaw(pid: u32) {
    signal(pid, "CONT");
}

pub fn signal(pid: u32, name: &str) {
    run(Command::new("kill").args([format!("-{name}"), pid.to_string()]));
}

fn stands_still(pid: u32) -> bool {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).expect("the process is there").flatten();
    let mut statuses = threads.filter_map(|thread| fs::read_to_string(thread.path().join("status")).ok());
    statuses.all(|status| status.contains("State:\tT") || status.contains("State:\tZ"))
}
