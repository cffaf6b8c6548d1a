//! A load into the tables of one database, from opening them to its last commit.

mod begin;
mod create;
mod spread;
pub(crate) mod writer;

use std::sync::{Arc, Mutex};

use dayend_port::{Database, Hints, Mode, Table, in_transaction, url};
use dayend_project::{Checkpoint as Cadence, Step};
use dayend_record::{Counts, Fault, FaultKind, Field, Result, locked};

use self::begin::Settled;
use self::writer::{TableWriter, encodings};
use super::hints;
use crate::books::Books;
use crate::commit::pump;
use crate::input::Query;
use crate::ledger::{Hold, Ledger, Load, LoadState, Reach, TargetNote, posting};
use crate::lookup::SharedDatabase;
use crate::order::order_matters_to_lookup;
use crate::plan::{Plan, first_fault, in_write};
use crate::produce::Task;
use crate::reading::{Feed, Reading};
use crate::rejects::{self, RunLoad};
use crate::retry::Retry;
use crate::{Context, Outcome, Share};

pub(crate) fn run(step: &Step, feed: &Feed, load_rejects: RunLoad, context: &Context) -> Result<Outcome> {
    let mut tables = Tables::open(step, load_rejects, context)?;
    tables.ledger = tables.ledger.for_step(context);
    let outcome = match context.share {
        Share::Whole | Share::Plan => tables.read_and_load(feed),
        Share::Part(part) => tables.run_part(part),
        Share::Close => tables.close(),
    };
    let is_later_stage = matches!(context.share, Share::Part(_) | Share::Close);
    if let Some(id) = if is_later_stage { &context.earlier_load } else { &tables.owned } {
        let _ = tables.ledger.release(&mut **locked(&tables.database), id);
    }
    outcome
}

/// Gives up the load that the step was working on. Its rows stay, and so does its claim on the input that they are
/// from.
pub(crate) fn abandon(step: &Step, id: &str, context: &Context) -> Result<Counts> {
    let mut database = context.open_database(db_of(step))?;
    let table =
        step.write.iter().find_map(|write| write.table.as_deref()).map(|name| context.render(name)).transpose()?;
    let ledger = Ledger::beside(&mut *database, table.as_deref())?.for_step(context);
    if !ledger.upgrade(&mut *database)? {
        return Ok(Counts::default());
    }
    ledger.oust_predecessors(&mut *database, context)?;
    in_transaction(&mut *database, |database| {
        ledger.lock(database)?;
        let Some(load) = ledger.load(database, id)? else { return Ok(Counts::default()) };
        ledger.refuse_if_live(&load)?;
        match load.state {
            LoadState::Open => ledger.give_up(database, &load),
            _ if context.earlier_load.as_deref() == Some(id) => Ok(load.counts()),
            _ => Ok(Counts::default()),
        }
    })
}

fn db_of(step: &Step) -> &str {
    step.write[0].db.as_deref().unwrap_or_default()
}

struct Tables<'t> {
    step: &'t Step,
    load_rejects: RunLoad,
    context: &'t Context<'t>,
    database: SharedDatabase,
    ledger: Ledger,
    /// These three have an entry for each output. One that runs statements has no table.
    names: Vec<String>,
    tables: Vec<Option<Table>>,
    targets: Vec<TargetNote>,
    /// The load that this process has begun or taken over.
    owned: Option<String>,
}

