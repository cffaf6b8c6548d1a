//! What a step reads: files, each hashed and surveyed, or a query.

mod content;
mod paths;
mod query;
pub(crate) mod spool;
mod unpack;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use dayend_port::{Content, Hints, Layout, Position, ReadFormat, RecordType, Source};
use dayend_project::Read;
use dayend_record::{Arena, Batch, Fault, FaultKind, Result, Schema, names};

pub(crate) use self::content::FileContent;
pub use self::paths::list_files;
pub(crate) use self::query::Query;
use self::spool::SpoolFormat;
use crate::Context;
use crate::ledger::InputNote;
use crate::plan::Shape;

/// Where a step's records come from, before any is read.
pub(crate) enum Feed<'f> {
    Defined(&'f Read),
    /// Rows that Dayend wrote itself.
    Spool {
        name: String,
        path: PathBuf,
        schema: Schema,
    },
}

/// One file.
pub(crate) struct Input {
    /// What the ledger remembers of it.
    pub note: InputNote,
    pub content: FileContent,
    pub layout: Box<dyn Layout>,
    /// Where each of the step's fields stands in this file, if not in the same place.
    order: Option<Vec<usize>>,
}

/// A step's inputs, with the fields that they share.
pub(crate) struct Reading {
    pub schema: Schema,
    pub record_types: Vec<RecordType>,
    pub inputs: Vec<Input>,
    /// In place of any inputs: read as it comes, and never from the middle.
    pub stream: Option<Query>,
}

impl Reading {
    /// `may_stream` says that the target can start again from nothing. Otherwise a query is spooled first.
    pub fn open(feed: &Feed, hints: &Hints, may_stream: bool, context: &Context) -> Result<Reading> {
        match feed {
            Feed::Spool { name, path, schema } => Reading::of_spool(name, path, schema, context),
            Feed::Defined(read) if read.db.is_some() => {
                let query = Query::prepare(read, context).map_err(|fault| fault.under(&["read"]))?;
                let schema = query.schema.clone();
                if may_stream {
                    return Ok(Reading { schema, record_types: Vec::new(), inputs: Vec::new(), stream: Some(query) });
                }
                Reading::of_spool(&query.name, &query.spool(context)?, &schema, context)
            }
            Feed::Defined(read) => {
                let patterns = read.file.iter().map(|file| context.render(file)).collect::<Result<Vec<_>>>();
                let patterns = patterns.map_err(|fault| fault.under(&["read", "file"]))?;
                Reading::of_files(
                    read,
                    &list_files(&patterns, &context.definition.folder, read.latest)?,
                    hints,
                    context,
                )
            }
        }
    }

    fn of_spool(name: &str, path: &Path, schema: &Schema, context: &Context) -> Result<Reading> {
        let content = FileContent::hash(path, None, &context.stop)?;
        let inputs = vec![Input::survey(name, content, &SpoolFormat(schema.clone()), &Hints::default())?];
        Ok(Reading { schema: schema.clone(), record_types: Vec::new(), inputs, stream: None })
    }

    fn of_files(read: &Read, paths: &[PathBuf], hints: &Hints, context: &Context) -> Result<Reading> {
        let format_for = |content: &FileContent| {
            read.format(content.inner_name(), &context.definition.files).map_err(|fault| fault.under(&["read"]))
        };
        let (mut inputs, mut record_types) = (Vec::new(), Vec::new());
        for path in paths {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let content = FileContent::hash(path, read.member.as_deref(), &context.stop).map_err(in_file(&name))?;
            let format = format_for(&content)?;
            record_types = format.record_types().to_vec();
            inputs.push(Input::survey(&name, content, &*format, hints)?);
        }
        let schema = shared_schema(&inputs)?;
        for input in inputs.iter_mut().filter(|input| !input.layout.schema().is_empty()) {
            if input.places_of(&schema).is_none() {
                let hints = Hints {
                    columns: schema.leaves().into_iter().map(|it| dayend_record::Field::new(it.name, it.ty)).collect(),
                    ..hints.clone()
                };
                *input = Input::survey(&input.note.name, input.content.clone(), &*format_for(&input.content)?, &hints)?;
            }
            let places = input.places_of(&schema).ok_or_else(|| {
                Fault::failed(format!(
                    "{}: its fields have other types than those of the files beside it",
                    input.note.name
                ))
                .hint("declare the fields, or load the files one at a time")
            })?;
            input.order = Some(places).filter(|places| !places.is_sorted());
        }
        Ok(Reading { schema, record_types, inputs, stream: None })
    }

