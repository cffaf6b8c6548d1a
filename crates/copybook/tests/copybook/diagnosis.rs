use std::sync::Arc;

use dayend_record::Value;
use serde_json::{Value as Json, json};

use crate::support::*;

const TEXT: &str = "01 R. 05 ID PIC X(6). 05 NAME PIC X(14).";
const MIXED: &str = "01 R. 05 ID PIC S9(9) COMP-3. 05 NAME PIC X(15).";

fn file(copybook: &str, given: Json) -> Vec<u8> {
    let names = ["Ann Lee", "Bo", "Carmen Diaz", "Dev", "Eli Roth"];
    let rows = (0..120).map(|row| vec![Value::Text((1000 + row * 37).to_string().leak()), Value::Text(names[row % 5])]);
    write(copybook, &given, schema_of(TEXT, &json!({})).unwrap(), rows.collect()).unwrap()
}

pub fn findings(copybook: &str, given: &Json, data: &[u8]) -> Vec<String> {
    dayend_copybook::diagnose(&options(given), &mut files(copybook), Arc::new(data.to_vec())).unwrap()
}

#[test]
fn a_file_that_would_be_misread_is_refused_with_the_cure() {
    let peer = json!({"framing": "rdw", "rdw": {"endian": "little", "includes_header": false}});
    let cases = [
        (json!({"encoding": "ascii"}), json!({}), "read.copybook.encoding to ascii"),
        (json!({}), json!({"encoding": "ascii"}), "read.copybook.encoding to cp037"),
        (json!({}), json!({"encoding": "latin1"}), "read.copybook.encoding to cp037"),
        (json!({"framing": "rdw"}), json!({}), "read.copybook.framing to rdw"),
        (json!({"framing": "bdw", "block_size": 500}), json!({}), "read.copybook.framing to bdw"),
        (json!({"framing": "bdw", "block_size": 500}), json!({"framing": "rdw"}), "read.copybook.framing to bdw"),
        (json!({"framing": "rdw"}), json!({"framing": "bdw"}), "read.copybook.framing to rdw"),
        (peer, json!({"framing": "rdw"}), "read.copybook.rdw to {endian: little, includes_header: false}"),
        (
            json!({}),
            json!({"framing": "rdw"}),
            "no RDW, which a transfer may have dropped: set read.copybook.framing to fixed",
        ),
        (json!({"record_length": 23}), json!({}), "read.copybook.record_length to 23"),
        (json!({"record_length": 30}), json!({}), "read.copybook.record_length to 30"),
    ];
    for copybook in [TEXT, MIXED] {
        for (written, given, expected) in &cases {
            let data = file(copybook, written.clone());
            let mut right = written.clone();
            right.as_object_mut().unwrap().remove("block_size");
            assert_eq!(findings(copybook, &right, &data), [""; 0], "{written}");
            let found = findings(copybook, given, &data).join("\n");
            assert!(found.contains(expected), "{copybook} {written} read as {given}: {found}");
            assert_fails(survey(copybook, given, &data), expected);
        }
    }
}

#[test]
fn transfers_that_went_wrong_are_recognised() {
    let lines = file(TEXT, json!({"framing": "lines", "encoding": "ascii"}));
    assert_fails(survey(TEXT, &json!({}), &lines), "encoding to ascii; the records are lines");
    assert_fails(survey(TEXT, &json!({"encoding": "ascii"}), &lines), "framing to lines");

    let binary = file(MIXED, json!({}));
    let as_text = rows_from(&*survey("01 A PIC X.", &json!({}), &binary).unwrap(), None).unwrap();
    let characters = as_text
        .iter()
        .map(|row| serde_json::from_str::<Json>(&row.json).unwrap()["a"].as_str().unwrap().chars().next());
    let translated: Vec<u8> = characters.map(|character| character.unwrap_or(' ') as u8).collect();
    for given in [json!({}), json!({"encoding": "ascii"})] {
        assert_fails(survey(MIXED, &given, &translated), "again in binary mode");
    }
    for cut in 1..20 {
        assert_fails(survey(MIXED, &json!({}), &binary[..binary.len() - cut]), "cut short");
    }
}

#[test]
fn ascii_beside_binary_fields_is_refused_with_a_warning() {
    let plain = "01 R. 05 ID PIC 9(4) COMP. 05 NAME PIC X(14).";
    let views = "01 R. 05 ID PIC 9(4) COMP. 05 A. 10 NAME PIC X(14). 05 B REDEFINES A. 10 CITY PIC X(14).";
    for copybook in [plain, views] {
        let data = b"\x00\x01Ann Lee       ".repeat(20);
        assert_fails(survey(copybook, &json!({}), &data), "binary and packed fields are damaged");
        assert_eq!(findings(copybook, &json!({"encoding": "ascii"}), &data), [""; 0]);
    }
}

#[test]
fn bad_records_alone_are_left_to_be_rejects() {
    let mut data = file(MIXED, json!({}));
    data.chunks_mut(20).for_each(|record| record[4] = 0x11);
    assert_eq!(read(MIXED, &json!({}), &data).unwrap().iter().filter(|row| row.problems.len() == 1).count(), 120);
    assert!(findings(MIXED, &json!({}), &data)[0].contains("record 1 (offset 0): field id: expected a packed number"));
}

#[test]
fn a_file_with_no_copybook_still_shows_something() {
    for (given, expected) in [
        (json!({}), ["EBCDIC", "fixed at 20 bytes"]),
        (json!({"framing": "rdw"}), ["EBCDIC", "framing to rdw"]),
        (json!({"framing": "bdw", "encoding": "ascii"}), ["ASCII", "framing to bdw"]),
    ] {
        let found = dayend_copybook::guess(Arc::new(file(MIXED, given))).join("\n");
        assert!(expected.iter().all(|part| found.contains(part)), "{found}");
    }
    assert_eq!(dayend_copybook::guess(Arc::new(Vec::new())), [""; 0]);
}
