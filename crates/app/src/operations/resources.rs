//! The resources and queues that jobs share.

use dayend_store::{RunFilter, RunState, WaitKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::operation;
use crate::{App, Error};

/// List the resources and queues, with the runs that have them and the number that wait.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListResources {}
operation!(ListResources, Viewer, Vec<ResourceView>, |_| Everything);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ResourceView {
    pub name: String,
    /// `resource` or `queue`.
    pub kind: WaitKind,
    pub capacity: u64,
    /// Each run, with how many it has.
    pub holders: Vec<(i64, u64)>,
    pub waiting: usize,
}

impl ListResources {
    fn carry_out(self, app: &App) -> Result<Vec<ResourceView>, Error> {
        let site = app.site()?;
        let settings = &site.library.current(site.store)?.project.settings;
        let in_state = |state| site.store.runs(&RunFilter { state: Some(state), ..RunFilter::default() });
        let (running, queued) = (in_state(RunState::Running)?, in_state(RunState::Queued)?);
        let resources = settings.resources.iter().map(|it| (WaitKind::Resource, it));
        let view = |(kind, (name, capacity)): (WaitKind, (&String, &u64))| {
            let share = |run: &dayend_store::Run| match kind {
                WaitKind::Resource => Some((run.id, *run.holds.resources.get(name)?)),
                _ => (run.holds.queue.as_ref() == Some(name)).then_some((run.id, 1)),
            };
            let waits = queued.iter().filter_map(|run| run.waiting.as_ref());
            ResourceView {
                name: name.clone(),
                kind,
                capacity: *capacity,
                holders: running.iter().filter_map(share).collect(),
                waiting: waits.filter(|it| [kind, WaitKind::Deadlock].contains(&it.kind) && it.on == *name).count(),
            }
        };
        Ok(resources.chain(settings.queues.iter().map(|it| (WaitKind::Queue, it))).map(view).collect())
    }
}