    pub fn shape<'s>(&'s self, context: &'s Context) -> Shape<'s> {
        Shape {
            schema: &self.schema,
            record_types: &self.record_types,
            variables: &context.variables,
            zone: context.zone(),
        }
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

/// The first file's fields, in types that hold those of every file.
fn shared_schema(inputs: &[Input]) -> Result<Schema> {
    let mut named = inputs.iter().filter(|input| !input.layout.schema().is_empty());
    let Some(first) = named.next() else { return Ok(Schema::default()) };
    let mut shared = first.layout.schema().clone();
    for input in named {
        let own = input.layout.schema();
        let odd = own
            .names()
            .find(|name| shared.find(name).is_none())
            .or_else(|| shared.names().find(|name| own.find(name).is_none()));
        if let Some(odd) = odd {
            return Err(Fault::failed(format!(
                "only one of {} and {} has the field `{odd}`",
                first.note.name, input.note.name
            ))
            .hint("the files of one step have the same fields: load these one at a time"));
        }
        // A file with no records says nothing about types.
        for field in own.fields.iter().filter(|_| input.note.has_records()) {
            if let Some(index) = shared.find(&field.name) {
                let known = &mut shared.fields[index].ty;
                *known = if first.note.has_records() { known.widen(&field.ty) } else { field.ty.clone() };
            }
        }
    }
    Ok(shared)
}

/// Puts the file's name in front of a fault that is about its content.
pub(crate) fn in_file(name: &str) -> impl Fn(Fault) -> Fault {
    move |fault| if fault.kind == FaultKind::Failed { fault.context(name) } else { fault }
}

impl Input {
    fn survey(name: &str, content: FileContent, format: &dyn ReadFormat, hints: &Hints) -> Result<Input> {
        let layout = format.survey(Arc::new(content.clone()), hints).map_err(in_file(name))?;
        let arena = Arena::new();
        let mut first = Batch::new(&arena, layout.schema().len(), 1);
        layout.open(None).and_then(|mut source| source.fill(&mut first)).map_err(in_file(name))?;
        let first_record = first.rows.first().map(|row| {
            let spelled = format!("{:?}", row.values);
            blake3::hash(if row.raw.is_empty() { spelled.as_bytes() } else { row.raw.trim_ascii_end() }).to_string()
        });
        let note = InputNote {
            name: name.to_owned(),
            digest: content.digest(),
            size: content.size(),
            first_record,
            records: layout.stated_records(),
            controls_hold: false,
        };
        Ok(Input { note, content, layout, order: None })
    }

    fn places_of(&self, schema: &Schema) -> Option<Vec<usize>> {
        let own = self.layout.schema();
        let place = |field: &dayend_record::Field| {
            names::find(&field.name, own.names()).filter(|&at| own.fields[at].ty == field.ty)
        };
        if own == schema { Some((0..own.len()).collect()) } else { schema.fields.iter().map(place).collect() }
    }

    pub fn open(&self, at: &Position) -> Result<InputSource<'_>> {
        let source = self.layout.open(Some(at).filter(|at| **at != Position::default()));
        Ok(InputSource { input: self, source: source.map_err(in_file(&self.note.name))? })
    }

    /// From 0 to 1.
    pub fn fraction_at(&self, position: &Position) -> f64 {
        match self.layout.stated_records() {
            Some(records) => position.records as f64 / records.max(1) as f64,
            None => position.offset as f64 / self.note.size.max(1) as f64,
        }
    }
}

/// Gives a file's fields in the step's order, and its name to its faults.
pub(crate) struct InputSource<'i> {
    input: &'i Input,
    source: Box<dyn Source>,
}

impl Source for InputSource<'_> {
    fn fill(&mut self, batch: &mut Batch<'_>) -> Result<()> {
        self.source.fill(batch).map_err(in_file(&self.input.note.name))?;
        if let Some(order) = &self.input.order {
            for row in &mut batch.rows {
                let own = batch.arena.alloc_slice_copy(row.values);
                row.values.iter_mut().zip(order).for_each(|(value, &place)| *value = own[place]);
            }
        }
        Ok(())
    }

    fn position(&self) -> Position {
        self.source.position()
    }
}

/// Calls `visit` with each batch until the source ends.
pub(crate) fn each_batch(
    source: &mut dyn Source,
    width: usize,
    mut visit: impl FnMut(&mut Batch) -> Result<()>,
) -> Result<()> {
    let mut arena = Arena::new();
    loop {
        arena.reset();
        let mut batch = Batch::new(&arena, width, Batch::ROWS);
        source.fill(&mut batch)?;
        if batch.rows.is_empty() {
            return Ok(());
        }
        visit(&mut batch)?;
    }
}
