//! Weighs what a survey has seen, and settles each column's type and spelling or says which option would.

use dayend_record::{Fault, Result, Type, quote};

use super::{COMMA, ColumnSurvey, MOMENTS, NUMBERS, POINT, Sighting, TYPES};
use crate::fields::column::{no_offset, short_year, two_dates, two_numbers};
use crate::fields::date::Order;
use crate::fields::{Column, DecimalMark};

const MARKS: [DecimalMark; 2] = [DecimalMark::Point, DecimalMark::Comma];

/// Values that settle a spelling are strays if each stands against more ambiguous ones than this.
const MOST_SETTLED_BY_ONE: u64 = 20;

/// What the rest of a file says for each decimal mark, and for each order of day and month.
#[derive(Clone, Copy, Default)]
struct Backing {
    marks: [bool; 2],
    orders: [bool; 2],
    separator_suggests_commas: bool,
}

impl Sighting {
    fn outweighs(&self, ambiguous: u64) -> bool {
        self.is_seen() && self.count * MOST_SETTLED_BY_ONE >= ambiguous
    }
}

impl ColumnSurvey {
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

    /// Integers seldom have a clear value of their own, so another column's mark may show that theirs groups thousands.
    fn mark_of_grouped_integers(&self, backing: Backing) -> Option<DecimalMark> {
        let only_groups = |mark: usize| self.either_mark[1 - mark].is_seen() && !self.either_mark[mark].is_seen();
        let fits = |mark: &DecimalMark| backing.marks[*mark as usize] && only_groups(*mark as usize);
        MARKS.into_iter().find(fits).filter(|_| self.wanted == Some(Type::Integer))
    }

    fn settle_number(&mut self, is_whole: bool, doubts_point: bool, backing: Backing) -> Result<()> {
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
            mark = mark.or_else(|| self.mark_of_grouped_integers(backing));
            if let Some(mark) = mark.map(|mark| mark as usize) {
                if !backing.marks[mark] && !self.proves_mark(mark, backing.separator_suggests_commas) {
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

    fn settle_moment(&mut self, backing: Backing) -> Result<()> {
        let advice = |text: &str| self.column.format_advice(text);
        let off_format = |text: &str| format!("{} is not in the file's date format", quote(text));
        self.fault(&self.off_format, off_format, advice)?;
        self.fault(&self.short_year, short_year, advice)?;
        let order = self.sole(&self.only_order, "order of day and month", advice)?;
        match order {
            Some(order) if backing.orders[order] || self.proves_order(order) => {}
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
    pub fn settle(self, is_whole: bool, doubts_point: bool) -> Result<Column> {
        self.settle_with(is_whole, doubts_point, Backing::default())
    }

    fn settle_with(mut self, is_whole: bool, doubts_point: bool, backing: Backing) -> Result<Column> {
        if !self.is_needed {
            return Ok(self.column);
        }
        if self.is_number() {
            self.settle_number(is_whole, doubts_point, backing)?;
        } else if self.open & MOMENTS != 0 {
            self.settle_moment(backing)?;
        } else {
            self.open &= !NUMBERS;
        }
        let inferred = TYPES.get(self.open.trailing_zeros() as usize).filter(|_| self.has_values);
        self.column.is_void = self.wanted.is_none() && !self.has_values && !self.has_blank_text;
        self.column.ty = self.wanted.or(inferred.cloned()).unwrap_or(Type::Text);
        Ok(self.column)
    }
}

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
    surveys.into_iter().map(|survey| survey.settle_with(is_whole, doubts_point, backing)).collect()
}
