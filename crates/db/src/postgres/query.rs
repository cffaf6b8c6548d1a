//! Users' own SQL: a query as a source of records, and a statement for its effect.

use std::collections::HashMap;
use std::error::Error;

use bytes::BytesMut;
use dayend_port::{BoundSql, Effect, Position, Source};
use dayend_record::{Arena, Batch, Fault, Field, Origin, Problem, Result, Schema, Type, Value, convert};
use postgres::fallible_iterator::FallibleIterator;
use postgres::types::{Format, FromSql, IsNull, Kind, ToSql, Type as PgType, to_sql_checked};
use postgres::{Client, RowIter, Statement};

use super::decode::{decode, decode_quickly};
use super::encode::write_literal;
use super::errors::{as_data_error, describe_server_error, fault, query_fault};
use super::money;
use super::types::{self, Wire};

/// Users' statements, prepared once in each transaction.
#[derive(Default)]
pub(super) struct Statements(HashMap<String, Prepared>);

pub(super) struct Prepared {
    statement: Statement,
    pub schema: Schema,
    wires: Vec<Wire>,
}

impl Statements {
    pub fn query(&mut self, client: &mut Client, sql: &BoundSql) -> Result<&Prepared> {
        self.prepared(client, sql, true)
    }

    fn prepared(&mut self, client: &mut Client, sql: &BoundSql, is_query: bool) -> Result<&Prepared> {
        const MOST_KEPT: usize = 100;
        if !self.0.contains_key(&sql.text) {
            if self.0.len() == MOST_KEPT {
                self.0.clear();
            }
            self.0.insert(sql.text.clone(), prepare(client, sql, is_query)?);
        }
        Ok(&self.0[&sql.text])
    }
}

pub(super) fn read(
    client: &mut Client,
    statements: &mut Statements,
    sql: &BoundSql,
    bindings: &[Value],
    described: &Schema,
    consume: &mut dyn FnMut(&mut dyn Source) -> Result<()>,
) -> Result<()> {
    let Prepared { statement, schema, wires } = statements.query(client, sql)?;
    if schema != described {
        return Err(Fault::failed("the query's columns changed while the step was running"));
    }
    expect_money(client, statement, sql)?;
    let rows = client
        .query_raw(statement, bindings.iter().map(|value| AsText(*value)))
        .map_err(|error| query_fault(&error))?;
    consume(&mut Rows { rows, schema, wires, records: 0, ended: false })
}

pub(super) fn run(
    client: &mut Client,
    statements: &mut Statements,
    sql: &BoundSql,
    bindings: &[Value],
) -> Result<Result<Effect, Problem>> {
    let Prepared { statement, schema, wires } = statements.prepared(client, sql, false)?;
    let first_value = |row: &postgres::Row| {
        let (Raw(bytes), wire) =
            (row.try_get::<_, Option<Raw>>(0).ok()??, *wires.first().filter(|it| **it != Wire::Unknown)?);
        decode(bytes, wire, &schema.fields[0].ty, &Arena::new()).ok().map(|value| value.to_string())
    };
    expect_money(client, statement, sql)?;
    let ran = client.query_raw(statement, bindings.iter().map(|value| AsText(*value))).and_then(|mut rows| {
        let first = rows.next()?;
        while first.is_some() && rows.next()?.is_some() {}
        Ok(Effect { rows: rows.rows_affected().unwrap_or(0), first_value: first.as_ref().and_then(first_value) })
    });
    match ran {
        Ok(effect) => Ok(Ok(effect)),
        Err(error) => {
            let refusal = as_data_error(&error).ok_or_else(|| fault(&error))?;
            Ok(Err(Problem { field: refusal.column().map(str::to_owned), reason: describe_server_error(refusal) }))
        }
    }
}

/// Before each run, since a record that is refused takes the setting back with it.
fn expect_money(client: &mut Client, statement: &Statement, sql: &BoundSql) -> Result<()> {
    let found = statement.params().iter().zip(&sql.names).find(|(ty, _)| money::is_money(ty));
    found.map_or(Ok(()), |(_, name)| money::read_plainly(client, &format!(":{name}")))
}

