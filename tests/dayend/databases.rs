//! What every database must do as a target and a source.

use crate::support::{CLAIMS_TABLE, Db, Site, claims, claims_with_bad, wait_until};

crate::on_every_database![
    a_created_table_gives_back_every_value,
    fields_meet_columns_by_name,
    a_value_that_would_be_bent_is_a_reject,
    refused_rows_are_found_and_the_rest_are_kept,
    the_limit_counts_over_attempts_and_its_record_can_be_fixed,
    a_share_is_a_limit_too,
    an_upsert_keeps_the_last_record_of_each_key,
    a_replacement_is_all_or_nothing,
    several_tables_commit_together,
    a_glob_is_frozen_and_each_file_is_claimed,
    rejects_go_to_a_table_once_and_can_be_corrected,
    a_query_is_not_mixed_with_a_later_snapshot,
    random_kills_lose_and_double_nothing,
    twenty_launches_load_once,
    a_signal_stops_at_a_checkpoint,
    statements_run_once,
    a_lookup_sees_the_steps_earlier_records,
];

fn a_created_table_gives_back_every_value(site: &Site, db: &Db) {
    db.serve(site, "");
    let csv = "id,zip,amount,wide,day,seen,at,flag,note\n\
        1,00123,-0.05,12345678901234567.89,2027-01-31,2027-01-31T23:59:59.25,9999-12-31T23:59:59Z,true,\"it's \"\"x\"\"; drop table t; --\"\n\
        9223372036854775807,,1.5,1.5,,,,false,\"\\.\"\n\
        3,NA,,,0001-01-01,1899-12-31T00:00:00,1970-01-01T00:00:00Z,,#null é\n";
    site.write("all.csv", csv);
    assert_eq!(site.dayend("copy all.csv db --table t --json", 0).counts(), [3, 3, 0, 0]);
    // The second load takes its types from the table, where the first inferred them.
    site.write("more.csv", csv.replace("NA", "XX"));
    site.dayend("copy more.csv db --table t --set 'filter=wide > 2 and zip is not null'", 0);
    site.dayend("copy db back.csv --table t", 0);
    assert_eq!(site.read("back.csv"), format!("{csv}{}\n", csv.lines().nth(1).unwrap()));
}

fn fields_meet_columns_by_name(site: &Site, db: &Db) {
    db.serve(site, "create table t (claim_id integer, served_on date, region varchar(2) default 'BC')");
    site.write("a.csv", "Claims for January\n\nServed-On; Claim ID\n25/12/2026;1\n\n01/02/2027;2\n");
    site.dayend("copy a.csv db --table t", 0);
    assert_eq!(db.rows("select * from t order by 1"), ["1|2026-12-25|BC", "2|2027-02-01|BC"]);
    site.write("b.csv", "claim_id,served_on\n3,01/02/2027\n")
        .dayend("copy b.csv db --table t", 8)
        .says(&["01/02/2027", "format"]);
    site.write("c.csv", "claim_id,regoin\n4,AB\n")
        .dayend("copy c.csv db --table t", 2)
        .says(&["regoin", "did you mean `region`"]);
    site.dayend("copy c.csv db --table t --set write.columns=[claim_id]", 0);
    site.dayend("copy c.csv db --table missing --set write.create=false", 2)
        .says(&["there is no table", "create: true"]);
    assert_eq!(db.count("t"), 3);
}

fn a_value_that_would_be_bent_is_a_reject(site: &Site, db: &Db) {
    db.serve(site, "create table t (n integer, amount numeric(11,2), day date)");
    let rows = [
        "1,1.005,",
        "2,1234567890.00,",
        "3.5,1,",
        "4,1,2027-02-30",
        "5,1,2027-01-31 10:00",
        "6,1",
        "7,1,,x",
        "8,1.2500,2027-01-31",
    ];
    site.write("a.csv", format!("n,amount,day\n{}\n", rows.join("\n")));
    site.dayend("copy a.csv db --table t", 8).says(&["record 1", "line 2", "amount", "1.005", "dayend resume 1"]);
    assert_eq!(site.dayend("copy a.csv db --table t --set rejects.limit=7 --json", 4).counts(), [8, 1, 0, 7]);
    assert_eq!(site.rejects(1), ["1 amount", "2 amount", "3 n", "4 day", "5 day", "6 -", "7 -"]);
    assert_eq!(db.rows("select * from t"), ["8|1.25|2027-01-31"]);
}

