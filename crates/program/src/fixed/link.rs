//! Which field each of a layout's items stands for, and how its value gets back there.

use dayend_record::{Arena, Fault, Field, Leaf, Result, Schema, Type, Value, convert, names, quote};
use jiff::civil::Date;

use crate::protocol::{Shape, untyped};

pub struct Link {
    pub item: Leaf,
    /// In the output, with its declared type.
    pub field: Leaf,
    /// The type in which the field is sent, unless the program adds it.
    pub sent_as: Option<Type>,
}

/// A link for every item. Those that meet no field are added to the output.
pub fn link(layout: &Schema, shape: &mut Shape) -> Result<Vec<Link>> {
    let (leaves, declared) = (shape.output.leaves(), shape.input.len()..shape.output.len());
    let endings_of_fields: Vec<_> = leaves.iter().map(|leaf| endings(&shape.output, leaf)).collect();
    let mut links: Vec<Link> = Vec::new();
    for item in layout.leaves() {
        // An item whose name needs its group's to be unique is not met by less.
        let least = names::fold(&item.name).len();
        let with_ending = |ending: &String| -> Vec<&Leaf> {
            let found = leaves.iter().zip(&endings_of_fields).filter(|(_, endings)| endings.contains(ending));
            found.map(|(leaf, _)| leaf).collect()
        };
        let endings = endings(layout, &item);
        let mut candidates = endings.iter().filter(|ending| ending.len() >= least).map(with_ending);
        let mut found = candidates.find(|found| !found.is_empty()).unwrap_or_default();
        if found.iter().any(|leaf| leaf.path.len() == 1) {
            found.retain(|leaf| leaf.path.len() == 1);
        }
        let field = match found[..] {
            [only] => only.clone(),
            [] if shape.output.find(&item.name).is_none() => {
                shape.output.fields.push(Field::new(&item.name, item.ty.clone()));
                Leaf { path: vec![shape.output.len() - 1], ..item.clone() }
            }
            _ => {
                return Err(Fault::definition(format!("cannot tell which field the item `{}` stands for", item.name))
                    .hint("use `map` to give the one that is meant the item's name, or rename the item")
                    .under(&["copybook"]));
            }
        };
        if let Some(other) = links.iter().find(|link| link.field.path == field.path) {
            let (first, second) = (&other.item.name, &item.name);
            let message = format!("the items `{first}` and `{second}` both stand for the field `{}`", field.name);
            return Err(Fault::definition(message).under(&["copybook"]));
        }
        let sent_as = (field.path[0] < shape.input.len()).then(|| shape.input.field_at(&field.path).ty.clone());
        links.push(Link { item, field, sent_as });
    }
    match declared.into_iter().find(|&index| links.iter().all(|link| link.field.path != [index])) {
        Some(index) => {
            let name = &shape.output.fields[index].name;
            Err(Fault::definition(format!("the copybook has no item for the field `{name}`"))
                .hint(names::suggest(name, "items", links.iter().map(|link| link.item.name.as_str())))
                .under(&["fields", name]))
        }
        None => Ok(links),
    }
}

/// A leaf's name with all of its groups' in front, then with fewer and fewer.
fn endings(schema: &Schema, leaf: &Leaf) -> Vec<String> {
    let path: Vec<&str> = (1..=leaf.path.len()).map(|depth| &*schema.field_at(&leaf.path[..depth]).name).collect();
    (0..path.len()).map(|start| names::fold(&path[start..].concat())).collect()
}

/// An item's value as the program left it, with what it replaces.
#[derive(Clone, Copy)]
pub struct Change<'a> {
    pub answered: Value<'a>,
    /// The item as it was sent, and the field's value that it was made from.
    pub before: Option<(Value<'a>, Value<'a>)>,
}

impl<'a> Change<'a> {
    /// The field's new value. What the program left alone stays as it was, since an item cannot show a null or the
    /// spaces at the end of a text.
    pub fn restore(self, from: &Type, to: &Type, arena: &'a Arena) -> Result<Value<'a>, String> {
        match (self.answered, self.before, from, to) {
            (answered, Some((sent, original)), ..) if answered == sent => Ok(original),
            (answered, .., Type::Unknown) if !answered.is_null() => Err(untyped(&answered.to_string())),
            (Value::List(items), _, Type::List(from), Type::List(to)) => {
                let items = (0..items.len()).map(|index| self.part(index, index).restore(from, to, arena));
                Ok(Value::List(arena.alloc_slice_try_fill_iter(items)?))
            }
            (Value::Group(_), _, Type::Group(items), Type::Group(fields)) => {
                let values = fields.fields.iter().enumerate().map(|(index, field)| {
                    let item =
                        items.find(&field.name).ok_or_else(|| format!("its table has no item {}", field.name))?;
                    self.part(item, index).restore(&items.fields[item].ty, &field.ty, arena)
                });
                Ok(Value::Group(arena.alloc_slice_try_fill_iter(values)?))
            }
            (answered @ (Value::Integer(_) | Value::Decimal(_) | Value::Text(_)), .., Type::Date) => {
                read_date(answered, from, arena)
            }
            (answered, ..) => convert(answered, from, to, arena),
        }
    }

    fn part(self, item: usize, field: usize) -> Change<'a> {
        let part = |value, index: usize| match value {
            Value::List(parts) | Value::Group(parts) => parts.get(index).copied(),
            _ => None,
        };
        let before = self.before.and_then(|(sent, original)| part(sent, item).zip(part(original, field)));
        Change { answered: part(self.answered, item).unwrap_or(Value::Null), before }
    }
}

/// Dates are sent as YYYYMMDD or YYYYDDD where the item has no room for more. Zero is no date.
fn read_date<'a>(value: Value<'a>, from: &Type, arena: &'a Arena) -> Result<Value<'a>, String> {
    /// 0001-01-01. Other short numbers are more likely to be YYMMDD, whose century nobody knows.
    const LOW_DATE: i64 = 10_101;
    let number = match convert(value, from, &Type::Integer, arena) {
        Ok(Value::Integer(0)) => return Ok(Value::Null),
        Ok(Value::Integer(number)) => number,
        _ => return convert(value, from, &Type::Date, arena),
    };
    let date = match number {
        LOW_DATE | 10_000_000..=99_999_999 => {
            Date::new((number / 10_000) as i16, (number / 100 % 100) as i8, (number % 100) as i8).ok()
        }
        1_000_000..=9_999_999 => Date::new((number / 1000) as i16, 1, 1)
            .and_then(|first| first.with().day_of_year((number % 1000) as i16).build())
            .ok(),
        _ => None,
    };
    date.map(Value::Date)
        .ok_or_else(|| format!("expected a date as YYYYMMDD or YYYYDDD, found {}", quote(&value.to_string())))
}
