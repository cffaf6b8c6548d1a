//! The files in `rules/` that several jobs share.

use std::path::Path;

use dayend_record::Fault;
use dayend_yaml::{Diagnostic, Document};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::files::shown_path;
use crate::{Files, Lookup, Step};

/// Shared rules: a file in `rules/`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct RulesFile {
    /// For people.
    #[serde(rename = "description")]
    _description: Option<String>,
    /// Rows to find by key, by name. Expressions read their columns, which are null if none matches.
    lookup: IndexMap<String, Lookup>,
    /// Fields to add or replace, in order, each with its expression.
    map: IndexMap<String, String>,
    /// Passes each record through a program of your own.
    program: Option<dayend_program::Options>,
    /// Conditions, by name. A record for which one is false or null is rejected under that name.
    check: IndexMap<String, String>,
    /// An expression. Only the records for which it is true are kept.
    filter: Option<String>,
}

/// Gives the step the rules of `rules/NAME.yaml`. Returns that file, its mistakes, and the step's own faults.
pub(crate) fn merge_shared(
    name: &str,
    files: &Files,
    folder: &Path,
    step: &mut Step,
) -> (Option<Document>, Vec<Diagnostic>, Vec<Fault>) {
    let path = format!("rules/{name}.yaml");
    let (document, mut mistakes) = match files.text(&path) {
        Ok(text) => Document::parse(&shown_path(&folder.join(&path)), &text),
        Err(fault) => return (None, Vec::new(), vec![fault.under(&["rules"])]),
    };
    let (rules, more) = document.as_ref().map_or((None, Vec::new()), Document::read::<RulesFile>);
    mistakes.extend(more);
    (document, mistakes, rules.unwrap_or_default().merge_into(step))
}

impl RulesFile {
    /// Puts these rules before the step's own. One of the same name would quietly undo a shared rule, so it is a fault.
    fn merge_into(self, step: &mut Step) -> Vec<Fault> {
        let mut clashes = Vec::new();
        prepend("lookup", self.lookup, &mut step.lookup, &mut clashes);
        prepend("map", self.map, &mut step.map, &mut clashes);
        prepend("check", self.check, &mut step.check, &mut clashes);
        if self.program.is_some() && step.program.is_some() {
            clashes.push(
                Fault::definition("a step has one program, and its shared rules have one too").under(&["program"]),
            );
        }
        step.program = step.program.take().or(self.program);
        step.filter = match (self.filter, step.filter.take()) {
            (Some(shared), Some(own)) => Some(format!("({shared}\n) and ({own}\n)")),
            (shared, own) => shared.or(own),
        };
        clashes
    }
}

fn prepend<T>(key: &str, mut shared: IndexMap<String, T>, own: &mut IndexMap<String, T>, clashes: &mut Vec<Fault>) {
    for name in own.keys().filter(|name| shared.contains_key(*name)) {
        clashes.push(
            Fault::definition(format!("the step's shared rules have `{name}` too"))
                .hint("give it another name")
                .under(&[key, name]),
        );
    }
    shared.append(own);
    *own = shared;
}
