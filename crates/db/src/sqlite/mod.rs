mod catalog;
mod encode;
mod query;
mod types;
mod write;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use dayend_port::{
    BoundSql, Connection, Database, Destination, Dialect, Effect, EncodedRows, Encoder, LEASE, Param, Refusals, Source,
    SqlRow, SqlValue, Stop, Table, Watchdog,
};
use dayend_record::{Fault, FaultKind, Problem, Result, Schema, Type, Value};
use rusqlite::types::ValueRef;
use rusqlite::{ErrorCode, OpenFlags, params_from_iter};

use self::catalog::TableDetails;
use self::write::Writer;

/// How often a connection that waits for the file's lock tries again.
const LOCK_POLL: Duration = Duration::from_millis(2);

pub struct Sqlite {
    path: PathBuf,
    label: String,
    /// Opened at first use, so that a mistyped path leaves no empty database behind.
    connection: Option<rusqlite::Connection>,
    /// Of the file that the connection has open.
    identity: Option<(u64, u64)>,
    details: HashMap<String, TableDetails>,
    writer: Writer,
    /// The statements whose quoted names have been found. Looking makes SQLite prepare all others again.
    checked: HashSet<String>,
    began: Instant,
    stop: Stop,
    is_watched: bool,
    watchdog: Option<Watchdog>,
}

impl Sqlite {
    pub fn new(path: &Path) -> Result<Sqlite> {
        if path.as_os_str().is_empty() || path.ends_with(":memory:") {
            return Err(Fault::definition("a SQLite database must be a file").hint("write sqlite:PATH"));
        }
        Ok(Sqlite {
            path: path.to_owned(),
            label: format!("sqlite:{}", path.display()),
            connection: None,
            identity: None,
            details: HashMap::new(),
            writer: Writer::default(),
            checked: HashSet::new(),
            began: Instant::now(),
            stop: Stop::default(),
            is_watched: false,
            watchdog: None,
        })
    }

    /// Opens the file now, and makes it if it is missing.
    pub fn create(&mut self) -> Result<()> {
        self.opened(OpenFlags::SQLITE_OPEN_CREATE).map(drop)
    }

    /// For a connection that runs many different statements again and again.
    pub fn keep_statements(&mut self, count: usize) -> Result<()> {
        self.connection().map(|connection| connection.set_prepared_statement_cache_capacity(count))
    }

    fn connection(&mut self) -> Result<&rusqlite::Connection> {
        self.opened(OpenFlags::empty())
    }

    fn opened(&mut self, flags: OpenFlags) -> Result<&rusqlite::Connection> {
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None => open(&self.path, flags, self.stop.clone()).inspect(|_| self.identity = identity_of(&self.path))?,
        };
        if self.is_watched && self.watchdog.is_none() {
            let handle = connection.get_interrupt_handle();
            self.watchdog = Some(Watchdog::start(&self.stop, move || handle.interrupt()));
        }
        Ok(self.connection.insert(connection))
    }

    /// In WAL mode SQLite would go on writing to a file that nobody can open any more.
    fn is_replaced(&self) -> bool {
        self.connection.is_some() && self.identity != identity_of(&self.path)
    }

    /// Between transactions only.
    fn refuse_if_replaced(&self) -> Result<()> {
        if self.connection.as_ref().is_some_and(rusqlite::Connection::is_autocommit) && self.is_replaced() {
            let fault = Fault::new(FaultKind::Transient, "the file was removed or replaced while it was open");
            return Err(fault.context(&self.label));
        }
        Ok(())
    }

    fn with<T>(&mut self, work: impl FnOnce(&rusqlite::Connection) -> rusqlite::Result<T>) -> Result<T> {
        work(self.connection()?).map_err(|error| fault(&error).context(&self.label))
    }
}

#[cfg(unix)]
fn identity_of(path: &Path) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

/// An open file cannot be replaced there.
#[cfg(not(unix))]
fn identity_of(_path: &Path) -> Option<(u64, u64)> {
    None
}

fn open(path: &Path, flags: OpenFlags, stop: Stop) -> Result<rusqlite::Connection> {
    let flags = flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let opened = rusqlite::Connection::open_with_flags(path, flags).and_then(|mut connection| {
        connection.busy_handler(Some(move |tries: i32| {
            std::thread::sleep(LOCK_POLL);
            LOCK_POLL * tries.unsigned_abs() < if stop.is_requested() { LEASE / 10 } else { LEASE }
        }))?;
        // Only settings that end with the connection: the journal mode is its owner's choice.
        // With `extra`, a commit in the default mode survives a power cut too.
        connection.execute_batch("pragma foreign_keys = on; pragma synchronous = extra; pragma cache_size = -32000")?;
        Ok(connection)
    });
    opened.map_err(|error| match fault(&error).context(format!("sqlite:{}", path.display())) {
        fault if !path.exists() => {
            fault.hint("there is no such file; to make one, its folder must exist and be writable")
        }
        fault => fault,
    })
}

fn fault(error: &rusqlite::Error) -> Fault {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            Fault::new(FaultKind::Transient, "another process keeps the database locked")
        }
        _ => Fault::failed(error.to_string()),
    }
}

/// Whether a row's data caused it.
fn is_data_error(error: &rusqlite::Error) -> bool {
    matches!(
        error.sqlite_error_code(),
        Some(ErrorCode::ConstraintViolation | ErrorCode::TypeMismatch | ErrorCode::TooBig)
    )
}

