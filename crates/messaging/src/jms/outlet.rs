use std::collections::HashMap;

use dayend_port::Stop;
use dayend_port::messaging::{Envelope, Outcome, Outlet};
use dayend_record::Result;
use fe2o3_amqp::link::{SendError, SenderAttachError};
use fe2o3_amqp::session::SessionHandle;
use fe2o3_amqp::types::definitions::{AmqpError, ErrorCondition, LinkError, SenderSettleMode};
use fe2o3_amqp::types::messaging::{self as amqp, Body, DeleteOnClose, Source, Target};
use fe2o3_amqp::types::primitives::Value;
use fe2o3_amqp::{Receiver, Sender, Session};
use ring::digest::{SHA256, digest};
use tokio::time::timeout;
use uuid::{Builder, Uuid, Version};

use super::JmsDestination;
use super::connection::{Broker, reason, unique_name};
use super::mapping::{self, Address};
use crate::line::{Broken, Connection, GRACE, Line, settle};
use crate::order::in_waves;
use crate::peer::Peer;

struct Producing {
    broker: Broker,
    /// To the destination that the options name.
    sender: Option<Sender>,
    /// Our temporary queue, and its name.
    replies: Option<(Receiver, String)>,
}

async fn attach(session: &mut SessionHandle<()>, address: Address<'_>) -> Result<Sender, SenderAttachError> {
    let target = Target::builder().address(address.name).capabilities(address.capabilities()).build();
    let sender = Sender::builder().name(unique_name()).target(target).sender_settle_mode(SenderSettleMode::Unsettled);
    sender.attach(session).await
}

impl Connection for Producing {
    type Options = JmsDestination;

    async fn open(options: &JmsDestination, peer: &Peer) -> Result<Producing, Broken> {
        let mut open = Producing { broker: Broker::open(peer, unique_name()).await?, sender: None, replies: None };
        if let Some(address) = Address::of(&options.queue, &options.topic) {
            let sender = attach(&mut open.broker.session, address).await.map_err(|error| match error {
                SenderAttachError::RemoteClosedWithError(error) => reason(&error),
                other => other.to_string(),
            });
            open.sender = Some(sender.map_err(|why| format!("cannot send to {address}: {why}"))?);
        }
        if options.wait_for_reply.is_some() {
            let source = Source::builder().dynamic(true).add_lifetime_policy(DeleteOnClose {});
            let source = source.capabilities(Address::temporary_queue("").capabilities()).build();
            let receiver = Receiver::builder().name(unique_name()).source(source).auto_accept(true);
            let receiver = receiver.attach(&mut open.broker.session).await?;
            let name = receiver.source().as_ref().and_then(|source| source.address.clone());
            open.replies = Some((receiver, name.ok_or("the broker made no temporary queue")?));
        }
        Ok(open)
    }

    async fn close(&mut self) {
        self.broker.close().await;
    }
}

struct JmsOutlet(Line<Producing>);

pub fn open(options: &JmsDestination, peer: Peer) -> Box<dyn Outlet> {
    Box::new(JmsOutlet(Line::new(options.clone(), peer)))
}

impl Outlet for JmsOutlet {
    fn send(&mut self, batch: &[Envelope], stop: &Stop) -> Vec<Outcome> {
        in_waves(batch, stop, |wave| {
            let mut outcomes = vec![None; wave.len()];
            let work =
                async |open: &mut Producing, options: &_, peer: &_| open.send(wave, &mut outcomes, options, peer).await;
            let result = self.0.run(stop, GRACE, work);
            settle(outcomes, result)
        })
    }
}

impl Producing {
    async fn send(
        &mut self,
        wave: &[&Envelope],
        outcomes: &mut [Option<Outcome>],
        options: &JmsDestination,
        peer: &Peer,
    ) -> Result<(), Broken> {
        let (mut on_their_way, mut requests) = (Vec::new(), HashMap::new());
        for (place, message) in wave.iter().enumerate() {
            let (Some(to), Some(sender), None) =
                (Address::of(&options.queue, &options.topic), &mut self.sender, &message.to)
            else {
                outcomes[place] = Some(peer.answer(self.reply(message, options, peer)).await??);
                continue;
            };
            let (outgoing, request_id) = match &self.replies {
                None => (mapping::outgoing(message, to, None, options), None),
                Some((_, queue)) => {
                    // Services copy one id or the other into their reply.
                    let uuid = request_uuid(message);
                    let id = Some(format!("ID:AMQP_UUID:{uuid}"));
                    let request = Envelope { id: id.clone(), correlation_id: id, ..(*message).clone() };
                    (mapping::outgoing(&request, to, Some(Address::temporary_queue(queue)), options), Some(uuid))
                }
            };
            match outgoing {
                Ok(outgoing) => match peer.answer(sender.send_batchable(outgoing)).await? {
                    Ok(settled) => on_their_way.push((place, request_id, settled)),
                    Err(error) => outcomes[place] = Some(judge(Err(error), peer)?),
                },
                Err(why) => outcomes[place] = Some(Outcome::Bad(why)),
            }
        }
        for (place, request_id, settled) in on_their_way {
            match (judge(peer.answer(settled).await?, peer)?, request_id) {
                (Outcome::Delivered(_), Some(id)) => drop(requests.insert(id, place)),
                (outcome, _) => outcomes[place] = Some(outcome),
            }
        }
        while let (Some((receiver, _)), Some(wait), false) =
            (&mut self.replies, options.wait_for_reply, requests.is_empty())
        {
            let reply = timeout(wait.0, receiver.recv::<Body<Value>>()).await;
            let reply = reply.map_err(|_| "no reply within the time allowed by `wait_for_reply`")??;
            let reply = mapping::received(reply.into_message()).envelope;
            if let Some(place) =
                reply.correlation_id.and_then(|id| requests.remove(&id.rsplit(':').next()?.parse().ok()?))
            {
                outcomes[place] = Some(Outcome::Delivered(Some(reply.body)));
            }
        }
        Ok(())
    }

