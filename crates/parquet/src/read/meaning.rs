//! What a column's stored numbers and bytes stand for.

use std::io::Write;

use dayend_record::{Arena, Decimal, MAX_DIGITS, Type, Value, convert};
use half::f16;
use jiff::SignedDuration;
use jiff::civil::{DateTime, Time};
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::schema::types::Type as Element;
use uuid::Uuid;

use crate::{DAY_SECONDS, EPOCH};

/// A value as the file stores it.
#[derive(Clone, Copy)]
pub enum Stored<'b> {
    Boolean(bool),
    Int32(i32),
    Int64(i64),
    /// A Julian day, and nanoseconds into it.
    Int96(i32, i64),
    Float(f32),
    Double(f64),
    Bytes(&'b [u8]),
}

#[derive(Clone, Copy)]
pub enum Meaning {
    Boolean,
    Signed,
    Unsigned32,
    Unsigned64,
    Float,
    Decimal {
        precision: u32,
        scale: u32,
    },
    Date,
    Time {
        per_second: i64,
    },
    Timestamp {
        per_second: i64,
        is_utc: bool,
    },
    Text,
    Json,
    Uuid,
    Interval,
    Bytes,
    /// A column of nothing but nulls.
    Nothing,
}

const MILLIS: i64 = 1_000;
const MICROS: i64 = 1_000_000;
const NANOS: i64 = 1_000_000_000;
const JULIAN_EPOCH: i64 = 2_440_588;

