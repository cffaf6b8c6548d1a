//! What a step reads: files, each hashed and surveyed, or a query.

mod bucket;
mod content;
mod note;
mod paths;
mod query;
mod repeat;
mod sample;
pub(crate) mod spool;
mod union;
mod unpack;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use dayend_port::{Content, Hints, Layout, Position, ReadFormat, RecordType, Source};
use dayend_project::{Read, Step};
use dayend_record::{Arena, Batch, Fault, FaultKind, Field, Result, Row, Schema, Value};

pub(crate) use self::bucket::{Copies, is_s3_url};
pub(crate) use self::content::FileContent;
pub(crate) use self::note::InputNote;
pub use self::paths::files_matching;
use self::paths::list_files;
pub(crate) use self::query::Query;
pub use self::query::each_row;
use self::repeat::Overlap;
pub(crate) use self::sample::Sample;
use self::sample::{HEAD_RECORDS, RecordHasher, Sampler};
use self::spool::SpoolFormat;
use self::union::{Fit, Union};
use crate::Context;
use crate::lookup::LookupTable;
use crate::plan::Shape;

/// How many of an input's records are remembered, to know it by after an edit.
const FIRST_RECORDS: usize = 8;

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

/// One file.
pub(crate) struct Input {
    /// What the ledger remembers of it.
    pub note: InputNote,
    pub content: FileContent,
    pub layout: Box<dyn Layout>,
    /// How its fields become the step's, if they are not the same.
    fit: Option<Fit>,
    pub sampler: Sampler,
    /// Whether it was read through for its sample's sake.
    is_sampled: AtomicBool,
    /// By the digest of each file that it has been compared with: what it has of that one, if it is a repeat.
    overlaps: Mutex<HashMap<String, Option<Overlap>>>,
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
    copies: Copies,
}

impl Reading {
    /// `may_stream` says that the target can start again from nothing. Otherwise a query is spooled first.
    pub fn open(step: &Step, feed: &Feed, hints: &Hints, may_stream: bool, context: &Context) -> Result<Reading> {
        let lookups = LookupTable::open_all(step, context)?;
        let reading = match feed {
            Feed::Spool { name, path, schema } => Reading::of_spool(name, path, schema, context),
            Feed::Defined(read) if read.db.is_some() => {
                let query = Query::prepare(read, step.partitions.as_ref().and_then(|it| it.range.as_deref()), context)
                    .map_err(|fault| fault.under(&["read"]))?;
                match may_stream || context.store.is_none() {
                    true => Ok(Reading { schema: query.schema.clone(), stream: Some(query), ..Reading::default() }),
                    false => Reading::of_spool(&query.name, &query.spool(context)?, &query.schema, context),
                }
            }
            Feed::Defined(read) => Reading::of_files(read, hints, context).map_err(|fault| fault.under(&["read"])),
            Feed::Planned(read, files) => Reading::of_listed(read, Some(files), hints, context)
                .and_then(|reading| reading.in_one_schema(read, hints, context))
                .map_err(|fault| fault.under(&["read"])),
        };
        Ok(Reading { lookups, ..reading? })
    }

    fn of_spool(name: &str, path: &Path, schema: &Schema, context: &Context) -> Result<Reading> {
        let content = FileContent::hash(path, None, &context.stop)?;
        let inputs = vec![Input::survey(name, content, &SpoolFormat(schema.clone()), &Hints::default())?];
        Ok(Reading { schema: schema.clone(), inputs, ..Reading::default() })
    }

    /// Each file is surveyed on its own, so the reading has no schema.
    pub fn of_unlike_files(read: &Read, hints: &Hints, context: &Context) -> Result<Reading> {
        Reading::of_listed(read, None, hints, context)
    }

    fn of_listed(
        read: &Read,
        planned: Option<&[(String, String)]>,
        hints: &Hints,
        context: &Context,
    ) -> Result<Reading> {
        let mut reading = Reading::default();
        let wanted: Option<HashSet<&(String, String)>> = planned.map(|files| files.iter().collect());
        let mut found = HashSet::new();
        for path in list_files(read, planned, &mut reading.copies, context)? {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let content = FileContent::hash(&path, read.member.as_deref(), &context.stop).map_err(in_file(&name))?;
            if let Some(wanted) = &wanted {
                let Some(file) = wanted.get(&(name.to_string(), content.digest())) else { continue };
                found.insert(*file);
            }
            let format = format_of(read, &content, context)?;
            reading.record_types = format.record_types().to_vec();
            reading.inputs.push(Input::survey(&name, content, &*format, hints)?);
        }
        let missing = planned.into_iter().flatten().find(|file| !found.contains(file));
        missing.map_or(Ok(reading), |(name, _)| Err(not_as_planned(name)))
    }

    pub fn of_files(read: &Read, hints: &Hints, context: &Context) -> Result<Reading> {
        Reading::of_unlike_files(read, hints, context)?.in_one_schema(read, hints, context)
    }

