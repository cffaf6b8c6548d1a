//! Rows as the tuples of an INSERT, each followed by a comma.

use std::io::Write;

use dayend_port::{Column, Destination, Encoder};
use dayend_record::{Arena, Decimal, Problem, Type, Value, iso, quote};
use jiff::civil::{DateTime, date};

use crate::json;
use crate::types::{Quirk, Storage};

const FIRST_TIMESTAMP: DateTime = date(1970, 1, 1).at(0, 0, 1, 0);

pub(crate) struct TupleEncoder {
    destination: Destination,
    /// One for each of the destination's columns.
    storage: Vec<Storage>,
    /// What is left of `max_allowed_packet` beside the rest of the statement.
    most_bytes: usize,
}

impl TupleEncoder {
    pub fn new(mut destination: Destination, storage: Vec<Storage>, most_bytes: usize) -> TupleEncoder {
        for ((column, from), storage) in destination.columns.iter_mut().zip(&destination.field_types).zip(&storage) {
            if matches!(storage.quirk, Quirk::Flag) && from.is_number() {
                column.ty = Some(Type::Integer);
                column.limits.integers = Some((i8::MIN.into(), i8::MAX.into()));
            }
        }
        TupleEncoder { destination, storage, most_bytes }
    }
}

impl Encoder for TupleEncoder {
    fn encode<'a>(&mut self, values: &[Value<'a>], arena: &'a Arena, out: &mut Vec<u8>) -> Result<(), Problem> {
        let start = out.len();
        self.destination.each_fitted(values, arena, |index, value| {
            let column = &self.destination.columns[index];
            out.push(if index == 0 { b'(' } else { b',' });
            write_value(*value, column, &self.storage[index], out)
                .map_err(|found| format!("expected {}, found {found}", column.native))
        })?;
        out.extend_from_slice(if values.is_empty() { b"()," } else { b")," });
        match out.len() - start {
            size if size > self.most_bytes => Err(Problem::in_record(format!(
                "the row takes {size} bytes to send, and the server's max_allowed_packet leaves room for {}: raise it",
                self.most_bytes
            ))),
            _ => Ok(()),
        }
    }
}

/// The error says what was found.
#[inline]
fn write_value(value: Value, column: &Column, storage: &Storage, out: &mut Vec<u8>) -> Result<(), String> {
    if !matches!(storage.quirk, Quirk::None) {
        check_quirk(value, &storage.quirk, column)?;
    }
    match value {
        Value::Null if storage.replaces_null => {
            return Err(
                "none, and the server would make a value up: give one, or leave the column out of `write.columns`"
                    .into(),
            );
        }
        Value::Null => out.extend_from_slice(b"null"),
        Value::Boolean(flag) => out.push(b'0' + u8::from(flag)),
        Value::Integer(_) => value.write_text(out),
        Value::Decimal(decimal) => match storage.quirk {
            Quirk::SpelledDecimal { in_key: true } => quoted(out, |out| decimal.normalize().write(out)),
            Quirk::SpelledDecimal { .. } => quoted(out, |out| decimal.write(out)),
            _ if column.limits.decimal_places.is_some() => decimal.normalize().write(out),
            _ => decimal.write(out),
        },
        Value::Float(float) if !float.is_finite() => return Err(format!("{value}, which MySQL has no way to store")),
        Value::Float(float) => {
            // The short spelling of the largest 32-bit float is a little larger than it is.
            let is_single = column.limits.single_precision && !matches!(storage.quirk, Quirk::FixedPlaces(_));
            write!(out, "{:e}", if is_single { f64::from(float as f32) } else { float }).expect("a Vec takes all");
        }
        Value::Date(day) if day.year() >= 1 => quoted(out, |out| iso::write_date(day, out)),
        Value::Timestamp(at) | Value::Timestamptz(at) if at.year() >= 1 => {
            quoted(out, |out| iso::write_timestamp(at, b' ', out));
        }
        Value::Date(_) | Value::Timestamp(_) | Value::Timestamptz(_) => {
            return Err(format!("{value}, which is before the year 1"));
        }
        Value::Time(time) => quoted(out, |out| iso::write_time(time, out)),
        Value::Text(text) | Value::Json(text) => {
            if let Some(repertoire) = &storage.repertoire
                && let Some(missing) = repertoire.first_missing(text)
            {
                let (charset, number) = (&repertoire.name, u32::from(missing));
                return Err(format!(
                    "{}, and the character set {charset} has no {missing:?} (U+{number:04X})",
                    quote(text)
                ));
            }
            write_text(text.as_bytes(), out);
        }
        Value::Bytes(bytes) => write_hex(bytes, out),
        Value::Group(_) | Value::List(_) => return Err(format!("{value}, which is more than one value")),
    }
    Ok(())
}

