//! Each command: ask the app, and print the answer as text or as JSON.

use std::io::{self, BufWriter, Write};

use dayend_app::{App, Copied, CopyRequest, Error, LogLevel, RunFilter, RunRequest, RunView};
use dayend_record::Fault;
use serde::Serialize;
use serde_json::json;

use crate::arguments::{Command, RunAndStep, Settings};
use crate::{demo, render};

const EXIT_MISTAKES: i64 = 2;
const EXIT_FAULTY_FILE: i64 = 4;
const EXIT_STILL_RUNNING: i64 = 12;

/// Standard output. A reader that leaves early, as `head` does, changes no exit code.
struct Out {
    json: bool,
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
    fn forgive(error: io::Error) -> io::Result<()> {
        if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) }
    }

    fn either<T: Serialize>(&mut self, data: &T, text: impl FnOnce(&T) -> String) -> Result<(), Fault> {
        let line = if self.json { serde_json::to_string(data).map_err(io::Error::from)? } else { text(data) };
        Ok(writeln!(self, "{line}")?)
    }

    /// The answer to a command that drove a run, or would have.
    fn ran(&mut self, app: &App, view: &RunView) -> Result<i64, Fault> {
        if let Some(message) = &view.message {
            let level = if view.exit_code == Some(EXIT_STILL_RUNNING) { LogLevel::Error } else { LogLevel::Warning };
            app.reporter.line("", level, &Fault { hint: view.hint.clone(), ..Fault::failed(message) }.to_string());
        }
        if self.json {
            view.next.iter().for_each(|next| app.reporter.line("", LogLevel::Info, &render::next_step(next)));
        }
        if self.json || view.message.is_none() {
            self.either(view, render::closing)?;
        }
        Ok(view.exit_code.unwrap_or(EXIT_STILL_RUNNING))
    }

    fn changed(&mut self, view: &RunView, what: &str) -> Result<i64, Fault> {
        let next = view.next.as_ref().map(|next| format!("\n{}", render::next_step(next))).unwrap_or_default();
        self.either(view, |view| format!("run {} of {}: {what}{next}", view.run, view.job)).map(|()| 0)
    }
}

pub fn carry_out(command: Command, app: &App, json: bool) -> Result<i64, Error> {
    let mut out = Out { json, stdout: BufWriter::new(io::stdout()) };
    let exit_code = answer(command, app, &mut out)?;
    out.flush()?;
    Ok(exit_code)
}

fn answer(command: Command, app: &App, out: &mut Out) -> Result<i64, Error> {
    let whole_or = |step: &Option<String>| step.clone().unwrap_or_else(|| "every step".to_owned());
    Ok(match command {
        Command::Demo { dir } => {
            let folder = demo::run(dir, out.json)?;
            if out.json { out.either(&json!({"folder": folder}), |_| String::new()) } else { Ok(()) }.map(|()| 0)?
        }
        Command::Copy {
            source,
            dest,
            table,
            settings: Settings { copybook, set },
            print_job,
            corrects,
            second_time,
        } => {
            let request = CopyRequest { source, dest, table, copybook, set, choices: second_time.into(), corrects };
            if print_job {
                let job = app.job_for(&request)?;
                return Ok(out.either(&json!({"job": job}), |_| job.trim_end().to_owned()).map(|()| 0)?);
            }
            match app.copy(&request)? {
                Copied::Run(view) => out.ran(app, &view)?,
                Copied::Printed(exit_code) => exit_code,
            }
        }
        Command::Inspect { file, settings: Settings { copybook, set }, records } => {
            let found =
                app.inspect(&CopyRequest { source: file.clone(), copybook, set, ..CopyRequest::default() }, records)?;
            out.either(&render::inspection_data(&file, &found), |_| render::inspection(&file, &found))?;
            if found.fault.is_some() || found.bad_records > 0 { EXIT_FAULTY_FILE } else { 0 }
        }
        Command::Check { path } => check(app, path.as_deref(), out)?,
        Command::Run { job, params, date, again, corrects, second_time } => {
            out.ran(app, &app.run(&RunRequest { job, params, date, again, choices: second_time.into(), corrects })?)?
        }
        Command::Resume { run, second_time } => out.ran(app, &app.resume(run, second_time.into())?)?,
        Command::Rerun { of, second_time } => {
            out.ran(app, &app.rerun(of.run, of.step.as_deref(), second_time.into())?)?
        }
        Command::Runs { job, state, date, key, limit } => {
            let limit = limit.or((!out.json).then_some(50));
            let runs = app.runs(&RunFilter {
                job,
                state,
                business_date: date,
                business_key: key,
                limit,
                ..RunFilter::default()
            })?;
            if out.json {
                runs.iter().try_for_each(|run| out.either(run, |_| String::new()))
            } else {
                out.either(&runs, |runs| render::runs(runs))
            }
            .map(|()| 0)?
        }
        Command::Show { run } => out.either(&app.show(run)?, render::run).map(|()| 0)?,
        Command::Log(RunAndStep { run, step }) => {
            app.log(run, step.as_deref(), &mut |line| out.either(&line, render::log_line)).map(|()| 0)?
        }
        Command::Rejects { of, raw: true } => app.raw_rejects(of.run, of.step.as_deref(), out).map(|()| 0)?,
        Command::Rejects { of, raw: false } => {
            app.rejects(of.run, of.step.as_deref(), &mut |reject| out.either(&reject, render::reject)).map(|()| 0)?
        }
        Command::Stop { run } => {
            let view = app.stop(run)?;
            out.changed(
                &view,
                if view.exit_code.is_none() && !view.state.can_resume() {
                    "asked to stop, and still running"
                } else {
                    view.state.word()
                },
            )?
        }
        Command::Abandon { run } => {
            let (view, left) = app.abandon(run)?;
            out.changed(
                &RunView { next: None, ..view },
                &format!("abandoned; {left} records of its half-done loads stay written"),
            )?
        }
        Command::Hold(RunAndStep { run, step }) => {
            out.changed(&app.set_held(run, step.as_deref(), true)?, &format!("{} is held", whole_or(&step)))?
        }
        Command::Release(RunAndStep { run, step }) => {
            out.changed(&app.set_held(run, step.as_deref(), false)?, &format!("{} is released", whole_or(&step)))?
        }
        Command::MarkOk(RunAndStep { run, step }) => out.changed(&app.mark_ok(run, step.as_deref())?, "marked ok")?,
    })
}

fn check(app: &App, path: Option<&str>, out: &mut Out) -> Result<i64, Error> {
    let (findings, jobs) = app.check(path)?;
    let plural = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let (summary, exit_code) = match findings.mistakes.len() {
        0 => (format!("no mistakes in {}", plural(jobs, "job")), 0),
        count => (format!("{} in {}", plural(count, "mistake"), plural(jobs, "job")), EXIT_MISTAKES),
    };
    if out.json {
        findings.mistakes.iter().try_for_each(|mistake| out.either(mistake, |_| String::new()))?;
        app.reporter.line("", LogLevel::Info, &summary);
        return Ok(exit_code);
    }
    findings.mistakes.iter().for_each(|mistake| app.reporter.line("", LogLevel::Info, &format!("{mistake}\n")));
    writeln!(out, "{summary}")?;
    if exit_code == 0 && !findings.unverified.is_empty() {
        writeln!(out, "Only a run can verify:\n  {}", findings.unverified.join("\n  "))?;
    }
    Ok(exit_code)
}
