//! One field's bytes and its value.

use dayend_record::{Field, Type, Value};
use serde_json::json;

use crate::support::*;

/// Clauses, bytes, value.
const READ_AND_WRITTEN: &[(&str, &str, &str)] = &[
    ("COMP-1", "41480000", "4.5"),
    ("COMP-1", "C13C0000", "-3.75"),
    ("COMP-2", "4110000000000000", "1"),
    ("COMP-2", "3F80000000000000", "0.03125"),
    ("PIC SVPP9(5) COMP-3", "06547C", "0.0006547"),
    ("PIC S9(3)PP COMP-3", "123D", "-12300"),
    ("PIC SV9(7)", "\"000456J\"", "-0.0004561"),
    ("PIC S9(3) SIGN LEADING", "D1F2F3", "-123"),
    ("PIC S9V9 SIGN LEADING SEPARATE", "\"-12\"", "-1.2"),
    ("PIC S99 TRAILING SEPARATE", "\"12+\"", "12"),
    ("PIC 9(4) COMP-3", "01234F", "1234"),
    ("PIC 9(4) COMP-6", "1234", "1234"),
    ("PIC S9(31) COMP-3", "9999999999999999999999999999999D", "-9999999999999999999999999999999"),
    ("PIC S9(4) COMP", "FFFE", "-2"),
    ("PIC S99V99 COMP-5", "8000", "-327.68"),
    ("PIC 9(18) COMP-5", "FFFFFFFFFFFFFFFF", "18446744073709551615"),
    ("PIC X(3) COMP-X", "FFFFFF", "16777215"),
    ("PIC 999 BLANK WHEN ZERO", "404040", "0"),
    ("PIC X(4)", "\" A  \"", " A"),
    ("PIC X(4) JUST RIGHT", "\"   A\"", "A"),
    ("PIC X(12)", "\"            \"", ""),
    ("PIC X(2)", "4A51", "¢é"),
    ("PIC N(3)", "D83DDE000020", "😀"),
    ("PIC $$,$$9.99CR", "\"   $12.50CR\"", "-12.50"),
    ("PIC $$,$$9.99DB", "\"$1,012.50  \"", "1012.50"),
    ("PIC ***,**9.99-", "\"******1.00-\"", "-1.00"),
    ("PIC ---9", "\"  -1\"", "-1"),
    ("PIC ZZZ.ZZ", "\"      \"", "0.00"),
    ("PIC ZZZ.ZZ", "\"   .05\"", "0.05"),
    ("PIC 99/99/99", "\"31/01/27\"", "31/01/27"),
    ("PIC ZZ9,99", "\"  1,50\"", "  1,50"),
    ("PIC 999-99-9999", "\"123-45-6789\"", "123-45-6789"),
];

const ONLY_READ: &[(&str, &str, &str)] = &[
    ("PIC S9 COMP-3", "1A", "1"),
    ("PIC S9 COMP-3", "1B", "-1"),
    ("PIC S9 COMP-3", "1C", "1"),
    ("PIC S9 COMP-3", "1D", "-1"),
    ("PIC S9 COMP-3", "1E", "1"),
    ("PIC S9 COMP-3", "1F", "1"),
    ("PIC S9(3) COMP-3", "4040", "null"),
    ("PIC S9(3) COMP-3", "0000", "null"),
    ("PIC 999", "404040", "null"),
    ("PIC 999", "000000", "null"),
    ("PIC ZZ9.99", "404040404040", "null"),
    ("PIC 9(4) COMP", "FFFF", "65535"),
    ("PIC X(12)", "C1 004000400040 0040004000", "A"),
    ("PIC 9(4).99", "\"1.25   \"", "1.25"),
    ("PIC S9 COMP-3", "19", "null}!a"),
    ("PIC 99 COMP-3", "123F", "null}!a"),
    ("PIC 9 COMP-3", "1D", "null}!a"),
    ("PIC 999", "\" 12\"", "null}!a"),
    ("PIC 999", "4000F1", "null}!a"),
    ("PIC 9(18) COMP", "FFFFFFFFFFFFFFFF", "null}!a"),
    ("PIC ZZ9.99", "\"  1.5 \"", "null}!a"),
    ("PIC ZZ9.99", "\"  1250\"", "null}!a"),
    ("PIC ZZ9.99", "\" -1.50\"", "null}!a"),
    ("PIC ZZZ9", "\"1 23\"", "null}!a"),
    ("PIC N", "D83D", "null}!a"),
];

#[test]
fn bytes_give_their_values() {
    for (clauses, spelled, expected) in READ_AND_WRITTEN.iter().chain(ONLY_READ) {
        let rows = read(&format!("01 A {clauses}."), &json!({}), &bytes(spelled)).unwrap();
        assert_eq!(brief(&rows).trim_end_matches('}'), format!("{{a:{expected}"), "{clauses} {spelled}");
    }
}

#[test]
fn values_give_their_bytes() {
    for (clauses, spelled, text) in READ_AND_WRITTEN {
        let schema = [Field::new("a", Type::Text)].into_iter().collect();
        let written = write(&format!("01 A {clauses}."), &json!({}), schema, vec![vec![Value::Text(text)]]);
        assert_eq!(written, Ok(bytes(spelled)), "{clauses} {text}");
    }
}

#[test]
fn ascii_has_both_kinds_of_sign() {
    let rows = read("01 A PIC S9(5).", &json!({"encoding": "ascii"}), b"0000{0001}0001A0001R0001p0001900 01").unwrap();
    assert_eq!(brief(&rows), "{a:0} {a:-10} {a:11} {a:-19} {a:-10} {a:19} {a:null}!a");
}

#[test]
fn types_hold_whatever_the_bytes_can() {
    for (clauses, ty) in [
        ("PIC S9(18) COMP-3", "integer"),
        ("PIC 9(19)", "decimal(19,0)"),
        ("PIC S9(9)V99 COMP-3", "decimal(11,2)"),
        ("PIC S99V99 COMP", "decimal(5,2)"),
        ("PIC S9(9)V99 COMP", "decimal(19,2)"),
        ("PIC VPP9", "decimal(3,3)"),
        ("PIC $$$9.99", "decimal(5,2)"),
        ("PIC X OCCURS 2", "list(text)"),
    ] {
        let schema = schema_of(&format!("05 A {clauses}."), &json!({})).unwrap();
        assert_eq!(schema.fields[0].ty.to_string(), ty, "{clauses}");
    }
}

#[test]
fn a_reject_names_every_bad_field_and_keeps_the_rest() {
    let rows = read("01 R. 05 A PIC 99. 05 B PIC X. 05 C PIC S9 COMP-3.", &json!({}), &bytes("\"X1B\" 12")).unwrap();
    assert_eq!(brief(&rows), "{a:null,b:B,c:null}!a!c");
    assert_eq!(rows[0].problems[1].reason, "expected a packed number (PIC S9 COMP-3), found hex 12");
}

#[test]
fn encodings_have_their_usual_spellings() {
    for (name, expected) in [("IBM037", "¢"), ("037", "¢"), ("cp37", "¢"), ("ibm-500", "["), ("CP01141", "Ä")] {
        assert_eq!(
            brief(&read("01 A PIC X.", &json!({"encoding": name}), &[0x4A]).unwrap()),
            format!("{{a:{expected}}}")
        );
    }
    assert_fails(schema_of("01 A PIC X.", &json!({"encoding": "cp930"})), "the encodings are ascii");
}
