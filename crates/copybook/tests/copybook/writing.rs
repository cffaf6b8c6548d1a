use dayend_port::FileShape;
use dayend_record::{Field, Schema, Type, Value};
use serde_json::json;

use crate::support::*;

fn schema(fields: &[(&str, &str)]) -> Schema {
    fields.iter().map(|(name, ty)| Field::new(*name, ty.parse::<Type>().unwrap())).collect()
}

#[test]
fn what_does_not_fit_is_refused() {
    for (clauses, text, expected) in [
        ("PIC XX", "ABC", "at most 2 characters"),
        ("PIC N", "😀", "at most 1 characters"),
        ("PIC XX", "€", "text that cp037 can hold"),
        ("PIC 99", "100", "no further from zero than 99"),
        ("PIC S9(4) COMP", "10000", "than 9999"),
        ("PIC S9(4) COMP-5", "32768", "than 32767"),
        ("PIC 9V9 COMP-3", "1.25", "at most 1 decimal places"),
        ("PIC 9PP", "150", "a multiple of 100"),
        ("PIC 99", "-1", "no sign"),
        ("PIC $$9", "100", "than 99"),
        ("PIC 99", "x", "expected a number"),
        ("COMP-1", "1234567.89", "a float of 4 bytes"),
        ("COMP-2", "1e300", "range of IBM's floats"),
    ] {
        let rows = vec![vec![Value::Text(text)]];
        assert_fails(write(&format!("01 A {clauses}."), &json!({}), schema(&[("a", "text")]), rows), expected);
    }
}

