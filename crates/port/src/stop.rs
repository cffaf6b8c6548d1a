use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use dayend_record::{Fault, Result};

/// A request to stop at the next safe place. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Stop(pub Arc<AtomicBool>);

impl Stop {
    pub fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub fn check(&self) -> Result<()> {
        if self.is_requested() { Err(Fault::stopped()) } else { Ok(()) }
    }

    /// Waits, unless a stop comes first. It polls, because a signal handler can only set the flag.
    pub fn sleep(&self, duration: Duration) -> Result<()> {
        let start = Instant::now();
        while let Some(left) = duration.checked_sub(start.elapsed()) {
            self.check()?;
            std::thread::sleep(left.min(Duration::from_millis(20)));
        }
        self.check()
    }
}
