//! A format is given as its name and its options in JSON, as in `csv {"header": false}`, and fields as `name:type`
//! words.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use dayend_format::{csv, fixed, json, jsonl, xml};
use dayend_port::{Content, FileRecords, FileShape, Hints, Layout, Position, ReadFormat, Source, WriteFormat};
use dayend_record::{Arena, Batch, Fate, Fault, Field, Origin, Result, Schema, Value};

fn options<T: serde::de::DeserializeOwned>(format: &str) -> Result<T> {
    let json = format.split_once(' ').map_or("{}", |(_, json)| json);
    serde_json::from_str(json).map_err(|error| Fault::definition(error.to_string()))
}

macro_rules! by_name {
    ($format:expr, $make:ident) => {
        match $format.split(' ').next().unwrap() {
            "csv" => csv::$make(&options($format)?),
            "json" => json::$make(&options($format)?),
            "jsonl" => jsonl::$make(&options($format)?),
            "fixed" => fixed::$make(&options($format)?),
            "xml" => xml::$make(&options($format)?),
            other => panic!("no format {other}"),
        }
    };
}

pub fn reader(format: &str) -> Result<Box<dyn ReadFormat>> {
    by_name!(format, reader)
}

pub fn writer(format: &str) -> Result<Box<dyn WriteFormat>> {
    by_name!(format, writer)
}

pub fn schema(fields: &str) -> Schema {
    let field = |word: &str| word.split_once(':').map(|(name, ty)| Field::new(name, ty.parse().unwrap())).unwrap();
    fields.split_whitespace().map(field).collect()
}

pub fn hints(columns: &str) -> Hints {
    Hints { columns: schema(columns), ..Hints::default() }
}

/// Content that gives at most `step` bytes a read, and counts them.
#[derive(Clone)]
pub struct Trickle {
    bytes: Arc<[u8]>,
    at: usize,
    step: usize,
    pub read: Arc<AtomicUsize>,
}

impl Trickle {
    pub fn new(bytes: &[u8], step: usize) -> Arc<Trickle> {
        Arc::new(Trickle { bytes: bytes.into(), at: 0, step, read: Arc::default() })
    }
}

impl Content for Trickle {
    fn size(&self) -> u64 {
        self.bytes.len() as u64
    }

    fn read_from(&self, offset: u64) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(Trickle { at: offset as usize, ..self.clone() }))
    }
}

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = (&self.bytes[self.at..]).take(self.step as u64).read(buffer)?;
        self.at += read;
        self.read.fetch_add(read, Ordering::Relaxed);
        Ok(read)
    }
}

#[derive(Debug, PartialEq)]
pub struct Seen {
    pub shown: String,
    pub origin: Origin,
    pub raw: Vec<u8>,
    pub after: Position,
}

/// The values as JSON, with commas between them.
pub fn show(values: &[Value], schema: &Schema) -> String {
    let shown = schema.fields.iter().zip(values).map(|(field, value)| {
        let mut text = Vec::new();
        dayend_record::json::write(value, &field.ty, &mut text);
        String::from_utf8(text).unwrap()
    });
    shown.collect::<Vec<_>>().join(",")
}

pub fn drain(layout: &dyn Layout, at: Option<&Position>) -> (Vec<Seen>, Option<Fault>) {
    let (mut source, mut rows) = (layout.open(at).unwrap(), Vec::<Seen>::new());
    loop {
        let arena = Arena::new();
        let mut batch = Batch::new(&arena, layout.schema().len(), 1);
        let filled = source.fill(&mut batch);
        let Some(row) = batch.rows.first() else {
            assert!(rows.last().is_none_or(|last| last.after == source.position()));
            return (rows, filled.err());
        };
        let shown = match &row.fate {
            Fate::Rejected(problems) => format!("reject {}: {}", row.origin.line, problems[0]),
            _ => show(row.values, layout.schema()),
        };
        rows.push(Seen { shown, origin: row.origin, raw: row.raw.to_vec(), after: source.position() });
    }
}

