//! The thread that delivers one route's messages.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use dayend_command::Secrets;
use dayend_port::{LEASE, Stop};
use dayend_project::Route;
use dayend_record::{Fault, FaultKind, Result, locked};
use dayend_store::messages::{Delivery, Fate, Lane, Lease, Page, Settlement};
use jiff::Timestamp;

use crate::bind::{Bound, Setting};
use crate::deliver::{Courier, Item, hold_followers};
use crate::isolate::{Failure, Suspect};
use crate::{Broker, Host};

const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// It is woken for all that it has to do. This is for pruning, and for a waking that is lost with its process.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);
const PRUNE_EVERY: Duration = Duration::from_secs(600);
/// Receipts outlive the oldest message that could need one by this much.
const RECEIPT_MARGIN: Duration = Duration::from_secs(3600);

/// This process's time with one route, which its threads and the supervisor share.
pub struct Tenure {
    pub route: Arc<Route>,
    pub lease: Lease,
    pub stop: Stop,
    pub secrets: Secrets,
    pub renewed: Mutex<Instant>,
    /// The worker's, and the intake's.
    pub troubles: Mutex<[Option<String>; 2]>,
}

#[derive(Clone, Copy)]
pub enum Part {
    Worker,
    Intake,
}

/// One thread's view of a tenure.
#[derive(Clone, Copy)]
pub struct Shift<'s> {
    pub broker: &'s Broker,
    pub host: &'s dyn Host,
    pub tenure: &'s Tenure,
    pub part: Part,
}

pub fn told(fault: &Fault) -> String {
    fault.hint.iter().fold(fault.message.clone(), |text, hint| format!("{text}; {hint}"))
}

impl Shift<'_> {
    pub fn with_setting<T>(&self, work: impl FnOnce(&Setting) -> T) -> T {
        let route = &self.tenure.route;
        work(&Setting {
            surroundings: &route.surroundings,
            connect: &self.broker.connect,
            stop: self.tenure.stop.clone(),
            log: &|text| self.host.log(&route.name, &self.tenure.secrets.mask(text)),
            stream: self.broker.stream_of(route),
        })
    }

    /// Calls `pass` until it gives `false` or the tenure ends. After a fault, says so and waits longer each time.
    pub fn persist(&self, mut pass: impl FnMut() -> Result<bool>) {
        let mut wait = FIRST_WAIT;
        while !self.tenure.stop.is_requested() {
            match pass() {
                Ok(false) => return,
                Ok(true) => {
                    self.report(None);
                    wait = FIRST_WAIT;
                }
                Err(fault) if fault.kind == FaultKind::Stopped => self.tenure.stop.request(),
                Err(_) if self.tenure.stop.is_requested() => {}
                Err(fault) => {
                    self.report(Some(told(&fault)));
                    let _ = self.tenure.stop.sleep(wait);
                    wait = (wait * 2).min(LONGEST_WAIT);
                }
            }
        }
    }

    pub fn report(&self, trouble: Option<String>) {
        let trouble = trouble.map(|text| self.tenure.secrets.mask(&text));
        let known = &mut locked(&self.tenure.troubles)[self.part as usize];
        if *known != trouble {
            self.host.log(&self.tenure.route.name, trouble.as_deref().unwrap_or("it works again"));
            *known = trouble;
        }
    }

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
                let mut worker = Worker { shift: *self, courier, pruned: None, most: usize::MAX, suspect: None };
                self.persist(|| worker.pass());
                Ok(true)
            })
        });
    }
}

pub struct Worker<'w> {
    pub shift: Shift<'w>,
    pub courier: Courier<'w>,
    pruned: Option<Instant>,
    /// How many messages a chunk may have. It falls while a bad one is looked for.
    pub most: usize,
    pub suspect: Option<Suspect>,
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
                Some(failure) => self.isolate(failure)?,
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

    /// With the lanes in which earlier messages are unfinished.
    pub fn items_of(&mut self, mut page: Vec<Delivery>) -> Result<(Vec<Item>, HashSet<Lane>)> {
        let Shift { broker, tenure, .. } = self.shift;
        let is_fresh = page.first().is_some_and(|first| first.held_in.is_none());
        let mut triages = Vec::new();
        for delivery in &mut page {
            triages.push(self.courier.bound.triage(delivery));
            if is_fresh && delivery.lane == Lane::Whole {
                break;
            }
        }
        page.truncate(triages.len());
        let store = broker.routes_store();
        let occupied = if is_fresh { store.occupied_lanes(&tenure.route.name, &page)? } else { HashSet::new() };
        let mut items: Vec<Item> = page.into_iter().zip(triages).map(|(it, triage)| Item::new(it, triage)).collect();
        for item in &mut items {
            // One whose key has become known must first take its place among the others with that key.
            let Delivery { lane, held_in, .. } = &item.delivery;
            if lane.key().is_some() && held_in.as_ref().is_some_and(|was| was != lane) {
                item.fate = Some(Fate::Held);
            }
        }
        hold_followers(&mut items, &mut occupied.clone());
        Ok((items, occupied))
    }

    fn work_through(&mut self, page: Vec<Delivery>) -> Result<Option<Failure>> {
        let (mut items, mut occupied) = self.items_of(page)?;
        let began = Instant::now();
        while !items.is_empty() && began.elapsed() < Duration::from_secs(1) {
            self.require_lease()?;
            let length = self.courier.chunk_length(&items, self.most)?;
            let mut live = items[..length].iter().filter(|it| it.fate.is_none()).map(|it| it.delivery.message.id);
            let (first, count) = (live.next(), 1 + live.count());
            let (settlement, fault) =
                match (self.courier.deliver(items.drain(..length).collect(), &mut occupied), first) {
                    (Err(fault), Some(first)) => return Ok(Some(Failure { fault, first, count })),
                    (delivered, _) => delivered?,
                };
            self.suspect.take_if(|suspect| Some(suspect.id) == first);
            if first.is_some() {
                self.most = self.most.saturating_mul(2);
            }
            self.settle(settlement)?;
            fault.map_or(Ok(()), Err)?;
        }
        Ok(None)
    }

    pub fn settle(&self, mut settlement: Settlement) -> Result<()> {
        let Shift { broker, tenure, .. } = self.shift;
        for reason in settlement.fates.iter_mut().filter_map(|(delivery, _)| delivery.reason.as_mut()) {
            *reason = tenure.secrets.mask(reason);
        }
        let settled = broker.routes_store().settle(&tenure.lease, &settlement)?.ok_or_else(Fault::stopped)?;
        broker.signals.wake(&settled.woken);
        Ok(())
    }

    /// No fence reaches a service or a broker, so nothing is sent when another node may be about to take over.
    pub fn require_lease(&self) -> Result<()> {
        self.shift.tenure.stop.check()?;
        match locked(&self.shift.tenure.renewed).elapsed() < LEASE / 2 {
            true => Ok(()),
            false => Err(Fault::failed("its lease could not be renewed")),
        }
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

impl Broker {
    /// Names the route's receipts in its databases.
    pub(crate) fn stream_of(&self, route: &Route) -> String {
        format!("{}/{}", self.id, route.name)
    }
}
