//! Zoned, packed and binary numbers.

use dayend_record::{Decimal, MAX_DIGITS, Type, Value};

use super::{CodePage, Dialect};
use crate::{Endian, Signs};

const PLUS_LETTERS: &[u8; 10] = b"{ABCDEFGHI";
const MINUS_LETTERS: &[u8; 10] = b"}JKLMNOPQR";

/// The two digits of a packed byte as a number, or 255.
const PAIRS: [u8; 256] = {
    let mut pairs = [u8::MAX; 256];
    let mut pair = 0;
    while pair < 100 {
        pairs[pair / 10 * 16 + pair % 10] = pair as u8;
        pair += 1;
    }
    pairs
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    Zoned {
        leading: bool,
        separate: bool,
    },
    Packed,
    PackedDigits,
    /// `whole_range` where COBOL itself lets the value go past the picture.
    Binary {
        native: bool,
        whole_range: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Number {
    pub storage: Storage,
    pub digits: u8,
    /// Negative where P stands after the digits.
    pub scale: i8,
    pub signed: bool,
    pub blank_when_zero: bool,
    is_integer: bool,
    /// Whether the 64-bit path applies.
    is_short: bool,
    /// The digits that a value can have: the picture's, or all that a binary item has room for.
    room: u8,
}

impl Number {
    pub fn new(storage: Storage, size: usize, digits: u8, scale: i8, signed: bool, blank_when_zero: bool) -> Number {
        let (mut room, mut is_integer) = (digits, scale <= 0 && i16::from(digits) - i16::from(scale) <= 18);
        if let Storage::Binary { whole_range, .. } = storage {
            room = ((u128::MAX >> (128 - 8 * size + usize::from(signed))).ilog10() as u8 + 1).min(MAX_DIGITS);
            is_integer &= !(whole_range && size == 8 && !signed);
        }
        let is_usual = matches!(
            storage,
            Storage::Zoned { leading: false, separate: false }
                | Storage::Packed
                | Storage::Binary { native: false, .. }
        );
        let is_short = is_usual && digits <= 18 && scale >= 0;
        Number { storage, digits, scale, signed, blank_when_zero, is_integer, is_short, room }
    }

    pub fn ty(&self) -> Type {
        let (room, scale) = (u32::from(self.room), u32::from(self.scale.unsigned_abs()));
        match self.scale {
            _ if self.is_integer => Type::Integer,
            ..0 => Type::decimal((room + scale).min(MAX_DIGITS.into()), 0),
            _ => Type::decimal(room.max(scale), scale),
        }
    }

    #[inline(always)]
    pub fn decode_quickly(&self, bytes: &[u8], page: &CodePage, slot: &mut Value) -> bool {
        match self.short_units(bytes, page) {
            Some(units) if self.is_integer => {
                *slot = Value::Integer(units);
                true
            }
            Some(units) => {
                Decimal::new(units.into(), self.scale as u8).map(|decimal| *slot = Value::Decimal(decimal)).is_some()
            }
            None => false,
        }
    }

    /// Everyday numbers, in 64 bits. `None` leaves the verdict to [`decode`](Self::decode).
    #[inline(always)]
    fn short_units(&self, bytes: &[u8], page: &CodePage) -> Option<i64> {
        let (&last, rest) = bytes.split_last().filter(|_| self.is_short)?;
        let (magnitude, negative) = match self.storage {
            Storage::Zoned { .. } => {
                let (digit, negative) = unpunch(last, page)?;
                let (tens, rest) = match rest.split_first_chunk() {
                    Some((&eight, rest)) => (eight_digits(eight, page.zero)?, rest),
                    None => (0, rest),
                };
                (fold_short(tens, rest, 10, |byte| byte ^ page.zero)? * 10 + u64::from(digit), negative)
            }
            Storage::Packed => {
                let tens = fold_short(0, rest, 100, |byte| PAIRS[usize::from(byte)])?;
                let is_valid = last < 0xA0 && last & 0xF > 9 && (self.digits % 2 == 1 || bytes[0] < 0x10);
                is_valid.then(|| (tens * 10 + u64::from(last >> 4), matches!(last & 0xF, 0xB | 0xD)))?
            }
            _ => {
                let units = match *bytes {
                    [a, b] => i16::from_be_bytes([a, b]).into(),
                    [a, b, c, d] => i32::from_be_bytes([a, b, c, d]).into(),
                    _ => i64::from_be_bytes(bytes.try_into().ok()?),
                };
                return (self.signed || units >= 0).then_some(units);
            }
        };
        (self.signed || !negative).then_some(if negative { -(magnitude as i64) } else { magnitude as i64 })
    }

    pub fn decode(&self, bytes: &[u8], dialect: &Dialect) -> Option<Value<'static>> {
        let page = &dialect.page;
        let read = match self.storage {
            Storage::Zoned { leading, separate } => zoned(bytes, leading, separate, page),
            Storage::Packed => packed(bytes).filter(|_| self.digits % 2 == 1 || bytes[0] < 0x10),
            Storage::PackedDigits => fold(bytes, 100, |byte| PAIRS[usize::from(byte)])
                .filter(|_| self.digits.is_multiple_of(2) || bytes[0] < 0x10)
                .map(|magnitude| (magnitude, false)),
            Storage::Binary { native, .. } => {
                Some(binary(bytes, self.signed, native && dialect.native_endian == Endian::Little))
            }
        };
        match read {
            Some((magnitude, negative)) => self.value(magnitude, negative),
            None if self.blank_when_zero && bytes.iter().all(|&byte| byte == page.space) => self.value(0, false),
            None => page.is_blank(bytes).then_some(Value::Null),
        }
    }

    pub fn value(&self, magnitude: u128, negative: bool) -> Option<Value<'static>> {
        let mut units = i128::try_from(magnitude).ok()?;
        if self.scale < 0 {
            units = units.checked_mul(Decimal::power_of_ten(self.scale.unsigned_abs()))?;
        }
        if negative {
            units = (self.signed || units == 0).then_some(-units)?;
        }
        match self.is_integer {
            true => i64::try_from(units).ok().map(Value::Integer),
            false => Decimal::new(units, self.scale.max(0) as u8).map(Value::Decimal),
        }
    }

    /// The digits to store for a value, or why it does not fit in `size` bytes.
    pub fn units(&self, value: Decimal, size: usize) -> Result<i128, String> {
        let step = Decimal::power_of_ten(self.scale.min(0).unsigned_abs());
        let scale = self.scale.max(0) as u8;
        let units = value.rescale(scale).map(Decimal::units);
        if units.is_none() && value.scale() > scale || step > 1 && units.is_some_and(|units| units % step != 0) {
            return Err(match step {
                1 => format!("expected at most {scale} decimal places, found {value}"),
                _ => format!("expected a multiple of {step}, found {value}"),
            });
        }
        if value.units() < 0 && !self.signed {
            return Err(format!("expected a number with no sign, as the picture has none, found {value}"));
        }
        let (least, most) = match self.storage {
            Storage::Binary { whole_range: true, .. } if size < 16 => {
                let bound = 1i128 << (8 * size - usize::from(self.signed));
                (-bound, bound - 1)
            }
            _ => (1 - Decimal::power_of_ten(self.digits), Decimal::power_of_ten(self.digits) - 1),
        };
        let units = if step > 1 { units.map(|units| units / step) } else { units };
        units.filter(|units| (least..=most).contains(units)).ok_or_else(|| {
            let most = most.checked_mul(step).and_then(|most| Decimal::new(most, scale)).unwrap_or(value);
            format!("expected a number no further from zero than {most}, found {value}")
        })
    }

    pub fn encode(&self, value: Decimal, dialect: &Dialect, out: &mut [u8]) -> Result<(), String> {
        let units = self.units(value, out.len())?;
        let mut digits = Digits(units.unsigned_abs());
        let sign = match self.signed {
            true if units < 0 => 0xD,
            true => 0xC,
            false => 0xF,
        };
        match self.storage {
            Storage::Zoned { .. } if self.blank_when_zero && units == 0 => out.fill(dialect.page.space),
            Storage::Zoned { leading, separate } => {
                let at = if leading { 0 } else { out.len() - 1 };
                let places = out.iter_mut().enumerate().rev().filter(|(index, _)| !separate || *index != at);
                places.for_each(|(_, place)| *place = dialect.page.zero | digits.take());
                if separate {
                    dialect.page.encode(if units < 0 { "-" } else { "+" }, &mut out[at..=at])?;
                } else if self.signed {
                    out[at] = punch(out[at] & 0xF, units < 0, dialect);
                }
            }
            Storage::Packed | Storage::PackedDigits => {
                let mut sign = (self.storage == Storage::Packed).then_some(sign);
                for place in out.iter_mut().rev() {
                    *place = sign.take().unwrap_or_else(|| digits.take()) | digits.take() << 4;
                }
            }
            Storage::Binary { native, .. } => {
                out.copy_from_slice(&units.to_be_bytes()[16 - out.len()..]);
                if native && dialect.native_endian == Endian::Little {
                    out.reverse();
                }
            }
        }
        Ok(())
    }
}

