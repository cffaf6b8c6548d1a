//! Puts a case's sample through the step, the rules or the route that it names. No connection can be opened.

use std::path::Path;
use std::sync::Arc;

use dayend_pipeline::Context;
use dayend_pipeline::messages::CrossReferences;
use dayend_port::Connect;
use dayend_project::{Case, Definition, Diagnostic, Node, Project, Step, Write, job_name, type_by_spelling};
use dayend_record::{Arena, Fault, FaultKind, Problem, Result, Type, Value, convert, iso, names};
use dayend_store::Params;
use dayend_store::messages::Content;
use dayend_workflow::Unrecorded;

use super::compare::{Found, Results};
use crate::error::flawless;
use crate::routing::open_route;
use crate::runs::sound;
use crate::{App, Error, Trial};

pub(super) struct Stage<'s> {
    pub app: &'s App<'s>,
    pub project: &'s Project,
    pub case: &'s Case,
    /// For the files that are made of samples.
    pub scratch: &'s Path,
}

/// A `Definition` fault from any of these has keys that lead into the case.
impl Stage<'_> {
    pub fn rehearse(&self) -> Result<Found, Error> {
        let connect: Connect = Arc::new(|_| Err(Fault::definition("a test opens no connection")));
        let unrecorded = &Unrecorded { connect: &connect, ..self.app.unrecorded() };
        match (&self.case.job, &self.case.rules, &self.case.route) {
            (Some(job), ..) => self.job(job, unrecorded),
            (_, Some(rules), _) => self.rules(rules, unrecorded),
            (.., route) => self.route(route.as_deref().unwrap_or_default(), unrecorded),
        }
    }

    fn job(&self, name: &str, unrecorded: &Unrecorded) -> Result<Found, Error> {
        let definition = sound(Definition::open(&self.project.job_path(name).map_err(|it| it.under(&["job"]))?))?;
        let index = step_of(self.case, &definition).map_err(|fault| fault.under(&["step"]))?;
        let text = |(name, value): (&String, &Node)| Some((name.clone(), value.as_text()?.to_owned()));
        let given: Option<Vec<_>> = self.case.params.iter().filter(|(_, it)| !it.is_null()).map(text).collect();
        let given = given.ok_or_else(|| Fault::definition("a parameter is one value").under(&["params"]))?;
        // One such as `file` is of no use to a test, and so may be left out.
        let mut job = definition.job.clone();
        if given.iter().all(|(name, _)| job.params.contains_key(name)) {
            job.params.retain(|name, param| param.default.is_some() || given.iter().any(|(other, _)| other == name));
        }
        let params = job.bind_params(&given, &definition.folder, &definition.folder);
        let params = params.map_err(|fault| fault.under(&["params"]))?;
        let context = self.context(unrecorded, &definition, index, &params)?;
        self.records(definition.job.steps[index].clone(), index, &context)
    }

    fn rules(&self, name: &str, unrecorded: &Unrecorded) -> Result<Found, Error> {
        self.project.file_in("rules", "rules file", name).map_err(|fault| fault.under(&["rules"]))?;
        let (surroundings, in_settings) = self.project.surroundings();
        let (definition, in_rules) = Definition::of_rules(&surroundings, name);
        let definition = flawless((definition, [in_rules, in_settings].concat()))?;
        let mut context = self.context(unrecorded, &definition, 0, &Params::new())?;
        for (name, value) in &self.case.params {
            set(&mut context, &format!("params.{name}"), value).map_err(|fault| fault.under(&["params", name]))?;
        }
        self.records(Step { write: vec![Write::default()], ..definition.job.steps[0].clone() }, 0, &context)
    }

    fn records(&self, mut step: Step, index: usize, context: &Context) -> Result<Found, Error> {
        let (definition, real) = (context.definition, step.read.take().unwrap_or_default());
        let read = self.case.input.in_place_of(&real, &self.scratch.join("input"), definition);
        step.read = Some(read.map_err(|fault| fault.under(&["input"]))?);
        self.give_lookups(&mut step, definition)?;
        let results = dayend_pipeline::rehearse(&step, context).map(|rehearsal| {
            let rows = rehearsal.outputs.iter().enumerate().flat_map(|(output, lines)| {
                String::from_utf8_lossy(lines).lines().map(|line| (output, record_of(line))).collect::<Vec<_>>()
            });
            let rejects = rehearsal.rejects.into_iter().map(|it| (it.origin.record, it.problem));
            Results { records: rows.collect(), rejects: rejects.collect(), filtered: rehearsal.filtered }
        });
        found(&step.write, results, context, |fault| definition.place_in_step(index, &self.doubt_sample(fault)))
    }

    /// A name that is not found may be right in the job, and wrong in the case.
    fn doubt_sample(&self, fault: &Fault) -> Fault {
        let Some(name) = fault.unknown_name() else { return fault.clone() };
        let sample = match name.split_once('.') {
            Some((lookup, _)) if self.case.lookups.contains_key(lookup) => format!("lookups.{lookup}"),
            Some(_) => return fault.clone(),
            None => "input".to_owned(),
        };
        let doubt = format!("the case's `{sample}` has no such field, so check the spelling there too");
        fault.clone().hint(match &fault.hint {
            Some(hint) => format!("{doubt}; {hint}"),
            None => doubt,
        })
    }

    fn route(&self, name: &str, unrecorded: &Unrecorded) -> Result<Found, Error> {
        let path = self.project.file_in("routes", "route", name).map_err(|fault| fault.under(&["route"]))?;
        let mut route = open_route(self.project, &path)?;
        let writes: Vec<Write> = route.records.to.iter().map(|outlet| outlet.write.clone()).collect();
        route.records = route.records.without_tables();
        self.give_lookups(&mut route.records.step, &route.surroundings)?;
        let context = self.context(unrecorded, &route.surroundings, 0, &Params::new())?;

        let envelope = self.case.message.clone().unwrap_or_default();
        let own_topic = route.from.topic.as_ref().map_or(job_name(&path), |topic| topic.as_str());
        let content = Content {
            topic: envelope.topic.unwrap_or(own_topic.to_owned()),
            key: envelope.key,
            sender: envelope.sender,
            headers: envelope.headers.into_iter().collect(),
            ..Content::default()
        };
        let bodies = self.case.input.bodies(&self.project.folder).map_err(|fault| fault.under(&["input"]))?;
        let results = bodies.into_iter().zip(1..).try_fold(Results::default(), |mut results, (body, number)| {
            let content = Content { body, ..content.clone() };
            let trials = dayend_broker::try_route(&route, content, &context, &mut GivenXrefs(self.case))?;
            trials.into_iter().for_each(|trial| self.add_trial(trial, number, &mut results));
            Ok(results)
        });
        found(&writes, results, &context, |fault| route.place(fault))
    }

    fn add_trial(&self, Trial { key, reason, outputs, .. }: Trial, message: u64, results: &mut Results) {
        match reason.as_deref().map(|reason| (reason, reason.split_once(": "))) {
            Some((_, Some((field, reason)))) if !field.contains(' ') => {
                results.rejects.push((message, Problem::in_field(field, reason)))
            }
            Some((reason, _)) => results.rejects.push((message, Problem::in_record(reason))),
            None => results.filtered += u64::from(outputs.is_empty()),
        }
        for output in outputs {
            let body = output.body.body.or(output.body.body_base64).unwrap_or_default();
            let mut record = record_of(&body);
            let to = output.to.replace(&self.project.folder.join("").display().to_string(), "");
            record.set(&["$to"], Node::text(to));
            record.set(&["$key"], key.clone().map_or_else(Node::default, Node::text));
            results.records.push((output.place, record));
        }
    }

    fn give_lookups(&self, step: &mut Step, definition: &Definition) -> Result<()> {
        if let Some(name) = self.case.lookups.keys().find(|name| !step.lookup.contains_key(*name)) {
            let known = names::suggest(name, "lookups", step.lookup.keys().map(String::as_str));
            return Err(Fault::definition(format!("there is no lookup `{name}`"))
                .hint(known)
                .under(&["lookups", name]));
        }
        for (index, (name, lookup)) in step.lookup.iter_mut().enumerate() {
            let rows = self.case.lookups.get(name).ok_or_else(|| {
                let fault =
                    Fault::definition(format!("the lookup `{name}` needs rows, since a test reads no real ones"));
                fault.hint(format!("add `{name}: {{records: [...]}}` under `lookups`")).under(&["lookups"])
            })?;
            if rows.records.as_ref().is_some_and(Vec::is_empty) && rows.fields.is_empty() {
                let fault = Fault::definition("with no rows, nothing says what columns it has");
                return Err(fault.hint("list them under `fields`").under(&["lookups", name]));
            }
            let read = rows.in_place_of(&lookup.source(), &self.scratch.join(format!("lookup-{index}")), definition);
            *lookup = lookup.with_source(read.map_err(|fault| fault.under(&["lookups", name]))?);
        }
        Ok(())
    }

    fn context<'c>(
        &self,
        unrecorded: &'c Unrecorded,
        definition: &'c Definition,
        step: usize,
        params: &Params,
    ) -> Result<Context<'c>> {
        let date = match &self.case.date {
            None => definition.business_day()?.date_at(jiff::Timestamp::now()),
            Some(text) => iso::parse_date(text.as_bytes()).ok_or_else(|| {
                Fault::definition(format!("expected a date such as 2027-01-29, found `{text}`")).under(&["date"])
            })?,
        };
        let mut context = unrecorded.context_of(definition, step, params, date)?;
        for (name, value) in &self.case.variables {
            set(&mut context, name, value).map_err(|fault| fault.under(&["variables", name]))?;
        }
        Ok(context)
    }
}

