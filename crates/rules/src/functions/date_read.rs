//! `to_date` and `to_timestamp`. PostgreSQL makes some date of nearly any text. Here the text must fit its mask.

use dayend_record::{Value, iso, quote};
use jiff::civil::{DateTime, Time};

use super::date_mask::{self, Item, Unit, refused, starts_with_any_case};
use super::dates::{add_days, make_date};
use super::{Overload, prepared};
use crate::checked::Checked;
use crate::kind::Kind::{self, Date, Decimal, Text, Timestamptz};
use crate::node::{Function, function};
use crate::spell::{put, written};
use crate::zone::add_seconds;

pub const TABLE: &[Overload] = &[
    prepared("to_date", &[Text, Text], Date, &[1], |s| reader(s[0], Text, Date)),
    prepared("to_date", &[Decimal, Text], Date, &[1], |s| reader(s[0], Decimal, Date)),
    prepared("to_timestamp", &[Text, Text], Timestamptz, &[1], |s| reader(s[0], Text, Timestamptz)),
    prepared("to_timestamp", &[Decimal, Text], Timestamptz, &[1], |s| reader(s[0], Decimal, Timestamptz)),
];

fn reader(mask: &str, from: Kind, to: Kind) -> Result<Function, String> {
    let items = date_mask::parse(mask.trim())?;
    check_units(&items).map_err(|reason| refused(mask, reason))?;
    let digits: Option<usize> =
        items.iter().map(|item| if let Item::Number { width, .. } = item { Some(*width) } else { None }).sum();
    if from == Decimal && digits.is_none() {
        return Err(refused(mask, "a number has only digits, as in YYYYMMDD"));
    }
    let (mask, digits) = (mask.to_string(), digits.unwrap_or(0));
    Ok(function(move |v, context| {
        let text = match v[0] {
            Value::Decimal(number) if number.units() == 0 => return Ok(Value::Null),
            Value::Decimal(number) => written(context.arena, |out| match number.rescale(0) {
                Some(whole) => put(out, format_args!("{:0digits$}", whole.units())),
                None => number.write(out),
            }),
            text => text.text(),
        };
        let misfit = |why: &str| format!("expected a date in the form {mask}, found {}{why}", quote(text));
        let found = scan(text.trim(), &items).ok_or_else(|| misfit(""))?;
        let at = found.timestamp().ok_or_else(|| misfit(": there is no such date or time"))?;
        Ok(match (to, found.offset()) {
            (Date, _) => Value::Date(at.date()),
            (_, Some(offset)) => Value::Timestamptz(add_seconds(at, -offset)?),
            (_, None) => Value::Timestamptz(context.zone.instant(at)?),
        })
    }))
}

fn check_units(items: &[Item]) -> Result<(), &'static str> {
    let units: Vec<Unit> = items.iter().filter_map(Item::unit).collect();
    let count = |wanted: &[Unit]| units.iter().filter(|unit| wanted.contains(unit)).count();
    let has = |unit: Unit| units.contains(&unit);
    if units.iter().any(|&unit| unit >= Unit::IsoYear) {
        Err("weeks and quarters can be written, but not read")
    } else if units.iter().any(|&unit| count(&[unit]) > 1) || count(&[Unit::Hour, Unit::HourOfHalfDay]) > 1 {
        Err("it has the same part twice (MM is the month, and MI the minute)")
    } else if count(&[Unit::Year, Unit::YearInCentury, Unit::YearFrom1900]) != 1 {
        Err("it needs one year: YYYY, YY or CYY")
    } else if has(Unit::Day) && !has(Unit::Month) {
        Err("it has a day and no month (MM is the month, and DDD the day of the year)")
    } else if has(Unit::HourOfHalfDay) != has(Unit::HalfDay) {
        Err("HH and HH12 go with AM, and HH24 without it")
    } else if has(Unit::OffsetMinutes) && !has(Unit::OffsetHours) || count(&[Unit::Offset, Unit::OffsetHours]) > 1 {
        Err("an offset is OF, TZH, or TZH with TZM")
    } else {
        Ok(())
    }
}

/// What the text says for each unit. An offset is in seconds, and a fraction in nanoseconds.
#[derive(Default)]
struct Found {
    units: [Option<i32>; Unit::IsoYear as usize],
    is_west: bool,
}

