//! A file in `tests/`.

use std::path::Path;

use dayend_port::url::without_passwords;
use dayend_record::Fault;
use dayend_yaml::{Diagnostic, Document, Node};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Record, Sample, open_document};

/// A test case: a file in `tests/`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Case {
    /// For people.
    pub description: Option<String>,
    /// The job whose step is tested.
    pub job: Option<String>,
    /// Which step, if the job has several that read records.
    pub step: Option<String>,
    /// In place of a job: the name of a file in `rules/`.
    pub rules: Option<String>,
    /// In place of a job: the name of a file in `routes/`.
    pub route: Option<String>,
    /// Parameters. One that is left out has its default, or else is null.
    #[serde(default)]
    pub params: IndexMap<String, Node>,
    /// The business date. By default today's.
    pub date: Option<String>,
    /// Whatever else expressions read, such as `env.REGION`, `item` or `steps.fetch.output`.
    #[serde(default)]
    pub variables: IndexMap<String, Node>,
    /// What is read.
    pub input: Sample,
    /// For a route: what comes with each message.
    pub message: Option<Envelope>,
    /// The rows of each lookup, by its name.
    #[serde(default)]
    pub lookups: IndexMap<String, Sample>,
    /// For a route: each cross-reference's keys and values.
    #[serde(default)]
    pub xrefs: IndexMap<String, IndexMap<String, String>>,
    /// What must come of it.
    pub expect: Expected,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Envelope {
    /// By default the route's own.
    pub topic: Option<String>,
    /// The key that it was published with.
    pub key: Option<String>,
    /// Who published it.
    pub sender: String,
    /// Names and values.
    pub headers: IndexMap<String, String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Expected {
    /// All that is written, in order. Only the fields that are named are compared.
    pub records: Option<Vec<Record>>,
    /// The same for single entries of `write` or `to`, each by its table or its place from 1.
    pub outputs: IndexMap<String, Vec<Record>>,
    /// Every reject. By default there must be none.
    pub rejects: Vec<ExpectedReject>,
    /// How many records are filtered.
    pub filtered: Option<u64>,
    /// The step must fail, with these words in its message.
    pub fails: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExpectedReject {
    /// Its place in the input, from 1.
    pub record: u64,
    /// The field or the check at fault.
    pub field: Option<String>,
    /// Words that the reason must hold.
    pub reason: Option<String>,
}

impl Case {
    pub fn open(path: &Path) -> Result<(Case, Document), Vec<Diagnostic>> {
        let (document, mut mistakes) = open_document(path);
        let read = document.and_then(|document| {
            let (case, in_file) = document.read::<Case>();
            mistakes.extend(in_file);
            let case = case.filter(|_| mistakes.is_empty())?;
            mistakes.extend(case.check().iter().map(|fault| document.place(fault)));
            Some((case, document))
        });
        let concealed = mistakes.into_iter().map(|it| it.concealing(without_passwords)).collect::<Vec<_>>();
        read.filter(|_| concealed.is_empty()).ok_or(concealed)
    }

    fn check(&self) -> Vec<Fault> {
        let (is_route, Expected { records, outputs, rejects, filtered, fails }) = (self.route.is_some(), &self.expect);
        let expects_results = records.is_some() || !outputs.is_empty() || !rejects.is_empty() || filtered.is_some();
        let subjects = [&self.job, &self.rules, &self.route].into_iter().flatten().count();
        let rules: [(bool, &[&str], &str); 7] = [
            (subjects != 1, &[], "a case tests one thing: give one of `job`, `rules` and `route`"),
            (self.step.is_some() && self.job.is_none(), &["step"], "`step` needs a `job`"),
            (is_route && !self.params.is_empty(), &["params"], "a route has no parameters"),
            (is_route && !self.input.fields.is_empty(), &["input", "fields"], "a route's `read` gives the types"),
            (!is_route && self.message.is_some(), &["message"], "`message` needs a `route`"),
            (!is_route && !self.xrefs.is_empty(), &["xrefs"], "`xrefs` needs a `route`"),
            (fails.is_some() && expects_results, &["expect", "fails"], "a step that fails has no results to expect"),
        ];
        let broken = rules.into_iter().filter(|rule| rule.0).map(|(_, keys, says)| Fault::definition(says).under(keys));
        let in_lookups = self.lookups.iter().filter_map(|(name, rows)| Some(rows.check()?.under(&["lookups", name])));
        broken.chain(self.input.check().map(|fault| fault.under(&["input"]))).chain(in_lookups).collect()
    }
}
