use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::server::{Process, free_port, issue_certificate, listens};

const SERVER: &str = r#"
import pathlib, re, sys, time
from pyftpdlib import authorizers, handlers, servers

port, tls = int(sys.argv[1]), sys.argv[2]
here = pathlib.Path.cwd()

class Handler(handlers.FTPHandler if tls == "none" else handlers.TLS_FTPHandler):
    authorizer = authorizers.DummyAuthorizer()
    auth_failed_timeout = 0
    certfile, keyfile = str(here / "server.pem"), str(here / "server.key")
    tls_control_required = tls_data_required = True

    def handle(self):
        if tls == "implicit":
            self.secure_connection(self.ssl_context)
        else:
            super().handle()

    def handle_ssl_established(self):
        if tls == "implicit":
            super().handle()

    def on_file_sent(self, file):
        if file.endswith(".once"):
            pathlib.Path(file).unlink()

    def respond(self, reply, *rest, **named):
        offer = re.match(r"227 .*,(\d+),(\d+)\)", reply)
        if offer and (here / "announced").exists():
            # A connection that the proxy has yet to lead on is the last offer's, and must not be given this one.
            patience = time.monotonic() + 1
            while (here / "passive").exists() and time.monotonic() < patience:
                time.sleep(0.001)
            (here / "passive").write_text(str(int(offer[1]) * 256 + int(offer[2])))
            reply = "227 Passive (127,0,0,1,%d,%d)" % divmod(int((here / "announced").read_text()), 256)
        super().respond(reply, *rest, **named)

Handler.authorizer.add_user("partner", "s3cret/pw", str(here / "files"), perm="elradfmw")
servers.FTPServer(("127.0.0.1", port), Handler).serve_forever()
"#;

/// An FTP server of one test's own. It deletes a file named `*.once` when that is fetched, and stops when dropped.
pub struct Ftp {
    _process: Process,
    home: TempDir,
    pub port: u16,
    tls: &'static str,
}

impl Ftp {
    pub fn start() -> Ftp {
        Ftp::start_with("none")
    }

    /// An FTPS server, which refuses to work in the clear.
    pub fn start_tls(implicit: bool) -> Ftp {
        Ftp::start_with(if implicit { "implicit" } else { "explicit" })
    }

    fn start_with(tls: &'static str) -> Ftp {
        let (home, port) = (TempDir::with_prefix("dayend-ftp-").expect("a folder"), free_port());
        fs::create_dir(home.path().join("files")).expect("a folder");
        if tls != "none" {
            issue_certificate(home.path());
        }
        // Debian's own Python, since another on the path would not see its packages.
        let mut command = Command::new("/usr/bin/python3");
        let process =
            Process::start(command.args(["-c", SERVER, &port.to_string(), tls]), home.path(), || listens(port));
        Ftp { _process: process, home, port, tls }
    }

    /// Names [`Ftp::folder`], with credentials.
    pub fn url(&self) -> String {
        let address = format!("partner:s3cret%2Fpw@127.0.0.1:{}", self.port);
        match self.tls {
            "none" => format!("ftp://{address}/"),
            tls => format!("ftps://{address}/?tls={tls}&ca={}", self.home.path().join("ca.pem").display()),
        }
    }

    /// What the server serves.
    pub fn folder(&self) -> PathBuf {
        self.home.path().join("files")
    }

    /// Sends data connections to a proxy's port. The answer tells the proxy where the latest one belongs, once.
    pub fn announce_data_port(&self, port: u16) -> impl Fn() -> Option<u16> + Send + use<> {
        fs::write(self.home.path().join("announced"), port.to_string()).expect("a file");
        let passive = self.home.path().join("passive");
        move || {
            let port = fs::read_to_string(&passive).ok()?.parse().ok();
            fs::remove_file(&passive).ok().and(port)
        }
    }
}
