//! What is particular to SQLite.

use crate::support::{Db, Site};

#[test]
fn what_sqlite_would_convert_is_a_reject() {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.serve(&site, "create table t (id integer primary key, amount decimal(20,2), code string, ratio real)");
    site.write(
        "t.csv",
        "id,amount,code,ratio\n1,12345678901234567.89,,\n2,,007,\n,3,,\n4,,,NaN\n5,1234567890123.45,7,0.5\n",
    );
    site.dayend("copy t.csv db --set rejects.limit=4", 4);
    assert_eq!(site.rejects(1), ["1 amount", "2 code", "3 id", "4 ratio"]);
    assert_eq!(db.rows("select * from t"), ["5|1234567890123.45|7|0.5"]);
}

#[test]
fn a_created_decimal_is_numeric_up_to_fifteen_digits() {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.serve(&site, "");
    site.write("t.csv", "Short,Long One,a,b\n1.50,1.5,1,1\n2,12345678901234567.89,1,1\n");
    site.dayend("copy t.csv db --set 'read.csv.fields={a: \"decimal(15,2)\", b: \"decimal(16,2)\"}'", 0);
    assert_eq!(
        db.rows("select name, type from pragma_table_info('t')"),
        ["short|NUMERIC", "long_one|TEXT", "a|NUMERIC(15,2)", "b|TEXT"]
    );
    assert_eq!(db.rows("select * from t"), ["1.5|1.5|1|1.00", "2|12345678901234567.89|1|1.00"]);
}

#[test]
fn targets_that_would_break_the_books_are_refused() {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.serve(
        &site,
        "create table lossy (id integer unique on conflict ignore); create table fine (id integer default \
        'on conflict ignore');
        create table leaky (id integer); create trigger leak before insert on leaky when new.id = 2 begin select \
        raise(ignore); end",
    );
    site.write("a.csv", "id\n1\n2\n");
    site.dayend("copy a.csv db --table lossy", 2).says(&["ON CONFLICT IGNORE"]);
    site.dayend("copy a.csv db --table leaky", 8).says(&["trigger"]);
    site.dayend("copy a.csv db --table fine", 0);
    site.dayend("copy a.csv sqlite:.dayend/../.dayend/store.db", 2).says(&["the store's own file"]);
    assert_eq!(db.count("leaky"), 0);
}

#[test]
fn tables_of_a_later_version_are_refused() {
    let site = Site::new();
    let db = Db::sqlite(&site);
    db.serve(&site, "");
    site.write("a.csv", "id\n1\n").dayend("copy a.csv db", 0);
    db.run("update dayend_ledger set version = 99");
    site.write("a.csv", "id\n2\n").dayend("copy a.csv db", 8).says(&["version 99", "upgrade"]);
    Db::Sqlite(site.path(".dayend/store.db")).run("update dayend_store set version = 99");
    site.dayend("runs", 8).says(&["version 99", "upgrade"]);
}
