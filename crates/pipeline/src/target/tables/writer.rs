//! One partition's chunks, as transactions of the target's database.

use dayend_port::{BoundSql, Database, Dialect, EncodedRows, Encoder, Mode, Refusals, Table, in_transaction};
use dayend_project::{Step, Write};
use dayend_record::{Arena, Fault, Problem, Reject, Result, Value, locked, pack};

use crate::commit::Target;
use crate::ledger::{Checkpoint, Hold, Ledger, LoadState};
use crate::lookup::SharedDatabase;
use crate::plan::{Picks, Plan, Shape, in_write, to_table};
use crate::produce::{Encoding, Task};

/// One output's `sql`. A table's has none.
#[derive(Clone, Debug)]
pub(crate) struct Statements {
    pub list: Vec<BoundSql>,
    /// They only update, so a record for which they match no row would be written nowhere.
    must_match: bool,
}

impl Statements {
    pub fn of(write: &Write, dialect: Dialect) -> Statements {
        let list: Vec<BoundSql> = write.sql.iter().map(|text| BoundSql::new(text, dialect)).collect();
        let only_update = !list.is_empty() && list.iter().all(|sql| sql.is_update(dialect));
        Statements { list, must_match: only_update && !write.allow_unmatched }
    }

    fn is_empty(&self) -> bool {
        self.list.is_empty()
    }
}

/// Meets each output's fields with its columns or its bindings, and readies the database for the tables that exist.
/// Also gives each output's statements.
pub(super) fn encodings(
    step: &Step,
    plan: &Plan,
    shape: Shape,
    tables: &[Option<Table>],
    database: &mut dyn Database,
) -> Result<(Vec<Encoding>, Vec<Statements>)> {
    let (mut destinations, mut picks, mut statements) = (Vec::new(), Vec::new(), Vec::new());
    for (index, ((write, output), table)) in
        step.write.iter().zip(&plan.outputs).zip(tables).enumerate().filter(|_| !shape.schema.is_empty())
    {
        let own = Statements::of(write, database.dialect());
        match table {
            Some(table) if !table.exists => continue,
            Some(table) => {
                let (destination, own_picks) = to_table(write, output, table).map_err(in_write(index))?;
                destinations.push(destination);
                picks.push(own_picks);
            }
            None => picks.push(Picks::for_statements(&own.list, &output.scope(shape)).map_err(in_write(index))?),
        }
        statements.push(own);
    }
    let mut for_tables = database.prepare(&destinations)?.into_iter();
    let encoder = |statements: &Statements| {
        statements.is_empty().then(|| for_tables.next()).flatten().unwrap_or_else(|| Box::new(Packer))
    };
    let encodings = picks
        .into_iter()
        .zip(statements.iter().map(encoder))
        .map(|(picks, encoder)| Encoding { picks, encoder })
        .collect();
    Ok((encodings, statements))
}

/// Keeps the values of an output's bindings, one statement's after another's.
pub(crate) struct Packer;

impl Encoder for Packer {
    fn encode<'a>(&mut self, values: &[Value<'a>], _: &'a Arena, out: &mut Vec<u8>) -> Result<(), Problem> {
        values.iter().for_each(|value| pack::write(value, out));
        Ok(())
    }
}

pub(super) struct TableWriter<'t> {
    pub database: SharedDatabase,
    pub ledger: &'t Ledger,
    pub hold: Hold,
    pub task: &'t Task<'t>,
    /// The place of the mark that the open chunk began at.
    pub chunk_start: (usize, u64),
    pub step: &'t Step,
    pub tables: &'t [Option<Table>],
    pub statements: Vec<Statements>,
    /// Whether the last chunk finishes the load.
    pub finishes: bool,
    /// The load's other partitions are in other processes.
    pub is_apart: bool,
}

impl TableWriter<'_> {
    fn replaced(&self) -> impl DoubleEndedIterator<Item = (&Write, &Table)> {
        let outputs = self.step.write.iter().zip(self.tables).filter(|(write, _)| write.mode == Some(Mode::Replace));
        outputs.filter_map(|(write, table)| Some((write, table.as_ref().filter(|table| table.exists)?)))
    }
}

