use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use dayend_app::{Choices, RunState};
use jiff::civil::Date;

const EXIT_CODES: &str = "Exit codes:
   0  finished clean
   2  wrong usage or definition; nothing started
   4  finished, with rejects inside the limit or another warning
   8  failed; can be resumed
  10  already done; nothing was done again
  12  blocked until a person chooses; nothing was done
  16  stopped; can be resumed";

/// Loads and produces partner files exactly once, and runs a night's work as one job.
#[derive(Parser)]
#[command(name = "dayend", version, after_help = EXIT_CODES, max_term_width = 100)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Print data as JSON
    #[arg(long, global = true, help_heading = "Global options")]
    pub json: bool,
    /// Where runs are kept: sqlite:PATH or postgres://... [default: .dayend/ in the project]
    #[arg(
        long,
        global = true,
        env = "DAYEND_STORE",
        hide_env_values = true,
        value_name = "URL",
        help_heading = "Global options"
    )]
    pub store: Option<String>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write the example project, run it, and say what to try next
    Demo {
        /// An empty or new folder [default: dayend-demo]
        dir: Option<PathBuf>,
    },
    /// Copy records between files and databases, exactly once
    Copy {
        /// A file, a glob, or a database: postgres://..., mysql://... or sqlite:PATH
        source: String,
        /// A file, a database, or - to print JSON Lines and record nothing
        dest: String,
        /// The table to read or write [default: the source file's name]
        #[arg(long)]
        table: Option<String>,
        #[command(flatten)]
        settings: Settings,
        /// Print the same work as a job file, and run nothing
        #[arg(long)]
        print_job: bool,
        /// SOURCE holds the corrected rejects of this run
        #[arg(long, value_name = "RUN")]
        corrects: Option<i64>,
        #[command(flatten)]
        second_time: SecondTime,
    },
    /// Say what a file is: its format, layout, first records and first fault
    Inspect {
        file: String,
        #[command(flatten)]
        settings: Settings,
        /// How many records to show
        #[arg(long, default_value_t = 3, value_name = "N")]
        records: usize,
    },
    /// Report every mistake in the definitions, with no input and no connection
    Check {
        /// A job, or a project's folder [default: this project]
        path: Option<String>,
    },
    /// Run a job, or go on with its unfinished run
    Run {
        /// A name in the project, or a path
        job: String,
        #[arg(value_name = "NAME=VALUE", value_parser = name_and_value)]
        params: Vec<(String, String)>,
        /// The business date, or today. A date that is done already is not run again
        #[arg(long)]
        date: Option<String>,
        /// Run a date that is done already
        #[arg(long)]
        again: bool,
        /// The input holds the corrected rejects of this run; file controls are waived
        #[arg(long, value_name = "RUN")]
        corrects: Option<i64>,
        #[command(flatten)]
        second_time: SecondTime,
    },
    /// List runs, newest first
    Runs {
        /// Only this job's
        job: Option<String>,
        #[arg(long, value_parser = run_state())]
        state: Option<RunState>,
        /// Only this business date's
        #[arg(long)]
        date: Option<Date>,
        /// Only those with this business key
        #[arg(long)]
        key: Option<String>,
        /// The most to list [default: 50, or all with --json]
        #[arg(long, value_name = "N")]
        limit: Option<u64>,
    },
    /// Show a run's steps, with their states, times and counts
    Show { run: i64 },
    /// Print a run's log
    Log(RunAndStep),
    /// List a run's rejected records
    Rejects {
        #[command(flatten)]
        of: RunAndStep,
        /// Print the records' own bytes, as a file to correct
        #[arg(long, conflicts_with = "json")]
        raw: bool,
    },
    /// Stop a run at its next checkpoint
    Stop { run: i64 },
    /// Go on with an unfinished run, with the job's current definition
    Resume {
        run: i64,
        #[command(flatten)]
        second_time: SecondTime,
    },
    /// Give up an unfinished run. What it has written stays
    Abandon { run: i64 },
    /// Keep a step, or all of a run's steps, from starting
    Hold(RunAndStep),
    /// Undo a hold
    Release(RunAndStep),
    /// Count a step as succeeded, so that a resume goes on after it
    MarkOk(RunAndStep),
    /// Run a step again, and all that comes after it
    Rerun {
        #[command(flatten)]
        of: RunAndStep,
        #[command(flatten)]
        second_time: SecondTime,
    },
}

#[derive(Args)]
pub struct RunAndStep {
    pub run: i64,
    pub step: Option<String>,
}

#[derive(Args)]
pub struct Settings {
    /// The COBOL copybook of a mainframe file
    #[arg(long, value_name = "FILE")]
    pub copybook: Option<String>,
    /// Any key of the step, as in rejects.limit=10 or read.copybook.framing=rdw
    #[arg(long, value_name = "KEY=YAML")]
    pub set: Vec<String>,
}

#[derive(Args)]
pub struct SecondTime {
    /// Append content that was appended before. This is audited
    #[arg(long)]
    allow_duplicate: bool,
    /// Start a half-done load again. The table must be empty, or add --allow-duplicate
    #[arg(long)]
    from_start: bool,
}

impl From<SecondTime> for Choices {
    fn from(SecondTime { allow_duplicate, from_start }: SecondTime) -> Choices {
        Choices { allow_duplicate, from_start }
    }
}

impl Command {
    /// Any other command has nothing to finish, so a signal may simply end it.
    pub fn runs_steps(&self) -> bool {
        matches!(self, Command::Copy { .. } | Command::Run { .. } | Command::Resume { .. } | Command::Rerun { .. })
    }
}

fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .ok_or("a parameter is written NAME=VALUE")
}

fn run_state() -> impl TypedValueParser<Value = RunState> {
    PossibleValuesParser::new(RunState::WORDS).try_map(|word| RunState::from_word(&word).ok_or("unknown"))
}
