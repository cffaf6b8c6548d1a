//! Reads what a subscription may work on next. Nothing changes until it is settled.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use dayend_port::{SqlRow, params};
use dayend_record::Result;

use super::message::MESSAGE_COLUMNS;
use super::offers::{PAGE_BYTES, PAGE_MESSAGES};
use super::{Lease, Message, Subscription};
use crate::Store;
use crate::session::{Session, to_json};

/// With this many lanes ready, their first messages make a page by themselves.
const MOST_LANES_FOLLOWED: usize = 100;

/// Which messages one keeps its order among.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Lane {
    /// It has no key, and holds nothing back.
    #[default]
    Free,
    Key(String),
    /// Its key cannot be read, so it holds back all that is behind it.
    Whole,
}

impl Lane {
    pub(super) fn stored(&self) -> String {
        match self {
            Lane::Free => String::new(),
            Lane::Key(key) => format!("={key}"),
            Lane::Whole => "!".to_owned(),
        }
    }

    pub(super) fn from_stored(text: &str) -> Lane {
        match text.strip_prefix('=') {
            Some(key) => Lane::Key(key.to_owned()),
            None if text.is_empty() => Lane::Free,
            None => Lane::Whole,
        }
    }

    pub fn key(&self) -> Option<&str> {
        if let Lane::Key(key) = self { Some(key) } else { None }
    }
}

/// A message on its way through one subscription.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delivery {
    /// With the body that an operator gave it, if one did.
    pub message: Message,
    /// At first, that of the envelope's key.
    pub lane: Lane,
    /// The lane that it is held in. `None` if it is read for the first time.
    pub held_in: Option<Lane>,
    /// How many replays came before it was read. With the id, it names the delivery.
    pub round: i64,
    pub tries: i64,
    /// A mark for each destination that has it already. See [`label_in`].
    pub done: Vec<String>,
    /// What last went wrong with it.
    pub reason: Option<String>,
    pub is_edited: bool,
    /// An operator discarded it before the replay that brings it back.
    pub is_discarded: bool,
}

/// The part of a destination's mark that is for people. What stands before a tab is the broker's own.
pub fn label_in(mark: &str) -> &str {
    mark.rsplit('\t').next().unwrap_or(mark)
}

#[derive(Debug, Default)]
pub struct Page {
    /// In the order of their ids. Held ones come with all that is before them in their lane.
    pub deliveries: Vec<Delivery>,
    /// How long until a held message is due, if that is why there are no more.
    pub next_due: Option<Duration>,
}

pub(super) struct Hold {
    pub id: i64,
    pub lane: String,
    state: String,
    due_in_ms: i64,
    round: i64,
    tries: i64,
    bytes: usize,
    done: Vec<String>,
    reason: Option<String>,
}

pub(super) const HOLD_COLUMNS: &str = "message_id, lane, state, due_at - {now}, round, tries, bytes, done, reason";

impl Hold {
    pub fn from_row(row: &mut SqlRow) -> Result<Hold> {
        Ok(Hold {
            id: row.take()?,
            lane: row.take()?,
            state: row.take()?,
            due_in_ms: row.take()?,
            round: row.take()?,
            tries: row.take()?,
            bytes: row.take()?,
            done: row.take_json()?,
            reason: row.take()?,
        })
    }
}

/// The holds in the lane that `lane` gives, oldest first. Told of an equality, PostgreSQL may walk all holds by id.
pub(super) fn in_lane(lane: &str) -> String {
    format!(
        "from dayend_holds l where l.subscription = ? and l.lane >= {lane} and l.lane <= {lane}
         order by l.lane, l.message_id"
    )
}

impl Store {
    /// The held messages that are due. `None` once the lease is lost.
    pub fn take_held(&self, lease: &Lease) -> Result<Option<Page>> {
        self.take(lease, |session, found| session.take_held(found, PAGE_MESSAGES as usize, true))
    }

    /// The held messages that are due or, if none is, the next that it has not read.
    pub fn take_next(&self, lease: &Lease) -> Result<Option<Page>> {
        self.take(lease, |session, found| {
            let held = session.take_held(found, PAGE_MESSAGES as usize, true)?;
            match held.deliveries.is_empty() {
                true => Ok(Page { deliveries: session.take_fresh(found, PAGE_MESSAGES)?, ..held }),
                false => Ok(held),
            }
        })
    }

