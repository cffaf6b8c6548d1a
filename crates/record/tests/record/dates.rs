use dayend_record::{Value, iso};
use jiff::SignedDuration;

use crate::support::{for_all, timestamp};

#[test]
fn dates_and_times_are_spelled_as_jiff_does_and_read_back() {
    for_all(10_000, |random| {
        let at = timestamp(random);
        let [date, time, both, instant] =
            [Value::Date(at.date()), Value::Time(at.time()), Value::Timestamp(at), Value::Timestamptz(at)]
                .map(|value| value.to_string());
        assert_eq!(both, at.to_string());
        assert_eq!(iso::parse_date(date.as_bytes()), Some(at.date()));
        assert_eq!(iso::parse_time(time.as_bytes()), Some(at.time()));
        assert_eq!(iso::parse_timestamp(both.as_bytes()), Some(at));
        assert_eq!(iso::parse_timestamp(format!("{date} {time}").as_bytes()), Some(at));
        assert_eq!(iso::parse_instant(instant.as_bytes()), Some(at));
    });
}

#[test]
fn an_offset_is_taken_off_and_never_dropped() {
    for_all(5_000, |random| {
        let (local, east) = (timestamp(random), random.i64(-959..=959));
        let (sign, colon) = (if east < 0 { '-' } else { '+' }, if random.bool() { ":" } else { "" });
        let text = format!("{local}{sign}{:02}{colon}{:02}", east.abs() / 60, east.abs() % 60);
        let ahead = iso::parse_instant(text.as_bytes()).map(|utc| local.duration_since(utc));
        assert_eq!(ahead, Some(SignedDuration::from_mins(east)), "{text}");
        assert_eq!(iso::parse_timestamp(text.as_bytes()), None, "{text}");
    });
}

#[test]
fn what_would_have_to_be_bent_is_refused() {
    for text in ["2027-02-29", "1900-02-29", "2027-13-01", "0000-01-01", "2027-1-31", "2027-01-31T00:00", ""] {
        assert_eq!(iso::parse_date(text.as_bytes()), None, "{text}");
    }
    for text in ["24:00", "23:59:60", "12:60", "12:00:00.", "12:00:00.1234567891", "12:00Z", "1:00"] {
        assert_eq!(iso::parse_time(text.as_bytes()), None, "{text}");
    }
    for text in ["2027-01-31T12:00", "2027-01-31T12:00+16", "9999-12-31T23:30-01", "0001-01-01T00:30+01"] {
        assert_eq!(iso::parse_instant(text.as_bytes()), None, "{text}");
    }
}
