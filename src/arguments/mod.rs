mod jobs;
pub mod messages;
pub mod server;
pub mod tasks;

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Parser, Subcommand};
use dayend_app::{FileKind, RunState};
use jiff::civil::Date;

pub use self::jobs::{JobAndParams, Plan, RunAndStep, SecondTime, StepKeys};

/// Loads and produces partner files exactly once, and schedules that work by business calendar.
#[derive(Parser)]
#[command(name = "dayend", version, after_help = crate::exit::HELP, max_term_width = 100)]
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
    /// Give the command to this server, with the token in DAYEND_TOKEN
    #[arg(long, global = true, env = "DAYEND_SERVER", value_name = "URL", help_heading = "Global options")]
    pub server: Option<String>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write the example project, run it, and say what to try next
    Demo {
        /// An empty or new folder [default: dayend-demo]
        dir: Option<PathBuf>,
        /// Also start the server on it, with a failed run, a suspended message and an open task to look at
        #[arg(long)]
        serve: bool,
        /// Where that server listens
        #[arg(long, requires = "serve", default_value = "127.0.0.1:7070", value_name = "ADDR")]
        listen: String,
        /// Allow an address off loopback, although passwords then cross the network in the clear
        #[arg(long, requires = "serve")]
        plain_http: bool,
    },
    /// Start a project, or bring an existing one's editor schemas up to date
    Init {
        /// No file of yours in it is changed [default: this project, or else this folder]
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
        keys: StepKeys,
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
        keys: StepKeys,
        /// How many records to show
        #[arg(long, default_value_t = 3, value_name = "N")]
        records: usize,
    },
    /// Report every mistake in the definitions, with no input and no connection
    Check {
        /// A job, or a project's folder [default: this project]
        path: Option<String>,
    },
    /// Run the project's cases in tests/, with no target, store or connection
    Test {
        /// A case's name or its file [default: all]
        #[arg(value_name = "NAME")]
        names: Vec<String>,
    },
    /// Run a job, or go on with its unfinished run
    Run(JobAndParams),
    /// Ask the server to run a job, or to go on with its unfinished run
    Submit {
        #[command(flatten)]
        what: JobAndParams,
        /// Follow its log, stop it on a signal, and exit with its code
        #[arg(long)]
        wait: bool,
        /// Higher goes first [default: the job's]
        #[arg(long, allow_hyphen_values = true, value_name = "N")]
        priority: Option<i64>,
    },
    /// Say what would run when, or what a change moves. Nothing is started
    Plan(Plan),
    /// Queue a job's runs for past business dates
    Backfill {
        job: String,
        /// The first business date
        #[arg(long, value_name = "DATE")]
        from: Date,
        /// The last
        #[arg(long, value_name = "DATE")]
        to: Date,
        /// Also the dates that are done already
        #[arg(long)]
        again: bool,
    },
    /// List the server's jobs, and when each runs next
    Jobs,
    /// Keep a job's runs in the queue
    Pause { job: String },
    /// Undo a pause
    Unpause { job: String },
    /// List runs, newest first
    Runs {
        /// Only this job's
        job: Option<String>,
        /// Only those in this state
        #[arg(long, value_parser = one_of(RunState::WORDS.iter().copied(), RunState::from_word))]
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
    /// Show a run's steps, with their states, times and counts, and why it waits
    Show {
        run: i64,
        /// Write an incident report, in Markdown
        #[arg(long)]
        report: bool,
    },
    /// Print a run's log
    Log {
        #[command(flatten)]
        of: RunAndStep,
        /// Go on printing until the run is over
        #[arg(long, short)]
        follow: bool,
    },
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
    Release {
        #[command(flatten)]
        of: RunAndStep,
        /// Also start it without waiting for other jobs, earlier dates, its window, a pause or its time a day
        #[arg(long)]
        now: bool,
    },
    /// Change an unfinished run's priority, or the rate of its loads
    #[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
    Adjust {
        run: i64,
        /// Higher goes first
        #[arg(long, group = "change", allow_hyphen_values = true, value_name = "N")]
        priority: Option<i64>,
        /// Records a second; 0 goes back to the job's own
        #[arg(long, group = "change", value_name = "N")]
        rate: Option<u32>,
    },
    /// Count a step as succeeded, so that a resume goes on after it
    MarkOk(RunAndStep),
    /// Run a step again, and all that comes after it
    Rerun {
        #[command(flatten)]
        of: RunAndStep,
        /// Just this step; those after it that are done stay done
        #[arg(long, requires = "step")]
        only: bool,
        #[command(flatten)]
        second_time: SecondTime,
    },
    /// List and answer the tasks that workflows give to people
    Tasks {
        #[command(subcommand)]
        command: Option<tasks::Tasks>,
    },
    /// Follow a business key across runs, messages and tasks
    Trace { key: String },
    /// Run the scheduler, a worker and the API
    Serve(server::Serve),
    /// Run a worker alone
    Worker {
        /// Answer /healthz here
        #[arg(long, value_name = "ADDR")]
        listen: Option<String>,
        #[command(flatten)]
        node: server::Node,
    },
    /// List the servers and workers, or drain one
    Workers {
        #[command(subcommand)]
        command: Option<server::Workers>,
    },
    /// Publish a message on a topic
    Publish(messages::Publish),
    /// List, show, edit, resume and discard messages
    Messages {
        #[command(subcommand)]
        command: Option<messages::Messages>,
    },
    /// List, pause, try and replay routes and subscriptions
    Routes {
        #[command(subcommand)]
        command: Option<messages::Routes>,
    },
    /// List the topics of the messages that are kept
    Topics,
    /// Record and look up cross-references between systems' keys
    #[command(subcommand)]
    Xref(messages::Xref),
    /// Manage the triggers that capture a table's changes for a route
    #[command(subcommand)]
    Capture(messages::Capture),
    /// List alerts, or test a channel
    Alerts {
        #[command(subcommand)]
        command: Option<server::Alerts>,
    },
    /// Search, export or verify the audit trail
    Audit {
        #[command(subcommand)]
        command: Option<server::Audit>,
    },
    /// Publish the project to the store, and see or roll back its versions
    #[command(subcommand)]
    Project(server::Project),
    /// Back up the store, or move it to PostgreSQL
    #[command(subcommand)]
    Store(server::Store),
    /// Look after the people who may sign in
    #[command(subcommand)]
    User(server::User),
    /// Look after the tokens with which programs call the server
    #[command(subcommand)]
    Token(server::Token),
    /// Print a token for twelve hours. The password, or with no name the first start's code, is asked for
    SignIn { name: Option<String> },
    /// Print the JSON Schema of one kind of file in a project
    Schema {
        #[arg(value_parser = one_of(FileKind::ALL.map(FileKind::name), FileKind::named))]
        kind: FileKind,
    },
    /// Print the script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Write the man pages: dayend.1, and one for each command
    Man {
        /// It is made if it is missing
        dir: PathBuf,
    },
    /// What a pod runs
    #[command(hide = true)]
    Execute { run: i64, attempt: i64, step: String, part: i64 },
}

