//! Moving records as bytes: reading a few of their fields, replacing a number, and making blocks again.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use dayend_port::{Blocks, Change, Layout, Movable, Position, RecordForm, Source, TextBytes, Wanted};
use dayend_record::{Arena, Batch, Decimal, Problem, Result, Value};

use super::frame::{Blocking, line_ending};
use super::padded::Padded;
use super::plan::{Leaf, Step, Table, View};
use super::source::Records;
use super::{Format, Surveyed};
use crate::codec::{CodePage, Dialect, Kind, Number, Scalar, Storage, show};
use crate::descriptor::{Blocker, MOST_DESCRIBED, WORD_BYTES};
use crate::{Descriptor, Framing, Signs};

/// Text as the bytes of cp037, for putting it in the order of EBCDIC.
pub fn ebcdic_bytes() -> TextBytes {
    text_bytes(CodePage::cp037())
}

/// Characters that the page lacks come after all those that it has.
fn text_bytes(page: CodePage) -> TextBytes {
    Arc::new(move |text, out| {
        for character in text.chars() {
            match page.byte(character) {
                Some(u8::MAX) => out.extend([u8::MAX, 0]),
                Some(byte) => out.push(byte),
                None => out.extend([u8::MAX].iter().chain(character.encode_utf8(&mut [0; 4]).as_bytes())),
            }
        }
    })
}

pub struct Moving<'l> {
    layout: &'l Surveyed,
    blocking: Rc<Cell<Blocking>>,
}

impl<'l> Moving<'l> {
    pub(super) fn new(layout: &'l Surveyed) -> Moving<'l> {
        Moving { layout, blocking: Rc::default() }
    }

    /// That of the first record, if it is a line and has one.
    fn line_ending(&self) -> Result<Option<Vec<u8>>> {
        let (Records { format, mut framer, .. }, arena) = (self.layout.records(None)?, Arena::new());
        if format.options.framing != Framing::Lines || framer.is_done(&format)? {
            return Ok(None);
        }
        let first = framer.next(&format, &arena)?;
        Ok((framer.position().lines == first.origin.line).then(|| first.raw[first.data.len()..].to_vec()))
    }
}

impl Movable for Moving<'_> {
    fn form(&self) -> Result<RecordForm> {
        let page = &self.layout.format.dialect.page;
        let mut dialect = self.layout.describe();
        dialect.extend(self.line_ending()?.map(|ending| ("line ending".into(), show(&ending, page))));
        Ok(RecordForm {
            bytes: self.layout.span.end,
            dialect,
            text_bytes: page.is_ebcdic().then(|| text_bytes(page.clone())),
            is_ebcdic: page.is_ebcdic(),
            pads_text: true,
            ..RecordForm::default()
        })
    }

    fn open(&self, wanted: &Wanted) -> Result<Box<dyn Source>> {
        let mut plan = (*self.layout.format.plan).clone();
        let mut records = self.layout.records(None)?;
        let paths: Vec<Path> = wanted.fields.iter().map(|path| (&path[..], wanted.strict.contains(path))).collect();
        for (record_type, shape) in plan.shapes.iter_mut().enumerate() {
            let own = plan.types.get(record_type).map(|own| own.field);
            records.padded.extend((plan.schema.len()..).zip(&wanted.padded).filter_map(|(slot, path)| {
                Some(Padded { slot, record_type, leaf: find(&shape.steps, Some(path), path, own)?.clone() })
            }));
            let paths = if wanted.unread_types.contains(&record_type) { &[] } else { &paths[..] };
            shape.steps = narrow(&shape.steps, paths, &own.map_or(Vec::new(), |own| within(paths, own)));
        }
        records.format = Arc::new(Format { plan: Arc::new(plan), ..(*self.layout.format).clone() });
        Ok(Box::new(Watched { records, blocking: self.blocking.clone(), line_ending: self.line_ending()? }))
    }

    fn rewrite(&self, raw: &[u8], change: &Change) -> Result<Vec<u8>, Problem> {
        let Change { record_type, field, number, .. } = *change;
        let format = &*self.layout.format;
        let name = &format.plan.schema.field_at(field).name;
        format.rewrite(raw, record_type, field, number).map_err(|reason| Problem::in_field(name, reason))
    }

    fn blocks(&self) -> Option<Box<dyn Blocks>> {
        let (options, Blocking { longest, is_spanned }) = (&self.layout.format.options, self.blocking.get());
        (options.framing == Framing::Bdw).then(|| {
            // Room for a byte of data, without which no spanned record would end.
            let size = longest.max(2 * WORD_BYTES + 1);
            let most = if is_spanned { usize::MAX } else { (size - WORD_BYTES).min(MOST_DESCRIBED) - WORD_BYTES };
            let blocker = Blocker::new(options.rdw, options.bdw, size, is_spanned);
            Box::new(Reblocker { blocker, rdw: options.rdw, most, data: Vec::new() }) as _
        })
    }
}