pub(super) fn step_of(case: &Case, Definition { name, job, .. }: &Definition) -> Result<usize> {
    let testable = job.steps.iter().filter(|(_, step)| step.kind_key() == Some("read"));
    let testable: Vec<&str> = testable.map(|(name, _)| name.as_str()).collect();
    let chosen = match (case.step.as_deref(), &testable[..]) {
        (_, []) => return Err(Fault::definition(format!("`{name}` has no step that reads and writes records"))),
        (None, [only]) => *only,
        (None, _) => {
            let fault = Fault::definition(format!("`{name}` has several steps that read and write records"));
            return Err(fault.hint(format!("add `step:` with one of {}", testable.join(", "))));
        }
        (Some(step), _) => step,
    };
    job.steps.get_index_of(chosen).filter(|_| testable.contains(&chosen)).ok_or_else(|| {
        let fault = Fault::definition(format!("`{name}` has no step `{chosen}` that reads and writes records"));
        fault.hint(names::suggest(chosen, "steps that do", testable.iter().copied()))
    })
}

fn set(context: &mut Context, name: &str, value: &Node) -> Result<()> {
    let is_always_text = name.starts_with("env.") || name.starts_with("steps.") && name.ends_with(".output");
    let (ty, arena) = (if is_always_text { Type::Text } else { type_by_spelling(value) }, Arena::new());
    let text = value.as_text().ok_or_else(|| Fault::definition("expected one value"))?;
    let value = if value.is_null() { Value::Null } else { Value::Text(text) };
    context.variables.set(name, ty.clone(), convert(value, &Type::Text, &ty, &arena).map_err(Fault::definition)?);
    Ok(())
}

