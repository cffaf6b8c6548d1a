//! Just enough SQL for Dayend's own tables, so that their statements are written once for every database.

use dayend_record::{Counts, Fault, Origin, Problem, Reject, Result};

use crate::Dialect;

/// A value for a `?`. A null keeps its type, which PostgreSQL needs.
#[derive(Clone, Copy, Debug)]
pub enum Param<'p> {
    Integer(Option<i64>),
    Text(Option<&'p str>),
    Bytes(&'p [u8]),
}

impl Param<'_> {
    /// For the columns `file, record, byte_offset, line, field, reason, raw, carried`.
    pub fn of_reject(reject: &Reject) -> [Param<'_>; 8] {
        let Reject { file, origin: Origin { record, offset, line }, problem, raw, carried } = reject;
        *crate::params![file, *record, *offset, *line, problem.field.as_deref(), &problem.reason, &raw[..], carried]
    }
}

macro_rules! param_from {
    ($($value:ident: $from:ty => $param:expr;)*) => {
        $(impl<'p> From<$from> for Param<'p> {
            fn from($value: $from) -> Param<'p> {
                $param
            }
        })*
    };
}

param_from! {
    number: i64 => Param::Integer(Some(number));
    number: Option<i64> => Param::Integer(number);
    count: u64 => Param::Integer(Some(count as i64));
    count: usize => Param::Integer(Some(count as i64));
    flag: bool => Param::Integer(Some(flag.into()));
    text: &'p str => Param::Text(Some(text));
    text: &'p String => Param::Text(Some(text));
    text: Option<&'p str> => Param::Text(text);
    bytes: &'p [u8] => Param::Bytes(bytes);
}

/// The values for a statement's `?`s.
#[macro_export]
macro_rules! params {
    ($($value:expr),* $(,)?) => { &[$($crate::Param::from($value)),*] };
}

#[derive(Clone, Debug, PartialEq)]
pub enum SqlValue {
    Null,
    Integer(i64),
    Text(String),
    Bytes(Vec<u8>),
}

/// One row of a result, taken a column at a time from the left.
#[derive(Debug)]
pub struct SqlRow(std::vec::IntoIter<SqlValue>);

impl SqlRow {
    pub fn new(values: Vec<SqlValue>) -> SqlRow {
        SqlRow(values.into_iter())
    }

    pub fn take<T: FromSql>(&mut self) -> Result<T> {
        let taken = self.0.next().and_then(T::from_sql);
        taken.ok_or_else(|| damaged(&format!("expected {}", std::any::type_name::<T>())))
    }

    /// Read, written, filtered and rejected.
    pub fn take_counts(&mut self) -> Result<Counts> {
        Ok(Counts { read: self.take()?, written: self.take()?, filtered: self.take()?, rejected: self.take()? })
    }

    /// The columns of [`Param::of_reject`].
    pub fn take_reject(&mut self) -> Result<Reject> {
        Ok(Reject {
            file: self.take()?,
            origin: Origin { record: self.take()?, offset: self.take()?, line: self.take()? },
            problem: Problem { field: self.take()?, reason: self.take()? },
            raw: self.take()?,
            carried: self.take()?,
        })
    }

    /// A text column that holds JSON. Null reads as JSON's null.
    pub fn take_json<T: serde::de::DeserializeOwned>(&mut self) -> Result<T> {
        let text: Option<String> = self.take()?;
        serde_json::from_str(text.as_deref().unwrap_or("null")).map_err(|error| damaged(&error.to_string()))
    }
}

fn damaged(detail: &str) -> Fault {
    Fault::failed(format!("one of Dayend's own tables holds a value that Dayend did not write: {detail}"))
}

pub trait FromSql: Sized {
    fn from_sql(value: SqlValue) -> Option<Self>;
}

macro_rules! from_sql {
    ($($to:ty: $pattern:pat => $value:expr;)*) => {
        $(impl FromSql for $to {
            fn from_sql(value: SqlValue) -> Option<$to> {
                if let $pattern = value { $value } else { None }
            }
        })*
    };
}

