//! Holds a load back, for the sake of others who use its database.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use dayend_project::Step;

/// A paced chunk should hold its locks for no longer than this.
const CHUNK_TIME: Duration = Duration::from_millis(10);
const FEWEST_RECORDS: usize = 16;
/// A paced load rests this many times as long as it worked: the first while all is well, the last at worst.
const LEAST_REST: f64 = 2.0;
const MOST_REST: f64 = 32.0;
const LONGEST_REST: Duration = Duration::from_secs(5);

pub(crate) struct Pace<'p> {
    /// Records a second, for this partition.
    rate: Option<f64>,
    adapts: bool,
    /// The decoding side cuts its pieces to this.
    piece_records: &'p AtomicUsize,
    most_records: usize,
    /// When the records so far are paid for, at the rate.
    paid_until: Instant,
    /// Seconds a record when nothing is in the way. It creeps up, so that one lucky chunk is not the standard for ever.
    best: f64,
    rest: f64,
}

impl<'p> Pace<'p> {
    pub fn new(step: &Step, partitions: usize, piece_records: &'p AtomicUsize) -> Pace<'p> {
        let rate = step.rate.map(|rate| rate as f64 / partitions as f64);
        // Ten pieces a second keep the flow even.
        let most_records =
            rate.map_or(usize::MAX, |rate| (rate / 10.0).ceil() as usize).min(piece_records.load(Ordering::Relaxed));
        piece_records.store(if step.pace { most_records.min(256) } else { most_records }, Ordering::Relaxed);
        Pace {
            rate,
            adapts: step.pace,
            piece_records,
            most_records,
            paid_until: Instant::now(),
            best: f64::MAX,
            rest: LEAST_REST,
        }
    }

    /// Such a load commits each piece, so as to hold no lock while it rests.
    pub fn rests(&self) -> bool {
        self.adapts || self.rate.is_some()
    }

    /// How long to rest after writing this many records took this long.
    pub fn rest_after(&mut self, records: usize, took: Duration) -> Duration {
        let for_rate = self.rate.map_or(Duration::ZERO, |rate| {
            // Time lost to a stall is not made up in a burst.
            let began = Instant::now().checked_sub(took + Duration::from_millis(100)).unwrap_or(self.paid_until);
            self.paid_until = self.paid_until.max(began) + Duration::from_secs_f64(records as f64 / rate);
            self.paid_until.saturating_duration_since(Instant::now())
        });
        if !self.adapts || records == 0 {
            return for_rate;
        }
        let each = took.as_secs_f64() / records as f64;
        self.best = (self.best * 1.02).min(each);
        let is_hindered = took > CHUNK_TIME && each > 2.0 * self.best;
        self.rest = if is_hindered { self.rest * 2.0 } else { self.rest * 0.8 }.clamp(LEAST_REST, MOST_REST);
        let size = if took > CHUNK_TIME { records / 2 } else { records + records.div_ceil(8) };
        self.piece_records.store(size.max(FEWEST_RECORDS).min(self.most_records), Ordering::Relaxed);
        took.mul_f64(self.rest).min(LONGEST_REST).max(for_rate)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_target_gets_smaller_chunks_and_longer_rests_until_it_recovers() {
        let size = AtomicUsize::new(10_000);
        let mut pace = Pace::new(&Step { pace: true, ..Step::default() }, 1, &size);
        let mut run = |chunks: usize, fixed_ms: u64| {
            let mut share_at_rest = 0.0;
            for _ in 0..chunks {
                let records = size.load(Ordering::Relaxed);
                let took = Duration::from_micros(3 * records as u64) + Duration::from_millis(fixed_ms);
                share_at_rest = pace.rest_after(records, took).div_duration_f64(took);
            }
            (size.load(Ordering::Relaxed), share_at_rest.round())
        };
        let (free_size, free_rest) = run(50, 1);
        assert!((1_000..=4_000).contains(&free_size) && free_rest == LEAST_REST, "{free_size} {free_rest}");
        assert_eq!(run(10, 100), (FEWEST_RECORDS, MOST_REST));
        let (size, rest) = run(60, 1);
        assert!(size >= 1_000 && rest == LEAST_REST, "{size} {rest}");
    }
}
