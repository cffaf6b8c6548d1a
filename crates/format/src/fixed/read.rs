use std::sync::Arc;

use dayend_port::{Change, Content, Hints, Layout, Movable, Position, ReadFormat, RecordForm, Source, Wanted};
use dayend_record::{Arena, Batch, Decimal, Fault, Problem, Result, Schema, Type, Value, convert, quote};

use super::cutter::Cutter;
use super::{Align, ReadOptions, Slot, lay_out};
use crate::fields::{self, Column, ColumnSurvey, Declarations, SAMPLE_RECORDS, spellings};
use crate::text::{self, Charset, Input, Window};

pub(super) struct FixedReader {
    cutter: Cutter,
    skip: u64,
    charset: Option<Charset>,
    fields: Declarations,
}

/// Zeros are left in place, since they could be the value's own.
fn unpad<'t>(cell: &'t str, slot: &Slot, align: Option<Align>) -> &'t str {
    let pad = if slot.pad() == '0' { ' ' } else { slot.pad() };
    // Text that has been through a web page or a word processor is padded with no-break spaces.
    let is_blank = |c: char| matches!(c, ' ' | '\u{a0}');
    let is_pad = |c: char| c == pad || pad == ' ' && is_blank(c);
    match align {
        _ if cell.chars().all(is_blank) => "",
        Some(Align::Left) => cell.trim_end_matches(is_pad),
        Some(Align::Right) => cell.trim_start_matches(is_pad),
        None => cell.trim_matches(is_pad),
    }
}

/// Digits with an implied point, and perhaps a sign before or after them.
fn read_scaled<'a>(text: &str, scale: u8, column: &Column, arena: &'a Arena) -> Result<Value<'a>, String> {
    let text = text.trim();
    if text.is_empty() || column.is_null_word(text) {
        return Ok(Value::Null);
    }
    let digits = text.strip_prefix(['-', '+']).or(text.strip_suffix(['-', '+'])).unwrap_or(text).trim();
    let units = digits.parse::<i128>().ok().filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()));
    let decimal = units.and_then(|units| Decimal::new(if text.contains('-') { -units } else { units }, scale));
    let decimal =
        decimal.ok_or_else(|| format!("expected digits with {scale} implied decimal places, found {}", quote(text)))?;
    convert(Value::Decimal(decimal), &Type::Decimal(None), &column.ty, arena)
}

impl FixedReader {
    pub fn new(options: &ReadOptions) -> Result<FixedReader> {
        let slots = lay_out(&options.fields, "fields", options.length)?;
        let declare = |slot: &Slot| {
            let super::FieldOptions { ty, scale, format, zone, null, decimal, currency, .. } = slot.options.clone();
            let ty = ty.or(scale.map(|_| Type::Decimal(None)));
            (slot.name.clone(), fields::FieldOptions { ty, format, zone, null, decimal, currency })
        };
        let unit = if options.length.is_some() { "record" } else { "line" };
        let charset = Charset::from_option(options.encoding.as_deref())?;
        let cutter = Cutter::new(slots, options.length);
        Ok(FixedReader {
            fields: Declarations::new(
                "read.fixed",
                unit,
                &cutter.slots.iter().map(declare).collect(),
                spellings!(options),
            )?,
            charset,
            skip: options.skip,
            cutter,
        })
    }

    /// Shows the records to the surveys, and the sample to `voter`. Says whether that was all of them.
    fn survey_records(mut window: Window, voter: &mut Cutter, surveys: &mut [ColumnSurvey]) -> Result<bool> {
        let (mut cutter, mut records) = (voter.clone(), 0);
        while let Some((end, length)) = cutter.next(&mut window)? {
            records += 1;
            let (unit, place) = if cutter.length.is_some() { ("record", records) } else { ("line", window.line()) };
            let bytes = &window.text()[..end];
            let record = str::from_utf8(bytes)
                .map_err(|_| Fault::failed(format!("{unit} {place}: {}", window.input.undecodable(bytes))))?;
            if records <= SAMPLE_RECORDS {
                voter.vote(record);
            }
            if cutter.measure(record).is_none() {
                for (survey, slot) in surveys.iter_mut().zip(&cutter.slots) {
                    if slot.options.scale.is_none() && (survey.is_needed || records <= SAMPLE_RECORDS) {
                        survey.see(unpad(cutter.cell(record, slot), slot, None), place);
                    }
                }
            }
            if records % SAMPLE_RECORDS == 0 && !surveys.iter().any(|survey| survey.needs_more(false)) {
                return Ok(false);
            }
            window.pass_record(length, u64::from(length > end));
        }
        Ok(true)
    }
}

