//! Which messages a subscription has been given.

use dayend_port::{Param, params};
use dayend_record::Result;

use crate::session::Session;

pub(super) const PAGE_MESSAGES: i64 = 2000;
pub(super) const PAGE_BYTES: usize = 4 << 20;

/// Runs of consecutive ids, each small enough to read as one page.
#[derive(Default)]
pub(super) struct Offers(Vec<Offer>);

struct Offer {
    first: i64,
    last: i64,
    bytes: usize,
}

impl Offers {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn push(&mut self, id: i64, bytes: usize) {
        match self.0.last_mut() {
            Some(run) if run.last + 1 == id && id - run.first < PAGE_MESSAGES && run.bytes + bytes <= PAGE_BYTES => {
                (run.last, run.bytes) = (id, run.bytes + bytes);
            }
            _ => self.0.push(Offer { first: id, last: id, bytes }),
        }
    }
}

impl Session<'_> {
    pub(super) fn add_offers(&mut self, subscription: &str, Offers(runs): &Offers) -> Result<()> {
        let rows: Vec<Vec<Param>> =
            runs.iter().map(|run| params![subscription, run.last, run.first, run.bytes].to_vec()).collect();
        self.database.insert_rows("dayend_offers (subscription, last_id, first_id, bytes)", &rows)?;
        let count: i64 = runs.iter().map(|run| run.last - run.first + 1).sum();
        let update = "update dayend_subscriptions set offered = offered + ? where name = ?";
        self.execute(update, params![count, subscription]).map(drop)
    }
}
