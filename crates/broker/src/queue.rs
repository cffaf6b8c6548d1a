//! A broker's queue as a route's source, and how a message that it hands out twice is known.
//!
//! One with an id is stored under that name, and so only once. One with none can be known only by its content, which
//! a different message may share. So if the broker has handed it out before, and its like was stored just before the
//! connection broke, it is stored as a doubt for a person to settle.

use std::collections::HashMap;

use dayend_port::Stop;
use dayend_port::messaging::{Envelope, Inlet, Received};
use dayend_record::Result;
use dayend_store::Store;
use dayend_store::messages::{Content, Details, Posting};
use jiff::SignedDuration;

use crate::feed::{Feed, MOST_AT_ONCE, RECEIVE_WAIT};

/// A broker that crashes forgets the acknowledgements of its last few seconds.
const MAY_COME_AGAIN: SignedDuration = SignedDuration::from_secs(10);

pub struct Queue<'q> {
    inlet: Box<dyn Inlet>,
    topic: String,
    sender: &'static str,
    store: &'q Store,
    route: &'q str,
    /// The store's last message when the present connection was made.
    connected_after: Option<i64>,
    /// The ids of the route's messages before that, by the hash of their bodies. It is read when first needed.
    unsure: Option<HashMap<blake3::Hash, Vec<i64>>>,
}

impl<'q> Queue<'q> {
    pub fn new(inlet: Box<dyn Inlet>, topic: String, sender: &'static str, store: &'q Store, route: &'q str) -> Self {
        Queue { inlet, topic, sender, store, route, connected_after: None, unsure: None }
    }

    fn read_unsure(&self, mut up_to: i64) -> Result<HashMap<blake3::Hash, Vec<i64>>> {
        let (mut unsure, mut newest) = (HashMap::<_, Vec<i64>>::new(), None);
        loop {
            let run = self.store.offered_up_to(self.route, up_to)?;
            let Some(first) = run.first() else { return Ok(unsure) };
            up_to = first.id - 1;
            for message in run.iter().rev().filter(|it| !it.content.details.is_part) {
                if newest.get_or_insert(message.at).duration_since(message.at) > MAY_COME_AGAIN {
                    return Ok(unsure);
                }
                unsure.entry(blake3::hash(&message.content.body)).or_default().push(message.id);
            }
        }
    }

    fn receive(&mut self, stop: &Stop) -> Result<Vec<Posting>> {
        let connected_after = match self.connected_after {
            Some(id) => id,
            None => *self.connected_after.insert(self.store.message_pulse()?.0),
        };
        let batch = self.inlet.receive(MOST_AT_ONCE, RECEIVE_WAIT, stop)?;
        if self.unsure.is_none() && batch.iter().any(|it| it.is_redelivered && it.envelope.id.is_none()) {
            self.unsure = Some(self.read_unsure(connected_after)?);
        }
        Ok(batch.into_iter().map(|received| self.posting(received)).collect())
    }

    fn posting(&mut self, Received { envelope, unreadable, is_redelivered }: Received) -> Posting {
        let correlation_id = envelope.reply().and_then(|reply| reply.correlation_id).or(envelope.correlation_id);
        let Envelope { body, headers, content_type, id, key, reply_to, .. } = envelope;
        let unsure = self.unsure.as_mut().filter(|_| is_redelivered && id.is_none());
        let may_repeat = unsure.and_then(|unsure| unsure.get_mut(&blake3::hash(&body))?.pop());
        // Some senders use one id for different messages.
        let name = id.map(|id| format!("{id} {}", &blake3::hash(&body).to_hex()[..16]));
        let details =
            Details { content_type, reply_to, correlation_id, flaw: unreadable, may_repeat, ..Details::default() };
        let (topic, key, sender) = (self.topic.clone(), key.filter(|key| !key.is_empty()), self.sender.to_owned());
        Posting { content: Content { topic, key, sender, headers, details, body }, name, ..Posting::default() }
    }

    /// After a fault the inlet connects anew.
    fn forget_connection<T>(&mut self, done: Result<T>) -> Result<T> {
        done.inspect_err(|_| (self.connected_after, self.unsure) = (None, None))
    }
}

impl Feed for Queue<'_> {
    fn fetch(&mut self, stop: &Stop) -> Result<Vec<Posting>> {
        let received = self.receive(stop);
        self.forget_connection(received)
    }

    fn confirm(&mut self) -> Result<()> {
        let acknowledged = self.inlet.acknowledge();
        self.forget_connection(acknowledged)
    }
}