fn bindable<'p>(param: &Param<'p>) -> ValueRef<'p> {
    match *param {
        Param::Integer(number) => number.map_or(ValueRef::Null, ValueRef::Integer),
        Param::Text(text) => text.map_or(ValueRef::Null, |text| ValueRef::Text(text.as_bytes())),
        Param::Bytes(bytes) => ValueRef::Blob(bytes),
    }
}

fn sql_value(value: ValueRef) -> SqlValue {
    match value {
        ValueRef::Null => SqlValue::Null,
        ValueRef::Integer(number) => SqlValue::Integer(number),
        ValueRef::Real(float) => SqlValue::Text(float.to_string()),
        ValueRef::Text(text) => SqlValue::Text(String::from_utf8_lossy(text).into_owned()),
        ValueRef::Blob(bytes) => SqlValue::Bytes(bytes.to_vec()),
    }
}

impl Connection for Sqlite {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn begin(&mut self) -> Result<()> {
        self.refuse_if_replaced()?;
        self.with(|connection| connection.execute_batch("begin immediate"))?;
        self.began = Instant::now();
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        self.with(|connection| connection.execute_batch("commit"))?;
        // SQLite has no queue for its lock, so back-to-back transactions would starve everyone else.
        if self.began.elapsed() > Duration::from_millis(500) {
            std::thread::sleep(LOCK_POLL * 2);
        }
        Ok(())
    }

    fn rollback(&mut self) {
        let _ = self.with(|connection| connection.execute_batch("rollback"));
    }

    fn reconnect(&mut self) -> Result<()> {
        self.rollback();
        if self.is_replaced() {
            (self.watchdog, self.connection) = (None, None);
            self.checked.clear();
        }
        Ok(())
    }

    fn execute(&mut self, sql: &str, params: &[Param]) -> Result<u64> {
        self.with(|connection| {
            Ok(connection.prepare_cached(sql)?.execute(params_from_iter(params.iter().map(bindable)))? as u64)
        })
    }

    fn query(&mut self, sql: &str, params: &[Param]) -> Result<Vec<SqlRow>> {
        self.refuse_if_replaced()?;
        self.with(|connection| {
            let mut statement = connection.prepare_cached(sql)?;
            let width = statement.column_count();
            let convert = |row: &rusqlite::Row| (0..width).map(|index| row.get_ref(index).map(sql_value)).collect();
            statement
                .query_map(params_from_iter(params.iter().map(bindable)), convert)?
                .map(|row| row.map(SqlRow::new))
                .collect()
        })
    }
}

impl Database for Sqlite {
    fn label(&self) -> &str {
        &self.label
    }

    fn describe(&mut self, name: &str, create: bool) -> Result<Table> {
        if create {
            self.create()?;
        }
        let (table, details) = catalog::describe(self, name)?;
        self.details.insert(table.sql_name.clone(), details);
        Ok(table)
    }

    fn column_type(&self, ty: &Type, _in_key: bool) -> String {
        types::created_name(ty)
    }

    fn prepare(&mut self, destinations: &[Destination]) -> Result<Vec<Box<dyn Encoder>>> {
        let details =
            |destination: &Destination| self.details.get(&destination.table.sql_name).cloned().unwrap_or_default();
        let encoders;
        (self.writer, encoders) = Writer::new(destinations.iter().map(|it| (it.clone(), details(it))).collect());
        Ok(encoders)
    }

    fn write(&mut self, rows: &[EncodedRows], records: usize, refusals: &mut Refusals) -> Result<()> {
        self.connection()?;
        let connection = self.connection.as_ref().expect("opened just above");
        self.writer.write(connection, rows, records, refusals).map_err(|fault| fault.context(&self.label))
    }

    fn clear(&mut self, table: &Table) -> Result<()> {
        // A foreign key that others' rows depend on must be judged here, or the first record would get the blame.
        self.execute(&format!("delete from {}", table.sql_name), &[])?;
        if write::has_deferred_violations(self.connection()?) {
            return Err(Fault::failed(format!(
                "rows of other tables refer to {}, so it cannot be emptied",
                table.name
            )));
        }
        Ok(())
    }

    /// The file's lock does all this, and dies with its process.
    fn hold(&mut self, _key: i64) -> Result<()> {
        Ok(())
    }

    fn evict(&mut self, _key: i64, _gone: bool) -> Result<()> {
        Ok(())
    }

    fn grant(&mut self, _sql_name: &str) -> Result<Option<String>> {
        Ok(None)
    }

    fn run_statement(&mut self, sql: &BoundSql, bindings: &[Value]) -> Result<Result<Effect, Problem>> {
        if sql.text.contains('"') && !self.checked.contains(&sql.text) {
            query::refuse_unknown_names(self.connection()?, sql)?;
            self.checked.insert(sql.text.clone());
        }
        query::run(self.connection()?, sql, bindings)
    }

    fn watch(&mut self, stop: &Stop) {
        (self.stop, self.is_watched) = (stop.clone(), true);
    }

    fn describe_query(&mut self, sql: &BoundSql, bindings: &[Value]) -> Result<Schema> {
        query::describe(self.connection()?, sql, bindings)
    }

    fn read_query(
        &mut self,
        sql: &BoundSql,
        bindings: &[Value],
        schema: &Schema,
        consume: &mut dyn FnMut(&mut dyn Source) -> Result<()>,
    ) -> Result<()> {
        self.refuse_if_replaced()?;
        query::read(self.connection()?, sql, bindings, schema, consume)
    }
}
