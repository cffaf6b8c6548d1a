//! The loop round a dispatcher: make a pass, execute each claim on a thread of its own, and wait for news.

mod hands;
mod own;
mod serve;
mod verdict;

use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::Scope;
use std::time::{Duration, Instant};

use dayend_record::{Fault, Result};
use dayend_store::{Claim, Ending, StepState};
use jiff::Timestamp;

use self::hands::Hands;
pub use self::serve::{Health, Membership};
use crate::Engine;
use crate::advance::{EXIT_FAILED, failure};
use crate::dispatch::{Assignment, Dispatcher, Finish, Turn};
use crate::execute::Execution;

/// How soon a command's output reaches the store.
const LOG_FLUSH: Duration = Duration::from_millis(200);

struct Worker<'w> {
    engine: &'w Engine<'w>,
    hands: &'w Hands,
    dispatcher: Dispatcher<'w>,
    endings: Sender<(Assignment, Finish)>,
    ended: Receiver<(Assignment, Finish)>,
    /// Until the store has them.
    finished: Vec<(Claim, Finish)>,
    /// What the last pass was up to, and when the next is due even if that does not change.
    seen: Option<(i64, Option<Timestamp>)>,
    flushed: Instant,
}

impl<'w> Worker<'w> {
    fn new(engine: &'w Engine<'w>, hands: &'w Hands, node: Option<String>) -> Worker<'w> {
        engine.store.wake_on_news();
        let ((endings, ended), dispatcher) = (channel(), Dispatcher::new(engine.store, engine.library, node));
        Worker { engine, hands, dispatcher, endings, ended, finished: Vec::new(), seen: None, flushed: Instant::now() }
    }

    /// Makes a pass if there is any reason to. Otherwise waits, for `poll` at most.
    fn turn(&mut self, threads: &'w Scope<'w, '_>, poll: Duration) -> Result<Option<Turn>> {
        for (assignment, finish) in self.ended.try_iter() {
            let finish = self.engine.verdict(&assignment, self.hands.take(&assignment.claim), finish);
            self.finished.push((assignment.claim, finish));
        }
        if let Some(wait) = self.time_to_rest()? {
            if self.flushed.elapsed() >= LOG_FLUSH {
                self.flushed = Instant::now();
                self.engine.store.flush_log()?;
            }
            std::thread::park_timeout(wait.min(if self.hands.is_empty() { poll } else { poll.min(LOG_FLUSH) }));
            return Ok(None);
        }
        self.seen = None;
        let mut turn = self.dispatcher.pass(&self.finished, &self.hands.claims())?;
        self.finished.clear();
        self.seen = Some((turn.revision, turn.next));
        turn.said.iter().for_each(|(step, level, text)| self.engine.reporter.line(step, *level, text));
        let assignments = std::mem::take(&mut turn.assignments);
        assignments.iter().for_each(|assignment| self.hands.add(assignment));
        self.hands.obey(&turn.held);
        assignments.into_iter().for_each(|assignment| self.start(assignment, threads));
        for run in &turn.ended {
            self.engine.library.release(&run.request);
            let _ = std::fs::remove_dir(self.engine.work_folder.join(&run.uuid));
        }
        Ok(Some(turn))
    }

    /// `None` if a pass is due.
    fn time_to_rest(&self) -> Result<Option<Duration>> {
        let Some((revision, next)) = self.seen.filter(|_| self.finished.is_empty()) else { return Ok(None) };
        let tide = self.engine.store.tide()?;
        let left = next.map_or(Ok(Duration::MAX), |next| Duration::try_from(next.duration_since(tide.now)));
        Ok(left.ok().filter(|left| !left.is_zero() && tide.revision == revision))
    }

    fn start(&mut self, assignment: Assignment, threads: &'w Scope<'w, '_>) {
        let (engine, endings, waiter) = (self.engine, self.endings.clone(), std::thread::current());
        let (controls, hands, claim) =
            (self.hands.controls_of(&assignment.claim), self.hands, assignment.claim.clone());
        let execute = move || {
            // A node that was frozen since it claimed this may have lost it long ago.
            let finish = if hands.has_lease() {
                let execute = || Execution::run(engine, &assignment, controls);
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(execute)).unwrap_or_else(|_| {
                    let bug = Fault::failed("Dayend has a bug: see the panic above");
                    Finish::Ended(failure(bug.hint("nothing was lost or doubled; please report it"), EXIT_FAILED))
                })
            } else {
                Finish::Ended(Ending::of(StepState::Ready, None))
            };
            let _ = endings.send((assignment, finish));
            waiter.unpark();
        };
        if let Err(error) = std::thread::Builder::new().spawn_scoped(threads, execute) {
            self.hands.take(&claim);
            let fault = Fault::from(error).context("cannot start a thread");
            self.finished.push((claim, Finish::Ended(failure(fault, EXIT_FAILED))));
        }
    }
}