    /// The next messages that it has not read. `None` once the lease is lost.
    pub fn take_fresh(&self, lease: &Lease) -> Result<Option<Page>> {
        self.take(lease, |session, found| {
            Ok(Page { deliveries: session.take_fresh(found, PAGE_MESSAGES)?, next_due: None })
        })
    }

    fn take(&self, lease: &Lease, take: impl Fn(&mut Session, &Subscription) -> Result<Page>) -> Result<Option<Page>> {
        self.read(|session| match session.find_subscription(&lease.subscription)? {
            Some(found) if found.fence != lease.fence => Ok(None),
            Some(found) if found.is_paused || found.backlog == 0 => Ok(Some(Page::default())),
            Some(found) => take(session, &found).map(Some),
            None => Ok(None),
        })
    }

    /// The last run of messages that the subscription was offered up to an id, oldest first. Empty if none is kept.
    pub fn offered_up_to(&self, subscription: &str, id: i64) -> Result<Vec<Message>> {
        let select = "select first_id, last_id from dayend_offers where subscription = ? and last_id <= ?
                      order by last_id desc limit 1";
        self.read(|session| {
            let run = session.rows(select, params![subscription, id], |row| Ok(row.take::<i64>()?..=row.take()?))?;
            session.messages(&run.into_iter().flatten().collect::<Vec<_>>())
        })
    }

    /// Those of these messages' lanes in which an earlier message is unfinished.
    pub fn occupied_lanes(&self, subscription: &str, fresh: &[Delivery]) -> Result<HashSet<Lane>> {
        self.read(|session| session.occupied_lanes(subscription, fresh))
    }
}

