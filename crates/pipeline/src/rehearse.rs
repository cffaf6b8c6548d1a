//! A step that keeps its rows in memory for a test to look at, and writes and records nothing.

use dayend_port::{EncodedRows, Encoder, Refusals};
use dayend_project::{Checkpoint as Cadence, RejectLimit, Step, Write};
use dayend_record::{Arena, Counts, Fault, Field, Problem, Reject, Result, Schema, Type, Value, json};

use crate::Context;
use crate::books::Books;
use crate::commit::{Target, pump};
use crate::control::first_pass;
use crate::ledger::Checkpoint;
use crate::plan::{FileOutput, Offer, Output, Picks, Plan, Shape, first_fault, in_write, require_key};
use crate::produce::{Encoding, Task};
use crate::reading::{Feed, Reading};
use crate::target::hints;

/// Far more than any sample gives. It stops a real input that was named by mistake.
const MOST_BYTES: usize = 64 << 20;

#[derive(Debug, Default)]
pub struct Rehearsal {
    /// For each entry of `write`, its rows as JSON Lines. A file that is named for each key is the field `$file`.
    pub outputs: Vec<Vec<u8>>,
    pub rejects: Vec<Reject>,
    pub filtered: u64,
    bytes: usize,
}

/// Takes the step's input through its controls, rules and outputs, with no limit on rejects or on the rate.
pub fn rehearse(step: &Step, context: &Context) -> Result<Rehearsal> {
    let step = &Step { rate: None, pace: false, ..step.clone() };
    let read = step.read.as_ref().ok_or_else(|| Fault::definition("`read` is missing"))?;
    let mut reading =
        Reading::open(step, &Feed::Defined(read), &hints(step, std::iter::empty(), context), false, context)?;
    let shape = reading.shape(context);
    let plan = Plan::bind(step, shape, None).map_err(first_fault)?;
    let has_records = reading.has_records();
    let bind = |(index, (write, output))| encoding_of(write, output, shape, has_records).map_err(in_write(index));
    let mut encodings = step.write.iter().zip(&plan.outputs).enumerate().map(bind).collect::<Result<Vec<_>>>()?;
    first_pass(step, &mut reading, context)?;

    let no_limit = RejectLimit::Count(u32::MAX.into());
    let books = Books::open(context.observer, no_limit, &reading.notes(), reading.surround(), &[Counts::default()])?;
    let mut rehearsal = Rehearsal { outputs: vec![Vec::new(); encodings.len()], ..Rehearsal::default() };
    let task = Task::whole(step, context, &reading, Cadence::None);
    let end = pump(&task, &books, &mut rehearsal, &mut encodings, Checkpoint::default())?;
    Ok(Rehearsal { filtered: end.counts.filtered, ..rehearsal })
}

fn encoding_of(write: &Write, output: &Output, shape: Shape, has_records: bool) -> Result<Encoding> {
    let offers = match &write.columns {
        // Only the table could say which of them it takes.
        None if write.db.is_some() => Offer::leaves(&output.offers, &|_| false),
        columns => output.for_file(columns.as_deref())?,
    };
    // Without records, nothing shows which fields there are.
    if has_records && output.unseen_item.is_none() {
        require_key(write, &offers)?;
    }
    let mut schema: Schema = offers.iter().map(|offer| offer.field.clone()).collect();
    let (picks, format) = match write.file {
        Some(_) => {
            FileOutput::bind(write, output, shape).map(|it| it.encoding()).map(|it| (it.picks, Some(it.encoder)))?
        }
        None => (Picks::of(&offers), None),
    };
    schema.fields.extend(picks.file_name.as_ref().map(|_| Field::new("$file", Type::Text)));
    Ok(Encoding { picks, encoder: Box::new(AsJson { schema, format, scratch: Vec::new() }) })
}

struct AsJson {
    schema: Schema,
    /// A file's own encoder, which refuses what it would in a run.
    format: Option<Box<dyn Encoder>>,
    scratch: Vec<u8>,
}

impl Encoder for AsJson {
    fn encode<'a>(&mut self, values: &[Value<'a>], arena: &'a Arena, out: &mut Vec<u8>) -> Result<(), Problem> {
        if let Some(format) = &mut self.format {
            self.scratch.clear();
            format.encode(values, arena, &mut self.scratch)?;
        }
        let start = out.len();
        json::write_object(values, &self.schema, out);
        // A `json` value keeps its own layout, in which a line break is only white space.
        out[start..].iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = b' ');
        out.push(b'\n');
        Ok(())
    }
}

impl Rehearsal {
    fn make_room(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        match self.bytes {
            ..=MOST_BYTES => Ok(()),
            _ => Err(Fault::definition(format!("the sample gives over {} MiB of results", MOST_BYTES >> 20))
                .hint("a test needs only a few records")),
        }
    }
}

impl Target for Rehearsal {
    fn begin(&mut self, _: &Checkpoint) -> Result<()> {
        Ok(())
    }

    fn write(&mut self, rows: &[EncodedRows], records: usize, _: &mut Refusals) -> Result<()> {
        for (output, rows) in rows.iter().enumerate() {
            let lines = rows.bytes_of(rows.rows_of(0..records));
            self.make_room(lines.len())?;
            self.outputs[output].extend_from_slice(lines);
        }
        Ok(())
    }

    fn keep_rejects(&mut self, _: u64, rejects: &[Reject]) -> Result<()> {
        self.make_room(rejects.iter().map(|reject| size_of::<Reject>() + reject.raw.len()).sum())?;
        self.rejects.extend_from_slice(rejects);
        Ok(())
    }

    /// They are the test's to judge, and are not reported.
    fn rejects_after(&mut self, _: u64) -> Result<Vec<Reject>> {
        Ok(Vec::new())
    }

    fn commit(&mut self, _: &mut Checkpoint, _: bool) -> Result<()> {
        Ok(())
    }

    fn rollback(&mut self) {}

    fn recover(&mut self) -> Result<Checkpoint> {
        Err(Fault::failed("a test does not start again"))
    }
}