impl Meaning {
    pub fn of(leaf: &Element) -> Meaning {
        let per_second = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => MILLIS,
            TimeUnit::MICROS => MICROS,
            TimeUnit::NANOS => NANOS,
        };
        // The library fills in the converted type wherever a logical type has one.
        let info = leaf.get_basic_info();
        match (info.logical_type_ref(), info.converted_type(), leaf.get_physical_type()) {
            (Some(LogicalType::Time(time)), ..) => Meaning::Time { per_second: per_second(&time.unit) },
            (Some(LogicalType::Timestamp(at)), ..) => {
                Meaning::Timestamp { per_second: per_second(&at.unit), is_utc: at.is_adjusted_to_u_t_c }
            }
            (Some(LogicalType::Uuid), ..) => Meaning::Uuid,
            (Some(LogicalType::Float16), ..) => Meaning::Float,
            (Some(LogicalType::Unknown), _, Physical::INT32) => Meaning::Nothing,
            (Some(LogicalType::Unknown), ..) | (_, ConvertedType::UTF8 | ConvertedType::ENUM, _) => Meaning::Text,
            (_, ConvertedType::JSON, _) => Meaning::Json,
            (_, ConvertedType::DECIMAL, _) => {
                Meaning::Decimal { precision: leaf.get_precision() as u32, scale: leaf.get_scale() as u32 }
            }
            (_, ConvertedType::DATE, _) => Meaning::Date,
            (_, ConvertedType::TIME_MILLIS, _) => Meaning::Time { per_second: MILLIS },
            (_, ConvertedType::TIME_MICROS, _) => Meaning::Time { per_second: MICROS },
            (_, ConvertedType::TIMESTAMP_MILLIS, _) => Meaning::Timestamp { per_second: MILLIS, is_utc: true },
            (_, ConvertedType::TIMESTAMP_MICROS, _) => Meaning::Timestamp { per_second: MICROS, is_utc: true },
            (_, ConvertedType::UINT_32, _) => Meaning::Unsigned32,
            (_, ConvertedType::UINT_64, _) => Meaning::Unsigned64,
            (_, ConvertedType::INTERVAL, _) => Meaning::Interval,
            (.., Physical::BOOLEAN) => Meaning::Boolean,
            (.., Physical::INT32 | Physical::INT64) => Meaning::Signed,
            (.., Physical::INT96) => Meaning::Timestamp { per_second: NANOS, is_utc: false },
            (.., Physical::FLOAT | Physical::DOUBLE) => Meaning::Float,
            (.., Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY) => Meaning::Bytes,
        }
    }

    pub fn ty(self) -> Type {
        match self {
            Meaning::Boolean => Type::Boolean,
            Meaning::Signed | Meaning::Unsigned32 => Type::Integer,
            Meaning::Unsigned64 => Type::decimal(20, 0),
            Meaning::Float => Type::Float,
            Meaning::Decimal { precision, scale } => Type::decimal(precision, scale),
            Meaning::Date => Type::Date,
            Meaning::Time { .. } => Type::Time,
            Meaning::Timestamp { is_utc: false, .. } => Type::Timestamp,
            Meaning::Timestamp { is_utc: true, .. } => Type::Timestamptz,
            Meaning::Text | Meaning::Uuid | Meaning::Interval => Type::Text,
            Meaning::Json => Type::Json,
            Meaning::Bytes => Type::Bytes,
            Meaning::Nothing => Type::Unknown,
        }
    }

    /// `None` where our type has no such value.
    #[inline]
    pub fn read<'a>(self, stored: Stored, arena: &'a Arena) -> Option<Value<'a>> {
        match stored {
            Stored::Boolean(boolean) => Some(Value::Boolean(boolean)),
            Stored::Int32(integer) => self.read_integer(integer.into()),
            Stored::Int64(integer) => self.read_integer(integer),
            Stored::Int96(day, nanos) => {
                let days = SignedDuration::from_secs((i64::from(day) - JULIAN_EPOCH) * DAY_SECONDS);
                EPOCH.checked_add(days + SignedDuration::from_nanos(nanos)).ok().map(Value::Timestamp)
            }
            Stored::Float(float) => widen(float).map(Value::Float),
            Stored::Double(float) => Some(Value::Float(float)),
            Stored::Bytes(bytes) => self.read_bytes(bytes, arena),
        }
    }

    #[inline]
    fn read_integer(self, integer: i64) -> Option<Value<'static>> {
        Some(match self {
            Meaning::Signed => Value::Integer(integer),
            Meaning::Unsigned32 => Value::Integer((integer as u32).into()),
            Meaning::Unsigned64 => Value::Decimal(Decimal::new((integer as u64).into(), 0)?),
            Meaning::Decimal { precision, scale } => decimal(integer.into(), precision, scale)?,
            Meaning::Date => Value::Date(after_epoch(integer * DAY_SECONDS, 1)?.date()),
            Meaning::Time { per_second } => {
                Value::Time(Time::midnight().checked_add(duration(integer, per_second)).ok()?)
            }
            Meaning::Timestamp { per_second, is_utc: false } => Value::Timestamp(after_epoch(integer, per_second)?),
            Meaning::Timestamp { per_second, is_utc: true } => Value::Timestamptz(after_epoch(integer, per_second)?),
            _ => return None,
        })
    }

    #[inline]
    fn read_bytes<'a>(self, bytes: &[u8], arena: &'a Arena) -> Option<Value<'a>> {
        let text = || str::from_utf8(bytes).ok().map(|text| Value::Text(arena.alloc_str(text)));
        match self {
            Meaning::Text => text(),
            Meaning::Json => convert(text()?, &Type::Text, &Type::Json, arena).ok(),
            Meaning::Bytes => Some(Value::Bytes(arena.alloc_slice_copy(bytes))),
            Meaning::Decimal { precision, scale } => {
                let sign = i128::from(*bytes.first()? as i8 >> 7);
                let units =
                    bytes.iter().try_fold(sign, |units, byte| Some(units.checked_mul(256)? | i128::from(*byte)));
                decimal(units?, precision, scale)
            }
            Meaning::Float => Some(Value::Float(f16::from_le_bytes(bytes.try_into().ok()?).to_f64())),
            Meaning::Uuid => {
                let id = Uuid::from_slice(bytes).ok()?.hyphenated();
                Some(Value::Text(arena.alloc_str(id.encode_lower(&mut Uuid::encode_buffer()))))
            }
            Meaning::Interval => {
                let ([months, days, millis], []) = bytes.as_chunks() else { return None };
                let [months, days, millis] = [*months, *days, *millis].map(u32::from_le_bytes);
                let interval = format_args!("P{months}M{days}DT{}.{:03}S", millis / 1000, millis % 1000);
                spelled(interval, |text| Some(Value::Text(arena.alloc_str(text))))
            }
            _ => None,
        }
    }

    /// What was expected and what was found, where [`read`](Self::read) gave nothing.
    #[cold]
    pub fn misfit(self, stored: Stored) -> (String, String) {
        let found = match (stored, self) {
            (Stored::Int32(integer), _) => integer.to_string(),
            (Stored::Int64(integer), _) => integer.to_string(),
            (Stored::Int96(day, _), _) => format!("Julian day {day}"),
            (Stored::Bytes(bytes), Meaning::Text | Meaning::Json) => String::from_utf8_lossy(bytes).into_owned(),
            (Stored::Bytes(bytes), _) => Value::Bytes(bytes).to_string(),
            _ => "another type".into(),
        };
        let expected = match self {
            Meaning::Text => "UTF-8 text".into(),
            Meaning::Nothing => "null".into(),
            Meaning::Decimal { precision, .. } => {
                format!("a decimal of up to {} digits", precision.min(MAX_DIGITS.into()))
            }
            Meaning::Date | Meaning::Timestamp { .. } => format!("a {} with a year of four digits", self.ty()),
            Meaning::Time { .. } => "a time before 24:00".into(),
            _ => self.ty().to_string(),
        };
        (expected, found)
    }
}

