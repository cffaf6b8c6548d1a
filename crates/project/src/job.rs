use indexmap::IndexMap;
use serde::Deserialize;

use crate::{Checkpoint, Duplicates, Param, Read, RejectLimit, Rejects, Write};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Job {
    pub description: Option<String>,
    #[serde(default)]
    pub params: IndexMap<String, Param>,
    pub steps: IndexMap<String, Step>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Step {
    pub description: Option<String>,
    pub after: Option<Vec<String>>,
    pub when: Option<String>,

    pub read: Option<Read>,
    pub control: IndexMap<String, String>,
    pub map: IndexMap<String, String>,
    pub check: IndexMap<String, String>,
    pub filter: Option<String>,
    pub write: Vec<Write>,
    pub rejects: Rejects,
    pub checkpoint: Checkpoint,
    pub duplicates: Duplicates,
}

impl Step {
    /// Whether the whole input must be read before its first record is written.
    pub fn needs_first_pass(&self) -> bool {
        !self.control.is_empty() || matches!(self.rejects.limit, RejectLimit::Percent(_))
    }
}

impl Job {
    /// The steps that must be through before this one starts: those it names, or else the one above it.
    pub fn predecessors(&self, step: usize) -> Vec<usize> {
        match &self.steps[step].after {
            Some(names) => names.iter().filter_map(|name| self.steps.get_index_of(name)).collect(),
            None => step.checked_sub(1).into_iter().collect(),
        }
    }
}
