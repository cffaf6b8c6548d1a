//! Our fields as a Parquet schema. Every field may be null, and lists have the standard three levels.

use std::ops::Range;
use std::sync::Arc;

use dayend_record::{DecimalSize, Fault, MAX_DIGITS, Result, Schema, Type};
use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::ParquetError;
use parquet::schema::types::{Type as Element, TypePtr};

use super::needs::Needs;

/// The digits that 32 and 64 bits hold.
const INT32_DIGITS: u8 = 9;
const INT64_DIGITS: u8 = 18;

pub struct Node {
    /// A list's items go by the list's name.
    pub name: String,
    /// The file's columns beneath it.
    pub columns: Range<usize>,
    pub shape: Shape,
}

pub enum Shape {
    Leaf(Type),
    Group(Vec<Node>),
    List(Box<Node>),
}

/// `columns` counts the columns so far.
pub fn nodes(schema: &Schema, columns: &mut usize) -> Result<Vec<Node>> {
    schema.fields.iter().map(|field| node(&field.name, &field.ty, columns)).collect()
}

fn node(name: &str, ty: &Type, columns: &mut usize) -> Result<Node> {
    let first = *columns;
    let shape = match ty {
        Type::Group(schema) if schema.is_empty() => {
            return Err(Fault::definition(format!("Parquet cannot hold the group `{name}`, which has no fields")));
        }
        Type::Group(schema) => Shape::Group(nodes(schema, columns)?),
        Type::List(item) => Shape::List(Box::new(node(name, item, columns)?)),
        leaf => {
            *columns += 1;
            Shape::Leaf(if *leaf == Type::Unknown { Type::Text } else { leaf.clone() })
        }
    };
    Ok(Node { name: name.to_string(), columns: first..*columns, shape })
}

pub fn message(nodes: &[Node], needs: &[Needs]) -> Result<TypePtr, ParquetError> {
    Element::group_type_builder("schema").with_fields(elements(nodes, needs)?).build().map(Arc::new)
}

fn elements(nodes: &[Node], needs: &[Needs]) -> Result<Vec<TypePtr>, ParquetError> {
    nodes.iter().map(|node| element(node, &node.name, needs)).collect()
}

fn element(node: &Node, name: &str, needs: &[Needs]) -> Result<TypePtr, ParquetError> {
    let group = Element::group_type_builder(name).with_repetition(Repetition::OPTIONAL);
    let built = match &node.shape {
        Shape::Leaf(ty) => leaf(name, ty, needs[node.columns.start]),
        Shape::Group(fields) => group.with_fields(elements(fields, needs)?).build(),
        Shape::List(item) => {
            let items = Element::group_type_builder("list").with_repetition(Repetition::REPEATED);
            let items = items.with_fields(vec![element(item, "element", needs)?]).build()?;
            group.with_logical_type(Some(LogicalType::List)).with_fields(vec![Arc::new(items)]).build()
        }
    };
    built.map(Arc::new)
}

fn leaf(name: &str, ty: &Type, needs: Needs) -> Result<Element, ParquetError> {
    let start = |physical, logical| {
        Element::primitive_type_builder(name, physical).with_repetition(Repetition::OPTIONAL).with_logical_type(logical)
    };
    let unit = if needs.nanoseconds { TimeUnit::NANOS } else { TimeUnit::MICROS };
    let builder = match ty {
        Type::Text | Type::Unknown => start(Physical::BYTE_ARRAY, Some(LogicalType::String)),
        Type::Json => start(Physical::BYTE_ARRAY, Some(LogicalType::Json)),
        Type::Integer => start(Physical::INT64, None),
        Type::Float => start(Physical::DOUBLE, None),
        Type::Boolean => start(Physical::BOOLEAN, None),
        Type::Date => start(Physical::INT32, Some(LogicalType::Date)),
        Type::Time => start(Physical::INT64, Some(LogicalType::time(false, unit))),
        Type::Timestamp => start(Physical::INT64, Some(LogicalType::timestamp(false, unit))),
        Type::Timestamptz => start(Physical::INT64, Some(LogicalType::timestamp(true, unit))),
        Type::Decimal(size) => {
            // Only two precisions, so that one day's file has the same schema as the next.
            let precision = if needs.whole_digits + needs.scale <= INT64_DIGITS { INT64_DIGITS } else { MAX_DIGITS };
            let DecimalSize { precision, scale } = size.unwrap_or(DecimalSize { precision, scale: needs.scale });
            let logical = Some(LogicalType::decimal(scale.into(), precision.into()));
            let builder = if precision <= INT32_DIGITS {
                start(Physical::INT32, logical)
            } else if precision <= INT64_DIGITS {
                start(Physical::INT64, logical)
            } else {
                start(Physical::FIXED_LEN_BYTE_ARRAY, logical).with_length(size_of::<i128>() as i32)
            };
            builder.with_precision(precision.into()).with_scale(scale.into())
        }
        Type::Bytes | Type::Group(_) | Type::List(_) => start(Physical::BYTE_ARRAY, None),
    };
    builder.build()
}
