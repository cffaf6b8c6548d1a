//! A step's rules and outputs, bound to the fields of its input.

mod carry;
mod columns;
mod file;
mod output;
mod picks;
mod unseen;

use dayend_port::RecordType;
use dayend_program::Program;
use dayend_project::{Files, Step};
use dayend_record::{Fault, Field, Result, Schema, Type, Value};
use dayend_rules::{Expression, RuleSet, Rules, Scope, Variables};
use indexmap::IndexMap;

pub(crate) use self::carry::Carry;
pub(crate) use self::columns::{keyed_outputs, new_columns, require_key, to_table};
pub(crate) use self::file::FileOutput;
pub(crate) use self::output::Output;
pub(crate) use self::picks::{Offer, Picks};
use crate::lookup::LookupTable;

/// What a plan is bound to.
#[derive(Clone, Copy)]
pub(crate) struct Shape<'s> {
    pub schema: &'s Schema,
    pub record_types: &'s [RecordType],
    pub lookups: &'s [LookupTable],
    pub variables: &'s Variables,
    pub zone: Option<&'s str>,
    pub files: &'s Files,
}

/// A row holds the source's fields, then a group for each lookup, then what `map` and `program` add.
pub(crate) struct Plan {
    /// The key of each lookup.
    pub lookups: Vec<Vec<Expression>>,
    /// With the `map` that comes before it.
    pub program: Option<(Rules, Program)>,
    /// The rest.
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
        let mut schemas = shape.lookups.iter().map(|table| &table.schema).chain([shape.schema]);
        if step.program.is_some() && schemas.any(|schema| schema.fields.iter().any(|field| field.ty.has_unknown())) {
            return Plan::bind_for_program(step, shape, file);
        }
        Plan::bind_leaving(step, shape, file, &|_| false)
    }

    /// A program may fill a field that came with no values, which is then text. Where the step needs it to be something
    /// else, it stays unknown instead, and the program must leave it null.
    fn bind_for_program(step: &Step, shape: Shape, file: Option<&str>) -> Result<Plan, Vec<Fault>> {
        let suits_files = |plan: &Plan| {
            let mut files = step.write.iter().zip(&plan.outputs).filter(|(write, _)| write.file.is_some());
            files.all(|(write, output)| FileOutput::bind(write, output, shape).is_ok())
        };
        let all_text = Plan::bind_leaving(step, shape, file, &|_| false);
        if all_text.as_ref().is_ok_and(suits_files) {
            return all_text;
        }
        let mut plan = match Plan::bind_leaving(step, shape, file, &|_| true) {
            Ok(plan) if suits_files(&plan) => plan,
            all_unknown => return all_text.or(all_unknown),
        };
        // Fields are tried as text many at a time, since few of them are at fault.
        let mut is_left = vec![true; plan.width()];
        let fields = plan.rules.schema().fields.iter().enumerate();
        let mut trials: Vec<Vec<usize>> =
            vec![fields.filter(|(_, it)| it.ty.has_unknown()).map(|(at, _)| at).collect()];
        while let Some(mut trial) = trials.pop() {
            let tried = Plan::bind_leaving(step, shape, file, &|at| is_left[at] && trial.binary_search(&at).is_err());
            if let Some(better) = tried.ok().filter(suits_files) {
                trial.iter().for_each(|&at| is_left[at] = false);
                plan = better;
            } else if trial.len() > 1 {
                trials.extend([trial.split_off(trial.len() / 2), trial]);
            }
        }
        Ok(plan)
    }

    /// `is_left` picks the fields that stay unknown on their way through the program.
    fn bind_leaving(
        step: &Step,
        shape: Shape,
        file: Option<&str>,
        is_left: &dyn Fn(usize) -> bool,
    ) -> Result<Plan, Vec<Fault>> {
        let mut variables = shape.variables.clone();
        variables.set("source.file", Type::Text, file.map_or(Value::Null, Value::Text));
        let shape = Shape { variables: &variables, ..shape };
        // An input that does not even name its fields has no records for the rules to meet.
        let bare = Step { write: vec![Default::default(); step.write.len()], ..Step::default() };
        let step = if shape.schema.is_empty() { &bare } else { step };

        let mut written_types = vec![false; shape.record_types.len().max(1)];
        for (index, write) in step.write.iter().enumerate() {
            let types = output::types_of(write, shape.record_types).map_err(|fault| vec![in_write(index)(fault)])?;
            types.into_iter().for_each(|ty| written_types[ty] = true);
        }
        let (mut schema, mut qualified_only) = (shape.schema.clone(), shape.groups_of(|ty| !written_types[ty]));
        let mut lookups = Vec::new();
        for (table, (name, lookup)) in shape.lookups.iter().zip(&step.lookup) {
            let scope = Scope { schema: &schema, ..shape.scope(&qualified_only) };
            lookups.push(bind_key(&lookup.key, table, &scope).map_err(|fault| vec![fault.under(&["lookup", name])])?);
            qualified_only.push(schema.len());
            schema.fields.push(Field::new(name, Type::Group(table.schema.clone())));
        }
        let scope = Scope { schema: &schema, ..shape.scope(&qualified_only) };
        let (program, rules) = match &step.program {
            None => (None, Rules::compile(&rule_set(step), &scope)?),
            Some(options) => {
                let map = Rules::compile(&RuleSet { map: pairs(&step.map), ..RuleSet::default() }, &scope)?;
                let mut sent = map.schema().clone();
                for (_, field) in sent.fields.iter_mut().enumerate().filter(|(index, _)| !is_left(*index)) {
                    field.ty = field.ty.replacing(&Type::Unknown, &Type::Text);
                }
                let program = Program::bind(options, &sent, &mut |path| shape.files.text(path))
                    .map_err(|fault| vec![fault.under(&["program"])])?;
                let rules = Rules::compile(
                    &RuleSet { map: Vec::new(), ..rule_set(step) },
                    &Scope { schema: program.schema(), ..scope },
                )?;
                (Some((map, program)), rules)
            }
        };

        let looked_up: Vec<usize> = (shape.schema.len()..schema.len()).collect();
        let (mut outputs, mut faults) = (Vec::new(), Vec::new());
        for (index, write) in step.write.iter().enumerate() {
            match unseen::bind_output(write, &step.write, Shape { schema: rules.schema(), ..shape }, &looked_up) {
                Ok(output) => outputs.push(output),
                Err(more) => faults.extend(more.into_iter().map(in_write(index))),
            }
        }
        if faults.is_empty() { Ok(Plan { lookups, program, rules, outputs, written_types }) } else { Err(faults) }
    }

    /// The number of values in a row once the step's rules have added theirs.
    pub fn width(&self) -> usize {
        self.rules.schema().len()
    }

    /// By the step's own rules, and not by its outputs.
    pub fn fields_read(&self) -> Vec<Vec<usize>> {
        let keys = self.lookups.iter().flatten().flat_map(Expression::fields);
        keys.chain(self.program.iter().flat_map(|(map, _)| map.fields())).chain(self.rules.fields()).collect()
    }

    /// By its rules and its outputs. `None` for all of them, which a program is given.
    pub fn fields_needed(&self) -> Option<Vec<Vec<usize>>> {
        let by_outputs = self.outputs.iter().flat_map(Output::fields_read);
        self.program.is_none().then(|| self.fields_read().into_iter().chain(by_outputs).collect())
    }
}

fn bind_key(key: &IndexMap<String, String>, table: &LookupTable, scope: &Scope) -> Result<Vec<Expression>> {
    if scope.schema.find(&table.name).is_some() {
        return Err(Fault::definition(format!("there is a field `{}` already", table.name))
            .hint("give the lookup another name"));
    }
    let bind = |(column, text): (&String, &String)| {
        let expression = Expression::compile(text, scope)?;
        match table.schema.find(column).map(|place| &table.schema.fields[place].ty) {
            // 7 would become '7', and quietly miss '007'.
            Some(Type::Text) if expression.ty().is_number() => {
                Err(Fault::definition(format!("`{column}` is text, and `{text}` is a number"))
                    .hint("declare the field as text, or cast it, with lpad if the keys have leading zeros"))
            }
            Some(ty) if !expression.ty().converts_to(ty) => {
                Err(Fault::definition(format!("`{column}` is {ty}, and `{text}` is {}", expression.ty()))
                    .hint("cast it"))
            }
            _ => Ok(expression),
        }
    };
    key.iter().map(|entry| bind(entry).map_err(|fault| fault.under(&["key", entry.0]))).collect()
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
