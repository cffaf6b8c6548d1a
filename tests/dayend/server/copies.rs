//! A triggered run's own copy of its file, and what becomes of the original.

use super::triggers::{loading, taking};
use crate::support::{Db, Site, claims, wait_until};

const UNTIL_GO: &str = "{shell: 'until test -e go; do sleep 0.01; done'}";
const ARCHIVE: &str = "archive: {run: [mv, --backup=numbered, '${file}', done/]}";

/// Puts steps before and after the load.
fn surround(site: &Site, before: &str, after: &str) {
    let job = site.read("jobs/load.yaml").replace("}}}", &format!("}}}}, {after}}}"));
    site.write("done/.keep", "").job("load", &job.replace("steps: {", &format!("steps: {{{before}")));
}

#[test]
fn a_file_that_is_overwritten_before_its_run_is_read_from_a_copy() {
    let (site, db) = loading("file: in/a.csv, quiet: 100ms");
    site.dayend("pause load", 0);
    let _server = site.serve("");
    site.write("in/a.csv", claims(1..=5)).await_runs("", 1);
    site.write("in/a.csv", claims(6..=10)).await_runs("", 2);
    site.shell("dayend stop 1 && dayend unpause load && dayend resume 1").exits(0);
    site.await_runs("--state succeeded", 2);
    db.has_claims(1..=10);
    assert_eq!(site.read("in/a.csv"), claims(6..=10));
}

#[test]
fn a_file_that_is_overwritten_during_any_step_is_loaded_and_archived_and_so_is_the_next() {
    let slow = format!("slow: {UNTIL_GO}, ");
    for (before, after) in [(&*slow, ""), ("", &*slow), ("", "slow: {job: child}, ")] {
        let (site, db) = loading("file: in/a.csv, quiet: 100ms");
        surround(site.job("child", &format!("steps: {{slow: {UNTIL_GO}}}")), before, &format!("{after}{ARCHIVE}"));
        let _server = site.write("in/a.csv", claims(1..=5)).serve("");
        wait_until("it is under way", || ["running", "waiting"].contains(&&*site.state_of(1, "slow")));
        site.write("in/a.csv", claims(6..=10)).write("go", "").await_runs("load --state succeeded", 2);
        db.has_claims(1..=10);
        assert_eq!([site.read("done/a.csv.~1~"), site.read("done/a.csv")], [claims(1..=5), claims(6..=10)]);
        assert!(site.list("in").is_empty() && site.dayend("alerts --json", 0).json_lines().is_empty());
    }
}

#[test]
fn a_job_may_edit_its_own_file() {
    let (site, db) = loading("file: in/*.csv, quiet: 100ms");
    surround(&site, "trim: {run: [sed, -i, $d, '${file}']}, ", "");
    let _server = site.write("in/a.csv", claims(1..=6)).serve("");
    site.await_runs("--state succeeded", 1);
    site.write("in/b.csv", claims(6..=11)).await_runs("--state succeeded", 2);
    db.has_claims(1..=10);
    assert_eq!((site.read("in/a.csv"), site.runs("").len()), (claims(1..=6), 2));
}

#[test]
fn two_jobs_have_a_copy_each() {
    let site = taking(
        "file: in/a.txt, renamed: true",
        "a: {shell: 'echo x >> $DAYEND_PARAM_FILE; cat $DAYEND_PARAM_FILE >> seen'}",
    );
    let _server = site.job("other", &site.read("jobs/take.yaml")).write("in/a.txt", "one\n").serve("");
    site.await_runs("--state succeeded", 2);
    assert_eq!(site.read("seen"), "one\nx\none\nx\n");
}

#[test]
fn a_child_job_that_archives_the_copy_clears_the_inbox_and_the_file_keeps_its_time_and_mode() {
    let site = taking("file: in/a.txt, renamed: true", "a: {job: child, params: {file: '${file}'}}");
    site.job("child", &format!("params: {{file: path}}\nsteps: {{{ARCHIVE}}}")).write("done/.keep", "");
    site.write("in/a.txt", "one").shell("chmod 640 in/a.txt && touch -d @86400 in/a.txt").exits(0);
    let _server = site.serve("");
    site.await_runs("take --state succeeded", 1);
    assert!(site.list("in").is_empty());
    assert_eq!(site.shell("stat -c '%a %Y' done/a.txt").out, "640 86400\n");

    site.shell("cp -p done/a.txt next && mv next in/a.txt").exits(0);
    assert!(site.await_alert("warning")["summary"].as_str().unwrap().contains("same content as the file of run 1"));
    wait_until("the needless copy has gone", || site.list(".dayend/arrivals").len() == 1);
}

