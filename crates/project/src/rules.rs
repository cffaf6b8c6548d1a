//! Lookups, and the files in `rules/` that several jobs share.

use dayend_format::{csv, fixed, json, jsonl, xml};
use dayend_record::Fault;
use indexmap::IndexMap;
use serde::Deserialize;

use crate::{Read, Step};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lookup {
    /// Each column, with the expression that it must equal.
    pub key: IndexMap<String, String>,
    /// The user's word that the step does not change what this reads, or that it does.
    pub cache: Option<bool>,

    pub db: Option<String>,
    pub table: Option<String>,
    pub query: Option<String>,

    pub file: Option<String>,
    csv: Option<csv::ReadOptions>,
    jsonl: Option<jsonl::ReadOptions>,
    json: Option<json::ReadOptions>,
    fixed: Option<fixed::ReadOptions>,
    xml: Option<xml::ReadOptions>,
    copybook: Option<dayend_copybook::ReadOptions>,
    xlsx: Option<dayend_xlsx::ReadOptions>,
    parquet: Option<dayend_parquet::ReadOptions>,
}

impl Lookup {
    /// Where its rows come from.
    pub fn source(&self) -> Read {
        let Lookup { db, table, query, file, csv, jsonl, json, fixed, xml, copybook, xlsx, parquet, .. } = self.clone();
        Read {
            db,
            table,
            query,
            file: file.into_iter().collect(),
            csv,
            jsonl,
            json,
            fixed,
            xml,
            copybook,
            xlsx,
            parquet,
            ..Read::default()
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct RulesFile {
    #[serde(rename = "description")]
    _description: Option<String>,
    lookup: IndexMap<String, Lookup>,
    map: IndexMap<String, String>,
    program: Option<dayend_program::Options>,
    check: IndexMap<String, String>,
    filter: Option<String>,
}

impl RulesFile {
    /// Puts these rules before the step's own. One of the same name would quietly undo a shared rule, so it is a fault.
    pub fn merge_into(self, step: &mut Step) -> Vec<Fault> {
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
