//! Between instants and the clocks of a place. An instant is its date and time in UTC.

use dayend_record::quote;
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

#[derive(Clone)]
pub struct Zone(TimeZone);

pub const OUT_OF_RANGE: &str = "the result is outside the years 1 to 9999";

pub fn in_range<E>(at: Result<DateTime, E>) -> Result<DateTime, String> {
    at.ok().filter(|at| at.year() > 0).ok_or_else(|| OUT_OF_RANGE.into())
}

pub fn add_seconds(at: DateTime, seconds: i32) -> Result<DateTime, String> {
    in_range(at.checked_add(SignedDuration::from_secs(seconds.into())))
}

impl Zone {
    pub const UTC: Zone = Zone(TimeZone::UTC);

    /// The machine's, which the business date goes by too where no zone is named.
    pub fn system() -> Zone {
        Zone(TimeZone::system())
    }

    pub fn named(name: &str) -> Result<Zone, String> {
        let zone = TimeZone::get(name).ok().filter(|zone| !zone.is_unknown());
        zone.map(Zone)
            .ok_or_else(|| format!("expected a time zone such as America/Vancouver or UTC, found {}", quote(name)))
    }

    /// Seconds east of UTC.
    pub fn offset(&self, instant: DateTime) -> i32 {
        // No clocks change on the last day of 9999, which `Timestamp` does not reach.
        self.0.to_offset(Offset::UTC.to_timestamp(instant).unwrap_or(Timestamp::MAX)).seconds()
    }

    pub fn local(&self, instant: DateTime) -> Result<DateTime, String> {
        add_seconds(instant, self.offset(instant))
    }

    /// As in PostgreSQL, a skipped time has the offset from before the change, and a repeated one that from after it.
    pub fn instant(&self, local: DateTime) -> Result<DateTime, String> {
        let (AmbiguousOffset::Unambiguous { offset }
        | AmbiguousOffset::Gap { before: offset, .. }
        | AmbiguousOffset::Fold { after: offset, .. }) = self.0.to_ambiguous_timestamp(local).offset();
        add_seconds(local, -offset.seconds())
    }
}
