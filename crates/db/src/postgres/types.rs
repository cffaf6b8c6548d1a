//! PostgreSQL's types in Dayend's terms.

use dayend_port::{Limits, Literal};
use dayend_record::Type;
use postgres::types::Type as PgType;

/// How a column's values travel in binary form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wire {
    Boolean,
    Int2,
    Int4,
    Int8,
    Float4,
    Float8,
    Numeric,
    /// Text, `json` and enums.
    Text,
    Jsonb,
    Uuid,
    Bytes,
    Date,
    Time,
    Timestamp,
    /// We do not know its binary form, so the server reads it from text.
    Unknown,
}

/// Where PostgreSQL counts days and microseconds from.
pub(super) const EPOCH: jiff::civil::Date = jiff::civil::date(2000, 1, 1);

/// `modifier` is the catalog's `typmod`: -1, or the size in the type's own packing.
pub(super) fn built_in(oid: u32, modifier: i32) -> (Type, Limits, Wire) {
    let mut limits = Limits::default();
    let size = usize::try_from(modifier - 4).ok();
    let second_digits = Some(u32::try_from(modifier).unwrap_or(6));
    let (ty, wire) = match PgType::from_oid(oid).unwrap_or(PgType::UNKNOWN) {
        PgType::BOOL => (Type::Boolean, Wire::Boolean),
        PgType::INT2 => {
            limits.integers = Some((i16::MIN.into(), i16::MAX.into()));
            (Type::Integer, Wire::Int2)
        }
        PgType::INT4 => {
            limits.integers = Some((i32::MIN.into(), i32::MAX.into()));
            (Type::Integer, Wire::Int4)
        }
        PgType::INT8 => (Type::Integer, Wire::Int8),
        PgType::FLOAT4 => {
            limits.single_precision = true;
            (Type::Float, Wire::Float4)
        }
        PgType::FLOAT8 => (Type::Float, Wire::Float8),
        PgType::NUMERIC => (size.map_or(Type::Decimal(None), |size| numeric(size as i32, &mut limits)), Wire::Numeric),
        PgType::MONEY => {
            limits.decimal_places = Some(2);
            (Type::Decimal(None), Wire::Unknown)
        }
        PgType::TEXT | PgType::VARCHAR | PgType::BPCHAR => {
            limits.characters = size;
            (Type::Text, Wire::Text)
        }
        short @ (PgType::NAME | PgType::CHAR) => {
            limits.bytes = Some(if short == PgType::NAME { 63 } else { 1 });
            (Type::Text, Wire::Unknown)
        }
        PgType::JSON => (Type::Json, Wire::Text),
        PgType::JSONB => (Type::Json, Wire::Jsonb),
        PgType::UUID => (Type::Text, Wire::Uuid),
        PgType::BYTEA => (Type::Bytes, Wire::Bytes),
        PgType::DATE => (Type::Date, Wire::Date),
        PgType::TIME => (Type::Time, Wire::Time),
        PgType::TIMESTAMP => (Type::Timestamp, Wire::Timestamp),
        PgType::TIMESTAMPTZ => (Type::Timestamptz, Wire::Timestamp),
        other => {
            limits.literal = literal(&other, modifier);
            (Type::Text, Wire::Unknown)
        }
    };
    limits.second_digits = second_digits.filter(|_| matches!(wire, Wire::Time | Wire::Timestamp));
    (ty, limits, wire)
}

fn literal(ty: &PgType, modifier: i32) -> Option<Literal> {
    // An interval's modifier has its fields in the high half and its precision in the low. All ones mean no limit.
    const ALL_FIELDS: i32 = 0x7fff;
    Some(match *ty {
        PgType::INTERVAL if modifier >= 0 && modifier >> 16 != ALL_FIELDS => Literal::Lossy,
        PgType::INTERVAL | PgType::TIMETZ => Literal::Fraction(((modifier & 0xffff) as usize).min(6)),
        PgType::DATE_RANGE | PgType::DATEMULTI_RANGE => Literal::Range(Type::Date),
        PgType::TS_RANGE | PgType::TSMULTI_RANGE => Literal::Range(Type::Timestamp),
        PgType::TSTZ_RANGE | PgType::TSTZMULTI_RANGE => Literal::Range(Type::Timestamptz),
        _ => return None,
    })
}

/// The precision is in the high half, and the scale is a signed 11-bit number.
fn numeric(packed: i32, limits: &mut Limits) -> Type {
    let (precision, scale) = (packed >> 16, ((packed & 0x7ff) ^ 0x400) - 0x400);
    let ty = u32::try_from(scale).map_or(Type::Decimal(None), |scale| Type::decimal(precision as u32, scale));
    limits.decimal_places = (ty == Type::Decimal(None)).then_some(scale);
    ty
}

pub(super) fn created_name(ty: &Type) -> String {
    match ty {
        Type::Decimal(Some(size)) => return format!("numeric({},{})", size.precision, size.scale),
        Type::Decimal(None) => "numeric",
        Type::Text | Type::Unknown => "text",
        Type::Integer => "bigint",
        Type::Float => "double precision",
        Type::Boolean => "boolean",
        Type::Date => "date",
        Type::Time => "time",
        Type::Timestamp => "timestamp",
        Type::Timestamptz => "timestamptz",
        Type::Bytes => "bytea",
        Type::Json | Type::Group(_) | Type::List(_) => "jsonb",
    }
    .to_owned()
}