#[inline]
fn decimal(mut units: i128, precision: u32, mut scale: u32) -> Option<Value<'static>> {
    if precision <= MAX_DIGITS.into() {
        let fits = units.unsigned_abs() < Decimal::power_of_ten(precision as u8).unsigned_abs();
        return Decimal::new(units, scale as u8).filter(|_| fits).map(Value::Decimal);
    }
    // In a column that is wider than our decimals, zeros at the end give way.
    loop {
        match u8::try_from(scale).ok().and_then(|scale| Decimal::new(units, scale)) {
            None if units == 0 => return Some(Value::Decimal(Decimal::ZERO)),
            None if scale > 0 && units % 10 == 0 => (units, scale) = (units / 10, scale - 1),
            decimal => return decimal.map(Value::Decimal),
        }
    }
}

#[inline]
fn duration(count: i64, per_second: i64) -> SignedDuration {
    SignedDuration::new(count / per_second, (count % per_second * (NANOS / per_second)) as i32)
}

#[inline]
fn after_epoch(count: i64, per_second: i64) -> Option<DateTime> {
    EPOCH.checked_add(duration(count, per_second)).ok()
}

/// By its shortest digits, so that 0.1 does not become 0.10000000149011612.
fn widen(float: f32) -> Option<f64> {
    spelled(format_args!("{float:e}"), |text| text.parse().ok())
}

fn spelled<T>(words: std::fmt::Arguments, take: impl FnOnce(&str) -> Option<T>) -> Option<T> {
    let mut buffer = std::io::Cursor::new([0; 48]);
    buffer.write_fmt(words).ok()?;
    take(str::from_utf8(&buffer.get_ref()[..buffer.position() as usize]).ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_floats_and_uuids_are_read_from_their_bytes() {
        let arena = Arena::new();
        for (bits, float) in [(0x3E00, 1.5), (0xFBFF, -65504.0), (1, 1.0 / 16_777_216.0), (0x7C00, f64::INFINITY)] {
            assert_eq!(Meaning::Float.read(Stored::Bytes(&u16::to_le_bytes(bits)), &arena), Some(Value::Float(float)));
        }
        let id = 0x0011_2233_4455_6677_8899_AABB_CCDD_EEFF_u128.to_be_bytes();
        let spelled = Value::Text("00112233-4455-6677-8899-aabbccddeeff");
        assert_eq!(Meaning::Uuid.read(Stored::Bytes(&id), &arena), Some(spelled));
        assert_eq!(Meaning::Uuid.read(Stored::Bytes(&id[1..]), &arena), None);
    }
}
