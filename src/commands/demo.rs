//! `demo`, and with `--serve` a server on its project.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use dayend_app::operations::{ListMessages, ListRuns, ListTasks, SetUser};
use dayend_app::{App, Error, Membership, MessageState, Role, RunState};
use dayend_record::Fault;
use serde::Serialize;
use serde_json::json;

use super::serve::{Started, require_loopback, start};
use crate::demo;
use crate::out::Out;

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Serialize)]
struct Account {
    name: &'static str,
    role: Role,
    password: String,
}

/// `listen` is given if it is to serve.
pub fn demo(
    app: &App,
    folder: Option<PathBuf>,
    listen: Option<String>,
    plain_http: bool,
    out: &mut Out,
) -> Result<i64, Error> {
    let Some(listen) = listen else {
        let folder = demo::run(folder, out.json)?;
        return Ok(
            if out.json { out.either(&json!({"folder": folder}), |_| String::new()) } else { Ok(()) }.map(|()| 0)?
        );
    };
    if !plain_http {
        require_loopback(&listen).map_err(|fault| fault.hint("add --plain-http if you trust the network"))?;
    }
    // So that an address in use is found before a folder is filled.
    let unusable =
        |error| Fault::definition(format!("cannot listen on {listen}: {error}")).hint("name another with --listen");
    drop(std::net::TcpListener::bind(&listen).map_err(unusable)?);
    let folder = demo::prepare_to_serve(folder, out.json)?;
    let app = &app.in_project(&folder);
    let accounts = [account(app, "admin", Role::Admin)?, account(app, "clerk", Role::Viewer)?];
    let membership = Membership {
        name: "demo".to_owned(),
        serves: true,
        labels: Vec::new(),
        capacity: 8,
        grace: Duration::from_secs(5),
    };
    let Started { host, publisher, listening } = start(app, membership, Some(listen), None, out.json)?;
    let url = listening.as_ref().map(|listening| listening.url.as_str()).unwrap_or_default();
    std::thread::scope(|threads| {
        let working = threads.spawn(|| host.work(publisher));
        let greeted = await_sights(app).and_then(|()| greet(&folder, url, &accounts, out));
        let greeted = greeted.inspect_err(|_| app.stop.request());
        working.join().unwrap_or(Ok(()))?;
        greeted.map(|()| 0)
    })
}

/// No two demos share a password.
fn account(app: &App, name: &'static str, role: Role) -> Result<Account, Error> {
    let (password, groups) = (uuid::Uuid::new_v4().simple().to_string(), Some(vec!["sales-managers".to_owned()]));
    app.ask(SetUser {
        name: name.to_owned(),
        role: Some(role),
        groups,
        password: Some(password.clone()),
        ..SetUser::default()
    })?;
    Ok(Account { name, role, password })
}

/// Until the server has made of the messages what the greeting promises.
fn await_sights(app: &App) -> Result<(), Error> {
    let shipped = ListRuns { job: Some("quote".to_owned()), state: Some(RunState::Succeeded), ..ListRuns::default() };
    let suspended = ListMessages { state: Some(MessageState::Suspended), ..ListMessages::default() };
    let began = Instant::now();
    while app.ask(shipped.clone())?.items.is_empty()
        || app.ask(suspended.clone())?.items.is_empty()
        || app.ask(ListTasks::default())?.items.is_empty()
    {
        if began.elapsed() > PATIENCE {
            return Err(Fault::failed("the demo's quotes did not come about").hint("the log above says why").into());
        }
        app.stop.sleep(Duration::from_millis(100))?;
    }
    Ok(())
}

fn greet(folder: &Path, url: &str, accounts: &[Account], out: &mut Out) -> Result<(), Error> {
    let users =
        accounts.iter().map(|Account { name, role, password }| format!("  {name}  {password}  ({})\n", role.word()));
    out.either(&json!({"folder": folder, "url": url, "users": accounts}), |_| {
        format!(
            "\nOpen {url} and sign in. These passwords are shown only this once:\n{}\n\
             \x20 {url}/runs/2           the night's run has failed: read its rejects, raise `rejects.limit`, resume\n\
             \x20 {url}/tasks            a large quote waits for approval\n\
             \x20 {url}/messages         a request names the article VALVE8: make it VALVE-8, and resume\n\
             \x20 {url}/search?q=Q-1001  a quote, from its request to its invoice\n\n\
             Ctrl-C stops the server, and `dayend serve` in {} starts it again.",
            String::from_iter(users),
            folder.display()
        )
    })?;
    Ok(out.flush()?)
}