/// A number's digits from the right, and then zeros.
pub struct Digits(pub u128);

impl Digits {
    #[inline]
    pub fn take(&mut self) -> u8 {
        let (rest, digit) = match u64::try_from(self.0) {
            Ok(small) => ((small / 10).into(), (small % 10) as u8),
            Err(_) => (self.0 / 10, (self.0 % 10) as u8),
        };
        self.0 = rest;
        digit
    }
}

/// Adds neighbouring digits, then pairs, then fours, all in one word.
#[inline(always)]
fn eight_digits(bytes: [u8; 8], zero: u8) -> Option<u64> {
    const EACH: u64 = u64::from_ne_bytes([1; 8]);
    let digits = u64::from_be_bytes(bytes) ^ (EACH * u64::from(zero));
    if (digits | digits.wrapping_add(EACH * 6)) & (EACH * 0xF0) != 0 {
        return None;
    }
    let pairs = ((digits >> 8) * 10 + digits) & 0x00FF_00FF_00FF_00FF;
    let fours = ((pairs >> 16) * 100 + pairs) & 0x0000_FFFF_0000_FFFF;
    Some((fours >> 32) * 10_000 + (fours & 0xFFFF))
}

#[inline(always)]
fn fold_short(start: u64, bytes: &[u8], base: u8, digit: impl Fn(u8) -> u8) -> Option<u64> {
    bytes.iter().try_fold(start, |sum, &byte| {
        let digit = digit(byte);
        (digit < base).then(|| sum * u64::from(base) + u64::from(digit))
    })
}

