//! Keys as bytes that compare as their values do. No key is the start of another, so several can be put in a row, and
//! one is reversed by inverting its bits.

use dayend_port::{RecordForm, TextBytes};
use dayend_record::{Decimal, Type, Value};

use crate::{Collation, Key};

/// A value's first byte is never one of these, whichever way it is sorted.
const NULL_FIRST: u8 = 0;
const NULL_LAST: u8 = u8::MAX;
const PRESENT: u8 = 0x80;

pub struct KeyWriter {
    text_bytes: Option<TextBytes>,
    /// The byte of a space, where text compares as if it were followed by any number of them.
    space: Option<u8>,
    scratch: Vec<u8>,
}

/// How one field is written.
#[derive(Clone, Copy)]
pub struct KeyForm {
    descending: bool,
    null: u8,
    /// Whether every number has the same scale, so that its units are enough.
    has_one_scale: bool,
}

impl KeyForm {
    /// `types` are those that the field has in each record type.
    pub fn new<'t>(key: &Key, types: impl Iterator<Item = &'t Type>) -> KeyForm {
        let scale = |ty: &Type| match ty {
            Type::Integer => Some(0),
            Type::Decimal(size) => size.map(|size| size.scale),
            _ => None,
        };
        let scales: Vec<Option<u8>> = types.map(scale).collect();
        KeyForm {
            descending: key.descending,
            null: if key.nulls_first { NULL_FIRST } else { NULL_LAST },
            has_one_scale: scales.iter().all(|scale| scale.is_some() && *scale == scales[0]),
        }
    }
}

impl KeyWriter {
    pub fn new(collation: Collation, form: &RecordForm) -> KeyWriter {
        let text_bytes = match collation {
            Collation::Unicode => None,
            Collation::Ebcdic if !form.is_ebcdic => Some(dayend_copybook::ebcdic_bytes()),
            Collation::Source | Collation::Ebcdic => form.text_bytes.clone(),
        };
        let mut space = Vec::new();
        text_bytes.iter().for_each(|append| append(" ", &mut space));
        let pads = form.pads_text || collation == Collation::Ebcdic;
        KeyWriter { text_bytes, space: pads.then(|| space.first().copied().unwrap_or(b' ')), scratch: Vec::new() }
    }

    /// `padded` is the text with its padding, if the format gives that.
    #[inline]
    pub fn write(&mut self, form: KeyForm, value: &Value, padded: &Value, out: &mut Vec<u8>) {
        let start = out.len();
        match *value {
            Value::Null | Value::Json(_) | Value::Group(_) | Value::List(_) => return out.push(form.null),
            Value::Text(text) => match *padded {
                Value::Bytes(unicode) => write_padded(unicode, b' ', out),
                Value::Text(whole) => self.write_text(whole, out),
                _ => self.write_text(text, out),
            },
            Value::Integer(integer) if form.has_one_scale => write_integer(integer.into(), out),
            Value::Decimal(decimal) if form.has_one_scale => write_integer(decimal.units(), out),
            Value::Integer(integer) => write_decimal(integer.into(), out),
            Value::Decimal(decimal) => write_decimal(decimal, out),
            Value::Float(float) => {
                // As in PostgreSQL, the two zeros are equal and NaN is above everything.
                let bits = if float.is_nan() { i64::MAX } else { (float + 0.0).to_bits().cast_signed() };
                write_integer(if bits < 0 { bits ^ i64::MAX } else { bits }.into(), out);
            }
            Value::Boolean(boolean) => write_integer(boolean.into(), out),
            Value::Date(date) => write_integer(day(date.year(), date.month(), date.day()), out),
            Value::Time(at) => write_time([at.hour(), at.minute(), at.second()], at.subsec_nanosecond(), out),
            Value::Timestamp(at) | Value::Timestamptz(at) => {
                write_integer(day(at.year(), at.month(), at.day()), out);
                write_time([at.hour(), at.minute(), at.second()], at.subsec_nanosecond(), out);
            }
            Value::Bytes(bytes) => write_bytes(bytes, out),
        }
        if form.descending {
            out[start..].iter_mut().for_each(|byte| *byte = !*byte);
        }
    }

    #[inline]
    fn write_text(&mut self, text: &str, out: &mut Vec<u8>) {
        let bytes = match &self.text_bytes {
            None => text.as_bytes(),
            Some(append) => {
                self.scratch.clear();
                append(text, &mut self.scratch);
                &self.scratch
            }
        };
        match self.space {
            Some(space) => write_padded(bytes, space, out),
            None => write_bytes(bytes, out),
        }
    }
}

fn day(year: i16, month: i8, day: i8) -> i128 {
    (i32::from(year) * 512 + i32::from(month) * 32 + i32::from(day)).into()
}

fn write_time(clock: [i8; 3], nanoseconds: i32, out: &mut Vec<u8>) {
    write_integer(clock.into_iter().fold(0, |sum, part| sum * 60 + i32::from(part)).into(), out);
    write_integer(nanoseconds.into(), out);
}

/// A byte that gives the sign and the length, and then as few bytes as the number takes.
#[inline]
fn write_integer(integer: i128, out: &mut Vec<u8>) {
    let magnitude = if integer < 0 { !integer } else { integer };
    let length = 16 - magnitude.leading_zeros() / 8;
    out.push(if integer < 0 { PRESENT - 1 - length as u8 } else { PRESENT + length as u8 });
    // A copy of a fixed size is much the quicker.
    let end = out.len() + length as usize;
    out.extend_from_slice(&integer.unbounded_shl(128 - 8 * length).to_be_bytes());
    out.truncate(end);
}

/// The whole number at or below it, and then the pairs of digits in what is left, each plus one, and a zero.
#[inline]
fn write_decimal(decimal: Decimal, out: &mut Vec<u8>) {
    macro_rules! write_as {
        ($units:expr, $integer:ty) => {{
            let one = Decimal::power_of_ten(decimal.scale()) as $integer;
            write_integer($units.div_euclid(one).into(), out);
            let mut fraction = $units.rem_euclid(one) * if decimal.scale() % 2 == 1 { 10 } else { 1 };
            let start = out.len();
            for _ in 0..decimal.scale().div_ceil(2) {
                if fraction % 100 != 0 || out.len() > start {
                    out.push((fraction % 100) as u8 + 1);
                }
                fraction /= 100;
            }
            out[start..].reverse();
            out.push(0);
        }};
    }
    match i64::try_from(decimal.units()) {
        Ok(units) if decimal.scale() <= 18 => write_as!(units, i64),
        _ => write_as!(decimal.units(), i128),
    }
}

/// A zero ends it, so 0 and 1 inside it take two bytes each.
#[inline]
fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    out.push(PRESENT);
    if bytes.iter().all(|&byte| byte > 1) {
        out.extend_from_slice(bytes);
    } else {
        bytes.iter().for_each(|&byte| if byte > 1 { out.push(byte) } else { out.extend([1, byte + 1]) });
    }
    out.push(0);
}

/// Each space says whether the next other byte is below a space or above it, or whether there are only spaces from
/// here.
fn write_padded(bytes: &[u8], space: u8, out: &mut Vec<u8>) {
    const BELOW: u8 = 0;
    const END: u8 = 1;
    const ABOVE: u8 = 2;
    out.push(PRESENT);
    let mut spaces = 0;
    for &byte in bytes {
        if byte == space {
            spaces += 1;
            continue;
        }
        (0..std::mem::take(&mut spaces)).for_each(|_| out.extend([space, if byte < space { BELOW } else { ABOVE }]));
        out.push(byte);
    }
    out.extend([space, END]);
}
