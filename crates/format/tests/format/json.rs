use crate::support::{assert_like, check, read, utf16};

#[test]
fn any_framing_reads_under_either_name() {
    let saved = [
        "{\"a\":1,\"b\":\"]\\\"}\"}\n{\"A\":2}\n",
        "\u{feff}\r\n{\"a\":1,\"b\":\"]\\\"}\"}\r\n \r\n{\"b\":null,\"a\":2}",
        "[{\"a\":1,\"b\":\"]\\\"}\"},{\"a\":2}]",
        "[\r\n  {\"a\": 1,\r\n \"b\": \"]\\\"}\"}\r\n , {\"a\": 2}\r\n]\r\n",
        "{\n \"a\": 1,\n \"b\": \"]\\\"}\"\n}\n{\n \"a\": 2\n}\n",
    ];
    for text in saved {
        for format in ["json", "jsonl"] {
            let expected = r#"a:integer b:text | 1,"]\"}" | 2,null"#;
            check(format, "", text, expected);
            check(
                format,
                "",
                utf16(&format!("\u{feff}{}", text.trim_start_matches('\u{feff}')), u16::to_be_bytes),
                expected,
            );
        }
    }
    ["", "[]", " [ ]\n"].iter().for_each(|text| check("json", "", text, ""));
}

#[test]
fn shapes_and_numbers_are_kept() {
    check(
        "jsonl",
        "",
        r#"{"n":12345678901234567890.123456789,"m":1e400}"#,
        r#"n:decimal m:text | 12345678901234567890.123456789,"1e400""#,
    );
    check(
        "jsonl",
        "",
        "{\"g\":{\"x\":1},\"l\":[1]}\n{\"g\":{\"y\":\"1\"},\"l\":[2.5,null]}",
        r#"g:group l:list(decimal) | {"x":1,"y":null},[1] | {"x":null,"y":"1"},[2.5,null]"#,
    );
    check("jsonl", "", "{\"a\":1,\"b\":1}\n{\"a\":[1],\"b\":\"x\"}", r#"a:json b:text | 1,"1" | [1],"x""#);
    check("jsonl", "g:json", r#"{"g":{"x": 1.10}}"#, r#"g:json | {"x": 1.10}"#);
    check(
        "jsonl",
        "on:date n:decimal",
        r#"{"g":{"on":"31 Jan 2027"},"n":"1.234,5"}"#,
        r#"g:group n:decimal | {"on":"2027-01-31"},1234.5"#,
    );
    check("jsonl", "id:integer g_id:text", r#"{"id":"1","g":{"id":"x"}}"#, r#"id:integer g:group | 1,{"id":"x"}"#);
    check("jsonl", "l:list(date)", r#"{"l":["2027/01/31"]}"#, r#"l:list(date) | ["2027-01-31"]"#);
    check("jsonl", "on:date", r#"{"on":"01/02/2027"}"#, "fault: line 1: field on: …read.jsonl.date_format…");
    check(
        r#"jsonl {"fields": {"b": "date", "g.x": "text"}}"#,
        "",
        r#"{"g":{"x":1}}"#,
        r#"b:date g:group | null,{"x":"1"}"#,
    );
}

#[test]
fn a_bad_record_is_a_reject() {
    let deep = format!("{{\"a\":{}{}}}", "[".repeat(100), "]".repeat(100));
    let text = format!(
        "{{\"a\":1}}\n{{\"a\":\n[1]\n{{\"a\":1,\"a\":2}}\n{{\"a\":1}} x\n{deep}\n{{\"a\":\"\\ud800\"}}\n{{\"a\":2}}"
    );
    let expected = "a:integer | 1 | reject 2: not valid JSON… | reject 3: expected an object… | reject 4: …twice \
        | reject 5: not valid JSON… | reject 6: …64 levels | reject 7: not valid JSON… | 2";
    check("jsonl", "", text, expected);
    check("jsonl", "a:integer", r#"{"a":1.23457E+15}"#, "a:integer | reject 1: …spreadsheet…");
    check("jsonl", "", "{\"a\":1}\n{\"a\":NaN}", r#"a:integer | 1 | reject 2: not valid JSON…found "NaN}""#);
    check("jsonl", "", "a,b\n1,2\n", "fault: line 1: not valid JSON…");
}

#[test]
fn a_late_key_is_never_dropped() {
    let text = format!("{}{{\"a\":1,\"late\":2}}", "{\"a\":1}\n".repeat(1200));
    assert_eq!(read("jsonl", "a:integer", text.as_bytes())[1201], "1,2");
    let declared = read(r#"jsonl {"fields": {"a": "integer"}}"#, "", text.as_bytes());
    assert_like(&declared[1201..], "reject 1201: field late: …read.jsonl.fields…", "declared");
}

#[test]
fn the_number_of_fields_is_bounded() {
    let keys = (0..21_000).map(|key| format!("\"k{key}\":1")).collect::<Vec<_>>().join(",");
    check("jsonl", "", format!("{{{keys}}}"), "fault: line 1: …more than 20000…");
    check("jsonl", "", format!("{{\"map\":{{{keys}}}}}"), "map:json | {…");
}

#[test]
fn records_reaches_an_array_inside_an_object() {
    let text =
        r#"{"n": 2, "meta": {"claims": "]"}, "data": {"claims": [{"a": 1}, {"a": 2}], "more": [3]}, "end": true}"#;
    check(r#"json {"records": "data.claims"}"#, "", text, "a:integer | 1 | 2");
    check(r#"json {"records": "data.claim"}"#, "", text, "fault: …did you mean `claims`?");
    check("json", "", text, "fault: …read.json.records: data.claims…");
    check("json", "", r#"{"a": 1}"#, "a:integer | 1");
    for cut in 1..text.len() {
        check(r#"json {"records": "data.claims"}"#, "", &text[..cut], "fault: line 1: the file ends before…");
    }
    check("json", "", r#"[{"a":1} {"a":2}]"#, "fault: line 1: expected a comma…");
    check("json", "", r#"[{"a":1}] [{"a":2}]"#, "fault: line 1: expected the end…");
    check("json", "", "[{\"a\":1}]\n[{\"a\":2}]", "fault: line 1: expected an object…");
}
