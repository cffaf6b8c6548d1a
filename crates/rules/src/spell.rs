//! Values as PostgreSQL spells them when they are cast to text.

use std::cell::RefCell;
use std::io::Write;

use dayend_record::{Arena, Value, iso};

use crate::interval::Interval;
use crate::node::Context;
use crate::zone::add_seconds;

thread_local! {
    static SCRATCH: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Lends `write` a buffer that is reused, and keeps what it wrote in the arena.
pub fn written(arena: &Arena, write: impl FnOnce(&mut Vec<u8>)) -> &str {
    SCRATCH.with_borrow_mut(|out| {
        out.clear();
        write(out);
        &*arena.alloc_str(str::from_utf8(out).expect("only text is written"))
    })
}

pub fn put(out: &mut Vec<u8>, formatted: std::fmt::Arguments) {
    out.write_fmt(formatted).expect("writing to a Vec cannot fail");
}

/// Of anything but a group or a list.
pub fn text<'a>(value: Value<'a>, context: &Context<'a>) -> &'a str {
    if let Value::Text(text) | Value::Json(text) = value {
        return text;
    }
    written(context.arena, |out| match value {
        Value::Float(float) => write_float(float, out),
        Value::Timestamp(at) => iso::write_timestamp(at, b' ', out),
        Value::Timestamptz(instant) => {
            // At the very ends of the calendar, only UTC can spell it.
            let offset = context.zone.offset(instant);
            let (local, offset) = add_seconds(instant, offset).map_or((instant, 0), |local| (local, offset));
            iso::write_timestamp(local, b' ', out);
            write_offset(offset, out);
            if offset % 60 != 0 {
                put(out, format_args!(":{:02}", offset.abs() % 60));
            }
        }
        Value::Group(_) => put(out, format_args!("{}", Interval::of(&value))),
        _ => value.write_text(out),
    })
}

/// `-08` or `+05:30`.
pub fn write_offset(seconds: i32, out: &mut Vec<u8>) {
    put(out, format_args!("{}{:02}", if seconds < 0 { '-' } else { '+' }, seconds.abs() / 3600));
    if seconds % 3600 != 0 {
        put(out, format_args!(":{:02}", seconds.abs() % 3600 / 60));
    }
}

/// An exponent has a sign and at least two digits.
fn write_float(float: f64, out: &mut Vec<u8>) {
    Value::Float(float).write_text(out);
    if let Some(at) = out.iter().position(|&byte| byte == b'e') {
        if out[at + 1] != b'-' {
            out.insert(at + 1, b'+');
        }
        if out.len() == at + 3 {
            out.insert(at + 2, b'0');
        }
    }
}
