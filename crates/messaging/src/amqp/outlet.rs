use std::collections::HashMap;

use dayend_port::Stop;
use dayend_port::messaging::{Envelope, Outcome, Outlet};
use dayend_record::Result;
use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use lapin::BasicProperties;
use lapin::options::BasicPublishOptions;
use lapin::types::ShortString;

use super::connection::Broker;
use super::{AmqpDestination, mapping};
use crate::line::{Broken, Connection, GRACE, Line, settle};
use crate::order::in_waves;
use crate::peer::Peer;

/// RabbitMQ returns a mandatory message for such an address even when it delivers it.
const DIRECT_REPLY: &str = "amq.rabbitmq.reply-to.";

struct Publishing {
    broker: Broker,
    /// Messages that we gave up on wait in this connection, for the broker to read again.
    is_clogged: bool,
}

impl Connection for Publishing {
    type Options = AmqpDestination;

    async fn open(options: &AmqpDestination, peer: &Peer) -> Result<Publishing, Broken> {
        let broker = Broker::open(peer, options.queue.as_deref().filter(|_| options.declare)).await?;
        broker.channel.confirm_select(Default::default()).await?;
        Ok(Publishing { broker, is_clogged: false })
    }

    async fn close(&mut self) {
        self.broker.close().await;
    }
}

struct AmqpOutlet(Line<Publishing>);

pub fn open(options: &AmqpDestination, peer: Peer) -> Box<dyn Outlet> {
    Box::new(AmqpOutlet(Line::new(options.clone(), peer)))
}

impl Outlet for AmqpOutlet {
    fn send(&mut self, batch: &[Envelope], stop: &Stop) -> Vec<Outcome> {
        in_waves(batch, stop, |wave| {
            let mut outcomes = vec![None; wave.len()];
            let work = async |open: &mut Publishing, options: &_, peer: &_| {
                open.send(wave, &mut outcomes, options, peer).await
            };
            let result = self.0.run(stop, GRACE, work);
            if let Err(fault) = &result {
                // The broker closes the channel over a message that is too large, and names only its size.
                for (message, outcome) in wave.iter().zip(&mut outcomes) {
                    if fault.message.contains(&format!("message size {} is larger", message.body.len())) {
                        *outcome = Some(Outcome::Bad(fault.message.clone()));
                    }
                }
            }
            settle(outcomes, result)
        })
    }
}

/// The exchange, the routing key and the properties.
fn address(
    message: &Envelope,
    options: &AmqpDestination,
) -> Result<(ShortString, ShortString, BasicProperties), String> {
    let (exchange, routing_key) = match (message.to.as_ref().or(options.queue.as_ref()), &options.exchange) {
        (Some(queue), _) => ("", queue.as_str()),
        (None, Some(exchange)) => (exchange.as_str(), options.routing_key.as_deref().unwrap_or_default()),
        (None, None) => return Err("the message has no reply address".into()),
    };
    Ok((exchange.into(), mapping::short("a queue's name", routing_key)?, mapping::properties(message, options)?))
}

impl Publishing {
    /// A blocked connection is kept: each new one would leave the broker another copy of the wave to read later.
    async fn send(
        &mut self,
        wave: &[&Envelope],
        outcomes: &mut [Option<Outcome>],
        options: &AmqpDestination,
        peer: &Peer,
    ) -> Result<(), Broken> {
        if !self.broker.is_blocked() {
            if self.is_clogged {
                // What waits there goes first, and its confirmations and returns must not pass for this wave's.
                peer.answer(self.broker.close()).await?;
                *self = peer.answer(Publishing::open(options, peer)).await??;
            }
            match self.publish(wave, outcomes, options, peer).await {
                Err(_) if self.broker.is_blocked() => self.is_clogged = true,
                result => return result,
            }
        }
        let why = peer.tell("the broker blocks publishers, since it is short of memory or disk space");
        outcomes.iter_mut().for_each(|outcome| _ = outcome.get_or_insert_with(|| Outcome::Down(why.clone())));
        Ok(())
    }

    async fn publish(
        &self,
        wave: &[&Envelope],
        outcomes: &mut [Option<Outcome>],
        options: &AmqpDestination,
        peer: &Peer,
    ) -> Result<(), Broken> {
        if let Some(instant) = self.broker.safe_from.filter(|instant| instant.elapsed().is_zero()) {
            tokio::time::sleep_until(instant).await;
        }
        let (channel, mut on_their_way) = (&self.broker.channel, FuturesOrdered::new());
        for (place, message) in wave.iter().enumerate() {
            match address(message, options) {
                Ok((exchange, key, properties)) => on_their_way.push_back(async move {
                    let how =
                        BasicPublishOptions { mandatory: !key.as_str().starts_with(DIRECT_REPLY), immediate: false };
                    let sent = channel.basic_publish(exchange, key.clone(), how, &message.body, properties).await?;
                    lapin::Result::Ok((place, key, sent.await?))
                }),
                Err(why) => outcomes[place] = Some(Outcome::Bad(why)),
            }
        }
        // The broker confirms a message that it returns, and lapin pins each return on whichever confirmation comes
        // next. So nothing counts as delivered until all are in, and returns are told apart by what they hold.
        let (mut confirmed, mut returned) = (Vec::new(), HashMap::new());
        while let Some(confirmation) = peer.answer(on_their_way.next()).await? {
            let (place, key, confirmation) = confirmation?;
            confirmed.push((place, key, confirmation.is_ack()));
            if let Some(back) = confirmation.take_message() {
                let id = back.properties.message_id().as_ref().map(ToString::to_string);
                returned.insert((back.delivery.routing_key, id), back.reply_text);
            }
        }
        for (place, key, is_taken) in confirmed {
            let message = wave[place];
            outcomes[place] = Some(match returned.get(&(key.clone(), message.id.clone())) {
                Some(why) => {
                    let why = peer.tell(format!("no queue takes the routing key {:?} ({why})", key.as_str()));
                    if message.to.is_some() { Outcome::Bad(why) } else { Outcome::Down(why) }
                }
                None if is_taken => Outcome::Delivered(None),
                None => Outcome::Down(peer.tell("the broker refused the message: the queue may be full")),
            });
        }
        Ok(())
    }
}
