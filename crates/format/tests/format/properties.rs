use std::sync::Arc;

use dayend_port::FileShape;
use dayend_record::{Arena, Decimal, Field, Schema, Type, Value};
use fastrand::Rng;
use jiff::civil::{date, time};

use crate::support::{drain, hints, read, reader, schema, show, write};

const FLAT: &str =
    "id:integer a:text b:text n:decimal f:float ok:boolean on:date t:time at:timestamp z:timestamptz raw:bytes";
const TEXT: [&str; 24] = [
    "a", "ë", "😀", " ", "\t", ",", ";", "|", "\"", "'", "\n", "\r", "\r\n", "=", "-", "+", "1", "\\", ".", "<", "&",
    "]]>", "\u{feff}", "null",
];

fn random_value<'a>(random: &mut Rng, ty: &Type, is_fixed: bool, arena: &'a Arena) -> Value<'a> {
    let day = date(random.i16(1..=9999), random.i8(1..=12), random.i8(1..=28));
    let clock =
        time(random.i8(0..24), random.i8(0..60), random.i8(0..60), random.i32(0..2) * random.i32(0..1_000_000_000));
    match ty {
        Type::Integer => Value::Integer(random.i64(..) >> random.u8(..64)),
        Type::Group(inner) => Value::Group(
            arena.alloc_slice_fill_iter(inner.fields.iter().map(|field| random_value(random, &field.ty, false, arena))),
        ),
        _ if random.u8(..6) == 0 => Value::Null,
        Type::Text => {
            let text: String = (0..random.usize(..5)).map(|_| TEXT[random.usize(..TEXT.len())]).collect();
            // Fixed-width text has no way to hold line breaks, or to tell blanks from padding.
            Value::Text(arena.alloc_str(&if is_fixed { text.replace(['\r', '\n'], "") + "x" } else { text }))
        }
        Type::Decimal(_) => {
            Value::Decimal(Decimal::new(random.i128(..) >> random.u8(4..128), random.u8(..20)).unwrap())
        }
        Type::Float => Value::Float((random.f64() - 0.5) * 10f64.powi(random.i32(-60..60))),
        Type::Boolean => Value::Boolean(random.bool()),
        Type::Date => Value::Date(day),
        Type::Time => Value::Time(clock),
        Type::Timestamp => Value::Timestamp(day.to_datetime(clock)),
        Type::Timestamptz => Value::Timestamptz(day.to_datetime(clock)),
        Type::List(item) => {
            Value::List(arena.alloc_slice_fill_with(random.usize(1..4), |_| random_value(random, item, false, arena)))
        }
        _ => Value::Bytes(arena.alloc_slice_fill_with(random.usize(..4), |_| random.u8(..))),
    }
}

/// Reads with the leaves' types as hints, and a declaration for the list `l`.
fn assert_identity(write_as: &str, read_as: &str, body: &Schema) {
    let (mut random, arena) = (Rng::with_seed(3), Arena::new());
    let columns: Vec<String> = body.leaves().iter().map(|leaf| format!("{}:{}", leaf.name, leaf.ty)).collect();
    let shape = FileShape { body: body.clone(), ..FileShape::default() };
    for _ in 0..40 {
        let row = |random: &mut Rng| {
            body.fields
                .iter()
                .map(|field| random_value(random, &field.ty, write_as.starts_with("fixed"), &arena))
                .collect()
        };
        let mut rows: Vec<Vec<Value>> = (0..random.usize(1..6)).map(|_| row(&mut random)).collect();
        // XML leaves nulls out, so a full first row is what fixes the order of the fields.
        rows.insert(
            0,
            std::iter::repeat_with(|| row(&mut random))
                .find(|row: &Vec<Value>| !show(row, body).contains("null"))
                .unwrap(),
        );
        let file = write(write_as, &shape, &rows, &[]).unwrap();
        let expected: Vec<String> = rows.iter().map(|row| show(row, body)).collect();
        assert_eq!(
            read(read_as, &columns.join(" "), &file)[1..],
            expected,
            "{write_as}\n{}",
            String::from_utf8_lossy(&file)
        );
    }
}

