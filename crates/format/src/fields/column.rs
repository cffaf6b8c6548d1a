use dayend_port::Change;
use dayend_record::{Arena, Decimal, Field, Problem, Row, Schema, Type, Value, convert, iso, names, quote};
use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{AmbiguousOffset, TimeZone};

use super::date::{Day, Moment, Order};
use super::number::{Evidence, Number, plain_decimal, plain_integer};
use super::{DateFormat, DecimalMark};
use crate::node::{Kind, Node};

const DECIMAL_COMMA: (&str, &str) = ("decimal mark", "a comma");

/// One field, with its type and its spelling settled.
#[derive(Clone)]
pub struct Column {
    pub name: String,
    pub ty: Type,
    /// No type was wanted, and every value is null.
    pub(super) is_void: bool,
    pub(super) key: &'static str,
    pub(super) unit: &'static str,
    pub(super) nulls: Vec<String>,
    /// `None` where neither an option nor the whole input has settled it.
    pub(super) mark: Option<DecimalMark>,
    /// Whether `1.234` is plainly a fraction.
    pub(super) trusts_point: bool,
    pub(super) currency: Option<String>,
    pub(super) format: Option<DateFormat>,
    pub(super) order: Option<Order>,
    pub(super) zone: Option<TimeZone>,
}

impl Column {
    pub(super) fn new(key: &'static str, unit: &'static str) -> Column {
        Column {
            name: String::new(),
            ty: Type::Text,
            is_void: false,
            key,
            unit,
            nulls: Vec::new(),
            mark: None,
            trusts_point: false,
            currency: None,
            format: None,
            order: None,
            zone: None,
        }
    }

    /// Its type in a schema.
    pub(crate) fn field_type(&self) -> Type {
        if self.is_void { Type::Unknown } else { self.ty.clone() }
    }

    /// Its entry in a layout's [readings](dayend_port::Layout::readings).
    pub fn reading(&self) -> Option<(String, String)> {
        let word = match innermost(&self.ty) {
            ty if ty.is_number() && self.mark == Some(DecimalMark::Comma) => "decimal-comma",
            ty if ty.is_number() => "decimal-point",
            Type::Date | Type::Timestamp | Type::Timestamptz => {
                match self.order.or_else(|| self.format.as_ref()?.order())? {
                    Order::DayFirst => "day-first",
                    Order::MonthFirst => "month-first",
                }
            }
            _ => return None,
        };
        Some((self.name.clone(), word.to_string()))
    }