impl ReadFormat for FixedReader {
    fn declared_schema(&self) -> Option<Schema> {
        self.fields.schema()
    }

    fn survey(&self, content: Arc<dyn Content>, hints: &Hints) -> Result<Box<dyn Layout>> {
        let input = Input::new(content, self.charset, "read.fixed")?;
        let mut window = input.open(&input.start())?;
        if self.cutter.length.is_none() {
            window.skip_lines(self.skip)?;
        } else {
            for _ in 0..self.skip {
                let Some((_, length)) = self.cutter.next(&mut window)? else { break };
                window.skip(length);
            }
        }
        let start = window.here();
        let mut surveys = self.fields.with_zone_of(hints)?.survey_declared(hints);
        let mut cutter = self.cutter.for_file(input.charset.holds_utf8());
        let is_whole = FixedReader::survey_records(window, &mut cutter, &mut surveys)?;
        let columns = fields::settle(surveys, is_whole, false)?;
        let (schema, before) = (fields::schema_of(&columns), input.bytes_before(start.offset)?);
        Ok(Box::new(FixedLayout { input, start, before, cutter, columns, schema }))
    }
}

struct FixedLayout {
    input: Input,
    start: Position,
    before: Vec<u8>,
    cutter: Cutter,
    columns: Vec<Column>,
    schema: Schema,
}

impl Layout for FixedLayout {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn surround(&self) -> (Vec<u8>, Vec<u8>) {
        (self.before.clone(), Vec::new())
    }

    fn describe(&self) -> Vec<(String, String)> {
        let mut facts = self.input.describe("fixed-width text");
        let Cutter { length, width, .. } = self.cutter;
        let records =
            length.map_or(format!("lines of {width} characters"), |length| format!("{length} characters each"));
        facts.push(("records".into(), records));
        facts.extend(fields::describe(&self.columns));
        facts
    }

    fn readings(&self) -> Vec<(String, String)> {
        self.columns.iter().filter_map(Column::reading).collect()
    }

    fn open(&self, at: Option<&Position>) -> Result<Box<dyn Source>> {
        Ok(text::source(self.rows(at.unwrap_or(&self.start))?))
    }

    fn movable(&self) -> Option<Box<dyn Movable + '_>> {
        Some(Box::new(self))
    }
}

impl FixedLayout {
    fn rows(&self, at: &Position) -> Result<FixedRows> {
        let (cutter, columns) = (self.cutter.clone(), self.columns.iter().cloned().enumerate().collect());
        Ok(FixedRows { window: self.input.open(at)?, cutter, columns, padded: Vec::new() })
    }
}

impl Movable for &FixedLayout {
    fn form(&self) -> Result<RecordForm> {
        const FORMAT: &str = "fixed-width text";
        let first_length = |window: &mut Window| Ok(self.cutter.next(window)?.map(|(_, length)| length));
        let mut form = match self.cutter.length {
            Some(_) => self.input.form(FORMAT),
            None => self.input.form_of_lines(FORMAT, &self.start, first_length)?,
        };
        form.dialect.extend(self.columns.iter().flat_map(Column::habits));
        Ok(RecordForm { pads_text: true, ..form })
    }

    fn open(&self, wanted: &Wanted) -> Result<Box<dyn Source>> {
        let mut rows = self.rows(&self.start)?;
        rows.columns.retain(|(index, _)| wanted.fields.iter().any(|path| path[0] == *index));
        rows.padded = wanted.padded.iter().map(|path| path[0]).collect();
        Ok(text::source(rows))
    }

