//! Sends rows as INSERTs of many rows each, under a savepoint.

use std::ops::Range;

use dayend_port::isolate::{Isolator, Refused};
use dayend_port::{Destination, Dialect, EncodedRows, Encoder, Mode, Refusals};
use dayend_record::{Fault, Problem, Result};
use mysql::Error;

use crate::catalog::{self, TableDetails};
use crate::encode::TupleEncoder;
use crate::errors::{INCOMPLETE_ROLLBACK, fault, is_data_error, is_harmless_warning};
use crate::session::{Server, Session};

/// The server parses a whole statement before its first row, and longer ones only take more of its memory.
const STATEMENT_BYTES: usize = 256 << 10;

/// Adding 1 to this is an error, which is the only way to raise one from inside an INSERT.
const LARGEST_INTEGER: &str = "18446744073709551615";

#[derive(Default)]
pub(crate) struct Writer {
    outputs: Vec<Output>,
    isolator: Isolator,
    statement: String,
}

struct Output {
    destination: Destination,
    details: TableDetails,
    /// What goes before and after the tuples.
    head: String,
    tail: String,
    /// The most bytes of tuples that the server takes at once.
    room: usize,
}

impl Writer {
    pub fn add(&mut self, destination: &Destination, details: &TableDetails, server: Server) -> Box<dyn Encoder> {
        let columns = Dialect::Mysql.quote_all(destination.column_names());
        let head = format!("insert into {} ({columns}) values ", destination.table.sql_name);
        let tail = if destination.mode == Mode::Upsert { on_duplicate_key(destination, server) } else { String::new() };
        let room = server.max_packet.saturating_sub(head.len() + tail.len() + 16);
        self.outputs.push(Output { destination: destination.clone(), details: details.clone(), head, tail, room });
        let storage = destination.column_names().map(|name| details.storage.get(name).cloned().unwrap_or_default());
        Box::new(TupleEncoder::new(destination.clone(), storage.collect(), room))
    }

    pub fn write(
        &mut self,
        session: &mut Session,
        rows: &[EncodedRows],
        records: usize,
        refusals: &mut Refusals,
    ) -> Result<()> {
        let mut has_savepoint = false;
        self.isolator.write(records, refusals, |stretch| {
            if !has_savepoint {
                session.run("savepoint dayend_stretch")?;
            }
            for (output, rows) in self.outputs.iter().zip(rows) {
                let sent = output.send(session, &mut self.statement, rows, rows.rows_of(stretch.clone()));
                if let Some(refused) = sent.map_err(|fault| fault.context(&output.destination.table.name))? {
                    has_savepoint = true;
                    return undo(session).map(|()| Some(refused));
                }
            }
            has_savepoint = false;
            Ok(None)
        })?;
        self.outputs.iter().try_for_each(|output| output.check_unchanged(session))
    }
}

fn undo(session: &mut Session) -> Result<()> {
    session.run("rollback to dayend_stretch")?;
    if session.warning_count() > 0 && session.warnings()?.iter().any(|(code, _)| *code == INCOMPLETE_ROLLBACK) {
        return Err(Fault::failed("rows could not be taken back from a table that has no transactions")
            .hint("a trigger writes to a table that is not InnoDB: convert that table"));
    }
    Ok(())
}

/// The clause fires for a collision on any unique index. It fails unless the row that it found has the new row's key.
fn on_duplicate_key(destination: &Destination, server: Server) -> String {
    let old = |name: &str| format!("{}.{}", destination.table.sql_name, Dialect::Mysql.quote(name));
    let new = |name: &str| match Dialect::Mysql.quote(name) {
        name if server.is_mariadb => format!("values({name})"),
        name => format!("dayend_new.{name}"),
    };
    let same: Vec<String> = destination.key_names().map(|name| format!("{} <=> {}", old(name), new(name))).collect();
    let guard = destination
        .key_names()
        .take(1)
        .map(old)
        .map(|key| format!("{key} = if({LARGEST_INTEGER} + (not ({})), {key}, null)", same.join(" and ")));
    let others = destination.column_names().filter(|name| !destination.key_names().any(|key| key == *name));
    let updates: Vec<String> = guard.chain(others.map(|name| format!("{} = {}", old(name), new(name)))).collect();
    let alias = if server.is_mariadb { "" } else { " as dayend_new" };
    format!("{alias} on duplicate key update {}", updates.join(", "))
}

