use std::sync::Arc;

use dayend_port::Hints;

use crate::support::{assert_like, check, drain, hints, read, reader};

/// One column of `values`, with `|` between them, read as `ty` or else inferred.
#[track_caller]
fn column(options: &str, ty: &str, values: &str, expected: &str) {
    let columns = if ty.is_empty() { String::new() } else { format!("v:{ty}") };
    let format = format!(r#"csv {{{options}{}"separator": "tab"}}"#, if options.is_empty() { "" } else { "," });
    check(&format, &columns, format!("v\n{}", values.replace('|', "\n")), expected);
}

#[test]
fn numbers_in_any_spelling_are_the_same() {
    let spellings = [
        "-1234.56",
        "-1,234.56",
        "-1.234,56",
        "-1 234,56",
        "-1\u{a0}234,56",
        "-1\u{202f}234.56",
        "-1'234.56",
        "(1,234.56)",
        "1234.56-",
        "\u{2212}1234,56",
        "-$1,234.56",
        "$-1234.56",
        "($1,234.56)",
        "-1.234,56 €",
        "-1.23456e3",
    ];
    for ty in ["", "decimal"] {
        spellings.iter().for_each(|text| column("", ty, text, "v:decimal | -1234.56"));
    }
    column("", "", "12,34,567", "v:integer | 1234567");
    column("", "", "1,234|1,234,567", "v:integer | 1234 | 1234567");
    column("", "", "1,234|12,5", "v:decimal | 1.234 | 12.5");
    column("", "", "1.234|0,125|2,5", "v:decimal | 1234 | 0.125 | 2.5");
    column("", "", "1.234|7", "v:decimal | 1.234 | 7");
    column("", "integer", "12.0|+7|007|1e3", "v:integer | 12 | 7 | 7 | 1000");
    column("", "float", "1.5E+15|NaN", r#"v:float | 1.5e15 | "NaN""#);
    column(r#""decimal": "comma""#, "", "1,234|1.234", "v:decimal | 1.234 | 1234");
    column(r#""fields": {"v": {"currency": "EUR"}}"#, "integer", "EUR 5|$5", "v:integer | 5 | reject 3: …currency…");
}

#[test]
fn a_doubtful_number_is_never_guessed() {
    for ty in ["", "decimal", "integer"] {
        column("", ty, "7|1,234", r#"fault: line 3: field v: "1,234" is ambiguous…read.csv.decimal…"#);
        column("", ty, "1.5|2,5", r#"fault: line 3: field v: "2,5" …"1.5" on line 2…read.csv.decimal…"#);
    }
    column("", "integer", "1.000", "fault: line 2: …read.csv.decimal…");
    column("", "decimal", "$1|€2", "fault: line 3: …read.csv.fields.v.currency…");
    column(r#""decimal": "comma""#, "decimal", "1.5", "v:decimal | reject 2: …read.csv.decimal…");
    check("csv", "", "a;b\n1.234;x\n", "fault: line 2: …read.csv.decimal…");
    check("csv", "", "a\tb\n1.234\t1,5\n", "fault: line 2: field a…read.csv.decimal…");
    for text in ["1,23,4.5", "1234,567.8", "1 23", "--1", "(1", "1.5", "1.23457E+15", "9223372036854775808"] {
        column("", "integer", text, "v:integer | reject 2: field v: …");
    }
    column("", "decimal(20,0)", "1.23457E+15", "… | reject 2: …spreadsheet…");
    column("", "decimal(11,2)", "1.005|1.5", "… | reject 2: …rounded… | 1.50");
}

#[test]
fn integers_are_grouped_by_the_mark_that_another_column_rules_out() {
    let integers = |rows: &str, expected| check("csv", "n:integer", format!("n;amount\n{rows}\n"), expected);
    integers("1,200;1,234.56\n3;0.75", "… | 1200,1234.56 | 3,0.75");
    integers("1.200;1.234,56\n3;0,75", "… | 1200,1234.56 | 3,0.75");
    for rows in ["1,200;7", "1.000;0.75", "1,000;0,75", "1,200;0.75\n1.000;0.75"] {
        integers(rows, "fault: line 2: field n: …read.csv.decimal…");
    }
    check("csv", "n:decimal", "n;amount\n1,200;0.75\n", "fault: line 2: field n: …read.csv.decimal…");
}

#[test]
fn inference_is_cautious() {
    let cases = [
        ("1|-2", "integer"),
        ("1|2.5", "decimal"),
        ("1|9223372036854775808", "decimal"),
        ("1|123456789012345678901234567890123456789", "text"),
        ("1|007", "text"),
        ("1|+15551234567", "text"),
        ("1|12E3", "text"),
        ("1|1.23457E+15", "text"),
        ("$1|€2", "text"),
        ("1,234|x", "text"),
        ("192.168.100.200|10.100.100.200", "text"),
        ("604 555 123|7", "text"),
        ("(1)|2", "text"),
        ("1-|2", "text"),
        ("(1)|2.5", "decimal"),
        ("2.5|1-", "decimal"),
        ("($1)|2", "integer"),
        ("604 555 123|7,5", "decimal"),
        ("1.234.567|7,5", "decimal"),
        ("true|FALSE", "boolean"),
        ("Y|N", "text"),
        ("20270131|20270201", "integer"),
        ("2027-01-31|2027-01-31 10:00", "timestamp"),
        ("2027-01-31T10:00Z|2027-01-31 10:00+01", "timestamptz"),
        ("2027-01-31T10:00Z|2027-01-31 10:00", "text"),
        ("2027-01-31|2027-02-30", "text"),
        ("10:30:00|9:15 PM", "time"),
        ("10:30|11:45", "text"),
        ("1.2.10|1.3.11", "text"),
        ("\"\"|\"\"", "text"),
    ];
    for (values, ty) in cases {
        column("", "", values, &format!("v:{ty} | … | …"));
    }
}

#[test]
fn dates_in_any_spelling_are_the_same() {
    let spellings = [
        "2027/01/31",
        "2027.1.31",
        "31 Jan 2027",
        "31-JAN-2027",
        "31JAN2027",
        "January 31, 2027",
        "Jan. 31st, 2027",
        "Sunday, 31 January 2027",
        "31/01/2027",
        "1/31/2027",
        "31.01.2027",
        "2027-Jan-31",
    ];
    for text in spellings {
        column("", "", text, r#"v:date | "2027-01-31""#);
        column("", "date", &format!("{text} 12:00:00 AM"), r#"v:date | "2027-01-31""#);
        column("", "", &format!("{text} 1:05 pm"), r#"v:timestamp | "2027-01-31T13:05:00""#);
    }
    column("", "date", "20270131", r#"v:date | "2027-01-31""#);
    column(
        "",
        "timestamp",
        "20270131235958|2027-01-31-23.59.58.000000",
        r#"… | "2027-01-31T23:59:58" | "2027-01-31T23:59:58""#,
    );
    column("", "", "01/02/2027|13/02/2027", r#"v:date | "2027-02-01" | "2027-02-13""#);
    column("", "", "01/02/2027|02/13/2027", r#"v:date | "2027-01-02" | "2027-02-13""#);
    for text in ["2027-01-31 00:00:01", "2027-02-30", "Monday, 31 January 2027", "46418", "0000-00-00"] {
        column("", "date", text, "v:date | reject 2: field v: …");
    }
    column("", "timestamp", "2027-01-31 10:00Z|2027-01-31 23:59:60", "… | reject 2: …offset… | reject 3: …");
}

#[test]
fn a_doubtful_date_is_never_guessed() {
    for ty in ["", "date"] {
        column(
            "",
            ty,
            "01/02/2027|03/03/2027",
            r#"fault: line 2: field v: "01/02/2027" is ambiguous…read.csv.date_format…"#,
        );
        column("", ty, "13/02/2027|02/13/2027", "fault: line 3: field v: …line 2…read.csv.date_format…");
        column("", ty, "31/01/27", "fault: line 2: …two digits…%d/%m/%y…");
        column("", ty, "31-JAN-27", "fault: line 2: …two digits…%d-%b-%y…");
    }
}

#[test]
fn a_format_settles_dates() {
    let (for_file, for_field) = (r#""date_format": "%d/%m/%Y""#, r#""fields": {"v": {"format": "%d/%m/%Y"}}"#);
    column(for_file, "", "01/02/2027|2027-01-31", r#"v:date | "2027-02-01" | "2027-01-31""#);
    column(for_file, "", "01/02/2027 10:00", r#"v:timestamp | "2027-02-01T10:00:00""#);
    column(for_file, "", "01/02/2027|01/31/2027", "fault: line 3: …date format…");
    column(for_file, "date", "01/31/2027|01/02/27", "v:date | reject 2: … | reject 3: …");
    column(for_field, "", "01/02/2027|2027-01-31", r#"v:date | "2027-02-01" | reject 3: …"#);
    column(r#""date_format": "%y%m%d""#, "date", "270131|27131", r#"v:date | "2027-01-31" | reject 3: …"#);
    column(r#""date_format": "%y%m%d""#, "date", "691231|700101", r#"v:date | "2069-12-31" | "1970-01-01""#);
    column(for_file, "date", "31/12/1969", r#"v:date | "1969-12-31""#);
    column(r#""date_format": "%Y%j""#, "", "2027032", r#"v:date | "2027-02-01""#);
    column(
        r#""fields": {"v": {"type": "time", "format": "%H%M%S"}}"#,
        "",
        "235959|235960",
        r#"v:time | "23:59:59" | reject 3: …"#,
    );
    column(r#""date_format": "dd/MM/yyyy""#, "", "", "fault: expected a pattern…");
}

#[test]
fn an_instant_needs_an_offset_or_a_zone() {
    column("", "timestamptz", "2027-01-31 10:00", "fault: line 2: …read.csv.zone…");
    let values = "2021-01-31 10:00|2021-01-31 10:00+03|2021-03-28 02:30|2021-10-31 02:30";
    let expected = r#"… | "2021-01-31T09:00:00Z" | "2021-01-31T07:00:00Z" | reject 4: …never… | reject 5: …twice…"#;
    column(r#""zone": "Europe/Zurich""#, "timestamptz", values, expected);
    let hints = Hints { zone: Some("-08:00".into()), ..hints("v:timestamptz") };
    let layout = reader("csv").unwrap().survey(Arc::new(b"v\n2027-01-31 10:00".to_vec()), &hints).unwrap();
    assert_eq!(drain(&*layout, None).0[0].shown, r#""2027-01-31T18:00:00Z""#);
}

#[test]
fn a_column_of_nulls_has_no_type() {
    check("csv", "", "a,b,c,d\n1,,\"\", \n", r#"a:integer b:unknown c:text d:text | 1,null,""," ""#);
    check(r#"csv {"null": ["NA"]}"#, "c:date", "a,b,c\n1,NA,\n", "a:integer b:unknown c:date | 1,null,null");
    check("jsonl", "", r#"{"a": null, "b": "", "c": [null]}"#, r#"a:unknown b:text c:list(unknown) | null,"",[null]"#);
    check(
        r#"fixed {"fields": {"a": {"width": 1}, "b": {"width": 2}}}"#,
        "",
        "1  \n2",
        "a:integer b:unknown | 1,null | 2,null",
    );
}

#[test]
fn every_choice_between_two_readings_is_listed() {
    let cases = [
        ("csv", "a,b,c,d\n1,x,2027-01-31,1/31/2027", "a decimal-point, d month-first"),
        ("csv", "a;b\n1,5;31.01.2027", "a decimal-comma, b day-first"),
        (r#"csv {"date_format": "%-d/%m/%Y"}"#, "a\n1/2/2027", "a day-first"),
        (
            r#"jsonl {"fields": {"a.b": "date"}}"#,
            r#"{"a": {"b": "31/01/2027"}, "c": [1]}"#,
            "a.b day-first, c decimal-point",
        ),
    ];
    for (format, text, expected) in cases {
        let layout = reader(format).unwrap().survey(Arc::new(text.as_bytes().to_vec()), &Hints::default()).unwrap();
        let found: Vec<_> = layout.readings().iter().map(|(field, word)| format!("{field} {word}")).collect();
        assert_eq!(found.join(", "), expected);
    }
}

#[test]
fn a_stray_value_settles_nothing() {
    let (number, date) = (
        "fault: line 2: field a: …too few…read.csv.decimal…",
        "fault: line 2: field a: …too few…read.csv.date_format…",
    );
    let cases = [
        ("a,b", "1.250,x", 500, "\"2,5\",x", number),
        ("a,b", "1.250,x", 1, "\"2,5\",x", number),
        ("a;b", "1.250;x", 500, "2,5;x", number),
        ("a;b", "1,250;x", 500, "2.5;x", number),
        ("a\tb", "1,250\tx", 500, "2,5\tx", number),
        ("a;b", "1.250;x", 3, "2,5;x", r#"1250,"x""#),
        ("a;b", "1.250;0,5", 500, "2,5;1", "1250,0.5"),
        ("a,b", "1.250,x", 500, "2.5,x", r#"1.250,"x""#),
        ("a,b", "01/02/2027,x", 500, "25/12/2026,x", date),
        ("a,b", "01/02/2027,x", 12, "25/12/2026,x", r#""2027-02-01","x""#),
        ("a,b", "01/02/2027,31/01/2027", 500, "25/12/2026,", r#""2027-02-01","2027-01-31""#),
    ];
    for (header, usual, times, stray, expected) in cases {
        let text = format!("{header}\n{}{stray}\n", format!("{usual}\n").repeat(times));
        for columns in ["", if usual.contains('/') { "a:date" } else { "a:decimal" }] {
            let found = read("csv", columns, text.as_bytes());
            assert_like(&found[usize::from(found.len() > 1)..][..1], expected, usual);
        }
    }
    check("csv", "", "a;b\n1.200;0,5\n1.500.000;1\n", "a:integer b:decimal | 1200,0.5 | 1500000,1");
    column("", "integer", "604 555 123|(1)|1-", "v:integer | 604555123 | -1 | -1");
}
