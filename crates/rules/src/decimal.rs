//! Decimal arithmetic, with the result scales that PostgreSQL gives.

use dayend_record::{Decimal, MAX_DIGITS};
use ethnum::I256;

type Exact = Result<Decimal, String>;

pub const DIVISION_BY_ZERO: &str = "division by zero";
/// The fewest significant digits that PostgreSQL gives a quotient, and the fewest places that it gives a power.
const INEXACT_DIGITS: i32 = 16;

#[cold]
pub fn overflow() -> String {
    format!("the result has more than {MAX_DIGITS} digits (a quotient has 16 or more: round it before going on)")
}

fn ten_to(exponent: i32) -> Option<I256> {
    I256::new(10).checked_pow(u32::try_from(exponent).ok()?)
}

fn scale(decimal: Decimal) -> i32 {
    decimal.scale().into()
}

/// The units at a scale that is no smaller than its own. They have 76 digits at most.
fn widen(decimal: Decimal, scale: u8) -> I256 {
    I256::new(decimal.units()) * Decimal::power_of_ten(scale - decimal.scale())
}

/// Zeros at the end give way when there is no room for them. No other digit does.
fn narrow(mut units: I256, mut scale: i32) -> Exact {
    loop {
        let fitted = i128::try_from(units).ok().zip(u8::try_from(scale).ok());
        if let Some(decimal) = fitted.and_then(|(units, scale)| Decimal::new(units, scale)) {
            return Ok(decimal);
        }
        if scale <= 0 || units % 10 != 0 {
            return Err(overflow());
        }
        units /= 10;
        scale -= 1;
    }
}

/// Halves go away from zero.
fn rounded_quotient(dividend: I256, divisor: I256) -> I256 {
    let (quotient, remainder) = match (i128::try_from(dividend), i128::try_from(divisor)) {
        (Ok(dividend), Ok(divisor)) if dividend != i128::MIN => {
            (I256::new(dividend / divisor), I256::new(dividend % divisor))
        }
        _ => (dividend / divisor, dividend % divisor),
    };
    let reaches_half = remainder.abs() >= divisor.abs() - remainder.abs();
    match (reaches_half, (dividend < 0) == (divisor < 0)) {
        (false, _) => quotient,
        (true, true) => quotient + 1,
        (true, false) => quotient - 1,
    }
}

#[inline]
pub fn add(left: Decimal, right: Decimal) -> Exact {
    left.checked_add(right).map_or_else(|| add_wide(left, right), Ok)
}

fn add_wide(left: Decimal, right: Decimal) -> Exact {
    let scale = left.scale().max(right.scale());
    narrow(widen(left, scale) + widen(right, scale), scale.into())
}

#[inline]
pub fn multiply(left: Decimal, right: Decimal) -> Exact {
    let units = left.units().checked_mul(right.units());
    match units.and_then(|units| Decimal::new(units, left.scale() + right.scale())) {
        Some(product) => Ok(product),
        None => narrow(I256::new(left.units()) * right.units(), scale(left) + scale(right)),
    }
}

/// PostgreSQL keeps numbers in base 10,000. This is the first such digit, and its power of the base.
fn leading_group(decimal: Decimal) -> (u128, i32) {
    let magnitude = decimal.units().unsigned_abs();
    if magnitude == 0 {
        return (0, 0);
    }
    let weight = (i32::from(decimal.digits()) - scale(decimal) - 1).div_euclid(4);
    let shift = scale(decimal) + 4 * weight;
    let factor = Decimal::power_of_ten(shift.unsigned_abs() as u8).unsigned_abs();
    (if shift < 0 { magnitude * factor } else { magnitude / factor }, weight)
}

pub fn divide(left: Decimal, right: Decimal) -> Exact {
    if right.units() == 0 {
        return Err(DIVISION_BY_ZERO.into());
    }
    let ((left_group, left_weight), (right_group, right_weight)) = (leading_group(left), leading_group(right));
    let weight = left_weight - right_weight - i32::from(left_group <= right_group);
    let places = (INEXACT_DIGITS - 4 * weight).max(scale(left)).max(scale(right));
    let at = |places: i32, right: Decimal| {
        Some((shifted(left.units().into(), places + scale(right) - scale(left))?, I256::new(right.units())))
    };
    let (dividend, divisor) = at(places, right).or_else(|| at(places, right.normalize())).ok_or_else(overflow)?;
    narrow(rounded_quotient(dividend, divisor), places)
}

fn shifted(units: I256, places: i32) -> Option<I256> {
    match (i128::try_from(units), u8::try_from(places)) {
        (Ok(0), _) => Some(units),
        (Ok(_), Ok(places @ 0..=MAX_DIGITS)) => Some(units * Decimal::power_of_ten(places)),
        _ => units.checked_mul(ten_to(places)?),
    }
}

