//! Moving questions and answers through a child's pipes, both at once so that neither can fill up and block the other.

use std::io::{self, ErrorKind, Read, Write};
use std::process::{ChildStdin, ChildStdout};
use std::sync::Arc;
use std::time::{Duration, Instant};

use dayend_command::{Exit, Launch, Process, Secrets};
use dayend_port::{MAX_RECORD_BYTES, Period, Stop};
use dayend_record::{Fault, FaultKind, Result, quote};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::ioctl_fionbio;

/// How often a silent child is checked for an exit, and the step for a stop.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
/// How long a child that has closed its output may take to exit.
const EXIT_WAIT: Duration = Duration::from_secs(2);
/// A write of up to this much reaches a pipe in one piece.
const ATOMIC_BYTES: usize = 4096;
/// JSON's escapes make a record longer.
const LONGEST_LINE: usize = 8 * MAX_RECORD_BYTES;
const FLUSH: &str = "flush standard output after each answer; if the program is only slow, raise `timeout`";

#[derive(Clone, Copy)]
pub enum Framing {
    Lines,
    /// Of this length.
    Fixed(usize),
}

/// One batch's records, as they are sent.
pub struct Questions<'q> {
    pub framing: Framing,
    pub bytes: &'q [u8],
    /// Each one's number in the step's input, for messages.
    pub records: &'q [u64],
}

impl Questions<'_> {
    /// What to write next. COBOL takes a short read for a short record, so fixed records enter the pipe whole.
    fn next_write(&self, sent: usize, answered: usize) -> &[u8] {
        let end = match self.framing {
            Framing::Lines => self.bytes.len(),
            Framing::Fixed(length) if length <= ATOMIC_BYTES => sent + ATOMIC_BYTES / length * length,
            Framing::Fixed(length) => (answered + 1) * length,
        };
        &self.bytes[sent..end.min(self.bytes.len())]
    }
}

pub struct Conversation {
    /// First, so that a dropped child is ended before its input closes, which it would take for a clean finish.
    process: Process,
    stdin: Option<ChildStdin>,
    stdout: ChildStdout,
    buffer: Vec<u8>,
    /// Output that is not yet a whole answer.
    received: Vec<u8>,
    answered: u64,
    name: String,
    timeout: Duration,
    stop: Stop,
    secrets: Secrets,
}

impl Conversation {
    pub fn start(
        launch: &Launch,
        timeout: Duration,
        stop: &Stop,
        secrets: &Secrets,
        log: Arc<dyn Fn(&str) + Send + Sync>,
    ) -> Result<Conversation> {
        stop.check()?;
        let (process, stdin, stdout) = Process::converse(launch, secrets, log)?;
        ioctl_fionbio(&stdin, true).and(ioctl_fionbio(&stdout, true)).map_err(io::Error::from)?;
        Ok(Conversation {
            process,
            stdin: Some(stdin),
            stdout,
            buffer: vec![0; 64 << 10],
            received: Vec::new(),
            answered: 0,
            name: secrets.mask_start(launch.arguments.join(" ").as_bytes(), 80),
            timeout,
            stop: stop.clone(),
            secrets: secrets.clone(),
        })
    }

    /// The sequence number of the next record: they count from 1 over the child's life.
    pub fn next_sequence(&self) -> u64 {
        self.answered + 1
    }

    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// Sends the questions, and hands `take` each answer with its index as it comes.
    pub fn exchange(
        &mut self,
        questions: &Questions,
        mut take: impl FnMut(usize, &[u8], &Secrets) -> Result<()>,
    ) -> Result<()> {
        let (mut sent, mut done, mut progress) = (0, 0, Instant::now());
        while let Some(record) = questions.records.get(done) {
            self.stop.check()?;
            let mut unsent = questions.next_write(sent, done);
            while let written @ 1.. = self.write(unsent)? {
                sent += written;
                unsent = questions.next_write(sent, done);
            }
            let searched = self.received.len();
            if !self.receive(!unsent.is_empty())? {
                let how = self.await_exit(EXIT_WAIT)?.map_or("closed its output".into(), |exit| exit.to_string());
                return Err(Fault::failed(format!("it {how} before it answered record {record}{}", self.partial())));
            }
            let mut used = 0;
            while let Some(record) = questions.records.get(done)
                && let Some(end) = self.answer_end(questions.framing, used, searched)
            {
                let answer = &self.received[used..end];
                take(done, answer, &self.secrets).map_err(|fault| fault.context(format!("record {record}")))?;
                (used, done) = (end, done + 1);
            }
            self.received.drain(..used);
            if used > 0 {
                progress = Instant::now();
            } else if progress.elapsed() > self.timeout {
                let message =
                    format!("no answer to record {record} came in {}{}", Period(self.timeout), self.partial());
                return Err(Fault::failed(message).hint(FLUSH));
            } else if self.received.len() > LONGEST_LINE {
                return Err(Fault::failed(format!("the answer to record {record} is over {} MiB", LONGEST_LINE >> 20)));
            }
        }
        self.answered += done as u64;
        if sent < questions.bytes.len() {
            return Err(Fault::failed("it answered records that it had not read"));
        }
        self.refuse_extra_output()
    }

