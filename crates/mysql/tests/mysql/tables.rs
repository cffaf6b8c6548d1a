use dayend_port::{Dialect, params};
use dayend_record::FaultKind;

use crate::{assert_says, destination, load, shown, start};

#[test]
#[ignore = "needs MariaDB"]
fn a_table_is_described() {
    let (_server, mut db) = start(
        "create table Claims (id int auto_increment primary key, code varchar(9) not null, note varchar(9),
             made datetime not null default current_timestamp, twice int as (length(note) * 2), unique (code, note), \
             unique (note(3)));
         create table `odd.``name` (claim int, foreign key (claim) references Claims (id) on delete cascade);
         create table kept (claim int, foreign key (claim) references Claims (id));
         create table old (n int) engine = MyISAM; create view seen as select * from kept",
    );
    let table = db.describe("claims", false).unwrap();
    assert_eq!((&*table.name, &*table.sql_name, &table.hazard), ("dayend.Claims", "`dayend`.`Claims`", &None));
    let flags: Vec<_> = table.columns.iter().map(|column| (column.required, column.generated)).collect();
    assert_eq!(flags, [(false, false), (true, false), (false, false), (false, false), (false, true)]);
    assert_eq!(table.unique_keys.len(), 2);
    assert!(table.unique_keys.contains(&vec!["code".to_owned(), "note".to_owned()]));
    assert_eq!(table.cascades_to, ["dayend.odd.`name"]);
    for spelling in ["DAYEND.CLAIMS", "`dayend`.`Claims`", "\"Claims\""] {
        assert_eq!(db.describe(spelling, false).unwrap(), table);
    }
    assert!(db.describe("\"odd.`name\"", false).unwrap().exists);
    for missing in ["\"claims\"", "clai_s", "nowhere.claims"] {
        assert!(!db.describe(missing, true).unwrap().exists, "{missing}");
    }
    assert_says(db.describe("old", false).unwrap().hazard.unwrap(), "MyISAM");
    assert_says(db.describe("seen", false).unwrap().hazard.unwrap(), "is a view");
}

#[test]
#[ignore = "needs MariaDB"]
fn dayends_own_tables_work() {
    let (_server, mut db) = start("do 1");
    let create = "create table own (id {id}, name {key} unique, body {text}, raw {bytes}, at bigint){engine}";
    db.execute(&Dialect::Mysql.table_definition(create), &[]).unwrap();
    let insert = format!("insert into own (name, body, raw, at) values (?, ?, ?, {})", Dialect::Mysql.now_ms());
    for name in ["a", "a ", "A"] {
        assert_eq!(db.execute(&insert, params![name, "😀'\\", &b"\xff\0"[..]]).unwrap(), 1);
    }
    assert_eq!(db.execute("update own set name = name where name = ?", params!["a"]).unwrap(), 1);
    assert_eq!(db.execute("update own set name = name", &[]).unwrap(), 3);
    let mut row =
        db.query_one("select body, raw, at, (select sum(id) from own), null from own limit ?", params![1i64]).unwrap();
    assert_eq!((row.take(), row.take()), (Ok("😀'\\".to_owned()), Ok(b"\xff\0".to_vec())));
    assert!((row.take::<i64>().unwrap() - jiff::Timestamp::now().as_millisecond()).abs() < 600_000);
    assert_eq!((row.take(), row.take()), (Ok(6i64), Ok(None::<i64>)));
    assert_says(db.execute("insert into own (name) values (repeat('x', 256))", &[]).unwrap_err(), "too long");
    assert_says(db.execute("do 1; insert into nowhere values (1)", &[]).unwrap_err(), "nowhere");
}

#[test]
#[ignore = "needs MariaDB"]
fn an_upsert_acts_on_its_key_alone() {
    let (server, mut db) = start(
        "create table people (region char(2), id int, email varchar(20) unique, name text, primary key (region, id));
         insert into people values ('BC', 1, 'ann@', 'Ann'), ('BC', 2, 'bob@', 'Bob');
         create table odd (k bit(8), e enum('2', '1'), f float, primary key (k, e, f))",
    );
    let to = [destination(&mut *db, "people", &[0, 1])];
    let lines = [
        "BC|1|ann@|Anne",
        "BC|3|bob@|Eve",
        "BC|4|dan@|Dan",
        "BC|4|dan@|Daniel",
        "BC|1|bob@|Eve",
        "AB|4|dan@|Eve",
        "BC|2|bob@|Bob",
        "BC|null|x@|Eve",
    ];
    let refused = load(&mut *db, &to, &lines).unwrap();
    let fields: Vec<_> = refused.iter().map(|(record, problem)| (*record, problem.field.as_deref().unwrap())).collect();
    assert_eq!(fields, [(1, "email"), (4, "email"), (5, "email"), (7, "id")]);
    assert_says(&refused[0].1, "a row with another key has the same unique (email)");
    let all = "select * from people order by id";
    assert_eq!(shown(&server, all), ["BC|1|ann@|Anne", "BC|2|bob@|Bob", "BC|4|dan@|Daniel"]);

    let to = [destination(&mut *db, "people", &[2])];
    assert_eq!(load(&mut *db, &to, &["BC|1|new@|Eve", "BC|5|bob@|Robert"]).unwrap().len(), 1);
    assert_eq!(shown(&server, all), ["BC|1|ann@|Anne", "BC|4|dan@|Daniel", "BC|5|bob@|Robert"]);

    for key in [[0, 1, 2], [1, 2, 0], [2, 0, 1]] {
        let to = [destination(&mut *db, "odd", &key)];
        assert_eq!(load(&mut *db, &to, &["7|1|0.1", "7|1|0.1"]).unwrap(), []);
        assert_eq!(shown(&server, "select k + 0, e, f from odd"), ["7|1|0.1"]);
    }
}

