use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

/// The most digits a decimal holds, and the most of them that may follow the point.
pub const MAX_DIGITS: u8 = 38;

const POWERS_OF_TEN: [i128; MAX_DIGITS as usize + 1] = {
    let mut powers = [1; MAX_DIGITS as usize + 1];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// An exact decimal: `units / 10^scale`. It remembers its scale, so 1.50 prints as 1.50 and equals 1.5.
// Packed, because a 16-byte alignment would grow every `Value` by a third.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub struct Decimal {
    units: i128,
    scale: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalError {
    NotANumber,
    TooManyDigits,
}

impl Decimal {
    pub const ZERO: Decimal = Decimal { units: 0, scale: 0 };

    /// `None` past 38 digits.
    #[inline]
    pub fn new(units: i128, scale: u8) -> Option<Decimal> {
        let fits = scale <= MAX_DIGITS && units.unsigned_abs() < Decimal::power_of_ten(MAX_DIGITS).unsigned_abs();
        fits.then_some(Decimal { units, scale })
    }

    /// Panics past [`MAX_DIGITS`].
    #[inline]
    pub const fn power_of_ten(exponent: u8) -> i128 {
        POWERS_OF_TEN[exponent as usize]
    }

    #[inline]
    pub fn units(self) -> i128 {
        self.units
    }

    #[inline]
    pub fn scale(self) -> u8 {
        self.scale
    }

    /// How many digits `units` has; 0 for zero.
    #[inline]
    pub fn digits(self) -> u8 {
        self.units().unsigned_abs().checked_ilog10().map_or(0, |log| log as u8 + 1)
    }

    /// The same number at another scale, or `None` if a digit would be lost or there would be too many.
    #[inline]
    pub fn rescale(self, scale: u8) -> Option<Decimal> {
        match scale.cmp(&self.scale) {
            Ordering::Equal => Some(self),
            Ordering::Greater => {
                let factor = POWERS_OF_TEN.get(usize::from(scale - self.scale))?;
                Decimal::new(self.units().checked_mul(*factor)?, scale)
            }
            Ordering::Less => {
                let divisor = Decimal::power_of_ten(self.scale - scale);
                (self.units() % divisor == 0).then(|| Decimal { units: self.units() / divisor, scale })
            }
        }
    }

    /// The same number without trailing zeros after the point.
    #[inline]
    pub fn normalize(self) -> Decimal {
        let (mut units, mut scale) = (self.units(), self.scale);
        while scale > 0 && units % 10 == 0 {
            units /= 10;
            scale -= 1;
        }
        Decimal { units, scale }
    }

    #[inline]
    pub fn checked_add(self, other: Decimal) -> Option<Decimal> {
        let scale = self.scale.max(other.scale);
        Decimal::new(self.rescale(scale)?.units().checked_add(other.rescale(scale)?.units())?, scale)
    }

    /// The number, if it is whole and fits.
    #[inline]
    pub fn to_i64(self) -> Option<i64> {
        i64::try_from(self.rescale(0)?.units()).ok()
    }

    /// The nearest float.
    #[inline]
    pub fn to_f64(self) -> f64 {
        // One division is correctly rounded while both operands are exact floats.
        if self.units().unsigned_abs() < 1 << 53 && self.scale <= 22 {
            return self.units() as i64 as f64 / Decimal::power_of_ten(self.scale) as f64;
        }
        self.to_string().parse().expect("a decimal's text is a float's text")
    }

    /// The shortest decimal that reads back as this float.
    pub fn from_f64(float: f64) -> Option<Decimal> {
        format!("{float:e}").parse().ok()
    }

    /// Reads `-12.50`, `+.5`, `7.` or `1.2e3`. No spaces and no grouping.
    #[inline]
    pub fn parse(text: &[u8]) -> Result<Decimal, DecimalError> {
        let (negative, digits) = match text {
            [b'-', rest @ ..] => (true, rest),
            [b'+', rest @ ..] => (false, rest),
            _ => (false, text),
        };
        let magnitude = match parse_short(digits) {
            Some(short) => short,
            None => parse_long(digits)?,
        };
        Ok(if negative { -magnitude } else { magnitude })
    }

    /// Appends the plain spelling, with exactly `scale` digits after the point.
    #[inline]
    pub fn write(self, out: &mut Vec<u8>) {
        let mut buffer = itoa::Buffer::new();
        let magnitude = self.units().unsigned_abs();
        let digits = match u64::try_from(magnitude) {
            Ok(small) => buffer.format(small),
            Err(_) => buffer.format(magnitude),
        }
        .as_bytes();
        if self.units() < 0 {
            out.push(b'-');
        }
        let scale = usize::from(self.scale);
        let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
        out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
        if scale > 0 {
            out.push(b'.');
            out.resize(out.len() + scale - fraction.len(), b'0');
            out.extend_from_slice(fraction);
        }
    }
}

/// The common case, in 64-bit arithmetic. `None` leaves the verdict to [`parse_long`].
#[inline]
fn parse_short(text: &[u8]) -> Option<Decimal> {
    if text.len() > 19 {
        return None;
    }
    let (mut units, mut point) = (0u64, None);
    for (index, &byte) in text.iter().enumerate() {
        match byte {
            b'0'..=b'9' => units = units * 10 + u64::from(byte - b'0'),
            b'.' if point.is_none() => point = Some(index),
            _ => return None,
        }
    }
    let scale = point.map_or(0, |index| text.len() - index - 1);
    (text.len() > usize::from(point.is_some())).then_some(Decimal { units: units.into(), scale: scale as u8 })
}

fn parse_long(text: &[u8]) -> Result<Decimal, DecimalError> {
    let (mantissa, exponent) = match text.iter().position(|byte| matches!(byte, b'e' | b'E')) {
        Some(at) => {
            let exponent = str::from_utf8(&text[at + 1..]).ok().and_then(|text| text.parse::<i32>().ok());
            (&text[..at], exponent.ok_or(DecimalError::NotANumber)?)
        }
        None => (text, 0),
    };
    let (whole, mut fraction) = match mantissa.iter().position(|&byte| byte == b'.') {
        Some(at) => (&mantissa[..at], &mantissa[at + 1..]),
        None => (mantissa, &[][..]),
    };
    if whole.len() + fraction.len() == 0 || !whole.iter().chain(fraction).all(u8::is_ascii_digit) {
        return Err(DecimalError::NotANumber);
    }
    // Zeros at the end carry no value, so they give way when there is no room for them.
    let whole_digits = whole.iter().skip_while(|&&digit| digit == b'0').count();
    while let [kept @ .., b'0'] = fraction
        && whole_digits + fraction.len() > usize::from(MAX_DIGITS)
    {
        fraction = kept;
    }
    let units = whole
        .iter()
        .chain(fraction)
        .try_fold(0i128, |units, digit| units.checked_mul(10)?.checked_add(i128::from(digit - b'0')));
    let scale = fraction.len() as i64 - i64::from(exponent);
    let exact = units.and_then(|units| match usize::try_from(-scale) {
        Ok(zeros) => Decimal::new(units.checked_mul(*POWERS_OF_TEN.get(zeros)?)?, 0),
        Err(_) => Decimal::new(units, u8::try_from(scale).ok()?),
    });
    exact.ok_or(DecimalError::TooManyDigits)
}

impl From<i64> for Decimal {
    #[inline]
    fn from(integer: i64) -> Decimal {
        Decimal { units: integer.into(), scale: 0 }
    }
}

impl std::ops::Neg for Decimal {
    type Output = Decimal;

    #[inline]
    fn neg(self) -> Decimal {
        Decimal { units: -self.units(), scale: self.scale }
    }
}

impl Ord for Decimal {
    #[inline]
    fn cmp(&self, other: &Decimal) -> Ordering {
        let scale = self.scale.max(other.scale);
        match (self.rescale(scale), other.rescale(scale)) {
            (Some(left), Some(right)) => left.units().cmp(&right.units()),
            // The side that overflows on the way up is the one further from zero.
            (None, _) => self.units().cmp(&0),
            (_, None) => 0.cmp(&other.units()),
        }
    }
}

impl PartialOrd for Decimal {
    #[inline]
    fn partial_cmp(&self, other: &Decimal) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Decimal {
    #[inline]
    fn eq(&self, other: &Decimal) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Decimal {}

impl FromStr for Decimal {
    type Err = DecimalError;

    fn from_str(text: &str) -> Result<Decimal, DecimalError> {
        Decimal::parse(text.as_bytes())
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::with_capacity(42);
        self.write(&mut text);
        f.pad(&String::from_utf8_lossy(&text))
    }
}

impl fmt::Debug for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_parser_agrees_with_the_long_one() {
        let alphabet = b"0019.";
        for seed in 0..5usize.pow(7) {
            let text: Vec<u8> = (0..seed % 8).map(|place| alphabet[seed / 5usize.pow(place as u32) % 5]).collect();
            let exact = |decimal: Decimal| (decimal.units(), decimal.scale());
            assert_eq!(parse_short(&text).map(exact), parse_long(&text).ok().map(exact), "{text:?}");
        }
    }
}
