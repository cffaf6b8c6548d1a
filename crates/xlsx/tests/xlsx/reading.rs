//! Workbooks from openpyxl and XlsxWriter, as they are and with other cells or damage.

use std::io::{Cursor, Write};

use dayend_port::Hints;
use dayend_record::FaultKind;
use zip::CompressionMethod::{self, Deflated, Stored};
use zip::write::SimpleFileOptions;

use crate::{parts, read, show, survey};

const SHEET: &str = "xl/worksheets/sheet1.xml";

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/xlsx/fixtures/{name}.xlsx", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn pack(parts: &[(String, Vec<u8>)], method: CompressionMethod) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in parts {
        archive.start_file(name, SimpleFileOptions::default().compression_method(method)).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn with_rows(rows: &str, method: CompressionMethod) -> Vec<u8> {
    let mut parts = parts(&fixture("claims_1900"));
    for (name, bytes) in parts.iter_mut().filter(|(name, _)| name.starts_with("xl/worksheets/")) {
        *bytes =
            format!("<worksheet><sheetData>{}</sheetData></worksheet>", if name == SHEET { rows } else { "" }).into();
    }
    pack(&parts, method)
}

/// A column named `v`. A cell that begins with `'` is text, and one that begins with `@` is formatted as a date.
fn column(cells: &str) -> Vec<u8> {
    let row = |cell: &str| match cell.split_at(1) {
        ("'", text) => format!("<row><c t=\"inlineStr\"><is><t>{text}</t></is></c></row>"),
        ("@", serial) => format!("<row><c s=\"1\"><v>{serial}</v></c></row>"),
        _ => format!("<row><c><v>{cell}</v></c></row>"),
    };
    with_rows(&["'v"].into_iter().chain(cells.split(' ')).map(row).collect::<String>(), Stored)
}

#[test]
fn a_table_is_found_under_its_title_in_every_date_system() {
    for name in ["claims_1900", "claims_1904", "claims_iso"] {
        let expected = "Claim ID integer|Amount decimal|Filed date|At time|Seen timestamp|Open boolean|Code text\n\
                        1|0.3|2027-01-31|09:30:00|2027-01-31T23:59:59|true|007\n\
                        2|1234.5|1904-01-02|00:00:00|2027-02-01T00:00:00|false|42";
        assert_eq!(show(&fixture(name), "{}"), expected, "{name}");
        let layout = survey(&fixture(name), "{}", &Hints::default()).unwrap();
        assert_eq!(layout.surround().0, b"Claim ID,Amount,Filed,At,Seen,Open,Code\n");
        assert_eq!(layout.stated_records(), Some(2));
    }
}