fn check_quirk(value: Value, quirk: &Quirk, column: &Column) -> Result<(), String> {
    let why = match (quirk, value) {
        (Quirk::Unsigned, Value::Decimal(decimal)) if decimal < Decimal::ZERO => "is negative".to_owned(),
        (Quirk::Unsigned, Value::Float(float)) if float < 0.0 => "is negative".to_owned(),
        (Quirk::Unsigned64, Value::Decimal(decimal)) if u64::try_from(decimal.units()).is_err() => {
            format!("is outside 0 to {}", u64::MAX)
        }
        // The server would take 69 for 2069.
        (Quirk::Year, Value::Integer(year)) if !matches!(year, 0 | 1901..=2155) => "is outside 1901 to 2155".to_owned(),
        (&Quirk::FixedPlaces(places), Value::Float(float))
            if float.is_finite() && !survives_places(float, places, column.limits.single_precision) =>
        {
            "would be rounded".to_owned()
        }
        (Quirk::DropsTrailingSpaces, Value::Text(text)) if text.ends_with(' ') => {
            "would lose its trailing spaces: trim it with rtrim() in `map`".to_owned()
        }
        (&Quirk::ExactLength(length), Value::Bytes(bytes)) if bytes.len() != length => {
            let fate = if bytes.len() < length { "would be padded with zeros" } else { "is too long" };
            return Err(format!("{} bytes, which {fate}", bytes.len()));
        }
        // The server would take "2" for the second value, and "A" or "a " for "a".
        (Quirk::Enum(members), Value::Text(text)) if !members.iter().any(|member| member == text) => {
            "is not one of its values".to_owned()
        }
        (Quirk::Set(members), Value::Text(text)) if !is_subset(text, members) => {
            "is not a list of its values, each at most once".to_owned()
        }
        (&Quirk::EpochUntil(last), Value::Timestamptz(at)) if !(FIRST_TIMESTAMP..=last).contains(&at) => {
            format!("is outside {FIRST_TIMESTAMP}Z to {last}Z")
        }
        (Quirk::ParsedJson, Value::Json(document)) => return json::survives_parsing(document),
        _ => return Ok(()),
    };
    let shown = if let Value::Text(text) = value { quote(text) } else { value.to_string() };
    Err(format!("{shown}, which {why}"))
}

/// Rounds as the server does for `float(m,d)`, and reads the result back as it shows it.
fn survives_places(float: f64, places: i32, single_precision: bool) -> bool {
    let power = 10f64.powi(places);
    let rounded = ((float - float.floor()) * power).round_ties_even() / power + float.floor();
    let stored = if single_precision { f64::from(rounded as f32) } else { rounded };
    format!("{stored:.*}", places as usize).parse() == Ok(float)
}

fn is_subset(list: &str, members: &[String]) -> bool {
    let add = |seen: u64, item: &str| {
        let bit = 1u64.checked_shl(members.iter().position(|member| member == item)? as u32)?;
        (seen & bit == 0).then_some(seen | bit)
    };
    list.is_empty() || list.split(',').try_fold(0, add).is_some()
}

#[inline]
fn quoted(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.push(b'\'');
    write(out);
    out.push(b'\'');
}

/// What a backslash means depends on the session, so none is ever sent. A doubled quote means the same in every mode.
#[inline]
fn write_text(text: &[u8], out: &mut Vec<u8>) {
    if !text.iter().fold(false, |found, byte| found | matches!(byte, b'\'' | b'\\' | 0)) {
        quoted(out, |out| out.extend_from_slice(text));
    } else if text.contains(&b'\\') || text.contains(&0) {
        out.extend_from_slice(b"_utf8mb4 ");
        write_hex(text, out);
    } else {
        quoted(out, |out| {
            for piece in text.split_inclusive(|&byte| byte == b'\'') {
                out.extend_from_slice(piece);
                out.extend(piece.last().filter(|&&byte| byte == b'\''));
            }
        });
    }
}

fn write_hex(bytes: &[u8], out: &mut Vec<u8>) {
    let digits = |byte: &u8| [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]);
    out.push(b'x');
    quoted(out, |out| out.extend(bytes.iter().flat_map(digits)));
}
