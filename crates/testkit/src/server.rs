//! What starting any server takes.

use std::fs::{self, File};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::{Duration, Instant};

/// Each is given out once, and from below the range of outgoing connections, which could take it before its server does.
pub(crate) fn free_port() -> u16 {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    let next = || (10_000 + (std::process::id() % 100 * 200 + TRIED.fetch_add(1, Ordering::Relaxed)) % 20_000) as u16;
    std::iter::repeat_with(next)
        .take(20_000)
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .expect("a free port")
}

/// Runs a command to its end, and gives what it printed.
pub(crate) fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{command:?} failed:\n{stdout}{stderr}");
    stdout.trim().to_owned()
}

pub(crate) fn is_root() -> bool {
    run(Command::new("id").arg("-u")) == "0"
}

/// A server's process. It ends when dropped.
pub(crate) struct Process(Child);

impl Process {
    /// Starts the command in `folder`, and waits until it `is_ready`.
    pub fn start(command: &mut Command, folder: &Path, is_ready: impl Fn() -> bool) -> Process {
        let log = folder.join("log");
        let file = File::create(&log).expect("a log file");
        command.current_dir(folder).stdin(Stdio::null()).stdout(file.try_clone().expect("a log file")).stderr(file);
        let mut process = Process(command.spawn().expect("the server is installed: scripts/test does that"));
        let start = Instant::now();
        while !is_ready() {
            let starting = matches!(process.0.try_wait(), Ok(None)) && start.elapsed() < Duration::from_secs(90);
            assert!(starting, "{command:?} did not start:\n{}", fs::read_to_string(&log).unwrap_or_default());
            thread::sleep(Duration::from_millis(20));
        }
        process
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // A failure to stop must not hide the test's own panic.
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub(crate) fn listens(port: u16) -> bool {
    TcpStream::connect(("127.0.0.1", port)).is_ok()
}

/// Makes `ca.pem`, and under it `server.pem` and `server.key` for 127.0.0.1.
pub(crate) fn issue_certificate(folder: &Path) {
    let request = |arguments: &str| {
        let common = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        run(Command::new("openssl").current_dir(folder).args(common.split(' ')).args(arguments.split(' ')));
    };
    request("-subj /CN=authority -keyout ca.key -out ca.pem");
    request(
        "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    );
}
