//! The thread that delivers one route's messages.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use dayend_record::{Fault, Result};
use dayend_store::messages::{Delivery, Page};
use jiff::Timestamp;

use crate::bind::Bound;
use crate::deliver::Courier;
use crate::isolate::{Failure, Isolator};
use crate::shift::Shift;

/// It is woken for all that it has to do. This is for pruning, and for a waking that is lost with its process.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);
const PRUNE_EVERY: Duration = Duration::from_secs(600);
/// Receipts outlive the oldest message that could need one by this much.
const RECEIPT_MARGIN: Duration = Duration::from_secs(3600);

impl Shift<'_> {
    pub fn work(&self) {
        // `business_date` is bound into the rules, so they are bound anew each day.
        self.persist(|| {
            self.with_setting(|setting| {
                let (context, route) = (setting.context()?, &*self.tenure.route);
                let mut bound = Bound::open(route, &context)?;
                bound.adopt(self.broker.routes_store(), &self.tenure.lease)?;
                bound.records.own(&setting.stream, self.tenure.lease.fence);
                let courier =
                    Courier { broker: self.broker, host: self.host, bound, outlets: BTreeMap::new(), failed_at: None };
                let mut worker = Worker { shift: *self, courier, isolator: Isolator::new(*self), pruned: None };
                self.persist(|| worker.pass());
                Ok(true)
            })
        });
    }
}

struct Worker<'w> {
    shift: Shift<'w>,
    courier: Courier<'w>,
    isolator: Isolator<'w>,
    pruned: Option<Instant>,
}

impl Worker<'_> {
    /// `false` once the business date has moved on.
    fn pass(&mut self) -> Result<bool> {
        let Shift { broker, tenure, .. } = self.shift;
        let (store, signal) = (broker.routes_store(), broker.signals.of(&tenure.route.name));
        let seen = signal.count();
        if tenure.route.surroundings.settings.business_date(Timestamp::now())?
            != self.courier.bound.context.business_date
        {
            return Ok(false);
        }
        let (had_any, next_due) = loop {
            let Page { deliveries, next_due } = store.take_next(&tenure.lease)?.ok_or_else(Fault::stopped)?;
            let (had_any, had_held) = (!deliveries.is_empty(), deliveries.iter().any(|it| it.held_in.is_some()));
            let mut failure = self.work_through(deliveries)?;
            // However many are held, new messages get their turn.
            if had_held && failure.is_none() {
                failure = self.work_through(store.take_fresh(&tenure.lease)?.ok_or_else(Fault::stopped)?.deliveries)?;
            }
            match failure {
                Some(failure) => self.isolator.isolate(&mut self.courier, failure)?,
                None => break (had_any, next_due),
            }
        };
        if had_any {
            self.prune_receipts();
        } else if !tenure.stop.is_requested() {
            self.shift.report(None);
            signal.wait(seen, next_due.unwrap_or(LONGEST_SLEEP).min(LONGEST_SLEEP));
        }
        Ok(true)
    }

    fn work_through(&mut self, page: Vec<Delivery>) -> Result<Option<Failure>> {
        let (mut items, mut occupied) = self.courier.items_of(page)?;
        let began = Instant::now();
        while !items.is_empty() && began.elapsed() < Duration::from_secs(1) {
            self.shift.require_lease()?;
            let length = self.courier.chunk_length(&items, self.isolator.most())?;
            let mut live = items[..length].iter().filter(|it| it.fate.is_none()).map(|it| it.delivery.message.id);
            let (first, count) = (live.next(), 1 + live.count());
            let (settlement, fault) =
                match (self.courier.deliver(items.drain(..length).collect(), &mut occupied), first) {
                    (Err(fault), Some(first)) => return Ok(Some(Failure { fault, first, count })),
                    (delivered, _) => delivered?,
                };
            if let Some(first) = first {
                self.isolator.note_success(first);
            }
            self.shift.settle(settlement)?;
            fault.map_or(Ok(()), Err)?;
        }
        Ok(None)
    }

    fn prune_receipts(&mut self) {
        if self.pruned.is_some_and(|at| at.elapsed() < PRUNE_EVERY) {
            return;
        }
        self.pruned = Some(Instant::now());
        let Bound { route, records, stages, .. } = &mut self.courier.bound;
        for database in stages.iter().filter_map(|stage| stage.database) {
            let age = self.shift.broker.routes_store().oldest_unfinished(&route.name);
            if let Err(fault) = age.and_then(|age| records.prune(database, age + RECEIPT_MARGIN)) {
                self.shift.host.log(&route.name, &format!("old receipts were not removed: {}", fault.message));
            }
        }
    }
}
