//! Whether the caller may ask for an operation, and which jobs and topics its reply may show.

use dayend_port::TopicPattern;
use dayend_record::{Fault, Result};
use dayend_store::Role;
use dayend_store::messages::{Subscription, SubscriptionKind};

use super::unknown;
use crate::{App, Error};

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

impl App<'_> {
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
    pub(super) fn subscription(&self, name: &str) -> Result<Subscription, Fault> {
        let hidden = |fault: Fault| Fault { hint: fault.hint.clone().filter(|_| self.access.is_unlimited()), ..fault };
        self.store()?.subscription(name).map_err(hidden)
    }

    pub(super) fn topic_limit(&self) -> Option<Vec<TopicPattern>> {
        (!self.access.is_unlimited()).then(|| self.access.topics.iter().flat_map(|text| text.parse()).collect())
    }

    pub(super) fn may_use(&self, pattern: &str) -> bool {
        self.topic_limit().is_none_or(|own| pattern.parse().is_ok_and(|asked| own.iter().any(|it| it.covers(&asked))))
    }

    pub(super) fn may_take(&self, found: &Subscription) -> bool {
        self.may_use(found.wants.pattern.as_ref().map_or("", TopicPattern::as_str))
    }

    pub(super) fn may_see(&self, job: &str) -> bool {
        self.access.covers_job(job)
    }

    /// For what may belong to no job, which a caller with a limit does not see.
    pub(super) fn may_see_of(&self, job: &Option<String>) -> bool {
        job.as_ref().map_or(self.access.is_unlimited(), |job| self.may_see(job))
    }
}
