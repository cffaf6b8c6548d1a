//! A query as a step's input.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use dayend_port::{BoundSql, Database, Source, Table, each_batch};
use dayend_project::Read;
use dayend_record::{Arena, Fate, Fault, Field, Result, Schema, Type, Value, locked, names};

use super::spool;
use crate::Context;
use crate::bindings::Bindings;
use crate::retry::Retry;

const SPOOL_EXTENSION: &str = "query";
const UNFINISHED_EXTENSION: &str = "rows";

pub(crate) struct Query {
    /// Tells this query from others, as a file's name does.
    pub name: String,
    pub schema: Schema,
    /// Where it is all of one table.
    pub table: Option<Table>,
    sql: BoundSql,
    bindings: Bindings,
    identity: String,
    connection: Mutex<Connection>,
}

struct Connection {
    database: Box<dyn Database>,
    /// A read that failed may have left it broken.
    doubtful: bool,
}

impl Query {
    /// `order_by` names a column.
    pub fn prepare(read: &Read, order_by: Option<&str>, context: &Context) -> Result<Query> {
        let mut database = context.open_database(read.db.as_deref().unwrap_or_default())?;
        let table = read.table.as_ref().map(|name| database.describe(&context.render(name)?, false)).transpose()?;
        let (mut text, key) = match &table {
            Some(table) if !table.exists => {
                return Err(Fault::definition(format!("there is no table {} in {}", table.name, database.label()))
                    .under(&["table"]));
            }
            Some(table) => (format!("select * from {}", table.sql_name), "table"),
            None => (read.query.as_deref().unwrap_or_default().trim_end().trim_end_matches(';').to_owned(), "query"),
        };
        if let Some(column) = order_by {
            text = format!("select * from ({text}\n) ranged order by {}", database.dialect().quote(column));
        }
        let sql = BoundSql::new(&text, database.dialect());
        let bindings = Bindings::constant(&sql.names, &context.variables).map_err(|fault| fault.under(&[key]))?;
        let arena = Arena::new();
        let values = bindings.evaluate(&[], 0, &arena).map_err(Fault::definition)?;
        let mut schema = database.describe_query(&sql, &values).map_err(|fault| fault.under(&[key]))?;
        if let Some(table) = table.as_ref().filter(|_| database.dialect().facts().marks_types) {
            schema = with_marked_types(schema, table);
        }
        let repeated =
            |&(index, name): &(usize, &str)| schema.names().take(index).any(|it| names::fold(it) == names::fold(name));
        if let Some((_, name)) = schema.names().enumerate().find(repeated) {
            let message = format!("the query has two columns called `{name}`");
            return Err(Fault::definition(message).hint("rename one with AS").under(&[key]));
        }
        let identity = identity_of(database.label(), &text, &values, &schema);
        let name = format!("query {}", &identity[..8]);
        Ok(Query {
            name,
            schema,
            table,
            sql,
            bindings,
            identity,
            connection: Mutex::new(Connection { database, doubtful: false }),
        })
    }

    pub fn into_parts(self) -> (Box<dyn Database>, BoundSql, Bindings, Option<Table>) {
        (
            self.connection.into_inner().unwrap_or_else(PoisonError::into_inner).database,
            self.sql,
            self.bindings,
            self.table,
        )
    }

    pub fn read(&self, consume: &mut dyn FnMut(&mut dyn Source) -> Result<()>) -> Result<()> {
        let mut connection = locked(&self.connection);
        if std::mem::replace(&mut connection.doubtful, true) {
            connection.database.reconnect()?;
        }
        let arena = Arena::new();
        let values = self.bindings.evaluate(&[], 0, &arena).map_err(Fault::definition)?;
        connection.database.read_query(&self.sql, &values, &self.schema, consume)?;
        connection.doubtful = false;
        Ok(())
    }