fn refused_rows_are_found_and_the_rest_are_kept(site: &Site, db: &Db) {
    let deferred = if matches!(db, Db::Mariadb(_)) { "" } else { "deferrable initially deferred" };
    db.serve(
        site,
        &format!(
            "create table parents (id integer primary key); insert into parents values (1);
         create table t (id integer primary key, parent integer not null, size integer check (size > 0),
                         foreign key (parent) references parents (id) {deferred})"
        ),
    );
    let line = |record: u32| match record {
        700 => "699,1,1\n".to_owned(),
        1 | 1500 | 1501 => format!("{record},2,1\n"),
        2000 => format!("{record},,1\n"),
        3000 => format!("{record},1,0\n"),
        _ => format!("{record},1,1\n"),
    };
    site.write("a.csv", format!("id,parent,size\n{}", (1..=3000).map(line).collect::<String>()));
    assert_eq!(site.dayend("copy a.csv db --table t --set rejects.limit=6 --json", 4).counts(), [3000, 2994, 0, 6]);
    let records: Vec<String> = site.rejects(1).iter().map(|it| it.split(' ').next().unwrap().to_owned()).collect();
    assert_eq!(records, ["1", "700", "1500", "1501", "2000", "3000"]);
    assert_eq!(
        site.dayend("rejects 1 --raw", 0).out,
        "id,parent,size\n1,2,1\n699,1,1\n1500,2,1\n1501,2,1\n2000,,1\n3000,1,0\n"
    );
    assert_eq!(db.count("t"), 2994);
}

fn the_limit_counts_over_attempts_and_its_record_can_be_fixed(site: &Site, db: &Db) {
    db.serve(site, CLAIMS_TABLE);
    let copy = "copy claims.csv db --set rejects.limit=1 --set checkpoint.records=10 --json";
    site.write("claims.csv", claims_with_bad(1..=100, &[5, 25, 85]));
    assert_eq!(site.dayend(copy, 8).counts(), [20, 19, 0, 1]);
    assert_eq!(site.dayend(copy, 8).says(&["record 25"]).counts(), [20, 19, 0, 1]);
    site.write("claims.csv", claims_with_bad(1..=100, &[5, 85])).delete_store();
    assert_eq!(site.dayend(copy, 8).says(&["record 85"]).counts(), [80, 79, 0, 1]);
    site.write("claims.csv", claims_with_bad(1..=100, &[5]));
    assert_eq!(site.dayend("resume 1 --json", 4).counts(), [100, 99, 0, 1]);
    assert_eq!(site.rejects(1), ["5 amount"]);
    db.has_claims((1..=100).filter(|&id| id != 5));
}

fn a_share_is_a_limit_too(site: &Site, db: &Db) {
    db.serve(site, CLAIMS_TABLE);
    site.write("claims.csv", claims_with_bad(1..=199, &[1, 2, 3, 4]));
    site.dayend("copy claims.csv db --set rejects.limit=2%", 8).says(&["record 4", "2% (3 records)"]);
    site.dayend("copy claims.csv db --set rejects.limit=2.1%", 4);
    db.has_claims(5..=199);
}

fn an_upsert_keeps_the_last_record_of_each_key(site: &Site, db: &Db) {
    db.serve(
        site,
        "create table t (id integer primary key, name varchar(9), kept varchar(9)); insert into t values \
        (1, 'old', 'kept')",
    );
    site.write("a.csv", "id,name\n1,first\n2,first\n,nobody\n1,last\n2,last\n");
    let upsert = "copy a.csv db --table t --set write.mode=upsert --set rejects.limit=1 --json";
    site.dayend(upsert, 2).says(&["needs a key"]);
    site.dayend(&format!("{upsert} --set write.key=name"), 2).says(&["unique index"]);
    for _ in 0..2 {
        assert_eq!(site.dayend(&format!("{upsert} --set write.key=id"), 4).counts(), [5, 4, 0, 1]);
        assert_eq!(db.rows("select * from t order by id"), ["1|last|kept", "2|last|null"]);
    }
}

