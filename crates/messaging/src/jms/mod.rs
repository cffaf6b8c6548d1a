//! JMS brokers, over AMQP 1.0.

#[cfg(feature = "jms")]
mod connection;
#[cfg(feature = "jms")]
mod inlet;
#[cfg(feature = "jms")]
mod mapping;
#[cfg(feature = "jms")]
mod outlet;
#[cfg(feature = "jms")]
mod subscription;

use std::path::Path;

use dayend_http::Text;
use dayend_port::Period;
use dayend_port::messaging::{Inlet, Outlet};
use dayend_record::{Fault, Result};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::peer::{broken, options, texts};

options!(JmsSource, "amqp", {
    pub queue: Option<String>,
    pub topic: Option<String>,
    /// The name under which the broker keeps the topic's messages while we are away.
    pub subscription: Option<String>,
    pub client_id: Option<String>,
    pub selector: Option<String>,
    pub prefetch: Option<u16>,
});

options!(JmsDestination, "amqp", {
    pub queue: Option<String>,
    pub topic: Option<String>,
    /// By default, text for a message that is UTF-8 and has no binary content type.
    pub body: Option<BodyKind>,
    /// The headers that become properties of another type than `String`.
    #[serde(default)]
    pub property_types: IndexMap<String, PropertyType>,
    /// The queue to name as `JMSReplyTo`.
    pub reply_to: Option<String>,
    /// A message counts as delivered only when its reply has come, on a temporary queue.
    pub wait_for_reply: Option<Period>,
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BodyKind {
    Text,
    Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PropertyType {
    Boolean,
    Int,
    Long,
    Double,
}

const ONE_PLACE: &str = "expected one of `queue` and `topic`";

impl JmsSource {
    /// Every text that may hold `${...}`. Only values filled into `url` need escaping first.
    pub fn texts_mut(&mut self) -> Vec<Text<'_>> {
        texts!(self, queue, topic, subscription, client_id)
    }

    fn own_faults(&self) -> Vec<Fault> {
        broken([
            (self.queue.is_some() == self.topic.is_some(), "queue", ONE_PLACE),
            (
                self.topic.is_some() && self.subscription.is_none(),
                "topic",
                "a topic needs a `subscription` name, under which the broker keeps its messages while Dayend is away",
            ),
            (self.topic.is_none() && self.subscription.is_some(), "subscription", "only a `topic` has a subscription"),
            (self.prefetch == Some(0), "prefetch", "expected `prefetch` to be more than 0"),
        ])
    }

    pub fn inlet(&self, folder: &Path) -> Result<Box<dyn Inlet>> {
        let peer = self.peer(folder)?;
        #[cfg(feature = "jms")]
        return Ok(inlet::open(self, peer));
        #[cfg(not(feature = "jms"))]
        crate::left_out("jms", peer)
    }

    /// Sends to the same broker. Each message must say where it goes.
    pub fn replies(&self, folder: &Path) -> Result<Box<dyn Outlet>> {
        JmsDestination::default().open(self.peer(folder)?)
    }
}

impl JmsDestination {
    /// Every text that may hold `${...}`. Only values filled into `url` need escaping first.
    pub fn texts_mut(&mut self) -> Vec<Text<'_>> {
        texts!(self, queue, topic, reply_to)
    }

    fn own_faults(&self) -> Vec<Fault> {
        let wait = self.wait_for_reply;
        broken([
            (self.queue.is_some() == self.topic.is_some(), "queue", ONE_PLACE),
            (wait.is_some() && self.reply_to.is_some(), "reply_to", "`wait_for_reply` has a reply queue of its own"),
            (
                wait.is_some_and(|wait| wait.0.is_zero()),
                "wait_for_reply",
                "expected `wait_for_reply` to be more than 0",
            ),
        ])
    }

    pub fn outlet(&self, folder: &Path) -> Result<Box<dyn Outlet>> {
        self.open(self.peer(folder)?)
    }

    fn open(&self, peer: crate::peer::Peer) -> Result<Box<dyn Outlet>> {
        #[cfg(feature = "jms")]
        return Ok(outlet::open(self, peer));
        #[cfg(not(feature = "jms"))]
        crate::left_out("jms", peer)
    }
}