/// A query's columns whose binary form we do not know are asked for as text.
fn prepare(client: &mut Client, sql: &BoundSql, is_query: bool) -> Result<Prepared> {
    let mut statement = client.prepare(&sql.text).map_err(|error| match fault(&error) {
        fault if is_query && error.code().is_some_and(|code| code.code().starts_with("42")) => {
            Fault::definition(fault.message)
        }
        fault => fault,
    })?;
    let (fields, wires): (Vec<Field>, Vec<Wire>) = (statement.columns().iter())
        .map(|column| {
            let (ty, wire) = field_type(column.type_(), column.type_modifier());
            (Field::new(column.name(), ty), wire)
        })
        .unzip();
    if is_query && wires.contains(&Wire::Unknown) {
        let names: Vec<String> = (0..wires.len()).map(|index| format!("c{index}")).collect();
        let cast = |(index, name): (usize, &String)| match (wires[index], &fields[index].ty) {
            (Wire::Unknown, Type::List(_)) => format!("to_json({name})::text"),
            (Wire::Unknown, Type::Decimal(_)) => format!("{name}::numeric::text"),
            (Wire::Unknown, _) => format!("{name}::text"),
            _ => name.clone(),
        };
        let casts: Vec<String> = names.iter().enumerate().map(cast).collect();
        let wrapped = format!("select {} from ({}\n) query ({})", casts.join(", "), sql.text, names.join(", "));
        statement = client.prepare(&wrapped).map_err(|error| fault(&error))?;
    }
    Ok(Prepared { statement, schema: Schema { fields }, wires })
}

fn field_type(ty: &PgType, modifier: i32) -> (Type, Wire) {
    match ty.kind() {
        Kind::Domain(base) => field_type(base, -1),
        Kind::Enum(_) => (Type::Text, Wire::Text),
        Kind::Array(item) => (Type::List(Box::new(field_type(item, modifier).0)), Wire::Unknown),
        _ => {
            let (ty, _, wire) = types::built_in(ty.oid(), modifier);
            (ty, wire)
        }
    }
}

struct Rows<'c> {
    rows: RowIter<'c>,
    schema: &'c Schema,
    wires: &'c [Wire],
    records: u64,
    ended: bool,
}

impl Source for Rows<'_> {
    fn fill(&mut self, batch: &mut Batch<'_>) -> Result<()> {
        let arena = batch.arena;
        while !batch.is_full() && !self.ended {
            let Some(fetched) = self.rows.next().map_err(|error| query_fault(&error))? else {
                self.ended = true;
                break;
            };
            self.records += 1;
            batch.weigh(fetched.raw_size_bytes());
            let row = batch.push(Origin { record: self.records, ..Origin::default() }, &[]);
            for (index, (field, &wire)) in self.schema.fields.iter().zip(self.wires).enumerate() {
                let Some(Raw(bytes)) = fetched.try_get(index).map_err(|error| fault(&error))? else { continue };
                if decode_quickly(bytes, wire, &field.ty, arena, &mut row.values[index]).is_some() {
                    continue;
                }
                match read_value(bytes, wire, &field.ty, arena) {
                    Ok(value) => row.values[index] = value,
                    Err(reason) => row.reject(Problem::in_field(&field.name, reason)),
                }
            }
        }
        Ok(())
    }

    fn position(&self) -> Position {
        Position { records: self.records, ..Position::default() }
    }
}

#[inline(never)]
fn read_value<'a>(bytes: &[u8], wire: Wire, ty: &Type, arena: &'a Arena) -> Result<Value<'a>, String> {
    let value = decode(bytes, wire, ty, arena)?;
    if wire == Wire::Unknown { convert(value, &Type::Text, ty, arena) } else { Ok(value) }
}

struct Raw<'r>(&'r [u8]);

impl<'r> FromSql<'r> for Raw<'r> {
    fn from_sql(_: &PgType, raw: &'r [u8]) -> Result<Raw<'r>, Box<dyn Error + Sync + Send>> {
        Ok(Raw(raw))
    }

    fn accepts(_: &PgType) -> bool {
        true
    }
}

/// A binding that the server reads from text, as whichever type the statement needs there.
#[derive(Debug)]
pub(super) struct AsText<'v>(pub Value<'v>);

impl ToSql for AsText<'_> {
    fn to_sql(&self, _: &PgType, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        let mut text = Vec::new();
        write_literal(self.0, &mut text);
        out.extend_from_slice(&text);
        Ok(if self.0.is_null() { IsNull::Yes } else { IsNull::No })
    }

    fn accepts(_: &PgType) -> bool {
        true
    }

    fn encode_format(&self, _: &PgType) -> Format {
        Format::Text
    }

    to_sql_checked!();
}
