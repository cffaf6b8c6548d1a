//! Change capture by outbox: triggers write a message for each change, in the application's own transaction, and a
//! reader takes those that are visible.
//!
//! `expression` fits the user's SQL into a trigger, `triggers` writes each database's statements, and `outbox` reads.
//! No dialect is compared with `==` or left to a wildcard, so that the compiler asks for a new one's arms.

mod expression;
mod outbox;
mod setup;
mod triggers;

use std::sync::OnceLock;

use dayend_record::{Fault, Result};
use schemars::JsonSchema;
use serde::Deserialize;

pub use outbox::Change;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "CaptureOptions")]
pub struct Options {
    /// A connection's name, or a URL.
    pub db: String,
    /// The table to watch.
    pub table: String,
    /// By default all three, but with a query no deletes, since it would find no row.
    #[serde(default)]
    pub on: Vec<Operation>,
    /// A condition in the database's own SQL. Other changes make no message.
    pub when: Option<String>,
    /// A column, or an expression in the database's own SQL. By default the primary key.
    pub key: Option<String>,
    /// SQL that gives the message, in one column. By default that is the row as JSON.
    pub query: Option<String>,
    /// Whether the rows that a logical replica starts with count as inserts.
    #[serde(default)]
    pub initial_copy: bool,
    /// A message's topic is this, a dot and the operation. By default the route's name.
    pub topic: Option<String>,
    /// Of its outbox and triggers. By default the route's.
    pub name: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Insert,
    Update,
    Delete,
}

impl Operation {
    const ALL: [Operation; 3] = [Operation::Insert, Operation::Update, Operation::Delete];

    fn word(self) -> &'static str {
        match self {
            Operation::Insert => "insert",
            Operation::Update => "update",
            Operation::Delete => "delete",
        }
    }
}

/// One route's capture. Every call takes a connection to `options.db`.
#[derive(Debug)]
pub struct Capture {
    options: Options,
    /// Ends the name of each thing that is made in the database.
    suffix: String,
    /// As statements name it, once the table's schema is known.
    outbox: OnceLock<String>,
}

impl Capture {
    pub fn new(route: &str, options: &Options) -> Result<Capture> {
        let Options { when, key, query, .. } = options;
        for (name, text) in [("when", when), ("key", key), ("query", query)] {
            let refuse = |message: &str, hint: &str| Err(Fault::definition(message).hint(hint).under(&[name]));
            match text.as_deref().map(str::trim) {
                Some("") => return refuse("expected SQL, found nothing", "remove it"),
                Some(text) if text.contains("${") || text.contains(triggers::BODY_QUOTE) => {
                    return refuse("a trigger's SQL is fixed when it is installed", "write a column as :name");
                }
                _ => {}
            }
        }
        let mut options = options.clone();
        options.on = match &options.on[..] {
            [] if query.is_some() => vec![Operation::Insert, Operation::Update],
            [] => Operation::ALL.to_vec(),
            listed => Operation::ALL.into_iter().filter(|it| listed.contains(it)).collect(),
        };
        Ok(Capture { suffix: suffix(options.name.as_deref().unwrap_or(route)), options, outbox: OnceLock::new() })
    }
}

/// The route's name if every database takes that as it is, and otherwise one that no other route's could become.
fn suffix(route: &str) -> String {
    const LONGEST: usize = 32;
    let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' };
    match route.chars().take(LONGEST).map(plain).collect::<String>() {
        same if same == route => same,
        other => format!("{other}_{}", &blake3::hash(route.as_bytes()).to_hex()[..6]),
    }
}
