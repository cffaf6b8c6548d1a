//! Who takes messages, and which process works for each.

use std::time::Duration;

use dayend_port::{LEASE, Owner, SqlRow, TopicPattern, params};
use dayend_record::{Fault, Result, names};

use super::offers::Offers;
use crate::Store;
use crate::journal::storable;
use crate::model::{take_duration, words};
use crate::session::{Session, to_json};

words! {
    SubscriptionKind {
        /// A definition makes it, and a node works for it.
        Route = "route",
        /// An outside application makes it, and asks for its messages.
        Consumer = "consumer",
    }
}

/// What a subscription wants.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Subscriber {
    pub name: String,
    /// `None` if its messages come from outside, for it alone.
    pub pattern: Option<TopicPattern>,
    /// A consumer's. A route's is in its definition.
    pub condition: Option<String>,
    pub backlog_limit: Option<i64>,
    pub backlog_alert: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subscription {
    pub wants: Subscriber,
    pub kind: SubscriptionKind,
    /// A route whose definition is gone keeps its messages, and gathers more, until a person removes it.
    pub is_defined: bool,
    pub is_paused: bool,
    /// Why it delivers nothing for now.
    pub trouble: Option<String>,
    /// The living process that works for it.
    pub owner: Option<Owner>,
    /// Offered and not finished, suspended messages included.
    pub backlog: i64,
    pub delivered: i64,
    pub filtered: i64,
    pub discarded: i64,
    /// It moves whenever the subscription is given more.
    pub offered: i64,
    pub fence: i64,
    pub(super) read_to: i64,
    pub(super) round: i64,
    pub(super) suspensions_untold: i64,
    pub(super) is_backlog_told: bool,
    pub(super) is_long_silent: bool,
}

/// The right to work for a route. It ends when the fence moves.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lease {
    pub subscription: String,
    /// It only grows, even if the route is removed and made again.
    pub fence: i64,
}

/// A consumer that comes once a night is not taken for gone.
const LONG_SILENCE: Duration = Duration::from_secs(26 * 3600);

const SELECT: &str = "select name, pattern, condition, backlog_limit, backlog_alert, kind, is_defined, paused, trouble,
    owner, offered - finished, delivered, filtered, discarded, offered, fence, read_to, round,
    suspensions_untold, is_backlog_told, {now} - seen_at
    from dayend_subscriptions join dayend_positions on subscription = name";

impl Subscription {
    pub fn is_free_route(&self) -> bool {
        self.kind == SubscriptionKind::Route && self.owner.is_none()
    }

    fn from_row(row: &mut SqlRow) -> Result<Subscription> {
        let mut found = Subscription {
            wants: Subscriber {
                name: row.take()?,
                pattern: row.take::<Option<String>>()?.and_then(|pattern| pattern.parse().ok()),
                condition: row.take()?,
                backlog_limit: row.take()?,
                backlog_alert: row.take()?,
            },
            kind: row.take()?,
            is_defined: row.take()?,
            is_paused: row.take()?,
            trouble: row.take()?,
            owner: row.take_json()?,
            backlog: row.take()?,
            delivered: row.take()?,
            filtered: row.take()?,
            discarded: row.take()?,
            offered: row.take()?,
            fence: row.take()?,
            read_to: row.take()?,
            round: row.take()?,
            suspensions_untold: row.take()?,
            is_backlog_told: row.take()?,
            is_long_silent: false,
        };
        let silence = take_duration(row)?;
        found.is_long_silent = silence >= LONG_SILENCE;
        // One that is frozen counts as gone too: the fence makes that safe.
        let is_heard = silence < LEASE;
        found.owner = found
            .owner
            .filter(|owner| is_heard && (owner == Owner::this_process() || owner.is_running() != Some(false)));
        Ok(found)
    }
}

impl Store {
    pub fn subscriptions(&self) -> Result<Vec<Subscription>> {
        self.read(|session| session.subscriptions())
    }

    pub fn subscription(&self, name: &str) -> Result<Subscription> {
        self.read(|session| session.subscription(name))
    }

