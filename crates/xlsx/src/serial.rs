//! A spreadsheet's dates and times, which are numbers of days, to the millisecond.

use dayend_record::Value;
use jiff::SignedDuration;
use jiff::civil::{DateTime, Time, datetime};

pub const DAY_MILLIS: i64 = 86_400_000;

/// The 1900 system counts a 29 February 1900 that never was, so the days before it have another origin.
const PHANTOM_DAY: i64 = 60;
const ORIGIN_1900: DateTime = datetime(1899, 12, 30, 0, 0, 0, 0);
pub const ORIGIN_1904: DateTime = datetime(1904, 1, 1, 0, 0, 0, 0);

pub fn millis(serial: f64) -> i64 {
    (serial * DAY_MILLIS as f64).round() as i64
}

/// A time if there is no day in it, a date if there is no time, and otherwise a timestamp.
pub fn to_value(serial: f64, is_1904: bool) -> Option<Value<'static>> {
    let millis = Some(millis(serial)).filter(|millis| *millis >= 0 && serial.is_finite())?;
    let (origin, millis) = match millis / DAY_MILLIS {
        0 => return Some(Value::Time(Time::midnight() + SignedDuration::from_millis(millis))),
        _ if is_1904 => (ORIGIN_1904, millis),
        PHANTOM_DAY => return None,
        ..PHANTOM_DAY => (ORIGIN_1900, millis + DAY_MILLIS),
        _ => (ORIGIN_1900, millis),
    };
    let at = origin.checked_add(SignedDuration::from_millis(millis)).ok()?;
    Some(if millis % DAY_MILLIS == 0 { Value::Date(at.date()) } else { Value::Timestamp(at) })
}

/// In the 1900 system. `None` where a cell cannot hold it exactly.
pub fn of_timestamp(at: DateTime) -> Option<f64> {
    let millis = whole_millis(at.duration_since(ORIGIN_1900)).filter(|_| at.year() >= 1900)?;
    let millis = if millis / DAY_MILLIS <= PHANTOM_DAY { millis - DAY_MILLIS } else { millis };
    Some(millis as f64 / DAY_MILLIS as f64)
}

pub fn of_time(time: Time) -> Option<f64> {
    whole_millis(time.duration_since(Time::midnight())).map(|millis| millis as f64 / DAY_MILLIS as f64)
}

fn whole_millis(duration: SignedDuration) -> Option<i64> {
    (duration.subsec_nanos() % 1_000_000 == 0).then(|| duration.as_millis() as i64)
}
