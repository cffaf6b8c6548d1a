//! Turns a schedule's dates and clock times into instants, one at a time.

use jiff::Timestamp;
use jiff::civil::Date;

use crate::cron::Cron;
use crate::dates::{SECONDS_A_DAY, day_after, days_between, second_of_day, time_of_day};
use crate::timetable::Timetable;

/// One firing of a schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    pub at: Timestamp,
    /// When it would fire if no holiday shifted it. No two slots of a schedule have the same: to that end it is a
    /// millisecond early where a clock change pushes a slot onto the first instant of the next business date.
    pub unshifted: Timestamp,
    pub business_date: Date,
}

/// The slots of one business date.
pub struct DateSlots<'s> {
    timetable: &'s Timetable,
    date: Date,
    runs_on: Date,
    cursor: Cursor<'s>,
}

/// What is left of the date.
#[derive(Clone, Copy)]
enum Cursor<'s> {
    /// Each time on the clock fires once. These are seconds as `Timetable::time_from` counts them.
    Fixed { from: i32, end: i32 },
    /// Each instant fires at which the clock matches. These are Unix seconds.
    Rhythm { cron: &'s Cron, from: i64, end: i64 },
}

impl<'s> DateSlots<'s> {
    /// With `after`, it jumps over the slots up to that instant, but for those of a repeated hour.
    pub fn new(timetable: &'s Timetable, date: Date, runs_on: Date, after: Option<Timestamp>) -> DateSlots<'s> {
        let day = &timetable.day;
        let cursor = match timetable.rhythm() {
            Some(cron) if date == runs_on => {
                let start = day.instant(date, day.starts);
                let from = after.map_or(start, |after| after.max(start));
                Cursor::Rhythm { cron, from: from.as_second(), end: day.end(date).as_second() }
            }
            _ => {
                let start = second_of_day(day.starts);
                let from = after.map_or(start, |after| {
                    let clock = day.zone.to_datetime(after);
                    let days = days_between(runs_on, clock.date()).clamp(-1, 2) as i32;
                    start.max(days * SECONDS_A_DAY + second_of_day(clock.time()))
                });
                Cursor::Fixed { from, end: start + SECONDS_A_DAY }
            }
        };
        DateSlots { timetable, date, runs_on, cursor }
    }

    /// The slot for a clock time, unless a gap pushes it onto the same instant as a later time of this date.
    fn fixed_slot(&self, time: i32, end: i32) -> Option<Slot> {
        let day = &self.timetable.day;
        let clock = |time: i32| time_of_day(time % SECONDS_A_DAY);
        let (instant, in_gap) = day.resolve(self.date, clock(time));
        let at = if self.runs_on == self.date { instant } else { day.instant(self.runs_on, clock(time)) };
        let mut unshifted = instant;
        if in_gap {
            let later = self.timetable.time_from(self.date, time + 1, end);
            if later.is_some_and(|later| day.instant(self.date, clock(later)) == instant) {
                return None;
            }
            // The gap ends the business date, and the next one may have a slot of its own at that instant.
            if instant == day.end(self.date) {
                unshifted = Timestamp::from_millisecond(instant.as_millisecond() - 1).ok()?;
            }
        }
        Some(Slot { at, unshifted, business_date: self.date })
    }

    /// Looks at one stretch after another in which neither the offset nor the date on the wall changes.
    fn next_match(&self, cron: &Cron, mut from: i64, end: i64) -> Option<Timestamp> {
        let zone = &self.timetable.day.zone;
        while from < end {
            let instant = Timestamp::from_second(from).ok()?;
            let clock = zone.to_datetime(instant);
            let second = second_of_day(clock.time());
            let change = zone.following(instant).next().map_or(end, |change| change.timestamp().as_second());
            let stretch_end = end.min(change).min(from + i64::from(SECONDS_A_DAY - second));
            let time = cron.time_from(second).filter(|_| cron.matches(clock.date()));
            match time.map(|time| from + i64::from(time - second)) {
                Some(found) if found < stretch_end => return Timestamp::from_second(found).ok(),
                _ => from = stretch_end.max(from + 1),
            }
        }
        None
    }
}

impl Iterator for DateSlots<'_> {
    type Item = Slot;

    fn next(&mut self) -> Option<Slot> {
        loop {
            match self.cursor {
                Cursor::Fixed { from, end } => {
                    let time = self.timetable.time_from(self.date, from, end)?;
                    self.cursor = Cursor::Fixed { from: time + 1, end };
                    if let Some(slot) = self.fixed_slot(time, end) {
                        return Some(slot);
                    }
                }
                Cursor::Rhythm { cron, from, end } => {
                    let at = self.next_match(cron, from, end)?;
                    self.cursor = Cursor::Rhythm { cron, from: at.as_second() + 1, end };
                    return Some(Slot { at, unshifted: at, business_date: self.date });
                }
            }
        }
    }
}

/// Goes from one business date to the next, and merges the slots of all the dates that are shifted onto each.
pub struct SlotsAfter<'s> {
    timetable: &'s Timetable,
    after: Timestamp,
    /// The business date in which `after` lies.
    current: Date,
    next_date: Date,
    last_date: Date,
    /// Each date being merged, with its next slot.
    merging: Vec<(Slot, DateSlots<'s>)>,
}

impl<'s> SlotsAfter<'s> {
    pub fn new(timetable: &'s Timetable, after: Timestamp) -> SlotsAfter<'s> {
        let shifted = |date| timetable.runs_on(date).unwrap_or(date);
        let current = timetable.day.date_at(after);
        let (next_date, last_date) = (current.max(shifted(timetable.first)), shifted(timetable.last));
        SlotsAfter { timetable, after, current, next_date, last_date, merging: Vec::new() }
    }

    fn open(&mut self, runs_on: Date) {
        let (timetable, after) = (self.timetable, self.after);
        for date in timetable.dates_run_on(runs_on) {
            if timetable.is_planned(date) {
                let mut slots = DateSlots::new(timetable, date, runs_on, (runs_on == self.current).then_some(after));
                if let Some(slot) = slots.find(|slot| slot.at > after) {
                    self.merging.push((slot, slots));
                }
            }
        }
    }
}

impl Iterator for SlotsAfter<'_> {
    type Item = Slot;

    fn next(&mut self) -> Option<Slot> {
        while self.merging.is_empty() {
            if self.next_date > self.last_date {
                return None;
            }
            self.open(self.next_date);
            self.next_date = day_after(self.next_date);
        }
        let earliest = (0..self.merging.len()).min_by_key(|&index| self.merging[index].0)?;
        let (slot, rest) = &mut self.merging[earliest];
        Some(match rest.next() {
            Some(next) => std::mem::replace(slot, next),
            None => self.merging.swap_remove(earliest).0,
        })
    }
}
