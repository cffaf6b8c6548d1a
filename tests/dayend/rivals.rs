//! Two runs meet at one half-done load. Neither may succeed without its own rows.

use crate::support::{CLAIMS_TABLE, Db, Site, claims, claims_with_bad};

const AFTER: &str = ", after: {run: [echo]}";
/// It makes another run of the same date, and has no say in any row.
const IDLE_PATH: &str = "params: {idle: {type: path, default: a}}";

fn site_with(keys: &str, more_steps: &str) -> (Site, Db) {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.serve(&site, CLAIMS_TABLE);
    job(&site, keys, more_steps);
    (site, db)
}

fn job(site: &Site, keys: &str, more_steps: &str) {
    let steps = format!("steps: {{load: {{checkpoint: {{records: 10}}, {keys}}}{more_steps}}}");
    site.job("load", &format!("params: {{p: {{default: A}}}}\n{steps}"));
}

const BY_PATTERN: &str = "read: {file: '*${p}*.csv'}, write: {db: db, table: claims}";

#[test]
fn a_blocked_run_loads_the_files_that_its_rival_did_not() {
    let (site, db) = site_with(BY_PATTERN, AFTER);
    site.write("1A.csv", claims_with_bad(1..=100, &[55])).write("2AB.csv", claims(101..=200));
    site.write("3B.csv", claims(201..=300)).dayend("run load p=A", 8);
    site.dayend("run load p=B", 12);
    site.write("1A.csv", claims(1..=100)).dayend("resume 1", 0);
    site.dayend("resume 2", 4).says(&["2AB.csv was already appended"]);
    db.has_claims(1..=300);
}

#[test]
fn a_load_of_other_files_is_not_taken_over() {
    let (site, db) = site_with(BY_PATTERN, "");
    site.write("1AB.csv", claims_with_bad(1..=100, &[55])).write("2A.csv", claims(101..=200));
    site.write("3B.csv", claims(201..=300)).dayend("run load p=A", 8);
    site.write("1AB.csv", claims(1..=100)).dayend("run load p=B", 12).says(&["would leave 3B.csv out"]);
    site.dayend("resume 1", 0);
    site.dayend("resume 2", 4);
    db.has_claims(1..=300);
}

#[test]
fn a_part_of_a_load_is_not_taken_for_all_of_it() {
    let (site, db) = site_with(BY_PATTERN, "");
    site.write("A1.csv", claims_with_bad(1..=100, &[55])).write("A2.csv", claims(101..=200)).dayend("run load", 8);
    site.write("A1.csv", claims(1..=100)).dayend("run load p=A1", 12).says(&["would leave A2.csv out"]);
    site.dayend("resume 1", 0);
    db.has_claims(1..=200);
}

#[test]
fn a_run_that_was_blocked_keeps_its_own_work() {
    let (site, db) = site_with(BY_PATTERN, "");
    site.write("A.csv", claims_with_bad(1..=100, &[5])).dayend("run load --date 2027-01-01", 8);
    site.write("A.csv", claims_with_bad(101..=200, &[155])).dayend("run load --date 2027-01-02", 8);
    site.write("A.csv", claims(1..=100)).dayend("resume 1", 12);
    site.write("A.csv", claims(101..=200)).dayend("resume 2", 0);
    site.write("A.csv", claims(1..=100)).dayend("resume 1", 0);
    db.has_claims(1..=200);
}

#[test]
fn abandoning_a_run_frees_the_one_that_it_blocked() {
    let (site, db) = site_with(BY_PATTERN, AFTER);
    site.write("A.csv", claims_with_bad(1..=100, &[55])).dayend("run load --date 2027-01-01", 8);
    site.write("A.csv", claims(51..=150)).dayend("run load --date 2027-01-02", 12);
    site.dayend("abandon 1", 0);
    site.dayend("resume 2", 0);
    db.has_claims(1..=150);
}

