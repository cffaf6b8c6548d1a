//! The typing rule of each form, once its parts are typed.

use dayend_record::{Arena, Fault, Result, Type, Value, value_at};

use super::{Binder, Total, Typed, hints, number};
use crate::cast::{self, Target};
use crate::checked::Checked;
use crate::constant::Constant;
use crate::kind::Kind;
use crate::node::{Node, compare, function, order};
use crate::resolve;
use crate::syntax::{Form, TotalFunction};

pub fn nodes(parts: impl IntoIterator<Item = Typed>) -> Vec<Node> {
    parts.into_iter().map(|part| part.node).collect()
}

fn exactly<T, const N: usize>(parts: Vec<T>) -> [T; N] {
    parts.try_into().ok().expect("the parser gives each form its parts")
}

impl Binder<'_> {
    #[inline(never)]
    pub(super) fn combine(&mut self, form: &Form, parts: Vec<Typed>) -> Result<Typed> {
        let typed = match form {
            Form::Null => Typed::constant(Value::Null, Kind::Untyped),
            Form::Text(text) => Typed::constant(Value::Text(text), Kind::Untyped),
            Form::Boolean(boolean) => Typed::constant(Value::Boolean(*boolean), Kind::Boolean),
            Form::Number(digits) => number(digits)?,
            Form::Name(words) => self.name(words)?,
            Form::Member(_) | Form::Subscript if parts[0].is_unknown() => Typed::unknown(),
            Form::Member(name) => member(name, exactly(parts))?,
            Form::Subscript => self.subscript(exactly(parts))?,
            Form::Call(name) => self.call(name, parts)?,
            Form::Cast(target) => self.cast(*target, exactly(parts))?,
            Form::Case { has_operand } => self.case(*has_operand, parts)?,
            Form::Total { function, text } => self.total(*function, text, exactly(parts))?,
            predicate => Typed::of_kind(self.predicate(predicate, parts)?, Kind::Boolean),
        };
        self.fold(typed)
    }

    fn predicate(&self, form: &Form, parts: Vec<Typed>) -> Result<Node> {
        let conditions = |parts: Vec<Typed>| -> Result<Vec<Node>> {
            parts.into_iter().map(|part| Ok(self.condition(part)?.node)).collect()
        };
        Ok(match *form {
            Form::Compare(comparison) => Node::Compare(comparison, Box::new(exactly(nodes(self.comparable(parts)?)))),
            Form::Between => Node::Between(Box::new(exactly(nodes(self.comparable(parts)?)))),
            Form::In => membership(nodes(self.comparable(parts)?)),
            Form::Distinct => Node::Lenient(
                function(|v, _| {
                    Ok(Value::Boolean(compare(&v[0], &v[1]).map_or(v[0].is_null() != v[1].is_null(), |o| o.is_ne())))
                }),
                nodes(self.comparable(parts)?),
            ),
            Form::IsNull => Node::Lenient(function(|v, _| Ok(Value::Boolean(v[0].is_null()))), nodes(parts)),
            Form::Is(wanted) => Node::Lenient(
                function(move |v, _| Ok(Value::Boolean(v[0] == Value::Boolean(wanted)))),
                conditions(parts)?,
            ),
            Form::Not => {
                Node::Strict(function(|v, _| Ok(Value::Boolean(v[0] == Value::Boolean(false)))), conditions(parts)?)
            }
            _ => Node::Connective { stops_at: matches!(form, Form::Or), parts: conditions(parts)? },
        })
    }

    /// Brings values to the one type that holds them all. `what` says who needs that.
    pub(super) fn unify(&self, what: &str, parts: Vec<Typed>) -> Result<Vec<Typed>> {
        let mut typed = parts.iter().filter(|part| part.kind != Kind::Untyped);
        let Some(mut widest) = typed.next() else {
            return parts.into_iter().map(|part| self.coerce(part, Kind::Text)).collect();
        };
        for part in typed {
            if part.kind.steps_to(widest.kind).is_some() && (!part.ty.is_nested() || part.ty == widest.ty) {
                continue;
            }
            if widest.kind.steps_to(part.kind).is_none() || part.ty.is_nested() {
                return Err(hints::clash(what, widest, part));
            }
            widest = part;
        }
        let keeps_size =
            widest.ty.is_nested() || parts.iter().all(|part| part.ty == widest.ty || part.is_untyped_null());
        let (kind, ty) = (widest.kind, if keeps_size { widest.ty.clone() } else { widest.kind.plain_type() });
        parts.into_iter().map(|part| Ok(Typed { ty: ty.clone(), ..self.coerce(part, kind)? })).collect()
    }

    pub(super) fn comparable(&self, parts: Vec<Typed>) -> Result<Vec<Typed>> {
        if let Some(part) = parts.iter().find(|part| !part.kind.is_ordered()) {
            return Err(hints::mismatch("expected a value that can be compared", &[part], &[Kind::Text]));
        }
        self.unify("a comparison", parts)
    }

    fn case(&self, has_operand: bool, parts: Vec<Typed>) -> Result<Typed> {
        let (first, last) = (usize::from(has_operand), parts.len() - 1);
        let is_result = |index: usize| index == last || index >= first && (index - first) % 2 == 1;
        let (mut tests, mut results) = (Vec::new(), Vec::new());
        for (index, part) in parts.into_iter().enumerate() {
            if is_result(index) {
                results.push(part);
            } else {
                tests.push(if has_operand { part } else { self.condition(part)? });
            }
        }
        if results.iter().any(Typed::is_unknown) && results.iter().all(Typed::is_untyped_null) {
            return Ok(Typed::unknown());
        }
        let results = self.unify("CASE", results)?;
        let (kind, ty) = (results[0].kind, results[0].ty.clone());
        let (mut tests, mut results) = (self.comparable(tests)?.into_iter(), results.into_iter());
        let parts = nodes((0..=last).filter_map(|index| if is_result(index) { results.next() } else { tests.next() }));
        Ok(Typed { node: Node::Case { has_operand, parts }, kind, ty, name: None })
    }

    pub(super) fn cast(&self, target: Target, [value]: [Typed; 1]) -> Result<Typed> {
        let value = if value.kind == Kind::Untyped { self.coerce(value, target.kind)? } else { value };
        let function = if value.ty.is_nested() && matches!(target.kind, Kind::Text | Kind::Json) {
            cast::nested(value.ty, target)
        } else if cast::exists(value.kind, target.kind) {
            cast::function(value.kind, target)
        } else {
            let expected = format!("expected a value that can be cast to {}", target.kind);
            return Err(hints::mismatch(&expected, &[&value], &[target.kind]));
        };
        self.fold(Typed {
            node: Node::Strict(function, vec![value.node]),
            kind: target.kind,
            ty: target.ty(),
            name: None,
        })
    }

    fn subscript(&self, [list, index]: [Typed; 2]) -> Result<Typed> {
        let Type::List(item_type) = list.ty else {
            return Err(hints::mismatch("expected a list before [ ]", &[&list], &[])
                .hint("substr() takes part of a text, and -> takes part of json"));
        };
        if index.cost_as(Kind::Integer).is_none() {
            return Err(hints::mismatch("expected an integer inside [ ]", &[&index], &[Kind::Integer]));
        }
        let item = function(|v, _| {
            let Value::List(items) = v[0] else { return Ok(Value::Null) };
            let index = usize::try_from(v[1].integer()).ok().and_then(|from_one| from_one.checked_sub(1));
            Ok(index.and_then(|index| items.get(index).copied()).unwrap_or(Value::Null))
        });
        Ok(Typed::new(Node::Strict(item, vec![list.node, self.coerce(index, Kind::Integer)?.node]), *item_type))
    }

    fn total(&mut self, function: TotalFunction, text: &str, [argument, filter]: [Typed; 2]) -> Result<Typed> {
        let argument = match (function, argument.kind) {
            (TotalFunction::Count, _) => Typed::of_kind(argument.node, Kind::Integer),
            (TotalFunction::Sum, Kind::Integer | Kind::Decimal) => {
                Typed::of_kind(self.coerce(argument, Kind::Decimal)?.node, Kind::Decimal)
            }
            (TotalFunction::Sum, _) if argument.is_unknown() => self.coerce(argument, Kind::Decimal)?,
            _ if argument.is_unknown() => argument,
            (TotalFunction::Sum, Kind::Float) => argument,
            (TotalFunction::Sum, _) => {
                return Err(hints::mismatch("sum() takes a number", &[&argument], &[Kind::Decimal]));
            }
            (TotalFunction::Min | TotalFunction::Max, _) => self.comparable(vec![argument])?.remove(0),
        };
        let Typed { node: argument, kind, ty, .. } = argument;
        let (filter, text) = (self.condition(filter)?.node, text.to_string());
        let totals = &mut self.uses.totals;
        let index = totals.iter().position(|total| total.text == text).unwrap_or(totals.len());
        if index == totals.len() {
            let reads_before = self.uses.reads.len();
            totals.push(Total { function, argument, filter, kind, ty: ty.clone(), text, reads_before });
        }
        Ok(if ty == Type::Unknown {
            Typed::unknown()
        } else {
            Typed { node: Node::Total(index), kind, ty, name: None }
        })
    }
}

fn member(name: &str, [group]: [Typed; 1]) -> Result<Typed> {
    let Type::Group(schema) = &group.ty else {
        return Err(hints::mismatch(&format!("expected a group before .{name}"), &[&group], &[]));
    };
    let Some(found) = resolve::member(schema, name)? else {
        return Err(Fault::definition(format!("unknown field `{name}`")).hint(hints::member_hint(name, schema)));
    };
    let path = [&[0], &found.path[..]].concat();
    let node = Node::Strict(function(move |v, _| Ok(value_at(v, &path))), vec![group.node]);
    Ok(Typed { name: Some(name.to_string()), ..Typed::new(node, found.field.ty.clone()) })
}

fn membership(mut parts: Vec<Node>) -> Node {
    let constants: Option<Vec<Constant>> = parts[1..].iter().map(|choice| choice.as_constant().cloned()).collect();
    let Some(mut choices) = constants else { return Node::In(parts) };
    let (has_null, arena) = (choices.iter().any(Constant::is_null), Arena::new());
    choices.retain(|choice| !choice.is_null());
    choices.sort_by(|left, right| order(&left.get(&arena), &right.get(&arena)));
    Node::Among { value: Box::new(parts.swap_remove(0)), choices, has_null }
}