#[test]
fn a_step_may_not_spell_the_watched_path_or_have_the_copys_in_a_key() {
    for (watched, step, words) in [
        ("in/a.csv", "read: {file: in/a.csv}, write: {file: b.csv}", "names in/a.csv"),
        ("in/a.csv", "shell: mv ./in/a.csv done", "names ./in/a.csv"),
        ("in/*.csv", "run: [gzip, in/a.csv]", "names in/a.csv"),
        ("in/*.csv", "shell: mv in/* done", "names in/*"),
        ("in/*", "shell: mv \"in/$(basename $DAYEND_PARAM_FILE)\" done", "names in/$"),
        (
            "a",
            "read: {file: '${file}'}, map: {s: params.file}, write: {db: 'sqlite:a', table: t, mode: upsert, key: s}",
            "in the key",
        ),
        ("in/*, into: 's3://a/b'", "run: [echo]", "a local folder"),
    ] {
        taking(&format!("file: {watched}"), &format!("a: {{{step}}}")).dayend("check", 2).says(&[words]);
    }
    for (watched, step) in [
        ("in/a.csv", "shell: cat in/a.csv.ctl old/in/a.csv"),
        ("in/a.csv", "run: [echo, in/a.csv is in]"),
        ("in/a.csv", "transfer: {from: '${file}', to: 'sftp://partner.example/in/a.csv'}"),
        ("in/*, marker: .ok", "shell: ls in/; rm in/*.ok"),
        ("a.csv", "shell: echo *"),
    ] {
        taking(&format!("file: {watched}"), &format!("a: {{{step}}}")).dayend("check", 0);
    }
}

#[test]
fn a_next_file_of_the_same_size_and_time_is_not_removed_for_the_last() {
    let steps = format!("slow: {UNTIL_GO}, a: {{shell: 'cat $DAYEND_PARAM_FILE >> seen; rm $DAYEND_PARAM_FILE'}}");
    let site = taking("file: in/a.txt, renamed: true, into: ./work//here", &steps);
    site.job("take", &site.read("jobs/take.yaml").replace("50ms", "2s"));
    let deliver = |text| site.write("next", text).shell("mkdir -p in; touch -d @1 next; mv next in/a.txt").exits(0);
    deliver("one\n");
    let _server = site.serve("");
    wait_until("it is under way", || site.state_of(1, "slow") == "running");
    deliver("two\n");
    site.write("go", "").await_runs("--state succeeded", 2);
    assert_eq!((site.read("seen"), site.list("in").len()), ("one\ntwo\n".to_owned(), 0));
}

#[test]
fn the_original_stays_until_nothing_is_left_beside_the_copy() {
    let rename = "rename: {run: [mv, '${file}', '${file}.done']}";
    let site = taking(
        "file: in/*, renamed: true",
        &format!("{rename}, slow: {UNTIL_GO}, b: {{run: [mv, '${{file}}.done', .]}}"),
    );
    let _server = site.write("in/a", "one").serve("");
    wait_until("it is renamed", || site.state_of(1, "slow") == "running");
    assert_eq!(site.list("in"), ["a"]);
    site.write("go", "").await_runs("--state succeeded", 1);
    assert_eq!((site.read("a.done"), site.list("in").len()), ("one".to_owned(), 0));
}

#[test]
fn a_parked_file_that_is_put_back_lets_its_run_go_on() {
    let site = taking("file: in/a, renamed: true", "a: {shell: 'test -e go && cat $DAYEND_PARAM_FILE > seen'}");
    site.job("take", &(site.read("jobs/take.yaml") + "\non_failure: {park: {run: [mv, '${file}', parked]}}"));
    let _server = site.write("in/a", "one").serve("");
    site.await_runs("--state failed", 1);
    site.write("go", "").shell("mv parked in/a").exits(0);
    assert!(site.await_alert("warning")["detail"].as_str().unwrap().contains("dayend resume 1"));
    wait_until("the run has its copy again", || site.list(".dayend/arrivals").len() == 1);
    site.dayend("resume 1", 0);
    assert_eq!(site.read("seen"), "one");
}