/// Anything but a JSON object is the one field `$body`.
fn record_of(text: &str) -> Node {
    let as_body = || Node::mapping([("$body".to_owned(), Node::text(text.trim_end()))]);
    Node::from_json(text).filter(Node::is_mapping).unwrap_or_else(as_body)
}

/// A failure is a result like any other, which a case may expect. `place` finds a mistake in what is tested.
fn found(
    writes: &[Write],
    results: Result<Results>,
    context: &Context,
    place: impl Fn(&Fault) -> Diagnostic,
) -> Result<Found, Error> {
    let masked = |fault: Fault| Fault { message: context.secrets().mask(&fault.message), ..fault };
    let results = match results.map_err(masked) {
        Err(fault) if fault.kind == FaultKind::Definition => return Err(Error::Mistakes(vec![place(&fault)])),
        Err(fault) if fault.kind == FaultKind::Stopped => return Err(fault.into()),
        results => results.map_err(|fault| fault.message),
    };
    Ok(Found { tables: writes.iter().map(|write| write.table.clone()).collect(), results })
}

struct GivenXrefs<'c>(&'c Case);

impl CrossReferences for GivenXrefs<'_> {
    fn find(&mut self, map: &str, keys: &[&str]) -> Result<Vec<Option<String>>> {
        Ok(keys.iter().map(|key| self.0.xrefs.get(map)?.get(*key).cloned()).collect())
    }
}