/// The schema, then each row, then any fault. On the way it checks what must hold for every input.
pub fn read(format: &str, columns: &str, bytes: &[u8]) -> Vec<String> {
    let survey = |step| reader(format)?.survey(Trickle::new(bytes, step), &hints(columns));
    let layout = match survey(usize::MAX) {
        Ok(layout) => layout,
        Err(fault) => return vec![format!("fault: {fault}")],
    };
    let (rows, fault) = drain(&*layout, None);
    let input = String::from_utf8_lossy(bytes);
    for (index, row) in rows.iter().enumerate() {
        assert_eq!(row.raw, bytes[row.origin.offset as usize..row.after.offset as usize], "{input:?}");
        assert_eq!((row.origin.record, row.after.records), (index as u64 + 1, index as u64 + 1));
    }
    if bytes.len() < 4000 {
        let trickled = survey(1).unwrap();
        assert_eq!(drain(&*trickled, None).0, rows, "a byte at a time: {input:?}");
        for (index, row) in rows.iter().enumerate() {
            let (rest, fault_again) = drain(&*layout, Some(&row.after));
            assert_eq!((&rest[..], &fault_again), (&rows[index + 1..], &fault), "reopened: {input:?}");
            for until in [row.origin.offset + 1, row.after.offset] {
                let mut source = layout.open(None).unwrap();
                source.skip(until).unwrap();
                assert_eq!(source.position(), row.after, "skipped to {until}: {input:?}");
            }
        }
    }
    let mut source = layout.open(None).unwrap();
    assert_eq!(source.skip(u64::MAX).err(), fault, "skipped to the end: {input:?}");
    assert!(rows.last().is_none_or(|last| last.after == source.position()), "skipped to the end: {input:?}");
    let fields: Vec<String> =
        layout.schema().fields.iter().map(|field| format!("{}:{}", field.name, field.ty)).collect();
    let rest = rows.into_iter().map(|row| row.shown).chain(fault.map(|fault| format!("fault: {fault}")));
    [fields.join(" ")].into_iter().chain(rest).collect()
}

/// In `expected`, ` | ` separates lines and `…` stands for any text.
#[track_caller]
pub fn assert_like(found: &[String], expected: &str, case: &str) {
    let is_like = |(found, expected): (&String, &str)| {
        let mut pieces = expected.split('…');
        let rest = found.strip_prefix(pieces.next().unwrap());
        let rest = pieces.fold(rest, |rest, piece| Some(rest?.split_once(piece)?.1));
        rest.is_some_and(|rest| rest.is_empty() || expected.ends_with('…'))
    };
    let is_same = found.len() == expected.split(" | ").count() && found.iter().zip(expected.split(" | ")).all(is_like);
    assert!(is_same, "{case}\n   found: {}\nexpected: {expected}", found.join(" | "));
}

#[track_caller]
pub fn check(format: &str, columns: &str, input: impl AsRef<[u8]>, expected: &str) {
    let case = format!("{format} [{columns}] {}", dayend_record::quote(&String::from_utf8_lossy(input.as_ref())));
    assert_like(&read(format, columns, input.as_ref()), expected, &case);
}

pub fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

struct Listed<'r>(std::vec::IntoIter<&'r Vec<Value<'r>>>);

impl Source for Listed<'_> {
    fn fill(&mut self, batch: &mut Batch<'_>) -> Result<()> {
        if let Some(values) = self.0.next() {
            let arena = batch.arena;
            let row = batch.push(Origin::default(), &[]);
            row.values.iter_mut().zip(values).for_each(|(slot, value)| *slot = value.copy_into(arena));
        }
        Ok(())
    }

    fn position(&self) -> Position {
        Position::default()
    }
}

/// Writes a file. Its header and trailer records, if it has them, both hold `extra`. A reject is a fault here.
pub fn write(format: &str, shape: &FileShape, rows: &[Vec<Value>], extra: &[Value]) -> Result<Vec<u8>> {
    let writer = writer(format)?.bind(shape)?;
    let (mut encoder, arena, mut encoded) = (writer.encoder(), Arena::new(), Vec::new());
    for row in rows {
        encoder.encode(row, &arena, &mut encoded).map_err(|problem| Fault::failed(format!("reject: {problem}")))?;
    }
    let (mut body, mut file) = (Listed(rows.iter().collect::<Vec<_>>().into_iter()), Vec::new());
    let (header, trailer) = (shape.header.as_ref().map(|_| extra), shape.trailer.as_ref().map(|_| extra));
    writer.write_file(FileRecords { header, body: &mut body, trailer, width: shape.body.len() }, &mut file)?;
    if let Some((before, after)) = writer.appendable() {
        assert_eq!([before, encoded, after].concat(), file);
    }
    Ok(file)
}
