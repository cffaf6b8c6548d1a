//! A request's JSON body, kept as a tree so that filled-in values cannot change its shape.

use std::fmt;

use dayend_record::{Fault, Result, json::write_string, quote};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::{Deserialize, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::Text;

const NUMBER_KEY: &str = "$number";
const TEXT_KEY: &str = "$text";

#[derive(Clone, Debug, PartialEq, JsonSchema)]
#[schemars(with = "serde_json::Value")]
pub enum Json {
    Null,
    Boolean(bool),
    /// Its digits, which never pass through a float.
    Number(String),
    Text(String),
    List(Vec<Json>),
    Object(IndexMap<String, Json>),
}

impl Json {
    /// Adds those that may hold `${...}` to `found`. `keys` lead to this value.
    pub fn texts_mut<'o>(&'o mut self, keys: Vec<String>, found: &mut Vec<Text<'o>>) {
        let mut inside = |key: String, item: &'o mut Json| item.texts_mut([&keys[..], &[key]].concat(), found);
        match self {
            Json::Null | Json::Boolean(_) => {}
            Json::List(items) => items.iter_mut().enumerate().for_each(|(index, item)| inside(index.to_string(), item)),
            Json::Object(items) => items.iter_mut().for_each(|(key, item)| inside(key.clone(), item)),
            Json::Number(text) | Json::Text(text) => found.push((keys, text)),
        }
    }

    /// `mask` hides secrets in a text that a fault shows.
    pub fn write(&self, out: &mut Vec<u8>, mask: &dyn Fn(&str) -> String) -> Result<()> {
        match self {
            Json::Null => out.extend_from_slice(b"null"),
            Json::Boolean(flag) => out.extend_from_slice(flag.to_string().as_bytes()),
            Json::Number(digits) if is_number(digits) => out.extend_from_slice(digits.trim().as_bytes()),
            Json::Number(other) => {
                return Err(Fault::definition(format!("expected a number, found {}", quote(&mask(other)))));
            }
            Json::Text(text) => write_string(text, out),
            Json::List(items) => {
                out.push(b'[');
                for (index, item) in items.iter().enumerate() {
                    out.extend((index > 0).then_some(b','));
                    item.write(out, mask).map_err(|fault| fault.under(&[&index.to_string()]))?;
                }
                out.push(b']');
            }
            Json::Object(items) => {
                out.push(b'{');
                for (index, (key, item)) in items.iter().enumerate() {
                    out.extend((index > 0).then_some(b','));
                    write_string(key, out);
                    out.push(b':');
                    item.write(out, mask).map_err(|fault| fault.under(&[key]))?;
                }
                out.push(b'}');
            }
        }
        Ok(())
    }
}

fn is_number(text: &str) -> bool {
    text.starts_with(|c: char| c == '-' || c.is_ascii_digit()) && serde_json::from_str::<IgnoredAny>(text).is_ok()
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Json, D::Error> {
        deserializer.deserialize_any(JsonVisitor)
    }
}

struct JsonVisitor;

impl<'de> Visitor<'de> for JsonVisitor {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a mapping, a list or a value")
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Json, E> {
        Ok(Json::Boolean(flag))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Json, E> {
        Ok(Json::Number(number.to_string()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Json, E> {
        Ok(Json::Number(number.to_string()))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Json, E> {
        // A fraction arrives as text whether or not it stood in quotes.
        if is_number(text) && text.parse::<i64>().is_err() {
            return Err(E::custom(format!(
                "{text} could be a number or text: write {{{NUMBER_KEY}: {text}}} or {{{TEXT_KEY}: {text}}}"
            )));
        }
        Ok(Json::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Json, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Json::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Json, A::Error> {
        let mut items = IndexMap::new();
        while let Some(key) = entries.next_key::<String>()? {
            let item = match key.as_str() {
                NUMBER_KEY => Json::Number(entries.next_value()?),
                TEXT_KEY => Json::Text(entries.next_value()?),
                _ => entries.next_value()?,
            };
            items.insert(key, item);
        }
        match [NUMBER_KEY, TEXT_KEY].iter().find_map(|key| items.shift_remove_entry(*key)) {
            Some((_, only)) if items.is_empty() => Ok(only),
            Some((key, _)) => Err(A::Error::custom(format!("`{key}` must be the only key of its mapping"))),
            None => Ok(Json::Object(items)),
        }
    }
}
