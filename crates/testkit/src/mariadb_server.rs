use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use tempfile::TempDir;

use crate::server::{free_port, is_root, run};

/// A MariaDB server of one test's own. It stops when dropped.
///
/// Its defaults are the careless ones of many old installations: no strict mode, latin1, and a zone that is not UTC.
pub struct Mariadb {
    folder: TempDir,
    pub port: u16,
    options: Vec<String>,
    process: Mutex<Option<Child>>,
}

impl Mariadb {
    pub fn start() -> Mariadb {
        Mariadb::start_with(&[])
    }

    /// With more options for `mariadbd`.
    pub fn start_with(options: &[&str]) -> Mariadb {
        let server = Mariadb {
            folder: TempDir::with_prefix("dayend-mariadb-").expect("a folder"),
            port: free_port(),
            options: options.iter().map(|option| option.to_string()).collect(),
            process: Mutex::new(None),
        };
        run(server.tool("mariadb-install-db").args(["--auth-root-authentication-method=normal", "--skip-test-db"]));
        server.crash_and_restart();
        run(server.client().arg("--execute=create database dayend"));
        server
    }

    /// With a certificate for 127.0.0.1. `folder` gets its authority as `ca.pem`, and a stranger as `other.pem`.
    pub fn start_with_tls(folder: &Path) -> Mariadb {
        let signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
        for (name, more) in [("ca", ""), ("other", ""), ("server", signed)] {
            let request =
                format!("req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem {more}");
            run(Command::new("openssl").args(request.split_whitespace()).current_dir(folder));
        }
        let (certificate, key) = (folder.join("server.pem"), folder.join("server.key"));
        Mariadb::start_with(&[&path_option("ssl-cert", &certificate), &path_option("ssl-key", &key)])
    }

    /// Names an empty database, `dayend`.
    pub fn url(&self) -> String {
        format!("mysql://root@127.0.0.1:{}/dayend", self.port)
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.path().join("socket")
    }

    /// Runs statements as `root`, in UTC, and gives the rows that they print. Bytes come as `0xC1C2`.
    pub fn query(&self, sql: &str) -> Vec<Vec<Option<String>>> {
        // Only the XML output tells a null from the text NULL.
        let options = ["--database=dayend", "--xml", "--binary-as-hex", "--init-command=set time_zone = '+00:00'"];
        let printed = run(self.client().args(options).arg("--execute").arg(sql));
        let value = |field: &str| {
            let (attributes, rest) = field.split_once('>').expect("a whole tag");
            let text = rest.split_once("</field>").filter(|_| !attributes.ends_with('/'))?.0;
            let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&amp;", "&")];
            Some(entities.iter().fold(text.to_owned(), |text, (entity, plain)| text.replace(entity, plain)))
        };
        printed.split("<row>").skip(1).map(|row| row.split("<field ").skip(1).map(value).collect()).collect()
    }

    /// Stops the server as a crash would, and starts it again.
    pub fn crash_and_restart(&self) {
        self.kill();
        let log = self.folder.path().join("log");
        let mut command = self.tool("mariadbd");
        command.args(["--bind-address=127.0.0.1", &format!("--port={}", self.port)]);
        command.args([path_option("socket", &self.socket()), path_option("log-error", &log)]);
        command.args(["--sql-mode=", "--character-set-server=latin1", "--default-time-zone=-08:00"]);
        command.args(&self.options).stdout(Stdio::null()).stderr(Stdio::null());
        let mut process = self.process.lock().expect("no start has failed");
        let process = process.insert(command.spawn().expect("MariaDB is installed: scripts/test does that"));
        let start = Instant::now();
        while !self.client().arg("--execute=do 1").output().is_ok_and(|output| output.status.success()) {
            let starting = matches!(process.try_wait(), Ok(None)) && start.elapsed() < Duration::from_secs(60);
            assert!(starting, "MariaDB did not start:\n{}", fs::read_to_string(&log).unwrap_or_default());
            thread::sleep(Duration::from_millis(20));
        }
    }

    fn kill(&self) {
        if let Some(mut process) = self.process.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).take() {
            // A failure to stop must not hide the test's own panic.
            let _ = process.kill().and_then(|()| process.wait());
        }
    }

    fn client(&self) -> Command {
        let mut command = Command::new("mariadb");
        command.args(["--no-defaults", "--user=root", "--protocol=socket", "--default-character-set=utf8mb4"]);
        command.arg(path_option("socket", &self.socket())).env_remove("MYSQL_PWD");
        command
    }

    fn tool(&self, name: &str) -> Command {
        let mut command = Command::new(name);
        // Debian keeps the server off an ordinary user's path.
        command.env("PATH", format!("{}:/usr/sbin", env::var("PATH").unwrap_or_default()));
        command.arg("--no-defaults").arg(path_option("datadir", &self.folder.path().join("data")));
        // A starting server deletes the temporary tables that it finds, other servers' included.
        command.arg(path_option("tmpdir", self.folder.path()));
        command.arg("--skip-name-resolve").args(is_root().then_some("--user=root"));
        command
    }
}

fn path_option(name: &str, path: &Path) -> String {
    format!("--{name}={}", path.display())
}

impl Drop for Mariadb {
    fn drop(&mut self) {
        self.kill();
    }
}
