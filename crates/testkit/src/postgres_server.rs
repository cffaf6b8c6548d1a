use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::server::{free_port, is_root, run};

/// A PostgreSQL server of one test's own, at its default settings. It stops when dropped.
pub struct Postgres {
    folder: TempDir,
    pub port: u16,
}

impl Postgres {
    pub fn start() -> Postgres {
        Postgres::start_with_locales(&[])
    }

    /// Such as `de_DE`. They need not be installed, since they are compiled for this server alone.
    pub fn start_with_locales(locales: &[&str]) -> Postgres {
        let server = Postgres { folder: TempDir::with_prefix("dayend-pg-").expect("a folder"), port: free_port() };
        server.hand_over(server.folder.path());
        for locale in locales {
            fs::create_dir_all(server.locales()).expect("a folder");
            run(Command::new("localedef").args(["-f", "UTF-8", "-i", locale]).arg(server.locales().join(locale)));
        }
        let options = ["--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync"];
        run(server.tool("initdb").args(options));
        server.configure(&format!(
            "port = {}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = '{}'\ntimezone = 'UTC'",
            server.port,
            server.folder().display()
        ));
        server.control(&["start"]);
        server
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port)
    }

    /// Holds the socket, the log and `data/`.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn client(&self) -> postgres::Client {
        postgres::Client::connect(&self.url(), postgres::NoTls).expect("the server answers")
    }

    /// Adds lines to `postgresql.conf`. They hold from the next start.
    pub fn configure(&self, lines: &str) {
        let path = self.folder().join("data/postgresql.conf");
        let settings = fs::read_to_string(&path).expect("postgresql.conf");
        fs::write(path, format!("{settings}\n{lines}\n")).expect("postgresql.conf");
    }

    /// Stops the server as a crash would, and starts it again.
    pub fn crash_and_restart(&self) {
        self.control(&["restart", "--mode=immediate"]);
    }

    /// Makes a file or folder the server's own.
    pub fn hand_over(&self, path: &Path) {
        if is_root() {
            run(Command::new("chown").arg("postgres:").arg(path));
        }
    }

    /// The folder of `psql` and the server's programs. Debian keeps them off the path.
    pub fn programs() -> PathBuf {
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let on_path = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect::<Vec<_>>();
        let mut folders = on_path.into_iter().chain(versions.map(|version| version.path().join("bin")));
        folders.find(|folder| folder.join("initdb").exists()).expect("PostgreSQL is installed: scripts/test does that")
    }

    fn locales(&self) -> PathBuf {
        self.folder().join("locales")
    }

    fn control(&self, arguments: &[&str]) {
        run(self.tool("pg_ctl").args(arguments).arg("--wait").arg("--log").arg(self.folder().join("log")));
    }

    fn tool(&self, name: &str) -> Command {
        let program = Postgres::programs().join(name);
        // PostgreSQL refuses to run as root.
        let mut command = if is_root() {
            let mut command = Command::new("setpriv");
            command.args(["--reuid=postgres", "--regid=postgres", "--init-groups"]).arg(program);
            command
        } else {
            Command::new(program)
        };
        command.current_dir(self.folder()).env("PGDATA", self.folder().join("data"));
        command.envs(self.locales().exists().then(|| ("LOCPATH", self.locales())));
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // A failure to stop must not hide the test's own panic.
        let _ = self.tool("pg_ctl").args(["stop", "--mode=immediate", "--wait"]).output();
    }
}
