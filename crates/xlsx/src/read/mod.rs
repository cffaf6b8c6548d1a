//! Settles a workbook's sheet, header, types and spellings.

mod column;
mod package;
mod sheet;
mod source;

use std::sync::Arc;

use calamine::{Reader, SheetType, SheetVisible};
use dayend_format::fields::{
    self, ColumnSurvey, Declarations, HeaderSearch, SAMPLE_RECORDS, Spellings, TOP_BYTES, TOP_ROWS, TopRow,
};
use dayend_port::{Content, Hints, Layout, ReadFormat};
use dayend_record::{Fault, Result, Schema, names, quote};

use crate::ReadOptions;
use column::CellSurvey;
use package::{Package, Workbook};
use sheet::{Rows, SheetRow};
use source::{Table, XlsxLayout};

const KEY: &str = "read.xlsx";
const UNIT: &str = "row";

pub struct XlsxReader {
    options: ReadOptions,
    fields: Declarations,
}

impl XlsxReader {
    pub fn new(options: &ReadOptions) -> Result<XlsxReader> {
        let spellings = Spellings {
            decimal: options.decimal,
            date_format: options.date_format.as_deref(),
            zone: options.zone.as_deref(),
            null: options.null.as_ref(),
        };
        Ok(XlsxReader { fields: Declarations::new(KEY, UNIT, &options.fields, spellings)?, options: options.clone() })
    }

    fn choose_sheet(&self, workbook: &mut Workbook) -> Result<String> {
        let mut sheets = workbook.sheets_metadata().to_vec();
        sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet);
        let all = sheets.iter().map(|sheet| sheet.name.as_str());
        if let Some(wanted) = &self.options.sheet {
            return names::find(wanted, all.clone()).map(|index| sheets[index].name.clone()).ok_or_else(|| {
                Fault::failed(format!("the workbook has no sheet {}, which `{KEY}.sheet` names", quote(wanted)))
                    .hint(names::suggest(wanted, "sheets", all))
            });
        }
        let mut filled = Vec::new();
        for sheet in &sheets {
            if Rows::new(workbook, &sheet.name, 0)?.next_row()?.is_some() {
                filled.push(sheet);
            }
        }
        if filled.len() > 1 {
            let shown = filled.iter().map(|sheet| match sheet.visible {
                SheetVisible::Visible => quote(&sheet.name),
                _ => format!("{} (hidden)", quote(&sheet.name)),
            });
            let shown = shown.collect::<Vec<_>>().join(", ");
            return Err(Fault::failed(format!("the workbook has {} sheets with data: {shown}", filled.len()))
                .hint(format!("set `{KEY}.sheet` to the one to read")));
        }
        let sheet = filled.pop().or(sheets.first()).ok_or_else(|| package::damaged("it has no sheet of cells"))?;
        Ok(sheet.name.clone())
    }

    /// Finds where the table stands and what its columns are called.
    fn name_columns(&self, top: &[SheetRow], table: &mut Table, hints: &Hints) -> Result<Vec<ColumnSurvey>> {
        let fields = self.fields.with_zone_of(hints)?;
        let Some(last) = top.iter().filter_map(|row| row.filled().next_back()).max() else {
            return Ok(fields.survey_declared(hints));
        };
        if self.options.header == Some(false) {
            return fields.survey_unnamed(last + 1, hints);
        }
        let spread = |row: &SheetRow| {
            let mut cells = vec![String::new(); last + 1];
            row.cells().filter(|(cell, _)| cell.column <= last).for_each(|(cell, text)| cells[cell.column] += text);
            TopRow { line: row.number, cells }
        };
        let search = HeaderSearch {
            is_certain: self.options.header.is_some(),
            is_first: self.options.skip.is_some(),
            splits_at_commas: false,
            extra_rows: self.options.extra_rows,
        };
        let header = fields::find_header(&top.iter().map(spread).collect::<Vec<_>>(), search, &fields, hints)?;
        (table.header_row, table.above) = (top[header.row].number, top[header.last_row].number);
        table.first_column = top[header.row..].iter().filter_map(|row| row.filled().next()).min().unwrap_or(0);
        table.header = header.names[table.first_column..].to_vec();
        table.refuses_header = table.header.len() > 1 && self.options.header.is_none();
        fields.survey_named(&table.header, table.header_row, hints)
    }

    fn settle(&self, content: Arc<dyn Content>, workbook: &mut Workbook, hints: &Hints) -> Result<XlsxLayout> {
        let (sheet, is_1904) = (self.choose_sheet(workbook)?, workbook.has_1904_epoch());
        let ReadOptions { skip, extra_rows, .. } = self.options;
        let mut table = Table { sheet, above: skip.unwrap_or(0), extra_rows, ..Table::default() };
        let mut rows = Rows::new(workbook, &table.sheet, table.above)?;
        let (mut top, mut bytes) = (Vec::new(), 0);
        while (top.len() < TOP_ROWS && bytes < TOP_BYTES)
            && let Some(row) = rows.next_row()?
        {
            bytes += row.bytes();
            top.push(row);
        }
        let mut surveys = self.name_columns(&top, &mut table, hints)?;
        table.width = surveys.len();
        let unread = fields::settle(surveys.clone(), true, false)?;
        let mut cells: Vec<_> = unread.iter().map(|column| CellSurvey::new(&column.name, &self.options)).collect();

        top.retain(|row| row.number > table.above);
        let (mut records, mut is_whole) = (0, true);
        for row in table.records(top.into_iter().map(Ok).chain(std::iter::from_fn(|| rows.next_row().transpose()))) {
            let row = row?;
            if table.misshapen(&row).is_none() {
                for (index, cell, text) in table.fields_of(&row) {
                    cells[index].see(&mut surveys[index], cell.kind, text, row.number);
                }
            }
            records += 1;
            if records % SAMPLE_RECORDS == 0 && !surveys.iter().any(|survey| survey.needs_more(false)) {
                is_whole = false;
                break;
            }
        }

        let spelled = fields::settle(surveys, is_whole, false)?;
        let (schema, spellings) = (fields::schema_of(&spelled), fields::describe(&spelled).collect());
        let columns = cells.into_iter().zip(spelled).map(|(cells, spelled)| cells.settle(spelled, is_1904, hints));
        table.columns = columns.collect::<Result<_>>()?;
        Ok(XlsxLayout { content, table: Arc::new(table), schema, spellings, records: is_whole.then_some(records) })
    }
}

impl ReadFormat for XlsxReader {
    fn declared_schema(&self) -> Option<Schema> {
        self.fields.schema()
    }

    fn survey(&self, content: Arc<dyn Content>, hints: &Hints) -> Result<Box<dyn Layout>> {
        let package = Package::new(content.clone());
        let layout = package.guard(|| {
            package.verify()?;
            self.settle(content, &mut package.workbook()?, hints)
        });
        Ok(Box::new(layout?))
    }
}