#[test]
fn abandoning_a_blocked_run_leaves_its_rivals_load_alone() {
    for commands in [["abandon 2", "resume 1"], ["resume 1", "abandon 2"]] {
        let (site, db) = site_with(BY_PATTERN, AFTER);
        site.write("A.csv", claims_with_bad(1..=100, &[55])).dayend("run load --date 2027-01-01", 8);
        site.write("A.csv", claims(51..=150)).dayend("run load --date 2027-01-02", 12);
        site.write("A.csv", claims(1..=100));
        for command in commands {
            site.dayend(command, 0).says(&[if command == "abandon 2" { "; 0 records" } else { "succeeded" }]);
        }
        db.has_claims(1..=100);
    }
}

#[test]
fn a_run_is_not_superseded_by_one_that_the_same_load_blocked() {
    let (site, db) = site_with(&format!("{BY_PATTERN}, duplicates: skip"), "");
    site.write("1A.csv", claims_with_bad(1..=100, &[55])).write("2ABC.csv", claims(101..=200));
    site.write("3C.csv", claims(201..=300)).dayend("run load p=A", 8);
    site.dayend("run load p=B", 12);
    site.dayend("run load p=C", 12);
    site.write("1A.csv", claims(1..=100)).dayend("resume 1", 0);
    site.dayend("resume 2", 0);
    site.dayend("resume 3", 0);
    db.has_claims(1..=300);
}

/// Its first step fails while there is a file named `stop`.
fn behind_a_gate(more_keys: &str) -> String {
    let load = format!("load: {{checkpoint: {{records: 10}}, {BY_PATTERN}{more_keys}}}");
    format!("params: {{p: {{default: A}}}}\nsteps: {{gate: {{shell: test ! -e stop}}, {load}}}")
}

/// Run 1 has loaded half of A.csv.
fn half_done_behind_a_gate(more_keys: &str) -> (Site, Db) {
    let (site, db) = site_with(BY_PATTERN, "");
    site.job("load", &behind_a_gate(more_keys));
    site.write("A.csv", claims_with_bad(1..=100, &[55])).dayend("run load --date 2027-01-01", 8);
    (site, db)
}

const ONE_ITEM: &str = ", for_each: {values: [one]}";

#[test]
fn a_rerun_does_not_lose_sight_of_a_half_done_load() {
    for keys in ["", ONE_ITEM] {
        let (site, db) = half_done_behind_a_gate(keys);
        site.shell("(head -1 A.csv; tail -n +2 A.csv | sed 55d | tac) >A2.csv; rm A.csv").exits(0);
        for _ in 0..3 {
            site.dayend("rerun 1 gate", 12).says(&["50 rows"]);
        }
        db.has_claims(1..=50);
    }
}

#[test]
fn abandoning_reaches_a_load_from_before_a_rerun_only_if_it_is_the_runs_own() {
    for keys in ["", ONE_ITEM] {
        let (site, db) = half_done_behind_a_gate(keys);
        site.write("A.csv", claims(51..=150)).dayend("run load --date 2027-01-02", 12);
        site.write("stop", "").dayend("rerun 1 gate", 8);
        site.dayend("abandon 2", 0).says(&["; 0 records"]);
        site.write("A.csv", claims(1..=100)).shell("rm stop && dayend resume 1").exits(0);
        site.write("stop", "").dayend("rerun 1 gate", 8);
        site.dayend("abandon 1", 0).says(&["; 0 records"]);
        db.has_claims(1..=100);

        let (site, _db) = half_done_behind_a_gate(keys);
        site.write("stop", "").dayend("rerun 1 gate", 8);
        site.dayend("abandon 1", 0).says(&["; 50 records"]);
        site.write("A.csv", claims(1..=100)).shell("rm stop && dayend run load").exits(12).says(&["abandoned"]);
    }
}

#[test]
fn abandoning_reaches_a_load_whose_step_has_gained_or_lost_its_items_since() {
    for (before, after) in [(ONE_ITEM, ""), ("", ONE_ITEM)] {
        let (site, _db) = half_done_behind_a_gate(before);
        site.job("load", &behind_a_gate(after)).write("stop", "").dayend("rerun 1 gate", 8);
        site.dayend("abandon 1", 0).says(&["; 50 records"]);
    }
}

