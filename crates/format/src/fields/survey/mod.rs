//! Gathers what a column's values show of its type and spelling.

mod settle;

use dayend_record::{Decimal, Type, iso};

pub use self::settle::settle;
use super::column::innermost;
use super::date::{Day, Moment};
use super::number::{Evidence, Number, has_leading_zero, plain_decimal};
use super::{Column, DecimalMark};

/// After this many records a survey may stop, if no column [needs more](ColumnSurvey::needs_more).
pub const SAMPLE_RECORDS: u64 = 1000;

/// A set of types, one bit each.
type Types = u8;
const DATE: Types = 1;
const TIMESTAMP: Types = 2;
const INSTANT: Types = 4;
const TIME: Types = 8;
const BOOLEAN: Types = 16;
const INTEGER: Types = 32;
const DECIMAL: Types = 64;
const ANY: Types = 127;
const NUMBERS: Types = INTEGER | DECIMAL;
const MOMENTS: Types = DATE | TIMESTAMP | INSTANT | TIME;

/// In the order of their bits, which is the order of preference.
const TYPES: [Type; 7] =
    [Type::Date, Type::Timestamp, Type::Timestamptz, Type::Time, Type::Boolean, Type::Integer, Type::Decimal(None)];

const POINT: usize = DecimalMark::Point as usize;
const COMMA: usize = DecimalMark::Comma as usize;

/// The values of one kind in a column.
#[derive(Clone, Default)]
struct Sighting {
    first: Option<(u64, String)>,
    count: u64,
}

impl Sighting {
    #[inline]
    fn note(&mut self, line: u64, text: &str) {
        self.count += 1;
        if self.first.is_none() {
            self.first = Some((line, text.to_string()));
        }
    }

    fn is_seen(&self) -> bool {
        self.first.is_some()
    }
}

/// What one column's values show of its type and spelling.
#[derive(Clone)]
pub struct ColumnSurvey {
    column: Column,
    /// A column that is not needed settles as text. Its first values still show the file's decimal mark.
    pub(crate) is_needed: bool,
    /// The declared or hinted type.
    wanted: Option<Type>,
    /// The types that every value so far fits or, if one is wanted, those whose spellings matter.
    open: Types,
    /// What is left of `open` if `1.234` is a fraction, and if `1,234` is.
    open_under: [Types; 2],
    has_values: bool,
    /// Blank text is a value only if the column turns out to be text.
    has_blank_text: bool,
    only_mark: [Sighting; 2],
    either_mark: [Sighting; 2],
    /// A value such as `1.000`, which is an integer under both marks.
    round_thousand: Sighting,
    currency: Option<(String, Sighting)>,
    other_currency: Sighting,
    only_order: [Sighting; 2],
    either_order: Sighting,
    short_year: Sighting,
    /// A date that the file's `date_format` does not describe.
    off_format: Sighting,
    no_offset: Sighting,
    /// A value such as `604 555 123` or `(1)`, which is a number only among amounts.
    has_doubtful_form: bool,
    /// A value with a comma, or one that the format gives as a fraction.
    has_amount_form: bool,
}

impl ColumnSurvey {
    pub(super) fn new(column: Column, wanted: Option<Type>) -> ColumnSurvey {
        let open = match wanted.as_ref().map(innermost) {
            Some(ty) if ty.is_number() => NUMBERS,
            Some(Type::Date | Type::Timestamp | Type::Timestamptz) => MOMENTS,
            Some(_) => 0,
            None => ANY,
        };
        ColumnSurvey {
            column,
            is_needed: true,
            wanted,
            open,
            open_under: [ANY; 2],
            has_values: false,
            has_blank_text: false,
            only_mark: Default::default(),
            either_mark: Default::default(),
            round_thousand: Sighting::default(),
            currency: None,
            other_currency: Sighting::default(),
            only_order: Default::default(),
            either_order: Sighting::default(),
            short_year: Sighting::default(),
            off_format: Sighting::default(),
            no_offset: Sighting::default(),
            has_doubtful_form: false,
            has_amount_form: false,
        }
    }

    /// Starts again, for another type.
    pub(crate) fn wanting(self, ty: Type) -> ColumnSurvey {
        ColumnSurvey::new(self.column, Some(ty))
    }

    pub fn wanted(&self) -> Option<&Type> {
        self.wanted.as_ref()
    }

    /// Whether the type or the spelling depends on the rest of the input. `expects_commas` is as for [`settle`].
    pub fn needs_more(&self, expects_commas: bool) -> bool {
        if self.wanted.is_none() || !self.is_needed {
            return self.open != 0 && self.is_needed;
        }
        let has_commas = self.only_mark[COMMA].is_seen() || self.either_mark[COMMA].is_seen();
        let doubts_point = !self.only_mark[POINT].is_seen()
            && self.either_mark[POINT].is_seen()
            && (expects_commas || self.wanted == Some(Type::Integer));
        self.column.mark.is_none() && (has_commas || doubts_point)
            || self.column.currency.is_none() && self.currency.is_some()
            || self.either_order.is_seen()
            || self.only_order.iter().any(Sighting::is_seen)
    }

    /// Takes note of a cell's text.
    #[inline]
    pub fn see(&mut self, text: &str, line: u64) {
        if self.open != 0 && !text.is_empty() {
            let fits = self.see_plain(text, line).unwrap_or_else(|| self.see_spelled(text, line));
            self.narrow(fits);
        }
    }

    /// Takes note of text that is there, and is empty or only spaces.
    pub fn see_blank(&mut self, text: &str) {
        self.has_blank_text |= !self.column.is_null_word(text);
    }