    /// Sets a row's value, or rejects the row.
    #[inline(always)]
    pub fn read_into<'a>(&self, text: &'a str, arena: &'a Arena, row: &mut Row<'a>, index: usize) {
        if self.read_plain(text, &mut row.values[index]).is_none() {
            match self.read_spelled(text, arena) {
                Ok(value) => row.values[index] = value,
                Err(reason) => row.reject(Problem::in_field(&self.name, reason)),
            }
        }
    }

    /// The value that `text` spells, or why it spells none. Blank text is null in every type but text.
    #[inline]
    pub fn read<'a>(&self, text: &'a str, arena: &'a Arena) -> Result<Value<'a>, String> {
        let mut value = Value::Null;
        self.read_plain(text, &mut value).map_or_else(|| self.read_spelled(text, arena), |()| Ok(value))
    }

    /// The fast path. `None` leaves the verdict to [`read_spelled`](Self::read_spelled). Each arm stores its own
    /// value, because copying one that was just put together stalls the processor.
    #[inline(always)]
    fn read_plain<'a>(&self, text: &'a str, slot: &mut Value<'a>) -> Option<()> {
        if !self.nulls.is_empty() && self.is_null_word(text) {
            return None;
        }
        let bytes = text.as_bytes();
        match &self.ty {
            Type::Text => *slot = Value::Text(text),
            Type::Integer => *slot = Value::Integer(plain_integer(bytes)?),
            Type::Decimal(_) | Type::Float => {
                let (units, scale) = plain_decimal(bytes).filter(|&(_, scale)| self.trusts_point || scale == 0)?;
                match self.ty {
                    Type::Decimal(None) => *slot = Value::Decimal(Decimal::new(units.into(), scale)?),
                    Type::Decimal(Some(size)) => {
                        let zeros = size.scale.checked_sub(scale)?;
                        let fits = i128::from(units.abs()) < Decimal::power_of_ten(size.precision - zeros);
                        let units = fits.then(|| i128::from(units) * Decimal::power_of_ten(zeros))?;
                        *slot = Value::Decimal(Decimal::new(units, size.scale)?);
                    }
                    // A float holds any 15 digits.
                    _ if units.abs() < 10i64.pow(15) => {
                        *slot = Value::Float(Decimal::new(units.into(), scale)?.to_f64())
                    }
                    _ => return None,
                }
            }
            Type::Boolean => match bytes {
                b"true" | b"t" | b"Y" | b"1" => *slot = Value::Boolean(true),
                b"false" | b"f" | b"N" | b"0" => *slot = Value::Boolean(false),
                _ => return None,
            },
            _ if self.format.is_some() => return None,
            Type::Date => *slot = Value::Date(iso::parse_date(bytes)?),
            Type::Time => *slot = Value::Time(iso::parse_time(bytes)?),
            Type::Timestamp => *slot = Value::Timestamp(iso::parse_timestamp(bytes)?),
            Type::Timestamptz => *slot = Value::Timestamptz(iso::parse_instant(bytes)?),
            _ => return None,
        }
        Some(())
    }

    /// A number with this column's decimal mark, or why the column cannot hold it. It replaces the text `old`.
    pub(crate) fn respell(&self, change: &Change, old: &str) -> Result<String, String> {
        let (number, arena) = (change.number, Arena::new());
        // A column of integers may be given a fraction from another input.
        let is_sized = matches!(self.ty, Type::Decimal(Some(_)));
        let number = if is_sized { convert(number, &Type::Decimal(None), &self.ty, &arena)? } else { number };
        let is_comma = match self.mark {
            Some(mark) => mark == DecimalMark::Comma,
            None if self.ty == Type::Integer => change.dialect.contains(&self.habit(DECIMAL_COMMA)),
            None => !self.trusts_point && !old.contains('.'),
        };
        let text = if is_comma { number.to_string().replace('.', ",") } else { number.to_string() };
        match self.is_null_word(&text) {
            true => Err(format!("{text} would be read as null")),
            false => Ok(text),
        }
    }

    pub(crate) fn is_null_word(&self, text: &str) -> bool {
        self.nulls.iter().any(|word| word == text || !word.is_empty() && word == text.trim())
    }

    #[inline(never)]
    fn read_spelled<'a>(&self, text: &'a str, arena: &'a Arena) -> Result<Value<'a>, String> {
        if self.is_null_word(text) {
            return Ok(Value::Null);
        }
        self.read_as(&self.ty, text, arena)
    }

    /// Reads `text` as this column's type, or as that of its list's items.
    pub(crate) fn read_as<'a>(&self, ty: &Type, text: &'a str, arena: &'a Arena) -> Result<Value<'a>, String> {
        let trimmed = text.trim();
        match ty {
            Type::Text => Ok(Value::Text(text)),
            _ if trimmed.is_empty() => Ok(Value::Null),
            Type::Integer | Type::Decimal(_) | Type::Float => self.read_number(ty, trimmed, arena),
            Type::Date | Type::Time | Type::Timestamp | Type::Timestamptz => self.read_moment(ty, trimmed),
            Type::List(_) => self.read_list(ty, trimmed, arena),
            _ => convert(Value::Text(text), &Type::Text, ty, arena),
        }
    }

    /// Reads a node of JSON or XML as `ty`, which is the column's type or that of its list's items.
    pub(crate) fn read_leaf<'a>(&self, ty: &Type, node: &Node<'a>, arena: &'a Arena) -> Result<Value<'a>, String> {
        let is_json = !node.raw.is_empty();
        match (ty, node.kind) {
            (_, Kind::Null) if is_json || !ty.is_nested() => Ok(Value::Null),
            (Type::Json, _) if is_json => Ok(Value::Json(node.raw)),
            (_, Kind::String(text) | Kind::Text(text)) if self.is_null_word(text) => Ok(Value::Null),
            (_, Kind::Number) if self.is_null_word(node.raw) => Ok(Value::Null),
            (Type::List(item), _) if let Some(items) = node.as_items() => {
                let values = items.iter().map(|node| self.read_leaf(item, node, arena));
                Ok(Value::List(arena.alloc_slice_try_fill_iter(values)?))
            }
            (_, Kind::String(text) | Kind::Text(text)) => self.read_as(ty, text, arena),
            (Type::Text, _) if is_json => Ok(Value::Text(node.raw)),
            (_, Kind::Boolean(boolean)) => convert(Value::Boolean(boolean), &Type::Boolean, ty, arena),
            (Type::Integer, Kind::Number) if let Ok(integer) = node.raw.parse() => Ok(Value::Integer(integer)),
            (Type::Integer, Kind::Number) if node.raw.contains(['e', 'E']) => self.read_exponent(node.raw, arena),
            // A JSON number has one spelling, whatever the column's strings have.
            (_, Kind::Number) if ty.is_number() => convert(Value::Text(node.raw), &Type::Text, ty, arena),
            (Type::Date | Type::Time | Type::Timestamp | Type::Timestamptz | Type::Boolean, Kind::Number) => {
                self.read_as(ty, node.raw, arena)
            }
            _ => Err(node.misfit(ty)),
        }
    }

    /// Reads a list that is written as JSON text.
    fn read_list<'a>(&self, ty: &Type, text: &'a str, arena: &'a Arena) -> Result<Value<'a>, String> {
        match Node::parse_json(text, arena) {
            Ok(node @ Node { kind: Kind::Array(_), .. }) => self.read_leaf(ty, &node, arena),
            _ => Err(format!("expected {ty} as a JSON array such as [1, 2], found {}", quote(text))),
        }
    }

    fn read_number<'a>(&self, ty: &Type, text: &'a str, arena: &'a Arena) -> Result<Value<'a>, String> {
        let Some(number) = Number::scan(text, self.currency.as_deref()) else {
            return convert(Value::Text(text), &Type::Text, ty, arena);
        };
        let (key, found) = (self.key, || quote(text));
        if number.currency.is_some() && number.currency != self.currency.as_deref() {
            let option = self.option("currency");
            return Err(format!("found {}, in a currency that is not the column's: {option} sets that", found()));
        }
        if number.has_lost_digits() && *ty != Type::Float {
            return Err(lost_digits(ty, text));
        }
        let mark = match (number.evidence, self.mark) {
            (Evidence::None, _) => DecimalMark::Point,
            (Evidence::Either(_), Some(mark)) => mark,
            (Evidence::Either(DecimalMark::Point), None) if self.trusts_point => DecimalMark::Point,
            (Evidence::Either(_), None) => return Err(format!("{}: {}", two_numbers(text), self.decimal_advice())),
            (Evidence::Only(mark), Some(settled)) if mark == settled => mark,
            (Evidence::Only(mark), None) if mark == DecimalMark::Point || !self.trusts_point => mark,
            (Evidence::Only(mark), _) => {
                let expected = if mark == DecimalMark::Point { "comma" } else { "point" };
                return Err(format!("expected a decimal {expected}, found {}: `{key}.decimal` sets the mark", found()));
            }
        };
        let mut plain = bumpalo::collections::String::with_capacity_in(text.len(), arena);
        number.write_plain(mark, &mut plain);
        convert(Value::Text(plain.into_bump_str()), &Type::Text, ty, arena)
    }

    /// Reads a plain number that has an exponent as an integer, unless digits have been lost to it.
    fn read_exponent<'a>(&self, text: &'a str, arena: &'a Arena) -> Result<Value<'a>, String> {
        match Number::scan(text, None) {
            Some(number) if number.has_lost_digits() => Err(lost_digits(&Type::Integer, text)),
            _ => convert(Value::Text(text), &Type::Text, &Type::Integer, arena),
        }
    }

    /// By the format if there is one, and otherwise by what the text itself shows.
    pub(super) fn scan_moment(&self, text: &str, is_wanted: bool) -> Option<Moment> {
        let Some(format) = &self.format else { return Moment::scan(text, is_wanted) };
        let unmistakable =
            |moment: &Moment| matches!(moment.day, Day::Sure(_) | Day::Absent) && !format.is_only_spelling;
        format.scan(text).or_else(|| Moment::scan(text, false).filter(unmistakable))
    }

    fn read_moment(&self, ty: &Type, text: &str) -> Result<Value<'static>, String> {
        let expected = || {
            let example = match (ty, &self.format) {
                (_, Some(format)) if format.is_only_spelling || *ty != Type::Time => {
                    return format!("expected a {ty} in the format {:?}, found {}", format.pattern, quote(text));
                }
                (Type::Date, _) => "a date such as 2027-01-31",
                (Type::Time, _) => "a time such as 23:59:59",
                _ => "a timestamp such as 2027-01-31 23:59:59",
            };
            format!("expected {example}, found {}", quote(text))
        };
        let Moment { day, time, offset } = self.scan_moment(text, true).ok_or_else(expected)?;
        if *ty == Type::Time {
            return time
                .filter(|_| matches!(day, Day::Absent) && offset.is_none())
                .map(Value::Time)
                .ok_or_else(expected);
        }
        let date = self.choose_date(day, text)?.ok_or_else(expected)?;
        let local = date.to_datetime(time.unwrap_or(Time::midnight()));
        match (ty, offset) {
            (Type::Date, None | Some(0)) if local.time() == Time::midnight() => Ok(Value::Date(date)),
            (Type::Date, _) => Err(format!("expected a date, found {}, whose time would be lost", quote(text))),
            (Type::Timestamp, None) => Ok(Value::Timestamp(local)),
            (Type::Timestamp, Some(_)) => {
                Err(format!("expected a timestamp with no offset, found {}, whose offset would be lost", quote(text)))
            }
            _ => {
                let offset = offset.map_or_else(|| self.offset_at(local, text), Ok)?;
                let utc = local.checked_sub(SignedDuration::from_secs(offset.into())).ok().filter(|utc| utc.year() > 0);
                let out_of_range = || format!("found {}, which in UTC is outside the years 1 to 9999", quote(text));
                utc.map(Value::Timestamptz).ok_or_else(out_of_range)
            }
        }
    }

    fn choose_date(&self, day: Day, text: &str) -> Result<Option<Date>, String> {
        let cause = match (day, self.order) {
            (Day::Absent, _) => return Ok(None),
            (Day::Sure(date) | Day::Only(_, date), None)
            | (Day::Sure(date), _)
            | (Day::Either { day_first: date, .. }, Some(Order::DayFirst))
            | (Day::Either { month_first: date, .. }, Some(Order::MonthFirst)) => return Ok(Some(date)),
            (Day::Only(order, date), Some(settled)) if order == settled => return Ok(Some(date)),
            (Day::Only(..), _) => format!("{} has day and month in another order than the column", quote(text)),
            (Day::Either { .. }, None) => two_dates(text),
            (Day::ShortYear, _) => short_year(text),
        };
        Err(format!("{cause}: {}", self.format_advice(text)))
    }

    fn offset_at(&self, local: DateTime, text: &str) -> Result<i32, String> {
        let zone = self.zone.as_ref().ok_or_else(|| format!("{}: {}", no_offset(text), self.zone_advice()))?;
        let what = match zone.to_ambiguous_timestamp(local).offset() {
            AmbiguousOffset::Unambiguous { offset } => return Ok(offset.seconds()),
            AmbiguousOffset::Gap { .. } => "never happened, since the clocks went forward",
            AmbiguousOffset::Fold { .. } => "happened twice, since the clocks went back",
        };
        Err(format!("in {} {} {what}: write it with its offset", zone.iana_name().unwrap_or("this zone"), quote(text)))
    }

    /// The spellings that were settled, which must be the same wherever this column's cells share a file.
    pub(crate) fn habits(&self) -> impl Iterator<Item = (String, String)> {
        let order =
            self.order.map(|order| ("date order", if order == Order::DayFirst { "day first" } else { "month first" }));
        let mark = match self.mark {
            _ if !matches!(self.ty, Type::Decimal(_) | Type::Float) => None,
            Some(DecimalMark::Comma) => Some(DECIMAL_COMMA),
            _ => self.trusts_point.then_some((DECIMAL_COMMA.0, "a point")),
        };
        let habits = [order, mark, self.currency.as_deref().map(|sign| ("currency", sign))];
        habits.into_iter().flatten().map(|habit| self.habit(habit))
    }

    fn habit(&self, (what, value): (&str, &str)) -> (String, String) {
        (format!("{what} of {}", names::fold(&self.name)), value.to_string())
    }

    /// The full key of one of this field's own options.
    pub(super) fn option(&self, name: &str) -> String {
        format!("`{}.fields.{}.{name}`", self.key, self.name)
    }

    pub(super) fn decimal_advice(&self) -> String {
        format!("set `{}.decimal` to `point` or `comma`", self.key)
    }

    pub(super) fn zone_advice(&self) -> String {
        format!("set `{}.zone` to the zone that the file's times are in, such as UTC or America/Vancouver", self.key)
    }

    /// Offers patterns that fit `text`.
    pub(super) fn format_advice(&self, text: &str) -> String {
        let gap = text.chars().find(|c| matches!(c, '/' | '-' | '.' | ' ')).unwrap_or('/');
        let year =
            if matches!(Moment::scan(text, true), Some(Moment { day: Day::ShortYear, .. })) { "%y" } else { "%Y" };
        let patterns = match text.split(gap).take(2).any(|part| part.starts_with(char::is_alphabetic)) {
            true => format!("a pattern such as \"%d{gap}%b{gap}{year}\""),
            false => format!("\"%d{gap}%m{gap}{year}\" or \"%m{gap}%d{gap}{year}\""),
        };
        format!("set `{}.date_format`, or {} for this field alone, to {patterns}", self.key, self.option("format"))
    }
}

