use std::fmt;
use std::sync::{Arc, LazyLock};

use dayend_record::json_schema::or;
use dayend_record::{Fault, Result};
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserializer, MapAccess, Visitor};

use crate::dates::{FIRST_DATE, Faults, LAST_DATE, day_after, parse_date};
use crate::days_off::{Holidays, Weekend, holiday_name};
use crate::holiday_rule::{self, Rule, RuleOptions};
use crate::ics;

/// A file in `calendars/`.
#[derive(Deserialize, Clone, Debug, Default, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CalendarOptions {
    /// For people.
    pub description: Option<String>,
    /// The days of the week that are not worked. The default is [sat, sun].
    weekend: Option<Vec<String>>,
    /// Dates, with or without a name.
    holidays: Vec<ListedHoliday>,
    /// Dates that are business days, whatever else says.
    working_days: Vec<String>,
    /// Holidays that come every year.
    rules: Vec<RuleOptions>,
    /// Paths of iCalendar files.
    pub ics: Vec<String>,
    /// The date up to which the holidays are complete.
    through: Option<String>,
}

/// A date, or a date with a name.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(transparent)]
struct ListedHoliday(NamedDate);

#[derive(Deserialize, Clone, Debug, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = or::<String>)]
struct NamedDate {
    /// Such as 2027-01-01.
    date: String,
    /// What the day is called.
    name: Option<String>,
}

impl<'de> Deserialize<'de> for ListedHoliday {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<ListedHoliday, D::Error> {
        struct DateOrMapping;

        impl<'de> Visitor<'de> for DateOrMapping {
            type Value = NamedDate;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a date such as 2027-01-01, or `date` and `name`")
            }

            fn visit_str<E: de::Error>(self, date: &str) -> Result<NamedDate, E> {
                Ok(NamedDate { date: date.to_owned(), name: None })
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<NamedDate, A::Error> {
                NamedDate::deserialize(MapAccessDeserializer::new(map))
            }
        }

        deserializer.deserialize_any(DateOrMapping).map(ListedHoliday)
    }
}

/// Which dates are business days. The default is Monday to Friday.
#[derive(Clone, Debug)]
pub struct Calendar {
    weekend: Weekend,
    holidays: Holidays,
    /// For each planned month, a bit for each of its business days.
    months: Arc<[u32]>,
    known_through: Option<Date>,
}

pub(crate) static MONDAY_TO_FRIDAY: LazyLock<Arc<Calendar>> =
    LazyLock::new(|| Arc::new(Calendar::of(Weekend::USUAL, Holidays::new(), &[], None)));

impl Default for Calendar {
    fn default() -> Calendar {
        Calendar::clone(&MONDAY_TO_FRIDAY)
    }
}

impl Calendar {
    /// `read_file` is given each path under `ics`, as it is written there.
    pub fn new(options: &CalendarOptions, read_file: &dyn Fn(&str) -> Result<String>) -> Result<Calendar, Vec<Fault>> {
        let mut faults = Faults::default();
        let weekend = options.weekend.as_ref().map_or(Weekend::USUAL, |names| Weekend::new(names, &mut faults));
        let listed = faults.each("holidays", &options.holidays, |ListedHoliday(holiday)| {
            Ok((parse_date(&holiday.date)?, holiday_name(holiday.name.as_deref())))
        });
        let listed = Holidays::from_iter(listed);
        let working_days = faults.each("working_days", &options.working_days, |text| match parse_date(text)? {
            date if listed.contains_key(&date) => {
                Err(Fault::definition(format!("{date} is also under `holidays`")).hint("take it out of one list"))
            }
            date => Ok(date),
        });
        let rules = faults.each("rules", &options.rules, Rule::new);
        let feeds = faults.each("ics", &options.ics, |path| {
            let text = read_file(path)?;
            ics::read(&text).map_err(|fault| fault.context(path))
        });
        let through = faults.date("through", options.through.as_deref());
        faults.finish()?;

        let last_dates = feeds.iter().filter_map(|feed| feed.last_date).chain(listed.keys().next_back().copied());
        let first_dates = feeds.iter().flat_map(|feed| feed.holidays.keys().next()).chain(listed.keys().next());
        let known_through = through.or(last_dates.max().map(|last| end_of_list(first_dates.min(), last)));
        let mut holidays = holiday_rule::holidays(&rules, weekend);
        holidays.extend(feeds.into_iter().flat_map(|feed| feed.holidays).chain(listed));
        Ok(Calendar::of(weekend, holidays, &working_days, known_through))
    }

    fn of(weekend: Weekend, mut holidays: Holidays, working_days: &[Date], known_through: Option<Date>) -> Calendar {
        let firsts = std::iter::successors(Some(FIRST_DATE), |first| Some(day_after(first.last_of_month())));
        let mut months: Vec<u32> =
            firsts.take_while(|&first| first <= LAST_DATE).map(|first| weekend.weekdays_of_month(first)).collect();
        holidays.retain(|date, _| (FIRST_DATE..=LAST_DATE).contains(date));
        for &date in holidays.keys() {
            months[month_index(date)] &= !day_bit(date);
        }
        for &date in working_days {
            months[month_index(date)] |= day_bit(date);
            holidays.remove(&date);
        }
        Calendar { weekend, holidays, months: months.into(), known_through }
    }

    pub fn is_business_day(&self, date: Date) -> bool {
        self.business_days_of_month(date) & day_bit(date) != 0
    }

    /// The name of the holiday on this date, or "holiday" if it has none. A plain weekend day is no holiday.
    pub fn holiday(&self, date: Date) -> Option<String> {
        self.holidays.get(&date).map(|name| name.to_string())
    }

    /// The last date up to which the holidays are complete, or `None` if they cannot run out.
    pub fn known_through(&self) -> Option<Date> {
        self.known_through
    }

    /// Which business day of its month this is: counted from 1 at the start, and from -1 at the end.
    pub(crate) fn place_in_month(&self, date: Date) -> Option<[i8; 2]> {
        let (days, bit) = (self.business_days_of_month(date), day_bit(date));
        let before = (days & (bit - 1)).count_ones() as i8;
        (days & bit != 0).then_some([before + 1, before - days.count_ones() as i8])
    }

    fn business_days_of_month(&self, date: Date) -> u32 {
        match self.months.get(month_index(date)) {
            Some(&days) => days,
            None => self.weekend.weekdays_of_month(date),
        }
    }
}

/// Past the end of the table for any date that is not planned.
fn month_index(date: Date) -> usize {
    let index = (i32::from(date.year()) - i32::from(FIRST_DATE.year())) * 12 + i32::from(date.month()) - 1;
    if index < 0 { usize::MAX } else { index as usize }
}

fn day_bit(date: Date) -> u32 {
    1 << (date.day() - 1)
}

/// People list whole years. But a list that runs a few months into another year says nothing of the rest of that one.
fn end_of_list(first: Option<&Date>, last: Date) -> Date {
    let runs_over = first.is_some_and(|first| first.year() < last.year()) && last.month() < 10;
    if runs_over { last } else { last.last_of_year() }
}
