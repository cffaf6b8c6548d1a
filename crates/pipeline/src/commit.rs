//! The writing side: pieces go to the target, and a chunk of them commits with its checkpoint.

use std::sync::atomic::AtomicUsize;
use std::sync::mpsc::{channel, sync_channel};
use std::time::{Duration, Instant};

use dayend_port::{EncodedRows, Refusals};
use dayend_project::Checkpoint as Cadence;
use dayend_record::{Counts, Fault, FaultKind, Reject, Result};

use crate::books::Books;
use crate::ledger::Checkpoint;
use crate::pace::Pace;
use crate::piece::Piece;
use crate::produce::{Encoding, Task};
use crate::retry::Retry;

/// The adaptive cadence starts short, so that progress shows and an early failure loses little.
const SHORTEST_CHUNK: Duration = Duration::from_millis(100);
/// It grows until commits take a fiftieth of the time, but never holds its locks for longer than this.
const LONGEST_CHUNK: Duration = Duration::from_secs(2);

/// Takes rows, rejects and the checkpoint that covers them, and keeps all of a chunk or none.
pub(crate) trait Target {
    fn begin(&mut self, from: &Checkpoint) -> Result<()>;

    /// Writes the rows of the first `records` records.
    fn write(&mut self, rows: &[EncodedRows], records: usize, refusals: &mut Refusals) -> Result<()>;

    /// `before` is the number that it has already.
    fn keep_rejects(&mut self, before: u64, rejects: &[Reject]) -> Result<()>;

    /// Some of those after the first `after`, committed or in the open chunk.
    fn rejects_after(&mut self, after: u64) -> Result<Vec<Reject>>;

    /// The rejects that other processes have committed to the load. They commit no more until this chunk ends.
    fn rejected_elsewhere(&mut self) -> Result<u64> {
        Ok(0)
    }

    /// How many full pieces may wait for it. One that is slower than the reading gains nothing by any.
    fn pieces_waiting(&self) -> usize {
        0
    }

    /// Whether it needs a checkpoint now, whatever the cadence.
    fn wants_commit(&self) -> bool {
        false
    }

    fn commit(&mut self, to: &mut Checkpoint, is_last: bool) -> Result<()>;

    fn rollback(&mut self);

    /// After a passing fault, finds out where the load really stands. The last commit may or may not have happened.
    fn recover(&mut self) -> Result<Checkpoint>;
}

/// Takes the task from `from` to its end, through any passing trouble, and gives the last checkpoint.
pub(crate) fn pump(
    task: &Task,
    books: &Books,
    target: &mut dyn Target,
    encodings: &mut [Encoding],
    from: Checkpoint,
) -> Result<Checkpoint> {
    let piece_records = AtomicUsize::new(task.piece_records());
    let mut committer = Committer {
        task,
        books,
        target,
        pace: Pace::new(task.step, &task.context.rate, books.part_count(), &piece_records),
        reached: from.clone(),
        committed: from,
        chunk_began: None,
        chunk_time: SHORTEST_CHUNK,
        rejects_reported: 0,
    };
    let mut retry = Retry::patient();
    loop {
        let read_before = committer.committed.counts.read;
        let Err(fault) = committer.run(encodings, &piece_records) else { return Ok(committer.committed) };
        committer.target.rollback();
        books.settle(task.part, committer.committed.counts)?;
        retry.wait_after(fault, task.context)?;
        committer.committed = retry.until_ok(task.context, || committer.target.recover())?;
        books.settle(task.part, committer.committed.counts)?;
        if committer.committed.counts.rejected < committer.rejects_reported {
            committer.rejects_reported = 0;
            books.begin_again()?;
        }
        if committer.committed.counts.read > read_before {
            retry.reset();
        }
    }
}

struct Committer<'c> {
    task: &'c Task<'c>,
    books: &'c Books<'c>,
    target: &'c mut dyn Target,
    pace: Pace<'c>,
    committed: Checkpoint,
    /// Where the open chunk has come to.
    reached: Checkpoint,
    /// `None` between chunks.
    chunk_began: Option<Instant>,
    chunk_time: Duration,
    rejects_reported: u64,
}

