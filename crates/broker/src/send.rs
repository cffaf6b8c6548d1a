//! Destinations outside any transaction: files, brokers and services. Each gets a message at least once.

use std::collections::HashSet;
use std::collections::btree_map::Entry;

use dayend_http::escape_for_url;
use dayend_pipeline::Context;
use dayend_pipeline::messages::{self, Parcel};
use dayend_port::messaging::{Envelope, Outcome, Outlet};
use dayend_project::{Route, Sink};
use dayend_record::{Fault, Result};
use dayend_store::messages::{Delivery, Fate, Lane, Xref};

use crate::bind::fill;
use crate::deliver::{Courier, Item};
use crate::forward::{content_of, path_of};
use crate::marks::{receipt_of, stable_id};
use crate::triage::describe;

/// Fills in an adapter's options, and has `$open` open it.
macro_rules! open {
    ($options:expr, $open:ident, $context:expr) => {{
        let mut options = $options.clone();
        fill(options.texts_mut(), $context).and_then(|()| options.$open(&$context.definition.folder))
    }};
}
pub(crate) use open;

/// The way back to those who sent the route's messages.
pub fn open_replies(route: &Route, context: &Context) -> Result<Box<dyn Outlet>> {
    match (&route.from.jms, &route.from.amqp) {
        (Some(jms), _) => open!(jms, replies, context),
        (_, Some(amqp)) => open!(amqp, replies, context),
        _ => Err(Fault::definition("only a message from jms or amqp can be answered")),
    }
}

fn with_path(url: &str, levels: &[String]) -> String {
    let (start, query) = url.split_at(url.find('?').unwrap_or(url.len()));
    levels.iter().fold(start.trim_end_matches('/').to_owned(), |url, level| url + "/" + &escape_for_url(level)) + query
}

/// An adapter begins with its server, which the label may have named.
fn labelled(label: &str, why: &str) -> String {
    let rest = why.split_once(": ").filter(|(server, _)| label.split(' ').any(|word| word == *server));
    format!("{label}: {}", rest.map_or(why, |(_, rest)| rest))
}

