//! Reruns, corrections and edits, none of which may double a row or change one unseen.

use crate::support::{CLAIMS_TABLE, Db, Site, claims, claims_with_bad, wait_until};

const LOAD: &str = "load: {read: {file: claims.csv}, write: {db: db, table: claims}}";

fn served(statements: &str) -> (Site, Db) {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.serve(&site, statements);
    (site, db)
}

#[test]
fn a_rerun_passes_over_a_finished_append() {
    let (site, db) = served(CLAIMS_TABLE);
    site.job("night", &format!("steps: {{{LOAD}, note: {{shell: echo ran >> seen}}}}"));
    site.write("claims.csv", claims(1..=20)).dayend("run night", 0);
    site.dayend("rerun 1", 0).says(&["appended its input already"]);
    assert_eq!(site.read("seen"), "ran\nran\n");
    db.has_claims(1..=20);
}

#[test]
fn a_renamed_step_is_not_done_again() {
    let site = Site::new();
    let job = |name: &str| format!("steps: {{{name}: {{shell: echo paid >> seen}}, last: {{shell: test -e go}}}}");
    site.job("night", &job("pay")).dayend("run night", 8);
    site.job("night", &job("pay_out")).write("go", "").dayend("resume 1", 0);
    assert_eq!(site.read("seen"), "paid\n");
}

#[test]
fn a_stream_knows_a_job_that_a_person_has_run_for_its_date() {
    let site = Site::new();
    site.job("pay", "steps: {pay: {shell: echo paid >> seen}}").job("night", "steps: {pay: {job: pay}}");
    site.dayend("run pay --date 2027-01-04", 0);
    site.dayend("run night --date 2027-01-04", 0);
    assert_eq!(site.read("seen"), "paid\n");
    site.dayend("rerun 2 pay", 0);
    assert_eq!(site.read("seen"), "paid\npaid\n");
}

#[test]
fn a_command_that_outlived_its_run_cannot_be_marked_until_it_is_stopped() {
    let site = Site::new();
    let running = site.job("night", "steps: {send: {shell: echo > seen; sleep 600}}").start("run night");
    wait_until("the command runs", || !site.read("seen").is_empty());
    running.kill();
    site.dayend("mark-ok 1 send", 12).says(&["still running", "dayend stop 1"]);
    site.dayend("stop 1", 0);
    site.dayend("mark-ok 1 send", 0);
    site.dayend("resume 1", 0);
}

#[test]
fn a_secret_parameter_is_not_stored_and_a_masked_output_is_not_passed_on() {
    let site = Site::new();
    site.job(
        "night",
        r#"
params: {api_token: text}
steps:
  first: {shell: echo "$DAYEND_PARAM_API_TOKEN"}
  second: {run: [touch, "${steps.first.output}"]}"#,
    );
    site.dayend("run night api_token=swordfish42", 8).says(&["was not kept"]);
    site.shell("! grep -rq swordfish42 .dayend").exits(0);
    assert_eq!(site.list(""), [".dayend", "dayend.yaml", "jobs"]);
}

#[test]
fn corrections_join_a_replacement_and_come_once() {
    let (site, db) = served(CLAIMS_TABLE);
    let copy = "db --table claims --set write.mode=replace --set rejects.limit=1";
    site.write("claims.csv", claims_with_bad(1..=20, &[20])).dayend(&format!("copy claims.csv {copy}"), 4);
    let corrects = format!("copy fixed.csv {copy} --corrects 1");
    site.write("fixed.csv", claims(1..=20)).dayend(&corrects, 12).says(&["20 records", "1 rejects"]);
    site.write("fixed.csv", claims(20..=20)).dayend(&corrects, 0);
    site.write("fixed.csv", claims(20..=20).replace("name 20", "Name 20")).dayend(&corrects, 12);
    db.has_claims(1..=20);
}

#[test]
fn a_file_whose_records_were_all_rejected_can_come_again() {
    let (site, db) = served(CLAIMS_TABLE);
    site.write("claims.csv", claims(1..=3));
    site.dayend("copy claims.csv db --set rejects.limit=3 --set 'check.never=id < 0'", 4);
    site.dayend("copy claims.csv db", 0);
    db.has_claims(1..=3);
}

#[test]
fn an_edit_that_turns_days_into_months_blocks_the_load() {
    let (site, db) = served("create table days (id integer, day date)");
    let days = |last: &str| format!("id,day\n1,01/02/2027\n2,03/04/2027\nx,05/06/2027\n4,{last}\n");
    let copy = "copy days.csv db --set checkpoint.records=2";
    site.write("days.csv", days("25/12/2027")).dayend(copy, 8);
    site.write("days.csv", days("12/25/2027").replace('x', "3")).dayend(copy, 12).says(&["how `day` is read"]);
    site.write("days.csv", days("25/12/2027").replace('x', "3")).dayend(copy, 0);
    assert_eq!(db.rows("select day from days"), ["2027-02-01", "2027-04-03", "2027-06-05", "2027-12-25"]);
}

#[test]
fn an_abandoned_load_is_known_when_its_file_is_saved_another_way() {
    let (site, db) = served(CLAIMS_TABLE);
    site.write("claims.csv", claims_with_bad(1..=6, &[5])).dayend("copy claims.csv db --set checkpoint.records=2", 8);
    site.dayend("abandon 1", 0);
    site.write("other.csv", claims(1..=6).replace(',', ";").replace('\n', "\r\n"));
    site.dayend("copy other.csv db --table claims", 12).says(&["abandoned"]);
    db.run("delete from claims");
    site.dayend("copy other.csv db --table claims", 0);
    db.has_claims(1..=6);
}

#[test]
fn no_output_takes_the_place_of_an_input_or_a_database() {
    let (site, db) = served(CLAIMS_TABLE);
    site.write("claims.csv", claims(1..=3));
    for (file, why) in [("x/../claims.csv", "the step's input"), ("target.db", "a database")] {
        site.dayend(&format!("copy claims.csv db --set 'rejects.write={{file: {file}, csv: {{}}}}'"), 2).says(&[why]);
    }
    assert_eq!((site.read("claims.csv"), db.count("claims")), (claims(1..=3), 0));
}

#[test]
fn a_column_with_no_values_takes_any_type() {
    let (site, db) = served("");
    site.write("a.csv", "id,fee\n1,\n").write("b.csv", "id,fee\n2,\n");
    site.dayend("copy a.csv db --table t --set 'map.total=id + coalesce(fee, 0)'", 0);
    site.dayend(
        "copy b.csv db --table t --set 'lookup.a={file: a.csv, key: {fee: id}}' --set 'filter=a.id is null'",
        0,
    );
    assert_eq!(db.rows("select * from t"), ["1|null|1", "2|null|null"]);
    for file in ["a.parquet", "a.xlsx", "a.jsonl", "a.xml"] {
        site.dayend(&format!("copy a.csv {file}"), 0);
    }
    assert_eq!(site.dayend("copy a.parquet -", 0).out, "{\"id\":1,\"fee\":null}\n");
}
