//! A file comes a second time with other bytes. It must be stopped, and one that is merely alike must not.

use std::ops::RangeInclusive;

use crate::on_every_database;
use crate::support::{CLAIMS_TABLE, Db, Site, claims, claims_with_bad};

/// Each is an id and a whole amount.
type Records = Vec<(u32, u32)>;

fn records(ids: RangeInclusive<u32>) -> Records {
    ids.map(|id| (id, id)).collect()
}

fn corrected(ids: RangeInclusive<u32>, is_changed: fn(u32) -> bool) -> Records {
    ids.map(|id| (id, if is_changed(id) { 0 } else { id })).collect()
}

struct Format {
    extension: &'static str,
    /// The step's keys, with `FILE` for the input.
    keys: &'static str,
    /// Two ways to save the same records.
    spellings: [fn(&Records) -> String; 2],
}

fn lines(records: &Records, line: impl Fn(u32, u32) -> String) -> String {
    records.iter().map(|&(id, amount)| line(id, amount)).collect()
}

const CSV: Format = Format {
    extension: "csv",
    keys: "read: {file: 'FILE', csv: {extra_rows: skip}}, write: {db: db, table: claims}",
    spellings: [
        |all| format!("id,name,amount\n{}Total,,{}\n", lines(all, |id, n| format!("{id},a b,{n}.50\n")), all.len()),
        |all| format!("\u{feff}Amount;ID;Name\r\n{}", lines(all, |id, n| format!("\"{n},5\";{id};\"a b\"\r\n"))),
    ],
};

