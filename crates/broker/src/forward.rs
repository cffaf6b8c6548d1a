//! Destinations within the store: topics and jobs. They commit with the message's end, and so happen exactly once.

use dayend_pipeline::messages::Parcel;
use dayend_project::{Destination, Route, Sink};
use dayend_record::{Fault, FaultKind, Result};
use dayend_store::messages::{Content, Delivery, Details, Fate, JobStart, Posting, json_field};

use crate::deliver::{Courier, Item};
use crate::marks::receipt_of;

/// More topics in a row than this can only be routes that feed each other for ever.
const MOST_HOPS: usize = 32;

/// What `to` sends for one parcel, under its message's topic.
pub fn content_of(to: &Destination, parcel: &Parcel, delivery: &Delivery) -> Content {
    let Content { topic, sender, headers, details, body, .. } = &delivery.message.content;
    let (mut headers, own) =
        (headers.clone(), &parcel.texts[usize::from(matches!(to.sink(), Sink::Topic | Sink::Job(_)))..]);
    headers.extend(to.headers.keys().cloned().zip(own.iter().cloned()));
    let is_unchanged = parcel.body == *body;
    let by_look = match parcel.body.first() {
        Some(b'{' | b'[') => Some("application/json"),
        Some(b'<') => Some("application/xml"),
        _ => None,
    };
    let content_type = details.content_type.clone().filter(|_| is_unchanged);
    let content_type = content_type.or(to.media_type().or(by_look).map(str::to_owned));
    let origin = details.origin.clone().filter(|_| is_unchanged);
    Content {
        topic: topic.clone(),
        key: if to.has_own_key() { parcel.values[0].clone() } else { delivery.lane.key().map(str::to_owned) },
        sender: sender.clone(),
        headers,
        details: Details { content_type, origin, flaw: None, may_repeat: None, is_part: false, ..details.clone() },
        body: parcel.body.clone(),
    }
}

pub fn path_of<'p>(route: &Route, parcel: &'p Parcel) -> &'p [String] {
    &parcel.texts[parcel.texts.len() - route.to[parcel.to].path.len()..]
}

impl Courier<'_> {
    /// Readies the item's messages and runs, or suspends it.
    pub fn forward(&self, item: &mut Item) -> Result<()> {
        let mut looped = 0;
        for (place, parcel) in item.parcels.iter().enumerate() {
            let to = &self.bound.route.to[parcel.to];
            let readied = match to.sink() {
                Sink::Topic => self.posting(to, parcel, &item.delivery).map(|posting| {
                    looped += usize::from(posting.is_none());
                    item.postings.extend(posting);
                }),
                Sink::Job(_) => self.job_start(to, parcel, place, &item.delivery).map(|start| item.jobs.push(start)),
                _ => match path_of(self.bound.route, parcel).iter().find(|it| matches!(it.as_str(), "" | "." | "..")) {
                    Some(level) => Err(Fault::definition(format!("{level:?} cannot be a level of a URL's path"))),
                    None => Ok(()),
                },
            };
            match readied {
                Ok(()) => {}
                Err(fault) if fault.kind == FaultKind::Definition => {
                    item.suspend(format!("{}: {}", to.label(), fault.message));
                    return Ok(());
                }
                Err(fault) => return Err(fault),
            }
        }
        if looped == item.parcels.len() {
            item.fate = Some(Fate::Looped);
        }
        Ok(())
    }

    /// `None` if it has been on that topic, and has come back through another broker.
    fn posting(&self, to: &Destination, parcel: &Parcel, delivery: &Delivery) -> Result<Option<Posting>> {
        let mut content = content_of(to, parcel, delivery);
        let came_by = std::mem::replace(&mut content.topic, parcel.texts[0].clone());
        let (path, hop) = (&mut content.details.path, self.broker.hop(&content.topic));
        let is_from_outside = self.bound.route.from.is_outside();
        if !is_from_outside {
            path.push(self.broker.hop(&came_by));
        }
        if path.iter().skip_while(|earlier| **earlier != hop).any(|later| !later.starts_with(&self.broker.id)) {
            return Ok(None);
        }
        if path.len() >= MOST_HOPS {
            return Err(Fault::definition(format!(
                "it has been on {MOST_HOPS} topics, so routes feed each other in a loop"
            )));
        }
        // One message may come from another broker by two ways.
        content.details.origin = content.details.origin.filter(|_| is_from_outside);
        let posting = Posting {
            name: content.details.origin.clone(),
            content,
            only_for: None,
            parent: Some(delivery.message.id),
        };
        posting.check().map(|()| Some(posting))
    }

    fn job_start(&self, to: &Destination, parcel: &Parcel, place: usize, delivery: &Delivery) -> Result<JobStart> {
        let (job, route, message) = (&parcel.texts[0], &self.bound.route.name, &delivery.message);
        let mut params: Vec<(String, String)> =
            to.params.keys().cloned().zip(parcel.texts[1..].iter().cloned()).collect();
        if params.is_empty() {
            for name in self.host.params_of(job)? {
                let field = json_field(&parcel.body, &name);
                let of_message = || match &*name {
                    "key" => delivery.lane.key().map(str::to_owned),
                    "topic" => Some(message.content.topic.clone()),
                    "message" => Some(message.id.to_string()),
                    "body" => String::from_utf8(parcel.body.clone()).ok(),
                    _ => None,
                };
                let value = field.or_else(|| message.content.headers.get(&name).cloned()).or_else(of_message);
                params.extend(value.map(|value| (name.clone(), value)));
            }
        }
        let identity = format!("{}/{route}/{}/{place}", self.broker.id, receipt_of(delivery));
        let Details { reply_to, correlation_id, .. } = message.content.details.clone();
        let cause = format!("message {} on {route}", message.id);
        Ok(JobStart {
            message: message.id,
            job: job.clone(),
            submit: self.host.plan_run(job, &params, &identity, delivery.lane.key(), &cause)?,
            reply_to: reply_to.filter(|_| self.bound.route.from.takes_replies()),
            correlation_id,
        })
    }
}
