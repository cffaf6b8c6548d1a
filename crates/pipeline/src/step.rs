use dayend_port::Mode;
use dayend_project::Step;
use dayend_record::{Fault, Result};

use crate::input::Copies;
use crate::overwrites::refuse_overwrites;
use crate::reading::Feed;
use crate::target::{files, print, tables};
use crate::{Context, Outcome, Share};

/// Runs a records step that [`check`](crate::check) has passed, or goes on with it.
pub fn run(step: &Step, context: &Context) -> Result<Outcome> {
    let read = step.read.as_ref().ok_or_else(|| Fault::definition("`read` is missing"))?;
    // An earlier attempt's program may have outlived the Dayend that started it.
    if step.program.is_some() && context.earlier_load.is_some() {
        dayend_command::end_tree(&context.token_of(context.share))?;
    }
    let writes_tables = step.sort.is_none() && step.write.iter().all(|write| write.file.is_none());
    if matches!(context.share, Share::Part(_) | Share::Close) && !writes_tables {
        return Err(Fault::failed("only a load into tables is spread over workers"));
    }
    context.store.iter().for_each(|store| Copies::sweep(&store.work_folder));
    let adding;
    let step = if context.corrects.is_some() {
        adding = adding_to_what_is_there(step);
        &adding
    } else {
        step
    };
    refuse_overwrites(step, context)?;
    let outcome = match &step.sort {
        Some(options) => crate::sort::run(step, options, run_load, context)?,
        None => run_load(step, &Feed::Defined(read), context)?,
    };
    remove_work(context);
    Ok(outcome)
}

/// Corrections join the rows that their run wrote, and must not replace them, nor its file of rejects.
fn adding_to_what_is_there(step: &Step) -> Step {
    let mut step = step.clone();
    step.rejects.write.take_if(|write| write.file.is_some());
    let writes = step.write.iter_mut().chain(step.rejects.write.as_deref_mut());
    writes.for_each(|write| _ = write.mode.take_if(|mode| *mode == Mode::Replace));
    step
}

fn run_load(step: &Step, feed: &Feed, context: &Context) -> Result<Outcome> {
    match step.write.first() {
        None => Err(Fault::definition("`write` is missing")),
        Some(write) if write.is_standard_output() => print::run(step, feed, context),
        Some(write) if write.file.is_some() => files::run(step, feed, run_load, context),
        Some(_) => tables::run(step, feed, run_load, context),
    }
}

/// Gives up a load, and says how many of the step's records it leaves written in tables.
pub fn abandon(step: &Step, load: &str, context: &Context) -> Result<u64> {
    match step.write.first() {
        None => Ok(0),
        Some(write) if write.file.is_some() => files::abandon(load, context).map(|()| 0),
        Some(_) => Ok(tables::abandon(step, load, context)?.written),
    }
}

/// What the step keeps between attempts.
pub fn remove_work(context: &Context) {
    if let Some(store) = &context.store {
        let _ = std::fs::remove_dir_all(&store.work_folder);
    }
}
