//! Copybook text, and the offsets that it gives.

use dayend_record::FaultKind;
use serde_json::json;

use crate::support::*;

/// Each named elementary item as name@offset+length, then the first record's length.
fn offsets(copybook: &str) -> String {
    let lines = table(copybook).unwrap_or_else(|fault| panic!("{copybook}\n{fault}"));
    let items = lines.iter().filter(|line| line.ty.is_some());
    items.map(|line| format!("{}@{}+{} ", line.name, line.offset, line.length)).collect::<String>()
        + &lines[0].length.to_string()
}

#[test]
fn copybooks_as_people_save_them() {
    let numbered = |code: &str| format!("000100{code:66}MEMBER01\n");
    for copybook in [
        "01 R.\n  05 A PIC X(2).\n  05 B PIC S9(5) COMP-3.\n".into(),
        "\u{feff}       01 r.\r\n           05 a pic x(2).\r\n           05 b picture is s9(5) usage \
         comp-3.\r\n\u{1a}"
            .into(),
        "\t01 R.\r\t\t05 A\tPIC XX.\r\t\t05 B\tPIC S9(5), COMP-3".into(),
        "    05 A PIC XX.\n    05 B PIC S9(5) COMP-3.".into(),
        "* it's a remark\n05 A PIC XX. *> 05 Z PIC X.\n      * another\n05 B PIC S9(5) COMPUTATIONAL-3.".into(),
        [" 01 R.", "* 05 Z PIC X.", "/", " EJECT", "  05 A PIC XX.", "D 05 Y PIC X.", "  05 B PIC S9(5) COMP-3."]
            .map(numbered)
            .concat(),
        [" 01 R.", "  05 A PIC XX. 88 V VALUE 'A. B", "-  'C' 'D' THRU 'E'.", "  05 B PIC S9(5) COM", "-  P-3."]
            .map(numbered)
            .concat(),
        format!("       05 A PIC XX.\n       05 B PIC S9(5){:60}COMP-3.\n       88 NONE VALUE 0.", ""),
        format!("000100 05 A PIC X(2){:60}.\n000200 05 B PIC S9(5) COMP-3.", ""),
        "01 R. 05 A PIC XX. 05 B PIC S9(5) COMP-3. 66 C RENAMES A THRU B.".into(),
        "01 R. COPY Part. 05 B PIC S9(5) COMP-3.\n--- part.cpy\n000100     05 A PIC XX.".into(),
        "01 R. COPY 'p.txt' REPLACING ==:N:== BY ==2== ==:T:== BY ==== Z BY B.\n--- p.txt\n05 :T:A PIC X(:N:). 05 Z \
         PIC S9(5) COMP-3."
            .into(),
        "01 R. COPY P OF LIB REPLACING LEADING ==X-== BY ====.\n--- lib/P.CBL\n05 X-A PIC XX. COPY Q.\n--- lib/Q\n05 \
         X-B PIC S9(5) COMP-3."
            .into(),
    ] {
        assert_eq!(offsets(&copybook), "a@0+2 b@2+3 5", "{copybook}");
    }
}

#[test]
fn offsets_follow_ibm() {
    for (copybook, expected) in [
        ("01 R. 05 A PIC X. 05 T OCCURS 2. 10 B PIC 9(9) COMP SYNC. 05 C PIC X.", "a@0+1 b@4+4 c@12+1 13"),
        ("01 R COMP-3. 05 A PIC 9(4). 05 G. 10 B PIC 9.", "a@0+3 b@3+1 4"),
        ("01 R SIGN LEADING SEPARATE. 05 A PIC S9. 05 B PIC 9.", "a@0+2 b@2+1 3"),
        ("01 R. 05 A PIC X. 05 B PIC 9(18) COMP SYNC. 05 C COMP-2 SYNC.", "a@0+1 b@4+8 c@16+8 24"),
        (
            "01 R. 05 A PIC X. 05 T OCCURS 2. 10 B PIC X. 10 C PIC 9(9) COMP SYNC. 10 D PIC X. 05 E PIC X.",
            "a@0+1 b@1+1 c@4+4 d@8+1 e@17+1 18",
        ),
        (
            "01 R. 05 A PIC X. 05 B REDEFINES A PIC XXX. 05 C REDEFINES B PIC XX. 05 D PIC X.",
            "a@0+1 b@0+3 c@0+2 d@3+1 4",
        ),
        ("01 R. 05 T OCCURS 2 ASCENDING KEY IS A INDEXED BY I J. 10 A PIC X OCCURS 3. 05 B POINTER.", "a@0+1 b@6+4 10"),
        ("01 R. 05 A PIC X. 05 FILLER. 10 A PIC X. 05 A-2 PIC X. 05 PIC X.", "a@0+1 a_3@1+1 a_2@2+1 4"),
        ("01 R. COPY P REPLACING ==:T:== BY ==IN==.\n--- P.cpy\n05 :T:-A PIC X.", "in_a@0+1 1"),
        (
            "01 R. 05 A PIC +9.9(3)E+99. 05 B PIC XXBXX. 05 C PIC 99. 88 D VALUES 1, 2 THRU 5,7.",
            "a@0+10 b@10+5 c@15+2 17",
        ),
    ] {
        assert_eq!(offsets(copybook), expected, "{copybook}");
    }
}

