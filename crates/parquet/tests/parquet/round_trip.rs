use std::io::{self, ErrorKind, Write};

use dayend_parquet::{Compression, WriteOptions, writer};
use dayend_port::{FileRecords, FileShape, Position, Source};
use dayend_record::{Arena, Batch, Decimal, Field, Origin, Result, Schema, Type, Value, convert, json};
use fastrand::Rng;
use jiff::SignedDuration;
use jiff::civil::{DateTime, datetime};
use parquet::file::metadata::ParquetMetaDataReader;

use crate::{read, read_all, survey, types};

struct Rows<'r>(std::slice::Iter<'r, Vec<Value<'r>>>);

impl Source for Rows<'_> {
    fn fill(&mut self, batch: &mut Batch<'_>) -> Result<()> {
        let arena = batch.arena;
        for values in self.0.by_ref().take(300) {
            let row = batch.push(Origin::default(), &[]);
            row.values.iter_mut().zip(values).for_each(|(place, value)| *place = value.copy_into(arena));
        }
        Ok(())
    }

    fn position(&self) -> Position {
        Position::default()
    }
}

/// Gives the problems of the rows that were left out.
fn write(
    body: &Schema,
    rows: &[Vec<Value>],
    compression: Compression,
    out: &mut (dyn Write + Send),
) -> Result<Vec<String>> {
    let writer =
        writer(&WriteOptions { compression })?.bind(&FileShape { body: body.clone(), ..FileShape::default() })?;
    let (mut encoders, arena, mut problems) = ([writer.encoder(), writer.encoder()], Arena::new(), Vec::new());
    let mut rows = rows.to_vec();
    rows.retain(|row| {
        encoders.swap(0, 1);
        encoders[0].encode(row, &arena, &mut Vec::new()).map_err(|problem| problems.push(problem.to_string())).is_ok()
    });
    let records = FileRecords { header: None, body: &mut Rows(rows.iter()), trailer: None, width: body.len() };
    writer.write_file(records, out).map(|()| problems)
}

fn random_schema(random: &mut Rng, depth: u8) -> Schema {
    (0..random.usize(1..5)).map(|index| Field::new(format!("f {index}"), random_type(random, depth))).collect()
}

fn random_type(random: &mut Rng, depth: u8) -> Type {
    let precision = random.u32(1..=38);
    let plain = ["text", "integer", "float", "boolean", "date", "time", "timestamp", "timestamptz", "bytes", "json"];
    match random.usize(..if depth < 3 { 18 } else { 12 }) {
        index @ ..10 => plain[index].parse().unwrap(),
        10 | 11 => Type::decimal(precision, random.u32(..=precision)),
        12 | 13 => Type::Group(random_schema(random, depth + 1)),
        _ => Type::List(Box::new(random_type(random, depth + 1))),
    }
}

fn random_value<'a>(random: &mut Rng, ty: &Type, arena: &'a Arena) -> Value<'a> {
    let at: DateTime =
        datetime(1, 1, 1, 0, 0, 0, 0) + SignedDuration::from_micros(random.i64(0..315_537_897_600_000_000));
    match ty {
        _ if random.u8(..6) == 0 => Value::Null,
        Type::Unknown => Value::Null,
        Type::Text => {
            Value::Text(arena.alloc_str(&(0..random.usize(..4)).map(|_| random.char(..)).collect::<String>()))
        }
        Type::Integer => Value::Integer(random.i64(..) >> random.u8(..64)),
        Type::Float => Value::Float(f64::from_bits(random.u64(..))),
        Type::Boolean => Value::Boolean(random.bool()),
        Type::Date => Value::Date(at.date()),
        Type::Time => Value::Time(at.time()),
        Type::Timestamp => Value::Timestamp(at),
        Type::Timestamptz => Value::Timestamptz(at),
        Type::Bytes => Value::Bytes(arena.alloc_slice_fill_with(random.usize(..3), |_| random.u8(..))),
        Type::Json => Value::Json(["1", "[]", r#"{"a": "b"}"#][random.usize(..3)]),
        Type::Decimal(size) => {
            let (most, scale) = size.map(|size| (Decimal::power_of_ten(size.precision) - 1, size.scale)).unwrap();
            Value::Decimal(Decimal::new(random.i128(-most..=most), scale).unwrap())
        }
        Type::Group(schema) => Value::Group(arena.alloc_slice_copy(&random_row(random, schema, arena))),
        Type::List(item) => {
            let items: Vec<_> = (0..random.usize(..4)).map(|_| random_value(random, item, arena)).collect();
            Value::List(arena.alloc_slice_copy(&items))
        }
    }
}

fn random_row<'a>(random: &mut Rng, schema: &Schema, arena: &'a Arena) -> Vec<Value<'a>> {
    schema.fields.iter().map(|field| random_value(random, &field.ty, arena)).collect()
}

fn lines(schema: &Schema, rows: &[Vec<Value>]) -> Vec<String> {
    let line = |row: &Vec<Value>| {
        let mut line = Vec::new();
        json::write_object(row, schema, &mut line);
        String::from_utf8(line).unwrap()
    };
    rows.iter().map(line).collect()
}

#[test]
fn write_then_read_is_the_identity_and_the_bytes_repeat() {
    use Compression::*;
    let mut random = Rng::with_seed(1);
    for case in 0..150 {
        let (schema, arena) = (random_schema(&mut random, 0), Arena::new());
        let count = if case % 10 == 0 { 1500 } else { random.usize(..30) };
        let rows: Vec<_> = (0..count).map(|_| random_row(&mut random, &schema, &arena)).collect();
        let (mut file, mut again, compression) =
            (Vec::new(), Vec::new(), [None, Snappy, Gzip, Lz4, Zstd][random.usize(..5)]);
        assert_eq!(write(&schema, &rows, compression, &mut file), Ok(Vec::new()));
        write(&schema, &rows, compression, &mut again).unwrap();
        assert!(file == again);
        let layout = survey(&file).unwrap();
        assert_eq!(layout.schema(), &schema);
        let (before, at) = read(&*layout, Option::None, random.usize(..=count)).unwrap();
        assert_eq!([before, read(&*layout, Some(&at), usize::MAX).unwrap().0].concat(), lines(&schema, &rows));
    }
}

