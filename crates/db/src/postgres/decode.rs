//! Values from their binary form in a query's result.

use dayend_record::{Arena, Decimal, MAX_DIGITS, Type, Value};
use jiff::SignedDuration;
use jiff::civil::{Date, Time};

use super::types::{EPOCH, Wire};

/// The everyday types, stored in place: copying a value that was just put together stalls the processor.
#[inline(always)]
pub(super) fn decode_quickly<'a>(
    bytes: &[u8],
    wire: Wire,
    ty: &Type,
    arena: &'a Arena,
    slot: &mut Value<'a>,
) -> Option<()> {
    match (wire, ty) {
        (Wire::Int2 | Wire::Int4 | Wire::Int8, _) => *slot = Value::Integer(integer(bytes)?),
        (Wire::Numeric, _) => *slot = Value::Decimal(numeric(bytes)?),
        (Wire::Text, Type::Text) => *slot = Value::Text(arena.alloc_str(str::from_utf8(bytes).ok()?)),
        (Wire::Date, _) => *slot = Value::Date(date(bytes)?),
        _ => return None,
    }
    Some(())
}

#[inline]
fn date(bytes: &[u8]) -> Option<Date> {
    EPOCH.checked_add(SignedDuration::from_hours(integer(bytes)? * 24)).ok().filter(|date| date.year() > 0)
}

#[inline]
pub(super) fn decode<'a>(bytes: &[u8], wire: Wire, ty: &Type, arena: &'a Arena) -> Result<Value<'a>, String> {
    let value = match wire {
        Wire::Boolean => Some(Value::Boolean(bytes == [1])),
        Wire::Int2 | Wire::Int4 | Wire::Int8 => integer(bytes).map(Value::Integer),
        // Through its digits, or 0.1 would become 0.10000000149011612.
        Wire::Float4 => {
            bytes.try_into().ok().and_then(|it| f32::from_be_bytes(it).to_string().parse().ok()).map(Value::Float)
        }
        Wire::Float8 => bytes.try_into().ok().map(|it| Value::Float(f64::from_be_bytes(it))),
        Wire::Numeric => numeric(bytes).map(Value::Decimal),
        Wire::Text | Wire::Unknown | Wire::Jsonb => {
            let text = bytes.get(usize::from(wire == Wire::Jsonb)..).and_then(|text| str::from_utf8(text).ok());
            text.map(|text| {
                if *ty == Type::Json { Value::Json(arena.alloc_str(text)) } else { Value::Text(arena.alloc_str(text)) }
            })
        }
        Wire::Uuid => uuid::Uuid::from_slice(bytes)
            .ok()
            .map(|it| Value::Text(arena.alloc_str(it.hyphenated().encode_lower(&mut [0; 36])))),
        Wire::Bytes => Some(Value::Bytes(arena.alloc_slice_copy(bytes))),
        Wire::Date => date(bytes).map(Value::Date),
        Wire::Time => integer(bytes)
            .and_then(|it| Time::midnight().checked_add(SignedDuration::from_micros(it)).ok())
            .map(Value::Time),
        Wire::Timestamp => {
            let at =
                integer(bytes).and_then(|it| EPOCH.at(0, 0, 0, 0).checked_add(SignedDuration::from_micros(it)).ok());
            at.filter(|at| at.year() > 0).map(if *ty == Type::Timestamp {
                Value::Timestamp
            } else {
                Value::Timestamptz
            })
        }
    };
    value.ok_or_else(|| {
        let found = match wire {
            Wire::Numeric => format!("NaN, an infinity or more than {MAX_DIGITS} digits"),
            Wire::Time => "24:00:00".to_owned(),
            _ => "an infinity or a year outside 1 to 9999".to_owned(),
        };
        format!("expected {ty}, found {found}: cast it to text in the query")
    })
}

#[inline]
fn integer(bytes: &[u8]) -> Option<i64> {
    match bytes.len() {
        2 => Some(i16::from_be_bytes(bytes.try_into().ok()?).into()),
        4 => Some(i32::from_be_bytes(bytes.try_into().ok()?).into()),
        _ => Some(i64::from_be_bytes(bytes.try_into().ok()?)),
    }
}

#[inline]
fn numeric(bytes: &[u8]) -> Option<Decimal> {
    let mut words = bytes.as_chunks().0.iter().map(|word| i32::from(i16::from_be_bytes(*word)));
    let (_count, weight, sign, scale) = (words.next()?, words.next()?, words.next()?, words.next()?);
    let mut units = 0i128;
    // The power of ten, in units of the scale, of the current group's last digit.
    let mut exponent = weight * 4 + scale;
    for group in words {
        let power =
            |exponent: i32| u8::try_from(exponent).ok().filter(|it| *it <= MAX_DIGITS).map(Decimal::power_of_ten);
        let worth = match exponent {
            0.. => power(exponent)?.checked_mul(group.into())?,
            _ => (group / power(-exponent)? as i32).into(),
        };
        units = units.checked_add(worth)?;
        exponent -= 4;
    }
    let magnitude = Decimal::new(units, scale.try_into().ok()?)?;
    match sign {
        0 => Some(magnitude),
        0x4000 => Some(-magnitude),
        _ => None,
    }
}