    /// Brings the routes' subscriptions in line with these. A new one is also offered what nobody has taken so far.
    /// Gives the names that consumers have, which are left alone.
    pub fn define_routes(&self, routes: &[Subscriber]) -> Result<Vec<String>> {
        self.change_unlocked(|session| {
            session.lock_head()?;
            session.execute("update dayend_subscriptions set is_defined = 0 where kind = 'route'", &[])?;
            session.subscribe(routes, SubscriptionKind::Route)
        })
    }

    /// Makes a consumer's subscription, or changes what it wants from now on.
    pub fn define_consumer(&self, wants: &Subscriber, actor: &str) -> Result<()> {
        self.change(|session| {
            session.lock_head()?;
            if session.subscriptions()?.iter().any(|it| it.wants == *wants && it.kind == SubscriptionKind::Consumer) {
                return Ok(());
            }
            if !session.subscribe(std::slice::from_ref(wants), SubscriptionKind::Consumer)?.is_empty() {
                return Err(Fault::blocked(format!("`{}` is a route", wants.name)).hint("choose another name"));
            }
            let pattern = wants.pattern.as_ref().map_or("", TopicPattern::as_str);
            session.audit_messages(actor, "subscribe", &format!("{} to {pattern}", wants.name))
        })
    }

    /// Takes the route, unless a living process has it.
    pub fn acquire_route(&self, name: &str) -> Result<Option<Lease>> {
        self.change_unlocked(|session| {
            if session.lock_subscription(name)?.owner.is_some() {
                return Ok(None);
            }
            let update = "update dayend_positions set owner = ?, seen_at = {now}, trouble = null,
                            fence = case when fence < {now} then {now} else fence + 1 end
                          where subscription = ? returning fence";
            let fence = session.number(update, params![&to_json(Owner::this_process()), name])?;
            Ok(Some(Lease { subscription: name.to_owned(), fence }))
        })
    }

    /// Says of each whether it still holds.
    pub fn renew_routes(&self, leases: &[Lease]) -> Result<Vec<bool>> {
        let update = "update dayend_positions set seen_at = {now} where subscription = ? and fence = ?
                      returning fence, {unfrozen}";
        self.change_unlocked(|session| {
            leases.iter().map(|it| Ok(session.number(update, params![&it.subscription, it.fence])? > 0)).collect()
        })
    }

    pub fn release_route(&self, lease: &Lease) -> Result<()> {
        let update = "update dayend_positions set owner = null, fence = fence + 1 where subscription = ? and fence = ?";
        self.change_unlocked(|session| session.execute(update, params![&lease.subscription, lease.fence])).map(drop)
    }

    pub fn set_route_trouble(&self, lease: &Lease, trouble: Option<&str>) -> Result<()> {
        let update = "update dayend_positions set trouble = ? where subscription = ? and fence = ?";
        let trouble = trouble.map(storable);
        let values = params![trouble.as_deref(), &lease.subscription, lease.fence];
        self.change_unlocked(|session| session.execute(update, values)).map(drop)
    }

    pub fn pause_subscription(&self, name: &str, is_paused: bool, actor: &str) -> Result<()> {
        self.change(|session| {
            session.lock_subscription(name)?;
            session
                .execute("update dayend_positions set paused = ? where subscription = ?", params![is_paused, name])?;
            session.nudge()?;
            session.audit_messages(actor, if is_paused { "pause-route" } else { "unpause-route" }, name)
        })
    }

    /// Gives the number of unfinished messages that went with it, which takes `with_backlog`.
    pub fn remove_subscription(&self, name: &str, with_backlog: bool, actor: &str) -> Result<i64> {
        self.change(|session| {
            session.lock_subscription(name)?;
            session.lock_head()?;
            let found = session.subscription(name)?;
            if found.kind == SubscriptionKind::Route && found.is_defined {
                return Err(
                    Fault::blocked(format!("the route `{name}` is still defined")).hint("delete its file first")
                );
            }
            if found.backlog > 0 && !with_backlog {
                let message = format!("`{name}` has {} unfinished messages", found.backlog);
                return Err(Fault::blocked(message).hint("--discard drops them"));
            }
            session.execute("delete from dayend_subscriptions where name = ?", params![name])?;
            for table in ["positions", "offers", "holds", "owed_replies"] {
                session.execute(&format!("delete from dayend_{table} where subscription = ?"), params![name])?;
            }
            let detail = format!("{name}, with {} unfinished messages", found.backlog);
            session.audit_messages(actor, "unsubscribe", &detail).map(|()| found.backlog)
        })
    }
}

