use dayend_record::{Field, Result, Type};

use crate::{pass, schema, script};

const LINK: &str = "copybook: {path: link.cpy, null_numbers: zero}";
/// 20 bytes.
const LAYOUT: &str = "       01 R.
           05 NAME PIC X(4).
           05 AMOUNT PIC S9(3)V9.
           05 DUE PIC 9(8).
           05 EXTRA.
              10 FEE PIC 9(3)V9.
";

/// Passes one record through `sed`.
fn edited(edit: &str, row: &str) -> Result<Vec<String>> {
    let options = script(&format!("printf %s \"$(head -c 100 | sed -e '{edit}')\""), LINK);
    pass(&options, LAYOUT, schema("aside integer; name text; amount decimal(4,1); due date"), &[row])
}

#[test]
fn an_answer_changes_drops_or_rejects_its_record() {
    let row = "7|Ann|-1.5|2027-01-31";
    for (edit, row, expected) in [
        ("", "7|Al |~|~", r#"{"aside":7,"name":"Al ","amount":null,"due":null,"fee":0.0}"#),
        (
            "s/^Ann 001u202701310000K/Bob 0020202702280125K/",
            row,
            r#"{"aside":7,"name":"Bob","amount":2.0,"due":"2027-02-28","fee":12.5}"#,
        ),
        ("s/20270131/00000000/", row, r#"{"aside":7,"name":"Ann","amount":-1.5,"due":null,"fee":0.0}"#),
        ("s/20270131/20270231/", row, "rejected: field due: expected a date"),
        ("s/0000K/00?0K/", row, "rejected: field fee: "),
        ("s/0000K/????D/", row, "filtered"),
        ("s/K      /RSESAME/", row, "rejected: ***"),
        ("d", "7|Annie|1|~", "rejected: field name: "),
    ] {
        let found = edited(edit, row).unwrap();
        assert!(found[0].starts_with(expected), "{edit}: {found:?}");
    }
}

#[test]
fn a_null_number_is_not_sent_as_zero_unasked() {
    let options = script("cat", "copybook: {path: link.cpy}");
    let found = pass(&options, LAYOUT, schema("name text; amount decimal(4,1)"), &["Al|~"]).unwrap();
    assert!(found[0].starts_with("rejected: field amount: expected a number, found null"), "{found:?}");
}

#[test]
fn an_answer_out_of_step_is_a_fault() {
    for (edit, expected) in [
        ("s/^/Hello/", "expected 100 bytes that end in the sequence number 1"),
        ("s/^A//", "only 99 bytes of one"),
        ("s/1$/2/", "skipped a record"),
        ("s/$/!/", "more than its answers"),
        ("s/K/?/", "expected the verdict K, D or R, found \"?\""),
    ] {
        let fault = edited(edit, "7|Ann|1|~").unwrap_err().to_string();
        assert!(fault.contains(expected), "{edit}: {fault}");
    }
}

#[test]
fn items_meet_fields_in_groups_and_lists() {
    let layout = "       01 R.
           05 HOME. 10 CITY PIC X(4).
           05 WORK. 10 CITY PIC X(4).
           05 DAYS PIC 9(8) OCCURS 2.
           05 CODE-NO PIC X.
";
    let mut input = schema("days list(date); code_no text");
    input.fields.push(Field::new("work", Type::Group(schema("city text; zip integer"))));
    let text = "printf %s \"$(head -c 105 | sed -e 's/^    Hope20270101/YaleLund20270102/')\"";
    let options = script(text, &format!("{LINK}\nfields: {{code_no: integer}}"));
    assert_eq!(
        pass(&options, layout, input, &["{2027-01-01,NULL}|4|Hope|9"]).unwrap(),
        [r#"{"days":["2027-01-02",null],"code_no":4,"work":{"city":"Lund","zip":9},"home_city":"Yale"}"#]
    );
}

#[test]
fn many_records_come_back_as_they_went_in_any_encoding() {
    let mut random = fastrand::Rng::with_seed(4);
    for (encoding, size, count) in [("ascii", 1, 3000), ("cp037", 9, 3000), ("ascii", 5000, 80)] {
        let layout = format!("       01 R. 05 T PIC X({size}). 05 D PIC S9(19)V99 COMP-3.");
        let numbers: Vec<_> = (0..count).map(|_| format!("{}.{:02}", random.i64(..), random.u8(..100))).collect();
        let options = script("cat", &format!("copybook: {{path: link.cpy, encoding: {encoding}}}"));
        let expected: Vec<_> = numbers.iter().map(|number| format!(r#"{{"d":{number},"t":""}}"#)).collect();
        assert_eq!(pass(&options, &layout, schema("d decimal(21,2)"), &numbers).unwrap(), expected);
    }
}