/// The number whose digits in `base` these bytes give. `None` if one is no digit.
fn fold(bytes: &[u8], base: u8, digit: impl Fn(u8) -> u8) -> Option<u128> {
    let most = if base == 10 { 18 } else { 9 };
    bytes.chunks(most).try_fold(0u128, |sum, chunk| {
        sum.checked_mul(u128::from(base).pow(chunk.len() as u32))?
            .checked_add(fold_short(0, chunk, base, &digit)?.into())
    })
}

fn zoned(bytes: &[u8], leading: bool, separate: bool, page: &CodePage) -> Option<(u128, bool)> {
    let (&sign, rest) = if leading { bytes.split_first()? } else { bytes.split_last()? };
    let magnitude = fold(rest, 10, |byte| byte ^ page.zero)?;
    if separate {
        let sign = page.character(sign).filter(|sign| matches!(sign, '+' | '-'))?;
        return Some((magnitude, sign == '-'));
    }
    let (digit, negative) = unpunch(sign, page)?;
    Some(match leading {
        true => (u128::from(digit) * Decimal::power_of_ten(rest.len() as u8).unsigned_abs() + magnitude, negative),
        false => (magnitude * 10 + u128::from(digit), negative),
    })
}

/// The digit in a byte that may carry a sign too, and whether that is minus.
#[inline(always)]
pub fn unpunch(byte: u8, page: &CodePage) -> Option<(u8, bool)> {
    if page.is_ebcdic() {
        return (byte >= 0xA0 && byte & 0xF < 10).then_some((byte & 0xF, matches!(byte >> 4, 0xB | 0xD)));
    }
    Some(match byte {
        b'0'..=b'9' | b'A'..=b'I' => (byte & 0xF, false),
        b'J'..=b'R' => (byte - b'I', true),
        b'p'..=b'y' => (byte & 0xF, true),
        b'{' | b'}' => (0, byte == b'}'),
        _ => return None,
    })
}

