//! Writes one sheet. Its rows go to a temporary file, and are packed at the end.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::Arc;

use dayend_port::{Encoder, FileRecords, FileShape, FileWriter, WriteFormat};
use dayend_record::{Arena, Decimal, Fault, Leaf, Problem, Result, Schema, Type, Value};
use dayend_record::{contain_panic, convert, quote, value_at};
use jiff::civil::Time;
use rust_xlsxwriter::{DocProperties, ExcelDateTime, Format, Workbook, Worksheet, XlsxError, utility};

use crate::{MAX_COLUMNS, MAX_ROWS, NUMBER_DIGITS, WriteOptions, serial};

/// In UTF-16 units, as a spreadsheet counts characters.
const MAX_TEXT: usize = 32_767;

/// A sheet that may pass 4 GB needs zip64, which some spreadsheets refuse, so smaller ones go without.
const ZIP64_BYTES: usize = 3 << 30;
/// No less than the XML around a cell, and than what one byte of text can be escaped to.
const CELL_BYTES: usize = 96;
const ESCAPE_BYTES: usize = 7;

#[derive(Clone, Default)]
pub struct XlsxWriter {
    sheet: String,
    has_names: bool,
    body: Arc<[Leaf]>,
    header: Vec<Leaf>,
    trailer: Vec<Leaf>,
}

impl XlsxWriter {
    pub fn new(options: &WriteOptions) -> Result<XlsxWriter> {
        let sheet = options.sheet.clone().unwrap_or_else(|| "Sheet1".into());
        if utility::check_sheet_name(&sheet).is_err() || sheet.contains(char::is_control) {
            return Err(Fault::definition(format!("{} cannot be a sheet's name", quote(&sheet)))
                .hint("a name has 1 to 31 characters, none of [ ] : * ? / \\, and no apostrophe at either end")
                .under(&["sheet"]));
        }
        Ok(XlsxWriter { sheet, has_names: options.header != Some(false), ..XlsxWriter::default() })
    }

    fn write_workbook(&self, mut records: FileRecords<'_>, out: &mut Deferring) -> Result<()> {
        let mut workbook = Workbook::new();
        // A fixed date, so that the same rows give the same bytes.
        let created = ExcelDateTime::from_ymd(2000, 1, 1).map_err(unwritable)?;
        workbook.set_properties(&DocProperties::new().set_creation_datetime(&created));
        let cells = workbook.add_worksheet_with_constant_memory().map_err(unwritable)?;
        cells.set_name(&self.sheet).map_err(unwritable)?;
        for (column, leaf) in (0..).zip(self.body.iter()) {
            cells.set_column_width(column, width(leaf)).map_err(unwritable)?;
        }
        let mut sheet = Sheet { cells, formats: Formats::new(), row: 0, bytes: 0 };
        if let Some(values) = records.header {
            sheet.add(&self.header, values, &Arena::new())?;
        }
        if self.has_names && !self.body.is_empty() {
            sheet.add_names(&self.body).map_err(unwritable)?;
        }
        records.each_row(|values, arena| sheet.add(&self.body, values, arena))?;
        if let Some(values) = records.trailer {
            sheet.add(&self.trailer, values, &Arena::new())?;
        }
        let is_large = sheet.bytes > ZIP64_BYTES;
        workbook.use_zip_large_file(is_large).save_to_writer(out).map_err(unwritable)
    }
}

impl WriteFormat for XlsxWriter {
    fn bind(&self, shape: &FileShape) -> Result<Box<dyn FileWriter>> {
        let leaves = |schema: Option<&Schema>| match schema.map(Schema::leaves).unwrap_or_default() {
            leaves if leaves.len() <= MAX_COLUMNS => Ok(leaves),
            leaves => Err(Fault::definition(format!(
                "a sheet has {MAX_COLUMNS} columns, and there are {} fields",
                leaves.len()
            ))),
        };
        let (header, trailer) = (leaves(shape.header.as_ref())?, leaves(shape.trailer.as_ref())?);
        Ok(Box::new(XlsxWriter { body: leaves(Some(&shape.body))?.into(), header, trailer, ..self.clone() }))
    }
}

impl FileWriter for XlsxWriter {
    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(FitCheck(self.body.clone()))
    }

    fn appendable(&self) -> Option<(Vec<u8>, Vec<u8>)> {
        None
    }

    fn write_file(&self, records: FileRecords<'_>, out: &mut (dyn Write + Send)) -> Result<()> {
        let mut out = Deferring { out, error: None };
        contain_panic(|| self.write_workbook(records, &mut out)).map_err(unwritable)??;
        out.error.map_or(Ok(()), |error| Err(error.into()))
    }
}

fn unwritable(cause: impl Display) -> Fault {
    Fault::failed(format!("cannot make the workbook: {cause}"))
        .hint(format!("its rows wait in {}: check that there is room, or set TMPDIR", std::env::temp_dir().display()))
}

/// Keeps the output's first error from the library, which would panic on it.
struct Deferring<'o> {
    out: &'o mut (dyn Write + Send),
    error: Option<io::Error>,
}

impl Write for Deferring<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.error.is_none() {
            self.error = self.out.write_all(bytes).err();
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct FitCheck(Arc<[Leaf]>);

impl Encoder for FitCheck {
    fn encode<'a>(&mut self, values: &[Value<'a>], arena: &'a Arena, _: &mut Vec<u8>) -> Result<(), Problem> {
        self.0.iter().try_for_each(|leaf| match value_at(values, &leaf.path) {
            value @ (Value::Text(_) | Value::Json(_) | Value::Bytes(_) | Value::List(_)) => {
                text_of(value, leaf, arena).map(drop)
            }
            _ => Ok(()),
        })
    }
}

