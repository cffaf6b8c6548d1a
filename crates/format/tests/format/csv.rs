use std::sync::atomic::Ordering;

use crate::support::{Trickle, assert_like, check, hints, read, reader, utf16};

const TARGET: &str = "id:integer name:text amount:decimal";
const CLEAN: &str = r#"id:integer name:text amount:decimal | 1,"Zoë",1234.50 | 2,"Li",-3"#;

#[test]
fn files_as_people_save_them_read_like_a_clean_one() {
    let saved = [
        "id,name,amount\n1,Zoë,1234.50\n2,Li,-3\n",
        "id,name,amount\r\n1,Zoë,1234.50\r2,Li,-3",
        "\u{feff}id,name,amount\r\n1,Zoë,1234.50\r\n2,Li,-3\r\n\x1a",
        "id;name;amount\n1;Zoë;1.234,50\n2;Li;-3\n",
        "id\tname\tamount\n1\tZoë\t1,234.50\n2\tLi\t(3)\n",
        "id|name|amount\n1|Zoë|1234.50\n2|Li|3-\n",
        "sep=~\nid~name~amount\n1~Zoë~1234.50\n2~Li~-3\n",
        "\"id\",\"name\",\"amount\"\n\"1\",\"Zoë\",\"1,234.50\"\n\"2\",\"Li\",\"-3\"\n",
        "\n id , name , amount \n\n 1 ,Zoë, 1234.50 \n,,\n  \n2,Li,-3\n,,\n\n",
        "id,name,amount,,\n1,Zoë,1234.50,,\n2,Li,-3,,\n",
        "Claims, January\nPrinted 2027-01-31\n\nid;name;amount\n1;Zoë;1234,50\n2;Li;-3\n",
        "id, name, amount\n1, \"Zoë\", \"1,234.50\"\n2, Li, -3\n",
        "Claims\n\n\"id\"; \"name\"; \"amount\"\n1; Zoë; 1234,50\n2;  \"Li\";-3\n",
        "Report:,Claims,January\nPrinted:,2027-01-31,\n\nid,name,amount\n1,Zoë,1234.50\n2,Li,-3\n",
        "Claims,,\n,,\nid,name,amount\n1,Zoë,1234.50\n2,Li,-3\n",
    ];
    for text in saved {
        let marked = format!("\u{feff}{}", text.trim_start_matches('\u{feff}'));
        for bytes in [text.into(), utf16(&marked, u16::to_le_bytes), utf16(&marked, u16::to_be_bytes)] {
            check("csv", "", &bytes, CLEAN);
            check("csv", TARGET, &bytes, CLEAN);
        }
    }
}

