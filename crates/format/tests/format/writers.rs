use dayend_port::FileShape;
use dayend_record::{Arena, Field, Type, Value, convert};

use crate::support::{assert_like, schema, utf16, write};

/// Writes one row, whose values are given as text with `|` between them. `~` is null.
fn one_row(format: &str, shape: &FileShape, row: &str) -> Result<Vec<u8>, String> {
    let arena = Arena::new();
    let value = |(field, text): (&Field, _)| match text {
        "~" => Value::Null,
        text => convert(Value::Text(text), &Type::Text, &field.ty, &arena).unwrap(),
    };
    let values = shape.body.fields.iter().zip(row.split('|')).map(value).collect();
    write(format, shape, &[values], &[Value::Integer(1)]).map_err(|fault| fault.to_string())
}

#[track_caller]
fn check_shape(format: &str, shape: &FileShape, row: &str, expected: &str) {
    let written = one_row(format, shape, row).map_or_else(|fault| fault, |bytes| String::from_utf8(bytes).unwrap());
    assert_like(&[written], expected, format);
}

fn body(fields: &str) -> FileShape {
    FileShape { body: schema(fields), ..FileShape::default() }
}

#[track_caller]
fn check(format: &str, fields: &str, row: &str, expected: &str) {
    check_shape(format, &body(fields), row, expected);
}

