//! Lengths of time. As in PostgreSQL, months, days and clock time are kept apart, since none is a fixed number of
//! another.

use std::fmt;

use dayend_record::{Arena, Decimal, Value, quote};
use jiff::civil::DateTime;
use jiff::{SignedDuration, Span};

use crate::checked::{Checked, Outcome};
use crate::zone::{OUT_OF_RANGE, Zone, in_range};

pub const SECOND: i128 = 1_000_000_000;
pub const MINUTE: i128 = 60 * SECOND;
pub const HOUR: i128 = 60 * MINUTE;
pub const DAY: i128 = 24 * HOUR;

#[derive(Clone, Copy, Default)]
pub struct Interval {
    pub months: i128,
    pub days: i128,
    pub nanoseconds: i128,
}

const fn unit(months: i128, days: i128, nanoseconds: i128) -> Interval {
    Interval { months, days, nanoseconds }
}

const UNITS: [(&[&str], Interval); 9] = [
    (&["year", "yr", "y"], unit(12, 0, 0)),
    (&["month", "mon"], unit(1, 0, 0)),
    (&["week", "w"], unit(0, 7, 0)),
    (&["day", "d"], unit(0, 1, 0)),
    (&["hour", "hr", "h"], unit(0, 0, HOUR)),
    (&["minute", "min", "m"], unit(0, 0, MINUTE)),
    (&["second", "sec", "s"], unit(0, 0, SECOND)),
    (&["millisecond", "ms"], unit(0, 0, 1_000_000)),
    (&["microsecond", "us"], unit(0, 0, 1_000)),
];

impl Interval {
    /// While an expression runs, an interval travels as a group of three numbers.
    pub fn of(value: &Value) -> Interval {
        let Value::Group([months, days, nanoseconds]) = value else { unreachable!("the types promised an interval") };
        unit(months.integer().into(), days.integer().into(), nanoseconds.decimal().units())
    }

    pub fn value(self, arena: &Arena) -> Outcome<'_> {
        let fits = i64::try_from(self.nanoseconds / 1000).is_ok();
        match (i32::try_from(self.months), i32::try_from(self.days), Decimal::new(self.nanoseconds, 0)) {
            (Ok(months), Ok(days), Some(clock)) if fits => Ok(Value::Group(arena.alloc([
                Value::Integer(months.into()),
                Value::Integer(days.into()),
                Value::Decimal(clock),
            ]))),
            _ => Err("the interval is too long".into()),
        }
    }

    /// For comparing, a month is 30 days.
    pub fn length(self) -> i128 {
        (self.months * 30 + self.days) * DAY + self.nanoseconds
    }

    pub fn plus(self, other: Interval) -> Interval {
        unit(self.months + other.months, self.days + other.days, self.nanoseconds.saturating_add(other.nanoseconds))
    }

    pub fn times(self, factor: i64) -> Interval {
        let factor = i128::from(factor);
        unit(self.months * factor, self.days * factor, self.nanoseconds.saturating_mul(factor))
    }

    /// In days and less.
    pub fn between(later: DateTime, earlier: DateTime) -> Interval {
        let nanoseconds = later.duration_since(earlier).as_nanos();
        unit(0, nanoseconds / DAY, nanoseconds % DAY)
    }

    /// In years, months, days and less.
    pub fn age(later: DateTime, earlier: DateTime) -> Interval {
        if later < earlier {
            return Interval::age(earlier, later).times(-1);
        }
        let months = |at: DateTime| i128::from(at.year()) * 12 + i128::from(at.month());
        let clock = later.time().duration_since(earlier.time()).as_nanos();
        let days = i128::from(later.day() - earlier.day()) - i128::from(clock < 0);
        let borrowed = if days < 0 { earlier.days_in_month().into() } else { 0 };
        unit(months(later) - months(earlier) - i128::from(days < 0), days + borrowed, clock.rem_euclid(DAY))
    }

    /// Months and days move the calendar of `zone`, and the rest is time that passes. A timestamp is moved in UTC.
    pub fn after(self, mut at: DateTime, zone: &Zone) -> Result<DateTime, String> {
        if self.months != 0 {
            let months = Span::new().try_months(self.months as i64).map_err(|_| OUT_OF_RANGE)?;
            at = zone.instant(in_range(zone.local(at)?.checked_add(months))?)?;
        }
        if self.days != 0 {
            let days = SignedDuration::from_hours(self.days as i64 * 24);
            at = zone.instant(in_range(zone.local(at)?.checked_add(days))?)?;
        }
        in_range(
            at.checked_add(SignedDuration::new((self.nanoseconds / SECOND) as i64, (self.nanoseconds % SECOND) as i32)),
        )
    }

    pub fn parse(text: &str) -> Result<Interval, String> {
        parse(text)
            .ok_or_else(|| format!("expected an interval such as '3 days' or '1 month 02:30', found {}", quote(text)))
    }
}

