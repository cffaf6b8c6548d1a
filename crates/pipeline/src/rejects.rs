//! `rejects.write`: a load's rejects become the input of a small load of their own, which happens once as any does.

use std::fs::File;
use std::io::Write as _;

use dayend_project::{Duplicates, Step};
use dayend_record::{Fault, Field, Reject, Result, Schema, Type, Value};

use crate::aside::at;
use crate::input::spool;
use crate::reading::Feed;
use crate::{Choices, Context, LiveRate, Observer, Outcome, Share, Tone};

pub(crate) fn schema() -> Schema {
    let fields = [
        ("load_id", Type::Text),
        ("file", Type::Text),
        ("record", Type::Integer),
        ("byte_offset", Type::Integer),
        ("line", Type::Integer),
        ("field", Type::Text),
        ("reason", Type::Text),
        ("raw", Type::Text),
    ];
    fields.into_iter().map(|(name, ty)| Field::new(name, ty)).collect()
}

/// The step that writes a step's rejects, if it asks for that.
pub(crate) fn step_for(step: &Step) -> Option<Step> {
    step.rejects.write.as_deref().map(|write| Step {
        write: vec![write.clone()],
        duplicates: Duplicates::Skip,
        // A step that runs again may well reject much the same records, and no option of the job reaches this load.
        allow_grown: true,
        ..Step::default()
    })
}

/// Moves a fault from that step's `write` to where the job has it.
pub(crate) fn in_rejects(mut fault: Fault) -> Fault {
    fault.keys.retain(|key| key != "0");
    fault.under(&["rejects"]).context("writing the rejects")
}

/// Gives some of the rejects after the first so many, and none when there are no more.
pub(crate) type Pages<'p> = &'p mut dyn FnMut(u64) -> Result<Vec<Reject>>;

pub(crate) fn each_page(pages: Pages, mut visit: impl FnMut(&[Reject]) -> Result<()>) -> Result<()> {
    let mut seen = 0;
    while let page @ [_, ..] = &pages(seen)?[..] {
        seen += page.len() as u64;
        visit(page)?;
    }
    Ok(())
}

/// Runs the small load. It is passed in, since it is the same function that runs the load whose rejects they are.
pub(crate) type RunLoad = fn(&Step, &Feed, &Context) -> Result<Outcome>;

pub(crate) fn deliver(step: &Step, load: &str, pages: Pages, run_load: RunLoad, context: &Context) -> Result<()> {
    let Some(step) = step_for(step) else { return Ok(()) };
    // An attempt that has lost the step may still write its own.
    let path = context.work_folder()?.join(format!("rejects-{}", uuid::Uuid::new_v4()));
    let mut file = File::create(&path).map_err(at(&path))?;
    each_page(pages, |page| {
        let mut rows = Vec::new();
        page.iter().for_each(|reject| write_row(load, reject, &mut rows));
        file.write_all(&rows).map_err(at(&path))
    })?;
    let feed = Feed::Spool { name: format!("the rejects of load {load}"), path, schema: schema() };
    let observer = &NotesOnly(context.observer);
    let context = Context {
        choices: Choices::default(),
        step_name: "rejects",
        corrects: None,
        earlier_load: None,
        load_before_rerun: None,
        token: format!("{}/rejects", context.token),
        share: Share::Whole,
        rate: LiveRate::default(),
        observer,
        ..context.clone()
    };
    run_load(&step, &feed, &context).map(drop).map_err(in_rejects)
}

fn write_row(load: &str, reject: &Reject, out: &mut Vec<u8>) {
    let text = str::from_utf8(&reject.raw).ok().filter(|text| !text.contains('\0'));
    let raw = text
        .map_or_else(|| Value::Bytes(&reject.raw).to_string(), |text| text.trim_end_matches(['\r', '\n']).to_owned());
    let number = |number: u64| Value::Integer(number as i64);
    let values = [
        Value::Text(load),
        Value::Text(&reject.file),
        number(reject.origin.record),
        number(reject.origin.offset),
        if reject.origin.line == 0 { Value::Null } else { number(reject.origin.line) },
        reject.problem.field.as_deref().map_or(Value::Null, Value::Text),
        Value::Text(&reject.problem.reason),
        Value::Text(&raw),
    ];
    spool::write_row(&values, None, out);
}

/// The small load's books are not the step's.
struct NotesOnly<'o>(&'o dyn Observer);

impl Observer for NotesOnly<'_> {
    fn say(&self, tone: Tone, text: &str) {
        self.0.say(tone, text);
    }
}
