//! Which of a table's first rows is its header.

use std::collections::HashSet;

use dayend_port::Hints;
use dayend_record::{Fault, Result, Type, names, quote};

use super::Declarations;
use super::date::Moment;
use super::extra::{ExtraRows, advice, looks_like_totals};
use super::number::Number;

/// The header is judged by this many rows, or by fewer that have this many bytes.
pub const TOP_ROWS: usize = 100;
pub const TOP_BYTES: usize = 1 << 20;

/// One of a table's first rows. Blank rows are left out.
#[derive(Clone, Debug)]
pub struct TopRow {
    /// From 1.
    pub line: u64,
    pub cells: Vec<String>,
}

impl TopRow {
    fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(|cell| cell.trim()).filter(|cell| !cell.is_empty())
    }

    /// The number of cells up to the last that holds anything.
    fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1)
    }

    /// A cell that nobody would use as a name. Years are used, though not for the first column.
    fn first_value(&self) -> Option<&str> {
        let is_year = |cell: &str| cell.parse().is_ok_and(|year: u16| (1900..2100).contains(&year));
        self.filled()
            .enumerate()
            .find(|&(index, cell)| is_value(cell) && (index == 0 || !is_year(cell)))
            .map(|(_, cell)| cell)
    }

    fn cell(&self, column: usize) -> Option<&str> {
        self.cells.get(column).map(|cell| cell.trim()).filter(|cell| !cell.is_empty())
    }

    /// Whether it is like `Report:,Claims`.
    fn is_labelled(&self) -> bool {
        let is_label = |cell: &str| cell.ends_with(':');
        self.filled().next().is_some_and(is_label) && !self.filled().all(is_label)
    }

    /// Whether it has words, and no number or date, in these columns.
    fn has_words_in(&self, columns: impl Iterator<Item = usize>) -> bool {
        let mut cells = columns.filter_map(|column| self.cell(column)).peekable();
        cells.peek().is_some() && !cells.any(is_value)
    }

    fn is_apart_from(&self, next: &TopRow) -> bool {
        self.line + 1 < next.line
    }

    fn shown(&self) -> String {
        quote(&self.filled().collect::<Vec<_>>().join(", "))
    }
}

fn is_value(cell: &str) -> bool {
    Number::scan(cell, None).is_some() || Moment::scan(cell, false).is_some()
}

/// Whether a column of these rows has numbers or dates, and nothing else.
fn holds_values(rows: &[TopRow], column: usize) -> bool {
    let mut cells = rows.iter().filter_map(|row| row.cell(column)).peekable();
    cells.peek().is_some() && cells.all(is_value)
}

fn is_number_or_day(ty: &Type) -> bool {
    ty.is_number() || matches!(ty, Type::Date | Type::Timestamp | Type::Timestamptz)
}

/// What the options already say about the header.
#[derive(Clone, Copy, Debug, Default)]
pub struct HeaderSearch {
    /// `header: true` was given, so names that look like data are names.
    pub is_certain: bool,
    /// `skip` was given, so there are no more titles.
    pub is_first: bool,
    /// A decimal comma would split a number in two.
    pub splits_at_commas: bool,
    pub extra_rows: Option<ExtraRows>,
}

#[derive(Clone, Debug)]
pub struct Header {
    /// Its index among the rows. Those before it are titles.
    pub row: usize,
    /// The index of the last row before the records: this one, or a row of units.
    pub last_row: usize,
    /// Trimmed, and without the unnamed columns at the end. Other unnamed ones are `column_N`.
    pub names: Vec<String>,
    /// How many of them are declared or hinted.
    pub known: usize,
}

