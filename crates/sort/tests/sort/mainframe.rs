use serde_json::{Value as Json, json};

use crate::support::{check, fails};

/// Hex, with "EBCDIC" text among it.
fn bytes(spelled: &str) -> Vec<u8> {
    let mut out = Vec::new();
    for (index, part) in spelled.split('"').enumerate() {
        if index % 2 == 1 {
            dayend_copybook::ebcdic_bytes()(part, &mut out);
        } else {
            let digits = part.replace(' ', "");
            out.extend((0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap()));
        }
    }
    out
}

const CLAIM: &str = "01 R. 05 K PIC XX. 05 N PIC 9. 05 V PIC S9(3) COMP-3.";

fn step(copybook: &str, mut options: Json, sort: Json) -> Json {
    options["path"] = copybook.into();
    json!({"copybook": options, "sort": sort})
}

#[test]
fn text_is_in_the_order_of_its_bytes() {
    let file = bytes(r#""1 0" 001C "A 0" 001C "a 0" 001C "A" 00 "0" 001C FFFF "0" 001C "AB*" 001C"#);
    let expected = r#""a 0" 001C "A" 00 "0" 001C "A 0" 001C "AB*" 001C "1 0" 001C FFFF "0" 001C"#;
    check(&step(CLAIM, json!({}), json!({"by": ["k"], "unique": true})), &[&file], bytes(expected), "");
    let expected = r#""1 0" 001C "A" 00 "0" 001C "A 0" 001C "AB*" 001C "a 0" 001C FFFF "0" 001C"#;
    check(&step(CLAIM, json!({}), json!({"by": ["K"], "collation": "ascii"})), &[&file], bytes(expected), "");
    let national = step("01 R. 05 K PIC N(2). 05 N PIC X.", json!({"framing": "none"}), json!({"by": ["k"]}));
    check(&national, &[bytes(r#"00610020 "x" 00310020 "y""#)], bytes(r#"00310020 "y" 00610020 "x""#), "");
}

#[test]
fn sums_are_written_into_every_framing() {
    let cases = [
        (json!({}), r#""B 1" 005C "A 2" 001F "B 3" 007D "B 4" 1234 "B 5" 0000"#, r#""A 2" 001F "B 1" 002D"#, "a4:v"),
        (
            json!({"framing": "rdw"}),
            r#"00080100 "B 1" 09 00050200 9C 00090000 "A 2" 001F 00090000 "B 3" 001C"#,
            r#"00090000 "A 2" 001F 00080100 "B 1" 10 00050200 0C"#,
            "",
        ),
        (
            json!({"framing": "bdw"}),
            r#"00160000 00090000 "C 1" 005C 00090000 "B 2" 001C 00160000 00090000 "A 3" 001C 00090000 "C 4" 001C"#,
            r#"00160000 00090000 "A 3" 001C 00090000 "B 2" 001C 000D0000 00090000 "C 1" 006C"#,
            "",
        ),
        (
            json!({"framing": "bdw"}),
            r#"000B0000 00070100 "B 1" 000A0000 00060200 005C 000B0000 00070100 "B 2" 000A0000 00060200 001C"#,
            r#"000B0000 00070100 "B 1" 000A0000 00060200 006C"#,
            "",
        ),
        (
            json!({"skip_start": 1, "skip_end": 1}),
            r#"01 "B 1" 005C "A 2" 001C 02"#,
            r#"01 "A 2" 001C "B 1" 005C 02"#,
            "",
        ),
    ];
    let sort = json!({"by": ["k"], "sum": ["v"]});
    for (options, file, expected, rejected) in cases {
        check(&step(CLAIM, options, sort.clone()), &[bytes(file)], bytes(expected), rejected);
    }
    fails(&step(CLAIM, json!({}), sort.clone()), &[bytes(r#""A 1" 999C "A 1" 001C"#)], "no further from zero than 999");
    let lines =
        step("01 R. 05 K PIC X. 05 V PIC S99. 05 T PIC XX.", json!({"framing": "lines", "encoding": "ascii"}), sort);
    check(&lines, &["\u{feff}C01\r\nB0Axx\r\nB0L\r\nC0s\r\nA00"], "\u{feff}A00\r\nB0Kxx\r\nC0r\r\n", "");
}

#[test]
fn fields_are_found_after_a_table_of_varying_size() {
    let copybook = "01 R. 05 N PIC 9. 05 T PIC 9 OCCURS 0 TO 3 DEPENDING ON N. 05 G. 10 K PIC X. 10 V PIC 99.";
    let step = |sort| step(copybook, json!({"framing": "none"}), sort);
    let file = [bytes(r#""21*B01" "0A05" "3123B10""#)];
    check(&step(json!({"by": ["g.k"], "sum": ["v"]})), &file, bytes(r#""0A05" "21*B11""#), "");
    fails(&step(json!({"by": ["k"], "sum": ["n"]})), &[bytes(r#""11A01" "11A01""#)], "so it cannot change");
}

#[test]
fn a_key_or_a_sum_in_a_redefines_decodes_on_its_own() {
    let copybook = "01 R. 05 A PIC XXX. 05 G REDEFINES A. 10 K PIC 9. 10 V PIC 9. 10 N PIC 9.";
    let file = [records("21* 111 1*1 *11 225")];
    check(&step(copybook, json!({}), json!({"by": ["k"], "sum": ["v"]})), &file, records("111 23*"), "a3:v a4:k");
    // A filter sees a view that does not decode as null, as it does in any other step.
    let mut filtered = step(&format!("{copybook} 05 S PIC X."), json!({}), json!({"by": ["s"]}));
    filtered["filter"] = "k > 0".into();
    check(&filtered, &[records("21*A 111C 225B")], records("225B 111C"), "");
}

const TYPED: &str = "01 R. 05 KIND PIC X. 05 K PIC 9.
    05 HEADER. 10 DAY-NO PIC 99.
    05 DEBIT REDEFINES HEADER. 10 V PIC 99.
    05 CREDIT REDEFINES HEADER. 10 V PIC 9V9.
    05 TRAILER REDEFINES HEADER. 10 TOTAL PIC 99.";

fn typed(mut sort: Json) -> Json {
    let values = json!({"H": "header", "D": "debit", "C": "credit", "T": "trailer"});
    sort["records"] = json!(["debit", "credit"]);
    step(TYPED, json!({"record_types": {"field": "kind", "values": values}}), sort)
}

fn records(text: &str) -> Vec<u8> {
    bytes(&format!("\"{}\"", text.replace(' ', "")))
}

#[test]
fn headers_and_trailers_keep_their_places() {
    let file = [records("H*31 H*30 D202 C115 D101 T*03 T*03")];
    check(&typed(json!({"by": ["k"]})), &file, records("H*31 H*30 C115 D101 D202 T*03 T*03"), "");
    check(&typed(json!({"by": ["v desc"]})), &file, records("H*31 H*30 D202 C115 D101 T*03 T*03"), "");
    let unique = |others| typed(json!({"by": ["k"], "unique": true, "others": others}));
    check(&unique("keep"), &file, records("H*31 H*30 C115 D202 T*03 T*03"), "");
    check(&unique("drop"), &file, records("C115 D202"), "");
    let summed = typed(json!({"by": ["k"], "sum": ["v"], "others": "keep"}));
    check(&summed, &[&file[0], &records("H*29 D203 T*01")], records("H*31 H*30 H*29 C125 D205 T*03 T*03 T*01"), "");
    check(
        &unique("keep"),
        &[records("H*31 D202 X000 D101 D102 D303 T*03")],
        records("H*31 D101 D202 D303 T*03"),
        "a3:kind",
    );
    check(&typed(json!({"by": ["k"]})), &[records("H*31 T*00")], records("H*31 T*00"), "");
}

#[test]
fn a_header_or_trailer_that_would_be_wrong_is_a_fault() {
    let (file, by_key) = (records("H*31 D101 D102 T*02"), typed(json!({"by": ["k"]})));
    fails(&typed(json!({"by": ["k"], "unique": true})), &[&file], "the sort leaves records out");
    fails(&by_key, &[records("H*31 D101 D102 D*02 D101 T*02")], "the sort leaves records out");
    fails(&by_key, &[&file, &file], "the sort merges several inputs");
    let doubled = [[&file[..], &file].concat()];
    fails(&by_key, &doubled, "a, record 4: this `trailer` record stands between");
    check(&typed(json!({"by": ["v"], "others": "drop"})), &doubled, records("D101 D101 D102 D102"), "");
}
