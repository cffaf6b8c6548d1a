//! Records what became of a page of messages, with all that they caused in the store, in one transaction.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use dayend_port::params;
use dayend_record::Result;

use super::events::NewEvent;
use super::message::indexable;
use super::take::in_lane;
use super::{Delivery, JobStart, Lane, Lease, Posting, Xref, new_mark};
use crate::Store;
use crate::journal::storable;
use crate::session::{Session, to_json};

const MOST_REASON_CHARS: usize = 2000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    Delivered,
    Filtered,
    /// The subscription's condition does not choose it.
    Skipped,
    /// It has come back to a topic that it was on.
    Looped,
    /// Only for one that [was discarded](Delivery::is_discarded) before.
    Discarded,
    /// No destination chooses it. It is kept, and holds nothing back.
    Unrouted,
    /// It goes on as soon as it is the first in its lane.
    Held,
    /// The same, but not before this time has passed.
    Later(Duration),
    /// For the delivery's `reason`. It waits for a person, or for a cross-reference: its name and key.
    Suspended(Option<(String, String)>),
}

impl Fate {
    /// Whether later messages in its lane may go on.
    pub fn is_finished(&self) -> bool {
        !matches!(self, Fate::Held | Fate::Later(_) | Fate::Suspended(_))
    }

    /// The state of its hold, if it leaves one.
    fn hold_state(&self, lane: &Lane) -> Option<&'static str> {
        match self {
            Fate::Unrouted => Some("unrouted"),
            Fate::Held if *lane != Lane::Free => Some("held"),
            Fate::Held | Fate::Later(_) => Some("ready"),
            Fate::Suspended(_) => Some("suspended"),
            _ => None,
        }
    }

    /// An ordinary delivery leaves no event.
    fn event(&self, delivery: &Delivery) -> Option<&'static str> {
        match self {
            Fate::Delivered if delivery.reason.is_some() => Some("delivered"),
            Fate::Filtered => Some("filtered"),
            Fate::Skipped => Some("skipped"),
            Fate::Looped => Some("looped"),
            Fate::Unrouted => Some("unrouted"),
            Fate::Suspended(_) => Some("suspended"),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Settlement {
    /// Those that are read for the first time must be the next ones of the subscription, with none left out.
    pub fates: Vec<(Delivery, Fate)>,
    pub postings: Vec<Posting>,
    pub xrefs: Vec<Xref>,
    pub jobs: Vec<JobStart>,
    /// Each destination keeps receipts, which would restore the record of a plain delivery.
    pub has_receipts: bool,
}

impl Settlement {
    fn needs_sync(&self) -> bool {
        let is_plain = self.fates.iter().all(|(_, fate)| *fate == Fate::Delivered);
        !(self.has_receipts && is_plain && self.postings.is_empty() && self.xrefs.is_empty())
    }
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Settled {
    /// The subscriptions that may have something new to do.
    pub woken: Vec<String>,
}

impl Store {
    /// `None` if the lease is lost, and then nothing has changed.
    pub fn settle(&self, lease: &Lease, settlement: &Settlement) -> Result<Option<Settled>> {
        let (mark, name) = (new_mark(), &lease.subscription);
        let work = |session: &mut Session| {
            let lock = "update dayend_positions set fence = fence where subscription = ? and fence = ?
                        returning mark, {unfrozen}";
            match session.column::<i64>(lock, params![name, lease.fence])?.pop() {
                None => Ok(None),
                Some(last) if last == mark => Ok(Some(Settled::default())),
                Some(_) => session.settle(name, settlement, mark).map(Some),
            }
        };
        match settlement.jobs[..] {
            [] if settlement.needs_sync() => self.change_unlocked(work),
            [] => self.change_unsynced(work),
            _ => self.change(work),
        }
    }
}

impl Session<'_> {
    /// The subscription is locked.
    pub(super) fn settle(&mut self, name: &str, settlement: &Settlement, mark: i64) -> Result<Settled> {
        let Settlement { fates, postings, xrefs, jobs, .. } = settlement;
        jobs.iter().try_for_each(|job| self.start_job(name, job))?;
        let mut woken = Vec::new();
        if !postings.is_empty() {
            woken = self.append(&[postings], mark, false)?.1;
        }
        // So that of two who each need the other's row, the second sees it.
        if fates.iter().any(|(_, fate)| matches!(fate, Fate::Skipped | Fate::Suspended(Some(_)))) || !xrefs.is_empty() {
            self.lock_head()?;
        }
        let held: Vec<i64> = fates.iter().filter(|(it, _)| it.held_in.is_some()).map(|(it, _)| it.message.id).collect();
        let there = self.delete_holds(name, &held)?;
        // An operator may have discarded a follower since it was read.
        let fates: Vec<&(Delivery, Fate)> =
            fates.iter().filter(|(it, _)| it.held_in.is_none() || there.contains(&it.message.id)).collect();
        self.insert_holds(name, &fates)?;
        self.make_room_for_movers(name, &fates)?;
        let left =
            fates.iter().filter(|(it, fate)| !fate.is_finished() || it.held_in.is_some()).map(|(it, _)| &it.lane);
        self.order_lanes(name, left.chain(fates.iter().flat_map(|(it, _)| &it.held_in)).map(Lane::stored).collect())?;
        self.record_events(name, &fates)?;
        woken.extend(self.put_xrefs(xrefs)?);
        for (_, fate) in &fates {
            if let Fate::Suspended(Some((xref, key))) = fate {
                woken.extend(self.wake_awaiting(&indexable(xref, key))?);
            }
        }
        let count = |is_counted: fn(&Fate) -> bool| fates.iter().filter(|(_, fate)| is_counted(fate)).count();
        let (delivered, filtered) = (count(|it| *it == Fate::Delivered), count(|it| *it == Fate::Filtered));
        let suspended = count(|it| matches!(it, Fate::Suspended(_)));
        let read_to = fates.iter().filter(|(it, _)| it.held_in.is_none()).map(|(it, _)| it.message.id).max();
        let update = "update dayend_positions set read_to = coalesce(?, read_to), finished = finished + ?,
                        delivered = delivered + ?, filtered = filtered + ?,
                        suspensions_untold = suspensions_untold + ?, mark = ? where subscription = ?";
        self.execute(update, params![read_to, count(Fate::is_finished), delivered, filtered, suspended, mark, name])?;
        Ok(Settled { woken })
    }

    /// Gives those that were there.
    pub(super) fn delete_holds(&mut self, subscription: &str, ids: &[i64]) -> Result<HashSet<i64>> {
        if ids.is_empty() {
            return Ok(HashSet::new());
        }
        let delete = "delete from dayend_holds where {holds of ids} returning message_id";
        Ok(self.column(delete, params![subscription, &to_json(&ids)])?.into_iter().collect())
    }

    fn insert_holds(&mut self, name: &str, fates: &[&(Delivery, Fate)]) -> Result<()> {
        let kept: Vec<_> = fates.iter().filter_map(|(it, fate)| Some((it, fate, fate.hold_state(&it.lane)?))).collect();
        if kept.is_empty() {
            return Ok(());
        }
        let now = self.number("select {now}", &[])?;
        let texts = kept.iter().map(|(delivery, fate, _)| {
            let lane = if **fate == Fate::Unrouted { String::new() } else { delivery.lane.stored() };
            let reason = delivery.reason.as_deref().map(shortened);
            let awaits = if let Fate::Suspended(Some((name, key))) = fate { Some(indexable(name, key)) } else { None };
            (lane, to_json(&delivery.done), reason.as_deref().map(cause_of), reason, awaits)
        });
        let texts: Vec<_> = texts.collect();
        let rows = kept.iter().zip(&texts).map(|((delivery, fate, state), (lane, done, cause, reason, awaits))| {
            let due = if let Fate::Later(wait) = fate { now.saturating_add(wait.as_millis() as i64) } else { 0 };
            let Delivery { message, round, tries, .. } = delivery;
            let place = params![name, message.id, lane, *state, due, now, *round, *tries, message.content.body.len()];
            [&place[..], params![done, reason.as_deref(), cause.as_deref(), awaits.as_deref()]].concat()
        });
        let into = "dayend_holds (subscription, message_id, lane, state, due_at, since, round, tries, bytes, done,
                      reason, cause, awaits)";
        self.database.insert_rows(into, &rows.collect::<Vec<_>>())
    }

    /// Makes the first message of each of these lanes ready, if it is held.
    pub(super) fn order_lanes(&mut self, name: &str, mut lanes: BTreeSet<String>) -> Result<()> {
        lanes.remove("");
        if lanes.is_empty() {
            return Ok(());
        }
        let select = format!("select (select l.message_id {} limit 1) from {{texts}} k", in_lane("k.value"));
        let firsts: Vec<i64> =
            self.column::<Option<i64>>(&select, params![name, &to_json(&lanes)])?.into_iter().flatten().collect();
        let update = "update dayend_holds set state = 'ready'
                      where {holds of ids} and state = 'held'";
        self.run_listed(update, params![name, &to_json(&firsts)]).map(drop)
    }

    /// A message whose key has become known may now stand in front of one that was ready.
    fn make_room_for_movers(&mut self, name: &str, fates: &[&(Delivery, Fate)]) -> Result<()> {
        let has_moved =
            |it: &&Delivery| it.lane != Lane::Free && it.held_in.as_ref().is_some_and(|was| *was != it.lane);
        let entered: BTreeSet<String> =
            fates.iter().map(|it| &it.0).filter(has_moved).map(|it| it.lane.stored()).collect();
        self.hold_ready(name, &entered)
    }

    /// Leaves none of these lanes' messages ready, until they are put in order.
    pub(super) fn hold_ready(&mut self, name: &str, lanes: &BTreeSet<String>) -> Result<()> {
        let update = "update dayend_holds set state = 'held', due_at = 0
                      where subscription = ? and lane = ? and state = 'ready'";
        lanes
            .iter()
            .filter(|lane| !lane.is_empty())
            .try_for_each(|lane| self.execute(update, params![name, lane]).map(drop))
    }

    fn record_events(&mut self, name: &str, fates: &[&(Delivery, Fate)]) -> Result<()> {
        let events = fates.iter().filter_map(|(delivery, fate)| {
            let detail = delivery.reason.as_deref().filter(|_| !fate.is_finished()).map(shortened);
            Some(NewEvent {
                message: delivery.message.id,
                event: fate.event(delivery)?,
                actor: None,
                detail,
                body: &[],
            })
        });
        self.add_events(name, &events.collect::<Vec<_>>())?;
        let skipped: Vec<i64> = fates.iter().filter(|it| it.1 == Fate::Skipped).map(|it| it.0.message.id).collect();
        if !skipped.is_empty() {
            let update = "update dayend_messages set unrouted = 1 where id {in ids} and takers <= (select count(*)
                            from dayend_message_events where message_id = dayend_messages.id and event = 'skipped')";
            self.run_listed(update, params![&to_json(&skipped)])?;
        }
        Ok(())
    }
}

pub(super) fn shortened(reason: &str) -> String {
    storable(&reason.chars().take(MOST_REASON_CHARS).collect::<String>())
}

/// A reason without the values in it, so that messages which went wrong in the same way have the same.
pub(super) fn cause_of(reason: &str) -> String {
    static VALUE: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        let pattern = r#"(constraint "[^"]*"|status (?:was )?\d+)|"(?:[^"\\]|\\.)*"|'[^']*'|\(.*\)|-?\b\d[\w.:-]*"#;
        regex::Regex::new(pattern).expect("the pattern is valid")
    });
    VALUE
        .replace_all(reason, |found: &regex::Captures| found.get(1).map_or("…", |kept| kept.as_str()).to_owned())
        .into()
}
