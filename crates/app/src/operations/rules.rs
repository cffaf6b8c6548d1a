//! Shared rules, applied to one record.

use dayend_pipeline::Verdict;
use dayend_record::{Fault, names};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::operation;
use crate::{App, Error};

/// Apply the rules in `rules/NAME.yaml` to one record, as a batch step would.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ApplyRules {
    pub name: String,
    /// A JSON object.
    pub record: Box<RawValue>,
}
operation!(ApplyRules, Operator, Ruling, |it| Job(format!("rules/{}", it.name)));

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Ruling {
    /// `passed`, `filtered` or `rejected`.
    pub outcome: String,
    /// After the rules, if it passed.
    pub record: Option<Box<RawValue>>,
    /// If it was rejected: where, and why.
    pub field: Option<String>,
    pub reason: Option<String>,
}

impl ApplyRules {
    fn carry_out(self, app: &App) -> Result<Ruling, Error> {
        let site = app.site()?;
        let catalog = site.library.current(site.store)?;
        let digest = catalog.entries.get(&format!("rules/{}.yaml", self.name)).ok_or_else(|| {
            let known = catalog.entries.keys().filter(|it| app.may_see(it.trim_end_matches(".yaml")));
            let known = known.filter_map(|entry| entry.strip_prefix("rules/")?.strip_suffix(".yaml"));
            let fault = Fault::definition(format!("there is no sound rules/{}.yaml", self.name));
            Error::Unknown(fault.hint(names::suggest(&self.name, "rules", known)))
        })?;
        let rules = site.library.job_by_digest(site.store, &catalog, digest)?;
        let ruling = |outcome: &str| Ruling { outcome: outcome.to_owned(), record: None, field: None, reason: None };
        Ok(match app.unrecorded().apply_rules(&rules.definition, self.record.get().as_bytes())? {
            Verdict::Passed(record) => {
                let record = RawValue::from_string(record).map_err(|error| Fault::failed(error.to_string()))?;
                Ruling { record: Some(record), ..ruling("passed") }
            }
            Verdict::Filtered => ruling("filtered"),
            Verdict::Rejected(problem) => {
                Ruling { field: problem.field, reason: Some(problem.reason), ..ruling("rejected") }
            }
        })
    }
}
