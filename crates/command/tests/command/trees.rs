#![cfg(target_os = "linux")]

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, thread};

use dayend_command::{Exit, Process, Secrets, end_tree};

use crate::{run_in, shell};

/// `spawn PREFIX...` starts a sleeper, and returns once that has put its number in the file `pids`.
const SPAWN: &str = r#"spawn() {
    rm -f up; "$@" /bin/sh -c 'echo $$ >> pids; : > up; exec sleep 600' &
    until [ -e up ]; do sleep 0.01; done
}"#;

fn running(folder: &Path) -> usize {
    let is_running =
        |pid: &&str| fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z"));
    fs::read_to_string(folder.join("pids")).unwrap().lines().filter(is_running).count()
}

#[test]
fn a_stop_ends_every_descendant_and_lets_it_clean_up() {
    let folder = tempfile::tempdir().unwrap();
    let script = format!(
        "{SPAWN}; trap 'sleep 0.1 && echo cleaned up; exit' TERM
        spawn; (spawn setsid); (spawn env -i); spawn setsid env -i; spawn; kill -STOP $!
        echo stop me; wait; wait"
    );
    let (finished, log) = run_in(folder.path(), &script, &Secrets::default());
    assert_eq!((finished.exit, running(folder.path())), (Exit::Stopped, 0));
    assert_eq!(log.last().unwrap(), "cleaned up");
}

#[test]
fn a_child_that_ignores_term_is_killed() {
    let folder = tempfile::tempdir().unwrap();
    let script = format!("{SPAWN}; trap '' TERM; spawn; spawn setsid; echo stop me; wait");
    let (finished, _) = run_in(folder.path(), &script, &Secrets::default());
    assert_eq!((finished.exit, running(folder.path())), (Exit::Stopped, 0));
}

#[test]
fn what_a_command_leaves_behind_is_found_by_its_token_alone() {
    let (folder, other) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let script = format!("{SPAWN}; spawn; spawn setsid; spawn env -i; spawn setsid env DAYEND_STEP_TOKEN=inner");
    for folder in [&folder, &other] {
        assert_eq!(run_in(folder.path(), &script, &Secrets::default()).0.exit, Exit::Code(0));
    }
    let end = |folder: &Path| end_tree(&folder.display().to_string()).unwrap();
    assert_eq!((end(folder.path()), running(folder.path()), running(other.path())), (4, 0, 4));
    assert_eq!((end(folder.path()), end(other.path())), (0, 4));
}

#[test]
fn a_background_process_may_go_on_talking() {
    let folder = tempfile::tempdir().unwrap();
    let script = "(until [ -e go ]; do sleep 0.01; done; seq 100000; echo $? > code; mv code done) & echo started";
    assert_eq!(run_in(folder.path(), script, &Secrets::default()).0.output, "started");
    fs::write(folder.path().join("go"), "").unwrap();
    while !folder.path().join("done").exists() {
        thread::sleep(Duration::from_millis(5));
    }
    assert_eq!(fs::read_to_string(folder.path().join("done")).unwrap(), "0\n");
}

#[test]
fn ending_one_conversation_spares_another_with_the_same_token() {
    let folder = tempfile::tempdir().unwrap();
    let start = || Process::converse(&shell("exec cat", folder.path()), &Secrets::default(), Arc::new(|_| {})).unwrap();
    let (mut first, second) = (start(), start());
    first.0.end().unwrap();
    assert_eq!((first.0.exit().unwrap(), second.0.exit().unwrap()), (Some(Exit::Signal(15)), None));
}
