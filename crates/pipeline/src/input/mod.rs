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
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use dayend_port::{Content, Hints, Layout, Position, ReadFormat, RecordType, Source};
use dayend_project::Read;
use dayend_record::{Arena, Batch, Fault, FaultKind, Field, Result, Row, Schema, Value};

pub(crate) use self::bucket::{Copies, is_s3_url};
pub(crate) use self::content::FileContent;
pub(crate) use self::note::InputNote;
pub use self::paths::files_matching;
use self::paths::list_files;
pub(crate) use self::paths::patterns_of;
pub(crate) use self::query::Query;
pub use self::query::each_row;
pub(crate) use self::repeat::{Enough, Overlap};
pub(crate) use self::sample::Sample;
use self::sample::{HEAD_RECORDS, RecordHasher, Sampler};
use self::spool::SpoolFormat;
use self::union::{Fit, Union};
use crate::Context;

/// How many of an input's records are remembered, to know it by after an edit.
const FIRST_RECORDS: usize = 8;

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
    /// For each file that it has been compared with: what it has of that one, if it is a repeat.
    overlaps: Mutex<HashMap<(String, Enough), Option<Overlap>>>,
}

/// Files that are read as one, with the fields that they share.
#[derive(Default)]
pub(crate) struct InputSet {
    pub schema: Schema,
    pub record_types: Vec<RecordType>,
    pub inputs: Vec<Input>,
    pub copies: Copies,
}

impl InputSet {
    pub fn of_spool(name: &str, path: &Path, schema: &Schema, context: &Context) -> Result<InputSet> {
        let content = FileContent::hash(path, None, &context.stop)?;
        let inputs = vec![Input::survey(name, content, &SpoolFormat(schema.clone()), &Hints::default())?];
        Ok(InputSet { schema: schema.clone(), inputs, ..InputSet::default() })
    }

    /// Each file is surveyed on its own, so the set has no schema.
    pub fn of_unlike_files(read: &Read, hints: &Hints, context: &Context) -> Result<InputSet> {
        InputSet::of_listed(read, None, hints, context)
    }

    fn of_listed(
        read: &Read,
        planned: Option<&[(String, String)]>,
        hints: &Hints,
        context: &Context,
    ) -> Result<InputSet> {
        let mut set = InputSet::default();
        let wanted: Option<HashSet<&(String, String)>> = planned.map(|files| files.iter().collect());
        let mut found = HashSet::new();
        for path in list_files(read, planned, &mut set.copies, context)? {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let content = FileContent::hash(&path, read.member.as_deref(), &context.stop).map_err(in_file(&name))?;
            if let Some(wanted) = &wanted {
                let Some(file) = wanted.get(&(name.to_string(), content.digest())) else { continue };
                found.insert(*file);
            }
            let format = format_of(read, &content, context)?;
            set.record_types = format.record_types().to_vec();
            set.inputs.push(Input::survey(&name, content, &*format, hints)?);
        }
        let missing = planned.into_iter().flatten().find(|file| !found.contains(file));
        missing.map_or(Ok(set), |(name, _)| Err(not_as_planned(name)))
    }

    pub fn of_files(read: &Read, hints: &Hints, context: &Context) -> Result<InputSet> {
        InputSet::of_unlike_files(read, hints, context)?.in_one_schema(read, hints, context)
    }

    /// Just the `planned` files, each by its name and digest.
    pub fn of_planned(read: &Read, planned: &[(String, String)], hints: &Hints, context: &Context) -> Result<InputSet> {
        InputSet::of_listed(read, Some(planned), hints, context)?.in_one_schema(read, hints, context)
    }

    /// A file whose fields were inferred as other types than the rest's is surveyed again, with theirs.
    fn in_one_schema(mut self, read: &Read, hints: &Hints, context: &Context) -> Result<InputSet> {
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
        Ok(InputSet { schema, ..self })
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
