//! Values as compact bytes, for spools and for rows on their way to another thread.
//!
//! Half-done runs hold these bytes on disk, so a tag never changes its meaning.

use jiff::civil::{Date, DateTime, Time};
use simdutf8::basic::from_utf8;

use crate::{Arena, Decimal, Value};

const NULL: u8 = 0;
const TEXT: u8 = 1;
const INTEGER: u8 = 2;
const DECIMAL: u8 = 3;
const FLOAT: u8 = 4;
const BOOLEAN: u8 = 5;
const DATE: u8 = 6;
const TIME: u8 = 7;
const TIMESTAMP: u8 = 8;
const TIMESTAMPTZ: u8 = 9;
const BYTES: u8 = 10;
const JSON: u8 = 11;
const GROUP: u8 = 12;
const LIST: u8 = 13;
/// Most values have one of these forms, which make a spool a third smaller.
const SHORT_TEXT: u8 = 14;
const SMALL_INTEGER: u8 = 15;
const SMALL_DECIMAL: u8 = 16;

/// Appends one value.
#[inline(always)]
pub fn write(value: &Value, out: &mut Vec<u8>) {
    match *value {
        Value::Null => out.push(NULL),
        Value::Text(text) => match u8::try_from(text.len()) {
            Ok(size) => {
                out.extend_from_slice(&[SHORT_TEXT, size]);
                out.extend_from_slice(text.as_bytes());
            }
            Err(_) => write_sized(TEXT, text.len(), text.as_bytes(), out),
        },
        Value::Integer(integer) => match i32::try_from(integer) {
            Ok(small) => write_four(SMALL_INTEGER, small.to_le_bytes(), out),
            Err(_) => write_tagged(INTEGER, &integer.to_le_bytes(), out),
        },
        Value::Decimal(decimal) => {
            match i32::try_from(decimal.units()) {
                Ok(small) => write_four(SMALL_DECIMAL, small.to_le_bytes(), out),
                Err(_) => write_tagged(DECIMAL, &decimal.units().to_le_bytes(), out),
            }
            out.push(decimal.scale());
        }
        Value::Float(float) => write_tagged(FLOAT, &float.to_le_bytes(), out),
        Value::Boolean(boolean) => write_tagged(BOOLEAN, &[boolean.into()], out),
        Value::Date(date) => write_four(DATE, date_bytes(date), out),
        Value::Time(time) => write_tagged(TIME, &time_bytes(time), out),
        Value::Timestamp(at) | Value::Timestamptz(at) => {
            let tag = if matches!(value, Value::Timestamp(_)) { TIMESTAMP } else { TIMESTAMPTZ };
            write_tagged(tag, &date_bytes(at.date()), out);
            out.extend_from_slice(&time_bytes(at.time()));
        }
        Value::Bytes(bytes) => write_sized(BYTES, bytes.len(), bytes, out),
        Value::Json(text) => write_sized(JSON, text.len(), text.as_bytes(), out),
        Value::Group(items) => write_items(GROUP, items, out),
        Value::List(items) => write_items(LIST, items, out),
    }
}

#[inline]
fn write_tagged(tag: u8, bytes: &[u8], out: &mut Vec<u8>) {
    out.push(tag);
    out.extend_from_slice(bytes);
}

/// In one append, for the commonest values.
#[inline]
fn write_four(tag: u8, [a, b, c, d]: [u8; 4], out: &mut Vec<u8>) {
    out.extend_from_slice(&[tag, a, b, c, d]);
}

#[inline]
fn write_sized(tag: u8, size: usize, bytes: &[u8], out: &mut Vec<u8>) {
    write_tagged(tag, &(size as u32).to_le_bytes(), out);
    out.extend_from_slice(bytes);
}

fn write_items(tag: u8, items: &[Value], out: &mut Vec<u8>) {
    write_sized(tag, items.len(), &[], out);
    items.iter().for_each(|item| write(item, out));
}

#[inline]
fn date_bytes(date: Date) -> [u8; 4] {
    let [low, high] = date.year().to_le_bytes();
    [low, high, date.month() as u8, date.day() as u8]
}

