//! Finds the records that a database refuses, when it takes rows many at a time and undoes them many at a time.

use std::ops::Range;

use dayend_record::{Problem, Result};

use crate::Refusals;

/// The database's verdict on a stretch of records that it has not kept.
#[derive(Debug)]
pub struct Refused {
    pub problem: Problem,
    /// The record that the error seems to name. It only steers the search: a record is refused when it fails alone.
    pub suspect: Option<usize>,
}

/// Sends all it can at once while records are good, and short stretches while they are not, since all that precedes
/// a bad record in its stretch is done twice.
#[derive(Debug)]
pub struct Isolator {
    stride: usize,
}

impl Default for Isolator {
    fn default() -> Isolator {
        Isolator { stride: usize::MAX }
    }
}

impl Isolator {
    /// Below this, the round trips cost more than the repeated rows.
    const SHORTEST_STRIDE: usize = 128;

    /// `attempt` writes a stretch wholly, or undoes it and says why.
    pub fn write(
        &mut self,
        records: usize,
        refusals: &mut Refusals,
        mut attempt: impl FnMut(Range<usize>) -> Result<Option<Refused>>,
    ) -> Result<()> {
        let mut next = 0;
        // Where the stretches that are still to be tried end, nearest last.
        let mut ends: Vec<usize> = Vec::new();
        while next < records && !refusals.are_too_many() {
            let searching = !ends.is_empty();
            let end = ends.pop().unwrap_or(records.min(next.saturating_add(self.stride)));
            let Some(refused) = attempt(next..end)? else {
                if !searching {
                    self.stride = self.stride.saturating_add(self.stride / 4);
                }
                next = end;
                continue;
            };
            if !searching {
                self.stride = (self.stride.min(records) / 2).max(Isolator::SHORTEST_STRIDE);
            }
            if end - next == 1 {
                refusals.records.push((next, refused.problem));
                next = end;
                ends.clear();
            } else if let Some(suspect) = refused.suspect.filter(|suspect| !searching && (next..end).contains(suspect))
            {
                // Once only: an error that blames the wrong record must not lead to trying one record at a time.
                ends.extend([suspect + 1, suspect].into_iter().filter(|&split| split > next));
            } else {
                ends.extend([end, next + (end - next) / 2]);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The records kept, the records refused, and the number of attempts.
    fn isolate(
        records: usize,
        bad: &[usize],
        blame: fn(usize, &Range<usize>) -> Option<usize>,
    ) -> (Vec<usize>, Vec<usize>, usize) {
        let (mut kept, mut attempts) = (Vec::new(), 0);
        let mut refusals = Refusals { records: Vec::new(), bearable: u64::MAX };
        let attempt = |stretch: Range<usize>| {
            attempts += 1;
            let culprit = bad.iter().find(|record| stretch.contains(record));
            kept.extend(stretch.clone().filter(|_| culprit.is_none()));
            Ok(culprit
                .map(|&culprit| Refused { problem: Problem::in_record("bad"), suspect: blame(culprit, &stretch) }))
        };
        Isolator::default().write(records, &mut refusals, attempt).unwrap();
        (kept, refusals.records.into_iter().map(|(record, _)| record).collect(), attempts)
    }

    #[test]
    fn every_record_is_kept_or_refused_once_whatever_the_error_names() {
        type Blame = fn(usize, &Range<usize>) -> Option<usize>;
        let blames: [Blame; 4] = [
            |culprit, _| Some(culprit),
            |_, _| None,
            |_, stretch| Some(stretch.start),
            |_, stretch| Some(stretch.end - 1),
        ];
        for blame in blames {
            for pattern in 0..1 << 9 {
                let (bad, good): (Vec<usize>, Vec<usize>) = (0..9).partition(|record| pattern >> record & 1 == 1);
                let (kept, refused, _) = isolate(9, &bad, blame);
                assert_eq!((kept, refused), (good, bad));
            }
        }
    }

    #[test]
    fn a_few_bad_records_take_few_attempts() {
        let bad: Vec<usize> = (1..20).map(|thousands| thousands * 1000).collect();
        assert_eq!(isolate(20_000, &[], |_, _| None).2, 1);
        assert!(isolate(20_000, &bad, |culprit, _| Some(culprit)).2 < 6 * bad.len());
        assert!(isolate(20_000, &bad, |_, _| None).2 < 20 * bad.len());
    }
}
