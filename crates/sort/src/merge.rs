//! Merges sorted runs, which are in memory or in a file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use dayend_port::Stop;
use dayend_record::{Fault, Result};

use crate::item::{HEAD_BYTES, Item};

/// A run's number must fit below its key in a [`Head`].
pub const MOST_RUNS: usize = 1 << 12;

pub struct Run<'f> {
    pub buffer: Vec<u8>,
    /// Where the current item starts.
    at: usize,
    /// What has not been read yet.
    rest: Option<(&'f File, Range<u64>)>,
}

/// The first bytes of a run's current key, above the run's number. The number keeps equal keys in their order.
type Head = u128;
const HEAD_KEY_BYTES: usize = 14;
const ENDED: Head = Head::MAX;

impl<'f> Run<'f> {
    pub fn in_memory(buffer: Vec<u8>) -> Run<'f> {
        Run { buffer, at: 0, rest: None }
    }

    /// The buffer must have room for the longest item.
    pub fn in_file(file: &'f File, span: Range<u64>, buffer_bytes: usize) -> Run<'f> {
        Run { buffer: Vec::with_capacity(buffer_bytes), at: 0, rest: Some((file, span)) }
    }

    #[inline]
    fn item(&self) -> Item<'_> {
        Item(&self.buffer[self.at..])
    }

    #[inline]
    fn head(&mut self, number: usize) -> Result<Head> {
        let left = self.buffer.len() - self.at;
        if left < HEAD_BYTES || left < self.item().length() {
            self.refill().map_err(|error| Fault::failed(format!("cannot read the sort's work file: {error}")))?;
            if self.at == self.buffer.len() {
                return Ok(ENDED);
            }
        }
        Ok(self.item().prefix(0) >> 16 << 16 | number as Head)
    }

    #[cold]
    fn refill(&mut self) -> io::Result<()> {
        let Some((file, span)) = &mut self.rest else { return Ok(()) };
        let kept = self.buffer.len() - self.at;
        self.buffer.copy_within(std::mem::take(&mut self.at).., 0);
        let length = (span.end - span.start).min((self.buffer.capacity() - kept) as u64);
        self.buffer.resize(kept + length as usize, 0);
        file.seek(SeekFrom::Start(span.start))?;
        span.start += length;
        file.read_exact(&mut self.buffer[kept..])
    }
}

#[inline]
fn run_of(head: Head) -> usize {
    usize::from(head as u16)
}

#[inline]
fn precedes(one: Head, other: Head, runs: &[Run]) -> bool {
    if (one ^ other) >> 16 == 0 && one != ENDED && other != ENDED {
        let (item, other_item) = (runs[run_of(one)].item(), runs[run_of(other)].item());
        if item.key_length() > HEAD_KEY_BYTES {
            return (&item.key()[HEAD_KEY_BYTES..], one) < (&other_item.key()[HEAD_KEY_BYTES..], other);
        }
    }
    one < other
}

/// Gives every item to `take`, in order. Of equal keys, that of the earlier run comes first.
pub fn merge(runs: &mut [Run], stop: &Stop, mut take: impl FnMut(Item) -> Result<()>) -> Result<()> {
    let count = runs.len();
    assert!(count <= MOST_RUNS);
    // A knockout tournament, of which each match keeps its loser. The winner's successor replays that one path.
    let (mut winners, mut losers) = (vec![ENDED; 2 * count.max(1)], vec![ENDED; count]);
    for (number, run) in runs.iter_mut().enumerate() {
        winners[count + number] = run.head(number)?;
    }
    for node in (1..count).rev() {
        let (left, right) = (winners[2 * node], winners[2 * node + 1]);
        (winners[node], losers[node]) = if precedes(left, right, runs) { (left, right) } else { (right, left) };
    }
    let mut winner = winners[1];
    while winner != ENDED {
        stop.check()?;
        let (number, run) = (run_of(winner), &mut runs[run_of(winner)]);
        take(run.item())?;
        run.at += run.item().length();
        winner = run.head(number)?;
        let mut node = (count + number) / 2;
        while node > 0 {
            let waiting = losers[node];
            let upsets = precedes(waiting, winner, runs);
            losers[node] = std::hint::select_unpredictable(upsets, winner, waiting);
            winner = std::hint::select_unpredictable(upsets, waiting, winner);
            node /= 2;
        }
    }
    Ok(())
}
