//! Answers, as text or as JSON.

use std::io::{self, BufWriter, Write};

use dayend_app::operations::Done;
use dayend_app::{App, LogLevel, RunView, has_printed_records};
use dayend_record::Fault;
use serde::Serialize;

use crate::{exit, render};

/// Standard output. A reader that leaves early, as `head` does, changes no exit code.
pub struct Out {
    pub json: bool,
    stdout: BufWriter<io::Stdout>,
}

impl Write for Out {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stdout.write(bytes).or_else(|error| Out::forgive(error).map(|()| bytes.len()))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stdout.flush().or_else(Out::forgive)
    }
}

impl Out {
    pub fn new(json: bool) -> Out {
        Out { json, stdout: BufWriter::new(io::stdout()) }
    }

    /// A line of JSON for each, or one text for all. Gives the exit code.
    pub fn list<T: Serialize>(&mut self, items: &[T], text: impl FnOnce(&[T]) -> String) -> Result<i64, Fault> {
        match self.json {
            true => items.iter().try_for_each(|item| self.either(item, |_| String::new())).map(|()| 0),
            false => Ok(writeln!(self, "{}", text(items)).map(|()| 0)?),
        }
    }

    pub fn done(&mut self, done: &Done) -> Result<i64, Fault> {
        self.either(done, |done| render::printable(&done.message)).map(|()| 0)
    }

    fn forgive(error: io::Error) -> io::Result<()> {
        if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) }
    }

    pub fn either<T: Serialize>(&mut self, data: &T, text: impl FnOnce(&T) -> String) -> Result<(), Fault> {
        let line = if self.json { serde_json::to_string(data).map_err(io::Error::from)? } else { text(data) };
        let said = if has_printed_records() { writeln!(io::stderr(), "{line}") } else { writeln!(self, "{line}") };
        Ok(said.or_else(Out::forgive)?)
    }

    /// The answer to a command that drove a run, or would have.
    pub fn ran(&mut self, app: &App, view: &RunView) -> Result<i64, Fault> {
        if let Some(message) = &view.message {
            let level = if view.exit_code == Some(exit::BLOCKED) { LogLevel::Error } else { LogLevel::Warning };
            app.reporter.line("", level, &Fault { hint: view.hint.clone(), ..Fault::failed(message) }.to_string());
        }
        if self.json {
            view.next.iter().for_each(|next| app.reporter.line("", LogLevel::Info, &render::next_step(next)));
        }
        if self.json || view.message.is_none() {
            self.either(view, render::closing)?;
        }
        Ok(view.exit_code.unwrap_or(exit::BLOCKED))
    }

    pub fn changed(&mut self, view: &RunView, what: &str) -> Result<i64, Fault> {
        let next = view.next.as_ref().map(|next| format!("\n{}", render::next_step(next))).unwrap_or_default();
        self.either(view, |view| format!("run {} of {}: {what}{next}", view.run, view.job)).map(|()| 0)
    }
}
