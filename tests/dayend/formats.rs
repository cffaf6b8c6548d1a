//! What each version left on disk must open whole, and its half-done work must go on.
//!
//! `formats/N/` holds dumps of a store and of a target at version N. They never change.

use crate::support::{Db, Site, claims, claims_with_bad};

#[test]
fn a_run_that_version_1_left_half_done_goes_on() {
    let site = Site::new();
    let in_place = |dump: &str| dump.replace("{folder}", site.path("").to_str().unwrap().trim_end_matches('/'));
    let db = Db::sqlite(&site);
    db.serve(&site, &in_place(include_str!("formats/1/target.sql")));
    site.write(".dayend/.gitignore", "*\n").job("night", include_str!("formats/1/night.yaml"));
    Db::Sqlite(site.path(".dayend/store.db")).run(&in_place(include_str!("formats/1/store.sql")));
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