#[test]
fn csv_quotes_what_it_must() {
    check("csv", "a:text b:text c:text d:text", "~||x,\"y\"|\\.", "a,b,c,d\n,\"\",\"x,\"\"y\"\"\",\"\\.\"\n");
    check("csv", "a:text b:date", "~|~", "a,b\n,\"\"\n");
    let options = r#"csv {"separator": ";", "decimal": "comma", "date_format": "%d.%m.%Y", "line_ending": "crlf", "header": false, "bom": true}"#;
    check(
        options,
        "a:decimal b:date c:timestamp",
        "-1.50|2027-01-31|2027-01-31 10:00",
        "\u{feff}-1,50;31.01.2027;31.01.2027 10:00:00\r\n",
    );
    check(r#"csv {"decimal": "comma"}"#, "a:decimal", "1.5", "a\n\"1,5\"\n");
    check(r#"csv {"date_format": "%d/%m/%y"}"#, "a:date", "1969-12-31", "reject: field a: …cannot hold…");
    check(r#"csv {"date_format": "%d/%m/%y"}"#, "a:date", "1950-01-31", "reject: field a: …cannot hold…");
    check(r#"csv {"quote": "none"}"#, "a:text", "x,y", "reject: field a: …");
}

#[test]
fn a_formula_reaches_a_spreadsheet_as_text() {
    let texts = "a:text b:text c:text d:text e:text f:text";
    check("csv", texts, "=1+1|@x|-1+1|\t=1|\r=1|'=1", "…\n'=1+1,'@x,'-1+1,\"'\t=1\",\"'\r=1\",''=1\n");
    check("csv", "a:text b:text c:decimal d:text", "-5|+15551234567|-1.5|'tis", "…\n-5,+15551234567,-1.5,'tis\n");
    check("csv", "a:text b:text c:text", "+1 604 555|-|+1-604", "…\n+1 604 555,-,'+1-604\n");
    check("csv", "=a:text", "x", "'=a\nx\n");
    check(r#"csv {"formulas": "keep"}"#, "a:text", "=1", "a\n=1\n");
}

#[test]
fn a_character_that_the_encoding_lacks_is_a_reject() {
    let encoded = |encoding, text| one_row(&format!(r#"csv {{"encoding": "{encoding}"}}"#), &body("a:text"), text);
    assert_eq!(encoded("windows-1252", "€ë").unwrap(), b"a\n\x80\xEB\n");
    assert_eq!(encoded("utf-16le", "😀").unwrap(), utf16("\u{feff}a\n😀\n", u16::to_le_bytes));
    for (encoding, text) in [("windows-1252", "ł"), ("latin1", "€"), ("ascii", "ë"), ("shift_jis", "¥")] {
        assert_like(&[encoded(encoding, text).unwrap_err()], &format!("reject: field a: … has no '{text}'…"), encoding);
    }
}

#[test]
fn header_and_trailer_records_are_written_or_refused() {
    let shape = FileShape { header: Some(schema("n:integer")), trailer: Some(schema("n:integer")), ..body("a:text") };
    check_shape("csv", &shape, "x", "1\na\nx\n1\n");
    let fixed = r#"fixed {"fields": {"a": {"width": 2}}, "header_fields": {"n": {"width": 3}}, "trailer_fields": {"n": {"width": 2, "pad": "0"}}}"#;
    check_shape(fixed, &shape, "x", "  1\nx \n01\n");
    check_shape(r#"fixed {"fields": {"a": {"width": 2}}}"#, &shape, "x", "…header_fields…");
    ["json", "jsonl", "xml"]
        .iter()
        .for_each(|format| check_shape(format, &shape, "x", "… has no place for a header record…"));
}

#[test]
fn json_is_exact() {
    check("jsonl", "a:decimal b:text", "1.10|~", "{\"a\":1.10,\"b\":null}\n");
    check(r#"json {"records": "claims"}"#, "a:integer", "1", "{\"claims\":[\n{\"a\":1}\n]}\n");
}

#[test]
fn fixed_width_pads_and_never_cuts() {
    let format = r#"fixed {"length": 20, "fields": {"a": {"width": 3}, "n": {"start": 5, "width": 6, "scale": 2, "pad": "0"}, "on": {"width": 8, "format": "%Y%m%d"}, "ok": {"width": 1}}}"#;
    let fields = "a:text n:decimal on:date ok:boolean";
    check(format, fields, "ë|-1.5|2027-01-31|true", "ë   -0015020270131Y ");
    check(format, fields, "~|~|~|~", &" ".repeat(20));
    check(format, fields, "four|~|~|~", "reject: field a: …3 wide");
    check(format, fields, "a\nb|~|~|~", "reject: field a: …line break…");
    check(format, fields, "~|1.005|~|~", "reject: field n: …rounded…");
    check(format, "a:text", "~", "there is no field `n` to write…");
    check(format, &format!("{fields} z:text"), "~", "the field `z` has no place…");
    check(r#"fixed {"fields": {"a": {"width": 3}, "b": {"start": 3, "width": 1}}}"#, "", "", "`b` overlaps `a`");
}

#[test]
fn xml_is_well_formed() {
    let expected =
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<cs>\n  <c><_1st_> &lt;&amp;]]&gt;&#13;</_1st_></c>\n</cs>\n";
    check(r#"xml {"root": "cs", "record": "c"}"#, "1st?:text b:text", " <&]]>\r|~", expected);
    check("xml", "a:text", "\0", "reject: field a: XML cannot hold…");
    check("xml", "a?:text a!:text", "x|y", "the fields `a?` and `a!`…");
    check(r#"xml {"root": "a b"}"#, "a:text", "x", "…not a name…");
}

#[test]
fn a_layout_nests_the_fields() {
    let (fields, row) = ("id:integer city:text", "1|Hope");
    let layout = r#""layout": {"no": "id", "site": {"town": "city"}}"#;
    check(&format!("jsonl {{{layout}}}"), fields, row, "{\"no\":1,\"site\":{\"town\":\"Hope\"}}\n");
    check(&format!("json {{{layout}}}"), fields, row, "[\n{\"no\":1,\"site\":{\"town\":\"Hope\"}}\n]\n");
    let xml = r#"xml {"root": "c:all", "namespaces": {"c": "urn:c"}, "layout": {"@no": "id", "c:town": "city"}}"#;
    check(
        xml,
        fields,
        row,
        "…<c:all xmlns:c=\"urn:c\">\n  <record no=\"1\"><c:town>Hope</c:town></record>\n</c:all>\n",
    );
    check(r#"jsonl {"layout": {"no": "idd"}}"#, fields, row, "there is no field `idd` to write…");
    check(r#"xml {"layout": {"x:no": "id"}}"#, fields, row, "the prefix of \"x:no\" is not declared…");
}
