//! Takes a subscription back along the log.

use std::collections::HashSet;

use dayend_port::{SqlRow, params};
use dayend_record::Result;
use jiff::Timestamp;

use super::Subscription;
use super::offers::Offers;
use crate::Store;
use crate::session::{Session, to_json};

impl Store {
    /// Has the subscription read again all that was stored since then. Gives its new backlog.
    pub fn replay(&self, name: &str, since: Timestamp, actor: &str) -> Result<i64> {
        self.change(|session| {
            session.lock_subscription(name)?;
            session.nudge()?;
            let (found, from) = (session.subscription(name)?, session.first_id_since(since)?);
            let has_gained = session.offer_anew(&found, from)?;
            let read_to = found.read_to.min(from - 1);
            session.execute(
                "delete from dayend_holds where subscription = ? and message_id > ?",
                params![name, read_to],
            )?;
            let forget = "delete from dayend_message_events
                          where subscription = ? and message_id > ? and event in ('filtered', 'skipped', 'looped')";
            session.execute(forget, params![name, read_to])?;
            let unread = "select cast(sum((select count(*) from dayend_messages
                                           where id between first_id and last_id and id + 0 > ?)) as bigint)
                          from dayend_offers where subscription = ? and last_id > ?";
            let held = "select count(*) from dayend_holds where subscription = ? and state <> 'unrouted'";
            let backlog =
                session.number(unread, params![read_to, name, read_to])? + session.number(held, params![name])?;
            // A new round gives new receipts, which must not reach a message that is on its way and is not replayed.
            let older = "dayend_offers where subscription = ? and last_id > ? and first_id < ?";
            let is_new_round =
                read_to < found.read_to || has_gained && !session.exists(older, params![name, read_to, from])?;
            // By the clock, since a count would come again after a removal or a restore.
            let next_round = session.number("select {now}", &[])?.max(found.round + 1);
            let round = if is_new_round { next_round } else { found.round };
            let update = "update dayend_positions set read_to = ?, round = ?, fence = fence + 1, owner = null,
                            finished = (select offered from dayend_subscriptions where name = ?) - ?
                          where subscription = ?";
            session.execute(update, params![read_to, round, name, backlog, name])?;
            session.audit_messages(actor, "replay", &format!("{name} since {since}")).map(|()| backlog)
        })
    }
}

impl Session<'_> {
    /// From this id on, offers what the subscription's pattern matches now, and what it has not finished. Says
    /// whether any of that is new to it.
    fn offer_anew(&mut self, to: &Subscription, from: i64) -> Result<bool> {
        let name = &to.wants.name;
        let runs =
            "select first_id, last_id from dayend_offers where subscription = ? and last_id >= ? order by last_id";
        let runs: Vec<(i64, i64)> = self.rows(runs, params![name, from], |row| Ok((row.take()?, row.take()?)))?;
        let was_offered = |id: i64| runs.get(runs.partition_point(|run| run.1 < id)).is_some_and(|run| run.0 <= id);
        let cut = "update dayend_offers set last_id = ? where subscription = ? and last_id >= ? and first_id < ?";
        self.execute(cut, params![from - 1, name, from, from])?;
        self.execute("delete from dayend_offers where subscription = ? and last_id >= ?", params![name, from])?;
        let select =
            "select id, topic, length(body), is_private from dayend_messages where id >= ? order by id limit 5000";
        let held = "select message_id from dayend_holds where message_id between ? and ? and subscription = ?";
        // While it was unrouted, an operator let it go or had a copy take its place.
        let ended = "select message_id from dayend_message_events
                     where message_id between ? and ? and subscription = '' and event in ('discarded', 'republished')";
        let read = |row: &mut SqlRow| Ok((row.take()?, row.take()?, row.take()?, row.take()?));
        let (mut first, mut has_gained) = (from, false);
        loop {
            let page: Vec<(i64, String, usize, bool)> = self.rows(select, params![first], read)?;
            let Some(&(last, ..)) = page.last() else { return Ok(has_gained) };
            let held: HashSet<i64> = self.column(held, params![first, last, name])?.into_iter().collect();
            let ended: HashSet<i64> = self.column(ended, params![first, last])?.into_iter().collect();
            let (mut offers, mut gained, mut lost, mut kept) = (Offers::default(), Vec::new(), Vec::new(), Vec::new());
            for (id, topic, bytes, is_private) in page {
                let was_offered = was_offered(id);
                let is_owed = was_offered && (is_private || id > to.read_to || held.contains(&id));
                let matches = !is_private && to.wants.pattern.as_ref().is_some_and(|it| it.matches(&topic));
                if (is_owed || matches) && !ended.contains(&id) {
                    offers.push(id, bytes);
                    if was_offered { &mut kept } else { &mut gained }.push(id);
                } else if was_offered {
                    lost.push(id);
                }
            }
            self.add_offers(name, &offers)?;
            has_gained |= !gained.is_empty();
            for (change, ids) in [
                ("takers = takers + 1, unrouted = 0 where", gained),
                ("takers = takers - 1 where", lost),
                ("unrouted = 0 where unrouted + 0 = 1 and", kept),
            ] {
                self.run_listed(
                    &format!("update dayend_messages set {change} id {{in ids}}"),
                    params![&to_json(&ids)],
                )?;
            }
            first = last + 1;
        }
    }
}