    /// An address that is gone concerns this message alone. It has its own session, which a refused link can spoil.
    async fn reply(&mut self, message: &Envelope, options: &JmsDestination, peer: &Peer) -> Result<Outcome, Broken> {
        let to = message.to.as_deref().map(Address::parse).ok_or_else(|| "the message has no reply address".to_owned());
        let (to, outgoing) = match to.and_then(|to| Ok((to, mapping::outgoing(message, to, None, options)?))) {
            Ok(ready) => ready,
            Err(why) => return Ok(Outcome::Bad(why)),
        };
        let mut session = Session::begin(&mut self.broker.connection).await?;
        let outcome = match attach(&mut session, to).await {
            Ok(mut sender) => {
                let settled = sender.send(outgoing).await;
                let _ = sender.close().await;
                judge(settled, peer)?
            }
            Err(SenderAttachError::RemoteClosedWithError(error)) => {
                Outcome::Bad(peer.tell(format!("cannot send to {to}: {}", reason(&error))))
            }
            Err(error) => return Err(error.into()),
        };
        let _ = session.end().await;
        Ok(outcome)
    }
}

/// Artemis shows its own clients a message's id only if that is a UUID of version 1. It is the same for each attempt.
fn request_uuid(message: &Envelope) -> Uuid {
    let hash = message.id.as_ref().and_then(|id| digest(&SHA256, id.as_bytes()).as_ref().first_chunk().copied());
    let bytes = hash.unwrap_or_else(|| Uuid::new_v4().into_bytes());
    Builder::from_custom_bytes(bytes).with_version(Version::Mac).into_uuid()
}

fn judge(settled: Result<amqp::Outcome, SendError>, peer: &Peer) -> Result<Outcome, Broken> {
    use AmqpError::{DecodeError, InvalidField, NotFound, ResourceDeleted, ResourceLimitExceeded, UnauthorizedAccess};
    Ok(match settled {
        Ok(amqp::Outcome::Accepted(_)) => Outcome::Delivered(None),
        Ok(amqp::Outcome::Rejected(amqp::Rejected { error: Some(error) })) => {
            let why = peer.tell(format!("the broker refused the message: {}", reason(&error)));
            match error.condition {
                ErrorCondition::AmqpError(NotFound | ResourceDeleted | ResourceLimitExceeded | UnauthorizedAccess) => {
                    Outcome::Down(why)
                }
                ErrorCondition::AmqpError(DecodeError | InvalidField)
                | ErrorCondition::LinkError(LinkError::MessageSizeExceeded) => Outcome::Bad(why),
                ErrorCondition::LinkError(_) | ErrorCondition::SessionError(_) | ErrorCondition::ConnectionError(_) => {
                    Outcome::Down(why)
                }
                // Azure Service Bus throttles with this.
                ErrorCondition::Custom(name) if name.0 == "com.microsoft:server-busy" => Outcome::Down(why),
                _ => Outcome::Retry(why),
            }
        }
        Ok(amqp::Outcome::Released(_)) => Outcome::Down(peer.tell("the broker has nowhere to put the message")),
        Ok(_) => Outcome::Retry(peer.tell("the broker refused the message, and gave no reason")),
        Err(error @ (SendError::MessageSizeExceeded(_) | SendError::MessageEncodeError)) => {
            Outcome::Bad(peer.tell(error))
        }
        Err(error) => return Err(format!("the connection was lost: {error}").into()),
    })
}

#[cfg(test)]
mod tests {
    use fe2o3_amqp::types::definitions::{ConnectionError, Error};

    use super::*;

    /// Artemis gives none of these.
    #[test]
    fn a_refusal_suspends_a_message_only_if_it_is_about_that() {
        let options = JmsDestination { url: "amqp://broker".into(), queue: Some("q".into()), ..Default::default() };
        let peer = options.peer(".".as_ref()).unwrap();
        for (condition, expected) in [
            (ErrorCondition::LinkError(LinkError::MessageSizeExceeded), "Bad"),
            (ErrorCondition::LinkError(LinkError::TransferLimitExceeded), "Down"),
            (ErrorCondition::ConnectionError(ConnectionError::ConnectionForced), "Down"),
            (ErrorCondition::Custom("com.microsoft:server-busy".into()), "Down"),
            (ErrorCondition::Custom("failed".into()), "Retry"),
        ] {
            let rejected = amqp::Rejected { error: Some(Error { condition, description: None, info: None }) };
            let outcome = format!("{:?}", judge(Ok(amqp::Outcome::Rejected(rejected)), &peer).ok().unwrap());
            assert!(outcome.starts_with(expected), "{outcome}");
        }
    }
}
