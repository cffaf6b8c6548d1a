//! A query as a source of records.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::mem;

use dayend_port::{BoundSql, Dialect, Effect, Position, Source};
use dayend_record::{Batch, Fault, Field, Origin, Problem, Result, Schema, Type, Value, iso};
use mysql::consts::ColumnType;
use mysql::prelude::Queryable;
use mysql::{Binary, Column, Error, QueryResult, Value as Cell};

use crate::catalog;
use crate::decode::{decode, field_type};
use crate::errors::{cuts_a_result, fault, is_data_error};
use crate::session::Session;

pub(crate) fn describe(session: &mut Session, sql: &BoundSql, bindings: &[Value]) -> Result<Schema> {
    let (text, cells) = bind(sql, bindings);
    let columns = in_snapshot(session, |session| result_columns(session, &text, cells))?;
    let (mut fields, mut hidden) = (Vec::new(), HashMap::new());
    for column in &columns {
        let (name, mut ty) = (column.name_str(), field_type(column));
        let place = (column.schema_str().into_owned(), column.org_table_str().into_owned());
        if column.column_type() == ColumnType::MYSQL_TYPE_BIT && place.1.is_empty() {
            // Depending on the function, the server sends the bits or their number's digits.
            return Err(Fault::definition(format!("the column {name} is computed from bits"))
                .hint("select it with cast(... as unsigned)"));
        }
        if matches!(ty, Type::Text | Type::Timestamp) && !place.1.is_empty() {
            let types = match hidden.entry(place) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let declared = catalog::declared_columns(session, new.key())?;
                    let types = catalog::hidden_types(session, new.key(), &declared)?;
                    new.insert(types)
                }
            };
            ty = types.get(&*column.org_name_str()).cloned().unwrap_or(ty);
        }
        fields.push(Field::new(name, ty));
    }
    Ok(Schema { fields })
}

fn result_columns(session: &mut Session, text: &str, cells: Vec<Cell>) -> Result<Vec<Column>> {
    let statement = session.attempt(|conn| conn.prep(text)).map_err(|error| match error {
        // A mistake in the statement, or one that writes.
        Error::MySqlError(server) if server.state.starts_with("42") || server.state == "25006" => {
            Fault::definition(server.message)
        }
        error => fault(error),
    })?;
    let mut columns = statement.columns().to_vec();
    // A column that is computed from a binding has its type only once the statement runs.
    let is_computed = |column: &Column| column.org_table_ref().is_empty();
    if !cells.is_empty() && columns.iter().any(is_computed) {
        session.run("set session sql_select_limit = 0")?;
        let ran = session.attempt(|conn| Ok(conn.exec_iter(&statement, cells)?.columns().as_ref().to_vec()));
        session.run("set session sql_select_limit = 18446744073709551615")?;
        columns = ran.map_err(fault)?;
    }
    // The driver would keep the statement, and with it these columns after the tables have changed.
    session.attempt(|conn| conn.close(statement)).map_err(fault)?;
    if columns.is_empty() {
        return Err(Fault::definition("expected a query that gives rows").hint("other statements go in a `sql` step"));
    }
    Ok(columns)
}

pub(crate) fn read(
    session: &mut Session,
    sql: &BoundSql,
    bindings: &[Value],
    schema: &Schema,
    consume: &mut dyn FnMut(&mut dyn Source) -> Result<()>,
) -> Result<()> {
    let (text, cells) = bind(sql, bindings);
    let may_hang_up = !session.in_transaction();
    in_snapshot(session, |session| {
        let statement = session.attempt(|conn| conn.prep(&text)).map_err(fault)?;
        let result = session.conn().and_then(|conn| conn.exec_iter(&statement, cells)).map_err(fault)?;
        let columns = result.columns().as_ref().to_vec();
        let is_as_described = columns.len() == schema.len()
            && columns.iter().zip(&schema.fields).all(|(column, field)| column.name_str() == field.name);
        let mut rows = Rows { result, columns: &columns, schema, records: 0, ended: false, failure: None };
        let consumed = match is_as_described {
            true => consume(&mut rows),
            false => Err(Fault::failed("the query's columns changed while the step was starting")),
        };
        if !rows.ended && may_hang_up {
            // Dropping the result would read every remaining row.
            mem::forget(rows);
            let _ = session.reconnect();
            return consumed;
        }
        drop(rows);
        consumed?;
        let warnings = session.warnings()?;
        session.attempt(|conn| conn.close(statement)).map_err(fault)?;
        match warnings.into_iter().find(|(code, _)| cuts_a_result(*code)) {
            Some((_, message)) => Err(Fault::failed(format!("the query's result is not whole: {message}"))),
            None => Ok(()),
        }
    })
}

