//! What is to be done with each message, whatever its form.

use dayend_project::{Outlet, Step, Write, Xref, format_of};
use indexmap::IndexMap;

pub(super) struct Recipe {
    /// Its first lookups stand for `message` and `xref`, and its `write` for the outlets.
    pub step: Step,
    pub outlets: Vec<Outlet>,
    pub xrefs: IndexMap<String, Xref>,
    pub has_envelope: bool,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Deliver,
    Split,
    /// Only one expression's value is wanted. A field that is missing is null.
    Probe,
}

impl Recipe {
    /// Whether the outlet's record is the message's, field for field.
    pub fn leaves_unchanged(&self, write: &Write) -> bool {
        let is_mapped = !self.step.map.is_empty() || self.step.program.is_some() || !write.map.is_empty();
        let is_picked = write.columns.is_some() || write.explode.is_some() || !write.records.is_empty();
        self.purpose == Purpose::Deliver && !is_mapped && !is_picked && write.formats_given().is_empty()
    }

    /// Whether any outlet writes the content's fields.
    pub fn writes_fields(&self) -> bool {
        let is_opaque =
            |write: &Write| self.leaves_unchanged(write) && write.file.as_deref().and_then(format_of).is_none();
        let writes = |write: &Write| write.table.is_some() || write.db.is_none() && !is_opaque(write);
        self.purpose != Purpose::Probe && self.step.write.iter().any(writes)
    }
}
