use dayend_record::{Decimal, Fault, Field, Result, Schema, Type, iso, quote};

use super::column::{innermost, no_offset, short_year, two_dates, two_numbers};
use super::date::{Day, Moment, Order};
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

/// Values that settle a spelling are strays if each stands against more ambiguous ones than this.
const MOST_SETTLED_BY_ONE: u64 = 20;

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

    fn outweighs(&self, ambiguous: u64) -> bool {
        self.is_seen() && self.count * MOST_SETTLED_BY_ONE >= ambiguous
    }
}

/// What the rest of a file says for each decimal mark, and for each order of day and month.
#[derive(Clone, Copy, Default)]
struct Backing {
    marks: [bool; 2],
    orders: [bool; 2],
    separator_suggests_commas: bool,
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
    backing: Backing,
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
            backing: Backing::default(),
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

    fn is_number(&self) -> bool {
        self.open & NUMBERS != 0 && self.open & MOMENTS == 0 && (!self.has_doubtful_form || self.has_amounts())
    }

    fn has_amounts(&self) -> bool {
        let has_point = self.only_mark[POINT].is_seen() || self.either_mark[POINT].is_seen();
        has_point || self.has_amount_form || self.currency.is_some()
    }

    /// Whether the column's own values are good evidence for this decimal mark.
    fn proves_mark(&self, mark: usize, separator_suggests_commas: bool) -> bool {
        let (clear, [points, commas]) = (&self.only_mark[mark], self.either_mark.each_ref().map(|seen| seen.count));
        match mark {
            POINT => clear.outweighs(commas),
            // Reading 1.250 as 1250 goes against the plain spelling, which takes the most evidence.
            _ => {
                clear.outweighs(points + commas)
                    && (points == 0 || separator_suggests_commas || clear.count >= points.max(2))
            }
        }
    }

    fn proves_order(&self, order: usize) -> bool {
        self.only_order[order].outweighs(self.either_order.count)
    }

    /// A fault at the first `ambiguous` value, which `clear` is too little to settle.
    fn unproven(
        &self,
        ambiguous: &Sighting,
        clear: &Sighting,
        cause: fn(&str) -> String,
        advice: impl Fn(&str) -> String,
    ) -> Result<()> {
        let Some((line, example)) = &clear.first else { return Ok(()) };
        let (unit, example, few, many) = (self.column.unit, quote(example), clear.count, ambiguous.count);
        let cause = |text: &str| {
            format!(
                "{}, and values like {example} on {unit} {line} are too few to settle it ({few} against {many})",
                cause(text)
            )
        };
        self.fault(ambiguous, cause, advice)
    }

    fn fault(
        &self,
        sighting: &Sighting,
        cause: impl Fn(&str) -> String,
        advice: impl Fn(&str) -> String,
    ) -> Result<()> {
        let Some((line, text)) = &sighting.first else { return Ok(()) };
        let Column { unit, name, .. } = &self.column;
        let mut advice = advice(text);
        if self.wanted.is_none() {
            advice += &format!("; or keep it as it is with `{}.fields.{name}: text`", self.column.key);
        }
        Err(Fault::failed(format!("{unit} {line}: field {name}: {}", cause(text))).hint(advice))
    }

    /// The one of two spellings that was seen, or a fault if both were.
    fn sole(&self, seen: &[Sighting; 2], what: &str, advice: impl Fn(&str) -> String) -> Result<Option<usize>> {
        if let (Some(one), Some(other)) = (&seen[0].first, &seen[1].first) {
            let ((line, earlier), later) = if one.0 <= other.0 { (one, &seen[1]) } else { (other, &seen[0]) };
            let unit = self.column.unit;
            let cause =
                |text: &str| format!("{} has another {what} than {} on {unit} {line}", quote(text), quote(earlier));
            self.fault(later, cause, advice)?;
        }
        Ok(seen.iter().position(Sighting::is_seen))
    }