/// A statement that cut or rounded a value says so only in a warning, and is refused for it.
pub(crate) fn run(session: &mut Session, sql: &BoundSql, bindings: &[Value]) -> Result<Result<Effect, Problem>> {
    const TRUNCATED: u16 = 1265;
    let (text, cells) = bind(sql, bindings);
    let (rows, matched) = match session.send(&text, cells) {
        Err(Error::MySqlError(server)) if is_data_error(&server) => return Ok(Err(Problem::in_record(server.message))),
        sent => sent.map_err(fault)?,
    };
    if session.warning_count() > 0
        && let Some((_, message)) = session.warnings()?.into_iter().find(|(code, _)| *code == TRUNCATED)
    {
        return Ok(Err(Problem::in_record(message)));
    }
    let first_value = rows.first().and_then(|row| match row.as_ref(0)? {
        Cell::NULL => None,
        Cell::Bytes(text) => Some(String::from_utf8_lossy(text).into_owned()),
        other => Some(other.as_sql(true).trim_matches('\'').to_owned()),
    });
    Ok(Ok(Effect { rows: matched, first_value }))
}

/// Read-only, because a query runs again when its step does. Starting a transaction would commit an open one, so a
/// query inside one runs as part of it.
fn in_snapshot<T>(session: &mut Session, work: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
    if session.in_transaction() {
        return work(session);
    }
    session.run(
        "set transaction isolation level repeatable read; start transaction read only, with consistent snapshot",
    )?;
    let done = work(session);
    session.rollback();
    done
}

/// The statement and its parameters. Those that would arrive as another type are cast: a decimal travels as text, and
/// the server computes with text as a float.
fn bind(sql: &BoundSql, bindings: &[Value]) -> (String, Vec<Cell>) {
    // Naming every `?` and parsing again tells the placeholders from those in strings and comments.
    let pieces: Vec<&str> = sql.text.split('?').collect();
    let named: Vec<String> = pieces.iter().enumerate().map(|(index, piece)| format!("{piece} :at{index} ")).collect();
    let names = BoundSql::new(&named.concat(), Dialect::Mysql).names;
    let places = names.iter().filter_map(|name| name.strip_prefix("at")?.parse::<usize>().ok());
    let placeholders: HashMap<usize, &Value> = places.zip(bindings).collect();
    let mut text = pieces[0].to_owned();
    for (index, piece) in pieces[1..].iter().enumerate() {
        let cast = match placeholders.get(&index) {
            Some(Value::Decimal(decimal)) => Some(format!("decimal(38,{})", decimal.scale())),
            Some(Value::Date(_)) => Some("date".to_owned()),
            Some(Value::Time(_)) => Some("time(6)".to_owned()),
            Some(Value::Timestamp(_) | Value::Timestamptz(_)) => Some("datetime(6)".to_owned()),
            Some(Value::Bytes(_)) => Some("binary".to_owned()),
            _ => None,
        };
        text.push_str(&cast.map_or("?".to_owned(), |ty| format!("cast(? as {ty})")));
        text.push_str(piece);
    }
    (text, bindings.iter().map(cell).collect())
}

fn cell(value: &Value) -> Cell {
    let mut text = Vec::new();
    match *value {
        Value::Null => return Cell::NULL,
        Value::Integer(integer) => return Cell::Int(integer),
        Value::Boolean(flag) => return Cell::Int(flag.into()),
        Value::Float(float) => return Cell::Double(float),
        Value::Bytes(bytes) => text.extend_from_slice(bytes),
        Value::Timestamp(at) | Value::Timestamptz(at) => iso::write_timestamp(at, b' ', &mut text),
        _ => value.write_text(&mut text),
    }
    Cell::Bytes(text)
}

struct Rows<'c, 'r> {
    result: QueryResult<'c, 'c, 'c, Binary>,
    columns: &'r [Column],
    schema: &'r Schema,
    records: u64,
    ended: bool,
    /// After an error the driver gives no more rows, which must not pass for the end.
    failure: Option<Fault>,
}

impl Source for Rows<'_, '_> {
    fn fill(&mut self, batch: &mut Batch<'_>) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)?;
        let arena = batch.arena;
        while !batch.is_full() && !self.ended {
            let next = self.result.next().transpose().map_err(|error| self.failure.insert(fault(error)).clone());
            let Some(fetched) = next? else {
                self.ended = true;
                break;
            };
            self.records += 1;
            let mut size = 0;
            let row = batch.push(Origin { record: self.records, ..Origin::default() }, &[]);
            for (index, (field, column)) in self.schema.fields.iter().zip(self.columns).enumerate() {
                let cell = &fetched[index];
                size += if let Cell::Bytes(bytes) = cell { bytes.len() } else { 0 };
                match decode(cell, column, &field.ty, arena) {
                    Ok(value) => row.values[index] = value,
                    Err(reason) => row.reject(Problem::in_field(&field.name, reason)),
                }
            }
            batch.weigh(size);
        }
        Ok(())
    }

    fn position(&self) -> Position {
        Position { records: self.records, ..Position::default() }
    }
}
