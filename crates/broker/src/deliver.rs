//! Takes some messages through the rules and to their destinations, with each key's order kept.

use std::collections::{BTreeMap, HashSet};

use dayend_pipeline::messages::{self, CrossReferences, Parcel, Prepared};
use dayend_port::messaging::Outlet;
use dayend_project::Sink;
use dayend_record::{Fault, FaultKind, Result};
use dayend_store::Store;
use dayend_store::messages::{Delivery, Fate, JobStart, Lane, Posting, Settlement, Xref, label_in};

use crate::bind::{Bound, Texts};
use crate::marks::Marks;
use crate::triage::{Triage, describe};
use crate::{Broker, Host};

pub struct Courier<'c> {
    pub broker: &'c Broker,
    pub host: &'c dyn Host,
    pub bound: Bound<'c>,
    /// By destination. Each is opened when it is first needed.
    pub outlets: BTreeMap<usize, Box<dyn Outlet>>,
    /// The stage at which the last chunk failed, if it came as far as one.
    pub failed_at: Option<usize>,
}

/// A message in hand.
pub struct Item {
    pub delivery: Delivery,
    /// `None` while it is on its way.
    pub fate: Option<Fate>,
    /// For the destinations that do not have it yet.
    pub parcels: Vec<Parcel>,
    /// These take effect if it ends as delivered.
    pub postings: Vec<Posting>,
    pub jobs: Vec<JobStart>,
    /// A destination has taken it just now.
    pub has_advanced: bool,
    is_doubted: bool,
}

impl Item {
    fn new(delivery: Delivery, triage: Triage) -> Item {
        let mut item = Item {
            delivery,
            fate: None,
            parcels: Vec::new(),
            postings: Vec::new(),
            jobs: Vec::new(),
            has_advanced: false,
            is_doubted: matches!(triage, Triage::Doubted(_)),
        };
        match triage {
            Triage::Deliver => {}
            Triage::Pass(fate) => item.fate = Some(fate),
            Triage::Faulty(reason) | Triage::Doubted(reason) => item.suspend(reason),
            Triage::Split(parts) if parts.is_empty() => item.fate = Some(Fate::Filtered),
            Triage::Split(parts) => (item.fate, item.postings) = (Some(Fate::Delivered), parts),
        }
        item
    }

    pub fn suspend(&mut self, reason: String) {
        (self.fate, self.delivery.reason) = (Some(Fate::Suspended(None)), Some(reason));
    }

    pub fn reach(&mut self, marks: &Marks, destinations: &[usize]) {
        for parcel in self.parcels.extract_if(.., |parcel| destinations.contains(&parcel.to)) {
            marks.add(&mut self.delivery, parcel.to);
        }
        (self.delivery.tries, self.has_advanced) = (0, true);
    }

    pub fn is_bound_for(&self, destinations: &[usize]) -> bool {
        self.fate.is_none() && self.parcels.iter().any(|parcel| destinations.contains(&parcel.to))
    }
}

/// Holds each message that stands behind an unfinished one of its lane, and adds to `occupied` the lanes of those.
fn hold_followers(items: &mut [Item], occupied: &mut HashSet<Lane>) {
    for item in items.iter_mut().filter(|item| item.delivery.lane != Lane::Free) {
        let is_behind = !occupied.is_empty() && occupied.contains(&item.delivery.lane);
        match &item.fate {
            Some(Fate::Skipped | Fate::Discarded) => {}
            _ if is_behind && !item.is_doubted => (item.fate, item.delivery.reason) = (Some(Fate::Held), None),
            Some(fate) if !fate.is_finished() => drop(occupied.insert(item.delivery.lane.clone())),
            _ => {}
        }
    }
}

pub fn missing(map: &str, key: &str) -> String {
    format!("the cross-reference `{map}` has no {}", dayend_record::quote(key))
}

pub struct Xrefs<'s>(pub &'s Store);

impl CrossReferences for Xrefs<'_> {
    fn find(&mut self, map: &str, keys: &[&str]) -> Result<Vec<Option<String>>> {
        self.0.look_up_xrefs(map, keys)
    }
}