    fn rewrite(&self, raw: &[u8], change: &Change) -> Result<Vec<u8>, Problem> {
        let field = change.field;
        let (column, slot) = (&self.columns[field[0]], &self.cutter.slots[field[0]]);
        let rewritten = self.input.splice(raw, |record| {
            let mut cutter = self.cutter.clone();
            cutter.measure(record);
            let text = respell(change, cutter.cell(record, slot), slot, column)?;
            Ok((cutter.byte_at(slot.span.start)..cutter.byte_at(slot.span.end), text))
        });
        rewritten.map_err(|reason| Problem::in_field(&column.name, reason))
    }
}

/// A number to stand in place of the cell `old`, with the same leading zeros and the sign on the same side.
fn respell(change: &Change, old: &str, slot: &Slot, column: &Column) -> Result<String, String> {
    let (number, mut text) = (change.number, column.respell(change, old)?);
    if let Some(scale) = slot.options.scale {
        let scaled = text.replace(',', ".").parse::<Decimal>().ok().and_then(|decimal| decimal.rescale(scale));
        text =
            scaled.ok_or_else(|| format!("{number} would be rounded to {scale} decimal places"))?.units().to_string();
    }
    let (old, digits) = (old.trim(), text.trim_start_matches('-'));
    let sign = if text.starts_with('-') {
        "-"
    } else if old.contains('+') {
        "+"
    } else {
        ""
    };
    let width = slot.span.len();
    let Some(spare) = width.checked_sub(sign.len() + digits.len()) else {
        return Err(format!("{number} takes {} characters, and the field is {width} wide", sign.len() + digits.len()));
    };
    let had_zeros = matches!(old.trim_start_matches(['-', '+']).as_bytes(), [b'0', b'0'..=b'9', ..]);
    let (zeros, spare) = if had_zeros || slot.pad() == '0' { ("0".repeat(spare), 0) } else { (String::new(), spare) };
    let text = if old.ends_with(['-', '+']) { [&zeros, digits, sign] } else { [sign, &zeros, digits] }.concat();
    let padding = slot.pad().to_string().repeat(spare);
    Ok(if slot.align(&column.ty) == Align::Left { text + &padding } else { padding + &text })
}

struct FixedRows {
    window: Window,
    cutter: Cutter,
    /// Those that are read, each with its place.
    columns: Vec<(usize, Column)>,
    /// The fields that are also given with their padding.
    padded: Vec<usize>,
}

impl text::Rows for FixedRows {
    fn add_row(&mut self, batch: &mut Batch<'_>) -> Result<bool> {
        let Some((end, length)) = self.cutter.next(&mut self.window)? else { return Ok(false) };
        let arena = batch.arena;
        let (row, text) = self.window.take_row(length, u64::from(length > end), batch);
        if self.cutter.length.is_some() {
            row.origin.line = 0;
        }
        let Some(record) = text.map(|text| &text[..end]) else { return Ok(true) };
        if let Some(reason) = self.cutter.measure(record) {
            row.reject(Problem::in_record(reason));
            return Ok(true);
        }
        for (place, &index) in (self.cutter.slots.len()..).zip(&self.padded) {
            row.values[place] = Value::Text(self.cutter.cell(record, &self.cutter.slots[index]));
        }
        for &(index, ref column) in &self.columns {
            let slot = &self.cutter.slots[index];
            let cell = unpad(self.cutter.cell(record, slot), slot, Some(slot.align(&column.ty)));
            let (found, wanted) = (self.cutter.characters, slot.span.end);
            let value = match slot.options.scale {
                // Editors drop the blanks at the end of a line, but only text is surely whole without them.
                _ if found < wanted && column.ty != Type::Text => {
                    Err(format!("the line ends after {found} characters, and the field goes on to character {wanted}"))
                }
                _ if cell.is_empty() => continue,
                Some(scale) => read_scaled(cell, scale, column, arena),
                None => column.read(cell, arena),
            };
            match value {
                Ok(value) => row.values[index] = value,
                Err(reason) => row.reject(Problem::in_field(&column.name, reason)),
            }
        }
        Ok(true)
    }

    fn pass_row(&mut self) -> Result<bool> {
        let next = self.cutter.next(&mut self.window)?;
        Ok(next.map(|(end, length)| self.window.pass_record(length, u64::from(length > end))).is_some())
    }

    fn position(&self) -> Position {
        self.window.after_record()
    }
}
