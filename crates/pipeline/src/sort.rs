//! A `sort` step. It keeps no checkpoint: an interrupted sort starts again, and its output appears whole or not at all.

use std::path::Path;

use dayend_port::{Hints, Layout};
use dayend_project::{Packing, Step, format_of};
use dayend_record::{Counts, Fault, Reject, Result};
use dayend_rules::Expression;

use crate::aside::{Attempt, put_in_place};
use crate::books::Books;
use crate::control::first_pass;
use crate::input::InputSet;
use crate::plan::Shape;
use crate::reading::Reading;
use crate::rejects::{self, RunLoad};
use crate::target::files::replaced::keep_replaced;
use crate::{Context, Outcome};

pub(crate) fn run(
    step: &Step,
    options: &dayend_sort::Options,
    load_rejects: RunLoad,
    context: &Context,
) -> Result<Outcome> {
    let needed: Vec<String> = options.needed(step.filter.as_deref());
    let hints = Hints {
        names: needed.clone(),
        needed: Some(needed),
        zone: context.zone().map(str::to_owned),
        ..Hints::default()
    };
    let mut reading = InputSet::of_unlike_files(
        step.read.as_ref().ok_or_else(|| Fault::definition("`read` is missing"))?,
        &hints,
        context,
    )
    .map(Reading::from)
    .map_err(|fault| fault.under(&["read"]))?;
    first_pass(step, &mut reading, context)?;
    let path = context
        .path(step.write[0].file.as_deref().unwrap_or_default())
        .map_err(|fault| fault.under(&["write", "file"]))?;
    let kind_of = |name: &str| {
        Path::new(Packing::of(name).1)
            .extension()
            .map(|it| it.to_ascii_lowercase())
            .filter(|it| it != "txt" && format_of(name).is_some())
    };
    let input_kind = reading.inputs.first().and_then(|input| kind_of(input.content.inner_name()));
    if kind_of(&path.to_string_lossy())
        .is_some_and(|kind| input_kind.map_or(step.read.iter().any(|it| it.copybook.is_some()), |it| it != kind))
    {
        let fault =
            Fault::definition(format!("a sort keeps its input's format, and {} is named as another", path.display()));
        return Err(fault.hint("convert it in a step of its own").under(&["write", "file"]));
    }
    let inputs: Vec<(&str, &dyn Layout)> =
        reading.inputs.iter().map(|input| (input.note.name.as_str(), &*input.layout)).collect();
    let schema = &dayend_sort::schema(&inputs)?;
    let scope = Shape { schema, ..reading.shape(context) }.scope(&[]);
    let filter = step.filter.as_ref().filter(|_| !schema.is_empty()).map(|text| Expression::condition(text, &scope));
    let filter = filter.transpose().map_err(|fault| fault.under(&["filter"]))?;

    let books =
        Books::open(context.observer, step.rejects.limit, &reading.notes(), reading.surround(), &[Counts::default()])?;
    let mut rejected: Vec<Reject> = Vec::new();
    let mut attempt = Attempt::new([&*path.to_string_lossy()].into_iter());
    if context.takes_over {
        // Leaves the attempt that has lost the step nothing to rename.
        attempt.include(&path);
        attempt.sweep(false);
    }
    let mut counts = Counts::default();
    let ready = attempt.write(&path, |out| {
        let job = dayend_sort::Job {
            options,
            inputs: &inputs,
            record_types: &reading.record_types,
            filter: filter.as_ref(),
            work_folder: context.work_folder()?,
            stop: &context.stop,
            reject: &mut |reject| {
                let verdict = if books.admit(0, 1) == 1 { Ok(()) } else { Err(books.over_the_limit(&reject)) };
                rejected.push(reject);
                verdict
            },
            progress: &|read, fraction| {
                context.observer.progressed(crate::Progress {
                    counts: Counts { read, ..Counts::default() },
                    fraction: Some(fraction),
                })
            },
        };
        counts = dayend_sort::sort(job, out).map_err(|fault| fault.under(&["sort"]))?;
        if counts.balance() { Ok(()) } else { Err(Fault::failed(format!("the books do not balance: {counts:?}"))) }
    });
    let placed = context.observer.rejected(&rejected).and(ready).and_then(|ready| {
        rejects::deliver(
            step,
            &context.token,
            &mut |after| Ok(rejected.iter().skip(after as usize).take(1000).cloned().collect()),
            load_rejects,
            context,
        )?;
        keep_replaced(std::slice::from_ref(&ready), context)?;
        // A sort has no fence of its own. The store refuses this from an attempt that has lost the step.
        context.observer.committed(books.committed())?;
        context.stop.check()?;
        put_in_place(&[ready])
    });
    // If this attempt has lost the step, the other files are its successor's.
    if placed.is_ok() {
        attempt.sweep(true)
    } else {
        attempt.withdraw()
    }
    placed.map(|()| Outcome::Done { counts, warned: false, output: path.display().to_string() })
}