impl Courier<'_> {
    pub fn send(&mut self, index: usize, label: &str, items: &mut [&mut Item], xrefs: &mut Vec<Xref>) -> Result<()> {
        let (route, context) = (self.bound.route, self.bound.context);
        let is_own = |parcel: &&Parcel| parcel.to == index;
        if let Sink::File(_) = route.to[index].sink() {
            return self.write_files(index, label, items);
        }
        let base = match route.to[index].sink() {
            Sink::Http(http) if !route.to[index].path.is_empty() => {
                Some(context.render_url(&http.url, &escape_for_url)?)
            }
            _ => None,
        };
        let mut envelopes = Vec::new();
        for item in items.iter() {
            let parcels = item.parcels.iter().filter(is_own).enumerate();
            envelopes.extend(parcels.map(|(place, parcel)| {
                let envelope = self.envelope(place, parcel, &item.delivery);
                let url = base.as_deref().map(|base| with_path(base, path_of(route, parcel)));
                Envelope { to: url.or(envelope.to), ..envelope }
            }));
        }
        // A sender that asked for no answer gets none.
        let is_asked = |envelope: &Envelope| envelope.to.is_some() || !matches!(route.to[index].sink(), Sink::Reply);
        let asked: Vec<bool> = envelopes.iter().map(is_asked).collect();
        envelopes.retain(is_asked);
        let outlet = match self.outlets.entry(index) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(place) => place.insert(match route.to[index].sink() {
                Sink::Jms(options) => open!(options, outlet, context),
                Sink::Amqp(options) => open!(options, outlet, context),
                Sink::Http(options) => {
                    let mut options = options.clone();
                    options.forward.extend(route.to[index].headers.keys().cloned());
                    open!(options, outlet, context)
                }
                Sink::Soap(options) => open!(options, outlet, context),
                _ => open_replies(route, context),
            }?),
        };
        let mut sent = outlet.send(&envelopes, &context.stop).into_iter();
        let mut outcomes = asked.into_iter().map(|is_asked| match is_asked {
            true => sent.next().unwrap_or(Outcome::NotSent),
            false => Outcome::Delivered(None),
        });
        let mut down = None;
        for item in items {
            let mut failures = Vec::new();
            for (parcel, outcome) in item.parcels.iter().filter(is_own).zip(outcomes.by_ref()) {
                match outcome {
                    Outcome::Delivered(reply) => match self.remember(parcel, &reply.unwrap_or_default()) {
                        Ok(xref) => xrefs.extend(xref),
                        Err(why) => failures.push(Outcome::Bad(why)),
                    },
                    other => failures.push(other),
                }
            }
            down = down
                .or(failures.iter().find_map(|it| if let Outcome::Down(why) = it { Some(why.clone()) } else { None }));
            match failures.into_iter().min_by_key(|outcome| *outcome == Outcome::NotSent) {
                None => item.reach(&self.bound.marks, &[index]),
                Some(Outcome::Bad(why)) => item.suspend(labelled(label, &why)),
                Some(Outcome::Retry(why)) => self.try_later(item, labelled(label, &why)),
                Some(_) => item.fate = Some(Fate::Held),
            }
        }
        down.map_or_else(|| context.stop.check(), |why| Err(Fault::failed(why)))
    }

    fn write_files(&mut self, index: usize, label: &str, items: &mut [&mut Item]) -> Result<()> {
        let (replaces, mut stopped) = (self.bound.route.to[index].replaces_files(), HashSet::new());
        for item in items {
            if item.delivery.lane != Lane::Free && stopped.contains(&item.delivery.lane) {
                item.fate = Some(Fate::Held);
                continue;
            }
            let mut taken = None;
            for parcel in item.parcels.iter().filter(|parcel| parcel.to == index) {
                if !self.bound.records.write_file(parcel, replaces)? {
                    taken = parcel.file.clone();
                    break;
                }
            }
            match taken {
                None => item.reach(&self.bound.marks, &[index]),
                Some(path) => {
                    stopped.insert(item.delivery.lane.clone());
                    item.suspend(format!(
                        "{label}: \"{}\" is there already, with other content; resume once it has been taken away, \
                         or give the destination `mode: replace`",
                        path.display()
                    ));
                }
            }
        }
        Ok(())
    }

    fn try_later(&self, item: &mut Item, why: String) {
        let (retry, failures) = (&self.bound.route.retry, item.delivery.tries as u32);
        item.delivery.tries += 1;
        if failures < retry.times {
            (item.fate, item.delivery.reason) = (Some(Fate::Later(retry.wait_after(failures))), Some(why));
        } else {
            item.suspend(format!("{why} (tried {} times)", failures + 1));
        }
    }

    fn envelope(&self, place: usize, parcel: &Parcel, delivery: &Delivery) -> Envelope {
        let to = &self.bound.route.to[parcel.to];
        let content = content_of(to, parcel, delivery);
        // A destination that drops ids which it has seen must not drop a mended message.
        let edit =
            if delivery.is_edited { blake3::hash(&delivery.message.content.body).to_string() } else { String::new() };
        let (route, receipt) = (&self.bound.route.name, receipt_of(delivery));
        let is_reply = matches!(to.sink(), Sink::Reply);
        Envelope {
            id: Some(stable_id(&[
                &self.broker.id,
                route,
                &receipt,
                self.bound.marks.id(parcel.to),
                &place.to_string(),
                &edit,
            ])),
            body: content.body,
            headers: content.headers,
            content_type: content.details.content_type,
            key: content.key,
            reply_to: None,
            correlation_id: content.details.correlation_id.filter(|_| is_reply),
            to: content.details.reply_to.filter(|_| is_reply),
        }
    }

    fn remember(&mut self, parcel: &Parcel, reply: &[u8]) -> Result<Option<Xref>, String> {
        let wanted = self.bound.route.to[parcel.to].remember.as_ref().zip(self.bound.remembers.get_mut(&parcel.to));
        let Some((remember, probe)) = wanted else { return Ok(None) };
        let unknown = |what: &str| format!("it was taken, but there is nothing to remember: {what}");
        let key =
            parcel.values.last().cloned().flatten().ok_or_else(|| unknown(&format!("`{}` is null", remember.key)))?;
        let value = probe
            .text(&messages::Message { body: reply, ..Default::default() })
            .map_err(|it| unknown(&describe(&it)))?;
        let value = value.ok_or_else(|| unknown(&format!("the reply has no `{}`", remember.value)))?;
        Ok(Some(Xref { name: remember.map.clone(), key, value }))
    }
}
