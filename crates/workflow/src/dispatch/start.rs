//! What happens as a run leaves the queue.

use dayend_record::Result;
use dayend_store::{Holds, Run, RunState};

use super::Pass;
use super::needs::{Counter, Need};

impl Pass<'_, '_> {
    pub(super) fn start(&mut self, run: &Run, needs: &[Need]) -> Result<Run> {
        let mut holds = Holds::default();
        for need in needs {
            match &need.counter {
                Counter::Resource(name) => drop(holds.resources.insert(name.clone(), need.units)),
                Counter::Queue(name) => holds.queue = Some(name.clone()),
                Counter::Slots(_) | Counter::Job(_) | Counter::User(_) => {}
            }
        }
        self.take_current_definition(run)?;
        self.store.start_run(run, &holds)?;
        Ok(Run { state: RunState::Running, holds, begun: Some(self.now), ..run.clone() })
    }

    /// A job that was mended while its run stood in the queue runs as mended.
    fn take_current_definition(&mut self, run: &Run) -> Result<()> {
        let Some(catalog) = self.catalog.filter(|_| run.attempt == 1 && run.parent.is_none()) else { return Ok(()) };
        let Some(digest) = catalog.digest_of(&run.job).ok().filter(|digest| *digest != run.snapshot) else {
            return Ok(());
        };
        let Ok(job) = self.stored_job(catalog, digest)? else { return Ok(()) };
        let (given, folder): (Vec<_>, _) = (run.params.clone().into_iter().collect(), &job.definition.folder);
        match job.definition.job.bind_params(&given, folder, folder) {
            Ok(params) => self.store.redefine(run.id, &job.snapshot, &job.seeds, &params),
            Err(_) => Ok(()),
        }
    }
}
