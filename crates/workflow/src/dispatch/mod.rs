//! One pass over the runs, in one transaction: record what has ended, start what may start, advance, and hand out work.
//!
//! Any node may make a pass, and the store's lock puts them in order. All that a dispatcher remembers between passes
//! is a copy of rows, so it can die at any instant.

mod allowance;
mod answers;
mod conditions;
mod deadlock;
mod gate;
mod needs;
mod place;
mod start;
mod tend;

use std::collections::HashSet;
use std::sync::Arc;

use dayend_record::{Fault, Result};
use dayend_store::{Charge, Claim, Ending, LogLevel, NewAlert, Run, Store, Transaction, WaitKind, Waiting, Work};
use jiff::Timestamp;

use self::gate::Gate;
use self::place::Floor;
pub(crate) use self::place::is_for;
use crate::{Catalog, Library, Loaded};

/// Steps at once in a process that drives its own run. Each takes a thread, and often a process or a connection.
const MOST_AT_ONCE: usize = 64;
/// Runs in one pass, so that the store's lock is never held for long.
const MOST_STARTS: usize = 200;

/// What came of a claim.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub enum Finish {
    Ended(Ending),
    /// A `for_each` step's items; `None` if an earlier attempt listed them.
    Items(Option<Vec<String>>),
    /// A load's partitions, for workers to take one each.
    Split(usize),
}

/// A claim, with all that its execution needs.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub claim: Claim,
    pub run: Run,
    pub job: Arc<Loaded>,
}

/// What a pass leaves for its node to do.
#[derive(Debug, Default)]
pub struct Turn {
    pub assignments: Vec<Assignment>,
    /// All that is this node's now. Anything else that it is doing has been taken from it.
    pub held: Vec<Work>,
    /// Lines of the runs' logs, each with its step as a watcher knows it.
    pub said: Vec<(String, LogLevel, String)>,
    pub ended: Vec<Run>,
    /// Nothing needs a pass before then, unless the store's revision changes.
    pub next: Option<Timestamp>,
    pub revision: i64,
    /// The others have taken this node for lost.
    pub is_expelled: bool,
}

pub struct Dispatcher<'d> {
    store: &'d Store,
    library: &'d Library,
    /// Its id among the store's nodes. `None` for a process that drives its own runs.
    node: Option<String>,
    memory: Memory,
}

#[derive(Default)]
struct Memory {
    gate: Gate,
    /// Runs that have had a moment with nothing held, and runs whose hold has been announced.
    were_free: HashSet<i64>,
    said_held: HashSet<i64>,
}

struct Pass<'p, 's> {
    store: &'p mut Transaction<'s>,
    library: &'p Library,
    /// `None` in a process that drives its own runs.
    catalog: Option<&'p Catalog>,
    node: Option<&'p str>,
    now: Timestamp,
    turn: Turn,
}

impl<'d> Dispatcher<'d> {
    pub fn new(store: &'d Store, library: &'d Library, node: Option<String>) -> Dispatcher<'d> {
        Dispatcher { store, library, node, memory: Memory::default() }
    }

    /// `in_hand` are the claims that the node is still executing.
    pub fn pass(&mut self, finished: &[(Claim, Finish)], in_hand: &[Claim]) -> Result<Turn> {
        let catalog = self.node.as_ref().map(|_| self.library.current(self.store)).transpose()?;
        let (mut is_repeat, is_shared) = (false, self.store.is_shared());
        let passed = self.store.transact(|store| {
            if std::mem::replace(&mut is_repeat, true) {
                self.memory.gate = Gate::default();
            }
            let (now, node, catalog) = (store.now(), self.node.as_deref(), catalog.as_deref());
            let mut pass = Pass { store, library: self.library, catalog, node, now, turn: Turn::default() };
            pass.record(finished)?;
            let floor = pass.floor(is_shared)?;
            pass.move_on(&mut self.memory, &floor, in_hand)?;
            Ok(Turn { revision: pass.store.revision(), ..pass.turn })
        });
        passed.inspect_err(|_| self.memory.gate = Gate::default())
    }
}

