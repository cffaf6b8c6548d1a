//! A query as a source of records.

use std::error::Error;

use bytes::BytesMut;
use dayend_port::{BoundSql, Position, Source};
use dayend_record::{Arena, Batch, Fault, Field, Origin, Problem, Result, Schema, Type, Value, convert};
use postgres::fallible_iterator::FallibleIterator;
use postgres::types::{Format, FromSql, IsNull, Kind, ToSql, Type as PgType, to_sql_checked};
use postgres::{Client, RowIter, Statement};

use super::decode::decode;
use super::encode::write_literal;
use super::errors::fault;
use super::types::{self, Wire};

pub(super) fn describe(client: &mut Client, sql: &BoundSql) -> Result<Schema> {
    read_only(client, |client| Ok(prepare(client, sql)?.1))
}

pub(super) fn read(
    client: &mut Client,
    sql: &BoundSql,
    bindings: &[Value],
    described: &Schema,
    consume: &mut dyn FnMut(&mut dyn Source) -> Result<()>,
) -> Result<()> {
    read_only(client, |client| {
        let (statement, schema, wires) = prepare(client, sql)?;
        if schema != *described {
            return Err(Fault::failed("the query's columns changed while the step was starting"));
        }
        let cancel = client.cancel_token();
        let rows =
            client.query_raw(&statement, bindings.iter().map(|value| AsText(*value))).map_err(|error| fault(&error))?;
        // Left alone, the server would send every remaining row before it took the rollback.
        consume(&mut Rows { rows, schema, wires, records: 0, ended: false })
            .inspect_err(|_| drop(cancel.cancel_query(postgres::NoTls)))
    })
}

/// Read-only, because a query runs again when its step does.
fn read_only<T>(client: &mut Client, work: impl FnOnce(&mut Client) -> Result<T>) -> Result<T> {
    client.batch_execute("begin read only").map_err(|error| fault(&error))?;
    let done = work(client);
    let _ = client.batch_execute("rollback");
    client.clear_type_cache();
    done
}

/// Columns whose binary form we do not know are asked for as text.
fn prepare(client: &mut Client, sql: &BoundSql) -> Result<(Statement, Schema, Vec<Wire>)> {
    let mut statement = client.prepare(&sql.text).map_err(|error| match fault(&error) {
        fault if error.code().is_some_and(|code| code.code().starts_with("42")) => Fault::definition(fault.message),
        fault => fault,
    })?;
    let (fields, wires): (Vec<Field>, Vec<Wire>) = (statement.columns().iter())
        .map(|column| {
            let (ty, wire) = field_type(column.type_(), column.type_modifier());
            (Field::new(column.name(), ty), wire)
        })
        .unzip();
    if wires.contains(&Wire::Unknown) {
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
    Ok((statement, Schema { fields }, wires))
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
    schema: Schema,
    wires: Vec<Wire>,
    records: u64,
    ended: bool,
}

impl Source for Rows<'_> {
    fn fill(&mut self, batch: &mut Batch<'_>) -> Result<()> {
        let arena = batch.arena;
        while !batch.is_full() && !self.ended {
            let Some(fetched) = self.rows.next().map_err(|error| fault(&error))? else {
                self.ended = true;
                break;
            };
            self.records += 1;
            batch.weigh(fetched.raw_size_bytes());
            let row = batch.push(Origin { record: self.records, ..Origin::default() }, &[]);
            for (index, (field, &wire)) in self.schema.fields.iter().zip(&self.wires).enumerate() {
                let Some(Raw(bytes)) = fetched.try_get(index).map_err(|error| fault(&error))? else { continue };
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

#[inline]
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
