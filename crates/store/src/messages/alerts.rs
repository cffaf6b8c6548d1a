//! Tells people of suspensions, and of backlogs that are long or that nobody works on, once for each, whichever node notices.

use dayend_port::params;
use dayend_record::{Result, thousands};

use super::{Subscription, SubscriptionKind};
use crate::session::Session;
use crate::{NewAlert, Store};

const USUAL_BACKLOG_ALERT: i64 = 100_000;

impl Subscription {
    /// One that has been told of must fall to half before it is told of again.
    fn has_long_backlog(&self) -> bool {
        let level = self.wants.backlog_alert.or(self.wants.backlog_limit).unwrap_or(USUAL_BACKLOG_ALERT).max(1);
        self.backlog >= if self.is_backlog_told { (level + 1) / 2 } else { level }
    }

    /// If its messages wait for someone who is gone: that, and what to do.
    pub fn neglect(&self) -> Option<String> {
        let name = &self.wants.name;
        match self.kind {
            SubscriptionKind::Route if self.is_defined => None,
            SubscriptionKind::Route if self.backlog > 0 => Some(format!(
                "its definition is gone, and messages wait for it: put that back to deliver them, or drop them with \
                 `dayend routes remove {name} --discard`; if it was renamed, the new name has those that came since, and \
                 putting the old one back would deliver them twice"
            )),
            SubscriptionKind::Route if self.wants.pattern.is_none() => Some(format!(
                "its definition is gone, and its source may still gather messages for it: give a renamed route the old \
                 `subscription` or `capture.name`, or end that at the source; then `dayend routes remove {name}`"
            )),
            SubscriptionKind::Consumer if self.is_long_silent && self.backlog > 0 && !self.is_paused => Some(format!(
                "nobody has asked for its messages for over a day: have its consumer ask under this name, or drop them \
                 with `dayend routes remove {name} --discard`"
            )),
            _ => None,
        }
    }

    /// What has been told stands as its trouble, until someone works for it again.
    fn untold_neglect(&self) -> Option<String> {
        self.neglect().filter(|why| self.owner.is_none() && self.trouble.as_ref() != Some(why))
    }

    pub fn has_news(&self) -> bool {
        self.suspensions_untold > 0
            || self.has_long_backlog() != self.is_backlog_told
            || self.untold_neglect().is_some()
    }
}

impl Store {
    pub fn raise_message_alerts(&self, name: &str) -> Result<()> {
        self.change(|session| {
            let found = session.lock_subscription(name)?;
            if found.suspensions_untold > 0 {
                session.tell_of_suspensions(name)?;
            }
            if let Some(why) = found.untold_neglect() {
                session
                    .execute("update dayend_positions set trouble = ? where subscription = ?", params![&why, name])?;
                session.raise(&alert("stalled", name, format!("nobody takes the messages of {name}"), why))?;
            }
            if found.has_long_backlog() && !found.is_backlog_told {
                let summary = format!("{name} has a backlog of {} messages", thousands(found.backlog.unsigned_abs()));
                session.raise(&alert("backlog", name, summary, found.trouble.clone().unwrap_or_default()))?;
            }
            let update =
                "update dayend_positions set suspensions_untold = 0, is_backlog_told = ? where subscription = ?";
            session.execute(update, params![found.has_long_backlog(), name]).map(drop)
        })
    }

    pub fn raise_stalled(&self, name: &str, trouble: &str) -> Result<()> {
        self.change(|session| {
            session.raise(&alert("stalled", name, format!("the route {name} is stalled"), trouble.into()))
        })
    }

    pub fn raise_route_warning(&self, name: &str, summary: &str, detail: &str) -> Result<()> {
        self.change(|session| session.raise(&alert("warning", name, summary.into(), detail.into())))
    }

    /// Those that are kept because none of its destinations chose them, or because it and all others skipped them.
    pub fn count_unrouted(&self, name: &str) -> Result<i64> {
        let select = "select (select count(*) from dayend_holds where subscription = ? and state = 'unrouted')
                        + (select count(*) from dayend_messages m where unrouted = 1 and exists (select 1
                           from dayend_message_events where message_id = m.id and subscription = ? and event = 'skipped'))";
        self.read(|session| session.number(select, params![name, name]))
    }

    pub fn count_suspended(&self, name: &str) -> Result<i64> {
        self.read(|session| session.count_suspended(name))
    }
}

fn alert(kind: &'static str, name: &str, summary: String, detail: String) -> NewAlert {
    NewAlert { kind, job: Some(name.to_owned()), summary, detail, ..NewAlert::default() }
}

impl Session<'_> {
    fn count_suspended(&mut self, name: &str) -> Result<i64> {
        self.number("select count(*) from dayend_holds where subscription = ? and state = 'suspended'", params![name])
    }

    /// Those that have gone on by themselves meanwhile are no news.
    fn tell_of_suspensions(&mut self, name: &str) -> Result<()> {
        let latest = "select message_id, reason from dayend_holds where subscription = ? and state = 'suspended'
                      order by due_at desc, message_id desc limit 1";
        let found =
            self.query_as(latest, params![name], |row| Ok((row.take::<i64>()?, row.take::<Option<String>>()?)))?;
        let Some((id, reason)) = found.into_iter().next() else { return Ok(()) };
        let holds_all = self.exists("dayend_holds where subscription = ? and lane = '!'", params![name])?;
        let summary = match self.count_suspended(name)? {
            _ if holds_all => format!("all of {name} is held by a message whose key cannot be read"),
            1 => format!("{name} has a suspended message"),
            count => format!("{name} has {} suspended messages", thousands(count.unsigned_abs())),
        };
        let detail = format!("message {id}: {}\n`dayend messages causes` groups them", reason.unwrap_or_default());
        self.raise(&alert("suspended", name, summary, detail))
    }
}
