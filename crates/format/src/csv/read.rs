use dayend_port::{Change, Layout, MAX_RECORD_BYTES, Movable, Position, RecordForm, Source, Wanted};
use dayend_record::{Batch, Problem, Result, Schema, quote};

use super::dialect::Dialect;
use super::formula::{doubt_about, is_guarded, unguard};
use super::split::{Cell, Form, Next, Record, is_blank, next_record, plain_line, split};
use super::{EmptyRows, ReadFormulas};
use crate::fields::{self, Column, ExtraRows};
use crate::text::{self, Input, Window};

/// A row is taken for the last if fewer bytes than this follow it, and all are blank.
const TAIL_BYTES: usize = 1024;

/// What a file's records look like, apart from their types.
#[derive(Clone)]
pub(super) struct Table {
    pub dialect: Dialect,
    pub width: usize,
    /// With the unnamed columns at the end of the header.
    pub padded_width: usize,
    /// The header's cells, if a row that repeats them is not to be taken for a record.
    pub names: Option<Vec<String>>,
    pub empty_rows: Option<EmptyRows>,
    pub extra_rows: Option<ExtraRows>,
    pub formulas: Option<ReadFormulas>,
}

impl Table {
    /// Spreadsheets separate with semicolons where the comma is the decimal mark.
    pub fn expects_commas(&self) -> bool {
        self.dialect.separator == ";"
    }

    /// Whether the row at the start of the window is the last, and totals those before it.
    #[inline]
    pub fn ends_with_totals(&self, window: &mut Window, record: &Record, cells: &[Cell]) -> Result<bool> {
        if window.text().len() - record.length >= TAIL_BYTES {
            return Ok(false);
        }
        self.is_last_and_totals(window, record.length, cells)
    }

    #[cold]
    fn is_last_and_totals(&self, window: &mut Window, length: usize, cells: &[Cell]) -> Result<bool> {
        let texts = cells.iter().map(|cell| str::from_utf8(&window.text()[cell.range()]).unwrap_or_default());
        if self.extra_rows == Some(fields::ExtraRows::Keep) || !fields::looks_like_totals(texts) {
            return Ok(false);
        }
        let rest = &window.peek(length + TAIL_BYTES)?[length..];
        let is_blank = |byte: &u8| byte.is_ascii_whitespace() || self.dialect.separator.as_bytes().contains(byte);
        Ok(rest.len() < TAIL_BYTES && rest.iter().all(is_blank))
    }

    /// Why these cells are not one record of this table.
    #[inline]
    pub fn misshapen(&self, record: &Record, text: &str, cells: &[Cell]) -> Option<String> {
        let repeats = |names: &[String]| {
            names.iter().zip(cells).all(|(name, cell)| name.as_bytes() == &text.as_bytes()[cell.range()])
        };
        if let Some(index) = record.overrun {
            Some(format!(
                "field {} goes on after its closing quote: double the quotes inside it, \
                 or set `read.csv.escape` or `read.csv.quote` to what the file uses",
                index + 1
            ))
        } else if cells.len() != self.width
            && let Some(reason) = self.wrong_width(text, cells)
        {
            Some(reason)
        } else if self.names.as_deref().is_some_and(repeats) {
            Some(
                "expected a record, found the header again: remove it, or set `read.csv.header: true` if it is data"
                    .into(),
            )
        } else {
            None
        }
    }

    fn wrong_width(&self, text: &str, cells: &[Cell]) -> Option<String> {
        let (width, found) = (self.width, cells.len());
        if !(width..=self.padded_width).contains(&found) {
            let (fields, separator) = (if width == 1 { "field" } else { "fields" }, quote(&self.dialect.separator));
            let texts = cells.iter().map(|cell| &text[cell.range()]);
            let advice = if found > width && self.dialect.separator == "," && fields::could_be_split_number(texts) {
                format!(": {}", fields::DECIMAL_COMMA_ADVICE)
            } else if found == 1 {
                format!(": the line is {}", quote(text.trim_end()))
            } else if width == 1 {
                ": quote the value, or set `read.csv.separator`".to_string()
            } else {
                String::new()
            };
            return Some(format!("expected {width} {fields}, found {found} separated by {separator}{advice}"));
        }
        let (index, cell) =
            cells.iter().enumerate().skip(width).find(|(_, cell)| !text[cell.range()].trim().is_empty())?;
        Some(format!("found {} in column {}, which the header does not name", quote(&text[cell.range()]), index + 1))
    }
}