/// A source that tells what its blocks were like, and ends an unfinished last line as the first one ends.
struct Watched {
    records: Records,
    line_ending: Option<Vec<u8>>,
    blocking: Rc<Cell<Blocking>>,
}

impl Source for Watched {
    fn fill(&mut self, batch: &mut Batch<'_>) -> Result<()> {
        let filled = self.records.fill(batch);
        self.blocking.set(self.records.framer.blocking);
        if let Some((ending, last)) = self.line_ending.as_ref().zip(batch.rows.last_mut())
            && last.origin.line > self.records.position().lines
        {
            last.raw = batch.arena.alloc_slice_copy(&[&last.raw[..last.raw.len() - 1], ending].concat());
        }
        filled
    }

    fn position(&self) -> Position {
        self.records.position()
    }
}

struct Reblocker {
    blocker: Blocker,
    rdw: Descriptor,
    /// The longest record that the blocks can hold.
    most: usize,
    data: Vec<u8>,
}

impl Blocks for Reblocker {
    fn push(&mut self, raw: &[u8], out: &mut Vec<u8>) {
        self.data.clear();
        each_segment(raw, self.rdw, true, |segment| self.data.extend_from_slice(&raw[segment]));
        if self.data.len() <= self.most {
            return self.blocker.push(&self.data, out);
        }
        // It comes from an input with longer blocks.
        self.blocker.flush(out);
        out.extend_from_slice(raw);
    }

    fn finish(&mut self, out: &mut Vec<u8>) {
        self.blocker.flush(out);
    }
}

/// Gives the places of a record's data in its raw bytes. If it is `blocked`, each segment there has a block to itself.
fn each_segment(raw: &[u8], rdw: Descriptor, blocked: bool, mut visit: impl FnMut(std::ops::Range<usize>)) {
    let (mut at, before) = (0, if blocked { WORD_BYTES } else { 0 });
    while let Some((length, _)) = raw.get(at + before..).and_then(|rest| rdw.record(*rest.first_chunk()?)) {
        at += before + WORD_BYTES + length;
        visit(at - length..at);
    }
}

impl Format {
    fn rewrite(&self, raw: &[u8], record_type: usize, path: &[usize], number: Value) -> Result<Vec<u8>, String> {
        let (plan, framing) = (&self.plan, self.options.framing);
        let mut segments = Vec::new();
        match framing {
            Framing::Rdw | Framing::Bdw => {
                each_segment(raw, self.options.rdw, framing == Framing::Bdw, |segment| segments.push(segment));
            }
            Framing::Lines => {
                segments.push(0..(0..raw.len()).take_while(|&at| line_ending(&raw[at..], self) == 0).count())
            }
            _ => segments.push(0..raw.len()),
        }
        let record: Vec<u8> = segments.iter().flat_map(|segment| &raw[segment.clone()]).copied().collect();
        let (shape, own) = (&plan.shapes[record_type], plan.types.get(record_type).map(|own| own.field));
        let leaf = find(&shape.steps, Some(path), path, own).ok_or("the record has no such field")?;
        let place = self.place(shape, leaf, &record).filter(|place| place + leaf.scalar.size <= record.len());
        let span =
            place.map(|place| place..place + leaf.scalar.size).ok_or("the record ends before this field does")?;
        let keys =
            plan.selector.iter().map(|selector| &selector.key).chain(plan.length_field.iter().map(|(key, _)| key));
        if keys.into_iter().any(|key| key.offset < span.end && span.start < key.end()) || is_counter(&shape.steps, leaf)
        {
            return Err("the field gives the record's type or its length, so it cannot change".into());
        }
        let field = self.encode_like(&leaf.scalar, number, &record[span.clone()])?;
        if framing == Framing::Lines && field.iter().any(|&byte| line_ending(&[byte], self) > 0) {
            return Err(format!("the bytes of {number} would end the record's line"));
        }
        let mut rewritten = raw.to_vec();
        segments.into_iter().flatten().skip(span.start).zip(field).for_each(|(at, byte)| rewritten[at] = byte);
        Ok(rewritten)
    }