#[test]
fn csv_written_then_read_is_the_identity() {
    let body = schema(&format!("{FLAT} l:list(text)"));
    let local = r#""decimal": "comma", "date_format": "%d.%m.%Y","#;
    for (written, read) in [
        ("", ""),
        (r#""separator": "tab", "encoding": "utf-16be", "line_ending": "crlf","#, ""),
        (local, local),
        (r#""quote": "'","#, r#""quote": "'","#),
    ] {
        let read = format!(r#"csv {{{read} "formulas": "unguard", "fields": {{"l": "list(text)"}}}}"#);
        assert_identity(&format!(r#"csv {{{written} "header": true}}"#), &read, &body);
    }
    assert_identity(r#"csv {"formulas": "keep"}"#, r#"csv {"formulas": "keep"}"#, &schema(FLAT));
    assert_identity(
        r#"csv {"formulas": "keep"}"#,
        r#"csv {"formulas": "keep", "empty_rows": "keep"}"#,
        &schema("only:text"),
    );
}

#[test]
fn json_and_xml_written_then_read_are_the_identity() {
    let mut body = schema(&format!("{FLAT} l:list(text)"));
    body.fields.push(Field::new("g", Type::Group(schema("k:integer v:text"))));
    ["jsonl", "json", r#"json {"records": "a.b"}"#, "xml"]
        .iter()
        .for_each(|format| assert_identity(format, format, &body));
    assert_identity(r#"xml {"encoding": "utf-16le"}"#, "xml", &body);
}

#[test]
fn fixed_width_written_then_read_is_the_identity() {
    let body = schema(FLAT);
    let fields = body.names().map(|name| format!(r#""{name}": {{"width": 42}}"#)).collect::<Vec<_>>().join(",");
    for more in ["", r#""length": 470,"#, r#""encoding": "gb18030", "line_ending": "lf","#] {
        let format = format!(r#"fixed {{{more} "fields": {{{fields}}}}}"#);
        assert_identity(&format, &format.replace(r#""line_ending": "lf","#, ""), &body);
    }
}

const SAMPLES: [(&str, &str); 7] = [
    ("csv", "Title\n\na,b,c\r\n1,\"x\ny\",2027-01-31\n\"1,234.5\",ë,31 Jan 2027 1:00 PM\n"),
    (
        r#"csv {"encoding": "shift_jis", "escape": "\\", "date_format": "%d/%m/%Y"}"#,
        "a;c\n\"x\\\"\";01/02/2027\ny;13/02/2027 10:00\n",
    ),
    ("jsonl", "{\"a\":1,\"b\":{\"c\":[\"\\u00eb\",null]}}\n{\"a\":-2.5e3}\n"),
    (r#"json {"records": "r"}"#, "{\"q\":[{}],\"r\":[{\"a\":1,\"b\":\"]\"},\n{\"c\":\"20270131\"}]}"),
    (r#"fixed {"fields": {"a": {"width": 2, "scale": 1}, "b": {"width": 3}}}"#, "12ëbc\n-1x\n"),
    (r#"fixed {"length": 5, "fields": {"a": {"width": 2}, "b": {"width": 3}}}"#, "12ëbc-1x  "),
    (
        "xml",
        "<?xml version='1.0'?>\n<r xmlns:n='u'><n:e a='1'><b>x&amp;<![CDATA[y]]></b><b/></n:e><!--c--><n:e><c>2027-01-31</c></n:e></r>",
    ),
];

#[test]
fn raw_records_in_their_surround_are_a_file_again() {
    for (format, text) in SAMPLES {
        let survey = |bytes: Vec<u8>| reader(format).unwrap().survey(Arc::new(bytes), &hints("")).unwrap();
        let layout = survey(text.into());
        let (before, after) = layout.surround();
        for row in drain(&*layout, None).0 {
            let (again, fault) = drain(&*survey([&before[..], &row.raw, &after].concat()), None);
            assert_eq!((again.len(), &again[0].raw, fault), (1, &row.raw, None), "{format}");
            assert!(!again[0].shown.starts_with("reject"), "{format}");
        }
    }
}

/// `read` asserts that offsets, positions and reopening hold, whatever the bytes.
#[test]
fn damaged_files_never_panic_and_always_reopen() {
    let (mut random, mut rows) = (Rng::with_seed(4), 0);
    for (format, text) in SAMPLES {
        for _ in 0..1000 {
            let mut bytes = text.as_bytes().to_vec();
            for _ in 0..random.usize(1..5) {
                let at = random.usize(..=bytes.len());
                let from = random.usize(..text.len());
                let piece = match random.u8(..4) {
                    0 => vec![random.u8(..)],
                    1 => TEXT[random.usize(..TEXT.len())].into(),
                    2 => Vec::new(),
                    _ => text.as_bytes()[from..text.len().min(from + 6)].to_vec(),
                };
                bytes.splice(at..bytes.len().min(at + random.usize(..3)), piece);
            }
            if random.u8(..10) == 0 {
                bytes.splice(..0, [0xFF, 0xFE]);
            }
            rows += read(format, if random.bool() { "" } else { "a:decimal c:timestamp" }, &bytes).len() - 1;
        }
    }
    assert!(rows > 2000, "only {rows} rows were read");
}
