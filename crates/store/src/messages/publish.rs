//! Appends to the log, and offers what is new to the subscriptions that want it.

use std::collections::HashMap;
use std::fmt;

use dayend_port::{Param, TopicPattern, params};
use dayend_record::{Fault, Result, thousands};

use super::offers::Offers;
use super::{Details, Lease, Posting, new_mark};
use crate::Store;
use crate::session::{Session, to_json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Published {
    pub id: i64,
    /// A message of this name was there already, and `id` is its.
    pub is_duplicate: bool,
}

/// A subscription that wants the messages has reached its backlog limit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Full {
    pub subscription: String,
    pub limit: i64,
}

impl fmt::Display for Full {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let limit = thousands(self.limit.unsigned_abs());
        write!(f, "`{}` has reached its backlog limit of {limit} messages", self.subscription)
    }
}

/// For each batch, its messages' ids or why none of them was stored. Then the subscriptions that have news.
pub type Appended = (Vec<Result<Vec<Published>, Full>>, Vec<String>);

struct Taker {
    name: String,
    pattern: Option<TopicPattern>,
    limit: Option<i64>,
    backlog: i64,
    offers: Offers,
}

impl Taker {
    fn wants(&self, posting: &Posting) -> bool {
        match &posting.only_for {
            Some(only) => *only == self.name,
            None => self.pattern.as_ref().is_some_and(|pattern| pattern.matches(&posting.content.topic)),
        }
    }

    fn as_full(&self) -> Option<Full> {
        self.limit.filter(|limit| self.backlog >= *limit).map(|limit| Full { subscription: self.name.clone(), limit })
    }
}

impl Store {
    /// Stores several senders' batches with one sync. A batch is stored whole or not at all.
    pub fn publish(&self, batches: &[&[Posting]]) -> Result<Appended> {
        self.publish_if(batches, |_| Ok(()))
    }

    /// For what a route takes in from outside. Once another has the route, that one is given the same messages.
    pub fn publish_as(&self, lease: &Lease, batch: &[Posting]) -> Result<Appended> {
        self.publish_if(&[batch], |session| {
            session.lock_head()?;
            let select = "select fence from dayend_positions where subscription = ?";
            let is_ours = session.number(select, params![&lease.subscription])? == lease.fence;
            if is_ours { Ok(()) } else { Err(Fault::stopped()) }
        })
    }

    fn publish_if(&self, batches: &[&[Posting]], allows: impl Fn(&mut Session) -> Result<()>) -> Result<Appended> {
        let (mark, mut tried) = (new_mark(), None::<Appended>);
        self.change_unlocked(|session| {
            allows(session)?;
            if let Some(earlier) = tried.clone() {
                session.lock_head()?;
                let first = earlier.0.iter().flatten().flatten().find(|it| !it.is_duplicate).map_or(0, |it| it.id);
                if session.number("select id from dayend_messages where id = ? and mark = ?", params![first, mark])? > 0
                {
                    return Ok(earlier);
                }
            }
            Ok(tried.insert(session.append(batches, mark, true)?).clone())
        })
    }

    /// A subscription, other than `own`, that would refuse a message on one of these topics.
    pub fn find_full(&self, topics: &[&str], own: &str) -> Result<Option<Full>> {
        let mut takers = self.read(|session| session.takers())?;
        takers.retain(|it| it.name != own && topics.iter().any(|topic| it.pattern.iter().any(|it| it.matches(topic))));
        Ok(takers.iter().find_map(Taker::as_full))
    }

    /// Tells this store's messages from those of any other.
    pub fn broker_id(&self) -> Result<String> {
        let known =
            |session: &mut Session| Ok(session.column::<String>("select uuid from dayend_broker", &[])?.concat());
        match self.read(known)? {
            id if id.is_empty() => self.change_unlocked(|session| {
                let fresh = uuid::Uuid::new_v4().simple().to_string();
                session.execute("update dayend_broker set uuid = ? where uuid = ''", params![&fresh])?;
                known(session)
            }),
            id => Ok(id),
        }
    }

    /// Two numbers: one moves when a message is stored, and one when routes have other cause to look again.
    pub fn message_pulse(&self) -> Result<(i64, i64)> {
        let select = "select last_id, nudges from dayend_broker";
        Ok(self.read(|session| session.rows(select, &[], |row| Ok((row.take()?, row.take()?))))?.swap_remove(0))
    }
}