fn parse(text: &str) -> Option<Interval> {
    let (mut total, mut rest) = (None, text.trim());
    while !rest.is_empty() {
        let (number, after) =
            rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && !"+-.:".contains(c)).unwrap_or(rest.len()));
        let after = after.trim_start();
        let (word, after) = after.split_at(after.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(after.len()));
        let part = if word.is_empty() { parse_clock(number)? } else { parse_amount(number, word)? };
        total = Some(part.plus(total.unwrap_or_default()));
        rest = after.trim_start();
    }
    total
}

fn parse_amount(number: &str, word: &str) -> Option<Interval> {
    let singular = word.strip_suffix(['s', 'S']).filter(|singular| singular.len() > 1).unwrap_or(word);
    let (_, one) = UNITS.iter().find(|(names, _)| names.iter().any(|name| name.eq_ignore_ascii_case(singular)))?;
    let amount: Decimal = number.parse().ok()?;
    if let Some(whole) = amount.to_i64() {
        return Some(one.times(whole));
    }
    let (scaled, divisor) = (one.nanoseconds.checked_mul(amount.units())?, Decimal::power_of_ten(amount.scale()));
    (scaled != 0 && scaled % divisor == 0).then(|| unit(0, 0, scaled / divisor))
}

/// `-26:30` or `00:00:01.5`.
fn parse_clock(text: &str) -> Option<Interval> {
    let (hours, rest) = text.split_once(':')?;
    let (minutes, seconds) = rest.split_once(':').unwrap_or((rest, "0"));
    let (minutes, seconds) = (minutes.parse::<u8>().ok().filter(|&m| m < 60)?, parse_amount(seconds, "s")?.nanoseconds);
    let length = i128::from(hours.parse::<i64>().ok()?).abs() * HOUR + i128::from(minutes) * MINUTE;
    let sign = if hours.starts_with('-') { -1 } else { 1 };
    (0..MINUTE).contains(&seconds).then(|| unit(0, 0, sign * (length + seconds)))
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut gap, mut follows_minus) = ("", false);
        for (count, name) in [(self.months / 12, "year"), (self.months % 12, "mon"), (self.days, "day")] {
            if count != 0 {
                let plus = if follows_minus && count > 0 { "+" } else { "" };
                write!(f, "{gap}{plus}{count} {name}{}", if count == 1 { "" } else { "s" })?;
                (gap, follows_minus) = (" ", count < 0);
            }
        }
        if self.nanoseconds == 0 && !gap.is_empty() {
            return Ok(());
        }
        let sign = if self.nanoseconds < 0 {
            "-"
        } else if follows_minus {
            "+"
        } else {
            ""
        };
        let clock = self.nanoseconds.abs();
        write!(f, "{gap}{sign}{:02}:{:02}:{:02}", clock / HOUR, clock % HOUR / MINUTE, clock % MINUTE / SECOND)?;
        match Decimal::new(clock % SECOND, 9).map(Decimal::normalize) {
            Some(part) if part.units() != 0 => write!(f, ".{:0width$}", part.units(), width = part.scale().into()),
            _ => Ok(()),
        }
    }
}
