use std::thread;
use std::time::Duration;

use dayend_port::{Database, in_transaction};
use dayend_record::FaultKind;
use dayend_testkit::Mariadb;

use crate::{assert_says, destination, load, open, shown, start};

fn until_a_session_runs(server: &Mariadb, start: &str) {
    while server.query(&format!("select 1 from information_schema.processlist where info like '{start}%'")).is_empty() {
        thread::sleep(Duration::from_millis(10));
    }
}

#[test]
#[ignore = "needs MariaDB"]
fn of_two_replacements_only_the_later_stays() {
    let (server, mut db) = start("create table t (n int); insert into t values (0)");
    let table = db.describe("t", false).unwrap();
    db.begin().unwrap();
    db.clear(&table).unwrap();
    thread::scope(|scope| {
        let replace = |db: &mut (dyn Database + 'static)| {
            db.clear(&table).and_then(|()| db.execute("insert into t values (2)", &[]))
        };
        let server = &server;
        scope.spawn(move || in_transaction(&mut *open(server), replace).unwrap());
        until_a_session_runs(server, "select get_lock");
        db.execute("insert into t values (1)", &[]).unwrap();
        assert_eq!(shown(server, "select n from t"), ["0"]);
        db.commit().unwrap();
    });
    assert_eq!(shown(&server, "select n from t"), ["2"]);
}

#[test]
#[ignore = "needs MariaDB"]
fn a_holder_is_evicted_only_when_it_is_gone() {
    let (server, mut db) =
        start("create table t (n int); create user clerk@'%'; grant select on dayend.* to clerk@'%'");
    let (mut first, mut second) = (open(&server), open(&server));
    for commits in [true, false] {
        first.begin().unwrap();
        first.hold(-7).unwrap();
        first.evict(-7, true).unwrap();
        db.evict(7, false).unwrap();
        let blocked = db.evict(-7, false).unwrap_err();
        assert_eq!(blocked.kind, FaultKind::Blocked);
        assert_says(blocked, "user root");
        if commits {
            first.commit().unwrap()
        } else {
            first.rollback()
        }
        db.evict(-7, false).unwrap();
    }
    for holder in [&mut first, &mut second] {
        holder.begin().unwrap();
        holder.hold(-7).unwrap();
        holder.execute("insert into t values (1)", &[]).unwrap();
    }
    let mut clerk = dayend_mysql::connect(&server.url().replace("root", "clerk")).unwrap();
    assert_eq!(clerk.evict(-7, true).unwrap_err().kind, FaultKind::Blocked);
    db.execute(&clerk.grant("`dayend`.`t`").unwrap().unwrap(), &[]).unwrap();
    db.evict(-7, true).unwrap();
    for holder in [&mut first, &mut second] {
        assert_eq!(holder.commit().unwrap_err().kind, FaultKind::Transient);
    }
    clerk.execute("insert into t values (2)", &[]).unwrap();
    assert_eq!(shown(&server, "select n from t"), ["2"]);
}

#[test]
#[ignore = "needs MariaDB"]
fn deadlocks_timeouts_and_crashes_are_transient() {
    let (server, mut db) = start("create table t (id int primary key, n int); insert into t values (1, 0), (2, 0)");
    let to = [destination(&mut *db, "t", &[0])];
    let mut other = open(&server);
    other.begin().unwrap();
    // The server undoes the transaction that has done less.
    other.execute("insert into t values (3, 0), (4, 0), (5, 0), (6, 0)", &[]).unwrap();
    other.execute("update t set n = 2 where id = 2", &[]).unwrap();
    db.execute("set innodb_lock_wait_timeout = 1", &[]).unwrap();
    assert_eq!(load(&mut *db, &to, &["2|9"]).unwrap_err().kind, FaultKind::Transient);
    db.reconnect().unwrap();
    db.begin().unwrap();
    db.execute("update t set n = 1 where id = 1", &[]).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| other.execute("update t set n = 2 where id = 1", &[]).unwrap());
        until_a_session_runs(&server, "update");
        assert_eq!(db.execute("update t set n = 1 where id = 2", &[]).unwrap_err().kind, FaultKind::Transient);
    });
    other.rollback();
    // A caller that carries on must not get half a transaction.
    db.execute("insert into t values (7, 0)", &[]).unwrap();
    assert_says(db.commit().unwrap_err(), "ended before its commit");

    db.begin().unwrap();
    db.execute("insert into t values (8, 0)", &[]).unwrap();
    server.crash_and_restart();
    assert_eq!(db.execute("do 1", &[]).unwrap_err().kind, FaultKind::Transient);
    db.rollback();
    assert_eq!(db.begin().unwrap_err().kind, FaultKind::Transient);
    db.reconnect().unwrap();
    assert_eq!(load(&mut *db, &to, &["2|9"]).unwrap(), []);
    assert_eq!(shown(&server, "select * from t"), ["1|0", "2|9"]);
}
