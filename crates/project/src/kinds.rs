//! The kinds of step. Each is declared here alone, and every match on [`Kind`] is exhaustive.

use dayend_record::{Fault, Result};

use crate::{Publish, Sql, Step, Task, Wait};

pub enum Kind<'s> {
    /// Sorting too.
    Records,
    Command,
    Sql(&'s Sql),
    Http(&'s dayend_http::Options),
    Transfer(&'s dayend_transfer::Options),
    Wait(&'s Wait),
    Publish(&'s Publish),
    Job(&'s str),
    Task(&'s Task),
}

/// A key that makes a step what it is.
pub struct KindKey {
    pub key: &'static str,
    /// A few words for people.
    pub title: &'static str,
    /// The text that a new step starts from.
    pub example: &'static str,
    /// The keys that such a step takes, besides this one and those that all take.
    other_keys: &'static [&'static str],
    /// `None` if the step is not of this kind.
    find: fn(&Step) -> Option<Kind<'_>>,
}

const COMMON_KEYS: &[&str] =
    &["description", "after", "when", "retry", "timeout", "repeatable", "on_resume", "for_each", "parallel", "labels"];
const COMMAND_KEYS: &[&str] = &["env", "ok", "kubernetes"];

/// A step is of the first that it has.
pub const KINDS: &[KindKey] = &[
    KindKey {
        key: "sort",
        title: "Sort a file",
        example: "read: {file: in/data.csv}\nsort: {by: [id]}\nwrite: {file: work/sorted.csv}",
        other_keys: &["read", "filter", "write", "rejects", "kubernetes"],
        find: |step| step.sort.is_some().then_some(Kind::Records),
    },
    KindKey {
        key: "read",
        title: "Load a file",
        example: "read: {file: in/data.csv}\nwrite: {db: \"sqlite:data.db\", table: data, create: true}",
        other_keys: &[
            "control",
            "rules",
            "lookup",
            "map",
            "program",
            "check",
            "filter",
            "write",
            "rejects",
            "checkpoint",
            "duplicates",
            "allow_grown",
            "snapshot",
            "partitions",
            "rate",
            "pace",
            "env",
            "kubernetes",
        ],
        find: |step| (step.read.is_some() || !step.write.is_empty()).then_some(Kind::Records),
    },
    KindKey {
        key: "run",
        title: "Program",
        example: "run: [echo, hello]",
        other_keys: COMMAND_KEYS,
        find: |step| step.run.is_some().then_some(Kind::Command),
    },
    KindKey {
        key: "shell",
        title: "Shell command",
        example: "shell: echo hello",
        other_keys: COMMAND_KEYS,
        find: |step| step.shell.is_some().then_some(Kind::Command),
    },
    KindKey {
        key: "sql",
        title: "SQL",
        example: "sql: {db: \"sqlite:data.db\", statements: [select 1]}",
        other_keys: &[],
        find: |step| step.sql.as_ref().map(Kind::Sql),
    },
    KindKey {
        key: "http",
        title: "HTTP call",
        example: "http: {url: \"https://example.com/\"}",
        other_keys: &[],
        find: |step| step.http.as_ref().map(Kind::Http),
    },
    KindKey {
        key: "transfer",
        title: "Transfer files",
        example: "transfer: {from: \"out/*.csv\", to: sent/}",
        other_keys: &[],
        find: |step| step.transfer.as_ref().map(Kind::Transfer),
    },
    KindKey {
        key: "wait",
        title: "Wait for a file",
        example: "wait: {file: in/data.csv}",
        other_keys: &[],
        find: |step| step.wait.as_ref().map(Kind::Wait),
    },
    KindKey {
        key: "publish",
        title: "Publish a message",
        example: "publish: {topic: news, body: hello}",
        other_keys: &[],
        find: |step| step.publish.as_ref().map(Kind::Publish),
    },
    KindKey {
        key: "job",
        title: "Another job",
        example: "job: other",
        other_keys: &["params"],
        find: |step| step.job.as_deref().map(Kind::Job),
    },
    KindKey {
        key: "task",
        title: "Ask a person",
        example: "task:\n  title: Approve this\n  role: operator",
        other_keys: &[],
        find: |step| step.task.as_deref().map(Kind::Task),
    },
];

impl Step {
    fn declared(&self) -> Option<&'static KindKey> {
        KINDS.iter().find(|kind| (kind.find)(self).is_some())
    }

    /// The key that makes the step what it is.
    pub fn kind_key(&self) -> Option<&'static str> {
        self.declared().map(|kind| kind.key)
    }

    pub fn kind(&self) -> Result<Kind<'_>> {
        KINDS.iter().find_map(|kind| (kind.find)(self)).ok_or_else(|| {
            let others: Vec<&str> = KINDS.iter().map(|kind| kind.key).filter(|key| *key != "read").collect();
            Fault::definition("the step does nothing")
                .hint(format!("give it `read` and `write`, or one of {}", others.join(", ")))
        })
    }

    /// Whether a key means anything in a step of this kind.
    pub fn takes_key(&self, key: &str) -> bool {
        COMMON_KEYS.contains(&key) || self.declared().is_some_and(|it| it.key == key || it.other_keys.contains(&key))
    }
}
