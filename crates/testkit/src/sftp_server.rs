use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::server::{Process, free_port, is_root, listens, run};

/// An OpenSSH server of one test's own, which lets the current user in by key for SFTP alone. It stops when dropped.
pub struct Sftp {
    _process: Process,
    home: TempDir,
    pub port: u16,
}

impl Sftp {
    pub fn start() -> Sftp {
        Sftp::start_with("")
    }

    /// With more options for `sftp-server`.
    pub fn start_with(options: &str) -> Sftp {
        let (home, port) = (TempDir::with_prefix("dayend-sftp-").expect("a folder"), free_port());
        let path = home.path().display();
        fs::create_dir(home.path().join("files")).expect("a folder");
        if is_root() {
            fs::create_dir_all("/run/sshd").expect("the folder that sshd confines itself to");
        }
        for (file, kind) in [("host_ed25519", "ed25519"), ("host_ecdsa", "ecdsa"), ("user", "ed25519")] {
            run(Command::new("ssh-keygen").args(["-q", "-N", "", "-t", kind, "-f", file]).current_dir(home.path()));
        }
        let settings = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {path}/host_ed25519\nHostKey {path}/host_ecdsa\nPidFile none\n\
             AuthorizedKeysFile {path}/user.pub\nAuthenticationMethods publickey\nStrictModes no\nDisableForwarding \
             yes\n\
             Subsystem sftp internal-sftp\nForceCommand internal-sftp -d {path}/files {options}\n"
        );
        fs::write(home.path().join("settings"), settings).expect("a file");
        let mut command = Command::new("/usr/sbin/sshd");
        command.args(["-D", "-e", "-f", &format!("{path}/settings")]);
        Sftp { _process: Process::start(&mut command, home.path(), || listens(port)), home, port }
    }

    /// Names [`Sftp::folder`], with the user's key and the host's.
    pub fn url(&self) -> String {
        let (user, key) = (run(Command::new("id").arg("-un")), self.file("user"));
        format!(
            "sftp://{user}@127.0.0.1:{}/~/?key={}&host_key={}",
            self.port,
            key.display(),
            self.fingerprint("ed25519")
        )
    }

    /// Where a session starts.
    pub fn folder(&self) -> PathBuf {
        self.file("files")
    }

    /// One of the keys `user`, `host_ed25519` and `host_ecdsa`, or its `.pub`.
    pub fn file(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// Of the host key of this kind, as OpenSSH prints it.
    pub fn fingerprint(&self, kind: &str) -> String {
        let line = run(Command::new("ssh-keygen").arg("-lf").arg(self.file(&format!("host_{kind}.pub"))));
        line.split(' ').nth(1).expect("a fingerprint").to_owned()
    }
}
