//! Feeds a tree of nodes to serde.

use std::cell::RefCell;
use std::fmt;

use dayend_record::names;
use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeSeed, Expected, IntoDeserializer, Unexpected, Visitor};

use crate::node::{Entry, Kind, Node};

/// What one pass over the tree found wrong.
#[derive(Debug)]
pub(crate) struct Error {
    /// Filled in by the innermost node on the way out.
    pub keys: Option<Vec<String>>,
    pub message: String,
    pub hint: Option<String>,
    pub missing_key: Option<&'static str>,
    /// The key is wrong, not its value.
    pub at_key: bool,
}

impl Error {
    fn new(message: String, hint: Option<String>) -> Error {
        Error { keys: None, message, hint, missing_key: None, at_key: false }
    }
}

impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Error {
        let message = message.to_string();
        match message.rsplit_once(": ").filter(|(_, hint)| hint.starts_with("did you mean")) {
            Some((message, hint)) => Error::new(message.to_owned(), Some(hint.to_owned())),
            None => Error::new(message, None),
        }
    }

    fn invalid_type(found: Unexpected, expected: &dyn Expected) -> Error {
        Error::invalid_value(found, expected)
    }

    fn invalid_value(found: Unexpected, expected: &dyn Expected) -> Error {
        let found = match found {
            Unexpected::Map => "a mapping".to_owned(),
            Unexpected::Seq => "a list".to_owned(),
            Unexpected::Unit => "nothing".to_owned(),
            Unexpected::Str(text) => format!("`{text}`"),
            other => other.to_string(),
        };
        Error::new(format!("expected {expected}, found {found}"), None)
    }

    fn unknown_variant(word: &str, choices: &'static [&'static str]) -> Error {
        Error::new(format!("unknown choice `{word}`"), Some(names::suggest(word, "choices", choices.iter().copied())))
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Error {
        let hint = names::suggest(key, "keys here", known.iter().copied());
        Error { at_key: true, ..Error::new(format!("unknown key `{key}`"), Some(hint)) }
    }

    fn missing_field(key: &'static str) -> Error {
        Error {
            missing_key: Some(key),
            ..Error::new(format!("`{key}` is missing"), Some(format!("add `{key}:` here")))
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

pub(crate) struct Reader<'n> {
    pub node: &'n Node,
    pub keys: Vec<String>,
    /// Unknown keys do not stop a pass: they are noted here and skipped.
    pub unknown: &'n RefCell<Vec<Error>>,
}

impl<'n> Reader<'n> {
    fn read_child<'de, S: DeserializeSeed<'de>>(
        &self,
        key: String,
        node: &'n Node,
        seed: S,
    ) -> Result<S::Value, Error> {
        let keys = [&self.keys[..], &[key]].concat();
        let read = seed.deserialize(Reader { node, keys: keys.clone(), unknown: self.unknown });
        read.map_err(|error| Error { keys: error.keys.clone().or(Some(keys)), ..error })
    }

    fn mismatch(&self, expected: &str) -> Error {
        Error::new(format!("expected {expected}, found {}", self.node.describe()), None)
    }

    fn scalar(&self, expected: &str) -> Result<&'n str, Error> {
        match &self.node.kind {
            Kind::Scalar { text, .. } if !self.node.is_null() => Ok(text),
            _ => Err(self.mismatch(expected)),
        }
    }

    fn entries(&self) -> Result<&'n [Entry], Error> {
        match &self.node.kind {
            Kind::Map(entries) => Ok(entries),
            _ if self.node.is_null() => Ok(&[]),
            _ => Err(self.mismatch("a mapping of keys to values")),
        }
    }

    fn number<T: std::str::FromStr>(&self, expected: &str) -> Result<T, Error> {
        self.scalar(expected)?.replace('_', "").parse().map_err(|_| self.mismatch(expected))
    }

    fn note_unknown(&self, entry: &Entry, known: &'static [&'static str]) {
        let keys = Some([&self.keys[..], std::slice::from_ref(&entry.key)].concat());
        self.unknown.borrow_mut().push(Error { keys, ..de::Error::unknown_field(&entry.key, known) });
    }
}

macro_rules! read_numbers {
    ($($method:ident => $visit:ident, $expected:literal;)*) => {
        $(fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit(self.number($expected)?)
        })*
    };
}

