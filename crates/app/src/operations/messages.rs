//! Finding messages, and mending those that are stuck.

use std::collections::BTreeMap;

use dayend_broker::{Body, Mender};
use dayend_record::{Fault, Result};
use dayend_store::Role;
use dayend_store::messages::{Cause, Event, Listed, MOST_BODY_BYTES, MessageFilter, MessageState, Target};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Concern, Page, operation, page_size, read_cursor, unknown};
use crate::{App, Error};

/// Each page of a bulk command is a transaction of its own.
const ACT_ON: usize = 1000;

/// List messages: held, suspended and unrouted ones oldest first, and any others newest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListMessages {
    pub state: Option<MessageState>,
    pub route: Option<String>,
    /// Any part of the cause or the reason.
    pub cause: Option<String>,
    pub key: Option<String>,
    /// A pattern.
    pub topic: Option<String>,
    pub limit: Option<u64>,
    pub cursor: Option<String>,
}
operation!(ListMessages, Viewer, Page<Listed>, |_| Messages);

impl ListMessages {
    fn filter(self, app: &App) -> Result<MessageFilter> {
        let ListMessages { state, route, cause, key, topic, limit, cursor } = self;
        route.as_deref().map(|name| app.subscription(name)).transpose()?;
        let topic = topic.map(|topic| topic.parse().map_err(Fault::definition)).transpose()?;
        let (beyond, limit, within) = (read_cursor(&cursor)?, page_size(limit) as usize, app.topic_limit());
        Ok(MessageFilter { ids: Vec::new(), route, state, cause, key, topic, within, beyond, limit })
    }

    fn carry_out(self, app: &App) -> Result<Page<Listed>, Error> {
        let filter = self.filter(app)?;
        Ok(Page::of(app.store()?.list_messages(&filter)?, filter.limit as u64, |it| it.id))
    }
}

/// Group the suspended messages by route and cause, the largest group first.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListCauses {}
operation!(ListCauses, Viewer, Vec<Cause>, |_| Messages);

impl ListCauses {
    fn carry_out(self, app: &App) -> Result<Vec<Cause>, Error> {
        let (mut causes, mut routes) = (app.store()?.suspension_causes()?, app.store()?.subscriptions()?);
        routes.retain(|route| app.may_take(route));
        causes.retain(|cause| routes.iter().any(|route| route.wants.name == cause.route));
        Ok(causes)
    }
}

/// Show a message, with where it came from, where it stands, and what it caused.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShowMessage {
    pub message: i64,
    /// Whose edit to show, if several routes have one.
    pub route: Option<String>,
}
operation!(ShowMessage, Operator, MessageView, |_| Messages);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct MessageView {
    pub id: i64,
    pub topic: String,
    pub key: Option<String>,
    pub sender: String,
    #[schemars(with = "String")]
    pub published_at: Timestamp,
    pub headers: BTreeMap<String, String>,
    pub content_type: Option<String>,
    /// With the latest edit.
    #[serde(flatten)]
    pub body: Body,
    /// Only if it has been edited.
    pub original: Option<Body>,
    /// The messages that it was made from, the first first.
    pub ancestors: Vec<i64>,
    /// Each broker and topic that those were on.
    pub path: Vec<String>,
    pub routes: Vec<Listed>,
    pub events: Vec<Event>,
    pub children: Vec<i64>,
}

impl ShowMessage {
    fn carry_out(self, app: &App) -> Result<MessageView, Error> {
        let trace = app.store()?.trace_message(self.message).map_err(unknown)?;
        let content = trace.message.content;
        app.allow(Role::Operator, Concern::Topic(content.topic.clone()))?;
        let is_edit = |it: &&Event| it.event == "edited" && (self.route.is_none() || it.route == self.route);
        let (body, original) = match trace.events.iter().rfind(is_edit) {
            Some(edit) => (edit.body.clone(), Some(Body::of(content.body))),
            None => (content.body, None),
        };
        Ok(MessageView {
            id: self.message,
            topic: content.topic,
            key: content.key,
            sender: content.sender,
            published_at: trace.message.at,
            headers: content.headers,
            content_type: content.details.content_type,
            body: Body::of(body),
            original,
            ancestors: trace.ancestors,
            path: content.details.path,
            routes: trace.routes,
            events: trace.events,
            children: trace.children,
        })
    }
}

/// Messages by their ids, or by what they have in common. What is given must all hold.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Selection {
    pub ids: Vec<i64>,
    /// Needed if nothing else is given.
    pub all: bool,
    /// Without ids, the default is `suspended`.
    pub state: Option<MessageState>,
    pub route: Option<String>,
    /// Any part of the cause or the reason.
    pub cause: Option<String>,
    pub key: Option<String>,
    /// A pattern.
    pub topic: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Mended {
    pub count: usize,
    /// These turned out to have been delivered, and were left to finish.
    pub delivered: Vec<i64>,
}

