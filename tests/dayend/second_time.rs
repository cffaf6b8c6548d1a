//! Each row of the table in "Running it a second time".

use crate::support::{CLAIMS_TABLE, Db, Site, claims, claims_with_bad, wait_until};

const COPY: &str = "copy claims.csv db --set checkpoint.records=10";

/// A load of 100 records that has failed after 50.
fn half_done() -> (Site, Db) {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.serve(&site, CLAIMS_TABLE);
    site.write("claims.csv", claims_with_bad(1..=100, &[55])).dayend(COPY, 8);
    db.has_claims(1..=50);
    (site, db)
}

fn make_yesterdays(site: &Site) {
    Db::Sqlite(site.path(".dayend/store.db")).run("update dayend_runs set business_date = '2020-01-01'");
}

#[test]
fn a_fixed_copy_under_another_name_is_the_same_load() {
    let (site, db) = half_done();
    site.write("fixed.csv", claims(1..=100));
    assert_eq!(site.dayend("copy fixed.csv db --table claims --json", 0).counts(), [100, 100, 0, 0]);
    assert_eq!(site.show(1)["state"], "superseded");
    site.dayend(COPY, 10);
    db.has_claims(1..=100);
}

#[test]
fn changed_committed_bytes_block_the_load() {
    let (site, db) = half_done();
    for edited in [claims(1..=100).replace("name 50,", "NAME 50,"), claims(2..=100), claims(1..=30)] {
        site.write("claims.csv", edited).dayend(COPY, 12).says(&["50 rows", "--from-start"]);
    }
    site.write("claims.csv", claims(1..=100).replace("name 3,", "x,"));
    site.dayend(&format!("{COPY} --allow-duplicate"), 12);
    site.dayend(&format!("{COPY} --from-start"), 12).says(&["not empty"]);
    db.has_claims(1..=50);
    db.run("delete from claims");
    site.dayend(&format!("{COPY} --from-start"), 0);
    db.has_claims(1..=100);
}

#[test]
fn starting_again_over_other_rows_takes_both_flags() {
    let (site, db) = half_done();
    db.run("delete from claims; insert into claims values (101, 'other', 101.25)");
    site.write("claims.csv", claims(1..=100)).dayend(&format!("{COPY} --from-start --allow-duplicate"), 0);
    db.has_claims(1..=101);
}

#[test]
fn an_emptied_table_blocks_the_load() {
    let (site, db) = half_done();
    db.run("delete from claims");
    site.write("claims.csv", claims(1..=100)).dayend(COPY, 12).says(&[
        "50 rows",
        "empty",
        "add --from-start to load it all",
    ]);
    site.dayend("resume 1 --from-start", 0);
    db.has_claims(1..=100);
}

#[test]
fn a_table_that_has_to_be_created_has_no_history() {
    let (site, db) = half_done();
    for _ in 0..2 {
        db.run("drop table claims");
        site.write("claims.csv", claims(1..=100)).dayend(COPY, 0);
        db.has_claims(1..=100);
    }
}

#[test]
fn an_abandoned_load_keeps_its_claim_and_frees_its_name() {
    let (site, db) = half_done();
    site.write("claims.csv", claims(201..=210)).delete_store();
    site.dayend(COPY, 12);
    site.dayend("abandon 1", 0).says(&["50 records"]);
    site.dayend("resume 1", 2);
    site.dayend(COPY, 0);
    for again in [claims_with_bad(1..=100, &[55]), claims(1..=100)] {
        site.write("again.csv", again).dayend("copy again.csv db --table claims", 12).says(&["abandoned"]);
    }
    db.has_claims((1..=50).chain(201..=210));
}

