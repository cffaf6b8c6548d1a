//! Cron expressions, with the meaning that Debian's cron gives them, as sets of bits.

use dayend_record::english::{MONTHS, WEEKDAYS, find_name};
use dayend_record::{Fault, Result, quote};
use jiff::civil::{Date, Weekday};

use crate::dates::expected;

const SHORTHANDS: [(&str, &str); 7] = [
    ("@YEARLY", "0 0 1 1 *"),
    ("@ANNUALLY", "0 0 1 1 *"),
    ("@MONTHLY", "0 0 1 * *"),
    ("@WEEKLY", "0 0 * * 0"),
    ("@DAILY", "0 0 * * *"),
    ("@MIDNIGHT", "0 0 * * *"),
    ("@HOURLY", "0 * * * *"),
];

/// Bits of the day field that stand for `L` and `LW`.
const LAST_DAY: u64 = 1 << 32;
const LAST_WEEKDAY: u64 = 1 << 33;
/// The weekday field has a byte for each of: every week, weeks 1 to 5, and the last week.
const LAST_WEEK: u32 = 6;

#[derive(Clone, Debug)]
pub struct Cron {
    seconds: u64,
    minutes: u64,
    hours: u64,
    days: u64,
    months: u64,
    weekdays: u64,
    /// Both day fields name days, so a date need match only one.
    either_day: bool,
    starred_time: bool,
}

impl Cron {
    pub fn parse(text: &str) -> Result<Cron> {
        let upper = text.trim().to_ascii_uppercase();
        let full = SHORTHANDS.iter().find(|(name, _)| *name == upper).map_or(upper.as_str(), |(_, full)| full);
        let mut fields: Vec<&str> = full.split_whitespace().map(|it| if it == "?" { "*" } else { it }).collect();
        if fields.len() == 5 {
            fields.insert(0, "0");
        }
        let [second, minute, hour, day, month, weekday] = fields[..] else {
            return Err(expected("5 fields, or 6 with seconds first", text)
                .hint("write minute, hour, day of the month, month and day of the week, as in \"30 2 * * MON-FRI\""));
        };
        Ok(Cron {
            seconds: union(second, |term| SECOND.term(term))?,
            minutes: union(minute, |term| MINUTE.term(term))?,
            hours: union(hour, |term| HOUR.term(term))?,
            days: union(day, day_term)?,
            months: union(month, |term| MONTH.term(term))?,
            weekdays: union(weekday, weekday_term)?,
            either_day: !day.starts_with('*') && !weekday.starts_with('*'),
            starred_time: [second, minute, hour].iter().any(|field| field.starts_with('*')),
        })
    }

    pub fn has_one_time(&self) -> bool {
        [self.seconds, self.minutes, self.hours].iter().all(|bits| bits.is_power_of_two())
    }

    /// Whether it keeps a rhythm through a clock change, as opposed to naming fixed times.
    pub fn is_rhythm(&self) -> bool {
        self.starred_time && !self.has_one_time()
    }

    pub fn matches(&self, date: Date) -> bool {
        if self.months >> date.month() & 1 == 0 {
            return false;
        }
        let (day, weekday) = (date.day(), date.weekday());
        let days_left = date.days_in_month() - day;
        let is_last_weekday = match weekday {
            Weekday::Saturday | Weekday::Sunday => false,
            Weekday::Friday => days_left <= 2,
            _ => days_left == 0,
        };
        let by_day = self.days >> day & 1 == 1
            || (days_left == 0 && self.days & LAST_DAY != 0)
            || (is_last_weekday && self.days & LAST_WEEKDAY != 0);
        let weeks = self.weekdays >> weekday.to_sunday_zero_offset();
        let last_week = if days_left < 7 { weeks >> (8 * LAST_WEEK) } else { 0 };
        let by_weekday = (weeks | weeks >> (8 * ((day + 6) / 7)) | last_week) & 1 == 1;
        if self.either_day { by_day || by_weekday } else { by_day && by_weekday }
    }

