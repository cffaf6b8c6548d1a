//! Business calendars, and the times at which a schedule fires.
//! Nothing here reads the clock or a file: time is an argument, and so is the way to read a holiday feed.

mod business_day;
mod calendar;
mod cron;
mod dates;
mod days_off;
mod holiday_rule;
mod ics;
mod recurrence;
mod schedule;
mod schedule_options;
mod slots;
mod timetable;

pub use business_day::BusinessDay;
pub use calendar::{Calendar, CalendarOptions};
pub use schedule::Schedule;
pub use schedule_options::{CatchUp, EveryOptions, OnHoliday, ScheduleOptions};
pub use slots::Slot;
