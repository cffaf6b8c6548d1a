//! Every command that can also be given through a server. Each is a request that serialises, with its reply, the role
//! that it takes and the job that it concerns; [`App::ask`] is the one place that checks them.

mod accounts;
mod backfill;
mod cluster;
mod control;
mod day;
mod design;
mod flows;
mod foresight;
mod history;
mod jobs;
mod log;
mod messages;
mod outline;
mod oversight;
mod rejects;
mod report;
mod reshape;
mod resources;
mod routes;
mod rules;
mod submit;
mod tasks;
mod topics;
mod trail;
mod waiting;

use dayend_port::TopicPattern;
use dayend_record::{Fault, Result};
use dayend_store::Role;
use dayend_store::messages::{Subscription, SubscriptionKind};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::accounts::*;
pub use self::backfill::*;
pub use self::cluster::*;
pub use self::control::*;
pub use self::day::*;
pub use self::design::*;
pub use self::flows::*;
pub use self::foresight::*;
pub use self::history::*;
pub use self::jobs::*;
pub use self::log::*;
pub use self::messages::*;
pub use self::outline::*;
pub use self::oversight::*;
pub use self::rejects::*;
pub use self::report::*;
pub use self::reshape::*;
pub use self::resources::*;
pub use self::routes::*;
pub use self::rules::*;
pub use self::submit::*;
pub use self::tasks::*;
pub use self::topics::*;
pub use self::trail::*;
use crate::{App, Error};

const USUAL_PAGE: u64 = 50;
pub const LARGEST_PAGE: u64 = 1000;

/// What a caller who is limited to some jobs must be allowed.
pub enum Concern {
    Run(i64),
    Job(String),
    /// The reply leaves out what the caller may not see.
    Filtered,
    /// Every topic that this pattern matches.
    Topic(String),
    /// The reply leaves out the topics that the caller may not see.
    Messages,
    /// A route or a consumer's subscription, by the topics that it takes.
    Subscription(String),
    /// The same, but a route is everyone's.
    Route(String),
    Everything,
}

pub trait Operation: Serialize + DeserializeOwned + JsonSchema + Send + 'static {
    const ROLE: Role;
    type Reply: Serialize + DeserializeOwned + JsonSchema + Send;

    fn concern(&self) -> Concern;

    /// Callers go through [`App::ask`].
    fn perform(self, app: &App) -> Result<Self::Reply, Error>;
}

/// Declares an operation's role, reply and concern. Its work is its own method `carry_out`.
macro_rules! operation {
    ($name:ident, $role:ident, $reply:ty, |$it:pat_param| $concern:expr) => {
        impl $crate::operations::Operation for $name {
            const ROLE: dayend_store::Role = dayend_store::Role::$role;
            type Reply = $reply;

            fn concern(&self) -> $crate::operations::Concern {
                use $crate::operations::Concern::*;
                let $it = self;
                $concern
            }

            fn perform(self, app: &$crate::App) -> Result<$reply, $crate::Error> {
                self.carry_out(app)
            }
        }
    };
}
pub(crate) use operation;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "PageOf{T}")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Give it as `cursor` to get the next page. `None` on the last.
    pub next: Option<String>,
}

/// The reply of a command that has nothing else to say.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Done {
    pub message: String,
}

fn done(message: String) -> Result<Done, Error> {
    Ok(Done { message })
}

/// For the fault of looking up what the caller has named.
fn unknown(fault: Fault) -> Error {
    if fault.kind == dayend_record::FaultKind::Definition { Error::Unknown(fault) } else { fault.into() }
}

fn page_size(limit: Option<u64>) -> u64 {
    limit.unwrap_or(USUAL_PAGE).clamp(1, LARGEST_PAGE)
}

fn read_cursor<T: DeserializeOwned>(cursor: &Option<String>) -> Result<Option<T>> {
    let bad = |_| Fault::definition("`cursor` is not one that a page gave as `next`");
    cursor.as_deref().map(|cursor| serde_json::from_str(cursor).map_err(bad)).transpose()
}

