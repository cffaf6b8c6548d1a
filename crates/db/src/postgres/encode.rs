//! Rows in COPY's two formats.

use dayend_port::{Destination, Encoder};
use dayend_record::{Arena, Problem, Value, quote};
use jiff::civil::Time;

use super::types::{EPOCH, Wire};

pub(super) const BINARY_HEAD: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub(super) const BINARY_TAIL: &[u8] = &[0xff, 0xff];
const BINARY_NULL: &[u8] = &(-1i32).to_be_bytes();

pub(super) struct CopyEncoder {
    pub destination: Destination,
    /// `None` for the text format, which one column of unknown binary form forces on all.
    pub wires: Option<Vec<Wire>>,
}

impl Encoder for CopyEncoder {
    fn encode<'a>(&mut self, values: &[Value<'a>], arena: &'a Arena, out: &mut Vec<u8>) -> Result<(), Problem> {
        if let Some(wires) = &self.wires {
            out.extend_from_slice(&(wires.len() as i16).to_be_bytes());
            return self.destination.each_fitted(values, arena, |index, value| write_binary(value, wires[index], out));
        }
        self.destination.each_fitted(values, arena, |index, value| {
            if index > 0 {
                out.push(b'\t');
            }
            write_text(*value, out)
        })?;
        out.push(b'\n');
        Ok(())
    }
}

#[inline]
fn sized(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&(bytes.len() as i32).to_be_bytes());
    out.extend_from_slice(bytes);
}

/// The value has its column's type and is within its limits, so the narrowing casts lose nothing.
#[inline(always)]
fn write_binary(value: &Value, wire: Wire, out: &mut Vec<u8>) -> Result<(), String> {
    match (value, wire) {
        (Value::Null, _) => out.extend_from_slice(BINARY_NULL),
        (Value::Text(text), Wire::Uuid) => match uuid::Uuid::try_parse(text.trim()) {
            Ok(uuid) => sized(uuid.as_bytes(), out),
            Err(_) if text.trim().is_empty() => out.extend_from_slice(BINARY_NULL),
            Err(_) => return Err(format!("expected a uuid, found {}", quote(text))),
        },
        (Value::Json(text), Wire::Jsonb) => {
            const JSONB_VERSION: u8 = 1;
            out.extend_from_slice(&(text.len() as i32 + 1).to_be_bytes());
            out.push(JSONB_VERSION);
            out.extend_from_slice(text.as_bytes());
        }
        (Value::Text(text) | Value::Json(text), _) => sized(without_nul(text.as_bytes())?, out),
        (Value::Integer(integer), Wire::Int2) => sized(&(*integer as i16).to_be_bytes(), out),
        (Value::Integer(integer), Wire::Int4) => sized(&(*integer as i32).to_be_bytes(), out),
        (Value::Integer(integer), _) => sized(&integer.to_be_bytes(), out),
        (Value::Decimal(decimal), _) => write_numeric(decimal.units(), decimal.scale(), out),
        (Value::Float(float), Wire::Float4) => sized(&(*float as f32).to_be_bytes(), out),
        (Value::Float(float), _) => sized(&float.to_be_bytes(), out),
        (Value::Boolean(boolean), _) => sized(&[u8::from(*boolean)], out),
        (Value::Date(date), _) => sized(&((date.duration_since(EPOCH).as_secs() / 86_400) as i32).to_be_bytes(), out),
        (Value::Time(time), _) => sized(&microseconds(*time).to_be_bytes(), out),
        (Value::Timestamp(at) | Value::Timestamptz(at), _) => {
            sized(
                &(at.date().duration_since(EPOCH).as_secs() * 1_000_000 + microseconds(at.time())).to_be_bytes(),
                out,
            );
        }
        (Value::Bytes(bytes), _) => sized(bytes, out),
        (Value::Group(_) | Value::List(_), _) => return Err(format!("expected a single value, found {value}")),
    }
    Ok(())
}

