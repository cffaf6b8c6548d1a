//! Parts of JSON documents and lists. A part is a slice of the document's text, so numbers keep every digit.

use std::fmt;

use dayend_record::Value;
use serde::Deserializer as _;
use serde::de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Deserializer;
use serde_json::value::RawValue;

use super::{Overload, plain};
use crate::checked::{Checked, Outcome};
use crate::kind::Kind::{Integer, Json, List, Text};
use crate::node::Context;

pub const TABLE: &[Overload] = &[
    plain("->", &[Json, Text], Json, |v, _| Ok(part(v)?.map_or(Value::Null, Value::Json))),
    plain("->", &[Json, Integer], Json, |v, _| Ok(part(v)?.map_or(Value::Null, Value::Json))),
    plain("->>", &[Json, Text], Text, part_as_text),
    plain("->>", &[Json, Integer], Text, part_as_text),
    plain("cardinality", &[List], Integer, |v, _| {
        Ok(if let Value::List(items) = v[0] { Value::Integer(items.len() as i64) } else { Value::Null })
    }),
];

fn unreadable(error: serde_json::Error) -> String {
    format!("cannot read the JSON: {error}")
}

fn part<'a>(v: &[Value<'a>]) -> Result<Option<&'a str>, String> {
    let document = v[0].text().trim_start();
    let item = |index| Deserializer::from_str(document).deserialize_seq(Item(index)).map_err(unreadable);
    match (document.bytes().next(), v[1]) {
        (Some(b'{'), Value::Text(key)) => {
            Deserializer::from_str(document).deserialize_map(Member(key)).map_err(unreadable)
        }
        (Some(b'['), Value::Integer(index @ 0..)) => Ok(item(index)?.0),
        (Some(b'['), Value::Integer(from_end)) => Ok(item(item(-1)?.1 + from_end)?.0),
        _ => Ok(None),
    }
}

fn part_as_text<'a>(v: &[Value<'a>], context: &Context<'a>) -> Outcome<'a> {
    Ok(Value::Text(match part(v)? {
        None | Some("null") => return Ok(Value::Null),
        Some(string) if string.starts_with('"') => {
            let keep = WithText(|text: &str| &*context.arena.alloc_str(text));
            keep.deserialize(&mut Deserializer::from_str(string)).map_err(unreadable)?
        }
        Some(other) => other,
    }))
}

/// Finds the last member with this key.
struct Member<'k>(&'k str);

impl<'de> Visitor<'de> for Member<'_> {
    type Value = Option<&'de str>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        while let Some(is_wanted) = members.next_key_seed(WithText(|key: &str| key == self.0))? {
            let value: &RawValue = members.next_value()?;
            found = is_wanted.then(|| value.get()).or(found);
        }
        Ok(found)
    }
}

/// Finds the item at this index, and counts them all.
struct Item(i64);

impl<'de> Visitor<'de> for Item {
    type Value = (Option<&'de str>, i64);

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let (mut found, mut count) = (None, 0);
        while let Some(item) = items.next_element::<&RawValue>()? {
            found = (count == self.0).then(|| item.get()).or(found);
            count += 1;
        }
        Ok((found, count))
    }
}

/// Shows a string to a function, without making a `String` of it.
struct WithText<F>(F);

impl<'de, T, F: FnOnce(&str) -> T> DeserializeSeed<'de> for WithText<F> {
    type Value = T;

    fn deserialize<D: serde::Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl<T, F: FnOnce(&str) -> T> Visitor<'_> for WithText<F> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        Ok(self.0(text))
    }
}
