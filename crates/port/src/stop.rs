use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use dayend_record::{Fault, Result};

/// A request to stop at the next safe place. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Stop(pub Arc<AtomicBool>);

impl Stop {
    pub fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    #[inline]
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

/// Interrupts work that has not heeded a stop by itself. It ends when dropped.
#[derive(Debug)]
pub struct Watchdog {
    stop: Stop,
    _alive: Sender<()>,
}

impl Watchdog {
    /// Time enough to commit the chunk in hand, which is better than losing it.
    const GRACE: Duration = Duration::from_secs(1);

    pub fn start(stop: &Stop, interrupt: impl Fn() + Send + 'static) -> Watchdog {
        let ((alive, dropped), watched) = (channel(), stop.clone());
        std::thread::spawn(move || {
            let lives_through = |wait| dropped.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
            while lives_through(Duration::from_millis(100)) {
                if watched.is_requested() && lives_through(Watchdog::GRACE) {
                    interrupt();
                }
            }
        });
        Watchdog { stop: stop.clone(), _alive: alive }
    }

    pub fn stop(&self) -> Stop {
        self.stop.clone()
    }
}
