//! Tells one bad message from an outage, where the fault itself does not say which it is.
//!
//! A chunk that fails is halved until one message fails alone. If that goes on, a message with another key is tried as
//! a witness. Once a witness has passed where the suspect fails, and the suspect fails yet again, it is suspended.

use std::collections::HashSet;

use dayend_record::{Fault, FaultKind, Result};
use dayend_store::messages::{Delivery, Fate, Lane, Settlement};

use crate::deliver::{Courier, Item};
use crate::shift::{Shift, told};

/// Fewer may be chance.
const FAILURES_BEFORE_WITNESS: usize = 4;

struct Suspect {
    id: i64,
    /// The stage at which it fails, or `None` for the rules.
    at: Option<usize>,
    failures: usize,
    is_proven: bool,
}

/// A chunk that failed, and of which nothing is recorded.
pub struct Failure {
    pub fault: Fault,
    /// The first of its messages that were on their way, and how many those were.
    pub first: i64,
    pub count: usize,
}

pub struct Isolator<'i> {
    shift: Shift<'i>,
    most: usize,
    suspect: Option<Suspect>,
}

impl<'i> Isolator<'i> {
    pub fn new(shift: Shift<'i>) -> Isolator<'i> {
        Isolator { shift, most: usize::MAX, suspect: None }
    }

    /// How many messages a chunk may have. It falls while a bad one is looked for.
    pub fn most(&self) -> usize {
        self.most
    }

    /// The chunk that began with this message went through.
    pub fn note_success(&mut self, first: i64) {
        self.suspect.take_if(|suspect| suspect.id == first);
        self.most = self.most.saturating_mul(2);
    }

    /// `Ok` if there is something else to try at once.
    pub fn isolate(&mut self, courier: &mut Courier, Failure { fault, first, count }: Failure) -> Result<()> {
        let in_hand = Fault { message: format!("{} (message {first} is in hand)", fault.message), ..fault.clone() };
        if !matches!(fault.kind, FaultKind::Failed | FaultKind::Definition) {
            return Err(in_hand);
        }
        self.shift.require_lease()?;
        self.most = (count / 2).max(1);
        if count > 1 {
            self.shift.report(Some(told(&fault)));
            return Ok(());
        }
        let at = courier.failed_at;
        let known = self.suspect.take().filter(|it| it.id == first && it.at == at);
        let mut suspect = known.unwrap_or(Suspect { id: first, at, failures: 0, is_proven: false });
        if suspect.is_proven {
            return self.blame(first, &fault);
        }
        suspect.failures += 1;
        if let Some(turn) = suspect.failures.checked_sub(FAILURES_BEFORE_WITNESS) {
            suspect.is_proven = self.call_witness(courier, &suspect, turn)?;
        }
        if self.suspect.insert(suspect).is_proven { Ok(()) } else { Err(in_hand) }
    }

    /// All that could be worked on: the holds that are due, and then the next page.
    fn in_reach(&self, courier: &mut Courier) -> Result<Vec<Item>> {
        let (store, lease) = (self.shift.broker.routes_store(), &self.shift.tenure.lease);
        let mut items = courier.items_of(store.take_held(lease)?.ok_or_else(Fault::stopped)?.deliveries)?.0;
        items.extend(courier.items_of(store.take_fresh(lease)?.ok_or_else(Fault::stopped)?.deliveries)?.0);
        Ok(items)
    }

    /// Says whether it passed where the suspect fails. Those before it stay as holds.
    fn call_witness(&self, courier: &mut Courier, suspect: &Suspect, turn: usize) -> Result<bool> {
        let mut items = self.in_reach(courier)?;
        let Some(place) = items.iter().position(|it| it.delivery.message.id == suspect.id) else { return Ok(false) };
        let mut lanes = HashSet::new();
        let can_go = |index: &usize| {
            let Item { delivery: Delivery { lane, .. }, fate, .. } = &items[*index];
            (*lane == Lane::Free || lanes.insert(lane)) && fate.is_none() && *index > place
        };
        let others: Vec<usize> = (0..items.len()).filter(can_go).collect();
        if others.is_empty() {
            return self.look_further(items).map(|()| false);
        }
        // From both ends by turns, since bad messages come in runs.
        let step = turn / 2 % others.len();
        let witness = others[if turn.is_multiple_of(2) { step } else { others.len() - 1 - step }];
        items.truncate(witness + 1);
        items[..witness].iter_mut().for_each(|item| item.fate = Some(Fate::Held));
        let marks_before = items[witness].delivery.done.len();
        let Ok((settlement, _)) = courier.deliver(items, &mut HashSet::new()) else { return Ok(false) };
        let (delivery, fate) = &settlement.fates[witness];
        let has_passed = match suspect.at {
            None => *fate == Fate::Delivered,
            Some(stage) => {
                let news = Delivery { done: delivery.done[marks_before..].to_vec(), ..delivery.clone() };
                let bound = &courier.bound;
                bound.stages[stage].destinations.iter().any(|to| bound.marks.has(&news, *to))
            }
        };
        self.shift.settle(settlement).map(|()| has_passed)
    }

    /// A page with no other key is put by, if there is more behind it.
    fn look_further(&self, items: Vec<Item>) -> Result<()> {
        let (store, name) = (self.shift.broker.routes_store(), &self.shift.tenure.route.name);
        if store.subscription(name)?.backlog <= items.len() as i64 {
            return Ok(());
        }
        let fresh = items.into_iter().map(|item| item.delivery).filter(|it| it.held_in.is_none());
        self.shift.settle(Settlement { fates: fresh.map(|it| (it, Fate::Held)).collect(), ..Settlement::default() })
    }

    /// The witness has left it a hold.
    fn blame(&self, id: i64, fault: &Fault) -> Result<()> {
        let held = self.shift.broker.routes_store().held_deliveries(&self.shift.tenure.route.name, &[id])?;
        let reason = Some(format!("{}, while other messages pass", fault.message));
        let fates = held.into_iter().map(|it| (Delivery { reason: reason.clone(), ..it }, Fate::Suspended(None)));
        self.shift.settle(Settlement { fates: fates.collect(), ..Settlement::default() })
    }
}
