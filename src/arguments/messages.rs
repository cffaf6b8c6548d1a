//! The commands for topics, routes and their messages.

use std::path::PathBuf;

use clap::builder::TypedValueParser;
use clap::{ArgGroup, Args, Subcommand};
use dayend_app::MessageState;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

#[derive(Args)]
pub struct Envelope {
    /// Order holds among messages with the same key
    #[arg(long)]
    pub key: Option<String>,
    /// A header of the message; may be repeated
    #[arg(long = "header", value_name = "NAME=VALUE", value_parser = super::name_and_value)]
    pub headers: Vec<(String, String)>,
}

#[derive(Args)]
pub struct Publish {
    pub topic: String,
    /// The message [default: standard input]
    pub file: Option<PathBuf>,
    #[command(flatten)]
    pub envelope: Envelope,
    /// A second message on the topic with this id is not stored
    #[arg(long)]
    pub id: Option<String>,
    /// Each line is a message
    #[arg(long)]
    pub lines: bool,
}

#[derive(Args, Default)]
pub struct Which {
    /// Only those in this state
    #[arg(long, value_parser = state())]
    pub state: Option<MessageState>,
    /// Only this route's
    #[arg(long)]
    pub route: Option<String>,
    /// Any part of the cause or the reason
    #[arg(long, value_name = "TEXT")]
    pub cause: Option<String>,
    /// Only those with this key
    #[arg(long)]
    pub key: Option<String>,
    /// Only those on these topics
    #[arg(long, value_name = "PATTERN")]
    pub topic: Option<String>,
}

#[derive(Args)]
pub struct Chosen {
    #[arg(value_name = "ID")]
    pub ids: Vec<i64>,
    /// Every suspended message
    #[arg(long, conflicts_with = "ids")]
    pub all: bool,
    #[command(flatten)]
    pub which: Which,
    /// Why, for the audit trail
    #[arg(long, value_name = "TEXT")]
    pub note: Option<String>,
}

#[derive(Subcommand)]
pub enum Messages {
    /// List messages: held, suspended and unrouted ones oldest first, and any others newest first
    List {
        #[command(flatten)]
        which: Which,
        /// The most to list [default: 50, or all with --json]
        #[arg(long, value_name = "N")]
        limit: Option<u64>,
    },
    /// Group the suspended messages by cause
    Causes,
    /// Show a message, with its whole path
    Show {
        id: i64,
        /// Print only its body, as it would be delivered now
        #[arg(long)]
        body: bool,
        /// Print only its body, as it was published
        #[arg(long, conflicts_with = "body")]
        original: bool,
        /// Whose edit to show, if several routes have one
        #[arg(long)]
        route: Option<String>,
    },
    /// Give suspended messages another body. The original is kept
    #[command(group = ArgGroup::new("change").required(true))]
    Edit {
        #[command(flatten)]
        chosen: Chosen,
        /// The new body, or - for standard input
        #[arg(long, group = "change")]
        file: Option<PathBuf>,
        /// Replace a text wherever it stands
        #[arg(long, group = "change", num_args = 2, allow_hyphen_values = true, value_names = ["OLD", "NEW"], action = clap::ArgAction::Set)]
        replace: Option<Vec<String>>,
        /// Then resume those that were changed
        #[arg(long)]
        resume: bool,
    },
    /// Suspend messages that a route has in hand, so that they can be edited or discarded
    Suspend {
        #[arg(required = true)]
        ids: Vec<i64>,
        /// Needed if a message is pending on several
        #[arg(long)]
        route: Option<String>,
        /// Why, for the audit trail
        #[arg(long)]
        note: Option<String>,
    },
    /// Try suspended or unrouted messages again
    Resume(Chosen),
    /// End messages undelivered, so that those behind them go on
    Discard(Chosen),
}

#[derive(Subcommand)]
pub enum Routes {
    /// List the routes and subscriptions
    List,
    /// Stop its deliveries. Messages still arrive, and wait
    Pause { name: String },
    /// Undo a pause
    #[command(visible_alias = "resume")]
    Unpause { name: String },
    /// Show what it would do with a message, and deliver nothing
    Try {
        name: String,
        /// The message [default: standard input]
        file: Option<PathBuf>,
        #[command(flatten)]
        envelope: Envelope,
        /// The message's topic [default: the route's]
        #[arg(long)]
        topic: Option<String>,
        /// Who it is from [default: you]
        #[arg(long)]
        sender: Option<String>,
    },
    /// Deliver again all that was published since a time
    Replay {
        name: String,
        /// As 2027-03-01T06:00:00Z; without an offset, in this machine's zone
        #[arg(long, value_parser = instant, value_name = "TIME")]
        since: Timestamp,
    },
    /// Remove a subscription, or what is left of a route whose file is gone
    Remove {
        name: String,
        /// Also if it has unfinished messages, which are dropped
        #[arg(long)]
        discard: bool,
    },
}

#[derive(Subcommand)]
pub enum Xref {
    /// Record what keys are in another system
    Set {
        map: String,
        #[arg(required = true, value_name = "KEY=VALUE", value_parser = super::name_and_value)]
        pairs: Vec<(String, String)>,
    },
    /// Print what a key is in another system
    Get { map: String, key: String },
}

#[derive(Subcommand)]
pub enum Capture {
    /// Print the SQL that makes the outbox and its triggers
    Print { route: String },
    /// Make them, or bring them up to date
    Install { route: String },
    /// Check that they are there, as the route describes them
    Verify { route: String },
    /// Remove them
    Remove {
        route: String,
        /// Also if changes are waiting, which are dropped
        #[arg(long)]
        discard: bool,
    },
}

fn state() -> impl TypedValueParser<Value = MessageState> {
    super::one_of(MessageState::WORDS.iter().copied(), MessageState::from_word)
}

fn instant(text: &str) -> Result<Timestamp, jiff::Error> {
    text.parse().or_else(|_| TimeZone::system().to_timestamp(text.parse::<DateTime>()?))
}
