//! Wakes the threads of this process that wait for a subscription's messages.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use dayend_record::locked;

/// A count of wakings. Whoever notes it before looking for work misses none.
#[derive(Default)]
pub struct Signal {
    count: Mutex<u64>,
    moved: Condvar,
}

impl Signal {
    pub fn count(&self) -> u64 {
        *locked(&self.count)
    }

    pub fn wake(&self) {
        *locked(&self.count) += 1;
        self.moved.notify_all();
    }

    pub fn wait(&self, seen: u64, longest: Duration) {
        drop(self.moved.wait_timeout_while(locked(&self.count), longest, |count| *count == seen));
    }
}

#[derive(Default)]
pub struct Signals {
    each: Mutex<HashMap<String, Arc<Signal>>>,
    pub supervisor: Signal,
}

impl Signals {
    pub fn of(&self, subscription: &str) -> Arc<Signal> {
        locked(&self.each).entry(subscription.to_owned()).or_default().clone()
    }

    pub fn wake(&self, subscriptions: &[String]) {
        let each = locked(&self.each);
        subscriptions.iter().filter_map(|name| each.get(name)).for_each(|signal| signal.wake());
    }

    pub fn wake_all(&self) {
        locked(&self.each).values().for_each(|signal| signal.wake());
    }
}
