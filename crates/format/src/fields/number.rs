//! Numbers as people spell them: grouped, with either decimal mark, in brackets, or with a currency sign.

use dayend_record::quote;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("enum" = ["point", "comma", "dot", ".", ","]))]
pub enum DecimalMark {
    Point,
    Comma,
}

impl TryFrom<String> for DecimalMark {
    type Error = String;

    fn try_from(word: String) -> Result<DecimalMark, String> {
        match word.as_str() {
            "." | "point" | "dot" => Ok(DecimalMark::Point),
            "," | "comma" => Ok(DecimalMark::Comma),
            _ => Err(format!("expected `point` or `comma`, found {}", quote(&word))),
        }
    }
}

/// Up to 18 digits with an optional minus.
#[inline]
pub(super) fn plain_integer(text: &[u8]) -> Option<i64> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    if !(1..=18).contains(&digits.len()) {
        return None;
    }
    let magnitude = append_digits(0, digits)?;
    Some(if digits.len() < text.len() { -magnitude } else { magnitude })
}

/// The same, with an optional point between digits, as its units and its scale.
#[inline]
pub(super) fn plain_decimal(text: &[u8]) -> Option<(i64, u8)> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    if !(1..=18).contains(&digits.len()) {
        return None;
    }
    let (mut units, mut scale) = (0, 0);
    for (index, &byte) in digits.iter().enumerate() {
        if !byte.is_ascii_digit() {
            let fraction = &digits[index + 1..];
            if byte != b'.' || index == 0 || fraction.is_empty() {
                return None;
            }
            (units, scale) = (append_digits(units, fraction)?, fraction.len() as u8);
            break;
        }
        units = units * 10 + i64::from(byte - b'0');
    }
    Some((if digits.len() < text.len() { -units } else { units }, scale))
}

#[inline]
fn append_digits(start: i64, digits: &[u8]) -> Option<i64> {
    digits.iter().try_fold(start, |sum, digit| digit.is_ascii_digit().then(|| sum * 10 + i64::from(digit - b'0')))
}

/// What one number says about its column's decimal mark.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Evidence {
    /// It reads the same under both.
    None,
    Only(DecimalMark),
    /// It has this one mark, before three digits, and so two readings.
    Either(DecimalMark),
}

pub(super) struct Number<'t> {
    negative: bool,
    /// It is in brackets, or its minus follows it.
    has_late_sign: bool,
    has_plus: bool,
    pub currency: Option<&'t str>,
    /// Digits, marks and group separators.
    body: &'t str,
    /// With its `e`, or empty.
    exponent: &'t str,
    pub evidence: Evidence,
}

