//! What an operator does to messages. Each act is audited.

use std::collections::BTreeSet;

use dayend_port::params;
use dayend_record::Result;
use jiff::Timestamp;

use super::events::NewEvent;
use super::offers::PAGE_MESSAGES;
use super::settle::{cause_of, shortened};
use super::take::{HOLD_COLUMNS, Hold, in_lane};
use super::{Delivery, Fate, Posting, Settlement, new_mark};
use crate::Store;
use crate::journal::storable;
use crate::session::{Session, to_json};

/// Messages of one subscription, or with `None` those that no subscription has taken.
#[derive(Clone, Copy, Debug)]
pub struct Target<'t> {
    pub subscription: Option<&'t str>,
    pub ids: &'t [i64],
    pub actor: &'t str,
    pub note: Option<&'t str>,
}

#[derive(Clone, Debug)]
pub struct Edit {
    pub id: i64,
    pub body: Vec<u8>,
}

impl Store {
    /// The oldest of these that fit a page, as their subscription would deliver them now.
    pub fn held_deliveries(&self, subscription: &str, ids: &[i64]) -> Result<Vec<Delivery>> {
        let select = format!("select {HOLD_COLUMNS} from dayend_holds where {{holds of ids}}");
        self.read(|session| {
            let holds = session.rows(&select, params![subscription, &to_json(&ids)], Hold::from_row)?;
            session.load_held(subscription, holds)
        })
    }

    /// Has suspended and unrouted messages tried again. Gives those that were.
    pub fn resume_messages(&self, target: &Target) -> Result<Vec<i64>> {
        self.change(|session| session.resume_messages(target))
    }

    /// Ends suspended and unrouted messages, and those held behind a suspended one. Their bodies are kept.
    pub fn discard_messages(&self, target: &Target) -> Result<Vec<i64>> {
        self.change(|session| {
            let Some(name) = target.subscription else {
                let ids = session.claim_unrouted(target.ids)?;
                return session.record_act(target, &ids, "discard", "discarded").map(|()| ids);
            };
            session.lock_subscription(name)?;
            session.nudge()?;
            // Behind any other, it may be on its way.
            let first = in_lane("h.lane").replace('?', "h.subscription");
            let is_still =
                format!("(state in ('suspended', 'unrouted') or (select l.state {first} limit 1) = 'suspended')");
            let (ids, lanes) = session.holds_where(name, target.ids, &is_still)?;
            let unfinished = ids.len() - session.holds_where(name, &ids, "state = 'unrouted'")?.0.len();
            session.delete_holds(name, &ids)?;
            session.order_lanes(name, lanes)?;
            let update =
                "update dayend_positions set finished = finished + ?, discarded = discarded + ? where subscription = ?";
            session.execute(update, params![unfinished, ids.len(), name])?;
            session.record_act(target, &ids, "discard", "discarded").map(|()| ids)
        })
    }

    /// Gives suspended or unrouted messages another body on one subscription. The original stays as it is.
    /// It resumes them in the same transaction, since an edit that was left half done could not be asked for again.
    pub fn edit_messages(
        &self,
        name: &str,
        edits: &[Edit],
        resumes: bool,
        actor: &str,
        note: Option<&str>,
    ) -> Result<Vec<i64>> {
        let update = "update dayend_holds set bytes = ? where subscription = ? and message_id = ?
                      and state in ('suspended', 'unrouted')";
        self.change(|session| {
            session.lock_subscription(name)?;
            let mut events = Vec::new();
            for Edit { id, body } in edits {
                if session.execute(update, params![body.len(), name, *id])? == 1 {
                    let detail = note.map(storable);
                    events.push(NewEvent { message: *id, event: "edited", actor: Some(actor), detail, body });
                }
            }
            session.add_events(name, &events)?;
            let ids: Vec<i64> = events.iter().map(|event| event.message).collect();
            let target = Target { subscription: Some(name), ids: &ids, actor, note };
            session.audit_act(&target, &ids, "edit")?;
            if resumes {
                session.resume_messages(&Target { note: None, ..target })?;
            }
            Ok(ids)
        })
    }

    /// Records that destinations have a held message after all.
    pub fn note_delivered(&self, name: &str, delivery: &Delivery) -> Result<()> {
        let update = "update dayend_holds set done = ? where subscription = ? and message_id = ?";
        let done = to_json(&delivery.done);
        self.change_unlocked(|session| session.execute(update, params![&done, name, delivery.message.id])).map(drop)
    }

