//! All that a step has open to read: its files or its query, and its lookups.

use std::path::PathBuf;

use dayend_port::{Hints, Position, RecordType, Source};
use dayend_project::{Read, Step};
use dayend_record::{Fault, Result, Schema};

use crate::Context;
use crate::input::{Copies, Input, InputNote, InputSet, Query};
use crate::lookup::LookupTable;
use crate::plan::Shape;

/// Where a step's records come from, before any is read.
pub(crate) enum Feed<'f> {
    Defined(&'f Read),
    /// Just the files that another process saw, each by its name and digest.
    Planned(&'f Read, &'f [(String, String)]),
    /// Rows that Dayend wrote itself.
    Spool {
        name: String,
        path: PathBuf,
        schema: Schema,
    },
}

/// A step's inputs, with the fields that they share.
#[derive(Default)]
pub(crate) struct Reading {
    pub schema: Schema,
    pub record_types: Vec<RecordType>,
    pub inputs: Vec<Input>,
    /// In place of any inputs: read as it comes, and never from the middle.
    pub stream: Option<Query>,
    pub lookups: Vec<LookupTable>,
    /// Kept for as long as the inputs, which may be among them.
    _copies: Copies,
}

impl From<InputSet> for Reading {
    fn from(InputSet { schema, record_types, inputs, copies }: InputSet) -> Reading {
        Reading { schema, record_types, inputs, stream: None, lookups: Vec::new(), _copies: copies }
    }
}

impl Reading {
    /// `may_stream` says that the target can start again from nothing. Otherwise a query is spooled first.
    pub fn open(step: &Step, feed: &Feed, hints: &Hints, may_stream: bool, context: &Context) -> Result<Reading> {
        let lookups = LookupTable::open_all(step, context)?;
        let in_read = |fault: Fault| fault.under(&["read"]);
        let files = match feed {
            Feed::Spool { name, path, schema } => InputSet::of_spool(name, path, schema, context)?,
            Feed::Defined(read) if read.db.is_some() => {
                let range = step.partitions.as_ref().and_then(|it| it.range.as_deref());
                let query = Query::prepare(read, range, context).map_err(in_read)?;
                if may_stream || context.store.is_none() {
                    let schema = query.schema.clone();
                    return Ok(Reading { schema, stream: Some(query), lookups, ..Reading::default() });
                }
                InputSet::of_spool(&query.name, &query.spool(context)?, &query.schema, context)?
            }
            Feed::Defined(read) => InputSet::of_files(read, hints, context).map_err(in_read)?,
            Feed::Planned(read, files) => InputSet::of_planned(read, files, hints, context).map_err(in_read)?,
        };
        Ok(Reading { lookups, ..Reading::from(files) })
    }

    pub fn shape<'s>(&'s self, context: &'s Context) -> Shape<'s> {
        let Reading { schema, record_types, lookups, .. } = self;
        Shape {
            schema,
            record_types,
            lookups,
            variables: &context.variables,
            zone: context.zone(),
            files: &context.definition.files,
        }
    }

    pub fn notes(&self) -> Vec<InputNote> {
        self.inputs.iter().map(|input| input.note.clone()).collect()
    }

    pub fn has_records(&self) -> bool {
        self.inputs.iter().any(|input| input.note.has_records())
    }

    pub fn input_count(&self) -> usize {
        if self.stream.is_some() { 1 } else { self.inputs.len() }
    }

    pub fn name_of(&self, input: usize) -> &str {
        self.stream.as_ref().map_or_else(|| &self.inputs[input].note.name, |query| &query.name)
    }

    /// Hands over a source that starts at `at`.
    pub fn read(
        &self,
        input: usize,
        at: &Position,
        consume: &mut dyn FnMut(&mut dyn Source) -> Result<()>,
    ) -> Result<()> {
        match &self.stream {
            Some(query) => query.read(consume),
            None => consume(&mut self.inputs[input].open(at)?),
        }
    }

    /// What goes round the rejects' raw bytes.
    pub fn surround(&self) -> (Vec<u8>, Vec<u8>) {
        self.inputs.first().map(|input| input.layout.surround()).unwrap_or_default()
    }
}
