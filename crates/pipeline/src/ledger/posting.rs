//! Statements have no table to claim their input for. They go by their step's name, which outlasts an edit, and by
//! their words, which outlast a new name. Where both have changed, a person must say whether it is the same step.

use std::path::PathBuf;

use dayend_port::{Database, Mode, params};
use dayend_project::{Definition, Project, Step, Write, job_name};
use dayend_record::{Fault, Result};

use super::claims::Claims;
use super::{Ledger, Load, TargetNote};
use crate::Context;
use crate::input::InputNote;

/// Comes before `JOB.STEP` in a target's name. Part of the ledger's format.
const STATEMENTS_OF: &str = "the statements of ";

pub(crate) fn target_of(step: &Step, write: &Write, context: &Context) -> TargetNote {
    TargetNote { name: name_of(context), mode: Mode::Append, alias: Some(statements_alias(step, write)) }
}

fn name_of(context: &Context) -> String {
    format!("{STATEMENTS_OF}{}.{}", context.definition.name, context.step_name)
}

/// Knows statements by their words, and by the rules that choose and make their values: one statement may post a
/// file's debits in one step and its credits in another. Part of the ledger's format.
fn statements_alias(step: &Step, write: &Write) -> String {
    let maps = step.map.iter().chain(&write.map).flat_map(|(name, text)| [name, text]);
    let texts = write.sql.iter().chain(maps).chain(&step.filter).chain(&write.when).chain(&write.explode);
    let words: Vec<String> = texts.map(|text| text.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    format!("the tables of these statements ({})", &blake3::hash(words.join("\n").as_bytes()).to_hex()[..32])
}

/// Refuses inputs that were posted under what may be an earlier name of this step.
pub(super) fn refuse_if_renamed(
    inputs: &[&InputNote],
    ledger: &Ledger,
    database: &mut dyn Database,
    context: &Context,
) -> Result<()> {
    let mut claims = Claims::new(ledger);
    for name in former_names(ledger, database, context)? {
        let mut unfinished = ledger.unfinished_loads(database)?;
        unfinished.retain(|load| load.plan.targets.iter().any(|target| target.name == name));
        for input in inputs.iter().filter(|input| input.has_records()) {
            let claimant = claims.claimant(database, &name, &input.digest)?;
            let was_edited = |load: &&Load| load.plan.inputs.iter().any(|old| old.opens_like(input, u64::MAX));
            claimant
                .into_iter()
                .chain(unfinished.iter().filter(was_edited))
                .try_for_each(|load| refuse_if_posted(input, load, &name))?;
        }
    }
    Ok(())
}

fn refuse_if_posted(input: &InputNote, load: &Load, poster: &str) -> Result<()> {
    let written = load.counts().written;
    if written == 0 {
        return Ok(());
    }
    let (load, input) = (load.describe(), &input.name);
    let message = format!(
        "{poster} have posted {written} records in {load}, {input} repeats them, and this step may be that one under \
         a new name"
    );
    Err(Fault::blocked(message).hint(
        "if it is the same step, abandon this run, or give the step its old name to finish that load; if it is \
         another, add --allow-duplicate",
    ))
}

/// The steps that have posted here, are not defined any more, and have posted nothing since this one first did.
fn former_names(ledger: &Ledger, database: &mut dyn Database, context: &Context) -> Result<Vec<String>> {
    let select = "select target, min(started_at), max(started_at) from {p}dayend_claims
                  join {p}dayend_loads on id = load_id where target like ? group by target";
    let mut posters: Vec<(String, i64, i64)> = Vec::new();
    for mut row in database.query(&ledger.sql(select), params![&format!("{STATEMENTS_OF}%")])? {
        posters.push((row.take()?, row.take()?, row.take()?));
    }
    let own = name_of(context);
    let own_first = posters.iter().find(|(name, ..)| *name == own).map_or(i64::MAX, |(_, first, _)| *first);
    posters.retain(|(name, _, last)| *name != own && *last <= own_first && !is_defined(name, context.definition));
    Ok(posters.into_iter().map(|(name, ..)| name).collect())
}

/// Whether the job that had the step of this name, this one or another, still has it.
fn is_defined(name: &str, definition: &Definition) -> bool {
    let step_in = |job: &str| name.strip_prefix(STATEMENTS_OF)?.strip_prefix(job)?.strip_prefix('.');
    let has_it = |definition: &Definition| {
        let step = step_in(&definition.name).and_then(|step| definition.job.steps.get(step));
        step.is_some_and(|step| step.write.iter().any(|write| !write.sql.is_empty()))
    };
    // A lone job's neighbours stand beside it.
    let project = Project { folder: definition.folder.clone() };
    let others = || project.job_paths().into_iter().chain(project.yaml_files("."));
    let had_it = |path: &PathBuf| job_name(path) != definition.name && step_in(job_name(path)).is_some();
    has_it(definition) || others().filter(had_it).any(|path| Definition::open(&path).0.is_some_and(|job| has_it(&job)))
}