pub fn schema_of(columns: &[Column]) -> Schema {
    columns.iter().map(|column| Field::new(&column.name, column.field_type())).collect()
}

/// The spellings that are not the plain ones, as label and value.
pub fn describe(columns: &[Column]) -> impl Iterator<Item = (String, String)> {
    columns.iter().filter_map(|column| {
        let spelling = match (column.order, column.mark) {
            (Some(Order::DayFirst), _) => "day before month",
            (Some(Order::MonthFirst), _) => "month before day",
            (_, Some(DecimalMark::Comma)) if column.ty.is_number() => "decimal comma",
            _ => return None,
        };
        Some((format!("field {}", column.name), spelling.to_string()))
    })
}

pub(super) fn innermost(ty: &Type) -> &Type {
    if let Type::List(item) = ty { innermost(item) } else { ty }
}

fn lost_digits(ty: &Type, text: &str) -> String {
    format!(
        "expected {ty}, found {}, which is how a spreadsheet shortens a long number, dropping its last digits: \
         export the column as text, or declare the field as float",
        quote(text)
    )
}

pub(super) fn two_numbers(text: &str) -> String {
    format!("{} is ambiguous, since its mark could be a decimal mark or separate thousands", quote(text))
}

pub(super) fn two_dates(text: &str) -> String {
    format!("{} is ambiguous, since the day or the month could come first", quote(text))
}

