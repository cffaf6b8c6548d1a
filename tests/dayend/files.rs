//! Files as outputs.

use crate::support::{Db, Site, claims, claims_with_bad, wait_until};

#[cfg(all(feature = "xlsx", feature = "parquet"))]
const OUTPUTS: [&str; 10] = ["csv", "tsv", "jsonl", "json", "xml", "xlsx", "parquet", "csv.gz", "jsonl.zst", "csv.zip"];
#[cfg(not(all(feature = "xlsx", feature = "parquet")))]
const OUTPUTS: [&str; 8] = ["csv", "tsv", "jsonl", "json", "xml", "csv.gz", "jsonl.zst", "csv.zip"];

fn every_output(folder: &str) -> String {
    let files =
        OUTPUTS.iter().map(|extension| format!("      - {{file: {folder}/all.{extension}}}\n")).collect::<String>();
    let by_key =
        format!("      - {{file: '{folder}/by-${{id % 3}}.csv', trailer: {{count: count(*), total: sum(amount)}}}}\n");
    format!(
        "steps:\n  all:\n    read: {{file: a.csv, csv: {{fields: {{amount: decimal}}}}}}\n    rejects: {{limit: 1}}\n    checkpoint: {{records: 200}}\n    write:\n{files}{by_key}"
    )
}

fn assert_same_files(site: &Site, expected: &str, found: &str) {
    assert_eq!(site.list(found), site.list(expected));
    for name in site.list(expected) {
        assert!(site.bytes(&format!("{found}/{name}")) == site.bytes(&format!("{expected}/{name}")), "{name} differs");
    }
}

#[test]
fn every_format_gives_its_records_back() {
    let site = Site::new();
    site.write("a.csv", claims(1..=50));
    for extension in OUTPUTS {
        site.dayend(&format!("copy a.csv out/a.{extension}"), 0);
        site.dayend(&format!("copy out/a.{extension} back.csv"), 0);
        assert_eq!(site.read("back.csv"), site.read("a.csv"), "{extension}");
    }
}

/// What the store keeps of replaced files, in the order of their contents.
fn replaced(site: &Site) -> String {
    site.shell("find .dayend -path '*/store.replaced/*' -type f -exec tail -qn 1 {} + | sort -n | xargs").out
}

#[test]
fn a_file_that_an_output_replaces_is_kept() {
    for sort in ["", "sort: {by: [n]}, "] {
        let site = Site::new();
        site.job("day", &format!("steps: {{s: {{read: {{file: a.csv}}, {sort}write: {{file: out/latest.csv}}}}}}"));
        let run = |n: u32| site.write("a.csv", format!("n\n{n}\n")).dayend("run day", 0).err;
        assert!(!run(1).contains("is kept") && !run(1).contains("is kept"));
        let said = run(2);
        let kept = said.split_once("which is kept as ").unwrap().1.lines().next().unwrap();
        assert_eq!([site.read(kept), site.read("out/latest.csv")], ["n\n1\n", "n\n2\n"]);
        run(30);
        assert_eq!((replaced(&site), site.list("out")), ("1 2\n".to_owned(), vec!["latest.csv".to_owned()]));

        site.write("dayend.yaml", "retention: {replaced: 0s}");
        site.shell("touch -d '1 minute ago' .dayend/store.replaced/*").exits(0);
        assert!(!run(4).contains("is kept"));
        assert_eq!(replaced(&site), "\n");
    }
}

#[test]
fn only_so_much_is_kept_of_replaced_files() {
    let site = Site::new();
    let copy = |n: u32, to: &str| site.write("a.csv", format!("n\n{n}\n")).dayend(&format!("copy a.csv {to}"), 0);
    let beside_those_kept = |line: &str| site.shell(&format!("cd .dayend/store.replaced/* && {line}")).exits(0).out;
    copy(1, "b.csv");
    copy(2, "b.csv");
    beside_those_kept("echo 0 > 20000101T000000.000000Z-b.csv");
    copy(3, "b.csv");
    assert_eq!(replaced(&site), "1 2\n");
    beside_those_kept("truncate -s 1G $(ls | head -n 1)");
    copy(4, "b.csv");
    assert_eq!(beside_those_kept("tail -qn 1 *"), "2\n3\n");
    beside_those_kept("last=$(ls | tail -n 1); for n in $(seq 98); do cp $last $last$n; done");
    copy(5, "b.csv");
    assert_eq!(replaced(&site), "3 ".repeat(99) + "4\n");

    beside_those_kept("touch -d '15 days ago' .");
    copy(6, "c.csv");
    assert_eq!(replaced(&site), "\n");
}

#[test]
fn killed_outputs_end_with_the_same_bytes() {
    let site = Site::new();
    site.write("a.csv", claims_with_bad(1..=3000, &[1234]))
        .job("calm", &every_output("calm"))
        .job("killed", &every_output("killed"));
    site.dayend("run calm", 4);
    let (last, kills) = site.kill_at_random(3, "run killed --date today", |_| {
        for name in site.list("killed").iter().filter(|name| !name.starts_with('.')) {
            assert!(
                site.bytes(&format!("killed/{name}")) == site.bytes(&format!("calm/{name}")),
                "{name} appeared before it was whole"
            );
        }
    });
    assert!(kills > 3 && matches!(last.code, Some(4 | 10)), "{kills} {last:?}");
    assert_same_files(&site, "calm", "killed");
    assert_eq!(site.rejects(2), ["1234 amount"]);
}

