//! Checks a schedule's options, and says when it fires.

use std::sync::Arc;

use dayend_record::{Fault, Result, quote};
use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;

use crate::calendar::MONDAY_TO_FRIDAY;
use crate::cron::Cron;
use crate::dates::{FIRST_DATE, Faults, LAST_DATE, days_from, expected, parse_date, second_of_day};
use crate::slots::{DateSlots, SlotsAfter};
use crate::timetable::{Dates, Times, Timetable};
use crate::{BusinessDay, Calendar, CatchUp, EveryOptions, OnHoliday, ScheduleOptions, Slot};

#[derive(Clone, Debug)]
pub struct Schedule {
    timetable: Timetable,
    catch_up: Option<CatchUp>,
    description: Box<str>,
}

impl Schedule {
    /// `day` is the project's, whose zone `options.zone` overrides. `calendar` is what `options.calendar` names.
    pub fn new(
        options: &ScheduleOptions,
        mut day: BusinessDay,
        calendar: Option<Arc<Calendar>>,
    ) -> Result<Schedule, Vec<Fault>> {
        let mut faults = Faults::default();
        if let Some(zone) = options.zone.as_deref().and_then(|name| faults.take(&["zone"], parse_zone(name))) {
            day.zone = zone;
        }
        let times = Times::new(options, &mut faults);
        let dates = Dates::new(options, &mut faults);
        let on_holiday = faults.take(&[], on_holiday(options, calendar.is_some()));
        let mut first = faults.date("from", options.from.as_deref()).unwrap_or(FIRST_DATE);
        let last = faults.date("until", options.until.as_deref()).unwrap_or(LAST_DATE);
        if let Dates::Every { from, .. } = dates {
            first = first.max(from);
        }
        if last < first {
            faults.add(&["until"], Fault::definition(format!("the schedule ends before it begins on {first}")));
        }
        faults.finish()?;

        let timetable = Timetable {
            day,
            times,
            dates,
            first,
            last,
            calendar: calendar.unwrap_or_else(|| MONDAY_TO_FRIDAY.clone()),
            on_holiday: on_holiday.unwrap_or(OnHoliday::Run),
        };
        let schedule = Schedule { timetable, catch_up: options.catch_up, description: options.describe().into() };
        if days_from(first).take_while(|&date| date <= last).any(|date| schedule.slots_on(date).next().is_some()) {
            return Ok(schedule);
        }
        Err(vec![never_fires(options)])
    }

    pub fn day(&self) -> &BusinessDay {
        &self.timetable.day
    }

    /// The slots that fire later than `after`, in order.
    pub fn slots_after(&self, after: Timestamp) -> impl Iterator<Item = Slot> + '_ {
        SlotsAfter::new(&self.timetable, after)
    }

    /// The slots of this business date, in order, wherever they were shifted to.
    pub fn slots_on(&self, business_date: Date) -> impl Iterator<Item = Slot> + '_ {
        let timetable = &self.timetable;
        let runs_on = timetable.is_planned(business_date).then(|| timetable.runs_on(business_date)).flatten();
        runs_on.map(|runs_on| DateSlots::new(timetable, business_date, runs_on, None)).into_iter().flatten()
    }

    /// The last date that the calendar knows, if this business date's slots depend on a later one.
    pub fn calendar_ends_before(&self, date: Date) -> Option<Date> {
        let timetable = &self.timetable;
        let is_heeded =
            !matches!(timetable.on_holiday, OnHoliday::Run) || matches!(timetable.dates, Dates::BusinessDays(_));
        let needed = timetable.runs_on(date).map_or(date, |shifted| shifted.max(date));
        timetable.calendar.known_through().filter(|&through| is_heeded && through < needed)
    }

    /// Whether it is the calendar that leaves this business date with no slots.
    pub fn calendar_rules_out(&self, date: Date) -> bool {
        let timetable = &self.timetable;
        matches!(timetable.dates, Dates::BusinessDays(_)) && !timetable.is_planned(date)
            || timetable.runs_on(date).is_none()
    }

    /// Whether no business date has more than one slot.
    pub fn is_at_most_daily(&self) -> bool {
        match &self.timetable.times {
            Times::Cron(cron) => cron.has_one_time(),
            Times::At(times) => times.len() == 1,
        }
    }

    pub fn catch_up(&self) -> CatchUp {
        self.catch_up.unwrap_or(if self.is_at_most_daily() { CatchUp::All } else { CatchUp::Latest })
    }

    /// One short line for people.
    pub fn describe(&self) -> String {
        self.description.to_string()
    }
}

