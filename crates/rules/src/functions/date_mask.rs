//! Masks such as `YYYY-MM-DD`, and `to_char` with them.

use dayend_record::english::{MONTHS, WEEKDAYS};
use dayend_record::{Value, quote};
use jiff::civil::DateTime;

use super::dates::local;
use super::{Overload, prepared};
use crate::kind::Kind::{Date, Text, Time, Timestamp, Timestamptz};
use crate::node::{Function, function};
use crate::spell::{put, write_offset, written};

pub const TABLE: &[Overload] = &[
    prepared("to_char", &[Timestamp, Text], Text, &[1], |s| to_char(s[0], |_| true)),
    prepared("to_char", &[Timestamptz, Text], Text, &[1], |s| to_char(s[0], |_| true)),
    prepared("to_char", &[Date, Text], Text, &[1], |s| to_char(s[0], |_| true)),
    prepared("to_char", &[Time, Text], Text, &[1], |s| to_char(s[0], Unit::is_of_clock)),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    Year,
    YearInCentury,
    /// IBM's form: the years since 1900, in three digits.
    YearFrom1900,
    Month,
    Day,
    DayOfYear,
    /// Sunday is 1.
    Weekday,
    Hour,
    HourOfHalfDay,
    /// 1 for AM, 2 for PM.
    HalfDay,
    Minute,
    Second,
    Fraction,
    Offset,
    OffsetHours,
    OffsetMinutes,
    // These can only be written.
    IsoYear,
    IsoWeek,
    IsoWeekday,
    Week,
    Quarter,
}

impl Unit {
    pub fn is_of_clock(self) -> bool {
        (Unit::Hour..=Unit::Fraction).contains(&self)
    }
}

pub enum Item {
    Literal(String),
    Number { unit: Unit, width: usize, is_padded: bool },
    Word { unit: Unit, words: Vec<String>, width: usize },
}

const NUMBERS: [(&str, Unit, usize); 29] = [
    ("YYYY", Unit::Year, 4),
    ("CYY", Unit::YearFrom1900, 3),
    ("YY", Unit::YearInCentury, 2),
    ("MM", Unit::Month, 2),
    ("DDD", Unit::DayOfYear, 3),
    ("DD", Unit::Day, 2),
    ("D", Unit::Weekday, 1),
    ("HH24", Unit::Hour, 2),
    ("HH12", Unit::HourOfHalfDay, 2),
    ("HH", Unit::HourOfHalfDay, 2),
    ("MI", Unit::Minute, 2),
    ("SS", Unit::Second, 2),
    ("MS", Unit::Fraction, 3),
    ("US", Unit::Fraction, 6),
    ("FF1", Unit::Fraction, 1),
    ("FF2", Unit::Fraction, 2),
    ("FF3", Unit::Fraction, 3),
    ("FF4", Unit::Fraction, 4),
    ("FF5", Unit::Fraction, 5),
    ("FF6", Unit::Fraction, 6),
    ("FF9", Unit::Fraction, 9),
    ("OF", Unit::Offset, 3),
    ("TZH", Unit::OffsetHours, 3),
    ("TZM", Unit::OffsetMinutes, 2),
    ("IYYY", Unit::IsoYear, 4),
    ("IW", Unit::IsoWeek, 2),
    ("ID", Unit::IsoWeekday, 1),
    ("WW", Unit::Week, 2),
    ("Q", Unit::Quarter, 1),
];

const WORDS: [(&str, Unit, &[&str], usize); 6] = [
    ("MONTH", Unit::Month, &MONTHS, 9),
    ("MON", Unit::Month, &MONTHS, 3),
    ("DAY", Unit::Weekday, &WEEKDAYS, 9),
    ("DY", Unit::Weekday, &WEEKDAYS, 3),
    ("AM", Unit::HalfDay, &["Am", "Pm"], 2),
    ("PM", Unit::HalfDay, &["Am", "Pm"], 2),
];

pub fn refused(mask: &str, reason: &str) -> String {
    format!("cannot use the mask {}: {reason}", quote(mask))
}

pub fn starts_with_any_case(text: &str, start: &str) -> bool {
    text.get(..start.len()).is_some_and(|found| found.eq_ignore_ascii_case(start))
}

pub fn parse(mask: &str) -> Result<Vec<Item>, String> {
    let (mut items, mut rest) = (Vec::new(), mask);
    while !rest.is_empty() {
        let is_padded = !starts_with_any_case(rest, "FM");
        rest = &rest[if is_padded { 0 } else { 2 }..];
        let (item, used) = next_item(rest, is_padded).ok_or_else(|| {
            refused(mask, &format!("expected a code such as YYYY or text in double quotes, found {}", quote(rest)))
        })?;
        items.push(item);
        rest = &rest[used..];
    }
    Ok(items)
}