type Act<'a> = dyn Fn(Option<&str>, &[i64]) -> Result<(Vec<i64>, Vec<i64>), Error> + 'a;

impl Selection {
    /// Gives `act` the ids on one route at a time, of those that are in one of `states`.
    fn act(self, app: &App, verb: &str, states: &[MessageState], act: &Act) -> Result<Mended, Error> {
        let Selection { ids, all, state, route, cause, key, topic } = self;
        // An unset variable in a script must not choose them all.
        if cause.as_ref().is_some_and(|cause| cause.trim().is_empty()) {
            return Err(Fault::definition("the cause is empty").hint("give part of one, or --all").into());
        }
        if ids.is_empty() && !all && [&route, &cause, &key, &topic].iter().all(|it| it.is_none()) {
            let hint = "give ids, or --route, --cause, --key or --topic, or --all";
            return Err(Fault::definition(format!("say which messages to {verb}")).hint(hint).into());
        }
        let words = states.iter().map(|state| state.word()).collect::<Vec<_>>().join(", ");
        if let Some(state) = state.filter(|state| !states.contains(state)) {
            return Err(Fault::definition(format!("cannot {verb} a message that is {}", state.word()))
                .hint(format!("the states are {words}"))
                .into());
        }
        let state = state.or(ids.is_empty().then_some(MessageState::Suspended));
        let asked = ListMessages { state, route, cause, key, topic, limit: Some(ACT_ON as u64), cursor: None };
        let (store, mut mended) = (app.store()?, Mended::default());
        let mut filter = MessageFilter { ids: ids.clone(), ..asked.filter(app)? };
        // First all are found, so that one which is suspended because of this very command is not among them.
        let (mut chosen, mut others) = (BTreeMap::<Option<String>, Vec<i64>>::new(), Vec::new());
        while let page @ [.., last] = &store.list_messages(&filter)?[..] {
            filter.beyond = Some(last.id);
            for found in page {
                // By its id alone, a message means the routes on which it waits for a person.
                let is_meant = found.state != MessageState::Held || filter.route.is_some() || state.is_some();
                match states.contains(&found.state) && is_meant {
                    true => chosen.entry(found.route.clone()).or_default().push(found.id),
                    false => others.push(found.clone()),
                }
            }
        }
        if let Some(id) = ids.iter().find(|id| !chosen.values().any(|all| all.contains(id))) {
            ShowMessage { message: *id, route: None }.carry_out(app)?;
            let standing = |it: &Listed| match (it.state, it.route.as_deref().unwrap_or("no route")) {
                (MessageState::Held, route) if states.contains(&it.state) => {
                    format!("held on {route}: add --route {route}")
                }
                (state, route) => format!("{} on {route}", state.word()),
            };
            let standings = others.iter().filter(|it| it.id == *id).map(standing).collect::<Vec<_>>().join(", ");
            let hint = format!("it is {}", if standings.is_empty() { "not among those chosen" } else { &standings });
            return Err(Fault::blocked(format!("cannot {verb} message {id}")).hint(hint).into());
        }
        for (route, mut ids) in chosen {
            ids.sort_unstable();
            for some in ids.chunks(ACT_ON) {
                let (changed, delivered) = act(route.as_deref(), some)?;
                mended.count += changed.len();
                mended.delivered.extend(delivered);
            }
        }
        Ok(mended)
    }
}

impl App<'_> {
    fn with_mender<T>(
        &self,
        name: &str,
        note: Option<&str>,
        work: impl FnOnce(Mender) -> Result<T>,
    ) -> Result<T, Error> {
        let route = self.route_in_force(name)?;
        Ok(work(Mender {
            broker: self.broker()?,
            route: route.as_ref(),
            subscription: name,
            actor: &self.actor,
            note,
        })?)
    }
}

/// Try suspended or unrouted messages again, with the route as it is now.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResumeMessages {
    pub which: Selection,
    pub note: Option<String>,
}
operation!(ResumeMessages, Operator, Mended, |_| Messages);

impl ResumeMessages {
    fn carry_out(self, app: &App) -> Result<Mended, Error> {
        self.which.act(app, "resume", &[MessageState::Suspended, MessageState::Unrouted], &|subscription, ids| {
            let target = Target { subscription, ids, actor: &app.actor, note: self.note.as_deref() };
            Ok((app.store()?.resume_messages(&target)?, Vec::new()))
        })
    }
}

/// Suspend messages that a route has in hand or holds, so that they can be edited or discarded.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SuspendMessages {
    pub ids: Vec<i64>,
    /// Needed if a message is pending on several.
    pub route: Option<String>,
    pub note: Option<String>,
}
operation!(SuspendMessages, Operator, Mended, |_| Messages);