impl Committer<'_> {
    fn run(&mut self, encodings: &mut [Encoding], piece_records: &AtomicUsize) -> Result<()> {
        let (task, from) = (self.task, self.committed.clone());
        (self.reached, self.chunk_began) = (from.clone(), None);
        self.report_rejects()?;
        if task.share.is_done(&from.mark) {
            return Ok(());
        }
        if task.is_serial() {
            return task
                .produce(encodings, &from, piece_records, &mut |mut piece| self.take(&mut piece).map(|()| piece));
        }
        std::thread::scope(|scope| {
            // Besides those that wait, one piece is being filled and one is being written.
            let ((full_sender, full), (empty_sender, empty)) = (sync_channel(self.target.pieces_waiting()), channel());
            let producer = scope.spawn(move || {
                task.produce(encodings, &from, piece_records, &mut |piece| {
                    full_sender.send(piece).map_err(|_| Fault::stopped())?;
                    Ok(empty.try_recv().unwrap_or_default())
                })
            });
            let taken = full
                .into_iter()
                .try_for_each(|mut piece| self.take(&mut piece).map(|()| drop(empty_sender.send(piece))));
            let produced = producer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            // The decoding thread may be the first to hear of a stop.
            if taken.is_ok() && produced.as_ref().is_err_and(|fault| fault.kind == FaultKind::Stopped) {
                self.stop_here()?;
            }
            taken.and(produced)
        })
    }

    fn take(&mut self, piece: &mut Piece) -> Result<()> {
        let began = Instant::now();
        if self.chunk_began.is_none() {
            self.target.begin(&self.committed)?;
            self.chunk_began = Some(began);
        }
        self.write(piece)?;
        self.reached.mark = std::mem::take(&mut piece.end);
        self.books.reach(self.task.part, self.reached.counts, piece.fraction);
        let is_last = self.task.share.is_done(&self.reached.mark);
        self.pace.follow_rate();
        if is_last || self.is_due() {
            self.commit()?;
        }
        let rest = if is_last && !self.pace.has_rate() {
            Duration::ZERO
        } else {
            self.pace.rest_after(piece.len(), began.elapsed())
        };
        if self.pace.sleep(rest, &self.task.context.stop).is_err() && !is_last {
            self.stop_here()?;
            return Err(Fault::stopped());
        }
        Ok(())
    }

    fn write(&mut self, piece: &mut Piece) -> Result<()> {
        let bearable = self.books.bearable();
        // Nothing from the record that breaks the limit onward is ever written.
        let breaking = usize::try_from(bearable).ok().and_then(|bearable| piece.rejects.get(bearable));
        let mut refusals = Refusals { records: Vec::new(), bearable };
        self.target.write(&piece.rows, breaking.map_or(piece.len(), |(record, _)| *record), &mut refusals)?;

        let refused = refusals.records.len() as u64;
        let mut problems = std::mem::take(&mut piece.rejects);
        problems.append(&mut refusals.records);
        problems.sort_by_key(|(record, _)| *record);
        let admitted = self.books.admit(self.task.part, bearable.min(problems.len() as u64)) as usize;
        let bounded = problems.into_iter().take(admitted + 1);
        let (file, schema) = (self.task.name_of(piece.input), &self.task.reading.schema);
        let rejects: Vec<Reject> =
            bounded.map(|(record, problem)| piece.reject(record, problem, file, schema)).collect();
        self.target.keep_rejects(self.reached.counts.rejected, &rejects)?;
        let (read, rejected) = (piece.len() as u64, rejects.len() as u64);
        self.reached.counts += Counts { read, written: piece.written - refused, filtered: piece.filtered, rejected };
        match rejects.get(admitted) {
            Some(culprit) => self.report_rejects().and(Err(self.books.over_the_limit(culprit))),
            None => Ok(()),
        }
    }

    fn is_due(&self) -> bool {
        let age = self.chunk_began.map_or(Duration::ZERO, |began| began.elapsed());
        self.target.wants_commit()
            || match self.task.cadence {
                Cadence::None => false,
                _ if self.task.step.pace => true,
                Cadence::Records(every) => self.reached.counts.read / every > self.committed.counts.read / every,
                Cadence::Every(time) => age >= time,
                Cadence::Adaptive => age >= self.chunk_time || self.pace.rests(),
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
        self.keep_to_shared_limit()?;
        let (began, is_last) = (Instant::now(), self.task.share.is_done(&self.reached.mark));
        if self.task.is_serial() {
            self.task.seal(&mut self.reached.mark)?;
        }
        self.target.commit(&mut self.reached, is_last)?;
        self.chunk_time = (began.elapsed() * 50).clamp(SHORTEST_CHUNK, LONGEST_CHUNK).min(self.chunk_time * 2);
        (self.committed, self.chunk_began) = (self.reached.clone(), None);
        self.report_rejects()?;
        self.books.settle(self.task.part, counts)
    }

    /// Partitions in other processes may have used up the limit since this one began.
    fn keep_to_shared_limit(&mut self) -> Result<()> {
        let (before, now) = (self.committed.counts.rejected, self.reached.counts.rejected);
        if now == before {
            return Ok(());
        }
        let room = self.books.limit().saturating_sub(self.target.rejected_elsewhere()?).max(before);
        if now <= room {
            return Ok(());
        }
        let culprit = self.target.rejects_after(room)?.into_iter().next();
        self.report_rejects()?;
        Err(culprit.map_or_else(|| Fault::failed("there are too many rejects"), |it| self.books.over_the_limit(&it)))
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
}
