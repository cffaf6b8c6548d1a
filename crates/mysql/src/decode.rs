//! A result's columns as fields, and its cells as values.

use dayend_record::{Arena, Decimal, MAX_DIGITS, Type, Value, convert};
use jiff::civil::{DateTime, Time};
use mysql::consts::{ColumnFlags, ColumnType::*};
use mysql::{Column, Value as Cell};

const BINARY_CHARSET: u16 = 63;

/// What a float column has for its decimal places when they are not fixed.
const FLOATING: u8 = 31;

pub(crate) fn field_type(column: &Column) -> Type {
    let (unsigned, length) = (column.flags().contains(ColumnFlags::UNSIGNED_FLAG), column.column_length());
    let is_stored = !column.org_table_ref().is_empty();
    match column.column_type() {
        MYSQL_TYPE_TINY if length == 1 && !unsigned => Type::Boolean,
        MYSQL_TYPE_BIT if length == 1 => Type::Boolean,
        MYSQL_TYPE_BIT if length >= 64 => Type::decimal(20, 0),
        MYSQL_TYPE_LONGLONG if unsigned => Type::decimal(20, 0),
        MYSQL_TYPE_TINY | MYSQL_TYPE_SHORT | MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG | MYSQL_TYPE_LONGLONG => Type::Integer,
        MYSQL_TYPE_BIT | MYSQL_TYPE_YEAR => Type::Integer,
        MYSQL_TYPE_NEWDECIMAL if is_stored => {
            // The length has room for a sign and a point.
            let scale = u32::from(column.decimals());
            Type::decimal(length.saturating_sub(u32::from(!unsigned) + u32::from(scale > 0)), scale)
        }
        MYSQL_TYPE_NEWDECIMAL | MYSQL_TYPE_DECIMAL => Type::Decimal(None),
        MYSQL_TYPE_FLOAT | MYSQL_TYPE_DOUBLE => Type::Float,
        MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => Type::Date,
        MYSQL_TYPE_TIME | MYSQL_TYPE_TIME2 => Type::Time,
        MYSQL_TYPE_DATETIME | MYSQL_TYPE_DATETIME2 => Type::Timestamp,
        MYSQL_TYPE_TIMESTAMP | MYSQL_TYPE_TIMESTAMP2 => Type::Timestamptz,
        MYSQL_TYPE_JSON => Type::Json,
        MYSQL_TYPE_NULL => Type::Text,
        _ if column.character_set() == BINARY_CHARSET => Type::Bytes,
        _ => Type::Text,
    }
}

/// The cell as a value of `ty`. The column that the server sends can differ from the one that it announced.
#[inline]
pub(crate) fn decode<'a>(cell: &Cell, column: &Column, ty: &Type, arena: &'a Arena) -> Result<Value<'a>, String> {
    let fixed = |float: f64| format!("{float:.*}", column.decimals().into()).parse().unwrap_or(float);
    let (value, from) = match *cell {
        Cell::NULL => return Ok(Value::Null),
        Cell::Int(integer) => whole(integer.into(), ty)?,
        Cell::UInt(integer) => whole(integer.into(), ty)?,
        // As the server shows them: 0.1, and not the nearest 32-bit float's 0.10000000149011612.
        Cell::Float(float) if column.decimals() < FLOATING => (Value::Float(fixed(float.into())), Type::Float),
        Cell::Double(float) if column.decimals() < FLOATING => (Value::Float(fixed(float)), Type::Float),
        Cell::Float(float) => (Value::Float(format!("{float:e}").parse().unwrap_or(float.into())), Type::Float),
        Cell::Double(float) => (Value::Float(float), Type::Float),
        Cell::Date(year, month, day, hour, minute, second, micros) => {
            let (hour, minute, second, nanos) = (hour as i8, minute as i8, second as i8, micros as i32 * 1000);
            let at = DateTime::new(year as i16, month as i8, day as i8, hour, minute, second, nanos);
            let at = at.ok().filter(|_| year > 0).ok_or_else(|| no_date(year, month, day, column))?;
            match ty {
                Type::Timestamptz => return Ok(Value::Timestamptz(at)),
                Type::Date if at.time() == Time::midnight() => return Ok(Value::Date(at.date())),
                _ => (Value::Timestamp(at), Type::Timestamp),
            }
        }
        Cell::Time(negative, days, hour, minute, second, micros) => {
            let time = Time::new(hour as i8, minute as i8, second as i8, micros as i32 * 1000);
            let time = time.ok().filter(|_| !negative && days == 0).ok_or_else(|| {
                let (sign, hours) = (if negative { "-" } else { "" }, days * 24 + u32::from(hour));
                format!(
                    "expected a time of day, found {sign}{hours:02}:{minute:02}:{second:02}: \
                     select a duration with time_to_sec() or cast(... as char)"
                )
            })?;
            (Value::Time(time), Type::Time)
        }
        Cell::Bytes(ref bytes) => match column.column_type() {
            MYSQL_TYPE_BIT => whole(bytes.iter().fold(0, |bits, &byte| bits << 8 | i128::from(byte)), ty)?,
            MYSQL_TYPE_NEWDECIMAL | MYSQL_TYPE_DECIMAL => (Value::Decimal(decimal(bytes)?), Type::Decimal(None)),
            _ if *ty == Type::Bytes => return Ok(Value::Bytes(arena.alloc_slice_copy(bytes))),
            _ => {
                let text = str::from_utf8(bytes)
                    .map_err(|_| "expected text, found bytes that are not UTF-8: select it with cast(... as binary)")?;
                (Value::Text(arena.alloc_str(text)), Type::Text)
            }
        },
    };
    convert(value, &from, ty, arena)
}

#[inline]
fn whole(integer: i128, ty: &Type) -> Result<(Value<'static>, Type), String> {
    match (i64::try_from(integer), ty) {
        (Ok(flag @ (0 | 1)), Type::Boolean) => Ok((Value::Boolean(flag == 1), Type::Boolean)),
        (_, Type::Boolean) => {
            Err(format!("expected a boolean, found {integer}: to read a tinyint(1) as a number, select it with + 0"))
        }
        (Ok(integer), _) => Ok((Value::Integer(integer), Type::Integer)),
        (Err(_), _) => Ok((Value::Decimal(decimal(integer.to_string().as_bytes())?), Type::Decimal(None))),
    }
}

#[inline]
fn decimal(digits: &[u8]) -> Result<Decimal, String> {
    Decimal::parse(digits).map_err(|_| {
        let found = String::from_utf8_lossy(digits);
        format!("expected a decimal of up to {MAX_DIGITS} digits, found {found}: select it with cast(... as char)")
    })
}

#[cold]
fn no_date(year: u16, month: u8, day: u8, column: &Column) -> String {
    let name = if column.org_name_ref().is_empty() { column.name_str() } else { column.org_name_str() };
    let advice = match (year, month, day) {
        (0, 0, 0) => format!("to read it as null, select if({name} + 0 = 0, null, {name}) in its place"),
        _ => format!("correct the row, or select cast({name} as char) in its place"),
    };
    format!("expected a date, found {year:04}-{month:02}-{day:02}: {advice}")
}
