//! The server's jobs: listing and pausing them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use dayend_port::url::without_passwords;
use dayend_project::{Listing, Project};
use dayend_record::{Fault, Result};
use dayend_scheduler::Publisher;
use dayend_workflow::Catalog;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Done, Page, done, operation, page_size, read_cursor};
use crate::{App, Error};

impl App<'_> {
    /// People save a job and submit it at once, so this lets the server take the edit in first.
    pub(super) fn catalog_after_edits(&self, job: &str) -> Result<Arc<Catalog>, Error> {
        const PATIENCE: Duration = Duration::from_secs(16);
        let (site, began) = (self.site()?, Instant::now());
        let Some(project) = Project::find(&self.folder) else { return Ok(site.library.current(site.store)?) };
        if !self.is_remote && !self.has_server()? {
            Publisher::new(project, &self.actor).start(site)?.map_err(Error::Mistakes)?;
            return Ok(site.library.current(site.store)?);
        }
        let file = |extension| project.folder.join(format!("jobs/{job}.{extension}")).metadata().ok();
        let changed = ["yaml", "yml"].into_iter().find_map(file).and_then(|file| file.modified().ok());
        let is_fresh = changed.is_some_and(|time| time.elapsed().is_ok_and(|age| age < PATIENCE));
        let changed = changed.and_then(|time| Timestamp::try_from(time).ok());
        while is_fresh && began.elapsed() < PATIENCE && Publisher::has_yet_to_see(site, &project, changed)? {
            self.stop.sleep(Duration::from_millis(50))?;
        }
        Ok(site.library.current(site.store)?)
    }

    pub(super) fn catalog_with(&self, job: &str) -> Result<Arc<Catalog>, Error> {
        let catalog = self.catalog_after_edits(job)?;
        let without_others = |fault: Fault| Fault { hint: fault.hint.filter(|_| self.access.jobs.is_empty()), ..fault };
        catalog.listing(job).map_err(|fault| Error::Unknown(without_others(fault)))?;
        Ok(catalog)
    }
}

/// List the server's jobs by name.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListJobs {
    /// Any part of a name.
    pub text: Option<String>,
    pub limit: Option<u64>,
    pub cursor: Option<String>,
}
operation!(ListJobs, Viewer, Page<JobView>, |_| Filtered);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct JobView {
    pub job: String,
    pub description: Option<String>,
    pub schedule: Option<String>,
    /// The file or the topic that starts it.
    pub trigger: Option<String>,
    pub after: Vec<String>,
    #[schemars(with = "Option<String>")]
    pub next_at: Option<Timestamp>,
    pub paused_by: Option<String>,
}

impl JobView {
    /// Its schedule, its trigger and the jobs that it is after, for people.
    pub fn started_by(&self) -> String {
        let trigger = self.trigger.as_ref().map(|trigger| format!("on {trigger}"));
        let after = (!self.after.is_empty()).then(|| format!("after {}", self.after.join(", ")));
        let ways: Vec<String> = [self.schedule.clone(), trigger, after].into_iter().flatten().collect();
        if ways.is_empty() { "on request".to_owned() } else { ways.join("; ") }
    }

    pub(super) fn of(job: &str, listing: &Listing, paused: &[(String, String)]) -> JobView {
        JobView {
            job: job.to_owned(),
            description: listing.description.clone(),
            schedule: listing.schedule.as_ref().map(|schedule| schedule.describe()),
            trigger: listing
                .policy
                .trigger
                .as_ref()
                .and_then(|it| it.file.as_deref())
                .map(without_passwords)
                .or(listing.policy.topic_trigger().map(|(topic, _)| format!("topic {topic}"))),
            after: listing.policy.after.clone(),
            next_at: listing
                .schedule
                .as_ref()
                .and_then(|it| it.slots_after(Timestamp::now()).next())
                .map(|slot| slot.at),
            paused_by: paused.iter().find(|(name, _)| name == job).map(|(_, actor)| actor.clone()),
        }
    }
}

impl ListJobs {
    fn carry_out(self, app: &App) -> Result<Page<JobView>, Error> {
        let (catalog, paused) = (app.catalog_after_edits("")?, app.store()?.paused_jobs()?);
        let (size, after) = (page_size(self.limit), read_cursor::<String>(&self.cursor)?.unwrap_or_default());
        let jobs = catalog.timetable.jobs.range(after.clone()..).filter(|(job, _)| **job != after && app.may_see(job));
        let text = self.text.unwrap_or_default().to_lowercase();
        let jobs = jobs.filter(|(job, _)| job.to_lowercase().contains(&text));
        let views = jobs.take(size as usize).map(|(job, listing)| JobView::of(job, listing, &paused));
        Ok(Page::of(views.collect(), size, |view| view.job.clone()))
    }
}

/// Keep a job's runs in the queue, or let them go again. Its slots and files still make runs.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetPaused {
    pub job: String,
    pub paused: bool,
}
operation!(SetPaused, Operator, Done, |it| Job(it.job.clone()));

impl SetPaused {
    fn carry_out(self, app: &App) -> Result<Done, Error> {
        // One whose file has gone may still have runs in the queue.
        if !app.store()?.paused_jobs()?.iter().any(|(job, _)| *job == self.job) {
            app.catalog_with(&self.job)?;
        }
        app.store()?.set_paused(&self.job, self.paused, &app.actor)?;
        done(format!("{} is {}", self.job, if self.paused { "paused" } else { "no longer paused" }))
    }
}
