//! What an operator does with a route's definition in hand: mend its messages, try it, and manage its capture.

use dayend_capture::Capture;
use dayend_pipeline::Context;
use dayend_pipeline::messages::{self, CrossReferences, Parcel, Prepared};
use dayend_port::Connect;
use dayend_project::{Route, Sink};
use dayend_record::{Fault, Result};
use dayend_store::messages::{Content, Delivery, Edit, Fate, Message, Target};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Broker;
use crate::bind::{Bound, Setting, Texts};
use crate::deliver::Xrefs;
use crate::triage::{Triage, describe};
use crate::wire::Body;

/// Edits and discards one subscription's messages, once it knows which of them a database has already.
pub struct Mender<'m> {
    pub broker: &'m Broker,
    /// `None` for a consumer's subscription, or a route that is no longer defined.
    pub route: Option<&'m Route>,
    pub subscription: &'m str,
    pub actor: &'m str,
    pub note: Option<&'m str>,
}

impl Mender<'_> {
    fn target<'t>(&'t self, ids: &'t [i64]) -> Target<'t> {
        Target { subscription: Some(self.subscription), ids, actor: self.actor, note: self.note }
    }

    /// Gives `act` a page at a time of those that are not in fact delivered. The others are resumed, and so finish.
    fn each_page(
        &self,
        ids: &[i64],
        mut act: impl FnMut(Vec<Delivery>) -> Result<Vec<i64>>,
    ) -> Result<(Vec<i64>, Vec<i64>)> {
        let store = &self.broker.store;
        let setting = self.route.map(|route| Setting::quiet(&route.surroundings, &self.broker.connect));
        let context = setting.as_ref().map(Setting::context).transpose()?;
        let mut bound =
            self.route.zip(context.as_ref()).map(|(route, context)| Bound::open(route, context)).transpose()?;
        if let Some(bound) = &mut bound {
            bound.name_receipts(&store.adopted(self.subscription)?.receipt_names);
        }
        let (mut left, mut changed, mut delivered) = (ids.to_vec(), Vec::new(), Vec::new());
        loop {
            let mut page = store.held_deliveries(self.subscription, &left)?;
            let Some(last) = page.last().map(|it| it.message.id) else { return Ok((changed, delivered)) };
            left.retain(|id| *id > last);
            if let Some(bound) = &mut bound {
                let known: Vec<usize> = page.iter().map(|it| it.done.len()).collect();
                bound.records.own(&self.broker.stream_of(bound.route), store.subscription(self.subscription)?.fence);
                let asked = bound.find_receipts(&mut page.iter_mut().collect::<Vec<_>>());
                asked.map_err(|fault| fault.context("cannot tell whether the messages were delivered"))?;
                for (delivery, _) in page.iter().zip(known).filter(|(it, known)| it.done.len() > *known) {
                    store.note_delivered(self.subscription, delivery)?;
                }
                let is_through = |it: &mut Delivery| bound.is_through(it);
                let through: Vec<i64> = page.extract_if(.., is_through).map(|it| it.message.id).collect();
                if !through.is_empty() {
                    store.resume_messages(&self.target(&through))?;
                }
                delivered.extend(through);
            }
            changed.extend(act(page)?);
        }
    }

    /// `change` gives a message's new body, or `None` to leave it. Gives those edited, and those that were delivered.
    pub fn edit(
        &self,
        ids: &[i64],
        resumes: bool,
        change: &dyn Fn(&[u8]) -> Option<Vec<u8>>,
    ) -> Result<(Vec<i64>, Vec<i64>)> {
        self.each_page(ids, |page| {
            let edits =
                page.iter().filter_map(|it| Some(Edit { id: it.message.id, body: change(&it.message.content.body)? }));
            self.broker.store.edit_messages(
                self.subscription,
                &edits.collect::<Vec<_>>(),
                resumes,
                self.actor,
                self.note,
            )
        })
    }

    /// Gives those discarded, and those that were delivered.
    pub fn discard(&self, ids: &[i64]) -> Result<(Vec<i64>, Vec<i64>)> {
        // All at once, since those behind a discarded message would set off.
        let (open, delivered) = self.each_page(ids, |page| Ok(page.iter().map(|it| it.message.id).collect()))?;
        Ok((self.broker.store.discard_messages(&self.target(&open))?, delivered))
    }
}

/// What a route would do with a message, or with one of its parts.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Trial {
    /// delivered, filtered, skipped, unrouted or suspended.
    pub outcome: String,
    pub key: Option<String>,
    pub reason: Option<String>,
    pub outputs: Vec<TrialOutput>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TrialOutput {
    pub to: String,
    /// The index of its entry in `to`.
    #[serde(skip)]
    pub place: usize,
    /// For a table, its row as JSON.
    #[serde(flatten)]
    pub body: Body,
}

