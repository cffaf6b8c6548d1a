//! The connections, and the transactions that every change runs in.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::Thread;
use std::time::{Duration, Instant};

use dayend_port::{Connection, Database, Dialect, Param, SqlRow, in_transaction, params, url};
use dayend_record::{Fault, FaultKind, Result, locked};
use jiff::Timestamp;

use crate::model::take_time;

/// How long a change waits for a store that is restarting, or locked.
const PATIENCE: Duration = Duration::from_secs(45);
/// Connections that are opened when the first is busy, so that reading does not wait for writing.
const READERS: usize = 2;
/// SQLite's write-ahead log grows with a large change, or beside a long read such as a backup. Left to itself, it keeps
/// that size for as long as the server runs.
const LOG_BYTES_KEPT: u64 = 8 << 20;
const STORE_LOCK: i64 = i64::from_be_bytes(*b"dayend\0\x01");
/// What SQLite says when it cannot write. Even reading needs room, for the index of its write-ahead log.
const NO_ROOM: [&str; 2] = ["disk I/O error", "database or disk is full"];
pub(crate) const CHANNEL: &str = "dayend";

/// Stands in for the database's clock, so that a week can be simulated in seconds.
pub type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;
type Slot = Mutex<Option<Box<dyn Database>>>;

/// Threads share it. Changes take turns on one connection.
pub struct Store {
    url: String,
    /// Of the tables, as this Dayend knows them.
    version: usize,
    writer: Slot,
    readers: [Slot; READERS],
    next_reader: AtomicUsize,
    /// Its own, so that a long change cannot make a live owner look dead.
    heart: Slot,
    clock: Option<Clock>,
    watchers: Mutex<Vec<Thread>>,
    /// Log lines ride along with the next change, and cost no sync of their own.
    pub(crate) pending_log: Mutex<Vec<PendingLine>>,
}

/// A line of a run's log, as its row will have it.
pub(crate) struct PendingLine {
    pub run: i64,
    pub step: Option<String>,
    pub at: Timestamp,
    pub level: &'static str,
    pub message: String,
}

/// One transaction, or a connection outside any.
pub struct Session<'s> {
    pub(crate) database: &'s mut dyn Database,
    /// `None` unless it holds the store's lock.
    pub(crate) head: Option<Head>,
}

/// The store's one row, as a change has it.
pub(crate) struct Head {
    pub now: Timestamp,
    /// Marks the runs that this change touches, so that others can read just what is new.
    pub revision: i64,
    pub audit_hash: String,
    /// Someone may have something to do because of this change.
    pub is_news: bool,
    /// The workers that it concerns.
    pub concerns: BTreeSet<String>,
}

pub(crate) fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("our own types serialise")
}

fn connect(url: &str) -> Result<Box<dyn Database>> {
    let Some(path) = url::sqlite_path(url) else { return dayend_db::connect(url) };
    let mut database = dayend_db::Sqlite::new(path)?;
    database.create()?;
    database.keep_statements(256)?;
    // A server has eight such connections, and the system caches the file for them all.
    Connection::execute(&mut database, "pragma cache_size = -4000", &[])?;
    database.query(&format!("pragma journal_size_limit = {LOG_BYTES_KEPT}"), &[])?;
    Ok(Box::new(database))
}

impl Store {
    /// The tables may yet have to be made, or upgraded to `version`.
    pub(crate) fn connect(url: &str, version: usize) -> Result<Store> {
        let store = Store {
            url: url.to_owned(),
            version,
            writer: Mutex::new(Some(connect(url).map_err(in_store)?)),
            readers: Default::default(),
            next_reader: AtomicUsize::new(0),
            heart: Mutex::default(),
            clock: None,
            watchers: Mutex::default(),
            pending_log: Mutex::default(),
        };
        if !store.is_shared() {
            // So that `show` can read while a run writes.
            store.read(|session| session.query("pragma journal_mode = wal", &[]))?;
        }
        Ok(store)
    }

    #[must_use]
    pub fn with_clock(self, clock: Clock) -> Store {
        Store { clock: Some(clock), ..self }
    }

    /// It may hold a password.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Whether several machines can use it.
    pub fn is_shared(&self) -> bool {
        url::sqlite_path(&self.url).is_none()
    }

    /// Unparks the calling thread after each change that may give it something to do.
    pub fn wake_on_news(&self) {
        locked(&self.watchers).push(std::thread::current());
    }

    pub fn wake_watchers(&self) {
        locked(&self.watchers).iter().for_each(Thread::unpark);
    }

    pub(crate) fn time_or(&self, of_database: Option<Timestamp>) -> Timestamp {
        self.clock.as_ref().map_or(of_database.unwrap_or_default(), |clock| clock())
    }

