//! A settled sheet's records. The cell reader borrows its workbook, so both live on a thread of their own.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::{thread, vec};

use dayend_format::fields::{ExtraRows, looks_like_totals, totals_reason};
use dayend_port::{Content, Layout, Position, Source};
use dayend_record::{Batch, Fault, Origin, Problem, Result, Schema, quote};

use super::KEY;
use super::column::SheetColumn;
use super::package::Package;
use super::sheet::{Cell, Rows, SheetRow, column_name};

/// Rows cross between the threads in parcels of about this size.
const PARCEL_BYTES: usize = 128 << 10;

#[derive(Default)]
pub struct Table {
    pub sheet: String,
    /// The number of the last row before the records.
    pub above: u64,
    pub header_row: u64,
    pub first_column: usize,
    pub width: usize,
    /// Empty if there is none.
    pub header: Vec<String>,
    /// Whether a row that repeats the header is not to be taken for a record.
    pub refuses_header: bool,
    pub extra_rows: Option<ExtraRows>,
    pub columns: Vec<SheetColumn>,
}

impl Table {
    fn field_at(&self, column: usize) -> Option<usize> {
        column.checked_sub(self.first_column).filter(|index| *index < self.width)
    }

    pub fn fields_of<'r>(&self, row: &'r SheetRow) -> impl Iterator<Item = (usize, &'r Cell, &'r str)> {
        row.cells().filter_map(|(cell, text)| Some((self.field_at(cell.column)?, cell, text)))
    }

    /// The rows under the header, with a last row of totals marked or left out.
    pub fn records<R: Iterator<Item = Result<SheetRow>>>(&self, rows: R) -> impl Iterator<Item = R::Item> + use<R> {
        let (choice, mut rows) = (self.extra_rows, rows.peekable());
        std::iter::from_fn(move || {
            let mut row = rows.next()?;
            if let Ok(row) = &mut row
                && choice != Some(ExtraRows::Keep)
                && rows.peek().is_none()
            {
                row.is_totals = looks_like_totals(row.cells().map(|(_, text)| text));
            }
            Some(row).filter(|row| choice.is_none() || !row.as_ref().is_ok_and(|row| row.is_totals))
        })
    }

    /// Why this row is not one record of this table.
    pub fn misshapen(&self, row: &SheetRow) -> Option<String> {
        if row.is_totals {
            return Some(totals_reason(KEY));
        }
        let mut outside = row.cells().filter(|(cell, _)| self.field_at(cell.column).is_none());
        if let Some((cell, text)) = outside.find(|(_, text)| !text.trim().is_empty()) {
            return Some(format!("found {} in column {}, which has no name", quote(text), column_name(cell.column)));
        }
        let repeats = self.refuses_header && row.cells().map(|(_, text)| text.trim()).eq(&self.header);
        repeats.then(|| {
            format!("expected a record, found the header again: remove it, or set `{KEY}.header: true` if it is data")
        })
    }

    /// Cells outside the table are kept, so that the line shows why it was rejected.
    fn write_line(&self, row: &SheetRow, line: &mut Vec<u8>) {
        let mut reached = row.filled().next().unwrap_or(0).min(self.first_column);
        for (cell, text) in row.cells() {
            if let Some(gap) = cell.column.checked_sub(reached) {
                line.resize(line.len() + gap, b',');
                write_csv(text, line);
                reached = cell.column;
            }
        }
        line.resize(line.len() + (self.first_column + self.width).saturating_sub(reached + 1), b',');
        line.push(b'\n');
    }
}

fn write_csv(text: &str, line: &mut Vec<u8>) {
    let needs_quotes = text.bytes().any(|byte| b",;|\t\"\r\n".contains(&byte));
    line.extend(needs_quotes.then_some(b'"'));
    for piece in text.as_bytes().split_inclusive(|&byte| byte == b'"') {
        line.extend_from_slice(piece);
        line.extend(piece.last().filter(|&&last| last == b'"'));
    }
    line.extend(needs_quotes.then_some(b'"'));
}

pub struct XlsxLayout {
    pub content: Arc<dyn Content>,
    pub table: Arc<Table>,
    pub schema: Schema,
    pub spellings: Vec<(String, String)>,
    /// Known if the survey read them all. The size that a sheet states for itself is often wrong.
    pub records: Option<u64>,
}