#[test]
#[ignore = "needs gzip"]
fn content_is_known_whatever_its_name_or_compression() {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.serve(&site, CLAIMS_TABLE);
    site.write("claims.csv", claims(1..=5)).dayend(COPY, 0);
    site.shell("gzip < claims.csv > other.csv.gz").exits(0);
    site.delete_store();
    let again = "copy other.csv.gz db --table claims --json";
    assert_eq!(site.dayend(again, 10).says(&["claims.csv"]).json()["exit_code"], 10);
    assert_eq!(site.dayend(&format!("{again} --set duplicates=skip"), 0).counts(), [0; 4]);
    site.dayend("copy other.csv.gz db --table another", 0);
    db.has_claims(1..=5);
    let run = site.dayend(&format!("{again} --allow-duplicate"), 0).json()["run"].as_u64().unwrap();
    assert_eq!(site.show(run as u32)["audit"][0]["detail"], "--allow-duplicate");
    assert_eq!(db.count("claims"), 10);
}

#[test]
fn an_input_with_no_records_is_never_a_duplicate() {
    let site = Site::new();
    Db::sqlite(&site).serve(&site, CLAIMS_TABLE);
    for empty in ["", "", "id,name,amount\n", "id,name,amount\n"] {
        assert_eq!(site.write("claims.csv", empty).dayend(&format!("{COPY} --json"), 0).counts(), [0; 4]);
    }
}

#[test]
fn a_named_date_is_done_once() {
    let site = Site::new();
    site.job(
        "note",
        "params: {n: integer}\nsteps: {note: {shell: echo $DAYEND_BUSINESS_DATE $DAYEND_PARAM_N >> seen}}",
    );
    site.dayend("run note n=1 --date 2027-01-04", 0);
    site.dayend("run note n=01 --date 2027-01-04", 10).says(&["--again"]);
    site.dayend("resume 1", 10);
    site.dayend("run note n=1 --date 2027-01-04 --again", 0);
    site.dayend("run note n=2 --date 2027-01-04", 0);
    assert_eq!(site.read("seen"), "2027-01-04 1\n2027-01-04 1\n2027-01-04 2\n");
    site.dayend("run note n=3", 0);
    site.dayend("run note n=3", 0);
    site.dayend("run note n=3 --date today", 10);
    assert_eq!(site.dayend("runs --json", 0).json_lines().len(), 5);
}

#[test]
fn an_earlier_days_failure_needs_a_person() {
    let site = Site::new();
    site.job("night", "steps: {first: {shell: echo ran >> seen}, second: {shell: test -e go}}");
    site.dayend("run night", 8);
    make_yesterdays(&site);
    site.write("go", "").dayend("run night", 12).says(&["dayend resume 1", "dayend abandon 1", "--date"]);
    assert_eq!(site.dayend("resume 1 --json", 0).json()["business_date"], "2020-01-01");
    assert_eq!(site.read("seen"), "ran\n");
}

fn site_with_dated_claims() -> (Site, Db) {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.serve(&site, "create table claims (id integer, name text, amount numeric, day date)");
    (site, db)
}

#[test]
fn a_job_of_one_load_simply_goes_on_and_keeps_its_date() {
    let (site, db) = site_with_dated_claims();
    site.job(
        "load",
        "steps: {load: {read: {file: claims.csv}, map: {day: business_date}, write: {db: db, table: \
        claims}, checkpoint: {records: 10}}}",
    );
    site.write("claims.csv", claims_with_bad(1..=100, &[55])).dayend("run load --date 2020-01-01", 8);
    site.write("claims.csv", claims(1..=100));
    assert_eq!(site.dayend("run load --json", 0).says(&["keeps its business date, 2020-01-01"]).json()["run"], 2);
    db.has_claims(1..=100);
    assert_eq!(db.rows("select distinct day from claims"), ["2020-01-01"]);
}

#[test]
fn a_program_is_told_the_date_that_its_load_keeps() {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.serve(&site, CLAIMS_TABLE);
    let keys = "read: {file: a.csv}, write: {db: db, table: claims}, checkpoint: {records: 10}";
    site.job("load", &format!("steps: {{load: {{{keys}, program: {{run: [sh, pass.sh]}}}}}}"));
    site.write("pass.sh", "echo $DAYEND_BUSINESS_DATE > date; exec cat");
    site.write("a.csv", claims_with_bad(1..=100, &[55])).dayend("run load --date 2020-01-01", 8);
    site.write("date", "").write("a.csv", claims(1..=100)).dayend("run load", 0);
    assert_eq!(site.read("date"), "2020-01-01\n");
}

