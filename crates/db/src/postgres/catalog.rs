//! Reads a table's description from the system catalogs.

use std::collections::HashMap;

use dayend_port::{Column, Connection, Dialect, Limits, Table, params};
use dayend_record::{Fault, Result, Type};

use super::types::{self, Wire};
use crate::table_name::{self, Part};

#[derive(Clone, Debug, Default)]
pub(super) struct TableDetails {
    /// By column name.
    pub wires: HashMap<String, Wire>,
    /// The columns of each constraint and unique index, to name the field in a refusal.
    pub constraints: HashMap<String, String>,
    /// COPY refuses a table whose row-level security applies to us.
    pub row_security: bool,
    /// The columns of type `money`, of a domain over it, or of an array of it.
    pub money: Vec<String>,
    /// A query that gives `signature` for as long as the columns' types stay as described.
    pub signature_sql: String,
    pub signature: String,
}

/// An unquoted name means its exact spelling if there is such a table, and otherwise its lower case.
const FIND_TABLE: &str = "
    select c.oid::int8, n.nspname::text, c.relname::text,
           exists (select from pg_trigger where tgrelid = c.oid and not tgisinternal), row_security_active(c.oid)
    from pg_class c join pg_namespace n on n.oid = c.relnamespace
    where c.relname in (?::name, ?::name) and c.relkind in ('r', 'p', 'v', 'm', 'f')
      and coalesce(n.nspname in (?::name, ?::name), pg_table_is_visible(c.oid))
    order by c.relname = ?::name desc, n.nspname = ?::name desc limit 1";

const COLUMNS: &str = "
    select a.attname::text, format_type(a.atttypid, a.atttypmod), a.atttypid::int8, a.atttypmod, a.attgenerated <> '',
           a.attnotnull and not a.atthasdef and a.attidentity = '' and t.typdefaultbin is null
           and not exists (select from pg_trigger where tgrelid = a.attrelid and not tgisinternal),
           a.attnotnull
    from pg_attribute a join pg_type t on t.oid = a.atttypid
    where a.attrelid = ?::oid and a.attnum > 0 and not a.attisdropped order by a.attnum";

const UNIQUE_INDEXES: &str = "
    select c.relname::text, i.indisvalid and i.indimmediate and i.indpred is null and i.indexprs is null,
           (select coalesce(json_agg(attname), '[]')::text from pg_attribute
            where attrelid = i.indrelid and attnum = any ((i.indkey::int2[])[0:i.indnkeyatts - 1]))
    from pg_index i join pg_class c on c.oid = i.indexrelid where i.indrelid = ?::oid and i.indisunique";

const CONSTRAINTS: &str = "
    select c.conname::text, string_agg(a.attname, ', ' order by a.attnum)
    from pg_constraint c join pg_attribute a on a.attrelid = c.conrelid and a.attnum = any (c.conkey)
    where c.conrelid = ?::oid group by c.conname";

const CASCADES: &str = "
    select distinct conrelid::regclass::text from pg_constraint
    where contype = 'f' and confdeltype in ('c', 'n', 'd') and conrelid <> confrelid
      and (confrelid = ?::oid or confrelid in (select relid from pg_partition_tree(?::oid)))
    union select oid::regclass::text from pg_inherits join pg_class on oid = inhrelid where inhparent = ?::oid and \
    not relispartition";

const FAMILY: &str = "
    with recursive above (oid, depth) as (
      select ?::oid, 0 union select inhparent, depth + 1 from above join pg_inherits on inhrelid = oid)
    select oid::text from above order by depth desc limit 1";

const NOT_DURABLE: &str = "
    select oid::regclass::text, relkind::text from pg_class
    where (oid = ?::oid or oid in (select relid from pg_partition_tree(?::oid)))
      and (relpersistence <> 'p' or relkind not in ('r', 'p'))";

fn spellings(part: &Part) -> (&str, String) {
    (&part.text, if part.quoted { part.text.clone() } else { part.text.to_ascii_lowercase() })
}