#[test]
fn abandoning_counts_a_load_once_that_a_former_item_began() {
    let (site, _db) = half_done_behind_a_gate(ONE_ITEM);
    site.write("stop", "").dayend("rerun 1 gate", 8);
    site.job("load", &behind_a_gate("")).shell("rm stop && dayend resume 1").exits(8);
    site.dayend("abandon 1", 0).says(&["; 50 records"]);
}

#[test]
fn a_run_is_not_abandoned_while_its_load_from_before_a_rerun_is_out_of_reach() {
    let (site, db) = half_done_behind_a_gate("");
    site.write("stop", "").dayend("rerun 1 gate", 8);
    site.set_env("DB_URL", "sqlite:gone/claims.db").dayend("abandon 1", 8);
    site.set_env("DB_URL", &db.url()).dayend("abandon 1", 0).says(&["; 50 records"]);
}

#[test]
fn a_load_that_two_runs_worked_on_does_not_go_on_once_either_is_abandoned() {
    for run in [1, 2] {
        let (site, db) = half_done_behind_a_gate("");
        site.dayend("run load --date 2027-01-02", 8);
        site.dayend(&format!("abandon {run}"), 0).says(&["; 50 records"]);
        db.run("delete from claims where id > 1");
        site.write("A.csv", claims(1..=100)).dayend(&format!("resume {}", 3 - run), 12).says(&["abandoned"]);
    }
}

#[test]
fn a_run_can_be_abandoned_when_a_rerun_has_taken_away_its_tables_name() {
    let (site, _db) = site_with(BY_PATTERN, "");
    let load = "load: {read: {file: a.csv}, write: {db: db, table: '${steps.name.output}'}}";
    site.job("load", &format!("steps: {{name: {{shell: test ! -e stop && echo claims}}, {load}}}"));
    site.write("a.csv", claims(1..=10)).dayend("run load", 0);
    site.write("stop", "").dayend("rerun 1 name", 8);
    site.dayend("abandon 1", 0).says(&["left as it is"]);
}

#[test]
fn a_program_may_go_on_with_a_listed_file_under_another_name() {
    let keys = "for_each: {files: '*.csv'}, read: {file: '${item}'}, program: {run: [cat]}";
    let (site, db) = site_with(&format!("{keys}, write: {{db: db, table: claims}}"), AFTER);
    site.job("load", &site.read("jobs/load.yaml").replace("params: {p: {default: A}}", IDLE_PATH));
    site.write("a.csv", claims_with_bad(1..=100, &[55])).dayend("run load --date 2027-01-01", 8);
    site.write("b.csv", claims(1..=100)).shell("rm a.csv").exits(0);
    site.dayend("run load --date 2027-01-02", 12).says(&["the business date 2027-01-01"]);
    site.dayend("run load idle=b --date 2027-01-01", 0);
    db.has_claims(1..=100);
}

#[test]
fn items_that_share_a_file_are_not_left_out() {
    for items in [
        "for_each: {values: ['0', '1']}, filter: 'cast(id % 2 as text) = item'",
        "for_each: {db: db, query: 'select 0 as odd, 9 as z union select 1, 9'}, filter: 'id % 2 = item.odd * item.z / 9'",
    ] {
        let (site, db) = site_with(&format!("{items}, read: {{file: a.csv}}, write: {{db: db, table: claims}}"), "");
        site.write("a.csv", claims(1..=100)).dayend("run load", 12).says(&["for another item"]);
        site.dayend("run load --allow-duplicate", 0);
        db.has_claims(1..=100);
    }
}

#[test]
fn a_listed_file_that_only_the_program_reads_makes_another_item() {
    let keys = "for_each: {files: '*.txt'}, read: {file: a.csv}, program: {run: [cat]}";
    let (site, _db) = site_with(&format!("{keys}, write: {{db: db, table: claims}}"), "");
    site.write("north.txt", "n").write("south.txt", "s").write("a.csv", claims(1..=100));
    site.dayend("run load", 12).says(&["for another item"]);
}

