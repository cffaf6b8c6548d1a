//! A records step, with the store's copy of its books.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use dayend_pipeline::{Context, Corrected, Observer, Outcome, Progress, Share, Tone};
use dayend_port::Mode;
use dayend_record::{Counts, Fault, Reject, Result, locked, thousands};
use dayend_store::{Ending, LogLevel, Partition, RunFilter, StepState};

use super::Execution;
use super::pace::Speedometer;
use crate::advance::{EXIT_CLEAN, EXIT_DONE_ALREADY, EXIT_WARNING, failure};
use crate::dispatch::Finish;
use crate::original::triggered_run;

/// The target owns the counts, so the store's copy may lag this much and spare its syncs.
const COPY_EVERY: Duration = Duration::from_millis(500);
/// The rest are for `dayend rejects`.
const REJECTS_SHOWN: usize = 3;

pub(super) struct Bookkeeper<'b> {
    execution: &'b Execution<'b>,
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    /// What earlier attempts had read.
    read_before: Option<u64>,
    committed: Option<Counts>,
    copied: Option<Instant>,
    first_rejects: Vec<Reject>,
    speedometer: Speedometer,
    partitions: Vec<(Partition, Speedometer)>,
}

impl Execution<'_> {
    pub(super) fn records(&self) -> Result<Finish> {
        self.refuse_undoing_later_file()?;
        let (began, bookkeeper) = (Instant::now(), Bookkeeper::new(self));
        let corrects = self.corrected_rejects()?;
        let outcome =
            dayend_pipeline::run(self.step(), &Context { corrects: corrects.as_ref(), ..self.context(&bookkeeper) });
        let books = std::mem::take(&mut *bookkeeper.books());
        bookkeeper.show_partitions(&books);
        let (counts, warned, output) = match outcome {
            Ok(Outcome::Done { counts, warned, output }) => (counts, warned, output),
            Ok(Outcome::Duplicate(why)) => {
                let fault = Fault::failed(why).hint("nothing was loaded; add --allow-duplicate to load it again");
                return Ok(Finish::Ended(Ending { state: StepState::Duplicate, ..failure(fault, EXIT_DONE_ALREADY) }));
            }
            Ok(Outcome::Split(partitions)) => return Ok(Finish::Split(partitions)),
            Err(fault) => return Ok(Finish::Ended(Ending { counts: books.committed, ..self.ending_for(fault) })),
        };
        books.first_rejects.iter().for_each(|reject| self.say(LogLevel::Warning, &format!("rejected {reject}")));
        let read_now = counts.read - books.read_before.unwrap_or(0).min(counts.read);
        let speed = (self.share() != Share::Close).then_some((read_now, began.elapsed()));
        self.say(LogLevel::Info, &summary(counts, speed));
        let rc = if warned || counts.rejected > 0 { EXIT_WARNING } else { EXIT_CLEAN };
        let ending = Ending::of(StepState::Succeeded, Some(rc));
        Ok(Finish::Ended(Ending { counts: Some(counts), output: Some(output), ..ending }))
    }

    fn refuse_undoing_later_file(&self) -> Result<()> {
        let overwrites = self.step().write.iter().any(|write| matches!(write.mode, Some(Mode::Replace | Mode::Upsert)));
        if !overwrites || self.choices.allow_duplicate {
            return Ok(());
        }
        let store = self.engine.store;
        let Some(own) = triggered_run(store, self.run)? else { return Ok(()) };
        let Some(later) = store.overtaker(own.id, &self.run.job, &self.claim.step.name)? else { return Ok(()) };
        let message = format!("run {later} has loaded a later file of this name, whose rows this may overwrite");
        Err(Fault::blocked(message).hint(format!(
            "if this file's rows are still wanted, `dayend resume {0} --allow-duplicate`; if the later file outdates \
             them all, `dayend abandon {0}`",
            own.id
        )))
    }

    fn corrected_rejects(&self) -> Result<Option<Corrected>> {
        let (Some(run), store, step) = (self.run.corrects, self.engine.store, &self.claim.step.name) else {
            return Ok(None);
        };
        let mut carried = Vec::new();
        store.each_reject(run, step, &mut |reject| {
            carried.push(reject.carried);
            Ok(())
        })?;
        let mut left = carried.len() as u64;
        for other in store
            .runs(&RunFilter { corrects: Some(run), ..RunFilter::default() })?
            .iter()
            .filter(|other| other.id != self.run.id)
        {
            let done =
                store.steps(other.id)?.into_iter().find(|it| it.name == *step && it.state == StepState::Succeeded);
            left = left.saturating_sub(done.and_then(|step| step.counts).map_or(0, |counts| counts.written));
        }
        Ok(Some(Corrected { carried, left }))
    }
}

