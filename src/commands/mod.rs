//! Each command: ask the app, and print the answer as text or as JSON.

mod admin;
mod demo;
mod follow;
mod manual;
mod messages;
mod project;
mod runs;
mod serve;
mod tasks;

use std::io::Write;

use dayend_app::operations::{Backfill, ListJobs, ListTopics, SetPaused, TraceKey};
use dayend_app::{Copied, CopyRequest, Error, RunRequest};
use serde_json::json;

use crate::arguments::{Command, JobAndParams, StepKeys};
use crate::desk::Desk;
use crate::out::Out;
use crate::{exit, render};

pub fn carry_out(command: Command, desk: &Desk, json: bool) -> Result<i64, Error> {
    let mut out = Out::new(json);
    let exit_code = answer(command, desk, &mut out)?;
    out.flush()?;
    Ok(exit_code)
}

fn answer(command: Command, desk: &Desk, out: &mut Out) -> Result<i64, Error> {
    let app = &desk.app;
    Ok(match command {
        Command::Demo { dir, serve, listen, plain_http } => {
            demo::demo(app, dir, serve.then_some(listen), plain_http, out)?
        }
        Command::Copy { source, dest, table, keys: StepKeys { copybook, set }, print_job, corrects, second_time } => {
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
        Command::Inspect { file, keys: StepKeys { copybook, set }, records } => {
            let found =
                app.inspect(&CopyRequest { source: file.clone(), copybook, set, ..CopyRequest::default() }, records)?;
            out.either(&render::inspection_data(&file, &found), |_| render::inspection(&file, &found))?;
            if found.fault.is_some() || found.bad_records > 0 { exit::WARNING } else { 0 }
        }
        Command::Check { path } => project::check(app, path.as_deref(), out)?,
        Command::Test { names } => project::test(app, &names, out)?,
        Command::Init { dir } => {
            out.either(&app.init(dir.as_deref())?, |it| render::initialized(it, &app.folder)).map(|()| 0)?
        }
        Command::Schema { kind } => out.either(&kind.schema(), |schema| format!("{schema:#}")).map(|()| 0)?,
        Command::Completions { shell } => manual::completions(shell, out)?,
        Command::Man { dir } => manual::man_pages(&dir, out)?,
        Command::Run(JobAndParams { job, params, date, again, corrects, second_time }) => {
            out.ran(app, &app.run(&RunRequest { job, params, date, again, choices: second_time.into(), corrects })?)?
        }
        Command::Submit { what, wait, priority } => follow::submit(desk, what, priority, wait, out)?,
        Command::Resume { run, second_time } => follow::resume(desk, run, second_time.into(), out)?,
        Command::Rerun { of, only, second_time } => follow::rerun(desk, of, only, second_time.into(), out)?,
        Command::Log { of, follow } => follow::log(desk, of, follow, out)?,
        Command::Runs { job, state, date, key, limit } => runs::list(desk, job, state, date, key, limit, out)?,
        Command::Show { run, report } => runs::show(desk, run, report, out)?,
        Command::Rejects { of, raw } => runs::rejects(desk, of, raw, out)?,
        Command::Stop { run } => runs::stop(desk, run, out)?,
        Command::Abandon { run } => runs::abandon(desk, run, out)?,
        Command::Hold(of) => runs::hold(desk, of, out)?,
        Command::Release { of, now } => runs::release(desk, of, now, out)?,
        Command::MarkOk(of) => runs::mark_ok(desk, of, out)?,
        Command::Adjust { run, priority, rate } => runs::adjust(desk, run, priority, rate, out)?,
        Command::Plan(options) => project::plan(desk, options, out)?,
        Command::Backfill { job, from, to, again } => {
            let filled = desk.ask(Backfill { job, from, to, again })?;
            out.list(&filled, render::backfilled)?;
            match filled.iter().any(|slot| slot.queued) {
                true => 0,
                false if filled.iter().all(|slot| slot.done) => exit::DONE_ALREADY,
                false => exit::BLOCKED,
            }
        }
        Command::Jobs => {
            desk.list(Some(u64::MAX), out, |limit, cursor| ListJobs { text: None, limit, cursor }, render::jobs)?
        }
        Command::Pause { job } => out.done(&desk.ask(SetPaused { job, paused: true })?)?,
        Command::Unpause { job } => out.done(&desk.ask(SetPaused { job, paused: false })?)?,
        Command::Tasks { command } => tasks::tasks(desk, command, out)?,
        Command::Trace { key } => out.either(&desk.ask(TraceKey { key })?, render::trail).map(|()| 0)?,
        Command::Serve(options) => serve::serve(app, options, out)?,
        Command::Worker { listen, node } => serve::worker(app, listen, node, out)?,
        Command::Execute { run, attempt, step, part } => app.execute(run, attempt, &step, part).map(|()| 0)?,
        Command::Workers { command } => admin::workers(desk, command, out)?,
        Command::Publish(what) => messages::publish(desk, what, out)?,
        Command::Messages { command } => messages::messages(desk, command, out)?,
        Command::Routes { command } => messages::routes(desk, command, out)?,
        Command::Topics => out.list(&desk.ask(ListTopics {})?, render::topics)?,
        Command::Xref(command) => messages::xref(desk, command, out)?,
        Command::Capture(command) => messages::capture(app, command, out)?,
        Command::Alerts { command } => admin::alerts(desk, command, out)?,
        Command::Audit { command } => admin::audit(desk, command, out)?,
        Command::Project(command) => admin::project(desk, command, out)?,
        Command::Store(command) => admin::store(app, command, out)?,
        Command::User(command) => admin::user(desk, command, out)?,
        Command::Token(command) => admin::token(desk, command, out)?,
        Command::SignIn { name } => admin::sign_in(desk, name, out)?,
    })
}
