mod catalog;
mod decode;
mod encode;
mod errors;
mod listen;
mod money;
mod query;
mod settings;
mod takeover;
mod tls;
mod types;
mod write;

use std::collections::HashMap;
use std::time::Duration;

use dayend_net::unless_late;
use dayend_port::{
    BoundSql, Connection, Database, Destination, Dialect, Effect, EncodedRows, Encoder, Param, Refusals, Source,
    SqlRow, SqlValue, Stop, Table, Watchdog, url,
};
use dayend_record::{Fault, FaultKind, Problem, Result, Schema, Type, Value};
use postgres::Client;
use postgres::types::{ToSql, Type as PgType};

use self::catalog::TableDetails;
use self::errors::fault;
pub use self::listen::Listener;
use self::query::Statements;
use self::settings::Settings;
use self::write::Writer;

pub struct Postgres {
    url: String,
    label: String,
    client: Client,
    /// What [`Database::describe`] learned and a [`Table`] has no place for, by the table's SQL name.
    details: HashMap<String, TableDetails>,
    writer: Writer,
    /// `None` between transactions, since a pooler may hand the next one to another backend.
    statements: Option<Statements>,
    watchdog: Option<Watchdog>,
}

impl Postgres {
    pub fn connect(url: &str) -> Result<Postgres> {
        let label = url::without_passwords(url);
        let client = open(url).map_err(|fault| fault.context(format!("cannot connect to {label}")))?;
        Ok(Postgres {
            url: url.to_owned(),
            label,
            client,
            details: HashMap::new(),
            writer: Writer::default(),
            statements: None,
            watchdog: None,
        })
    }

    fn end_transaction(&mut self) {
        self.writer.end_transaction();
        self.statements = None;
    }

    /// Outside a transaction, gives `work` a read-only one, because a query runs again when its step does.
    fn reading<T>(&mut self, work: impl FnOnce(&mut Client, &mut Statements) -> Result<T>) -> Result<T> {
        if let Some(statements) = &mut self.statements {
            return work(&mut self.client, statements);
        }
        self.run("begin read only")?;
        let done = work(&mut self.client, &mut Statements::default());
        self.client.clear_type_cache();
        self.rollback();
        done
    }

    fn canceller(&self) -> impl Fn() + Send + 'static {
        let (token, url) = (self.client.cancel_token(), self.url.clone());
        move || {
            drop(
                Settings::gather(&url)
                    .and_then(|settings| tls::configure(&settings))
                    .map(|(_, tls)| token.cancel_query(tls)),
            )
        }
    }

    fn run(&mut self, sql: &str) -> Result<()> {
        self.client.batch_execute(sql).map_err(|error| fault(&error))
    }
}

fn open(url: &str) -> Result<Client> {
    let settings = Settings::gather(url)?;
    let (mode, connector) = tls::configure(&settings)?;
    let mut config = settings.driver_config()?;
    // The driver's time limit ends with the TCP handshake, and a server that then says nothing would hold us for ever.
    // One more than there are hosts, so that the driver can give up on each in turn.
    let turns = config.get_hosts().len().max(config.get_hostaddrs().len()) as u32 + 1;
    let time = config.get_connect_timeout().map_or(Duration::MAX, |each| each.saturating_mul(turns));
    let silent =
        || Fault::new(FaultKind::Transient, format!("no PostgreSQL server answered within {} s", time.as_secs()));
    let connected = unless_late(time, move || config.ssl_mode(mode).connect(connector))?.ok_or_else(silent)?;
    let is_strict_by_default = settings.get("sslmode").is_none() && settings.ssl_mode() == "verify-full";
    connected.map_err(|error| match fault(&error) {
        fault if is_strict_by_default && fault.message.contains("TLS handshake") => tls::WORDS.explain_default(fault),
        fault if fault.message.contains("password") => {
            fault.hint("give the password in the URL, in PGPASSWORD, or in ~/.pgpass")
        }
        fault if fault.message.contains("certificate") => fault.hint(
            "name the server's certificate authority with sslrootcert=FILE, and use the host name in its certificate",
        ),
        fault => fault,
    })
}

/// Our statements hold no `?` but their placeholders.
fn numbered(sql: &str, count: usize) -> String {
    let mut parts = sql.splitn(count + 1, '?');
    let start = parts.next().unwrap_or_default().to_owned();
    parts.zip(1..).fold(start, |sql, (part, number)| sql + &format!("${number}{part}"))
}

/// With their types given, a statement needs no name on the server and takes one round trip.
fn typed<'p>(params: &'p [Param<'p>]) -> Vec<(&'p (dyn ToSql + Sync), PgType)> {
    let typed = params.iter().map(|param| match param {
        Param::Integer(number) => (number as &(dyn ToSql + Sync), PgType::INT8),
        Param::Text(text) => (text as _, PgType::TEXT),
        Param::Bytes(bytes) => (bytes as _, PgType::BYTEA),
    });
    typed.collect()
}

fn sql_value(row: &postgres::Row, index: usize) -> Result<SqlValue, postgres::Error> {
    let value = match *row.columns()[index].type_() {
        PgType::INT8 => row.try_get::<_, Option<i64>>(index)?.map(SqlValue::Integer),
        PgType::INT4 => row.try_get::<_, Option<i32>>(index)?.map(|number| SqlValue::Integer(number.into())),
        PgType::BOOL => row.try_get::<_, Option<bool>>(index)?.map(|flag| SqlValue::Integer(flag.into())),
        PgType::BYTEA => row.try_get::<_, Option<Vec<u8>>>(index)?.map(SqlValue::Bytes),
        _ => row.try_get::<_, Option<String>>(index)?.map(SqlValue::Text),
    };
    Ok(value.unwrap_or(SqlValue::Null))
}

