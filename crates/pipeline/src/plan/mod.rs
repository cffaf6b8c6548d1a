//! A step's rules and outputs, bound to the fields of its input.

mod bindings;
mod carry;
mod columns;
mod output;

use dayend_port::RecordType;
use dayend_project::Step;
use dayend_record::{Fault, Result, Schema, Type, Value};
use dayend_rules::{RuleSet, Rules, Scope, Variables};
use indexmap::IndexMap;

pub(crate) use self::bindings::Bindings;
pub(crate) use self::carry::Carry;
pub(crate) use self::columns::{new_columns, to_table};
pub(crate) use self::output::{Offer, Output, Picks};

/// What a plan is bound to.
#[derive(Clone, Copy)]
pub(crate) struct Shape<'s> {
    pub schema: &'s Schema,
    pub record_types: &'s [RecordType],
    pub variables: &'s Variables,
    pub zone: Option<&'s str>,
}

pub(crate) struct Plan {
    pub rules: Rules,
    pub outputs: Vec<Output>,
    /// For each record type, whether any output takes it.
    pub written_types: Vec<bool>,
}

pub(crate) fn pairs(entries: &IndexMap<String, String>) -> Vec<(&str, &str)> {
    entries.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect()
}

pub(crate) fn rule_set(step: &Step) -> RuleSet<'_> {
    RuleSet { map: pairs(&step.map), check: pairs(&step.check), filter: step.filter.as_deref() }
}

/// A step fails with one fault, so it takes the first. `check` shows them all.
pub(crate) fn first_fault(faults: Vec<Fault>) -> Fault {
    faults.into_iter().next().unwrap_or_else(|| Fault::definition("the rules are at fault"))
}

/// Places a fault under one entry of `write`.
pub(crate) fn in_write(index: usize) -> impl Fn(Fault) -> Fault {
    move |fault| fault.under(&["write", &index.to_string()])
}

impl Plan {
    /// `file` is the value of `source.file`. It changes no type, so every input's plan has the same shape.
    pub fn bind(step: &Step, shape: Shape, file: Option<&str>) -> Result<Plan, Vec<Fault>> {
        let mut variables = shape.variables.clone();
        variables.set("source.file", Type::Text, file.map_or(Value::Null, Value::Text));
        let shape = Shape { variables: &variables, ..shape };
        // An input that does not even name its fields has no records for the rules to meet.
        let bare;
        let step = if shape.schema.is_empty() {
            bare = Step { write: vec![Default::default(); step.write.len()], ..Step::default() };
            &bare
        } else {
            step
        };

        let mut faults = Vec::new();
        let mut written_types = vec![false; shape.record_types.len().max(1)];
        for (index, write) in step.write.iter().enumerate() {
            match output::types_of(write, shape.record_types) {
                Ok(types) => types.into_iter().for_each(|ty| written_types[ty] = true),
                Err(fault) => faults.push(in_write(index)(fault)),
            }
        }
        if !faults.is_empty() {
            return Err(faults);
        }
        let unwritten = shape.groups_of(|ty| !written_types[ty]);
        let rules = Rules::compile(&rule_set(step), &shape.scope(&unwritten))?;
        let mut outputs = Vec::new();
        for (index, write) in step.write.iter().enumerate() {
            match Output::bind(write, &step.write, Shape { schema: rules.schema(), ..shape }) {
                Ok(output) => outputs.push(output),
                Err(more) => faults.extend(more.into_iter().map(in_write(index))),
            }
        }
        if faults.is_empty() { Ok(Plan { rules, outputs, written_types }) } else { Err(faults) }
    }

    /// The number of values in a row once the step's rules have added theirs.
    pub fn width(&self) -> usize {
        self.rules.schema().len()
    }
}

impl<'s> Shape<'s> {
    pub fn scope(&self, qualified_only: &'s [usize]) -> Scope<'s> {
        Scope { schema: self.schema, variables: self.variables, qualified_only, zone: self.zone }
    }

    /// The fields that hold the record types which `chosen` picks by index.
    fn groups_of(&self, chosen: impl Fn(usize) -> bool) -> Vec<usize> {
        self.record_types.iter().enumerate().filter(|(index, _)| chosen(*index)).map(|(_, ty)| ty.field).collect()
    }
}
