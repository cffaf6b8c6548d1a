//! Values on their way through JSON. No number passes through a float here, and none should in the program.

use std::borrow::Cow;
use std::fmt;

use dayend_record::{Arena, Decimal, Schema, Type, Value, convert, quote};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::protocol::untyped;

/// Up to here, a 64-bit float holds every integer.
const EXACT_IN_FLOAT: u64 = 1 << 53;

/// A JSON string, copied only if it has escapes.
#[derive(Deserialize)]
pub struct Unescaped<'a>(#[serde(borrow)] pub Cow<'a, str>);

pub type Entry<'a> = (Unescaped<'a>, &'a RawValue);

pub enum Misfit {
    /// Why the value does not fit its type.
    Value(String),
    /// A key that its group does not have.
    Key(String),
}

impl From<serde_json::Error> for Misfit {
    fn from(error: serde_json::Error) -> Misfit {
        Misfit::Value(error.to_string())
    }
}

/// Decimals and JSON documents as text, since most JSON libraries read every fraction as a float.
pub fn made_exact<'a>(value: Value<'a>, arena: &'a Arena) -> Value<'a> {
    let each = |items: &[Value<'a>]| &*arena.alloc_slice_fill_iter(items.iter().map(|&item| made_exact(item, arena)));
    match value {
        Value::Decimal(decimal) => Value::Text(bumpalo::format!(in arena, "{}", decimal).into_bump_str()),
        Value::Json(text) => Value::Text(text),
        Value::Group(items) => Value::Group(each(items)),
        Value::List(items) => Value::List(each(items)),
        other => other,
    }
}

/// Replaces `entries` with those of the object that `json` is.
pub fn read_entries<'a>(json: &'a [u8], entries: &mut Vec<Entry<'a>>) -> serde_json::Result<()> {
    struct Entries<'e, 'a>(&'e mut Vec<Entry<'a>>);

    impl<'a> Visitor<'a> for Entries<'_, 'a> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<(), A::Error> {
            while let Some(entry) = map.next_entry()? {
                self.0.push(entry);
            }
            Ok(())
        }
    }

    entries.clear();
    let mut deserializer = serde_json::Deserializer::from_slice(json);
    deserializer.deserialize_map(Entries(entries))?;
    deserializer.end()
}

/// `before` is the value that was sent, or null.
pub fn read<'a>(raw: &'a RawValue, ty: &Type, before: Value<'a>, arena: &'a Arena) -> Result<Value<'a>, Misfit> {
    let json = raw.get();
    let text = match (json.as_bytes()[0], ty) {
        (b'n', _) => return Ok(Value::Null),
        (_, Type::Unknown) if json == r#""""# => return Ok(Value::Null),
        (_, Type::Unknown) => return Err(Misfit::Value(untyped(json))),
        (b'"', _) => match serde_json::from_str::<Unescaped>(json)?.0 {
            Cow::Borrowed(text) => text,
            Cow::Owned(text) => arena.alloc_str(&text),
        },
        (_, Type::Json) => return Ok(Value::Json(json)),
        (b'{', Type::Group(schema)) => return read_group(json, schema, before, arena),
        (b'[', Type::List(item_type)) => {
            let earlier = if let Value::List(items) = before { items } else { &[] };
            let items: Vec<&RawValue> = serde_json::from_str(json)?;
            let items = items.into_iter().enumerate().map(|(index, item)| {
                // An array with several dimensions has the type of one with a single dimension.
                let is_deeper = item.get().starts_with('[') && !matches!(**item_type, Type::List(_) | Type::Json);
                // The program may have moved a group to another place, so it inherits nothing from this one.
                let before = earlier.get(index).filter(|item| !matches!(item, Value::Group(_)));
                match before {
                    Some(&before @ Value::List(_)) if is_deeper => read(item, ty, before, arena),
                    _ => read(item, item_type, before.copied().unwrap_or(Value::Null), arena),
                }
            });
            return Ok(Value::List(arena.alloc_slice_try_fill_iter(items)?));
        }
        (b'{' | b'[', _) => return Err(Misfit::Value(format!("expected {ty}, found {}", quote(json)))),
        _ => json,
    };
    match (before, convert(Value::Text(text), &Type::Text, ty, arena).map_err(Misfit::Value)?) {
        (Value::Integer(sent), Value::Integer(back)) if text == json && is_rounding_of(sent, back) => {
            Err(Misfit::Value(format!(
                "{sent} came back as {back}, which is how a float rounds it: leave the key out of the answer, \
                 or give the number as a string"
            )))
        }
        (_, value) => Ok(value),
    }
}

fn read_group<'a>(json: &'a str, schema: &Schema, before: Value<'a>, arena: &'a Arena) -> Result<Value<'a>, Misfit> {
    let values = match before {
        Value::Group(values) => arena.alloc_slice_copy(values),
        _ => arena.alloc_slice_fill_copy(schema.len(), Value::Null),
    };
    let mut entries = Vec::new();
    read_entries(json.as_bytes(), &mut entries)?;
    for (Unescaped(key), raw) in entries {
        let index = schema.names().position(|name| name == key).ok_or_else(|| Misfit::Key(key.to_string()))?;
        values[index] = read(raw, &schema.fields[index].ty, values[index], arena).map_err(|misfit| match misfit {
            Misfit::Value(reason) => Misfit::Value(format!("{key}: {reason}")),
            unknown => unknown,
        })?;
    }
    Ok(Value::Group(values))
}

/// What JavaScript, awk and the like make of a long integer by merely reading and writing it.
fn is_rounding_of(sent: i64, back: i64) -> bool {
    let float = sent as f64;
    let printings = || [format!("{float:.0}"), format!("{float:e}"), format!("{float:.16e}")];
    sent != back
        && sent.unsigned_abs() > EXACT_IN_FLOAT
        && printings().iter().any(|text| text.parse().ok().and_then(Decimal::to_i64) == Some(back))
}
