//! Makes the plan for messages of one form.

use dayend_project::{Step, Write, Xref};
use dayend_record::{Arena, Fault, Field, Problem, Result, Schema, Type, Value};
use dayend_rules::{Expression, Scope};

use super::decode::{Form, NO_FIELDS, STAND_IN, problem_of};
use super::envelope::BoundXref;
use super::outlet::BoundOutlet;
use super::recipe::{Purpose, Recipe};
use super::tables::Tables;
use crate::plan::{Plan, Shape, first_fault};
use crate::typing::{Look, OpenField, Retyping, type_at};

pub(super) struct Bound {
    pub plan: Plan,
    pub retyping: Retyping,
    /// The fields that come before the lookups' groups.
    pub schema: Schema,
    pub xrefs: Vec<BoundXref>,
    /// A fault in an outlet matters only to the messages that its `when` chooses.
    pub outlets: Vec<Result<BoundOutlet, Problem>>,
}

/// The plan for one choice of types, with the faults of each outlet that was put aside.
pub(super) struct Draft {
    plan: Plan,
    schema: Schema,
    xrefs: Vec<BoundXref>,
    put_aside: Vec<Option<Fault>>,
}

impl Recipe {
    /// For each outlet that explodes a list, the list's path if the form has it.
    pub fn lists(&self, shape: Shape) -> Vec<Option<Vec<usize>>> {
        let path = |name: &String| Expression::compile(name, &shape.scope(&[])).ok()?.fields().pop();
        self.step.write.iter().filter_map(|write| write.explode.as_ref().map(path)).collect()
    }

    /// `empty` says which of [`lists`](Self::lists) have no items in these messages.
    pub fn bind(
        &self,
        form: &Form,
        (open, looks): (&[OpenField], &[Look]),
        empty: &[bool],
        shape: Shape,
        tables: &mut [Tables],
    ) -> Result<Result<Bound, Problem>> {
        if self.step.program.is_some() && form.schema.fields.iter().any(|field| field.name == STAND_IN) {
            return Ok(Err(Problem::in_record(format!("{NO_FIELDS} to give the program"))));
        }
        let (mut step, mut schema) = (self.step.clone(), form.schema.clone());
        let exploding = step.write.iter_mut().filter(|write| write.explode.is_some());
        for ((write, path), _) in exploding.zip(self.lists(shape)).zip(empty).filter(|(_, is_empty)| **is_empty) {
            // Nothing shows what fields its items would have. It stays exploded, so that no other outlet takes it.
            let explode = write.explode.take().filter(|_| path.is_some());
            *write = Write { explode, when: Some("false".to_owned()), ..Write::default() };
            if let Some(ty) = path.map(|path| type_at(&mut schema, &path)).filter(|ty| !matches!(ty, Type::List(_))) {
                *ty = Type::List(Box::new(Type::Text));
            }
        }
        let search = |is_last_try| {
            Retyping::search(&schema, open, looks, |schema| self.draft(&step, Shape { schema, ..shape }, is_last_try))
        };
        let (retyping, draft) = match search(false).or_else(|_| search(true)) {
            Ok(found) => found,
            Err(faults) => return Ok(Err(blame_the_message(first_fault(faults)))),
        };
        let Draft { mut plan, schema, xrefs, put_aside } = draft;
        plan.outputs.iter_mut().for_each(|output| output.offers.retain(|offer| offer.field.name != STAND_IN));
        let shape = Shape { schema: &schema, ..shape };
        let mut outlets = Vec::new();
        for (to, fault) in put_aside.into_iter().enumerate() {
            let bound = match fault {
                Some(fault) => Err(fault),
                None => BoundOutlet::bind(self, to, &plan.outputs[to], form, shape, tables)?,
            };
            outlets.push(bound.map_err(blame_the_message));
        }
        Ok(Ok(Bound { plan, retyping, schema, xrefs, outlets }))
    }

