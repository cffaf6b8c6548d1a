//! The counted things that a run needs in order to start, and holds while it runs.

use std::collections::{HashMap, HashSet};

use dayend_project::{Policy, Settings};
use dayend_store::{Run, WaitKind, Waiting};

use crate::SCHEDULER;

/// In the name of a resource or a queue that a parent lends, before its number.
const LENT: &str = " of run ";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Counter {
    Slots(String),
    Job(String),
    User(String),
    Queue(String),
    Resource(String),
}

#[derive(Clone, Debug)]
pub(super) struct Need {
    pub counter: Counter,
    pub units: u64,
    pub most: u64,
}

pub(super) fn waiting(kind: WaitKind, on: &str, message: String) -> Waiting {
    Waiting { kind, on: on.to_owned(), message }
}

/// Whether it counts against the limits of the user who asked for it.
pub(super) fn is_users(run: &Run) -> bool {
    run.served && run.parent.is_none() && run.actor != SCHEDULER
}

/// The run that has it as a step, the one that has that one, and so on.
pub(super) fn ancestors<'r>(run: &'r Run, running: &'r HashMap<i64, Run>) -> impl Iterator<Item = &'r Run> {
    std::iter::successors(Some(run), |run| running.get(&run.parent?)).skip(1)
}

/// The user's run from within which this one was submitted. It may be waiting for it, so it lends it its place.
fn submitter_of(run: &Run, running: &HashMap<i64, Run>) -> Option<i64> {
    let submitter = running.get(&run.submitted_by.filter(|_| is_users(run))?)?;
    let top = ancestors(submitter, running).last().unwrap_or(submitter);
    (is_users(top) && top.actor == run.actor).then_some(top.id)
}

pub(super) fn holdings(run: &Run) -> impl Iterator<Item = (Counter, u64)> {
    let ones = [
        Some(Counter::Job(run.job.clone())),
        Some(Counter::Slots(run.job.clone())),
        is_users(run).then(|| Counter::User(run.actor.clone())),
        run.holds.queue.clone().map(Counter::Queue),
    ];
    let resources = run.holds.resources.iter().map(|(name, units)| (Counter::Resource(name.clone()), *units));
    ones.into_iter().flatten().map(|counter| (counter, 1)).chain(resources)
}

impl Counter {
    pub fn name(&self) -> &str {
        let (Counter::Slots(name)
        | Counter::Job(name)
        | Counter::User(name)
        | Counter::Queue(name)
        | Counter::Resource(name)) = self;
        name
    }
}

impl Need {
    pub fn reason(&self) -> (WaitKind, &str) {
        let kind = match self.counter {
            Counter::Slots(_) | Counter::Job(_) | Counter::User(_) => WaitKind::Limit,
            Counter::Queue(_) => WaitKind::Queue,
            Counter::Resource(_) => WaitKind::Resource,
        };
        (kind, self.counter.name())
    }

    pub fn waiting(&self) -> Waiting {
        let (Need { units, most, .. }, (kind, name)) = (self, self.reason());
        let message = match self.counter {
            Counter::Slots(_) => format!("an earlier run of {name} is not over"),
            Counter::Job(_) => format!("at most {most} runs of {name} go at once"),
            Counter::User(_) => format!("at most {most} runs that {name} asked for go at once"),
            Counter::Queue(_) => format!("the queue {name} takes {most} runs at once"),
            Counter::Resource(_) => format!("it needs {units} of the resource {name}, of which there are {most}"),
        };
        waiting(kind, name, message)
    }
}

pub(super) fn needs_of(run: &Run, policy: &Policy, settings: &Settings, running: &HashMap<i64, Run>) -> Vec<Need> {
    let one = |counter, most| Need { counter, units: 1, most };
    // Only files may be told to go side by side.
    let is_in_line = run.slot.is_some() && (policy.schedule.is_some() || policy.limits.runs.is_none());
    let mut needs = Vec::from_iter(is_in_line.then(|| one(Counter::Slots(run.job.clone()), 1)));
    needs.extend(policy.limits.runs.map(|most| one(Counter::Job(run.job.clone()), most)));
    let of_user = settings.limits_of(&run.actor).runs.filter(|_| is_users(run));
    needs.extend(of_user.map(|most| one(Counter::User(run.actor.clone()), most)));
    // A parent would wait for ever for a child that needs what it holds, so it lends that, to one child after another.
    let is_of =
        |held: &str, name: &str| held.strip_prefix(name).is_some_and(|it| it.is_empty() || it.starts_with(LENT));
    let lent_by = |name: &str, parent: &Run| format!("{name}{LENT}{}", parent.id);
    if let Some(name) = &policy.queue {
        needs.push(
            match ancestors(run, running).find(|it| it.holds.queue.as_ref().is_some_and(|held| is_of(held, name))) {
                Some(parent) => one(Counter::Queue(lent_by(name, parent)), 1),
                None => one(Counter::Queue(name.clone()), settings.queues.get(name).copied().unwrap_or(0)),
            },
        );
    }
    for (name, &units) in &policy.uses {
        let held =
            |run: &Run| run.holds.resources.iter().filter(|(held, _)| is_of(held, name)).map(|(_, units)| units).sum();
        let lender = ancestors(run, running).map(|parent| (parent, held(parent))).find(|(_, held)| *held > 0);
        let lent = lender.map_or(0, |(_, held)| units.min(held));
        needs.extend(lender.map(|(parent, most)| Need {
            counter: Counter::Resource(lent_by(name, parent)),
            units: lent,
            most,
        }));
        let most = settings.resources.get(name).copied().unwrap_or(0);
        needs.extend((units > lent).then(|| Need {
            counter: Counter::Resource(name.clone()),
            units: units - lent,
            most,
        }));
    }
    needs
}

/// What is in use. It is worked out from the running runs, so a kill can leak nothing.
#[derive(Default)]
pub(super) struct InUse {
    units: HashMap<Counter, u64>,
    /// The runs whose place among their user's is taken by one that they have submitted.
    lenders: HashSet<i64>,
}

impl InUse {
    pub fn by<'r>(runs: impl Iterator<Item = &'r Run>, running: &HashMap<i64, Run>) -> InUse {
        let mut in_use = InUse::default();
        runs.for_each(|run| in_use.add(run, running));
        in_use
    }

    pub fn add(&mut self, run: &Run, running: &HashMap<i64, Run>) {
        let borrows = submitter_of(run, running).is_some_and(|submitter| self.lenders.insert(submitter));
        for (counter, units) in holdings(run).filter(|(counter, _)| !borrows || !matches!(counter, Counter::User(_))) {
            *self.units.entry(counter).or_default() += units;
        }
    }

    pub fn is_lent(&self, need: &Need, run: &Run, running: &HashMap<i64, Run>) -> bool {
        matches!(need.counter, Counter::User(_))
            && submitter_of(run, running).is_some_and(|it| !self.lenders.contains(&it))
    }

    pub fn is_short_of(&self, need: &Need) -> bool {
        self.units.get(&need.counter).unwrap_or(&0) + need.units > need.most
    }
}
