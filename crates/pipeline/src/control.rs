//! The pass over a whole input that comes before its first row: control totals, and the count behind a limit in
//! percent.

use dayend_port::{Position, each_batch};
use dayend_project::{RejectLimit, Step};
use dayend_record::{Arena, Fate, Fault, Result, Row, Schema, Type, Value, pack};
use dayend_rules::{Aggregate, Totals};

use crate::input::{Input, in_file};
use crate::plan::{Plan, Shape, first_fault};
use crate::reading::Reading;
use crate::{Context, Corrected};

pub(crate) fn bind_controls(step: &Step, shape: Shape) -> Vec<Result<Aggregate>> {
    let bind = |(name, text): (&String, &String)| {
        Aggregate::condition(text, &shape.scope(&[])).map_err(|fault| fault.under(&["control", name]))
    };
    step.control.iter().map(bind).collect()
}

pub(crate) fn first_pass(step: &Step, reading: &mut Reading, context: &Context) -> Result<()> {
    let all: Vec<usize> = (0..reading.inputs.len()).collect();
    first_pass_over(step, reading, &all, context)
}

/// Verifies and counts those of the `chosen` inputs whose notes do not already say what the step needs to know.
pub(crate) fn first_pass_over(step: &Step, reading: &mut Reading, chosen: &[usize], context: &Context) -> Result<()> {
    let wants_controls = !step.control.is_empty() && context.corrects.is_none();
    let wants_count = matches!(step.rejects.limit, RejectLimit::Percent(_));
    for &index in chosen {
        let input = &mut reading.inputs[index];
        let verify = wants_controls && !input.note.controls_hold;
        if !verify && (!wants_count || input.note.records.is_some()) {
            continue;
        }
        let mut variables = context.variables.clone();
        variables.set("source.file", Type::Text, Value::Text(&input.note.name));
        let shape = Shape {
            schema: &reading.schema,
            record_types: &reading.record_types,
            lookups: &[],
            variables: &variables,
            zone: context.zone(),
            files: &context.definition.files,
        };
        let bound = bind_controls(step, shape).into_iter().zip(step.control.keys()).filter(|_| verify);
        let controls =
            bound.map(|(aggregate, name)| Ok(Control::new(name, &aggregate?, shape.schema))).collect::<Result<_>>()?;
        input.note.records = Some(read_through(input, controls, shape)?);
        input.note.controls_hold |= verify;
    }
    context.corrects.map_or(Ok(()), |corrected| refuse_other_than_corrections(step, reading, corrected, context))
}

/// More records than there were rejects must include some that are loaded already.
fn refuse_other_than_corrections(
    step: &Step,
    reading: &Reading,
    corrected: &Corrected,
    context: &Context,
) -> Result<()> {
    let plan = Plan::bind(step, reading.shape(context), None).map_err(first_fault)?;
    let (mut records, mut to_write) = (0, 0);
    for input in &reading.inputs {
        each_batch(&mut input.open(&Position::default())?, input.width(), |batch| {
            records += batch.rows.len();
            to_write += batch.rows.iter().filter(|row| plan.written_types[row.record_type]).count() as u64;
            Ok(())
        })?;
    }
    let Corrected { carried, left } = corrected;
    if to_write > *left && !context.choices.allow_duplicate {
        return Err(Fault::blocked(format!(
            "the input has {to_write} records, and only {left} rejects are left to correct"
        ))
        .hint("give it the corrected rejects alone, or add --allow-duplicate if none of these records is loaded"));
    }
    if carried.iter().any(|one| *one != carried[0]) && (records != carried.len() || reading.inputs.len() != 1) {
        return Err(Fault::failed(format!("expected one file with all {} rejects, in their order", carried.len()))
            .hint("they stood under different header records, and only their order says which"));
    }
    Ok(())
}

struct Control<'c> {
    name: &'c str,
    totals: Totals,
    /// The names of the fields that it reads.
    operands: Vec<String>,
    /// The top-level fields that it reads outside its totals.
    outer: Vec<usize>,
}

impl<'c> Control<'c> {
    fn new(name: &'c str, aggregate: &Aggregate, schema: &Schema) -> Control<'c> {
        let operand = |path: &Vec<usize>| schema.field_at(path).name.clone();
        Control {
            name,
            totals: aggregate.start(),
            operands: aggregate.fields().iter().chain(&aggregate.outer_fields()).map(operand).collect(),
            outer: aggregate.outer_fields().iter().map(|path| path[0]).collect(),
        }
    }

    fn add<'a>(&mut self, row: &Row<'a>, arena: &'a Arena) -> Result<()> {
        let failed = |why: String| {
            Fault::failed(format!("control `{}` cannot be verified: record {}: {why}", self.name, row.origin.record))
                .hint("nothing was loaded; ask the sender for a corrected file")
        };
        if let Fate::Rejected(problems) = &row.fate {
            let is_operand = |field: &String| self.operands.contains(field);
            if let Some(problem) =
                problems.iter().find(|it| !self.operands.is_empty() && it.field.as_ref().is_none_or(is_operand))
            {
                return Err(failed(problem.to_string()));
            }
        }
        self.totals.add(row.values, row.origin.record, arena).map_err(failed)
    }
}

/// Gives the number of records.
fn read_through(input: &Input, mut controls: Vec<Control>, shape: Shape) -> Result<u64> {
    let width = shape.schema.len().max(input.width());
    let mut records = 0;
    // Each field's latest value, packed, and how many records of each type there are.
    let (mut latest, mut of_type) = (vec![Vec::new(); width], vec![0u64; shape.record_types.len().max(1)]);
    let wanted: Vec<usize> = controls.iter().flat_map(|control| control.outer.clone()).collect();
    each_batch(&mut input.open(&Position::default())?, width, |batch| {
        records += batch.rows.len() as u64;
        for row in &batch.rows {
            of_type[row.record_type] +=
                u64::from(shape.record_types.get(row.record_type).is_none_or(|ty| !row.values[ty.field].is_null()));
            controls
                .iter_mut()
                .try_for_each(|control| control.add(row, batch.arena))
                .map_err(in_file(&input.note.name))?;
        }
        for &field in &wanted {
            if let Some(row) = batch.rows.iter().rfind(|row| !row.values[field].is_null()) {
                latest[field].clear();
                pack::write(&row.values[field], &mut latest[field]);
            }
        }
        Ok(())
    })?;
    let arena = Arena::new();
    let values: Vec<Value> =
        latest.iter().map(|packed| pack::read(&mut &packed[..], &arena).unwrap_or(Value::Null)).collect();
    let verdict = |control: &Control| {
        let odd = shape
            .record_types
            .iter()
            .zip(&of_type)
            .find(|(ty, count)| control.outer.contains(&ty.field) && **count != 1);
        let why = match (odd, control.totals.finish(&values, &arena)) {
            (Some((ty, 0)), _) => format!("there is no {} record, so the file may be cut short", ty.name),
            (Some((ty, count)), _) => {
                format!("expected one {0} record, found {count} (for several, write sum({0}.FIELD))", ty.name)
            }
            (None, Ok(Value::Boolean(true))) => return None,
            (None, Ok(_)) => control.totals.explain(&values, &arena),
            (None, Err(reason)) => reason,
        };
        Some(format!("control `{}` does not hold: {why}", control.name))
    };
    match controls.iter().filter_map(verdict).collect::<Vec<_>>() {
        failures if failures.is_empty() => Ok(records),
        failures => Err(Fault::failed(failures.join("; "))
            .context(&input.note.name)
            .hint("nothing was loaded; ask the sender for a corrected file")),
    }
}