#[test]
fn row_groups_are_bounded_by_records_and_by_bytes() {
    let (arena, long) = (Arena::new(), "x".repeat(1 << 20));
    let schema = Schema::from_iter([Field::new("n", Type::Integer), Field::new("t", Type::Text)]);
    let text = |n: i64| if n < 21 { &*arena.alloc_str(&format!("{n}{long}")) } else { "" };
    let rows: Vec<_> = (0..140_000).map(|n| vec![Value::Integer(n), Value::Text(text(n))]).collect();
    let mut file = Vec::new();
    write(&schema, &rows, Compression::None, &mut file).unwrap();
    let layout = survey(&file).unwrap();
    assert!(layout.describe().contains(&("row groups".into(), "3".into())));
    for records in [18, 20, 131_090, 139_998] {
        let found = read(&*layout, Some(&Position { records, ..Position::default() }), 4).unwrap().0;
        assert!(found == lines(&schema, &rows[records as usize..140_000.min(records as usize + 4)]), "{records}");
    }
}

#[test]
fn a_column_grows_to_its_values_and_a_value_that_cannot_join_them_is_a_reject() {
    let (huge, nano) = ("1e30", "2027-01-31T00:00:00.000000001");
    type Texts<'t> = &'t [&'static str];
    let cases: [(&str, Texts, &str, Texts, &str); 7] = [
        ("decimal", &["1", "-0.125", "20.5"], "decimal(18,3)", &["1.000", "-0.125", "20.500"], ""),
        ("decimal", &["1e17", "0.5"], "decimal(38,1)", &["100000000000000000.0", "0.5"], ""),
        ("decimal", &[], "decimal(18,0)", &[], ""),
        ("decimal", &["0.00000001", huge, "2"], "decimal(18,8)", &["0.00000001", "2.00000000"], "31 digits before"),
        ("time", &["00:00:00.000000001"], "time", &["\"00:00:00.000000001\""], ""),
        ("timestamp", &[nano, "9999-12-31"], "timestamp", &["\"2027-01-31T00:00:00.000000001\""], "1677 to 2262"),
        ("timestamp", &["9999-12-31", nano], "timestamp", &["\"9999-12-31T00:00:00\""], "1677 to 2262"),
    ];
    for (ty, texts, written_type, expected, problem) in cases {
        let (schema, arena) = (Schema::from_iter([Field::new("v", ty.parse().unwrap())]), Arena::new());
        let row =
            |text: &&'static str| vec![convert(Value::Text(text), &Type::Text, &schema.fields[0].ty, &arena).unwrap()];
        let mut file = Vec::new();
        let problems =
            write(&schema, &texts.iter().map(row).collect::<Vec<_>>(), Compression::Snappy, &mut file).unwrap();
        assert!(problems.len() == texts.len() - expected.len() && problems.concat().contains(problem), "{problems:?}");
        assert_eq!(types(&*survey(&file).unwrap()), written_type);
        assert_eq!(
            read_all(&file).unwrap(),
            Vec::from_iter(expected.iter().map(|value| format!(r#"{{"v":{value}}}"#)))
        );
    }
}

#[test]
fn the_footer_has_a_columns_least_and_greatest_string() {
    let (mut random, schema) = (Rng::with_seed(2), Schema::from_iter([Field::new("b", Type::Bytes)]));
    for _ in 0..1000 {
        let stem = vec![random.u8(..2); random.usize(..9)];
        let string =
            |_| [&stem[..], &Vec::from_iter((0..random.usize(..4)).map(|_| [0, 1, 255][random.usize(..3)]))].concat();
        let strings: Vec<Vec<u8>> = (0..5).map(string).collect();
        let rows: Vec<_> = strings.iter().map(|bytes| vec![Value::Bytes(bytes)]).chain([vec![Value::Null]]).collect();
        let mut file = Vec::new();
        write(&schema, &rows, Compression::None, &mut file).unwrap();
        let footer = ParquetMetaDataReader::new().parse_and_finish(&bytes::Bytes::from(file)).unwrap();
        let stated = footer.row_group(0).column(0).statistics().unwrap();
        let strings = strings.iter().map(Vec::as_slice);
        let found = (stated.min_bytes_opt(), stated.max_bytes_opt(), stated.null_count_opt());
        assert_eq!(found, (strings.clone().min(), strings.max(), Some(1)));
    }
}

#[test]
fn an_input_with_no_fields_gives_an_empty_file() {
    let mut file = Vec::new();
    write(&Schema::default(), &[], Compression::Snappy, &mut file).unwrap();
    assert_eq!(read_all(&file), Ok(Vec::new()));
}

#[test]
fn a_full_disk_is_a_fault() {
    struct Disk(usize);
    impl Write for Disk {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 = self.0.checked_sub(bytes.len()).ok_or(ErrorKind::StorageFull)?;
            Ok(bytes.len())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let schema = Schema::from_iter([Field::new("n", Type::Integer)]);
    let rows: Vec<_> = (0..5000).map(|n| vec![Value::Integer(n)]).collect();
    for room in [0, 100, 40_100] {
        let fault = write(&schema, &rows, Compression::None, &mut Disk(room)).unwrap_err();
        assert!(fault.message.contains("no storage space"), "{fault}");
    }
}
