use std::sync::Arc;

use dayend_record::{Arena, Fault, Problem, Result, Schema, Type, Value};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{BoundSql, Column, Connection, Dialect, EncodedRows, Encoder, Source, Stop};

/// Opens a database URL. The binary supplies it, with whichever drivers were built in.
pub type Connect = Arc<dyn Fn(&str) -> Result<Box<dyn Database>> + Send + Sync>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Append,
    Upsert,
    Replace,
}

/// A table as the database describes it, or the place where one of that name would be created.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    /// The same however the user spelled it, since claims hang on it.
    pub name: String,
    /// Quoted, for statements.
    pub sql_name: String,
    /// What goes in front of another table's name to put it beside this one: a quoted schema and a dot, or nothing.
    pub sql_prefix: String,
    pub exists: bool,
    pub columns: Vec<Column>,
    /// The columns of each unique index that an upsert can use.
    pub unique_keys: Vec<Vec<String>>,
    /// The tables that deleting this one's rows would change.
    pub cascades_to: Vec<String>,
    /// The top table of the partitions or heirs that it is among, whose rows overlap with its own.
    pub family: Option<String>,
    /// Writing it may change other tables.
    pub has_triggers: bool,
    /// Why rows written here would not commit together with their checkpoint.
    pub hazard: Option<Fault>,
}

/// What one output writes to a table.
#[derive(Clone, Debug)]
pub struct Destination {
    pub table: Table,
    pub mode: Mode,
    /// In the order of a row's values.
    pub columns: Vec<Column>,
    /// The type of the field that feeds each column.
    pub field_types: Vec<Type>,
    /// An upsert's key, as indexes into `columns`.
    pub key: Vec<usize>,
}

impl Destination {
    pub fn column_names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name.as_str())
    }

    pub fn key_names(&self) -> impl Iterator<Item = &str> {
        self.key.iter().map(|&index| self.columns[index].name.as_str())
    }

    /// The columns that an upsert sets in a row that is there already. Never none, so that the row counts as written.
    fn updated_names(&self) -> Vec<&str> {
        let others: Vec<&str> = self.column_names().filter(|name| !self.key_names().any(|key| key == *name)).collect();
        if others.is_empty() { self.key_names().collect() } else { others }
    }

    /// An upsert's closing clause, as PostgreSQL and SQLite both spell it.
    pub fn on_conflict(&self, dialect: Dialect) -> String {
        let update = |name: &&str| format!("{0} = excluded.{0}", dialect.quote(name));
        let updates: Vec<String> = self.updated_names().iter().map(update).collect();
        format!("on conflict ({}) do update set {}", dialect.quote_all(self.key_names()), updates.join(", "))
    }

    /// Hands `write` each value with its column's index, once the value is known to [fit](Column::fit).
    #[inline]
    pub fn each_fitted<'a>(
        &self,
        values: &[Value<'a>],
        arena: &'a Arena,
        mut write: impl FnMut(usize, &Value<'a>) -> Result<(), String>,
    ) -> Result<(), Problem> {
        for (index, ((column, from), value)) in self.columns.iter().zip(&self.field_types).zip(values).enumerate() {
            let written = if !value.is_null() && column.takes_as_it_is(value) {
                write(index, value)
            } else {
                column.fit(*value, from, arena).and_then(|value| match value {
                    Value::Null if self.key.contains(&index) => {
                        Err("expected a value for the key, found none".to_owned())
                    }
                    value => write(index, &value),
                })
            };
            written.map_err(|reason| Problem::in_field(&column.name, reason))?;
        }
        Ok(())
    }

    /// The fault for a database that kept another number of rows than it was sent.
    pub fn miscount(&self, sent: u64, kept: u64) -> Fault {
        Fault::failed(format!("{sent} rows were sent to {}, but the database reports {kept}", self.table.name))
            .hint("a trigger or a rule drops or diverts rows: disable it for the load, or load the table that it feeds")
    }
}

/// The records that the database refused, in order.
#[derive(Debug, Default)]
pub struct Refusals {
    pub records: Vec<(usize, Problem)>,
    /// How many the step can bear. Once there are more, the transaction is lost, and writing may stop.
    pub bearable: u64,
}

impl Refusals {
    #[inline]
    pub fn are_too_many(&self) -> bool {
        self.records.len() as u64 > self.bearable
    }
}

/// What a user's statement did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Effect {
    /// Changed or given.
    pub rows: u64,
    /// The first column of the first row, if it gave one.
    pub first_value: Option<String>,
}

/// A database as a target and a source. One conformance suite holds every driver to this.
pub trait Database: Connection {
    /// The URL without its password, for messages.
    fn label(&self) -> &str;

    /// Finds a table by the name that a user wrote. `create` says that one which is missing will be made.
    fn describe(&mut self, name: &str, create: bool) -> Result<Table>;

    /// The type of a new column that keeps all values of `ty` exactly.
    fn column_type(&self, ty: &Type, in_key: bool) -> String;

    /// Readies [`write`](Self::write) for these outputs, and gives the encoder of each. An encoder takes its values
    /// through [`Destination::each_fitted`]. This outlasts a `reconnect`.
    fn prepare(&mut self, destinations: &[Destination]) -> Result<Vec<Box<dyn Encoder>>>;

    /// Inside a transaction, writes the rows of the first `records` records; `rows` has an entry for each output.
    /// A record that the database refuses for its data leaves no row in any output, and goes to `refusals`.
    /// Any other error is a fault, and so is a count of rows that differs from the number sent.
    fn write(&mut self, rows: &[EncodedRows], records: usize, refusals: &mut Refusals) -> Result<()>;

    /// `None` if this user cannot see all of the table's rows.
    fn has_rows(&mut self, table: &Table) -> Result<Option<bool>> {
        Ok(Some(!self.query(&format!("select 1 from {} limit 1", table.sql_name), &[])?.is_empty()))
    }

    /// Inside a transaction, deletes a table's rows. Readers keep seeing them until the commit; other writers wait.
    fn clear(&mut self, table: &Table) -> Result<()>;

    /// Marks the open transaction as the one that works on `key`, for [`evict`](Self::evict) to find.
    fn hold(&mut self, key: i64) -> Result<()>;

    /// Ends the session that holds `key`, if there is one, and if its client is `gone` or has been silent for a lease.
    /// A session that cannot or may not be ended is a `Blocked` fault that names it.
    fn evict(&mut self, key: i64, gone: bool) -> Result<()>;

    /// The statement that lets this connection's user work with a table that someone else created, where there are
    /// users.
    fn grant(&mut self, sql_name: &str) -> Result<Option<String>>;

    /// Runs a user's statement inside a transaction. The inner error is a refusal for its data, after which the caller
    /// must roll back, at least to a savepoint.
    fn run_statement(&mut self, sql: &BoundSql, bindings: &[Value]) -> Result<Result<Effect, Problem>>;

    /// From now on, cancels any statement that is still running some seconds after `stop` is requested.
    fn watch(&mut self, stop: &Stop);

    /// The fields of a query's result.
    fn describe_query(&mut self, sql: &BoundSql, bindings: &[Value]) -> Result<Schema>;

    /// Reads a query from one snapshot, as a stream; inside a transaction, as part of it. `schema` is what
    /// `describe_query` gave. A row's origin counts rows, and it has no raw bytes.
    fn read_query(
        &mut self,
        sql: &BoundSql,
        bindings: &[Value],
        schema: &Schema,
        consume: &mut dyn FnMut(&mut dyn Source) -> Result<()>,
    ) -> Result<()>;
}