#[test]
fn cells_become_values_or_say_why_not() {
    let typed = |ty: &str| format!(r#"{{"fields": {{"v": {ty}}}}}"#);
    let none = || "{}".to_string();
    for (cells, options, expected) in [
        ("0.30000000000000004 2.9999999999999996 1E-3 -0", none(), "v decimal\n0.3\n3\n0.001\n0"),
        ("1234567890123456 1E+17", none(), "v integer\n1234567890123456\n100000000000000000"),
        ("1.5E+20 1E-7 7", typed(r#""text""#), "v text\n150000000000000000000\n0.0000001\n7"),
        ("1E+300 0.30000000000000004", typed(r#""float""#), "v float\n1e300\n0.3"),
        ("1.005", typed(r#""decimal(5,2)""#), "would be rounded"),
        ("1.234 '1.234,5", none(), "v decimal\n1.234\n1234.5"),
        ("1 '1,234", none(), "set `read.xlsx.decimal`"),
        ("'1 '2", none(), "v integer\n1\n2"),
        ("'1,5", r#"{"decimal": "comma"}"#.into(), "v decimal\n1.5"),
        ("1 '007", none(), "v text\n1\n007"),
        ("1 -1 'NA", r#"{"null": ["-1", "NA"]}"#.into(), "v integer\n1\nnull\nnull"),
        ("@1 @59 @61 @2958465", none(), "v date\n1900-01-01\n1900-02-28\n1900-03-01\n9999-12-31"),
        ("@60", none(), "no date has this number"),
        ("@-1", none(), "no date has this number"),
        ("@1E+300", none(), "no date has this number"),
        ("@46418.99999999999", none(), "v date\n2027-02-01"),
        ("@46418 '30/01/2027", none(), "v date\n2027-01-31\n2027-01-30"),
        ("@46418 '01/02/2027", none(), "set `read.xlsx.date_format`"),
        ("@46418.5", typed(r#""date""#), "cannot hold exactly"),
        ("@46418", typed(r#""integer""#), "expected integer, found 2027-01-31"),
        ("46418", typed(r#""date""#), "not formatted as a date"),
        ("20270130 @46418", typed(r#"{"type": "date", "format": "%Y%m%d"}"#), "v date\n2027-01-30\n2027-01-31"),
        ("@46418.5", typed(r#""timestamptz""#), "set `read.xlsx.zone`"),
        (
            "@46418.5",
            typed(r#"{"type": "timestamptz", "zone": "+01:00", "format": "%d.%m.%Y %H"}"#),
            "2027-01-31T11:00:00Z",
        ),
        ("1", r#"{"header": false}"#.into(), "column_1 text\nv\n1"),
        ("'w 1", r#"{"skip": 1}"#.into(), "w integer\n1"),
    ] {
        let shown = show(&column(cells), &options);
        assert!(if expected.contains('\n') { shown == expected } else { shown.contains(expected) }, "{cells}: {shown}");
    }
}

#[test]
fn bad_rows_are_rejects_with_their_row_and_a_csv_line() {
    let shown = show(&fixture("misfits"), r#"{"fields": {"amount": "integer"}}"#);
    for expected in [
        "row 2: 1,#DIV/0!\nfield amount: expected integer, found \"#DIV/0!\", which is a spreadsheet's error",
        "row 3: 2,#FORMULA\nfield amount: expected integer, found \"#FORMULA\", which stands for a formula \
         with no saved",
        "row 4: 3,5,note\nfound \"note\" in column C, which has no name",
        "row 5: id,amount\nexpected a record, found the header again",
        "row 6: 4,12345678901234570000\nfield amount: expected integer, found 12345678901234570000, which a \
         spreadsheet",
    ] {
        assert!(shown.contains(expected), "{expected}\n{shown}");
    }
    assert!(show(&fixture("misfits"), r##"{"null": ["#DIV/0!"]}"##).contains("\n1|null\n"));
}

#[test]
fn the_sheet_is_the_only_one_with_data_or_the_named_one() {
    for (options, expected) in [
        (
            "{}",
            "the workbook has 2 sheets with data: \"Totals\", \"Lists\" (hidden)\n  hint: set `read.xlsx.sheet` to \
             the one to read",
        ),
        (r#"{"sheet": "totals"}"#, "sum decimal|blank unknown|took text\n3.3|null|36:00:00"),
        (
            r#"{"sheet": "Total"}"#,
            "the workbook has no sheet \"Total\", which `read.xlsx.sheet` names\n  hint: did you mean `Totals`?",
        ),
    ] {
        assert_eq!(show(&fixture("two_sheets"), options), expected);
    }
    assert_eq!(show(&with_rows("", Stored), "{}"), "");
}

#[test]
fn what_cannot_be_read_is_a_clear_fault() {
    let mut bent = column("123456");
    let at = bent.windows(6).position(|bytes| bytes == b"123456").unwrap();
    bent[at] = b'9';
    for (file, expected) in [
        (Vec::new(), "found an empty file"),
        (b"id,name\n".to_vec(), "found another kind of file"),
        (b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1".to_vec(), "an .xls workbook or one that has a password"),
        (pack(&[("a.csv".into(), Vec::new())], Stored), "a zip archive of something else"),
        (fixture("claims_1900")[..3000].to_vec(), "damaged or cut short"),
        (bent, "checksum"),
        (with_rows("<row><c r=\"A2\"><v>1</v></c><c r=\"A1\"><v>1</v></c></row>", Stored), "cell A1 is out of order"),
        (with_rows("<row><c r=\"A1048577\"><v>1</v></c></row>", Stored), "damaged"),
        (with_rows(&" ".repeat(17 << 20), Deflated), "its limit is 16777216"),
        (with_rows(&" ".repeat(9 << 20), Stored), "a text of more than 8388608 bytes"),
    ] {
        let shown = show(&file, "{}");
        assert!(shown.contains(expected), "{expected}: {shown}");
    }
}

#[test]
fn a_mutated_workbook_gives_records_or_a_fault() {
    let (mut random, mut outcomes) = (fastrand::Rng::with_seed(2), [0, 0]);
    let whole = [fixture("claims_1904"), fixture("two_sheets")].map(|file| parts(&file));
    let words = ["9999999999", "-", "E+308", "<", "\"", "ZZZZZZZZ", "é", "[[[[", "NaN", "&#0;"];
    for case in 0..1200 {
        let mut parts = whole[case % 2].clone();
        parts.retain(|(name, _)| !name.contains("theme"));
        let mut read_parts: Vec<_> = parts.iter_mut().filter(|(name, _)| name.starts_with("xl/")).collect();
        let bytes = &mut read_parts.swap_remove(random.usize(..read_parts.len())).1;
        let at = random.usize(..bytes.len());
        bytes.splice(at..at + random.usize(..2), words[random.usize(..words.len())].bytes());
        let mut file = pack(&parts, Stored);
        if case % 3 == 0 {
            let at = random.usize(file.len() - 700..file.len());
            file[at] = random.u8(..);
        }
        let options = if case % 2 == 0 { "{}" } else { r#"{"sheet": "Totals"}"# };
        let outcome = survey(&file, options, &Hints::default()).and_then(|layout| read(&*layout, None, usize::MAX));
        outcomes[usize::from(outcome.inspect_err(|fault| assert_eq!(fault.kind, FaultKind::Failed)).is_ok())] += 1;
    }
    assert!(outcomes.iter().all(|count| *count > 100), "{outcomes:?}");
}

#[test]
fn units_and_totals_are_not_loaded_unasked() {
    let cell = |text: &str| match text.parse::<u8>() {
        Ok(number) => format!("<c><v>{number}</v></c>"),
        Err(_) => format!("<c t=\"inlineStr\"><is><t>{text}</t></is></c>"),
    };
    let row = |cells: &str| format!("<row>{}</row>", cells.split(',').map(cell).collect::<String>());
    let sheet = |rows: &str| with_rows(&rows.split(' ').map(row).collect::<String>(), Stored);
    let (clean, both) = ("id integer|n integer\n1|5\n2|6", sheet("id,n ,kg 1,5 2,6 Total,11"));
    assert_eq!(show(&both, r#"{"extra_rows": "skip"}"#), clean);
    assert_eq!(show(&both, r#"{"extra_rows": "keep"}"#), "id text|n text\nnull|kg\n1|5\n2|6\nTotal|11");
    assert!(show(&both, "{}").starts_with("row 2: cannot tell whether \"kg\" is a row of units"));
    assert!(!show(&sheet("id,n Total,0"), r#"{"extra_rows": "skip"}"#).contains("Total"));
    let totalled = show(&sheet("id,n 1,5 2,6 Total,11"), "{}");
    assert!(totalled.starts_with(&format!("{clean}\nrow 4: Total,11\nexpected a record, found a row of totals")));
}
