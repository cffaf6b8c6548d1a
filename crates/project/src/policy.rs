//! When a job runs, what it waits for, and what it may use.

use dayend_calendar::ScheduleOptions;
use dayend_port::{Period, TopicPattern};
use dayend_record::{Fault, names};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{ClockTime, Limits, Param, Settings, refusal};

pub const PRIORITIES: std::ops::RangeInclusive<i64> = -1000..=1000;
/// The parameter in which a file's path arrives.
pub const FILE_PARAM: &str = "file";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    pub schedule: Option<Box<ScheduleOptions>>,
    pub trigger: Option<Box<Trigger>>,
    /// Other jobs, on the same business date.
    pub after: Vec<String>,
    pub sequential: bool,
    pub priority: i64,
    pub queue: Option<String>,
    pub uses: IndexMap<String, u64>,
    pub limits: Limits,
    pub window: Option<Window>,
    /// For an attempt as a whole.
    pub timeout: Option<Period>,
    pub deadline: Option<ClockTime>,
    /// What a worker must have to take any of its steps.
    pub labels: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Trigger {
    /// A path or a glob, here or on a server.
    pub file: Option<String>,
    /// The file is complete once it has not changed for this long.
    pub quiet: Option<Period>,
    /// The file is complete once one with this ending, such as `.ok`, stands beside it.
    pub marker: Option<String>,
    /// The file is complete as soon as its name matches.
    pub renamed: bool,
    /// The time between looks.
    pub every: Option<Period>,
    /// The folder in which each run gets its copy of the file. The default is `.dayend/arrivals`.
    pub into: Option<String>,
    /// A file is missing if none has come by then.
    pub by: Option<ClockTime>,
    /// A file is expected on its business days only.
    pub calendar: Option<String>,
    /// In place of a file: each message on these topics makes a run.
    pub topic: Option<TopicPattern>,
    /// An expression. Only a message for which it holds makes a run.
    pub when: Option<String>,
}

/// The hours in which a run may start. They may reach past midnight.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Window {
    /// The earliest start.
    pub from: ClockTime,
    /// The time from which no run starts.
    pub to: ClockTime,
}

impl Trigger {
    fn check(&self, params: &IndexMap<String, Param>) -> Vec<Fault> {
        let mut faults = Vec::new();
        let for_topic = Trigger { topic: self.topic.clone(), when: self.when.clone(), ..Trigger::default() };
        if self.topic.is_some() || self.when.is_some() {
            let fault =
                refusal(&[], "a trigger has either a `topic`, with a `when`, or a `file` and its keys", "keep one");
            faults.extend((*self != for_topic || self.topic.is_none()).then_some(fault));
        } else if self.file.is_none() {
            faults.push(refusal(&[], "a trigger needs a `file` or a `topic`", "write {file: inbox/*.csv}"));
        } else if !params.contains_key(FILE_PARAM) {
            let message = "the file's path arrives as the parameter `file`, which the job does not have";
            faults.push(refusal(&["file"], message, "add `params: {file: path}`"));
        }
        if self.into.as_ref().is_some_and(|into| into.contains("://")) {
            faults.push(refusal(&["into"], "expected a local folder, found a URL", "in a cluster, name a shared one"));
        }
        if [self.quiet.is_some(), self.marker.is_some(), self.renamed].into_iter().filter(|given| *given).count() > 1 {
            let message = "`quiet`, `marker` and `renamed` each say when a file is complete";
            faults.push(refusal(&[], message, "keep one"));
        }
        faults
    }
}

impl Policy {
    /// Its pattern and its condition.
    pub fn topic_trigger(&self) -> Option<(&TopicPattern, Option<&str>)> {
        self.trigger.as_ref().and_then(|trigger| Some((trigger.topic.as_ref()?, trigger.when.as_deref())))
    }

    /// Its runs come when the jobs that it is after succeed, since nothing else starts it.
    pub fn is_follower(&self) -> bool {
        !self.after.is_empty() && self.schedule.is_none() && self.trigger.is_none()
    }

    pub fn calendars(&self) -> impl Iterator<Item = &String> {
        let of_trigger = self.trigger.as_ref().and_then(|trigger| trigger.calendar.as_ref());
        self.schedule.as_ref().and_then(|schedule| schedule.calendar.as_ref()).into_iter().chain(of_trigger)
    }

    /// Whether other runs can keep it from starting.
    pub fn is_limited(&self) -> bool {
        !self.uses.is_empty() || self.queue.is_some() || self.limits.runs.is_some()
    }

    pub(crate) fn check(&self, params: &IndexMap<String, Param>, settings: &Settings) -> Vec<Fault> {
        let mut faults: Vec<Fault> = self.limits.check().into_iter().map(|it| it.under(&["limits"])).collect();
        let unknown = |keys: &[&str], what: &str, name: &str, known: &IndexMap<String, u64>| {
            let known = names::suggest(name, &format!("{what}s"), known.keys().map(String::as_str));
            let hint = format!("name it under `{what}s` in dayend.yaml; {known}");
            refusal(keys, format!("unknown {what} `{name}`"), hint)
        };
        for (name, &units) in &self.uses {
            match settings.resources.get(name) {
                None => faults.push(unknown(&["uses", name], "resource", name, &settings.resources)),
                // None at all is how people take a resource out of service.
                Some(&most) if units > most && most > 0 => faults.push(refusal(
                    &["uses", name],
                    format!("the job uses {units} of `{name}`, and there are only {most}"),
                    "it could never start",
                )),
                Some(_) => {}
            }
        }
        let queue = self.queue.iter().filter(|name| !settings.queues.contains_key(*name));
        faults.extend(queue.map(|name| unknown(&["queue"], "queue", name, &settings.queues)));
        if !PRIORITIES.contains(&self.priority) {
            let message = format!("expected -1000 to 1000, found {}", self.priority);
            faults.push(refusal(&["priority"], message, "higher goes first; the default is 0"));
        }
        if self.window.is_some_and(|window| window.from == window.to) {
            faults.push(refusal(&["window"], "the window is empty", "`from` and `to` must differ"));
        }
        let is_unattended = self.schedule.is_some() || self.trigger.is_some() || self.is_follower();
        let is_given = |name: &str| {
            self.schedule.is_none() && self.trigger.is_some() && (name == FILE_PARAM || self.topic_trigger().is_some())
        };
        for (name, _) in params.iter().filter(|(name, it)| is_unattended && it.default.is_none() && !is_given(name)) {
            let message = format!("the server starts this job, and has no value for `{name}`");
            faults.push(refusal(&["params", name], message, "give the parameter a `default`"));
        }
        faults.extend(self.trigger.iter().flat_map(|it| it.check(params)).map(|fault| fault.under(&["trigger"])));
        faults
    }
}