    fn answer_end(&self, framing: Framing, start: usize, searched: usize) -> Option<usize> {
        match framing {
            Framing::Fixed(length) => Some(start + length).filter(|&end| end <= self.received.len()),
            Framing::Lines => {
                let from = start.max(searched);
                memchr::memchr(b'\n', &self.received[from..]).map(|at| from + at + 1)
            }
        }
    }

    /// Writes what the pipe has room for.
    fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        let Some(stdin) = self.stdin.as_mut().filter(|_| !bytes.is_empty()) else { return Ok(0) };
        match stdin.write(bytes) {
            Err(error) if must_wait(&error) => Ok(0),
            // The child's exit, or its silence, says more than this does.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {
                self.stdin = None;
                Ok(0)
            }
            written => Ok(written?),
        }
    }

    /// Waits a tick at most for output, or for room to write. Says whether more output can come.
    fn receive(&mut self, wants_to_write: bool) -> Result<bool> {
        let mut watched = vec![PollFd::new(&self.stdout, PollFlags::IN)];
        watched.extend(self.stdin.iter().filter(|_| wants_to_write).map(|stdin| PollFd::new(stdin, PollFlags::OUT)));
        // A grandchild can hold the pipe open after the child's death.
        let has_exited = poll(&mut watched, Some(&TICK)) == Ok(0) && self.process.exit()?.is_some();
        match self.stdout.read(&mut self.buffer) {
            Err(error) if must_wait(&error) => Ok(!has_exited),
            read => {
                let length = read?;
                self.received.extend_from_slice(&self.buffer[..length]);
                Ok(length > 0)
            }
        }
    }

    fn await_exit(&self, most: Duration) -> Result<Option<Exit>> {
        let start = Instant::now();
        while self.process.exit()?.is_none() && start.elapsed() < most {
            self.stop.sleep(Duration::from_millis(1))?;
        }
        self.stop.check()?;
        self.process.exit()
    }

    fn partial(&self) -> String {
        match self.received.len() {
            0 => String::new(),
            length => format!(", only {length} bytes of one: {}", show(&self.received, &self.secrets)),
        }
    }

    fn refuse_extra_output(&self) -> Result<()> {
        if self.received.is_empty() {
            return Ok(());
        }
        Err(Fault::failed(format!("it wrote more than its answers: {}", show(&self.received, &self.secrets)))
            .hint("write one answer for each record to standard output, and all else to standard error"))
    }

    pub fn finish(&mut self) -> Result<()> {
        self.stdin = None;
        let start = Instant::now();
        while start.elapsed() < self.timeout && self.receive(false)? {
            self.stop.check()?;
            self.refuse_extra_output()?;
        }
        match self.await_exit(self.timeout.saturating_sub(start.elapsed()))? {
            Some(Exit::Code(0)) => self.process.end().map(drop),
            Some(exit) => Err(Fault::failed(format!("it {exit} after its last record"))),
            None => Err(Fault::failed(format!("it was still running {} after its input ended", Period(self.timeout)))
                .hint("exit at the end of standard input")),
        }
    }

    /// Ends the child, and completes the fault with its name and its last words.
    pub fn abandon(&mut self, fault: Fault) -> Fault {
        let tail = match self.process.end() {
            Ok(_) if fault.kind == FaultKind::Stopped => return fault,
            Ok(tail) => tail,
            Err(survivors) => return survivors.context(self.secrets.mask(&fault.message)),
        };
        let mut message = format!("program `{}`: {}", self.name, self.secrets.mask(&fault.message));
        if !tail.is_empty() {
            message += &format!("\n  its last lines on standard error:\n    {}", tail.join("\n    "));
        }
        Fault { message, ..fault }
    }
}

fn must_wait(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

/// The start of a child's output, for a message.
pub fn show(bytes: &[u8], secrets: &Secrets) -> String {
    quote(secrets.mask_start(bytes, 400).trim_end_matches(['\n', '\r']))
}