#[inline]
fn microseconds(time: Time) -> i64 {
    let seconds = i64::from(time.hour()) * 3600 + i64::from(time.minute()) * 60 + i64::from(time.second());
    seconds * 1_000_000 + i64::from(time.subsec_nanosecond() / 1000)
}

#[inline]
fn without_nul(text: &[u8]) -> Result<&[u8], String> {
    if text.contains(&0) { Err(has_nul(text)) } else { Ok(text) }
}

#[cold]
fn has_nul(text: &[u8]) -> String {
    format!("found {}, but PostgreSQL cannot hold a NUL in text", quote(&String::from_utf8_lossy(text)))
}

/// Digits in base 10,000, with the weight of the first, the sign and the scale in front.
#[inline]
fn write_numeric(units: i128, scale: u8, out: &mut Vec<u8>) {
    const NEGATIVE: u16 = 0x4000;
    let (mut groups, mut count, mut rest) = ([0u16; 11], 0, units.unsigned_abs());
    // The point falls between groups, so the lowest may hold fewer than four of our digits.
    let mut digits = scale % 4;
    while rest != 0 {
        (rest, groups[count]) = match digits {
            1 => lowest_group::<10>(rest),
            2 => lowest_group::<100>(rest),
            3 => lowest_group::<1000>(rest),
            _ => lowest_group::<10_000>(rest),
        };
        (count, digits) = (count + 1, 4);
    }
    let weight = count as i16 - i16::from(scale.div_ceil(4)) - 1;
    let sign = if units < 0 { NEGATIVE } else { 0 };
    out.extend_from_slice(&(8 + 2 * count as i32).to_be_bytes());
    out.extend_from_slice([count as u16, weight as u16, sign, scale.into()].map(u16::to_be_bytes).as_flattened());
    groups[..count].iter().rev().for_each(|group| out.extend_from_slice(&group.to_be_bytes()));
}

/// Gives the rest too. A constant divisor of a 64-bit number costs no division.
#[inline]
fn lowest_group<const DIVISOR: u16>(number: u128) -> (u128, u16) {
    let (rest, digits) = match u64::try_from(number) {
        Ok(small) => ((small / u64::from(DIVISOR)).into(), (small % u64::from(DIVISOR)) as u16),
        Err(_) => (number / u128::from(DIVISOR), (number % u128::from(DIVISOR)) as u16),
    };
    (rest, digits * (10_000 / DIVISOR))
}

fn write_text(value: Value, out: &mut Vec<u8>) -> Result<(), String> {
    let mut literal = Vec::new();
    let plain = match value {
        Value::Null => {
            out.extend_from_slice(br"\N");
            return Ok(());
        }
        Value::Text(text) | Value::Json(text) => text.as_bytes(),
        Value::Bytes(_) | Value::List(_) | Value::Group(_) => {
            write_literal(value, &mut literal);
            &literal
        }
        _ => {
            value.write_text(out);
            return Ok(());
        }
    };
    for &byte in without_nul(plain)? {
        match byte {
            b'\\' => out.extend_from_slice(br"\\"),
            b'\t' => out.extend_from_slice(br"\t"),
            b'\n' => out.extend_from_slice(br"\n"),
            b'\r' => out.extend_from_slice(br"\r"),
            byte => out.push(byte),
        }
    }
    Ok(())
}

/// A value as PostgreSQL reads it from text. A list is an array with every item in quotes.
pub(super) fn write_literal(value: Value, out: &mut Vec<u8>) {
    let Value::List(items) = value else { return value.write_text(out) };
    out.push(b'{');
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        match item {
            Value::Null => out.extend_from_slice(b"NULL"),
            Value::List(_) => write_literal(*item, out),
            _ => {
                let escaped = item.to_string().replace('\\', r"\\").replace('"', "\\\"");
                out.extend_from_slice(format!("\"{escaped}\"").as_bytes());
            }
        }
    }
    out.push(b'}');
}
