//! Dates and times in their ISO 8601 spelling. These run for every field, and refuse what jiff's parser would bend:
//! it reads a timestamp as its date, drops an offset, and turns second 60 into 59.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time};

#[inline]
fn number(digits: &[u8]) -> Option<i32> {
    digits.iter().try_fold(0, |sum, digit| digit.is_ascii_digit().then(|| sum * 10 + i32::from(digit - b'0')))
}

/// `2027-01-31`, from the year 1.
#[inline]
pub fn parse_date(text: &[u8]) -> Option<Date> {
    let [y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1] = *text else { return None };
    let year = number(&[y0, y1, y2, y3]).filter(|&year| year > 0)?;
    Date::new(year as i16, number(&[m0, m1])? as i8, number(&[d0, d1])? as i8).ok()
}

/// `23:59`, `23:59:59` or `23:59:59.123456789`.
#[inline]
pub fn parse_time(text: &[u8]) -> Option<Time> {
    let [h0, h1, b':', m0, m1, ref rest @ ..] = *text else { return None };
    let (second, nanosecond) = match *rest {
        [] => (0, 0),
        [b':', s0, s1] => (number(&[s0, s1])?, 0),
        [b':', s0, s1, b'.', ref fraction @ ..] if (1..=9).contains(&fraction.len()) => {
            (number(&[s0, s1])?, number(fraction)? * 10i32.pow(9 - fraction.len() as u32))
        }
        _ => return None,
    };
    Time::new(number(&[h0, h1])? as i8, number(&[m0, m1])? as i8, second as i8, nanosecond).ok()
}

/// A date and a time with `T` or a space between them, or a date alone for its midnight. No offset.
#[inline]
pub fn parse_timestamp(text: &[u8]) -> Option<DateTime> {
    let (date, rest) = text.split_at_checked(10)?;
    let time = match rest {
        [] => Time::midnight(),
        [b'T' | b't' | b' ', time @ ..] => parse_time(time)?,
        _ => return None,
    };
    Some(parse_date(date)?.to_datetime(time))
}

/// A timestamp followed by `Z`, ` UTC`, `+01`, `+0100`, `+01:00` or `+01:00:00`. Gives the date and time in UTC.
#[inline]
pub fn parse_instant(text: &[u8]) -> Option<DateTime> {
    let offset_at = 11 + text.get(11..)?.iter().position(|byte| !matches!(byte, b'0'..=b'9' | b':' | b'.'))?;
    let local = parse_timestamp(&text[..offset_at])?;
    let offset = parse_offset(text[offset_at..].trim_ascii_start())?;
    local.checked_sub(SignedDuration::from_secs(offset.into())).ok().filter(|utc| utc.year() > 0)
}

/// Seconds east of UTC.
#[inline]
pub fn parse_offset(text: &[u8]) -> Option<i32> {
    let (sign, digits) = match text {
        b"Z" | b"z" | b"UTC" | b"GMT" => return Some(0),
        [b'+', digits @ ..] => (1, digits),
        [b'-', digits @ ..] => (-1, digits),
        _ => return None,
    };
    let (hours, minutes, seconds) = match *digits {
        [h0, h1] => (number(&[h0, h1])?, 0, 0),
        [h0, h1, m0, m1] | [h0, h1, b':', m0, m1] => (number(&[h0, h1])?, number(&[m0, m1])?, 0),
        [h0, h1, b':', m0, m1, b':', s0, s1] => (number(&[h0, h1])?, number(&[m0, m1])?, number(&[s0, s1])?),
        _ => return None,
    };
    (hours < 16 && minutes < 60 && seconds < 60).then_some(sign * (hours * 3600 + minutes * 60 + seconds))
}

#[inline]
fn pair(number: i8) -> [u8; 2] {
    [b'0' + number as u8 / 10, b'0' + number as u8 % 10]
}

#[inline]
pub fn write_date(date: Date, out: &mut Vec<u8>) {
    if date.year() < 0 {
        return out.extend_from_slice(date.to_string().as_bytes());
    }
    let ([y0, y1], [y2, y3]) = (pair((date.year() / 100) as i8), pair((date.year() % 100) as i8));
    let ([m0, m1], [d0, d1]) = (pair(date.month()), pair(date.day()));
    out.extend_from_slice(&[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1]);
}

/// Seconds always, and a fraction only as far as it goes.
#[inline]
pub fn write_time(time: Time, out: &mut Vec<u8>) {
    let ([h0, h1], [m0, m1], [s0, s1]) = (pair(time.hour()), pair(time.minute()), pair(time.second()));
    out.extend_from_slice(&[h0, h1, b':', m0, m1, b':', s0, s1]);
    if time.subsec_nanosecond() != 0 {
        let mut buffer = itoa::Buffer::new();
        // The leading 1 keeps the fraction's leading zeros.
        let digits = buffer.format(1_000_000_000 + time.subsec_nanosecond());
        out.push(b'.');
        out.extend_from_slice(&digits.trim_end_matches('0').as_bytes()[1..]);
    }
}

#[inline]
pub fn write_timestamp(timestamp: DateTime, separator: u8, out: &mut Vec<u8>) {
    write_date(timestamp.date(), out);
    out.push(separator);
    write_time(timestamp.time(), out);
}