impl Command {
    /// Any other command has nothing to finish, so a signal may simply end it.
    pub fn heeds_signals(&self) -> bool {
        use Command::*;
        matches!(self, Submit { wait: true, .. } | Resume { .. } | Rerun { .. })
            || self.works_here() && !matches!(self, Store(_) | Project(_))
    }

    /// It has nothing to ask of a server, so one that is named does not matter to it.
    pub fn is_offline(&self) -> bool {
        use Command::*;
        matches!(self, Check { .. } | Inspect { .. } | Demo { .. } | Schema { .. } | Completions { .. } | Man { .. })
    }

    /// It does its work in this process or on the store itself, and no server can do it instead.
    pub fn works_here(&self) -> bool {
        use Command::*;
        matches!(
            self,
            Copy { .. }
                | Run(_)
                | Init { .. }
                | Test { .. }
                | Demo { serve: true, .. }
                | Serve(_)
                | Worker { .. }
                | Execute { .. }
                | Capture(_)
                | Store(_)
                | Project(server::Project::Publish)
        )
    }
}

fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("expected NAME=VALUE")
}

fn one_of<T: Clone + Send + Sync + 'static>(
    words: impl IntoIterator<Item = &'static str>,
    from_word: fn(&str) -> Option<T>,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(words).try_map(move |word| from_word(&word).ok_or("unknown"))
}