    /// An outlet that names a missing field is put aside, and on the last try so is one with any other fault.
    pub fn draft(&self, step: &Step, shape: Shape, is_last_try: bool) -> Result<Draft, Vec<Fault>> {
        let (mut step, mut schema) = (step.clone(), shape.schema.clone());
        let mut put_aside = vec![None; step.write.len()];
        loop {
            let faults = match self.plan(&step, Shape { schema: &schema, ..shape }, &put_aside) {
                Ok((plan, xrefs)) => return Ok(Draft { plan, schema, xrefs, put_aside }),
                Err(faults) => faults,
            };
            let missing = faults[0].unknown_name();
            match (missing, outlet_of(&faults[0])) {
                (Some(name), _) if self.purpose == Purpose::Probe => {
                    if !add_as_null(name, &mut schema, shape) {
                        return Err(faults);
                    }
                }
                (_, Some(to)) if (is_last_try || missing.is_some()) && put_aside[to].is_none() => {
                    let Write { when, records, explode, .. } = std::mem::take(&mut step.write[to]);
                    let explode = explode.filter(|_| faults[0].keys.get(2).is_none_or(|key| key != "explode"));
                    step.write[to] = Write { when, records, explode, ..Write::default() };
                    put_aside[to] = faults.into_iter().next();
                }
                _ => return Err(faults),
            }
        }
    }

    pub fn plan(
        &self,
        step: &Step,
        shape: Shape,
        put_aside: &[Option<Fault>],
    ) -> Result<(Plan, Vec<BoundXref>), Vec<Fault>> {
        if self.has_envelope && shape.schema.find("message").is_some() {
            let fault = Fault::definition("the message has a field `message`, which hides its envelope");
            return Err(vec![fault.hint("choose by the content alone, or have the sender rename the field")]);
        }
        let plan = Plan::bind(step, shape, None)?;
        let mut schema = shape.schema.clone();
        let envelope = shape.lookups.iter().take(self.has_envelope.into());
        schema.fields.extend(envelope.map(|it| Field::new(&it.name, Type::Group(it.schema.clone()))));
        let qualified_only = [shape.schema.len()];
        let scope = Scope { schema: &schema, ..shape.scope(&qualified_only[..self.has_envelope.into()]) };
        let bind =
            |(name, xref): (&String, &Xref)| BoundXref::bind(xref, &scope).map_err(|it| it.under(&["xref", name]));
        let xrefs = self.xrefs.iter().map(bind).collect::<Result<_>>().map_err(|fault| vec![fault])?;
        for (to, (outlet, output)) in self.outlets.iter().zip(&plan.outputs).enumerate() {
            if put_aside.get(to).is_none_or(Option::is_none) && step.write[to].when.as_deref() != Some("false") {
                BoundOutlet::compile_values(outlet, &output.scope(shape))
                    .map_err(|fault| vec![crate::plan::in_write(to)(fault)])?;
            }
        }
        Ok((plan, xrefs))
    }
}

/// Adds the field to the deepest of its groups that is there. False if something else stands in its way.
fn add_as_null(name: &str, schema: &mut Schema, shape: Shape) -> bool {
    let words: Vec<&str> = name.split('.').collect();
    let group_of = |depth: usize| {
        let quoted = format!("\"{}\"", words[..depth].join("\".\""));
        Some((depth, Expression::compile(&quoted, &Scope { schema, ..shape.scope(&[]) }).ok()?.fields().pop()?))
    };
    let (depth, group) = match (1..words.len()).rev().find_map(group_of) {
        None => (0, schema),
        Some((depth, path)) => match type_at(schema, &path) {
            Type::Group(group) => (depth, group),
            _ => return false,
        },
    };
    let wrap = |inner: Type, word: &&str| Type::Group(Schema { fields: vec![Field::new(*word, inner)] });
    let is_new = group.find(words[depth]).is_none();
    group.fields.push(Field::new(words[depth], words[depth + 1..].iter().rev().fold(Type::Unknown, wrap)));
    is_new
}

/// Makes room in each group for the fields that [`add_as_null`] gave it.
pub(super) fn pad_groups<'a>(values: &mut [Value<'a>], schema: &Schema, arena: &'a Arena) {
    for (value, field) in values.iter_mut().zip(&schema.fields) {
        if let (Value::Group(own), Type::Group(group)) = (*value, &field.ty) {
            let padded = arena.alloc_slice_fill_with(group.len(), |at| own.get(at).copied().unwrap_or(Value::Null));
            pad_groups(padded, group, arena);
            *value = Value::Group(padded);
        }
    }
}

fn outlet_of(fault: &Fault) -> Option<usize> {
    match &fault.keys[..] {
        [write, to, further @ ..] if write == "write" && further.first().is_none_or(|key| key != "when") => {
            to.parse().ok()
        }
        _ => None,
    }
}

fn blame_the_message(fault: Fault) -> Problem {
    match fault.unknown_name() {
        Some(name) => Problem::in_field(
            name,
            "the route names it, and the message lacks it; if it may be left out, declare it in `fields` under `read`",
        ),
        None => problem_of(fault),
    }
}
