//! Removes old messages that everyone has finished.

use std::collections::HashSet;
use std::time::Duration;

use dayend_port::params;
use dayend_record::Result;

use super::offers::PAGE_MESSAGES;
use crate::Store;
use crate::admit::UNFINISHED;
use crate::model::take_duration;
use crate::session::{Session, to_json};

const SWEPT_AT_ONCE: i64 = 2000;
/// A message's name outlasts it, so that a sender that is back after a long outage is still known to repeat itself.
const NAMES_KEPT: Duration = Duration::from_secs(30 * 86_400);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Swept {
    pub removed: usize,
    /// The id to go on after, unless the sweep is over.
    pub next: Option<i64>,
}

impl Store {
    /// Looks at some messages after this id. `kept_for` gives a topic's retention, which is never below `shortest`.
    pub fn sweep_messages(&self, after: i64, shortest: Duration, kept_for: &dyn Fn(&str) -> Duration) -> Result<Swept> {
        let select = "select id, topic, {now} - at from dayend_messages where id > ? order by id limit ?";
        let mut page: Vec<(i64, String, Duration)> = self.read(|session| {
            session
                .rows(select, params![after, SWEPT_AT_ONCE], |row| Ok((row.take()?, row.take()?, take_duration(row)?)))
        })?;
        let next = page.last().filter(|(_, _, age)| *age >= shortest).map(|(id, ..)| *id);
        page.retain(|(_, topic, age)| *age >= kept_for(topic));
        let old: Vec<i64> = page.iter().map(|(id, ..)| *id).collect();
        let removed = if old.is_empty() { 0 } else { self.change(|session| session.remove_finished(old.clone()))? };
        if next.is_none() {
            self.forget_old_names()?;
        }
        Ok(Swept { removed, next })
    }

    /// The age of the oldest message that the subscription may still deliver.
    pub fn oldest_unfinished(&self, name: &str) -> Result<Duration> {
        let select = "select {now} - at from dayend_messages where id >= (select min(first) from (
                        select read_to + 1 as first from dayend_positions where subscription = ?
                        union all select min(message_id) from dayend_holds where subscription = ?) firsts)
                      order by id limit 1";
        Ok(self.read(|session| session.rows(select, params![name, name], take_duration))?.pop().unwrap_or_default())
    }

    fn forget_old_names(&self) -> Result<()> {
        let names = "delete from dayend_message_names where name in
                       (select name from dayend_message_names n where at < (select {now} - ?)
                          and not exists (select 1 from dayend_messages where id = n.message_id) limit 5000)";
        while self.change_unlocked(|session| session.execute(names, params![NAMES_KEPT.as_millis() as i64]))? > 0 {}
        Ok(())
    }
}

impl Session<'_> {
    /// The store's lock keeps a replay out, and the head's a new subscription.
    fn remove_finished(&mut self, mut ids: Vec<i64>) -> Result<usize> {
        self.lock_head()?;
        let (first, last) = (ids[0], ids[ids.len() - 1]);
        let subscriptions = self.subscriptions()?;
        // Positions are read before holds, since a message passes from the one to the other.
        for found in &subscriptions {
            let offered = self.offered(&found.wants.name, first.max(found.read_to + 1), last)?;
            ids.retain(|id| !offered.contains(id));
        }
        let held = "select message_id from dayend_holds where message_id between ? and ?";
        let held: HashSet<i64> = self.column(held, params![first, last])?.into_iter().collect();
        ids.retain(|id| !held.contains(id));
        // A step that is interrupted just after it has taken its message must find that again.
        let delete = format!(
            "delete from dayend_messages where id {{in ids}} and unrouted + 0 = 0 and id not in (
               select message_id from dayend_message_events where message_id between ? and ? and event = 'taken'
                 and detail in (select 'run ' || id || ' of ' || job from dayend_runs where {UNFINISHED}))
             returning id"
        );
        let removed: Vec<i64> = self.column(&delete, params![&to_json(&ids), first, last])?;
        self.run_listed("delete from dayend_message_events where message_id {in ids}", params![&to_json(&removed)])?;
        let emptied = "delete from dayend_offers where subscription = ? and last_id between ? and ? and not exists
                         (select 1 from dayend_messages where id between first_id and last_id)";
        for found in &subscriptions {
            self.execute(emptied, params![&found.wants.name, first, last + PAGE_MESSAGES])?;
        }
        Ok(removed.len())
    }

    /// The ids from `first` to `last` that the subscription was offered.
    pub(super) fn offered(&mut self, name: &str, first: i64, last: i64) -> Result<HashSet<i64>> {
        let select = "select first_id, last_id from dayend_offers where subscription = ? and last_id between ? and ?";
        let values = params![name, first, last + PAGE_MESSAGES];
        let runs: Vec<(i64, i64)> = self.rows(select, values, |row| Ok((row.take()?, row.take()?)))?;
        Ok(runs.into_iter().flat_map(|(from, to)| from.max(first)..=to.min(last)).collect())
    }
}