fn a_replacement_is_all_or_nothing(site: &Site, db: &Db) {
    db.serve(
        site,
        &format!(
            "{CLAIMS_TABLE}; insert into claims values (9, 'old', 9.25); create view seen as select id from claims"
        ),
    );
    let replace = "copy claims.csv db --set write.mode=replace --set checkpoint.records=2";
    site.write("claims.csv", claims_with_bad(1..=8, &[8])).dayend(replace, 8);
    site.write("claims.csv", "id,name,amount\n").dayend(replace, 8).says(&["allow_empty"]);
    db.has_claims([9]);
    for _ in 0..2 {
        site.write("claims.csv", claims(1..=8)).dayend(replace, 0);
        db.has_claims(1..=8);
    }
    assert_eq!(db.count("seen"), 8);
    site.write("claims.csv", "").dayend(&format!("{replace} --set write.allow_empty=true"), 0);
    db.has_claims([]);

    db.run(
        "create table a (id integer primary key); create table b (id integer, foreign key (id) references a (id) \
        on delete cascade)",
    );
    site.write("a.csv", "id\n1\n").dayend("copy a.csv db --set write.mode=replace", 2).says(&["cascades"]);
}

fn several_tables_commit_together(site: &Site, db: &Db) {
    db.serve(
        site,
        "create table orders (id integer primary key, buyer varchar(9));
        create table parts (id integer, item_number integer, sku varchar(9), qty integer check (qty > 0), foreign key \
        (id) references orders (id));
        create table big (id integer)",
    );
    site.write(
        "orders.jsonl",
        r#"{"id":1,"buyer":"a","lines":[{"sku":"x","qty":1},{"sku":"y","qty":2}]}
{"id":2,"buyer":"b","lines":[{"sku":"x","qty":1},{"sku":"y","qty":0}]}
{"id":3,"buyer":"c","lines":[]}
"#,
    );
    site.job(
        "load",
        "
steps:
  load:
    read: {file: orders.jsonl}
    write:
      - {db: db, table: orders}
      - {db: db, table: parts, explode: lines}
      - {db: db, table: big, when: cardinality(lines) > 1, columns: [id]}
    rejects: {limit: 1}",
    );
    assert_eq!(site.dayend("run load --json", 4).counts(), [3, 2, 0, 1]);
    assert_eq!(db.rows("select * from orders order by id"), ["1|a", "3|c"]);
    assert_eq!(db.rows("select * from parts order by 2"), ["1|1|x|1", "1|2|y|2"]);
    assert_eq!(db.rows("select * from big"), ["1"]);
}

fn a_glob_is_frozen_and_each_file_is_claimed(site: &Site, db: &Db) {
    db.serve(site, CLAIMS_TABLE);
    let copy = "copy 'in/*.csv' db --table claims --set checkpoint.records=5 --json";
    site.write("in/a.csv", claims(1..=10))
        .write("in/b.csv", claims_with_bad(11..=20, &[18]))
        .write("in/c.csv", "amount,id,name\n21.25,21,x\n");
    site.dayend(copy, 8).says(&["b.csv, record 8"]);
    site.write("in/b.csv", claims(11..=20)).write("in/0-late.csv", claims(22..=30)).delete_store();
    assert_eq!(site.dayend(copy, 0).counts(), [21, 21, 0, 0]);
    db.has_claims(1..=21);
    assert_eq!(site.dayend(copy, 4).says(&["a.csv was already appended"]).counts(), [9, 9, 0, 0]);
    site.dayend(copy, 10);
    site.dayend("copy in/c.csv db --table claims", 10);
    db.has_claims(1..=30);
}

