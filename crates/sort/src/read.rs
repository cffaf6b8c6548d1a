//! Turns the inputs' records into items.

use dayend_port::Wanted;
use dayend_record::{
    Arena, Batch, Counts, Fate, Fault, Leaf, Origin, Problem, Reject, Result, Row, Schema, Type, Value, place_at,
};

use crate::inputs::{Input, Translation};
use crate::item::{ChunkSorter, Item};
use crate::key::{KeyForm, KeyWriter};
use crate::plan::{Fields, Plan};
use crate::relay::Relay;
use crate::{Job, Others, READING_SHARE, sum};

/// Where some record types are not sorted, every key starts with one of these.
const BEFORE: u8 = 0;
pub const SORTED: u8 = 1;
const AFTER: u8 = 2;

pub struct Reader<'r, 'j> {
    job: &'r mut Job<'j>,
    plan: &'r Plan,
    schema: &'r Schema,
    inputs: &'r [Input<'j>],
    chunk_bytes: usize,
    key_writer: KeyWriter,
    /// For each record type.
    keys: Vec<Vec<KeyField>>,
    wanted: Vec<Vec<usize>>,
    /// How many of those, at the start, are keys and sums.
    strict: usize,
    /// The keys that are text, if the format pads it.
    padded: Vec<Vec<usize>>,
    line_ending: &'r [u8],
    pub counts: Counts,
    /// The type of the first record that was kept without being sorted.
    pub first_other: Option<usize>,
    items_in_chunk: usize,
}

struct KeyField {
    path: Vec<usize>,
    form: KeyForm,
    /// Where the row has it with its padding.
    padded: Option<usize>,
}

/// How far one input has come.
#[derive(Default)]
struct Stage {
    has_sorted: bool,
    /// The first record after those, and its type.
    after: Option<(Origin, usize)>,
}