impl Output {
    fn send(
        &self,
        session: &mut Session,
        statement: &mut String,
        rows: &EncodedRows,
        mut rest: Range<usize>,
    ) -> Result<Option<Refused>> {
        while !rest.is_empty() {
            let fits = |end: &usize| rows.bytes_of(rest.start..*end).len() <= self.room.min(STATEMENT_BYTES);
            let end = (rest.start + 2..=rest.end).take_while(fits).last().unwrap_or(rest.start + 1);
            let tuples = str::from_utf8(rows.bytes_of(rest.start..end));
            let tuples = tuples.map_err(|_| Fault::failed("the rows were not encoded for MySQL"))?;
            statement.clear();
            statement.extend([&self.head, tuples.trim_end_matches(','), &self.tail]);
            if let Some(message) = self.insert(session, statement, (end - rest.start) as u64)? {
                let row =
                    row_at_fault(session, &message)?.and_then(|number| (rest.start..end).nth(number.checked_sub(1)?));
                return Ok(Some(Refused {
                    problem: self.problem(&message),
                    suspect: row.map(|row| rows.record_of(row)),
                }));
            }
            rest.start = end;
        }
        Ok(None)
    }

    /// Gives the server's message if it refused or changed a row.
    fn insert(&self, session: &mut Session, statement: &str, sent: u64) -> Result<Option<String>> {
        let matched = match session.send(statement, ()) {
            Ok((_, matched)) => matched,
            Err(Error::MySqlError(error)) if is_data_error(&error) => return Ok(Some(error.message)),
            Err(error) => return Err(fault(error)),
        };
        let count = session.warning_count();
        if count > 0 {
            let warnings = session.warnings()?;
            let unseen = (warnings.len() < count).then(|| "the server warned, and did not keep the message".to_owned());
            let telling = warnings.into_iter().find(|(code, _)| !is_harmless_warning(*code));
            if let Some(message) = telling.map(|(_, message)| message).or(unseen) {
                return Ok(Some(message));
            }
        }
        // A row that an upsert changes counts twice, and once more where the server keeps its history.
        let most = if self.destination.mode == Mode::Upsert { 3 * sent } else { sent };
        if (sent..=most).contains(&matched) { Ok(None) } else { Err(self.destination.miscount(sent, matched)) }
    }

    fn problem(&self, message: &str) -> Problem {
        let (table, indexes) = (&self.destination.table.name, &self.details.unique_indexes);
        if self.destination.mode == Mode::Upsert && message.contains(&format!("{LARGEST_INTEGER} + ")) {
            let is_key = |columns: &[String]| {
                columns.len() == self.destination.key.len()
                    && self.destination.key_names().all(|key| columns.iter().any(|it| it == key))
            };
            let others: Vec<String> =
                indexes.iter().filter(|(_, columns)| !is_key(columns)).map(|(_, columns)| columns.join(", ")).collect();
            let reason =
                format!("{table} refused it: a row with another key has the same unique ({})", others.join(") or ("));
            return Problem { field: others.first().filter(|_| others.len() == 1).cloned(), reason };
        }
        let names_index =
            |index: &str| [format!("key '{index}'"), format!(".{index}'")].iter().any(|end| message.ends_with(end));
        let indexed = indexes.iter().find(|(index, _)| names_index(index)).map(|(_, columns)| columns.join(", "));
        let names_column = |name: &&str| {
            let forms = [format!("olumn '{name}'"), format!(".`{name}` at row"), format!("FOREIGN KEY (`{name}`)")];
            forms.iter().any(|form| message.contains(form))
        };
        let field = indexed.or_else(|| self.destination.column_names().find(names_column).map(str::to_owned));
        Problem { field, reason: format!("{table} refused it: {message}") }
    }

    /// The rows were checked against the table as it was described. Having been written to, it cannot change again
    /// before the commit.
    fn check_unchanged(&self, session: &mut Session) -> Result<()> {
        if catalog::declared_columns(session, &self.details.place)? != self.details.declared {
            return Err(Fault::failed(format!(
                "the columns of {} changed during the load",
                self.destination.table.name
            )));
        }
        catalog::hazard(session, &self.details.place)?.map_or(Ok(()), Err)
    }
}

/// The row of the last statement that its error or warning is about, from 1. A duplicate key's message has none.
fn row_at_fault(session: &mut Session, message: &str) -> Result<Option<usize>> {
    match message.rsplit_once(" at row ").and_then(|(_, number)| number.parse().ok()) {
        None if session.server.is_mariadb_from(10, 7) => {
            session.row("get diagnostics condition 1 @dayend_row = row_number; select @dayend_row", ())
        }
        number => Ok(number),
    }
}
