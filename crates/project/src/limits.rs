//! How much may run, which both a job and the settings can say.

use dayend_port::Period;
use dayend_record::Fault;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::refusal;

/// Of a job or of a user.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Limits {
    /// How many runs may go at once.
    pub runs: Option<u64>,
    /// Run time in a business day. Once it is used, the next run waits for the next day.
    pub time_a_day: Option<Period>,
}

impl Limits {
    pub(crate) fn check(&self) -> Option<Fault> {
        (self.runs == Some(0))
            .then(|| refusal(&["runs"], "expected 1 or more, found 0", "`dayend pause JOB` keeps a job from starting"))
    }
}
