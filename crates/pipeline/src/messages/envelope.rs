//! What a route's rules can read beside the content: `message.*` and `xref.*`. Each is a lookup's group to the plan,
//! and is filled in here.

use std::collections::BTreeMap;

use dayend_project::Xref;
use dayend_record::{Arena, Batch, Fate, Field, Problem, Result, Schema, Type, Value};
use dayend_rules::{Expression, Scope};
use serde_json::value::RawValue;

use super::{CrossReferences, Message};

const FIELDS: [&str; 5] = ["id", "key", "sender", "topic", "headers"];

/// The envelope is in scope only if something names it, since many messages have a field called `message`.
pub(super) fn is_named_in(text: &str) -> bool {
    let text = text.to_lowercase();
    FIELDS.iter().any(|field| text.contains(&format!("message.{field}")))
}

pub(super) fn schema() -> Schema {
    FIELDS.iter().map(|&name| Field::new(name, if name == "headers" { Type::Json } else { Type::Text })).collect()
}

/// The names that an expression asks `message.headers` for.
pub(super) fn headers_named_in(text: &str) -> impl Iterator<Item = String> {
    text.split("->").zip(text.split("->").skip(1)).filter_map(|(before, after)| {
        let name = after.trim_start_matches('>').trim_start().strip_prefix('\'')?.split('\'').next()?;
        before.trim_end().to_lowercase().ends_with("message.headers").then(|| name.to_owned())
    })
}

/// HTTP does not keep the case of a header's name, so each header takes the spelling by which it is asked for.
fn respelt<'a>(headers: &'a str, wanted: &[String], arena: &'a Arena) -> Option<&'a str> {
    let given: BTreeMap<String, &RawValue> = serde_json::from_str(wanted.first().map(|_| headers)?).ok()?;
    let mut spelt = given.clone();
    for name in wanted.iter().filter(|name| !given.contains_key(*name)) {
        if let Some((own, value)) = given.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)) {
            spelt.retain(|other, _| other != own || wanted.contains(own));
            spelt.insert(name.clone(), value);
        }
    }
    Some(arena.alloc_str(&serde_json::to_string(&spelt).ok()?))
}

pub(super) fn value<'a>(message: &Message<'a>, headers_named: &[String], arena: &'a Arena) -> Value<'a> {
    let text = |text: Option<&'a str>| text.map_or(Value::Null, Value::Text);
    let headers = if message.headers.is_empty() { "{}" } else { message.headers };
    let headers = Value::Json(respelt(headers, headers_named, arena).unwrap_or(headers));
    let (id, topic) = (Value::Text(message.id), Value::Text(message.topic));
    Value::Group(arena.alloc_slice_copy(&[id, text(message.key), text(message.sender), topic, headers]))
}

/// A value as a key. 7 and 7.0 are the same one.
pub(super) fn key_text(value: Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::Decimal(decimal) if decimal.normalize().scale() == 0 => Some(decimal.normalize().to_string()),
        value => Some(value.to_string()),
    }
}

pub(super) struct BoundXref {
    map: String,
    key: Expression,
    when: Option<Expression>,
}

impl BoundXref {
    pub fn bind(xref: &Xref, scope: &Scope) -> Result<BoundXref> {
        let key = Expression::compile(&xref.key, scope).map_err(|fault| fault.under(&["key"]))?;
        let when = xref.when.as_ref().map(|text| Expression::condition(text, scope));
        Ok(BoundXref { map: xref.map.clone(), key, when: when.transpose().map_err(|fault| fault.under(&["when"]))? })
    }

    fn key_of<'a>(&self, values: &[Value<'a>], record: u64, arena: &'a Arena) -> Result<Option<String>, String> {
        let is_needed = self.when.as_ref().map_or(Ok(true), |when| when.holds(values, record, arena))?;
        if is_needed { self.key.evaluate(values, record, arena).map(key_text) } else { Ok(None) }
    }
}

/// Fills the group at `field`. A row that misses one goes no further, and is told to `missed` with the map and the key.
pub(super) fn look_up(
    xrefs: &[BoundXref],
    field: usize,
    batch: &mut Batch,
    source: &mut dyn CrossReferences,
    missed: &mut dyn FnMut(usize, &str, &str),
) -> Result<()> {
    let arena = batch.arena;
    for (place, xref) in xrefs.iter().enumerate() {
        let mut asked: Vec<(usize, String)> = Vec::new();
        for (index, row) in batch.rows.iter_mut().enumerate().filter(|(_, row)| row.is_live()) {
            match xref.key_of(row.values, row.origin.record, arena) {
                Ok(key) => asked.extend(key.map(|key| (index, key))),
                Err(reason) => row.reject(Problem::in_record(format!("{reason}, in the key of {}", xref.map))),
            }
        }
        if asked.is_empty() {
            continue;
        }
        let mut answers = source.find(&xref.map, &asked.iter().map(|(_, key)| &**key).collect::<Vec<_>>())?.into_iter();
        for (index, key) in &asked {
            let row = &mut batch.rows[*index];
            let Some(answer) = answers.next().flatten() else {
                row.fate = Fate::Filtered;
                missed(*index, &xref.map, key);
                continue;
            };
            let group = match row.values[field] {
                Value::Group(earlier) => arena.alloc_slice_copy(earlier),
                _ => arena.alloc_slice_fill_copy(xrefs.len(), Value::Null),
            };
            group[place] = Value::Text(arena.alloc_str(&answer));
            row.values[field] = Value::Group(group);
        }
    }
    Ok(())
}
