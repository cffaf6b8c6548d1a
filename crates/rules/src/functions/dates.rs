use dayend_record::{Decimal as Number, Value, names, quote};
use jiff::SignedDuration;
use jiff::civil::{self, DateTime};

use super::{Overload, plain, prepared};
use crate::checked::{Checked, Outcome};
use crate::interval::{DAY, HOUR, Interval as Length, MINUTE, SECOND};
use crate::kind::Kind::{Date, Decimal, Float, Integer, Interval, Text, Time, Timestamp, Timestamptz};
use crate::node::{Context, Function, function};
use crate::zone::{OUT_OF_RANGE, Zone, in_range};

pub const TABLE: &[Overload] = &[
    plain("+", &[Date, Integer], Date, |v, _| add_days(v[0].date(), v[1].integer()).map(Value::Date)),
    plain("+", &[Integer, Date], Date, |v, _| add_days(v[1].date(), v[0].integer()).map(Value::Date)),
    plain("-", &[Date, Integer], Date, |v, _| add_days(v[0].date(), v[1].integer().saturating_neg()).map(Value::Date)),
    plain("-", &[Date, Date], Integer, |v, _| {
        Ok(Value::Integer(v[0].date().duration_since(v[1].date()).as_hours() / 24))
    }),
    plain("+", &[Timestamp, Interval], Timestamp, |v, context| shift(v[0], Length::of(&v[1]), context)),
    plain("+", &[Timestamptz, Interval], Timestamptz, |v, context| shift(v[0], Length::of(&v[1]), context)),
    plain("+", &[Time, Interval], Time, |v, context| shift(v[0], Length::of(&v[1]), context)),
    plain("+", &[Interval, Timestamp], Timestamp, |v, context| shift(v[1], Length::of(&v[0]), context)),
    plain("+", &[Interval, Timestamptz], Timestamptz, |v, context| shift(v[1], Length::of(&v[0]), context)),
    plain("+", &[Date, Time], Timestamp, |v, _| Ok(Value::Timestamp(v[0].date().to_datetime(v[1].time())))),
    plain("-", &[Timestamp, Interval], Timestamp, shift_back),
    plain("-", &[Timestamptz, Interval], Timestamptz, shift_back),
    plain("-", &[Time, Interval], Time, shift_back),
    plain("-", &[Timestamp, Timestamp], Interval, difference),
    plain("-", &[Timestamptz, Timestamptz], Interval, difference),
    plain("-", &[Time, Time], Interval, |v, context| {
        Length { nanoseconds: v[0].time().duration_since(v[1].time()).as_nanos(), ..Length::default() }
            .value(context.arena)
    }),
    plain("+", &[Interval, Interval], Interval, |v, context| {
        Length::of(&v[0]).plus(Length::of(&v[1])).value(context.arena)
    }),
    plain("-", &[Interval, Interval], Interval, |v, context| {
        Length::of(&v[0]).plus(Length::of(&v[1]).times(-1)).value(context.arena)
    }),
    plain("-", &[Interval], Interval, |v, context| Length::of(&v[0]).times(-1).value(context.arena)),
    plain("*", &[Integer, Interval], Interval, |v, context| {
        Length::of(&v[1]).times(v[0].integer()).value(context.arena)
    }),
    plain("*", &[Interval, Integer], Interval, |v, context| {
        Length::of(&v[0]).times(v[1].integer()).value(context.arena)
    }),
    plain("age", &[Timestamp, Timestamp], Interval, age),
    plain("age", &[Timestamptz, Timestamptz], Interval, age),
    plain("make_date", &[Integer, Integer, Integer], Date, |v, _| {
        let date = make_date(v[0].integer(), v[1].integer(), v[2].integer());
        date.map(Value::Date).ok_or_else(|| format!("there is no day {} of month {} in the year {}", v[2], v[1], v[0]))
    }),
    plain("to_timestamp", &[Decimal], Timestamptz, from_epoch),
    prepared("timezone", &[Text, Timestamptz], Timestamp, &[0], |s| at_time_zone(s[0])),
    prepared("timezone", &[Text, Timestamp], Timestamptz, &[0], |s| at_time_zone(s[0])),
    // PostgreSQL takes a date for its midnight in the session's zone, not in the one that is named.
    prepared("timezone", &[Text, Date], Timestamp, &[0], |s| at_time_zone(s[0])),
    prepared("extract date_part", &[Text, Date], Decimal, &[0], |s| extract(s[0], Part::is_in_date)),
    prepared("extract date_part", &[Text, Timestamp], Decimal, &[0], |s| extract(s[0], |_| true)),
    prepared("extract date_part", &[Text, Timestamptz], Decimal, &[0], |s| extract(s[0], |_| true)),
    prepared("extract date_part", &[Text, Time], Decimal, &[0], |s| extract(s[0], Part::is_in_time)),
    prepared("extract date_part", &[Text, Interval], Decimal, &[0], |s| extract(s[0], Part::is_in_interval)),
    prepared("date_trunc", &[Text, Timestamp], Timestamp, &[0], truncate),
    prepared("date_trunc", &[Text, Timestamptz], Timestamptz, &[0], truncate),
    prepared("date_trunc", &[Text, Date], Date, &[0], truncate),
    plain("to_timestamp", &[Float], Timestamptz, |v, context| {
        let seconds =
            Number::new((v[0].float() * 1e6).round_ties_even() as i128, 6).filter(|_| v[0].float().is_finite());
        from_epoch(&[Value::Decimal(seconds.ok_or(OUT_OF_RANGE)?)], context)
    }),
];

