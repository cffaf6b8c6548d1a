//! What the commands for jobs and their runs are given.

use std::path::PathBuf;

use clap::Args;
use dayend_app::Choices;
use dayend_app::operations::Leave;
use jiff::civil::Date;

use super::name_and_value;

#[derive(Args)]
pub struct JobAndParams {
    /// A name in the project; for `run`, also a path
    pub job: String,
    #[arg(value_name = "NAME=VALUE", value_parser = name_and_value)]
    pub params: Vec<(String, String)>,
    /// The business date, or today. A date that is done already is not run again
    #[arg(long)]
    pub date: Option<String>,
    /// Run a date that is done already
    #[arg(long)]
    pub again: bool,
    /// The input holds the corrected rejects of this run; file controls are waived
    #[arg(long, value_name = "RUN")]
    pub corrects: Option<i64>,
    #[command(flatten)]
    pub second_time: SecondTime,
}

#[derive(Args)]
pub struct RunAndStep {
    pub run: i64,
    pub step: Option<String>,
}

#[derive(Args)]
pub struct StepKeys {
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

impl From<SecondTime> for Leave {
    fn from(SecondTime { allow_duplicate, from_start }: SecondTime) -> Leave {
        Leave { allow_duplicate, from_start }
    }
}

#[derive(Args)]
pub struct Plan {
    /// Only this job's
    pub job: Option<String>,
    /// The first business date [default: today's]
    #[arg(long, value_name = "DATE")]
    pub from: Option<Date>,
    /// The last [default: a week in all, one day with --critical-path, or a year for changes]
    #[arg(long, value_name = "DATE")]
    pub to: Option<Date>,
    /// Forecast each deadline, with the chain of jobs that decides it
    #[arg(long, conflicts_with_all = ["changes", "against"])]
    pub critical_path: bool,
    /// List only what this folder adds, removes or moves, against the version in force
    #[arg(long)]
    pub changes: bool,
    /// The same, against the project in another folder
    #[arg(long, value_name = "DIR")]
    pub against: Option<PathBuf>,
}