impl Session<'_> {
    pub(super) fn occupied_lanes(&mut self, subscription: &str, fresh: &[Delivery]) -> Result<HashSet<Lane>> {
        let any = "select message_id from dayend_holds where subscription = ? and lane > '' order by lane limit 1";
        if fresh.iter().all(|it| it.lane == Lane::Free) || self.number(any, params![subscription])? == 0 {
            return Ok(HashSet::new());
        }
        let lanes: HashSet<String> =
            fresh.iter().filter(|it| it.lane.key().is_some()).map(|it| it.lane.stored()).collect();
        let select = format!("select k.value from {{texts}} k where (select 1 {} limit 1) = 1", in_lane("k.value"));
        let found: Vec<String> = self.column(&select, params![&to_json(&lanes), subscription])?;
        Ok(found.iter().map(|lane| Lane::from_stored(lane)).collect())
    }

    pub(super) fn take_held(&mut self, of: &Subscription, most: usize, with_followers: bool) -> Result<Page> {
        let name = &of.wants.name;
        let select = format!(
            "select {HOLD_COLUMNS} from dayend_holds where subscription = ? and state = 'ready' and message_id + 0 <= ?
             order by due_at, message_id limit ?"
        );
        let mut last = i64::MAX;
        let mut holds = self.rows(&select, params![name, last, most], Hold::from_row)?;
        // Nothing passes a message whose key is unknown.
        if !holds.is_empty()
            && let Some(id) =
                self.column(&format!("select message_id {} limit 1", in_lane("'!'")), params![name])?.pop()
        {
            last = id;
            holds = self.rows(&select, params![name, last, most], Hold::from_row)?;
        }
        let next_due = holds.iter().find(|hold| hold.due_in_ms > 0).map(|hold| hold.due_in_ms.unsigned_abs());
        holds.retain(|hold| hold.due_in_ms <= 0);
        if with_followers && holds.len() <= MOST_LANES_FOLLOWED {
            let (behind, each) = (format!("select {HOLD_COLUMNS} {} limit ?", in_lane("?")), most / holds.len().max(1));
            for index in 0..holds.len() {
                let lane = holds[index].lane.clone();
                if !lane.is_empty() {
                    let all = self.rows(&behind, params![name, &lane, &lane, each], Hold::from_row)?;
                    holds.extend(all.into_iter().skip(1).take_while(|hold| hold.state == "held" && hold.id <= last));
                }
            }
        }
        Ok(Page { deliveries: self.load_held(name, holds)?, next_due: next_due.map(Duration::from_millis) })
    }

    /// As many of the oldest as fit a page.
    pub(super) fn load_held(&mut self, subscription: &str, mut holds: Vec<Hold>) -> Result<Vec<Delivery>> {
        holds.sort_by_key(|hold| hold.id);
        let mut bytes = 0;
        let fitting = holds.iter().take_while(|hold| {
            bytes += hold.bytes;
            bytes - hold.bytes < PAGE_BYTES
        });
        let messages = self.messages(&fitting.map(|hold| hold.id).collect::<Vec<_>>())?;
        let mut holds: HashMap<i64, Hold> = holds.into_iter().map(|hold| (hold.id, hold)).collect();
        let deliveries = messages.into_iter().filter_map(|message| {
            let Hold { lane, round, tries, done, reason, .. } = holds.remove(&message.id)?;
            let lane = Lane::from_stored(&lane);
            Some(Delivery { held_in: Some(lane.clone()), lane, tries, done, reason, ..Delivery::fresh(message, round) })
        });
        self.with_operators_acts(subscription, deliveries.collect())
    }

    pub(super) fn take_fresh(&mut self, of: &Subscription, most: i64) -> Result<Vec<Delivery>> {
        let name = &of.wants.name;
        let select = "select first_id, last_id, bytes from dayend_offers
                      where subscription = ? and last_id > ?
                        and not exists (select 1 from dayend_holds where subscription = ? and lane = '!')
                      order by last_id limit ?";
        let read = |row: &mut SqlRow| Ok((row.take()?, row.take()?, row.take()?));
        let mut from = of.read_to;
        loop {
            let offers: Vec<(i64, i64, usize)> = self.rows(select, params![name, from, name, most], read)?;
            let (mut ids, mut bytes) = (Vec::new(), 0);
            for (first, last, size) in offers {
                if bytes < PAGE_BYTES {
                    ids.extend((first.max(from + 1)..=last).take(most as usize - ids.len()));
                    bytes += size;
                }
            }
            let deliveries: Vec<_> = self.messages(&ids)?.into_iter().map(|it| Delivery::fresh(it, of.round)).collect();
            match ids.last() {
                // A replay can reach back among messages of which some are no longer kept.
                Some(&last) if deliveries.is_empty() => from = last,
                _ if of.round > 0 => return self.with_operators_acts(name, deliveries),
                _ => return Ok(deliveries),
            }
        }
    }

    /// `ids` are in order.
    pub(super) fn messages(&mut self, ids: &[i64]) -> Result<Vec<Message>> {
        let select =
            |which: &str| format!("select {MESSAGE_COLUMNS} from dayend_messages where id {which} order by id");
        match *ids {
            [] => Ok(Vec::new()),
            [first, .., last] if last - first + 1 == ids.len() as i64 => {
                self.rows(&select("between ? and ?"), params![first, last], Message::from_row)
            }
            _ => self.rows(&select("{in ids}"), params![&to_json(&ids)], Message::from_row),
        }
    }

    fn with_operators_acts(&mut self, subscription: &str, mut deliveries: Vec<Delivery>) -> Result<Vec<Delivery>> {
        if deliveries.is_empty() {
            return Ok(deliveries);
        }
        let ids: Vec<i64> = deliveries.iter().map(|it| it.message.id).collect();
        let select = "select message_id, event, body from dayend_message_events
                      where message_id {in ids} and subscription = ? and event in ('edited', 'resumed', 'discarded')
                      order by id";
        let read = |row: &mut SqlRow| Ok((row.take::<i64>()?, row.take::<String>()?, row.take()?));
        for (id, event, body) in self.rows(select, params![&to_json(&ids), subscription], read)? {
            let Ok(place) = ids.binary_search(&id) else { continue };
            let delivery = &mut deliveries[place];
            let content = &mut delivery.message.content;
            match &*event {
                "edited" => (content.body, content.details.flaw, delivery.is_edited) = (body, None, true),
                "resumed" => content.details.may_repeat = None,
                _ => delivery.is_discarded = true,
            }
        }
        Ok(deliveries)
    }
}

impl Delivery {
    pub fn fresh(message: Message, round: i64) -> Delivery {
        Delivery {
            lane: message.content.key.clone().map_or(Lane::Free, Lane::Key),
            message,
            held_in: None,
            round,
            tries: 0,
            done: Vec::new(),
            reason: None,
            is_edited: false,
            is_discarded: false,
        }
    }
}