impl Layout for XlsxLayout {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn surround(&self) -> (Vec<u8>, Vec<u8>) {
        let mut line = Vec::new();
        for (index, name) in self.schema.names().enumerate() {
            write_csv(name, &mut line);
            line.push(if index + 1 == self.schema.len() { b'\n' } else { b',' });
        }
        (line, Vec::new())
    }

    fn describe(&self) -> Vec<(String, String)> {
        let Table { sheet, header_row, header, .. } = &*self.table;
        let header = if header.is_empty() { "none".into() } else { format!("row {header_row}") };
        let facts = [("format", "xlsx".into()), ("sheet", quote(sheet)), ("header", header)];
        facts.into_iter().map(|(label, fact)| (label.into(), fact)).chain(self.spellings.iter().cloned()).collect()
    }

    fn stated_records(&self) -> Option<u64> {
        self.records
    }

    fn readings(&self) -> Vec<(String, String)> {
        self.table.columns.iter().filter_map(|column| column.spelled.reading()).collect()
    }

    fn open(&self, at: Option<&Position>) -> Result<Box<dyn Source>> {
        let records = at.map_or(0, |at| at.records);
        let (package, table) = (Package::new(self.content.clone()), self.table.clone());
        let (sender, parcels) = sync_channel(2);
        thread::Builder::new().name("xlsx".into()).spawn(move || {
            let last = package.guard(|| send_rows(&package, &table, records, &sender));
            // Nobody may be listening any more.
            sender.send(last.map(|()| Vec::new())).ok();
        })?;
        let (table, size, parcel) = (self.table.clone(), self.content.size(), Vec::new().into_iter());
        Ok(Box::new(XlsxSource { table, size, parcels, parcel, has_ended: false, records, line: Vec::new() }))
    }
}

/// An empty parcel is the last.
type Parcel = Result<Vec<SheetRow>>;

fn send_rows(package: &Package, table: &Table, skipped: u64, sender: &SyncSender<Parcel>) -> Result<()> {
    let mut workbook = package.workbook()?;
    let mut rows = Rows::new(&mut workbook, &table.sheet, table.above)?;
    let mut rows = table.records(std::iter::from_fn(|| rows.next_row().transpose()));
    for _ in 0..skipped {
        rows.next().transpose()?.ok_or_else(|| Fault::failed(format!("the sheet has fewer than {skipped} records")))?;
    }
    loop {
        let (mut parcel, mut bytes) = (Vec::new(), 0);
        while bytes < PARCEL_BYTES
            && let Some(row) = rows.next().transpose()?
        {
            bytes += row.bytes();
            parcel.push(row);
        }
        if parcel.is_empty() || sender.send(Ok(parcel)).is_err() {
            return Ok(());
        }
    }
}

struct XlsxSource {
    table: Arc<Table>,
    size: u64,
    parcels: Receiver<Parcel>,
    parcel: vec::IntoIter<SheetRow>,
    has_ended: bool,
    records: u64,
    line: Vec<u8>,
}

impl XlsxSource {
    fn add(&mut self, cells: &SheetRow, batch: &mut Batch<'_>) {
        let (table, arena) = (&self.table, batch.arena);
        self.records += 1;
        self.line.clear();
        table.write_line(cells, &mut self.line);
        let origin = Origin { record: self.records, offset: 0, line: cells.number };
        let row = batch.push(origin, arena.alloc_slice_copy(&self.line));
        if let Some(reason) = table.misshapen(cells) {
            return row.reject(Problem::in_record(reason));
        }
        for (index, cell, text) in table.fields_of(cells) {
            let column = &table.columns[index];
            match column.read(cell.kind, arena.alloc_str(text), arena) {
                Ok(value) => row.values[index] = value,
                Err(reason) => row.reject(Problem::in_field(&column.spelled.name, reason)),
            }
        }
    }
}

impl Source for XlsxSource {
    fn fill(&mut self, batch: &mut Batch<'_>) -> Result<()> {
        while !batch.is_full() && !self.has_ended {
            if let Some(cells) = self.parcel.next() {
                self.add(&cells, batch);
            } else {
                let parcel = self.parcels.recv().map_err(|_| Fault::failed("the sheet cannot be read further"))??;
                self.has_ended = parcel.is_empty();
                self.parcel = parcel.into_iter();
            }
        }
        Ok(())
    }

    fn position(&self) -> Position {
        Position { offset: if self.records > 0 { self.size } else { 0 }, records: self.records, ..Position::default() }
    }
}
