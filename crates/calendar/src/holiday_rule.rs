//! Holidays that come back every year, and the days on which they are observed.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use dayend_record::english::{MONTHS, find_name};
use dayend_record::{Fault, Result};
use jiff::civil::{Date, Weekday};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::dates::{FIRST_DATE, LAST_DATE, add_days, expected, parse_weekday};
use crate::days_off::{Holidays, Weekend, holiday_name};

#[derive(Deserialize, Clone, Debug, Default, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RuleOptions {
    /// What the day is called.
    name: Option<String>,
    /// Such as jul.
    month: Option<String>,
    /// Of the month.
    day: Option<i8>,
    /// Such as mon. It goes with `nth`, `on_or_before` or `on_or_after`.
    weekday: Option<String>,
    /// 1 to 5, `last`, or -1 to -5 from the month's end.
    nth: Option<String>,
    /// The last such weekday up to this day of the month.
    on_or_before: Option<i8>,
    /// The first such weekday from this day of the month on.
    on_or_after: Option<i8>,
    /// Days from Easter Sunday.
    easter: Option<i16>,
    /// Days from Orthodox Easter Sunday.
    orthodox_easter: Option<i16>,
    /// Days to add.
    offset: i16,
    observed: Option<Observed>,
    /// The first year.
    from: Option<i16>,
    /// The last year.
    until: Option<i16>,
    /// Years in which it does not hold.
    except: Vec<i16>,
}

/// Which day is given for a holiday that falls on the weekend.
#[derive(Deserialize, Clone, Copy, Debug, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Observed {
    Next,
    Nearest,
    SundayToMonday,
}

enum Anchor {
    Fixed { month: i8, day: i8 },
    Nth { month: i8, weekday: Weekday, nth: i8 },
    OnOrBefore { month: i8, weekday: Weekday, day: i8 },
    OnOrAfter { month: i8, weekday: Weekday, day: i8 },
    Easter,
    OrthodoxEaster,
}

pub struct Rule {
    name: Arc<str>,
    anchor: Anchor,
    offset: i64,
    observed: Option<Observed>,
    years: RangeInclusive<i16>,
    except: Vec<i16>,
}

impl Rule {
    pub fn new(options: &RuleOptions) -> Result<Rule> {
        let years = year("from", options.from.unwrap_or(FIRST_DATE.year()))?
            ..=year("until", options.until.unwrap_or(LAST_DATE.year()))?;
        if years.is_empty() {
            return Err(Fault::definition("`until` is before `from`, so the rule holds in no year").under(&["until"]));
        }
        let offsets = [options.offset, options.easter.unwrap_or(0), options.orthodox_easter.unwrap_or(0)];
        let offset: i64 = offsets.into_iter().map(i64::from).sum();
        if offset.abs() > 366 {
            return Err(expected("an offset of at most 366 days", &offset.to_string()));
        }
        Ok(Rule {
            name: holiday_name(options.name.as_deref()),
            anchor: Anchor::new(options)?,
            offset,
            observed: options.observed,
            years,
            except: options.except.iter().map(|&it| year("except", it)).collect::<Result<_>>()?,
        })
    }

    fn dates(&self) -> impl Iterator<Item = Date> {
        let years = self.years.clone().filter(|year| !self.except.contains(year));
        years.filter_map(|year| self.anchor.date(year)).map(|date| add_days(date, self.offset))
    }
}

fn year(key: &str, year: i16) -> Result<i16> {
    let (first, last) = (FIRST_DATE.year(), LAST_DATE.year());
    if (first..=last).contains(&year) {
        return Ok(year);
    }
    Err(expected(&format!("a year from {first} to {last}"), &year.to_string()).under(&[key]))
}

impl Anchor {
    fn new(options: &RuleOptions) -> Result<Anchor> {
        let month = options.month.as_deref().map(parse_month).transpose().map_err(|it| it.under(&["month"]))?;
        let weekday = options.weekday.as_deref().map(parse_weekday).transpose().map_err(|it| it.under(&["weekday"]))?;
        let RuleOptions { day, on_or_before, on_or_after, easter, orthodox_easter, .. } = *options;
        let ways = [day, on_or_before, on_or_after].iter().flatten().count()
            + [easter, orthodox_easter].iter().flatten().count()
            + options.nth.iter().count();
        match (ways, month, weekday) {
            (1, None, None) if easter.is_some() => Ok(Anchor::Easter),
            (1, None, None) if orthodox_easter.is_some() => Ok(Anchor::OrthodoxEaster),
            (1, Some(month), None) if let Some(day) = day => {
                Ok(Anchor::Fixed { month, day: day_of(month, "day", day)? })
            }
            (1, Some(month), Some(weekday)) if let Some(nth) = &options.nth => {
                Ok(Anchor::Nth { month, weekday, nth: parse_nth(nth)? })
            }
            (1, Some(month), Some(weekday)) if let Some(day) = on_or_before => {
                Ok(Anchor::OnOrBefore { month, weekday, day: day_of(month, "on_or_before", day)? })
            }
            (1, Some(month), Some(weekday)) if let Some(day) = on_or_after => {
                Ok(Anchor::OnOrAfter { month, weekday, day: day_of(month, "on_or_after", day)? })
            }
            _ => Err(Fault::definition("these keys do not name one day of the year").hint(
                "give `month` and `day`; or `month`, `weekday` and one of `nth`, `on_or_before` and `on_or_after`; \
                 or `easter` or `orthodox_easter` alone",
            )),
        }
    }

