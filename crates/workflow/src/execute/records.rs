//! A records step, with the store's copy of its books.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use dayend_pipeline::{Choices, Context, Corrected, Observer, Outcome, Progress, Tone};
use dayend_port::{Connect, Stop};
use dayend_project::Definition;
use dayend_record::{Counts, Fault, Reject, Result, thousands};
use dayend_store::{Ending, LogLevel, Params, RunFilter, StepState};

use super::Execution;
use crate::Reporter;
use crate::advance::{EXIT_CLEAN, EXIT_DONE_ALREADY, EXIT_WARNING, failure};
use crate::scope::JobScope;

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
}

impl Execution<'_> {
    pub(super) fn records(&self) -> Result<Ending> {
        let (began, bookkeeper) = (Instant::now(), Bookkeeper::new(self));
        let corrects = self.corrected_rejects()?;
        let outcome =
            dayend_pipeline::run(self.step(), &Context { corrects: corrects.as_ref(), ..self.context(&bookkeeper) });
        let books = std::mem::take(&mut *bookkeeper.books());
        let (counts, warned, output) = match outcome {
            Ok(Outcome::Done { counts, warned, output }) => (counts, warned, output),
            Ok(Outcome::Duplicate(why)) => {
                let fault = Fault::failed(why).hint("nothing was loaded; add --allow-duplicate to load it again");
                return Ok(Ending { state: StepState::Duplicate, ..failure(fault, EXIT_DONE_ALREADY) });
            }
            Err(fault) => return Ok(Ending { counts: books.committed, ..self.ending_for(fault) }),
        };
        books.first_rejects.iter().for_each(|reject| self.say(LogLevel::Warning, &format!("rejected {reject}")));
        self.say(
            LogLevel::Info,
            &summary(counts, counts.read - books.read_before.unwrap_or(0).min(counts.read), began.elapsed()),
        );
        let rc = if warned || counts.rejected > 0 { EXIT_WARNING } else { EXIT_CLEAN };
        Ok(Ending { counts: Some(counts), output: Some(output), ..Ending::of(StepState::Succeeded, Some(rc)) })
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

fn summary(counts: Counts, read_now: u64, took: Duration) -> String {
    let [read, written, filtered, rejected] =
        [counts.read, counts.written, counts.filtered, counts.rejected].map(thousands);
    let rate = thousands((read_now as f64 / took.as_secs_f64()) as u64);
    format!(
        "{read} read, {written} written, {filtered} filtered, {rejected} rejected in {:.2} s ({rate} records/s)",
        took.as_secs_f64()
    )
}

impl<'b> Bookkeeper<'b> {
    pub fn new(execution: &'b Execution<'b>) -> Bookkeeper<'b> {
        Bookkeeper { execution, books: Mutex::default() }
    }

    fn books(&self) -> std::sync::MutexGuard<'_, Books> {
        self.books.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Observer for Bookkeeper<'_> {
    fn say(&self, tone: Tone, text: &str) {
        self.execution.say(level_of(tone), text);
    }

    fn load_found(&self, id: &str) -> Result<()> {
        self.execution.engine.store.set_load(self.execution.claim, id)
    }

    fn began(&self, counts: Counts, surround: (&[u8], &[u8])) -> Result<()> {
        let mut books = self.books();
        *books =
            Books { read_before: books.read_before.or(Some(counts.read)), committed: Some(counts), ..Books::default() };
        self.execution.engine.store.restart_books(self.execution.claim, counts, surround)
    }

    fn progressed(&self, progress: Progress) {
        self.execution.engine.reporter.progressed(&self.execution.claim.step.label(), progress);
    }

    fn committed(&self, counts: Counts) -> Result<()> {
        let mut books = self.books();
        books.committed = Some(counts);
        if books.copied.is_some_and(|copied| copied.elapsed() < COPY_EVERY) {
            return Ok(());
        }
        books.copied = Some(Instant::now());
        self.execution.engine.store.set_counts(self.execution.claim, counts)
    }

    fn rejected(&self, rejects: &[Reject]) -> Result<()> {
        let first = &mut self.books().first_rejects;
        first.extend(rejects.iter().take(REJECTS_SHOWN - first.len()).cloned());
        self.execution.engine.store.add_rejects(self.execution.claim, rejects)
    }
}

fn level_of(tone: Tone) -> LogLevel {
    match tone {
        Tone::Note => LogLevel::Info,
        Tone::Warning => LogLevel::Warning,
        Tone::Output => LogLevel::Output,
    }
}

/// Runs a job's one step, which prints, with no store. Gives the exit code.
pub fn print(
    definition: &Definition,
    params: &Params,
    connect: &Connect,
    reporter: &dyn Reporter,
    stop: &Stop,
) -> Result<i64> {
    let business_date = definition.settings.business_date(jiff::Timestamp::now())?;
    let context = Context {
        definition,
        step_name: definition.job.name_of(0),
        variables: JobScope::new(definition, Some((params, business_date)))?.for_step(0, None),
        business_date,
        choices: Choices::default(),
        corrects: None,
        connect,
        store: None,
        earlier_load: None,
        load_before_rerun: None,
        label: String::new(),
        token: format!("print/{}", std::process::id()),
        env: Vec::new(),
        stop: stop.clone(),
        observer: &Unrecorded(reporter),
    };
    Ok(match dayend_pipeline::run(&definition.job.steps[0], &context)? {
        Outcome::Done { counts, .. } if counts.rejected > 0 => EXIT_WARNING,
        _ => EXIT_CLEAN,
    })
}

struct Unrecorded<'u>(&'u dyn Reporter);

impl Observer for Unrecorded<'_> {
    fn say(&self, tone: Tone, text: &str) {
        self.0.line("", level_of(tone), text);
    }

    fn rejected(&self, rejects: &[Reject]) -> Result<()> {
        rejects.iter().for_each(|reject| self.say(Tone::Warning, &format!("rejected {reject}")));
        Ok(())
    }
}
