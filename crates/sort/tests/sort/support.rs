//! A step is given as JSON: a format's name with its options, `sort`, and perhaps `filter` and a `budget` in bytes.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use dayend_format::{csv, fixed, json, jsonl, xml};
use dayend_port::{Hints, Layout, ReadFormat, Stop};
use dayend_record::{Counts, Reject, Result};
use dayend_rules::{Expression, Scope, Variables};
use dayend_sort::{Job, Memory, Options};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

pub fn parse<T: DeserializeOwned>(json: &Json) -> T {
    serde_json::from_value(json.clone()).unwrap()
}

/// A copybook's text stands in place of its path.
pub fn format(step: &Json) -> Box<dyn ReadFormat> {
    let (name, options) = step.as_object().unwrap().iter().next().unwrap();
    match name.as_str() {
        "csv" => csv::reader(&parse(options)),
        "fixed" => fixed::reader(&parse(options)),
        "json" => json::reader(&parse(options)),
        "jsonl" => jsonl::reader(&parse(options)),
        "xml" => xml::reader(&parse(options)),
        _ => dayend_copybook::reader(&parse(options), &mut |text| Ok(text.to_string())),
    }
    .unwrap()
}

pub struct World<'w> {
    pub work_folder: &'w Path,
    pub stop: &'w Stop,
    pub progress: &'w (dyn Fn(u64, f64) + Sync),
    pub out: &'w mut (dyn Write + Send),
}

pub fn run_in(world: World, step: &Json, files: &[impl AsRef<[u8]>]) -> Result<(Counts, Vec<Reject>)> {
    let (format, mut options, filter) = (format(step), parse::<Options>(&step["sort"]), step["filter"].as_str());
    options.memory = step["budget"].as_u64().map_or(options.memory, |bytes| Memory(bytes as usize));
    let hints = Hints { needed: Some(options.needed(filter)), ..Hints::default() };
    let layouts = files.iter().map(|file| format.survey(Arc::new(file.as_ref().to_vec()), &hints));
    let layouts = layouts.collect::<Result<Vec<_>>>()?;
    let names = ["a", "b", "c", "d"].into_iter();
    let inputs: Vec<(&str, &dyn Layout)> = names.zip(layouts.iter().map(|layout| &**layout)).collect();
    let schema = dayend_sort::schema(&inputs)?;
    let scope = Scope { schema: &schema, variables: &Variables::default(), qualified_only: &[], zone: None };
    let filter = filter.filter(|_| !schema.is_empty()).map(|text| Expression::condition(text, &scope)).transpose()?;
    let mut rejects = Vec::new();
    let job = Job {
        options: &options,
        inputs: &inputs,
        record_types: format.record_types(),
        filter: filter.as_ref(),
        work_folder: world.work_folder,
        stop: world.stop,
        reject: &mut |reject| {
            rejects.push(reject);
            Ok(())
        },
        progress: world.progress,
    };
    let counts = dayend_sort::sort(job, world.out)?;
    assert!(counts.balance() && counts.rejected == rejects.len() as u64, "{counts:?}");
    Ok((counts, rejects))
}

pub fn run(step: &Json, files: &[impl AsRef<[u8]>]) -> Result<(Vec<u8>, Counts, Vec<Reject>)> {
    let (folder, mut out) = (tempfile::tempdir().unwrap(), Vec::new());
    let world = World { work_folder: folder.path(), stop: &Stop::default(), progress: &|_, _| {}, out: &mut out };
    let (counts, rejects) = run_in(world, step, files)?;
    Ok((out, counts, rejects))
}

/// `rejected` names each reject's input, record and field, as in `a2:amount`.
#[track_caller]
pub fn check(step: &Json, files: &[impl AsRef<[u8]>], expected: impl AsRef<[u8]>, rejected: &str) {
    for budget in [1 << 20, 64] {
        let mut step = step.clone();
        step["budget"] = budget.into();
        let (out, _, rejects) = run(&step, files).unwrap_or_else(|fault| panic!("{step}: {fault}"));
        let name = |reject: &Reject| {
            format!("{}{}:{}", reject.file, reject.origin.record, reject.problem.field.as_deref().unwrap_or(""))
        };
        assert_eq!(rejects.iter().map(name).collect::<Vec<_>>().join(" "), rejected, "{step}: {rejects:?}");
        assert_eq!(out.escape_ascii().to_string(), expected.as_ref().escape_ascii().to_string(), "{step}");
    }
}

#[track_caller]
pub fn fails(step: &Json, files: &[impl AsRef<[u8]>], expected: &str) {
    let Err(fault) = run(step, files) else { panic!("{step}: no fault, expected {expected:?}") };
    assert!(fault.to_string().contains(expected), "expected {expected:?} in: {fault}");
}
