use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::{env, fmt};

use dayend_record::{Fault, Result};
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use crate::Secrets;
use crate::listen::Listener;
use crate::transcript::{Heard, Sink, Stream, Transcript};
use crate::tree::{TOKEN_VARIABLE, TREES_VARIABLE, Tree};

#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// The program, then its arguments. No shell sees them.
    pub arguments: Vec<String>,
    pub folder: PathBuf,
    /// Added to Dayend's own environment.
    pub env: Vec<(String, String)>,
    /// Marks the child and its descendants for [`end_tree`](crate::end_tree). No other running step may have the same.
    pub token: String,
}

impl Launch {
    pub fn shell(text: &str, folder: PathBuf, env: Vec<(String, String)>, token: String) -> Launch {
        Launch { arguments: ["/bin/sh", "-c", "--", text].map(String::from).into(), folder, env, token }
    }

    fn spawn(&self, mark: &str, stdin: Stdio) -> io::Result<Child> {
        let (program, arguments) = self.arguments.split_first().ok_or_else(|| io::Error::other("it has no name"))?;
        let folder = std::path::absolute(self.folder.join("."))?;
        // A step that runs Dayend must not lose sight of that Dayend's own steps.
        let trees = [&env::var(TREES_VARIABLE).unwrap_or_default(), &self.token, mark].join("\n");
        Command::new(if program.contains('/') { folder.join(program) } else { program.into() })
            .args(arguments)
            .current_dir(folder)
            .envs(self.env.iter().map(|(name, value)| (name, value)))
            .env(TOKEN_VARIABLE, &self.token)
            .env(TREES_VARIABLE, trees.trim_start_matches('\n'))
            .process_group(0)
            .stdin(stdin)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
    }

    fn has_nul(&self) -> bool {
        self.arguments.iter().chain(self.env.iter().map(|(_, value)| value)).any(|text| text.contains('\0'))
    }

    fn cannot_start(&self, error: &io::Error, secrets: &Secrets) -> Fault {
        let program = self.arguments.first().map_or("", String::as_str);
        let folder = self.folder.display();
        let is_here = self.folder.join(program).is_file();
        let (why, hint) = match error.kind() {
            _ if !self.folder.join(".").is_dir() => (format!("there is no folder {folder} to run it in"), None),
            ErrorKind::NotFound if is_here && program.contains('/') => (
                "its interpreter was not found".into(),
                Some("check its #! line, which must not end in a Windows line break".into()),
            ),
            ErrorKind::NotFound if is_here => ("it is not on the PATH".into(), Some(format!("write ./{program}"))),
            ErrorKind::NotFound if program.contains(' ') => (
                "there is no such program".into(),
                Some("give the program and each argument as items of a list, or use `shell`".into()),
            ),
            ErrorKind::NotFound if program.contains('/') => {
                (format!("there is no such file, seen from {folder}"), None)
            }
            ErrorKind::NotFound => ("it is not on the PATH".into(), None),
            ErrorKind::InvalidInput if self.has_nul() => {
                ("its arguments and variables cannot hold a NUL".into(), Some("pass that value in a file".into()))
            }
            ErrorKind::PermissionDenied => {
                ("it is not executable".into(), Some("use chmod +x, or name its interpreter before it".into()))
            }
            _ => (error.to_string(), None),
        };
        let fault = Fault::failed(secrets.mask(&format!("cannot start `{program}`: {why}")));
        Fault { hint: hint.map(|hint: String| secrets.mask(&hint)), ..fault }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    /// Dayend ended it on request.
    Stopped,
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Exit::Code(code) => write!(f, "exited with code {code}"),
            Exit::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Exit::Stopped => f.write_str("was stopped"),
        }
    }
}

/// A running child. Dropping it ends its tree.
pub struct Process {
    /// Not reaped until the very end, so that its number cannot pass to another process or group.
    child: Child,
    /// What this child's descendants are known by.
    mark: String,
    listener: Option<Listener>,
    is_settled: bool,
}

impl Process {
    /// Starts a child to talk with. Its standard error goes to `log`. Ending it spares others with the same token.
    pub fn converse(
        launch: &Launch,
        secrets: &Secrets,
        log: Arc<dyn Fn(&str) + Send + Sync>,
    ) -> Result<(Process, ChildStdin, ChildStdout)> {
        let mut process = Process::start(launch, uuid::Uuid::new_v4().to_string(), Stdio::piped(), secrets)?;
        let (stdin, stdout) = process.child.stdin.take().zip(process.child.stdout.take()).expect("both are piped");
        process.listen(secrets, Box::new(move |line| log(line)))?;
        Ok((process, stdin, stdout))
    }

    pub(crate) fn start(launch: &Launch, mark: String, stdin: Stdio, secrets: &Secrets) -> Result<Process> {
        let child = launch.spawn(&mark, stdin).map_err(|error| launch.cannot_start(&error, secrets))?;
        Ok(Process { child, mark, listener: None, is_settled: false })
    }

    pub(crate) fn listen(&mut self, secrets: &Secrets, sink: Sink) -> Result<()> {
        let out = self.child.stdout.take().map(|pipe| (Stream::Out, OwnedFd::from(pipe).into()));
        let err = self.child.stderr.take().map(|pipe| (Stream::Err, OwnedFd::from(pipe).into()));
        let pipes = out.into_iter().chain(err).collect();
        self.listener = Some(Listener::start(pipes, Transcript::new(secrets.clone(), sink))?);
        Ok(())
    }

    pub(crate) fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// How it ended, if it has.
    pub fn exit(&self) -> Result<Option<Exit>> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT | WaitIdOptions::NOHANG;
        let status = waitid(WaitId::Pid(self.pid()), options).map_err(io::Error::from)?;
        Ok(status
            .and_then(|status| status.exit_status().map(Exit::Code).or(status.terminating_signal().map(Exit::Signal))))
    }

    /// Ends the child and all its descendants, and gives the last lines that they logged.
    pub fn end(&mut self) -> Result<Vec<String>> {
        self.end_tree()?;
        Ok(self.leave().tail)
    }

    pub(crate) fn end_tree(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.is_settled, true) {
            Tree::new(&self.mark, Some(self.pid())).end(&|| !matches!(self.exit(), Ok(None)))?;
        }
        Ok(())
    }

    /// Stops listening, and leaves alone whatever still runs in the background.
    pub(crate) fn leave(&mut self) -> Heard {
        self.is_settled = true;
        self.listener.take().map(Listener::finish).unwrap_or_default()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.end_tree();
        self.leave();
        let _ = self.child.try_wait();
    }
}
