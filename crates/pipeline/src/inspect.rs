//! What is this file: its format, its layout, its first records and its first fault.

use std::path::Path;
use std::sync::Arc;

use dayend_copybook::LayoutLine;
use dayend_port::{Content, Hints, Layout, Stop, each_batch};
use dayend_project::{Files, Read, format_of};
use dayend_record::{Fate, Fault, FaultKind, Reject, Result, Schema, json};

use crate::input::{FileContent, in_file};

#[derive(Debug, Default)]
pub struct Inspection {
    /// After decompression.
    pub size: u64,
    pub format: Option<&'static str>,
    /// What the reader settled, as label and value.
    pub settled: Vec<(String, String)>,
    pub copybook: Vec<LayoutLine>,
    pub schema: Schema,
    /// As JSON.
    pub first_records: Vec<String>,
    /// As far as the file could be read.
    pub records: u64,
    pub bad_records: u64,
    /// Of each record type that the options name.
    pub record_types: Vec<(String, u64)>,
    pub first_reject: Option<Reject>,
    /// What ended the reading early.
    pub fault: Option<Fault>,
    /// The likely causes, for a file that does not decode.
    pub findings: Vec<String>,
}

pub fn inspect(path: &Path, read: &Read, files: &Files, shown: usize) -> Result<Inspection> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let content = Arc::new(FileContent::hash(path, read.member.as_deref(), &Stop::default()).map_err(in_file(&name))?);
    let format = read.formats_given().first().copied().or(format_of(content.inner_name()));
    let mut found = Inspection { size: content.size(), format, ..Inspection::default() };
    let load = &mut |path: &str| files.text(path);
    if format.is_none() {
        found.findings = dayend_copybook::guess(content);
        return Ok(found);
    }
    if let Some(options) = &read.copybook {
        found.copybook = dayend_copybook::layout_table(options, load)?;
    }
    let surveyed = read.format(content.inner_name(), files).and_then(|format| {
        found.record_types = format.record_types().iter().map(|ty| (ty.name.clone(), 0)).collect();
        format.survey(content.clone(), &Hints::default())
    });
    match surveyed.and_then(|layout| found.read(&*layout, &name, shown)) {
        // With a copybook, the layout is worth showing even if no record was chosen yet.
        Err(fault) if fault.kind == FaultKind::Definition && found.copybook.is_empty() => return Err(fault),
        read => found.fault = read.err(),
    }
    if let Some(options) = read.copybook.as_ref().filter(|_| found.fault.is_some() || found.bad_records > 0) {
        found.findings = dayend_copybook::diagnose(options, load, content).unwrap_or_default();
    }
    Ok(found)
}

impl Inspection {
    fn read(&mut self, layout: &dyn Layout, name: &str, shown: usize) -> Result<()> {
        (self.settled, self.schema) = (layout.describe(), layout.schema().clone());
        each_batch(&mut *layout.open(None)?, self.schema.len(), |batch| {
            for row in &batch.rows {
                self.records += 1;
                if let Fate::Rejected(problems) = &row.fate {
                    self.bad_records += 1;
                    let reject = || Reject {
                        file: name.to_owned(),
                        origin: row.origin,
                        problem: problems[0].clone(),
                        raw: row.raw.to_vec(),
                        carried: String::new(),
                    };
                    self.first_reject.get_or_insert_with(reject);
                    continue;
                }
                self.record_types.get_mut(row.record_type).into_iter().for_each(|(_, count)| *count += 1);
                if self.first_records.len() < shown {
                    let mut line = Vec::new();
                    json::write_object(row.values, &self.schema, &mut line);
                    self.first_records.push(String::from_utf8_lossy(&line).into_owned());
                }
            }
            Ok(())
        })
    }
}
