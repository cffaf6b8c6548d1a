//! Finding and ending everything that a step started.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};
use std::{fs, thread};

use dayend_record::{Fault, Result};
use rustix::process::{Pid, Signal, getpgrp, getpid, kill_process, kill_process_group};

pub const TOKEN_VARIABLE: &str = "DAYEND_STEP_TOKEN";
/// The marks of all the trees that a process is in, one a line.
pub const TREES_VARIABLE: &str = "DAYEND_STEP_TREES";

/// From TERM to KILL, and again from KILL to giving up.
const GRACE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// Ends every process that descends from a launch with this token, even if the Dayend that launched it is dead.
/// Gives how many there were, once they are all gone.
pub fn end_tree(token: &str) -> Result<usize> {
    if fs::metadata("/proc/self/stat").is_err() {
        return Err(Fault::blocked("cannot tell whether the step's processes are gone: this system has no /proc"));
    }
    Tree::new(token, None).end(&|| true)
}

/// The processes that [`end_tree`] would end.
pub fn survivors_of(token: &str) -> Vec<i32> {
    Tree::new(token, None).members().iter().map(|member| member.pid).collect()
}

/// A number and a start time, since numbers are used again.
type Identity = (i32, u64);

struct Entry {
    pid: i32,
    parent: i32,
    group: i32,
    started: u64,
}

impl Entry {
    /// `None` for a process that has ended, whether or not it was reaped.
    fn read(pid: i32) -> Option<Entry> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let after_name = str::from_utf8(&stat[memchr::memrchr(b')', &stat)? + 1..]).ok()?;
        let fields: Vec<&str> = after_name.split_ascii_whitespace().collect();
        let (state, threads, started) = (*fields.first()?, *fields.get(17)?, fields.get(19)?.parse().ok()?);
        let has_ended = matches!(state, "Z" | "X") && matches!(threads, "0" | "1");
        (!has_ended).then_some(Entry { pid, parent: fields[1].parse().ok()?, group: fields[2].parse().ok()?, started })
    }

    fn identity(&self) -> Identity {
        (self.pid, self.started)
    }

    fn carries(&self, mark: &str) -> bool {
        let environment = fs::read(format!("/proc/{}/environ", self.pid)).unwrap_or_default();
        String::from_utf8_lossy(&environment).split('\0').any(|pair| match pair.split_once('=') {
            Some((TOKEN_VARIABLE, token)) => token == mark,
            Some((TREES_VARIABLE, marks)) => marks.lines().any(|one| one == mark),
            _ => false,
        })
    }

    /// Failure is not reported here: a process that stays is named in the end.
    fn signal(&self, signal: Signal) {
        let _ = Pid::from_raw(self.pid).map(|pid| kill_process(pid, signal));
    }
}

pub struct Tree<'t> {
    mark: &'t str,
    /// The child's process group, if the child is ours.
    group: Option<Pid>,
    /// A member stays one after the parent that gave it away has died.
    seen: HashSet<Identity>,
}

impl<'t> Tree<'t> {
    pub fn new(mark: &'t str, group: Option<Pid>) -> Tree<'t> {
        Tree { mark, group, seen: HashSet::new() }
    }

    pub fn end(mut self, has_child_exited: &dyn Fn() -> bool) -> Result<usize> {
        let start = Instant::now();
        let mut members = self.members();
        let mut warned = HashSet::new();
        // A suspended process must run to act on TERM.
        for signal in [Signal::TERM, Signal::CONT] {
            self.signal_group(signal);
            members.iter().filter(|member| !self.is_in_group(member)).for_each(|member| member.signal(signal));
        }
        warned.extend(members.iter().map(Entry::identity));
        // One empty look proves little: a process can fork and exit while the list is being read.
        while !members.is_empty() || !self.members().is_empty() || !has_child_exited() {
            thread::sleep((start.elapsed() / 2).min(LONGEST_PAUSE));
            members = self.members();
            if start.elapsed() > 2 * GRACE && !members.is_empty() {
                return Err(survivors(&members));
            }
            let is_late = start.elapsed() > GRACE;
            if is_late {
                self.signal_group(Signal::KILL);
            }
            let pids: HashSet<i32> = members.iter().map(|member| member.pid).collect();
            for member in &members {
                // A newcomer whose parent lives may be that parent's way of cleaning up.
                if is_late {
                    member.signal(Signal::KILL);
                } else if !pids.contains(&member.parent) && warned.insert(member.identity()) {
                    member.signal(Signal::TERM);
                }
            }
        }
        self.signal_group(Signal::KILL);
        Ok(self.seen.len())
    }

    fn signal_group(&self, signal: Signal) {
        let _ = self.group.map(|group| kill_process_group(group, signal));
    }

    fn is_in_group(&self, entry: &Entry) -> bool {
        self.group.is_some_and(|group| group.as_raw_pid() == entry.group)
    }

    /// Those that carry the mark, then their children and the rest of their process groups.
    fn members(&mut self) -> Vec<Entry> {
        let (own_pid, own_group) = (getpid().as_raw_pid(), getpgrp().as_raw_pid());
        let folders = fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids = folders.filter_map(|folder| folder.file_name().to_str()?.parse().ok());
        let (mut members, others): (Vec<_>, Vec<_>) =
            pids.filter(|&pid| pid != own_pid).filter_map(Entry::read).partition(|entry| {
                self.is_in_group(entry)
                    || self.seen.contains(&entry.identity())
                    || !self.mark.is_empty() && entry.carries(self.mark)
            });
        let mut others: HashMap<i32, Entry> = others.into_iter().map(|entry| (entry.pid, entry)).collect();
        loop {
            let parents: HashSet<i32> = members.iter().map(|member| member.pid).collect();
            // A group that an outsider leads is the outsider's. Group 0 is one led from outside this container.
            let is_ours = |group: &i32| ![0, own_group].contains(group) && !others.contains_key(group);
            let groups: HashSet<i32> = members.iter().map(|member| member.group).filter(is_ours).collect();
            let known = members.len();
            let kin = others.extract_if(|_, entry| parents.contains(&entry.parent) || groups.contains(&entry.group));
            members.extend(kin.map(|(_, entry)| entry));
            if members.len() == known {
                self.seen.extend(members.iter().map(Entry::identity));
                return members;
            }
        }
    }
}

fn survivors(members: &[Entry]) -> Fault {
    let pids: Vec<String> = members.iter().map(|member| member.pid.to_string()).collect();
    Fault::blocked(format!("these processes of the step are still running after KILL: {}", pids.join(", ")))
        .hint("they belong to another user or are stuck on a device: end them before the step runs again")
}
