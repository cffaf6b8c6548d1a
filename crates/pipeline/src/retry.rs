use std::time::Duration;

use dayend_record::{Fault, FaultKind, Result};

use crate::Context;

/// Waits between tries, twice as long each time, and gives up in the end.
pub(crate) struct Retry {
    most_tries: u32,
    tries: u32,
}

impl Retry {
    const FIRST_WAIT: Duration = Duration::from_millis(100);
    const LONGEST_WAIT: Duration = Duration::from_secs(15);

    /// About 70 seconds in all: time for a database to restart or fail over.
    pub fn patient() -> Retry {
        Retry { most_tries: 11, tries: 0 }
    }

    /// About 3 seconds, for a first connection, where a wrong address is as likely as an outage.
    pub fn brief() -> Retry {
        Retry { most_tries: 5, tries: 0 }
    }

    pub fn reset(&mut self) {
        self.tries = 0;
    }

    /// Gives the fault back unless another try is worth it.
    pub fn wait_after(&mut self, fault: Fault, context: &Context) -> Result<()> {
        if fault.kind != FaultKind::Transient {
            return Err(fault);
        }
        context.stop.check()?;
        if self.tries == self.most_tries {
            let message = format!("{} (tried {} times)", fault.message, self.tries + 1);
            return Err(Fault { kind: FaultKind::Failed, message, ..fault });
        }
        if self.tries == 0 {
            context.warn(&format!("{}; trying again", fault.message));
        }
        let wait = (Retry::FIRST_WAIT * (1 << self.tries)).min(Retry::LONGEST_WAIT);
        self.tries += 1;
        context.stop.sleep(wait)
    }

    pub fn until_ok<T>(&mut self, context: &Context, mut work: impl FnMut() -> Result<T>) -> Result<T> {
        loop {
            match work() {
                Ok(value) => return Ok(value),
                Err(fault) => self.wait_after(fault, context)?,
            }
        }
    }
}