#[test]
fn mistakes_are_reported_at_their_line() {
    let doubling: String = (0..20).map(|depth| format!("\n--- M{depth}\nCOPY M{0}. COPY M{0}.", depth + 1)).collect();
    for (copybook, expected) in [
        ("", "a.cpy:1: the copybook describes no data"),
        ("01 R.\n05 A PIC X\n05 B PIC X.", "a.cpy:3: expected a clause"),
        ("01 R.\n05 A PIC X.\n88 V VALUE 'A'\n05 B PIC X.", "a.cpy:4: expected a full stop"),
        ("       01 R.\n           05 A PIC X.\n           05 B PIC 9 COMP-9.", "a.cpy:3: expected a clause"),
        ("01 R.\n05 A PIC G(2).", "a.cpy:2: a: PIC G(2): the symbol G"),
        ("01 R.\n05 A PIC X DYNAMIC LENGTH.", "a.cpy:2: DYNAMIC is not supported"),
        ("01 R.\n05 A PIC 9 NATIONAL.", "only PIC N"),
        ("01 R.\n05 A PIC X COMP-3.", "this usage needs a picture"),
        ("01 R.\n05 A PIC 9V9V9.", "V once"),
        ("01 R.\n05 A.", "a.cpy:2: a: it has neither"),
        ("01 R.\n05 A PIC X.\n10 B PIC X.", "a.cpy:2: a: it has a picture and also items"),
        ("01 R. 05 A PIC X. 05 B PIC X.\n05 C REDEFINES A PIC X.", "a.cpy:2: REDEFINES a"),
        ("01 R.\n05 A PIC X VALUE 'B.", "a.cpy:2: a literal has no closing quote"),
        ("01 R.\n05 A PIC X OCCURS 3 DEPENDING ON N.", "a.cpy:2: a: it depends on n, which is not before it"),
        ("01 R. 05 N PIC 9. 05 A PIC X OCCURS 3 DEPENDING N.\n05 B PIC 9 COMP SYNC.", "a.cpy:2: b: SYNC after"),
        ("01 A PIC X.\n01 B PIC X.", "a.cpy:2: the copybook has 2 records: a, b"),
        ("01 R.\nCOPY P.", "a.cpy:2: cannot find the member P"),
        ("COPY P.\n--- P.cpy\n\nCOPY P.", "P.cpy:2: the member P copies itself"),
        (&format!("       05 A PIC 9(5){:60}COMP-3", ""), "set read.copybook.source_format"),
        (&format!("COPY M0.{doubling}"), "more than 16 deep"),
        ("05 A PIC X(8388609).", "from 1 to 8388608"),
        (&format!("05 A PIC X(8000000).{}", " 05 B REDEFINES A PIC X.".repeat(9)), "more than 64 MiB"),
        (&"01 A PIC X.\n".repeat(2001), "a.cpy:2001: more than 2000 records"),
        (&"(".repeat(100_001), "more than 100000 columns"),
        ("05 A PIC 9(39).", "from 1 to 38 digits"),
        ("05 A OCCURS 4000000000. 10 B PIC X OCCURS 400000.", "longer than 8 MiB"),
        ("05 A OCCURS 2000. 10 B PIC X OCCURS 2000.", "more than 1000000 values"),
    ] {
        let result = schema_of(copybook, &json!({}));
        assert_fails(result.clone(), expected);
        let fault = result.unwrap_err();
        assert_eq!((fault.kind, fault.keys, fault.hint.is_some()), (FaultKind::Definition, vec!["path".into()], true));
    }
}
