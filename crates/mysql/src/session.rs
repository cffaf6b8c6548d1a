//! One connection to the server, with its settings, its transaction and the named locks that end with it.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use dayend_net::unless_late;
use dayend_record::{Fault, Result};
use mysql::prelude::{FromRow, Protocol, Queryable};
use mysql::{Conn, DriverError, Error, Params, QueryResult, Row};

use crate::errors::{self, NO_SUCH_SAVEPOINT, fault, transient};
use crate::settings::{Settings, TLS_WORDS};

/// Nothing that decides what becomes of a value, or which rows a query gives, is left to the server's defaults.
const SESSION: &str = "set names utf8mb4, session
    sql_mode = 'STRICT_ALL_TABLES,NO_ZERO_DATE,NO_ZERO_IN_DATE,ERROR_FOR_DIVISION_BY_ZERO,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION',
    time_zone = '+00:00', foreign_key_checks = 1, unique_checks = 1, sql_notes = 1, sql_safe_updates = 0,
    sql_auto_is_null = 0, sql_select_limit = 18446744073709551615, group_concat_max_len = 1073741824,
    completion_type = 'NO_CHAIN', default_storage_engine = InnoDB, lc_messages = 'en_US', net_write_timeout = 86400
    /*M! , check_constraint_checks = 1, max_recursive_iterations = 4294967295 */;
    set session transaction isolation level read committed";

/// Which server this is.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Server {
    pub is_mariadb: bool,
    pub version: (u16, u16, u16),
    pub max_packet: usize,
}

impl Server {
    pub fn is_mariadb_from(self, major: u16, minor: u16) -> bool {
        self.is_mariadb && self.version >= (major, minor, 0)
    }
}

pub(crate) struct Session {
    pub settings: Settings,
    pub server: Server,
    /// `None` once the conversation has broken off.
    conn: Option<Conn>,
    in_transaction: bool,
    /// The server would keep these past the commit.
    locks: Vec<String>,
    /// The server's number for the current connection.
    id: Arc<AtomicU32>,
}

impl Session {
    pub fn open(settings: Settings) -> Result<Session> {
        let mut session = Session {
            settings,
            server: Server::default(),
            conn: None,
            in_transaction: false,
            locks: Vec::new(),
            id: Arc::default(),
        };
        session.reconnect().map(|()| session)
    }

    pub fn reconnect(&mut self) -> Result<()> {
        self.hang_up();
        self.start().map_err(|fault| {
            self.hang_up();
            fault.context(format!("cannot connect to {}", self.settings.label))
        })
    }

    fn hang_up(&mut self) {
        (self.conn, self.in_transaction) = (None, false);
        self.locks.clear();
    }

    fn start(&mut self) -> Result<()> {
        let version = self.conn.insert(dial(&self.settings)?).server_version();
        self.id.store(self.conn.as_ref().map_or(0, Conn::connection_id), Ordering::Relaxed);
        let (name, max_packet): (String, usize) = self.row("select version(), @@max_allowed_packet", ())?;
        let is_mariadb = name.contains("MariaDB");
        let mut numbers = name.split(['.', '-']).map(|number| number.parse().ok());
        let mut next = |otherwise| numbers.next().flatten().unwrap_or(otherwise);
        self.server = Server { is_mariadb, version: (next(version.0), next(version.1), next(version.2)), max_packet };
        if self.server.version < if is_mariadb { (10, 4, 0) } else { (8, 0, 19) } {
            return Err(Fault::failed(format!("expected MySQL 8.0.19 or MariaDB 10.4 or later, found {name}")));
        }
        self.run(&format!("{SESSION}; set autocommit = 1"))
    }

