//! The two kinds of day that are not worked.

use std::collections::BTreeMap;
use std::sync::Arc;

use dayend_record::Fault;
use jiff::civil::{Date, Weekday};

use crate::dates::{Faults, parse_weekday};

pub(crate) type Holidays = BTreeMap<Date, Arc<str>>;

pub(crate) fn holiday_name(name: Option<&str>) -> Arc<str> {
    name.filter(|name| !name.is_empty()).unwrap_or("holiday").into()
}

/// A bit for each day of the week, from Monday. At least one is clear.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Weekend(u8);

impl Weekend {
    pub const USUAL: Weekend = Weekend(0b110_0000);

    pub fn new(names: &[String], faults: &mut Faults) -> Weekend {
        let days = faults.each("weekend", names, |name| parse_weekday(name));
        let bits = days.iter().fold(0, |bits, day| bits | 1 << day.to_monday_zero_offset());
        if bits == 0x7f {
            faults.add(&["weekend"], Fault::definition("the weekend is the whole week").hint("leave a day to work on"));
            return Weekend::USUAL;
        }
        Weekend(bits)
    }

    pub fn has(self, weekday: Weekday) -> bool {
        self.0 >> weekday.to_monday_zero_offset() & 1 == 1
    }

    /// Bit n is set if day n + 1 of this date's month is not on the weekend.
    pub fn weekdays_of_month(self, date: Date) -> u32 {
        let weeks = (0..6).fold(0u64, |bits, week| bits | u64::from(!self.0 & 0x7f) << (7 * week));
        (weeks >> date.first_of_month().weekday().to_monday_zero_offset() & ((1 << date.days_in_month()) - 1)) as u32
    }
}