pub(super) fn describe(connection: &mut dyn Connection, name: &str) -> Result<(Table, TableDetails)> {
    let (schema, table) = table_name::parse(name)?;
    let ((exact, folded), (exact_schema, folded_schema)) = (spellings(&table), schema.as_ref().map(spellings).unzip());
    let names = params![exact, &folded, exact_schema, folded_schema.as_deref(), exact, exact_schema];
    let Some(mut found) = connection.query(FIND_TABLE, names)?.pop() else {
        // The server cuts a name to 63 bytes. A load must know the table by the name that the next load will find.
        let kept = "select coalesce(?::name, current_schema())::text, ?::name::text";
        let mut kept = connection.query_one(kept, params![folded_schema.as_deref(), &folded])?;
        let (schema, folded): (_, String) = (kept.take()?, kept.take()?);
        let schema: String = Option::ok_or_else(schema, || {
            Fault::failed(format!("no schema is selected for {name}")).hint("write SCHEMA.TABLE")
        })?;
        return Ok((placed(&schema, &folded), TableDetails::default()));
    };
    let (oid, schema, name): (i64, String, String) = (found.take()?, found.take()?, found.take()?);
    let mut table = Table { exists: true, has_triggers: found.take()?, ..placed(&schema, &name) };
    let signature_sql = format!(
        "select coalesce(string_agg(concat_ws(' ', attname, atttypid, atttypmod), ',' order by attnum), '')
         from pg_attribute where attrelid = {oid} and attnum > 0"
    );
    let mut details = TableDetails {
        row_security: found.take()?,
        signature: connection.query_one(&signature_sql, &[])?.take()?,
        signature_sql,
        ..TableDetails::default()
    };
    for mut row in connection.query(COLUMNS, params![oid])? {
        let (name, native): (String, String) = (row.take()?, row.take()?);
        let (ty, limits, wire) = resolve(connection, row.take()?, row.take()?)?;
        let is_money = wire == Wire::Unknown && (matches!(ty, Type::Decimal(_)) || native == "money[]");
        details.money.extend(is_money.then(|| name.clone()));
        details.wires.insert(name.clone(), wire);
        table.columns.push(Column {
            name,
            ty: Some(ty),
            limits,
            native,
            generated: row.take()?,
            required: row.take()?,
            not_null: row.take()?,
        });
    }
    for mut row in connection.query(UNIQUE_INDEXES, params![oid])? {
        let (index, serves_upsert, columns): (String, bool, Vec<String>) = (row.take()?, row.take()?, row.take_json()?);
        details.constraints.extend((!columns.is_empty()).then(|| (index, columns.join(", "))));
        table.unique_keys.extend(serves_upsert.then_some(columns));
    }
    for mut row in connection.query(CONSTRAINTS, params![oid])? {
        details.constraints.insert(row.take()?, row.take()?);
    }
    table.cascades_to =
        connection.query(CASCADES, params![oid, oid, oid])?.iter_mut().map(|row| row.take()).collect::<Result<_>>()?;
    table.family = connection.query_one(FAMILY, params![oid])?.take()?;
    if let Some(mut row) = connection.query(NOT_DURABLE, params![oid, oid])?.pop() {
        table.hazard = Some(hazard(&row.take::<String>()?, &row.take::<String>()?));
    }
    Ok((table, details))
}

fn placed(schema: &str, name: &str) -> Table {
    let sql_prefix = format!("{}.", Dialect::Postgres.quote(schema));
    let sql_name = format!("{sql_prefix}{}", Dialect::Postgres.quote(name));
    Table { name: format!("{schema}.{name}"), sql_name, sql_prefix, ..Table::default() }
}

fn hazard(name: &str, kind: &str) -> Fault {
    match kind {
        "r" | "p" => {
            Fault::definition(format!("{name} is unlogged: a crash would empty it and keep the load's checkpoint"))
                .hint(format!("run `alter table {name} set logged`"))
        }
        "f" => Fault::definition(format!(
            "{name} is a foreign table: its rows would not commit with the load's checkpoint"
        ))
        .hint("connect to the database that holds it"),
        _ => Fault::definition(format!("{name} is a view")).hint("load the table under it"),
    }
}

/// Looks through domains and arrays for the type that decides what a value may be.
fn resolve(connection: &mut dyn Connection, oid: i64, modifier: i64) -> Result<(Type, Limits, Wire)> {
    let known = types::built_in(oid as u32, modifier as i32);
    if known.2 != Wire::Unknown {
        return Ok(known);
    }
    let mut row = connection.query_one(
        "select typtype::text, typbasetype::int8, typtypmod, typelem::int8, typcategory = 'A' and typdelim = ','
         from pg_type where oid = ?::oid",
        params![oid],
    )?;
    let (kind, base, base_modifier): (String, i64, i64) = (row.take()?, row.take()?, row.take()?);
    let (item, is_array): (i64, bool) = (row.take()?, row.take()?);
    match kind.as_str() {
        "d" => resolve(connection, base, base_modifier),
        "e" => Ok((Type::Text, Limits::default(), Wire::Text)),
        _ if is_array => {
            let (item, limits, _) = resolve(connection, item, modifier)?;
            Ok((Type::List(Box::new(item)), limits, Wire::Unknown))
        }
        _ => Ok(known),
    }
}
