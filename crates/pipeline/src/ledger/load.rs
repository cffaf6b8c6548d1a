//! What the ledger remembers of a load. Much of it is stored as JSON, so a field here is part of the ledger's format.

use std::collections::BTreeMap;
use std::time::Duration;

use dayend_port::Mode;
use dayend_record::Counts;
use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::Holder;
use crate::input::InputNote;
use crate::partition::{Mark, Split};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Load {
    /// A UUID, since a store's run numbers start again when the store is deleted.
    pub id: String,
    pub state: LoadState,
    pub plan: LoadPlan,
    pub started: Timestamp,
    /// In the order of their numbers. A load that is not partitioned has one.
    pub parts: Vec<Part>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LoadState {
    Open,
    Finished,
    Abandoned,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LoadPlan {
    pub targets: Vec<TargetNote>,
    /// Frozen when the load begins.
    pub inputs: Vec<InputNote>,
    pub split: Split,
    pub business_date: Date,
    /// The run and the step that began it.
    pub label: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worker: Option<Worker>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spread: Option<Spread>,
}

/// What the process that planned a load leaves for those that run its partitions and close it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Spread {
    /// The name and digest of each file that it saw. Even one that is left out has a say in the fields' types.
    pub files: Vec<(String, String)>,
    /// What goes round the rejects' raw bytes, in hex.
    pub head: String,
    pub tail: String,
    pub warned: bool,
}

/// The step that began a load, or last went on with it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Worker {
    pub token: String,
    /// A digest of the paths and patterns that it read.
    pub patterns: String,
    /// A digest of each parameter, result, variable or `item` that has a say in its rows.
    pub params: BTreeMap<String, String>,
}

/// A table, or a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TargetNote {
    pub name: String,
    pub mode: Mode,
    /// The second name that [statements](super::posting) go by, or a digest of what decides the names where there is a
    /// file for each key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alias: Option<String>,
}

impl TargetNote {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.name.as_str()).chain(self.alias.as_deref())
    }

    pub fn is(&self, other: &TargetNote) -> bool {
        self.names().any(|name| other.names().any(|it| it == name))
    }
}

impl LoadPlan {
    pub fn writes_to(&self, targets: &[TargetNote]) -> bool {
        self.targets.len() == targets.len()
            && self.targets.iter().zip(targets).all(|(old, new)| old.is(new) && old.mode == new.mode)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Part {
    /// Raised by every takeover. A chunk commits only under the fence that it began with.
    pub fence: i64,
    pub owner: Option<Holder>,
    pub silent_for: Duration,
    pub checkpoint: Checkpoint,
}

/// How far a load has come.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Checkpoint {
    pub counts: Counts,
    pub mark: Mark,
    /// The state of a file target's unfinished files.
    pub output: String,
}

/// How much of one input a load has committed.
#[derive(Debug, PartialEq)]
pub(crate) enum Reach<'r> {
    Untouched,
    /// One partition has it all to itself, and is at this mark.
    UpTo(&'r Mark),
    /// Several partitions share it.
    Scattered,
    Done,
}

impl LoadState {
    pub const ALL: [LoadState; 3] = [LoadState::Open, LoadState::Finished, LoadState::Abandoned];

    pub fn word(self) -> &'static str {
        match self {
            LoadState::Open => "open",
            LoadState::Finished => "finished",
            LoadState::Abandoned => "abandoned",
        }
    }
}

impl Load {
    pub fn counts(&self) -> Counts {
        self.parts.iter().fold(Counts::default(), |sum, part| sum + part.checkpoint.counts)
    }

    pub fn reach(&self, input: usize) -> Reach<'_> {
        let shares = (0..self.parts.len()).map(|part| self.plan.split.share(part, self.plan.inputs.len()));
        let covering: Vec<_> = shares
            .zip(&self.parts)
            .filter(|(share, _)| share.covers(input))
            .map(|(share, part)| (share, &part.checkpoint.mark))
            .collect();
        match covering[..] {
            _ if covering.iter().all(|(share, mark)| mark.input > input || share.is_done(mark)) => Reach::Done,
            [(_, mark)] if mark.place() > (input, 0) => Reach::UpTo(mark),
            [_] => Reach::Untouched,
            _ if covering.iter().all(|(share, mark)| share.key.is_some() && mark.place() <= (input, 0)) => {
                Reach::Untouched
            }
            _ => Reach::Scattered,
        }
    }

    pub fn has_finished(&self, part: usize) -> bool {
        self.plan.split.share(part, self.plan.inputs.len()).is_done(&self.parts[part].checkpoint.mark)
    }

    /// For messages.
    pub fn describe(&self) -> String {
        let names: Vec<&str> = self.plan.inputs.iter().take(3).map(|input| input.name.as_str()).collect();
        let more = if self.plan.inputs.len() > names.len() { ", ..." } else { "" };
        let started = self.started.strftime("%Y-%m-%d %H:%M:%S UTC");
        format!("load {} of {}{more} ({}, begun {started})", self.id, names.join(", "), self.plan.label)
    }
}