pub(super) fn short_year(text: &str) -> String {
    format!("{} is ambiguous, since its year has two digits", quote(text))
}

pub(super) fn no_offset(text: &str) -> String {
    format!("{} has no offset, and no time zone is set", quote(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_plain_reader_agrees_with_the_spelled_one() {
        let pieces =
            ["1", "0", "27", "345", "-", ".", ",", "2027-01-31", "T", " ", "23:59", ":07", "Z", "+01:00", "t", "N"];
        let types = "integer decimal decimal(5,2) decimal(38,36) float boolean date time timestamp timestamptz";
        let (mut random, arena, mut agreed) = (fastrand::Rng::with_seed(1), Arena::new(), 0);
        for _ in 0..20_000 {
            let text: String = (0..random.usize(1..6)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            for ty in types.split(' ') {
                let column =
                    Column { ty: ty.parse().unwrap(), trusts_point: random.bool(), ..Column::new("read", "line") };
                let mut plain = Value::Null;
                if column.read_plain(&text, &mut plain).is_some() {
                    let spelled = column.read_spelled(&text, &arena).map(|value| value.to_string());
                    assert_eq!(Ok(plain.to_string()), spelled, "{text:?} as {ty}");
                    agreed += 1;
                }
            }
        }
        assert!(agreed > 5000);
    }
}
