//! The part of a route that is about what its messages hold.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Step, Write};

#[derive(Clone, Debug, Default)]
pub struct RouteRecords {
    /// Its `read` and its rules. The outlets stand for its `write`.
    pub step: Step,
    /// An expression.
    pub key: Option<String>,
    /// The name of a list.
    pub split: Option<String>,
    pub xref: IndexMap<String, Xref>,
    pub to: Vec<Outlet>,
}

impl RouteRecords {
    /// The same, but what would go to a database is a body, in JSON.
    pub fn without_tables(&self) -> RouteRecords {
        let mut readable = self.clone();
        for Outlet { write, .. } in readable.to.iter_mut().filter(|outlet| outlet.write.db.is_some()) {
            let Write { records, explode, when, map, columns, .. } = std::mem::take(write);
            *write =
                Write { records, explode, when, map, columns, jsonl: Some(Default::default()), ..Write::default() };
        }
        readable
    }
}

/// Another system's id for something that the message names.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Xref {
    /// The cross-reference to look in.
    pub map: String,
    /// An expression. Where it is null, so is the answer.
    pub key: String,
    /// An expression. Look only where it holds.
    pub when: Option<String>,
}

/// What one destination takes of a message. With neither `db` nor `file`, it is a body to be sent.
#[derive(Clone, Debug, Default)]
pub struct Outlet {
    pub write: Write,
    /// Expressions whose values the destination needs beside the body.
    pub values: Vec<String>,
    /// The same, as text with `${...}` in it.
    pub templates: Vec<String>,
}
