use serde_json::{Value as Json, json};

use crate::support::{check, fails};

fn csv(sort: Json) -> Json {
    json!({"csv": {}, "sort": sort})
}

#[test]
fn every_type_has_its_order_with_nulls_last() {
    let cases = [
        ("integer", "-9223372036854775808 -257 -256 -1 0 9 10 255 256 9223372036854775807"),
        (
            "decimal",
            "-99999999999999999999999999999999999999 -1.5 -1.45 -1 -0.00000000000000000000001 0 0.05 0.5 1 1.0001 10",
        ),
        ("decimal(5,2)", "-10 -9.99 0 0.01 2 100"),
        ("float", "-Infinity -1e300 -2 -1e-300 0 0.5 3 Infinity NaN"),
        ("boolean", "false true"),
        ("date", "0001-01-01 2026-12-31 2027-01-02 2027-02-01 9999-12-31"),
        ("time", "00:00:00 00:00:00.5 00:00:01 09:59:59 23:00:00"),
        ("timestamp", "2026-12-31T23:59:59.9 2027-01-01T00:00:00 2027-01-01T00:00:00.1"),
        ("timestamptz", "2027-01-01T10:00:00+02:00 2027-01-01T09:00:00Z 2027-01-01T02:00:00-08:00"),
        ("bytes", r"\x00 \x0000 \x0001 \x01 \x02 \xff"),
        ("text", "\"\" 1 10 9 A AB B a é"),
    ];
    for (ty, values) in cases {
        let file = |values: &mut dyn Iterator<Item = &str>| {
            values.fold("k,n\n".to_string(), |all, value| all + value + ",1\n")
        };
        let step = |key| json!({"csv": {"fields": {"k": ty}}, "sort": {"by": [key]}});
        let (up, down) = (file(&mut values.split(' ').chain([""])), file(&mut values.split(' ').chain([""]).rev()));
        check(&step("k"), &[&down], &up, "");
        check(&step("k DESC"), &[&up], &down, "");
        check(&step("k nulls first"), &[&down], file(&mut [""].into_iter().chain(values.split(' '))), "");
        check(&step("k desc nulls last"), &[&up], file(&mut values.split(' ').rev().chain([""])), "");
    }
}

#[test]
fn collations_order_text() {
    let (file, by) = ("k,n\n1,1\nA ,2\nA,3\na,4\n€,5\né,6\n", ["k", "n"]);
    check(&csv(json!({"by": by})), &[file], "k,n\n1,1\nA,3\nA ,2\na,4\né,6\n€,5\n", "");
    check(&csv(json!({"by": by, "collation": "ebcdic"})), &[file], "k,n\né,6\na,4\nA ,2\nA,3\n1,1\n€,5\n", "");
    let step = |collation| json!({"csv": {"encoding": "windows-1252"}, "sort": {"by": ["k"], "collation": collation}});
    check(&step("source"), &[b"k,n\n\xE9,1\n\x80,2\n"], b"k,n\n\x80,2\n\xE9,1\n", "");
    check(&step("ascii"), &[b"k,n\n\x80,2\n\xE9,1\n"], b"k,n\n\xE9,1\n\x80,2\n", "");
}

#[test]
fn csv_stays_a_file_of_its_own_dialect() {
    let step = csv(json!({"by": ["k"]}));
    let files = ["", "\u{feff}k;v\r\n3;\"x\r\ny\"\r\n\r\n1;a", "k;v\r\n", "K;V\r\n1;b\r\n2.5;c\u{1a}"];
    check(&step, &files, "\u{feff}k;v\r\n1;a\r\n1;b\r\n2.5;c\r\n3;\"x\r\ny\"\r\n", "");
    check(&step, &["", "k,v\n", "k,v\n"], "k,v\n", "");
    check(&step, &["k,v\n,a\n", "k,v\n10,b\n9,c\n"], "k,v\n9,c\n10,b\n,a\n", "");
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    let summed = csv(json!({"by": ["k"], "sum": ["v"]}));
    check(&summed, &[utf16("\u{feff}k,v\nĀ,7\nĀ,8\né,1")], utf16("\u{feff}k,v\né,1\nĀ,15\n"), "");
}

