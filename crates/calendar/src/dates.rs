//! The years that are planned, and small things about dates that the other modules share.

use dayend_record::english::{WEEKDAYS, find_name};
use dayend_record::{Fault, Result, iso, quote};
use jiff::SignedDuration;
use jiff::civil::{Date, Time, Weekday, date};

/// Holidays and slots exist between these dates, so every search ends, and date arithmetic cannot overflow.
pub const FIRST_DATE: Date = date(1900, 1, 1);
pub const LAST_DATE: Date = date(2299, 12, 31);

pub const SECONDS_A_DAY: i32 = 86_400;

pub fn add_days(date: Date, days: i64) -> Date {
    date.saturating_add(SignedDuration::from_hours(24 * days))
}

pub fn day_after(date: Date) -> Date {
    date.tomorrow().unwrap_or(date)
}

pub fn day_before(date: Date) -> Date {
    date.yesterday().unwrap_or(date)
}

pub fn days_between(earlier: Date, later: Date) -> i64 {
    later.duration_since(earlier).as_secs() / i64::from(SECONDS_A_DAY)
}

pub fn days_from(date: Date) -> impl Iterator<Item = Date> {
    std::iter::successors(Some(date), |date| date.tomorrow().ok())
}

pub fn second_of_day(time: Time) -> i32 {
    i32::from(time.hour()) * 3600 + i32::from(time.minute()) * 60 + i32::from(time.second())
}

pub fn time_of_day(second: i32) -> Time {
    Time::constant((second / 3600) as i8, (second / 60 % 60) as i8, (second % 60) as i8, 0)
}

pub fn expected(what: &str, found: &str) -> Fault {
    Fault::definition(format!("expected {what}, found {}", quote(found)))
}

pub fn parse_weekday(text: &str) -> Result<Weekday> {
    let index = find_name(text, &WEEKDAYS).ok_or_else(|| expected("a day of the week such as mon", text))?;
    Ok(Weekday::Sunday.wrapping_add(index as i64))
}

pub fn parse_date(text: &str) -> Result<Date> {
    planned(iso::parse_date(text.as_bytes()).ok_or_else(|| expected("a date such as 2027-01-31", text))?)
}

pub fn planned(date: Date) -> Result<Date> {
    if (FIRST_DATE..=LAST_DATE).contains(&date) {
        return Ok(date);
    }
    Err(expected(&format!("a date from {FIRST_DATE} to {LAST_DATE}"), &date.to_string()))
}

/// Gathers faults, so that one look at a definition shows them all.
#[derive(Default)]
pub struct Faults(Vec<Fault>);

impl Faults {
    pub fn add(&mut self, keys: &[&str], fault: Fault) {
        self.0.push(fault.under(keys));
    }

    pub fn take<T>(&mut self, keys: &[&str], result: Result<T>) -> Option<T> {
        result.map_err(|fault| self.add(keys, fault)).ok()
    }

    /// What `read` makes of those items of a list that are in order.
    pub fn each<I, T>(&mut self, key: &str, items: &[I], mut read: impl FnMut(&I) -> Result<T>) -> Vec<T> {
        items.iter().enumerate().filter_map(|(index, item)| self.take(&[key, &index.to_string()], read(item))).collect()
    }

    pub fn date(&mut self, key: &str, text: Option<&str>) -> Option<Date> {
        self.take(&[key], parse_date(text?))
    }

    pub fn finish(self) -> Result<(), Vec<Fault>> {
        if self.0.is_empty() { Ok(()) } else { Err(self.0) }
    }
}