impl Broker {
    /// Reads lookups and cross-references, and changes nothing.
    pub fn try_route(&self, route: &Route, content: Content) -> Result<Vec<Trial>> {
        let setting = Setting::quiet(&route.surroundings, &self.connect);
        try_route(route, content, &setting.context()?, &mut Xrefs(&self.store))
    }
}

/// What the route would do with a message. It needs no store.
pub fn try_route<'c>(
    route: &'c Route,
    mut content: Content,
    context: &'c Context<'c>,
    xrefs: &mut dyn CrossReferences,
) -> Result<Vec<Trial>> {
    content.key.take_if(|key| key.is_empty());
    let mut bound = Bound::open(route, context)?;
    let shown = messages::Route::new(&route.records.without_tables(), context);
    let mut shown = shown.map_err(|mut faults| faults.swap_remove(0))?;
    let (mut pending, mut trials) = (vec![content], Vec::new());
    while let Some(content) = pending.pop() {
        let mut delivery = Delivery::fresh(Message { id: 0, at: jiff::Timestamp::now(), parent: None, content }, 0);
        let (outcome, reason, parcels) = match bound.triage(&mut delivery) {
            Triage::Split(parts) if !parts.is_empty() => {
                pending.extend(parts.into_iter().rev().map(|part| part.content));
                continue;
            }
            Triage::Pass(Fate::Skipped) => ("skipped", None, Vec::new()),
            Triage::Split(_) | Triage::Pass(_) => ("filtered", None, Vec::new()),
            Triage::Faulty(reason) | Triage::Doubted(reason) => ("suspended", Some(reason), Vec::new()),
            Triage::Deliver => {
                let texts = Texts::of(&delivery);
                let view = texts.view(&delivery.message, delivery.lane.key());
                let mut prepare =
                    |records: &mut messages::Route| records.prepare(&[view], xrefs).map(|mut all| all.swap_remove(0));
                // The tables judge it, and the copy of the route shows its rows.
                let mut prepared = prepare(&mut bound.records)?;
                if matches!(prepared, Prepared::Ready(_)) && !bound.records.databases().is_empty() {
                    prepared = prepare(&mut shown)?;
                }
                match prepared {
                    Prepared::Ready(parcels) => ("delivered", None, parcels),
                    Prepared::Filtered => ("filtered", None, Vec::new()),
                    Prepared::Unrouted => ("unrouted", None, Vec::new()),
                    Prepared::Rejected(problem) => ("suspended", Some(describe(&problem)), Vec::new()),
                    Prepared::Missed { map, key } => {
                        ("suspended", Some(crate::deliver::missing(&map, &key)), Vec::new())
                    }
                }
            }
        };
        let output = |parcel: Parcel| {
            let to = match (route.to[parcel.to].sink(), &route.records.to[parcel.to].write.table, &parcel.file) {
                (Sink::Topic, ..) => format!("topic {}", parcel.texts[0]),
                (Sink::Job(_), ..) => format!("job {}", parcel.texts[0]),
                (_, Some(table), _) => format!("{}, table {table}", route.to[parcel.to].label()),
                (.., Some(file)) => format!("file {}", file.display()),
                _ => route.to[parcel.to].label(),
            };
            TrialOutput { to, place: parcel.to, body: Body::of(parcel.body) }
        };
        let (key, outputs) = (delivery.lane.key().map(str::to_owned), parcels.into_iter().map(output).collect());
        trials.push(Trial { outcome: outcome.to_owned(), key, reason, outputs });
    }
    Ok(trials)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaptureAct {
    Print,
    Install,
    Verify,
    Remove { discard: bool },
}

/// Gives the script, or what is wrong with the triggers, or nothing. `others` are the project's other routes.
pub fn capture(route: &Route, others: &[Route], act: CaptureAct, connect: &Connect) -> Result<Vec<String>> {
    let options = route.from.capture.as_ref();
    let options = options.ok_or_else(|| Fault::definition(format!("the route `{}` captures nothing", route.name)))?;
    let setting = Setting::quiet(&route.surroundings, connect);
    let (capture, database) =
        (Capture::new(&route.name, options)?, &mut *setting.context()?.open_database(&options.db)?);
    let others = others.iter().filter_map(|it| Capture::new(&it.name, it.from.capture.as_ref()?).ok());
    let others: Vec<Capture> = others.collect();
    match act {
        CaptureAct::Print => capture.script(database).map(|script| vec![script]),
        CaptureAct::Install => {
            if !capture.has_outbox(database)?
                && let Some(stray) = capture.strays(database, &others)?.pop()
            {
                return Err(Fault::blocked(stray));
            }
            capture.install(database).map(|()| Vec::new())
        }
        CaptureAct::Verify => Ok([capture.verify(database)?, capture.strays(database, &others)?].concat()),
        CaptureAct::Remove { discard } => capture.remove(database, discard).map(|()| Vec::new()),
    }
}
