//! `to_char` of a number, with masks such as `FM999,990.00`.

use dayend_record::{Decimal, MAX_DIGITS, Value};

use super::date_mask::refused;
use super::{Overload, prepared};
use crate::checked::Checked;
use crate::decimal::{Rounding, round};
use crate::kind::Kind::{self, Text};
use crate::node::{Function, function};
use crate::spell::written;

pub const TABLE: &[Overload] = &[prepared("to_char", &[Kind::Decimal, Text], Text, &[1], to_char)];

#[derive(Clone, Copy, PartialEq)]
enum Sign {
    /// A minus or a space, next to the first digit.
    Plain,
    Leading,
    Trailing,
    TrailingMinus,
    Brackets,
}

struct Mask {
    is_padded: bool,
    sign: Sign,
    prefix: String,
    /// Of `9`, `0` and commas.
    whole: Vec<u8>,
    whole_digits: u8,
    places: u8,
    /// How many of the places stay when padding is off, even if they are zeros.
    kept_places: u8,
    suffix: String,
}

fn parse(mask: &str) -> Option<Mask> {
    let upper = mask.to_ascii_uppercase();
    let (is_padded, rest) = upper.strip_prefix("FM").map_or((true, &*upper), |rest| (false, rest));
    let is_decoration = |c: char| !c.is_ascii_alphanumeric() && !".,\"\\".contains(c);
    let body = rest.trim_start_matches(is_decoration);
    let (prefix, trimmed) = (&rest[..rest.len() - body.len()], body.trim_end_matches(is_decoration));
    let signs = [
        (Sign::Leading, trimmed.strip_prefix('S')),
        (Sign::Trailing, trimmed.strip_suffix('S')),
        (Sign::TrailingMinus, trimmed.strip_suffix("MI")),
        (Sign::Brackets, trimmed.strip_suffix("PR")),
    ];
    let (sign, digits) =
        signs.into_iter().find_map(|(sign, rest)| Some((sign, rest?))).unwrap_or((Sign::Plain, trimmed));
    let digits = digits.replace('G', ",").replace('D', ".");
    let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
    let are_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| matches!(byte, b'0' | b'9'));
    let count = |count: usize| u8::try_from(count).ok().filter(|&count| count <= MAX_DIGITS);
    (whole.split(',').all(are_digits) && (are_digits(fraction) || !digits.contains('.'))).then_some(Mask {
        is_padded,
        sign,
        prefix: prefix.to_string(),
        whole: whole.into(),
        whole_digits: count(whole.matches(['0', '9']).count())?,
        places: count(fraction.len())?,
        kept_places: count(fraction.trim_end_matches('9').len())?,
        suffix: body[trimmed.len()..].to_string(),
    })
}

fn to_char(settings: &[&str]) -> Result<Function, String> {
    let text = settings[0].to_string();
    let mask = parse(&text).ok_or_else(|| {
        refused(&text, "expected 9s and 0s with commas and a point, as in FM9,990.00, and S, MI or PR for the sign")
    })?;
    Ok(function(move |v, context| {
        let number = round(v[0].decimal(), mask.places.into(), Rounding::HalfAway)?;
        if number.scale() != mask.places || number.digits() > mask.whole_digits + mask.places {
            return Err(format!("{} does not fit the mask {text}", v[0]));
        }
        Ok(Value::Text(written(context.arena, |out| mask.write(number, out))))
    }))
}

impl Mask {
    fn write(&self, number: Decimal, out: &mut Vec<u8>) {
        let blank = if self.is_padded { " " } else { "" };
        let (before, after) = match (self.sign, number.units() < 0) {
            (Sign::Plain | Sign::Leading, true) => ("-", ""),
            (Sign::Plain, false) => (blank, ""),
            (Sign::Leading, false) => ("+", ""),
            (Sign::Trailing | Sign::TrailingMinus, true) => ("", "-"),
            (Sign::Trailing, false) => ("", "+"),
            (Sign::TrailingMinus, false) => ("", blank),
            (Sign::Brackets, true) => ("<", ">"),
            (Sign::Brackets, false) => (blank, blank),
        };
        let magnitude = number.units().abs();
        let digit = |place: u8| {
            b'0' + if place < number.digits() { (magnitude / Decimal::power_of_ten(place) % 10) as u8 } else { 0 }
        };
        let shown_places = if self.is_padded { self.places } else { number.normalize().scale().max(self.kept_places) };
        out.extend_from_slice(self.prefix.as_bytes());
        let (mut place, mut has_begun) = (self.whole_digits + self.places, false);
        for &code in &self.whole {
            place -= u8::from(code != b',');
            // A zero before the point is left out, unless nothing else would be shown.
            let is_due = code == b'0' || digit(place) != b'0' || place == self.places && shown_places == 0;
            if !has_begun && code != b',' && is_due {
                out.extend_from_slice(before.as_bytes());
                has_begun = true;
            }
            match code {
                _ if !has_begun => out.extend_from_slice(blank.as_bytes()),
                b',' => out.push(code),
                _ => out.push(digit(place)),
            }
        }
        out.extend_from_slice(if has_begun { "" } else { before }.as_bytes());
        out.extend_from_slice(if self.places > 0 { b"." } else { b"" });
        out.extend((1..=shown_places).map(|nth| digit(self.places - nth)));
        out.extend_from_slice(after.as_bytes());
        out.extend_from_slice(self.suffix.as_bytes());
    }
}