    /// ASCII files have two ways to put a sign on a digit, and this keeps that of the bytes that were there.
    fn encode_like(&self, scalar: &Scalar, number: Value, old: &[u8]) -> Result<Vec<u8>, String> {
        let mut field = vec![0; scalar.size];
        let number = if let Value::Integer(integer) = number { Value::Decimal(Decimal::from(integer)) } else { number };
        let is_zoned = matches!(scalar.kind, Kind::Number(Number { storage: Storage::Zoned { .. }, .. }));
        if is_zoned
            && !self.dialect.page.is_ebcdic()
            && old.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'p'..=b'y'))
        {
            scalar.encode(number, &Dialect { signs: Signs::Ascii, ..self.dialect.clone() }, &mut field)?;
        } else {
            scalar.encode(number, &self.dialect, &mut field)?;
        }
        Ok(field)
    }
}

fn is_counter(steps: &[Step], leaf: &Leaf) -> bool {
    steps.iter().any(|step| match step {
        Step::Mark { offset, .. } => *offset == leaf.offset,
        Step::Group { steps, .. } => is_counter(steps, leaf),
        Step::Views(views) => views.iter().any(|view| is_counter(&view.steps, leaf)),
        Step::Leaf(_) | Step::Table(_) => false,
    })
}

/// The item at the path `whole`. `here` is the rest of that path, if it leads through the group that has these steps.
/// The record type's `own` group may stand inside any other.
fn find<'p>(steps: &'p [Step], here: Option<&[usize]>, whole: &[usize], own: Option<usize>) -> Option<&'p Leaf> {
    steps.iter().find_map(|step| match step {
        Step::Leaf(leaf) => (here? == [leaf.slot]).then_some(leaf),
        Step::Group { slot: Some(slot), steps, .. } => {
            find(steps, here.and_then(|here| here.strip_prefix(&[*slot])), whole, own)
        }
        Step::Group { slot: None, steps, .. } => find(steps, whole.strip_prefix(&[own?]), whole, own),
        Step::Views(views) => views.iter().find_map(|view| find(&view.steps, here, whole, own)),
        Step::Mark { .. } | Step::Table(_) => None,
    })
}

/// A wanted field, and whether it is strict. An empty path stands for everything.
type Path<'w> = (&'w [usize], bool);

/// The rest of each path that leads through `slot`.
fn within<'w>(paths: &[Path<'w>], slot: usize) -> Vec<Path<'w>> {
    let rest = |path: &'w [usize]| if path.is_empty() { Some(path) } else { path.strip_prefix(&[slot]) };
    paths.iter().filter_map(|&(path, is_strict)| Some((rest(path)?, is_strict))).collect()
}

/// The steps that decode the `wanted` fields and those `of_own` group, and that find where they stand.
fn narrow(steps: &[Step], wanted: &[Path], of_own: &[Path]) -> Vec<Step> {
    let is_wanted = |slot| !within(wanted, slot).is_empty();
    let mut kept = Vec::new();
    for step in steps {
        match step {
            Step::Leaf(leaf) if !is_wanted(leaf.slot) => {}
            Step::Group { slot, width, steps } => {
                let steps = narrow(steps, &slot.map_or(of_own.to_vec(), |slot| within(wanted, slot)), of_own);
                kept.extend((slot.is_none() || !steps.is_empty()).then_some(Step::Group {
                    slot: *slot,
                    width: *width,
                    steps,
                }));
            }
            Step::Table(table) if !table.slot.is_some_and(is_wanted) => {
                let steps = narrow(&table.steps, &[], of_own);
                if table.counter.is_some() || !steps.is_empty() {
                    kept.push(Step::Table(Box::new(Table { steps, ..(**table).clone() })));
                }
            }
            Step::Views(views) => kept.extend(narrow_views(views, wanted, of_own)),
            _ => kept.push(step.clone()),
        }
    }
    kept
}

fn narrow_views(views: &[View], wanted: &[Path], of_own: &[Path]) -> Vec<Step> {
    let paths_in = |view: &View| view.slots.clone().flat_map(|slot| within(wanted, slot)).collect::<Vec<_>>();
    let paths: Vec<Path> = views.iter().flat_map(paths_in).collect();
    if !paths.is_empty() && !paths.iter().any(|&(_, is_strict)| is_strict) {
        // Whether a view is null depends on all of its fields, and on the other views.
        return vec![Step::Views(views.to_vec())];
    }
    let narrowed = |view: &View, wanted| View {
        steps: narrow(&view.steps, wanted, of_own),
        slots: view.slots.clone(),
        text_over_binary: false,
    };
    // Any view may hold a counter. The flaws of one that stands alone are the record's.
    let counting: Vec<View> = views.iter().map(|view| narrowed(view, &[])).collect();
    let counting = counting.iter().any(|view| !view.steps.is_empty()).then_some(counting);
    let alone = views.iter().filter(|view| !paths_in(view).is_empty()).map(|view| vec![narrowed(view, wanted)]);
    counting.into_iter().chain(alone).map(Step::Views).collect()
}