const JSON: Format = Format {
    extension: "json",
    keys: "read: {file: 'FILE'}, write: {db: db, table: claims}",
    spellings: [
        |all| format!("[{}]", lines(all, |id, n| format!(r#",{{"id":{id},"amount":{n}.50}}"#)).split_off(1)),
        |all| {
            let object = |id, n| format!(",\n  {{\"amount\": {n}.5,\n   \"name\": null, \"id\": {id}}}");
            format!("[{}\n]\n", lines(all, object).split_off(1))
        },
    ],
};

const FIXED: Format = Format {
    extension: "txt",
    keys: "read: {file: 'FILE', fixed: {fields: {id: {type: integer, width: 6}, amount: {type: integer, width: 6}}}}, \
           write: {db: db, table: claims}",
    spellings: [
        |all| lines(all, |id, n| format!("{id:06}{n:06}\n")),
        |all| lines(all, |id, n| format!("{id:6}{n:6}\r\n")) + "\x1a",
    ],
};

/// Its header is the same every day, and its trailer counts the details.
const MAINFRAME: Format = Format {
    extension: "dat",
    keys: "read: {file: 'FILE', copybook: {path: day.cpy, encoding: ascii, framing: lines, \
           record_types: {field: kind, values: {H: head, D: detail, T: tail}}}}, \
           write: {records: detail, db: db, table: claims, columns: [id, amount]}",
    spellings: [|all| framed(all, "\n"), |all| framed(all, "\r\n")],
};

const COPYBOOK: &str = "       01 REC.
          05 KIND PIC X.
          05 HEAD.
             10 SENDER PIC X(12).
          05 DETAIL REDEFINES HEAD.
             10 ID PIC 9(6).
             10 AMOUNT PIC 9(6).
          05 TAIL REDEFINES HEAD.
             10 DETAILS PIC 9(12).
";

fn framed(all: &Records, end: &str) -> String {
    format!("HACME CLAIMS {end}{}T{:012}{end}", lines(all, |id, n| format!("D{id:06}{n:06}{end}")), all.len())
}

/// `said` is what stops the second file, or nothing if it must load. It comes in the other spelling, first under the
/// same name after the first was loaded, and then beside it in a glob.
#[track_caller]
fn check(format: &Format, first: &Records, second: &Records, said: &str) {
    let Format { extension, keys, spellings } = format;
    for (second_name, file) in [("a", "a"), ("a (1)", "a*")] {
        let site = Site::new();
        let db = Db::sqlite(&site);
        db.serve(&site, CLAIMS_TABLE);
        site.job("load", &format!("steps: {{load: {{{}}}}}", keys.replace("FILE", &format!("{file}.{extension}"))));
        site.write("day.cpy", COPYBOOK).write(&format!("a.{extension}"), spellings[0](first));
        let before = if file == "a" { site.dayend("run load --json", 0).counts()[1] as usize } else { 0 };
        site.write(&format!("{second_name}.{extension}"), spellings[1](second));
        if said.is_empty() {
            site.dayend("run load", 0);
            assert_eq!(db.count("claims") as usize, first.len() + second.len());
        } else {
            let words = if file == "a" { [said, "appended to claims, by load"] } else { ["repeats", "both are among"] };
            site.dayend("run load", 12).says(&words).says(&["allow_grown"]);
            assert_eq!(db.count("claims") as usize, before);
        }
    }
}

fn cases(format: &Format) {
    let without = |gone: u32| records(1..=500).into_iter().filter(|(id, _)| *id != gone).collect();
    // A few values in another order each day, after the same beginning.
    let codes = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        [records(1..=4), (0..300).map(|_| (7, random.u32(0..3))).collect()].concat()
    };
    let mostly_one = |seed| -> Records {
        let mut random = fastrand::Rng::with_seed(seed);
        (0..300).map(|at| (7, u32::from(at > 32 && random.u32(0..10) == 0))).collect()
    };
    for (first, second, said) in [
        // Grown, before any trailer.
        (records(1..=1), records(1..=2), "the one record"),
        (records(1..=20), records(1..=900), "all 20 records"),
        (records(1..=2000), records(1..=2001), "nearly all of the 2"),
        // Only saved again.
        (records(1..=3), records(1..=3), "all 3 records"),
        (codes(1), [codes(1), codes(2)].concat(), "all of the 30"),
        (records(1..=3), [records(1..=3), records(1..=3)].concat(), "all 3 records"),
        // Cut off.
        (records(1..=50), records(1..=4), "4 of the 50 records"),
        (records(1..=1000), records(1..=300), "repeats about"),
        // Corrected.
        (records(1..=4), corrected(1..=4, |id| id == 1), "3 of the 4 records"),
        (records(1..=50), corrected(1..=50, |id| id <= 10), "40 of the 50 records"),
        (records(1..=2000), corrected(1..=2000, |id| id % 10 == 1), "about 1"),
        (records(1..=500), without(2), "of the 50"),
        (without(250), corrected(1..=500, |id| id == 9), "repeats"),
        // Other files.
        (records(1..=1), records(2..=2), ""),
        (records(1..=50), records(51..=100), ""),
        (records(1..=3), corrected(1..=3, |id| id == 3), ""),
        (records(1..=2000), corrected(1..=2000, |id| id > 1200), ""),
        (records(1..=2000), corrected(1..=2000, |id| id > 40 && id % 2 == 1), ""),
        (codes(1), codes(2), ""),
        (mostly_one(1), mostly_one(2), ""),
        (vec![(1, 2)], vec![(2, 1)], ""),
    ] {
        println!("{} records and then {}: {said}", first.len(), second.len());
        check(format, &first, &second, said);
    }
}

#[test]
fn in_csv() {
    cases(&CSV);
}

#[test]
fn in_json() {
    cases(&JSON);
}

#[test]
fn in_fixed_width() {
    cases(&FIXED);
}

#[test]
fn between_a_header_and_a_trailer() {
    cases(&MAINFRAME);
}

on_every_database!(
    the_whole_file_is_known_however_its_load_was_cut,
    a_file_is_known_in_another_format,
    a_half_loaded_file_is_known_under_another_name_and_first_record,
    a_run_does_not_load_the_file_that_another_has_mended,
    a_half_done_load_does_not_go_on_once_another_has_loaded_its_rest,
);

fn job_of_one_file(site: &Site, db: &Db, keys: &str) {
    let load = format!("{{read: {{file: '${{file}}'}}, write: {{db: db, table: claims}}, {keys}}}");
    site.job("load", &format!("params: {{file: path}}\nsteps: {{load: {load}, after: {{run: [echo]}}}}"));
    db.serve(site, "");
}

fn a_half_loaded_file_is_known_under_another_name_and_first_record(site: &Site, db: &Db) {
    db.run(CLAIMS_TABLE);
    job_of_one_file(site, db, "checkpoint: {records: 100}");
    site.write("a.csv", claims_with_bad(1..=1000, &[950])).dayend("run load file=a.csv", 8);
    for is_abandoned in [false, true] {
        if is_abandoned {
            site.dayend("abandon 1", 0);
        }
        for mended in [claims(2..=1000), claims(5..=1000)] {
            site.write("b.csv", mended).dayend("run load file=b.csv", 12).says(&["900 rows", "b.csv repeats them"]);
        }
    }
    site.write("c.csv", claims(901..=1000)).dayend("run load file=c.csv", 0);
    db.has_claims(1..=1000);
}

fn a_run_does_not_load_the_file_that_another_has_mended(site: &Site, db: &Db) {
    db.run(CLAIMS_TABLE);
    job_of_one_file(site, db, "rejects: {limit: 0}");
    let every_other: Vec<u32> = (2..=300).step_by(2).collect();
    // The next delivery comes first. Then the first is mended in part, and then whole under another name.
    for (file, content, exit) in [
        ("1/a.csv", claims_with_bad(1..=300, &every_other), 8),
        ("2/a.csv", claims(301..=400), 0),
        ("3/a.csv", claims_with_bad(1..=300, &[1, 3, 5]), 8),
        ("4/b.csv", claims(1..=300), 0),
        ("5/a.csv", claims_with_bad(401..=501, &[501]), 8),
        ("6/a.csv", claims(501..=600), 0),
    ] {
        site.write(file, content).dayend(&format!("run load file={file}"), exit);
    }
    job_of_one_file(site, db, "rejects: {limit: 100%}");
    for run in [1, 3] {
        site.dayend(&format!("resume {run}"), 12).says(&["of the 300 records of the b.csv", "abandon this run"]);
    }
    site.dayend("resume 5", 4);
    db.has_claims(1..=600);
}

fn a_half_done_load_does_not_go_on_once_another_has_loaded_its_rest(site: &Site, db: &Db) {
    db.run(CLAIMS_TABLE);
    job_of_one_file(site, db, "checkpoint: {records: 100}");
    site.write("a.csv", claims_with_bad(1..=300, &[150])).dayend("run load file=a.csv", 8);
    site.write("b.csv", claims_with_bad(301..=600, &[450])).dayend("run load file=b.csv", 8);
    site.write("rest.csv", claims(101..=300)).dayend("run load file=rest.csv", 0);
    site.write("a.csv", claims(1..=300)).write("3/a.csv", claims(1..=300));
    for again in ["resume 1", "run load file=3/a.csv"] {
        site.dayend(again, 12).says(&["of the 200 records of the rest.csv", "abandon this run"]);
    }
    site.write("b.csv", claims(301..=600)).dayend("resume 2", 0);
    db.has_claims(1..=600);
}

/// Run 1 has committed the first 50 of the 300 records of a.csv, which is mended now.
fn half_loaded() -> (Site, Db) {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.run(CLAIMS_TABLE);
    job_of_one_file(&site, &db, "checkpoint: {records: 10}");
    site.write("a.csv", claims_with_bad(1..=300, &[55])).dayend("run load file=a.csv", 8);
    site.write("a.csv", claims(1..=300));
    (site, db)
}

#[test]
fn records_that_were_loaded_apart_meanwhile_are_known_in_any_order() {
    for apart in [vec![55], Vec::from_iter((51..=250).rev())] {
        let (site, db) = half_loaded();
        site.write("part.csv", claims(apart.iter().copied())).dayend("run load file=part.csv", 0);
        site.dayend("resume 1", 12).says(&["part.csv that has been appended since", "take those records out"]);
        site.write("a.csv", claims((1..=300).filter(|id| !apart.contains(id)))).dayend("resume 1", 0);
        db.has_claims(1..=300);
    }
}

#[test]
fn a_record_like_one_that_is_committed_does_not_keep_a_load_from_going_on() {
    let (site, db) = half_loaded();
    site.write("one.csv", claims([50])).dayend("run load file=one.csv", 0);
    site.dayend("resume 1", 0);
    assert_eq!(db.count("claims"), 301);
}

#[test]
fn a_rest_that_was_only_begun_does_not_go_on_once_the_whole_is_loaded() {
    for (bad, written) in [(75, 51..71), (51, 0..0)] {
        let (site, db) = half_loaded();
        site.write("rest.csv", claims_with_bad(51..=300, &[bad])).dayend("run load file=rest.csv", 8);
        if !written.is_empty() {
            site.dayend("resume 1", 12).says(&["by the unfinished load"]);
        }
        site.write("a.csv", claims((1..=300).filter(|id| !written.contains(id)))).dayend("resume 1", 0);
        site.write("rest.csv", claims(51..=300)).dayend("resume 2", 12).says(&["a.csv that has been appended since"]);
        db.has_claims(1..=300);
    }
}

#[test]
fn a_half_done_load_does_not_go_on_in_a_table_that_was_replaced() {
    let (site, db) = half_loaded();
    site.write("all.csv", claims(0..=300)).dayend("copy all.csv db --table claims --set write.mode=replace", 0);
    site.dayend("resume 1", 12).says(&["its 50 rows went when claims was replaced"]);
    db.has_claims(0..=300);
}

#[test]
fn an_item_does_not_finish_a_load_whose_rest_another_item_has_loaded() {
    let (site, db) = half_loaded();
    let step = "for_each: {files: '*a.csv'}, read: {file: '${item}'}, write: {db: db, table: claims}";
    site.job("each", &format!("steps: {{load: {{{step}}}}}")).write("1a.csv", claims(51..=300));
    site.dayend("run each", 12).says(&["1a.csv that has been appended since"]);
    db.has_claims(1..=300);
}

#[test]
fn a_glob_does_not_go_on_to_a_file_that_another_has_mended() {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.serve(&site, CLAIMS_TABLE);
    let step = "read: {file: 'in/*.csv'}, write: {db: db, table: claims}, checkpoint: {records: 50}";
    site.job("load", &format!("steps: {{load: {{{step}}}}}"));
    site.write("in/a.csv", claims(1..=100)).write("in/b.csv", claims_with_bad(101..=200, &[101]));
    site.write("in/c.csv", claims(201..=300)).dayend("run load", 8);
    site.write("mended.csv", claims(101..=200)).dayend("copy mended.csv db --table claims", 0);
    site.job("load", &format!("steps: {{load: {{{step}, rejects: {{limit: 1}}}}}}"));
    site.dayend("resume 1", 12).says(&["b.csv repeats", "take this file away"]);
    site.shell("rm in/b.csv && dayend resume 1").exits(4);
    db.has_claims(1..=300);
}

#[test]
fn an_abandoned_try_does_not_hide_the_load_that_got_through() {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.run(CLAIMS_TABLE);
    job_of_one_file(&site, &db, "checkpoint: {records: 10}");
    site.write("a.csv", claims_with_bad(1..=3000, &[15])).dayend("run load file=a.csv", 8);
    db.run("delete from claims");
    job_of_one_file(&site, &db, "rejects: {limit: 1}");
    site.dayend("run load file=a.csv --from-start", 4);
    site.write("b.csv", claims(5..=3010)).dayend("run load file=b.csv", 12).says(&["of the 3000 records"]);
}

#[test]
fn the_way_out_of_an_abandoned_glob_loads_all_its_files() {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.serve(&site, CLAIMS_TABLE);
    site.job(
        "load",
        "steps: {load: {read: {file: '*.csv'}, write: {db: db, table: claims}, checkpoint: {records: 10}}}",
    );
    site.write("a.csv", claims(1..=50)).write("b.csv", claims_with_bad(51..=150, &[140])).dayend("run load", 8);
    site.dayend("abandon 1", 0);
    site.write("b.csv", claims(51..=150)).dayend("run load", 12).says(&["--from-start if the table is then empty"]);
    db.run("delete from claims");
    site.dayend("run load --from-start", 0);
    db.has_claims(1..=150);
}

fn the_whole_file_is_known_however_its_load_was_cut(site: &Site, db: &Db) {
    db.serve(site, CLAIMS_TABLE);
    let cuts = ["", "--set partitions=3", "--set 'partitions={count: 2, key: id}'"];
    for (first, cut) in (1..).step_by(1000).zip(cuts) {
        let (last, copy) = (first + 999, format!("copy claims.csv db --set checkpoint.records=100 {cut}"));
        site.write("claims.csv", claims_with_bad(first..=last, &[first + 550])).dayend(&copy, 8);
        site.write("claims.csv", claims(first..=last)).dayend(&copy, 0);
        site.write("claims.csv", claims(first..=last + 1)).dayend(&copy, 12).says(&["all of the 1000 records"]);
        db.has_claims(1..=last);
    }
    // A sample of only the first attempt's records, or of one partition's, would stop these.
    for first in [1, 1001, 2001] {
        let others: String = claims(first + 5000..=first + 5399).split_inclusive('\n').skip(1).collect();
        site.write("half.csv", claims(first..=first + 599) + &others).dayend("copy half.csv db --table claims", 0);
    }
}

/// The first is read with inferred types, and the others with those of the table that it made.
fn a_file_is_known_in_another_format(site: &Site, db: &Db) {
    db.serve(site, "");
    let line = |id| format!("{id},2027-01-0{id},2027-01-0{id}T10:00:00,{id}.50,true,\"a, b\"\n");
    site.write("a.csv", (1..=5).fold("id,day,at_time,amount,paid,note\n".to_owned(), |text, id| text + &line(id)));
    site.dayend("copy a.csv db --table a", 0);
    for other in ["a.tsv", "a.jsonl", "a.parquet", "a.xlsx"] {
        site.dayend(&format!("copy a.csv {other}"), 0);
        site.dayend(&format!("copy {other} db --table a"), 12).says(&["all 5 records of the a.csv"]);
    }
    site.dayend("copy a.tsv db --table a --set allow_grown=true", 0);
    site.dayend("copy a.jsonl db --table a --allow-duplicate", 0);
    assert_eq!(db.count("a"), 15);
}

#[test]
fn an_old_file_is_found_among_many_that_open_alike() {
    let site = Site::new();
    Db::sqlite(&site).serve(&site, CLAIMS_TABLE);
    let day = |day: u32, more: u32| CSV.spellings[1](&[records(1..=8), records(100 * day..=100 * day + more)].concat());
    for number in 1..=6 {
        site.write(&format!("{number}.csv"), day(number, 20));
    }
    site.dayend("copy '?.csv' db --table claims", 0);
    site.write("late.csv", day(1, 21)).dayend("copy late.csv db --table claims", 12).says(&["of the 1.csv"]);
}
