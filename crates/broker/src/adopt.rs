//! Brings the messages that wait, and the receipts, in line with a route's definition before it delivers.

use std::collections::BTreeMap;

use dayend_record::Result;
use dayend_store::Store;
use dayend_store::messages::{Adopted, Lane, Lease};

use crate::bind::Bound;
use crate::marks::stable_id;
use crate::triage::Triage;

impl Bound<'_> {
    /// A database whose name is new takes over the receipts of one whose name is gone. If it is another database
    /// after all, there are none in it. Gives the names to keep.
    pub fn name_receipts(&mut self, known: &BTreeMap<String, String>) -> BTreeMap<String, String> {
        let names = self.records.receipt_names();
        let mut gone: Vec<&String> = known.keys().filter(|old| !names.iter().any(|name| **name == **old)).collect();
        let mut kept = known.clone();
        for name in names {
            if !kept.contains_key(&*name) {
                let mut known_as = gone.pop().and_then(|old| kept.remove(old)).unwrap_or_else(|| name.clone());
                while kept.values().any(|taken| *taken == known_as) {
                    known_as.push('+');
                }
                kept.insert(name.clone(), known_as);
            }
            *name = kept[&*name].clone();
        }
        kept
    }

    pub fn adopt(&mut self, store: &Store, lease: &Lease) -> Result<()> {
        let (known, records) = (store.adopted(&lease.subscription)?, &self.route.records);
        // Another version of Dayend may give another id, and then finds the same lanes again.
        let keyed_by = Some(stable_id(&[&format!("{:?}", (&records.key, &records.split, &records.step.read))]));
        if keyed_by != known.keyed_by {
            // If this is cut short and the definition put back, the lanes are those of neither.
            store.adopt(lease, &Adopted { keyed_by: None, ..known.clone() })?;
            self.find_lanes_again(store, lease)?;
        }
        let adopted = Adopted { keyed_by, receipt_names: self.name_receipts(&known.receipt_names) };
        if adopted == known { Ok(()) } else { store.adopt(lease, &adopted) }
    }

    fn find_lanes_again(&mut self, store: &Store, lease: &Lease) -> Result<()> {
        let (name, mut after) = (&lease.subscription, 0);
        loop {
            self.context.stop.check()?;
            let ids = store.holds_after(name, after)?;
            let Some(&last) = ids.last() else { return Ok(()) };
            let page = store.held_deliveries(name, &ids)?;
            after = page.last().map_or(last, |it| it.message.id);
            let mut moves = Vec::new();
            for mut delivery in page {
                let was = delivery.held_in.take().unwrap_or_default();
                delivery.lane = delivery.message.content.key.clone().map_or(Lane::Free, Lane::Key);
                let lane = match self.triage(&mut delivery) {
                    Triage::Pass(_) => continue,
                    // Any key may be among its parts.
                    Triage::Split(_) if self.route.records.key.is_some() && delivery.reason.is_some() => Lane::Whole,
                    _ => delivery.lane,
                };
                if lane != was {
                    moves.push((delivery.message.id, was, lane));
                }
            }
            store.move_holds(lease, &moves)?;
        }
    }
}