const EPOCH: DateTime = civil::date(1970, 1, 1).at(0, 0, 0, 0);

pub fn make_date(year: i64, month: i64, day: i64) -> Option<civil::Date> {
    let year = year.try_into().ok().filter(|&year| year > 0)?;
    civil::Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()
}

pub fn add_days(date: civil::Date, days: i64) -> Result<civil::Date, String> {
    let moved = date.checked_add(SignedDuration::from_secs(days.saturating_mul(86_400)));
    moved.ok().filter(|date| date.year() > 0).ok_or_else(|| OUT_OF_RANGE.into())
}

/// What a calendar and a clock in the session's zone show. A time alone is on the first day of 1970.
pub fn local(value: Value, context: &Context) -> Result<DateTime, String> {
    match value {
        Value::Date(date) => Ok(date.into()),
        Value::Time(time) => Ok(EPOCH.date().to_datetime(time)),
        Value::Timestamptz(instant) => context.zone.local(instant),
        _ => Ok(value.timestamp()),
    }
}

fn shift<'a>(value: Value, length: Length, context: &Context) -> Outcome<'a> {
    Ok(match value {
        Value::Time(time) => {
            Value::Time(time.wrapping_add(SignedDuration::from_nanos((length.nanoseconds % DAY) as i64)))
        }
        Value::Timestamptz(instant) => Value::Timestamptz(length.after(instant, context.zone)?),
        _ => Value::Timestamp(length.after(value.timestamp(), &Zone::UTC)?),
    })
}

fn shift_back<'a>(v: &[Value<'a>], context: &Context<'a>) -> Outcome<'a> {
    shift(v[0], Length::of(&v[1]).times(-1), context)
}

fn difference<'a>(v: &[Value<'a>], context: &Context<'a>) -> Outcome<'a> {
    Length::between(v[0].timestamp(), v[1].timestamp()).value(context.arena)
}

fn age<'a>(v: &[Value<'a>], context: &Context<'a>) -> Outcome<'a> {
    Length::age(local(v[0], context)?, local(v[1], context)?).value(context.arena)
}

fn from_epoch<'a>(v: &[Value<'a>], _: &Context<'a>) -> Outcome<'a> {
    let nanoseconds = v[0].decimal().rescale(9).map(Number::units).filter(|count| count.abs() < 10_000 * 366 * DAY);
    let nanoseconds = nanoseconds.ok_or_else(|| format!("expected seconds since 1970, found {}", v[0]))?;
    Length { nanoseconds, ..Length::default() }.after(EPOCH, &Zone::UTC).map(Value::Timestamptz)
}

fn at_time_zone(name: &str) -> Result<Function, String> {
    let zone = Zone::named(name)?;
    Ok(function(move |v, context| match v[1] {
        Value::Timestamp(at) => zone.instant(at).map(Value::Timestamptz),
        Value::Date(date) => zone.local(context.zone.instant(date.into())?).map(Value::Timestamp),
        instant => zone.local(instant.timestamp()).map(Value::Timestamp),
    }))
}

/// In the order of size, as far as `Microsecond`.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Part {
    Century,
    Decade,
    Year,
    Quarter,
    Month,
    Week,
    Day,
    Hour,
    Minute,
    Second,
    Millisecond,
    Microsecond,
    Epoch,
    Dow,
    IsoDow,
    Doy,
    IsoYear,
}

const PARTS: [(&str, Part); 17] = [
    ("century", Part::Century),
    ("decade", Part::Decade),
    ("year", Part::Year),
    ("quarter", Part::Quarter),
    ("month", Part::Month),
    ("week", Part::Week),
    ("day", Part::Day),
    ("hour", Part::Hour),
    ("minute", Part::Minute),
    ("second", Part::Second),
    ("millisecond", Part::Millisecond),
    ("microsecond", Part::Microsecond),
    ("epoch", Part::Epoch),
    ("dow", Part::Dow),
    ("isodow", Part::IsoDow),
    ("doy", Part::Doy),
    ("isoyear", Part::IsoYear),
];

impl Part {
    fn named(name: &str, is_allowed: fn(Part) -> bool) -> Result<Part, String> {
        let (lower, allowed) = (name.to_lowercase(), || PARTS.iter().filter(|(_, part)| is_allowed(*part)));
        let found = allowed().find(|(known, _)| *known == lower.strip_suffix('s').unwrap_or(&lower));
        found.map(|(_, part)| *part).ok_or_else(|| {
            let hint = names::suggest(name, "parts of this type", allowed().map(|(known, _)| *known));
            format!("{} is not a part that can be used here: {hint}", quote(&lower))
        })
    }

