//! A load into the tables of one database.

use dayend_port::{Database, Dialect, EncodedRows, Mode, Refusals, Table, in_transaction, url};
use dayend_project::{Checkpoint as Cadence, Duplicates, Step};
use dayend_record::{Counts, Fault, FaultKind, Field, Reject, Result};

use super::{Target, create, hints, reject_limit};
use crate::commit::pump;
use crate::control::first_pass;
use crate::input::{Feed, Input, Query, Reading};
use crate::ledger::settle::{Verdict, Wish};
use crate::ledger::{Checkpoint, Hold, Ledger, Load, LoadState, TargetNote};
use crate::plan::{Plan, first_fault, in_write, to_table};
use crate::produce::{Encoding, Task};
use crate::retry::Retry;
use crate::{Context, Outcome, rejects};

pub(crate) fn run(step: &Step, feed: &Feed, context: &Context) -> Result<Outcome> {
    let mut tables = Tables::open(step, context)?;
    let columns = tables.tables.iter().flat_map(|table| &table.columns);
    let hints = hints(step, columns.filter_map(|column| Some(Field::new(&column.name, column.ty.clone()?))), context);
    let mut reading = Reading::open(feed, &hints, false, context)?;
    let outcome = tables.load(&mut reading);
    if let Some(load) = &tables.owned {
        let _ = tables.ledger.release(&mut *tables.database, load);
    }
    if outcome.is_err() && !tables.has_rows_of_input {
        Query::forget_spools(context);
    }
    outcome
}

/// Gives up the load that the step was working on. Its rows stay, and so does its claim on the input that they are from.
pub(crate) fn abandon(step: &Step, id: &str, context: &Context) -> Result<Counts> {
    let write = &step.write[0];
    let mut database = context.open_database(write.db.as_deref().unwrap_or_default())?;
    let table = database.describe(&context.render(write.table.as_deref().unwrap_or_default())?, false)?;
    let ledger = Ledger::new(&table.sql_prefix, database.dialect());
    if ledger.version(&mut *database)? == 0 {
        return Ok(Counts::default());
    }
    in_transaction(&mut *database, |database| {
        ledger.lock(database)?;
        let Some(load) = ledger.load(database, id)? else { return Ok(Counts::default()) };
        load.refuse_if_live()?;
        if load.state == LoadState::Open { ledger.give_up(database, &load) } else { Ok(load.counts()) }
    })
}

struct Tables<'t> {
    step: &'t Step,
    context: &'t Context<'t>,
    database: Box<dyn Database>,
    ledger: Ledger,
    /// These three have an entry for each output.
    names: Vec<String>,
    tables: Vec<Table>,
    targets: Vec<TargetNote>,
    /// The load that this process has begun or taken over.
    owned: Option<String>,
    /// As far as is known. While it is false, a query may be read afresh.
    has_rows_of_input: bool,
}

