//! A file that was appended comes again, longer or saved another way.

use dayend_pipeline::{Choices, Outcome};
use dayend_record::FaultKind::{Blocked, Failed};

use crate::support::{Call, Ended, LOAD, Site, claims, spread};

fn load(site: &Site, text: &str) -> Ended {
    site.write("claims.csv", text);
    site.call(&LOAD.replace("50", "50000")).run()
}

fn grown(site: Site) {
    // The last is longer than a block of the hash.
    for (first, last) in [(1, 1), (11, 12), (21, 40), (101, 30_000)] {
        load(&site, &claims(first..=last, &[])).counts();
        load(&site, &claims(first..=last + 1, &[])).fails(Blocked, "already appended");
    }
    site.write("renamed.csv", &claims(11..=15, &[]));
    let renamed = site.call(&LOAD.replace("claims.csv", "renamed.csv"));
    renamed.run().fails(Blocked, "all 2 records of the claims.csv");
    site.has_each_once(29_923);
    let choices = Choices { allow_duplicate: true, ..Choices::default() };
    assert_eq!(Call { choices, ..renamed }.run().counts(), [5, 5, 0]);
    site.sql("delete from claims");
    assert_eq!(load(&site, &claims(21..=41, &[])).counts(), [21, 21, 0]);
}

#[test]
fn a_file_that_has_grown_is_not_appended_whole() {
    grown(Site::sqlite());
}

#[test]
#[ignore = "needs PostgreSQL and MariaDB"]
fn a_grown_file_is_known_on_a_database_server_too() {
    grown(Site::postgres());
    grown(Site::mariadb());
}

#[test]
fn a_file_is_known_however_its_lines_end() {
    let plain = "id,amount\n1,1\n2,2\n";
    let ways = [
        plain.to_owned(),
        plain.trim_end().to_owned(),
        plain.replace('\n', "\r\n"),
        format!("\u{feff}{plain}"),
        format!("\u{feff}{}", plain.trim_end().replace('\n', "\r\n")),
    ];
    for first in &ways {
        let site = Site::sqlite();
        assert_eq!(load(&site, first).counts(), [2, 2, 0]);
        ways.iter()
            .filter(|again| *again != first)
            .for_each(|again| load(&site, again).fails(Blocked, "all 2 records"));
        site.has_each_once(2);
    }
}

#[test]
fn a_spreadsheets_line_breaks_within_quotes_are_known_too() {
    let site = Site::sqlite();
    site.sql("alter table claims add note text");
    let saved = "id,note\r\n1,\"a\nb\"\r\n";
    assert_eq!(load(&site, saved).counts(), [1, 1, 0]);
    load(&site, &saved.replace('\r', "")).fails(Blocked, "the one record");
}

#[test]
fn a_file_that_only_opens_like_an_earlier_one_is_loaded() {
    let site = Site::sqlite();
    let ending_in = |day: u64| (1..=5).fold(claims(1..=9, &[]), |text, id| text + &format!("{id},{day}\n"));
    assert_eq!(load(&site, "id,amount\n").counts(), [0; 3]);
    for day in 10..15 {
        assert_eq!(load(&site, &ending_in(day)).counts(), [14, 14, 0]);
    }
    load(&site, &(ending_in(12) + "15,0\n")).fails(Blocked, "all 14 records");
    assert_eq!(load(&site, "id,amount\n20,1").counts(), [1, 1, 0]);
    assert_eq!(load(&site, "id,amount\n20,15\n").counts(), [1, 1, 0]);
}