impl Connection for Postgres {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn begin(&mut self) -> Result<()> {
        self.statements = Some(Statements::default());
        self.run(
            "begin isolation level read committed; set constraints all immediate;
             select set_config('synchronous_commit', 'on', true) where current_setting('synchronous_commit') = 'off'",
        )
    }

    fn commit(&mut self) -> Result<()> {
        self.end_transaction();
        self.run("commit")
    }

    fn rollback(&mut self) {
        self.end_transaction();
        let _ = self.run("rollback");
    }

    fn reconnect(&mut self) -> Result<()> {
        self.end_transaction();
        self.client = Postgres::connect(&self.url)?.client;
        self.watchdog.take().iter().for_each(|watchdog| self.watch(&watchdog.stop()));
        Ok(())
    }

    fn execute(&mut self, sql: &str, params: &[Param]) -> Result<u64> {
        self.client.execute_typed(&numbered(sql, params.len()), &typed(params)).map_err(|error| fault(&error))
    }

    fn query(&mut self, sql: &str, params: &[Param]) -> Result<Vec<SqlRow>> {
        let convert = |row: &postgres::Row| (0..row.len()).map(|index| sql_value(row, index)).collect::<Result<_, _>>();
        let rows = self.client.query_typed(&numbered(sql, params.len()), &typed(params));
        rows.and_then(|rows| rows.iter().map(|row| convert(row).map(SqlRow::new)).collect())
            .map_err(|error| fault(&error))
    }

    fn lock_definitions(&mut self) -> Result<()> {
        const DEFINITIONS_LOCK: i64 = i64::from_be_bytes(*b"dayend\0\0");
        self.run(&format!("select pg_advisory_xact_lock({DEFINITIONS_LOCK})"))
    }
}

impl Database for Postgres {
    fn label(&self) -> &str {
        &self.label
    }

    fn describe(&mut self, name: &str, _create: bool) -> Result<Table> {
        let (table, details) = catalog::describe(self, name)?;
        self.details.insert(table.sql_name.clone(), details);
        Ok(table)
    }

    fn column_type(&self, ty: &Type, _in_key: bool) -> String {
        types::created_name(ty)
    }

    fn prepare(&mut self, destinations: &[Destination]) -> Result<Vec<Box<dyn Encoder>>> {
        let described = destinations.iter().map(|destination| match self.details.get(&destination.table.sql_name) {
            Some(details) => Ok((destination, details)),
            None => Err(Fault::failed(format!("{} was not described by this connection", destination.table.name))),
        });
        let encoders;
        (self.writer, encoders) = Writer::new(&described.collect::<Result<Vec<_>>>()?);
        Ok(encoders)
    }

    fn write(&mut self, rows: &[EncodedRows], records: usize, refusals: &mut Refusals) -> Result<()> {
        self.writer.write(&mut self.client, rows, records, refusals)
    }

    fn has_rows(&mut self, table: &Table) -> Result<Option<bool>> {
        let visible = "select has_any_column_privilege(name, 'select') and not row_security_active(name) from (select \
            ? as name) one";
        if !self.query_one(visible, dayend_port::params![&table.sql_name])?.take::<bool>()? {
            return Ok(None);
        }
        self.query_one(&format!("select exists (select from {})", table.sql_name), &[])?.take().map(Some)
    }

    fn clear(&mut self, table: &Table) -> Result<()> {
        if self.details.get(&table.sql_name).is_some_and(|details| details.row_security) {
            return Err(Fault::definition(format!(
                "row-level security may keep some rows of {} from being replaced",
                table.name
            ))
            .hint("connect as its owner, or use `mode: upsert`"));
        }
        // Without the lock, two replacements would each miss the other's rows, and both would stay.
        self.run(&format!("lock table {0} in share row exclusive mode; delete from {0}", table.sql_name))
    }

    fn hold(&mut self, key: i64) -> Result<()> {
        self.run(&format!("select pg_advisory_xact_lock_shared({key})"))
    }

    fn evict(&mut self, key: i64, gone: bool) -> Result<()> {
        takeover::evict(self, key, gone)
    }

    fn grant(&mut self, sql_name: &str) -> Result<Option<String>> {
        let user: String = self.query_one("select current_user", &[])?.take()?;
        Ok(Some(format!("grant select, insert, update, delete on {sql_name} to {}", Dialect::Postgres.quote(&user))))
    }

    fn run_statement(&mut self, sql: &BoundSql, bindings: &[Value]) -> Result<Result<Effect, Problem>> {
        query::run(&mut self.client, self.statements.get_or_insert_default(), sql, bindings)
    }

    fn watch(&mut self, stop: &Stop) {
        self.watchdog = Some(Watchdog::start(stop, self.canceller()));
    }

    fn describe_query(&mut self, sql: &BoundSql, _bindings: &[Value]) -> Result<Schema> {
        self.reading(|client, statements| Ok(statements.query(client, sql)?.schema.clone()))
    }

    fn read_query(
        &mut self,
        sql: &BoundSql,
        bindings: &[Value],
        schema: &Schema,
        consume: &mut dyn FnMut(&mut dyn Source) -> Result<()>,
    ) -> Result<()> {
        // Left alone, the server would send every remaining row before it took the rollback.
        let cancel = self.statements.is_none().then(|| self.canceller());
        self.reading(|client, statements| {
            query::read(client, statements, sql, bindings, schema, consume)
                .inspect_err(|_| cancel.iter().for_each(|cancel| cancel()))
        })
    }
}