#[test]
fn a_rerun_after_archiving_says_where_to_put_the_file_back() {
    let (site, db) = loading("file: in/a.csv, quiet: 100ms");
    surround(&site, "", "archive: {run: [mv, '${file}', done]}");
    let _server = site.write("in/a.csv", claims(1..=8)).serve("");
    site.await_runs("--state succeeded", 1);
    let copy = site.show(1)["params"]["file"].as_str().unwrap().to_owned();
    site.dayend("rerun 1 load --only", 8).says(&[&format!("put the file back as {copy}"), "dayend abandon 1"]);
    site.shell(&format!("mkdir -p $(dirname {copy}) && cp done/a.csv {copy} && dayend resume 1")).exits(0);
    db.has_claims(1..=8);
}

#[test]
fn an_old_run_does_not_overwrite_what_a_later_file_has_loaded() {
    for in_a_child in [false, true] {
        let (site, db) = loading("file: in/a.csv, quiet: 100ms");
        let load = "load: {read: {file: '${file}'}, write: {db: db, table: claims, mode: replace}}";
        let step = if in_a_child { "load: {job: child, params: {file: '${file}'}}" } else { load };
        let head = site.read("jobs/load.yaml").split("steps").next().unwrap().to_owned();
        site.job("load", &format!("{head}steps: {{first: {{run: [test, -e, go]}}, {step}}}"));
        site.job("child", &format!("params: {{file: path}}\nsteps: {{{load}}}"));
        let _server = site.write("in/a.csv", claims(1..=5)).serve("");
        site.await_runs("--state failed", 1);
        site.write("go", "").write("in/a.csv", claims(1..=8)).await_runs("load --state succeeded", 1);
        site.dayend("resume 1", 12);
        site.dayend(if in_a_child { "show 4" } else { "show 1" }, 0).says(&["has loaded a later file"]);
        db.has_claims(1..=8);
        site.dayend("resume 1 --allow-duplicate", 0);
        db.has_claims(1..=5);
    }
}

#[test]
fn an_upgrade_gives_a_queued_run_its_spare_for_a_copy() {
    let (site, db) = loading("file: in/a.csv, renamed: true");
    site.dayend("pause load", 0);
    let server = site.write("in/a.csv", claims(1..=5)).serve("");
    site.await_runs("", 1);
    server.drain();
    let store = Db::Sqlite(site.path(".dayend/store.db"));
    for as_in_version_8 in [
        "alter table dayend_arrivals add spare text",
        "update dayend_arrivals set spare = (select params ->> 'file' from dayend_runs)",
        "update dayend_runs set params = json_object('file', (select place from dayend_arrivals))",
        "update dayend_store set version = 8",
    ] {
        store.run(as_in_version_8);
    }
    site.write("in/a.csv", claims(6..=10)).dayend("unpause load", 0);
    let _server = site.serve("");
    site.await_runs("--state succeeded", 2);
    db.has_claims(1..=10);
}

#[test]
fn a_failed_run_is_neither_doubled_by_hand_nor_given_the_next_file() {
    let site = taking("file: in/a.txt, quiet: 100ms", "a: {shell: 'test -e go && cat $DAYEND_PARAM_FILE >> seen'}");
    let _server = site.write("in/a.txt", "one\n").serve("");
    site.await_runs("--state failed", 1);
    site.dayend("submit take file=in/a.txt", 12).says(&["dayend resume 1"]);
    site.write("go", "").write("in/a.txt", "two\n").await_runs("--state succeeded", 1);
    assert!(site.await_alert("warning")["detail"].as_str().unwrap().contains("dayend resume 1"));
    site.dayend("resume 1", 0);
    site.await_runs("--state succeeded", 2);
    assert_eq!(site.read("seen"), "two\none\n");
}

#[test]
fn a_mended_file_finishes_the_load_and_the_old_run_adds_nothing() {
    let (site, db) = loading("file: in/a.csv, quiet: 100ms");
    site.job("load", &site.read("jobs/load.yaml").replace("}}}", "}, checkpoint: {records: 2}}, tell: {run: [echo]}}"));
    let _server = site.write("in/a.csv", claims(1..=8).replace("\n6,", "\nz,")).serve("");
    site.await_runs("--state failed", 1);
    site.write("in/a.csv", claims(1..=8)).await_runs("--state succeeded", 1);
    site.job("load", &site.read("jobs/load.yaml").replace("checkpoint:", "rejects: {limit: 1}, checkpoint:"));
    site.shell("dayend project publish && dayend resume 1");
    assert_eq!(site.state_of(1, "load"), "duplicate");
    db.has_claims(1..=8);
}
