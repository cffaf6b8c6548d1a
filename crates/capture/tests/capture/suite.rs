//! What holds on every database.

use std::time::Duration;

use dayend_capture::{Capture, Operation, Options};
use dayend_port::{Database, Dialect};
use dayend_record::FaultKind;
use dayend_testkit::{Mariadb, Postgres};

use crate::{connect, on_table, run, take};

#[test]
fn on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("old.db");
    std::fs::write(&path, "").unwrap();
    suite(&format!("sqlite:{}", path.display()), "select json_group_array(city) from sites where employer = :id");
    let database = &mut *connect(&format!("sqlite:{}", path.display()));
    let columns: Vec<String> = (0..130).map(|number| format!("c{number} default '}}'")).collect();
    run(database, &format!("create table wide ({})", columns.join(", ")));
    let capture = Capture::new("wide", &on_table("wide")).unwrap();
    capture.install(database).unwrap();
    run(database, "insert into wide (c0) values (x'00ff')");
    let row: serde_json::Value = serde_json::from_slice(&capture.read(database, 1).unwrap()[0].body).unwrap();
    assert_eq!((row.as_object().unwrap().len(), &row["c0"], &row["c59"]), (130, &"\\x00ff".into(), &"}".into()));

    run(database, "create table rates (id integer primary key, rate real)");
    let capture = Capture::new("rates", &on_table("rates")).unwrap();
    capture.install(database).unwrap();
    run(database, "insert into rates values (1, 0.1), (2, 0.1 + 0.2)");
    let rows = [r#"insert 1 {"id":1,"rate":0.1}"#, r#"insert 2 {"id":2,"rate":0.30000000000000004}"#];
    assert_eq!(take(&capture, database), rows);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn on_postgres() {
    let server = Postgres::start();
    suite(&server.url(), "select json_agg(city) from sites where employer = :id");
    commit_order(&server.url());

    // The printed script is the same capture, and the application needs no rights to the outbox.
    let database = &mut *connect(&server.url());
    let query =
        "select xmlelement(name e, xmlattributes(:id as id), (select count(*) from sites where employer = :id))";
    let capture = Capture::new("By hand", &Options { query: Some(query.into()), ..on_table("employers") }).unwrap();
    server.client().batch_execute(&capture.script(database).unwrap()).unwrap();
    assert_eq!(capture.verify(database).unwrap(), [""; 0]);
    let application = "create role app; grant insert on employers, sites to app; set role app; set search_path = '';
        begin; insert into public.employers (id) values (70); insert into public.sites values (70, 'Hope'); commit";
    server.client().batch_execute(application).unwrap();
    assert_eq!(take(&capture, database), [r#"insert 70 <eid="70">1</e>"#]);
    run(database, "alter table employers disable trigger user");
    assert!(capture.verify(database).unwrap()[0].contains("not enabled always"));
}

#[test]
#[ignore = "needs MariaDB"]
fn on_mariadb() {
    let server = Mariadb::start();
    suite(&server.url(), "select json_arrayagg(city) from sites where employer = :id");
    commit_order(&server.url());

    let database = &mut *connect(&server.url());
    run(database, "create table kinds (id int primary key, b blob, f bit(3), at timestamp(3) null, n decimal(30,2))");
    let capture = Capture::new("kinds", &on_table("kinds")).unwrap();
    server.query(&capture.script(database).unwrap());
    assert_eq!(capture.verify(database).unwrap(), [""; 0]);
    server
        .query("set time_zone = '+02:00'; insert into kinds values (1, x'00ff', 5, '2027-01-01 02:00:00.5', 1e20 + 0)");
    let row = r#"{"id":1,"b":"\\x00ff","f":5,"at":"2027-01-01T00:00:00.500000Z","n":100000000000000000000.00}"#;
    assert_eq!(take(&capture, database), [format!("insert 1 {row}")]);

    run(database, "create table instants (at datetime(6) comment 'dayend:timestamptz')");
    let capture = Capture::new("instants", &on_table("instants")).unwrap();
    capture.install(database).unwrap();
    server.query("set time_zone = '+02:00'; insert into instants values ('1950-01-01 02:00:00')");
    assert_eq!(take(&capture, database), [r#"insert - {"at":"1950-01-01T02:00:00.000000Z"}"#]);
}

fn suite(url: &str, cities: &str) {
    let database = &mut *connect(url);
    run(
        database,
        "create table employers (id integer primary key, name varchar(40), status varchar(10));
         create table sites (employer integer, city varchar(40))",
    );
    whole_rows(database);
    gathered(database, cities);
    mistakes(database);
    a_new_column(database);
}

fn whole_rows(database: &mut dyn Database) {
    let capture = Capture::new("all-rows", &on_table("employers")).unwrap();
    assert_eq!(capture.verify(database).unwrap().len(), 4);
    capture.install(database).unwrap();
    run(
        database,
        "insert into employers values (1, 'Zoë\"s', null); update employers set status = 'a'; delete from employers",
    );
    capture.install(database).unwrap();
    assert_eq!(capture.verify(database).unwrap(), [""; 0]);
    assert_eq!(capture.remove(database, false).unwrap_err().kind, FaultKind::Blocked);
    let before = capture.read(database, 10).unwrap();
    assert_eq!(capture.read(database, 2).unwrap(), before[..2]);
    assert_eq!(
        take(&capture, database),
        [
            r#"insert 1 {"id":1,"name":"Zoë\"s","status":null}"#,
            r#"update 1 {"id":1,"name":"Zoë\"s","status":"a"}"#,
            r#"delete 1 {"id":1,"name":"Zoë\"s","status":"a"}"#
        ]
    );

    // An outbox that is made anew counts from 1 again.
    capture.remove(database, false).unwrap();
    capture.install(database).unwrap();
    run(database, "insert into employers (id) values (1)");
    capture.delete(database, &before).unwrap();
    let after = capture.read(database, 10).unwrap();
    assert!(after.len() == 1 && before.iter().all(|change| change.id != after[0].id));
    capture.remove(database, true).unwrap();
    run(database, "delete from employers");
}

fn gathered(database: &mut dyn Database, cities: &str) {
    let options = Options {
        when: Some("status = 'done' and coalesce(OLD.status, 'old.x :y ?') <> :new.status -- newly".into()),
        key: Some("name".into()),
        query: Some(cities.into()),
        ..on_table("employers")
    };
    let capture = Capture::new("done", &options).unwrap();
    capture.install(database).unwrap();
    run(
        database,
        "insert into sites values (2, 'Hope'), (2, 'Trail'), (3, 'Yale');
         insert into employers values (2, 'Ann', 'new'), (3, 'Bo', 'done');
         update employers set status = 'done'; delete from employers",
    );
    assert_eq!(take(&capture, database), [r#"insert Bo ["Yale"]"#, r#"update Ann ["Hope","Trail"]"#]);

    let changed = Capture::new("done", &Options { on: vec![Operation::Update], when: None, ..options }).unwrap();
    let wrong = changed.verify(database).unwrap().join("; ");
    assert!(wrong.contains("insert_done is not in the route") && wrong.contains("another definition"), "{wrong}");
    changed.install(database).unwrap();
    assert_eq!(changed.verify(database).unwrap(), [""; 0]);
    changed.remove(database, false).unwrap();
}

fn a_new_column(database: &mut dyn Database) {
    run(database, "create table grows (id integer primary key)");
    let capture = Capture::new("grows", &on_table("grows")).unwrap();
    capture.install(database).unwrap();
    run(database, "alter table grows add note varchar(10); insert into grows values (1, 'a')");
    let change = capture.read(database, 1).unwrap().remove(0);
    let lacking = if database.dialect() == Dialect::Postgres { "" } else { "note" };
    assert_eq!(capture.left_out(database, &change).unwrap().concat(), lacking);
    capture.install(database).unwrap();
    assert_eq!(capture.left_out(database, &change).unwrap(), [""; 0]);
    capture.remove(database, true).unwrap();
}

fn mistakes(database: &mut dyn Database) {
    let table = on_table("employers");
    for (options, key) in [
        (on_table("nothing"), "table"),
        (Options { when: Some("new.stat = 1".into()), ..table.clone() }, "when"),
        (Options { when: Some("stat = 1".into()), ..table.clone() }, "when"),
        (Options { key: Some("id +".into()), ..table.clone() }, "key"),
        (Options { query: Some("select 1, 2".into()), ..table.clone() }, "query"),
        (Options { query: Some("select town from sites".into()), ..table.clone() }, "query"),
    ] {
        let fault = Capture::new("wrong", &options).unwrap().install(database).unwrap_err();
        assert_eq!((fault.kind, &fault.keys[..]), (FaultKind::Definition, &[key.to_owned()][..]), "{fault}");
    }
    run(database, "insert into employers (id) values (9)");
}

/// A change that commits late is not passed over, and does not overtake one of its key that committed before it.
fn commit_order(url: &str) {
    let (reader, slow) = (&mut *connect(url), &mut *connect(url));
    let options = Options { key: Some("employer".into()), query: Some("select :city".into()), ..on_table("sites") };
    let capture = Capture::new("sites", &options).unwrap();
    capture.install(reader).unwrap();
    // This has PostgreSQL fire its triggers at once, as the others do.
    slow.begin().unwrap();
    run(slow, "insert into sites values (5, 'first')");
    run(reader, "insert into sites values (6, 'other')");
    assert_eq!(take(&capture, reader), ["insert 6 other"]);
    std::thread::scope(|scope| {
        let second = scope.spawn(|| run(&mut *connect(url), "insert into sites values (5, 'second')"));
        let waiting = match reader.dialect() {
            Dialect::Postgres => "select 1 from pg_locks where not granted",
            _ => "select 1 from information_schema.innodb_lock_waits",
        };
        while reader.query(waiting, &[]).unwrap().is_empty() {
            assert!(!second.is_finished(), "it committed before an earlier change of its key");
            std::thread::sleep(Duration::from_millis(150));
        }
        slow.commit().unwrap();
    });
    assert_eq!(take(&capture, reader), ["insert 5 first", "insert 5 second"]);
    capture.remove(reader, false).unwrap();
}
