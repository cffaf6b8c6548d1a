//! What each version left on disk must open whole, and its half-done work must go on.
//!
//! `formats/N/` holds dumps of a store at version N, and of its target. They never change.

use crate::support::{Db, Site, claims, claims_with_bad, wait_until};

fn restore(site: &Site, store: &str, target: &str) -> Db {
    let in_place = |dump: &str| dump.replace("{folder}", site.path("").to_str().unwrap().trim_end_matches('/'));
    let db = Db::sqlite(site);
    db.serve(site, &in_place(target));
    site.write(".dayend/.gitignore", "*\n");
    Db::Sqlite(site.path(".dayend/store.db")).run(&in_place(store));
    db
}

#[test]
fn a_run_that_version_1_left_half_done_goes_on() {
    let site = Site::new();
    let db = restore(&site, include_str!("formats/1/store.sql"), include_str!("formats/1/target.sql"));
    site.job("night", include_str!("formats/1/night.yaml"));
    assert_eq!(
        site.dayend("show 1 --json", 0).states(),
        ["charge succeeded", "done succeeded", "whole failed", "ranges failed", "keys failed"]
    );
    assert_eq!(site.rejects(1), ["5 amount", "25 amount", "15 amount", "15 amount"]);

    site.write("whole.csv", claims_with_bad(1..=30, &[5]))
        .write("ranges.csv", claims(31..=70))
        .write("keys.csv", claims(71..=100));
    site.dayend("run night --date 2027-01-04", 4);
    site.write("done.csv", claims(101..=105)).dayend("copy done.csv db --table claims", 10);
    db.has_claims((1..=105).filter(|&id| id != 5));
    assert_eq!((db.count("charges"), site.rejects(1)), (1, vec!["5 amount".to_owned()]));
}

#[test]
fn a_run_that_version_1_left_half_done_can_be_abandoned() {
    let site = Site::new();
    let db = restore(&site, include_str!("formats/1/store.sql"), include_str!("formats/1/target.sql"));
    // A load that has written nothing is erased, also from the tables that this version lacked.
    db.run("update dayend_checkpoints set filtered = written, written = 0");
    site.job("night", include_str!("formats/1/night.yaml")).dayend("abandon 1", 0);
    assert_eq!(db.rows("select state from dayend_loads"), ["finished"]);
}

/// The server was killed with a message written but not recorded, another suspended, one held, and a task open.
#[test]
fn messages_and_a_task_that_version_5_left_go_on() {
    let site = Site::new();
    let db = restore(&site, include_str!("formats/5/store.sql"), include_str!("formats/5/target.sql"));
    site.job("refund", include_str!("formats/5/refund.yaml"));
    site.write("routes/payments.yaml", include_str!("formats/5/payments.yaml"));
    let _server = site.serve("");
    site.dayend("routes resume payments", 0);
    site.dayend("messages edit 2 --replace :-2 :2 --resume", 0);
    wait_until("the route has finished", || site.dayend("routes --json", 0).json()["delivered"] == 4);
    site.dayend("tasks complete 1 amount=7", 0);
    site.await_state(1, "succeeded");
    assert_eq!(db.rows("select account || amount from payments").join(" "), "a1 fee1 a4 b2 b3 refund7");

    site.write("again.json", "{}");
    assert_eq!(site.dayend("publish payments again.json --id fourth --json", 0).json()["duplicate"], true);
    site.dayend("xref get accounts a", 0).says(&["A-1"]);
    site.dayend("token list", 0).says(&["billing"]);
    site.dayend("audit verify", 0);
}

/// Digests in the store and the ledger say which file has come, which records are in, and where a message has been.
#[test]
fn what_version_9_had_done_is_not_done_again() {
    let site = Site::new();
    let db = restore(&site, include_str!("formats/9/store.sql"), include_str!("formats/9/target.sql"));
    db.run("drop trigger closed");
    site.job("load", include_str!("formats/9/load.yaml")).write("in/again.csv", claims(1..=40));
    site.write("routes/payments.yaml", include_str!("formats/9/payments.yaml"));
    let _server = site.serve("");
    site.dayend("messages resume 1", 0);
    wait_until("the route has finished", || site.dayend("routes --json", 0).json()["delivered"] == 1);
    // Their reader has taken the three files that were written.
    assert!(!site.path("out").exists() && !site.path("copies").exists());
    assert_eq!(db.rows("select account || amount from payments"), ["a1"]);

    let is_known = |alert: &serde_json::Value| alert["summary"].to_string().contains("as the file of run 1");
    wait_until("the file is known", || site.dayend("alerts --json", 0).json_lines().iter().any(is_known));
    site.write("edited.csv", claims(1..=40).replace("name 3,", "another,"));
    site.dayend("copy edited.csv db --table claims", 12).says(&["a.csv"]);
    db.has_claims(1..=40);
}
