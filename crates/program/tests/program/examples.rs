use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Trial, options, pass, schema};

fn examples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/programs")
}

/// Sends the rows many times over, in two batches.
fn check(mut trial: Trial, cases: &[(&str, &str)]) {
    let (rows, expected): (Vec<&str>, Vec<&str>) = cases.iter().copied().cycle().take(3000).unzip();
    for _ in 0..2 {
        assert_eq!(trial.apply(&rows).unwrap(), expected);
    }
    trial.running.finish().unwrap();
}

#[test]
#[ignore = "needs Python"]
fn the_python_example_scores_claims() {
    let options = options("{run: [python3, score.py], fields: {score: integer}}");
    let trial = Trial::start(&options, schema("status text; amount decimal(20,2)"), &examples()).unwrap();
    let cases = [
        ("PAYÉ|1250.10", r#"{"status":"PAYÉ","amount":1250.10,"score":12}"#),
        ("OPEN|12345678901234567.89", r#"{"status":"OPEN","amount":12345678901234567.89,"score":99}"#),
        ("VOID|1", "filtered"),
        ("OPEN|~", "rejected: the claim has no amount"),
    ];
    check(trial, &cases);
}

#[test]
#[ignore = "needs Python"]
fn python_need_not_flush() {
    let options = options("run: [python3, -c, \"import sys\\nfor line in sys.stdin: print(line, end='')\"]");
    assert_eq!(pass(&options, "", schema("n integer"), &["1"]).unwrap(), [r#"{"n":1}"#]);
}

#[test]
#[ignore = "needs GnuCOBOL"]
fn the_cobol_example_rates_policies() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["rate.cob", "rate.cpy"] {
        fs::copy(examples().join(name), folder.path().join(name)).unwrap();
    }
    assert!(Command::new("cobc").args(["-x", "rate.cob"]).current_dir(&folder).status().unwrap().success());
    let options = options("{run: [./rate], copybook: {path: rate.cpy, encoding: ascii, null_numbers: zero}}");
    let input = schema("risk_class text; sum_insured decimal(13,2); adjustment decimal(7,2)");
    let cases = [
        (
            "A|250000|-12.51",
            r#"{"risk_class":"A","sum_insured":250000.00,"adjustment":-12.51,"policy_id":"","premium":299.99}"#,
        ),
        ("B|1000.50|~", r#"{"risk_class":"B","sum_insured":1000.50,"adjustment":null,"policy_id":"","premium":3.40}"#),
        ("X|1|0", "filtered"),
        ("Q|1|0", "rejected: no rate for this risk class"),
    ];
    check(Trial::start(&options, input, folder.path()).unwrap(), &cases);
}
