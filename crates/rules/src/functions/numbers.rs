use dayend_record::Value;

use super::{Overload, plain};
use crate::checked::{Checked, Outcome};
use crate::decimal::{self, DIVISION_BY_ZERO, Rounding};
use crate::kind::Kind::{Decimal, Float, Integer};

pub const TABLE: &[Overload] = &[
    plain("+", &[Decimal, Decimal], Decimal, |v, _| exact(v, decimal::add)),
    plain("-", &[Decimal, Decimal], Decimal, |v, _| exact(v, |left, right| decimal::add(left, -right))),
    plain("*", &[Decimal, Decimal], Decimal, |v, _| exact(v, decimal::multiply)),
    plain("/", &[Decimal, Decimal], Decimal, |v, _| exact(v, decimal::divide)),
    plain("% mod", &[Decimal, Decimal], Decimal, |v, _| exact(v, decimal::remainder)),
    plain("div", &[Decimal, Decimal], Decimal, |v, _| exact(v, decimal::whole_quotient)),
    plain("power pow", &[Decimal, Decimal], Decimal, |v, _| exact(v, decimal::power)),
    plain("+", &[Decimal], Decimal, |v, _| Ok(v[0])),
    plain("-", &[Decimal], Decimal, |v, _| Ok(Value::Decimal(-v[0].decimal()))),
    plain("abs", &[Decimal], Decimal, |v, _| Ok(Value::Decimal(v[0].decimal().max(-v[0].decimal())))),
    plain("sign", &[Decimal], Decimal, |v, _| Ok(Value::Decimal((v[0].decimal().units().signum() as i64).into()))),
    plain("round", &[Decimal], Decimal, |v, _| round(v, Rounding::HalfAway)),
    plain("round", &[Decimal, Integer], Decimal, |v, _| round(v, Rounding::HalfAway)),
    plain("trunc", &[Decimal], Decimal, |v, _| round(v, Rounding::TowardZero)),
    plain("trunc", &[Decimal, Integer], Decimal, |v, _| round(v, Rounding::TowardZero)),
    plain("floor", &[Decimal], Decimal, |v, _| round(v, Rounding::Down)),
    plain("ceil ceiling", &[Decimal], Decimal, |v, _| round(v, Rounding::Up)),
    plain("trim_scale", &[Decimal], Decimal, |v, _| Ok(Value::Decimal(v[0].decimal().normalize()))),
    plain("+", &[Integer, Integer], Integer, |v, _| integer(v[0].integer().checked_add(v[1].integer()))),
    plain("-", &[Integer, Integer], Integer, |v, _| integer(v[0].integer().checked_sub(v[1].integer()))),
    plain("*", &[Integer, Integer], Integer, |v, _| integer(v[0].integer().checked_mul(v[1].integer()))),
    plain("/", &[Integer, Integer], Integer, |v, _| integer(v[0].integer().checked_div(divisor(v)?))),
    plain("% mod", &[Integer, Integer], Integer, |v, _| Ok(Value::Integer(v[0].integer().wrapping_rem(divisor(v)?)))),
    plain("power pow", &[Integer, Integer], Decimal, |v, _| {
        Ok(Value::Decimal(decimal::power(v[0].integer().into(), v[1].integer().into())?.normalize()))
    }),
    plain("+ round trunc floor ceil ceiling", &[Integer], Integer, |v, _| Ok(v[0])),
    plain("-", &[Integer], Integer, |v, _| integer(v[0].integer().checked_neg())),
    plain("abs", &[Integer], Integer, |v, _| integer(v[0].integer().checked_abs())),
    plain("sign", &[Integer], Integer, |v, _| Ok(Value::Integer(v[0].integer().signum()))),
    plain("+", &[Float, Float], Float, |v, _| add_floats(v[0].float(), v[1].float())),
    plain("-", &[Float, Float], Float, |v, _| add_floats(v[0].float(), -v[1].float())),
    plain("*", &[Float, Float], Float, |v, _| scale_floats(v, |left, right| left * right)),
    plain("/", &[Float, Float], Float, |v, _| match v[1].float() {
        0.0 if !v[0].float().is_nan() => Err(DIVISION_BY_ZERO.into()),
        _ => scale_floats(v, |left, right| left / right),
    }),
    plain("power pow", &[Float, Float], Float, |v, _| match (v[0].float(), v[1].float()) {
        (0.0, ..0.0) => Err(DIVISION_BY_ZERO.into()),
        (base @ ..0.0, exponent) if exponent.fract().abs() > 0.0 => {
            Err(format!("{base} to the power of {exponent} is not a real number"))
        }
        _ => scale_floats(v, f64::powf),
    }),
    plain("+", &[Float], Float, |v, _| Ok(v[0])),
    plain("-", &[Float], Float, |v, _| Ok(Value::Float(-v[0].float()))),
    plain("abs", &[Float], Float, |v, _| Ok(Value::Float(v[0].float().abs()))),
    plain("sign", &[Float], Float, |v, _| {
        Ok(Value::Float(f64::from(v[0].float() > 0.0) - f64::from(v[0].float() < 0.0)))
    }),
    plain("round", &[Float], Float, |v, _| Ok(Value::Float(v[0].float().round_ties_even()))),
    plain("trunc", &[Float], Float, |v, _| Ok(Value::Float(v[0].float().trunc()))),
    plain("floor", &[Float], Float, |v, _| Ok(Value::Float(v[0].float().floor()))),
    plain("ceil ceiling", &[Float], Float, |v, _| Ok(Value::Float(v[0].float().ceil()))),
];

type Number = dayend_record::Decimal;

const FLOAT_RANGE: &str = "the result is too large or too small for a float";

#[inline]
fn exact(v: &[Value], operation: impl Fn(Number, Number) -> Result<Number, String>) -> Outcome<'static> {
    operation(v[0].decimal(), v[1].decimal()).map(Value::Decimal)
}

#[inline]
fn round(v: &[Value], rounding: Rounding) -> Outcome<'static> {
    decimal::round(v[0].decimal(), v.get(1).map_or(0, Value::integer), rounding).map(Value::Decimal)
}

#[inline]
fn integer(result: Option<i64>) -> Outcome<'static> {
    result
        .map(Value::Integer)
        .ok_or_else(|| "the result does not fit an integer, which has 64 bits: cast to decimal".into())
}

fn divisor(v: &[Value]) -> Result<i64, String> {
    Some(v[1].integer()).filter(|&divisor| divisor != 0).ok_or_else(|| DIVISION_BY_ZERO.into())
}

pub fn add_floats(left: f64, right: f64) -> Outcome<'static> {
    let sum = left + right;
    if sum.is_infinite() && left.is_finite() && right.is_finite() {
        Err(FLOAT_RANGE.into())
    } else {
        Ok(Value::Float(sum))
    }
}

/// From ordinary operands, infinity or zero can only be an overflow or an underflow.
fn scale_floats(v: &[Value], operation: fn(f64, f64) -> f64) -> Outcome<'static> {
    let result = operation(v[0].float(), v[1].float());
    let is_ordinary = |float: f64| float.is_finite() && float != 0.0;
    if !is_ordinary(result) && v.iter().all(|operand| is_ordinary(operand.float())) {
        return Err(FLOAT_RANGE.into());
    }
    Ok(Value::Float(result))
}
