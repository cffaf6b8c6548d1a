//! Finds messages, and says where each stands.

use std::collections::HashMap;

use dayend_port::{SqlRow, TopicPattern, params};
use dayend_record::{Fault, Result};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::events::NewEvent;
use super::{Lane, Message, Subscription, label_in};
use crate::Store;
use crate::journal::storable;
use crate::model::{take_instant, words};
use crate::session::{Session, to_json};

const PAGE: usize = 1000;

words! {
    MessageState {
        /// It waits for its turn, for another try, or for a consumer's answer.
        Pending = "pending",
        /// Behind an earlier message with its key.
        Held = "held",
        Suspended = "suspended",
        Unrouted = "unrouted",
        Delivered = "delivered",
        Filtered = "filtered",
        Skipped = "skipped",
        Looped = "looped",
        Discarded = "discarded",
    }
}

#[derive(Clone, Debug, Default)]
pub struct MessageFilter {
    /// All, if empty.
    pub ids: Vec<i64>,
    pub route: Option<String>,
    pub state: Option<MessageState>,
    /// A part of the cause, or of the reason.
    pub cause: Option<String>,
    pub key: Option<String>,
    pub topic: Option<TopicPattern>,
    /// The topics that the caller may see, if not all.
    pub within: Option<Vec<TopicPattern>>,
    /// The list goes on from this id, without it.
    pub beyond: Option<i64>,
    pub limit: usize,
}

/// A message on one route, or on none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Listed {
    pub id: i64,
    pub route: Option<String>,
    pub key: Option<String>,
    pub reason: Option<String>,
    pub state: MessageState,
    pub topic: String,
    pub sender: String,
    #[schemars(with = "String")]
    pub published_at: Timestamp,
    pub cause: Option<String>,
    pub tries: i64,
    /// Its key cannot be read, so nothing behind it is delivered.
    pub holds_route: bool,
    /// The destinations that have it, of a message that is not finished.
    pub delivered_to: Vec<String>,
}

/// The suspended messages of one route that went wrong in the same way.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Cause {
    pub route: String,
    pub cause: String,
    pub count: i64,
    pub oldest_id: i64,
    #[schemars(with = "String")]
    pub since: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub route: Option<String>,
    pub event: String,
    pub actor: Option<String>,
    pub detail: Option<String>,
    /// What an edit made of the body.
    #[serde(skip)]
    pub body: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trace {
    pub message: Message,
    /// The messages that it was made from, the first first.
    pub ancestors: Vec<i64>,
    pub routes: Vec<Listed>,
    pub events: Vec<Event>,
    /// The messages that routes made from it.
    pub children: Vec<i64>,
}

/// What the store keeps of one topic.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Traffic {
    pub topic: String,
    pub messages: i64,
    pub unrouted: i64,
    #[schemars(with = "String")]
    pub last_at: Timestamp,
}

impl MessageFilter {
    fn passes(&self, found: &Listed) -> bool {
        let mentions = |part: &String| found.cause.iter().chain(&found.reason).any(|text| text.contains(part));
        self.state.is_none_or(|state| state == found.state)
            && (self.route.is_none() || self.route == found.route)
            && (self.key.is_none() || self.key == found.key)
            && self.cause.as_ref().is_none_or(mentions)
            && self.topic.iter().all(|pattern| pattern.matches(&found.topic))
            && self.within.iter().all(|patterns| patterns.iter().any(|pattern| pattern.matches(&found.topic)))
    }

    /// These are work to do, and are found without reading the log.
    fn stored_state(&self) -> Option<MessageState> {
        self.state.filter(|it| matches!(it, MessageState::Held | MessageState::Suspended | MessageState::Unrouted))
    }
}

impl Store {
    /// Held, suspended and unrouted messages come oldest first, and any other list newest first.
    pub fn list_messages(&self, filter: &MessageFilter) -> Result<Vec<Listed>> {
        let routes = match &filter.route {
            Some(name) => vec![self.subscription(name)?],
            None => self.subscriptions()?,
        };
        let (mut found, mut beyond) = (Vec::<Listed>::new(), filter.beyond);
        loop {
            let ids = self.read(|session| session.candidates(filter, &routes, beyond))?;
            let Some(&last) = ids.last() else { return Ok(found) };
            beyond = Some(last);
            let mut page = self.read(|session| session.standings(&ids, &routes))?;
            if filter.stored_state().is_none() {
                page.sort_by_key(|it| -it.id);
            }
            for listed in page.into_iter().filter(|it| filter.passes(it)) {
                if found.len() >= filter.limit && found.last().is_none_or(|last| last.id != listed.id) {
                    return Ok(found);
                }
                found.push(listed);
            }
            if found.len() >= filter.limit {
                return Ok(found);
            }
        }
    }

