//! A step that prints its records, and records nothing.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use dayend_port::{EncodedRows, Refusals};
use dayend_project::{Checkpoint as Cadence, Step};
use dayend_record::{Counts, Fault, Reject, Result};

use super::files::bind_outputs;
use super::{PendingRejects, hints};
use crate::books::Books;
use crate::commit::{Target, pump};
use crate::control::first_pass;
use crate::ledger::Checkpoint;
use crate::produce::Task;
use crate::reading::{Feed, Reading};
use crate::{Context, Outcome};

static HAS_PRINTED: AtomicBool = AtomicBool::new(false);

/// Whether a step has taken this process's standard output for its records, so that nothing else belongs there.
pub fn has_printed_records() -> bool {
    HAS_PRINTED.load(Ordering::Relaxed)
}

pub(crate) fn run(step: &Step, feed: &Feed, context: &Context) -> Result<Outcome> {
    HAS_PRINTED.store(true, Ordering::Relaxed);
    let mut reading =
        Reading::open(step, feed, &hints(step, std::iter::empty(), context), !step.needs_first_pass(), context)?;
    let output = bind_outputs(step, &reading, context)?.swap_remove(0);
    let (head, tail) = output.ends().ok_or_else(|| {
        Fault::definition("this output is made only once all rows are known, so it cannot be printed")
            .hint("write a file")
            .under(&["write"])
    })?;
    first_pass(step, &mut reading, context)?;
    let books =
        Books::open(context.observer, step.rejects.limit, &reading.notes(), reading.surround(), &[Counts::default()])?;
    let task = Task::whole(step, context, &reading, Cadence::Adaptive);
    let mut printer = Printer::default();
    let printed = printer
        .print(&head)
        .and_then(|()| pump(&task, &books, &mut printer, &mut [output.encoding()], Checkpoint::default()));
    match printed.and_then(|_| printer.print(&tail)) {
        // As with `| head`: the reader has what it wanted.
        Err(fault) if !printer.reader_has_left => Err(fault),
        _ => Ok(Outcome::done(books.committed())),
    }
}

#[derive(Default)]
struct Printer {
    pending: PendingRejects,
    reader_has_left: bool,
}

impl Printer {
    fn print(&mut self, bytes: &[u8]) -> Result<()> {
        let mut out = io::stdout().lock();
        out.write_all(bytes).and_then(|()| out.flush()).map_err(|error| {
            self.reader_has_left = error.kind() == io::ErrorKind::BrokenPipe;
            Fault::from(error).context("cannot print")
        })
    }
}

impl Target for Printer {
    fn begin(&mut self, _: &Checkpoint) -> Result<()> {
        self.pending.take();
        Ok(())
    }

    fn write(&mut self, rows: &[EncodedRows], records: usize, _: &mut Refusals) -> Result<()> {
        self.print(rows[0].bytes_of(rows[0].rows_of(0..records)))
    }

    fn keep_rejects(&mut self, before: u64, rejects: &[Reject]) -> Result<()> {
        self.pending.add(before, rejects);
        Ok(())
    }

    fn rejects_after(&mut self, after: u64) -> Result<Vec<Reject>> {
        Ok(self.pending.after(after).unwrap_or_default())
    }

    /// What is printed cannot be taken back.
    fn wants_commit(&self) -> bool {
        true
    }

    fn commit(&mut self, _: &mut Checkpoint, _: bool) -> Result<()> {
        Ok(())
    }

    fn rollback(&mut self) {}

    fn recover(&mut self) -> Result<Checkpoint> {
        Err(Fault::failed("the connection was lost, and printing cannot start again"))
    }
}
