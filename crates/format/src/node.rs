//! One record of JSON or XML, parsed and not yet given types.

use std::{fmt, slice};

use bumpalo::collections::Vec as ArenaVec;
use dayend_record::{Arena, Type, quote};
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// No record nests deeper than this.
pub(crate) const MAX_DEPTH: usize = 64;

#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    /// Its key, or empty in an array.
    pub name: &'a str,
    /// Its JSON text. XML has none.
    pub raw: &'a str,
    pub kind: Kind<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Kind<'a> {
    Null,
    Boolean(bool),
    /// A JSON number, which `raw` spells.
    Number,
    /// A JSON string.
    String(&'a str),
    /// XML text, which says nothing of its type.
    Text(&'a str),
    Object(&'a [Node<'a>]),
    Array(&'a [Node<'a>]),
}

impl<'a> Node<'a> {
    pub fn parse_json(text: &'a str, arena: &'a Arena) -> Result<Node<'a>, String> {
        let raw = text.trim_matches([' ', '\t', '\n', '\r']);
        let parsed = match raw.starts_with(['{', '[']) {
            true => Node::new("", raw, arena, 0),
            false => serde_json::from_str::<&RawValue>(raw).and_then(|_| Node::new("", raw, arena, 0)),
        };
        parsed.map_err(|error| match error.is_data() {
            true => format!("the record nests deeper than the limit of {MAX_DEPTH} levels"),
            false => {
                let cause = error.to_string().replace(" at line 1 column", " at column");
                // Such as NaN or a comment, which other programs write and JSON does not have.
                let line =
                    raw.split('\n').nth(error.line().saturating_sub(1)).filter(|_| cause.starts_with("expected"));
                let found = line.and_then(|line| line.get(error.column().saturating_sub(1)..));
                let found = found.map_or(String::new(), |found| format!(", found {}", quote(found)));
                format!("not valid JSON: {cause} of the record{found}")
            }
        })
    }

    /// In XML, an element that is repeated elsewhere is a list of one here.
    #[inline]
    pub fn as_items(&self) -> Option<&[Node<'a>]> {
        match self.kind {
            Kind::Array(items) => Some(items),
            _ => self.raw.is_empty().then_some(slice::from_ref(self)),
        }
    }

    /// Why it cannot be read as `ty`.
    pub fn misfit(&self, ty: &Type) -> String {
        match self.kind {
            Kind::Array(_) if self.raw.is_empty() => format!("expected {ty}, found the element more than once"),
            Kind::Object(_) if self.raw.is_empty() => format!("expected {ty}, found attributes or child elements"),
            _ => format!("expected {ty}, found {}", quote(self.raw)),
        }
    }

    /// serde_json hands over each value as its text, so that no number passes through a float.
    #[inline]
    fn new(name: &'a str, raw: &'a str, arena: &'a Arena, depth: usize) -> serde_json::Result<Node<'a>> {
        let kind = match raw.as_bytes()[0] {
            b'n' => Kind::Null,
            b't' => Kind::Boolean(true),
            b'f' => Kind::Boolean(false),
            b'"' if !raw.contains('\\') => Kind::String(&raw[1..raw.len() - 1]),
            b'"' => Kind::String(Text(arena).deserialize(&mut serde_json::Deserializer::from_str(raw))?),
            b'{' | b'[' if depth >= MAX_DEPTH => return Err(de::Error::custom("too deep")),
            b'{' | b'[' => {
                let mut parser = serde_json::Deserializer::from_str(raw);
                let kind = parser.deserialize_any(Children { arena, depth: depth + 1 })?;
                parser.end()?;
                kind?
            }
            _ => Kind::Number,
        };
        Ok(Node { name, raw, kind })
    }
}

/// A string, borrowed unless it has escapes.
struct Text<'a>(&'a Arena);

impl<'a> DeserializeSeed<'a> for Text<'a> {
    type Value = &'a str;

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<&'a str, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl<'a> Visitor<'a> for Text<'a> {
    type Value = &'a str;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<&'a str, E> {
        Ok(text)
    }

    fn visit_str<E>(self, text: &str) -> Result<&'a str, E> {
        Ok(self.0.alloc_str(text))
    }
}

struct Children<'a> {
    arena: &'a Arena,
    depth: usize,
}

impl<'a> Children<'a> {
    /// A child's own error is kept apart, so that it keeps its category.
    fn collect<E>(
        self,
        mut next: impl FnMut() -> Result<Option<(&'a str, &'a RawValue)>, E>,
    ) -> Result<serde_json::Result<&'a [Node<'a>]>, E> {
        let (mut nodes, mut failure) =
            (ArenaVec::with_capacity_in(if self.depth == 1 { 16 } else { 0 }, self.arena), None);
        while let Some((name, raw)) = next()? {
            match Node::new(name, raw.get(), self.arena, self.depth) {
                Ok(node) => nodes.push(node),
                Err(error) => failure = Some(error),
            }
        }
        Ok(failure.map_or(Ok(nodes.into_bump_slice()), Err))
    }
}

impl<'a> Visitor<'a> for Children<'a> {
    type Value = serde_json::Result<Kind<'a>>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let arena = self.arena;
        Ok(self.collect(|| map.next_entry_seed(Text(arena), std::marker::PhantomData))?.map(Kind::Object))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        Ok(self.collect(|| Ok(items.next_element()?.map(|raw| ("", raw))))?.map(Kind::Array))
    }
}
