//! The sort step's engine: it orders records by their keys, and moves their bytes as they are.
//!
//! `read` makes an `item` of each record, with a `key` that compares as bytes. A second thread sorts each chunk of
//! items into one of the `runs`, which spill to a file when memory is full. The last `merge` of those goes to `write`.

mod inputs;
mod item;
mod key;
mod merge;
mod options;
mod plan;
mod read;
mod relay;
mod runs;
mod sum;
mod write;

use std::io::Write;
use std::path::Path;

use dayend_port::{Layout, RecordType, Stop};
use dayend_record::{Counts, Fault, Reject, Result, Schema};
use dayend_rules::Expression;

pub use options::{Collation, Key, Memory, Options, Others};
use plan::Plan;
use read::Reader;
use relay::relay;
use runs::{Budget, Runs};
use sum::Totals;
use write::{Output, Writer};

/// About this much of the time goes on reading.
const READING_SHARE: f64 = 0.65;

pub struct Job<'j> {
    pub options: &'j Options,
    /// Each with its name.
    pub inputs: &'j [(&'j str, &'j dyn Layout)],
    pub record_types: &'j [RecordType],
    /// Compiled against [`schema`].
    pub filter: Option<&'j Expression>,
    pub work_folder: &'j Path,
    pub stop: &'j Stop,
    pub reject: &'j mut dyn FnMut(Reject) -> Result<()>,
    /// Takes the records read, and how much is done from 0 to 1.
    pub progress: &'j (dyn Fn(u64, f64) + Sync),
}

/// The fields of these inputs taken together. There are none if no input has a record.
pub fn schema(inputs: &[(&str, &dyn Layout)]) -> Result<Schema> {
    inputs::common_schema(&inputs::open(inputs)?)
}

/// Writes the whole output. After a fault, what has been written is not to be used.
pub fn sort(mut job: Job, out: &mut (dyn Write + Send)) -> Result<Counts> {
    let Job { options, record_types, stop, progress, .. } = job;
    let inputs = inputs::open(job.inputs)?;
    let Some(first) = inputs.first() else {
        let surrounds = job.inputs.iter().map(|(_, layout)| <[_; 2]>::from(layout.surround()).concat());
        out.write_all(&surrounds.rev().max_by_key(Vec::len).unwrap_or_default())?;
        progress(0, 1.0);
        return Ok(Counts::default());
    };
    let schema = inputs::common_schema(&inputs)?;
    let plan = Plan::new(options, &schema, record_types).map_err(|mut faults| faults.swap_remove(0))?;
    let budget = Budget::new(options.memory.0);

    let mut runs = Runs::new(budget, job.work_folder, stop);
    let mut reader = Reader::new(&mut job, &plan, &schema, &inputs, budget.chunks.1);
    relay(budget.chunks, |chunk| runs.add(chunk), |chunks| reader.read(chunks))?;
    let mut counts = reader.counts;
    let kept_other = reader.first_other.filter(|_| options.others.is_none()).map(|index| &*record_types[index].name);
    refuse_stale(kept_other, inputs.len(), counts.filtered + counts.rejected)?;
    runs.reduce()?;

    let (items, mut merged) = (counts.read - counts.filtered - counts.rejected, 0);
    let (before, after) = first.layout.surround();
    out.write_all(&before)?;
    let write_block = |block: &[u8]| Ok(out.write_all(block)?);
    counts.written = relay(budget.blocks, write_block, |relay| {
        let output = Output { relay, block_bytes: budget.blocks.1, blocks: first.movable.blocks(), written: 0 };
        let totals = (!options.sum.is_empty()).then(|| Totals::new(&plan, &schema, &inputs, options.sum.len()));
        let mut writer = Writer::new(output, options.unique, plan.has_others, totals);
        merge::merge(&mut runs.all(), stop, |item| {
            merged += 1;
            if merged % (1 << 14) == 0 {
                progress(counts.read, READING_SHARE + (1.0 - READING_SHARE) * merged as f64 / items as f64);
            }
            writer.take(item)
        })?;
        writer.finish()
    })?;
    out.write_all(&after)?;
    assert_eq!(merged, items, "every item comes out of the merge");
    counts.filtered += items - counts.written;
    refuse_stale(kept_other, inputs.len(), counts.read - counts.written)?;
    progress(counts.read, 1.0);
    Ok(counts)
}

/// A header or a trailer describes the records of one input, and a partner would refuse it with any others.
fn refuse_stale(kept_other: Option<&str>, inputs: usize, left_out: u64) -> Result<()> {
    let Some(name) = kept_other.filter(|_| inputs > 1 || left_out > 0) else { return Ok(()) };
    let cause = if inputs > 1 { "merges several inputs" } else { "leaves records out" };
    Err(Fault::failed(format!("the sort {cause}, so counts and totals in records such as `{name}` would be wrong"))
        .hint(
            "set `sort.others: drop` and write new ones in a later step, or `sort.others: keep` if they hold no totals",
        ))
}
