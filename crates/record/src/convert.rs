use jiff::civil::Time;

use crate::{Arena, Decimal, DecimalError, DecimalSize, MAX_DIGITS, Type, Value, iso, json, list_literal, quote};

/// The same value as type `to`, or why it would be cut, rounded or misread. `from` is the value's own type.
///
/// Text is read in its plain spelling only: lenient spellings are a reader's business, since it sees the whole column.
/// Blank text is null in every other type.
#[inline]
pub fn convert<'a>(value: Value<'a>, from: &Type, to: &Type, arena: &'a Arena) -> Result<Value<'a>, String> {
    match (value, to) {
        (Value::Null, _)
        | (Value::Text(_), Type::Text)
        | (Value::Integer(_), Type::Integer)
        | (Value::Decimal(_), Type::Decimal(None))
        | (Value::Float(_), Type::Float)
        | (Value::Boolean(_), Type::Boolean)
        | (Value::Date(_), Type::Date)
        | (Value::Time(_), Type::Time)
        | (Value::Timestamp(_), Type::Timestamp)
        | (Value::Timestamptz(_), Type::Timestamptz)
        | (Value::Bytes(_), Type::Bytes)
        | (Value::Json(_), Type::Json) => Ok(value),
        (Value::Decimal(decimal), Type::Decimal(Some(size))) => fit_decimal(decimal, *size),
        // The everyday way of a mainframe's dates.
        (Value::Text(text), Type::Date) if let Some(date) = iso::parse_date(text.as_bytes()) => Ok(Value::Date(date)),
        _ => change_type(value, from, to, arena),
    }
}

fn change_type<'a>(value: Value<'a>, from: &Type, to: &Type, arena: &'a Arena) -> Result<Value<'a>, String> {
    let spelled = |write: &dyn Fn(&mut Vec<u8>)| {
        let mut text = Vec::new();
        write(&mut text);
        &*arena.alloc_str(&String::from_utf8_lossy(&text))
    };
    let as_json = || spelled(&|out| json::write(&value, from, out));
    let changed = match (value, to) {
        (_, Type::Unknown) => return convert(value, from, &Type::Text, arena),
        (Value::Text(text), _) | (Value::Json(text), Type::List(_)) => return parse(text, to, arena),
        (Value::Group(_) | Value::List(_), Type::Text) => Some(Value::Text(as_json())),
        (_, Type::Text) => Some(Value::Text(spelled(&|out| value.write_text(out)))),
        (_, Type::Json) => Some(Value::Json(as_json())),
        (Value::Integer(integer), Type::Decimal(_)) => return convert(Value::Decimal(integer.into()), from, to, arena),
        (Value::Integer(integer), Type::Float) => exact_float(integer.into()),
        (Value::Integer(flag @ (0 | 1)), Type::Boolean) => Some(Value::Boolean(flag == 1)),
        (Value::Boolean(boolean), Type::Integer) => Some(Value::Integer(boolean.into())),
        (Value::Decimal(decimal), Type::Integer) => decimal.to_i64().map(Value::Integer),
        (Value::Decimal(decimal), Type::Float) => exact_float(decimal),
        (Value::Float(float), Type::Integer | Type::Decimal(_)) => match Decimal::from_f64(float) {
            Some(decimal) => return convert(Value::Decimal(decimal), from, to, arena),
            None => None,
        },
        (Value::Date(date), Type::Timestamp) => Some(Value::Timestamp(date.to_datetime(Time::midnight()))),
        (Value::Timestamp(at), Type::Date) => (at.time() == Time::midnight()).then(|| Value::Date(at.date())),
        (Value::List(items), Type::List(item_type)) => {
            let from = if let Type::List(from) = from { from } else { from };
            let items = items.iter().map(|&item| {
                // A list of lists in a list of scalars is an array with more dimensions.
                let deeper = matches!(item, Value::List(_)) && !matches!(**item_type, Type::List(_) | Type::Json);
                convert(item, from, if deeper { to } else { item_type }, arena)
            });
            Some(Value::List(arena.alloc_slice_try_fill_iter(items)?))
        }
        (Value::Group(_), Type::Group(_)) if from == to => Some(value),
        _ => None,
    };
    changed.ok_or_else(|| format!("expected {to}, found {value}, which {to} cannot hold exactly"))
}

#[inline]
fn fit_decimal(decimal: Decimal, size: DecimalSize) -> Result<Value<'static>, String> {
    match decimal.rescale(size.scale) {
        Some(fitted) if fitted.units().abs() < Decimal::power_of_ten(size.precision) => Ok(Value::Decimal(fitted)),
        _ => Err(decimal_misfit(decimal, size)),
    }
}