    fn date(&self, year: i16) -> Option<Date> {
        match *self {
            Anchor::Fixed { month, day } => Date::new(year, month, day).ok(),
            Anchor::Nth { month, weekday, nth } => {
                Date::new(year, month, 1).ok()?.nth_weekday_of_month(nth, weekday).ok()
            }
            Anchor::OnOrBefore { month, weekday, day } => {
                let first = Date::new(year, month, 1).ok()?;
                add_days(first, day.min(first.days_in_month()).into()).nth_weekday(-1, weekday).ok()
            }
            Anchor::OnOrAfter { month, weekday, day } => {
                add_days(Date::new(year, month, 1).ok()?, i64::from(day) - 2).nth_weekday(1, weekday).ok()
            }
            Anchor::Easter => Some(add_days(Date::new(year, 3, 22).ok()?, easter(year.into()))),
            Anchor::OrthodoxEaster => Some(add_days(Date::new(year, 3, 22).ok()?, orthodox_easter(year.into()))),
        }
    }
}

fn parse_month(text: &str) -> Result<i8> {
    let month = find_name(text, &MONTHS).map(|index| index as i8 + 1).or(text.parse().ok());
    month.filter(|month| (1..=12).contains(month)).ok_or_else(|| expected("a month such as jul or 7", text))
}

fn parse_nth(text: &str) -> Result<i8> {
    match text.parse() {
        _ if text == "last" => Ok(-1),
        Ok(nth @ (-5..=-1 | 1..=5)) => Ok(nth),
        _ => Err(expected("1 to 5, last, or -1 to -5 to count from the end", text).under(&["nth"])),
    }
}

fn day_of(month: i8, key: &str, day: i8) -> Result<i8> {
    const LEAP_YEAR: i16 = 2000;
    let fault = |_| expected(&format!("a day that month {month} has"), &day.to_string()).under(&[key]);
    Date::new(LEAP_YEAR, month, day).map(|_| day).map_err(fault)
}

/// Days from 22 March to Easter Sunday, by the Gregorian computus.
fn easter(year: i64) -> i64 {
    let (cycle, century, rest) = (year % 19, year / 100, year % 100);
    let moon_correction = (century - (century + 8) / 25 + 1) / 3;
    let to_full_moon = (19 * cycle + century - century / 4 - moon_correction + 15) % 30;
    let to_sunday = (32 + 2 * (century % 4) + 2 * (rest / 4) - to_full_moon - rest % 4) % 7;
    to_full_moon + to_sunday - 7 * ((cycle + 11 * to_full_moon + 22 * to_sunday) / 451)
}

/// The same by the Julian computus, plus the days that the Julian calendar lags.
fn orthodox_easter(year: i64) -> i64 {
    let to_full_moon = (19 * (year % 19) + 15) % 30;
    let to_sunday = (2 * (year % 4) + 4 * (year % 7) - to_full_moon + 34) % 7;
    to_full_moon + to_sunday + year / 100 - year / 400 - 2
}

/// Every holiday that the rules give. A day in lieu passes over other rules' holidays, so that Christmas and Boxing Day
/// get one each. It does not pass over listed dates, which may well name that same day in lieu.
pub fn holidays(rules: &[Rule], weekend: Weekend) -> Holidays {
    let (mut holidays, mut owed) = (Holidays::new(), BTreeMap::new());
    for rule in rules {
        for date in rule.dates() {
            holidays.entry(date).or_insert_with(|| rule.name.clone());
            if let Some(step) = rule.observed.and_then(|observed| observed.step(date, weekend)) {
                owed.entry(date).or_insert((step, &rule.name));
            }
        }
    }
    for (mut date, (step, name)) in owed {
        while weekend.has(date.weekday()) || holidays.contains_key(&date) {
            date = add_days(date, step);
        }
        holidays.insert(date, format!("{name} (observed)").into());
    }
    holidays
}

impl Observed {
    /// The direction in which to look for a day in lieu, if one is due.
    fn step(self, date: Date, weekend: Weekend) -> Option<i64> {
        let weekday = date.weekday();
        let distance = |step: i64| (1..7).find(|days| !weekend.has(weekday.wrapping_add(step * days)));
        match self {
            _ if !weekend.has(weekday) => None,
            Observed::Nearest if distance(-1) < distance(1) => Some(-1),
            Observed::SundayToMonday if weekday != Weekday::Sunday => None,
            _ => Some(1),
        }
    }
}
