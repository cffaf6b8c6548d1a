//! Sends rows by COPY, straight into the table or through a temporary one.

use std::io::Write;
use std::ops::Range;

use dayend_port::isolate::{Isolator, Refused};
use dayend_port::{Destination, Dialect, EncodedRows, Encoder, Mode, Refusals};
use dayend_record::{Fault, Problem, Result};
use postgres::error::DbError;
use postgres::{Client, Statement};

use super::catalog::TableDetails;
use super::encode::{BINARY_HEAD, BINARY_TAIL, CopyEncoder};
use super::errors::{as_data_error, describe_server_error, fault};
use super::money;
use super::types::Wire;

#[derive(Default)]
pub(super) struct Writer {
    outputs: Vec<Output>,
    isolator: Isolator,
    /// Empty between transactions, since a pooler may hand the next one to another backend.
    copies: Vec<Statement>,
}

struct Output {
    destination: Destination,
    details: TableDetails,
    binary: bool,
    copy_sql: String,
    stage: Option<Stage>,
}

/// A temporary table, for what COPY cannot do: upserts, and tables under row-level security.
struct Stage {
    create: String,
    empty: String,
    /// Gives the number of rows meant, and the number written.
    apply: String,
}

enum Failure {
    Database(postgres::Error),
    Other(Fault),
}

impl From<postgres::Error> for Failure {
    fn from(error: postgres::Error) -> Failure {
        Failure::Database(error)
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Failure {
        error.downcast().map_or_else(|error| Failure::Other(error.into()), Failure::Database)
    }
}

impl Writer {
    pub fn new(described: &[(&Destination, &TableDetails)]) -> (Writer, Vec<Box<dyn Encoder>>) {
        let (mut outputs, mut encoders) = (Vec::new(), Vec::<Box<dyn Encoder>>::new());
        for (index, &(destination, details)) in described.iter().enumerate() {
            let known = |name: &str| details.wires.get(name).copied().filter(|wire| *wire != Wire::Unknown);
            let wires: Option<Vec<Wire>> = destination.column_names().map(known).collect();
            let stage_name = format!("pg_temp.dayend_stage_{index}");
            let staged = destination.mode == Mode::Upsert || details.row_security;
            let copy_sql = format!(
                "copy {} ({}) from stdin (format {})",
                if staged { &stage_name } else { &destination.table.sql_name },
                Dialect::Postgres.quote_all(destination.column_names()),
                if wires.is_some() { "binary" } else { "text" },
            );
            let stage = staged.then(|| Stage::new(&stage_name, destination));
            outputs.push(Output {
                destination: destination.clone(),
                details: details.clone(),
                binary: wires.is_some(),
                copy_sql,
                stage,
            });
            encoders.push(Box::new(CopyEncoder { destination: destination.clone(), wires }));
        }
        (Writer { outputs, ..Writer::default() }, encoders)
    }

    pub fn end_transaction(&mut self) {
        self.copies.clear();
    }

    pub fn write(
        &mut self,
        client: &mut Client,
        rows: &[EncodedRows],
        records: usize,
        refusals: &mut Refusals,
    ) -> Result<()> {
        let run = |client: &mut Client, sql: &str| client.batch_execute(sql).map_err(|error| fault(&error));
        if self.copies.is_empty() {
            self.copies = self.outputs.iter().map(|output| output.start(client)).collect::<Result<_>>()?;
        }
        run(client, "savepoint stretch")?;
        let mut kept_since_savepoint = false;
        self.isolator.write(records, refusals, |stretch| {
            if std::mem::replace(&mut kept_since_savepoint, true) {
                run(client, "release stretch; savepoint stretch")?;
            }
            for ((output, copy), rows) in self.outputs.iter().zip(&self.copies).zip(rows) {
                let sent = rows.rows_of(stretch.clone());
                let error = match output.send(client, copy, rows, sent.clone()) {
                    Ok(()) => continue,
                    Err(Failure::Database(error)) => error,
                    Err(Failure::Other(fault)) => return Err(fault),
                };
                let refusal =
                    as_data_error(&error).ok_or_else(|| fault(&error).context(&output.destination.table.name))?;
                run(client, "rollback to stretch")?;
                kept_since_savepoint = false;
                return Ok(Some(output.refused(refusal, rows, sent)));
            }
            Ok(None)
        })?;
        run(client, "release stretch")
    }
}

impl Output {
    /// Makes sure that the table is still the one that the rows were encoded for, and keeps it so until the commit.
    fn start(&self, client: &mut Client) -> Result<Statement> {
        let table = &self.destination.table;
        let failed = |error: postgres::Error| fault(&error).context(&table.name);
        // Parsing a query locks its table, and unlike LOCK it asks for no privilege.
        client.prepare(&format!("select from {}", table.sql_name)).map_err(failed)?;
        if client.query_typed_one(&self.details.signature_sql, &[]).map_err(failed)?.get::<_, &str>(0)
            != self.details.signature
        {
            return Err(Fault::failed(format!("the columns of {} changed during the load", table.name)));
        }
        if let Some(column) =
            self.destination.column_names().find(|name| self.details.money.iter().any(|it| it == name))
        {
            money::read_plainly(client, &format!("{column} of {}", table.name))?;
        }
        if let Some(stage) = &self.stage {
            client.batch_execute(&stage.create).map_err(failed)?;
        }
        client.prepare(&self.copy_sql).map_err(failed)
    }