impl<'de> de::Deserializer<'de> for Reader<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let (text, quoted) = match &self.node.kind {
            _ if self.node.is_null() => return visitor.visit_unit(),
            Kind::Map(_) => return self.deserialize_map(visitor),
            Kind::List(_) => return self.deserialize_seq(visitor),
            Kind::Scalar { text, quoted } => (text.as_str(), *quoted),
        };
        // Only where nothing of the spelling would be lost.
        match (text, text.parse::<i64>().ok().filter(|number| number.to_string() == text)) {
            _ if quoted => visitor.visit_str(text),
            ("true" | "false", _) => visitor.visit_bool(text == "true"),
            (_, Some(number @ 0..)) => visitor.visit_u64(number.unsigned_abs()),
            (_, Some(number)) => visitor.visit_i64(number),
            (_, None) => visitor.visit_str(text),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let flag = dayend_record::parse_boolean(self.scalar("true or false")?);
        visitor.visit_bool(flag.ok_or_else(|| self.mismatch("true or false"))?)
    }

    read_numbers! {
        deserialize_u8 => visit_u8, "a whole number from 0 to 255";
        deserialize_u16 => visit_u16, "a whole number from 0 to 65535";
        deserialize_u32 => visit_u32, "a whole number from 0 to 4294967295";
        deserialize_u64 => visit_u64, "a whole number, 0 or more";
        deserialize_i8 => visit_i8, "a whole number from -128 to 127";
        deserialize_i16 => visit_i16, "a whole number from -32768 to 32767";
        deserialize_i32 => visit_i32, "a whole number";
        deserialize_i64 => visit_i64, "a whole number";
        deserialize_f32 => visit_f32, "a number";
        deserialize_f64 => visit_f64, "a number";
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.node.kind {
            // Where only text will do, the word is meant: as an expression, or as what a file writes for no value.
            Kind::Scalar { text, .. } if text == "null" => visitor.visit_str(text),
            _ => visitor.visit_str(self.scalar("text")?),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_char<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    /// A key that is there is never absent: `csv:` alone means CSV with its defaults.
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    /// One value stands for a list of one.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let items = match &self.node.kind {
            Kind::List(items) => items.as_slice(),
            _ if self.node.is_null() => return Err(self.mismatch("a value or a list")),
            _ => std::slice::from_ref(self.node),
        };
        visitor.visit_seq(Items { items: items.iter().enumerate(), reader: self })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(Entries {
            entries: self.entries()?.iter().collect::<Vec<_>>().into_iter(),
            current: None,
            reader: self,
        })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let (known, unknown): (Vec<&Entry>, Vec<&Entry>) =
            self.entries()?.iter().partition(|it| keys.contains(&it.key.as_str()));
        unknown.into_iter().for_each(|entry| self.note_unknown(entry, keys));
        visitor.visit_map(Entries { entries: known.into_iter(), current: None, reader: self })
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        choices: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(self.scalar(&format!("one of {}", choices.join(", ")))?.into_deserializer())
    }

    /// No option is bytes, so this is how a [`Node`] asks to be told of quotes.
    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.node.as_plain() {
            Some(text) => visitor.visit_bytes(text.as_bytes()),
            None => self.deserialize_any(visitor),
        }
    }

    serde::forward_to_deserialize_any! { byte_buf unit unit_struct tuple tuple_struct identifier ignored_any }
}

struct Items<'n> {
    reader: Reader<'n>,
    items: std::iter::Enumerate<std::slice::Iter<'n, Node>>,
}

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        self.items.next().map(|(index, item)| self.reader.read_child(index.to_string(), item, seed)).transpose()
    }
}

struct Entries<'n> {
    reader: Reader<'n>,
    entries: std::vec::IntoIter<&'n Entry>,
    current: Option<&'n Entry>,
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        self.current = self.entries.next();
        let Some(entry) = self.current else { return Ok(None) };
        seed.deserialize(StrDeserializer::new(&entry.key)).map(Some).map_err(|error: Error| Error {
            keys: Some([&self.reader.keys[..], std::slice::from_ref(&entry.key)].concat()),
            ..error
        })
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let entry = self.current.ok_or_else(|| de::Error::custom("a value was read before its key"))?;
        self.reader.read_child(entry.key.clone(), &entry.value, seed)
    }
}
