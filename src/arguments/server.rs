//! The commands that run a server, and those that look after one.

use std::path::PathBuf;

use clap::builder::TypedValueParser;
use clap::{Args, Subcommand};
use dayend_app::Role;
use dayend_port::Period;
use jiff::civil::Date;

#[derive(Args)]
pub struct Node {
    /// Its name in `dayend workers` [default: the machine's]
    #[arg(long, env = "DAYEND_NAME")]
    pub name: Option<String>,
    /// What it has that steps may require
    #[arg(long, value_delimiter = ',', env = "DAYEND_LABELS", value_name = "A,B")]
    pub labels: Vec<String>,
    /// How many steps it does at once
    #[arg(long, default_value_t = 32, env = "DAYEND_CAPACITY", value_name = "N")]
    pub capacity: u16,
    /// After SIGTERM, how long commands may take to finish
    #[arg(long, default_value = "60s", value_name = "TIME")]
    pub grace: Period,
}

#[derive(Args)]
pub struct Serve {
    /// Where to listen
    #[arg(long, default_value = "127.0.0.1:7070", env = "DAYEND_LISTEN", value_name = "ADDR")]
    pub listen: String,
    /// The certificate chain for HTTPS, in PEM form
    #[arg(long, requires = "tls_key", env = "DAYEND_TLS_CERT", value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, requires = "tls_cert", env = "DAYEND_TLS_KEY", value_name = "FILE")]
    pub tls_key: Option<PathBuf>,
    /// Allow plain HTTP off loopback, because a proxy in front ends TLS
    #[arg(long, env = "DAYEND_PLAIN_HTTP")]
    pub plain_http: bool,
    /// Print the first start's code even if standard output is not a terminal
    #[arg(long)]
    pub print_code: bool,
    #[command(flatten)]
    pub node: Node,
}

#[derive(Args, Default)]
pub struct AuditSearch {
    /// Text to find in the details
    pub text: Option<String>,
    /// Only this run's
    #[arg(long)]
    pub run: Option<i64>,
    /// Only this job's
    #[arg(long)]
    pub job: Option<String>,
    /// Only what this user or token did
    #[arg(long)]
    pub actor: Option<String>,
    /// Only this kind of act
    #[arg(long)]
    pub action: Option<String>,
    /// The first day, in this machine's zone
    #[arg(long, value_name = "DATE")]
    pub from: Option<Date>,
    /// The last day
    #[arg(long, value_name = "DATE")]
    pub to: Option<Date>,
}

#[derive(Subcommand)]
pub enum Audit {
    /// List entries, newest first
    #[command(visible_alias = "list")]
    Search {
        #[command(flatten)]
        filter: AuditSearch,
        /// The most to list [default: 50, or all with --json]
        #[arg(long, value_name = "N")]
        limit: Option<u64>,
    },
    /// Print entries as JSON Lines with their hashes, oldest first
    Export(AuditSearch),
    /// Check that no entry has been changed or removed
    Verify {
        /// What an earlier check printed as the head, which must still be in the chain
        #[arg(long, value_name = "HASH")]
        head: Option<String>,
    },
}

#[derive(Subcommand)]
pub enum Alerts {
    /// List alerts, newest first
    List {
        /// The most to list [default: 50, or all with --json]
        #[arg(long, value_name = "N")]
        limit: Option<u64>,
    },
    /// Send a test alert to a channel
    Test { channel: String },
}

#[derive(Subcommand)]
pub enum Workers {
    /// List the servers and workers
    List,
    /// Let one finish what it has, and give it no more
    Drain { worker: String },
    /// Undo a drain
    Undrain { worker: String },
}

#[derive(Subcommand)]
pub enum Project {
    /// Make this folder's definitions the current version, unless they have a mistake
    Publish,
    /// List the versions; the first is the current one
    Versions,
    /// Print a file as a version has it
    Show {
        /// As jobs/claims.yaml
        file: String,
        /// [default: the current one]
        version: Option<i64>,
    },
    /// Make an earlier version the current one
    Rollback { version: i64 },
}

#[derive(Subcommand)]
pub enum Store {
    /// Copy the store as it is at one instant to a new SQLite file, while servers go on
    Backup { file: PathBuf },
    /// After a restore, let the tokens and passwords work again. First remove those that went since the backup
    Unlock,
    /// Move a SQLite store, whole, to an empty PostgreSQL database
    Move {
        #[arg(value_name = "POSTGRES_URL")]
        to: String,
    },
}

#[derive(Subcommand)]
pub enum User {
    /// Make a user. The password is asked for, or read from standard input
    #[command(visible_alias = "add")]
    Create {
        name: String,
        #[command(flatten)]
        access: Access,
    },
    /// Change a user, and sign it out everywhere
    Set {
        name: String,
        /// What it may do
        #[arg(long, value_parser = role())]
        role: Option<Role>,
        /// Limit it to jobs that match these patterns; '*' lifts the limit
        #[arg(long, value_delimiter = ',', value_name = "A,B*")]
        jobs: Option<Vec<String>>,
        /// The groups whose tasks it may answer; '' for none
        #[arg(long, value_delimiter = ',', value_name = "A,B")]
        groups: Option<Vec<String>>,
        /// Ask for a new password
        #[arg(long)]
        password: bool,
    },
    /// List the users
    List,
    /// Remove a user
    Remove { name: String },
}

#[derive(Subcommand)]
pub enum Token {
    /// Make a token, and print it this once
    Create {
        name: String,
        #[command(flatten)]
        access: Access,
        /// Limit it to topics that match these patterns
        #[arg(long, value_delimiter = ',', value_name = "A.*,B.#")]
        topics: Vec<String>,
        /// As 90d, or never [default: 365d]
        #[arg(long, value_name = "TIME")]
        expires: Option<String>,
    },
    /// List the tokens
    List,
    /// Revoke a token, at once
    Revoke { name: String },
}

#[derive(Args)]
pub struct Access {
    /// What it may do
    #[arg(long, value_parser = role(), default_value = "viewer")]
    pub role: Role,
    /// The groups whose tasks it may answer
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    pub groups: Vec<String>,
    /// Limit it to jobs that match these patterns
    #[arg(long, value_delimiter = ',', value_name = "A,B*")]
    pub jobs: Vec<String>,
}

fn role() -> impl TypedValueParser<Value = Role> {
    super::one_of(Role::WORDS.iter().copied(), Role::from_word)
}