    /// The largest groups first.
    pub fn suspension_causes(&self) -> Result<Vec<Cause>> {
        let select = "select cause, count(*), min(message_id), min(since) from dayend_holds
                      where subscription = ? and state = 'suspended' group by cause";
        let mut causes = Vec::new();
        for route in self.subscriptions()?.into_iter().filter(|it| it.backlog > 0).map(|it| it.wants.name) {
            causes.extend(self.read(|session| {
                session.rows(select, params![&route], |row| {
                    let (cause, count, oldest_id) = (row.take::<Option<String>>()?, row.take()?, row.take()?);
                    let since = take_instant(row)?;
                    Ok(Cause { route: route.clone(), cause: cause.unwrap_or_default(), count, oldest_id, since })
                })
            })?);
        }
        causes.sort_by_key(|it| (-it.count, it.oldest_id));
        Ok(causes)
    }

    pub fn trace_message(&self, id: i64) -> Result<Trace> {
        let event = |row: &mut SqlRow| {
            let (at, route) = (take_instant(row)?, row.take::<String>()?);
            let route = Some(route).filter(|name| !name.is_empty());
            Ok(Event { at, route, event: row.take()?, actor: row.take()?, detail: row.take()?, body: row.take()? })
        };
        let events = "select at, subscription, event, actor, detail, body from dayend_message_events
                      where message_id = ? order by id";
        self.read(|session| {
            let Some(message) = session.messages(&[id])?.pop() else {
                return Err(Fault::definition(format!("there is no message {id}"))
                    .hint("`dayend messages list` shows those that are kept"));
            };
            let routes = session.subscriptions()?;
            let (mut ancestors, mut parent) = (Vec::new(), message.parent);
            while let Some(id) = parent {
                ancestors.insert(0, id);
                parent =
                    session.column("select parent from dayend_messages where id = ?", params![id])?.pop().flatten();
            }
            Ok(Trace {
                ancestors,
                message,
                routes: session.standings(&[id], &routes)?,
                events: session.rows(events, params![id], event)?,
                children: session
                    .column("select id from dayend_messages where parent = ? order by id + 0", params![id])?,
            })
        })
    }

    /// It reads the whole log.
    pub fn topic_traffic(&self) -> Result<Vec<Traffic>> {
        let select = "select topic, count(*), count(nullif(unrouted, 0)), max(at) from dayend_messages
                      where is_private = 0 group by topic order by topic";
        self.read(|session| {
            session.rows(select, &[], |row| {
                let (topic, messages, unrouted) = (row.take()?, row.take()?, row.take()?);
                Ok(Traffic { topic, messages, unrouted, last_at: take_instant(row)? })
            })
        })
    }

    /// For a step that waits: the id after which the messages since then begin.
    pub fn last_message_before(&self, time: Timestamp) -> Result<i64> {
        self.read(|session| Ok(session.first_id_since(time)? - 1))
    }

    /// The first such message that is either after this id or unrouted. If none, the id to look after next time.
    pub fn find_message(&self, topic: &TopicPattern, key: Option<&str>, after: i64) -> Result<Result<Message, i64>> {
        let key = key.map(storable);
        self.read(|session| {
            let head = session.number("select last_id from dayend_broker", &[])?;
            for (which, mut from) in [("unrouted = 1", 0), ("true", after)] {
                let select = format!(
                    "select id, topic from dayend_messages where {which} and id > ? and id <= ? and is_private = 0
                       and (? = 1 or message_key = ?) order by id limit {PAGE}"
                );
                loop {
                    let values = params![from, head, key.is_none(), key.as_deref()];
                    let page: Vec<(i64, String)> =
                        session.rows(&select, values, |row| Ok((row.take()?, row.take()?)))?;
                    let wanted: Vec<i64> =
                        page.iter().filter(|it| topic.matches(&it.1)).map(|it| it.0).take(1).collect();
                    match (session.messages(&wanted)?.pop(), page.last()) {
                        (Some(message), _) => return Ok(Ok(message)),
                        (None, Some((last, _))) => from = *last,
                        (None, None) => break,
                    }
                }
            }
            Ok(Err(head))
        })
    }

    /// Notes on a message that a run has taken it. It is then no longer unrouted.
    pub fn note_taken(&self, id: i64, by: &str) -> Result<()> {
        let event = || NewEvent { message: id, event: "taken", actor: None, detail: Some(by.into()), body: &[] };
        self.change_unlocked(|session| session.claim_unrouted(&[id]).and_then(|_| session.add_events("", &[event()])))
    }
}