impl Target for TableWriter<'_> {
    fn begin(&mut self, from: &Checkpoint) -> Result<()> {
        let database = &mut **locked(&self.database);
        self.chunk_start = from.mark.place();
        database.begin()?;
        self.ledger.enter(database, &self.hold, from)?;
        // Children are listed after their parents, and must go first.
        self.replaced().rev().try_for_each(|(_, table)| database.clear(table))
    }

    fn write(&mut self, rows: &[EncodedRows], records: usize, refusals: &mut Refusals) -> Result<()> {
        write_records(&mut **locked(&self.database), &self.statements, rows, records, refusals)
    }

    fn keep_rejects(&mut self, before: u64, rejects: &[Reject]) -> Result<()> {
        self.ledger.add_rejects(&mut **locked(&self.database), &self.hold, before, rejects)
    }

    fn rejects_after(&mut self, after: u64) -> Result<Vec<Reject>> {
        self.ledger.rejects_after(&mut **locked(&self.database), &self.hold, after)
    }

    fn rejected_elsewhere(&mut self) -> Result<u64> {
        if self.is_apart { self.ledger.rejected_elsewhere(&mut **locked(&self.database), &self.hold) } else { Ok(0) }
    }

    fn commit(&mut self, to: &mut Checkpoint, is_last: bool) -> Result<()> {
        let database = &mut **locked(&self.database);
        for (_, table) in self.replaced().filter(|(write, _)| !write.allow_empty) {
            if to.counts.written == 0 || database.has_rows(table)? == Some(false) {
                return Err(Fault::failed(format!(
                    "the input gives no rows for {}, so its rows were left as they are",
                    table.name
                ))
                .hint("if an empty input should empty the table, add `allow_empty: true` to `write`"));
            }
        }
        self.ledger.advance(database, &self.hold, to)?;
        self.ledger.add_samples(database, &self.hold, (self.chunk_start, to.mark.place()), |at| self.task.input(at))?;
        if is_last && self.finishes {
            self.ledger.set_state(database, &self.hold.load, LoadState::Finished)?;
        }
        database.commit()
    }

    fn rollback(&mut self) {
        locked(&self.database).rollback();
    }

    fn recover(&mut self) -> Result<Checkpoint> {
        let database = &mut **locked(&self.database);
        database.reconnect()?;
        in_transaction(database, |database| self.ledger.regain(database, &mut self.hold))
    }
}

/// Writes the rows of the first `records` records. `statements` and `rows` have an entry for each output.
pub(crate) fn write_records(
    database: &mut dyn Database,
    statements: &[Statements],
    rows: &[EncodedRows],
    records: usize,
    refusals: &mut Refusals,
) -> Result<()> {
    if rows.iter().all(EncodedRows::is_empty) {
        return Ok(());
    }
    if statements.iter().all(Statements::is_empty) {
        return database.write(rows, records, refusals);
    }
    let mut arena = Arena::new();
    for record in (0..records).filter(|&record| rows.iter().any(|rows| !rows.rows_of(record..record + 1).is_empty())) {
        arena.reset();
        database.execute("savepoint dayend_record", &[])?;
        if let Some(problem) = post(database, statements, rows, record, &arena)? {
            database.execute("rollback to savepoint dayend_record", &[])?;
            refusals.records.push((record, problem));
        }
        database.execute("release savepoint dayend_record", &[])?;
        if refusals.are_too_many() {
            break;
        }
    }
    Ok(())
}

/// Runs one record's statements and writes its rows, in the order of the outputs, and says why if any is refused.
fn post(
    database: &mut dyn Database,
    all: &[Statements],
    rows: &[EncodedRows],
    record: usize,
    arena: &Arena,
) -> Result<Option<Problem>> {
    let table_count = all.iter().filter(|own| own.is_empty()).count();
    let mut tables_before = 0;
    for (rows, statements) in rows.iter().zip(all) {
        for row in rows.rows_of(record..record + 1) {
            let mut bytes = rows.bytes_of(row..row + 1);
            if statements.is_empty() {
                let mut alone: Vec<EncodedRows> =
                    std::iter::repeat_with(EncodedRows::default).take(table_count).collect();
                alone[tables_before].bytes.extend_from_slice(bytes);
                alone[tables_before].end_row(0);
                let mut refusals = Refusals::default();
                database.write(&alone, 1, &mut refusals)?;
                if let Some((_, problem)) = refusals.records.pop() {
                    return Ok(Some(problem));
                }
            }
            let mut has_matched = false;
            for (sql, number) in statements.list.iter().zip(1..) {
                let values: Vec<Value> = sql.names.iter().filter_map(|_| pack::read(&mut bytes, arena)).collect();
                let ran = database.run_statement(sql, &values);
                match ran.map_err(|fault| fault.context(format!("statement {number}")))? {
                    Ok(effect) => has_matched |= effect.rows > 0,
                    Err(problem) => {
                        let reason = format!("statement {number} was refused: {}", problem.reason);
                        return Ok(Some(Problem { reason, ..problem }));
                    }
                }
            }
            if statements.must_match && !has_matched {
                let reason = "no row matches its update; if that is in order, add `allow_unmatched: true` beside `sql`";
                return Ok(Some(Problem::in_record(reason)));
            }
        }
        tables_before += usize::from(statements.is_empty());
    }
    Ok(None)
}
