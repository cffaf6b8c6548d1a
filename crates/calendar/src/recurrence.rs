//! iCalendar's RRULE, for whole days.

use dayend_record::{Fault, Result, thousands};
use jiff::civil::{Date, Time, Weekday};

use crate::dates::{LAST_DATE, add_days, days_from, expected};

/// A yearly event costs about 10,000.
const MOST_DAYS_VISITED: u64 = 10_000_000;

/// Counts the days that are looked at, so that no file takes long.
#[derive(Default)]
pub struct Effort(u64);

impl Effort {
    pub fn spend(&mut self, days: usize) -> Result<()> {
        self.0 += days as u64;
        if self.0 <= MOST_DAYS_VISITED {
            return Ok(());
        }
        let most = thousands(MOST_DAYS_VISITED);
        Err(Fault::definition(format!("the events so far repeat over more than {most} days"))
            .hint("give the file only the holidays, or end the repeats with UNTIL"))
    }
}

pub fn unsupported(what: &str) -> Fault {
    Fault::definition(format!("{what} is not supported"))
        .hint("take the event out of the file, and give its days under `holidays` or `rules`")
}

/// The date at the front of a value such as `20270101T090000Z`, and the rest.
pub fn split_date(text: &str) -> Option<(Date, &str)> {
    let (digits, rest) = text.split_at_checked(8)?;
    Some((Date::strptime("%Y%m%d", digits).ok()?, rest))
}

