//! The sort step's engine: it orders records by their keys, and moves their bytes as they are.

mod options;
mod plan;

use std::io::Write;
use std::path::Path;

use dayend_port::{Layout, RecordType, Stop};
use dayend_record::{Counts, Fault, Reject, Result};
use dayend_rules::Expression;

pub use options::{Collation, Key, Memory, Options, Others};

pub struct Job<'j> {
    pub options: &'j Options,
    /// Each with its name.
    pub inputs: &'j [(&'j str, &'j dyn Layout)],
    pub record_types: &'j [RecordType],
    pub filter: Option<&'j Expression>,
    pub work_folder: &'j Path,
    pub stop: &'j Stop,
    pub reject: &'j mut dyn FnMut(Reject) -> Result<()>,
    /// Takes the records read, and how much is done from 0 to 1.
    pub progress: &'j (dyn Fn(u64, f64) + Sync),
}

pub fn sort(job: Job, _out: &mut (dyn Write + Send)) -> Result<Counts> {
    match job.inputs.first() {
        Some((name, _)) => Err(Fault::definition(format!("{name}: records of this format cannot be moved as bytes"))),
        None => Ok(Counts::default()),
    }
}
