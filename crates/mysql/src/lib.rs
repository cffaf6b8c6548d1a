//! The driver for MySQL and MariaDB.

mod cascades;
mod catalog;
mod charset;
mod decode;
mod encode;
mod errors;
mod json;
mod locks;
mod query;
mod session;
mod settings;
mod types;
mod write;

use std::collections::HashMap;

use dayend_port::{
    BoundSql, Connection, Database, Destination, Dialect, Effect, EncodedRows, Encoder, Param, Refusals, Source,
    SqlRow, SqlValue, Stop, Table, Watchdog,
};
use dayend_record::{Decimal, Fault, Field, Problem, Result, Schema, Type, Value};
use mysql::Value as Cell;
use mysql::prelude::Queryable;

use self::catalog::TableDetails;
use self::errors::fault;
use self::session::Session;
use self::settings::Settings;
use self::write::Writer;

/// Opens a `mysql://` or `mariadb://` URL. Either scheme suits either server.
pub fn connect(url: &str) -> Result<Box<dyn Database>> {
    let session = Session::open(Settings::parse(url)?)?;
    Ok(Box::new(Mysql { session, details: HashMap::new(), writer: Writer::default(), watchdog: None }))
}

struct Mysql {
    session: Session,
    /// By the table's SQL name.
    details: HashMap<String, TableDetails>,
    writer: Writer,
    watchdog: Option<Watchdog>,
}

fn cells(params: &[Param]) -> Vec<Cell> {
    let cell = |param: &Param| match *param {
        Param::Integer(number) => number.into(),
        Param::Text(text) => text.into(),
        Param::Bytes(bytes) => bytes.into(),
    };
    params.iter().map(cell).collect()
}

fn sql_row(row: mysql::Row) -> Result<SqlRow> {
    let columns = row.columns();
    let values = row.unwrap().into_iter().zip(&*columns).map(|(cell, column)| {
        let value = match (cell, decode::field_type(column)) {
            (Cell::NULL, _) => Some(SqlValue::Null),
            (Cell::Int(number), _) => Some(SqlValue::Integer(number)),
            (Cell::UInt(number), _) => number.try_into().ok().map(SqlValue::Integer),
            (Cell::Bytes(bytes), Type::Bytes) => Some(SqlValue::Bytes(bytes)),
            // The sum of integers is a decimal.
            (Cell::Bytes(digits), Type::Decimal(_)) if !digits.contains(&b'.') => {
                Decimal::parse(&digits).ok().and_then(Decimal::to_i64).map(SqlValue::Integer)
            }
            (Cell::Bytes(bytes), _) => String::from_utf8(bytes).ok().map(SqlValue::Text),
            _ => None,
        };
        value.ok_or_else(|| Fault::failed(format!("expected an integer, text or bytes in {}", column.name_str())))
    });
    values.collect::<Result<_>>().map(SqlRow::new)
}

impl Connection for Mysql {
    fn dialect(&self) -> Dialect {
        Dialect::Mysql
    }

    fn begin(&mut self) -> Result<()> {
        self.session.begin()
    }

    fn commit(&mut self) -> Result<()> {
        self.session.commit()
    }

    fn rollback(&mut self) {
        self.session.rollback();
    }

    fn reconnect(&mut self) -> Result<()> {
        self.session.reconnect()
    }

    fn execute(&mut self, sql: &str, params: &[Param]) -> Result<u64> {
        self.session.send(sql, cells(params)).map(|(_, matched)| matched).map_err(fault)
    }

    fn query(&mut self, sql: &str, params: &[Param]) -> Result<Vec<SqlRow>> {
        // Always prepared, since only then do integers come as integers.
        let (rows, _) =
            self.session.attempt(|conn| session::drain(conn.exec_iter(sql, cells(params))?)).map_err(fault)?;
        rows.into_iter().map(sql_row).collect()
    }
}

impl Database for Mysql {
    fn label(&self) -> &str {
        &self.session.settings.label
    }

    fn describe(&mut self, name: &str, _create: bool) -> Result<Table> {
        let (table, details) = catalog::describe(&mut self.session, name)?;
        self.details.insert(table.sql_name.clone(), details);
        Ok(table)
    }

    fn column_type(&self, ty: &Type, in_key: bool) -> String {
        types::planned(&Field::new("", ty.clone()), in_key, self.session.server).native
    }

    fn prepare(&mut self, destinations: &[Destination]) -> Result<Vec<Box<dyn Encoder>>> {
        self.writer = Writer::default();
        let add = |destination: &Destination| {
            let unknown = || Fault::failed(format!("{} was not described by this connection", destination.table.name));
            let details = self.details.get(&destination.table.sql_name).ok_or_else(unknown)?;
            Ok(self.writer.add(destination, details, self.session.server))
        };
        destinations.iter().map(add).collect()
    }

    fn write(&mut self, rows: &[EncodedRows], records: usize, refusals: &mut Refusals) -> Result<()> {
        self.writer.write(&mut self.session, rows, records, refusals)
    }

    fn clear(&mut self, table: &Table) -> Result<()> {
        if let Some(details) = self.details.get(&table.sql_name) {
            cascades::refuse_unseen(&mut self.session, &details.place, &table.sql_name)?;
        }
        locks::clear(&mut self.session, table)
    }

    fn hold(&mut self, key: i64) -> Result<()> {
        locks::hold(&mut self.session, key)
    }

    fn evict(&mut self, key: i64, gone: bool) -> Result<()> {
        locks::evict(&mut self.session, key, gone)
    }

    fn grant(&mut self, sql_name: &str) -> Result<Option<String>> {
        let account: String = self.session.row("select current_user()", ())?;
        let (user, host) = account.rsplit_once('@').unwrap_or((&account, "%"));
        let (user, host) = (Dialect::Mysql.quote(user), Dialect::Mysql.quote(host));
        Ok(Some(format!("grant select, insert, update, delete on {sql_name} to {user}@{host}")))
    }

    fn run_statement(&mut self, sql: &BoundSql, bindings: &[Value]) -> Result<Result<Effect, Problem>> {
        query::run(&mut self.session, sql, bindings)
    }

    fn watch(&mut self, stop: &Stop) {
        self.watchdog = Some(Watchdog::start(stop, self.session.canceller()));
    }

    fn describe_query(&mut self, sql: &BoundSql, bindings: &[Value]) -> Result<Schema> {
        query::describe(&mut self.session, sql, bindings)
    }

    fn read_query(
        &mut self,
        sql: &BoundSql,
        bindings: &[Value],
        schema: &Schema,
        consume: &mut dyn FnMut(&mut dyn Source) -> Result<()>,
    ) -> Result<()> {
        query::read(&mut self.session, sql, bindings, schema, consume)
    }
}
