//! A node of JSON or XML as the value of one column.

use std::slice;

use dayend_record::{Arena, Type, Value, convert, quote};

use super::Column;
use crate::node::{Kind, Node};

/// In XML, an element that is repeated elsewhere is a list of one here.
#[inline]
pub(crate) fn items_of<'n, 'a>(node: &'n Node<'a>) -> Option<&'n [Node<'a>]> {
    match node.kind {
        Kind::Array(items) => Some(items),
        _ => node.raw.is_empty().then_some(slice::from_ref(node)),
    }
}

/// Reads a node as `ty`, which is the column's type or that of its list's items.
pub(crate) fn read_leaf<'a>(
    column: &Column,
    ty: &Type,
    node: &Node<'a>,
    arena: &'a Arena,
) -> Result<Value<'a>, String> {
    let is_json = !node.raw.is_empty();
    match (ty, node.kind) {
        (_, Kind::Null) if is_json || !ty.is_nested() => Ok(Value::Null),
        (Type::Json, _) if is_json => Ok(Value::Json(node.raw)),
        (_, Kind::String(text) | Kind::Text(text)) if column.is_null_word(text) => Ok(Value::Null),
        (_, Kind::Number) if column.is_null_word(node.raw) => Ok(Value::Null),
        (Type::List(item), _) if let Some(items) = items_of(node) => {
            let values = items.iter().map(|node| read_leaf(column, item, node, arena));
            Ok(Value::List(arena.alloc_slice_try_fill_iter(values)?))
        }
        (_, Kind::String(text) | Kind::Text(text)) => column.read_as(ty, text, arena),
        (Type::Text, _) if is_json => Ok(Value::Text(node.raw)),
        (_, Kind::Boolean(boolean)) => convert(Value::Boolean(boolean), &Type::Boolean, ty, arena),
        (Type::Integer, Kind::Number) if let Ok(integer) = node.raw.parse() => Ok(Value::Integer(integer)),
        (Type::Integer, Kind::Number) if node.raw.contains(['e', 'E']) => column.read_exponent(node.raw, arena),
        // A JSON number has one spelling, whatever the column's strings have.
        (_, Kind::Number) if ty.is_number() => convert(Value::Text(node.raw), &Type::Text, ty, arena),
        (Type::Date | Type::Time | Type::Timestamp | Type::Timestamptz | Type::Boolean, Kind::Number) => {
            column.read_as(ty, node.raw, arena)
        }
        _ => Err(misfit(ty, node)),
    }
}

pub(crate) fn misfit(ty: &Type, node: &Node) -> String {
    match node.kind {
        Kind::Array(_) if node.raw.is_empty() => format!("expected {ty}, found the element more than once"),
        Kind::Object(_) if node.raw.is_empty() => format!("expected {ty}, found attributes or child elements"),
        _ => format!("expected {ty}, found {}", quote(node.raw)),
    }
}

/// Reads a list that is written as JSON text.
pub(super) fn read_list<'a>(column: &Column, ty: &Type, text: &'a str, arena: &'a Arena) -> Result<Value<'a>, String> {
    match Node::parse_json(text, arena) {
        Ok(node @ Node { kind: Kind::Array(_), .. }) => read_leaf(column, ty, &node, arena),
        _ => Err(format!("expected {ty} as a JSON array such as [1, 2], found {}", quote(text))),
    }
}