fn rejects_go_to_a_table_once_and_can_be_corrected(site: &Site, db: &Db) {
    db.serve(site, CLAIMS_TABLE);
    site.write("a.csv", claims_with_bad(1..=10, &[3, 7])).job(
        "load",
        "
params: {file: path}
steps:
  load:
    read: {file: '${file}'}
    control: {count: count(*) = 10}
    write: {db: db, table: claims}
    rejects: {limit: 2, write: {db: db, table: set_aside, columns: [record, field, raw]}}",
    );
    site.dayend("run load file=a.csv", 8).says(&["writing the rejects", "set_aside"]);
    db.run("create table set_aside (record integer, field varchar(20), raw varchar(99))");
    site.dayend("run load file=a.csv", 4);
    assert_eq!(
        db.rows("select * from set_aside order by 1"),
        ["3|amount|3,name 3,oops", "7|amount|7,\"two\nlines, 7\",oops"]
    );

    site.write(
        "fixed.csv",
        site.dayend("rejects 1 --raw", 0).out.replacen("oops", "3.25", 1).replacen("oops", "7.25", 1),
    );
    site.dayend("run load file=fixed.csv", 8).says(&["control `count`"]);
    assert_eq!(site.dayend("run load file=fixed.csv --corrects 1 --json", 0).json()["corrects"], 1);
    assert_eq!(site.show(1)["corrected_by"], serde_json::json!([3]));
    db.has_claims(1..=10);
    assert_eq!(db.count("set_aside"), 2);
}

fn a_query_is_not_mixed_with_a_later_snapshot(site: &Site, db: &Db) {
    db.serve(
        site,
        "create table source (id integer, amount numeric(11,2)); create table claims (id integer, amount \
        numeric(11,2))",
    );
    site.write("a.csv", claims(1..=30)).dayend("copy a.csv db --table source --set write.columns=[id,amount]", 0);
    let job = |check: &str| {
        format!(
            "
params: {{above: integer}}
steps:
  copy:
    read: {{db: db, query: 'select * from source where id > :above order by id'}}
    check: {{known: {check}}}
    write: {{db: db, table: claims}}
    checkpoint: {{records: 10}}"
        )
    };
    site.job("copy", &job("id <> 25")).dayend("run copy above=2", 8);
    assert_eq!(site.dayend("rejects 2 --raw", 0).out, "{\"id\":25,\"amount\":25.25}\n");
    db.run("delete from source where id in (5, 28)");
    site.job("copy", &job("id > 0")).dayend("run copy above=2", 0);
    db.has_claims(3..=30);
    assert_eq!(site.list(".dayend/store.work"), [""; 0]);
}

fn random_kills_lose_and_double_nothing(site: &Site, db: &Db) {
    db.serve(site, CLAIMS_TABLE);
    let bad = [777, 15_000, 29_999];
    site.write("claims.csv", claims_with_bad(1..=30_000, &bad));
    let copy = "copy claims.csv db --set checkpoint.records=500 --set rejects.limit=3 --set rate=30000 --json";
    let (last, kills) = site.kill_at_random(1, copy, |random| {
        if random.u8(..4) == 0 {
            site.delete_store()
        }
    });
    assert!(kills > 5, "{kills}");
    db.has_claims((1..=30_000).filter(|id| !bad.contains(id)));
    // With the store gone, a kill just after the last commit leaves nothing to tell but that the file is loaded.
    if last.code != Some(10) {
        assert_eq!(last.exits(4).counts(), [30_000, 29_997, 0, 3]);
    }
}

fn twenty_launches_load_once(site: &Site, db: &Db) {
    db.serve(site, "");
    site.write("claims.csv", claims(1..=3000));
    // Half share a store. The others have only the target to meet in, and its table does not exist yet.
    let store = |launch: u32| {
        if launch.is_multiple_of(2) { String::new() } else { format!("--store sqlite:stores/{launch}.db") }
    };
    let launches: Vec<_> = (0..20)
        .map(|launch| site.start(&format!("copy claims.csv db --set checkpoint.records=100 {}", store(launch))))
        .collect();
    let ended: Vec<_> = launches.into_iter().map(|launch| launch.wait()).collect();
    assert_eq!(ended.iter().filter(|it| it.code == Some(0)).count(), 1, "{ended:#?}");
    assert!(ended.iter().all(|it| matches!(it.code, Some(0 | 10 | 12))), "{ended:#?}");
    db.has_claims(1..=3000);
}

