//! Users' own SQL: a query as a source of records, and a statement for its effect.

use dayend_port::{BoundSql, Effect, Position, Source};
use dayend_record::{
    Arena, Batch, Decimal, Fault, FaultKind, Field, Origin, Problem, Result, Schema, Type, Value, convert,
};
use rusqlite::config::DbConfig;
use rusqlite::types::ValueRef;
use rusqlite::{CachedStatement, Connection};

use super::encode::{read_values, write_value};
use super::types::{Affinity, declared_type};
use super::{fault, is_data_error};

fn prepare<'c>(connection: &'c Connection, sql: &BoundSql, bindings: &[Value]) -> Result<CachedStatement<'c>> {
    let mut statement = connection.prepare_cached(&sql.text).map_err(|error| fault(&error))?;
    let mut encoded = Vec::new();
    bindings
        .iter()
        .try_for_each(|value| write_value(*value, &Type::Json, Affinity::None, &mut encoded))
        .map_err(Fault::failed)?;
    for (value, place) in read_values(&encoded).zip(1usize..) {
        statement.raw_bind_parameter(place, value).map_err(|error| fault(&error))?;
    }
    Ok(statement)
}

fn prepare_query<'c>(connection: &'c Connection, sql: &BoundSql, bindings: &[Value]) -> Result<CachedStatement<'c>> {
    match prepare(connection, sql, bindings) {
        Ok(statement) if !statement.readonly() => {
            Err(Fault::definition("a query may not change the database, since it runs again when its step does"))
        }
        prepared => prepared.map_err(in_query),
    }
}

fn in_query(fault: Fault) -> Fault {
    if fault.kind == FaultKind::Failed { Fault::definition(fault.message) } else { fault }
}

pub(super) fn run(connection: &Connection, sql: &BoundSql, bindings: &[Value]) -> Result<Result<Effect, Problem>> {
    let mut statement = prepare(connection, sql, bindings)?;
    let changes_before = connection.total_changes();
    let (mut rows, mut effect) = (statement.raw_query(), Effect::default());
    let ended = loop {
        match rows.next() {
            Ok(Some(row)) if effect.rows == 0 => {
                let first = read_value(row.get_ref_unwrap(0), &Type::Text, &Arena::new())
                    .ok()
                    .filter(|it| !it.is_null())
                    .map(|it| it.to_string());
                effect = Effect { rows: 1, first_value: first };
            }
            Ok(Some(_)) => effect.rows += 1,
            ended => break ended.map(drop),
        }
    };
    match ended {
        ended if connection.is_autocommit() => {
            let why = ended.err().map(|error| format!(": {error}")).unwrap_or_default();
            Err(Fault::failed(format!("the statement ended the whole transaction{why}")))
        }
        Ok(()) if connection.total_changes() > changes_before => {
            // A view has no rows of its own: its trigger's count for it.
            let own = Some(connection.changes()).filter(|&rows| rows > 0);
            Ok(Ok(Effect { rows: own.unwrap_or(connection.total_changes() - changes_before), ..effect }))
        }
        Ok(()) => Ok(Ok(effect)),
        Err(error) if is_data_error(&error) => Ok(Err(Problem::in_record(error.to_string()))),
        Err(error) => Err(fault(&error)),
    }
}

/// SQLite takes a quoted name that it cannot find for a text, so a misspelt column would hold its name in every row.
/// Applications' triggers rely on that, so it is turned off only for this look, which leaves them out.
pub(super) fn refuse_unknown_names(connection: &Connection, sql: &BoundSql) -> Result<()> {
    let allow = |on| {
        [DbConfig::SQLITE_DBCONFIG_DQS_DML, DbConfig::SQLITE_DBCONFIG_DQS_DDL, DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER]
            .into_iter()
            .try_for_each(|setting| connection.set_db_config(setting, on).map(drop))
            .map_err(|error| fault(&error))
    };
    allow(false)?;
    let prepared = connection.prepare(&sql.text).map(drop);
    allow(true)?;
    match prepared.map_err(|error| fault(&error)) {
        // Any other mistake shows again, and a view cannot be written at all without its triggers.
        Err(fault) if fault.kind == FaultKind::Failed && !fault.message.contains("no such column") => Ok(()),
        prepared => prepared,
    }
}