    fn send(
        &self,
        client: &mut Client,
        copy: &Statement,
        rows: &EncodedRows,
        sent: Range<usize>,
    ) -> Result<(), Failure> {
        if sent.is_empty() {
            return Ok(());
        }
        if let Some(stage) = &self.stage {
            client.batch_execute(&stage.empty)?;
        }
        let (head, tail) = if self.binary { (BINARY_HEAD, BINARY_TAIL) } else { (&[][..], &[][..]) };
        let mut stream = client.copy_in(copy)?;
        stream.write_all(head)?;
        // The server starts on a message only once it has all of it.
        rows.bytes_of(sent.clone()).chunks(64 << 10).try_for_each(|message| stream.write_all(message))?;
        stream.write_all(tail)?;
        let (mut meant, mut kept) = (sent.len() as u64, stream.finish()?);
        if let Some(stage) = self.stage.as_ref().filter(|_| meant == kept) {
            let counts = client.query_typed_one(&stage.apply, &[])?;
            (meant, kept) = (counts.get::<_, i64>(0) as u64, counts.get::<_, i64>(1) as u64);
        }
        if meant == kept { Ok(()) } else { Err(Failure::Other(self.destination.miscount(meant, kept))) }
    }

    fn refused(&self, error: &DbError, rows: &EncodedRows, sent: Range<usize>) -> Refused {
        // As in `COPY claims, line 3, column amount: "x"`. In another language this finds nothing, and only costs time.
        let place = error.where_().and_then(|context| context.lines().rfind(|line| line.starts_with("COPY ")));
        let after = |word| place.and_then(|place| place.split_once(word)).map(|(_, rest)| rest);
        let line = after(", line ").and_then(|rest| rest.split([',', ':']).next()?.parse::<usize>().ok());
        let suspect = line.and_then(|line| (sent.start + line).checked_sub(1)).filter(|row| sent.contains(row));
        let in_context = after(", column ").and_then(|rest| rest.split(':').next());
        let constrained = error.constraint().and_then(|name| self.details.constraints.get(name)).map(String::as_str);
        let field = error.column().or(in_context).or(constrained).map(str::to_owned);
        let reason = format!("{} refused it: {}", self.destination.table.name, describe_server_error(error));
        Refused { problem: Problem { field, reason }, suspect: suspect.map(|row| rows.record_of(row)) }
    }
}

impl Stage {
    fn new(name: &str, destination: &Destination) -> Stage {
        let quote = |name: &str| Dialect::Postgres.quote(name);
        let typed: Vec<String> =
            destination.columns.iter().map(|it| format!("{} {}", quote(&it.name), it.native)).collect();
        let columns = Dialect::Postgres.quote_all(destination.column_names());
        let (wanted, on_conflict) = if destination.mode == Mode::Upsert {
            let key = Dialect::Postgres.quote_all(destination.key_names());
            let last_of_each = format!("select distinct on ({key}) * from {name} order by {key}, dayend_row desc");
            (last_of_each, destination.on_conflict(Dialect::Postgres))
        } else {
            (format!("select * from {name}"), String::new())
        };
        Stage {
            create: format!(
                "create temporary table {name} ({}, dayend_row bigint generated always as identity (cache 1000)) on \
                 commit drop",
                typed.join(", ")
            ),
            empty: format!("truncate {name}"),
            apply: format!(
                "with wanted as ({wanted}),
                 written as (insert into {} ({columns}) overriding system value
                             select {columns} from wanted order by dayend_row {on_conflict} returning 1)
                 select (select count(*) from wanted), (select count(*) from written)",
                destination.table.sql_name
            ),
        }
    }
}