#[test]
fn data_is_kept_as_it_is() {
    check(
        "csv",
        "",
        "a,b\n#,\\.\nNA,null\n\0,\u{feff}\n\x1a, x \n",
        r##"a:text b:text | "#","\\." | "NA","null" | "\u0000","… | "\u001a"," x ""##,
    );
    check("csv", "a:text b:integer", "a,b\n\"\",\"\"\n,1\n", r#"a:text b:integer | "",null | null,1"#);
    check(
        "csv",
        "",
        "a,b\n\"x\r\ny\",\"\"\"q\"\",\"\n5\" nail,z\n",
        r#"a:text b:text | "x\r\ny","\"q\"," | "5\" nail","z""#,
    );
    check("csv", "a:list(integer) b:json", "a,b\n\"{1,2}\",{}\n", r#"a:text b:text | "{1,2}","{}""#);
    check("csv", "", ",a\n0,x\n", r#"column_1:integer a:text | 0,"x""#);
    check("csv", "", "land,2026,2027\nCH,1,2\n", r#"land:text 2026:integer 2027:integer | "CH",1,2"#);
}

#[test]
fn options_are_obeyed() {
    check(r#"csv {"quote": "none"}"#, "", "a,b\n\"x,y\"\n", r#"a:text b:text | "\"x","y\"""#);
    check(
        r#"csv {"escape": "\\"}"#,
        "",
        r#"a,b
"x\"y\\","c:\d""#,
        r#"a:text b:text | "x\"y\\","c:\\d""#,
    );
    check(r#"csv {"separator": "||"}"#, "", "a||b\nx|y||2\n", r#"a:text b:integer | "x|y",2"#);
    check(r#"csv {"null": ["NA"]}"#, "", "a,b\nNA,NA\nx,2\n", r#"a:text b:integer | null,null | "x",2"#);
    check(r#"csv {"skip": 1}"#, "", "x,y\na,b\n1,2\n", "a:integer b:integer | 1,2");
    check(r#"csv {"header": false}"#, "", "1,x\n", r#"column_1:integer column_2:text | 1,"x""#);
    check(r#"csv {"header": false}"#, "a:text b:text", "1,x\n", r#"a:text b:text | "1","x""#);
    check(r#"csv {"header": false}"#, "a:text", "1,x\n", "fault: …read.csv.fields…");
    check(
        r#"csv {"header": false, "fields": {"a": "text", "b": "text", "c": "decimal"}}"#,
        "",
        "x,y,z;w;1,5",
        r#"a:text b:text c:decimal | "x,y,z","w",1.5"#,
    );
    check(r#"csv {"header": true}"#, "", "1,2\n3,4\n", "1:integer 2:integer | 3,4");
    check(
        r#"csv {"fields": {"claim_id": "text"}}"#,
        "claim_id:integer",
        "Claim ID,n\n1,2\n",
        r#"claim_id:text n:integer | "1",2"#,
    );
    check(
        r#"csv {"fields": {"a": "list(date)"}}"#,
        "",
        "a\n\"[\"\"2027-01-31\"\",null]\"\n",
        r#"a:list(date) | ["2027-01-31",null]"#,
    );
    check(r#"csv {"separator": "a"}"#, "", "", "fault: expected a separator…");
    check(r#"csv {"encoding": "cp037"}"#, "", "", "fault: unknown encoding…copybook");
}

#[test]
fn encodings_are_never_guessed() {
    check("csv", "", b"a,b\nx,Zo\xEB\n", "fault: line 2: …read.csv.encoding…");
    check("csv", "", utf16("a,b\nx,y\n", u16::to_le_bytes), "fault: …read.csv.encoding…");
    check(
        r#"csv {"encoding": "windows-1252"}"#,
        "",
        b"a,b\n\x80,Zo\xEB\nx,y\n",
        r#"a:text b:text | "€","Zoë" | "x","y""#,
    );
    // The second byte of this character is that of `|`.
    check(r#"csv {"encoding": "shift_jis"}"#, "", b"a|b\n\x83\x7C|x\ny|z\n", r#"a:text b:text | "ポ","x" | "y","z""#);
    check(
        "csv",
        "",
        utf16("\u{feff}a,b\n😀,\u{a0d}\nx,y\n", u16::to_le_bytes),
        "a:text b:text | \"😀\",\"\u{a0d}\" | \"x\",\"y\"",
    );
    let late = [&b"a,b\n"[..], &b"1,x\n".repeat(1000), b"2,\xEB\n3,y\n"].concat();
    assert_like(&read("csv", "a:integer b:text", &late)[1001..], r#"reject 1002: …read.csv.encoding… | 3,"y""#, "late");
}

#[test]
fn a_bad_row_is_a_reject() {
    let expected = "a:integer b:integer | reject 2: expected 2 fields, found 1… | reject 3: expected 2 fields, found \
        3… \
        | reject 4: field 1 goes on after its closing quote… | reject 5: …the header again… | 1,2 | 3,4 | 5,6";
    check("csv", "", "a,b\nx\nx,y,z\n\"x\"y,z\na,b\n1,2\n3,4\n5,6\n", expected);
    check("csv", "", "a,b,\n1,2,\n3,4,\n5,6,x\n", "a:integer b:integer | 1,2 | 3,4 | reject 4: …column 3…");
    check(
        "csv",
        "a:integer b:text",
        "a,b\n1,\"x\ny\"\nz,w\n",
        r#"… | 1,"x\ny" | reject 4: field a: expected an integer, found "z""#,
    );
}

#[test]
fn an_unclosed_quote_is_a_fault_after_the_rows_before_it() {
    check(
        "csv",
        "",
        "a,b\n1,x\n\"y\nz\",\"w\n3,4\n",
        r#"a:integer b:text | 1,"x" | fault: line 4: a quote opens here…"#,
    );
    let endless = format!("a,b\n1,x\n2,\"{}", "y".repeat(dayend_port::MAX_RECORD_BYTES));
    check(r#"csv {"separator": ","}"#, "", endless, r#"a:integer b:text | 1,"x" | fault: line 3: …8 MiB…"#);
}

#[test]
fn a_doubtful_header_or_separator_names_the_option() {
    check("csv", TARGET, "1,Zoë,2.50\n2,Li,3\n", "fault: line 1: …read.csv.header: false…");
    check("csv", "a:text b:text", "x,y\nz,w\n", "fault: line 1: …read.csv.header: false…");
    check("csv", "", "x,2.50\ny,3\n", "fault: line 1: …read.csv.header: false…");
    check("csv", TARGET, "1,Zoë,2.50\nid,name,amount\n2,Li,3\n", "fault: line 1: cannot tell…read.csv.skip: 1…");
    check("csv", "name:text", "Li\nname\nZoë\n", "fault: line 1: cannot tell…");
    check("csv", "", "name\nSmith, J\nLi, K\n", "fault: line 1: cannot tell…");
    check("csv", "", "name;amount,net\nx;1,5\n", "fault: …read.csv.separator…");
    check("csv", "", "id,ID\n1,2\n", "fault: line 1: columns 1 and 2…");
    check(
        r#"csv {"fields": {"id": "text", "amout": "text"}}"#,
        "",
        "id,amount\n1,2\n",
        "fault: line 1: …`amout`…`amount`?",
    );
}

#[test]
fn blank_lines_in_one_column_could_be_nulls() {
    check("csv", "", "a\n1\n2\n\n\n", "a:integer | 1 | 2");
    check("csv", "", "a\n1\n\n\n2\n\n", "a:integer | 1 | reject 3: …read.csv.empty_rows… | reject 4: … | 2");
    check(r#"csv {"empty_rows": "skip"}"#, "", "a\n1\n\n2\n", "a:integer | 1 | 2");
    check(r#"csv {"empty_rows": "keep"}"#, "", "a\n1\n\n2\n\n", "a:integer | 1 | null | 2 | null");
}

#[test]
fn an_apostrophe_before_a_formula_could_be_a_guard() {
    let file = "a,b\n'=1,x\n'tis,'-5\n";
    check("csv", "", file, r#"a:text b:text | reject 2: …read.csv.formulas… | "'tis","'-5""#);
    check(r#"csv {"formulas": "keep"}"#, "", file, r#"a:text b:text | "'=1","x" | "'tis","'-5""#);
    check(r#"csv {"formulas": "unguard"}"#, "", file, r#"a:text b:text | "=1","x" | "'tis","'-5""#);
    check("csv", "", "'@id,'-d\nx,y\n", r#"@id:text -d:text | "x","y""#);
}

#[test]
fn an_empty_file_has_no_rows() {
    check("csv", TARGET, "", "");
    check("csv", "", "\u{feff}\r\n", "");
    check("csv", "", "a,b", "a:unknown b:unknown");
    check(r#"csv {"fields": {"a": "date"}}"#, "", "", "a:date");
}

#[test]
fn a_plain_file_of_known_types_is_only_sampled() {
    let text = format!(
        "n,on\n{}\"1,234\",2027-01-31\n1,01/02/2027\n\"1,234.5\",31/01/2027\n",
        "1.5,2027-01-31\n".repeat(20_000)
    );
    let content = Trickle::new(text.as_bytes(), 4096);
    reader("csv").unwrap().survey(content.clone(), &hints("n:decimal on:date")).unwrap();
    assert!(content.read.load(Ordering::Relaxed) < text.len() / 4);
    let expected = r#"reject 20002: …read.csv.decimal… | reject 20003: …read.csv.date_format… | 1234.5,"2027-01-31""#;
    assert_like(&read("csv", "n:decimal on:date", text.as_bytes())[20_001..], expected, "sampled");
}

#[test]
fn late_evidence_settles_types_and_spellings() {
    let text = format!("n;on;id\n{}{}", "1.234;01/02/2027;7\n".repeat(1500), "1,5;31/01/2027;x\n".repeat(100));
    for columns in ["", "n:decimal on:date id:text"] {
        assert_like(
            &read("csv", columns, text.as_bytes())[..2],
            r#"n:decimal on:date id:text | 1234,"2027-02-01","7""#,
            columns,
        );
    }
}

#[test]
fn only_the_fields_that_are_needed_are_inferred() {
    use crate::support::{Trickle, reader, schema};
    let survey = |needed: &str, file: &str| {
        let hints = dayend_port::Hints { needed: Some(vec![needed.into()]), ..Default::default() };
        let content = Trickle::new(file.as_bytes(), usize::MAX);
        let layout = reader("csv").unwrap().survey(content.clone(), &hints);
        (layout.map(|layout| layout.schema().clone()), content.read.load(std::sync::atomic::Ordering::Relaxed))
    };
    let file = format!("name,day,n\n{}", "x,01/02/2027,1\n".repeat(200_000));
    assert_eq!(survey("N", &file).0, Ok(schema("name:text day:text n:integer")));
    assert!(survey("name", &file).1 < file.len() / 2);
    // Another column's decimal comma still casts doubt on a point.
    assert!(survey("n", "n\tprice\n1.234\t1,5\n").0.unwrap_err().message.contains("ambiguous"));
}

#[test]
fn a_title_as_wide_as_the_table_is_skipped_or_named() {
    let (columns, clean) = ("id:integer name:text", r#"id:integer name:text | 1,"a""#);
    let doubt = "fault: line 1: cannot tell…read.csv.skip: …";
    for (title, unaided) in [
        ("Report:,Claims\n\n", clean),
        ("Report,2024\n", doubt),
        ("Report,Claims\n\n", doubt),
        ("Report:,Claims\n", doubt),
        ("Claims report,January\n", doubt),
    ] {
        check("csv", "", format!("{title}id,name\n1,a\n"), unaided);
        check("csv", columns, format!("{title}id,name\n1,a\n"), clean);
        check("csv", columns, format!("{title}id,name\n"), "id:integer name:text");
    }
    for (first, shown) in [("n/a,x", r#""n/a","x""#), ("A1,x", r#""A1","x""#), ("new,a", r#""new","a""#)] {
        check("csv", "", format!("id,name\n{first}\n1,a\n"), &format!(r#"id:text name:text | {shown} | "1","a""#));
    }
    check("csv", "id:text name:text", "x,y\nid,name\nz,a\n", doubt);
    check("csv", "", "id,name\n\nx,a\n\n1,b\n", r#"id:text name:text | "x","a" | "1","b""#);
}

#[test]
fn records_that_are_all_too_wide_are_not_taken_for_the_header() {
    for format in ["csv", r#"csv {"header": true}"#] {
        check(format, "", "a,b\n1,2,3\n4,5,6\n7,8,9\n", "fault: line 2: expected 2 fields, found 3…");
        check(format, "", "amount\n1,5\n2,5\n", "fault: line 2: expected 1 field, found 2…decimal comma…");
    }
    check("csv", "amount:decimal", "amount\n1,5\n", "amount:decimal | reject 2: expected 1 field…decimal comma…");
    check(r#"csv {"separator": "semicolon"}"#, "", "amount\n1,5\n2,5\n", "amount:decimal | 1.5 | 2.5");
}

#[test]
fn the_header_or_the_option_says_whether_a_space_is_data() {
    check("csv", "", "a, b\n1, \"x, y\"\n2,  z\n3, \n", r#"a:integer b:text | 1,"x, y" | 2," z" | 3,null"#);
    for header in ["a,b", "a,\" b\""] {
        check("csv", "", format!("{header}\n1, x\n"), r#"a:integer b:text | 1," x""#);
    }
    check(r#"csv {"space_after_separator": "keep"}"#, "", "a, b\n1, x\n", r#"a:integer b:text | 1," x""#);
    check(r#"csv {"space_after_separator": "skip"}"#, "", "a,b\n1, x\n", r#"a:integer b:text | 1,"x""#);
}

#[test]
fn compressed_bytes_are_called_that() {
    for (start, name) in [(b"\x1F\x8B\x08\x00", "gzip"), (b"\x28\xB5\x2F\xFD", "zstd"), (b"PK\x03\x04", "zip")] {
        ["csv", "jsonl"]
            .iter()
            .for_each(|format| check(format, "", start, &format!("fault: expected text, found … {name}…")));
    }
}

#[test]
fn units_and_totals_are_not_loaded_unasked() {
    let (skip, keep) = (r#"csv {"extra_rows": "skip"}"#, r#"csv {"extra_rows": "keep"}"#);
    let (header, records) = ("id,name,amount\n", "1,Zoë,1234.50\n2,Li,-3\n");
    for totals in ["Total,,1231.50\n", ",\"Grand total:\",\"1,231.50\"\r\n,,\r\n\r\n", "TOTAL,2"] {
        let text = format!("{header}{records}{totals}");
        for columns in ["", TARGET] {
            check("csv", columns, &text, &format!("{CLEAN} | reject 4: …a row of totals…read.csv.extra_rows…"));
            check(skip, columns, &text, CLEAN);
        }
    }
    check(keep, "", "name,n\nBP,1\nTotal,2\n", r#"name:text n:integer | "BP",1 | "Total",2"#);
    check("csv", "", "name,n\nBP,1\nTotal,2\nEni,3\n", r#"name:text n:integer | "BP",1 | "Total",2 | "Eni",3"#);
    check(keep, "", "name,n\nTotal,2\n", r#"name:text n:integer | "Total",2"#);

    let text = format!("{header},,EUR\n{records}");
    check("csv", "", &text, "fault: line 2: …a row of units…read.csv.extra_rows…");
    check("csv", TARGET, &text, r#"… | reject 2: field amount: expected a number, found "EUR" | 1,… | 2,…"#);
    ["", TARGET].iter().for_each(|columns| check(skip, columns, &text, CLEAN));
    check(keep, "", &text, r#"id:integer name:text amount:text | null,null,"EUR" | 1,… | 2,…"#);
}

#[test]
fn units_and_totals_are_told_from_few_records() {
    let skip = r#"csv {"extra_rows": "skip"}"#;
    let (columns, one) = ("id:integer amount:integer", "id:integer amount:integer | 1,5");
    for (format, columns, rows, expected) in [
        (skip, columns, "Total,0\n", columns),
        ("csv", "id:text amount:integer", "Total,0\n", "id:text amount:integer | reject 2: …a row of totals…"),
        (skip, columns, ",EUR\n", columns),
        (skip, columns, ",EUR\nTotal,0\n", columns),
        (skip, "", ",EUR\n1,5\n", one),
        (skip, columns, "no.,EUR\n1,5\nTotal,5\n", one),
        (skip, "id:text amount:text", ",EUR\n1,5\n", r#"id:text amount:text | "1","5""#),
        ("csv", "", ",EUR\n1,5\n", "fault: line 2: …a row of units…"),
        (skip, "id:text amount:integer", "ABC,\n1,5\n2,6\n", r#"id:text amount:integer | "ABC",null | "1",5 | "2",6"#),
    ] {
        check(format, columns, format!("id,amount\n{rows}"), expected);
    }
}