impl<'t> Tables<'t> {
    fn open(step: &'t Step, load_rejects: RunLoad, context: &'t Context<'t>) -> Result<Tables<'t>> {
        refuse_the_store(db_of(step), context).map_err(in_write(0))?;
        let mut database = context.open_database(db_of(step)).map_err(in_write(0))?;
        let (mut names, mut tables, mut targets) = (Vec::new(), Vec::new(), Vec::new());
        for (index, write) in step.write.iter().enumerate() {
            let at = |key| move |fault: Fault| in_write(index)(fault.under(&[key]));
            if context.url(write.db.as_deref().unwrap_or_default()).map_err(in_write(index))?
                != context.url(db_of(step))?
            {
                let fault =
                    Fault::definition("the tables of one step commit together, so they must be in one database");
                return Err(at("db")(fault.hint("load the other database in a step of its own")));
            }
            let name = write.table.as_deref().map(|name| context.render(name)).transpose().map_err(at("table"))?;
            let table = name
                .as_ref()
                .map(|name| database.describe(name, write.create))
                .transpose()
                .map_err(busy_is_blocked)
                .map_err(at("table"))?;
            let mode = write.mode.unwrap_or_default();
            table
                .iter()
                .try_for_each(|table| refuse_unfit(table, mode, write.create, database.label()))
                .map_err(at("table"))?;
            targets.push(match &table {
                Some(table) => TargetNote { name: table.name.clone(), mode, alias: None },
                None => posting::target_of(step, write, context),
            });
            names.push(name.unwrap_or_default());
            tables.push(table);
        }
        let ledger = Ledger::beside(&mut *database, names.iter().map(String::as_str).find(|name| !name.is_empty()))?;
        Ok(Tables {
            step,
            load_rejects,
            context,
            database: Arc::new(Mutex::new(database)),
            ledger,
            names,
            tables,
            targets,
            owned: None,
        })
    }

    fn reads_query(&self) -> bool {
        self.step.read.as_ref().is_some_and(|read| read.db.is_some())
    }

    fn hints(&self) -> Hints {
        let columns = self.tables.iter().flatten().flat_map(|table| &table.columns);
        hints(self.step, columns.filter_map(|column| Some(Field::new(&column.name, column.ty.clone()?))), self.context)
    }

    fn read_and_load(&mut self, feed: &Feed) -> Result<Outcome> {
        if self.reads_query() && !self.has_written_before()? {
            Query::forget_spools(self.context);
        }
        self.load(&mut Reading::open(self.step, feed, &self.hints(), false, self.context)?)
    }

    fn has_written_before(&self) -> Result<bool> {
        let database = &mut **locked(&self.database);
        match &self.context.earlier_load {
            Some(id) if self.ledger.version(database)? > 0 => {
                Ok(self.ledger.load(database, id)?.is_some_and(|load| load.counts().written > 0))
            }
            _ => Ok(false),
        }
    }

    fn bind(&self, reading: &mut Reading) -> Result<Plan> {
        let (step, context) = (self.step, self.context);
        reading
            .lookups
            .iter_mut()
            .try_for_each(|lookup| lookup.relate_to(&mut **locked(&self.database), &self.tables))?;
        reading
            .lookups
            .iter()
            .filter(|lookup| lookup.is_live)
            .try_for_each(|live| order_matters_to_lookup(step, &live.name))?;
        let plan = Plan::bind(step, reading.shape(context), None).map_err(first_fault)?;
        encodings(step, &plan, reading.shape(context), &self.tables, &mut **locked(&self.database))?;
        if self.targets.iter().any(|target| target.mode == Mode::Append) {
            let snapshot_of = step.snapshot.then_some(context.business_date);
            reading.inputs.iter_mut().for_each(|input| input.sampler.begin(&plan.written_types, snapshot_of));
        }
        Ok(plan)
    }

    fn load(&mut self, reading: &mut Reading) -> Result<Outcome> {
        let (step, context, plan) = (self.step, self.context, self.bind(reading)?);
        let Settled { load, inputs, warned } = match self.settle(&plan, reading)? {
            Ok(settled) => settled,
            Err(outcome) => return Ok(outcome),
        };
        context.observer.load_found(&load.id)?;
        if self.spreads(&load) {
            return self.hand_out(&load, reading, warned);
        }
        let context = &context.on_date(load.plan.business_date);
        let committed: Vec<Counts> = load.parts.iter().map(|part| part.checkpoint.counts).collect();
        let books =
            Books::open(context.observer, step.rejects.limit, &load.plan.inputs, reading.surround(), &committed)?;
        // Readers must see the old rows or the new, so a replacement is one transaction.
        let cadence = if self.targets.iter().any(|target| target.mode == Mode::Replace) {
            Cadence::None
        } else {
            step.checkpoint
        };
        let task = Task { inputs, ..Task::whole(step, context, reading, cadence) };
        self.pump_all(&task, &load, &books)?;

        if !self.ends_with_last_chunk(&load) {
            self.finish(&load, context)?;
        }
        Ok(Outcome::Done { counts: books.committed(), warned, output: String::new() })
    }

    /// What ends a load whose rows are all in.
    fn finish(&self, load: &Load, context: &Context) -> Result<()> {
        let pages = &mut |after| self.ledger.rejects_of_load_after(&mut **locked(&self.database), &load.id, after);
        rejects::deliver(self.step, &load.id, pages, self.load_rejects, context)?;
        self.change(load, |database| self.ledger.set_state(database, &load.id, LoadState::Finished))
    }

    /// In a transaction that fails unless all of the load is still ours.
    fn change(&self, load: &Load, work: impl Fn(&mut dyn Database) -> Result<()>) -> Result<()> {
        self.persist(|database| {
            in_transaction(database, |database| self.ledger.enter_all(database, load).and_then(|()| work(database)))
        })
    }

    /// Repeats the work on a new connection after any passing trouble.
    fn persist<T>(&self, mut work: impl FnMut(&mut dyn Database) -> Result<T>) -> Result<T> {
        let mut is_repeat = false;
        Retry::patient().until_ok(self.context, || {
            let database = &mut **locked(&self.database);
            if std::mem::replace(&mut is_repeat, true) {
                database.reconnect()?;
            }
            work(database)
        })
    }

    /// Otherwise there are other partitions to wait for, or rejects to deliver, or there is no chunk left.
    fn ends_with_last_chunk(&self, load: &Load) -> bool {
        let has_more = (0..load.plan.inputs.len()).any(|input| load.reach(input) != Reach::Done);
        load.parts.len() == 1 && self.step.rejects.write.is_none() && has_more
    }

    /// One partition's failure does not stop the others: what they commit need not be done again.
    fn pump_all(&self, whole: &Task, load: &Load, books: &Books) -> Result<()> {
        let parts = 0..load.parts.len();
        let takes_turns = load.parts.len() == 1 || locked(&self.database).dialect().facts().has_one_writer;
        let results: Vec<Result<()>> = if takes_turns {
            parts.map(|part| self.pump_one(whole, load, part, books, true)).collect()
        } else {
            std::thread::scope(|scope| {
                let threads: Vec<_> =
                    parts.map(|part| scope.spawn(move || self.pump_one(whole, load, part, books, part == 0))).collect();
                threads
                    .into_iter()
                    .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                    .collect()
            })
        };
        let faults = results.into_iter().filter_map(Result::err);
        faults.min_by_key(|fault| fault.kind == FaultKind::Stopped).map_or(Ok(()), Err)
    }

    fn pump_one(&self, whole: &Task, load: &Load, part: usize, books: &Books, on_own_connection: bool) -> Result<()> {
        let (step, context) = (self.step, whole.context);
        let (database, tables) = if on_own_connection {
            (self.database.clone(), self.tables.clone())
        } else {
            let other = Tables::open(step, self.load_rejects, self.context)?;
            (other.database, other.tables)
        };
        let shape = whole.reading.shape(context);
        let (mut encodings, statements) = encodings(
            step,
            &Plan::bind(step, shape, None).map_err(first_fault)?,
            shape,
            &tables,
            &mut **locked(&database),
        )?;
        let share = load.plan.split.share(part, load.plan.inputs.len());
        let task = Task { part, share, target_database: Some(database.clone()), ..whole.clone() };
        let hold = Hold { load: load.id.clone(), part, fence: load.parts[part].fence };
        let mut writer = TableWriter {
            database,
            ledger: &self.ledger,
            hold,
            task: &task,
            chunk_start: (0, 0),
            step,
            tables: &tables,
            statements,
            finishes: self.ends_with_last_chunk(load),
            is_apart: matches!(context.share, Share::Part(_)),
        };
        let counts = pump(&task, books, &mut writer, &mut encodings, load.parts[part].checkpoint.clone())?.counts;
        context.observer.partition_committed(part, crate::Progress { counts, fraction: Some(1.0) }, true);
        Ok(())
    }
}

fn got_there_first() -> Fault {
    Fault::new(FaultKind::Transient, "another process got to this load first")
}

/// Before a load has begun, a SQLite file that stays locked is most likely another load's, frozen or all in one chunk.
fn busy_is_blocked(fault: Fault) -> Fault {
    if fault.kind == FaultKind::Transient && fault.message.starts_with("sqlite:") {
        return Fault { kind: FaultKind::Blocked, ..fault }.hint("wait for that process to end, or stop it");
    }
    fault
}

/// A load would hold the file's lock while the run's own heartbeat waits for it.
pub(crate) fn refuse_the_store(db: &str, context: &Context) -> Result<()> {
    let file = |url: &str| url::sqlite_path(url).and_then(|path| path.canonicalize().ok());
    let target = file(&context.url(db)?);
    if target.is_some() && target == file(context.store()?.url) {
        return Err(Fault::definition("this is the store's own file").hint("use another file").under(&["db"]));
    }
    Ok(())
}

pub(crate) fn refuse_unfit(table: &Table, mode: Mode, create: bool, database: &str) -> Result<()> {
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
        return Err(Fault::definition(message)
            .hint("they inherit from it, or a foreign key cascades from it: use `mode: upsert`"));
    }
    Ok(())
}