    /// Takes note of a value that the format itself gives a type, such as a JSON number or a spreadsheet's date.
    pub fn see_typed(&mut self, ty: &Type) {
        self.has_values = true;
        self.has_amount_form |= matches!(ty, Type::Decimal(_) | Type::Float);
        self.narrow(match ty {
            Type::Integer => NUMBERS,
            Type::Decimal(_) | Type::Float => DECIMAL,
            Type::Date => DATE | TIMESTAMP,
            _ => TYPES.iter().position(|known| known == ty).map_or(0, |bit| 1 << bit),
        });
    }

    /// Takes note of text that the format marks as text: it has a spelling only if another type is wanted.
    pub fn see_string(&mut self, text: &str, line: u64) {
        if self.wanted.is_some() {
            self.see(text, line);
        } else if !self.column.is_null_word(text) {
            self.see_typed(&Type::Text);
        }
    }

    #[inline]
    fn narrow(&mut self, fits: Types) {
        if self.wanted.is_none() {
            self.open &= fits;
        }
    }

    /// The fast path, for a column that is already known to be of one kind.
    #[inline]
    fn see_plain(&mut self, text: &str, line: u64) -> Option<Types> {
        let bytes = text.as_bytes();
        if !self.column.nulls.is_empty() {
            None
        } else if self.open & !NUMBERS == 0 {
            match plain_decimal(bytes).filter(|_| !has_leading_zero(bytes))?.1 {
                0 => Some(NUMBERS),
                3 if !self.only_mark[POINT].is_seen() => None,
                _ if self.column.mark == Some(DecimalMark::Comma) => None,
                _ => {
                    self.only_mark[POINT].note(line, text);
                    Some(DECIMAL)
                }
            }
        } else if self.open == BOOLEAN {
            matches!(bytes, b"true" | b"false").then_some(BOOLEAN)
        } else if self.open & !MOMENTS != 0 || self.column.format.is_some() {
            None
        } else if self.open != INSTANT && iso::parse_timestamp(bytes).is_some() {
            self.no_offset.note(line, text);
            Some(if bytes.len() == 10 { DATE | TIMESTAMP } else { TIMESTAMP })
        } else {
            iso::parse_instant(bytes).map(|_| INSTANT)
        }
    }

    #[inline(never)]
    fn see_spelled(&mut self, text: &str, line: u64) -> Types {
        let trimmed = text.trim();
        if trimmed.is_empty() || self.column.is_null_word(text) {
            self.see_blank(text);
            return ANY;
        }
        self.has_values = true;
        let is_boolean = ["true", "false"].iter().any(|word| word.eq_ignore_ascii_case(trimmed));
        let as_number = if self.open & NUMBERS != 0 { self.see_number(trimmed, line) } else { None };
        let as_moment = if self.open & MOMENTS != 0 { self.see_moment(trimmed, line) } else { None };
        as_number.unwrap_or(0) | as_moment.unwrap_or(0) | if is_boolean { BOOLEAN } else { 0 }
    }

    fn see_number(&mut self, text: &str, line: u64) -> Option<Types> {
        let number = Number::scan(text, self.column.currency.as_deref())?;
        if let Some(sign) = number.currency {
            let (first, sighting) = self.currency.get_or_insert_with(|| (sign.to_string(), Sighting::default()));
            (if first == sign { sighting } else { &mut self.other_currency }).note(line, text);
        }
        let fits_under = |mark| {
            let mut plain = String::with_capacity(text.len());
            number.write_plain(mark, &mut plain);
            match Decimal::parse(plain.as_bytes()) {
                Ok(decimal) if !plain.contains('.') && !number.has_exponent() && decimal.to_i64().is_some() => NUMBERS,
                Ok(_) => DECIMAL,
                Err(_) => 0,
            }
        };
        let is_inferred = self.wanted.is_none();
        self.has_doubtful_form |= is_inferred && number.has_doubtful_form();
        self.has_amount_form |= text.contains(',');
        let fits = match number.evidence {
            Evidence::None => fits_under(DecimalMark::Point),
            Evidence::Only(mark) => {
                self.only_mark[mark as usize].note(line, text);
                if is_inferred && self.column.mark.is_none_or(|given| given == mark) { fits_under(mark) } else { 0 }
            }
            Evidence::Either(mark) => {
                self.either_mark[mark as usize].note(line, text);
                self.open_under[mark as usize] = DECIMAL;
                if text.contains(".000") {
                    self.round_thousand.note(line, text);
                }
                NUMBERS
            }
        };
        (!number.could_be_a_code() && !number.has_lost_digits() && !self.other_currency.is_seen()).then_some(fits)
    }

    fn see_moment(&mut self, text: &str, line: u64) -> Option<Types> {
        let Some(moment) = self.column.scan_moment(text, self.wanted.is_some()) else {
            // Where a date is wanted this is a reject. Elsewhere it must not turn a column of dates into text.
            Moment::scan(text, false).filter(|moment| self.wanted.is_none() && !matches!(moment.day, Day::Absent))?;
            self.off_format.note(line, text);
            return Some(DATE | TIMESTAMP | INSTANT);
        };
        match moment.day {
            Day::Sure(_) => {}
            Day::Only(order, _) => self.only_order[order as usize].note(line, text),
            Day::Either { .. } => self.either_order.note(line, text),
            Day::ShortYear => self.short_year.note(line, text),
            // 10:30 could as well be minutes and seconds, or a score.
            Day::Absent => return (moment.offset.is_none() && (text.len() > 5 || !text.contains(':'))).then_some(TIME),
        }
        if moment.offset.is_some() {
            return Some(INSTANT);
        }
        self.no_offset.note(line, text);
        Some(if moment.time.is_some() { TIMESTAMP } else { DATE | TIMESTAMP })
    }
}
