use std::time::Duration;

use dayend_port::Stop;
use dayend_port::messaging::{Inlet, Received};
use dayend_record::Result;
use fe2o3_amqp::Receiver;
use fe2o3_amqp::link::delivery::DeliveryInfo;
use fe2o3_amqp::link::receiver::CreditMode;
use fe2o3_amqp::link::{ReceiverAttachError, RecvError};
use fe2o3_amqp::types::definitions::SenderSettleMode;
use fe2o3_amqp::types::messaging::{
    Body, DistributionMode, Modified, Outcome, Released, Source, TerminusDurability, TerminusExpiryPolicy,
};
use fe2o3_amqp::types::primitives::Value;
use futures_util::FutureExt;
use serde_amqp::described::Described;
use serde_amqp::descriptor::Descriptor;
use tokio::task::unconstrained;
use tokio::time::timeout;

use super::JmsSource;
use super::connection::{Broker, reason, unique_name};
use super::mapping::{self, Address};
use super::subscription::Subscription;
use crate::line::{Broken, Connection, Line};
use crate::peer::Peer;

const PREFETCH: u16 = 1000;
const SELECTOR_FILTER: u64 = 0x0000_468C_0000_0004;

struct Consuming {
    broker: Broker,
    receiver: Receiver,
}

impl Connection for Consuming {
    type Options = JmsSource;

    async fn open(options: &JmsSource, peer: &Peer) -> Result<Consuming, Broken> {
        let address = Address::of(&options.queue, &options.topic).ok_or(super::ONE_PLACE)?;
        // What we have not accepted when the connection ends goes back on the queue.
        let mut source = Source::builder()
            .address(address.name)
            .capabilities(address.capabilities())
            .default_outcome(Outcome::Released(Released {}));
        if options.subscription.is_some() {
            source = source
                .durable(TerminusDurability::UnsettledState)
                .expiry_policy(TerminusExpiryPolicy::Never)
                .distribution_mode(DistributionMode::Copy);
        }
        if let Some(selector) = &options.selector {
            let filter = Described { descriptor: Descriptor::Code(SELECTOR_FILTER), value: Value::from(&**selector) };
            source = source.add_to_filter("jms-selector", filter);
        }
        // A durable subscription is known by the client's id and the link's name.
        let client_id = Subscription::of(options).map(|it| it.client_id).or(options.client_id.clone());
        let mut broker = Broker::open(peer, client_id.unwrap_or_else(unique_name)).await?;
        let receiver = Receiver::builder()
            .name(options.subscription.clone().unwrap_or_else(unique_name))
            .source(source.build())
            .sender_settle_mode(SenderSettleMode::Unsettled)
            .auto_accept(false)
            .credit_mode(CreditMode::Auto(options.prefetch.unwrap_or(PREFETCH).into()))
            .attach(&mut broker.session)
            .await
            .map_err(|error| match error {
                ReceiverAttachError::RemoteClosedWithError(error) => reason(&error),
                other => other.to_string(),
            })
            .map_err(|why| format!("cannot receive from {address}: {why}"))?;
        Ok(Consuming { broker, receiver })
    }

    async fn close(&mut self) {
        self.broker.close().await;
    }
}

#[derive(Default)]
struct Unsettled {
    taken: Vec<DeliveryInfo>,
    /// The driver keeps no bytes of a message that it cannot decode, so the broker must.
    undecoded: Vec<DeliveryInfo>,
}

struct JmsInlet {
    line: Line<Consuming>,
    unsettled: Option<Unsettled>,
    /// Until the broker's subscription is known to be the one that the options describe.
    unchecked: Option<(Subscription, JmsSource, Peer)>,
}

pub fn open(options: &JmsSource, peer: Peer) -> Box<dyn Inlet> {
    let unchecked = Subscription::of(options).map(|it| (it, options.clone(), peer.clone()));
    Box::new(JmsInlet { line: Line::new(options.clone(), peer), unsettled: None, unchecked })
}

impl Inlet for JmsInlet {
    fn receive(&mut self, most: usize, wait: Duration, stop: &Stop) -> Result<Vec<Received>> {
        if let Some((subscription, options, peer)) = &self.unchecked {
            subscription.refuse_change(options, peer, stop)?;
            self.unchecked = None;
        }
        if self.unsettled.take().is_some() {
            self.line.hang_up();
        }
        let (batch, unsettled) = self.line.run(stop, Duration::ZERO, async |Consuming { receiver, .. }, _, _| {
            let (mut batch, mut unsettled) = (Vec::new(), Unsettled::default());
            let mut next = timeout(wait, receiver.recv::<Body<Value>>()).await.ok();
            while let Some(delivery) = next {
                match delivery {
                    Ok(delivery) => {
                        let (info, message) = delivery.into_parts();
                        unsettled.taken.push(info);
                        batch.push(mapping::received(message));
                    }
                    Err(RecvError::MessageDecode(error)) => {
                        unsettled.undecoded.push(error.info);
                        let why = format!("a message is not valid AMQP, and stays on the broker: {}", error.source);
                        batch.push(Received { unreadable: Some(why), ..Received::default() });
                    }
                    Err(error) => return Err(format!("the connection was lost: {error}").into()),
                }
                next = if batch.len() < most { unconstrained(receiver.recv()).now_or_never() } else { None };
            }
            Ok((batch, unsettled))
        })?;
        self.unsettled = (!batch.is_empty()).then_some(unsettled);
        Ok(batch)
    }

    fn acknowledge(&mut self) -> Result<()> {
        let Some(Unsettled { taken, undecoded }) = self.unsettled.take() else { return Ok(()) };
        self.line.run(&Stop::default(), Duration::ZERO, async |Consuming { receiver, .. }, _, peer| {
            for delivery in undecoded {
                let keep =
                    Modified { delivery_failed: None, undeliverable_here: Some(true), message_annotations: None };
                peer.answer(receiver.modify(delivery, keep)).await??;
            }
            if !taken.is_empty() {
                peer.answer(receiver.accept_all(taken)).await??;
            }
            Ok(())
        })
    }
}
