//! A sheet's rows, with each cell as the spreadsheet means it.

use std::fmt::Write;
use std::ops::Range;

use calamine::{DataRef, ExcelDateTime, XlsxCellReader};
use dayend_port::MAX_RECORD_BYTES;
use dayend_record::{Decimal, Fault, Result, Value, iso};
use jiff::civil::Time;

use super::package::{Cursor, Workbook, damaged};
use crate::{MAX_COLUMNS, MAX_ROWS, NUMBER_DIGITS, serial};

#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    Typed(Value<'static>),
    /// Past a decimal's range, or a whole number so long that its last digits are lost.
    OnlyFloat(f64),
    /// With what is wrong with it.
    Bad(&'static str),
}

pub struct Cell {
    /// From 0.
    pub column: usize,
    pub kind: Kind,
    text: Range<usize>,
}

/// The cells that hold something, from left to right.
#[derive(Default)]
pub struct SheetRow {
    /// From 1.
    pub number: u64,
    /// It is the last, and totals those before it.
    pub is_totals: bool,
    cells: Vec<Cell>,
    text: String,
}

impl SheetRow {
    /// Each with its plain spelling.
    pub fn cells(&self) -> impl DoubleEndedIterator<Item = (&Cell, &str)> {
        self.cells.iter().map(|cell| (cell, &self.text[cell.text.clone()]))
    }

    /// The columns of the cells that hold more than spaces.
    pub fn filled(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.cells().filter(|(_, text)| !text.trim().is_empty()).map(|(cell, _)| cell.column)
    }

    pub fn bytes(&self) -> usize {
        self.text.len() + self.cells.len() * size_of::<Cell>()
    }

    fn push(&mut self, column: usize, value: &DataRef, is_1904: bool) {
        let (start, text) = (self.text.len(), &mut self.text);
        let mut spelled = |kind, spelling: &dyn std::fmt::Display| {
            write!(text, "{spelling}").expect("writing to a String cannot fail");
            kind
        };
        let kind = match value {
            DataRef::String(text) | DataRef::DurationIso(text) => spelled(Kind::Text, text),
            DataRef::SharedString(text) => spelled(Kind::Text, text),
            DataRef::Bool(boolean) => spelled(Kind::Typed(Value::Boolean(*boolean)), boolean),
            DataRef::Int(integer) => spelled(Kind::Typed(Value::Integer(*integer)), integer),
            DataRef::Float(float) => match number(*float) {
                Kind::Typed(Value::Integer(integer)) => spelled(Kind::Typed(Value::Integer(integer)), &integer),
                Kind::Typed(value) => spelled(Kind::Typed(value), &value),
                kind if (1.0..1e38).contains(&float.abs()) => spelled(kind, float),
                kind => spelled(kind, &Value::Float(*float)),
            },
            DataRef::DateTime(moment) if moment.is_duration() && !is_within_a_day(moment) => {
                spelled(Kind::Text, &duration(moment.as_f64()))
            }
            DataRef::DateTime(moment) => match serial::to_value(moment.as_f64(), is_1904) {
                Some(value) => spelled(Kind::Typed(value), &value),
                None => spelled(Kind::Bad("is formatted as a date, and no date has this number"), &moment.as_f64()),
            },
            DataRef::DateTimeIso(text) => match iso_moment(text.trim().as_bytes()) {
                Some(value) => spelled(Kind::Typed(value), &value),
                None => spelled(Kind::Text, text),
            },
            DataRef::Error(error) => spelled(Kind::Bad("is a spreadsheet's error"), error),
            DataRef::Empty => {
                let what = "stands for a formula with no saved result: open the workbook in a spreadsheet and save it";
                spelled(Kind::Bad(what), &"#FORMULA")
            }
        };
        if self.text.len() > start {
            self.cells.push(Cell { column, kind, text: start..self.text.len() });
        }
    }
}