/// Finds the header among `rows`, of which there is at least one, or says which option would.
pub fn find_header(rows: &[TopRow], search: HeaderSearch, fields: &Declarations, hints: &Hints) -> Result<Header> {
    let (key, unit) = (fields.key(), fields.unit());
    let expected = fields.names().chain(hints.columns.names()).chain(hints.names.iter().map(String::as_str));
    let expected: HashSet<String> = expected.map(names::fold).collect();
    let count_known = |row: &TopRow| {
        row.filled().map(names::fold).filter(|name| expected.contains(name)).collect::<HashSet<_>>().len()
    };
    let is_named = |row: &TopRow| count_known(row) * 2 >= row.filled().count().max(1);

    let candidates = if search.is_first { &rows[..1] } else { rows };
    let by_shape = if search.is_first { 0 } else { first_full_row(rows) };
    // Below the first full row, a known name is as likely to be somebody's data.
    let plausible = |&(index, row): &(usize, &TopRow)| {
        count_known(row) > 0
            && (index == by_shape || is_named(row) && (index < by_shape || count_known(&rows[by_shape]) == 0))
    };
    let by_name = candidates.iter().enumerate().filter(plausible).rev().max_by_key(|(_, row)| count_known(row));
    let index = match by_name {
        Some((index, _)) => index,
        None if search.is_first => 0,
        None => {
            refuse_wide_records(rows, by_shape, search, fields)?;
            below_wide_titles(rows, by_shape, fields)?
        }
    };
    let (header, known) = (&rows[index], count_known(&rows[index]));

    let no_header = |found: String| {
        Fault::failed(format!("{unit} {}: expected a header, found {found}", header.line)).hint(format!(
            "set `{key}.header: false` if the file has no header, `{key}.header: true` if this is it, \
             or `{key}.skip` to the number of {unit}s above it"
        ))
    };
    if !search.is_certain {
        if known == 0 && !(fields.is_empty() && hints.columns.is_empty()) {
            return Err(no_header(format!("{}, which names none of the expected fields", header.shown())));
        }
        if let Some(value) = header.first_value().filter(|_| !is_named(header)) {
            return Err(no_header(format!("the value {}", quote(value))));
        }
    }

    // Without known names, only the rows around a header can show that it is one.
    let stands_out = known > 0
        || index > 0 && rows[index - 1].is_apart_from(header)
        || rows.get(index + 1).is_some_and(|next| next.first_value().is_some()) && header.first_value().is_none();
    let width = header.filled().count();
    let takes_values = |&column: &usize| {
        let hinted = header.cell(column).and_then(|name| hints.type_of(name));
        hinted.is_some_and(is_number_or_day) || holds_values(&rows[index + 1..], column)
    };
    let is_no_record = |row: &TopRow| {
        row.is_labelled() || known == width && row.has_words_in((0..header.cells.len()).filter(takes_values))
    };
    let is_title = |row: &TopRow| {
        let (filled, starts_with_value) = (row.filled().count(), row.first_value() == row.filled().next());
        let has_a_records_shape = row.cells.len() == header.cells.len();
        stands_out && (!has_a_records_shape || (filled * 2 <= width) && !starts_with_value || is_no_record(row))
    };
    if let Some(row) = rows[..index].iter().find(|row| !is_title(row)) {
        return Err(doubtful_title(row, header, fields));
    }

    let name = |(index, cell): (usize, &String)| match cell.trim() {
        "" => format!("column_{}", index + 1),
        name => name.to_string(),
    };
    Ok(Header {
        row: index,
        last_row: index + usize::from(skips_units(&rows[index..], search, fields, hints)?),
        names: header.cells[..header.extent().max(1)].iter().enumerate().map(name).collect(),
        known,
    })
}

/// Whether the row after the header, which is the first of `rows`, has only units such as `EUR` and is to be left out.
fn skips_units(rows: &[TopRow], search: HeaderSearch, fields: &Declarations, hints: &Hints) -> Result<bool> {
    const LONGEST_UNIT: usize = 12;
    let [header, row, below @ ..] = rows else { return Ok(false) };
    let records = match below {
        [records @ .., last] if looks_like_totals(last.filled()) => records,
        records => records,
    };
    // One record says little about its columns, so the option or a gap in the row must speak for units too.
    let is_likely = search.extra_rows.is_some() || row.filled().count() < header.filled().count();
    if records.len() < 2 && !is_likely {
        return Ok(false);
    }
    let type_of = |column: usize| {
        let name = header.cell(column)?;
        names::find(name, fields.names()).and_then(|at| fields.type_at(at)).or_else(|| hints.type_of(name))
    };
    // A staging table takes amounts as text, but a word in a first column of text is a record's key.
    let is_measured = |column: usize| match type_of(column) {
        Some(Type::Text) if column == 0 => false,
        ty => ty.is_some_and(is_number_or_day) || holds_values(records, column),
    };
    let mut filled = (0..row.cells.len()).filter_map(|column| Some((column, row.cell(column)?)));
    let is_unit = |(column, cell): (usize, &str)| {
        cell.chars().count() <= LONGEST_UNIT
            && !cell.contains(char::is_numeric)
            && !stands_for_null(cell, fields)
            && is_measured(column)
    };
    if header.filled().count() < 2 || row.cells.len() != header.cells.len() || !filled.clone().all(is_unit) {
        return Ok(false);
    }
    // Where a column's type is known, that judges the row as it does any other.
    let has_type = |name: &str| hints.type_of(name).is_some() || names::find(name, fields.names()).is_some();
    match search.extra_rows {
        None if !filled.any(|(column, _)| header.cell(column).is_some_and(has_type)) => {
            let (unit, line, found) = (fields.unit(), row.line, row.shown());
            Err(Fault::failed(format!("{unit} {line}: cannot tell whether {found} is a row of units or a record"))
                .hint(advice(fields.key())))
        }
        choice => Ok(choice == Some(ExtraRows::Skip)),
    }
}

fn doubtful_title(row: &TopRow, header: &TopRow, fields: &Declarations) -> Fault {
    let (key, unit) = (fields.key(), fields.unit());
    let message =
        format!("{unit} {}: cannot tell whether {} is a title, the header or a record", row.line, row.shown());
    Fault::failed(message).hint(format!(
        "set `{key}.skip: {}` if the header is {unit} {}, `{key}.skip: {}` if it is this one, \
             or `{key}.header: false` if there is none",
        header.line - 1,
        header.line,
        row.line - 1
    ))
}