    fn persist<T>(
        &self,
        slot: &mut Option<Box<dyn Database>>,
        patience: Duration,
        mut work: impl FnMut(&mut dyn Database) -> Result<T>,
    ) -> Result<T> {
        let (began, mut wait) = (Instant::now(), Duration::from_millis(5));
        loop {
            let connected = slot.take().map_or_else(|| connect(&self.url), Ok);
            match connected.and_then(|database| work(&mut **slot.insert(database))) {
                Err(fault) if fault.kind == FaultKind::Transient => {
                    *slot = None;
                    if began.elapsed() >= patience {
                        return Err(in_store(fault));
                    }
                    std::thread::sleep(wait);
                    wait = (wait * 2).min(Duration::from_millis(500));
                }
                done => return done.map_err(in_store),
            }
        }
    }

    /// Runs `work` with no transaction, and again after a passing fault.
    pub(crate) fn read<T>(&self, mut work: impl FnMut(&mut Session) -> Result<T>) -> Result<T> {
        let free = self.readers.iter().filter_map(|slot| slot.try_lock().ok()).find(|slot| slot.is_some());
        let mut slot = free
            .or_else(|| self.writer.try_lock().ok())
            .unwrap_or_else(|| locked(&self.readers[self.next_reader.fetch_add(1, Ordering::Relaxed) % READERS]));
        self.persist(&mut slot, PATIENCE, |database| work(&mut Session { database, head: None }))
    }

    /// One statement on the heartbeat's connection, tried once.
    pub(crate) fn beat(&self, sql: &str, params: &[Param]) -> Result<u64> {
        let beat = |database: &mut dyn Database| Session { database, head: None }.execute(sql, params);
        self.persist(&mut locked(&self.heart), Duration::ZERO, beat)
    }

    /// Runs `work` in a transaction that does not take the store's lock, and so cannot audit or touch runs.
    /// It may run again after a commit whose answer was lost, so it must bear that.
    pub(crate) fn change_unlocked<T>(&self, mut work: impl FnMut(&mut Session) -> Result<T>) -> Result<T> {
        self.persist(&mut locked(&self.writer), PATIENCE, |database| {
            in_transaction(database, |database| work(&mut Session { database, head: None }))
        })
    }

    /// The same with no sync, so that a power cut may undo it, unless a later change was synced.
    pub(crate) fn change_unsynced<T>(&self, mut work: impl FnMut(&mut Session) -> Result<T>) -> Result<T> {
        if self.is_shared() {
            let unsynced = "set local synchronous_commit = off";
            return self.change_unlocked(|session| session.execute(unsynced, &[]).and_then(|_| work(session)));
        }
        self.persist(&mut locked(&self.writer), PATIENCE, |database| {
            database.execute("pragma synchronous = normal", &[])?;
            let done = in_transaction(database, |database| work(&mut Session { database, head: None }));
            // A passing fault ends the connection, which must not live on unsynced.
            let restored = database.execute("pragma synchronous = extra", &[]);
            restored.map_err(|fault| Fault { kind: FaultKind::Transient, ..fault }).and(done)
        })
    }

    /// A transaction under the store's lock, which puts all changes in one order: the audit trail's and the dispatcher's.
    pub(crate) fn change<T>(&self, mut work: impl FnMut(&mut Session) -> Result<T>) -> Result<T> {
        let mut lines = Vec::new();
        let changed = self.persist(&mut locked(&self.writer), PATIENCE, |database| {
            lines.append(&mut locked(&self.pending_log));
            let mut is_locked_out = false;
            let changed = in_transaction(database, |database| {
                let mut session = Session { database, head: None };
                session.lock(self).inspect_err(|_| is_locked_out = true)?;
                session.write_log(&lines)?;
                let value = work(&mut session)?;
                Ok((value, session.publish()?))
            });
            if is_locked_out && self.is_shared() {
                end_frozen_holder(database);
            }
            changed
        });
        let (value, is_news) = changed.inspect_err(|_| drop(locked(&self.pending_log).splice(..0, lines)))?;
        if is_news {
            self.wake_watchers();
        }
        Ok(value)
    }

    /// Several changes that commit together. `work` may run again, also after it has in fact been committed.
    pub fn transact<T>(&self, work: impl FnMut(&mut Session) -> Result<T>) -> Result<T> {
        self.change(work)
    }
}

/// A process that is frozen or cut off while it holds the lock would hold up every other.
fn end_frozen_holder(database: &mut dyn Database) {
    let end = format!(
        "select pg_terminate_backend(pid) from pg_locks join pg_stat_activity using (pid)
         where locktype = 'advisory' and granted and (classid::bigint << 32 | objid::bigint) = {STORE_LOCK}
           and datname = current_database() and wait_event_type = 'Client'
           and state_change < clock_timestamp() - interval '3 seconds'"
    );
    let _ = database.query(&end, &[]);
}

pub(crate) fn refuse_newer(found: usize, known: usize) -> Result<()> {
    if found <= known {
        return Ok(());
    }
    Err(Fault::failed(format!("it is of version {found}, and this Dayend knows {known}")).hint("upgrade Dayend"))
}

fn in_store(fault: Fault) -> Fault {
    let hint = "its disk is probably full, or a quota is used up; free some room, but delete none of the store's files";
    let fault = if NO_ROOM.iter().any(|words| fault.message.ends_with(words)) { fault.hint(hint) } else { fault };
    match fault.kind {
        FaultKind::Failed | FaultKind::Transient => Fault { kind: FaultKind::Failed, ..fault }.context("the store"),
        _ => fault,
    }
}

