//! What happens as a run leaves the queue.

use dayend_project::FILE_PARAM;
use dayend_record::Result;
use dayend_store::{Holds, LocalFile, LogLevel, NewAlert, Run, RunState};

use super::Pass;
use super::needs::{Counter, Need};
use crate::stamp_of;

impl Pass<'_, '_> {
    /// `None` if it was dropped instead.
    pub(super) fn start(&mut self, run: &Run, needs: &[Need]) -> Result<Option<Run>> {
        let mut run = run.clone();
        let file = if run.slot.is_some() { self.store.awaiting_file(run.id)? } else { None };
        if let Some(file) = file
            && !self.find_content(&mut run, file)?
        {
            return Ok(None);
        }
        let mut holds = Holds::default();
        for need in needs {
            match &need.counter {
                Counter::Resource(name) => drop(holds.resources.insert(name.clone(), need.units)),
                Counter::Queue(name) => holds.queue = Some(name.clone()),
                Counter::Slots(_) | Counter::Job(_) | Counter::User(_) => {}
            }
        }
        self.take_current_definition(&run)?;
        self.store.start_run(&run, &holds)?;
        Ok(Some(Run { state: RunState::Running, holds, begun: Some(self.now), ..run }))
    }

    /// A file's new content gets a run of its own, so this one must read the old. Says whether that is to be had.
    fn find_content(&mut self, run: &mut Run, LocalFile { place, stamp, spare, .. }: LocalFile) -> Result<bool> {
        let spare = spare.filter(|spare| stamp_of(spare.as_ref()).is_some());
        match (stamp_of(place.as_ref()), spare) {
            (Some(now), spare) if now == stamp => self.turn.unneeded.extend(spare),
            (_, Some(spare)) => {
                let text = format!("{place} has changed since it came, so the run reads the copy of it, {spare}");
                self.say(run, "", LogLevel::Info, &text)?;
                run.params.insert(FILE_PARAM.to_owned(), spare);
                self.store.set_params(run.id, &run.params)?;
            }
            // Another node may see it.
            (None, None) => {}
            (Some(_), None) => return self.drop_for_lost_file(run, &place).map(|()| false),
        }
        Ok(true)
    }

    fn drop_for_lost_file(&mut self, run: &Run, place: &str) -> Result<()> {
        self.store.drop_run(run, "its file was replaced")?;
        self.store.forget_arrival(run.id)?;
        let summary = format!("{place} was replaced before run {} of {} could read it", run.id, run.job);
        let detail = "what it held is lost to Dayend: ask the sender for it, and for names that differ".to_owned();
        let (job, business_date) = (Some(run.job.clone()), Some(run.business_date));
        self.store.raise(&NewAlert { kind: "missing_file", job, run: Some(run.id), business_date, summary, detail })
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