    fn settle_number(&mut self, is_whole: bool, doubts_point: bool) -> Result<()> {
        if self.column.currency.is_none()
            && let Some((sign, _)) = &self.currency
        {
            let cause = |text: &str| format!("{} is in another currency than the {sign} before it", quote(text));
            let advice = |_: &str| format!("set {} to the one to accept", self.column.option("currency"));
            self.fault(&self.other_currency, cause, advice)?;
            self.column.currency = Some(sign.clone());
        }
        let mut mark = self.column.mark;
        if mark.is_none() {
            let advice = |_: &str| self.column.decimal_advice();
            mark = self.sole(&self.only_mark, "decimal mark", advice)?.map(|index| MARKS[index]);
            if let Some(mark) = mark.map(|mark| mark as usize) {
                if !self.backing.marks[mark] && !self.proves_mark(mark, self.backing.separator_suggests_commas) {
                    if mark == COMMA {
                        self.unproven(&self.either_mark[POINT], &self.only_mark[mark], two_numbers, advice)?;
                    }
                    self.unproven(&self.either_mark[COMMA], &self.only_mark[mark], two_numbers, advice)?;
                }
            } else {
                self.fault(&self.either_mark[COMMA], two_numbers, advice)?;
                if doubts_point {
                    self.fault(&self.either_mark[POINT], two_numbers, advice)?;
                } else if self.wanted == Some(Type::Integer) {
                    self.fault(&self.round_thousand, two_numbers, advice)?;
                }
            }
            // A sample cannot speak for the values that follow it.
            self.column.mark = mark.filter(|_| is_whole);
        }
        let unmarked_trust = !doubts_point && self.wanted != Some(Type::Integer);
        self.column.trusts_point = mark.map_or(unmarked_trust, |mark| mark == DecimalMark::Point);
        self.open &= self.open_under[mark.unwrap_or(DecimalMark::Point) as usize];
        Ok(())
    }

    fn settle_moment(&mut self) -> Result<()> {
        let advice = |text: &str| self.column.format_advice(text);
        let off_format = |text: &str| format!("{} is not in the file's date format", quote(text));
        self.fault(&self.off_format, off_format, advice)?;
        self.fault(&self.short_year, short_year, advice)?;
        let order = self.sole(&self.only_order, "order of day and month", advice)?;
        match order {
            Some(order) if self.backing.orders[order] || self.proves_order(order) => {}
            Some(order) => self.unproven(&self.either_order, &self.only_order[order], two_dates, advice)?,
            None => self.fault(&self.either_order, two_dates, advice)?,
        }
        if self.wanted == Some(Type::Timestamptz) && self.column.zone.is_none() {
            self.fault(&self.no_offset, no_offset, |_| self.column.zone_advice())?;
        }
        self.column.order = order.map(|index| [Order::DayFirst, Order::MonthFirst][index]);
        Ok(())
    }

    /// `is_whole` says that every record was seen, and `doubts_point` that the file suggests decimal commas.
    pub fn settle(mut self, is_whole: bool, doubts_point: bool) -> Result<Column> {
        if !self.is_needed {
            return Ok(self.column);
        }
        if self.is_number() {
            self.settle_number(is_whole, doubts_point)?;
        } else if self.open & MOMENTS != 0 {
            self.settle_moment()?;
        } else {
            self.open &= !NUMBERS;
        }
        let inferred = TYPES.get(self.open.trailing_zeros() as usize).filter(|_| self.has_values);
        self.column.is_void = self.wanted.is_none() && !self.has_values && !self.has_blank_text;
        self.column.ty = self.wanted.or(inferred.cloned()).unwrap_or(Type::Text);
        Ok(self.column)
    }
}

const MARKS: [DecimalMark; 2] = [DecimalMark::Point, DecimalMark::Comma];
const POINT: usize = DecimalMark::Point as usize;
const COMMA: usize = DecimalMark::Comma as usize;

/// Settles a file's columns. `1.234` is a fraction unless the file suggests decimal commas: by having them in another
/// column, or by `expects_commas` where no column has a decimal point.
pub fn settle(surveys: Vec<ColumnSurvey>, is_whole: bool, expects_commas: bool) -> Result<Vec<Column>> {
    let shows = |mark: usize| surveys.iter().any(|survey| survey.is_number() && survey.only_mark[mark].is_seen());
    let doubts_point = shows(COMMA) || expects_commas && !shows(POINT);
    let separator_suggests_commas = expects_commas && !shows(POINT);
    let numbers = || surveys.iter().filter(|survey| survey.is_number());
    let dates = || surveys.iter().filter(|survey| survey.open & MOMENTS != 0);
    let backs_mark =
        |mark: usize| !shows(1 - mark) && numbers().any(|survey| survey.proves_mark(mark, separator_suggests_commas));
    let backs_order = |order: usize| {
        dates().any(|survey| survey.proves_order(order))
            && !dates().any(|survey| survey.only_order[1 - order].is_seen())
    };
    let backing = Backing { marks: [0, 1].map(backs_mark), orders: [0, 1].map(backs_order), separator_suggests_commas };
    surveys.into_iter().map(|survey| ColumnSurvey { backing, ..survey }.settle(is_whole, doubts_point)).collect()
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