/// The number that a spreadsheet shows, without the noise of binary arithmetic.
fn number(float: f64) -> Kind {
    // Up to here a float holds every whole number exactly.
    let is_long = float.abs() >= (1u64 << f64::MANTISSA_DIGITS) as f64;
    if !is_long && float.fract() == 0.0 {
        return Kind::Typed(Value::Integer(float as i64));
    }
    let shown = format!("{float:.*e}", usize::from(NUMBER_DIGITS) - 1);
    let rounded = shown.parse().unwrap_or(float);
    // Rounding a long whole number would turn one account's number into another's.
    match Decimal::from_f64(rounded).filter(|_| !is_long || rounded == float) {
        Some(decimal) => Kind::Typed(decimal.to_i64().map_or(Value::Decimal(decimal), Value::Integer)),
        None => Kind::OnlyFloat(if is_long { float } else { rounded }),
    }
}

fn is_within_a_day(moment: &ExcelDateTime) -> bool {
    (0..serial::DAY_MILLIS).contains(&serial::millis(moment.as_f64()))
}

/// Such as `36:30:00`.
fn duration(days: f64) -> String {
    let (sign, millis) = (if days < 0.0 { "-" } else { "" }, serial::millis(days).unsigned_abs());
    let whole = format!("{sign}{:02}:{:02}:{:02}", millis / 3_600_000, millis / 60_000 % 60, millis / 1000 % 60);
    if millis % 1000 == 0 { whole } else { format!("{whole}.{:03}", millis % 1000) }
}

fn iso_moment(text: &[u8]) -> Option<Value<'static>> {
    match iso::parse_timestamp(text) {
        Some(at) if at.time() == Time::midnight() => Some(Value::Date(at.date())),
        Some(at) => Some(Value::Timestamp(at)),
        None => iso::parse_time(text).map(Value::Time).or_else(|| iso::parse_instant(text).map(Value::Timestamptz)),
    }
}

/// Such as `AB` for column 27.
pub fn column_name(column: usize) -> String {
    rust_xlsxwriter::utility::column_number_to_name(column as u16)
}

/// The rows that are not blank.
pub struct Rows<'w> {
    /// `None` after the last cell.
    cells: Option<XlsxCellReader<'w, Cursor>>,
    is_1904: bool,
    /// The rows up to this one are passed over.
    above: u64,
    last_place: Option<(u32, u32)>,
    row: SheetRow,
}

impl<'w> Rows<'w> {
    pub fn new(workbook: &'w mut Workbook, sheet: &str, above: u64) -> Result<Rows<'w>> {
        let is_1904 = workbook.has_1904_epoch();
        let cells = Some(workbook.worksheet_cells_reader(sheet).map_err(damaged)?);
        Ok(Rows { cells, is_1904, above, last_place: None, row: SheetRow::default() })
    }

    pub fn next_row(&mut self) -> Result<Option<SheetRow>> {
        while let Some(cells) = &mut self.cells {
            let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? else {
                self.cells = None;
                break;
            };
            let (number, column) = (u64::from(cell.pos.0) + 1, cell.pos.1 as usize);
            if number > MAX_ROWS.into() || column >= MAX_COLUMNS {
                return Err(damaged(format!("it has a cell past row {MAX_ROWS} or column {MAX_COLUMNS}")));
            }
            if self.last_place.replace(cell.pos) >= Some(cell.pos) {
                return Err(damaged(format!("cell {}{number} is out of order", column_name(column))));
            }
            let finished = if number == self.row.number { None } else { self.start_row(number) };
            if number > self.above && (cell.value != DataRef::Empty || cell.formula.is_some()) {
                self.row.push(column, &cell.value, self.is_1904);
            }
            if self.row.text.len() > MAX_RECORD_BYTES {
                return Err(Fault::failed(format!("row {number} holds more than {MAX_RECORD_BYTES} bytes")));
            }
            if finished.is_some() {
                return Ok(finished);
            }
        }
        Ok(self.start_row(0))
    }

    /// Gives the row before it, unless that is blank.
    fn start_row(&mut self, number: u64) -> Option<SheetRow> {
        let (cells, text) = (Vec::with_capacity(self.row.cells.len()), String::with_capacity(self.row.text.len()));
        Some(std::mem::replace(&mut self.row, SheetRow { number, is_totals: false, cells, text }))
            .filter(|row| row.filled().next().is_some())
    }
}