fn scan(mut text: &str, items: &[Item]) -> Option<Found> {
    let mut found = Found::default();
    let is_number = |index: Option<usize>| {
        let item = index.and_then(|at| items.get(at));
        matches!(item, Some(Item::Number { unit, .. }) if *unit < Unit::Offset)
    };
    for (index, item) in items.iter().enumerate() {
        let (unit, value, used) = match *item {
            Item::Literal(ref literal) => {
                text = text.strip_prefix(literal.as_str())?;
                text = if literal == " " && !matches!(items.get(index + 1), Some(Item::Literal(_))) {
                    text.trim_start()
                } else {
                    text
                };
                continue;
            }
            Item::Word { unit, ref words, .. } => {
                let place = words.iter().position(|word| starts_with_any_case(text, word))?;
                (unit, place as i32 + 1, words[place].len())
            }
            Item::Number { unit: unit @ (Unit::Offset | Unit::OffsetHours), width, .. } => {
                let spelled = || text.find(|c: char| !c.is_ascii_digit() && !"+-:Z".contains(c)).unwrap_or(text.len());
                let used = if unit == Unit::Offset { spelled() } else { width };
                found.is_west = text.starts_with('-');
                (Unit::Offset, iso::parse_offset(text.as_bytes().get(..used)?)?, used)
            }
            Item::Number { unit, width, .. } => {
                let used = text.bytes().take(width).take_while(u8::is_ascii_digit).count();
                // Only separators on both sides show where a short number starts and ends.
                let may_be_short = match unit {
                    Unit::Month | Unit::Day | Unit::DayOfYear | Unit::Hour | Unit::HourOfHalfDay => {
                        !is_number(index.checked_sub(1)) && !is_number(Some(index + 1))
                    }
                    _ => unit == Unit::Fraction && !is_number(index.checked_sub(1)),
                };
                let value: i32 = text[..used].parse().ok().filter(|_| used == width || may_be_short)?;
                (unit, if unit == Unit::Fraction { value * 10i32.pow(9 - used as u32) } else { value }, used)
            }
        };
        found.units[unit as usize] = Some(value);
        text = &text[used..];
    }
    text.is_empty().then_some(found)
}

impl Found {
    fn get(&self, unit: Unit) -> Option<i32> {
        self.units[unit as usize]
    }

    fn timestamp(&self) -> Option<DateTime> {
        // Two digits mean 1970 to 2069, as in PostgreSQL.
        let short_year = || self.get(Unit::YearInCentury).map(|year| year + if year < 70 { 2000 } else { 1900 });
        let year = self.get(Unit::Year).or_else(short_year).or_else(|| Some(1900 + self.get(Unit::YearFrom1900)?))?;
        let or_first = |unit| i64::from(self.get(unit).unwrap_or(1));
        let date = match self.get(Unit::DayOfYear) {
            Some(day) => add_days(make_date(year.into(), 1, 1)?, i64::from(day) - 1).ok()?,
            None => make_date(year.into(), or_first(Unit::Month), or_first(Unit::Day))?,
        };
        let or_zero = |unit| self.get(unit).unwrap_or(0);
        let hour = match self.get(Unit::HalfDay) {
            Some(half) => or_zero(Unit::HourOfHalfDay) % 12 + (half - 1) * 12,
            None => or_zero(Unit::Hour),
        };
        let time =
            Time::new(hour as i8, or_zero(Unit::Minute) as i8, or_zero(Unit::Second) as i8, or_zero(Unit::Fraction));
        let at = date.to_datetime(time.ok()?);
        let agrees = |unit| self.get(unit).is_none_or(|said| said == date_mask::number(unit, 0, at, 0));
        let all_agree = [Unit::Month, Unit::Day, Unit::Weekday, Unit::HourOfHalfDay].into_iter().all(agrees);
        (all_agree && i32::from(at.year()) == year && or_zero(Unit::OffsetMinutes) < 60).then_some(at)
    }

    fn offset(&self) -> Option<i32> {
        let minutes = self.get(Unit::OffsetMinutes).unwrap_or(0) * if self.is_west { -60 } else { 60 };
        self.get(Unit::Offset).map(|seconds| seconds + minutes)
    }
}