fn text_of<'a>(value: Value<'a>, leaf: &Leaf, arena: &'a Arena) -> Result<&'a str, Problem> {
    let problem = |reason| Problem::in_field(&leaf.name, reason);
    let Value::Text(text) = convert(value, &leaf.ty, &Type::Text, arena).map_err(problem)? else { return Ok("") };
    let length = if text.len() > MAX_TEXT { text.encode_utf16().count() } else { 0 };
    if length > MAX_TEXT {
        return Err(problem(format!("a cell holds {MAX_TEXT} characters, and {} has {length}", quote(text))));
    }
    Ok(text)
}

/// Wide enough that a number or a date does not show as `####`.
fn width(leaf: &Leaf) -> f64 {
    let least = match leaf.ty {
        Type::Timestamp | Type::Timestamptz => 24,
        Type::Text | Type::Unknown | Type::Integer | Type::Decimal(_) | Type::Float => 18,
        _ => 13,
    };
    (leaf.name.chars().count() + 2).clamp(least, 60) as f64
}

struct Formats {
    /// By the number of decimal places. A spreadsheet shows no more than 30.
    numbers: Vec<Format>,
    general: Format,
    /// Keeps text as text even when someone edits the cell.
    text: Format,
    date: Format,
    /// Without and with milliseconds.
    times: [Format; 2],
    timestamps: [Format; 2],
}

impl Formats {
    fn new() -> Formats {
        let format = |code: &str| Format::new().set_num_format(code);
        Formats {
            numbers: (0..=30).map(|places| format(format!("0.{}", "0".repeat(places)).trim_end_matches('.'))).collect(),
            general: Format::new(),
            text: Format::new().set_quote_prefix(),
            date: format("yyyy-mm-dd"),
            times: ["hh:mm:ss", "hh:mm:ss.000"].map(format),
            timestamps: ["yyyy-mm-dd hh:mm:ss", "yyyy-mm-dd hh:mm:ss.000"].map(format),
        }
    }

    /// The number that stands for a value, where a spreadsheet keeps all of it.
    fn number(&self, value: Value) -> Option<(f64, &Format)> {
        let is_kept = |decimal: &Decimal| decimal.normalize().digits() <= NUMBER_DIGITS;
        let has_fraction = |time: Time| usize::from(time.subsec_nanosecond() != 0);
        match value {
            Value::Integer(integer) => self.number(Value::Decimal(integer.into())),
            Value::Decimal(decimal) if is_kept(&decimal) => {
                Some((decimal.to_f64(), self.numbers.get(usize::from(decimal.scale()))?))
            }
            Value::Float(float) => Decimal::from_f64(float).filter(is_kept).map(|_| (float, &self.general)),
            Value::Date(date) => Some((serial::of_timestamp(date.to_datetime(Time::midnight()))?, &self.date)),
            Value::Time(time) => Some((serial::of_time(time)?, &self.times[has_fraction(time)])),
            Value::Timestamp(at) => Some((serial::of_timestamp(at)?, &self.timestamps[has_fraction(at.time())])),
            _ => None,
        }
    }
}

struct Sheet<'w> {
    cells: &'w mut Worksheet,
    formats: Formats,
    /// The next, from 0.
    row: u32,
    /// No less than the size of its XML.
    bytes: usize,
}

impl Sheet<'_> {
    fn add_names(&mut self, leaves: &[Leaf]) -> Result<(), XlsxError> {
        let bold = Format::new().set_bold();
        for (column, leaf) in (0..).zip(leaves) {
            self.cells.write_string_with_format(self.row, column, &leaf.name, &bold)?;
        }
        self.row += 1;
        self.cells.set_freeze_panes(self.row, 0).map(drop)
    }

    fn add<'a>(&mut self, leaves: &[Leaf], values: &[Value<'a>], arena: &'a Arena) -> Result<()> {
        let row = self.row;
        if row == MAX_ROWS {
            return Err(Fault::failed(format!("a sheet holds {MAX_ROWS} rows with its header, and there are more"))
                .hint("write CSV or Parquet, or one file for each value of a field"));
        }
        for (column, leaf) in (0..).zip(leaves) {
            let value = value_at(values, &leaf.path);
            let written = match (value, self.formats.number(value)) {
                (Value::Null, _) => continue,
                (Value::Boolean(boolean), _) => self.cells.write_boolean(row, column, boolean),
                (_, Some((number, format))) => self.cells.write_number_with_format(row, column, number, format),
                _ => {
                    let text = text_of(value, leaf, arena).map_err(|problem| Fault::failed(problem.to_string()))?;
                    let escaped = text.bytes().filter(|byte| matches!(byte, ..b' ' | b'&' | b'<' | b'>' | b'_' | 0xEF));
                    self.bytes += text.len() + escaped.count() * ESCAPE_BYTES;
                    match text.starts_with(['=', '+', '-', '@']) {
                        true => self.cells.write_string_with_format(row, column, text, &self.formats.text),
                        false => self.cells.write_string(row, column, text),
                    }
                }
            };
            written.map_err(unwritable)?;
            self.bytes += CELL_BYTES;
        }
        self.row += 1;
        Ok(())
    }
}