#[test]
fn inputs_of_different_forms_are_refused() {
    let cases = [
        ("k;v\n1;2\n", "the separator is \",\" in a, and \";\" in b"),
        ("v,k\n1,2\n", "the order of fields is k, v in a, and v, k in b"),
        ("k,v\r\n1,2\r\n", "the line ending is LF in a, and CRLF in b"),
        ("k,v\nx,2\n", "`k` is text in b, and integer in another input"),
    ];
    for (second, expected) in cases {
        fails(&csv(json!({"by": ["k"]})), &["k,v\n1,2\n", second], expected);
    }
    fails(&csv(json!({"by": ["k"]})), &["k,v\n13/01/2027,2\n", "k,v\n01/13/2027,2\n"], "the date order of k");
    fails(&json!({"json": {}, "sort": {"by": ["k"]}}), &[r#"[{"k":1}]"#], "(JSON array) cannot be moved as bytes");
    fails(&json!({"xml": {}, "sort": {"by": ["k"]}}), &["<a><r><k>1</k></r><r><k>2</k></r></a>"], "convert it to CSV");
}

#[test]
fn only_faults_in_fields_that_are_read_reject() {
    let fields = json!({"k": "integer", "v": "integer", "f": "integer", "day": "date"});
    let step = json!({"csv": {"fields": fields}, "filter": "10 / f > 1", "sort": {"by": ["k"], "sum": ["v"]}});
    let file = "k,v,f,day\n2,1,1,never\nx,1,1,\n1,x,1,\n1,1,x,\n1,1\n1,1,0,\n1,1,10,\n1,5,1,01/02/03\n";
    check(&step, &[file], "k,v,f,day\n1,5,1,01/02/03\n2,1,1,never\n", "a2:k a3:v a4:f a5: a6:");
}

#[test]
fn sums_keep_the_spelling_of_the_file() {
    let step = csv(json!({"by": ["k"], "sum": ["v", "w"]}));
    check(&step, &["k,v,w\nb,\"1.5\",\na, 1,\nb,2.25,4\nc,,\nc,,\n"], "k,v,w\na, 1,\nb,\"3.75\",4\nc,,\n", "");
    check(&step, &["k;v;w\na;1,5;1\na;2,25;-3\n"], "k;v;w\na;3,75;-2\n", "");
    check(&step, &["k,v,w\na,1,1\na,\"2,25\",0\n"], "k,v,w\na,\"3,25\",1\n", "");
    check(&step, &["k,v,w\na,1,1\n", "k,v,w\na,0.5,1\n"], "k,v,w\na,1.5,2\n", "");
    check(&step, &["k;v;w\na;1;1\n", "k;v;w\na;0,5;1\n"], "k;v;w\na;1,5;2\n", "");
    check(&step, &["k;v;w\na;1;1\n", "k;v;w\na;0.5;1\n"], "k;v;w\na;1.5;2\n", "");
    fails(
        &step,
        &["k,v,w\na,9223372036854775807,1\na,1,1\n"],
        "a, record 1: the sum of `v` for this record's key does not fit",
    );
    fails(&step, &[format!("k,v,w\na,{0},1\na,{0},1\n", "9".repeat(38))], "more than 38 digits");
    let sized = json!({"csv": {"fields": {"v": "decimal(3,1)"}}, "sort": {"by": ["k"], "sum": ["v"]}});
    fails(&sized, &["k,v\na,99.9\na,0.1\n"], "does not fit");
    check(&sized, &["k,v\na,99.9\na,0.1\na,-1\n"], "k,v\na,99.0\n", "");
}

#[test]
fn fixed_width_text_sorts_with_its_padding() {
    let fields =
        json!({"k": {"width": 3, "type": "text", "align": "right"}, "v": {"width": 5, "scale": 2}, "w": {"width": 3}});
    let step = json!({"fixed": {"fields": fields}, "sort": {"by": ["k"], "sum": ["v", "w"]}});
    check(&step, &[" é10100-  1\n  9  100  2\n é100025 10\n  9 -300  3"], "  9 -200  5\n é10075- 11\n", "");
    fails(&step, &["  199999  1\n  100001  1\n"], "takes 6 characters, and the field is 5 wide");
    let step = json!({"fixed": {"fields": {"k": {"width": 2}, "n": {"width": 1}}, "length": 3}, "sort": {"by": ["k"]}});
    check(&step, &["B 1A 2A\t3\n"], "A\t3A 2B 1", "");
}

#[test]
fn json_lines_need_not_agree_on_their_keys() {
    let step = json!({"jsonl": {}, "filter": "c.ok", "sort": {"by": ["c.id"], "sum": ["v"]}});
    let first = "{\"c\": {\"id\": 10, \"ok\": true}, \"v\": 1.50}\n{\"c\":{\"id\":9,\"ok\":true}}\n{\"c\":\n";
    let second =
        "{\"v\":2,\"x\":[],\"c\":{\"ok\":true,\"id\":9}}\n{\"c\":{\"id\":1}}\n{\"v\":3,\"c\":{\"ok\":true,\"id\":10}}";
    let expected = "{\"c\":{\"id\":9,\"ok\":true},\"v\":2}\n{\"c\": {\"id\": 10, \"ok\": true}, \"v\": 4.50}\n";
    check(&step, &[first, second], expected, "a3:");
}

#[test]
fn a_field_with_no_values_is_sorted_and_summed() {
    let step = csv(json!({"by": ["k", "u"], "sum": ["v"]}));
    check(&step, &["k,u,v\n"], "k,u,v\n", "");
    check(&step, &["k,u,v\nb,,\na,,\nb,,\n"], "k,u,v\na,,\nb,,\n", "");
    check(&step, &["k,u,v\nb,,\n", "k,u,v\nb,,2\na,1,3\n"], "k,u,v\na,1,3\nb,,2\n", "");
}
