//! What the brokers and the SOAP service share: they can be killed, and come back on the same ports with the same data.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use tempfile::TempDir;

use crate::freeze::{freeze, thaw};
use crate::server::{Process, free_port, issue_certificate, run};

pub(crate) fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// Debian's own Python, since another on the path would not see its packages.
pub(crate) fn python(script: &str) -> Command {
    let mut command = Command::new("/usr/bin/python3");
    command.arg("-B").arg(in_project("tests/peers").join(script));
    command
}

pub struct Peer {
    process: Mutex<Option<Process>>,
    home: TempDir,
    command: Box<dyn Fn(&Peer) -> Command + Send + Sync>,
    /// What the log says once the server is ready.
    ready: &'static str,
    pub port: u16,
    /// It asks for a client's certificate.
    pub tls_port: u16,
}

impl Peer {
    /// Not yet started.
    pub(crate) fn new(ready: &'static str, command: impl Fn(&Peer) -> Command + Send + Sync + 'static) -> Peer {
        let home = TempDir::with_prefix("dayend-peer-").expect("a folder");
        issue_certificate(home.path());
        let client = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=client \
                      -keyout client.key -out client.pem -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE";
        run(Command::new("openssl").current_dir(&home).args(client.split(' ')));
        let (port, tls_port) = (free_port(), free_port());
        Peer { process: Mutex::default(), home, command: Box::new(command), ready, port, tls_port }
    }

    /// Holds the data, `log`, and `ca.pem`, `client.pem` and `client.key` for the TLS port.
    pub fn folder(&self) -> &Path {
        self.home.path()
    }

    /// Ends the server as a crash would.
    pub fn kill(&self) {
        self.process.lock().expect("no other thread has failed").take();
    }

    /// Kills the server if it runs, starts it, and waits until it is ready.
    pub fn restart(&self) {
        let mut process = self.process.lock().expect("no other thread has failed");
        process.take();
        let is_ready = || fs::read_to_string(self.folder().join("log")).is_ok_and(|log| log.contains(self.ready));
        *process = Some(Process::start(&mut (self.command)(self), self.folder(), is_ready));
    }

    /// The server keeps its connections, and says nothing on them, for as long as `work` takes.
    pub fn frozen<T>(&self, work: impl FnOnce() -> T) -> T {
        let process = self.process.lock().expect("no other thread has failed");
        let id = process.as_ref().expect("the server runs").id();
        freeze(id);
        let result = work();
        thaw(id);
        result
    }
}
