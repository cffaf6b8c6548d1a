//! Where a database is not as a driver would assume. Loads and queries are tested through the binary.

mod sqlite;

use std::net::TcpListener;

use dayend_db::connect;
use dayend_port::{BoundSql, Database, Destination, Dialect, EncodedRows, Mode, Refusals, in_transaction};
use dayend_record::{Arena, Batch, FaultKind, Result, Type, Value};
use dayend_testkit::Postgres;

/// Appends one row of texts.
fn load(db: &mut dyn Database, table: &str, row: &[&str]) -> Result<()> {
    let table = db.describe(table, false)?;
    let (columns, field_types) = (table.columns.clone(), vec![Type::Text; row.len()]);
    let mut encoders = db.prepare(&[Destination { table, mode: Mode::Append, columns, field_types, key: vec![] }])?;
    let (arena, mut rows) = (Arena::new(), EncodedRows::default());
    encoders[0].encode(&Vec::from_iter(row.iter().map(|text| Value::Text(text))), &arena, &mut rows.bytes).unwrap();
    rows.end_row(0);
    let rows = [rows];
    in_transaction(db, |db| db.write(&rows, 1, &mut Refusals { records: Vec::new(), bearable: 0 }))
}

#[test]
fn a_server_that_accepts_and_never_speaks_is_given_up() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://ann@{}/cms?connect_timeout=1&keepalives_count=2", silent.local_addr().unwrap());
    let fault = connect(&url).err().unwrap();
    assert!(fault.kind == FaultKind::Transient && fault.message.ends_with("within 2 s"), "{fault}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_long_name_is_the_same_before_and_after_its_table_is_made() {
    let server = Postgres::start();
    let (mut db, name) = (connect(&server.url()).unwrap(), "é".repeat(40));
    let before = db.describe(&name, true).unwrap();
    db.execute(&format!("create table {} (id int)", before.sql_name), &[]).unwrap();
    let after = db.describe(&name, true).unwrap();
    assert_eq!((after.exists, after.name), (true, before.name));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_decimal_of_any_length_and_scale_arrives_whole() {
    const DIGITS: &str = "90817263540000999912345678901000000705";
    let server = Postgres::start();
    let mut db = connect(&server.url()).unwrap();
    let columns = Vec::from_iter((0..=DIGITS.len()).map(|scale| format!("c{scale} numeric")));
    db.execute(&format!("create table t ({})", columns.join(", ")), &[]).unwrap();
    for length in 1..=DIGITS.len() {
        let spell = |scale: usize| {
            let padded = format!("{:0>width$}", &DIGITS[..length], width = scale + 1);
            let (whole, fraction) = padded.split_at(padded.len() - scale);
            let sign = if (length + scale).is_multiple_of(3) { "-" } else { "" };
            format!("{sign}{whole}.{fraction}").trim_end_matches('.').to_owned()
        };
        let row = Vec::from_iter((0..columns.len()).map(spell));
        load(&mut *db, "t", &Vec::from_iter(row.iter().map(String::as_str))).unwrap();
        let stored = db.query_one("delete from t returning t::text", &[]).unwrap().take::<String>().unwrap();
        assert_eq!(stored, format!("({})", row.join(",")));
    }
}

#[test]
#[ignore = "needs PostgreSQL and the sources of locales"]
fn money_keeps_its_amount_in_any_locale() {
    let server = Postgres::start_with_locales(&["de_DE", "vi_VN"]);
    server.client().batch_execute("create domain fee as money; create table t (a money, b fee, c money[])").unwrap();
    let open = |locale| connect(&format!("{}?options=-c%20lc_monetary%3D{locale}", server.url())).unwrap();
    let (mut german, row) = (open("de_DE"), ["1.50", "-1234.05", "{0.1}"]);
    load(&mut *german, "t", &row).unwrap();
    let stored = german.query_one("select concat_ws(' ', a::numeric, b::numeric, c[1]::numeric) from t", &[]);
    assert_eq!(stored.unwrap().take::<String>().unwrap(), "1.50 -1234.05 0.10");
    let post = BoundSql::new("update t set a = a + :amount returning a::numeric", Dialect::Postgres);
    let posted = in_transaction(&mut *german, |db| db.run_statement(&post, &[Value::Text("1.50")]));
    assert_eq!(posted.unwrap().unwrap().first_value.unwrap(), "3.00");
    assert!(load(&mut *open("vi_VN"), "t", &row).unwrap_err().message.contains("two decimal places"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_standby_is_worth_another_try_and_a_query_that_writes_is_not() {
    let server = Postgres::start();
    server.client().batch_execute("create table t (id int)").unwrap();
    let (mut db, sql) =
        (connect(&server.url()).unwrap(), BoundSql::new("delete from t returning id", Dialect::Postgres));
    let schema = db.describe_query(&sql, &[]).unwrap();
    let read = db.read_query(&sql, &[], &schema, &mut |rows| rows.fill(&mut Batch::new(&Arena::new(), 1, Batch::ROWS)));
    assert_eq!(read.unwrap_err().kind, FaultKind::Failed);

    std::fs::write(server.folder().join("data/standby.signal"), "").unwrap();
    server.crash_and_restart();
    let fault = load(&mut *connect(&server.url()).unwrap(), "t", &["1"]).unwrap_err();
    assert!(fault.kind == FaultKind::Transient && fault.to_string().contains("standby"), "{fault}");
}