fn punch(digit: u8, negative: bool, dialect: &Dialect) -> u8 {
    match (dialect.page.is_ebcdic(), dialect.signs) {
        (true, _) => digit | if negative { 0xD0 } else { 0xC0 },
        (false, Signs::Ascii) => digit | if negative { b'p' } else { b'0' },
        (false, Signs::Ibm) => (if negative { MINUS_LETTERS } else { PLUS_LETTERS })[usize::from(digit)],
    }
}

fn packed(bytes: &[u8]) -> Option<(u128, bool)> {
    let (&last, rest) = bytes.split_last()?;
    let (digit, sign) = (last >> 4, last & 0xF);
    if digit > 9 || sign < 0xA {
        return None;
    }
    let magnitude = fold(rest, 100, |byte| PAIRS[usize::from(byte)])?.checked_mul(10)?;
    Some((magnitude.checked_add(digit.into())?, matches!(sign, 0xB | 0xD)))
}

fn binary(bytes: &[u8], signed: bool, little: bool) -> (u128, bool) {
    let push = |sum: u128, &byte: &u8| sum << 8 | u128::from(byte);
    let negative = signed && bytes[if little { bytes.len() - 1 } else { 0 }] >= 0x80;
    let start = if negative { u128::MAX } else { 0 };
    let bits = if little { bytes.iter().rfold(start, push) } else { bytes.iter().fold(start, push) };
    (if negative { bits.wrapping_neg() } else { bits }, negative)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_path_agrees_with_the_general_one() {
        let mut rng = fastrand::Rng::with_seed(1);
        for page in [CodePage::cp037(), CodePage::ascii()] {
            let dialect = Dialect { page, floats: Default::default(), native_endian: Endian::Big, signs: Signs::Ibm };
            for _ in 0..50_000 {
                let digits = rng.u8(1..=18);
                let (storage, size) = match rng.u8(..3) {
                    0 => (Storage::Zoned { leading: false, separate: false }, digits.into()),
                    1 => (Storage::Packed, usize::from(digits) / 2 + 1),
                    _ => (Storage::Binary { native: false, whole_range: rng.bool() }, 8),
                };
                let number = Number::new(storage, size, digits, rng.i8(0..2), rng.bool(), false);
                let mut bytes = vec![0; size];
                let value = Decimal::new(rng.i128(0..Decimal::power_of_ten(digits)), number.scale as u8).unwrap();
                number.encode(value, &dialect, &mut bytes).unwrap();
                let damaged = rng.bool();
                if damaged {
                    bytes[rng.usize(..size)] = rng.u8(..);
                }
                let mut quick = Value::Null;
                if number.decode_quickly(&bytes, &dialect.page, &mut quick) || !damaged {
                    assert_eq!(Some(quick), number.decode(&bytes, &dialect), "{number:?} {bytes:x?}");
                }
            }
        }
    }
}
