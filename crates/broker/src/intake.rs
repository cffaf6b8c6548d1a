//! The thread that stores what a route's outside source has, and only then lets the source forget it.

use std::time::{Duration, Instant};

use dayend_pipeline::Context;
use dayend_port::messaging::{Envelope, Outcome, Outlet};
use dayend_project::{Route, Sink};
use dayend_record::{Fault, FaultKind, Result};
use dayend_store::messages::{Posting, check_key};

use crate::Broker;
use crate::bind::fill;
use crate::federation::Upstream;
use crate::feed::{Feed, MOST_AT_ONCE, RECEIVE_WAIT};
use crate::marks::stable_id;
use crate::outbox::Outbox;
use crate::queue::Queue;
use crate::send::{open, open_replies};
use crate::shift::Shift;

/// After a batch of this size, more is on its way, and a short wait saves many commits.
const BUSY: std::ops::Range<usize> = 20..MOST_AT_ONCE;
const LINGER: Duration = Duration::from_millis(10);
const FULL_WAIT: Duration = Duration::from_millis(100);

impl Shift<'_> {
    pub fn take_in(&self) {
        let route = &*self.tenure.route;
        let starts_jobs = route.from.takes_replies() && route.to.iter().any(|to| matches!(to.sink(), Sink::Job(_)));
        self.persist(|| {
            self.with_setting(|setting| {
                let context = setting.context()?;
                self.refuse_shared_outbox()?;
                let mut feed = open_feed(route, &context, self.broker)?;
                let mut replies = starts_jobs.then(|| open_replies(route, &context)).transpose()?;
                let (mut in_hand, mut answered) = (Vec::new(), Instant::now());
                self.persist(|| {
                    self.store_next(&mut *feed, &mut in_hand)?;
                    if let Some(outlet) = replies.as_mut().filter(|_| answered.elapsed() >= RECEIVE_WAIT / 2) {
                        answered = Instant::now();
                        self.answer_for_runs(&mut **outlet)?;
                    }
                    Ok(true)
                });
                Ok(true)
            })
        });
    }

    /// Each of two readers would get only some of the changes.
    fn refuse_shared_outbox(&self) -> Result<()> {
        let outbox = |route: &Route| {
            route.from.capture.as_ref().map(|it| (it.db.clone(), it.name.clone().unwrap_or(route.name.clone())))
        };
        let (own, all) = (&*self.tenure.route, self.broker.in_force().unwrap_or_default());
        match all.routes.values().find(|it| it.name != own.name && outbox(it).is_some() && outbox(it) == outbox(own)) {
            Some(other) => Err(Fault::definition(format!("the route `{}` reads the same outbox", other.name))
                .hint("give one of them another `capture.name`")),
            None => Ok(()),
        }
    }

    /// What the store could not take stays in `postings`, since a source may count how often it hands a message out.
    fn store_next(&self, feed: &mut dyn Feed, postings: &mut Vec<Posting>) -> Result<()> {
        if postings.is_empty() {
            *postings = feed.fetch(&self.tenure.stop)?;
        }
        if postings.is_empty() {
            return Ok(());
        }
        for Posting { content, only_for, .. } in postings.iter_mut() {
            *only_for = Some(self.tenure.route.name.clone());
            content.sender.retain(|letter| letter != '\0');
            // A key that the store cannot hold still has an order to keep.
            content.key = content.key.take().map(|key| if check_key(&key).is_ok() { key } else { stable_id(&[&key]) });
        }
        loop {
            let (results, woken) = self.broker.store.publish_as(&self.tenure.lease, postings)?;
            self.broker.signals.wake(&woken);
            if results.iter().all(Result::is_ok) {
                let is_busy = BUSY.contains(&std::mem::take(postings).len());
                feed.confirm()?;
                return self.tenure.stop.sleep(if is_busy { LINGER } else { Duration::ZERO });
            }
            self.tenure.stop.sleep(FULL_WAIT)?;
        }
    }

    fn answer_for_runs(&self, outlet: &mut dyn Outlet) -> Result<()> {
        let (store, route) = (&self.broker.store, &self.tenure.route.name);
        for owed in store.owed_replies(route)? {
            let (exit_code, body) = match self.host.run_result(owed.run) {
                Ok(Some(result)) => result,
                Ok(None) => continue,
                Err(gone) if gone.kind == FaultKind::Definition => {
                    return store.end_owed_reply(route, &owed, Some(&gone.message));
                }
                Err(fault) => return Err(fault),
            };
            let envelope = Envelope {
                headers: [("run", owed.run), ("exit_code", exit_code)]
                    .map(|(name, it)| (name.into(), it.to_string()))
                    .into(),
                content_type: Some("application/json".to_owned()),
                id: Some(stable_id(&[
                    &self.broker.id,
                    route,
                    &owed.message.to_string(),
                    &blake3::hash(&body).to_hex(),
                ])),
                correlation_id: owed.correlation_id.clone(),
                to: Some(owed.reply_to.clone()),
                body,
                ..Envelope::default()
            };
            match outlet.send(&[envelope], &self.tenure.stop).pop() {
                Some(Outcome::Delivered(_)) => store.end_owed_reply(route, &owed, None)?,
                Some(Outcome::Bad(why)) => store.end_owed_reply(route, &owed, Some(&self.tenure.secrets.mask(&why)))?,
                Some(Outcome::Down(why)) => return Err(Fault::failed(why)),
                _ => {}
            }
        }
        Ok(())
    }
}

fn open_feed<'c>(route: &'c Route, context: &'c Context<'c>, broker: &'c Broker) -> Result<Box<dyn Feed + 'c>> {
    let from = &route.from;
    let topic = from.topic.as_ref().map_or(route.name.clone(), ToString::to_string);
    let (inlet, sender) = match (&from.capture, &from.dayend, &from.jms, &from.amqp) {
        (Some(options), ..) => return Ok(Box::new(Outbox::new(route, options, topic, context, &broker.store)?)),
        (_, Some(options), ..) => return Ok(Box::new(Upstream::new(options, &route.name, &broker.id, context)?)),
        (_, _, Some(options), _) => (open!(options, inlet, context)?, "jms"),
        (.., Some(options)) => (open!(options, inlet, context)?, "amqp"),
        _ => return Err(Fault::definition("the route has no outside source")),
    };
    Ok(Box::new(Queue::new(inlet, topic, sender, &broker.store, &route.name)))
}
