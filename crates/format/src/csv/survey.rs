//! Settles a file's separator, header, types and spellings.

use std::cmp::Reverse;
use std::sync::Arc;

use dayend_port::{Content, Hints, Layout, Position, ReadFormat};
use dayend_record::{Arena, Fault, Result, Schema, quote};

use super::dialect::Dialect;
use super::formula::unguard;
use super::read::{CsvLayout, Table};
use super::split::{Form, Next, Record, is_blank, next_record};
use super::{ReadFormulas, ReadOptions, Space};
use crate::fields::{
    self, ColumnSurvey, Declarations, Header, HeaderSearch, SAMPLE_RECORDS, TOP_BYTES, TOP_ROWS, TopRow, spellings,
};
use crate::text::{Charset, Input, Window};

const SEPARATORS: [&str; 4] = [",", ";", "\t", "|"];

pub(super) struct CsvReader {
    options: ReadOptions,
    dialect: Dialect,
    charset: Option<Charset>,
    fields: Declarations,
}

/// A file's first rows, as one dialect splits them.
struct Top {
    dialect: Dialect,
    rows: Vec<TopRow>,
    /// For each row: how it was split, and where it ends.
    places: Vec<(Record, Position)>,
    /// What ended the rows early.
    lost: Option<Fault>,
    /// `None` where the file has no header or no rows.
    header: Result<Option<Header>>,
    /// How many fields are declared.
    declared: usize,
}

impl Top {
    /// The width of a record: the header's, or else the most usual.
    fn width(&self) -> usize {
        if let Ok(Some(header)) = &self.header {
            return self.rows[header.row].cells.len();
        }
        let widths = self.rows.iter().map(|row| row.cells.len());
        widths.rev().max_by_key(|&width| self.count_of_width(width)).unwrap_or(0)
    }

    fn count_of_width(&self, width: usize) -> usize {
        let rows = self.rows.iter().zip(&self.places);
        rows.filter(|(row, (record, ..))| row.cells.len() == width && record.overrun.is_none()).count()
    }

    /// How well the dialect explains the rows: by known names, and then by rows that it splits evenly.
    fn merit(&self) -> (usize, usize) {
        let known = match &self.header {
            Ok(Some(header)) => header.known,
            Ok(None) if self.width() == self.declared => self.declared,
            _ => 0,
        };
        let even = if self.width() > 1 { self.count_of_width(self.width()) } else { 0 };
        // A header that splits is believed even if its records do not, since those are then rejects.
        let is_believable = matches!(self.header, Ok(Some(_))) || even * 2 >= self.rows.len();
        (known, if is_believable { even } else { 0 })
    }
}

impl CsvReader {
    pub fn new(options: &ReadOptions) -> Result<CsvReader> {
        Ok(CsvReader {
            dialect: Dialect::new(options.separator.as_deref(), options.quote.as_deref(), options.escape.as_deref())?,
            charset: Charset::from_option(options.encoding.as_deref())?,
            fields: Declarations::new("read.csv", "line", &options.fields, spellings!(options))?,
            options: options.clone(),
        })
    }

    /// Skips the space after each separator if the option says so, or else if the header has one after each of its own.
    fn read_top(&self, input: &Input, start: &Position, dialect: Dialect, hints: &Hints) -> Result<Top> {
        let split = |skips_space| self.split_top(input, start, Dialect { skips_space, ..dialect.clone() }, hints);
        let option = self.options.space_after_separator;
        let plain = split(option == Some(Space::Skip))?;
        if option.is_some() || !plain.rows.iter().any(|row| row.cells.get(1).is_some_and(|cell| cell.starts_with(' ')))
        {
            return Ok(plain);
        }
        let spaced = split(true)?;
        let Ok(Some(header)) = &spaced.header else { return Ok(plain) };
        let names = &spaced.rows[header.row];
        let lost_spaces = |row: &TopRow| {
            let mut pairs = row.cells.iter().zip(&names.cells).take(header.names.len()).skip(1);
            row.line == names.line && pairs.all(|(whole, name)| whole.starts_with(' ') && whole != name)
        };
        Ok(if header.names.len() > 1 && plain.rows.iter().any(lost_spaces) { spaced } else { plain })
    }

