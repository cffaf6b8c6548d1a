//! What a transfer remembers across kills.

use dayend_record::{Fault, Result};
use serde::{Deserialize, Serialize};

use crate::end::Content;

/// Files go in at most this many batches, so that the memo is saved a bounded number of times.
const MOST_BATCHES: usize = 32;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Memo {
    /// Unique to this transfer, and starts with its time.
    pub id: String,
    pub from: String,
    pub to: String,
    /// The sources, in order. Empty until they are listed.
    pub names: Vec<String>,
    /// How many of them need nothing more.
    pub done: usize,
    /// Those of them that were passed over, as rising indexes.
    pub skipped: Vec<usize>,
    /// The files that follow the done ones.
    pub batch: Vec<State>,
}

/// How far one file is. Each state is saved before the act that it allows.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    Waiting,
    /// The draft may hold anything.
    Copying {
        draft: String,
    },
    /// The draft is whole. If it is gone, it was published, or someone has removed it.
    Whole {
        draft: String,
        content: Content,
    },
    /// The draft is gone, and nothing shows that the file arrived. No later file goes until that is settled.
    Unseen {
        content: Content,
    },
    /// The source may be deleted or archived, if it still is this content.
    Delivered {
        content: Content,
    },
    Finished,
    Skipped,
}

impl Memo {
    pub fn parse(text: Option<&str>) -> Result<Memo> {
        let Some(text) = text.filter(|text| !text.is_empty()) else { return Ok(Memo::default()) };
        let memo = serde_json::from_str::<Memo>(text).ok();
        memo.filter(|memo| memo.done.saturating_add(memo.batch.len()) <= memo.names.len()).ok_or_else(|| {
            Fault::blocked("the record of how far this transfer came cannot be read")
                .hint("see which files arrived, then `rerun` or `mark-ok` the step")
        })
    }

    pub fn to_text(&self) -> String {
        serde_json::to_string(self).expect("a memo is plain data")
    }

    /// Whether any file may have reached its destination.
    pub fn has_delivered(&self) -> bool {
        let is_early = |state: &State| matches!(state, State::Waiting | State::Copying { .. } | State::Skipped);
        self.done > self.skipped.len() || !self.batch.iter().all(is_early)
    }

    pub fn unseen(&self) -> Vec<usize> {
        (0..self.batch.len()).filter(|&slot| matches!(self.batch[slot], State::Unseen { .. })).collect()
    }

    pub fn name(&self, slot: usize) -> String {
        self.names[self.done + slot].clone()
    }

    /// Leaves the batch behind and starts the next, which is empty at the end.
    pub fn next_batch(&mut self) {
        for state in self.batch.drain(..) {
            self.skipped.extend(matches!(state, State::Skipped).then_some(self.done));
            self.done += 1;
        }
        let size = self.names.len().div_ceil(MOST_BATCHES).min(self.names.len() - self.done);
        self.batch.resize(size, State::Waiting);
    }

    pub fn delivered(&self) -> impl Iterator<Item = &str> {
        let names = self.names[..self.done].iter().enumerate();
        names.filter(|(index, _)| self.skipped.binary_search(index).is_err()).map(|(_, name)| name.as_str())
    }
}

pub(crate) fn new_id() -> String {
    format!("{}-{:08x}", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ"), fastrand::u32(..))
}