    /// The result in a file, which is kept until the step is done: a resume must not mix two snapshots.
    pub fn spool(&self, context: &Context) -> Result<PathBuf> {
        let path = context.work_folder()?.join(&self.identity).with_extension(SPOOL_EXTENSION);
        if path.exists() && !context.choices.from_start {
            context.note("going on with the query's result as it was first read");
            return Ok(path);
        }
        // An attempt that has lost the step may still be writing its own, which then never gets the name.
        let unfinished = path.with_extension(format!("{}.{UNFINISHED_EXTENSION}", uuid::Uuid::new_v4()));
        remove_work_files(context, UNFINISHED_EXTENSION);
        let in_spool = |error: std::io::Error| {
            Fault::from(error).context(format!("cannot spool the query to {}", unfinished.display()))
        };
        Retry::patient().until_ok(context, || {
            let (mut file, mut bytes) = (File::create(&unfinished).map_err(in_spool)?, Vec::new());
            self.read(&mut |source| {
                each_batch(source, self.schema.len(), |batch| {
                    context.stop.check()?;
                    bytes.clear();
                    for row in &batch.rows {
                        let problem = if let Fate::Rejected(problems) = &row.fate { problems.first() } else { None };
                        spool::write_row(row.values, problem, &mut bytes);
                    }
                    file.write_all(&bytes).map_err(in_spool)
                })
            })?;
            file.sync_all().and_then(|()| fs::rename(&unfinished, &path)).map_err(in_spool)
        })?;
        Ok(path)
    }

    /// Lets the next attempt read the query afresh. Right only while no row of the result has been committed.
    pub fn forget_spools(context: &Context) {
        remove_work_files(context, SPOOL_EXTENSION);
    }
}

/// It names the spool that a half-done load goes on from, so every version must give the same.
fn identity_of(database: &str, text: &str, values: &[Value], schema: &Schema) -> String {
    let values = Vec::from_iter(values.iter().map(|value| (!value.is_null()).then(|| value.to_string())));
    let columns = Vec::from_iter(schema.fields.iter().map(|field| (&field.name, field.ty.to_string())));
    blake3::hash(serde_json::json!([database, text, values, columns]).to_string().as_bytes()).to_string()
}

fn remove_work_files(context: &Context, extension: &str) {
    let entries = context.store.iter().flat_map(|store| fs::read_dir(&store.work_folder)).flatten().flatten();
    for path in entries.map(|entry| entry.path()).filter(|path| path.extension().is_some_and(|it| it == extension)) {
        let _ = fs::remove_file(path);
    }
}

/// Where a database lacks a type, a created table marks the column that stands in for it. A query does not see marks.
fn with_marked_types(schema: Schema, table: &Table) -> Schema {
    let marked = |field: &Field| {
        let ty = table.columns.iter().find(|column| column.name == field.name)?.ty.clone()?;
        matches!((&field.ty, &ty), (Type::Text, Type::Decimal(_) | Type::Json) | (Type::Timestamp, Type::Timestamptz))
            .then(|| Field::new(&field.name, ty))
    };
    schema.fields.iter().map(|field| marked(field).unwrap_or_else(|| field.clone())).collect()
}

/// Calls `visit` with each row of a query.
pub fn each_row(
    db: &str,
    query: &str,
    context: &Context,
    visit: &mut dyn FnMut(&Schema, &[Value]) -> Result<()>,
) -> Result<()> {
    let query = Query::prepare(
        &Read { db: Some(db.to_owned()), query: Some(query.to_owned()), ..Read::default() },
        None,
        context,
    )?;
    query.read(&mut |source| {
        each_batch(source, query.schema.len(), |batch| {
            batch.rows.iter().try_for_each(|row| match &row.fate {
                Fate::Rejected(problems) => Err(Fault::failed(format!("row {}: {}", row.origin.record, problems[0]))),
                _ => visit(&query.schema, row.values),
            })
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_querys_identity_is_the_same_in_every_version() {
        let schema = Schema::from_iter([Field::new("id", Type::Integer), Field::new("due", Type::decimal(11, 2))]);
        let values = [Value::Date(jiff::civil::date(2027, 1, 4)), Value::Null, Value::Text("null")];
        let spelled = r#"["db","select 1",["2027-01-04",null,"null"],[["id","integer"],["due","decimal(11,2)"]]]"#;
        assert_eq!(identity_of("db", "select 1", &values, &schema), blake3::hash(spelled.as_bytes()).to_string());
    }
}
