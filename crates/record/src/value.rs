use std::fmt;
use std::io::Write;

use jiff::civil::{Date, DateTime, Time};

use crate::{Arena, Decimal, iso};

/// One field's value. Text and nested values borrow from the batch's [`Arena`], so copying one allocates nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Text(&'a str),
    Integer(i64),
    Decimal(Decimal),
    Float(f64),
    Boolean(bool),
    Date(Date),
    Time(Time),
    Timestamp(DateTime),
    /// An instant, as the date and time in UTC. `jiff::Timestamp` ends short of 9999-12-31, which files use for
    /// "never".
    Timestamptz(DateTime),
    Bytes(&'a [u8]),
    /// The text of one valid JSON document.
    Json(&'a str),
    /// One value for each field of the group's schema.
    Group(&'a [Value<'a>]),
    List(&'a [Value<'a>]),
}

const _: () = assert!(size_of::<Value>() <= 24);

impl Value<'_> {
    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    /// Appends the plain spelling: ISO dates, `\x` and hex for bytes, nothing for null.
    /// Groups have no names here: use [`json::write`](crate::json::write) for nested values.
    #[inline]
    pub fn write_text(&self, out: &mut Vec<u8>) {
        match *self {
            Value::Null => {}
            Value::Text(text) | Value::Json(text) => out.extend_from_slice(text.as_bytes()),
            Value::Integer(integer) => out.extend_from_slice(itoa::Buffer::new().format(integer).as_bytes()),
            Value::Decimal(decimal) => decimal.write(out),
            Value::Float(float) => write_float(float, out),
            Value::Boolean(boolean) => out.extend_from_slice(if boolean { b"true" } else { b"false" }),
            Value::Date(date) => iso::write_date(date, out),
            Value::Time(time) => iso::write_time(time, out),
            Value::Timestamp(timestamp) => iso::write_timestamp(timestamp, b'T', out),
            Value::Timestamptz(instant) => {
                iso::write_timestamp(instant, b'T', out);
                out.push(b'Z');
            }
            Value::Bytes(bytes) => {
                out.extend_from_slice(b"\\x");
                out.extend_from_slice(hex::encode(bytes).as_bytes());
            }
            Value::Group(items) | Value::List(items) => write_items(items, out),
        }
    }

    /// A copy that borrows from `arena` alone.
    pub fn copy_into<'b>(&self, arena: &'b Arena) -> Value<'b> {
        let copy_all = |items: &[Value]| &*arena.alloc_slice_fill_iter(items.iter().map(|item| item.copy_into(arena)));
        match *self {
            Value::Null => Value::Null,
            Value::Text(text) => Value::Text(arena.alloc_str(text)),
            Value::Integer(integer) => Value::Integer(integer),
            Value::Decimal(decimal) => Value::Decimal(decimal),
            Value::Float(float) => Value::Float(float),
            Value::Boolean(boolean) => Value::Boolean(boolean),
            Value::Date(date) => Value::Date(date),
            Value::Time(time) => Value::Time(time),
            Value::Timestamp(timestamp) => Value::Timestamp(timestamp),
            Value::Timestamptz(instant) => Value::Timestamptz(instant),
            Value::Bytes(bytes) => Value::Bytes(arena.alloc_slice_copy(bytes)),
            Value::Json(text) => Value::Json(arena.alloc_str(text)),
            Value::Group(items) => Value::Group(copy_all(items)),
            Value::List(items) => Value::List(copy_all(items)),
        }
    }
}

fn write_items(items: &[Value], out: &mut Vec<u8>) {
    out.push(b'[');
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            out.extend_from_slice(b", ");
        }
        item.write_text(out);
    }
    out.push(b']');
}

/// The shortest digits that read back as the same float.
fn write_float(float: f64, out: &mut Vec<u8>) {
    let written = if float.is_infinite() {
        write!(out, "{}Infinity", if float < 0.0 { "-" } else { "" })
    } else if float != 0.0 && !(1e-4..1e15).contains(&float.abs()) {
        write!(out, "{float:e}")
    } else {
        write!(out, "{float}")
    };
    written.expect("writing to a Vec cannot fail");
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.write_text(&mut text);
        f.pad(if self.is_null() { "null" } else { str::from_utf8(&text).map_err(|_| fmt::Error)? })
    }
}
