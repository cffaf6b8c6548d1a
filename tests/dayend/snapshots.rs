//! Each business date's rows go in once, however like another date's they are.

use crate::on_every_database;
use crate::support::{CLAIMS_TABLE, Db, Ran, Site, claims, claims_with_bad};

on_every_database!(
    a_snapshot_goes_in_once_for_each_date,
    a_half_done_date_is_not_taken_for_the_next,
    a_query_is_not_done_by_the_load_that_blocked_it,
);

/// With a second step, so that a run which is typed again is resumed.
fn job(site: &Site, keys: &str) {
    let step = format!("write: {{db: db, table: claims}}, checkpoint: {{records: 10}}, {keys}");
    site.job("load", &format!("steps: {{load: {{{step}}}, after: {{run: [echo]}}}}"));
}

#[track_caller]
fn run(site: &Site, db: &Db, day: &str, code: i32, rows: u32) -> Ran {
    let ran = site.dayend(&format!("run load --date 2027-01-0{day}"), code);
    assert_eq!(db.count("claims"), rows, "day {day}");
    ran
}

fn a_snapshot_goes_in_once_for_each_date(site: &Site, db: &Db) {
    db.serve(site, CLAIMS_TABLE);
    job(site.write("a.csv", claims(1..=100)), "read: {file: a.csv}");
    run(site, db, "1", 0, 100);
    job(site, "read: {file: a.csv}, snapshot: true");
    run(site, db, "1 --again", 10, 100);
    for day in 2..=6 {
        run(site, db, &day.to_string(), 0, 100 * day);
    }
    run(site, db, "3 --again", 10, 600);
    site.write("a.csv", claims(201..=300));
    run(site, db, "4 --again", 12, 600).says(&["has a snapshot of a.csv for 2027-01-04"]);
    job(site.write("b.csv", claims(1..=101)), "read: {file: b.csv}, snapshot: true");
    run(site, db, "2 --again", 12, 600).says(&["repeats"]);
    run(site, db, "7", 0, 701);
    job(site, "read: {file: b.csv}");
    run(site, db, "8", 10, 701);
    job(site, "read: {file: '*.csv'}, snapshot: true");
    run(site, db, "9", 2, 701).says(&["earlier dates' files"]);
}

fn a_half_done_date_is_not_taken_for_the_next(site: &Site, db: &Db) {
    db.serve(site, CLAIMS_TABLE);
    job(site.write("a.csv", claims_with_bad(1..=100, &[55])), "read: {file: a.csv}, snapshot: true");
    run(site, db, "1", 8, 50);
    site.write("a.csv", claims(1..=100));
    run(site, db, "2", 12, 50).says(&["the snapshot of 2027-01-01"]);
    run(site, db, "3", 12, 50);
    site.dayend("abandon 3", 0);
    run(site, db, "1", 0, 100);
    run(site, db, "2", 0, 200);
}

fn a_query_is_not_done_by_the_load_that_blocked_it(site: &Site, db: &Db) {
    db.serve(site, CLAIMS_TABLE);
    let query = "read: {db: db, query: 'select * from source order by id'}";
    site.write("a.csv", claims(1..=100)).dayend("copy a.csv db --table source", 0);
    job(site, &format!("{query}, check: {{known: id <> 55}}"));
    run(site, db, "1", 8, 50);
    db.run("update source set id = id + 100");
    job(site, query);
    run(site, db, "2", 12, 50);
    run(site, db, "1", 0, 100);
    run(site, db, "2", 0, 200);
}