#[test]
fn a_file_that_a_rival_wrote_is_written_again() {
    let read = "read: {file: a.csv, csv: {fields: {id: integer, name: text, amount: 'decimal(11,2)'}}}";
    let keys = format!("{read}, map: {{tag: params.p}}, write: {{file: out.csv, columns: [tag]}}");
    let (site, _db) = site_with(&keys, AFTER);
    site.write("a.csv", claims_with_bad(1..=2, &[2])).dayend("run load p=A", 8);
    site.write("a.csv", claims(1..=2)).dayend("run load p=B", 0);
    site.dayend("resume 1", 0);
    assert_eq!(site.read("out.csv"), "tag\nA\nA\n");
}

#[test]
fn a_later_date_that_finishes_a_load_warns_of_its_own_file() {
    let (site, db) = site_with(BY_PATTERN, "");
    site.write("1A.csv", claims_with_bad(1..=100, &[55])).dayend("run load --date 2027-01-01", 8);
    site.write("1A.csv", claims(1..=100)).write("2A.csv", claims(101..=200));
    site.dayend("run load --date 2027-01-02", 4).says(&["2A.csv is not part of that load"]);
    site.dayend("run load --date 2027-01-03", 4);
    db.has_claims(1..=200);
}

#[test]
fn a_load_does_not_go_on_with_other_parameters() {
    let write = "write: {db: db, table: tagged, create: true, mode: upsert, key: [id, tag]}";
    let read = "read: {file: a.csv, csv: {fields: {id: integer, name: text, amount: 'decimal(11,2)'}}}";
    for tag in ["params.p", r#""'tag ' ||\nparams.p""#] {
        let (site, db) = site_with(&format!("{read}, map: {{tag: {tag}}}, {write}"), AFTER);
        site.write("a.csv", claims_with_bad(1..=100, &[55])).dayend("run load p=A", 8);
        site.write("a.csv", claims(1..=100)).dayend("run load p=B", 12).says(&["another value for `params.p`"]);
        site.dayend("resume 1", 0);
        site.dayend("resume 2", 0);
        assert_eq!(db.count("tagged"), 200);
    }
}

