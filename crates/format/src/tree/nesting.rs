//! The `layout` option of the JSON and XML writers: which field goes where in a nested record.

use std::fmt;

use dayend_port::Encoder;
use dayend_record::{Arena, Fault, Field, Problem, Result, Schema, Type, Value, names, value_at};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserializer, MapAccess, Visitor};

const EACH: &str = "$each";

/// A field's name, or names with what goes under each.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(untagged)]
pub enum Nesting {
    Field(String),
    Members(IndexMap<String, Nesting>),
}

impl<'de> Deserialize<'de> for Nesting {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Nesting, D::Error> {
        struct NameOrMapping;

        impl<'de> Visitor<'de> for NameOrMapping {
            type Value = Nesting;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a field's name, or a mapping")
            }

            fn visit_str<E: de::Error>(self, name: &str) -> Result<Nesting, E> {
                Ok(Nesting::Field(name.to_owned()))
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Nesting, A::Error> {
                IndexMap::deserialize(MapAccessDeserializer::new(map)).map(Nesting::Members)
            }
        }

        deserializer.deserialize_any(NameOrMapping)
    }
}

/// A field of the record, or of the item of one of the lists that are being walked.
#[derive(Clone)]
struct Place {
    level: usize,
    path: Vec<usize>,
}

#[derive(Clone)]
enum Part {
    Field(Place),
    Members(Vec<Part>),
    /// Without a part, the list's items have no fields, and there must be none.
    Each(String, Place, Option<Box<Part>>),
}

/// Rearranges each row, and hands it to an encoder of the new shape.
#[derive(Clone)]
pub(crate) struct Nested<E> {
    parts: Option<Vec<Part>>,
    inner: E,
}

impl<E> Nested<E> {
    /// `encoder` is given the fields as they are to be written.
    pub fn new(
        layout: Option<&IndexMap<String, Nesting>>,
        fields: &Schema,
        encoder: impl FnOnce(&Schema) -> Result<E>,
    ) -> Result<Nested<E>> {
        let Some(layout) = layout else { return Ok(Nested { parts: None, inner: encoder(fields)? }) };
        let bound = match layout.contains_key(EACH) {
            true => Err(Fault::definition("a record is not a list").hint("put `$each` under a name").under(&[EACH])),
            false => bind_members(layout, &[fields]),
        };
        let (parts, schema) = bound.map_err(|fault| fault.under(&["layout"]))?;
        Ok(Nested { parts: Some(parts), inner: encoder(&schema).map_err(|fault| fault.under(&["layout"]))? })
    }

    pub fn with(&self, inner: E) -> Nested<E> {
        Nested { parts: self.parts.clone(), inner }
    }

    pub fn inner(&self) -> &E {
        &self.inner
    }

    pub fn arrange<'v, 'a: 'v>(&self, values: &'v [Value<'a>], arena: &'a Arena) -> Result<&'v [Value<'a>], Problem> {
        self.parts.as_ref().map_or(Ok(values), |parts| fill_all(parts, &[values], arena))
    }
}

impl<E: Encoder> Encoder for Nested<E> {
    #[inline]
    fn encode<'a>(&mut self, values: &[Value<'a>], arena: &'a Arena, out: &mut Vec<u8>) -> Result<(), Problem> {
        self.inner.encode(self.arrange(values, arena)?, arena, out)
    }
}

fn bind_members(members: &IndexMap<String, Nesting>, levels: &[&Schema]) -> Result<(Vec<Part>, Schema)> {
    let bind_one = |(name, nesting): (&String, &Nesting)| {
        let (part, ty) = bind(nesting, levels).map_err(|fault| fault.under(&[name]))?;
        Ok((part, Field::new(name, ty)))
    };
    let (parts, fields) = members.iter().filter(|(name, _)| *name != EACH).map(bind_one).collect::<Result<_>>()?;
    Ok((parts, Schema { fields }))
}

fn bind(nesting: &Nesting, levels: &[&Schema]) -> Result<(Part, Type)> {
    let members = match nesting {
        Nesting::Field(name) => return find(name, levels).map(|(place, ty)| (Part::Field(place), ty.clone())),
        Nesting::Members(members) => members,
    };
    let name = match members.get(EACH) {
        None => {
            return bind_members(members, levels).map(|(parts, schema)| (Part::Members(parts), Type::Group(schema)));
        }
        Some(Nesting::Field(name)) => name,
        Some(_) => return Err(Fault::definition("expected the name of a list, found a mapping").under(&[EACH])),
    };
    let (place, ty) = find(name, levels).map_err(|fault| fault.under(&[EACH]))?;
    let (part, item) = match if let Type::List(item) = ty { item } else { ty } {
        Type::Group(item) => {
            let (parts, schema) = bind_members(members, &[levels, &[item]].concat())?;
            (Some(Box::new(Part::Members(parts))), Type::Group(schema))
        }
        _ => (None, Type::Text),
    };
    Ok((Part::Each(name.clone(), place, part), Type::List(Box::new(item))))
}

/// The innermost item's field wins. A name is a dotted path, or a leaf's name as a table would have it.
fn find<'s>(name: &str, levels: &[&'s Schema]) -> Result<(Place, &'s Type)> {
    let by_path = |mut schema: &Schema| {
        const NONE: &Schema = &Schema { fields: Vec::new() };
        let step = |word| {
            let index = schema.find(word)?;
            schema = if let Type::Group(inner) = &schema.fields[index].ty { inner } else { NONE };
            Some(index)
        };
        name.split('.').map(step).collect::<Option<Vec<usize>>>()
    };
    let as_leaf = |schema: &Schema| {
        let mut leaves = schema.leaves();
        names::find(name, leaves.iter().map(|leaf| leaf.name.as_str())).map(|index| leaves.swap_remove(index).path)
    };
    let found = levels.iter().enumerate().rev().find_map(|(level, schema)| {
        let path = by_path(schema).or_else(|| as_leaf(schema))?;
        let ty = &schema.field_at(&path).ty;
        Some((Place { level, path }, ty))
    });
    found.ok_or_else(|| {
        let known = names::suggest(name, "fields", levels.iter().flat_map(|schema| schema.names()));
        Fault::of_unknown_field(name)
            .hint(format!("{known}; compute a value in `map`, and declare a field that may be left out"))
    })
}

fn fill_all<'a>(parts: &[Part], levels: &[&[Value<'a>]], arena: &'a Arena) -> Result<&'a [Value<'a>], Problem> {
    Ok(arena.alloc_slice_try_fill_iter(parts.iter().map(|part| fill(part, levels, arena)))?)
}

fn fill<'a>(part: &Part, levels: &[&[Value<'a>]], arena: &'a Arena) -> Result<Value<'a>, Problem> {
    let at = |place: &Place| value_at(levels[place.level], &place.path);
    match part {
        Part::Field(place) => Ok(at(place)),
        Part::Members(parts) => fill_all(parts, levels, arena).map(Value::Group),
        Part::Each(name, place, part) => {
            // In XML, an element that occurs once is no list.
            let items = match at(place) {
                Value::List(items) => items,
                Value::Null | Value::Text("") => &[],
                one => &[one][..],
            };
            let fill_item = |item: &Value<'a>| match (item, part) {
                (Value::Group(fields), Some(part)) => fill(part, &[levels, &[fields]].concat(), arena),
                (Value::Null, _) => Ok(Value::Null),
                _ => Err(Problem::in_field(name, format!("`$each` expected items with fields, found {item}"))),
            };
            Ok(Value::List(arena.alloc_slice_try_fill_iter(items.iter().map(fill_item))?))
        }
    }
}