#[test]
#[ignore = "needs strace"]
fn a_crash_between_rename_and_record_is_recognised() {
    let site = Site::new();
    site.write("a.csv", claims(1..=10))
        .job("two", "steps: {s: {read: {file: a.csv}, write: [{file: out/one.csv}, {file: out/two.csv}]}}");
    let kill = || assert_eq!(site.kill_at_call("rename,renameat,renameat2", 2, "-f", "run two").code, None);
    kill();
    let inode = || site.shell("stat -c %i out/one.csv").exits(0).out;
    let before = inode();
    site.dayend("run two", 0);
    assert_eq!(
        (inode(), site.list("out"), site.read("out/two.csv")),
        (before, vec!["one.csv".into(), "two.csv".into()], claims(1..=10))
    );

    // A partner who has collected the file must not get it twice.
    kill();
    std::fs::remove_file(site.path("out/one.csv")).unwrap();
    site.dayend("run two", 12).says(&["one.csv", "--from-start"]);
    site.dayend("run two --from-start", 0);
    assert_eq!(site.list("out"), ["one.csv", "two.csv"]);
}

#[test]
#[ignore = "needs a user namespace, to mount a small disk"]
fn a_full_disk_fails_cleanly_and_resumes() {
    let site = Site::new();
    site.write("a.csv", claims(1..=20_000))
        .write("disk/placeholder", "")
        .job("sort", "steps: {s: {read: {file: a.csv}, sort: {by: id}, write: {file: disk/b.csv}}}");
    for command in ["copy a.csv disk/b.csv --set checkpoint.records=1000", "run sort"] {
        let script = format!(
            "mount -t tmpfs -o size=200k none disk; dayend {command}; echo exit $? with $(ls disk); mount -o \
             remount,size=2m disk;
             dayend {command}; echo exit $? with $(ls -A disk); cmp a.csv disk/b.csv"
        );
        site.shell(&format!("unshare --map-root-user --mount sh -c '{script}'")).exits(0).says(&[
            "No space left",
            "exit 8 with\n",
            "exit 0 with b.csv\n",
        ]);
    }
    site.dayend("log 1", 0).says(&["going on after"]);
}

#[test]
fn a_failure_leaves_the_old_file_and_abandoning_leaves_no_litter() {
    let site = Site::new();
    site.write("out/b.csv", "old")
        .write("a.csv", claims_with_bad(1..=100, &[55]))
        .shell("chmod 600 out/b.csv")
        .exits(0);
    let copy = "copy a.csv out/b.csv --set checkpoint.records=10 --set read.csv.fields.amount=decimal";
    site.dayend(copy, 8);
    site.dayend("abandon 1", 0);
    assert_eq!((site.list("out"), site.read("out/b.csv")), (vec!["b.csv".to_owned()], "old".to_owned()));
    site.dayend(copy, 8);
    // Unlike a table's, a file's committed records may change: it is simply written again.
    site.write("a.csv", claims(2..=100)).dayend(copy, 0);
    assert_eq!(site.read("out/b.csv"), claims(2..=100));
    site.shell("stat -c %a out/b.csv").says(&["600"]);
    site.dayend("copy a.csv ./a.csv", 2).says(&["also the step's input"]);
}

#[test]
fn an_interrupted_query_starts_its_file_again() {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.serve(&site, "");
    site.write("t.csv", claims(1..=2000)).dayend("copy t.csv db", 0);
    let running = site.start("copy db out/t.csv --table t --set rate=200");
    wait_until("some rows are committed", || {
        site.state_of(2, "copy") == "running" && site.show(2)["steps"][0]["written"] != 0
    });
    running.kill();
    db.run("delete from t where id = 1");
    site.dayend("copy db out/t.csv --table t", 0);
    assert_eq!((site.list("out"), site.read("out/t.csv")), (vec!["t.csv".to_owned()], claims(2..=2000)));
}

