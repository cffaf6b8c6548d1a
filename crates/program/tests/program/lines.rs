use dayend_record::{Field, Type};

use crate::{Trial, editing, pass, schema, script};

#[test]
fn every_type_comes_back_as_it_went() {
    let input = schema(
        "t text; i integer; d decimal(38,2); f float; b boolean; on date; at timestamptz; raw bytes; doc json; l \
         list(decimal)",
    );
    let row = "é \"\n\\|-9223372036854775808|123456789012345678901234567890123456.10|1e300|true|9999-12-31|\
               2027-01-31 23:59:59.5Z|\\x00ff|{\"a\": 1.10}|[1.10,null]";
    let expected = r#"{"t":"é \"\n\\","i":-9223372036854775808,"d":123456789012345678901234567890123456.10,"f":1e300,"b":true,"on":"9999-12-31","at":"2027-01-31T23:59:59.5Z","raw":"\\x00ff","doc":{"a": 1.10},"l":[1.10,null]}"#;
    assert_eq!(pass(&script("cat", ""), "", input, &[row, "filtered"]).unwrap(), [expected, "filtered"]);
}

#[test]
fn random_numbers_come_back_exactly() {
    let mut random = fastrand::Rng::with_seed(4);
    let mut numbers =
        || (random.i64(..), format!("{}.{:09}", random.i64(..), random.u32(..1_000_000_000)), random.f64() + 1.0);
    let (rows, expected): (Vec<_>, Vec<_>) = (0..2000)
        .map(|_| numbers())
        .map(|(i, d, f)| (format!("{i}|{d}|{f}"), format!(r#"{{"i":{i},"d":{d},"f":{f}}}"#)))
        .unzip();
    assert_eq!(pass(&script("cat", ""), "", schema("i integer; d decimal(30,9); f float"), &rows).unwrap(), expected);
}

#[test]
fn an_answer_changes_drops_or_rejects_its_record() {
    for (answer, expected) in [
        ("", r#"{"id":9007199254740993,"amount":1.50,"code":7,"score":null}"#),
        (r#","amount":2.1,"code":"8","score":3"#, r#"{"id":9007199254740993,"amount":2.10,"code":8,"score":3}"#),
        (r#","id":null,"_drop":false,"_reject":null"#, r#"{"id":null,"amount":1.50,"code":7,"score":null}"#),
        (r#","_drop":true,"score":"junk""#, "filtered"),
        (r#","_reject":"no SESAME","_drop":true"#, "rejected: no ***"),
        (r#","_reject":true"#, "rejected: rejected by the program"),
        (
            r#","amount":0.30000000000000004"#,
            "rejected: field amount: expected decimal(5,2), found 0.30000000000000004",
        ),
        (r#","score":1.5"#, "rejected: field score: expected integer, found 1.5"),
        (r#","score":[1]"#, "rejected: field score: expected integer, found \"[1]\""),
        (r#","id":9007199254740992"#, "rejected: field id: 9007199254740993 came back as 9007199254740992"),
    ] {
        let options = script(&editing(&format!("s/,.*/{answer}}}/")), "fields: {score: integer, code: integer}");
        let input = schema("id integer; amount decimal(5,2); code text");
        let found = pass(&options, "", input, &["9007199254740993|1.50|7"]).unwrap();
        assert!(found[0].starts_with(expected), "{answer}: {found:?}");
    }
}

#[test]
fn a_decimal_is_sent_as_a_string() {
    let options = script(&editing(r#"s/"d":\("1.10"\)/"seen":\1/"#), "fields: {seen: text}");
    assert_eq!(pass(&options, "", schema("d decimal"), &["1.10"]).unwrap(), [r#"{"d":1.10,"seen":"1.10"}"#]);
}

#[test]
fn a_group_keeps_what_the_answer_leaves_out() {
    let input = || [Field::new("home", Type::Group(schema("city text; zip integer")))].into_iter().collect();
    let edited = |edit: &str| pass(&script(&editing(edit), ""), "", input(), &["Hope|1"]);
    assert_eq!(edited(r#"s/"city.*1/"zip":2/"#).unwrap(), [r#"{"home":{"city":"Hope","zip":2}}"#]);
    assert!(edited("s/zip/zap/").unwrap_err().message.contains("unknown key `zap` in `home`"));
}

#[test]
fn batches_far_larger_than_a_pipe_pass_through_one_child() {
    let folder = tempfile::tempdir().unwrap();
    let options = script("echo >> starts; head -c 300000 /dev/zero >&2; exec cat", "");
    let mut trial = Trial::start(&options, schema("t text"), folder.path()).unwrap();
    for (count, length) in [(5000, 200), (0, 0), (2, 1 << 20)] {
        let text = "x".repeat(length);
        assert_eq!(trial.apply(&vec![&text; count]).unwrap(), vec![format!(r#"{{"t":"{text}"}}"#); count]);
    }
    trial.running.finish().unwrap();
    assert_eq!(std::fs::read_to_string(folder.path().join("starts")).unwrap(), "\n");
}
