//! Looking after a server: its workers, alerts, audit trail, project, store and accounts.

use std::io::IsTerminal;

use dayend_app::operations::*;
use dayend_app::{App, Error, LogLevel};
use dayend_record::{Fault, thousands};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde_json::json;

use crate::arguments::server::{Access, Alerts, Audit, AuditSearch, Project, Store, Token, User, Workers};
use crate::desk::Desk;
use crate::out::Out;
use crate::{exit, render};

pub fn workers(desk: &Desk, command: Option<Workers>, out: &mut Out) -> Result<i64, Error> {
    Ok(match command.unwrap_or(Workers::List) {
        Workers::List => out.list(&desk.ask(ListWorkers {})?, render::workers)?,
        Workers::Drain { worker } => out.done(&desk.ask(SetDraining { worker, draining: true })?)?,
        Workers::Undrain { worker } => out.done(&desk.ask(SetDraining { worker, draining: false })?)?,
    })
}

pub fn alerts(desk: &Desk, command: Option<Alerts>, out: &mut Out) -> Result<i64, Error> {
    match command.unwrap_or(Alerts::List { limit: None }) {
        Alerts::List { limit } => desk.list(limit, out, |limit, cursor| ListAlerts { limit, cursor }, render::alerts),
        Alerts::Test { channel } => Ok(out.done(&desk.ask(TestChannel { channel })?)?),
    }
}

pub fn audit(desk: &Desk, command: Option<Audit>, out: &mut Out) -> Result<i64, Error> {
    let (filter, limit, oldest_first) = match command {
        None => (AuditSearch::default(), None, false),
        Some(Audit::Search { filter, limit }) => (filter, limit, false),
        Some(Audit::Export(filter)) => (filter, None, true),
        Some(Audit::Verify { head }) => {
            let proof = desk.ask(VerifyAudit { head })?;
            out.either(&proof, |proof| match &proof.fault {
                Some(fault) => format!("the audit trail is broken: {fault}"),
                None => {
                    format!("all {} entries are as they were written\nhead: {}", thousands(proof.entries), proof.head)
                }
            })?;
            return Ok(if proof.fault.is_some() { exit::FAILED } else { 0 });
        }
    };
    out.json |= oldest_first;
    let start_of = |date: Date| TimeZone::system().to_timestamp(date.at(0, 0, 0, 0)).ok();
    let AuditSearch { text, run, job, actor, action, from, to } = filter;
    let (from, until) = (from.and_then(start_of), to.and_then(|to| start_of(to.tomorrow().ok()?)));
    let search = SearchAudit { run, job, actor, action, text, from, until, oldest_first, limit: None, cursor: None };
    desk.list(limit, out, |limit, cursor| SearchAudit { limit, cursor, ..search.clone() }, render::audit)
}

pub fn project(desk: &Desk, command: Project, out: &mut Out) -> Result<i64, Error> {
    Ok(match command {
        Project::Publish => {
            let version = desk.app.publish()?;
            out.either(&json!({"version": version}), |_| format!("version {version} is current")).map(|()| 0)?
        }
        Project::Versions => desk.list(None, out, |limit, cursor| ListVersions { limit, cursor }, render::versions)?,
        Project::Show { file, version } => out
            .either(&desk.ask(ShowFile { file, version })?, |file| render::printable(file.text.trim_end()))
            .map(|()| 0)?,
        Project::Rollback { version } => out.done(&desk.ask(RollBack { version })?)?,
    })
}

pub fn store(app: &App, command: Store, out: &mut Out) -> Result<i64, Error> {
    let (rows, then) = match command {
        Store::Backup { file } => (app.back_up(&file)?, format!("are in {}, which is itself a store", file.display())),
        Store::Unlock => {
            let count = app.unlock_accounts()?;
            out.either(&json!({"unlocked": count}), |_| format!("tokens and passwords that work again: {count}"))?;
            return Ok(0);
        }
        Store::Move { to } => (app.move_store(&to)?, "are moved; set DAYEND_STORE to that URL from now on".to_owned()),
    };
    Ok(out.either(&json!({"rows": rows}), |_| format!("{} rows {then}", thousands(rows))).map(|()| 0)?)
}

/// Never an argument, which other users of the machine could see.
fn read_secret(prompt: &str) -> Result<String, Fault> {
    if std::io::stdin().is_terminal() {
        return Ok(rpassword::prompt_password(format!("{prompt}: "))?);
    }
    Ok(std::io::stdin().lines().next().transpose()?.unwrap_or_default())
}

pub fn user(desk: &Desk, command: User, out: &mut Out) -> Result<i64, Error> {
    let done = match command {
        User::List => return Ok(out.list(&desk.ask(ListUsers {})?, render::users)?),
        User::Create { name, access: Access { role, groups, jobs } } => {
            if desk.ask(ListUsers {})?.iter().any(|user| user.name == name) {
                return Err(Fault::definition(format!("there is a user `{name}` already"))
                    .hint("`dayend user set` changes it")
                    .into());
            }
            desk.ask(SetUser {
                name,
                role: Some(role),
                jobs: Some(jobs),
                groups: Some(groups),
                password: Some(read_secret("Password")?),
            })?
        }
        User::Set { name, role, jobs, groups, password } => {
            let jobs = jobs.map(|jobs| if jobs == ["*"] { Vec::new() } else { jobs });
            desk.ask(SetUser {
                name,
                role,
                jobs,
                groups,
                password: password.then(|| read_secret("New password")).transpose()?,
            })?
        }
        User::Remove { name } => desk.ask(RemoveUser { name })?,
    };
    Ok(out.done(&done)?)
}

pub fn token(desk: &Desk, command: Token, out: &mut Out) -> Result<i64, Error> {
    Ok(match command {
        Token::List => out.list(&desk.ask(ListTokens {})?, render::tokens)?,
        Token::Create { name, access: Access { role, groups, jobs }, topics, expires } => {
            let issued = desk.ask(CreateToken { name, role, groups, jobs, topics, expires })?;
            let (role, expiry) = (role.word(), issued.about.expiry());
            let about = format!("It has the role {role}, expires {expiry}, and is shown only this once.");
            desk.app.reporter.line("", LogLevel::Info, &about);
            out.either(&issued, |issued| issued.token.clone()).map(|()| 0)?
        }
        Token::Revoke { name } => out.done(&desk.ask(RevokeToken { name })?)?,
    })
}

pub fn sign_in(desk: &Desk, name: Option<String>, out: &mut Out) -> Result<i64, Error> {
    let client =
        desk.client.as_ref().ok_or_else(|| Fault::definition("name the server with --server or DAYEND_SERVER"))?;
    let request = match name {
        Some(name) => SignIn { name: Some(name), password: Some(read_secret("Password")?), code: None },
        None => SignIn { code: Some(read_secret("Code")?.trim().to_owned()), ..SignIn::default() },
    };
    Ok(out.either(&client.sign_in(&request)?, |issued| issued.token.clone()).map(|()| 0)?)
}
