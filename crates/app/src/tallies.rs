//! How fast each route delivers.

use std::collections::{HashMap, VecDeque};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

const RATE_OVER: Duration = Duration::from_secs(60);
const SAMPLE_EVERY: Duration = Duration::from_secs(1);

/// The store has only totals, so rates come from what they were when they were asked for before.
#[derive(Default)]
pub(crate) struct Tallies(Mutex<HashMap<String, VecDeque<(Instant, i64)>>>);

impl Tallies {
    pub fn rate(&self, route: &str, now: Instant, delivered: i64) -> Option<f64> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let samples = all.entry(route.to_owned()).or_default();
        samples.retain(|(at, total)| now.duration_since(*at) <= RATE_OVER && *total <= delivered);
        if samples.back().is_none_or(|(at, _)| now.duration_since(*at) >= SAMPLE_EVERY) {
            samples.push_back((now, delivered));
        }
        let (then, before) = samples.front().filter(|_| samples.len() > 1)?;
        Some((delivered - before) as f64 / now.duration_since(*then).as_secs_f64())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_is_of_the_last_minute() {
        let (tallies, began) = (Tallies::default(), Instant::now());
        let rates = [(0, 500), (10, 600), (60, 800), (70, 1200), (500, 1200)]
            .map(|(second, total)| tallies.rate("route", began + Duration::from_secs(second), total));
        assert_eq!(rates, [None, Some(10.0), Some(5.0), Some(10.0), None]);
    }
}
