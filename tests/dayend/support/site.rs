//! A folder in which a test runs Dayend.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

pub const DAYEND: &str = env!("CARGO_BIN_EXE_dayend");

/// A project, so that its store is its own.
pub struct Site {
    folder: TempDir,
    env: Mutex<Vec<(String, String)>>,
}

/// A command that has ended.
#[derive(Debug)]
pub struct Ran {
    /// `None` if it was killed.
    pub code: Option<i32>,
    pub bytes: Vec<u8>,
    pub out: String,
    pub err: String,
}

pub struct Running {
    child: Child,
    outputs: [NamedTempFile; 2],
}

impl Site {
    pub fn new() -> Site {
        let site = Site { folder: TempDir::with_prefix("dayend-test-").unwrap(), env: Mutex::default() };
        site.write("dayend.yaml", "connections: {db: \"${env.DB_URL}\"}\n");
        site
    }

    /// A copy of one of the example projects.
    pub fn example(name: &str) -> Site {
        let site = Site::new();
        let from = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(name).join(".");
        assert!(Command::new("cp").arg("-r").arg(from).arg(site.path("")).status().unwrap().success());
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Site {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn job(&self, name: &str, text: &str) -> &Site {
        self.write(&format!("jobs/{name}.yaml"), text)
    }

    /// Empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap_or_default()).into_owned()
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// The names in a folder, hidden ones too, in order.
    pub fn list(&self, name: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(name)).into_iter().flatten().flatten();
        let mut names: Vec<String> = entries.map(|entry| entry.file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn set_env(&self, name: &str, value: &str) -> &Site {
        self.env.lock().unwrap().push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn delete_store(&self) {
        let _ = fs::remove_dir_all(self.path(".dayend"));
    }

    /// Starts a shell command in which `dayend` is the binary under test.
    pub fn start_shell(&self, line: &str) -> Running {
        let outputs = [NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap()];
        let path = format!("{}:{}", Path::new(DAYEND).parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut command = Command::new("sh");
        command
            .args(["-c", line])
            .current_dir(self.path(""))
            .env_clear()
            .env("PATH", path)
            .env("HOME", self.path("home"));
        command.envs(self.env.lock().unwrap().iter().cloned()).stdin(Stdio::null());
        command.stdout(File::create(&outputs[0]).unwrap()).stderr(File::create(&outputs[1]).unwrap());
        Running { child: command.spawn().unwrap(), outputs }
    }

    pub fn shell(&self, line: &str) -> Ran {
        self.start_shell(line).wait()
    }

    /// `arguments` are as they would be typed.
    pub fn start(&self, arguments: &str) -> Running {
        self.start_shell(&format!("exec dayend {arguments}"))
    }

    /// Runs Dayend, and asserts its exit code.
    #[track_caller]
    pub fn dayend(&self, arguments: &str, code: i32) -> Ran {
        self.start(arguments).wait().exits(code)
    }

    /// Kills Dayend as it enters its nth sync: of `file` on any thread, or with none, of anything on the main thread.
    pub fn kill_at_sync(&self, nth: usize, file: Option<&str>, arguments: &str) -> Ran {
        let only = file.map(|file| format!("-f -P {}", self.path(file).display())).unwrap_or_default();
        self.kill_at_call("fsync,fdatasync", nth, &only, arguments)
    }

    pub fn kill_at_call(&self, calls: &str, nth: usize, options: &str, arguments: &str) -> Ran {
        self.shell(&format!(
            "exec strace -o /dev/null {options} -e trace={calls} -e \
            inject={calls}:signal=KILL:when={nth} dayend {arguments}"
        ))
    }

    /// Runs the command again and again, killing it at random instants, until one gets to its end.
    /// Gives that one, and the number of kills.
    pub fn kill_at_random(
        &self,
        seed: u64,
        arguments: &str,
        mut between: impl FnMut(&mut fastrand::Rng),
    ) -> (Ran, usize) {
        let mut random = fastrand::Rng::with_seed(seed);
        for kills in 0.. {
            let running = self.start(arguments);
            // The window grows, so that a slow machine gets through too.
            std::thread::sleep(Duration::from_millis(random.u64(0..40 + 12 * kills as u64)));
            match running.kill() {
                Ran { code: None, .. } => between(&mut random),
                ran => return (ran, kills),
            }
        }
        unreachable!()
    }

    pub fn show(&self, run: u32) -> Value {
        self.dayend(&format!("show {run} --json"), 0).json()
    }

    /// Empty until the run exists.
    pub fn state_of(&self, run: u32, step: &str) -> String {
        let shown = self.start(&format!("show {run} --json")).wait();
        let steps = serde_json::from_str::<Value>(&shown.out).unwrap_or_default()["steps"].take();
        steps
            .as_array()
            .into_iter()
            .flatten()
            .find(|it| it["name"] == step)
            .and_then(|it| it["state"].as_str())
            .unwrap_or_default()
            .to_owned()
    }

    /// Each as `RECORD FIELD`.
    pub fn rejects(&self, run: u32) -> Vec<String> {
        let lines = self.dayend(&format!("rejects {run} --json"), 0).json_lines();
        lines.iter().map(|it| format!("{} {}", it["record"], it["field"].as_str().unwrap_or("-"))).collect()
    }
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Standard output and standard error, so far.
    pub fn printed(&self) -> (String, String) {
        self.outputs.each_ref().map(|file| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()).into()
    }

    pub fn signal(&self, name: &str) -> &Running {
        dayend_testkit::signal(self.pid(), name);
        self
    }

    pub fn freeze(&self) {
        dayend_testkit::freeze(self.pid());
    }

    pub fn thaw(&self) {
        dayend_testkit::thaw(self.pid());
    }

    pub fn kill(mut self) -> Ran {
        self.child.kill().unwrap();
        self.wait()
    }

    pub fn wait(mut self) -> Ran {
        let mut status = None;
        super::wait_until("dayend ends", || {
            status = self.child.try_wait().unwrap();
            status.is_some()
        });
        let [bytes, err] = [0, 1].map(|stream| fs::read(&self.outputs[stream]).unwrap());
        let (out, err) = (String::from_utf8_lossy(&bytes).into_owned(), String::from_utf8_lossy(&err).into_owned());
        assert!(!err.contains("panicked"), "{err}");
        Ran { code: status.unwrap().code(), bytes, out, err }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Ran {
        assert_eq!(self.code, Some(code), "\n{}{}", self.err, self.out);
        self
    }

    /// Asserts that each of these stands somewhere in what it printed.
    #[track_caller]
    pub fn says(self, words: &[&str]) -> Ran {
        for word in words {
            assert!(self.err.contains(word) || self.out.contains(word), "no `{word}` in:\n{}{}", self.err, self.out);
        }
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    pub fn json_lines(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The first step's read, written, filtered and rejected.
    #[track_caller]
    pub fn counts(&self) -> [u64; 4] {
        let run = self.json();
        ["read", "written", "filtered", "rejected"].map(|count| run["steps"][0][count].as_u64().unwrap())
    }

    /// Each as `NAME STATE`.
    #[track_caller]
    pub fn states(&self) -> Vec<String> {
        let run = self.json();
        run["steps"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| format!("{} {}", it["name"].as_str().unwrap(), it["state"].as_str().unwrap()))
            .collect()
    }
}