    /// Suspends messages that are held or in hand, and takes the route from whoever works on them. Gives those that
    /// were: one that lies beyond the next page of the backlog is not.
    pub fn suspend_messages(&self, name: &str, target: &Target) -> Result<Vec<i64>> {
        let note = target.note.map_or(String::new(), |note| format!(": {note}"));
        let reason = shortened(&format!("suspended by {}{note}", target.actor));
        let suspend = "update dayend_holds set state = 'suspended', due_at = 0, since = {now}, reason = ?, cause = ?
                       where {holds of ids}";
        self.change(|session| {
            let found = session.lock_subscription(name)?;
            session.nudge()?;
            let mut fresh = session.take_fresh(&found, PAGE_MESSAGES)?;
            fresh.truncate(fresh.iter().rposition(|it| target.ids.contains(&it.message.id)).map_or(0, |at| at + 1));
            if !fresh.is_empty() {
                let fates = fresh.into_iter().map(|it| (it, Fate::Held)).collect();
                session.settle(name, &Settlement { fates, ..Settlement::default() }, new_mark())?;
                // Only the route can read their keys, which it does before it delivers again.
                session.execute("update dayend_positions set keyed_by = null where subscription = ?", params![name])?;
            }
            let ids = session.holds_where(name, target.ids, "state in ('ready', 'held')")?.0;
            if !ids.is_empty() {
                session.run_listed(suspend, params![&reason, &cause_of(&reason), name, &to_json(&ids)])?;
                let fence = "update dayend_positions set fence = fence + 1, owner = null where subscription = ?";
                session.execute(fence, params![name])?;
            }
            session.record_act(target, &ids, "suspend", "suspended").map(|()| ids)
        })
    }
}

impl Session<'_> {
    fn resume_messages(&mut self, target: &Target) -> Result<Vec<i64>> {
        let Some(name) = target.subscription else { return self.publish_unrouted(target) };
        self.lock_subscription(name)?;
        self.nudge()?;
        let (ids, lanes) = self.holds_where(name, target.ids, "state in ('suspended', 'unrouted')")?;
        let unrouted = self.holds_where(name, target.ids, "state = 'unrouted'")?.0;
        let update = "update dayend_positions set finished = finished - ? where subscription = ?";
        self.execute(update, params![unrouted.len(), name])?;
        self.reopen(name, &ids, lanes)?;
        self.record_act(target, &ids, "resume", "resumed").map(|()| ids)
    }

    fn holds_where(&mut self, name: &str, ids: &[i64], condition: &str) -> Result<(Vec<i64>, BTreeSet<String>)> {
        let select = format!(
            "select message_id, lane from dayend_holds h
             where {{holds of ids}} and {condition} order by message_id"
        );
        let found =
            self.rows(&select, params![name, &to_json(&ids)], |row| Ok((row.take::<i64>()?, row.take::<String>()?)))?;
        Ok(found.into_iter().unzip())
    }

    /// Lets those that are suspended or unrouted go on when their turn comes.
    pub(super) fn reopen(&mut self, name: &str, ids: &[i64], lanes: BTreeSet<String>) -> Result<()> {
        let update = "update dayend_holds set state = case lane when '' then 'ready' else 'held' end, tries = 0,
                        due_at = 0, awaits = null
                      where {holds of ids} and state in ('suspended', 'unrouted')";
        self.run_listed(update, params![name, &to_json(&ids)])?;
        self.order_lanes(name, lanes)
    }

    pub(super) fn claim_unrouted(&mut self, ids: &[i64]) -> Result<Vec<i64>> {
        let update = "update dayend_messages set unrouted = 0 where id {in ids} and unrouted + 0 = 1 returning id";
        let mut claimed: Vec<i64> = self.column(update, params![&to_json(&ids)])?;
        claimed.sort_unstable();
        Ok(claimed)
    }

    /// Every subscription has read past them, so each is published anew.
    fn publish_unrouted(&mut self, target: &Target) -> Result<Vec<i64>> {
        self.lock_head()?;
        let ids = self.claim_unrouted(target.ids)?;
        for id in &ids {
            let only_for =
                "select subscription from dayend_message_events e join dayend_messages m on m.id = message_id
                            where m.id = ? and is_private = 1 and event = 'skipped'";
            let only_for = self.column(only_for, params![*id])?.pop();
            let content = self.messages(&[*id])?.swap_remove(0).content;
            self.append(&[&[Posting { content, name: None, only_for, parent: Some(*id) }]], new_mark(), false)?;
        }
        self.record_act(target, &ids, "resume", "republished").map(|()| ids)
    }

    /// Times never go down along the log, so no index is needed.
    pub(super) fn first_id_since(&mut self, since: Timestamp) -> Result<i64> {
        let (mut low, mut high) = (1, self.number("select last_id from dayend_broker", &[])? + 1);
        while low < high {
            let middle = low + (high - low) / 2;
            let next = "select at from dayend_messages where id >= ? order by id limit 1";
            match self.column::<i64>(next, params![middle])?.pop() {
                Some(at) if at < since.as_millisecond() => low = middle + 1,
                _ => high = middle,
            }
        }
        Ok(low)
    }

    fn record_act(&mut self, target: &Target, ids: &[i64], verb: &str, event: &str) -> Result<()> {
        let (actor, detail) = (Some(target.actor), target.note.map(storable));
        let events = ids.iter().map(|&message| NewEvent { message, event, actor, detail: detail.clone(), body: &[] });
        self.add_events(target.subscription.unwrap_or_default(), &events.collect::<Vec<_>>())?;
        self.audit_act(target, ids, verb)
    }

    fn audit_act(&mut self, target: &Target, ids: &[i64], verb: &str) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let place = target.subscription.map_or("unrouted".to_owned(), |name| format!("on {name}"));
        let ids: Vec<String> = ids.iter().map(i64::to_string).collect();
        let note = target.note.map_or(String::new(), |note| format!(": {note}"));
        self.audit_messages(target.actor, &format!("{verb}-message"), &format!("{} {place}{note}", ids.join(", ")))
    }
}
