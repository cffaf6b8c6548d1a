//! A broker that is asked for a durable subscription with another selector or topic makes it anew, and discards what it
//! holds. So we look first.

use std::time::Duration;

use dayend_port::Stop;
use dayend_record::{Fault, Result, quote};
use fe2o3_amqp::Receiver;
use fe2o3_amqp::link::ReceiverAttachError;
use fe2o3_amqp::link::receiver::CreditMode;
use fe2o3_amqp::types::definitions::{AmqpError, ErrorCondition};
use fe2o3_amqp::types::messaging::Source;
use fe2o3_amqp::types::primitives::Value;

use super::JmsSource;
use super::connection::{Broker, reason};
use crate::line::{Broken, Connection, Line};
use crate::peer::Peer;

#[derive(Clone)]
pub struct Subscription {
    pub client_id: String,
    pub name: String,
}

/// A link that takes no message. It has a connection of its own, since closing it would delete the subscription.
struct Look {
    broker: Broker,
    found: Option<Receiver>,
}

impl Connection for Look {
    /// With no source, the broker answers with the subscription's.
    type Options = (Subscription, Option<Source>);

    async fn open((subscription, source): &Self::Options, peer: &Peer) -> Result<Look, Broken> {
        let mut broker = Broker::open(peer, subscription.client_id.clone()).await?;
        let mut link =
            Receiver::builder().name(&subscription.name).source(Source::default()).credit_mode(CreditMode::Manual);
        link.source = source.clone();
        let found = match link.attach(&mut broker.session).await {
            Ok(receiver) => Some(receiver),
            Err(ReceiverAttachError::IncomingSourceIsNone) => None,
            Err(ReceiverAttachError::RemoteClosedWithError(error)) => match error.condition {
                ErrorCondition::AmqpError(AmqpError::NotFound) => None,
                _ => {
                    return Err(
                        format!("cannot open the subscription {}: {}", subscription.name, reason(&error)).into()
                    );
                }
            },
            Err(other) => return Err(other.into()),
        };
        Ok(Look { broker, found })
    }

    async fn close(&mut self) {
        self.broker.close().await;
    }
}

fn selector_of(source: &Source) -> &str {
    let found = source.filter.iter().flat_map(|filters| filters.values()).find_map(|filter| match filter {
        Value::Described(described) => match &described.value {
            Value::String(text) => Some(text.as_str()),
            _ => None,
        },
        _ => None,
    });
    found.unwrap_or_default()
}

impl Subscription {
    pub fn of(options: &JmsSource) -> Option<Subscription> {
        let client_id = options.client_id.clone().unwrap_or("dayend".to_owned());
        Some(Subscription { client_id, name: options.subscription.clone()? })
    }

    fn look(&self, source: Option<Source>, peer: &Peer, stop: &Stop) -> Result<Option<Source>> {
        Line::<Look>::new((self.clone(), source), peer.clone())
            .run(stop, Duration::ZERO, async |look, _, _| Ok(look.found.as_ref().and_then(|it| it.source().clone())))
    }

    pub fn refuse_change(&self, options: &JmsSource, peer: &Peer, stop: &Stop) -> Result<()> {
        let Some(kept) = self.look(None, peer, stop)? else { return Ok(()) };
        let (address, topic) =
            (kept.address.as_deref().unwrap_or_default(), options.topic.as_deref().unwrap_or_default());
        let is_same_topic = || match address {
            _ if address.trim_start_matches("topic://") == topic.trim_start_matches("topic://") => Ok(true),
            // Artemis names the subscription's own queue, and finds that only under its topic.
            queue if queue.ends_with(&self.name) => {
                let within = Source::builder().address(format!("{topic}::{queue}")).capabilities(vec!["topic".into()]);
                self.look(Some(within.build()), peer, stop).map(|found| found.is_some())
            }
            // Another kind of name shows nothing.
            _ => Ok(!address.starts_with("topic://")),
        };
        let has = match selector_of(&kept) {
            same if same == options.selector.as_deref().unwrap_or_default() => match is_same_topic()? {
                true => return Ok(()),
                false => "another topic".to_owned(),
            },
            "" => "no selector".to_owned(),
            other => format!("the selector {}", quote(other)),
        };
        let message = format!("the subscription {} has {has}, and a change would discard what it holds", self.name);
        Err(Fault::definition(peer.tell(message))
            .hint("put that back, or name a new `subscription` and delete the old one on the broker once it is empty"))
    }
}