impl SuspendMessages {
    fn carry_out(self, app: &App) -> Result<Mended, Error> {
        let SuspendMessages { ids, route, note } = self;
        if ids.is_empty() {
            return Err(Fault::definition("say which messages to suspend, by their ids").into());
        }
        let asked = ListMessages { route: route.clone(), ..ListMessages::default() }.filter(app)?;
        let found = app.store()?.list_messages(&MessageFilter { ids: ids.clone(), limit: usize::MAX, ..asked })?;
        let mut pending = found.iter().filter(|it| it.state == MessageState::Pending);
        if let Some(one) = pending.next()
            && let Some(other) = pending.find(|it| it.route != one.route)
        {
            let routes = [&one.route, &other.route].map(|it| it.as_deref().unwrap_or_default()).join(" and ");
            return Err(Fault::blocked(format!("there are pending ones on {routes}")).hint("add --route").into());
        }
        let which = Selection { ids, route, ..Selection::default() };
        which.act(app, "suspend", &[MessageState::Pending, MessageState::Held], &|subscription, ids| {
            let target = Target { subscription, ids, actor: &app.actor, note: note.as_deref() };
            let suspended = app.store()?.suspend_messages(subscription.unwrap_or_default(), &target)?;
            match ids.iter().find(|id| !suspended.contains(id)) {
                None => Ok((suspended, Vec::new())),
                Some(id) => Err(Fault::blocked(format!("cannot suspend message {id}"))
                    .hint("it has just finished, or its turn is still far off")
                    .into()),
            }
        })
    }
}

/// End messages undelivered, so that those behind them go on.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DiscardMessages {
    pub which: Selection,
    pub note: Option<String>,
}
operation!(DiscardMessages, Operator, Mended, |_| Messages);

impl DiscardMessages {
    fn carry_out(self, app: &App) -> Result<Mended, Error> {
        let (states, note) =
            ([MessageState::Suspended, MessageState::Unrouted, MessageState::Held], self.note.as_deref());
        self.which.act(app, "discard", &states, &|subscription, ids| match subscription {
            Some(name) => app.with_mender(name, note, |mender| mender.discard(ids)),
            None => {
                Ok((app.store()?.discard_messages(&Target { subscription, ids, actor: &app.actor, note })?, Vec::new()))
            }
        })
    }
}

/// Give suspended messages another body. The original is kept.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EditMessages {
    pub which: Selection,
    /// A whole body, for one message.
    pub body: Option<String>,
    pub body_base64: Option<String>,
    /// Or a text, and what to put wherever it stands. Messages without it are left alone.
    pub replace: Option<(String, String)>,
    /// Resume those that were edited.
    #[serde(default)]
    pub resume: bool,
    pub note: Option<String>,
}
operation!(EditMessages, Operator, Mended, |_| Messages);

fn replaced(body: &[u8], old: &str, new: &str) -> Option<Vec<u8>> {
    let (mut mended, mut from) = (Vec::new(), 0);
    for at in memchr::memmem::find_iter(body, old) {
        mended.extend([&body[from..at], new.as_bytes()].concat());
        from = at + old.len();
        if mended.len() > MOST_BODY_BYTES {
            return None;
        }
    }
    (from > 0).then(|| [&mended, &body[from..]].concat())
}

impl EditMessages {
    fn carry_out(self, app: &App) -> Result<Mended, Error> {
        let EditMessages { which, body, body_base64, replace, resume, note } = self;
        let whole =
            (body.is_some() || body_base64.is_some()).then(|| Body { body, body_base64 }.into_bytes()).transpose()?;
        let refusal = match (&whole, &replace) {
            (Some(body), None) if body.len() > MOST_BODY_BYTES => Some("a message has 8 MiB at most"),
            (Some(_), None) => (which.ids.len() != 1).then_some("a whole body is for one message, named by its id"),
            (None, Some((old, _))) => old.is_empty().then_some("the text to replace cannot be empty"),
            _ => Some("an edit has either a body, or a text to replace"),
        };
        refusal.map_or(Ok(()), |why| Err(Fault::definition(why)))?;
        let change = |body: &[u8]| replace.as_ref().map_or(whole.clone(), |(old, new)| replaced(body, old, new));
        which.act(app, "edit", &[MessageState::Suspended, MessageState::Unrouted], &|subscription, ids| {
            let no_route = || Fault::blocked(format!("no route has message {}, so publish a new one instead", ids[0]));
            app.with_mender(subscription.ok_or_else(no_route)?, note.as_deref(), |it| it.edit(ids, resume, &change))
        })
    }
}
