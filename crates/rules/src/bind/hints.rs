//! What to tell someone whose expression does not bind.

use dayend_record::{Fault, Type, names};

use super::Typed;
use crate::Scope;
use crate::kind::Kind;
use crate::parse::yaml_hint;
use crate::resolve::{self, Found};

/// `text` is the whole expression.
pub fn unknown_name(words: &[String], text: &str, scope: &Scope) -> Fault {
    let name = words.join(".");
    let hint = match words {
        [bare] => bare_name_hint(bare, text, scope),
        _ => dotted_name_hint(words, scope),
    };
    Fault::of_unknown_name(&name).hint(hint)
}

fn bare_name_hint(name: &str, text: &str, scope: &Scope) -> String {
    let folded = names::fold(name);
    let hidden = resolve::called(name, &resolve::nested(scope.schema, &[]));
    let variables = scope.variables.names();
    let qualified: Vec<&str> = (hidden.iter().map(|found| found.full_name.as_str()))
        .chain(variables.clone().filter(|full| full.rsplit('.').next().is_some_and(|last| names::fold(last) == folded)))
        .collect();
    if !qualified.is_empty() {
        return format!("did you mean `{}`?", qualified.join("` or `"));
    }
    let nested = resolve::nested(scope.schema, scope.qualified_only);
    let fields = scope.schema.names().chain(nested.iter().map(|found| found.field.name.as_str()));
    let known: Vec<&str> = fields.chain(variables).collect();
    let as_text = if text.trim().trim_matches('"') == name {
        yaml_hint(name)
    } else {
        format!("if you mean the text, write '{name}' in single quotes")
    };
    match names::nearest(name, known.iter().copied()) {
        Some(meant) => format!("did you mean `{meant}`? Or, {as_text}"),
        None => format!("{as_text}. Otherwise, {}", names::suggest(name, "names", known)),
    }
}

fn dotted_name_hint(words: &[String], scope: &Scope) -> String {
    for known in (1..words.len()).rev() {
        let Ok(Some(Found { field, full_name, .. })) = resolve::field(scope, &words[..known]) else { continue };
        let next = &words[known];
        return match &field.ty {
            Type::Group(group) => member_hint(next, group),
            Type::List(_) => format!("`{full_name}` is a list: choose an item, as in {full_name}[1].{next}"),
            Type::Json => format!("`{full_name}` is json: write {full_name} ->> '{next}'"),
            other => format!("`{full_name}` is {other}, which has no fields"),
        };
    }
    let nested = resolve::nested(scope.schema, &[]);
    let known = scope.variables.names().chain(nested.iter().map(|found| found.full_name.as_str()));
    names::suggest(&words.join("."), "names", known)
}

pub fn member_hint(name: &str, group: &dayend_record::Schema) -> String {
    let nested = resolve::nested(group, &[]);
    names::suggest(name, "fields", group.names().chain(nested.iter().map(|found| found.field.name.as_str())))
}

/// A field written as in its copybook, `claim-id`, explains whatever went wrong with the subtraction.
pub fn blame_hyphen(fault: Fault, text: &str, scope: &Scope) -> Fault {
    let outside_quotes = text.split(['\'', '"']).step_by(2);
    let runs = outside_quotes.flat_map(|code| code.split(|c: char| !c.is_alphanumeric() && !"_-.".contains(c)));
    let is_known = |run: &&str| {
        let words: Vec<String> = run.split('.').map(String::from).collect();
        let is_variable = |name: String| scope.variables.find(&name).is_some();
        matches!(resolve::field(scope, &words), Ok(Some(_)))
            || is_variable(run.to_string())
            || is_variable(format!("params.{run}"))
    };
    match runs.map(|run| run.trim_matches('-')).filter(|run| run.contains('-')).find(is_known) {
        Some(run) => fault.hint(format!("a hyphen means minus: write {} instead of {run}", run.replace('-', "_"))),
        None => fault,
    }
}

/// A type error. `found` are the operands, and `wanted` the kinds that would have done, where that is known.
pub fn mismatch(expected: &str, found: &[&Typed], wanted: &[Kind]) -> Fault {
    let described: Vec<String> = found.iter().map(|typed| typed.describe()).collect();
    let fault = Fault::definition(format!("{expected}, found {}", described.join(" and ")));
    let pairs = || found.iter().zip(wanted).filter(|(typed, kind)| typed.cost_as(**kind).is_none());
    let Some((typed, kind)) = pairs().find(|(typed, _)| typed.kind == Kind::Text).or_else(|| pairs().next()) else {
        return fault;
    };
    let name = typed.name.as_deref().unwrap_or("(...)");
    fault.hint(match (typed.kind, kind) {
        (Kind::Group, _) => format!("name one of its fields, as in {name}.FIELD"),
        (Kind::List, _) => format!("choose an item, as in {name}[1], or count them with cardinality({name})"),
        (Kind::Json, _) => format!("take text out of it, as in {name} ->> 'key', and cast that"),
        (_, Kind::Boolean) => format!("compare it with something, as in {name} = ... or {name} is not null"),
        (Kind::Integer | Kind::Decimal, Kind::Date | Kind::Timestamp | Kind::Timestamptz) => {
            format!("make a date of the number, as in to_date({name}, 'YYYYMMDD')")
        }
        (Kind::Text, _) if typed.name.is_some() => format!("cast it, as in {name}::{kind}, or declare its type"),
        _ if crate::cast::exists(typed.kind, *kind) => format!("cast it, as in {name}::{kind}"),
        _ => format!("use a value of type {kind} in place of {name}"),
    })
}

/// Two values that should have one type.
pub fn clash(what: &str, left: &Typed, right: &Typed) -> Fault {
    let is_date = |kind: Kind| kind.steps_to(Kind::Timestamptz).is_some();
    let wanted = if left.kind == Kind::Text || is_date(right.kind) { right.kind } else { left.kind };
    let mut fault = mismatch(&format!("{what} needs values of one type"), &[left, right], &[wanted, wanted]);
    let is_bare_number =
        |typed: &Typed| typed.ty.is_number() && typed.name.is_none() && typed.node.as_constant().is_some();
    if let Some(hint) = &mut fault.hint
        && (left.kind == Kind::Text && is_bare_number(right) || right.kind == Kind::Text && is_bare_number(left))
    {
        hint.push_str(". If the number is meant as text, put it in single quotes");
    }
    fault
}