#[test]
fn a_parameter_has_a_say_however_it_is_spelled_and_a_field_of_its_name_has_none() {
    let lookup = |source: &str| format!("lookup: {{l: {{db: db, {source}, key: {{one: '1'}}}}}}");
    for (rules, exit) in [
        (r#"map: {name: 'params."biz-unit"'}"#.to_owned(), 12),
        ("map: {name: params.BizUnit}".to_owned(), 12),
        (lookup("table: 'unit_${biz_unit}'"), 12),
        (lookup("table: 'unit_${lower(biz_unit)}'"), 12),
        (lookup("query: 'select 1 as one, 1||:biz_unit as unit'"), 12),
        ("map: {name: params.biz_unit::text}".to_owned(), 12),
        ("lookup: {l: {db: 'sqlite:${biz_unit}.db', query: 'select 1 as one', key: {one: '1'}}}".to_owned(), 12),
        ("program: {run: [cat]}".to_owned(), 12),
        ("lookup: {l: {db: unit, query: 'select 1 as one', key: {one: '1'}}}".to_owned(), 12),
        ("map: {biz_unit: name, name: biz_unit}".to_owned(), 0),
        (r#"map: {name: "'params.biz_unit'"}"#.to_owned(), 0),
        (lookup("query: 'select 1 as one -- :biz_unit'"), 0),
    ] {
        let (site, db) = site_with(BY_PATTERN, "");
        site.write("a.db", "").write("b.db", "");
        site.write("dayend.yaml", "connections: {db: '${env.DB_URL}', unit: 'sqlite:${biz_unit}.db'}");
        db.run("create table unit_a (one integer); create table unit_b (one integer)");
        let ends = "read: {file: a.csv}, write: {db: db, table: claims, columns: [id, name, amount]}";
        let steps = format!("{{load: {{checkpoint: {{records: 10}}, {ends}, {rules}}}{AFTER}}}");
        site.job("load", &format!("params: {{biz-unit: text}}\nsteps: {steps}"));
        site.write("a.csv", claims_with_bad(1..=100, &[55])).dayend("run load biz-unit=a", 8);
        site.write("a.csv", claims(1..=100)).dayend("run load biz-unit=b", exit);
        assert_eq!(db.count("claims"), if exit == 0 { 100 } else { 50 }, "{rules}");
    }
}

#[test]
fn a_load_does_not_go_on_with_another_result_or_environment() {
    let read = "read: {file: a.csv, csv: {fields: {id: integer, name: text, amount: 'decimal(11,2)'}}}";
    let write = "write: {db: db, table: tagged, create: true, mode: upsert, key: [id, tag]}";
    let program = "program: {run: [sed, -u, -e, 's/^{/{\"tag\":\"A\",/'], fields: {tag: text}}";
    for (rules, name) in [
        ("map: {tag: 'steps.\"pick-tag\".output'}".to_owned(), "`steps.pick-tag.output`"),
        ("map: {tag: \"coalesce(env.TAG, 'none')\"}".to_owned(), "`env.TAG`"),
        ("map: {tag: 'env.TAG::text'}".to_owned(), "`env.TAG`"),
        (format!("env: {{T: '${{steps.pick_tag.output}}'}}, {program}"), "`steps.pick-tag.output`"),
    ] {
        let (site, db) = site_with(BY_PATTERN, "");
        let load = format!("load: {{checkpoint: {{records: 10}}, {read}, {rules}, {write}}}");
        site.job("load", &format!("{IDLE_PATH}\nsteps: {{pick-tag: {{shell: 'echo $TAG'}}, {load}}}"));
        site.write("a.csv", claims_with_bad(1..=100, &[55])).shell("TAG=A dayend run load --date 2027-01-01").exits(8);
        site.write("a.csv", claims(1..=100));
        for other in ["TAG=B dayend run load --date 2027-01-02", "dayend run load --date 2027-01-03"] {
            site.shell(other).exits(12).says(&["another value for", name]);
        }
        site.shell("TAG=A TA=other dayend run load idle=b --date 2027-01-01").exits(0);
        assert_eq!(db.rows("select tag || count(*) from tagged group by tag"), ["A100"]);
    }
}

#[test]
fn a_lookups_database_may_be_spelled_otherwise() {
    let lookup = "lookup: {same: {db: '${env.OTHER}', query: 'select 1 as one', key: {one: '1'}}}";
    let (site, db) = site_with(&format!("{BY_PATTERN}, {lookup}"), "");
    site.write("other.db", "").write("1A.csv", claims_with_bad(1..=100, &[55]));
    site.shell("OTHER=sqlite:other.db dayend run load --date 2027-01-01").exits(8);
    site.write("1A.csv", claims(1..=100)).shell("OTHER=sqlite:./other.db dayend run load --date 2027-01-02").exits(0);
    db.has_claims(1..=100);
}

#[test]
fn an_abandoned_query_is_not_appended_again_on_its_date() {
    let keys = "read: {db: db, query: 'select * from source order by id'}, write: {db: db, table: claims}";
    let (site, db) = site_with(&format!("{keys}, check: {{known: id <> 55}}"), AFTER);
    site.write("a.csv", claims(1..=100)).dayend("copy a.csv db --table source", 0);
    site.dayend("run load --date 2027-01-01", 8);
    db.run("update source set amount = 0");
    job(&site, keys, AFTER);
    site.dayend("abandon 2", 0);
    site.dayend("run load --date 2027-01-01", 12).says(&["50 rows", "abandoned"]);
    site.dayend("run load --date 2027-01-02", 0);
    assert_eq!(db.count("claims"), 150);
}

#[test]
fn a_file_for_each_key_is_written_for_each_run() {
    let read = "read: {file: '${p}.csv', csv: {fields: {id: integer, name: text, amount: 'decimal(11,2)'}}}";
    let (site, _db) =
        site_with(&format!("{read}, map: {{half: id % 2}}, write: {{file: 'out/${{p}}${{half}}.csv'}}"), "");
    site.write("A.csv", claims_with_bad(1..=100, &[55])).dayend("run load p=A", 8);
    site.write("B.csv", claims(1..=100)).dayend("run load p=B", 0);
    site.write("A.csv", claims(1..=100)).dayend("resume 1", 0);
    assert_eq!(site.list("out"), ["A0.csv", "A1.csv", "B0.csv", "B1.csv"]);
}
