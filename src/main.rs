//! The `dayend` command: arguments in, adapters wired, views printed.

mod arguments;
mod commands;
mod console;
mod demo;
mod render;

use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;
use dayend_app::{App, Error};
use dayend_port::{Database, Stop};
use dayend_record::Result;
use signal_hook::consts::TERM_SIGNALS;

use crate::arguments::Arguments;
use crate::console::Console;

const EXIT_STOPPED: i32 = 16;

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let console = Console::new();
    let exit_code = start(arguments, &console).unwrap_or_else(|error| {
        console.print(&error.to_string());
        error.exit_code()
    });
    ExitCode::from(exit_code as u8)
}

fn start(arguments: Arguments, console: &Console) -> Result<i64, Error> {
    let stop = Stop::default();
    if arguments.command.runs_steps() {
        heed_signals(&stop)?;
    }
    let app = App {
        folder: std::env::current_dir()?,
        store: arguments.store.filter(|url| !url.is_empty()),
        actor: whoami::username().unwrap_or_else(|_| "unknown".to_owned()),
        connect: Arc::new(connect),
        reporter: console,
        stop,
    };
    commands::carry_out(arguments.command, &app, arguments.json)
}

/// The first signal stops the work at a checkpoint. A second Ctrl-C ends the process, which loses only the open chunk.
fn heed_signals(stop: &Stop) -> std::io::Result<()> {
    let is_impatient = Arc::default();
    signal_hook::flag::register_conditional_shutdown(
        signal_hook::consts::SIGINT,
        EXIT_STOPPED,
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
