//! What a step's expressions can name, besides a record's fields.

use dayend_project::{Definition, Phase};
use dayend_record::{Arena, Fault, Result, Schema, Type, Value};
use dayend_rules::{Expression, Scope, Variables};
use dayend_store::{Params, Step, StepState};
use jiff::civil::Date;

/// The parts of a job's scope that are the same for every step.
pub(crate) struct JobScope<'d> {
    definition: &'d Definition,
    base: Variables,
}

impl<'d> JobScope<'d> {
    /// With no values, every variable is a null of its type.
    pub fn new(definition: &'d Definition, values: Option<(&Params, Date)>) -> Result<JobScope<'d>> {
        let (mut base, arena) = (Variables::default(), Arena::new());
        base.set("business_date", Type::Date, values.map_or(Value::Null, |(_, date)| Value::Date(date)));
        for (name, param) in &definition.job.params {
            let text = values.and_then(|(params, _)| params.get(name).or(param.default.as_ref()));
            let value = text.map_or(Ok(Value::Null), |text| param.ty.parse(text, &arena));
            let value = value
                .map_err(|reason| Fault::definition(format!("parameter {name}: {reason}")).under(&["params", name]))?;
            base.set(&format!("params.{name}"), param.ty.value_type(), value);
        }
        Ok(JobScope { definition, base })
    }

    pub fn base(&self) -> &Variables {
        &self.base
    }

    /// Only steps that are sure to be over are in scope, so that no expression depends on a race.
    pub fn for_step(&self, index: usize, steps: Option<&[Step]>) -> Variables {
        let (job, mut variables) = (&self.definition.job, self.base.clone());
        let mentioned = self.definition.mentioned_steps();
        let ancestors = if mentioned.is_empty() { Vec::new() } else { job.ancestors(index) };
        for &other in mentioned.iter().filter(|&&it| ancestors[it] || job.phase(it) < job.phase(index)) {
            let (name, step) = (job.name_of(other), steps.map(|steps| &steps[other]));
            let mut set = |field: &str, ty, value: Option<Value>| {
                variables.set(&format!("steps.{name}.{field}"), ty, value.unwrap_or(Value::Null))
            };
            let counts = step.map(|step| step.counts.unwrap_or_default());
            set("state", Type::Text, step.map(|step| Value::Text(step.state.word())));
            set("rc", Type::Integer, step.and_then(|step| step.rc).map(Value::Integer));
            // An output that was cut or masked is withheld: using it must fail, and not pass on something else.
            if step.is_none_or(|step| step.output.is_some() || step.state != StepState::Succeeded) {
                set("output", Type::Text, step.map(|step| Value::Text(step.output.as_deref().unwrap_or_default())));
            }
            set("message", Type::Text, step.map(|step| Value::Text(step.message.as_deref().unwrap_or_default())));
            set("read", Type::Integer, counts.map(|it| Value::Integer(it.read as i64)));
            set("written", Type::Integer, counts.map(|it| Value::Integer(it.written as i64)));
            set("filtered", Type::Integer, counts.map(|it| Value::Integer(it.filtered as i64)));
            set("rejected", Type::Integer, counts.map(|it| Value::Integer(it.rejected as i64)));
            if let Some(task) = job.steps[other].task.as_ref().filter(|_| job.steps[other].for_each.is_none()) {
                crate::task::set_answers(&mut variables, name, task, step.and_then(|step| step.output.as_deref()));
            }
        }
        if job.phase(index) != Phase::Main {
            let failed = steps.and_then(|steps| steps.iter().find(|step| step.state == StepState::Failed));
            let known = |text| steps.map_or(Value::Null, |_| Value::Text(text));
            variables.set("failure.step", Type::Text, known(failed.map_or("", |step| &step.name)));
            variables.set(
                "failure.message",
                Type::Text,
                known(failed.and_then(|step| step.message.as_deref()).unwrap_or_default()),
            );
        }
        variables
    }

    /// Whether [`for_step`](Self::for_step) needs the steps at all.
    pub fn reads_steps(&self, index: usize) -> bool {
        let job = &self.definition.job;
        job.phase(index) != Phase::Main
            || !self.definition.mentioned_steps().is_empty() && !job.predecessors(index).is_empty()
    }

    pub fn condition(&self, text: &str, variables: &Variables) -> Result<Expression> {
        let zone = self.definition.settings.zone.as_deref();
        Expression::condition(text, &Scope { schema: &Schema::default(), variables, qualified_only: &[], zone })
    }

    /// Whether the step at this index is to run.
    pub fn when(&self, index: usize, steps: &[Step]) -> Result<bool> {
        let Some(text) = &self.definition.job.steps[index].when else { return Ok(true) };
        let holds = self.condition(text, &self.for_step(index, Some(steps))).map_err(explain_withheld)?.holds(
            &[],
            0,
            &Arena::new(),
        );
        holds.map_err(|reason| Fault::failed(format!("{reason}, in `when: {text}`")))
    }
}

/// `check` has passed the name, so at run time only a withheld output can be unknown.
pub(crate) fn explain_withheld(fault: Fault) -> Fault {
    if fault.unknown_name().is_some_and(|name| name.ends_with(".output")) {
        return fault.hint(
            "that step's output was not kept, being over 64 KiB, not text, or holding a NUL or a secret: pass it in a file (a \
             pod's is what it writes to /dev/termination-log)",
        );
    }
    fault
}

/// One item of a `for_each`, as the store keeps it: each field's name, type and text. A lone value has no name.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Item(pub Vec<(String, String, Option<String>)>);

/// A stored item as people read it: `a.csv`, or `code=BC size=2`.
pub fn describe_item(stored: &str) -> String {
    let field = |(name, _, text): (String, String, Option<String>)| match (name.as_str(), text.unwrap_or_default()) {
        ("", text) => text,
        (name, text) => format!("{name}={text}"),
    };
    let item = serde_json::from_str(stored).map(|Item(fields)| fields.into_iter().map(field).collect::<Vec<_>>());
    item.map_or_else(|_| stored.to_owned(), |fields| fields.join(" "))
}

impl Item {
    pub fn of_text(text: &str) -> Item {
        Item(vec![(String::new(), Type::Text.to_string(), Some(text.to_owned()))])
    }

    /// A field that cannot be written as text is left out, so that using it fails.
    pub fn of_row(schema: &Schema, values: &[Value]) -> Item {
        let arena = Arena::new();
        let field = |(field, value): (&dayend_record::Field, &Value)| {
            let ty = if field.ty.is_nested() { &Type::Json } else { &field.ty };
            let text = dayend_record::convert(*value, &field.ty, &Type::Text, &arena).ok()?;
            Some((field.name.clone(), ty.to_string(), (!text.is_null()).then(|| text.to_string())))
        };
        Item(schema.fields.iter().zip(values).filter_map(field).collect())
    }

    /// As `item`, or `item.FIELD`.
    pub fn set(&self, variables: &mut Variables) -> Result<()> {
        let arena = Arena::new();
        for (name, ty, text) in &self.0 {
            let ty: Type = ty.parse().map_err(Fault::failed)?;
            let value =
                dayend_record::convert(text.as_deref().map_or(Value::Null, Value::Text), &Type::Text, &ty, &arena)
                    .map_err(Fault::failed)?;
            variables.set(format!("item.{name}").trim_end_matches('.'), ty, value);
        }
        Ok(())
    }
}
