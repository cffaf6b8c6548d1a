//! Framing, tables, views and record types.

use serde_json::{Value as Json, json};

use crate::support::*;

const PAIR: &str = "01 R. 05 A PIC XX. 05 N PIC 9. 05 FILLER PIC X.";
const TABLE: &str = "01 R. 05 N PIC 9. 05 T PIC X OCCURS 1 TO 3 DEPENDING ON N. 05 Z PIC X.";
const VIEWS: &str = "01 R. 05 KIND PIC X. 05 BODY. 10 RAW PIC XX. 10 CLAIM-HDR REDEFINES RAW. 15 DAY PIC 99.
    10 CLAIM-DETAIL REDEFINES RAW. 15 CODE PIC X.";
const LEVELS: &str = "01 HEADER-REC. 05 H-KIND PIC 9. 05 DAY PIC 99. 01 DETAIL-REC. 05 D-KIND PIC 9. 05 CODE PIC X.
    01 TRAILER-REC. 05 T-KIND PIC 9. 05 TOTAL PIC 999.";

fn cases() -> Vec<(&'static str, Json, &'static str, &'static str)> {
    let lines = json!({"framing": "lines", "encoding": "ascii"});
    let by_position = json!({"first": "header", "other": "detail", "last": "trailer"});
    vec![
        (PAIR, json!({}), "", ""),
        (PAIR, json!({}), r#""AB1 CD2 " 1A"#, "{a:AB,n:1} {a:CD,n:2}"),
        (PAIR, json!({"record_length": 5, "skip_start": 1, "skip_end": 2}), r#"00 "AB1  " 0000"#, "{a:AB,n:1}"),
        (
            PAIR,
            json!({"framing": "rdw"}),
            r#"00080000 "AB1 " 00070000 "CD2" 00060000 "EF" 00090000 "GH3 X""#,
            "{a:AB,n:1} {a:CD,n:2} {a:EF,n:null}!n {a:GH,n:3}!record",
        ),
        (
            PAIR,
            json!({"framing": "bdw"}),
            r#"00100000 00070000 "AB1" 00050100 "C" 80000009 00050300 "D" 00090000 00050200 "2""#,
            "{a:AB,n:1} {a:CD,n:2}",
        ),
        (PAIR, lines.clone(), "EFBBBF 'AB1' 0D0A 0A 'CD2    ' 0D 'EF3' 1A", "{a:AB,n:1} {a:CD,n:2} {a:EF,n:3}"),
        (PAIR, lines.clone(), "'AB1' 0A 'C' 0A 'EF3 X' 0A 1A", "{a:AB,n:1} {a:C,n:null}!n {a:EF,n:3}!record"),
        (PAIR, json!({"framing": "lines"}), r#""AB1" 15 "CD2" 0D25"#, "{a:AB,n:1} {a:CD,n:2}"),
        (
            "05 L PIC 9. 05 A PIC X. 05 FILLER PIC X.",
            json!({"framing": "length_field", "length_field": {"field": "L", "add": 1}}),
            r#""1A2B ""#,
            "{l:1,a:A} {l:2,a:B}",
        ),
        (
            TABLE,
            json!({}),
            r#""1AZ  3ABCZ4ABCZ0Z   ""#,
            "{n:1,t:[A],z:Z} {n:3,t:[A,B,C],z:Z} {n:4,t:null,z:null}!n {n:0,t:null,z:null}!n",
        ),
        (TABLE, json!({"odo": "max"}), r#""1A  Z""#, "{n:1,t:[A],z:Z}"),
        (TABLE, json!({"framing": "none"}), r#""1AZ2ABZ""#, "{n:1,t:[A],z:Z} {n:2,t:[A,B],z:Z}"),
        (
            TABLE,
            json!({"framing": "rdw"}),
            r#"00070000 "1AZ" 00080000 "1ABZ""#,
            "{n:1,t:[A],z:Z} {n:1,t:[A],z:B}!record",
        ),
        ("05 T PIC XX. 05 P REDEFINES T PIC 999 COMP-3.", json!({}), r#""AB" 001F"#, "{t:AB,p:null} {t:null,p:1}"),
        (
            "05 Z PIC 99. 05 P REDEFINES Z PIC 999 COMP-3.",
            json!({}),
            r#"123F "12" "AX""#,
            "{z:null,p:123} {z:12,p:null} {z:null,p:null}!z",
        ),
        (VIEWS, json!({"record": "detail"}), r#""DA ""#, "{kind:D,body:{code:A}}"),
        (
            VIEWS,
            json!({"record_types": {"field": "KIND", "values": {"H": "header", "D": "detail", "x'C5'": "detail"}}}),
            r#""H31DA EB X  HAB""#,
            "{kind:H,header:{day:31},detail:null} {kind:D,header:null,detail:{code:A}} \
             {kind:E,header:null,detail:{code:B}} \
             {kind:X,header:null,detail:null}!kind {kind:H,header:{day:null},detail:null}!day",
        ),
        (LEVELS, json!({"record": "detail"}), r#""2A""#, "{d_kind:2,code:A}"),
        (
            LEVELS,
            json!({"record_types": {"field": "kind", "values": {"01": "header"}, "other": "detail"}}),
            r#""1317A ""#,
            "{header:{h_kind:1,day:31},detail:null} {header:null,detail:{d_kind:7,code:A}}",
        ),
        (
            LEVELS,
            json!({"framing": "none", "record_types": by_position}),
            r#""1312A3001""#,
            "{header:{h_kind:1,day:31},detail:null,trailer:null} {header:null,detail:{d_kind:2,code:A},trailer:null} \
             {header:null,detail:null,trailer:{t_kind:3,total:1}}",
        ),
        (
            LEVELS,
            json!({"framing": "lines", "record_types": {"other": "detail", "last": "trailer"}}),
            r#""2A" 15 "3001" 15 15"#,
            "{detail:{d_kind:2,code:A},trailer:null} {detail:null,trailer:{t_kind:3,total:1}}",
        ),
    ]
}

#[test]
fn files_give_their_records() {
    for (copybook, given, spelled, expected) in cases() {
        let rows = read(copybook, &given, &bytes(spelled)).unwrap_or_else(|fault| panic!("{given} {spelled}: {fault}"));
        assert_eq!(brief(&rows), expected, "{given} {spelled}");
    }
}

#[test]
fn raw_bytes_read_again_in_any_order() {
    for (copybook, given, spelled, _) in cases().into_iter().filter(|case| case.1["record_types"]["last"].is_null()) {
        let layout = survey(copybook, &given, &bytes(spelled)).unwrap();
        let mut rows = rows_from(&*layout, None).unwrap();
        rows.reverse();
        let (before, after) = layout.surround();
        let again: Vec<u8> =
            before.into_iter().chain(rows.iter().flat_map(|row| row.raw.clone())).chain(after).collect();
        assert_eq!(brief(&read(copybook, &given, &again).unwrap()), brief(&rows), "{given}");
    }
}

#[test]
fn broken_framing_is_a_fault() {
    for (copybook, framing, spelled, expected) in [
        (PAIR, "fixed", r#""AB1 CD2 E""#, "2 records and 1 bytes over"),
        (
            PAIR,
            "bdw",
            "F0F1F0F4",
            "expected a block descriptor word (BDW), found hex F0F1F0F4 (\"0104\"), which is text",
        ),
        (PAIR, "rdw", r#"00080000 "AB1 " 00030000"#, "record 2 (offset 8): expected a record descriptor word"),
        (PAIR, "rdw", r#"00080000 "AB1 " 00080000 "A""#, "expected 8 bytes, but the file ends after 5"),
        (PAIR, "bdw", r#"000A0000 00080000 "AB1 ""#, "left in its block"),
        (PAIR, "bdw", r#"00090000 00050100 "A""#, "the file ends"),
        (PAIR, "bdw", r#"00090000 00050200 "A""#, "expected the start of a record"),
        (TABLE, "none", r#""1AZ9ABZ""#, "cannot tell the record's length"),
    ] {
        assert_fails(read(copybook, &json!({"framing": framing}), &bytes(spelled)), expected);
    }
}

#[test]
fn options_that_cannot_work_name_their_key() {
    for (copybook, given, key) in [
        (PAIR, json!({"record_length": 3}), "record_length"),
        (PAIR, json!({"rdw": {"endian": "little"}}), "rdw"),
        (PAIR, json!({"framing": "length_field"}), "framing"),
        (PAIR, json!({"framing": "length_field", "length_field": {"field": "a"}}), "length_field.field"),
        (LEVELS, json!({"record": "rec"}), "record"),
        (LEVELS, json!({"record_types": {"first": "header"}}), "record_types"),
        (LEVELS, json!({"record_types": {"field": "knid", "values": {"1": "header"}}}), "record_types.field"),
        (LEVELS, json!({"record_types": {"field": "kind", "values": {"H": "header"}}}), "record_types.values.H"),
        (LEVELS, json!({"record_types": {"field": "kind", "values": {"1": "heder"}}}), "record_types.values.1"),
    ] {
        assert_eq!(schema_of(copybook, &given).unwrap_err().keys.join("."), key, "{given}");
    }
}

#[test]
fn skipping_far_into_fixed_records_stops_at_the_next_one() {
    let data = [bytes(r#""AB1 ""#).repeat(100_000), vec![0x1A]].concat();
    let layout = survey(PAIR, &json!({}), &data).unwrap();
    let mut source = layout.open(None).unwrap();
    for (until, records) in
        [(0, 0), (1, 1), (200_001, 50_001), (200_004, 50_001), (200_005, 50_002), (u64::MAX, 100_000)]
    {
        source.skip(until).unwrap();
        assert_eq!((source.position().offset, source.position().records), (4 * records, records));
    }
}

#[test]
fn corrections_have_no_first_or_last_record() {
    let given = json!({"record_types": {"first": "header", "other": "detail", "last": "trailer"}, "framing": "none"});
    let options = dayend_copybook::ReadOptions { corrections: true, ..crate::support::options(&given) };
    let reader = dayend_copybook::reader(&options, &mut crate::support::files(LEVELS)).unwrap();
    let layout = reader.survey(std::sync::Arc::new(bytes(r#""2A2B""#)), &Default::default()).unwrap();
    assert_eq!(
        brief(&rows_from(&*layout, None).unwrap()),
        "{header:null,detail:{d_kind:2,code:A},trailer:null} {header:null,detail:{d_kind:2,code:B},trailer:null}"
    );
}