from_sql! {
    i64: SqlValue::Integer(number) => Some(number);
    u64: SqlValue::Integer(number) => number.try_into().ok();
    usize: SqlValue::Integer(number) => number.try_into().ok();
    bool: SqlValue::Integer(number) => Some(number != 0);
    String: SqlValue::Text(text) => Some(text);
    Vec<u8>: SqlValue::Bytes(bytes) => Some(bytes);
}

impl FromSql for SqlValue {
    fn from_sql(value: SqlValue) -> Option<SqlValue> {
        Some(value)
    }
}

impl<T: FromSql> FromSql for Option<T> {
    fn from_sql(value: SqlValue) -> Option<Option<T>> {
        if value == SqlValue::Null { Some(None) } else { T::from_sql(value).map(Some) }
    }
}

/// A connection that keeps no state between transactions, so that a pooler may stand in between.
/// A lost connection, a deadlock or a busy file is a [`Transient`](dayend_record::FaultKind::Transient) fault.
pub trait Connection: Send {
    fn dialect(&self) -> Dialect;

    /// Starts a transaction that will write, at read committed, with constraints checked at once.
    fn begin(&mut self) -> Result<()>;

    /// Durable when it returns. After an error, nobody knows whether it took effect.
    fn commit(&mut self) -> Result<()>;

    /// Cannot fail: a connection that will not roll back is broken, and that ends the transaction too.
    fn rollback(&mut self);

    /// Replaces the connection with a new one.
    fn reconnect(&mut self) -> Result<()>;

    /// Runs one statement with `?` for each parameter, and gives the number of rows that it matched.
    fn execute(&mut self, sql: &str, params: &[Param]) -> Result<u64>;

    fn query(&mut self, sql: &str, params: &[Param]) -> Result<Vec<SqlRow>>;

    /// For a query that always gives a row.
    fn query_one(&mut self, sql: &str, params: &[Param]) -> Result<SqlRow> {
        self.query(sql, params)?.pop().ok_or_else(|| damaged("a row is missing"))
    }

    /// Until the transaction ends, keeps out others who call this: PostgreSQL's `create table if not exists` races.
    fn lock_definitions(&mut self) -> Result<()> {
        Ok(())
    }

    /// Inserts rows of equal length with few statements. `into` is `table (columns)`.
    fn insert_rows(&mut self, into: &str, rows: &[Vec<Param>]) -> Result<()> {
        // MySQL refuses a packet of over 16 MB by default.
        const STATEMENT_BYTES: usize = 1 << 20;
        const STATEMENT_ROWS: usize = 100;
        let size = |param: &Param| match param {
            Param::Text(text) => text.map_or(0, str::len),
            Param::Bytes(bytes) => bytes.len(),
            Param::Integer(_) => 8,
        };
        let mut rest = rows;
        while let Some(first) = rest.first() {
            let mut bytes = 0;
            let fitting = rest.iter().take(STATEMENT_ROWS).take_while(|row| {
                bytes += row.iter().map(size).sum::<usize>();
                bytes < STATEMENT_BYTES
            });
            let count = fitting.count().max(1);
            // A statement for each number of rows would take a server megabytes, and months to gather them.
            let one_by_one = count < STATEMENT_ROWS && self.dialect().facts().is_in_process;
            let (some, later) = rest.split_at(count);
            let tuple = format!("({})", vec!["?"; first.len()].join(", "));
            let together = if one_by_one { 1 } else { count };
            let insert = format!("insert into {into} values {}", vec![tuple; together].join(", "));
            some.chunks(together).try_for_each(|rows| self.execute(&insert, &rows.concat()).map(drop))?;
            rest = later;
        }
        Ok(())
    }
}

/// Commits if `work` succeeds, and rolls back if not.
pub fn in_transaction<C: Connection + ?Sized, T>(
    connection: &mut C,
    work: impl FnOnce(&mut C) -> Result<T>,
) -> Result<T> {
    connection.begin()?;
    let done = work(connection).and_then(|value| connection.commit().map(|()| value));
    done.inspect_err(|_| connection.rollback())
}