pub(super) struct CsvLayout {
    pub input: Input,
    pub start: Position,
    /// The input's bytes up to the end of the header.
    pub before: Vec<u8>,
    pub header_line: Option<u64>,
    pub table: Table,
    pub schema: Schema,
    pub columns: Vec<Column>,
}

impl Layout for CsvLayout {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn surround(&self) -> (Vec<u8>, Vec<u8>) {
        (self.before.clone(), Vec::new())
    }

    fn describe(&self) -> Vec<(String, String)> {
        let mut facts = self.input.describe("CSV");
        facts.push(("separator".into(), quote(&self.table.dialect.separator)));
        facts.extend(self.table.dialect.skips_space.then(|| ("space after a separator".into(), "skipped".into())));
        facts.push(("header".into(), self.header_line.map_or("none".into(), |line| format!("line {line}"))));
        facts.extend(fields::describe(&self.columns));
        facts
    }

    fn readings(&self) -> Vec<(String, String)> {
        self.columns.iter().filter_map(Column::reading).collect()
    }

    fn open(&self, at: Option<&Position>) -> Result<Box<dyn Source>> {
        self.open_columns(at.unwrap_or(&self.start), |_| true)
    }

    fn movable(&self) -> Option<Box<dyn Movable + '_>> {
        Some(Box::new(self))
    }
}

impl CsvLayout {
    fn open_columns(&self, at: &Position, is_wanted: impl Fn(usize) -> bool) -> Result<Box<dyn Source>> {
        let (window, table) = (self.input.open(at)?, self.table.clone());
        let columns = self.columns.iter().cloned().enumerate().filter(|(index, _)| is_wanted(*index)).collect();
        Ok(text::source(CsvRows { window, table, columns, cells: Vec::new(), blank_bytes: 0 }))
    }
}

impl Movable for &CsvLayout {
    fn form(&self) -> Result<RecordForm> {
        let dialect = &self.table.dialect;
        let mut form = self.input.form_of_lines("CSV", &self.start, |window| {
            Ok(if let Next::Record(first) = next_record(window, dialect, &mut Vec::new())? {
                Some(first.length)
            } else {
                None
            })
        })?;
        form.dialect.push(("separator".into(), quote(&dialect.separator)));
        form.dialect
            .push(("space after a separator".into(), if dialect.skips_space { "skipped" } else { "kept" }.into()));
        form.dialect.push(("number of columns".into(), self.table.padded_width.to_string()));
        form.dialect.extend(self.columns.iter().flat_map(Column::habits));
        Ok(form)
    }

    fn open(&self, wanted: &Wanted) -> Result<Box<dyn Source>> {
        self.open_columns(&self.start, |index| wanted.fields.iter().any(|path| path[0] == index))
    }

    fn rewrite(&self, raw: &[u8], change: &Change) -> Result<Vec<u8>, Problem> {
        let field = change.field;
        let (column, dialect) = (&self.columns[field[0]], &self.table.dialect);
        let rewritten = self.input.splice(raw, |record| {
            let mut cells = Vec::new();
            split(record.as_bytes(), true, dialect, &mut cells);
            let cell = cells[field[0]];
            let text = column.respell(change, &record[cell.range()])?;
            match dialect.quote.map(char::from) {
                _ if cell.form != Form::Bare || !text.contains(&dialect.separator) => Ok((cell.range(), text)),
                Some(quote) => Ok((cell.range(), format!("{quote}{text}{quote}"))),
                None => Err(format!("{text} holds the separator, and the file has no quotes")),
            }
        });
        rewritten.map_err(|reason| Problem::in_field(&column.name, reason))
    }
}

struct CsvRows {
    window: Window,
    table: Table,
    /// Those that are read, each with its place.
    columns: Vec<(usize, Column)>,
    cells: Vec<Cell>,
    /// How much of the window is known to be blank lines with a record after them.
    blank_bytes: usize,
}

/// Why a row may be no record at all.
#[derive(Clone, Copy)]
enum Doubt {
    BlankLine,
    Totals,
}