impl Session<'_> {
    pub(super) fn subscriptions(&mut self) -> Result<Vec<Subscription>> {
        self.rows(&format!("{SELECT} order by name"), &[], Subscription::from_row)
    }

    pub(super) fn find_subscription(&mut self, name: &str) -> Result<Option<Subscription>> {
        Ok(self.rows(&format!("{SELECT} where name = ?"), params![&storable(name)], Subscription::from_row)?.pop())
    }

    pub(super) fn subscription(&mut self, name: &str) -> Result<Subscription> {
        if let Some(found) = self.find_subscription(name)? {
            return Ok(found);
        }
        let known: Vec<String> = self.column("select name from dayend_subscriptions order by name", &[])?;
        Err(Fault::definition(format!("there is no route or subscription `{name}`")).hint(names::suggest(
            name,
            "names",
            known.iter().map(String::as_str),
        )))
    }

    pub(super) fn lock_subscription(&mut self, name: &str) -> Result<Subscription> {
        let lock = "update dayend_positions set mark = mark where subscription = ? returning {unfrozen}";
        self.query(&self.with_lists(lock), params![&storable(name)])?;
        self.subscription(name)
    }

    pub(super) fn audit_messages(&mut self, actor: &str, action: &str, detail: &str) -> Result<()> {
        self.audit(actor, action, None, &storable(detail))
    }

    /// Gives the names that the other kind has.
    fn subscribe(&mut self, all: &[Subscriber], kind: SubscriptionKind) -> Result<Vec<String>> {
        let (known, mut clashes, mut added) = (self.subscriptions()?, Vec::new(), Vec::new());
        for wants in all {
            match known.iter().find(|it| it.wants.name == wants.name) {
                Some(other) if other.kind != kind => {
                    clashes.push(wants.name.clone());
                    continue;
                }
                Some(_) => {}
                None => {
                    let insert = "insert into dayend_subscriptions (name, kind) values (?, ?)";
                    self.execute(insert, params![&wants.name, kind.word()])?;
                    let insert = "insert into dayend_positions (subscription, seen_at) values (?, {now})";
                    self.execute(insert, params![&wants.name])?;
                    added.push(wants);
                }
            }
            let update = "update dayend_subscriptions set pattern = ?, condition = ?, backlog_limit = ?,
                            backlog_alert = ?, is_defined = 1 where name = ?";
            let Subscriber { name, pattern, condition, backlog_limit, backlog_alert } = wants;
            let pattern = pattern.as_ref().map(TopicPattern::as_str);
            self.execute(update, params![pattern, condition.as_deref(), *backlog_limit, *backlog_alert, name])?;
        }
        if !added.is_empty() {
            self.offer_unrouted(&added)?;
        }
        Ok(clashes)
    }

    /// For subscriptions that have been offered nothing yet.
    fn offer_unrouted(&mut self, to: &[&Subscriber]) -> Result<()> {
        let select = "select id, topic, length(body) from dayend_messages
                      where unrouted = 1 and is_private = 0 and id >= ? order by id limit 5000";
        let mut from = 0_i64;
        loop {
            let read = |row: &mut SqlRow| Ok((row.take()?, row.take()?, row.take()?));
            let page: Vec<(i64, String, usize)> = self.rows(select, params![from], read)?;
            let Some((last, ..)) = page.last() else { return Ok(()) };
            from = last + 1;
            for wants in to {
                let is_wanted = |topic: &str| wants.pattern.as_ref().is_some_and(|it| it.matches(topic));
                let (mut offers, mut taken) = (Offers::default(), Vec::new());
                for (id, _, bytes) in page.iter().filter(|(_, topic, _)| is_wanted(topic)) {
                    offers.push(*id, *bytes);
                    taken.push(id);
                }
                self.add_offers(&wants.name, &offers)?;
                let update = "update dayend_messages set takers = takers + 1, unrouted = 0 where id {in ids}";
                self.run_listed(update, params![&to_json(&taken)])?;
            }
        }
    }
}
