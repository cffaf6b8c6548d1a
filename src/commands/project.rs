//! Looking a project over before it runs: `check`, `test` and `plan`.

use std::io::Write;

use dayend_app::operations::{CriticalPath, Plan};
use dayend_app::{App, Baseline, CaseState, Error, LogLevel};

use crate::desk::Desk;
use crate::out::Out;
use crate::render::{self, counted};
use crate::{arguments, exit};

pub fn check(app: &App, path: Option<&str>, out: &mut Out) -> Result<i64, Error> {
    let (findings, [jobs, routes]) = app.check(path)?;
    let checked = match routes {
        0 => counted(jobs, "job"),
        _ => format!("{} and {}", counted(jobs, "job"), counted(routes, "route")),
    };
    let (summary, exit_code) = match findings.mistakes.len() {
        0 => (format!("no mistakes in {checked}"), 0),
        count => (format!("{} in {checked}", counted(count, "mistake")), exit::WRONG),
    };
    for mistake in &findings.mistakes {
        match out.json {
            true => out.either(mistake, |_| String::new())?,
            false => app.reporter.line("", LogLevel::Info, &format!("{mistake}\n")),
        }
    }
    sum_up(app, &summary, out)?;
    if !out.json && exit_code == 0 && !findings.unverified.is_empty() {
        writeln!(out, "Only a run can verify:\n  {}", findings.unverified.join("\n  "))?;
    }
    Ok(exit_code)
}

pub fn test(app: &App, names: &[String], out: &mut Out) -> Result<i64, Error> {
    let mut states = Vec::new();
    for path in app.cases(names)? {
        let result = app.run_case(&path)?;
        out.either(&result, render::case_result)?;
        out.flush()?;
        states.push(result.state);
    }
    let count = |state| states.iter().filter(|it| **it == state).count();
    let [passed, failed, broken] = [CaseState::Passed, CaseState::Failed, CaseState::Broken].map(count);
    let with_mistakes = if broken > 0 { format!(", {broken} broken") } else { String::new() };
    sum_up(app, &format!("{passed} passed, {failed} failed{with_mistakes}"), out)?;
    Ok(match (broken, failed) {
        (0, 0) => 0,
        (0, _) => exit::FAILED,
        _ => exit::WRONG,
    })
}

/// With --json, standard output has only data.
fn sum_up(app: &App, summary: &str, out: &mut Out) -> std::io::Result<()> {
    match out.json {
        true => app.reporter.line("", LogLevel::Info, summary),
        false => writeln!(out, "{summary}")?,
    }
    Ok(())
}

pub fn plan(desk: &Desk, options: arguments::Plan, out: &mut Out) -> Result<i64, Error> {
    let arguments::Plan { job, from, to, critical_path, changes, against } = options;
    let warn = |warnings: &[String]| warnings.iter().for_each(|it| desk.app.reporter.line("", LogLevel::Warning, it));
    if critical_path {
        return Ok(out.list(&desk.ask(CriticalPath { job, from, to })?, render::critical_paths)?);
    }
    if !changes && against.is_none() {
        let planning = desk.ask(Plan { job, from, to })?;
        warn(&planning.warnings);
        return Ok(out.list(&planning.items, |slots| render::plan(slots, planning.period))?);
    }
    let ask_server = |plan: Plan| desk.ask(plan);
    let baseline = match (&against, &desk.client) {
        (Some(folder), _) => Baseline::Folder(folder),
        (None, Some(_)) => Baseline::Server(&ask_server),
        (None, None) => Baseline::Store,
    };
    let changes = desk.app.plan_changes(Plan { job, from, to }, baseline)?;
    warn(&changes.warnings);
    Ok(out.list(&changes.items, |_| render::plan_changes(&changes))?)
}
