//! Finds job streams that wait for each other: each holds what a job of another needs, until its own jobs are done.

use std::collections::{BTreeMap, HashMap};

use dayend_record::Result;
use dayend_store::{Run, WaitKind, Waiting};

use super::needs::{InUse, Need, ancestors, holdings, waiting};
use super::{Pass, alert_about};

/// A `job` step's run that is queued.
pub(super) struct Claimant<'c> {
    pub run: &'c Run,
    /// `None` if it is another process's to start. Then only its stored reason is known.
    pub needs: Option<&'c [Need]>,
}

/// Runs that cannot end until one of the claimants has started.
type Pinned<'r> = BTreeMap<i64, &'r Run>;

fn holds(run: &Run, name: &str) -> bool {
    holdings(run).any(|(counter, _)| counter.name() == name)
}

impl<'c> Claimant<'c> {
    /// What it would lack even if all but the pinned runs ended.
    fn lack(&self, pinned: &Pinned, in_use: &InUse, running: &HashMap<i64, Run>) -> Option<&'c str> {
        let Some(needs) = self.needs else {
            let is_counted = |it: &&Waiting| {
                matches!(it.kind, WaitKind::Resource | WaitKind::Queue | WaitKind::Limit | WaitKind::Deadlock)
            };
            let name = &self.run.waiting.as_ref().filter(is_counted)?.on;
            let mut holders = running.values().filter(|run| holds(run, name)).peekable();
            return (holders.peek().is_some() && holders.all(|run| pinned.contains_key(&run.id)))
                .then_some(name.as_str());
        };
        needs.iter().find(|need| need.units <= need.most && in_use.is_short_of(need)).map(|need| need.counter.name())
    }
}

/// The claimants that will never start, each with what to tell an operator.
pub(super) fn find(mut claimants: Vec<Claimant>, running: &HashMap<i64, Run>) -> HashMap<i64, Waiting> {
    // Whatever can start will end, and then so can the runs above it.
    loop {
        let pinned: Pinned =
            claimants.iter().flat_map(|it| ancestors(it.run, running)).map(|run| (run.id, run)).collect();
        let (in_use, before) = (InUse::by(pinned.values().copied(), running), claimants.len());
        claimants.retain(|claimant| claimant.lack(&pinned, &in_use, running).is_some());
        if claimants.len() < before {
            continue;
        }
        let told = |claimant: &Claimant| {
            let name = claimant.lack(&pinned, &in_use, running)?;
            let is_above = |other: &Run| ancestors(claimant.run, running).any(|run| run.id == other.id);
            let Run { id, job, .. } = pinned.values().filter(|run| holds(run, name)).min_by_key(|run| is_above(run))?;
            let message = format!(
                "a deadlock: it needs {name}, which run {id} of {job} holds while a job of its own cannot start; \
                 `dayend stop {id}` ends it, and that run can be resumed afterwards"
            );
            Some((claimant.run.id, waiting(WaitKind::Deadlock, name, message)))
        };
        return claimants.iter().filter_map(told).collect();
    }
}

impl Pass<'_, '_> {
    pub(super) fn note_deadlock(&mut self, run: &Run, waiting: &Waiting) -> Result<()> {
        if run.served && run.waiting.as_ref().is_none_or(|it| it.kind != WaitKind::Deadlock) {
            self.store.raise(&alert_about(run, "failure", "is in a deadlock", waiting.message.clone()))?;
        }
        self.note(run, Some(waiting))
    }
}
