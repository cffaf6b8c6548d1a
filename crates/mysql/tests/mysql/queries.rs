use dayend_port::{BoundSql, Dialect};
use dayend_record::{Arena, Batch, Fault, FaultKind, Value};
use jiff::civil::date;

use crate::{assert_says, read, shown, start};

#[test]
#[ignore = "needs MariaDB"]
fn a_query_gives_exact_values_or_says_what_to_do() {
    let (server, mut db) = start(
        "set sql_mode = ''; create table t (d date, t time, flag tinyint(1), wide decimal(65,0), amount decimal(20,2));
         insert into t values ('0000-00-00', '-25:00', 2, 1e40, 12345678901234567.89);
         create table partial (d date); insert into partial values ('2027-00-00');
         set global sql_select_limit = 1",
    );
    for (sql, said) in [
        ("select d from t", "found 0000-00-00: to read it as null, select if(d + 0 = 0, null, d)"),
        ("select d from (select d from t union select d from t) u order by d", "found 0000-00-00"),
        ("select if(d + 0 = 0, null, d) is null from t", "1"),
        ("select d from partial", "found 2027-00-00"),
        ("select t from t", "found -25:00:00"),
        ("select flag from t", "select it with + 0"),
        ("select flag + 0 from t", "2"),
        ("select wide from t", "up to 38 digits"),
        ("select sum(amount) from t", "12345678901234567.89"),
    ] {
        assert_says(&read(&mut *db, sql, &[]).unwrap().1[0], said);
    }
    let day = date(2027, 1, 31);
    let bindings = [
        Value::Decimal("1.5".parse().unwrap()),
        Value::Date(day),
        Value::Timestamp(day.at(1, 2, 3, 4000)),
        Value::Bytes(b"\xff"),
        Value::Text("';\\"),
        Value::Integer(7),
        Value::Null,
    ];
    let sql = "select amount, '?', /* ? */ amount * :a, :b, :c, :d, :e, :f, :g from t -- ?";
    let (schema, rows) = read(&mut *db, sql, &bindings).unwrap();
    let types: Vec<String> = schema.fields.iter().take(8).map(|field| field.ty.to_string()).collect();
    assert_eq!(types, ["decimal(20,2)", "text", "decimal", "date", "timestamp", "bytes", "text", "integer"]);
    assert_eq!(
        rows,
        ["12345678901234567.89|?|18518518351851851.835|2027-01-31|2027-01-31T01:02:03.000004|\\xff|';\\|7|null"]
    );
    assert_eq!(read(&mut *db, "select 1 union all select 2", &[]).unwrap().1, ["1", "2"]);

    for (ty, value) in [("char(10)", "2027-00-00"), ("binary(10)", "\\x323032372d30302d3030")] {
        server.query(&format!("alter table partial modify d {ty}"));
        assert_eq!(read(&mut *db, "select d from partial", &[]).unwrap().1, [value]);
    }

    for wrong in ["select nothing from t", "selec 1", "delete from t", "drop table t"] {
        assert_eq!(read(&mut *db, wrong, &[]).unwrap_err().kind, FaultKind::Definition, "{wrong}");
    }
    assert_says(read(&mut *db, "select * from t for update", &[]).unwrap_err(), "READ ONLY");
    assert_says(read(&mut *db, "select repeat('x', 1e9)", &[]).unwrap_err(), "not whole");

    db.begin().unwrap();
    db.execute("delete from t", &[]).unwrap();
    assert_eq!(read(&mut *db, "select count(*) from t", &[]).unwrap().1, ["0"]);
    db.rollback();
    assert_eq!(shown(&server, "select count(*) from t"), ["1"]);
}

#[test]
#[ignore = "needs MariaDB"]
fn a_query_streams_and_can_be_left_or_lost() {
    let numbers: Vec<String> = (0..1000).map(|n| format!("({n})")).collect();
    let (server, mut db) = start(&format!("create table t (n int); insert into t values {}", numbers.join(",")));
    // Far more rows than could be held, or read to their end.
    let sql = BoundSql::new("select a.n from t a, t b, t c", Dialect::Mysql);
    let schema = db.describe_query(&sql, &[]).unwrap();
    let left = db.read_query(&sql, &[], &schema, &mut |source| {
        source.fill(&mut Batch::new(&Arena::new(), 1, 10))?;
        assert_eq!(source.position().records, 10);
        Err(Fault::stopped())
    });
    assert_eq!(left, Err(Fault::stopped()));
    let lost = db.read_query(&sql, &[], &schema, &mut |source| {
        server.crash_and_restart();
        loop {
            let arena = Arena::new();
            let mut batch = Batch::new(&arena, 1, Batch::ROWS);
            source.fill(&mut batch)?;
            assert!(!batch.rows.is_empty(), "a lost connection passed for the end");
        }
    });
    assert_eq!(lost.unwrap_err().kind, FaultKind::Transient);
}
