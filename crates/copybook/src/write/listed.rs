//! Lists that arrive as JSON text, which is how flat files hold them.

use std::fmt;

use dayend_record::{Arena, Field, Schema, Type, Value, quote};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::cobol::Item;

/// The type in which one occurrence is read from JSON. Its leaves are text, and so are the tables inside it.
pub fn element_type(item: &Item) -> Type {
    if item.scalar.is_some() { Type::Text } else { Type::Group(members(item).into_iter().collect()) }
}

fn members(group: &Item) -> Vec<Field> {
    let fields = |item: &Item| match (&item.name, &item.occurs) {
        (Some(name), None) => vec![Field::new(name, element_type(item))],
        (Some(name), Some(_)) => vec![Field::new(name, Type::Text)],
        (None, None) => members(item),
        (None, Some(_)) => Vec::new(),
    };
    group.areas().flatten().flat_map(fields).collect()
}

/// The elements of a JSON array. Blank text has none.
pub fn parse<'a>(text: &'a str, element: &Type, arena: &'a Arena) -> Result<&'a [Value<'a>], String> {
    if text.trim().is_empty() {
        return Ok(&[]);
    }
    let items: Vec<&RawValue> = serde_json::from_str(text)
        .map_err(|_| format!("expected a list as a JSON array such as [1, 2], found {}", quote(text)))?;
    Ok(arena.alloc_slice_try_fill_iter(items.into_iter().map(|item| read(item.get(), element, arena)))?)
}

fn read<'a>(json: &'a str, ty: &Type, arena: &'a Arena) -> Result<Value<'a>, String> {
    match ty {
        _ if json == "null" => Ok(Value::Null),
        Type::Group(schema) if json.starts_with('{') => read_group(json, schema, arena),
        Type::Group(schema) => match &schema.fields[..] {
            [only] => Ok(Value::Group(arena.alloc_slice_copy(&[read(json, &only.ty, arena)?]))),
            _ => Err(format!("expected a JSON object, found {}", quote(json))),
        },
        _ if json.starts_with('"') => {
            let text: String = serde_json::from_str(json).map_err(|error| error.to_string())?;
            Ok(Value::Text(arena.alloc_str(&text)))
        }
        _ => Ok(Value::Text(json)),
    }
}

fn read_group<'a>(json: &'a str, schema: &Schema, arena: &'a Arena) -> Result<Value<'a>, String> {
    let values = arena.alloc_slice_fill_copy(schema.len(), Value::Null);
    let pairs = serde_json::Deserializer::from_str(json).deserialize_map(Pairs).map_err(|error| error.to_string())?;
    for (key, member) in pairs {
        let index = schema.find(&key).ok_or_else(|| format!("the key {} has no item in the table", quote(&key)))?;
        if !values[index].is_null() {
            return Err(format!("the key {} occurs twice", quote(&key)));
        }
        values[index] = read(member.get(), &schema.fields[index].ty, arena)?;
    }
    Ok(Value::Group(values))
}

/// An object's members. A map would drop one of two that have the same key.
struct Pairs;

impl<'de> Visitor<'de> for Pairs {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