impl<T> Page<T> {
    /// A full page may have another after it.
    fn of<C: Serialize>(items: Vec<T>, size: u64, cursor_of: impl Fn(&T) -> C) -> Page<T> {
        let last = items.last().filter(|_| items.len() as u64 >= size);
        Page { next: last.and_then(|last| serde_json::to_string(&cursor_of(last)).ok()), items }
    }

    fn keeping(mut self, keep: impl Fn(&T) -> bool) -> Page<T> {
        self.items.retain(keep);
        self
    }
}

impl App<'_> {
    pub fn ask<O: Operation>(&self, operation: O) -> Result<O::Reply, Error> {
        self.allow(O::ROLE, operation.concern())?;
        operation.perform(self)
    }

    pub fn allow(&self, role: Role, concern: Concern) -> Result<(), Error> {
        let refuse = |why: String| Err(Error::Forbidden(Fault::definition(format!("{} {why}", self.actor))));
        if self.access.role < role {
            return refuse(format!("has the role {}, and this takes {}", self.access.role.word(), role.word()));
        }
        let has_only_jobs = self.access.topics.is_empty() && !self.access.is_unlimited();
        let is_allowed = match concern {
            Concern::Run(run) => {
                let mut run = self.store()?.run(run).map_err(unknown)?;
                // A stream's jobs are part of the stream.
                while let Some(parent) = run.parent.filter(|_| !self.may_see(&run.job)) {
                    run = self.store()?.run(parent)?;
                }
                self.may_see(&run.job)
            }
            Concern::Job(job) => self.may_see(&job),
            Concern::Filtered => true,
            Concern::Topic(pattern) => self.may_use(&pattern),
            Concern::Messages | Concern::Subscription(_) | Concern::Route(_) if has_only_jobs => false,
            Concern::Messages => true,
            Concern::Subscription(name) => self.may_take(&self.subscription(&name).map_err(unknown)?),
            Concern::Route(name) => match self.subscription(&name).map_err(unknown)? {
                found if found.kind == SubscriptionKind::Consumer => self.may_take(&found),
                _ => self.access.is_unlimited(),
            },
            Concern::Everything => self.access.is_unlimited(),
        };
        let limits =
            [("jobs", &self.access.jobs), ("topics", &self.access.topics)].into_iter().filter(|it| !it.1.is_empty());
        let limits = limits.map(|(what, patterns)| format!("the {what} {}", patterns.join(", ")));
        if is_allowed { Ok(()) } else { refuse(format!("is limited to {}", limits.collect::<Vec<_>>().join(" and "))) }
    }

    /// A caller with a limit is not told what other names there are.
    fn subscription(&self, name: &str) -> Result<Subscription, Fault> {
        let hidden = |fault: Fault| Fault { hint: fault.hint.clone().filter(|_| self.access.is_unlimited()), ..fault };
        self.store()?.subscription(name).map_err(hidden)
    }

    fn topic_limit(&self) -> Option<Vec<TopicPattern>> {
        (!self.access.is_unlimited()).then(|| self.access.topics.iter().flat_map(|text| text.parse()).collect())
    }

    fn may_use(&self, pattern: &str) -> bool {
        self.topic_limit().is_none_or(|own| pattern.parse().is_ok_and(|asked| own.iter().any(|it| it.covers(&asked))))
    }

    fn may_take(&self, found: &Subscription) -> bool {
        self.may_use(found.wants.pattern.as_ref().map_or("", TopicPattern::as_str))
    }

    fn may_see(&self, job: &str) -> bool {
        self.access.covers_job(job)
    }

    /// For what may belong to no job, which a caller with a limit does not see.
    fn may_see_of(&self, job: &Option<String>) -> bool {
        job.as_ref().map_or(self.access.is_unlimited(), |job| self.may_see(job))
    }
}