impl<'t> Tables<'t> {
    fn open(step: &'t Step, context: &'t Context<'t>) -> Result<Tables<'t>> {
        let db = step.write[0].db.as_deref().unwrap_or_default();
        refuse_the_store(db, context).map_err(in_write(0))?;
        let mut database = context.open_database(db).map_err(in_write(0))?;
        let (mut names, mut tables, mut targets) = (Vec::new(), Vec::new(), Vec::new());
        for (index, write) in step.write.iter().enumerate() {
            let at = |key| move |fault: Fault| in_write(index)(fault.under(&[key]));
            if context.url(write.db.as_deref().unwrap_or_default()).map_err(at("db"))? != context.url(db)? {
                let fault =
                    Fault::definition("the tables of one step commit together, so they must be in one database");
                return Err(at("db")(fault.hint("load the other database in a step of its own")));
            }
            let name = context.render(write.table.as_deref().unwrap_or_default()).map_err(at("table"))?;
            let table = database.describe(&name, write.create).map_err(busy_is_blocked).map_err(at("table"))?;
            let mode = write.mode.unwrap_or_default();
            refuse_unfit(&table, mode, write.create, database.label()).map_err(at("table"))?;
            targets.push(TargetNote { name: table.name.clone(), mode });
            names.push(name);
            tables.push(table);
        }
        let ledger = Ledger::new(&tables[0].sql_prefix, database.dialect());
        Ok(Tables { step, context, database, ledger, names, tables, targets, owned: None, has_rows_of_input: true })
    }

    fn load(&mut self, reading: &mut Reading) -> Result<Outcome> {
        let (step, context) = (self.step, self.context);
        let plan = Plan::bind(step, reading.shape(context), None).map_err(first_fault)?;
        self.encodings(&plan, reading)?;
        let (load, warned) = match self.settle(&plan, reading)? {
            Ok(settled) => settled,
            Err(outcome) => return Ok(outcome),
        };
        context.observer.load_found(&load.id)?;
        let context = &context.on_date(load.plan.business_date);
        let checkpoint = load.parts[0].checkpoint.clone();
        let is_replacement = self.targets.iter().any(|target| target.mode == Mode::Replace);
        let task = Task {
            step,
            context,
            reading,
            inputs_before: checkpoint.mark.input,
            // Readers must see the old rows or the new, so a replacement is one transaction.
            cadence: if is_replacement { Cadence::None } else { step.checkpoint },
            reject_limit: reject_limit(step.rejects.limit, load.plan.inputs.iter()),
        };
        let mut encodings = self.encodings(&plan, reading)?;
        let finishes = step.rejects.write.is_none();
        let hold = Hold { load: load.id.clone(), part: 0, fence: load.parts[0].fence };
        let mut target = TableTarget {
            database: &mut *self.database,
            ledger: &self.ledger,
            hold,
            step,
            tables: &self.tables,
            finishes,
            written: checkpoint.counts.written,
        };
        let pumped = pump(&task, &mut target, &mut encodings, checkpoint.clone());
        self.has_rows_of_input = target.written > 0;
        let end = pumped?;
        let counts = end.counts;
        if !finishes || task.is_done(&checkpoint.mark) {
            rejects::deliver(step, &load.id, &mut target, context)?;
            target.finishes = true;
            target.begin_chunk(&end).and_then(|()| target.finish()).inspect_err(|_| target.rollback())?;
        }
        Ok(Outcome::Done { counts, warned })
    }

    /// Meets fields with columns, in the tables that exist so far.
    fn encodings(&mut self, plan: &Plan, reading: &Reading) -> Result<Vec<Encoding>> {
        let outputs = self.step.write.iter().zip(&plan.outputs).zip(&self.tables).enumerate();
        let met = (outputs.filter(|(_, (_, table))| table.exists && !reading.schema.is_empty()))
            .map(|(index, ((write, output), table))| to_table(write, output, table).map_err(in_write(index)));
        let (destinations, picks): (Vec<_>, Vec<_>) = met.collect::<Result<_>>()?;
        let encoders = self.database.prepare(&destinations)?;
        Ok(picks.into_iter().zip(encoders).map(|(picks, encoder)| Encoding { picks, encoder }).collect())
    }

    /// Begins or takes over the load, and leaves in `reading` the inputs that it has yet to read. Also says whether
    /// there was a warning. The inner error is the outcome of a step that has nothing to do.
    fn settle(&mut self, plan: &Plan, reading: &mut Reading) -> Result<Result<(Load, bool), Outcome>> {
        let (step, context) = (self.step, self.context);
        self.ledger.install(&mut *self.database).map_err(busy_is_blocked)?;
        if self.tables.iter().any(|table| !table.exists) {
            let all: Vec<usize> = (0..reading.inputs.len()).collect();
            first_pass(step, reading, &all, context)?;
            self.create_tables(plan, reading)?;
        }
        let mut retry = Retry::brief();
        loop {
            // Judged once without the lock, which must not be held through a pass over the inputs.
            let verdict = self.judge(&reading.inputs).map_err(busy_is_blocked)?;
            match &verdict {
                Verdict::Finished(load) => {
                    return super::report_finished(&self.ledger, &mut *self.database, load, reading, context).map(Err);
                }
                Verdict::Duplicate(why) if step.duplicates == Duplicates::Skip => {
                    context.observer.note(why)?;
                    return Ok(Err(Outcome::Done { counts: Counts::default(), warned: false }));
                }
                Verdict::Duplicate(why) => return Ok(Err(Outcome::Duplicate(why.clone()))),
                Verdict::Resume { load, inputs } => remember_notes(load, inputs, &mut reading.inputs),
                Verdict::Begin { .. } => {}
            }
            let chosen = verdict.inputs();
            first_pass(step, reading, &chosen, context)?;
            let settled = in_transaction(&mut *self.database, |database| {
                self.ledger.lock(database)?;
                let wish = Wish { targets: &self.targets, tables: &self.tables, inputs: &reading.inputs, context };
                wish.carry_out(&verdict, &self.ledger, database)
            });
            match settled.map_err(busy_is_blocked)? {
                Some(load) => {
                    self.owned = Some(load.id.clone());
                    let mut inputs: Vec<Option<Input>> = reading.inputs.drain(..).map(Some).collect();
                    reading.inputs = chosen.iter().filter_map(|&index| inputs[index].take()).collect();
                    return Ok(Ok((load, self.announce(&verdict)?)));
                }
                None => retry.wait_after(
                    Fault::new(FaultKind::Transient, "another process is settling the same load"),
                    context,
                )?,
            }
        }
    }

    fn judge(&mut self, inputs: &[Input]) -> Result<Verdict> {
        Wish { targets: &self.targets, tables: &self.tables, inputs, context: self.context }
            .decide(&self.ledger, &mut *self.database)
    }

    fn create_tables(&mut self, plan: &Plan, reading: &Reading) -> Result<()> {
        let mut planned = create::plan_tables(self.step, plan, &self.tables)?;
        if self.database.dialect() == Dialect::Sqlite {
            create::size_decimals(&mut planned, self.step, reading, self.context)?;
        }
        for (index, columns) in planned.iter().enumerate().filter(|(_, columns)| !columns.is_empty()) {
            let created = create::create_table(
                &mut *self.database,
                &self.ledger,
                &self.names[index],
                &self.step.write[index],
                columns,
            );
            self.tables[index] = created.map_err(busy_is_blocked)?;
            self.context.observer.note(&format!("created {}", self.tables[index].name))?;
        }
        self.encodings(plan, reading).map(drop)
    }

    /// Says whether it warned.
    fn announce(&self, verdict: &Verdict) -> Result<bool> {
        let observer = self.context.observer;
        match verdict {
            Verdict::Resume { load, inputs } => {
                observer.note(&format!("going on after {} records, with {}", load.counts().read, load.describe()))?;
                let planned = load.plan.inputs.iter().zip(inputs).skip(load.parts[0].checkpoint.mark.input);
                let gone: Vec<&str> =
                    planned.filter(|(_, now)| now.is_none()).map(|(old, _)| old.name.as_str()).collect();
                gone.iter().try_for_each(|name| {
                    observer.warn(&format!("{name} was part of the load, and is gone before it was begun"))
                })?;
                Ok(!gone.is_empty())
            }
            Verdict::Begin { skipped, .. } if self.step.duplicates == Duplicates::Skip => {
                skipped.iter().try_for_each(|why| observer.note(why)).map(|()| false)
            }
            Verdict::Begin { skipped, .. } => skipped
                .iter()
                .try_for_each(|why| observer.warn(&format!("{why}, so it is left out")))
                .map(|()| !skipped.is_empty()),
            Verdict::Finished(_) | Verdict::Duplicate(_) => Ok(false),
        }
    }
}

/// What the first pass learned of an unchanged input need not be learned again.
fn remember_notes(load: &Load, standing_for: &[Option<usize>], inputs: &mut [Input]) {
    for (old, &index) in load.plan.inputs.iter().zip(standing_for).filter_map(|(old, now)| Some((old, now.as_ref()?))) {
        let new = &mut inputs[index].note;
        if new.digest == old.digest {
            (new.records, new.controls_hold) = (new.records.or(old.records), new.controls_hold || old.controls_hold);
        }
    }
}

/// Before a load has begun, a SQLite file that stays locked is most likely another load's, frozen or all in one chunk.
fn busy_is_blocked(fault: Fault) -> Fault {
    if fault.kind == FaultKind::Transient && fault.message.starts_with("sqlite:") {
        return Fault { kind: FaultKind::Blocked, ..fault }.hint("wait for that process to end, or stop it");
    }
    fault
}

/// A load would hold the file's lock while the run's own heartbeat waits for it.
fn refuse_the_store(db: &str, context: &Context) -> Result<()> {
    let file = |url: &str| url::sqlite_path(url).and_then(|path| path.canonicalize().ok());
    let target = file(&context.url(db).map_err(|fault| fault.under(&["db"]))?);
    if target.is_some() && target == file(context.store()?.url) {
        return Err(Fault::definition("this is the store's own file").hint("load into another file").under(&["db"]));
    }
    Ok(())
}

fn refuse_unfit(table: &Table, mode: Mode, create: bool, database: &str) -> Result<()> {
    if let Some(hazard) = &table.hazard {
        return Err(hazard.clone());
    }
    if !table.exists && !create {
        return Err(Fault::definition(format!("there is no table {} in {database}", table.name))
            .hint("create it, or add `create: true`"));
    }
    if mode == Mode::Replace && !table.cascades_to.is_empty() {
        let message = format!(
            "replacing the rows of {} would delete or change rows of {}",
            table.name,
            table.cascades_to.join(", ")
        );
        return Err(Fault::definition(message).hint("a foreign key cascades from it: use `mode: upsert`"));
    }
    Ok(())
}

struct TableTarget<'t> {
    database: &'t mut dyn Database,
    ledger: &'t Ledger,
    hold: Hold,
    step: &'t Step,
    tables: &'t [Table],
    /// Whether the last chunk finishes the load. It does not while the rejects have yet to be delivered.
    finishes: bool,
    /// Rows that are committed, or may be.
    written: u64,
}

