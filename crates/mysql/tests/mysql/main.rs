//! The driver against a real server, through the traits alone.

mod connecting;
mod queries;
mod tables;
mod transactions;
mod values;

use dayend_port::{BoundSql, Database, Destination, Dialect, EncodedRows, Mode, Refusals, in_transaction};
use dayend_record::{Arena, Batch, Fate, Problem, Result, Schema, Type, Value};
use dayend_testkit::Mariadb;

/// A server on which `statements` have run, and a connection to it.
fn start(statements: &str) -> (Mariadb, Box<dyn Database>) {
    let server = Mariadb::start();
    server.query(statements);
    let db = open(&server);
    (server, db)
}

fn open(server: &Mariadb) -> Box<dyn Database> {
    dayend_mysql::connect(&server.url()).unwrap()
}

/// What the server's own client shows, with `|` between values.
fn shown(server: &Mariadb, sql: &str) -> Vec<String> {
    let line =
        |row: Vec<Option<String>>| row.iter().map(|it| it.as_deref().unwrap_or("null")).collect::<Vec<_>>().join("|");
    server.query(sql).into_iter().map(line).collect()
}

/// Every column of a table, fed by text. A key makes it an upsert.
fn destination(db: &mut dyn Database, table: &str, key: &[usize]) -> Destination {
    let table = db.describe(table, false).unwrap();
    let mode = if key.is_empty() { Mode::Append } else { Mode::Upsert };
    let (columns, field_types) = (table.columns.clone(), vec![Type::Text; table.columns.len()]);
    Destination { table, mode, columns, field_types, key: key.to_vec() }
}

/// Loads records that give the same row to each destination, and gives those that were refused.
fn load_values(db: &mut dyn Database, to: &[Destination], records: &[Vec<Value>]) -> Result<Vec<(usize, Problem)>> {
    let (mut encoders, arena) = (db.prepare(to)?, Arena::new());
    let mut rows: Vec<EncodedRows> = to.iter().map(|_| EncodedRows::default()).collect();
    let mut refusals = Refusals { records: Vec::new(), bearable: u64::MAX };
    for (record, values) in records.iter().enumerate() {
        let encoded = encoders.iter_mut().zip(&mut rows).try_for_each(|(encoder, rows)| {
            encoder.encode(values, &arena, &mut rows.bytes).map(|()| rows.end_row(record))
        });
        if let Err(problem) = encoded {
            rows.iter_mut().for_each(|rows| rows.cut_from(record));
            refusals.records.push((record, problem));
        }
    }
    in_transaction(db, |db| db.write(&rows, records.len(), &mut refusals))?;
    refusals.records.sort_by_key(|(record, _)| *record);
    Ok(refusals.records)
}

/// The same for lines of text with `|` between values.
fn load(db: &mut dyn Database, to: &[Destination], lines: &[impl AsRef<str>]) -> Result<Vec<(usize, Problem)>> {
    let value = |text| if text == "null" { Value::Null } else { Value::Text(text) };
    load_values(db, to, &lines.iter().map(|line| line.as_ref().split('|').map(value).collect()).collect::<Vec<_>>())
}

/// A query's fields, and each row's values or else its problem.
fn read(db: &mut dyn Database, sql: &str, bindings: &[Value]) -> Result<(Schema, Vec<String>)> {
    let sql = BoundSql::new(sql, Dialect::Mysql);
    let (schema, mut lines) = (db.describe_query(&sql, bindings)?, Vec::new());
    db.read_query(&sql, bindings, &schema, &mut |source| {
        loop {
            let arena = Arena::new();
            let mut batch = Batch::new(&arena, schema.len(), Batch::ROWS);
            source.fill(&mut batch)?;
            if batch.rows.is_empty() {
                return Ok(());
            }
            lines.extend(batch.rows.iter().map(|row| match &row.fate {
                Fate::Rejected(problems) => problems[0].to_string(),
                _ => row.values.iter().map(Value::to_string).collect::<Vec<_>>().join("|"),
            }));
        }
    })?;
    Ok((schema, lines))
}

#[track_caller]
fn assert_says(text: impl ToString, part: &str) {
    assert!(text.to_string().contains(part), "expected {part:?} in {:?}", text.to_string());
}
