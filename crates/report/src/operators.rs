//! Arithmetic and comparison. The template language's own would divide in floats, and order a decimal and an integer by
//! their kinds rather than their values.

use std::cmp::Ordering;

use dayend_record::{Arena, Decimal, MAX_DIGITS, Type, Value, convert};
use minijinja::Error;
use minijinja::value::Value as Item;

use crate::values::{detach, error, exact, scalar, shown, spell, to_value};

/// A quotient is cut here, and not rounded, so that `round` then gives what it would of the exact one.
const QUOTIENT_PLACES: u8 = 20;
pub const MAX_WIDTH: usize = 10_000;

pub fn operate(left: &Item, operator: &str, right: &Item) -> Result<Item, Error> {
    let is = |wanted: fn(Ordering) -> bool| Ok(order(to_value(left)?, to_value(right)?)?.is_some_and(wanted).into());
    match operator {
        "==" => equal(left, right).map(Item::from),
        "!=" => equal(left, right).map(|equal| Item::from(!equal)),
        "<" => is(Ordering::is_lt),
        "<=" => is(Ordering::is_le),
        ">" => is(Ordering::is_gt),
        ">=" => is(Ordering::is_ge),
        "in" => contains(right, left).map(Item::from),
        "not in" => contains(right, left).map(|found| Item::from(!found)),
        "~" => Ok(format!("{}{}", spell(left)?, spell(right)?).into()),
        _ => calculate(to_value(left)?, operator, to_value(right)?),
    }
}

fn equal(left: &Item, right: &Item) -> Result<bool, Error> {
    if left.is_none() || right.is_none() {
        return Ok(left.is_none() && right.is_none());
    }
    Ok(order(to_value(left)?, to_value(right)?)? == Some(Ordering::Equal))
}

fn contains(whole: &Item, part: &Item) -> Result<bool, Error> {
    match whole.as_str() {
        Some(text) => Ok(!part.is_none() && text.contains(&spell(part)?.to_string())),
        None if whole.is_none() => Ok(false),
        None => whole.try_iter()?.try_fold(false, |found, item| Ok(found || equal(&item, part)?)),
    }
}

/// `None` if either is null or NaN.
pub fn order(left: Value, right: Value) -> Result<Option<Ordering>, Error> {
    Ok(match (left, right) {
        (Value::Null, _) | (_, Value::Null) => None,
        (Value::Text(left), Value::Text(right)) => Some(left.cmp(right)),
        (Value::Boolean(left), Value::Boolean(right)) => Some(left.cmp(&right)),
        (Value::Date(left), Value::Date(right)) => Some(left.cmp(&right)),
        (Value::Time(left), Value::Time(right)) => Some(left.cmp(&right)),
        (Value::Timestamp(left), Value::Timestamp(right)) | (Value::Timestamptz(left), Value::Timestamptz(right)) => {
            Some(left.cmp(&right))
        }
        (Value::Text(text), _) if let Some(ty) = moment_type(right) => order(moment(text, &ty)?, right)?,
        (_, Value::Text(text)) if let Some(ty) = moment_type(left) => order(left, moment(text, &ty)?)?,
        _ if let Some((left, right)) = exact(left).zip(exact(right)) => Some(left.cmp(&right)),
        _ if let Some((left, right)) = float(left).zip(float(right)) => left.partial_cmp(&right),
        _ => return Err(error(format!("cannot compare {} with {}", shown(left), shown(right)))),
    })
}

fn moment_type(value: Value) -> Option<Type> {
    match value {
        Value::Date(_) => Some(Type::Date),
        Value::Time(_) => Some(Type::Time),
        Value::Timestamp(_) => Some(Type::Timestamp),
        Value::Timestamptz(_) => Some(Type::Timestamptz),
        _ => None,
    }
}

fn moment(text: &str, ty: &Type) -> Result<Value<'static>, Error> {
    convert(Value::Text(text), &Type::Text, ty, &Arena::new()).map(detach).map_err(error)
}

fn float(value: Value) -> Option<f64> {
    if let Value::Float(float) = value { Some(float) } else { exact(value).map(Decimal::to_f64) }
}

fn calculate(left: Value, operator: &str, right: Value) -> Result<Item, Error> {
    let impossible = |why: &str| error(format!("{} {operator} {} {why}", shown(left), shown(right)));
    let result = match (left, operator, right) {
        (Value::Null, ..) | (.., Value::Null) => Some(Value::Null),
        (Value::Text(text), "*", Value::Integer(times)) => {
            let times =
                usize::try_from(times).ok().filter(|times| times.saturating_mul(text.chars().count()) <= MAX_WIDTH);
            return times.map(|times| text.repeat(times).into()).ok_or_else(|| impossible("is negative or too long"));
        }
        (_, "/" | "//" | "%", _) if float(right) == Some(0.0) => return Err(impossible("divides by zero")),
        (Value::Integer(left), "//", Value::Integer(right)) => left.checked_div_euclid(right).map(Value::Integer),
        (Value::Integer(left), "%", Value::Integer(right)) => left.checked_rem_euclid(right).map(Value::Integer),
        (_, "//" | "%", _) => return Err(impossible("needs integers")),
        _ if let Some((a, b)) = exact(left).zip(exact(right)) => {
            let are_integers = matches!((left, right), (Value::Integer(_), Value::Integer(_)));
            let result = match operator {
                "+" => a.checked_add(b),
                "-" => a.checked_add(-b),
                "*" => multiply(a, b).or_else(|| multiply(a.normalize(), b.normalize())),
                _ => divide(a, b),
            };
            result.map(|result| result.to_i64().filter(|_| are_integers).map_or(Value::Decimal(result), Value::Integer))
        }
        _ if let Some((a, b)) = float(left).zip(float(right)) => Some(Value::Float(match operator {
            "+" => a + b,
            "-" => a - b,
            "*" => a * b,
            _ => a / b,
        })),
        _ => return Err(impossible("needs numbers; `~` joins texts")),
    };
    result.map(scalar).ok_or_else(|| impossible(&format!("has more than {MAX_DIGITS} digits")))
}

fn multiply(left: Decimal, right: Decimal) -> Option<Decimal> {
    Decimal::new(left.units().checked_mul(right.units())?, left.scale() + right.scale())
}

/// Long division, which stops as soon as it comes out even.
fn divide(left: Decimal, right: Decimal) -> Option<Decimal> {
    let (dividend, divisor) = (left.units().unsigned_abs(), right.units().unsigned_abs());
    let (mut units, mut rest) = (dividend / divisor, dividend % divisor);
    let mut scale = i16::from(left.scale()) - i16::from(right.scale());
    let has_room = |units: u128| units < Decimal::power_of_ten(MAX_DIGITS - 1).unsigned_abs();
    while scale < 0 || rest != 0 && scale < QUOTIENT_PLACES.into() && has_room(units) {
        rest = rest.checked_mul(10)?;
        (units, rest, scale) = (units.checked_mul(10)?.checked_add(rest / divisor)?, rest % divisor, scale + 1);
    }
    Decimal::new(i128::try_from(units).ok()? * left.units().signum() * right.units().signum(), scale as u8)
}