impl Times {
    fn new(options: &ScheduleOptions, faults: &mut Faults) -> Times {
        let at = options.at.as_deref().unwrap_or_default();
        if let Some(text) = &options.cron {
            let others = [
                ("at", options.at.is_some()),
                ("business_day", options.business_day.is_some()),
                ("every", options.every.is_some()),
            ];
            for (key, _) in others.into_iter().filter(|(_, given)| *given) {
                let fault = Fault::definition(format!("`{key}` does not go with `cron`"));
                faults.add(&[key], fault.hint("give `cron` alone, or `at` with `business_day` or `every`"));
            }
            if let Some(cron) = faults.take(&["cron"], Cron::parse(text)) {
                return Times::Cron(cron);
            }
        } else if at.is_empty() {
            faults.add(&["at"], Fault::definition("the schedule names no time").hint("add `at: \"02:30\"` or `cron:`"));
        }
        let mut times = faults.each("at", at, |text| parse_time(text).map(second_of_day));
        times.sort_unstable();
        times.dedup();
        Times::At(times.into())
    }
}

impl Dates {
    fn new(options: &ScheduleOptions, faults: &mut Faults) -> Dates {
        match (&options.business_day, &options.every) {
            (Some(_), Some(_)) => {
                faults.add(&["every"], Fault::definition("`every` does not go with `business_day`").hint("keep one"));
                Dates::All
            }
            (Some(days), None) => {
                let days = faults.each("business_day", days, |&day| match day {
                    -31..=-1 | 1..=31 => Ok(day),
                    _ => Err(expected("1 to 31, or -1 to -31 to count from the month's end", &day.to_string())),
                });
                Dates::BusinessDays(days.into())
            }
            (None, Some(every)) => faults.take(&["every"], Dates::every(every)).unwrap_or(Dates::All),
            (None, None) => Dates::All,
        }
    }

    fn every(options: &EveryOptions) -> Result<Dates> {
        let days = match (options.weeks, options.days) {
            (Some(weeks @ 1..), None) => 7 * i64::from(weeks),
            (None, Some(days @ 1..)) => days.into(),
            _ => return Err(Fault::definition("expected either `weeks` or `days`, of 1 or more")),
        };
        Ok(Dates::Every { days, from: parse_date(&options.from).map_err(|fault| fault.under(&["from"]))? })
    }
}

fn on_holiday(options: &ScheduleOptions, has_calendar: bool) -> Result<OnHoliday> {
    match (options.on_holiday, has_calendar) {
        (_, false) if let Some(name) = &options.calendar => {
            Err(Fault::definition(format!("there is no calendar {}", quote(name))).under(&["calendar"]))
        }
        _ if options.business_day.is_some() => Ok(OnHoliday::Run),
        (Some(choice), true) => Ok(choice),
        (None | Some(OnHoliday::Run), false) => Ok(OnHoliday::Run),
        (None, true) => Err(Fault::definition("a schedule with a calendar needs `on_holiday`")
            .hint("say what happens on a holiday or weekend: on_holiday: skip, next, previous or run")
            .under(&["calendar"])),
        (Some(_), false) => Err(Fault::definition("`on_holiday` needs a calendar to know the holidays")
            .hint("add `calendar:` with the name of a file in calendars/")
            .under(&["on_holiday"])),
    }
}

fn never_fires(options: &ScheduleOptions) -> Fault {
    let key = match options {
        ScheduleOptions { cron: Some(_), .. } => "cron",
        ScheduleOptions { business_day: Some(_), .. } => "business_day",
        ScheduleOptions { every: Some(_), .. } => "every",
        _ => "at",
    };
    Fault::definition(format!("this schedule never fires: {}", options.describe()))
        .hint("name a day that exists, and that `from`, `until` and the calendar allow")
        .under(&[key])
}

fn parse_zone(name: &str) -> Result<TimeZone> {
    TimeZone::get(name).ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
        Fault::definition(format!("unknown time zone {}", quote(name))).hint("write one such as America/Vancouver")
    })
}

fn parse_time(text: &str) -> Result<Time> {
    let time = Time::strptime("%H:%M", text).or_else(|_| Time::strptime("%H:%M:%S", text));
    time.map_err(|_| expected("a time from 00:00 to 23:59, with or without seconds", text))
}