#[inline]
fn time_bytes(time: Time) -> [u8; 7] {
    let [n0, n1, n2, n3] = time.subsec_nanosecond().to_le_bytes();
    [time.hour() as u8, time.minute() as u8, time.second() as u8, n0, n1, n2, n3]
}

/// Takes one value from the front of `bytes`. `None` if they are not what [`write`] wrote.
#[inline]
pub fn read<'a>(bytes: &mut &'a [u8], arena: &'a Arena) -> Option<Value<'a>> {
    let mut value = Value::Null;
    read_into(bytes, arena, &mut value).map(|()| value)
}

/// Each arm stores its own value, because copying one that was just put together stalls the processor.
#[inline(always)]
pub fn read_into<'a>(bytes: &mut &'a [u8], arena: &'a Arena, slot: &mut Value<'a>) -> Option<()> {
    let [tag] = take(bytes)?;
    match tag {
        NULL => *slot = Value::Null,
        SHORT_TEXT => {
            let [size] = take(bytes)?;
            *slot = Value::Text(from_utf8(bytes.split_off(..usize::from(size))?).ok()?);
        }
        SMALL_INTEGER => *slot = Value::Integer(i32::from_le_bytes(take(bytes)?).into()),
        SMALL_DECIMAL => {
            *slot = Value::Decimal(Decimal::new(i32::from_le_bytes(take(bytes)?).into(), take::<1>(bytes)?[0])?);
        }
        TEXT => *slot = Value::Text(from_utf8(take_sized(bytes)?).ok()?),
        INTEGER => *slot = Value::Integer(i64::from_le_bytes(take(bytes)?)),
        DECIMAL => *slot = Value::Decimal(Decimal::new(i128::from_le_bytes(take(bytes)?), take::<1>(bytes)?[0])?),
        FLOAT => *slot = Value::Float(f64::from_le_bytes(take(bytes)?)),
        BOOLEAN => *slot = Value::Boolean(take(bytes)? == [1]),
        DATE => *slot = Value::Date(take_date(bytes)?),
        TIME => *slot = Value::Time(take_time(bytes)?),
        TIMESTAMP => *slot = Value::Timestamp(DateTime::from_parts(take_date(bytes)?, take_time(bytes)?)),
        TIMESTAMPTZ => *slot = Value::Timestamptz(DateTime::from_parts(take_date(bytes)?, take_time(bytes)?)),
        BYTES => *slot = Value::Bytes(take_sized(bytes)?),
        JSON => *slot = Value::Json(from_utf8(take_sized(bytes)?).ok()?),
        GROUP => *slot = Value::Group(take_items(bytes, arena)?),
        LIST => *slot = Value::List(take_items(bytes, arena)?),
        _ => return None,
    }
    Some(())
}

#[inline]
fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

#[inline]
fn take_sized<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let size = u32::from_le_bytes(take(bytes)?) as usize;
    bytes.split_off(..size)
}

fn take_items<'a>(bytes: &mut &'a [u8], arena: &'a Arena) -> Option<&'a [Value<'a>]> {
    let count = u32::from_le_bytes(take(bytes)?) as usize;
    // Every item takes a byte at least, so a damaged count cannot ask for much memory.
    let items = arena.alloc_slice_fill_copy(Some(count).filter(|&count| count <= bytes.len())?, Value::Null);
    for item in items.iter_mut() {
        read_into(bytes, arena, item)?;
    }
    Some(items)
}

#[inline]
fn take_date(bytes: &mut &[u8]) -> Option<Date> {
    let [low, high, month, day] = take(bytes)?;
    Date::new(i16::from_le_bytes([low, high]), month as i8, day as i8).ok()
}

#[inline]
fn take_time(bytes: &mut &[u8]) -> Option<Time> {
    let [hour, minute, second, nanosecond @ ..] = take::<7>(bytes)?;
    Time::new(hour as i8, minute as i8, second as i8, i32::from_le_bytes(nanosecond)).ok()
}