#[test]
fn a_load_that_writes_its_date_does_not_go_on_for_a_run_that_needs_another() {
    let step =
        "load: {read: {file: '${file}'}, map: {day: DAY}, write: {db: db, table: claims}, checkpoint: {records: 10}}";
    for (day, more, options, exit) in [
        ("business_date", "", "--date 2020-01-02", 12),
        ("business_date", "", "--date 2020-01-02 --again", 12),
        ("business_date", ", report: {run: [echo]}", "", 12),
        ("date '2020-01-01'", ", report: {run: [echo]}", "--date 2020-01-02", 0),
    ] {
        let (site, db) = site_with_dated_claims();
        site.job("load", &format!("params: {{file: path}}\nsteps: {{{}{more}}}", step.replace("DAY", day)));
        site.write("1/a.csv", claims_with_bad(1..=100, &[55])).dayend("run load file=1/a.csv --date 2020-01-01", 8);
        let ran = site.write("2/a.csv", claims(1..=100)).dayend(&format!("run load file=2/a.csv {options}"), exit);
        if exit == 12 {
            ran.says(&["50 rows were already written", "business date 2020-01-01"]);
            site.dayend("abandon 1", 0);
            db.run("delete from claims");
            site.dayend("resume 2", 0);
            assert_eq!(db.rows("select count(*) from claims where day = '2020-01-01'"), ["0"]);
        }
        db.has_claims(1..=100);
    }
}

#[test]
fn a_job_that_is_a_step_of_another_needs_its_own_date() {
    let (site, db) = site_with_dated_claims();
    let keys = "read: {file: a.csv}, map: {day: business_date}, write: {db: db, table: claims}";
    site.job("load", &format!("steps: {{load: {{{keys}, checkpoint: {{records: 10}}}}}}"));
    site.job("night", "steps: {load: {job: load}, report: {run: [echo]}}");
    site.write("a.csv", claims_with_bad(1..=100, &[55])).dayend("run load --date 2020-01-01", 8);
    site.write("a.csv", claims(1..=100)).dayend("run night", 12).says(&["business date 2020-01-01"]);
    db.has_claims(1..=50);
}

#[test]
fn a_live_owner_blocks_and_a_dead_one_does_not() {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.serve(&site, CLAIMS_TABLE);
    let running = site.write("claims.csv", claims(1..=2000)).start("copy claims.csv db --set rate=100");
    wait_until("some rows are in", || db.count("claims") > 0);
    site.dayend(COPY, 12);
    site.dayend("abandon 1", 12);
    site.dayend(&format!("{COPY} --store sqlite:another.db"), 12).says(&["still being worked on"]);
    // Not yet collected by its parent, it is dead all the same.
    running.signal("KILL");
    wait_until("it is dead", || site.show(1)["state"] == "interrupted");
    site.dayend(COPY, 0);
    db.has_claims(1..=2000);
}

#[test]
fn a_resume_takes_the_current_definition_and_records_that() {
    let site = Site::new();
    site.job("night", "steps: {first: {shell: exit 3}}").dayend("run night", 8);
    site.job("night", "steps: {first: {shell: echo one >> seen}, added: {shell: echo two >> seen}}")
        .dayend("resume 1", 0);
    assert_eq!(site.read("seen"), "one\ntwo\n");
    assert_eq!(site.show(1)["attempts"][1]["new_definition"], true);
}

#[test]
fn a_file_that_changes_under_the_load_fails_it() {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.serve(&site, CLAIMS_TABLE);
    let text = claims(1..=60_000);
    let running = site.write("claims.csv", &text).start("copy claims.csv db --set rate=20000");
    wait_until("some rows are in", || db.count("claims") > 0);
    // The same size, in place.
    site.shell(&format!("printf 9 | dd of=claims.csv bs=1 seek={} conv=notrunc", text.len() - 2)).exits(0);
    running.wait().exits(8).says(&["changed while it was being read"]);
    assert_eq!(db.rows("select count(*) from claims where amount <> id + 0.25"), ["0"]);
    site.write("claims.csv", &text).dayend("copy claims.csv db", 0);
    db.has_claims(1..=60_000);
}
