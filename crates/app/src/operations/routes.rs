//! Routes as wholes, and the cross-references that they share.

use std::collections::BTreeMap;

use dayend_broker::{Body, Trial};
use dayend_record::{Fault, Result, thousands};
use dayend_store::messages::{Content, Subscription, SubscriptionKind, Xref};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Done, done, operation};
use crate::{App, Error};

/// List the routes, and the subscriptions of outside applications.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListRoutes {}
operation!(ListRoutes, Viewer, Vec<RouteView>, |_| Messages);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RouteView {
    pub name: String,
    pub kind: SubscriptionKind,
    /// `running`, `stalled`, `paused`, `unserved` while no server has it, `undefined`, or a consumer's `open`.
    pub state: String,
    /// `None` if its messages come from outside.
    pub topic: Option<String>,
    /// All that is not finished, suspended and held messages included.
    pub backlog: i64,
    pub backlog_limit: Option<i64>,
    pub suspended: i64,
    /// Kept, however old, because it passed them over and nothing else took them.
    pub unrouted: i64,
    pub delivered: i64,
    pub filtered: i64,
    pub discarded: i64,
    /// Why it is stalled, or why nobody takes its messages.
    pub trouble: Option<String>,
    pub host: Option<String>,
    pub pid: Option<u32>,
}

impl ListRoutes {
    fn carry_out(self, app: &App) -> Result<Vec<RouteView>, Error> {
        let store = app.store()?;
        let view = |found: Subscription| {
            let state = match found.kind {
                _ if !found.is_defined => "undefined",
                _ if found.is_paused => "paused",
                SubscriptionKind::Consumer => "open",
                _ if found.owner.is_none() => "unserved",
                _ if found.trouble.is_some() => "stalled",
                _ => "running",
            };
            let neglect = found.neglect();
            let Subscription { wants, kind, backlog, delivered, filtered, discarded, trouble, owner, .. } = found;
            Ok(RouteView {
                suspended: if backlog > 0 { store.count_suspended(&wants.name)? } else { 0 },
                unrouted: store.count_unrouted(&wants.name)?,
                name: wants.name,
                kind,
                state: state.to_owned(),
                topic: wants.pattern.map(|pattern| pattern.to_string()),
                backlog,
                backlog_limit: wants.backlog_limit,
                delivered,
                filtered,
                discarded,
                trouble: neglect.or(trouble.filter(|_| owner.is_some())),
                pid: owner.as_ref().map(|owner| owner.pid),
                host: owner.map(|owner| owner.host),
            })
        };
        store.subscriptions()?.into_iter().filter(|found| app.may_take(found)).map(view).collect()
    }
}

/// Stop a route's or a subscription's deliveries, or start them again. Messages still arrive, and wait.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetRoutePaused {
    pub name: String,
    pub paused: bool,
}
operation!(SetRoutePaused, Operator, Done, |it| Route(it.name.clone()));

impl SetRoutePaused {
    fn carry_out(self, app: &App) -> Result<Done, Error> {
        app.store()?.pause_subscription(&self.name, self.paused, &app.actor)?;
        done(format!("{} {}", self.name, if self.paused { "is paused" } else { "goes on" }))
    }
}

/// Have a route or a subscription take again all that was published since a time.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Replay {
    pub name: String,
    #[schemars(with = "String")]
    pub since: Timestamp,
}
operation!(Replay, Operator, Done, |it| Route(it.name.clone()));

impl Replay {
    fn carry_out(self, app: &App) -> Result<Done, Error> {
        let backlog = app.store()?.replay(&self.name, self.since, &app.actor)?;
        done(format!("{} now has a backlog of {}", self.name, thousands(backlog.unsigned_abs())))
    }
}

/// Show what a route would do with a message. Lookups are read, and nothing is delivered.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TryRoute {
    pub name: String,
    pub body: Option<String>,
    pub body_base64: Option<String>,
    pub topic: Option<String>,
    pub key: Option<String>,
    pub sender: Option<String>,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
}
operation!(TryRoute, Operator, Vec<Trial>, |_| Everything);

impl TryRoute {
    fn carry_out(self, app: &App) -> Result<Vec<Trial>, Error> {
        let TryRoute { name, body, body_base64, topic, key, sender, headers } = self;
        let route = app.route_at_hand(&name)?;
        let topic = topic.or(route.from.topic.as_ref().map(ToString::to_string)).unwrap_or(name);
        let (sender, body) = (sender.unwrap_or(app.actor.clone()), Body { body, body_base64 }.into_bytes()?);
        Ok(app.broker()?.try_route(&route, Content { topic, key, sender, headers, body, ..Content::default() })?)
    }
}

/// Record cross-references. The messages that wait for them go on.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetXrefs {
    pub map: String,
    /// Each key, with its value in the other system.
    pub pairs: BTreeMap<String, String>,
}
operation!(SetXrefs, Operator, Done, |_| Everything);

impl SetXrefs {
    fn carry_out(self, app: &App) -> Result<Done, Error> {
        let xrefs: Vec<Xref> =
            self.pairs.into_iter().map(|(key, value)| Xref { name: self.map.clone(), key, value }).collect();
        app.store()?.set_xrefs(&xrefs, &app.actor)?;
        done(format!("recorded {} in {}", thousands(xrefs.len() as u64), self.map))
    }
}

/// Look up a cross-reference.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShowXref {
    pub map: String,
    pub key: String,
}
operation!(ShowXref, Viewer, XrefView, |_| Everything);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct XrefView {
    pub value: String,
}

impl ShowXref {
    fn carry_out(self, app: &App) -> Result<XrefView, Error> {
        let value = app.store()?.look_up_xrefs(&self.map, &[&self.key])?.pop().flatten();
        let unknown =
            || Error::Unknown(Fault::definition(format!("`{}` has no {}", self.map, dayend_record::quote(&self.key))));
        value.map(|value| XrefView { value }).ok_or_else(unknown)
    }
}
