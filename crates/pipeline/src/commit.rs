//! The writing side: pieces go to the target, and a chunk of them commits with its checkpoint.

use std::sync::mpsc::sync_channel;
use std::time::{Duration, Instant};

use dayend_port::Refusals;
use dayend_project::{Checkpoint as Cadence, RejectLimit};
use dayend_record::{Counts, Fault, FaultKind, Reject, Result};

use crate::Progress;
use crate::ledger::Checkpoint;
use crate::piece::Piece;
use crate::produce::{Encoding, Task};
use crate::retry::Retry;
use crate::target::Target;

/// The adaptive cadence starts short, so that progress shows and an early failure loses little.
const SHORTEST_CHUNK: Duration = Duration::from_millis(100);
/// It grows until commits take a fiftieth of the time, but never holds its locks for longer than this.
const LONGEST_CHUNK: Duration = Duration::from_secs(2);

/// Takes the task from `from` to its end, through any passing trouble, and gives the last checkpoint.
pub(crate) fn pump(
    task: &Task,
    target: &mut dyn Target,
    encodings: &mut [Encoding],
    from: Checkpoint,
) -> Result<Checkpoint> {
    let mut committer = Committer {
        task,
        target,
        reached: from.clone(),
        committed: from,
        chunk_began: None,
        chunk_time: SHORTEST_CHUNK,
        rejects_reported: 0,
    };
    let mut retry = Retry::patient();
    loop {
        let read_before = committer.committed.counts.read;
        let Err(fault) = committer.run(encodings) else { return Ok(committer.committed) };
        committer.target.rollback();
        retry.wait_after(fault, task.context)?;
        committer.committed = retry.until_ok(task.context, || committer.target.recover())?;
        if committer.committed.counts.read > read_before {
            retry.reset();
        }
    }
}

struct Committer<'c> {
    task: &'c Task<'c>,
    target: &'c mut dyn Target,
    committed: Checkpoint,
    /// Where the open chunk has come to.
    reached: Checkpoint,
    /// `None` between chunks.
    chunk_began: Option<Instant>,
    chunk_time: Duration,
    rejects_reported: u64,
}

impl Committer<'_> {
    fn run(&mut self, encodings: &mut [Encoding]) -> Result<()> {
        let (task, from) = (self.task, self.committed.clone());
        (self.reached, self.chunk_began, self.rejects_reported) = (from.clone(), None, 0);
        let (head, tail) = task.reading.surround();
        task.context.observer.began(from.counts, (&head, &tail))?;
        self.report_rejects()?;
        if task.is_done(&from.mark) {
            return Ok(());
        }
        std::thread::scope(|scope| {
            let ((full_sender, full), (empty_sender, empty)) = (sync_channel(1), sync_channel(3));
            let producer = scope.spawn(move || {
                task.produce(encodings, &from.mark, from.counts.read, &mut |piece| {
                    full_sender.send(piece).map_err(|_| Fault::stopped())?;
                    Ok(empty.try_recv().unwrap_or_default())
                })
            });
            let taken = full
                .into_iter()
                .try_for_each(|mut piece| self.take(&mut piece).map(|()| drop(empty_sender.try_send(piece))));
            let produced = producer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            // The decoding thread may be the first to hear of a stop.
            if taken.is_ok() && produced.as_ref().is_err_and(|fault| fault.kind == FaultKind::Stopped) {
                self.stop_here()?;
            }
            taken.and(produced)
        })
    }

    fn take(&mut self, piece: &mut Piece) -> Result<()> {
        if self.chunk_began.is_none() {
            self.target.begin(&self.committed)?;
            self.chunk_began = Some(Instant::now());
        }
        let rejected_before = self.reached.counts.rejected;
        let bearable = self.task.reject_limit.saturating_sub(rejected_before);
        // Nothing from the record that breaks the limit onward is ever written.
        let breaking = usize::try_from(bearable).ok().and_then(|bearable| piece.rejects.get(bearable));
        let mut refusals = Refusals { records: Vec::new(), bearable };
        self.target.write(&piece.rows, breaking.map_or(piece.len(), |(record, _)| *record), &mut refusals)?;

        let refused = refusals.records.len() as u64;
        let mut problems = std::mem::take(&mut piece.rejects);
        problems.append(&mut refusals.records);
        problems.sort_by_key(|(record, _)| *record);
        let bounded = problems.into_iter().take(bearable.saturating_add(1) as usize);
        let rejects: Vec<Reject> =
            bounded.map(|(record, problem)| piece.reject(record, problem, self.task.reading)).collect();
        self.target.keep_rejects(rejected_before, &rejects)?;
        let rejected = rejects.len() as u64;
        self.reached.counts +=
            Counts { read: piece.len() as u64, written: piece.written - refused, filtered: piece.filtered, rejected };
        if let Some(culprit) = rejects.last().filter(|_| rejected > bearable) {
            self.report_rejects()?;
            return Err(self.over_the_limit(culprit));
        }
        self.reached.mark = std::mem::take(&mut piece.end);
        self.task.context.observer.progressed(Progress { counts: self.reached.counts, fraction: piece.fraction });

        if piece.is_last || self.is_due() {
            self.commit()?;
        }
        if !piece.is_last && self.task.context.stop.is_requested() {
            self.stop_here()?;
            return Err(Fault::stopped());
        }
        Ok(())
    }

    fn is_due(&self) -> bool {
        let age = self.chunk_began.map_or(Duration::ZERO, |began| began.elapsed());
        self.target.wants_commit()
            || match self.task.cadence {
                Cadence::None => false,
                Cadence::Records(every) => self.reached.counts.read / every > self.committed.counts.read / every,
                Cadence::Every(time) => age >= time,
                Cadence::Adaptive => age >= self.chunk_time,
            }
    }

    fn stop_here(&mut self) -> Result<()> {
        if self.chunk_began.is_some() && self.task.cadence != Cadence::None { self.commit() } else { Ok(()) }
    }

    fn commit(&mut self) -> Result<()> {
        let counts = self.reached.counts;
        if !counts.balance() {
            return Err(Fault::failed(format!("the books do not balance, so nothing more is committed: {counts:?}")));
        }
        let began = Instant::now();
        let is_last = self.task.is_done(&self.reached.mark);
        self.target.commit(&mut self.reached, is_last)?;
        self.chunk_time = (began.elapsed() * 50).clamp(SHORTEST_CHUNK, LONGEST_CHUNK).min(self.chunk_time * 2);
        (self.committed, self.chunk_began) = (self.reached.clone(), None);
        self.report_rejects()?;
        self.task.context.observer.committed(counts)
    }

    /// They are read back from the target, so that the store's copy is the same after a takeover as without one.
    fn report_rejects(&mut self) -> Result<()> {
        while self.rejects_reported < self.reached.counts.rejected {
            let rejects = self.target.rejects_after(self.rejects_reported)?;
            if rejects.is_empty() {
                break;
            }
            self.rejects_reported += rejects.len() as u64;
            self.task.context.observer.rejected(&rejects)?;
        }
        Ok(())
    }

    fn over_the_limit(&self, culprit: &Reject) -> Fault {
        let limit = match self.task.step.rejects.limit {
            RejectLimit::Count(count) => count.to_string(),
            RejectLimit::Percent(percent) => format!("{percent}% ({} records)", self.task.reject_limit),
        };
        Fault::failed(format!(
            "{culprit}\n  This is reject {}, and the limit is {limit}.",
            self.reached.counts.rejected
        ))
        .hint("fix that record, or raise `rejects.limit` to set bad records aside")
    }
}
