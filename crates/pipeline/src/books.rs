//! A step's counts over all its partitions, which share one reject limit.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard};

use dayend_project::RejectLimit;
use dayend_record::{Counts, Fault, Reject, Result, locked};

use crate::input::InputNote;
use crate::ledger::Load;
use crate::{Observer, Progress};

pub(crate) struct Books<'b> {
    observer: &'b dyn Observer,
    written_limit: RejectLimit,
    limit: u64,
    surround: (Vec<u8>, Vec<u8>),
    parts: Mutex<Vec<PartBooks>>,
    /// The partitions that the observer hears of.
    shown: Range<usize>,
}

#[derive(Clone, Copy)]
struct PartBooks {
    committed: Counts,
    /// With the open chunk.
    reached: Counts,
    fraction: Option<f64>,
}

impl<'b> Books<'b> {
    /// Tells the observer that reading begins, from each partition's committed counts.
    pub fn open(
        observer: &'b dyn Observer,
        limit: RejectLimit,
        inputs: &[InputNote],
        surround: (Vec<u8>, Vec<u8>),
        parts: &[Counts],
    ) -> Result<Books<'b>> {
        Books::showing(0..parts.len(), observer, limit, inputs, surround, parts)
    }

    /// For one partition, whose fellows run elsewhere. Their rejects so far count against the limit.
    pub fn open_part(
        observer: &'b dyn Observer,
        limit: RejectLimit,
        load: &Load,
        surround: (Vec<u8>, Vec<u8>),
        part: usize,
    ) -> Result<Books<'b>> {
        let parts: Vec<Counts> = load.parts.iter().map(|part| part.checkpoint.counts).collect();
        Books::showing(part..part + 1, observer, limit, &load.plan.inputs, surround, &parts)
    }

    fn showing(
        shown: Range<usize>,
        observer: &'b dyn Observer,
        limit: RejectLimit,
        inputs: &[InputNote],
        surround: (Vec<u8>, Vec<u8>),
        parts: &[Counts],
    ) -> Result<Books<'b>> {
        let books = Books {
            shown,
            observer,
            written_limit: limit,
            limit: limit.of(inputs.iter().filter_map(|input| input.records).sum()),
            surround,
            parts: Mutex::new(
                parts.iter().map(|&counts| PartBooks { committed: counts, reached: counts, fraction: None }).collect(),
            ),
        };
        for (part, &counts) in parts.iter().enumerate() {
            observer.partition_committed(part, Progress { counts, fraction: None }, false);
        }
        books.begin_again().map(|()| books)
    }

    pub fn begin_again(&self) -> Result<()> {
        self.observer.began(self.committed(), (&self.surround.0, &self.surround.1))
    }

    fn parts(&self) -> MutexGuard<'_, Vec<PartBooks>> {
        locked(&self.parts)
    }

    pub fn part_count(&self) -> usize {
        self.parts().len()
    }

    pub fn committed(&self) -> Counts {
        self.committed_in(&self.parts())
    }

    fn committed_in(&self, parts: &[PartBooks]) -> Counts {
        parts[self.shown.clone()].iter().fold(Counts::default(), |sum, part| sum + part.committed)
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// How many more rejects the step can bear.
    pub fn bearable(&self) -> u64 {
        self.limit.saturating_sub(self.parts().iter().map(|part| part.reached.rejected).sum())
    }

    /// Takes as many of `wanted` rejects as the limit leaves room for, and says how many.
    pub fn admit(&self, part: usize, wanted: u64) -> u64 {
        let mut parts = self.parts();
        let admitted = wanted.min(self.limit.saturating_sub(parts.iter().map(|part| part.reached.rejected).sum()));
        parts[part].reached.rejected += admitted;
        admitted
    }

    pub fn reach(&self, part: usize, counts: Counts, fraction: Option<f64>) {
        let mut parts = self.parts();
        (parts[part].reached, parts[part].fraction) = (counts, fraction);
        let parts = &parts[self.shown.clone()];
        let counts = parts.iter().fold(Counts::default(), |sum, part| sum + part.reached);
        let fraction =
            fraction.map(|_| parts.iter().filter_map(|part| part.fraction).sum::<f64>() / parts.len() as f64);
        self.observer.progressed(Progress { counts, fraction });
    }

    /// After a commit, a rollback or a recovery.
    pub fn settle(&self, part: usize, counts: Counts) -> Result<()> {
        let mut parts = self.parts();
        let is_news = parts[part].committed != counts;
        (parts[part].committed, parts[part].reached) = (counts, counts);
        self.observer.partition_committed(part, Progress { counts, fraction: parts[part].fraction }, false);
        // Under the lock, so that the observer never hears an older sum after a newer one.
        if is_news { self.observer.committed(self.committed_in(&parts)) } else { Ok(()) }
    }

    pub fn over_the_limit(&self, culprit: &Reject) -> Fault {
        let limit = match self.written_limit {
            RejectLimit::Count(count) => count.to_string(),
            RejectLimit::Percent(percent) => format!("{percent}% ({} records)", self.limit),
        };
        Fault::failed(format!("{culprit}\n  That is one reject too many: the limit is {limit}."))
            .hint("fix that record, or raise `rejects.limit` to set bad records aside")
    }
}