    /// A file whose fields were inferred as other types than the rest's is surveyed again, with theirs.
    fn in_one_schema(mut self, read: &Read, hints: &Hints, context: &Context) -> Result<Reading> {
        let filled: Vec<usize> = (0..self.inputs.len()).filter(|&at| self.inputs[at].note.has_records()).collect();
        let (union, mut own) = Union::of(&filled.iter().map(|&at| &*self.inputs[at].layout).collect::<Vec<_>>());
        let columns = union.schema.leaves().into_iter().map(|leaf| Field::new(leaf.name, leaf.ty)).collect();
        let hints = Hints { columns, ..hints.clone() };
        for (index, &at) in filled.iter().enumerate() {
            let input = &mut self.inputs[at];
            let mut fit = union.fit(&own[index], &*input.layout);
            if fit.as_ref().is_err_and(|misfit| !misfit.is_lacking) {
                let format = format_of(read, &input.content, context)?;
                *input = Input::survey(&input.note.name, input.content.clone(), &*format, &hints)?;
                own[index] = union.shown_by(&*input.layout);
                fit = union.fit(&own[index], &*input.layout);
            }
            self.inputs[at].fit = fit.map_err(|misfit| {
                let names = filled.iter().map(|&at| self.inputs[at].note.name.as_str());
                misfit.fault(index, &names.zip(&own).collect::<Vec<_>>())
            })?;
        }
        // A file with no records says nothing about types, but it may be all there is.
        let widest = self.inputs.iter().map(|input| input.layout.schema()).max_by_key(|schema| schema.len());
        let schema = if filled.is_empty() { widest.cloned().unwrap_or_default() } else { union.schema };
        Ok(Reading { schema, ..self })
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

pub(crate) fn not_as_planned(name: &str) -> Fault {
    Fault::failed(format!("{name} is missing here, or is not the file that the load was planned with"))
        .hint("every worker must see the same file: put it in a shared folder or in S3, and leave it unchanged")
}

fn format_of(read: &Read, content: &FileContent, context: &Context) -> Result<Box<dyn ReadFormat>> {
    let read = if context.corrects.is_some() { &read.for_corrections(content.inner_name()) } else { read };
    read.format(content.inner_name(), &context.definition.files)
}

/// Puts the file's name in front of a fault that is about its content.
pub(crate) fn in_file(name: &str) -> impl Fn(Fault) -> Fault {
    move |fault| if fault.kind == FaultKind::Failed { fault.context(name) } else { fault }
}

/// The same for a record with other quotes, separators, line endings or trailing zeros, or its fields in another order.
fn record_digest(row: &Row) -> String {
    let spelled = |value: &Value| {
        if let Value::Decimal(it) = value { it.normalize().to_string() } else { value.to_string().trim().to_owned() }
    };
    let mut values: Vec<String> = row.values.iter().map(spelled).collect();
    values.sort();
    let known_by = if row.is_live() || row.raw.is_empty() {
        values.join("\0").into_bytes()
    } else {
        row.raw.trim_ascii_end().to_vec()
    };
    blake3::hash(&known_by).to_hex()[..16].to_owned()
}

impl Input {
    fn survey(name: &str, content: FileContent, format: &dyn ReadFormat, hints: &Hints) -> Result<Input> {
        let layout = format.survey(Arc::new(content.clone()), hints).map_err(in_file(name))?;
        let arena = Arena::new();
        let mut first = Batch::new(&arena, layout.schema().len(), HEAD_RECORDS);
        // A fault further on is the load's to meet, after the records before it.
        let filled = layout.open(None).and_then(|mut source| source.fill(&mut first));
        filled.or_else(|fault| if first.rows.is_empty() { Err(fault) } else { Ok(()) }).map_err(in_file(name))?;
        let sampler = Sampler::new(layout.schema(), &first.rows);
        let note = InputNote {
            name: name.to_owned(),
            digest: content.digest(),
            size: content.size(),
            surround: blake3::hash(&layout.surround().0).to_string(),
            first_records: first.rows.iter().take(FIRST_RECORDS).map(record_digest).collect(),
            readings: layout.readings(),
            records: layout.stated_records(),
            controls_hold: false,
        };
        Ok(Input {
            note,
            content,
            layout,
            fit: None,
            sampler,
            is_sampled: AtomicBool::new(false),
            overlaps: Mutex::default(),
        })
    }

    /// The number of values that its source fills in a row.
    pub fn width(&self) -> usize {
        self.fit.as_ref().map_or(self.layout.schema().len(), Fit::width)
    }

    pub fn open(&self, at: &Position) -> Result<InputSource<'_>> {
        let source = self.layout.open(Some(at).filter(|at| **at != Position::default()));
        let hasher = self.sampler.is_begun().then(|| RecordHasher::new(self.layout.schema()));
        Ok(InputSource { input: self, source: source.map_err(in_file(&self.note.name))?, hasher })
    }

    /// A format that is not read from front to back is at its end from the first record on.
    pub fn has_offsets(&self) -> Result<bool> {
        let (arena, mut source) = (Arena::new(), self.open(&Position::default())?);
        source.fill(&mut Batch::new(&arena, self.width(), 1))?;
        Ok(source.position().offset < self.note.size)
    }

    /// From 0 to 1.
    pub fn fraction_at(&self, position: &Position) -> f64 {
        match self.layout.stated_records() {
            Some(records) => position.records as f64 / records.max(1) as f64,
            None => position.offset as f64 / self.note.size.max(1) as f64,
        }
    }
}

/// Gives a file's fields as the step's, its name to its faults, and its records to its sampler.
pub(crate) struct InputSource<'i> {
    input: &'i Input,
    source: Box<dyn Source>,
    hasher: Option<RecordHasher>,
}

impl Source for InputSource<'_> {
    fn fill(&mut self, batch: &mut Batch<'_>) -> Result<()> {
        self.source.fill(batch).map_err(in_file(&self.input.note.name))?;
        match &mut self.hasher {
            Some(_) if batch.rows.is_empty() => self.input.sampler.see_end(self.source.position().records),
            Some(hasher) => self.input.sampler.see(&batch.rows, hasher),
            None => {}
        }
        self.input.fit.iter().for_each(|fit| fit.apply(batch));
        Ok(())
    }

    fn position(&self) -> Position {
        self.source.position()
    }

    fn skip(&mut self, until_offset: u64) -> Result<()> {
        self.source.skip(until_offset).map_err(in_file(&self.input.note.name))
    }
}