impl Doubt {
    #[cold]
    fn reason(self) -> String {
        match self {
            Doubt::BlankLine => "in a file of one column, a blank line could be a null or nothing: set \
                                 `read.csv.empty_rows` to `keep` or `skip`"
                .into(),
            Doubt::Totals => fields::totals_reason("read.csv"),
        }
    }
}

impl text::Rows for CsvRows {
    #[inline]
    fn add_row(&mut self, batch: &mut Batch<'_>) -> Result<bool> {
        let Some((record, doubt)) = self.next()? else { return Ok(false) };
        if let Some(doubt) = doubt {
            self.window.take_row(record.length, record.breaks, batch).0.reject(Problem::in_record(doubt.reason()));
            return Ok(true);
        }
        let arena = batch.arena;
        let (row, Some(text)) = self.window.take_row(record.length, record.breaks, batch) else { return Ok(true) };
        if let Some(reason) = self.table.misshapen(&record, text, &self.cells) {
            row.reject(Problem::in_record(reason));
            return Ok(true);
        }
        for &(index, ref column) in &self.columns {
            let cell = self.cells[index];
            if cell.start != cell.end || cell.form != Form::Bare {
                let mut text = cell.text(text, &self.table.dialect, arena);
                if is_guarded(text) {
                    match self.table.formulas {
                        Some(ReadFormulas::Keep) => {}
                        Some(ReadFormulas::Unguard) => text = unguard(text),
                        None => {
                            row.reject(Problem::in_field(&column.name, doubt_about(text)));
                            continue;
                        }
                    }
                }
                column.read_into(text, arena, row, index);
            }
        }
        Ok(true)
    }

    #[inline]
    fn pass_row(&mut self) -> Result<bool> {
        let (text, dialect) = (self.window.text(), &self.table.dialect);
        // A line that has no quotes, does not start like a blank one, and is not near the end, is a record.
        if text.first().is_some_and(|&first| !first.is_ascii_whitespace() && first != dialect.separator.as_bytes()[0])
            && let Some((_, length)) = plain_line(text, dialect).filter(|&(_, length)| length <= MAX_RECORD_BYTES)
            && text.len() - length >= TAIL_BYTES
        {
            self.window.pass_record(length, 1);
            return Ok(true);
        }
        Ok(self.next()?.map(|(record, _)| self.window.pass_record(record.length, record.breaks)).is_some())
    }

    #[inline]
    fn position(&self) -> Position {
        self.window.after_record()
    }
}

impl CsvRows {
    /// Brings the next record to the start of the window.
    #[inline(always)]
    fn next(&mut self) -> Result<Option<(Record, Option<Doubt>)>> {
        loop {
            let record = match next_record(&mut self.window, &self.table.dialect, &mut self.cells)? {
                Next::Record(record) => record,
                Next::End => return Ok(None),
                Next::Lost(fault) => return Err(fault),
            };
            if self.table.ends_with_totals(&mut self.window, &record, &self.cells)? {
                return Ok(self.table.extra_rows.is_none().then_some((record, Some(Doubt::Totals))));
            }
            if !is_blank(self.window.text(), &self.cells) {
                return Ok(Some((record, None)));
            }
            match self.table.empty_rows {
                Some(EmptyRows::Keep) if self.cells.len() == self.table.padded_width => {
                    return Ok(Some((record, None)));
                }
                None if self.table.padded_width == 1 && self.cells.len() == 1 => {
                    return Ok(self.has_more_after(record)?.then_some((record, Some(Doubt::BlankLine))));
                }
                _ => self.window.advance(record.length, record.breaks),
            };
        }
    }

    /// In a file of one column, a blank line is also how a null is written. Only those at the end are surely nothing.
    #[cold]
    fn has_more_after(&mut self, record: Record) -> Result<bool> {
        while self.blank_bytes < record.length {
            let text = self.window.text();
            match text.iter().position(|byte| !byte.is_ascii_whitespace()) {
                Some(blank) => self.blank_bytes = blank,
                None if self.window.ended() => return Ok(false),
                None if text.len() > MAX_RECORD_BYTES => self.blank_bytes = text.len(),
                None => self.window.extend()?,
            }
        }
        self.blank_bytes -= record.length;
        Ok(true)
    }
}