#[test]
fn dates_nulls_and_unfilled_items() {
    let date = Value::Date(jiff::civil::date(2027, 2, 1));
    for (copybook, given, ty, value, expected) in [
        ("05 A PIC 9(8).", json!({}), "date", date, r#""20270201""#),
        ("05 A PIC X(8).", json!({}), "date", date, r#""20270201""#),
        ("05 A PIC X(10).", json!({}), "date", date, r#""2027-02-01""#),
        ("05 A PIC S9(7) COMP-3.", json!({}), "date", date, "2027032C"),
        ("05 A PIC S999 COMP-3.", json!({"null_numbers": "zero"}), "integer", Value::Null, "000C"),
        ("05 A PIC X.", json!({}), "text", Value::Null, "40"),
        ("05 A PIC 9. 05 B REDEFINES A PIC X.", json!({}), "integer", Value::Null, r#""0""#),
        ("05 A PIC 9. 05 B PIC X.", json!({"framing": "length_field", "length_field": {"field": "a"}}),
            "integer", Value::Null, r#""2 ""#),
        ("05 A PIC S999 COMP-3.", json!({"null_numbers": "spaces"}), "integer", Value::Null, "4040"),
        ("05 A PIC S99.", json!({"encoding": "ascii"}), "integer", Value::Integer(-11), "'1J'"),
        ("05 A PIC X. 05 B PIC 99. 05 C PIC XX VALUE 'Q'. 05 PIC XX VALUE ALL '*'. 05 D PIC S9 COMP-3 VALUE -1 OCCURS 2.
          05 E PIC X VALUE LOW-VALUES. 05 F VALUE X'C1'. 10 G PIC 9.", json!({}), "integer", Value::Integer(7), r#""700Q **" 1D1D 00 C1"#),
        ("05 A PIC 9 OCCURS 3.", json!({}), "list(integer)", Value::List(&[Value::Integer(7)]), r#""700""#),
        ("05 N PIC 9. 05 A OCCURS 3 DEPENDING N. 10 B PIC X. 05 Z PIC 9.", json!({"framing": "rdw"}),
            "list(text)", Value::List(&[Value::Text("Q")]), r#"00070000 "1Q0""#),
    ] {
        assert_eq!(write(copybook, &given, schema(&[("a", ty)]), vec![vec![value]]), Ok(bytes(expected)), "{copybook}");
    }
}

#[test]
fn a_null_number_is_refused_until_the_job_says_what_to_write() {
    let row = || vec![vec![Value::Null, Value::Text("Q")]];
    let fields = || schema(&[("a", "integer"), ("b", "text")]);
    for clauses in ["PIC 9", "PIC S9 COMP-3", "PIC 9 COMP", "PIC Z9", "COMP-2"] {
        let in_view = format!("05 X. 10 A {clauses}. 10 B PIC X. 05 Y REDEFINES X PIC X.");
        for copybook in [format!("05 A {clauses}. 05 B PIC X."), in_view] {
            assert_fails(write(&copybook, &json!({}), fields(), row()), "field a: expected a number, found null");
        }
    }
    let unused = "05 A PIC 9. 05 B REDEFINES A PIC X. 05 FILLER PIC 9.";
    assert_eq!(write(unused, &json!({}), fields(), row()), Ok(bytes(r#""Q0""#)));
}

#[test]
fn fields_with_no_place_are_refused_before_the_first_row() {
    let copybook = "01 R. 05 X. 10 A PIC X. 05 Y. 10 A PIC X. 05 DAY PIC 9(6). 05 T PIC X OCCURS 2.";
    for (fields, expected) in [
        (&[("dya", "integer")][..], "did you mean `day`?"),
        (&[("a", "text")], "call it one of x_a, y_a"),
        (&[("day", "date")], "cannot go into day"),
        (&[("t", "integer")], "takes a list"),
        (&[("x_a", "text"), ("r_x_a", "text")], "both go into a"),
    ] {
        assert_fails(write(copybook, &json!({}), schema(fields), Vec::new()), expected);
    }
}

#[test]
fn lists_must_suit_their_tables() {
    let copybook = "05 N PIC 9. 05 A PIC X OCCURS 1 TO 2 DEPENDING N. 05 B PIC X OCCURS 1 TO 2 DEPENDING N.";
    static ITEMS: [Value; 3] = [Value::Text("Q"); 3];
    for (a, b, expected) in [(3, 3, "at most 2"), (0, 0, "at least 1"), (1, 2, "of one length")] {
        let rows = vec![vec![Value::List(&ITEMS[..a]), Value::List(&ITEMS[..b])]];
        assert_fails(write(copybook, &json!({}), schema(&[("a", "list(text)"), ("b", "list(text)")]), rows), expected);
    }
}

#[test]
fn every_value_of_overlapping_views_is_written_or_the_row_is_refused() {
    let packed = "05 A PIC XXX. 05 B REDEFINES A PIC 999 COMP-3.";
    let filler = "05 X. 10 A PIC XX. 10 FILLER PIC X(4). 05 Y REDEFINES X. 10 C PIC XX. 10 B PIC 9(4).";
    let binary = "05 X. 10 FILLER PIC X. 10 B PIC 9(4) COMP. 05 A REDEFINES X PIC XXX.";
    let table = "05 A PIC X. 05 B REDEFINES A PIC X OCCURS 3.";
    for (copybook, a, b, expected) in [
        (packed, "", "1", Ok("001F40")),
        (packed, "A", "", Ok(r#""A  ""#)),
        (packed, "", "", Ok("404040")),
        (packed, "A", "1", Err("field b: it shares its bytes with a")),
        (filler, "XX", "1234", Ok(r#""XX1234""#)),
        (filler, "XX", "12345", Err("than 9999")),
        (binary, "Q", "0", Ok(r#""Q" 0000"#)),
        (table, "P", r#"["P","Q"]"#, Ok(r#""PQ ""#)),
        (table, "P", r#"["R"]"#, Err("disagree")),
    ] {
        let rows = vec![vec![Value::Text(a), Value::Text(b)]];
        let written = write(copybook, &json!({}), schema(&[("a", "text"), ("b", "text")]), rows);
        match expected {
            Ok(expected) => assert_eq!(written, Ok(bytes(expected)), "{copybook}"),
            Err(expected) => assert_fails(written, expected),
        }
    }
}

#[test]
fn a_list_may_be_json_text() {
    let plain = "05 A PIC 9V9 OCCURS 3.";
    let groups = "05 A OCCURS 2. 10 B PIC X. 10 G. 15 C PIC 9 OCCURS 2.";
    for (copybook, text, expected) in [
        (plain, "[1.5, \"2\"]", Ok(r#""152000""#)),
        (plain, "[1.5, null]", Err("null_numbers")),
        (plain, "", Ok(r#""000000""#)),
        (plain, "[1,2,3,4]", Err("at most 3")),
        (plain, "7", Err("a JSON array")),
        (groups, r#"[{"b":"X","g":{"c":[1,2]}},{"B":"Y"}]"#, Ok(r#""X12Y00""#)),
        (groups, r#"[{"z":1}]"#, Err("has no item")),
        (groups, r#"[{"b":"x","b":"y"}]"#, Err("twice")),
        (groups, "[1]", Err("a JSON object")),
    ] {
        let written = write(copybook, &json!({}), schema(&[("a", "text")]), vec![vec![Value::Text(text)]]);
        match expected {
            Ok(expected) => assert_eq!(written, Ok(bytes(expected)), "{text}"),
            Err(expected) => assert_fails(written, expected),
        }
    }
}

#[test]
fn headers_and_trailers_get_their_layouts_and_their_type() {
    let levels = "01 FILE-HDR. 05 KIND PIC X. 05 N PIC 9. 01 CLAIM. 05 KIND PIC X. 05 A PIC XXX. 01 FILE-TRAILER. 05 \
        KIND PIC X. 05 N PIC 99.";
    let views = "01 R. 05 KIND PIC X. 05 CLAIM. 10 A PIC XXX. 05 FILE-HDR REDEFINES CLAIM. 10 N PIC 9. 05 \
        FILE-TRAILER REDEFINES CLAIM. 10 N PIC 99.";
    let ends = Some(schema(&[("n", "integer")]));
    let shape = FileShape { body: schema(&[("kind", "text"), ("a", "text")]), header: ends.clone(), trailer: ends };
    let types = json!({"field": "kind", "values": {"H": "header", "D": "claim", "E": "claim", "T": "trailer"}});
    for copybook in [levels, views] {
        let write = |framing, kind| {
            let rows = vec![vec![Value::Null, Value::Text("A")], vec![Value::Text(kind), Value::Text("B")]];
            write_shaped(
                copybook,
                &json!({"framing": framing, "record_types": types}),
                &shape,
                rows,
                &[Value::Integer(2)],
            )
        };
        assert_eq!(write("fixed", "E"), Ok(bytes(r#""H2  DA  EB  T02 ""#)));
        assert_eq!(
            write("bdw", "E"),
            Ok(bytes(r#"00210000 00060000 "H2" 00080000 "DA  " 00080000 "EB  " 00070000 "T02""#))
        );
        assert_fails(write("fixed", "T"), "expected D or E");
    }
}

#[test]
fn records_must_suit_their_framing() {
    let write =
        |given, text| write("01 A PIC X(40000).", &given, schema(&[("a", "text")]), vec![vec![Value::Text(text)]]);
    assert_fails(write(json!({"framing": "lines"}), "A\nB"), "would end its line");
    assert_fails(write(json!({"framing": "rdw"}), "A"), "at most 32756 bytes");
    assert_fails(write(json!({"framing": "bdw"}), "A"), "write.copybook.spanned");
    let large = write(json!({"framing": "bdw", "spanned": true, "block_size": 65536}), "A").unwrap();
    assert_eq!(large[..8], bytes("80009C4C 7FF80100"));
    assert_eq!(brief(&read("01 A PIC X(40000).", &json!({"framing": "bdw"}), &large).unwrap()), "{a:A}");
}
