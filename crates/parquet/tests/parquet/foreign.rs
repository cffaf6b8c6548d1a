//! Files from pyarrow and DuckDB, whole and damaged.

use std::io::{self, Read};
use std::sync::Arc;

use dayend_port::{Content, Hints};
use dayend_record::{Fault, FaultKind};
use parquet::column::writer::ColumnWriter;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::{read, read_all, survey, types};

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/parquet/fixtures/{name}.parquet", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
fn every_type_has_its_value() {
    let cases: [(&str, &str, &[&str]); 5] = [
        (
            "scalars",
            "integer integer decimal(20,0) float float decimal(5,2) decimal date time time timestamp timestamptz text \
             json bytes unknown",
            &[
                concat!(
                    r#"{"i8":-128,"u32":4294967295,"u64":18446744073709551615,"f16":-1.5,"f32":0.1,"money":-12.30,"#,
                    r#""wide":-9999999999999999999999999999.0000000000,"day":"0001-01-01","ms":"23:59:59.999","#,
                    r#""ns":"00:00:00.000000001","local":"1969-12-31T23:59:59.999999999","#,
                    r#""instant":"1970-01-01T00:00:00.001Z","id":"01234567-89ab-cdef-0123-456789abcdef","#,
                    r#""doc":{"a": 1},"raw":"\\xc1","nothing":null}"#
                ),
                concat!(
                    r#"{"i8":null,"u32":0,"u64":0,"f16":null,"f32":null,"money":0.01,"wide":null,"day":"9999-12-31","#,
                    r#""ms":null,"ns":null,"local":null,"instant":null,"id":null,"doc":null,"raw":"\\x","nothing":null}"#
                ),
            ],
        ),
        ("int96", "timestamp", &[r#"{"at":"0001-01-01T00:00:01"}"#, r#"{"at":"9999-12-31T23:59:59.999999"}"#]),
        (
            "nested",
            "list(list(integer)) group list(group)",
            &[
                concat!(
                    r#"{"grid":[[1,null],[],null],"party":{"name":"Ann","phones":["1","2"]},"#,
                    r#""tags":[{"key":"a","value":1},{"key":"b","value":null}]}"#
                ),
                r#"{"grid":[],"party":{"name":null,"phones":null},"tags":[]}"#,
                r#"{"grid":null,"party":null,"tags":null}"#,
            ],
        ),
        (
            "duckdb",
            "decimal(4,1) decimal(18,6) text text list(group) boolean",
            &[
                r#"{"small":12.5,"medium":-0.000001,"wait":"P14M3DT1.500S","kind":"b","lines":[{"n":1},null],"ok":true}"#,
            ],
        ),
        (
            "misfits",
            "text date integer",
            &[
                r#"{"name":"ok","day":"1970-01-01","n":1}"#,
                "{\"name\":\"caf\u{FFFD}\",\"day\":\"2147483647\",\"n\":2}\n\
                 field name: expected UTF-8 text, found \"caf\u{FFFD}\"\n\
                 field day: expected a date with a year of four digits, found \"2147483647\"\n",
            ],
        ),
    ];
    for (name, expected_types, records) in cases {
        assert_eq!(types(&*survey(&fixture(name)).unwrap()), expected_types, "{name}");
        assert_eq!(read_all(&fixture(name)).unwrap(), records, "{name}");
    }
}

#[test]
fn it_reopens_at_every_record_across_pages_and_row_groups() {
    let file = fixture("pages");
    let layout = survey(&file).unwrap();
    let record = |n| format!(r#"{{"n":{n},"prefixed":"claim-{n:03}","sized":"claim-{n:03}","pair":[{n},0]}}"#);
    assert_eq!(layout.stated_records(), Some(300));
    for stop in 0..=300 {
        let (before, at) = read(&*layout, None, stop).unwrap();
        assert_eq!((at.records, at.offset), (stop as u64, if stop == 0 { 0 } else { file.len() as u64 }));
        let after = read(&*layout, Some(&at), usize::MAX).unwrap().0;
        assert_eq!([before, after].concat(), (0..300).map(record).collect::<Vec<_>>());
    }
}

/// One record, in which each column has these values and levels.
fn by_hand(fields: &str, columns: &[(&[i32], &[i16], &[i16])]) -> Vec<u8> {
    let schema = Arc::new(parse_message_type(&format!("message m {{ {fields} }}")).unwrap());
    let mut file = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    for (values, definitions, repetitions) in columns {
        let mut column = group.next_column().unwrap().unwrap();
        let ColumnWriter::Int32ColumnWriter(writer) = column.untyped() else { panic!("{fields}") };
        writer.write_batch(values, Some(definitions), Some(repetitions)).unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    file.into_inner().unwrap()
}

#[test]
fn older_lists_are_lists() {
    for (fields, expected) in [
        ("repeated int32 a;", "[1,2]"),
        ("required group a (LIST) { repeated int32 element; }", "[1,2]"),
        ("required group a (LIST) { repeated group bag { required int32 n; } }", "[1,2]"),
        ("required group a (LIST) { repeated group array { required int32 n; } }", r#"[{"n":1},{"n":2}]"#),
        ("required group a (LIST) { repeated group a_tuple { required int32 n; } }", r#"[{"n":1},{"n":2}]"#),
    ] {
        let file = by_hand(fields, &[(&[1, 2], &[1, 1], &[0, 1])]);
        assert_eq!(read_all(&file).unwrap(), [format!(r#"{{"a":{expected}}}"#)], "{fields}");
    }
}

#[test]
fn a_record_past_the_limit_is_a_reject() {
    let mut repetitions = vec![1; 1 << 20 | 1];
    repetitions[0] = 0;
    let file = by_hand("repeated group a { optional int32 n; }", &[(&[], &vec![1; repetitions.len()], &repetitions)]);
    assert_eq!(read_all(&file).unwrap(), ["the record has more than 8388608 bytes\n"]);
}

#[test]
fn what_cannot_be_read_is_a_clear_fault() {
    let mut bent = fixture("checksum");
    let at = bent.windows(8).position(|bytes| bytes == b"Lovelace").unwrap();
    bent[at] = b'D';
    let deep = format!("{} required int32 n; {}", "required group g {".repeat(101), "}".repeat(101));
    let pair = "repeated group a { required int32 x; required int32 y; }";
    for (file, expected) in [
        (Vec::new(), "found an empty file"),
        (b"id,name\n1,Ann\n".to_vec(), "expected a Parquet file"),
        (b"PAR1".to_vec(), "cut short"),
        (fixture("nested")[..200].to_vec(), "cut short"),
        (fixture("brotli"), "column \"n\" is compressed with Brotli"),
        (bent, "fails its checksum"),
        (by_hand(&deep, &[(&[1], &[0], &[0])]), "nested more than 100 levels"),
        (by_hand(pair, &[(&[1], &[1], &[0]), (&[1, 2], &[1, 1], &[0, 1])]), "columns disagree"),
    ] {
        let fault = read_all(&file).unwrap_err();
        assert!(fault.kind == FaultKind::Failed && fault.message.contains(expected), "{expected}: {fault}");
    }
}

#[test]
fn a_request_to_stop_is_not_taken_for_damage() {
    struct Stopping(Vec<u8>);
    impl Content for Stopping {
        fn size(&self) -> u64 {
            self.0.size()
        }
        fn read_from(&self, offset: u64) -> io::Result<Box<dyn Read + Send>> {
            if offset == 4 { Err(Fault::stopped().into()) } else { self.0.read_from(offset) }
        }
    }
    let format = dayend_parquet::reader(&Default::default()).unwrap();
    let layout = format.survey(Arc::new(Stopping(fixture("nested"))), &Hints::default()).unwrap();
    assert_eq!(read(&*layout, None, 9), Err(Fault::stopped()));
}

#[test]
fn a_mutated_file_gives_all_its_records_or_a_fault() {
    let (mut random, mut faults) = (fastrand::Rng::with_seed(3), 0);
    for name in ["scalars", "nested", "pages", "duckdb", "int96", "misfits"] {
        let whole = fixture(name);
        let records = read_all(&whole).unwrap().len();
        for _ in 0..1500 {
            let mut file = whole.clone();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..file.len());
                let end = file.len().min(at + random.usize(1..6));
                if random.bool() { file[at] = random.u8(..) } else { file[at..end].fill(0xFF) }
            }
            match read_all(&file) {
                Ok(lines) => assert_eq!(lines.len(), records),
                Err(fault) => faults += usize::from(fault.kind == FaultKind::Failed),
            }
        }
    }
    assert!(faults > 3000, "{faults}");
}