impl Session<'_> {
    fn lock(&mut self, store: &Store) -> Result<()> {
        if self.database.dialect() == Dialect::Postgres {
            self.execute("set local lock_timeout = '2s'", &[])?;
            self.execute("select pg_advisory_xact_lock(?)", params![STORE_LOCK])?;
        }
        let mut row = self.query_one("select version, moved_to, revision, audit_hash, {now} from dayend_store", &[])?;
        // A newer Dayend may have upgraded it since this one opened it.
        refuse_newer(row.take()?, store.version)?;
        if let Some(place) = row.take::<Option<String>>()? {
            return Err(Fault::definition(format!("this store has been moved to {place}"))
                .hint("name that one, with DAYEND_STORE or --store"));
        }
        self.head = Some(Head {
            revision: row.take::<i64>()? + 1,
            audit_hash: row.take()?,
            now: store.time_or(take_time(&mut row)?),
            is_news: false,
            concerns: BTreeSet::new(),
        });
        Ok(())
    }

    /// Undoes `work` alone if it fails for a reason of its own, and gives that reason. The rest of the change goes on.
    pub fn try_alone<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<Result<T>> {
        let audit_hash = self.head().audit_hash.clone();
        self.execute("savepoint alone", &[])?;
        let done = work(self);
        match &done {
            Err(fault) if fault.kind == FaultKind::Transient => return Err(fault.clone()),
            Err(_) => self.execute("rollback to alone", &[]).map(|_| self.head().audit_hash = audit_hash)?,
            Ok(_) => {}
        }
        self.execute("release alone", &[]).map(|_| done)
    }

    pub(crate) fn write_log(&mut self, lines: &[PendingLine]) -> Result<()> {
        let rows = lines.iter().map(|line| {
            params![line.run, line.step.as_deref(), line.at.as_millisecond(), line.level, &line.message].to_vec()
        });
        self.database.insert_rows("dayend_log (run_id, step, at, level, message)", &rows.collect::<Vec<_>>())
    }

    /// Says whether there was news.
    fn publish(&mut self) -> Result<bool> {
        let Some(head) = self.head.take().filter(|head| head.is_news) else { return Ok(false) };
        self.execute("update dayend_store set revision = ?, audit_hash = ?", params![head.revision, &head.audit_hash])?;
        if self.database.dialect() == Dialect::Postgres {
            // A notification holds 8,000 bytes. Any worker that is left out finds its work when it polls.
            let concerns: Vec<String> = head.concerns.into_iter().take(400).collect();
            self.execute("select pg_notify(?, ?)", params![CHANNEL, &concerns.join(" ")])?;
        }
        Ok(true)
    }

    pub(crate) fn head(&mut self) -> &mut Head {
        self.head.as_mut().expect("only a change under the store's lock gets here")
    }

    /// The database's time when the lock was taken.
    pub fn now(&mut self) -> Timestamp {
        self.head().now
    }

    pub(crate) fn now_ms(&mut self) -> i64 {
        self.now().as_millisecond()
    }

    /// The store's revision once this change is committed, if nothing more is changed.
    pub fn revision(&mut self) -> i64 {
        self.head().revision - i64::from(!self.head().is_news)
    }

    /// As it was when the lock was taken.
    pub fn revision_before(&mut self) -> i64 {
        self.head().revision - 1
    }

    /// Gives the revision with which to mark what is changed.
    pub(crate) fn make_news(&mut self) -> i64 {
        self.head().is_news = true;
        self.head().revision
    }

    fn sql(&self, template: &str) -> String {
        template.replace("{now}", self.database.dialect().now_ms())
    }

    pub(crate) fn execute(&mut self, sql: &str, params: &[Param]) -> Result<u64> {
        Connection::execute(self.database, &self.sql(sql), params)
    }

    pub(crate) fn query(&mut self, sql: &str, params: &[Param]) -> Result<Vec<SqlRow>> {
        Connection::query(self.database, &self.sql(sql), params)
    }

    pub(crate) fn query_one(&mut self, sql: &str, params: &[Param]) -> Result<SqlRow> {
        Connection::query_one(self.database, &self.sql(sql), params)
    }

    pub(crate) fn query_as<T>(
        &mut self,
        sql: &str,
        params: &[Param],
        convert: impl Fn(&mut SqlRow) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.query(sql, params)?.iter_mut().map(convert).collect()
    }

    pub(crate) fn exists(&mut self, from: &str, params: &[Param]) -> Result<bool> {
        Ok(!self.query(&format!("select 1 from {from} limit 1"), params)?.is_empty())
    }
}

/// The tests of a `where` that have a value, each starting with ` and `, and those values.
pub(crate) fn given<'p>(tests: &[(&str, Param<'p>)]) -> (String, Vec<Param<'p>>) {
    let given = tests.iter().filter(|(_, value)| !matches!(value, Param::Text(None) | Param::Integer(None)));
    given.map(|(test, value)| (format!(" and {test}"), *value)).unzip()
}
