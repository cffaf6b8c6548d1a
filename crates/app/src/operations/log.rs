//! A run's log.

use dayend_store::{LogFilter, LogLine, step_name_in};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{LARGEST_PAGE, operation, page_size};
use crate::{App, Error};

/// Read a run's log, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadLog {
    pub run: i64,
    pub step: Option<String>,
    /// The id of the last line that has been read.
    pub after: Option<i64>,
}
operation!(ReadLog, Viewer, LogPage, |it| Run(it.run));

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LogPage {
    pub items: Vec<LogLine>,
    /// Give it as `after` to read on.
    pub after: i64,
    /// There are more lines already.
    pub more: bool,
    /// The run is queued or running, so more lines may come.
    pub live: bool,
}

impl ReadLog {
    fn carry_out(self, app: &App) -> Result<LogPage, Error> {
        let (store, after) = (app.store()?, self.after.unwrap_or(0));
        if let Some(label) = &self.step {
            app.steps_named(self.run, Some(step_name_in(label)))?;
        }
        // First, so that a run that is found to be over has all its lines in the store.
        let live = store.run(self.run)?.state.is_live();
        let mut items = store.log_page(self.run, after, LARGEST_PAGE)?;
        let (after, more) = (items.last().map_or(after, |line| line.id), items.len() as u64 == LARGEST_PAGE);
        let is_of =
            |label: &str, step: &str| label.strip_prefix(step).is_some_and(|it| it.is_empty() || it.starts_with('['));
        items.retain(|line| self.step.as_ref().is_none_or(|step| line.step.as_ref().is_some_and(|it| is_of(it, step))));
        Ok(LogPage { items, after, more, live })
    }
}

/// Search a run's log. With no `after`, the last lines that match are given.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchLog {
    pub run: i64,
    pub step: Option<String>,
    /// Found anywhere in the line, in any case.
    pub text: Option<String>,
    /// Only warnings and errors.
    #[serde(default)]
    pub trouble: bool,
    /// The id of a line.
    pub after: Option<i64>,
    pub before: Option<i64>,
    pub limit: Option<u64>,
}
operation!(SearchLog, Viewer, Vec<LogLine>, |it| Run(it.run));

impl SearchLog {
    fn carry_out(self, app: &App) -> Result<Vec<LogLine>, Error> {
        let SearchLog { run, step, text, trouble, after, before, limit } = self;
        Ok(app.store()?.search_log(run, &LogFilter { step, text, trouble, after, before }, page_size(limit))?)
    }
}
