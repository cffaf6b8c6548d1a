//! COMP-1 and COMP-2: IBM's hexadecimal floats, and IEEE 754.

use dayend_record::Decimal;

use super::Dialect;
use crate::{Endian, Floats};

fn is_reversed(dialect: &Dialect) -> bool {
    dialect.floats == Floats::Ieee && dialect.native_endian == Endian::Little
}

pub fn decode(bytes: &[u8], dialect: &Dialect) -> f64 {
    let mut wide = [0; 8];
    wide[..bytes.len()].copy_from_slice(bytes);
    if is_reversed(dialect) {
        wide[..bytes.len()].reverse();
    }
    let bits = u64::from_be_bytes(wide);
    match dialect.floats {
        Floats::Ieee if bytes.len() == 4 => f32::from_bits((bits >> 32) as u32).into(),
        Floats::Ieee => f64::from_bits(bits),
        Floats::Ibm => {
            let exponent = i32::from(wide[0] & 0x7F) - 64;
            let magnitude = (bits << 8 >> 8) as f64 * 2f64.powi(4 * exponent - 56);
            if wide[0] < 0x80 { magnitude } else { -magnitude }
        }
    }
}

/// Stores the nearest float, provided that it still shows every digit of `value`.
pub fn encode(value: f64, dialect: &Dialect, out: &mut [u8]) -> Result<(), String> {
    let bits = match dialect.floats {
        Floats::Ieee if out.len() == 4 => u64::from((value as f32).to_bits()) << 32,
        Floats::Ieee => value.to_bits(),
        Floats::Ibm => hexadecimal(value, 8 * (out.len() as i32 - 1))
            .ok_or_else(|| format!("expected a number in the range of IBM's floats, found {value:e}"))?,
    };
    out.copy_from_slice(&bits.to_be_bytes()[..out.len()]);
    if is_reversed(dialect) {
        out.reverse();
    }
    let stored = decode(out, dialect);
    let shows_every_digit = || {
        let shortest = format!("{value:e}");
        let digits = shortest.split('e').next().and_then(|digits| digits.parse::<Decimal>().ok());
        digits.is_some_and(|digits| format!("{stored:.*e}", usize::from(digits.scale())) == shortest)
    };
    match stored == value || value.is_nan() || shows_every_digit() {
        true => Ok(()),
        false => Err(format!("expected a number that a float of {} bytes can hold, found {value}", out.len())),
    }
}

fn hexadecimal(value: f64, fraction_bits: i32) -> Option<u64> {
    if value == 0.0 {
        return Some(0);
    }
    let mut exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).div_euclid(4) + 1;
    if !(-64..64).contains(&exponent) {
        return None;
    }
    let mut fraction = (value.abs() * 2f64.powi(fraction_bits - 4 * exponent)).round() as u64;
    if fraction >> fraction_bits > 0 {
        (fraction, exponent) = (fraction >> 4, exponent + 1);
    }
    let head = u64::from(value < 0.0) << 7 | (exponent + 64) as u64;
    (exponent < 64).then_some(head << 56 | fraction << (56 - fraction_bits))
}
