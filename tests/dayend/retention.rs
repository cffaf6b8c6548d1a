//! What keeps the store from growing for ever.

use dayend_store::Store;
use jiff::Timestamp;

use crate::support::{Db, Site};

fn purge(store: &Store) {
    let now = Timestamp::now();
    std::iter::successors(Some(0), |sweep| store.purge_runs(now, *sweep).unwrap()).for_each(drop);
    while store.purge_outputs(now).unwrap() {}
}

fn ledger(db: &Db) -> [u32; 3] {
    ["dayend_loads", "dayend_checkpoints", "dayend_rejects"].map(|table| db.count(table))
}

#[test]
fn the_checkpoints_of_output_files_go_with_their_runs() {
    let site = Site::new();
    let db = Db::Sqlite(site.path("store.db"));
    let store = Store::open(&db.url()).unwrap();
    // No file has been written yet, so the tables are missing.
    purge(&store);
    site.set_env("DAYEND_STORE", &db.url()).write("in.csv", "n\n1\n2\n");
    let steps = "params: {name: text}\nsteps:
  convert:
    read: {file: in.csv}
    check: {small: n < 2}
    write: {file: '${name}.csv'}
    rejects: {limit: 1, write: {file: '${name}-rejects.csv'}}
  send: {shell: 'test -e $DAYEND_PARAM_NAME.sent'}";
    site.job("send", steps).write("done.sent", "");
    site.dayend("run send name=done", 4);
    site.dayend("run send name=stuck", 8);
    assert_eq!(ledger(&db), [4, 4, 2]);

    purge(&store);
    assert_eq!(ledger(&db), [1, 1, 1]);
    site.write("stuck.sent", "").dayend("resume 2", 4);
    purge(&store);
    assert_eq!(ledger(&db), [0, 0, 0]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_load_into_a_table_beside_the_store_is_remembered_after_its_run() {
    let (site, db) = (Site::new(), Db::postgres());
    site.set_env("DAYEND_STORE", &db.url()).write("in.csv", "n\n1\n2\n");
    let load = format!("copy in.csv {} --table numbers", db.url());
    site.dayend(&load, 0);
    site.dayend("copy in.csv out.csv", 0);
    assert_eq!(ledger(&db), [2, 2, 0]);
    purge(&Store::open(&db.url()).unwrap());
    assert_eq!(ledger(&db), [1, 1, 0]);
    site.dayend(&load, 10);
}

#[test]
fn the_write_ahead_log_shrinks_after_a_large_change() {
    let site = Site::new();
    let store = Store::open(&Db::Sqlite(site.path("store.db")).url()).unwrap();
    let megabytes_after = |bytes: usize| {
        store.audit("ann", "note", &"x".repeat(bytes)).unwrap();
        site.path("store.db-wal").metadata().unwrap().len() >> 20
    };
    assert_eq!([12 << 20, 1].map(megabytes_after), [12, 8]);
}