fn a_signal_stops_at_a_checkpoint(site: &Site, db: &Db) {
    db.serve(site, CLAIMS_TABLE);
    site.write("claims.csv", claims(1..=5000));
    let running = site.start("copy claims.csv db --set rate=200 --json");
    wait_until("some rows are in", || db.count("claims") > 0);
    site.dayend("copy claims.csv db", 12).says(&[&format!("process {}", running.pid())]);
    running.signal("INT");
    let [read, written, ..] = running.wait().exits(16).counts();
    assert_eq!(read, written);
    db.has_claims(1..=written as u32);
    assert_eq!(site.dayend("copy claims.csv db --json", 0).counts(), [5000, 5000, 0, 0]);
    db.has_claims(1..=5000);
}

fn statements_run_once(site: &Site, db: &Db) {
    db.serve(site, "create table t (note varchar(40) not null, amount numeric(11,2))");
    site.job(
        "charge",
        "
params: {note: text, amount: 'decimal(11,2)'}
steps:
  charge:
    sql: {db: db, statements: ['insert into t values (:note, :amount)', 'insert into t values (:env.SECOND, 0.5)', \
    'select count(*) from t']}
  after:
    shell: test -e go",
    );
    let run = "run charge \"note=x'); drop table t; --\" amount=1.25 --json";
    site.dayend(run, 8).says(&["statement 2"]);
    assert_eq!(db.count("t"), 0);
    assert_eq!(site.set_env("SECOND", "second").dayend(run, 8).json()["steps"][0]["output"], "2");
    // As if Dayend had died between the target's commit and the store's.
    Db::Sqlite(site.path(".dayend/store.db")).run("update dayend_steps set state = 'stopped' where name = 'charge'");
    site.write("go", "").dayend(run, 0).says(&["not run again"]);
    assert_eq!(db.rows("select note from t order by amount"), ["second", "x'); drop table t; --"]);
    site.dayend("rerun 1 charge", 0);
    assert_eq!(db.count("t"), 4);
}

fn a_lookup_sees_the_steps_earlier_records(site: &Site, db: &Db) {
    db.serve(
        site,
        "create table accounts (id integer primary key, balance integer check (balance >= 0), credit_limit integer);
        insert into accounts values (1, 0, 100), (2, 0, 100); create table postings (account integer, amount integer)",
    );
    site.write("day.csv", "account,amount\n1,60\n2,10\n1,60\n1,40\n3,1\n2,-50\n").job(
        "post",
        "
steps:
  post:
    read: {file: day.csv}
    lookup: {owner: {db: db, table: accounts, key: {id: account}}}
    check: {within_limit: owner.balance + amount <= owner.credit_limit}
    write:
      - {db: db, table: postings}
      - {db: db, sql: 'update accounts set balance = balance + :amount where id = :owner.id'}
    rejects: {limit: 3}",
    );
    assert_eq!(site.dayend("run post --json", 4).counts(), [6, 3, 0, 3]);
    assert_eq!(site.rejects(1)[..2], ["3 within_limit", "5 within_limit"]);
    site.dayend("run post", 10);
    assert_eq!(db.rows("select id, balance from accounts order by id"), ["1|100", "2|10"]);
    assert_eq!(db.rows("select * from postings order by 1, 2"), ["1|40", "1|60", "2|10"]);
}

#[test]
#[cfg(feature = "mysql")]
#[ignore = "needs PostgreSQL and MariaDB"]
fn a_table_goes_round_all_three_databases_unchanged() {
    let (site, postgres, mariadb) = (Site::new(), Db::postgres(), Db::mariadb());
    postgres.run(r#"create table t (n int, d numeric(30,10), u numeric, f float8, s text, b bytea, day date, at timestamptz, j jsonb, ok boolean);
        insert into t values (1, 12345678901234567890.0123456789, 0.10, 0.1, E'é\t\\ ''😀', '\x00ff', '2027-01-31', '2027-01-31 23:59:59.5+02', '{"a": [1.10]}', true),
                             (null, null, null, null, null, null, null, null, null, null)"#);
    site.dayend(&format!("copy {} {} --table t", postgres.url(), mariadb.url()), 0);
    site.dayend(&format!("copy {} sqlite:t.db --table t", mariadb.url()), 0);
    site.dayend(&format!("copy sqlite:t.db {} --table t --set write.table=back", postgres.url()), 0);
    assert_eq!(postgres.rows("select count(*) from (table t intersect table back) same"), ["2"]);
}
