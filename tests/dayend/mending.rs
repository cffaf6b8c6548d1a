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

#[test]
fn corrections_run_only_the_steps_that_had_rejects_and_replace_no_file() {
    let (site, db) = served(CLAIMS_TABLE);
    let job = |load: &str| {
        format!(
            r#"
params: {{file: path}}
steps:
  {load}: {{read: {{file: "${{file}}"}}, write: {{db: db, table: claims}}, rejects: {{limit: 2, write: {{file: rejects.csv}}}}}}
  archive: {{read: {{file: "${{file}}"}}, write: {{file: archive.csv}}}}
  fee: {{shell: echo charged >> seen}}"#
        )
    };
    site.job("day", &job("load")).write("in.csv", claims_with_bad(1..=5, &[4, 5])).dayend("run day file=in.csv", 4);
    let files = || ["archive.csv", "rejects.csv", "seen"].map(|name| site.read(name));
    let (before, corrects) = (files(), "run day file=fixed.csv --corrects 1");
    site.write("fixed.csv", claims(4..=4)).job("day", &job("renamed")).dayend(corrects, 2).says(&["`load`"]);
    site.job("day", &job("load")).dayend(corrects, 0);
    assert_eq!(files(), before);
    db.has_claims(1..=4);

    let split = "'out/${region}.csv' --set 'check.paid=n > 0' --set rejects.limit=1";
    site.write("in.csv", "region,n\nBC,1\nBC,0\n").dayend(&format!("copy in.csv {split}"), 4);
    site.write("fixed.csv", "region,n\nBC,2\n").dayend(&format!("copy fixed.csv {split} --corrects 3"), 8);
    assert_eq!(site.read("out/BC.csv"), "region,n\nBC,1\n");
}

#[test]
fn a_resume_never_leaves_its_own_half_done_load_behind() {
    let (query, table) = (r#"{db: "sqlite:source.db", query: "select * from a"}"#, "table: claims");
    let posting = r#"sql: ["insert into claims values (:id, :name, :amount)"]"#;
    let cases = [
        (query, table, ("from a", "from a order by id desc")),
        (r#"{file: "a*.csv", latest: name}"#, table, ("a*", "*")),
        ("{file: a.csv}", posting, ("load:", "post:")),
    ];
    for (read, write, (old, new)) in cases {
        let (site, db) = served(CLAIMS_TABLE);
        site.write("a.csv", claims(1..=30)).write("b.csv", claims(31..=35)).dayend("copy a.csv sqlite:source.db", 0);
        let job = format!(
            "steps:\n  load: {{read: {read}, write: {{db: db, {write}}}, checkpoint: {{records: 10}},
            check: {{ok: id <> 25}}}}"
        );
        site.job("day", &job).dayend("run day", 8);
        let mended = job.replace("25", "0");
        site.job("day", &mended.replace(old, new)).dayend("resume 2", 12);
        site.job("day", &mended).dayend("resume 2", 0);
        db.has_claims(1..=30);
    }
}

#[test]
fn a_rerun_has_no_leave_of_its_own_to_append_again() {
    for each in ["", "for_each: {values: [one]}, "] {
        let (site, db) = served(CLAIMS_TABLE);
        site.job("day", &format!("steps: {{{}}}", LOAD.replace("{read", &format!("{{{each}read"))));
        site.write("claims.csv", claims(1..=2)).dayend("run day --allow-duplicate", 0);
        site.dayend("rerun 1", 0);
        site.write("claims.csv", claims(1..=3)).dayend("rerun 1", 12).says(&["2 rows were already written"]);
        db.has_claims(1..=2);
    }
}

#[test]
fn an_unclear_rename_waits_for_a_person() {
    let site = Site::new();
    let job = |steps: &str| format!("steps: {{{steps}, last: {{shell: test -e go}}}}");
    site.job("night", &job("one: {shell: echo paid >> seen}")).dayend("run night", 8);
    site.write("go", "");
    for unclear in ["pay: {shell: echo  paid >> seen}", "one: {shell: 'true'}, two: {shell: echo paid >> seen}"] {
        site.job("night", &job(unclear)).dayend("resume 1", 12).says(&["keep `one` in the job"]);
    }
    assert_eq!(site.read("seen"), "paid\n");
}

#[test]
fn a_step_that_names_another_job_now_runs_that_one() {
    let site = Site::new();
    site.job("old", "steps: {a: {run: ['true']}, b: {run: ['false']}}")
        .job("new", "steps: {a: {shell: echo a >> seen}}");
    site.job("night", "steps: {child: {job: old}}").dayend("run night", 8);
    site.job("night", "steps: {child: {job: new}}").dayend("resume 1", 0);
    assert_eq!((site.read("seen"), site.show(2)["state"].take()), ("a\n".to_owned(), "failed".into()));
}

#[test]
fn a_file_starts_again_if_its_types_or_variables_have_changed() {
    for (mended, rate, first) in [("7", "5", r#"{"n":7,"rate":"5"}"#), ("x", "6", r#"{"n":"7","rate":"6"}"#)] {
        let site = Site::new();
        let copy = "copy in.csv out.jsonl --set checkpoint.records=1 --set map.rate=env.RATE --set 'check.ok=n::text \
            <> $$bad$$'";
        site.set_env("RATE", "5").write("in.csv", "n\n7\n7\nbad\n").dayend(&copy.replace("$$", r"'\''"), 8);
        site.set_env("RATE", rate)
            .write("in.csv", format!("n\n7\n7\n{mended}\n"))
            .dayend(&copy.replace("$$", r"'\''"), 0);
        assert_eq!(site.read("out.jsonl").lines().next(), Some(first));
    }
}

#[test]
fn no_step_stores_a_secret() {
    let (site, _) = served("");
    site.job("child", "params: {x: text}\nsteps: {a: {run: ['true']}}").job(
        "night",
        r#"
params: {api_token: text}
steps:
  sql: {sql: {db: db, statements: ["select :api_token"]}}
  each: {for_each: {values: ["${api_token}"]}, run: ["true"]}
  child: {after: [], job: child, params: {x: "${api_token}"}}"#,
    );
    site.dayend("run night api_token=swordfish42", 8).says(&["items are stored", "x_secret"]);
    site.shell("! grep -rq swordfish42 .").exits(0);
}

#[test]
#[ignore = "needs strace"]
fn an_upload_whose_temporary_file_was_cleaned_away_waits_for_a_person_and_a_rerun_sends_it() {
    let unattended = "repeatable: true, retry: {times: 2}, ";
    for (keys, moves, state) in [("", false, "in_doubt"), (unattended, false, "in_doubt"), ("", true, "blocked")] {
        let site = Site::new();
        site.write("dayend.yaml", format!("connections: {{partner: 'file://{}/'}}", site.path("far").display()));
        site.job(
            "j",
            &format!("steps: {{send: {{{keys}transfer: {{from: a.dat, to: 'partner:in/', move: {moves}}}}}}}"),
        );
        let killed = site.write("a.dat", "once").kill_at_call("rename,renameat,renameat2", 1, "-f", "run j");
        assert_eq!(killed.code, None);
        site.shell("rm far/in/.dayend-*.part").exits(0);
        site.dayend("rerun 1 send", 12).says(&["never arrived"]);
        site.dayend("resume 1", 12);
        assert_eq!((site.state_of(1, "send"), site.list("far/in")), (state.to_owned(), vec![]));
        site.dayend("rerun 1 send", 0);
        assert_eq!(site.read("far/in/a.dat"), "once");
    }
}