fn aligned(left: Decimal, right: Decimal) -> Result<(I256, I256, u8), String> {
    let scale = left.scale().max(right.scale());
    if right.units() == 0 { Err(DIVISION_BY_ZERO.into()) } else { Ok((widen(left, scale), widen(right, scale), scale)) }
}

pub fn remainder(left: Decimal, right: Decimal) -> Exact {
    let (left, right, scale) = aligned(left, right)?;
    narrow(left % right, scale.into())
}

pub fn whole_quotient(left: Decimal, right: Decimal) -> Exact {
    let (left, right, _) = aligned(left, right)?;
    narrow(left / right, 0)
}

#[derive(Clone, Copy)]
pub enum Rounding {
    HalfAway,
    TowardZero,
    Down,
    Up,
}

/// Negative `places` round to tens, hundreds and so on.
pub fn round(decimal: Decimal, places: i64, rounding: Rounding) -> Exact {
    let most = i64::from(MAX_DIGITS);
    let (units, places) = (decimal.units(), places.clamp(-most - 1, most) as i32);
    let dropped = scale(decimal) - places;
    if dropped <= 0 {
        return decimal.rescale(places as u8).map_or_else(|| narrow(widen(decimal, places as u8), places), Ok);
    }
    if dropped > MAX_DIGITS.into() {
        return narrow(I256::ZERO, places.max(0));
    }
    let divisor = Decimal::power_of_ten(dropped as u8);
    let kept = match (i64::try_from(units), i64::try_from(divisor)) {
        (Ok(units), Ok(divisor)) => i128::from(units / divisor),
        _ => units / divisor,
    };
    let rest = units - kept * divisor;
    let kept = kept
        + match rounding {
            Rounding::HalfAway if rest.abs() >= divisor / 2 => rest.signum(),
            Rounding::HalfAway | Rounding::TowardZero => 0,
            Rounding::Down => rest.signum().min(0),
            Rounding::Up => rest.signum().max(0),
        };
    match u8::try_from(places) {
        Ok(places) => Decimal::new(kept, places).ok_or_else(overflow),
        Err(_) => narrow(shifted(kept.into(), -places).ok_or_else(overflow)?, 0),
    }
}

/// `units / 10^scale`, kept to 38 significant digits so that any two can be multiplied.
#[derive(Clone, Copy)]
struct Floating {
    units: I256,
    scale: i32,
    is_exact: bool,
}

impl Floating {
    fn times(self, other: Floating) -> Floating {
        let (product, limit) = (self.units * other.units, Decimal::power_of_ten(MAX_DIGITS));
        let excess = (product / limit).as_i128().unsigned_abs().checked_ilog10().map_or(0, |log| log as i32 + 1);
        let divisor = I256::new(10).pow(excess as u32);
        let is_exact = self.is_exact && other.is_exact && product % divisor == 0;
        Floating { units: rounded_quotient(product, divisor), scale: self.scale + other.scale - excess, is_exact }
    }
}

pub fn power(base: Decimal, exponent: Decimal) -> Exact {
    const MOST_EXPONENT: u64 = 100_000;
    /// What is left of 38 digits after that many roundings.
    const TRUSTED_DIGITS: u8 = 32;
    let Some(exponent) = exponent.to_i64().filter(|whole| whole.unsigned_abs() <= MOST_EXPONENT) else {
        return Err(format!(
            "expected a whole exponent of up to {MOST_EXPONENT}, found {exponent}: for any other, cast the \
             base to float"
        ));
    };
    if base.units() == 0 && exponent < 0 {
        return Err(DIVISION_BY_ZERO.into());
    }
    let mut square = Floating { units: base.units().into(), scale: scale(base), is_exact: true };
    let (mut result, mut bits) = (Floating { units: I256::ONE, scale: 0, is_exact: true }, exponent.unsigned_abs());
    while bits > 0 {
        if bits & 1 == 1 {
            result = result.times(square);
        }
        bits >>= 1;
        square = square.times(square);
    }
    let places = INEXACT_DIGITS.max(scale(base));
    let (dividend, divisor, shift) = match exponent {
        0.. => (result.units, I256::ONE, places - result.scale),
        _ => (I256::ONE, result.units, places + result.scale),
    };
    let units = match shift {
        0.. => rounded_quotient(shifted(dividend, shift).ok_or_else(overflow)?, divisor),
        _ => shifted(divisor, -shift).map_or(I256::ZERO, |divisor| rounded_quotient(dividend, divisor)),
    };
    if !result.is_exact && units.abs() >= Decimal::power_of_ten(TRUSTED_DIGITS) {
        return Err(overflow());
    }
    narrow(units, places)
}