impl Courier<'_> {
    /// With the lanes in which earlier messages are unfinished.
    pub fn items_of(&mut self, mut page: Vec<Delivery>) -> Result<(Vec<Item>, HashSet<Lane>)> {
        let is_fresh = page.first().is_some_and(|first| first.held_in.is_none());
        let mut triages = Vec::new();
        for delivery in &mut page {
            triages.push(self.bound.triage(delivery));
            if is_fresh && delivery.lane == Lane::Whole {
                break;
            }
        }
        page.truncate(triages.len());
        let store = self.broker.routes_store();
        let occupied = if is_fresh { store.occupied_lanes(&self.bound.route.name, &page)? } else { HashSet::new() };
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

    /// How many of these can be in hand at once.
    pub fn chunk_length(&mut self, items: &[Item], most: usize) -> Result<usize> {
        /// Bounds what is sent twice after a kill, how long a pause or a stop takes, and how long new runs
        /// keep the store's lock.
        const MOST_SENT: usize = 200;
        let Bound { route, stages, remembers, records, .. } = &mut self.bound;
        let is_sent = stages.iter().any(|stage| stage.database.is_none());
        let is_slow = is_sent || route.to.iter().any(|to| matches!(to.sink(), Sink::Job(_)));
        let most = records.batch_limit()?.min(most).min(if is_slow { MOST_SENT } else { usize::MAX });
        // One stage keeps a key's order by itself. With more, a message would reach the first before the one in front
        // of it is through the last.
        let one_a_key =
            stages.len() > 1 || !remembers.is_empty() || is_sent && route.to.iter().any(|to| to.has_own_key());
        let (mut count, mut lanes) = (0, HashSet::new());
        let fitting = items.iter().take_while(|item| {
            let lane = &item.delivery.lane;
            count += usize::from(item.fate.is_none());
            count <= most && (!one_a_key || item.fate == Some(Fate::Held) || *lane == Lane::Free || lanes.insert(lane))
        });
        Ok(fitting.count())
    }

    /// What to record, and the fault that stopped the rest, if one did. With `Err`, there is nothing to record.
    pub fn deliver(
        &mut self,
        mut items: Vec<Item>,
        occupied: &mut HashSet<Lane>,
    ) -> Result<(Settlement, Option<Fault>)> {
        self.failed_at = None;
        hold_followers(&mut items, &mut occupied.clone());
        self.prepare(&mut items)?;
        hold_followers(&mut items, &mut HashSet::new());
        self.require_room(&items)?;
        let (mut xrefs, mut fault) = (Vec::new(), None);
        for stage in 0..self.bound.stages.len() {
            fault = self.pass_stage(stage, &mut items, &mut xrefs).err();
            if fault.is_some() {
                self.failed_at = Some(stage);
                break;
            }
            hold_followers(&mut items, &mut HashSet::new());
        }
        if let Some(fault) = fault.as_ref().filter(|_| items.iter().all(|item| !item.has_advanced)) {
            return Err(fault.clone());
        }
        for item in items.iter_mut().filter(|item| item.fate.is_none()) {
            let is_through = !self.bound.stages.iter().any(|stage| item.is_bound_for(&stage.destinations));
            item.fate = Some(if is_through { Fate::Delivered } else { Fate::Held });
        }
        hold_followers(&mut items, occupied);
        let has_receipts = self.bound.stages.iter().all(|stage| stage.database.is_some());
        let mut settlement = Settlement { xrefs, has_receipts, ..Settlement::default() };
        for Item { delivery, fate, postings, jobs, .. } in items {
            if fate == Some(Fate::Delivered) {
                settlement.postings.extend(postings);
                settlement.jobs.extend(jobs);
            }
            settlement.fates.push((delivery, fate.unwrap_or(Fate::Held)));
        }
        Ok((settlement, fault))
    }

    fn prepare(&mut self, items: &mut [Item]) -> Result<()> {
        let mut live: Vec<&mut Item> = items.iter_mut().filter(|item| item.fate.is_none()).collect();
        if live.is_empty() {
            return Ok(());
        }
        let texts: Vec<Texts> = live.iter().map(|item| Texts::of(&item.delivery)).collect();
        let prepared = self.bound.records.prepare(&views(&live, &texts), &mut Xrefs(self.broker.routes_store()))?;
        let mut stopped = Vec::new();
        for (item, prepared) in live.iter_mut().zip(prepared) {
            match prepared {
                Prepared::Ready(parcels) => {
                    item.parcels = parcels;
                    self.forward(item)?;
                    if item.fate.is_none() && !item.delivery.done.is_empty() {
                        let marks = &self.bound.marks;
                        item.parcels.retain(|parcel| !marks.has(&item.delivery, parcel.to));
                        if let Some(doubt) = marks.doubt(&mut item.delivery, &item.parcels) {
                            item.suspend(doubt);
                        }
                    }
                    continue;
                }
                Prepared::Filtered => item.fate = Some(Fate::Filtered),
                Prepared::Unrouted => item.fate = Some(Fate::Unrouted),
                Prepared::Rejected(problem) => item.suspend(describe(&problem)),
                Prepared::Missed { map, key } => {
                    item.suspend(missing(&map, &key));
                    item.fate = Some(Fate::Suspended(Some((map, key))));
                }
            }
            stopped.push(&mut **item);
        }
        self.trust_receipts(&mut stopped)
    }

    /// A message that was delivered just before a kill may fail the rules now, for the very rows that it wrote.
    fn trust_receipts(&mut self, stopped: &mut [&mut Item]) -> Result<()> {
        self.bound.find_receipts(&mut stopped.iter_mut().map(|item| &mut item.delivery).collect::<Vec<_>>())?;
        for item in stopped.iter_mut().filter(|item| !item.delivery.done.is_empty()) {
            let mut done: Vec<&str> = item.delivery.done.iter().map(|mark| label_in(mark)).collect();
            done.dedup();
            if self.bound.is_through(&item.delivery) {
                item.fate = Some(Fate::Delivered);
            } else if item.fate.as_ref().is_some_and(Fate::is_finished) {
                item.suspend(format!("it has reached {}, and the rules now send it nowhere", done.join(" and ")));
            }
        }
        Ok(())
    }

    fn require_room(&self, items: &[Item]) -> Result<()> {
        let topics: HashSet<&str> = items
            .iter()
            .flat_map(|item| &item.postings)
            .filter(|it| it.only_for.is_none())
            .map(|it| &*it.content.topic)
            .collect();
        if topics.is_empty() {
            return Ok(());
        }
        let full =
            self.broker.routes_store().find_full(&topics.into_iter().collect::<Vec<_>>(), &self.bound.route.name)?;
        full.map_or(Ok(()), |full| Err(Fault::new(FaultKind::Transient, full.to_string())))
    }

    fn pass_stage(&mut self, stage: usize, items: &mut [Item], xrefs: &mut Vec<Xref>) -> Result<()> {
        let of = &self.bound.stages[stage];
        let (label, first, database) = (of.label.clone(), of.destinations[0], of.database);
        let mut bound: Vec<&mut Item> = items.iter_mut().filter(|item| item.is_bound_for(&of.destinations)).collect();
        let passed = match database {
            _ if bound.is_empty() => Ok(()),
            Some(database) => self.write_rows(database, stage, &mut bound),
            None => self.send(first, &label, &mut bound, xrefs),
        };
        passed.map_err(|fault| fault.context(&label))
    }

    fn write_rows(&mut self, database: usize, stage: usize, items: &mut [&mut Item]) -> Result<()> {
        let Bound { records, marks, stages, .. } = &mut self.bound;
        let (stage, label) = (&stages[stage], &stages[stage].label);
        let deliveries = items.iter().map(|item| &item.delivery);
        let texts: Vec<Texts> = deliveries.map(|it| Texts::with_receipt(it, marks.receipt(it, stage))).collect();
        let views = views(items, &texts);
        let batch: Vec<_> = views.iter().zip(items.iter()).map(|(view, item)| (view, &item.parcels[..])).collect();
        let results = records.deliver(database, &batch)?;
        for (item, result) in items.iter_mut().zip(results) {
            match result {
                messages::Delivery::Delivered | messages::Delivery::Repeated => item.reach(marks, &stage.destinations),
                messages::Delivery::Refused(problem) => item.suspend(format!("{label}: {}", describe(&problem))),
                messages::Delivery::Held => item.fate = Some(Fate::Held),
            }
        }
        Ok(())
    }
}

fn views<'m>(items: &'m [&mut Item], texts: &'m [Texts]) -> Vec<messages::Message<'m>> {
    let deliveries = items.iter().map(|item| &item.delivery);
    deliveries.zip(texts).map(|(delivery, texts)| texts.view(&delivery.message, delivery.lane.key())).collect()
}
