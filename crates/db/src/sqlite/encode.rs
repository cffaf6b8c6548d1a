//! Rows as the five kinds of value that SQLite stores, ready to bind.

use dayend_port::{Destination, Encoder};
use dayend_record::{Arena, Decimal, Problem, Type, Value, iso, json, quote};
use rusqlite::types::ValueRef;

use super::types::{Affinity, FLOAT_DIGITS, affinity};

const NULL: u8 = 0;
const INTEGER: u8 = 1;
const REAL: u8 = 2;
const TEXT: u8 = 3;
const BLOB: u8 = 4;

pub(super) struct BindEncoder {
    destination: Destination,
    affinities: Vec<Affinity>,
    in_primary_key: Vec<bool>,
}

impl BindEncoder {
    pub fn new(destination: Destination, primary_key: &[String]) -> BindEncoder {
        let affinities = destination.columns.iter().map(|column| affinity(&column.native)).collect();
        let in_primary_key = destination.columns.iter().map(|column| primary_key.contains(&column.name)).collect();
        BindEncoder { destination, affinities, in_primary_key }
    }
}

impl Encoder for BindEncoder {
    fn encode<'a>(&mut self, values: &[Value<'a>], arena: &'a Arena, out: &mut Vec<u8>) -> Result<(), Problem> {
        self.destination.each_fitted(values, arena, |index, value| {
            if value.is_null() && self.in_primary_key[index] {
                return Err("expected a value for the primary key, found none".to_owned());
            }
            write_value(*value, &self.destination.field_types[index], self.affinities[index], out)
        })
    }
}

#[inline]
pub(super) fn write_value(value: Value, ty: &Type, affinity: Affinity, out: &mut Vec<u8>) -> Result<(), String> {
    let converts_text = !matches!(affinity, Affinity::Text | Affinity::None);
    match value {
        Value::Null => out.push(NULL),
        Value::Integer(integer) => write_number(INTEGER, integer.to_le_bytes(), out),
        Value::Boolean(boolean) => write_number(INTEGER, i64::from(boolean).to_le_bytes(), out),
        Value::Float(float) if float.is_nan() => return Err("found NaN, which SQLite would store as null".to_owned()),
        Value::Float(float) => write_number(REAL, float.to_le_bytes(), out),
        Value::Decimal(decimal) if affinity == Affinity::Text => write_sized(TEXT, out, |out| decimal.write(out)),
        Value::Decimal(decimal) if decimal.digits() <= FLOAT_DIGITS && decimal.scale() > 0 => {
            write_number(REAL, decimal.to_f64().to_le_bytes(), out);
        }
        Value::Decimal(decimal) => return write_long_decimal(decimal, converts_text, out),
        Value::Text(text) | Value::Json(text) if converts_text && would_change(text) => {
            return Err(format!(
                "found {}, which SQLite would store as a number: declare the column as TEXT",
                quote(text)
            ));
        }
        Value::Bytes(bytes) => write_sized(BLOB, out, |out| out.extend_from_slice(bytes)),
        // With a space, as SQLite's own date functions write it, so that the two compare.
        Value::Timestamp(at) | Value::Timestamptz(at) => write_sized(TEXT, out, |out| {
            iso::write_timestamp(at, b' ', out);
            out.extend(matches!(value, Value::Timestamptz(_)).then_some(b'Z'));
        }),
        Value::Group(_) | Value::List(_) => write_sized(TEXT, out, |out| json::write(&value, ty, out)),
        Value::Text(_) | Value::Json(_) | Value::Date(_) | Value::Time(_) => {
            write_sized(TEXT, out, |out| value.write_text(out))
        }
    }
    Ok(())
}

fn write_long_decimal(decimal: Decimal, converts_text: bool, out: &mut Vec<u8>) -> Result<(), String> {
    if let Some(whole) = decimal.to_i64() {
        write_number(INTEGER, whole.to_le_bytes(), out);
    } else if decimal.normalize().digits() <= FLOAT_DIGITS {
        write_number(REAL, decimal.to_f64().to_le_bytes(), out);
    } else if converts_text {
        return Err(format!(
            "found {decimal}, which SQLite would round to {FLOAT_DIGITS} digits: declare the column as TEXT"
        ));
    } else {
        write_sized(TEXT, out, |out| decimal.write(out));
    }
    Ok(())
}

/// Whether SQLite would turn this text into a number that is spelled differently, as `007` into 7.
fn would_change(text: &str) -> bool {
    let looks_numeric = text.bytes().any(|byte| byte.is_ascii_digit()) && text.trim().parse::<f64>().is_ok();
    looks_numeric
        && !text.parse::<Decimal>().is_ok_and(|it| it.digits() <= FLOAT_DIGITS && it.normalize().to_string() == text)
}

#[inline]
fn write_number(tag: u8, bytes: [u8; 8], out: &mut Vec<u8>) {
    out.push(tag);
    out.extend_from_slice(&bytes);
}

#[inline]
fn write_sized(tag: u8, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.extend_from_slice(&[tag, 0, 0, 0, 0]);
    let start = out.len();
    write(out);
    let size = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&size.to_le_bytes());
}

/// The values in bytes that [`write_value`] wrote.
pub(super) fn read_values(mut bytes: &[u8]) -> impl Iterator<Item = ValueRef<'_>> {
    std::iter::from_fn(move || {
        Some(match *bytes.split_off_first()? {
            NULL => ValueRef::Null,
            INTEGER => ValueRef::Integer(i64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?)),
            REAL => ValueRef::Real(f64::from_le_bytes(bytes.split_off(..8)?.try_into().ok()?)),
            tag => {
                let size = u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?);
                let content = bytes.split_off(..size as usize)?;
                if tag == TEXT { ValueRef::Text(content) } else { ValueRef::Blob(content) }
            }
        })
    })
}