#[test]
fn a_file_is_known_though_what_closed_it_has_moved_or_gone() {
    for (first, again) in [
        ("id,amount\n1,1\n\n", "id,amount\n1,1\n2,2\n\n"),
        ("id,amount\r\n1,1\r\n\r\n\r\n", "id,amount\r\n1,1\r\n2,2\r\n"),
        ("id,amount\r\n1,1\r\n\x1a", "id,amount\r\n1,1\r\n2,2\r\n\x1a"),
        ("id,amount\r\n1,1\r\n\x1a", "id,amount\n1,1\n"),
    ] {
        let site = Site::sqlite();
        assert_eq!(load(&site, first).counts(), [1, 1, 0]);
        load(&site, again).fails(Blocked, "the one record");
    }
    let (site, step) = (Site::sqlite(), "read: {file: in.json}, write: {db: db, table: claims}");
    site.write("in.json", "[\n{\"id\": 1}\n]\n");
    assert_eq!(site.call(step).run().counts(), [1, 1, 0]);
    site.write("in.json", "[\n{\"id\": 1},\n{\"id\": 2}\n]\n");
    site.call(step).run().fails(Blocked, "the one record");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_file_that_several_workers_loaded_is_known_as_a_whole() {
    let site = Site::postgres();
    site.write("claims.csv", &claims(1..=3000, &[]));
    assert_eq!(spread(&site.call(&format!("{LOAD}, partitions: 3")), 3), [3000, 3000, 0]);
    load(&site, &claims(1..=3001, &[])).fails(Blocked, "all of the 3000 records");
    load(&site, &claims(1..=1500, &[])).fails(Blocked, "about 1500 of the 3000 records");
    // A sample of only the first worker's records would stop this.
    let others: String = claims(4001..=5500, &[]).split_inclusive('\n').skip(1).collect();
    assert_eq!(load(&site, &(claims(1..=1500, &[]) + &others)).counts(), [3000, 3000, 0]);
}

#[test]
fn snapshots_may_be_allowed_to_grow_and_are_still_appended_once_each() {
    let (site, step) = (Site::sqlite(), "read: {file: 'day*.csv'}, write: {db: db, table: claims}, allow_grown: true");
    for day in 1..=3 {
        site.write(&format!("day{day}.csv"), &claims(1..=day, &[]));
        assert_eq!(site.call(step).run().counts(), [day, day, 0]);
    }
}

fn rejects_come_again(site: Site) {
    site.write("claims.csv", &claims(1..=8, &[]));
    let strict = format!("{LOAD}, check: {{small: amount < 3}}, rejects: {{limit: 6}}");
    assert_eq!(site.call(&strict).run().counts(), [8, 2, 6]);
    load(&site, &claims(1..=9, &[])).fails(Blocked, "2 of the 8 records");
    assert_eq!(load(&site, &claims(3..=8, &[])).counts(), [6, 6, 0]);
    site.has_each_once(8);
}

#[test]
fn records_that_were_rejected_are_no_repeat() {
    rejects_come_again(Site::sqlite());
}

fn keys(site: Site) {
    for (number, (columns, map, is_safe)) in [
        ("id bigint primary key, amount bigint", "", true),
        ("id bigint not null, amount bigint not null, unique (id, amount)", "", true),
        ("id bigint unique, amount bigint", "", false),
        ("id bigint primary key, amount bigint", "id: id + 100", false),
        ("id bigint not null, amount bigint, day bigint not null, unique (id, day)", "day: 1", false),
    ]
    .into_iter()
    .enumerate()
    {
        site.sql(&format!("create table t{number} ({columns})"));
        let step = format!(
            "read: {{file: claims.csv}}, map: {{{map}}}, write: {{db: db, table: t{number}}}, rejects: {{limit: 9}}"
        );
        site.write("claims.csv", &claims(1..=8, &[]));
        assert_eq!(site.call(&step).run().counts(), [8, 8, 0]);
        site.write("claims.csv", &claims(1..=10, &[]));
        let grown = site.call(&step).run();
        if is_safe { assert_eq!(grown.counts(), [10, 2, 8]) } else { grown.fails(Blocked, "all 8 records") }
    }
}

#[test]
fn a_key_of_the_records_own_is_left_to_refuse_them() {
    keys(Site::sqlite());
}

#[test]
#[ignore = "needs PostgreSQL and MariaDB"]
fn keys_and_rejects_count_on_a_database_server_too() {
    for site in [Site::postgres, Site::mariadb] {
        keys(site());
        rejects_come_again(site());
    }
}

#[test]
fn a_copy_is_found_far_from_its_original_among_files_that_open_alike() {
    let site = Site::sqlite();
    let day = |day: u64, more: u64| {
        (100 * day..=100 * day + more).fold(claims(1..=8, &[]), |text, id| text + &format!("{id},0\n"))
    };
    (1..=9).for_each(|number| site.write(&format!("{number}.csv"), &day(number, 20)));
    site.write("6b.csv", &day(1, 21));
    site.call("read: {file: '*.csv'}, write: {db: db, table: claims}").run().fails(Blocked, "both are among");
}

#[test]
fn a_sort_that_runs_again_may_write_much_the_same_rejects() {
    let site = Site::sqlite();
    let step = "read: {file: claims.csv, csv: {fields: {amount: integer}}}, sort: {by: [amount]}, \
                write: {file: sorted.csv}, rejects: {limit: 9, write: {db: db, table: bad, create: true}}";
    for (bad, rejected) in [(&[3, 4, 5, 6][..], 4), (&[3, 4, 5, 6, 7], 5)] {
        site.write("claims.csv", &claims(1..=9, bad));
        assert_eq!(site.call(step).run().counts(), [9, 9 - rejected, rejected]);
    }
}

/// Version 2 only added tables.
fn from_version_1(site: Site) {
    assert_eq!(load(&site, &claims(1..=10, &[])).counts(), [10, 10, 0]);
    site.write("claims.csv", &claims(101..=300, &[250]));
    let half_done = site.call(LOAD);
    half_done.run().fails(Failed, "one reject too many");
    ["drop table dayend_openings", "drop table dayend_samples", "update dayend_ledger set version = 1"]
        .iter()
        .for_each(|sql| site.sql(sql));

    site.write("claims.csv", &claims(101..=300, &[]));
    assert_eq!(half_done.run().counts(), [200, 200, 0]);
    assert_eq!(site.count("dayend_ledger where version = 2"), 1);
    assert!(matches!(load(&site, &claims(1..=10, &[])).outcome, Ok(Outcome::Duplicate(_))));
    load(&site, &claims(101..=301, &[])).fails(Blocked, "already appended");
    site.has_each_once(210);
}

#[test]
fn a_ledger_of_version_1_is_upgraded() {
    from_version_1(Site::sqlite());
}

#[test]
#[ignore = "needs PostgreSQL and MariaDB"]
fn a_ledger_of_version_1_is_upgraded_on_a_database_server_too() {
    from_version_1(Site::postgres());
    from_version_1(Site::mariadb());
}

#[test]
fn a_resumed_glob_leaves_out_a_loaded_file_that_has_taken_a_waiting_ones_name() {
    let site = Site::sqlite();
    assert_eq!(load(&site, &claims(1..=10, &[])).counts(), [10, 10, 0]);
    site.write("in1.csv", &claims(101..=200, &[180]));
    site.write("in2.csv", &claims(201..=210, &[]));
    let glob = site.call(&LOAD.replace("claims.csv", "'in?.csv'"));
    glob.run().fails(Failed, "one reject too many");
    site.write("in1.csv", &claims(101..=200, &[]));
    site.write("in2.csv", &claims(1..=10, &[]));
    assert_eq!(glob.run().counts(), [100, 100, 0]);
    site.has_each_once(110);
}
