//! Inserts rows one at a time. With no round trip to pay for, that is fast, and a refusal names its own record.

use dayend_port::{Destination, Dialect, EncodedRows, Encoder, Mode, Refusals};
use dayend_record::{Fault, Problem, Result};
use rusqlite::{CachedStatement, Connection, ffi};

use super::catalog::TableDetails;
use super::encode::{BindEncoder, read_values};
use super::{fault, is_data_error};

#[derive(Default)]
pub(super) struct Writer {
    outputs: Vec<(Destination, String)>,
    fails_late: bool,
}

impl Writer {
    pub fn new(described: Vec<(Destination, TableDetails)>) -> (Writer, Vec<Box<dyn Encoder>>) {
        let (mut writer, mut encoders) = (Writer::default(), Vec::<Box<dyn Encoder>>::new());
        for (destination, details) in described {
            encoders.push(Box::new(BindEncoder::new(destination.clone(), &details.primary_key)));
            writer.fails_late |= details.fails_late;
            let sql = insert_sql(&destination);
            writer.outputs.push((destination, sql));
        }
        (writer, encoders)
    }

    pub fn write(
        &self,
        connection: &Connection,
        rows: &[EncodedRows],
        records: usize,
        refusals: &mut Refusals,
    ) -> Result<()> {
        let failed = |error: rusqlite::Error| fault(&error);
        let run =
            |sql: &str| connection.prepare_cached(sql).and_then(|mut it| it.raw_execute()).map(drop).map_err(failed);
        let inserts = self.outputs.iter().map(|(_, sql)| connection.prepare_cached(sql).map_err(failed));
        let mut inserts = inserts.collect::<Result<Vec<_>>>()?;
        let mut next_rows = vec![0; rows.len()];
        let mut of_record = Vec::new();
        for record in 0..records {
            of_record.clear();
            for (output, (rows, next)) in rows.iter().zip(&mut next_rows).enumerate() {
                while *next < rows.len() && rows.record_of(*next) == record {
                    of_record.push((output, rows.bytes_of(*next..*next + 1)));
                    *next += 1;
                }
            }
            // A lone insert that fails undoes itself.
            let guarded = self.fails_late || of_record.len() > 1;
            if guarded {
                run("savepoint record")?;
            }
            let mut refusal = None;
            for &(output, row) in &of_record {
                refusal = self.insert(connection, &mut inserts[output], &self.outputs[output].0, row)?;
                if refusal.is_some() {
                    break;
                }
            }
            if guarded {
                refusal.iter().try_for_each(|_| run("rollback to record"))?;
                run("release record")?;
            }
            if let Some(problem) = refusal {
                refusals.records.push((record, problem));
                if refusals.are_too_many() {
                    break;
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn insert(
        &self,
        connection: &Connection,
        insert: &mut CachedStatement,
        to: &Destination,
        row: &[u8],
    ) -> Result<Option<Problem>> {
        let bound = read_values(row)
            .zip(1..)
            .try_for_each(|(value, place): (_, usize)| insert.raw_bind_parameter(place, value));
        let refused = |why: &str| Ok(Some(problem(to, why)));
        match bound.and_then(|()| insert.raw_execute()) {
            Ok(1) if self.fails_late && has_deferred_violations(connection) => refused("FOREIGN KEY constraint failed"),
            Ok(1) => Ok(None),
            Ok(kept) => Err(to.miscount(1, kept as u64)),
            Err(error) if connection.is_autocommit() => {
                Err(Fault::failed(format!("writing {} ended the whole transaction: {error}", to.table.name)))
            }
            Err(error) if is_data_error(&error) => refused(&error.to_string()),
            Err(error) => Err(fault(&error)),
        }
    }
}

/// SQLite names columns in its message only, as in `UNIQUE constraint failed: claims.id`.
#[cold]
fn problem(destination: &Destination, message: &str) -> Problem {
    let named = message.split_once(": ").map_or("", |(_, named)| named);
    let mentioned = |column: &&str| named.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == *column);
    let columns: Vec<&str> = destination.column_names().filter(mentioned).collect();
    let field = (!columns.is_empty()).then(|| columns.join(", "));
    Problem { field, reason: format!("{} refused it: {message}", destination.table.name) }
}

/// SQLite cannot make a deferred key immediate, and would refuse the whole chunk at the commit.
#[expect(unsafe_code, reason = "rusqlite has no wrapper for sqlite3_db_status")]
pub(super) fn has_deferred_violations(connection: &Connection) -> bool {
    let (mut unresolved, mut highest) = (0, 0);
    // SAFETY: the handle is open while `connection` is borrowed, and the call only writes the two integers.
    unsafe {
        ffi::sqlite3_db_status(
            connection.handle(),
            ffi::SQLITE_DBSTATUS_DEFERRED_FKS,
            &raw mut unresolved,
            &raw mut highest,
            0,
        );
    }
    unresolved != 0
}

fn insert_sql(destination: &Destination) -> String {
    let insert = format!(
        "insert into {} ({}) values ({})",
        destination.table.sql_name,
        Dialect::Sqlite.quote_all(destination.column_names()),
        vec!["?"; destination.columns.len()].join(", ")
    );
    if destination.mode != Mode::Upsert {
        return insert;
    }
    format!("{insert} {}", destination.on_conflict(Dialect::Sqlite))
}
