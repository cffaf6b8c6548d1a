//! What every outside source of a route does.

use std::time::Duration;

use dayend_port::Stop;
use dayend_record::Result;
use dayend_store::messages::Posting;

pub const MOST_AT_ONCE: usize = 1000;
pub const RECEIVE_WAIT: Duration = Duration::from_millis(500);

pub trait Feed {
    /// It waits a little for the first. What was not confirmed comes again.
    fn fetch(&mut self, stop: &Stop) -> Result<Vec<Posting>>;

    fn confirm(&mut self) -> Result<()>;
}