/// An expression has no declared type, so its values decide, which costs a run of the query.
pub(super) fn describe(connection: &Connection, sql: &BoundSql, bindings: &[Value]) -> Result<Schema> {
    refuse_unknown_names(connection, sql).map_err(in_query)?;
    let mut statement = prepare_query(connection, sql, bindings)?;
    let mut fields: Vec<(String, Option<Type>)> = statement
        .columns()
        .map(|column| (column.name().to_owned(), column.decl_type().and_then(declared_type)))
        .collect();
    let open: Vec<usize> = (0..fields.len()).filter(|&index| fields[index].1.is_none()).collect();
    let mut rows = statement.raw_query();
    while !open.is_empty()
        && let Some(row) = rows.next().map_err(|error| fault(&error))?
    {
        for &index in &open {
            let seen = match row.get_ref_unwrap(index) {
                ValueRef::Null => continue,
                ValueRef::Integer(_) => Type::Integer,
                ValueRef::Real(_) => Type::Float,
                ValueRef::Text(_) => Type::Text,
                ValueRef::Blob(_) => Type::Bytes,
            };
            fields[index].1 = Some(match fields[index].1.take() {
                Some(known) if known != seen && known.is_number() && seen.is_number() => Type::Float,
                Some(known) => known.widen(&seen),
                None => seen,
            });
        }
    }
    Ok(fields.into_iter().map(|(name, ty)| Field::new(name, ty.unwrap_or(Type::Text))).collect())
}

pub(super) fn read(
    connection: &Connection,
    sql: &BoundSql,
    bindings: &[Value],
    schema: &Schema,
    consume: &mut dyn FnMut(&mut dyn Source) -> Result<()>,
) -> Result<()> {
    consume(&mut Rows { rows: prepare_query(connection, sql, bindings)?.raw_query(), schema, records: 0 })
}

struct Rows<'c> {
    rows: rusqlite::Rows<'c>,
    schema: &'c Schema,
    records: u64,
}

impl Source for Rows<'_> {
    fn fill(&mut self, batch: &mut Batch<'_>) -> Result<()> {
        let arena = batch.arena;
        while !batch.is_full()
            && let Some(fetched) = self.rows.next().map_err(|error| fault(&error))?
        {
            self.records += 1;
            let mut bytes = 0;
            let row = batch.push(Origin { record: self.records, ..Origin::default() }, &[]);
            for (index, field) in self.schema.fields.iter().enumerate() {
                let stored = fetched.get_ref(index).map_err(|error| fault(&error))?;
                bytes += stored.as_bytes().map_or(0, <[u8]>::len);
                match read_value(stored, &field.ty, arena) {
                    Ok(value) => row.values[index] = value,
                    Err(reason) => row.reject(Problem::in_field(&field.name, reason)),
                }
            }
            batch.weigh(bytes);
        }
        Ok(())
    }

    fn position(&self) -> Position {
        Position { records: self.records, ..Position::default() }
    }
}

/// Any column can hold any value, so each is checked against the declared type.
fn read_value<'a>(stored: ValueRef, ty: &Type, arena: &'a Arena) -> Result<Value<'a>, String> {
    let value = match stored {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(integer) => Value::Integer(integer),
        // The digits that SQLite itself shows, so that arithmetic's 0.30000000000000004 is the 0.3 that was meant.
        ValueRef::Real(float) if matches!(ty, Type::Decimal(Some(_))) => {
            format!("{float:.14e}").parse().map_or(Value::Float(float), |it: Decimal| Value::Decimal(it.normalize()))
        }
        ValueRef::Real(float) => Value::Float(float),
        ValueRef::Text(text) => Value::Text(
            arena.alloc_str(str::from_utf8(text).map_err(|_| "expected text, found bytes that are not UTF-8")?),
        ),
        ValueRef::Blob(bytes) => Value::Bytes(arena.alloc_slice_copy(bytes)),
    };
    convert(value, ty, ty, arena)
}
