//! A step's expressions: their names and types where its fields are declared, and otherwise their syntax.

use dayend_port::ReadFormat;
use dayend_project::{Step, Write};
use dayend_record::{Fault, Result, Schema, names};
use dayend_rules::{Expression, RuleSet, Rules};

use super::Checker;
use crate::control::bind_controls;
use crate::partition::KeyHash;
use crate::plan::{FileOutput, Plan, Shape, in_write, pairs, rule_set};

/// Whether the step reads no field but these, and those that it makes itself.
pub(super) fn names_only(step: &Step, schema: &Schema) -> bool {
    let reads_more = |write: &Write| {
        write.when.is_some() || !write.map.is_empty() || write.columns.is_some() || !write.sql.is_empty()
    };
    let is_plain =
        step.control.is_empty() && step.sort.is_none() && step.program.is_none() && step.partitions.is_none();
    let known =
        |name: &String| schema.find(name).is_some() || names::find(name, step.map.keys().map(String::as_str)).is_some();
    is_plain
        && !step.write.iter().any(reads_more)
        && rule_set(step).names().iter().all(|name| name == "business_date" || known(name))
}

impl<'c> Checker<'c> {
    pub(super) fn shape<'s>(&self, schema: &'s Schema, format: &'s dyn ReadFormat) -> Shape<'s>
    where
        'c: 's,
    {
        let (definition, record_types) = (self.definition, format.record_types());
        Shape {
            schema,
            record_types,
            lookups: &[],
            variables: self.variables,
            zone: definition.settings.zone.as_deref(),
            files: &definition.files,
        }
    }

    pub(super) fn bind(&mut self, step: &Step, shape: Shape, is_exact: bool) {
        let mut faults: Vec<Fault> = bind_controls(step, shape).into_iter().filter_map(Result::err).collect();
        let kept_together: Vec<String> =
            step.partitions.iter().flat_map(|partitions| partitions.kept_together().cloned()).collect();
        faults.extend(KeyHash::new(&kept_together, shape).err());
        match (Plan::bind(step, shape, None), &step.sort) {
            (Err(more), _) => faults.extend(more),
            (Ok(_), Some(sort)) => faults
                .extend(sort.check(shape.schema, shape.record_types).into_iter().map(|fault| fault.under(&["sort"]))),
            // Undeclared fields would be written too, so only an exact layout can be met with a file's.
            (Ok(plan), None) if is_exact && self.found.faults.is_empty() => {
                let files = step
                    .write
                    .iter()
                    .zip(&plan.outputs)
                    .enumerate()
                    .filter(|(_, (write, _))| write.file.as_ref().is_some_and(|it| !it.ends_with('}')));
                faults.extend(files.filter_map(|(index, (write, output))| {
                    FileOutput::bind(write, output, shape).map_err(in_write(index)).err()
                }));
            }
            (Ok(_), None) => {}
        }
        self.found.faults.extend(faults.into_iter().map(|fault| match &fault.hint {
            Some(hint) if !is_exact && fault.unknown_name().is_some() && !hint.starts_with("did you mean") => {
                let hint = format!("{hint}; if the file has such a field, declare it under `fields`");
                fault.hint(hint)
            }
            _ => fault,
        }));
    }

    pub(super) fn syntax(&mut self, step: &Step) {
        self.found.faults.extend(Rules::check_syntax(&rule_set(step)));
        for (name, text) in &step.control {
            self.note(Expression::check_syntax(text), &["control", name]);
        }
        for (index, write) in step.write.iter().enumerate() {
            let when = write
                .when
                .as_deref()
                .and_then(|text| Expression::check_syntax(text).err())
                .map(|fault| fault.under(&["when"]));
            let map = Rules::check_syntax(&RuleSet { map: pairs(&write.map), ..RuleSet::default() });
            self.found.faults.extend(when.into_iter().chain(map).map(in_write(index)));
        }
        if !rule_set(step).names().is_empty() {
            self.found.unverified.push("the names and types in its rules, which depend on what it reads".to_owned());
        }
    }
}