    /// The first second of the day, from this one on, that the time fields match.
    pub fn time_from(&self, from: i32) -> Option<i32> {
        let (hour, minute, second) = (from / 3600, from / 60 % 60, from % 60);
        let first = |bits: u64| bits.trailing_zeros() as i32;
        if self.hours >> hour & 1 == 1 {
            if self.minutes >> minute & 1 == 1
                && let Some(second) = bit_from(self.seconds, second)
            {
                return Some(hour * 3600 + minute * 60 + second);
            }
            if let Some(minute) = bit_from(self.minutes, minute + 1) {
                return Some(hour * 3600 + minute * 60 + first(self.seconds));
            }
        }
        Some(bit_from(self.hours, hour + 1)? * 3600 + first(self.minutes) * 60 + first(self.seconds))
    }
}

fn bit_from(bits: u64, from: i32) -> Option<i32> {
    let rest = bits >> from;
    if rest == 0 { None } else { Some(from + rest.trailing_zeros() as i32) }
}

fn union(field: &str, read: impl Fn(&str) -> Result<u64>) -> Result<u64> {
    field.split(',').try_fold(0, |bits, term| Ok(bits | read(term)?))
}

fn day_term(term: &str) -> Result<u64> {
    match term {
        "L" => Ok(LAST_DAY),
        "LW" => Ok(LAST_WEEKDAY),
        _ => DAY.term(term),
    }
}

fn weekday_term(term: &str) -> Result<u64> {
    let (days, week) = match (term.split_once('#'), term.strip_suffix('L')) {
        (Some((day, week)), _) => (1 << WEEKDAY.value(day)?, WEEK.value(week)?),
        (_, Some(day)) if !day.is_empty() => (1 << WEEKDAY.value(day)?, LAST_WEEK),
        _ => (WEEKDAY.term(term)?, 0),
    };
    // Sunday is both 0 and 7.
    Ok(((days | days >> 7) & 0x7f) << (8 * week))
}

struct Field {
    what: &'static str,
    least: u32,
    most: u32,
    names: &'static [&'static str],
}

const SECOND: Field = Field { what: "a second", least: 0, most: 59, names: &[] };
const MINUTE: Field = Field { what: "a minute", least: 0, most: 59, names: &[] };
const HOUR: Field = Field { what: "an hour", least: 0, most: 23, names: &[] };
const DAY: Field = Field { what: "a day of the month", least: 1, most: 31, names: &[] };
const MONTH: Field = Field { what: "a month's name or number", least: 1, most: 12, names: &MONTHS };
const WEEKDAY: Field = Field { what: "a weekday's name or number", least: 0, most: 7, names: &WEEKDAYS };
const WEEK: Field = Field { what: "a week of the month", least: 1, most: 5, names: &[] };

impl Field {
    fn value(&self, text: &str) -> Result<u32> {
        let named = find_name(text, self.names).map(|index| index as u32 + self.least);
        let value = named.or(text.parse().ok()).filter(|value| (self.least..=self.most).contains(value));
        value.ok_or_else(|| expected(&format!("{} from {} to {}", self.what, self.least, self.most), text))
    }

    fn term(&self, term: &str) -> Result<u64> {
        let (range, step) = term.split_once('/').map_or((term, None), |(range, step)| (range, Some(step)));
        let (first, last) = match range.split_once('-') {
            _ if range == "*" => (self.least, self.most),
            Some((first, last)) => self.range(first, last)?,
            None if step.is_some() => (self.value(range)?, self.most),
            None => self.value(range).map(|value| (value, value))?,
        };
        let step = step.map_or(Ok(1), |step| self.step(step))?;
        Ok((first..=last).step_by(step).fold(0, |bits, value| bits | 1 << value))
    }

    fn range(&self, first: &str, last: &str) -> Result<(u32, u32)> {
        match (self.value(first)?, self.value(last)?) {
            (from @ 1.., 0) if self.names == WEEKDAYS => Ok((from, 7)),
            (from, to) if from <= to => Ok((from, to)),
            _ => Err(Fault::definition(format!("the range {} runs backwards", quote(&format!("{first}-{last}"))))
                .hint(format!("write it in two parts: {first}-{},{}-{last}", self.most, self.least))),
        }
    }

    /// Other crons take `*/90` for minutes and fire hourly, which nobody means.
    fn step(&self, text: &str) -> Result<usize> {
        let most = (self.most - self.least + 1) as usize;
        text.parse().ok().filter(|step| (1..=most).contains(step)).ok_or_else(|| {
            expected(&format!("a step from 1 to {most} for {}", self.what), text)
                .hint("a step counts within its own field; for other intervals, list the times under `at`")
        })
    }
}