impl<'r, 'j> Reader<'r, 'j> {
    pub fn new(
        job: &'r mut Job<'j>,
        plan: &'r Plan,
        schema: &'r Schema,
        inputs: &'r [Input<'j>],
        chunk_bytes: usize,
    ) -> Self {
        let form = &inputs[0].form;
        let leaves = plan.sorted().flat_map(|fields| fields.keys.iter().chain(&fields.sums));
        let mut wanted: Vec<_> = leaves.map(|leaf| leaf.path.clone()).collect();
        let strict = wanted.len();
        wanted.extend(job.filter.iter().flat_map(|filter| filter.fields()));
        let mut padded = Vec::new();
        let mut key_fields = |fields: &Fields| {
            let field = |(index, leaf): (usize, &Leaf)| KeyField {
                path: leaf.path.clone(),
                form: KeyForm::new(&job.options.by[index], plan.sorted().map(|fields| &fields.keys[index].ty)),
                padded: (form.pads_text && leaf.ty == Type::Text).then(|| {
                    padded.push(leaf.path.clone());
                    schema.len() + padded.len() - 1
                }),
            };
            fields.keys.iter().enumerate().map(field).collect()
        };
        let keys = plan.types.iter().map(|fields| fields.as_ref().map_or(Vec::new(), &mut key_fields)).collect();
        let line_ending = inputs.iter().find_map(|input| input.form.line_ending.as_ref());
        Reader {
            key_writer: KeyWriter::new(job.options.collation, form),
            line_ending: line_ending.or(form.line_breaks.as_ref().map(|[lf, _]| lf)).map_or(&[], Vec::as_slice),
            job,
            plan,
            schema,
            inputs,
            chunk_bytes,
            keys,
            wanted,
            strict,
            padded,
            counts: Counts::default(),
            first_other: None,
            items_in_chunk: 0,
        }
    }

    pub fn read(&mut self, out: &mut Relay) -> Result<()> {
        let translations = self.inputs.iter().map(|input| input.translation(self.schema, &self.wanted));
        let translations = translations.collect::<Result<Vec<_>>>()?;
        let (total_bytes, mut bytes_before) = (self.inputs.iter().map(|input| input.form.bytes).sum::<u64>(), 0);
        for (number, (input, translation)) in self.inputs.iter().zip(translations).enumerate() {
            let own = |paths: &[Vec<usize>]| -> Vec<_> {
                paths.iter().filter_map(|path| input.own_path(self.schema, path)).collect()
            };
            let in_input = |fault: Fault| fault.context(input.name);
            let unread_types = (0..self.plan.types.len()).filter(|&index| self.plan.types[index].is_none()).collect();
            let strict = own(&self.wanted[..self.strict]);
            let wanted = Wanted { fields: own(&self.wanted), strict, padded: own(&self.padded), unread_types };
            let mut source = input.movable.open(&wanted).map_err(in_input)?;
            let (mut arena, mut stage) = (Arena::new(), Stage::default());
            loop {
                self.job.stop.check()?;
                arena.reset();
                let mut batch = Batch::new(&arena, input.layout.schema().len() + self.padded.len(), Batch::ROWS);
                source.fill(&mut batch).map_err(in_input)?;
                let Some(last) = batch.rows.last() else { break };
                let is_unended = input
                    .form
                    .line_breaks
                    .as_ref()
                    .is_some_and(|breaks| !breaks.iter().any(|end| last.raw.ends_with(end)));
                let unended = is_unended.then_some(last.origin.record);
                for row in &mut batch.rows {
                    self.counts.read += 1;
                    self.judge(row, translation.as_ref(), &arena);
                    if unended == Some(row.origin.record) && row.is_live() {
                        row.raw = arena.alloc_slice_copy(&[row.raw, self.line_ending].concat());
                    }
                    self.take(row, number, &mut stage, out)?;
                }
                let done = (bytes_before + source.position().offset) as f64 / total_bytes.max(1) as f64;
                (self.job.progress)(self.counts.read, READING_SHARE * done.min(1.0));
            }
            bytes_before += input.form.bytes;
        }
        Ok(())
    }

    /// Settles a row's fate.
    #[inline]
    fn judge<'a>(&self, row: &mut Row<'a>, translation: Option<&Translation>, arena: &'a Arena) {
        if let Some(translation) = translation {
            match translation.apply(row.values, self.padded.len(), arena) {
                Ok(values) => row.values = values,
                Err(reason) => row.reject(Problem::in_record(reason)),
            }
        }
        if let Some(filter) = self.job.filter.filter(|_| row.is_live() && self.plan.types[row.record_type].is_some()) {
            match filter.holds(row.values, row.origin.record, arena) {
                Ok(true) => {}
                Ok(false) => row.fate = Fate::Filtered,
                Err(reason) => row.reject(Problem::in_record(format!("filter: {reason}"))),
            }
        }
    }

    #[inline]
    fn take(&mut self, row: &Row, input: usize, stage: &mut Stage, out: &mut Relay) -> Result<()> {
        let fields = self.plan.types[row.record_type].as_ref();
        if let Fate::Rejected(problems) = &row.fate {
            // A record of no known type is given the first, so only a later one can be believed.
            stage.has_sorted |= fields.is_some() && row.record_type > 0;
            self.counts.rejected += 1;
            let (file, problem) = (self.inputs[input].name.to_string(), problems[0].clone());
            return (self.job.reject)(Reject {
                file,
                origin: row.origin,
                problem,
                raw: row.raw.to_vec(),
                carried: String::new(),
            });
        }
        let place = match (fields, stage.after) {
            (Some(_), Some(between)) => return Err(self.stands_between(input, between)),
            (Some(_), None) => SORTED,
            (None, _) if stage.has_sorted => AFTER,
            (None, _) => BEFORE,
        };
        stage.has_sorted |= place == SORTED;
        if !row.is_live() || place != SORTED && self.job.options.others == Some(Others::Drop) {
            self.counts.filtered += 1;
            return Ok(());
        }
        if place != SORTED {
            self.first_other.get_or_insert(row.record_type);
            stage.after = stage.after.or((place == AFTER).then_some((row.origin, row.record_type)));
        }
        let key = |out: &mut Vec<u8>| {
            if self.plan.has_others {
                out.push(place);
            }
            for KeyField { path, form, padded } in &self.keys[row.record_type] {
                let value = place_at(row.values, path);
                self.key_writer.write(*form, value, padded.map_or(&Value::Null, |slot| &row.values[slot]), out);
            }
        };
        Item::write(&mut out.buffer, key, |out| {
            if let Some(fields) = fields.filter(|fields| !fields.sums.is_empty()) {
                sum::write_addends(row, input, fields, out);
            }
            out.extend_from_slice(row.raw);
        });
        self.items_in_chunk += 1;
        if out.buffer.len() + self.items_in_chunk * ChunkSorter::BYTES_AN_ITEM >= self.chunk_bytes {
            self.items_in_chunk = 0;
            out.pass()?;
        }
        Ok(())
    }

    #[cold]
    fn stands_between(&self, input: usize, (origin, record_type): (Origin, usize)) -> Fault {
        let (input, record, name) = (self.inputs[input].name, origin.record, &self.job.record_types[record_type].name);
        Fault::failed(format!("{input}, record {record}: this `{name}` record stands between records that are sorted"))
            .hint("add its type to `sort.records`, or set `sort.others: drop` to leave such records out")
    }
}