/// Names with wider rows of data right below them are a header that its records do not fit, more likely than a title.
fn refuse_wide_records(rows: &[TopRow], full: usize, search: HeaderSearch, fields: &Declarations) -> Result<()> {
    let [.., names, record] = &rows[..=full] else { return Ok(()) };
    let (key, unit, expected, found) = (fields.key(), fields.unit(), names.cells.len(), record.cells.len());
    if expected >= found
        || names.is_apart_from(record)
        || names.first_value().is_some()
        || record.first_value().is_none()
    {
        return Ok(());
    }
    let (noun, above) = (if expected == 1 { "field" } else { "fields" }, names.line);
    let advice = match search.splits_at_commas && could_be_split_number(record.cells.iter().map(String::as_str)) {
        true => DECIMAL_COMMA_ADVICE,
        false => "name every column, and quote values that hold the separator",
    };
    Err(Fault::failed(format!(
        "{unit} {}: expected {expected} {noun}, found {found}: the \
        header is {}",
        record.line,
        names.shown()
    ))
    .hint(format!(
        "{advice}; if {unit} {above} is a title, set `{key}.skip: {above}`, with `{key}.header: false` \
            if no header follows"
    )))
}

pub(crate) const DECIMAL_COMMA_ADVICE: &str =
    "if the numbers have a decimal comma, they need quotes, or in a file of one column `read.csv.separator: semicolon`";

/// Whether two neighbours could be the halves of a number such as `1,5`.
pub(crate) fn could_be_split_number<'c>(cells: impl Iterator<Item = &'c str> + Clone) -> bool {
    let is_fraction = |cell: &str| !cell.is_empty() && cell.bytes().all(|byte| byte.is_ascii_digit());
    cells
        .clone()
        .zip(cells.skip(1))
        .any(|(whole, fraction)| is_fraction(fraction) && Number::scan(whole, None).is_some())
}

/// The header, given the first full row, which may be a title that is as wide as the table.
fn below_wide_titles(rows: &[TopRow], full: usize, fields: &Declarations) -> Result<usize> {
    let first = &rows[full];
    for (index, row) in rows.iter().enumerate().skip(full + 1) {
        let (above, below) = (&rows[full..index], &rows[index + 1..]);
        let are_labelled =
            first.is_labelled() && above.iter().all(|row| row.is_labelled() || row.filled().count() == 1);
        if above.len() > 1 && !are_labelled {
            break;
        }
        if row.first_value().is_some() || row.is_labelled() || row.filled().count() < first.filled().count() {
            continue;
        }
        // Some files have a blank line after every row.
        let is_apart = rows[index - 1].is_apart_from(row) && below.first().is_none_or(|next| !row.is_apart_from(next));
        if are_labelled && is_apart {
            return Ok(index);
        }
        let looks_like_a_title = are_labelled
            || is_apart
            || first.filled().any(is_value) && first.first_value().is_none()
            || !first.is_apart_from(row) && could_name(row, below, fields);
        if looks_like_a_title && row.has_words_in((0..row.cells.len()).filter(|&column| holds_values(below, column))) {
            return Err(doubtful_title(first, row, fields));
        }
    }
    Ok(full)
}

/// Whether a row is as good a header for those below as any: each cell is a word, and none is one of their values.
fn could_name(row: &TopRow, below: &[TopRow], fields: &Declarations) -> bool {
    let is_name = |column: usize| {
        row.cell(column).is_some_and(|cell| {
            cell.starts_with(char::is_alphabetic)
                && !stands_for_null(cell, fields)
                && !(cell.contains(|c: char| c.is_ascii_digit()) && holds_values(below, column))
                && below.iter().all(|other| other.cell(column) != Some(cell))
        })
    };
    let first = (0..row.extent()).find(|&column| row.cell(column).is_some()).unwrap_or(0);
    row.filled().count() > 1 && (first..row.extent()).all(is_name)
}

/// Whether it is what people write in a record for a value that they lack.
fn stands_for_null(cell: &str, fields: &Declarations) -> bool {
    const WORDS: [&str; 12] = ["na", "n/a", "#n/a", "nan", "null", "none", "nil", "unknown", "tbd", "-", "?", "\\N"];
    WORDS.iter().any(|word| word.eq_ignore_ascii_case(cell)) || fields.is_null_word(cell)
}

/// The first row that is not clearly narrower than the table.
fn first_full_row(rows: &[TopRow]) -> usize {
    let mut extents: Vec<usize> = rows.iter().map(TopRow::extent).collect();
    extents.sort_unstable();
    // Titles can outnumber the records of a short table, but they do not end it.
    let last_two = rows.windows(2).last().map_or(0, |pair| pair[0].extent().min(pair[1].extent()));
    let usual = extents[extents.len() / 2].max(last_two);
    let is_narrow = |row: &TopRow| {
        let filled = row.filled().count();
        row.extent() < usual && filled <= 2 || row.extent() * 2 <= usual || filled == 1 && usual > 2
    };
    rows.iter().position(|row| !is_narrow(row)).unwrap_or(0)
}
