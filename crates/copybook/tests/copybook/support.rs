//! Options go in as JSON, and rows come out as JSON.

use std::sync::Arc;

use dayend_copybook::{LayoutLine, ReadOptions};
use dayend_port::{FileRecords, FileShape, Hints, Layout, Position, Source};
use dayend_record::{Arena, Batch, Fate, Fault, Origin, Problem, Result, Schema, Value, json};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

pub fn options<T: DeserializeOwned>(given: &Json) -> T {
    let mut given = given.clone();
    given["path"] = "a.cpy".into();
    serde_json::from_value(given).unwrap()
}

/// A copybook, then each member after a line `--- PATH`.
pub fn files(text: &str) -> impl FnMut(&str) -> Result<String> {
    move |path| {
        let mut parts = text.split("\n--- ");
        let first = parts.next().filter(|_| path == "a.cpy");
        let found = first.or_else(|| parts.find_map(|part| part.strip_prefix(path)?.strip_prefix('\n')));
        found.map(String::from).ok_or_else(|| Fault::failed("no such file"))
    }
}

pub fn table(copybook: &str) -> Result<Vec<LayoutLine>> {
    dayend_copybook::layout_table(&ReadOptions { path: "a.cpy".into(), ..Default::default() }, &mut files(copybook))
}

/// Hex, with 'ASCII' and "EBCDIC" text among it.
pub fn bytes(spelled: &str) -> Vec<u8> {
    let (mut out, mut rest) = (Vec::new(), spelled.trim_start());
    while let Some(first) = rest.chars().next() {
        if matches!(first, '\'' | '"') {
            let (text, after) = rest[1..].split_once(first).unwrap();
            out.extend(text.bytes().map(|byte| if first == '"' { ebcdic(byte) } else { byte }));
            rest = after.trim_start();
        } else {
            out.push(u8::from_str_radix(&rest[..2], 16).unwrap());
            rest = rest[2..].trim_start();
        }
    }
    out
}

fn ebcdic(ascii: u8) -> u8 {
    let runs = [("ABCDEFGHI", 0xC1), ("JKLMNOPQR", 0xD1), ("STUVWXYZ", 0xE2), ("0123456789", 0xF0), (" ", 0x40)];
    let marks = [(".<(+", 0x4B), ("$*", 0x5B), ("-/", 0x60), (",", 0x6B)];
    let find = |(run, first): (&str, u8)| run.find(char::from(ascii)).map(|index| first + index as u8);
    runs.into_iter().chain(marks).find_map(find).unwrap()
}

pub fn survey(copybook: &str, given: &Json, data: &[u8]) -> Result<Box<dyn Layout>> {
    dayend_copybook::reader(&options(given), &mut files(copybook))?.survey(Arc::new(data.to_vec()), &Hints::default())
}

#[derive(Clone, Debug, PartialEq)]
pub struct Seen {
    pub json: String,
    pub problems: Vec<Problem>,
    pub raw: Vec<u8>,
    pub origin: Origin,
    pub record_type: usize,
    pub after: Position,
}

pub fn rows_from(layout: &dyn Layout, at: Option<&Position>) -> Result<Vec<Seen>> {
    let (mut source, mut seen) = (layout.open(at)?, Vec::new());
    loop {
        let arena = Arena::new();
        let mut batch = Batch::new(&arena, layout.schema().len(), 1);
        source.fill(&mut batch)?;
        let Some(row) = batch.rows.pop() else { return Ok(seen) };
        let mut text = Vec::new();
        json::write_object(row.values, layout.schema(), &mut text);
        seen.push(Seen {
            json: String::from_utf8(text).unwrap(),
            problems: if let Fate::Rejected(problems) = row.fate { problems } else { Vec::new() },
            raw: row.raw.to_vec(),
            origin: row.origin,
            record_type: row.record_type,
            after: source.position(),
        });
    }
}

/// Reads a file, and checks that it also reads the same from each position.
pub fn read(copybook: &str, given: &Json, data: &[u8]) -> Result<Vec<Seen>> {
    let layout = survey(copybook, given, data)?;
    let rows = rows_from(&*layout, None)?;
    for (index, row) in rows.iter().enumerate().step_by(rows.len() / 20 + 1) {
        assert_eq!(rows_from(&*layout, Some(&row.after))?, rows[index + 1..], "{given}");
        let mut source = layout.open(None)?;
        source.skip(row.after.offset)?;
        assert_eq!(source.position(), row.after, "{given}");
    }
    Ok(rows)
}

/// Each row without its quotes, and after `!` the fields for which it was rejected.
pub fn brief(rows: &[Seen]) -> String {
    let spell = |row: &Seen| {
        let fields = row.problems.iter().map(|problem| format!("!{}", problem.field.as_deref().unwrap_or("record")));
        row.json.replace('"', "") + &fields.collect::<String>()
    };
    rows.iter().map(spell).collect::<Vec<_>>().join(" ")
}

struct Given(std::vec::IntoIter<Vec<Value<'static>>>);

impl Source for Given {
    fn fill(&mut self, batch: &mut Batch<'_>) -> Result<()> {
        if let Some(values) = self.0.next() {
            batch.push(Origin::default(), &[]).values.copy_from_slice(&values);
        }
        Ok(())
    }

    fn position(&self) -> Position {
        Position::default()
    }
}

pub type Rows = Vec<Vec<Value<'static>>>;

pub fn write_shaped(copybook: &str, given: &Json, shape: &FileShape, rows: Rows, ends: &[Value]) -> Result<Vec<u8>> {
    let writer = dayend_copybook::writer(&options(given), &mut files(copybook))?.bind(shape)?;
    let (mut encoded, mut encoder, arena) = (Vec::new(), writer.encoder(), Arena::new());
    for row in &rows {
        encoder.encode(row, &arena, &mut encoded).map_err(|problem| Fault::failed(problem.to_string()))?;
    }
    let (mut body, mut out) = (Given(rows.into_iter()), Vec::new());
    let (header, trailer) = (shape.header.as_ref().map(|_| ends), shape.trailer.as_ref().map(|_| ends));
    writer.write_file(FileRecords { header, body: &mut body, trailer, width: shape.body.len() }, &mut out)?;
    if writer.appendable().is_some() {
        assert_eq!(encoded, out);
    }
    Ok(out)
}

pub fn write(copybook: &str, given: &Json, body: Schema, rows: Rows) -> Result<Vec<u8>> {
    write_shaped(copybook, given, &FileShape { body, ..Default::default() }, rows, &[])
}

pub fn schema_of(copybook: &str, given: &Json) -> Result<Schema> {
    Ok(dayend_copybook::reader(&options(given), &mut files(copybook))?.declared_schema().unwrap())
}

/// Reads a file and writes its live rows again.
pub fn rewrite(copybook: &str, given: &Json, data: &[u8]) -> Result<Vec<u8>> {
    let layout = survey(copybook, given, data)?;
    let body = layout.schema().clone();
    let shape = FileShape { body, ..Default::default() };
    let writer = dayend_copybook::writer(&options(given), &mut files(copybook))?.bind(&shape)?;
    let (mut source, mut out) = (layout.open(None)?, Vec::new());
    writer.write_file(
        FileRecords { header: None, body: &mut *source, trailer: None, width: shape.body.len() },
        &mut out,
    )?;
    Ok(out)
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, expected: &str) {
    let Err(fault) = result else { panic!("no fault, expected {expected:?}") };
    assert!(fault.to_string().contains(expected), "expected {expected:?} in: {fault}");
}