impl Session<'_> {
    fn takers(&mut self) -> Result<Vec<Taker>> {
        let select = "select name, pattern, backlog_limit, offered - finished
                      from dayend_subscriptions join dayend_positions on subscription = name";
        self.rows(select, &[], |row| {
            Ok(Taker {
                name: row.take()?,
                pattern: row.take::<Option<String>>()?.and_then(|pattern| pattern.parse().ok()),
                limit: row.take()?,
                backlog: row.take()?,
                offers: Offers::default(),
            })
        })
    }

    pub(super) fn append(&mut self, batches: &[&[Posting]], mark: i64, heeds_limits: bool) -> Result<Appended> {
        // Ids are taken for all, and the few that go unused are given back.
        let count = batches.iter().map(|batch| batch.len() as i64).sum::<i64>();
        let turn = "update dayend_broker
                    set last_id = last_id + ?, last_at = case when last_at < {now} then {now} else last_at end
                    returning last_id, last_at, {unfrozen}";
        let (taken_to, at): (i64, i64) =
            self.rows(turn, params![count], |row| Ok((row.take()?, row.take()?)))?.swap_remove(0);
        let mut last_id = taken_to - count;
        let mut takers = self.takers()?;
        let names: Vec<Vec<Option<String>>> =
            batches.iter().map(|batch| batch.iter().map(Posting::full_name).collect()).collect();
        let mut known = self.known_names(&names.iter().flatten().flatten().collect::<Vec<_>>())?;
        let (mut results, mut fresh, mut new_names) = (Vec::new(), Vec::new(), Vec::new());
        for (batch, names) in batches.iter().zip(&names) {
            let is_wanted_by = |taker: &Taker| {
                let is_new = |name: &Option<String>| name.as_ref().is_none_or(|name| !known.contains_key(name));
                batch.iter().zip(names).any(|(posting, name)| is_new(name) && taker.wants(posting))
            };
            let full = takers.iter().find_map(|taker| taker.as_full().filter(|_| heeds_limits && is_wanted_by(taker)));
            let publish = |(posting, name): (_, &Option<String>)| {
                if let Some(&id) = name.as_ref().and_then(|name| known.get(name)) {
                    return Published { id, is_duplicate: true };
                }
                last_id += 1;
                if let Some(name) = name {
                    known.insert(name.clone(), last_id);
                    new_names.push((name.clone(), last_id));
                }
                fresh.push((last_id, offer_to(&mut takers, posting, last_id), posting));
                Published { id: last_id, is_duplicate: false }
            };
            results.push(full.map_or_else(|| Ok(batch.iter().zip(names).map(publish).collect()), Err));
        }
        if last_id != taken_to {
            self.execute("update dayend_broker set last_id = ?", params![last_id])?;
        }
        if fresh.is_empty() {
            return Ok((results, Vec::new()));
        }
        self.insert_messages(&fresh, at, mark)?;
        let named: Vec<Vec<Param>> = new_names.iter().map(|(name, id)| params![name, *id, at].to_vec()).collect();
        self.database.insert_rows("dayend_message_names (name, message_id, at)", &named)?;
        takers.retain(|taker| !taker.offers.is_empty());
        takers.iter().try_for_each(|taker| self.add_offers(&taker.name, &taker.offers))?;
        Ok((results, takers.into_iter().map(|taker| taker.name).collect()))
    }

    fn known_names(&mut self, names: &[&String]) -> Result<HashMap<String, i64>> {
        if names.is_empty() {
            return Ok(HashMap::new());
        }
        let select =
            "select k.value, (select message_id from dayend_message_names where name = k.value) from {texts} k";
        let found =
            self.rows(select, params![&to_json(&names)], |row| Ok((row.take()?, row.take::<Option<i64>>()?)))?;
        Ok(found.into_iter().filter_map(|(name, id)| Some((name, id?))).collect())
    }

    fn insert_messages(&mut self, fresh: &[(i64, i64, &Posting)], at: i64, mark: i64) -> Result<()> {
        let texts: Vec<[Option<String>; 2]> = (fresh.iter().map(|(_, _, posting)| &posting.content))
            .map(|content| {
                let headers = (!content.headers.is_empty()).then(|| to_json(&content.headers));
                [headers, (content.details != Details::default()).then(|| to_json(&content.details))]
            })
            .collect();
        let rows = fresh.iter().zip(&texts).map(|(&(id, takers, posting), [headers, details])| {
            let (content, is_private) = (&posting.content, posting.only_for.is_some());
            let place = params![id, at, mark, takers, takers == 0, posting.parent, &content.topic, is_private];
            let (key, headers, details) = (content.key.as_deref(), headers.as_deref(), details.as_deref());
            [&place[..], params![key, &content.sender, headers, details, &content.body[..]]].concat()
        });
        let into = "dayend_messages (id, at, mark, takers, unrouted, parent, topic, is_private, message_key, sender,
                      headers, details, body)";
        self.database.insert_rows(into, &rows.collect::<Vec<_>>())
    }
}

/// Says how many want it.
fn offer_to(takers: &mut [Taker], posting: &Posting, id: i64) -> i64 {
    let mut count = 0;
    for taker in takers.iter_mut().filter(|taker| taker.wants(posting)) {
        taker.offers.push(id, posting.content.body.len());
        taker.backlog += 1;
        count += 1;
    }
    count
}
