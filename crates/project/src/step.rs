//! The keys of a step.

use std::time::Duration;

use dayend_port::Period;
use dayend_record::json_schema::or;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Checkpoint, ClockTime, Duplicates, Lookup, Partitions, Read, RejectLimit, Rejects, Write};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Step {
    /// For people.
    pub description: Option<String>,
    /// The steps that must have succeeded, or been skipped. By default, the one above.
    pub after: Option<Vec<String>>,
    /// An expression. The step is skipped unless it holds, and its successors go on.
    pub when: Option<String>,
    /// Further tries after a failure.
    pub retry: Option<Retry>,
    /// A try that takes longer is stopped, and fails.
    pub timeout: Option<Period>,
    /// After an interruption it may simply run again.
    pub repeatable: bool,
    /// `rerun` repeats the step in every attempt, even if it succeeded.
    pub on_resume: OnResume,
    /// Does the step once for each file, value or row, which is `item`.
    pub for_each: Option<ForEach>,
    /// How many items go at once. One by default.
    pub parallel: Option<usize>,
    /// What a worker must have to take it.
    pub labels: Vec<String>,
    /// Runs the step as a pod.
    pub kubernetes: Option<Box<dayend_kubernetes::Options>>,

    /// Where the records come from.
    pub read: Option<Read>,
    /// Conditions on the whole file, by name, verified before the first row is committed.
    pub control: IndexMap<String, String>,
    /// The names of files in `rules/`, whose rules are put before the step's own.
    pub rules: Vec<String>,
    /// Rows to find by key, by name. Expressions read their columns, which are null if none matches.
    pub lookup: IndexMap<String, Lookup>,
    /// Fields to add or replace, in order, each with its expression.
    pub map: IndexMap<String, String>,
    /// Passes each record through a program of your own.
    pub program: Option<dayend_program::Options>,
    /// Conditions, by name. A record for which one is false or null is rejected under that name.
    pub check: IndexMap<String, String>,
    /// An expression. Only the records for which it is true are kept.
    pub filter: Option<String>,
    /// Puts the records in order.
    pub sort: Option<dayend_sort::Options>,
    /// Where the records go: one output, or a list.
    pub write: Vec<Write>,
    /// How many bad records are put up with, and where they go.
    pub rejects: Rejects,
    /// How often the work is committed.
    pub checkpoint: Checkpoint,
    /// What an input that was already appended means.
    pub duplicates: Duplicates,
    /// Appends a file that repeats most of an earlier one.
    pub allow_grown: bool,
    /// The input is a business date's state of things, so it is compared only with that date's.
    pub snapshot: bool,
    /// Splits the work into parts that go at once.
    pub partitions: Option<Partitions>,
    /// Records a second, at most.
    pub rate: Option<u64>,
    /// Works in short chunks with rests between, to leave the database to others.
    pub pace: bool,

    /// A program and its arguments. No shell reads them.
    pub run: Option<Vec<String>>,
    /// A script, which gets parameters as DAYEND_PARAM_NAME.
    pub shell: Option<String>,
    /// Environment variables to add.
    pub env: IndexMap<String, String>,
    /// Exit codes that count as success, besides 0.
    pub ok: Vec<i64>,

    /// Statements to run in a database.
    pub sql: Option<Sql>,
    /// A request to a web service.
    pub http: Option<dayend_http::Options>,
    /// Fetches or sends files.
    pub transfer: Option<dayend_transfer::Options>,
    /// Waits for a time, a file or a message.
    pub wait: Option<Wait>,
    /// Publishes messages on a topic.
    pub publish: Option<crate::Publish>,

    /// Asks a person.
    pub task: Option<Box<crate::Task>>,

    /// Another job to run.
    pub job: Option<String>,
    /// That job's parameters.
    pub params: IndexMap<String, String>,
}

impl Step {
    pub fn is_command(&self) -> bool {
        self.run.is_some() || self.shell.is_some()
    }

    pub fn is_one_load(&self) -> bool {
        self.read.is_some() && self.for_each.is_none()
    }

    /// How many of its items may run at once.
    pub fn parallel(&self) -> usize {
        self.parallel.unwrap_or(1)
    }

    /// Whether the whole input must be read before its first record is written.
    pub fn needs_first_pass(&self) -> bool {
        !self.control.is_empty() || matches!(self.rejects.limit, RejectLimit::Percent(_))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnResume {
    #[default]
    Skip,
    Rerun,
}

/// Written as a number of times, or as a mapping.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, remote = "Self")]
#[schemars(!remote, transform = or::<u32>)]
pub struct Retry {
    /// How many tries follow the first.
    pub times: u32,
    /// Before the second try. The default is 1s.
    pub wait: Period,
    /// Each wait is this many times the one before.
    pub backoff: f64,
    /// The default is 1h.
    pub longest_wait: Period,
}

impl Default for Retry {
    fn default() -> Retry {
        Retry {
            times: 3,
            wait: Period(Duration::from_secs(1)),
            backoff: 2.0,
            longest_wait: Period(Duration::from_secs(3600)),
        }
    }
}

impl Retry {
    pub fn wait_after(&self, earlier_failures: u32) -> Duration {
        let seconds = self.wait.0.as_secs_f64() * self.backoff.max(1.0).powf(earlier_failures.into());
        Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX).min(self.longest_wait.0.max(self.wait.0))
    }
}

crate::units::word_or_mapping!(Retry, "a number of times, or {times: N, wait: 10s}", |text| {
    text.parse()
        .map(|times| Retry { times, ..Retry::default() })
        .map_err(|_| format!("expected a number of times, found `{text}`"))
});

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ForEach {
    /// Paths or globs.
    pub files: Vec<String>,
    /// The items themselves. There may be none.
    pub values: Option<Vec<String>>,
    /// A connection's name, or a URL.
    pub db: Option<String>,
    /// SQL, each row of which is an item.
    pub query: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sql {
    /// A connection's name, or a URL.
    pub db: String,
    /// SQL, with `:name` for a parameter.
    pub statements: Vec<String>,
}

/// Written as a length of time, or as a mapping.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, remote = "Self")]
#[schemars(!remote, transform = or::<Period>)]
pub struct Wait {
    /// A length of time.
    #[serde(rename = "for")]
    pub duration: Option<Period>,
    /// A time of day.
    pub until: Option<ClockTime>,
    /// A path or a glob.
    pub file: Option<String>,
    /// A pattern, for a message.
    pub topic: Option<String>,
    /// Only a message with this key will do.
    pub key: Option<String>,
    /// How long the file must have been left alone.
    quiet: Option<Period>,
}

impl Wait {
    pub fn quiet(&self) -> Period {
        self.quiet.unwrap_or(Period(Duration::from_secs(2)))
    }
}

crate::units::word_or_mapping!(Wait, "a length of time, {until: \"06:00\"} or {file: PATH}", |text| {
    text.parse().map(|duration| Wait { duration: Some(duration), ..Wait::default() })
});
