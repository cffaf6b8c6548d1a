use dayend_record::Value;
use jiff::civil::{DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::Offset;

use super::DateFormat;
use super::date::Day;

/// Writes values with a decimal comma or a date format.
#[derive(Clone, Default)]
pub(crate) struct Speller {
    pub comma: bool,
    pub format: Option<DateFormat>,
}

impl Speller {
    pub fn is_plain(&self) -> bool {
        !self.comma && self.format.is_none()
    }

    /// Appends a value that is not nested, or says what the format would lose of it.
    pub fn write(&self, value: &Value, out: &mut Vec<u8>) -> Result<(), String> {
        let start = out.len();
        match (*value, &self.format) {
            (Value::Date(date), Some(format)) => write_moment(format, date.to_datetime(Time::midnight()), value, out)?,
            (Value::Timestamp(at) | Value::Timestamptz(at), Some(format)) => write_moment(format, at, value, out)?,
            (Value::Time(time), Some(format)) if format.is_time() => {
                write_moment(format, DateTime::default().date().to_datetime(time), value, out)?;
            }
            (Value::Decimal(_) | Value::Float(_), _) if self.comma => {
                value.write_text(out);
                out[start..].iter_mut().filter(|byte| **byte == b'.').for_each(|point| *point = b',');
            }
            _ => value.write_text(out),
        }
        Ok(())
    }
}

/// A timestamp's time follows a pattern that has only a date, and `Z` follows an instant if it has no offset.
fn write_moment(format: &DateFormat, at: DateTime, value: &Value, out: &mut Vec<u8>) -> Result<(), String> {
    let mut parts = BrokenDownTime::from(at);
    parts.set_offset(Some(Offset::UTC));
    let mut text = parts.to_string(&format.pattern).unwrap_or_default();
    if !format.has_time() && !matches!(value, Value::Date(_)) {
        text += &format!(" {}", Value::Time(at.time()));
    }
    let exact = format.scan(&text).filter(|read| {
        let same_day = matches!(read.day, Day::Sure(date) if date == at.date()) || matches!(value, Value::Time(_));
        same_day && read.time.unwrap_or(Time::midnight()) == at.time()
    });
    let Some(read) = exact else {
        return Err(format!("the format {:?} cannot hold {value} exactly", format.pattern));
    };
    out.extend_from_slice(text.as_bytes());
    if read.offset.is_none() && matches!(value, Value::Timestamptz(_)) {
        out.push(b'Z');
    }
    Ok(())
}
