//! On which business dates a schedule is planned, at which clock times, and where those are shifted to.

use std::sync::Arc;

use jiff::civil::Date;

use crate::cron::Cron;
use crate::dates::{SECONDS_A_DAY, day_after, day_before, days_between};
use crate::{BusinessDay, Calendar, OnHoliday};

#[derive(Clone, Debug)]
pub struct Timetable {
    pub day: BusinessDay,
    pub times: Times,
    pub dates: Dates,
    /// The first and last business dates.
    pub first: Date,
    pub last: Date,
    pub calendar: Arc<Calendar>,
    pub on_holiday: OnHoliday,
}

#[derive(Clone, Debug)]
pub enum Times {
    /// Its day fields go by the date on the wall, as in any cron.
    Cron(Cron),
    /// Seconds of the day, in order.
    At(Box<[i32]>),
}

#[derive(Clone, Debug)]
pub enum Dates {
    All,
    BusinessDays(Box<[i8]>),
    Every { days: i64, from: Date },
}

impl Timetable {
    /// Whether this business date can have slots, holidays aside.
    pub fn is_planned(&self, date: Date) -> bool {
        self.first <= date
            && date <= self.last
            && match &self.dates {
                Dates::All => true,
                Dates::BusinessDays(days) => {
                    self.calendar.place_in_month(date).is_some_and(|places| places.iter().any(|it| days.contains(it)))
                }
                Dates::Every { days, from } => days_between(*from, date) % days == 0,
            }
    }

    /// The business date during which this one's slots fire, unless they are skipped.
    pub fn runs_on(&self, mut date: Date) -> Option<Date> {
        while self.is_closed(date) {
            date = match self.on_holiday {
                OnHoliday::Next => day_after(date),
                OnHoliday::Previous => day_before(date),
                OnHoliday::Skip | OnHoliday::Run => return None,
            };
        }
        Some(date)
    }

    /// The inverse of `runs_on`.
    pub fn dates_run_on(&self, date: Date) -> impl Iterator<Item = Date> {
        std::iter::successors((!self.is_closed(date)).then_some(date), |&date| {
            let neighbour = match self.on_holiday {
                OnHoliday::Next => day_before(date),
                OnHoliday::Previous => day_after(date),
                OnHoliday::Skip | OnHoliday::Run => return None,
            };
            self.is_closed(neighbour).then_some(neighbour)
        })
    }

    fn is_closed(&self, date: Date) -> bool {
        !matches!(self.on_holiday, OnHoliday::Run) && !self.calendar.is_business_day(date)
    }

    pub fn rhythm(&self) -> Option<&Cron> {
        match &self.times {
            Times::Cron(cron) if cron.is_rhythm() => Some(cron),
            _ => None,
        }
    }

    /// The first clock time of this business date from `from` on. Both are seconds since the midnight that begins the
    /// date, so times that come after the next midnight are 24 hours and more.
    pub fn time_from(&self, date: Date, from: i32, end: i32) -> Option<i32> {
        if from < SECONDS_A_DAY
            && let Some(time) = self.times.first_from(date, from)
        {
            return Some(time);
        }
        let from = from.max(SECONDS_A_DAY);
        if from >= end {
            return None;
        }
        Some(self.times.first_from(day_after(date), from - SECONDS_A_DAY)? + SECONDS_A_DAY).filter(|&time| time < end)
    }
}

impl Times {
    fn first_from(&self, wall_date: Date, from: i32) -> Option<i32> {
        match self {
            Times::Cron(cron) => cron.time_from(from).filter(|_| cron.matches(wall_date)),
            Times::At(times) => times.get(times.partition_point(|&time| time < from)).copied(),
        }
    }
}
