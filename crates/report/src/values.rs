//! Records' values as a template sees them.

use std::fmt;
use std::sync::Arc;

use dayend_record::{Decimal, Type, Value};
use minijinja::value::{Object, ObjectRepr, Value as Item, ValueKind};
use minijinja::{Error, ErrorKind};

pub fn error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.into())
}

/// A decimal, date or time, for which the template language has no type of its own.
#[derive(Debug)]
struct Exact(Value<'static>);

impl Object for Exact {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        self.0 != Value::Decimal(Decimal::ZERO)
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)
    }
}

/// The value itself if it borrows nothing, and otherwise null.
pub fn detach(value: Value) -> Value<'static> {
    match value {
        Value::Integer(integer) => Value::Integer(integer),
        Value::Decimal(decimal) => Value::Decimal(decimal),
        Value::Float(float) => Value::Float(float),
        Value::Boolean(boolean) => Value::Boolean(boolean),
        Value::Date(date) => Value::Date(date),
        Value::Time(time) => Value::Time(time),
        Value::Timestamp(at) => Value::Timestamp(at),
        Value::Timestamptz(at) => Value::Timestamptz(at),
        _ => Value::Null,
    }
}

/// `ty` names the fields of a group.
pub fn to_item(value: Value, ty: &Type) -> Item {
    match (value, ty) {
        (Value::Group(values), Type::Group(schema)) => {
            let fields = schema.fields.iter().zip(values);
            Item::from_pairs(fields.map(|(field, value)| (field.name.as_str(), to_item(*value, &field.ty))))
        }
        (Value::List(items), Type::List(ty)) => Item::from(Vec::from_iter(items.iter().map(|item| to_item(*item, ty)))),
        _ => scalar(value),
    }
}

pub fn scalar(value: Value) -> Item {
    match value {
        Value::Null => Item::from(()),
        Value::Text(text) | Value::Json(text) => printable(text),
        Value::Integer(integer) => integer.into(),
        Value::Float(float) => float.into(),
        Value::Boolean(boolean) => boolean.into(),
        Value::Bytes(_) | Value::Group(_) | Value::List(_) => printable(&value.to_string()),
        _ => Item::from_object(Exact(detach(value))),
    }
}

/// A record's text cannot start a line or a page, move the cursor or turn the rest of its line around.
fn printable(text: &str) -> Item {
    let is_unprintable = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unprintable) {
        return text.into();
    }
    let stand_in = |c: char| if c.is_whitespace() { ' ' } else { char::REPLACEMENT_CHARACTER };
    text.chars().map(|c| if is_unprintable(c) { stand_in(c) } else { c }).collect::<String>().into()
}

pub fn to_value(item: &Item) -> Result<Value<'_>, Error> {
    match item.kind() {
        ValueKind::None => Ok(Value::Null),
        ValueKind::Bool => Ok(Value::Boolean(item.is_true())),
        ValueKind::String => Ok(Value::Text(item.as_str().unwrap_or_default())),
        ValueKind::Number if item.is_integer() => i64::try_from(item.clone()).map(Value::Integer),
        ValueKind::Number => f64::try_from(item.clone()).map(Value::Float),
        ValueKind::Undefined => Err(error("there is no such item or argument")),
        _ => item.downcast_object_ref().map(|Exact(value)| *value).ok_or_else(|| {
            error("expected one value, found a list or a group: use `for` or `join`, or name one of its fields")
        }),
    }
}

/// The plain spelling, which is nothing for null. Text keeps its mark of being escaped already.
pub fn spell(item: &Item) -> Result<Item, Error> {
    Ok(match to_value(item)? {
        Value::Text(_) => item.clone(),
        Value::Null => "".into(),
        value => value.to_string().into(),
    })
}

/// For a message.
pub fn shown(value: Value) -> String {
    match value {
        Value::Text(text) => format!("the text {}", dayend_record::quote(text)),
        _ => value.to_string(),
    }
}

pub fn exact(value: Value) -> Option<Decimal> {
    match value {
        Value::Integer(integer) => Some(integer.into()),
        Value::Decimal(decimal) => Some(decimal),
        _ => None,
    }
}
