//! Chooses the form of a function or an operator that fits its arguments.

use std::cmp::Ordering;

use dayend_record::{Fault, Result, Value};

use super::forms::nodes;
use super::{Binder, Typed, hints};
use crate::constant::Constant;
use crate::functions::{self, Body, Overload, text};
use crate::kind::Kind;
use crate::node::{Function, Node, compare, function, order};

impl Binder<'_> {
    pub(super) fn call(&self, name: &str, parts: Vec<Typed>) -> Result<Typed> {
        let like_first = |parts: Vec<Typed>, build: &dyn Fn(Vec<Node>) -> Node| {
            let (kind, ty) = (parts[0].kind, parts[0].ty.clone());
            Ok(Typed { node: build(nodes(parts)), kind, ty, name: None })
        };
        let has_unknown = parts.iter().any(Typed::is_unknown);
        match name {
            "coalesce" | "greatest" | "least" if has_unknown => {
                let mut rest: Vec<Typed> = parts.into_iter().filter(|part| !part.is_untyped_null()).collect();
                if rest.len() > 1 { self.call(name, rest) } else { Ok(rest.pop().unwrap_or_else(Typed::unknown)) }
            }
            "nullif" if parts[0].is_unknown() => Ok(Typed::unknown()),
            "coalesce" => like_first(self.unify("coalesce()", parts)?, &Node::Coalesce),
            "nullif" => like_first(self.comparable(parts)?, &|nodes| {
                let equal = |v: &[Value]| compare(&v[0], &v[1]) == Some(Ordering::Equal);
                Node::Lenient(function(move |v, _| Ok(if equal(v) { Value::Null } else { v[0] })), nodes)
            }),
            "greatest" => like_first(self.comparable(parts)?, &|nodes| extreme(Ordering::Greater, nodes)),
            "least" => like_first(self.comparable(parts)?, &|nodes| extreme(Ordering::Less, nodes)),
            "concat" => Ok(Typed::of_kind(Node::Lenient(Box::new(text::concat), self.printed(parts)?), Kind::Text)),
            "concat_ws" => {
                Ok(Typed::of_kind(Node::Lenient(Box::new(text::concat_ws), self.printed(parts)?), Kind::Text))
            }
            "||" if parts.iter().any(|part| matches!(part.kind, Kind::Text | Kind::Untyped))
                && parts.iter().all(|part| part.kind != Kind::Bytes && !part.ty.is_nested()) =>
            {
                let parts = parts.into_iter().map(|part| self.as_text(part));
                self.overloaded(name, parts.collect::<Result<_>>()?)
            }
            _ => self.overloaded(name, parts),
        }
    }

    fn as_text(&self, part: Typed) -> Result<Typed> {
        if part.kind == Kind::Text { Ok(part) } else { self.cast(Kind::Text.into(), [part]) }
    }

    /// As text, except booleans, which `concat` spells in its own way.
    fn printed(&self, parts: Vec<Typed>) -> Result<Vec<Node>> {
        let printed = |part: Typed| Ok(if part.kind == Kind::Boolean { part.node } else { self.as_text(part)?.node });
        parts.into_iter().map(printed).collect()
    }

    fn overloaded(&self, name: &str, parts: Vec<Typed>) -> Result<Typed> {
        let overload = choose(name, &parts)?;
        if parts.iter().any(Typed::is_unknown) {
            // Any form that fits may be the one that an input with values takes. They all give null.
            let fits = |form: &&Overload| {
                form.takes.len() == parts.len()
                    && parts.iter().zip(form.takes).all(|(part, kind)| part.cost_as(*kind).is_some())
            };
            let is_settled = functions::overloads(name).filter(fits).all(|form| form.gives == overload.gives);
            return Ok(if is_settled { Typed::constant(Value::Null, overload.gives) } else { Typed::unknown() });
        }
        let is_literal: Vec<bool> = parts.iter().map(|part| part.kind == Kind::Untyped).collect();
        let arguments = parts.into_iter().zip(overload.takes).map(|(part, kind)| Ok(self.coerce(part, *kind)?.node));
        let arguments = arguments.collect::<Result<Vec<Node>>>()?;
        let function: Function = match overload.body {
            Body::Plain(body) => Box::new(body),
            Body::Prepared { settings, prepare } => {
                let known = settings.iter().map(|&at| match &arguments[at] {
                    Node::Constant(Constant::Text(text)) => Some(&**text),
                    _ => None,
                });
                let is_sure = !self.is_unsure() && !self.is_guarded || settings.iter().all(|&at| is_literal[at]);
                match known.collect::<Option<Vec<&str>>>().map(|known| prepare(&known)) {
                    Some(Ok(prepared)) => prepared,
                    Some(Err(reason)) if is_sure => return Err(Fault::definition(reason)),
                    _ => functions::prepared_on_use(settings, prepare),
                }
            }
        };
        Ok(Typed::of_kind(Node::Strict(function, arguments), overload.gives))
    }
}

fn extreme(wanted: Ordering, nodes: Vec<Node>) -> Node {
    let pick = function(move |v, _| {
        let known = v.iter().copied().filter(|value| !value.is_null());
        Ok(known.reduce(|best, next| if order(&next, &best) == wanted { next } else { best }).unwrap_or(Value::Null))
    });
    Node::Lenient(pick, nodes)
}

/// The form that needs the least conversion. Of equals, the first.
fn choose(name: &str, parts: &[Typed]) -> Result<&'static Overload> {
    let is_operator = !name.starts_with(char::is_lowercase);
    let cost = |part: &Typed, kind: Kind| {
        let takes_other_side =
            is_operator && part.kind == Kind::Untyped && parts.iter().any(|other| other.kind == kind);
        if takes_other_side { Some(1) } else { part.cost_as(kind) }
    };
    let costs = |overload: &'static Overload| parts.iter().zip(overload.takes).map(|(part, kind)| cost(part, *kind));
    let candidates: Vec<_> = functions::overloads(name).filter(|form| form.takes.len() == parts.len()).collect();
    const MISFIT: u32 = 1000;
    let total = |overload| costs(overload).map(|cost| cost.unwrap_or(MISFIT)).sum::<u32>();
    let best = *candidates.iter().min_by_key(|overload| total(overload)).expect("the parser counted the arguments");
    if total(best) < MISFIT {
        return Ok(best);
    }
    let expected = if candidates.len() > 4 && is_operator {
        format!("{name} takes values such as {}", best.signature())
    } else {
        let forms: Vec<String> = candidates.iter().map(|overload| overload.signature()).collect();
        format!("{name} takes {}", forms.join(" or "))
    };
    let fault = hints::mismatch(&expected, &parts.iter().collect::<Vec<_>>(), best.takes);
    let is_text = |part: &Typed| matches!(part.kind, Kind::Text | Kind::Untyped);
    Err(match fault.hint.clone() {
        Some(hint) if name == "+" && parts.iter().all(is_text) => fault.hint(format!("|| joins text. To add, {hint}")),
        _ => fault,
    })
}