    fn split_top(&self, input: &Input, start: &Position, dialect: Dialect, hints: &Hints) -> Result<Top> {
        let mut window = input.open(start)?;
        let mut top = Top {
            dialect,
            rows: Vec::new(),
            places: Vec::new(),
            lost: None,
            header: Ok(None),
            declared: self.fields.names().count(),
        };
        let (mut cells, arena, mut bytes) = (Vec::new(), Arena::new(), 0);
        while top.rows.len() < TOP_ROWS && bytes < TOP_BYTES {
            let record = match next_record(&mut window, &top.dialect, &mut cells)? {
                Next::Record(record) => record,
                Next::End => break,
                Next::Lost(fault) => {
                    top.lost = Some(fault);
                    break;
                }
            };
            let line = window.line();
            let text = input.check(&window.text()[..record.length], line)?;
            let texts = cells.iter().map(|cell| cell.text(text, &top.dialect, &arena));
            // These rows give only the names, where an apostrophe before a sign is a guard.
            let texts =
                texts.map(|text| if self.options.formulas == Some(ReadFormulas::Keep) { text } else { unguard(text) });
            let row = TopRow { line, cells: texts.take(fields::MAX_FIELDS + 1).map(String::from).collect() };
            window.advance(record.length, record.breaks);
            if row.cells.iter().any(|cell| !cell.trim().is_empty()) {
                bytes += record.length;
                top.rows.push(row);
                top.places.push((record, window.here()));
            }
        }
        if self.options.header != Some(false) && !top.rows.is_empty() {
            let search = HeaderSearch {
                is_certain: self.options.header.is_some(),
                is_first: self.options.skip.is_some(),
                splits_at_commas: top.dialect.separator == ",",
                extra_rows: self.options.extra_rows,
            };
            top.header = fields::find_header(&top.rows, search, &self.fields, hints).map(Some);
        }
        Ok(top)
    }

    fn choose_separator(&self, input: &Input, start: &Position, hints: &Hints) -> Result<Top> {
        let read = |separator| self.read_top(input, start, self.dialect.with_separator(separator), hints);
        let mut tops = SEPARATORS.into_iter().map(read).collect::<Result<Vec<Top>>>()?;
        // The sort is stable, so a file of one column keeps the comma.
        tops.sort_by_cached_key(|top| {
            let (known, even) = top.merit();
            Reverse((known, top.header.is_ok() && even > 0, even))
        });
        let [best, second, ..] = &tops[..] else { unreachable!("there are four separators") };
        if best.merit() == second.merit() && best.merit().1 > 0 && second.header.is_ok() {
            let (best, second) = (quote(&best.dialect.separator), quote(&second.dialect.separator));
            return Err(Fault::failed(format!(
                "the separator could be {best} or {second}: both split the rows evenly"
            ))
            .hint("set `read.csv.separator`"));
        }
        Ok(tops.swap_remove(0))
    }

    /// The surveys of the file's columns, and the place of its first record.
    fn name_columns(&self, top: &Top, start: Position, hints: &Hints) -> Result<(Vec<ColumnSurvey>, Position)> {
        let fields = self.fields.with_zone_of(hints)?;
        let first = top.rows.first();
        if first.is_some_and(|row| row.cells[0].contains('\0')) && self.options.encoding.is_none() {
            let nuls = first.iter().flat_map(|row| &row.cells).map(|cell| cell.matches('\0').count()).sum::<usize>();
            if nuls * 3 > top.places[0].0.length && nuls > 1 {
                return Err(Fault::failed("line 1: expected UTF-8 text, found a NUL for about every other byte")
                    .hint("if the file is UTF-16, set `read.csv.encoding` to utf-16le or utf-16be"));
            }
        }
        match top.header.clone()? {
            Some(header) => {
                let (line, (record, _)) = (top.rows[header.row].line, &top.places[header.row]);
                if let Some(index) = record.overrun {
                    let message =
                        format!("line {line}: name {} of the header goes on after its closing quote", index + 1);
                    return Err(Fault::failed(message).hint("check `read.csv.separator` and `read.csv.quote`"));
                }
                Ok((fields.survey_named(&header.names, line, hints)?, top.places[header.last_row].1.clone()))
            }
            None if first.is_some() => Ok((fields.survey_unnamed(top.width(), hints)?, start)),
            None => top.lost.clone().map_or_else(|| Ok((fields.survey_declared(hints), start)), Err),
        }
    }
}