impl TableTarget<'_> {
    fn begin_chunk(&mut self, from: &Checkpoint) -> Result<()> {
        self.database.begin()?;
        self.ledger.enter(self.database, &self.hold, from)
    }

    fn finish(&mut self) -> Result<()> {
        self.ledger.set_state(self.database, &self.hold.load, LoadState::Finished)?;
        self.database.commit()
    }

    fn replaced(&self) -> impl DoubleEndedIterator<Item = (&dayend_project::Write, &Table)> {
        self.step.write.iter().zip(self.tables).filter(|(write, _)| write.mode == Some(Mode::Replace))
    }
}

impl Target for TableTarget<'_> {
    fn begin(&mut self, from: &Checkpoint) -> Result<()> {
        self.begin_chunk(from)?;
        // Children are listed after their parents, and must go first.
        let replaced: Vec<Table> = self.replaced().rev().map(|(_, table)| table.clone()).collect();
        replaced.iter().try_for_each(|table| self.database.clear(table))
    }

    fn write(&mut self, rows: &[EncodedRows], records: usize, refusals: &mut Refusals) -> Result<()> {
        if rows.iter().all(EncodedRows::is_empty) { Ok(()) } else { self.database.write(rows, records, refusals) }
    }

    fn keep_rejects(&mut self, before: u64, rejects: &[Reject]) -> Result<()> {
        self.ledger.add_rejects(self.database, &self.hold, before, rejects)
    }

    fn rejects_after(&mut self, after: u64) -> Result<Vec<Reject>> {
        self.ledger.rejects_after(self.database, &self.hold, after)
    }

    fn commit(&mut self, to: &mut Checkpoint, is_last: bool) -> Result<()> {
        let guarded: Vec<Table> =
            self.replaced().filter(|(write, _)| !write.allow_empty).map(|(_, table)| table.clone()).collect();
        for table in &guarded {
            if to.counts.written == 0 || self.database.has_rows(table)? == Some(false) {
                return Err(Fault::failed(format!(
                    "the input gives no rows for {}, so its rows were left as they are",
                    table.name
                ))
                .hint("if an empty input should empty the table, add `allow_empty: true` to `write`"));
            }
        }
        self.ledger.advance(self.database, &self.hold, to)?;
        self.written = to.counts.written;
        if is_last && self.finishes { self.finish() } else { self.database.commit() }
    }

    fn rollback(&mut self) {
        self.database.rollback();
    }

    fn recover(&mut self) -> Result<Checkpoint> {
        self.database.reconnect()?;
        in_transaction(self.database, |database| self.ledger.regain(database, &mut self.hold))
    }
}