impl<'t> Number<'t> {
    /// `declared_currency` may stand beside the number, as may any currency sign.
    pub fn scan(text: &'t str, declared_currency: Option<&str>) -> Option<Number<'t>> {
        let start = text.find(|c: char| c.is_ascii_digit())?;
        let end = text.rfind(|c: char| c.is_ascii_digit())? + 1;
        let start = start - usize::from(text[..start].ends_with(['.', ',']));
        let end = end + usize::from(&text[end..] == ".");
        let (body, exponent) = text[start..end].split_at(text[start..end].find(['e', 'E']).unwrap_or(end - start));
        if !exponent.is_empty() && exponent[1..].parse::<i32>().is_err() {
            return None;
        }
        let mut number = Number {
            negative: false,
            has_late_sign: false,
            has_plus: false,
            currency: None,
            body,
            exponent,
            evidence: Evidence::None,
        };
        number.read_affixes(&text[..start], &text[end..], declared_currency)?;
        number.evidence = match (is_valid(body, DecimalMark::Point), is_valid(body, DecimalMark::Comma)) {
            (false, false) => return None,
            (true, false) => Evidence::Only(DecimalMark::Point),
            (false, true) => Evidence::Only(DecimalMark::Comma),
            _ if !body.contains(['.', ',']) => Evidence::None,
            _ => {
                let mark = if body.contains('.') { DecimalMark::Point } else { DecimalMark::Comma };
                if exponent.is_empty() { Evidence::Either(mark) } else { Evidence::Only(mark) }
            }
        };
        Some(number)
    }

    fn read_affixes(&mut self, before: &'t str, after: &'t str, declared_currency: Option<&str>) -> Option<()> {
        let is_sign = |c: char| matches!(c, '-' | '\u{2212}' | '\u{2013}' | '+' | '(' | ')');
        let mut signs = [' '; 2];
        for (affix, sign) in [before, after].into_iter().zip(&mut signs) {
            let mut found = affix.chars().filter(|&c| is_sign(c));
            *sign = found.next().unwrap_or(' ');
            let word = affix.trim_matches(|c: char| is_sign(c) || c.is_whitespace());
            let is_currency = is_currency_sign(word) || Some(word) == declared_currency;
            if found.next().is_some() || !word.is_empty() && (!is_currency || self.currency.replace(word).is_some()) {
                return None;
            }
        }
        self.has_late_sign = signs[1] != ' ';
        match signs {
            [' ', ' '] => {}
            ['+', ' '] | [' ', '+'] => self.has_plus = true,
            ['(', ')'] | ['-' | '\u{2212}' | '\u{2013}', ' '] | [' ', '-' | '\u{2212}'] => self.negative = true,
            _ => return None,
        }
        Some(())
    }

    /// Appends the plain spelling, taking `mark` as the decimal mark.
    pub fn write_plain(&self, mark: DecimalMark, out: &mut impl Extend<char>) {
        let (mark, _) = characters(mark);
        out.extend(self.negative.then_some('-'));
        out.extend(
            self.body.chars().filter_map(|c| if c == mark { Some('.') } else { c.is_ascii_digit().then_some(c) }),
        );
        out.extend(self.exponent.chars());
    }

    /// Whether it looks like a code: `007`, `+4930`, `12E3` or `1.`.
    pub fn could_be_a_code(&self) -> bool {
        let bare_exponent = !self.exponent.is_empty() && !self.exponent.contains(['+', '-']);
        self.has_plus
            || has_leading_zero(self.body.as_bytes())
            || self.body.ends_with('.')
            || bare_exponent && self.evidence == Evidence::None
    }

    /// Whether addresses, phone numbers or footnotes look like this too: `10.100.100.200`, `604 555 123`, `(1)` or
    /// `1-`.
    pub fn has_doubtful_form(&self) -> bool {
        self.has_late_sign || self.body.contains(char::is_whitespace) || self.body.matches('.').count() > 1
    }

    pub fn has_exponent(&self) -> bool {
        !self.exponent.is_empty()
    }

    /// Whether it is a long number as a spreadsheet shortens it, with zeros standing for the digits that it dropped.
    pub fn has_lost_digits(&self) -> bool {
        let Some(power) = self.exponent.get(1..).and_then(|power| power.parse::<usize>().ok()) else { return false };
        let places = self.body.find(['.', ',']).map_or(0, |at| self.body.len() - at - 1);
        power > places && (self.exponent.starts_with("E+") || power >= 11)
    }
}

#[inline]
pub(super) fn has_leading_zero(digits: &[u8]) -> bool {
    matches!(digits, [b'0', b'0'..=b'9', ..] | [b'-', b'0', b'0'..=b'9', ..])
}

/// `$`, `€`, `US$` and the like.
fn is_currency_sign(word: &str) -> bool {
    let country = word.strip_suffix(|c| matches!(c, '$' | '£' | '¥' | '฿' | '\u{20A0}'..='\u{20C0}' | '￥'));
    country.is_some_and(|letters| letters.len() <= 2 && letters.bytes().all(|letter| letter.is_ascii_uppercase()))
}

/// The decimal mark, and the other one, which may then separate groups.
fn characters(mark: DecimalMark) -> (char, char) {
    match mark {
        DecimalMark::Point => ('.', ','),
        DecimalMark::Comma => (',', '.'),
    }
}

fn is_valid(body: &str, mark: DecimalMark) -> bool {
    let (mark, other) = characters(mark);
    let all_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let (whole, fraction) = body.split_once(mark).unwrap_or((body, ""));
    let Some(separator) = whole.chars().find(|c| !c.is_ascii_digit()) else { return all_digits(fraction) };
    let separates =
        separator == other || matches!(separator, '\'' | '’') || separator.is_whitespace() && !separator.is_control();
    let Some(((first, _), (front, last))) = whole.split_once(separator).zip(whole.rsplit_once(separator)) else {
        return false;
    };
    let groups_of = |size: usize| {
        (1..=size).contains(&first.len()) && front.split(separator).skip(1).all(|group| group.len() == size)
    };
    separates
        && all_digits(fraction)
        && whole.split(separator).all(all_digits)
        && !first.starts_with('0')
        && last.len() == 3
        // India groups by twos above the thousands: 12,34,567.
        && (groups_of(3) || separator == ',' && groups_of(2))
}