impl Session<'_> {
    /// The next ids that may pass, in the list's order.
    fn candidates(&mut self, filter: &MessageFilter, routes: &[Subscription], beyond: Option<i64>) -> Result<Vec<i64>> {
        let mut ids = filter.ids.clone();
        let Some(state) = filter.stored_state() else {
            let before = beyond.unwrap_or(i64::MAX);
            if ids.is_empty() {
                let select = "select id from dayend_messages where id < ? order by id desc limit ?";
                return self.column(select, params![before, PAGE]);
            }
            ids.retain(|id| *id < before);
            ids.sort_by_key(|id| std::cmp::Reverse(*id));
            return Ok(ids);
        };
        let after = beyond.unwrap_or(0);
        if ids.is_empty() {
            let among =
                if filter.key.is_some() && state != MessageState::Unrouted { "and lane = ?" } else { "and ? <> ''" };
            let lane = Lane::Key(storable(filter.key.as_deref().unwrap_or_default())).stored();
            let select = format!(
                "select message_id from dayend_holds where subscription = ? and state = ? {among}
                   and due_at = 0 and message_id > ? order by message_id limit {PAGE}"
            );
            for route in routes {
                ids.extend(self.column::<i64>(&select, params![&route.wants.name, state.word(), &lane, after])?);
            }
            if state == MessageState::Unrouted {
                let select = "select id from dayend_messages where unrouted = 1 and id > ? order by id limit ?";
                ids.extend(self.column::<i64>(select, params![after, PAGE])?);
            }
        }
        ids.retain(|id| *id > after);
        ids.sort_unstable();
        ids.dedup();
        ids.truncate(PAGE);
        Ok(ids)
    }

    /// In the order of the ids.
    fn standings(&mut self, ids: &[i64], routes: &[Subscription]) -> Result<Vec<Listed>> {
        let list = to_json(&ids);
        let select = "select id, message_key, topic, sender, at, unrouted, takers from dayend_messages
                      where id {in ids} order by id";
        let messages = self.rows(select, params![&list], |row| {
            let listed = Listed {
                id: row.take()?,
                route: None,
                key: row.take()?,
                reason: None,
                state: MessageState::Unrouted,
                topic: row.take()?,
                sender: row.take()?,
                published_at: take_instant(row)?,
                cause: None,
                tries: 0,
                holds_route: false,
                delivered_to: Vec::new(),
            };
            Ok((listed, row.take::<bool>()?, row.take::<i64>()?))
        })?;
        let select = "select message_id, subscription, event from dayend_message_events
                      where message_id {in ids} and event in ('filtered', 'skipped', 'looped', 'discarded')";
        let endings: HashMap<(i64, String), MessageState> = self
            .rows(select, params![&list], |row| Ok(((row.take()?, row.take()?), row.take()?)))?
            .into_iter()
            .collect();
        let mut all = Vec::new();
        for (message, is_unrouted, takers) in &messages {
            match endings.get(&(message.id, String::new())) {
                _ if *is_unrouted => all.push(message.clone()),
                Some(&state) => all.push(Listed { state, ..message.clone() }),
                None if *takers == 0 => all.push(Listed { state: MessageState::Delivered, ..message.clone() }),
                None => {}
            }
        }
        for route in routes {
            let name = &route.wants.name;
            let select = "select message_id, state, lane, reason, cause, tries, done from dayend_holds
                          where {holds of ids}";
            let mut holds: HashMap<i64, SqlRow> = HashMap::new();
            for mut row in self.query(&self.with_lists(select), params![name, &list])? {
                holds.insert(row.take()?, row);
            }
            let select = "select m.id from dayend_messages m where m.id {in ids} and m.id >= (select first_id
                            from dayend_offers where subscription = ? and last_id >= m.id order by last_id limit 1)";
            let offered: std::collections::HashSet<i64> =
                self.column(select, params![&list, name])?.into_iter().collect();
            for (message, ..) in messages.iter().filter(|(it, ..)| offered.contains(&it.id)) {
                let mut listed = Listed { route: Some(name.clone()), ..message.clone() };
                match holds.remove(&message.id) {
                    Some(hold) => listed.describe_hold(hold)?,
                    None if message.id > route.read_to => listed.state = MessageState::Pending,
                    None => {
                        listed.state = *endings.get(&(message.id, name.clone())).unwrap_or(&MessageState::Delivered)
                    }
                }
                all.push(listed);
            }
        }
        all.sort_by_key(|it| it.id);
        Ok(all)
    }
}

impl Listed {
    fn describe_hold(&mut self, mut hold: SqlRow) -> Result<()> {
        self.state = MessageState::from_word(&hold.take::<String>()?).unwrap_or(MessageState::Pending);
        let lane = Lane::from_stored(&hold.take::<String>()?);
        self.key = lane.key().map(str::to_owned).or(self.key.take());
        self.holds_route = lane == Lane::Whole;
        (self.reason, self.cause, self.tries, self.delivered_to) =
            (hold.take()?, hold.take()?, hold.take()?, hold.take_json()?);
        self.delivered_to.iter_mut().for_each(|mark| *mark = label_in(mark).to_owned());
        self.delivered_to.dedup();
        Ok(())
    }
}
