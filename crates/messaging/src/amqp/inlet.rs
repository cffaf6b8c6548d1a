use std::time::Duration;

use dayend_port::Stop;
use dayend_port::messaging::{Inlet, Received};
use dayend_record::Result;
use futures_util::{FutureExt, StreamExt};
use lapin::Consumer;
use lapin::options::BasicAckOptions;
use tokio::time::timeout;

use super::connection::Broker;
use super::{AmqpSource, mapping};
use crate::line::{Broken, Connection, Line};
use crate::peer::Peer;

/// Enough that the next batch arrives while this one is stored. A quorum queue gives no more.
const PREFETCH: u16 = 2000;
/// A quorum queue counts a lost connection against every message that it had sent ahead, and by default drops those
/// that have come back 20 times. From this many, they are taken one at a time. No sooner: the queue puts one that comes
/// back alone behind the others that came back.
const MANY_RETURNS: u64 = 10;

struct Consuming {
    broker: Broker,
    /// With whether it is sent one message at a time.
    consumer: Option<(Consumer, bool)>,
}

impl Connection for Consuming {
    type Options = AmqpSource;

    async fn open(options: &AmqpSource, peer: &Peer) -> Result<Consuming, Broken> {
        let broker = Broker::open(peer, options.declare.then_some(&options.queue)).await?;
        Ok(Consuming { broker, consumer: None })
    }

    async fn close(&mut self) {
        self.broker.close().await;
    }
}

async fn consume(broker: &Broker, options: &AmqpSource, is_wary: bool) -> Result<Consumer, Broken> {
    let (prefetch, queue) = (if is_wary { 1 } else { options.prefetch.unwrap_or(PREFETCH) }, options.queue.as_str());
    broker.channel.basic_qos(prefetch, Default::default()).await?;
    Ok(broker.channel.basic_consume(queue.into(), "".into(), Default::default(), Default::default()).await?)
}

fn returns_of(received: &Received) -> u64 {
    let count = received.envelope.headers.get("x-delivery-count").filter(|_| received.is_redelivered);
    count.and_then(|text| text.parse().ok()).unwrap_or(0)
}

struct AmqpInlet {
    line: Line<Consuming>,
    /// The delivery tag that ends the batch, until it is acknowledged.
    last: Option<u64>,
    /// How often the queue's first messages may have come back: what the last batch said, and each connection since.
    returns: u64,
}

pub fn open(options: &AmqpSource, peer: Peer) -> Box<dyn Inlet> {
    Box::new(AmqpInlet { line: Line::new(options.clone(), peer), last: None, returns: 0 })
}

impl Inlet for AmqpInlet {
    fn receive(&mut self, most: usize, wait: Duration, stop: &Stop) -> Result<Vec<Received>> {
        if self.last.take().is_some() {
            self.line.hang_up();
        }
        let returns = &mut self.returns;
        let (batch, last) = self.line.run(stop, Duration::ZERO, async |open, options, peer| {
            let (consumer, _) = match &mut open.consumer {
                Some(known) => known,
                none => {
                    *returns += 1;
                    let is_wary = *returns >= MANY_RETURNS;
                    none.insert((peer.answer(consume(&open.broker, options, is_wary)).await??, is_wary))
                }
            };
            let (mut batch, mut last) = (Vec::new(), None);
            let mut next = timeout(wait, consumer.next()).await.ok();
            while let Some(delivery) = next {
                let delivery =
                    delivery.ok_or("the broker ended the subscription: the queue may have been deleted")??;
                last = Some(delivery.delivery_tag);
                batch.push(mapping::received(delivery, options.key_header.as_deref()));
                next = if batch.len() < most { consumer.next().now_or_never() } else { None };
            }
            Ok((batch, last))
        })?;
        (self.last, self.returns) = (last, batch.first().map_or(self.returns, returns_of));
        Ok(batch)
    }

    fn acknowledge(&mut self) -> Result<()> {
        let Some(last) = self.last.take() else { return Ok(()) };
        let is_fresh = self.returns < MANY_RETURNS;
        self.line.run(&Stop::default(), Duration::ZERO, async |open, _, peer| {
            // A consumer keeps its prefetch. It ends before the acknowledgement, so that it is sent nothing more.
            if let Some((consumer, _)) = open.consumer.take_if(|(_, is_wary)| *is_wary && is_fresh) {
                peer.answer(open.broker.channel.basic_cancel(consumer.tag(), Default::default())).await??;
            }
            Ok(peer.answer(open.broker.channel.basic_ack(last, BasicAckOptions { multiple: true })).await??)
        })
    }
}