    fn is_in_date(self) -> bool {
        !(Part::Hour..=Part::Microsecond).contains(&self)
    }

    fn is_in_time(self) -> bool {
        (Part::Hour..=Part::Epoch).contains(&self)
    }

    fn is_in_interval(self) -> bool {
        matches!(self, Part::Year | Part::Month) || (Part::Day..=Part::Epoch).contains(&self)
    }
}

/// With PostgreSQL's scale, which stops at microseconds, unless there are nanoseconds to keep.
fn fractional(nanoseconds: i128, scale: u8) -> Outcome<'static> {
    let exact = Number::new(nanoseconds, scale + 3).ok_or(OUT_OF_RANGE)?;
    Ok(Value::Decimal(exact.rescale(scale).unwrap_or(exact)))
}

fn extract(name: &str, is_allowed: fn(Part) -> bool) -> Result<Function, String> {
    let part = Part::named(name, is_allowed)?;
    Ok(function(move |v, context| match (part, v[1]) {
        (_, Value::Group(_)) => part_of_interval(part, Length::of(&v[1])),
        (Part::Epoch, Value::Date(date)) => Ok(Value::Decimal(date.duration_since(EPOCH.date()).as_secs().into())),
        (Part::Epoch, Value::Timestamptz(instant)) => fractional(instant.duration_since(EPOCH).as_nanos(), 6),
        (_, value) => part_of_timestamp(part, local(value, context)?),
    }))
}

fn part_of_timestamp(part: Part, at: DateTime) -> Outcome<'static> {
    let whole: i16 = match part {
        Part::Century => (at.year() + 99) / 100,
        Part::Decade => at.year() / 10,
        Part::Year => at.year(),
        Part::Quarter => ((at.month() + 2) / 3).into(),
        Part::Month => at.month().into(),
        Part::Week => at.date().iso_week_date().week().into(),
        Part::Day => at.day().into(),
        Part::Dow => at.weekday().to_sunday_zero_offset().into(),
        Part::IsoDow => at.weekday().to_monday_one_offset().into(),
        Part::Doy => at.day_of_year(),
        Part::IsoYear => at.date().iso_week_date().year(),
        Part::Epoch => return fractional(at.duration_since(EPOCH).as_nanos(), 6),
        _ => return part_of_interval(part, Length::between(at, at.date().into())),
    };
    Ok(Value::Decimal(i64::from(whole).into()))
}

fn part_of_interval(part: Part, length: Length) -> Outcome<'static> {
    let Length { months, nanoseconds, .. } = length;
    let whole = match part {
        Part::Year => months / 12,
        Part::Month => months % 12,
        Part::Day => length.days,
        Part::Hour => nanoseconds / HOUR,
        Part::Minute => nanoseconds % HOUR / MINUTE,
        Part::Second => return fractional(nanoseconds % MINUTE, 6),
        Part::Millisecond => return fractional(nanoseconds % MINUTE, 3),
        Part::Microsecond => return fractional(nanoseconds % MINUTE, 0),
        // A whole year is 365.25 days, and not 12 months of 30.
        _ => return fractional(length.length() + months / 12 * (5 * DAY + 6 * HOUR), 6),
    };
    Ok(Value::Decimal((whole as i64).into()))
}

fn truncate(settings: &[&str]) -> Result<Function, String> {
    let part = Part::named(settings[0], |part| part <= Part::Microsecond)?;
    Ok(function(move |v, context| {
        let at = local(v[1], context)?;
        let start = start_of(part, at).ok_or(OUT_OF_RANGE)?;
        Ok(match v[1] {
            Value::Date(_) => Value::Date(start.date()),
            Value::Timestamptz(_) if part <= Part::Day => Value::Timestamptz(context.zone.instant(start)?),
            // An hour that the clocks repeat keeps its offset.
            Value::Timestamptz(instant) => Value::Timestamptz(in_range(instant.checked_sub(at.duration_since(start)))?),
            _ => Value::Timestamp(start),
        })
    }))
}

fn start_of(part: Part, at: DateTime) -> Option<DateTime> {
    let (year, month) = (i64::from(at.year()), i64::from(at.month()));
    let clock = |unit: i128| {
        let excess = at.time().duration_since(civil::Time::midnight()).as_nanos() % unit;
        at.checked_sub(SignedDuration::from_nanos(excess as i64)).ok()
    };
    let date = match part {
        Part::Century => make_date((year - 1) / 100 * 100 + 1, 1, 1),
        Part::Decade => make_date(year / 10 * 10, 1, 1),
        Part::Year => make_date(year, 1, 1),
        Part::Quarter => make_date(year, (month - 1) / 3 * 3 + 1, 1),
        Part::Month => make_date(year, month, 1),
        Part::Week => add_days(at.date(), -i64::from(at.weekday().to_monday_zero_offset())).ok(),
        Part::Day => Some(at.date()),
        Part::Hour => return clock(HOUR),
        Part::Minute => return clock(MINUTE),
        Part::Second => return clock(SECOND),
        Part::Millisecond => return clock(SECOND / 1_000),
        _ => return clock(SECOND / 1_000_000),
    };
    date.map(DateTime::from)
}