/// An UNTIL in UTC is the local midnight that begins the last day, or the second before the one that ends it. Zones are
/// named in Windows's way or not at all, so the hour says which side of UTC that is on.
fn last_day(until: &str) -> Option<Date> {
    let (date, time) = split_date(until)?;
    let Ok(time) = Time::strptime("T%H%M%SZ", time) else { return Some(date) };
    let is_east = time > Time::constant(10, 30, 0, 0);
    match (time.minute() % 15, time.second()) {
        (0, 0) if is_east => date.tomorrow().ok(),
        (14, 59) if !is_east => date.yesterday().ok(),
        _ => Some(date),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Frequency {
    Yearly,
    Monthly,
    Weekly,
    Daily,
}

pub struct Recurrence {
    frequency: Frequency,
    interval: u16,
    count: Option<usize>,
    until: Option<Date>,
    week_starts: Weekday,
    months: Vec<i16>,
    month_days: Vec<i16>,
    /// Each with its place in the month or year, if it has one.
    weekdays: Vec<(Option<i16>, Weekday)>,
    positions: Vec<i16>,
}

impl Recurrence {
    pub fn parse(text: &str) -> Result<Recurrence> {
        let upper = text.to_ascii_uppercase();
        let parts = || upper.split(';').filter(|part| !part.is_empty());
        let frequency = match parts().find_map(|part| part.strip_prefix("FREQ=")) {
            Some("YEARLY") => Frequency::Yearly,
            Some("MONTHLY") => Frequency::Monthly,
            Some("WEEKLY") => Frequency::Weekly,
            Some("DAILY") => Frequency::Daily,
            _ => return Err(expected("an RRULE whose FREQ is YEARLY, MONTHLY, WEEKLY or DAILY", text)),
        };
        let mut rule = Recurrence {
            frequency,
            interval: 1,
            count: None,
            until: None,
            week_starts: Weekday::Monday,
            months: Vec::new(),
            month_days: Vec::new(),
            weekdays: Vec::new(),
            positions: Vec::new(),
        };
        for part in parts() {
            rule.set(part).ok_or_else(|| unsupported(&format!("{} in an RRULE", dayend_record::quote(part))))?;
        }
        Ok(rule)
    }

    fn set(&mut self, part: &str) -> Option<()> {
        let (name, value) = part.split_once('=')?;
        let places = |most| list(value, |text| place(text, most));
        match name {
            "FREQ" => {}
            "INTERVAL" => self.interval = value.parse().ok().filter(|&interval| interval > 0)?,
            "COUNT" => self.count = Some(value.parse().ok().filter(|&count| count > 0)?),
            "UNTIL" => self.until = Some(last_day(value)?),
            "WKST" => self.week_starts = weekday(value)?,
            "BYMONTH" => self.months = places(12).filter(|months| months.iter().all(|&month| month > 0))?,
            "BYMONTHDAY" => self.month_days = places(31)?,
            "BYSETPOS" => self.positions = places(366)?,
            "BYDAY" => self.weekdays = list(value, |text| self.placed_weekday(text))?,
            _ => return None,
        }
        Some(())
    }

    fn placed_weekday(&self, text: &str) -> Option<(Option<i16>, Weekday)> {
        let (nth, day) = text.split_at_checked(text.len().checked_sub(2)?)?;
        match self.frequency {
            _ if nth.is_empty() => Some((None, weekday(day)?)),
            Frequency::Yearly | Frequency::Monthly => Some((Some(place(nth, 53)?), weekday(day)?)),
            Frequency::Weekly | Frequency::Daily => None,
        }
    }

    pub fn is_endless(&self) -> bool {
        self.count.is_none() && self.until.is_none()
    }

    /// The occurrences after `start`, which itself counts as the first.
    pub fn after(&self, start: Date, effort: &mut Effort) -> Result<Vec<Date>> {
        let last = self.until.map_or(LAST_DATE, |until| until.min(LAST_DATE));
        let most = self.count.map_or(usize::MAX, |count| count - 1);
        let mut dates = Vec::new();
        for periods in (0..).step_by(self.interval.into()) {
            let Some(first) = self.period(start, periods).filter(|&first| first <= last && dates.len() < most) else {
                break;
            };
            let mut days = self.days_of_period(first, start);
            effort.spend(days.len().max(1))?;
            days.retain(|&date| self.matches(date, start));
            let chosen = days.iter().enumerate().filter(|&(index, _)| {
                allows(&self.positions, |&nth| is_nth(nth, index as i16, (days.len() - 1 - index) as i16))
            });
            dates.extend(chosen.map(|(_, &date)| date).filter(|&date| start < date && date <= last));
        }
        dates.truncate(most);
        Ok(dates)
    }

    /// The first day of the year, month, week or day that comes so many after that of `start`.
    fn period(&self, start: Date, periods: i64) -> Option<Date> {
        let months_on = |months: i64| {
            Date::new((i64::from(start.year()) + months / 12).try_into().ok()?, (months % 12 + 1) as i8, 1).ok()
        };
        match self.frequency {
            Frequency::Yearly => months_on(12 * periods),
            Frequency::Monthly => months_on(i64::from(start.month()) - 1 + periods),
            Frequency::Weekly => {
                Some(add_days(start, 7 * periods - i64::from(start.weekday().since(self.week_starts))))
            }
            Frequency::Daily => Some(add_days(start, periods)),
        }
    }

    fn days_of_period(&self, first: Date, start: Date) -> Vec<Date> {
        let month = |first: Date| days_from(first).take(first.days_in_month() as usize);
        match self.frequency {
            Frequency::Yearly => (1..=12)
                .filter(|&month| self.has_month(month, start))
                .filter_map(|month| Date::new(first.year(), month, 1).ok())
                .flat_map(month)
                .collect(),
            Frequency::Monthly => month(first).collect(),
            Frequency::Weekly => days_from(first).take(7).collect(),
            Frequency::Daily => vec![first],
        }
    }

    fn names_no_day(&self) -> bool {
        self.month_days.is_empty() && self.weekdays.is_empty()
    }

    fn has_month(&self, month: i8, start: Date) -> bool {
        if self.frequency == Frequency::Yearly && self.months.is_empty() && self.names_no_day() {
            return month == start.month();
        }
        allows(&self.months, |&it| it == i16::from(month))
    }

    fn matches(&self, date: Date, start: Date) -> bool {
        if !self.has_month(date.month(), start) {
            return false;
        }
        if self.names_no_day() {
            return match self.frequency {
                Frequency::Yearly | Frequency::Monthly => date.day() == start.day(),
                Frequency::Weekly => date.weekday() == start.weekday(),
                Frequency::Daily => true,
            };
        }
        let in_month = (i16::from(date.day() - 1), i16::from(date.days_in_month() - date.day()));
        let (before, after) = if self.frequency == Frequency::Yearly && self.months.is_empty() {
            (date.day_of_year() - 1, date.days_in_year() - date.day_of_year())
        } else {
            in_month
        };
        allows(&self.month_days, |&nth| is_nth(nth, in_month.0, in_month.1))
            && allows(&self.weekdays, |&(nth, weekday)| {
                weekday == date.weekday() && nth.is_none_or(|nth| is_nth(nth, before / 7, after / 7))
            })
    }
}

/// A part that is left out allows everything.
fn allows<T>(part: &[T], test: impl Fn(&T) -> bool) -> bool {
    part.is_empty() || part.iter().any(test)
}

/// Whether something with so many before and after it is the nth, counting from the end if that is negative.
fn is_nth(nth: i16, before: i16, after: i16) -> bool {
    nth == before + 1 || nth == -after - 1
}

fn list<T>(text: &str, read: impl Fn(&str) -> Option<T>) -> Option<Vec<T>> {
    text.split(',').map(read).collect::<Option<Vec<T>>>().filter(|items| items.len() <= 366)
}

fn place(text: &str, most: u16) -> Option<i16> {
    text.parse().ok().filter(|place: &i16| (1..=most).contains(&place.unsigned_abs()))
}

fn weekday(text: &str) -> Option<Weekday> {
    let index = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"].iter().position(|&name| name == text)?;
    Some(Weekday::Monday.wrapping_add(index as i64))
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_until_in_utc_gives_the_local_day() {
        let midnights = ["20301224T230000Z", "20301224T183000Z", "20301224T110000Z", "20301225T080000Z"];
        let ends = ["20301225T235959Z", "20301225T125959Z", "20301226T075959Z", "20301225T235900Z"];
        for until in midnights.into_iter().chain(ends).chain(["20301225", "20301225T000000Z", "20301225T230000"]) {
            assert_eq!(super::last_day(until), Some(jiff::civil::date(2030, 12, 25)), "{until}");
        }
    }
}