/// `speed` is what this attempt read, and in what time.
fn summary(counts: Counts, speed: Option<(u64, Duration)>) -> String {
    if counts.read > 0 && matches!(speed, Some((0, _))) {
        return "no record was read or written this time: the step's counts are those of an earlier attempt".to_owned();
    }
    let [read, written, filtered, rejected] =
        [counts.read, counts.written, counts.filtered, counts.rejected].map(thousands);
    let speed = speed.map(|(records, took)| {
        let seconds = took.as_secs_f64();
        format!(" in {seconds:.2} s ({} records/s)", thousands((records as f64 / seconds) as u64))
    });
    format!("{read} read, {written} written, {filtered} filtered, {rejected} rejected{}", speed.unwrap_or_default())
}

impl<'b> Bookkeeper<'b> {
    pub fn new(execution: &'b Execution<'b>) -> Bookkeeper<'b> {
        Bookkeeper { execution, books: Mutex::default() }
    }

    fn books(&self) -> MutexGuard<'_, Books> {
        locked(&self.books)
    }

    /// They are only for show. If the claim is lost, the next change that matters finds that out.
    fn show_partitions(&self, books: &Books) {
        let Execution { engine, claim, .. } = self.execution;
        if books.partitions.len() > 1 && claim.step.part == 0 {
            let partitions: Vec<Partition> = books.partitions.iter().map(|(partition, _)| *partition).collect();
            drop(engine.store.set_partitions(claim, &partitions));
        }
    }
}

impl Observer for Bookkeeper<'_> {
    fn say(&self, tone: Tone, text: &str) {
        self.execution.say(level_of(tone), text);
    }

    fn load_found(&self, id: &str) -> Result<()> {
        self.execution.engine.store.set_load(self.execution.claim, id)
    }

    fn load_met(&self, id: &str) -> Result<()> {
        self.execution.engine.store.set_met_load(self.execution.claim, id)
    }

    fn began(&self, counts: Counts, surround: (&[u8], &[u8])) -> Result<()> {
        let mut books = self.books();
        let (read_before, partitions) =
            (books.read_before.or(Some(counts.read)), std::mem::take(&mut books.partitions));
        *books = Books { read_before, committed: Some(counts), partitions, ..Books::default() };
        self.show_partitions(&books);
        self.execution.engine.store.restart_books(self.execution.claim, counts, surround)
    }

    fn progressed(&self, progress: Progress) {
        let Execution { engine, run, claim, .. } = self.execution;
        engine.reporter.progressed(&engine.library.label(run, &claim.step.label()), progress);
        let speedometer = &mut self.books().speedometer;
        // The store may be the very database in which a chunk is open, so a load tells its pace with its commits.
        let is_load = || self.execution.step().write.iter().any(|write| write.db.is_some());
        if speedometer.note(Instant::now(), progress) && !is_load() {
            // A pace is only for show. If the claim is lost, the next change that matters finds that out.
            drop(speedometer.pace().map(|pace| engine.store.set_pace(claim, pace)));
        }
    }

    fn committed(&self, counts: Counts) -> Result<()> {
        let mut books = self.books();
        books.committed = Some(counts);
        if books.copied.is_some_and(|copied| copied.elapsed() < COPY_EVERY) {
            return Ok(());
        }
        books.copied = Some(Instant::now());
        self.show_partitions(&books);
        self.execution.engine.store.set_counts(self.execution.claim, counts, books.speedometer.pace())
    }

    fn partition_committed(&self, part: usize, progress: Progress, is_done: bool) {
        let partitions = &mut self.books().partitions;
        partitions.resize_with(partitions.len().max(part + 1), Default::default);
        let (partition, speedometer) = &mut partitions[part];
        speedometer.note(Instant::now(), progress);
        *partition = Partition { counts: progress.counts, pace: speedometer.pace(), is_done };
    }

    fn rejected(&self, rejects: &[Reject]) -> Result<()> {
        let first = &mut self.books().first_rejects;
        first.extend(rejects.iter().take(REJECTS_SHOWN - first.len()).cloned());
        self.execution.engine.store.add_rejects(self.execution.claim, rejects)
    }
}

pub(super) fn level_of(tone: Tone) -> LogLevel {
    match tone {
        Tone::Note => LogLevel::Info,
        Tone::Warning => LogLevel::Warning,
        Tone::Output => LogLevel::Output,
    }
}
