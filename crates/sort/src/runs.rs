//! Keeps sorted runs within the memory budget, and in a work file beyond it.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use dayend_port::Stop;
use dayend_record::{Fault, Result};

use crate::item::ChunkSorter;
use crate::merge::{MOST_RUNS, Run, merge};
use crate::relay::relay;

/// How the memory is shared out.
#[derive(Clone, Copy)]
pub struct Budget {
    /// The number and size of the buffers in which items are gathered to be sorted.
    pub chunks: (usize, usize),
    /// The same for those in which a merge's output is gathered to be written.
    pub blocks: (usize, usize),
    /// For runs that are held in memory, and for buffers on those that are not.
    runs: usize,
}

impl Budget {
    pub fn new(bytes: usize) -> Budget {
        // Chunks that fit the processor's cache sort fastest, but a merge takes only so many.
        let chunk = (bytes / 16).min((bytes / 256).clamp(4 << 20, 1 << 30));
        let block = (bytes / 64).min(256 << 10);
        Budget { chunks: (3, chunk), blocks: (4, block), runs: bytes - 4 * chunk - 4 * block }
    }
}

/// A run in a file is read in pieces of about these sizes.
const READ_BYTES: Range<usize> = 16 << 10..128 << 10;

/// Runs, one after another in a file that has no name, so that it goes however the process ends.
struct WorkFile {
    file: File,
    runs: Vec<Range<u64>>,
}

pub struct Runs<'j> {
    budget: Budget,
    work_folder: &'j Path,
    stop: &'j Stop,
    sorter: ChunkSorter,
    /// The earlier runs.
    spilled: Option<WorkFile>,
    /// The later ones.
    held: Vec<Run<'static>>,
    held_bytes: usize,
    spare: Vec<Vec<u8>>,
    longest_item: usize,
}

impl<'j> Runs<'j> {
    pub fn new(budget: Budget, work_folder: &'j Path, stop: &'j Stop) -> Runs<'j> {
        let (sorter, held, spare) = Default::default();
        Runs { budget, work_folder, stop, sorter, spilled: None, held, held_bytes: 0, spare, longest_item: 0 }
    }

    /// Makes a run of a chunk of items.
    pub fn add(&mut self, chunk: &[u8]) -> Result<()> {
        if self.held_bytes + chunk.len() > self.budget.runs || self.held.len() == MOST_RUNS / 2 {
            self.spill()?;
        }
        // A buffer that once held a huge record would otherwise stay that large.
        let mut run = self.spare.pop().filter(|spare| spare.capacity() <= 2 * chunk.len()).unwrap_or_default();
        run.clear();
        run.reserve_exact(chunk.len().max(self.budget.chunks.1));
        self.longest_item = self.longest_item.max(self.sorter.sort(chunk, &mut run));
        self.held_bytes += run.len();
        self.held.push(Run::in_memory(run));
        Ok(())
    }

    fn spill(&mut self) -> Result<()> {
        if self.held.is_empty() {
            return Ok(());
        }
        let mut file = self.spilled.take().map_or_else(|| self.create_file(), Ok)?;
        let mut held = std::mem::take(&mut self.held);
        self.merge_into(&mut held, &mut file)?;
        self.spare = held.into_iter().map(|run| run.buffer).collect();
        (self.spilled, self.held_bytes) = (Some(file), 0);
        Ok(())
    }

    fn create_file(&self) -> Result<WorkFile> {
        let file = tempfile::tempfile_in(self.work_folder).map_err(|error| self.cannot_write(&error))?;
        Ok(WorkFile { file, runs: Vec::new() })
    }

    fn cannot_write(&self, error: &io::Error) -> Fault {
        Fault::failed(format!("cannot write the sort's work file in {}: {error}", self.work_folder.display())).hint(
            "a sort that is larger than `sort.memory` needs room there for its input and keys, and for up \
             to twice that",
        )
    }

    fn merge_into(&self, runs: &mut [Run], to: &mut WorkFile) -> Result<()> {
        let start = to.runs.last().map_or(0, |run| run.end);
        let mut end = start;
        let write = |block: &[u8]| {
            end += block.len() as u64;
            to.file.write_all(block).map_err(|error| self.cannot_write(&error))
        };
        relay(self.budget.blocks, write, |out| {
            merge(runs, self.stop, |item| {
                out.buffer.extend_from_slice(item.bytes());
                if out.buffer.len() >= self.budget.blocks.1 { out.pass() } else { Ok(()) }
            })
        })?;
        to.runs.push(start..end);
        Ok(())
    }

    /// Merges until one more merge can take all the runs.
    pub fn reduce(&mut self) -> Result<()> {
        let least_buffer = self.longest_item.max(READ_BYTES.start);
        let fan_in = (self.budget.runs / least_buffer).clamp(2, MOST_RUNS / 2);
        let spilled = self.spilled.as_ref().map_or(0, |file| file.runs.len());
        if spilled > 0 && (spilled > fan_in || self.held_bytes + spilled * least_buffer > self.budget.runs) {
            self.spill()?;
        }
        (self.spare, self.sorter) = Default::default();
        while let Some(from) = self.spilled.take_if(|file| file.runs.len() > fan_in) {
            let mut to = self.create_file()?;
            for spans in from.runs.chunks(fan_in) {
                self.merge_into(&mut self.open(&from.file, spans), &mut to)?;
            }
            self.spilled = Some(to);
        }
        Ok(())
    }

    fn open<'f>(&self, file: &'f File, spans: &[Range<u64>]) -> Vec<Run<'f>> {
        let share = self.budget.runs.saturating_sub(self.held_bytes) / spans.len();
        let buffer_bytes = share.min(READ_BYTES.end).max(self.longest_item);
        spans.iter().map(|span| Run::in_file(file, span.clone(), buffer_bytes)).collect()
    }

    /// All the runs, in the order in which their items were read.
    pub fn all(&mut self) -> Vec<Run<'_>> {
        let held = std::mem::take(&mut self.held);
        let mut runs = self.spilled.as_ref().map_or(Vec::new(), |spilled| self.open(&spilled.file, &spilled.runs));
        runs.extend(held);
        runs
    }
}
