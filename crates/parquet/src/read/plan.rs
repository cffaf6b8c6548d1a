//! A file's schema in our types, with the levels at which its groups and lists are null, empty or repeated.

use std::collections::HashSet;
use std::ops::Range;

use dayend_record::{Fault, Field, Result, Schema, Type, quote};
use parquet::basic::{ConvertedType, Repetition};
use parquet::schema::types::{Type as Element, TypePtr};

use super::meaning::Meaning;

const MAX_COLUMNS: usize = 20_000;

pub struct Node {
    /// The definition level from which it is not null.
    pub present: i16,
    /// The file's columns beneath it.
    pub columns: Range<usize>,
    pub shape: Shape,
}

pub enum Shape {
    Leaf {
        name: String,
        meaning: Meaning,
    },
    Group(Vec<Node>),
    /// It has items from the definition level after its own.
    List {
        item: Box<Node>,
        repeats: i16,
    },
}

#[derive(Clone, Copy, Default)]
struct Levels {
    definition: i16,
    repetition: i16,
}

impl Levels {
    fn repeated(self) -> Levels {
        Levels { definition: self.definition + 1, repetition: self.repetition + 1 }
    }
}

pub fn plan(root: &Element) -> Result<(Vec<Node>, Schema)> {
    Planner { columns: 0 }.fields(root.get_fields(), Levels::default())
}

struct Planner {
    columns: usize,
}

impl Planner {
    fn fields(&mut self, elements: &[TypePtr], levels: Levels) -> Result<(Vec<Node>, Schema)> {
        let (mut nodes, mut schema, mut names) = (Vec::new(), Schema::default(), HashSet::new());
        for element in elements {
            if !names.insert(element.name()) {
                return Err(Fault::failed(format!("two fields are both named {}", quote(element.name()))));
            }
            let (node, ty) = self.field(element, element.name(), levels)?;
            nodes.push(node);
            schema.fields.push(Field::new(element.name(), ty));
        }
        Ok((nodes, schema))
    }

    /// `name` is what messages call it: a list's items go by the list's name.
    fn field(&mut self, element: &Element, name: &str, levels: Levels) -> Result<(Node, Type)> {
        match element.get_basic_info().repetition() {
            Repetition::REQUIRED => self.value(element, name, levels),
            Repetition::OPTIONAL => self.value(element, name, Levels { definition: levels.definition + 1, ..levels }),
            Repetition::REPEATED => Ok(list_of(self.value(element, name, levels.repeated())?, levels)),
        }
    }

    /// What an element holds, apart from its own repetition, which `levels` includes.
    fn value(&mut self, element: &Element, name: &str, levels: Levels) -> Result<(Node, Type)> {
        let first = self.columns;
        let (shape, ty) = if element.is_primitive() {
            self.columns += 1;
            let meaning = Meaning::of(element);
            (Shape::Leaf { name: name.to_string(), meaning }, meaning.ty())
        } else if let Some(repeated) = repeated_child(element) {
            let item = match wrapped_item(element, repeated) {
                Some(item) => self.field(item, name, levels.repeated())?,
                None => self.value(repeated, name, levels.repeated())?,
            };
            return Ok(list_of(item, levels));
        } else {
            let (nodes, schema) = self.fields(element.get_fields(), levels)?;
            (Shape::Group(nodes), Type::Group(schema))
        };
        if self.columns == first {
            return Err(Fault::failed(format!("the group {} has no fields", quote(name))));
        } else if self.columns > MAX_COLUMNS {
            return Err(Fault::failed(format!("the file has more than {MAX_COLUMNS} columns")));
        }
        Ok((Node { present: levels.definition, columns: first..self.columns, shape }, ty))
    }
}

fn list_of((item, ty): (Node, Type), levels: Levels) -> (Node, Type) {
    let columns = item.columns.clone();
    let shape = Shape::List { item: Box::new(item), repeats: levels.repeated().repetition };
    (Node { present: levels.definition, columns, shape }, Type::List(Box::new(ty)))
}

fn is_repeated(element: &Element) -> bool {
    element.get_basic_info().repetition() == Repetition::REPEATED
}

/// The one child of a list or a map.
fn repeated_child(group: &Element) -> Option<&Element> {
    use ConvertedType::{LIST, MAP, MAP_KEY_VALUE};
    match (group.get_basic_info().converted_type(), group.get_fields()) {
        (LIST | MAP | MAP_KEY_VALUE, [child]) if is_repeated(child) => Some(child),
        _ => None,
    }
}

/// Today's lists wrap each item in a group. In maps and in older lists, the repeated element is itself the item.
fn wrapped_item<'e>(list: &Element, repeated: &'e Element) -> Option<&'e Element> {
    let is_old = repeated.name() == "array" || repeated.name().strip_suffix("_tuple") == Some(list.name());
    if list.get_basic_info().converted_type() != ConvertedType::LIST || repeated.is_primitive() || is_old {
        return None;
    }
    match repeated.get_fields() {
        [item] if !is_repeated(item) => Some(item),
        _ => None,
    }
}
