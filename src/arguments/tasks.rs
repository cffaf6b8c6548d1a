//! The commands with which people answer tasks.

use clap::{Args, Subcommand};
use dayend_app::TaskState;

#[derive(Subcommand)]
pub enum Tasks {
    /// List the open tasks, newest first
    List(TaskSearch),
    /// Show a task, with its form and its history
    Show { task: i64 },
    /// Take a task, so that nobody else answers it
    Claim { task: i64 },
    /// Offer a task to all its group again
    Release { task: i64 },
    /// Give a task to another user who may answer it
    Reassign { task: i64, to: String },
    /// Answer a task, and let its run go on
    #[command(visible_alias = "approve")]
    Complete {
        task: i64,
        #[arg(value_name = "FIELD=VALUE", value_parser = super::name_and_value)]
        answers: Vec<(String, String)>,
        /// Anything to add
        #[arg(long)]
        comment: Option<String>,
    },
    /// Say no to a task
    Reject {
        task: i64,
        /// Why
        #[arg(long)]
        comment: String,
    },
}

#[derive(Args, Default)]
pub struct TaskSearch {
    /// Only those that you have, or could claim
    #[arg(long)]
    pub mine: bool,
    /// Those in this state instead
    #[arg(long, value_parser = super::one_of(TaskState::WORDS.iter().copied(), TaskState::from_word))]
    pub state: Option<TaskState>,
    /// Those in any state
    #[arg(long, conflicts_with = "state")]
    pub all: bool,
    /// Only this run's
    #[arg(long)]
    pub run: Option<i64>,
    /// Only this job's
    #[arg(long)]
    pub job: Option<String>,
    /// Only those whose run has this business key
    #[arg(long)]
    pub key: Option<String>,
    /// The most to list [default: 50, or all with --json]
    #[arg(long, value_name = "N")]
    pub limit: Option<u64>,
}