impl Pass<'_, '_> {
    fn charge(&self) -> Charge {
        if self.node.is_some() { Charge::Served } else { Charge::ThisProcess }
    }

    fn record(&mut self, finished: &[(Claim, Finish)]) -> Result<()> {
        finished.iter().try_for_each(|(claim, finish)| match finish {
            Finish::Ended(ending) => self.store.finish(claim, ending),
            Finish::Items(items) => self.store.expand(claim, items.as_deref()),
            Finish::Split(partitions) => self.store.split(claim, *partitions),
        })
    }

    fn move_on(&mut self, memory: &mut Memory, floor: &Floor, in_hand: &[Claim]) -> Result<()> {
        let mut starts = 0;
        let work = loop {
            for run in self.store.due_runs(self.charge())? {
                self.tend(run, memory)?;
            }
            let work = self.store.work(self.charge())?;
            if self.hand_back_unbegun(&work, in_hand)? {
                continue;
            }
            if starts >= MOST_STARTS {
                self.look_by(Some(self.now));
                break work;
            }
            let room = floor.room(&work).min(MOST_STARTS);
            match if floor.starts_runs() { memory.gate.admit(self, room)? } else { 0 } {
                0 => break work,
                started => starts += started,
            }
        };
        self.place(work, floor, in_hand)?;
        let next = self.store.next_look(self.charge())?;
        self.look_by(next);
        Ok(())
    }

    fn look_by(&mut self, time: Option<Timestamp>) {
        self.turn.next = self.turn.next.into_iter().chain(time).min();
    }

    /// The inner fault says that the definition is of no use; the outer, that the store is not.
    fn job_of(&mut self, run: &Run) -> Result<Result<Arc<Loaded>>> {
        let Some(catalog) = self.catalog else {
            return Ok(self.library.own(run).map(|own| own.job).ok_or_else(|| Fault::failed("its driver has gone")));
        };
        self.stored_job(catalog, &run.snapshot)
    }

    fn stored_job(&mut self, catalog: &Catalog, digest: &str) -> Result<Result<Arc<Loaded>>> {
        let mut of_store = None;
        let read = |digest: &str| self.store.snapshot(digest).inspect_err(|fault| of_store = Some(fault.clone()));
        let job = self.library.job(catalog, digest, read);
        of_store.map_or(Ok(job), Err)
    }

    /// With the parameters that the store could not keep.
    fn whole(&self, mut run: Run) -> Run {
        run.params = self.library.own(&run).and_then(|own| own.params).unwrap_or(run.params);
        run
    }

    /// Why the run does not start, or does not go on.
    fn note(&mut self, run: &Run, waiting: Option<&Waiting>) -> Result<()> {
        if run.waiting.as_ref() == waiting {
            return Ok(());
        }
        if let Some(waiting) = waiting {
            self.say(run, "", LogLevel::Info, &format!("waiting: {}", waiting.message))?;
            if waiting.kind == WaitKind::Calendar {
                self.store.raise(&alert_about(run, "calendar", "waits for its calendar", waiting.message.clone()))?;
            }
        }
        self.store.set_waiting(run.id, waiting)
    }

    fn say(&mut self, run: &Run, step: &str, level: LogLevel, text: &str) -> Result<()> {
        self.turn.said.push((self.library.label(run, step), level, text.to_owned()));
        self.store.log(run.id, step, level, text)
    }
}

/// `news` completes "run 7 of night for 2027-03-01 ...".
fn alert_about(run: &Run, kind: &'static str, news: &str, detail: String) -> NewAlert {
    let summary = format!("run {} of {} for {} {news}", run.id, run.job, run.business_date);
    let (job, business_date) = (Some(run.job.clone()), Some(run.business_date));
    NewAlert { kind, job, run: Some(run.id), business_date, summary, detail }
}
