//! A job: its parameters, and its steps as one graph.

use std::path::Path;

use dayend_calendar::ScheduleOptions;
use dayend_port::Period;
use dayend_record::{Fault, Result, names};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{ClockTime, Limits, Param, Phase, Policy, Step, Trigger, Window};

/// A job: a file in `jobs/`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct JobFile {
    /// For people.
    description: Option<String>,
    /// A text to find the run by, such as an order number. It may hold `${...}`.
    key: Option<String>,
    /// What a run is given, by name.
    #[serde(default)]
    params: IndexMap<String, Param>,
    /// By name. Each follows the one above it, unless it has an `after`.
    steps: IndexMap<String, Step>,
    /// Steps that run when the job has failed.
    #[serde(default)]
    on_failure: IndexMap<String, Step>,
    /// Steps that run last, however the job went.
    #[serde(default)]
    finally: IndexMap<String, Step>,

    /// When a server starts the job.
    schedule: Option<Box<ScheduleOptions>>,
    /// A file or a message that starts the job.
    trigger: Option<Box<Trigger>>,
    /// Other jobs that must have succeeded on the same business date.
    #[serde(default)]
    after: Vec<String>,
    /// A date waits until the earlier ones have succeeded.
    #[serde(default)]
    sequential: bool,
    /// From -1000 to 1000. Higher goes first.
    #[serde(default)]
    priority: i64,
    /// One of the `queues` in dayend.yaml, in which a run takes a place.
    queue: Option<String>,
    /// How many of each of the `resources` in dayend.yaml a run holds.
    #[serde(default)]
    uses: IndexMap<String, u64>,
    /// Runs at once, and run time in a business day.
    #[serde(default)]
    limits: Limits,
    /// The hours in which a run may start.
    window: Option<Window>,
    /// An attempt that takes longer is stopped, and fails.
    timeout: Option<Period>,
    /// The time by which a run should be over.
    deadline: Option<ClockTime>,
    /// What a worker must have to take any of its steps.
    #[serde(default)]
    labels: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Job {
    pub description: Option<String>,
    /// A text to find the run by, such as an order number.
    pub key: Option<String>,
    pub params: IndexMap<String, Param>,
    /// Those of every phase, in the order of the phases.
    pub steps: IndexMap<String, Step>,
    pub policy: Policy,
    phases: Vec<Phase>,
}

impl JobFile {
    pub fn into_job(self) -> (Job, Vec<Fault>) {
        let JobFile { description, key, params, steps, on_failure, finally, .. } = self;
        let policy = Policy {
            schedule: self.schedule,
            trigger: self.trigger,
            after: self.after,
            sequential: self.sequential,
            priority: self.priority,
            queue: self.queue,
            uses: self.uses,
            limits: self.limits,
            window: self.window,
            timeout: self.timeout,
            deadline: self.deadline,
            labels: self.labels,
        };
        let (mut job, mut faults) =
            (Job { description, key, params, steps: IndexMap::new(), policy, phases: Vec::new() }, Vec::new());
        for (phase, steps) in [(Phase::Main, steps), (Phase::OnFailure, on_failure), (Phase::Finally, finally)] {
            for (name, step) in steps {
                if job.steps.contains_key(&name) {
                    faults.push(
                        Fault::definition(format!("there is a step `{name}` already"))
                            .hint("rename one")
                            .under(&[phase.key(), &name]),
                    );
                } else {
                    job.steps.insert(name, step);
                    job.phases.push(phase);
                }
            }
        }
        (job, faults)
    }
}

impl Job {
    /// Its target alone can settle what running it again means.
    pub fn is_one_load(&self) -> bool {
        self.steps.len() == 1 && self.steps[0].is_one_load()
    }

    pub fn phase(&self, step: usize) -> Phase {
        self.phases[step]
    }

    pub fn name_of(&self, step: usize) -> &str {
        self.steps.get_index(step).map_or("", |(name, _)| name)
    }

    /// The steps that must be through before this one starts: those it names, or else the one above it.
    pub fn predecessors(&self, step: usize) -> Vec<usize> {
        let named: Vec<usize> = match &self.steps[step].after {
            Some(names) => names.iter().filter_map(|name| self.steps.get_index_of(name)).collect(),
            None => step.checked_sub(1).into_iter().collect(),
        };
        named.into_iter().filter(|&other| self.phases[other] == self.phases[step]).collect()
    }

    /// For each step, whether this one comes after it, however indirectly. A step on a cycle is its own ancestor.
    pub fn ancestors(&self, step: usize) -> Vec<bool> {
        let (mut found, mut pending) = (vec![false; self.steps.len()], self.predecessors(step));
        while let Some(next) = pending.pop() {
            if !std::mem::replace(&mut found[next], true) {
                pending.extend(self.predecessors(next));
            }
        }
        found
    }

    pub fn descendants(&self, step: usize) -> impl Iterator<Item = &str> {
        (0..self.steps.len()).filter(move |&other| self.ancestors(other)[step]).map(|other| self.name_of(other))
    }

    /// Every parameter's value in its one spelling. A given path starts at `caller`, and a default at `own`.
    pub fn bind_params(
        &self,
        given: &[(String, String)],
        caller: &Path,
        own: &Path,
    ) -> Result<IndexMap<String, String>> {
        let declared = || self.params.keys().map(String::as_str);
        for (index, (name, _)) in given.iter().enumerate() {
            if !self.params.contains_key(name) {
                return Err(Fault::definition(format!("the job has no parameter `{name}`")).hint(names::suggest(
                    name,
                    "parameters",
                    declared(),
                )));
            }
            if given[..index].iter().any(|(earlier, _)| earlier == name) {
                return Err(Fault::definition(format!("the parameter `{name}` is given twice")));
            }
        }
        let bind = |(name, param): (&String, &Param)| {
            let given = given.iter().find(|(given, _)| given == name).map(|(_, text)| (text, caller));
            let Some((text, folder)) = given.or(param.default.as_ref().map(|text| (text, own))) else {
                let hint = format!("give it as {name}={}", param.ty.to_string().to_uppercase());
                return Err(Fault::definition(format!("the parameter `{name}` needs a value")).hint(hint));
            };
            let value = param
                .ty
                .normalize(text, folder)
                .map_err(|reason| Fault::definition(format!("parameter {name}: {reason}")))?;
            Ok((name.clone(), value))
        };
        self.params.iter().map(bind).collect()
    }
}