#[cold]
fn decimal_misfit(decimal: Decimal, size: DecimalSize) -> String {
    let ty = Type::Decimal(Some(size));
    if decimal.normalize().scale() > size.scale {
        format!("expected {ty}, found {decimal}, which would be rounded to {} decimal places", size.scale)
    } else {
        format!(
            "expected {ty}, found {decimal}, which has more than {} digits before the point",
            size.precision - size.scale
        )
    }
}

/// A float keeps about 17 significant digits. A number with more than that would change.
fn exact_float(decimal: Decimal) -> Option<Value<'static>> {
    let float = decimal.to_f64();
    let digits = usize::from(decimal.normalize().digits());
    let survives = digits <= 15 || format!("{float:.*e}", digits - 1).parse() == Ok(decimal);
    (survives || Decimal::from_f64(float) == Some(decimal)).then_some(Value::Float(float))
}

fn parse<'a>(text: &'a str, to: &Type, arena: &'a Arena) -> Result<Value<'a>, String> {
    let trimmed = text.trim();
    let bytes = trimmed.as_bytes();
    if bytes.is_empty() {
        return Ok(Value::Null);
    }
    let (parsed, expected) = match to {
        Type::Integer | Type::Decimal(_) | Type::Float => match Decimal::parse(bytes) {
            Ok(decimal) => return convert(Value::Decimal(decimal), &Type::Decimal(None), to, arena),
            Err(_) if *to == Type::Float => (parse_extreme_float(trimmed).map(Value::Float), "a float"),
            Err(DecimalError::TooManyDigits) => {
                return Err(format!("expected {to}, found {}, which has more than {MAX_DIGITS} digits", quote(text)));
            }
            Err(DecimalError::NotANumber) => (None, if *to == Type::Integer { "an integer" } else { "a number" }),
        },
        Type::Boolean => (parse_boolean(trimmed).map(Value::Boolean), "a boolean such as true, false, Y, N, 1 or 0"),
        Type::Date => {
            let midnight = iso::parse_timestamp(bytes).filter(|at| at.time() == Time::midnight());
            (midnight.map(|at| Value::Date(at.date())), "a date such as 2027-01-31")
        }
        Type::Time => (iso::parse_time(bytes).map(Value::Time), "a time such as 23:59:59"),
        Type::Timestamp => (
            iso::parse_timestamp(bytes).map(Value::Timestamp),
            "a timestamp with no offset, such as 2027-01-31 23:59:59",
        ),
        Type::Timestamptz => (
            iso::parse_instant(bytes).map(Value::Timestamptz),
            "a timestamp with an offset, such as 2027-01-31 23:59:59Z",
        ),
        Type::Bytes => {
            let decoded = trimmed.strip_prefix("\\x").and_then(|digits| hex::decode(digits).ok());
            (decoded.map(|bytes| Value::Bytes(arena.alloc_slice_copy(&bytes))), "bytes in hex, such as \\xc1c2")
        }
        Type::Json => (serde_json::from_str::<serde::de::IgnoredAny>(text).ok().map(|_| Value::Json(text)), "JSON"),
        Type::Text | Type::Unknown => (Some(Value::Text(text)), "text"),
        Type::List(item) => match list_literal::parse(trimmed, **item == Type::Json, arena) {
            Some(list) => return convert(list, &Type::Text, to, arena),
            None => (None, "a list such as {a,b} or [1,2]"),
        },
        Type::Group(_) => (None, "a group"),
    };
    parsed.ok_or_else(|| format!("expected {expected}, found {}", quote(text)))
}

/// NaN, the infinities, and magnitudes past a decimal's. One past a float's too would come back as zero or infinity.
fn parse_extreme_float(text: &str) -> Option<f64> {
    let float: f64 = text.parse().ok()?;
    let spelled_in_digits = text.bytes().any(|byte| byte.is_ascii_digit());
    (!spelled_in_digits || float.is_finite() && float != 0.0).then_some(float)
}

/// The spellings that PostgreSQL takes, in any letter case.
#[inline]
pub fn parse_boolean(text: &str) -> Option<bool> {
    let among = |words: [&str; 6]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if among(["true", "t", "yes", "y", "on", "1"]) {
        Some(true)
    } else {
        among(["false", "f", "no", "n", "off", "0"]).then_some(false)
    }
}
