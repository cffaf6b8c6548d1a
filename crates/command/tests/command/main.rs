mod running;
mod secrets;
mod trees;

use std::path::Path;
use std::sync::Mutex;

use dayend_command::{Finished, Launch, Secrets, run};
use dayend_port::Stop;

/// The folder's name is the token, so that no test can reach another's processes.
fn shell(text: &str, folder: &Path) -> Launch {
    Launch::shell(text, folder.into(), Vec::new(), folder.display().to_string())
}

/// Runs a script to its end, and gives its log too. It is stopped when it says `stop me`.
fn run_in(folder: &Path, script: &str, secrets: &Secrets) -> (Finished, Vec<String>) {
    let (stop, log) = (Stop::default(), Mutex::new(Vec::new()));
    let finished = run(&shell(script, folder), &stop, secrets, &|line| {
        log.lock().unwrap().push(line.to_owned());
        if line == "stop me" {
            stop.request();
        }
    });
    (finished.unwrap(), log.into_inner().unwrap())
}

fn run_script(script: &str) -> (Finished, Vec<String>) {
    run_in(tempfile::tempdir().unwrap().path(), script, &Secrets::default())
}