#[test]
#[ignore = "needs MariaDB"]
fn a_refused_record_leaves_no_row_in_any_table() {
    let (server, mut db) = start(
        "create table known (id int primary key); insert into known values (1);
         create table log (id int, other int, pad text);
         create table lines_ (id int primary key, other int, pad text, foreign key (other) references known (id));
         create table plain (n int) engine = MyISAM; set global max_allowed_packet = 65536;
         delimiter //
         create trigger picky before insert on lines_ for each row
           if new.id = 4242 then signal sqlstate '45000' set message_text = 'not that one'; end if //",
    );
    let to = [destination(&mut *db, "log", &[]), destination(&mut *db, "lines_", &[])];
    let line = |n: usize| format!("{}|{}|{}", if n == 3000 { 5 } else { n }, 1 + usize::from(n == 777), "x".repeat(99));
    let refused = load(&mut *db, &to, &(0..6000).map(line).collect::<Vec<_>>()).unwrap();
    let fields: Vec<_> = refused.iter().map(|(record, problem)| (*record, problem.field.as_deref())).collect();
    assert_eq!(fields, [(777, Some("other")), (3000, Some("id")), (4242, None)]);
    assert_says(&refused[2].1, "not that one");
    let counts = "select count(*), count(distinct id) from log union all select count(*), count(id) from lines_";
    assert_eq!(shown(&server, counts), ["5997|5997", "5997|5997"]);

    server.query("create trigger copy after insert on log for each row insert into plain values (1)");
    assert_says(load(&mut *db, &to, &["5|1|"]).unwrap_err(), "no transactions");
    server.query("drop trigger copy; alter table log modify pad char(99)");
    assert_says(load(&mut *db, &to, &["9000|1|a "]).unwrap_err(), "changed during the load");
    server.query("drop table log");
    assert_eq!(load(&mut *db, &to, &["9000|1|"]).unwrap_err().kind, FaultKind::Failed);
}

#[test]
#[ignore = "needs MariaDB"]
fn a_table_is_not_emptied_by_a_user_who_cannot_see_what_refers_to_it() {
    let (server, _) = start(
        "create table parent (id int primary key); insert into parent values (1);
         create table child (id int, foreign key (id) references parent (id) on delete cascade);
         insert into child values (1); create user ann@'%'; grant select, insert, delete on parent to ann@'%'",
    );
    let connect = || dayend_mysql::connect(&format!("mysql://ann@127.0.0.1:{}/dayend", server.port)).unwrap();
    for next_privilege in ["select", "references"] {
        let mut ann = connect();
        let table = ann.describe("parent", false).unwrap();
        assert_says(dayend_port::in_transaction(&mut *ann, |db| db.clear(&table)).unwrap_err(), "grant references");
        server.query(&format!("grant {next_privilege} on dayend.* to ann@'%'"));
    }
    assert_eq!(connect().describe("parent", false).unwrap().cascades_to, ["dayend.child"]);
    assert_eq!(crate::shown(&server, "select id from child"), ["1"]);
}

#[test]
#[ignore = "needs MariaDB"]
fn nothing_cascades_into_a_database_that_the_user_cannot_see() {
    let (server, _) = start("create database hidden; create user ann@'%'; grant all on `dayend%`.* to ann@'%'");
    let clear = |name: &str| {
        let mut ann = dayend_mysql::connect(&format!("mysql://ann@127.0.0.1:{}/dayend", server.port)).unwrap();
        let table = ann.describe(name, false).unwrap();
        dayend_port::in_transaction(&mut *ann, |db| db.clear(&table))
    };
    for (name, rule, refusal) in [
        ("deletes", "on delete cascade", "grant references on *.*"),
        ("empties", "on delete set null", "grant references on *.*"),
        ("keeps", "on update cascade", "foreign key constraint fails"),
    ] {
        server.query(&format!(
            "create table {name} (id int primary key); insert into {name} values (1);
             create table hidden.{name} (id int, foreign key (id) references dayend.{name} (id) {rule});
             insert into hidden.{name} values (1)"
        ));
        assert_says(clear(name).unwrap_err(), refusal);
        assert_eq!(crate::shown(&server, &format!("select id from hidden.{name}")), ["1"]);
    }
    server.query(
        "create table alone (id int primary key); insert into alone values (1); create table gone (id int);
         create table logged (id int primary key);
         create trigger logs after delete on logged for each row insert into gone values (old.id)",
    );
    clear("alone").unwrap();
    assert_eq!(crate::shown(&server, "select count(*) from alone"), ["0"]);
    assert_says(clear("logged").unwrap_err(), "grant references on *.*");
    server.query("grant references on *.* to ann@'%'");
    clear("logged").unwrap();
}