fn next_item(rest: &str, is_padded: bool) -> Option<(Item, usize)> {
    if let Some(&(code, unit, words, width)) = WORDS.iter().find(|(code, ..)| starts_with_any_case(rest, code)) {
        let spell = |word: &str| match (&word[..word.len().min(width)], rest.as_bytes()) {
            (word, [b'a'..=b'z', ..]) => word.to_lowercase(),
            (word, [_, b'A'..=b'Z', ..]) => word.to_uppercase(),
            (word, _) => word.to_string(),
        };
        let (words, width) = (words.iter().copied().map(spell).collect(), if is_padded { width } else { 0 });
        return Some((Item::Word { unit, words, width }, code.len()));
    }
    // SSSS is a code of its own in PostgreSQL, and must not pass for two of ours.
    if let Some(&(code, unit, width)) = NUMBERS.iter().find(|(code, ..)| starts_with_any_case(rest, code))
        && !starts_with_any_case(rest, "SSSS")
    {
        return Some((Item::Number { unit, width, is_padded }, code.len()));
    }
    match rest.chars().next()? {
        '"' => rest[1..].split_once('"').map(|(text, _)| (Item::Literal(text.to_string()), text.len() + 2)),
        letter if letter.is_ascii_alphabetic() => None,
        other => Some((Item::Literal(other.to_string()), other.len_utf8())),
    }
}

impl Item {
    pub fn unit(&self) -> Option<Unit> {
        match self {
            Item::Literal(_) => None,
            Item::Number { unit, .. } | Item::Word { unit, .. } => Some(*unit),
        }
    }
}

/// `offset` is in seconds east of UTC, and `width` matters only to a fraction.
pub fn number(unit: Unit, width: usize, at: DateTime, offset: i32) -> i32 {
    match unit {
        Unit::Year => at.year().into(),
        Unit::YearInCentury => (at.year() % 100).into(),
        Unit::YearFrom1900 => (at.year() - 1900).into(),
        Unit::Month => at.month().into(),
        Unit::Day => at.day().into(),
        Unit::DayOfYear => at.day_of_year().into(),
        Unit::Weekday => at.weekday().to_sunday_one_offset().into(),
        Unit::Hour => at.hour().into(),
        Unit::HourOfHalfDay => ((at.hour() + 11) % 12 + 1).into(),
        Unit::HalfDay => (at.hour() / 12 + 1).into(),
        Unit::Minute => at.minute().into(),
        Unit::Second => at.second().into(),
        Unit::Fraction => at.subsec_nanosecond() / 10i32.pow(9 - width as u32),
        Unit::Offset | Unit::OffsetHours => offset.abs() / 3600,
        Unit::OffsetMinutes => offset.abs() % 3600 / 60,
        Unit::IsoYear => at.date().iso_week_date().year().into(),
        Unit::IsoWeek => at.date().iso_week_date().week().into(),
        Unit::IsoWeekday => at.weekday().to_monday_one_offset().into(),
        Unit::Week => ((at.day_of_year() + 6) / 7).into(),
        Unit::Quarter => ((at.month() + 2) / 3).into(),
    }
}

fn to_char(mask: &str, is_allowed: fn(Unit) -> bool) -> Result<Function, String> {
    let items = parse(mask)?;
    if !items.iter().filter_map(Item::unit).all(is_allowed) {
        return Err(refused(mask, "a time has no date and no zone (minutes are MI)"));
    }
    let counts_from_1900 = items.iter().any(|item| item.unit() == Some(Unit::YearFrom1900));
    Ok(function(move |v, context| {
        let at = local(v[0], context)?;
        let offset = match v[0] {
            Value::Timestamptz(instant) => context.zone.offset(instant),
            _ => 0,
        };
        if counts_from_1900 && !(1900..2900).contains(&at.year()) {
            return Err(format!("CYY holds the years 1900 to 2899, found {}", at.year()));
        }
        let text = written(context.arena, |out| items.iter().for_each(|item| write(item, at, offset, out)));
        Ok(if items.is_empty() { Value::Null } else { Value::Text(text) })
    }))
}

fn write(item: &Item, at: DateTime, offset: i32, out: &mut Vec<u8>) {
    match *item {
        Item::Literal(ref text) => out.extend_from_slice(text.as_bytes()),
        Item::Word { unit, ref words, width } => {
            put(out, format_args!("{:width$}", words[number(unit, 0, at, offset) as usize - 1]));
        }
        Item::Number { unit: Unit::Offset, .. } => write_offset(offset, out),
        Item::Number { unit: unit @ Unit::OffsetHours, .. } => {
            put(out, format_args!("{}{:02}", if offset < 0 { '-' } else { '+' }, number(unit, 0, at, offset)));
        }
        Item::Number { unit, width, is_padded } => {
            let shown = if is_padded || unit == Unit::Fraction { width } else { 0 };
            put(out, format_args!("{:0shown$}", number(unit, width, at, offset)));
        }
    }
}
