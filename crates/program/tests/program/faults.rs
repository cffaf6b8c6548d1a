use dayend_record::FaultKind;

use crate::{Trial, editing, pass, schema, script};

const ONE: &str = r#"read -r a; echo "$a""#;

#[test]
fn a_child_that_misbehaves_fails_the_batch() {
    for (text, expected) in [
        (
            format!("{ONE}; echo bad SESAME >&2; exit 3"),
            "exited with code 3 before it answered record 2\n  its last lines on standard error:\n    bad ***",
        ),
        (format!("{ONE}; sleep 600 & kill -9 $$"), "killed by signal 9 before it answered record 2"),
        ("true".into(), "exited with code 0 before it answered record 1"),
        ("printf '{\"_seq\"'".into(), "only 7 bytes of one"),
        ("echo Starting SESAME; cat".into(), "expected a JSON object on one line, found \"Starting ***\""),
        ("echo '{\"level\":1}'; cat".into(), "expected an answer with its record's `_seq`"),
        (editing("s/}/,\"n\":NaN}/"), "expected valid JSON"),
        ("read -r a; cat".into(), "sequence number 1, found 2: it skipped a record"),
        (r#"read -r a; read -r b; echo "$b"; echo "$a"; cat"#.into(), "changed their order"),
        (format!("{ONE}; echo \"$a\"; cat"), "sequence number 2, found 1: it repeated"),
        ("cat; echo Done".into(), "it wrote more than its answers: \"Done\""),
        (
            "cat; echo no commit >&2; exit 5".into(),
            "exited with code 5 after its last record\n  its last lines on standard error:\n    no commit",
        ),
        (editing("s/}/,\"score\":1}/"), "unknown key `score`\n  hint: declare it"),
        (editing("s/}/,\"_drop\":1}/"), "`_drop` to be true or false"),
    ] {
        let fault = pass(&script(&text, ""), "", schema("n integer"), &["1", "2", "3"]).unwrap_err();
        assert!(fault.kind == FaultKind::Failed && fault.to_string().contains(expected), "{text}: {fault}");
    }
}

#[test]
fn a_silent_child_runs_out_of_time() {
    for (text, rows, expected) in [
        ("tr a a", &["1"][..], "no answer to record 1 came in 200ms\n  hint: flush"),
        ("while :; do printf .; echo busy >&2; sleep 0.01; done", &["1"], "no answer to record 1"),
        ("sleep 600", &[], "still running 200ms after its input ended"),
    ] {
        let fault = pass(&script(text, "timeout: 200ms"), "", schema("n integer"), rows).unwrap_err();
        assert!(fault.to_string().contains(expected), "{text}: {fault}");
    }
}

#[test]
fn a_stop_ends_the_wait_and_the_program_stays_failed() {
    let folder = tempfile::tempdir().unwrap();
    let options = script("read -r a; echo stop me >&2; sleep 600", "");
    let mut trial = Trial::start(&options, schema("n integer"), folder.path()).unwrap();
    assert_eq!(trial.apply(&["1"]).unwrap_err().kind, FaultKind::Stopped);
    assert!(trial.stop.is_requested() && trial.running.finish().is_err());
}

#[test]
#[cfg(target_os = "linux")]
fn dropping_a_program_ends_its_tree() {
    let folder = tempfile::tempdir().unwrap();
    let mut trial = Trial::start(&script("setsid sleep 600 & cat", ""), schema("n integer"), folder.path()).unwrap();
    trial.apply(&["1"]).unwrap();
    drop(trial);
    assert_eq!(dayend_command::end_tree(&folder.path().display().to_string()), Ok(0));
}

#[test]
fn mistakes_in_the_options_are_found_before_it_starts() {
    let copybook = "       01 R. 05 A PIC 9.";
    for (more, input, keys, expected) in [
        ("timeout: 0", "a integer", &["timeout"][..], "more than 0"),
        ("", "_seq integer", &[], "another name"),
        ("fields: {b: text}\ncopybook: {path: link.cpy}", "a integer", &["fields", "b"], "no item for the field `b`"),
        ("copybook: {path: link.cpy}", "a time", &["copybook"], "cannot go into a"),
        ("copybook: {path: link.cpy, encoding: klingon}", "a integer", &["copybook", "encoding"], "klingon"),
    ] {
        let fault = pass(&script("cat", more), copybook, schema(input), &["~"]).unwrap_err();
        assert!(fault.kind == FaultKind::Definition && fault.to_string().contains(expected), "{more}: {fault}");
        assert_eq!(fault.keys, keys, "{more}");
    }
}
