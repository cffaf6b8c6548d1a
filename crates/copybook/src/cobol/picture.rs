//! What a PICTURE and a USAGE make of an item's bytes.

use dayend_port::MAX_RECORD_BYTES;
use dayend_record::MAX_DIGITS;

use super::entry::{Entry, SignClause, Usage};
use crate::codec::{Edited, Kind, Number, Scalar, Storage};

const MOST_EDITED_SYMBOLS: usize = 128;

/// A picture as runs of one symbol. CR and DB are the runs of their letters.
struct Picture(Vec<(char, usize)>);

impl Picture {
    fn parse(text: &str) -> Result<Picture, String> {
        let mut runs = Vec::new();
        let mut rest = text;
        while let Some(symbol) = rest.chars().next() {
            rest = &rest[symbol.len_utf8()..];
            let is_pair = match symbol {
                'C' => rest == "R",
                'D' => rest == "B",
                'R' => text.ends_with("CR") && rest.is_empty(),
                _ => false,
            };
            if matches!(symbol, 'G' | 'U') {
                return Err(format!("the symbol {symbol} (double-byte or UTF-8 text) is not supported"));
            }
            if !is_pair && !"AXN9SVPZ*+-$£€¥.,/B0E".contains(symbol) {
                return Err(format!("{symbol:?} is not a picture symbol"));
            }
            let mut count = 1;
            if let Some(inside) = rest.strip_prefix('(') {
                let (digits, after) = inside.split_once(')').ok_or("a bracket is not closed")?;
                let counted = digits.parse().ok().filter(|count| (1..=MAX_RECORD_BYTES).contains(count));
                count = counted.ok_or(format!("the count in brackets must be from 1 to {MAX_RECORD_BYTES}"))?;
                rest = after;
            }
            runs.push((symbol, count));
        }
        Ok(Picture(runs))
    }

    fn count(&self, symbols: &str) -> usize {
        self.0.iter().filter(|(symbol, _)| symbols.contains(*symbol)).map(|(_, count)| count).sum()
    }

    fn length(&self) -> usize {
        self.0.iter().map(|(_, count)| count).sum()
    }

    fn only(&self, symbols: &str) -> bool {
        self.count(symbols) == self.length()
    }

    fn symbols(&self) -> Option<String> {
        let symbols = self.0.iter().flat_map(|&(symbol, count)| std::iter::repeat_n(symbol, count));
        (self.length() <= MOST_EDITED_SYMBOLS).then(|| symbols.collect())
    }

    /// The digits, and how many places the point stands to the left of the last.
    fn digits_and_scale(&self) -> Result<(u8, i8), String> {
        let digits = self.count("9");
        let symbols = self.symbols().filter(|_| digits > 0 && self.count("9P") <= usize::from(MAX_DIGITS));
        let symbols = symbols.ok_or(format!("a number has from 1 to {MAX_DIGITS} digits"))?;
        let mut shape: Vec<char> = symbols.strip_prefix('S').unwrap_or(&symbols).chars().collect();
        shape.dedup_by(|a, b| a == b && *a != 'V');
        let scale = match String::from_iter(shape).as_str() {
            "9" | "9V" => 0,
            "9V9" | "V9" => symbols.chars().rev().take_while(|&symbol| symbol == '9').count() as i8,
            "P9" | "VP9" => self.count("9P") as i8,
            "9P" | "9PV" => -(self.count("P") as i8),
            _ => return Err("S comes first, V once, and P at one end of the digits".into()),
        };
        Ok((digits as u8, scale))
    }
}

/// `usage` and `sign` are the entry's own, or else its group's.
pub fn scalar(entry: &Entry, usage: Option<Usage>, sign: Option<SignClause>) -> Result<Scalar, String> {
    let picture = match (&entry.picture, usage) {
        (None, Some(Usage::Float(size))) => return Ok(Scalar { size, kind: Kind::Float }),
        (None, Some(Usage::Address(size))) => return Ok(Scalar { size, kind: Kind::Bytes }),
        (None, _) => return Err("it has neither a picture nor items under it".into()),
        (Some(_), Some(Usage::Float(_) | Usage::Address(_))) => return Err("this usage takes no picture".into()),
        (Some(picture), _) => Picture::parse(picture)?,
    };
    let is_display = matches!(usage, None | Some(Usage::Display));
    let is_plain_number = picture.only("S9VP");
    if entry.sign.is_some() && !(is_display && is_plain_number) {
        return Err("SIGN belongs to a DISPLAY number with no editing".into());
    }
    if picture.count("N") > 0 || usage == Some(Usage::National) {
        if !picture.only("NB0/") || !matches!(usage, None | Some(Usage::National)) {
            return Err("of national items, only PIC N is supported".into());
        }
        return Ok(Scalar { size: 2 * picture.length(), kind: Kind::National { justified: entry.justified } });
    }
    if is_plain_number {
        return number(&picture, entry, usage.unwrap_or(Usage::Display), sign);
    }
    if picture.only("X") && picture.length() <= 8 && matches!(usage, Some(Usage::Compact | Usage::Native)) {
        let storage = Storage::Binary { native: usage == Some(Usage::Native), whole_range: true };
        let digits = (u64::MAX >> (64 - 8 * picture.length())).ilog10() as u8 + 1;
        let number = Number::new(storage, picture.length(), digits, 0, false, false);
        return Ok(Scalar { size: picture.length(), kind: Kind::Number(number) });
    }
    if !is_display {
        return Err("this usage needs a picture of S, 9, V and P only".into());
    }
    let size = picture.length() - picture.count("SVP");
    let edited = picture.symbols().and_then(|symbols| Edited::new(&symbols, entry.blank_when_zero));
    let kind = match edited {
        Some(edited) => Kind::Edited(Box::new(edited)),
        None if picture.count("S") > 0 || picture.count("AX") > 0 && picture.count("VP") > 0 => {
            return Err("S, V and P belong in numbers".into());
        }
        None => Kind::Text { justified: entry.justified, edited: !picture.only("AX9") },
    };
    Ok(Scalar { size, kind })
}

fn number(picture: &Picture, entry: &Entry, usage: Usage, sign: Option<SignClause>) -> Result<Scalar, String> {
    let (digits, scale) = picture.digits_and_scale()?;
    // A group's SIGN clause passes over its unsigned items.
    let signed = picture.count("S") > 0 || entry.sign.is_some();
    let SignClause { leading, separate } = sign.filter(|_| signed).unwrap_or_default();
    let length = usize::from(digits);
    let fewest_bytes =
        |signed: bool| (10u128.pow(digits.into()).ilog2() as usize + 1 + usize::from(signed)).div_ceil(8);
    let (storage, size) = match usage {
        Usage::Packed => (Storage::Packed, length / 2 + 1),
        Usage::PackedDigits if signed => return Err("COMP-6 has no sign".into()),
        Usage::PackedDigits => (Storage::PackedDigits, length.div_ceil(2)),
        Usage::Compact => (Storage::Binary { native: false, whole_range: true }, fewest_bytes(signed)),
        Usage::Binary | Usage::Native => {
            let size = match digits {
                1..=4 => 2,
                5..=9 => 4,
                10..=18 => 8,
                _ => fewest_bytes(true),
            };
            (Storage::Binary { native: usage == Usage::Native, whole_range: usage == Usage::Native }, size)
        }
        _ => (Storage::Zoned { leading, separate }, length + usize::from(separate)),
    };
    Ok(Scalar { size, kind: Kind::Number(Number::new(storage, size, digits, scale, signed, entry.blank_when_zero)) })
}