#[test]
fn each_key_gets_a_file_and_none_leaves_its_folder() {
    let site = Site::new();
    site.write("a.csv", "region,amount\nBC,1.50\nAB,2\n../up,3\nBC,4\n,5\n").job(
        "split",
        "
steps:
  s:
    read: {file: a.csv}
    write: {file: 'out/${region}.csv', csv: {header: false}, header: {kind: \"'H'\", region: region}, trailer: \
    {count: count(*), total: sum(amount)}}
    rejects: {limit: 2, write: {file: rejects.csv, columns: [record, raw]}}",
    );
    site.dayend("run split", 4);
    assert_eq!(site.list("out"), ["AB.csv", "BC.csv"]);
    assert_eq!(site.read("out/BC.csv"), "H,BC\nBC,1.50\nBC,4\n2,5.50\n");
    assert_eq!(site.read("rejects.csv"), "record,raw\n3,\"../up,3\"\n5,\",5\"\n");
}

#[test]
fn a_formula_reaches_a_spreadsheet_as_text() {
    let site = Site::new();
    site.write("a.jsonl", "{\"note\": \"=1+1\", \"n\": -5}\n").dayend("copy a.jsonl a.csv", 0);
    assert_eq!(site.read("a.csv"), "note,n\n'=1+1,-5\n");
    site.dayend("copy a.csv b.jsonl", 8).says(&["read.csv.formulas"]);
    site.dayend("copy a.csv c.jsonl --set read.csv.formulas=unguard", 0);
    assert_eq!(site.read("c.jsonl"), "{\"note\":\"=1+1\",\"n\":-5}\n");
}

#[test]
fn the_latest_file_can_be_picked_and_types_widen_over_files() {
    let site = Site::new();
    site.write("in/2.csv", "n\n2.5\n")
        .write("in/0.csv", "n\n")
        .write("in/1.csv", "n\n1\n")
        .write("in/.3.csv", "n\n3\n")
        .shell("touch -d tomorrow in/1.csv")
        .exits(0);
    assert_eq!(
        site.dayend("copy 'in/*.csv' - --set map.f=source.file", 0).out,
        "{\"n\":1,\"f\":\"1.csv\"}\n{\"n\":2.5,\"f\":\"2.csv\"}\n"
    );
    assert_eq!(site.dayend("copy 'in/*.csv' - --set read.latest=name", 0).out, "{\"n\":2.5}\n");
    assert_eq!(site.dayend("copy 'in/*.csv' - --set read.latest=modified", 0).out, "{\"n\":1}\n");
    site.write("in/4.csv", "m\n1\n").dayend("copy 'in/*.csv' -", 8).says(&["4.csv", "`m`"]);
}

#[test]
#[ignore = "needs gzip, zstd and zip"]
fn damaged_and_hostile_archives_are_refused() {
    let site = Site::new();
    site.write("a.csv", claims(1..=5000)).write("b.csv", "n\n1\n");
    site.shell(
        "gzip < a.csv | head -c 9000 > cut.csv.gz; head -c 2G /dev/zero | zstd > bomb.csv.zst; zip -q two.zip \
        a.csv b.csv",
    )
    .exits(0);
    assert_eq!(site.dayend("copy cut.csv.gz -", 8).says(&["cut short"]).out, "");
    site.dayend("copy bomb.csv.zst -", 8).says(&["500 times"]);
    site.dayend("copy two.zip -", 8).says(&["read.member", "a.csv, b.csv"]);
    assert_eq!(site.dayend("copy two.zip - --set read.member=b.csv", 0).out, "{\"n\":1}\n");
}

#[test]
fn a_killed_sort_gives_the_same_bytes_and_leaves_nothing() {
    let site = Site::new();
    let lines = |ids: &mut dyn Iterator<Item = u32>| {
        format!("n,text\n{}", ids.map(|n| format!("{n},{n:060}\n")).collect::<String>())
    };
    site.write("a.csv", lines(&mut (0..20_000).map(|n| n * 7919 % 20_000)))
        .write("b.csv", lines(&mut (19_990..30_000)));
    site.job(
        "sort",
        "steps: {s: {read: {file: [a.csv, b.csv]}, sort: {by: n desc, unique: true, memory: 1MB}, \
        filter: n > 0, write: {file: out/c.csv}}}",
    );
    let (last, kills) = site.kill_at_random(5, "run sort --json", |_| {});
    assert!(kills > 0);
    assert_eq!(last.exits(0).counts(), [30_010, 29_999, 11, 0]);
    assert!(site.read("out/c.csv") == lines(&mut (1..30_000).rev()) && site.list("out") == ["c.csv"]);
}

#[test]
fn inspect_says_what_a_file_is_and_where_it_goes_wrong() {
    let site = Site::new();
    site.write("a.csv", "Title\n\nid;day\n1;2027-01-31\n2\n");
    let found = site.dayend("inspect a.csv --json", 4).json();
    assert_eq!(
        (&found["format"], &found["records"], &found["first_reject"]["record"]),
        (&"csv".into(), &2.into(), &2.into())
    );
    assert_eq!(found["first_records"][0]["day"], "2027-01-31");
    site.dayend("inspect a.csv", 4).says(&["day", "date", "line 5"]);
}

#[test]
fn a_job_that_prints_its_records_prints_nothing_else_there() {
    let site = Site::new();
    site.write("a.csv", "id\n1\n2\n").job("print", "steps: {a: {read: {file: a.csv}, write: {file: '-', jsonl: {}}}}");
    for command in ["run print", "run print --json"] {
        let ran = site.dayend(command, 0);
        assert_eq!(ran.out, "{\"id\":1}\n{\"id\":2}\n");
        assert!(ran.err.contains("succeeded"), "{}", ran.err);
    }
    // The reader of both streams has left before the run begins.
    site.shell("mkfifo gone; (read _ < gone; dayend run print 2>&1; echo $? > code) | (exec <&-; echo > gone)");
    assert_eq!(site.read("code"), "0\n");
}