    /// Ends whichever statement this session is running, from a connection of its own.
    pub fn canceller(&self) -> impl Fn() + Send + 'static {
        let (settings, id) = (self.settings.clone(), self.id.clone());
        move || {
            drop(
                dial(&settings).map(|mut other| other.query_drop(format!("kill query {}", id.load(Ordering::Relaxed)))),
            )
        }
    }

    pub fn in_transaction(&self) -> bool {
        self.in_transaction
    }

    pub fn conn(&mut self) -> mysql::Result<&mut Conn> {
        self.conn.as_mut().ok_or_else(|| Error::IoError(transient("the connection was lost").into()))
    }

    /// After any error but the server's own, nobody knows which answer would come next, so the connection is dropped.
    pub fn attempt<T>(&mut self, work: impl FnOnce(&mut Conn) -> mysql::Result<T>) -> mysql::Result<T> {
        work(self.conn()?).inspect_err(|error| {
            if !matches!(error, Error::MySqlError(_) | Error::DriverError(DriverError::MismatchedStmtParams(..))) {
                self.conn = None;
            }
        })
    }

    /// Runs statements, or one with parameters. Gives the rows of the result, and the number of rows matched.
    pub fn send(&mut self, sql: &str, params: impl Into<Params>) -> mysql::Result<(Vec<Row>, u64)> {
        let params = params.into();
        self.attempt(|conn| match params {
            Params::Empty => drain(conn.query_iter(sql)?),
            params => drain(conn.exec_iter(sql, params)?),
        })
    }

    pub fn run(&mut self, sql: &str) -> Result<()> {
        self.send(sql, ()).map(drop).map_err(fault)
    }

    pub fn rows<T: FromRow>(&mut self, sql: &str, params: impl Into<Params>) -> Result<Vec<T>> {
        let typed = |row| T::from_row_opt(row).map_err(|error| Fault::failed(format!("an unexpected answer: {error}")));
        self.send(sql, params).map_err(fault)?.0.into_iter().map(typed).collect()
    }

    pub fn row<T: FromRow>(&mut self, sql: &str, params: impl Into<Params>) -> Result<T> {
        self.rows(sql, params)?.pop().ok_or_else(|| Fault::failed(format!("the server gave no row for `{sql}`")))
    }

    pub fn warning_count(&self) -> usize {
        self.conn.as_ref().map_or(0, |conn| conn.warnings().into())
    }

    /// The codes and messages of the last statement's warnings and notes, as many as the server keeps.
    pub fn warnings(&mut self) -> Result<Vec<(u16, String)>> {
        let rows: Vec<(String, u16, Vec<u8>)> = self.rows("show warnings", ())?;
        Ok(rows.into_iter().map(|(_, code, message)| (code, String::from_utf8_lossy(&message).into_owned())).collect())
    }

    /// A deadlock or a CREATE ends a transaction without a word to later statements. With autocommit off they are
    /// not kept one by one, and the savepoint's absence tells the commit what happened.
    pub fn begin(&mut self) -> Result<()> {
        if mem::replace(&mut self.in_transaction, true) {
            return Err(Fault::failed("a transaction was begun inside another"));
        }
        let begun = self.run(&format!("{SESSION}; set autocommit = 0; start transaction; savepoint dayend_begun"));
        begun.inspect_err(|_| self.rollback())
    }

    pub fn commit(&mut self) -> Result<()> {
        let sql = self.ending(if self.in_transaction { "release savepoint dayend_begun; commit" } else { "commit" });
        let Err(error) = self.send(&sql, ()) else { return Ok(()) };
        // Which of the locks are left is not known, and a new session has none.
        let _ = self.reconnect();
        Err(match errors::code(&error) {
            Some(NO_SUCH_SAVEPOINT) => Fault::failed("the transaction had ended before its commit").hint(
                "CREATE, ALTER, DROP and TRUNCATE commit what came before them, and what came after is now undone: \
                 keep them out of a transaction",
            ),
            _ => fault(error),
        })
    }

    pub fn rollback(&mut self) {
        let sql = self.ending("rollback");
        if self.run(&sql).is_err() {
            self.hang_up();
        }
    }

    fn ending(&mut self, statement: &str) -> String {
        self.in_transaction = false;
        let releases: String = self.locks.drain(..).map(|name| format!("; do release_lock('{name}')")).collect();
        format!("{statement}; set autocommit = 1{releases}")
    }

    /// Takes a named lock until the transaction ends, or says that it could not within `seconds`, an SQL expression.
    /// The name is of our own making.
    pub fn lock(&mut self, name: String, seconds: &str) -> Result<bool> {
        let taken = self.row::<Option<i64>>(&format!("select get_lock('{name}', {seconds})"), ())? == Some(1);
        self.locks.extend(taken.then_some(name));
        Ok(taken)
    }
}

/// Reads every result, since the driver would drop the error of any statement but the first.
pub(crate) fn drain<P: Protocol>(mut results: QueryResult<P>) -> mysql::Result<(Vec<Row>, u64)> {
    let (matched, mut rows) = (results.affected_rows(), Vec::new());
    while let Some(result) = results.iter() {
        for row in result {
            rows.push(row?);
        }
    }
    let matched = matched.max(rows.len() as u64);
    Ok((rows, matched))
}

/// The driver's timeout ends with the TCP handshake, and a server that then says nothing would hold us for ever.
fn dial(settings: &Settings) -> Result<Conn> {
    let (options, tls_is_optional) = (settings.driver.clone(), settings.tls_is_optional);
    let opened = unless_late(settings.connect_timeout, move || match Conn::new(options.clone()) {
        Err(Error::DriverError(DriverError::TlsNotSupported)) if tls_is_optional => Conn::new(options.ssl_opts(None)),
        opened => opened,
    })?;
    let silent = || transient(format!("no MySQL server answered within {} s", settings.connect_timeout.as_secs()));
    let opened = opened.ok_or_else(silent)?.map_err(fault);
    opened.map_err(|fault| if settings.is_strict_by_default { TLS_WORDS.explain_default(fault) } else { fault })
}
