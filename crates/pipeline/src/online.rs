//! A step's rules, applied to one record that a caller sends.

use std::sync::Arc;

use dayend_port::Hints;
use dayend_project::{Read, Step, Write};
use dayend_record::{Arena, Batch, Fate, Fault, Problem, Result, Schema, Value, json, names, value_at};
use indexmap::IndexMap;
use serde_json::value::RawValue;

use crate::Context;
use crate::judge::{UserProgram, in_one, judge};
use crate::lookup::{LookupTable, Lookups};
use crate::plan::{Plan, Shape, first_fault};
use crate::typing::{Mentions, Retyping, expressions};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The record after the rules, as a JSON object with exact numbers.
    Passed(String),
    Filtered,
    Rejected(Problem),
}

/// Applies the step's `lookup`, `map`, `program`, `check` and `filter`. Its `read.json.fields` declare types.
pub fn apply_rules(step: &Step, record_json: &[u8], context: &Context) -> Result<Verdict> {
    let options = step.read.as_ref().and_then(|read| read.json.clone().or(read.jsonl.clone())).unwrap_or_default();
    let declared: Vec<String> = options.fields.keys().cloned().collect();
    let mut read = Read { jsonl: Some(options), ..Read::default() };
    read.jsonl.iter_mut().for_each(|options| (options.records, options.encoding) = (None, None));
    let line = one_line(record_json, !declared.is_empty())?;
    let hints = Hints { zone: context.zone().map(str::to_owned), ..Hints::default() };
    let layout = match read.format("", &context.definition.files)?.survey(Arc::new(line), &hints) {
        Ok(layout) => layout,
        Err(fault) if fault.kind == dayend_record::FaultKind::Failed => {
            let reason = fault.message.trim_start_matches("line 1: ");
            return Ok(Verdict::Rejected(Problem::in_record(reason)));
        }
        Err(fault) => return Err(fault),
    };
    let arena = Arena::new();
    let mut decoded = Batch::new(&arena, layout.schema().len(), 1);
    layout.open(None)?.fill(&mut decoded)?;
    let mut record = decoded.rows.pop().ok_or_else(|| Fault::definition("expected a JSON object, found nothing"))?;
    if let Fate::Rejected(problems) = record.fate {
        return Ok(Verdict::Rejected(in_one(problems)));
    }

    let step = &Step { write: vec![Write::default()], ..step.clone() };
    let (schema, tables) = (layout.schema(), &LookupTable::open_all(step, context)?);
    let is_declared = |name: &str| names::find(name, declared.iter().map(String::as_str)).is_some();
    let open = Mentions::of(&expressions(step)).open_fields(schema, &is_declared);
    let looks: Vec<_> = open.iter().map(|field| field.look(record.values, false)).collect();
    let (variables, zone, files) = (&context.variables, context.zone(), &context.definition.files);
    let shape = Shape { schema, record_types: &[], lookups: tables, variables, zone, files };
    let bind = |schema: &Schema| Plan::bind(step, Shape { schema, ..shape }, None);
    let (retyping, plan) = Retyping::search(schema, &open, &looks, bind).map_err(blame_the_record)?;
    retyping.apply(record.values, &arena);

    let mut batch = Batch::new(&arena, plan.width(), 1);
    batch.push(record.origin, record.raw).values[..record.values.len()].copy_from_slice(record.values);
    let mut lookups = Lookups::over(tables, schema.len(), plan.fields_needed(), context, &|_| None);
    let mut program = UserProgram::start(step, &plan, context)?;
    judge(&mut batch, &plan, &mut lookups, program.as_mut())?;
    program.map_or(Ok(()), UserProgram::finish)?;
    record = batch.rows.swap_remove(0);
    Ok(match record.fate {
        Fate::Filtered => Verdict::Filtered,
        Fate::Rejected(problems) => Verdict::Rejected(in_one(problems)),
        Fate::Live => {
            let offers = plan.outputs[0].for_file(None)?;
            let values: Vec<Value> = offers.iter().map(|offer| value_at(record.values, &offer.path)).collect();
            let mut text = Vec::new();
            json::write_object(&values, &offers.into_iter().map(|offer| offer.field).collect(), &mut text);
            Verdict::Passed(String::from_utf8_lossy(&text).into_owned())
        }
    })
}

/// The record as a line of JSON Lines. A line break in valid JSON is only ever white space.
fn one_line(record_json: &[u8], may_be_empty: bool) -> Result<Vec<u8>> {
    let record_json = record_json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(record_json);
    let members = serde_json::from_slice::<IndexMap<String, &RawValue>>(record_json).map_err(|error| {
        Fault::definition(format!("the record is not a JSON object: {error}"))
            .hint("send one record, such as {\"amount\": 12.50}")
    })?;
    if members.is_empty() && !may_be_empty {
        return Err(Fault::definition("the record has no fields").hint("send those that the rules name"));
    }
    Ok(record_json.iter().map(|&byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte }).collect())
}

fn blame_the_record(faults: Vec<Fault>) -> Fault {
    let lacking = faults.iter().find_map(|fault| {
        let message = format!("the record has no field `{}`, which the rules name", fault.unknown_name()?);
        Some(Fault { message, ..fault.clone() }.hint("send it, as null if it has no value"))
    });
    lacking.unwrap_or_else(|| first_fault(faults))
}
