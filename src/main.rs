//! The `dayend` command: arguments in, adapters wired, views printed.

mod arguments;
mod commands;
mod demo;
mod desk;
mod exit;
mod out;
mod render;
mod terminal;

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;
use dayend_app::{App, Error};
use dayend_port::{Database, Stop};
use dayend_record::{Fault, Result};
use dayend_server::Client;
use signal_hook::consts::TERM_SIGNALS;

use crate::arguments::Arguments;
use crate::desk::Desk;
use crate::terminal::Terminal;

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let terminal = Terminal::new();
    let exit_code = start(arguments, &terminal).unwrap_or_else(|error| {
        terminal.print(&error.to_string());
        error.exit_code()
    });
    ExitCode::from(exit_code as u8)
}

fn start(arguments: Arguments, terminal: &Terminal) -> Result<i64, Error> {
    let Arguments { command, json, store, server } = arguments;
    let (store, server) = (store.filter(|url| !url.is_empty()), server.filter(|url| !url.is_empty()));
    // What is typed outranks what the environment says.
    let is_typed = |value: &Option<String>, variable| value.is_some() && *value != env::var(variable).ok();
    if command.works_here() && is_typed(&server, "DAYEND_SERVER") {
        let fault = Fault::definition("this command works here, and takes no --server");
        return Err(fault.hint("`dayend submit` gives a job to a server").into());
    }
    let is_for_server = !command.works_here()
        && !command.is_offline()
        && (is_typed(&server, "DAYEND_SERVER") || !is_typed(&store, "DAYEND_STORE"));
    let (token, ca) =
        (env::var("DAYEND_TOKEN").ok().filter(|it| !it.is_empty()), env::var_os("DAYEND_CA").map(PathBuf::from));
    let plain_http = env::var("DAYEND_PLAIN_HTTP").is_ok_and(|it| it == "true");
    let client = server.filter(|_| is_for_server).map(|url| Client::new(&url, token, ca.as_deref(), plain_http));
    let client = client.transpose()?;
    let actor = whoami::username().unwrap_or_else(|_| "unknown".to_owned());
    let app = App::local(env::current_dir()?, store, actor, Arc::new(connect), terminal);
    if command.heeds_signals() {
        heed_signals(&app.stop)?;
    }
    commands::carry_out(command, &Desk { app, client }, json)
}

/// The first signal stops the work at a checkpoint. A second Ctrl-C ends the process, which loses only the open chunk.
fn heed_signals(stop: &Stop) -> std::io::Result<()> {
    let is_impatient = Arc::default();
    signal_hook::flag::register_conditional_shutdown(
        signal_hook::consts::SIGINT,
        exit::STOPPED as i32,
        Arc::clone(&is_impatient),
    )?;
    signal_hook::flag::register(signal_hook::consts::SIGINT, is_impatient)?;
    TERM_SIGNALS.iter().try_for_each(|&signal| signal_hook::flag::register(signal, stop.0.clone()).map(drop))?;
    // A write past the file size limit should fail as a full disk does, not kill us.
    #[cfg(unix)]
    signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default())?;
    Ok(())
}

fn connect(url: &str) -> Result<Box<dyn Database>> {
    #[cfg(feature = "mysql")]
    if dayend_port::url::dialect_of(url) == Some(dayend_port::Dialect::Mysql) {
        return dayend_mysql::connect(url);
    }
    dayend_db::connect(url)
}
