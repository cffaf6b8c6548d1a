//! Commands that give a run to the server and follow it: the connector for an outside scheduler.
//!
//! Each request has a name, so it can be sent again when no answer comes, and never starts a second copy.

use std::io::Write;
use std::time::{Duration, Instant};

use dayend_app::operations::{Action, Foresee, Leave, ReadLog, Rerun, Resume, ShowRun, StopRun, Submit};
use dayend_app::{Error, LogLevel, RunView};
use dayend_record::{Fault, FaultKind};
use dayend_server::Endpoint;

use crate::arguments::{JobAndParams, RunAndStep};
use crate::desk::Desk;
use crate::out::Out;
use crate::render;

const SHORTEST_POLL: Duration = Duration::from_millis(10);
const LONGEST_POLL: Duration = Duration::from_millis(500);
/// For a server that may only be restarting: before it has the run, and when the run is to stop.
const PATIENCE: Duration = Duration::from_secs(60);

fn request_name() -> Option<String> {
    Some(uuid::Uuid::new_v4().to_string())
}

/// Asks again while the server is away: for `patience` at most, and with `until_signal`, no longer than that.
fn insist<O: Endpoint + Clone>(
    desk: &Desk,
    operation: &O,
    patience: Duration,
    until_signal: bool,
) -> Result<O::Reply, Error> {
    let (began, mut has_said) = (Instant::now(), false);
    loop {
        match desk.ask(operation.clone()) {
            Err(Error::Fault(fault)) if began.elapsed() < patience && is_passing(&fault) => {
                if until_signal {
                    desk.app.stop.check()?;
                }
                if !std::mem::replace(&mut has_said, true) {
                    desk.app.reporter.line("", LogLevel::Warning, &format!("{}; trying again", fault.message));
                }
                std::thread::sleep(LONGEST_POLL);
            }
            answer => return answer,
        }
    }
}

fn patience_of(desk: &Desk) -> Duration {
    if desk.client.is_some() { PATIENCE } else { Duration::ZERO }
}

fn is_passing(fault: &Fault) -> bool {
    fault.kind == FaultKind::Transient || fault.kind == FaultKind::Failed && fault.message.starts_with("the store")
}

pub fn submit(desk: &Desk, what: JobAndParams, priority: Option<i64>, wait: bool, out: &mut Out) -> Result<i64, Error> {
    let JobAndParams { job, params: given, date, again, corrects, second_time } = what;
    let twice =
        given.iter().enumerate().find(|(index, (name, _))| given[..*index].iter().any(|(other, _)| other == name));
    if let Some((_, (name, _))) = twice {
        return Err(Fault::definition(format!("the parameter `{name}` is given twice")).into());
    }
    let variable = |name| std::env::var(name).ok();
    let request = Submit {
        job,
        params: given.into_iter().collect(),
        date,
        again,
        only_new: false,
        priority,
        corrects,
        leave: second_time.into(),
        folder: desk.client.as_ref().is_none_or(|client| client.is_local).then(|| desk.app.folder.clone()),
        request: request_name(),
        from_step: variable("DAYEND_RUN").and_then(|run| run.parse().ok()).zip(variable("DAYEND_STEP_TOKEN")),
    };
    if wait {
        return start_and_follow(desk, &request, out);
    }
    match insist(desk, &request, Duration::from_secs(2), true)? {
        view if view.message.is_some() => Ok(out.ran(&desk.app, &view)?),
        view => {
            let what =
                if view.extra { "submitted as an extra run, beside the one that is planned" } else { "submitted" };
            Ok(out.changed(&RunView { next: None, ..view }, what)?)
        }
    }
}

pub fn resume(desk: &Desk, run: i64, leave: Leave, out: &mut Out) -> Result<i64, Error> {
    start_and_follow(desk, &Resume { run, leave, definition: None, request: request_name() }, out)
}

/// Says first what becomes of each step, since the later ones are repeated too.
pub fn rerun(
    desk: &Desk,
    RunAndStep { run, step }: RunAndStep,
    only: bool,
    leave: Leave,
    out: &mut Out,
) -> Result<i64, Error> {
    match insist(desk, &Foresee { run, action: Action::Rerun, step: step.clone(), only }, patience_of(desk), true) {
        Ok(foresight) => {
            for (step, effect) in &foresight.steps {
                desk.app.reporter.line("", LogLevel::Info, &format!("{step} {effect}"));
            }
        }
        Err(Error::Fault(fault)) if is_passing(&fault) || fault.kind == FaultKind::Stopped => return Err(fault.into()),
        // The rerun is refused too, and says better why.
        Err(_) => {}
    }
    start_and_follow(desk, &Rerun { run, step, only, leave, definition: None, request: request_name() }, out)
}

fn start_and_follow<O: Endpoint<Reply = RunView> + Clone>(
    desk: &Desk,
    request: &O,
    out: &mut Out,
) -> Result<i64, Error> {
    // A signal does not end the asking: the request may have arrived, and then its run must be stopped.
    let view = insist(desk, request, patience_of(desk), false)?;
    if !view.served || view.message.is_some() && !view.attached {
        return Ok(out.ran(&desk.app, &view)?);
    }
    let (app, run) = (&desk.app, view.run);
    let how = if view.attached { "is under way already; following it" } else { "is with the server" };
    app.reporter.line("", LogLevel::Info, &format!("run {run} of {} {how}", view.job));
    let (mut read, mut poll, mut is_stopping) = (ReadLog { run, ..ReadLog::default() }, SHORTEST_POLL, false);
    loop {
        if app.stop.is_requested() && !std::mem::replace(&mut is_stopping, true) {
            let unstopped =
                |error: Error| Fault::failed(format!("run {run} could not be stopped, and may go on: {error}"));
            insist(desk, &StopRun { run }, PATIENCE, false).map_err(unstopped)?;
        }
        let page = match insist(desk, &read, if is_stopping { PATIENCE } else { Duration::MAX }, !is_stopping) {
            Err(Error::Fault(fault)) if fault.kind == FaultKind::Stopped && !is_stopping => continue,
            page => page?,
        };
        // Earlier attempts have had their say.
        for line in page.items.iter().filter(|line| view.attempt == 1 || line.at >= view.queued_at) {
            app.reporter.line(line.step.as_deref().unwrap_or_default(), line.level, &line.message);
        }
        read.after = Some(page.after);
        if !page.more && !page.live {
            let ended = insist(desk, &ShowRun { run }, Duration::MAX, true)?;
            if !ended.state.is_live() {
                return Ok(out.ran(app, &ended)?);
            }
        }
        poll = if page.items.is_empty() { (poll * 3 / 2).min(LONGEST_POLL) } else { SHORTEST_POLL };
        if !page.more {
            std::thread::sleep(poll);
        }
    }
}

pub fn log(desk: &Desk, RunAndStep { run, step }: RunAndStep, follow: bool, out: &mut Out) -> Result<i64, Error> {
    let mut read = ReadLog { run, step, after: None };
    loop {
        let page =
            insist(desk, &read, if follow && read.after.is_some() { Duration::MAX } else { Duration::ZERO }, true)?;
        page.items.iter().try_for_each(|line| out.either(line, render::log_line))?;
        read.after = Some(page.after);
        match (page.more, follow && page.live) {
            (true, _) => {}
            (false, true) => out.flush().map(|()| std::thread::sleep(LONGEST_POLL / 2))?,
            (false, false) => return Ok(0),
        }
    }
}