/// Passes a `sep=;` line, and gives its separator.
fn take_sep_line(window: &mut Window) -> Result<Option<String>> {
    let start = window.peek(5)?;
    let start = start.strip_prefix(b"\"").unwrap_or(start);
    if !start.get(..4).is_some_and(|word| word.eq_ignore_ascii_case(b"sep=")) {
        return Ok(None);
    }
    let Some((end, length)) = window.find_line()? else { return Ok(None) };
    let line = String::from_utf8_lossy(&window.text()[..end]).replace('"', "");
    let separator =
        line[4..].chars().next().filter(|&c| !c.is_alphanumeric() && line[4..].chars().all(|other| other == c));
    if separator.is_some() {
        window.skip(length);
    }
    Ok(separator.map(String::from))
}

/// Shows the records to the surveys, and says whether that was all of them.
fn survey_records(table: &Table, mut window: Window, surveys: &mut [ColumnSurvey]) -> Result<bool> {
    let (mut cells, mut records) = (Vec::new(), 0);
    let mut watched: Vec<usize> = (0..surveys.len()).collect();
    while let Next::Record(record) = next_record(&mut window, &table.dialect, &mut cells)? {
        if table.ends_with_totals(&mut window, &record, &cells)? {
            break;
        }
        let line = window.line();
        let text = window.input.check(&window.text()[..record.length], line)?;
        let is_record = !is_blank(text.as_bytes(), &cells);
        if is_record {
            if table.misshapen(&record, text, &cells).is_none() {
                // An escaped cell holds a quote, so it is text with or without its escapes.
                for &index in &watched {
                    match &text[cells[index].range()] {
                        "" if cells[index].form != Form::Bare => surveys[index].see_blank(""),
                        cell => surveys[index].see(cell, line),
                    }
                }
            }
            records += 1;
            if records % SAMPLE_RECORDS == 0 {
                if !surveys.iter().any(|survey| survey.needs_more(table.expects_commas())) {
                    return Ok(false);
                }
                watched.retain(|&index| surveys[index].is_needed);
            }
        }
        if is_record {
            window.pass_record(record.length, record.breaks);
        } else {
            window.advance(record.length, record.breaks);
        }
    }
    Ok(true)
}

impl ReadFormat for CsvReader {
    fn declared_schema(&self) -> Option<Schema> {
        self.fields.schema()
    }

    fn survey(&self, content: Arc<dyn Content>, hints: &Hints) -> Result<Box<dyn Layout>> {
        let input = Input::new(content, self.charset, "read.csv")?;
        let mut window = input.open(&input.start())?;
        let stated = take_sep_line(&mut window)?;
        // `skip` counts from the top of the file, as messages do.
        window.skip_lines(self.options.skip.unwrap_or(0).saturating_sub(window.line() - 1))?;
        let start = window.here();
        let top = match (&self.options.separator, stated) {
            (Some(_), _) => self.read_top(&input, &start, self.dialect.clone(), hints)?,
            (None, Some(stated)) => self.read_top(&input, &start, self.dialect.with_separator(&stated), hints)?,
            (None, None) => self.choose_separator(&input, &start, hints)?,
        };
        let (mut surveys, start) = self.name_columns(&top, start, hints)?;

        let before = input.bytes_before(start.offset)?;
        let header = top.header.iter().flatten().next().map(|header| &top.rows[header.row]);
        let table = Table {
            width: surveys.len(),
            padded_width: header.map_or(surveys.len(), |row| row.cells.len()),
            names: header.filter(|_| surveys.len() > 1 && self.options.header.is_none()).map(|row| row.cells.clone()),
            dialect: top.dialect.clone(),
            empty_rows: self.options.empty_rows,
            extra_rows: self.options.extra_rows,
            formulas: self.options.formulas,
        };
        let is_whole = survey_records(&table, input.open(&start)?, &mut surveys)?;
        let columns = fields::settle(surveys, is_whole, table.expects_commas())?;
        let (schema, header_line) = (fields::schema_of(&columns), header.map(|row| row.line));
        Ok(Box::new(CsvLayout { input, start, before, header_line, table, schema, columns }))
    }
}
