//! The server's jobs: listing, planning and pausing them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use dayend_port::url::without_passwords;
use dayend_project::{Calendars, Listing, Project, Timetable};
use dayend_record::{Fault, Result, names};
use dayend_scheduler::{Folder, Forecast, Obstacle, Outlook, Planned, Publisher, calendar_warnings};
use dayend_workflow::Catalog;
use jiff::civil::Date;
use jiff::{Timestamp, ToSpan};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Done, Page, done, operation, page_size, read_cursor};
use crate::{App, Error};

const MOST_DAYS: i32 = 3660;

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

    /// In a project's folder, as its files are now; elsewhere, as the server has it. With today's business date.
    pub(crate) fn timetable(&self) -> Result<(Timetable, Date), Error> {
        let now = Timestamp::now();
        let Some(project) = Project::find(&self.folder).filter(|_| !self.is_remote) else {
            let catalog = self.site().and_then(|site| site.library.current(site.store))?;
            return Ok((catalog.timetable.clone(), catalog.day.date_at(now)));
        };
        match Folder::new(project).survey(&Calendars::new()) {
            survey if survey.broken.is_empty() => Ok((survey.timetable, survey.project.settings.business_date(now)?)),
            survey => Err(Error::Mistakes(survey.mistakes())),
        }
    }
}

/// Both ends included.
pub(crate) fn period(from: Date, to: Date) -> Result<impl Iterator<Item = Date> + Clone> {
    match to.since(from).map_or(i32::MAX, |span| span.get_days()) {
        ..0 => Err(Fault::definition(format!("the period ends on {to}, before it starts on {from}"))),
        MOST_DAYS.. => Err(Fault::definition("the period is longer than ten years").hint("ask for it in parts")),
        _ => Ok(from.series(1.day()).take_while(move |date| *date <= to)),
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
    /// The file that starts it.
    pub trigger: Option<String>,
    pub after: Vec<String>,
    #[schemars(with = "Option<String>")]
    pub next_at: Option<Timestamp>,
    pub paused_by: Option<String>,
}

impl JobView {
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

/// Say what would run when. Nothing is started.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    pub job: Option<String>,
    /// The first business date. The default is today's.
    #[schemars(with = "Option<String>")]
    pub from: Option<Date>,
    /// The last. The default makes it a week.
    #[schemars(with = "Option<String>")]
    pub to: Option<Date>,
}
operation!(Plan, Viewer, Planning, |it| it.job.clone().map_or(Filtered, Job));

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Planning {
    pub items: Vec<Planned>,
    pub warnings: Vec<String>,
    /// The caller's access, if that leaves jobs out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limited_to: Option<dayend_store::Access>,
}

pub(crate) fn unknown_job(app: &App, job: &str, timetable: &Timetable) -> Fault {
    let known = timetable.jobs.keys().map(String::as_str).filter(|job| app.may_see(job));
    Fault::definition(format!("there is no job `{job}`")).hint(names::suggest(job, "jobs", known))
}

pub(crate) fn slots_of(
    app: &App,
    timetable: &Timetable,
    wanted: &dyn Fn(&str) -> bool,
    period: [Date; 2],
) -> Result<Vec<Planned>> {
    let most = if app.is_remote { 200_000 } else { 3_000_000 };
    dayend_scheduler::plan(timetable, wanted, period, most).ok_or_else(|| {
        Fault::definition(format!("the plan has over {most} runs")).hint("ask for a shorter period, or for one job")
    })
}

fn wanted<'w>(
    app: &'w App,
    job: &'w Option<String>,
    timetable: &Timetable,
) -> Result<impl Fn(&str) -> bool + use<'w>, Error> {
    if let Some(job) = job.as_ref().filter(|job| !timetable.jobs.contains_key(*job)) {
        return Err(Error::Unknown(unknown_job(app, job, timetable)));
    }
    Ok(move |name: &str| app.may_see(name) && job.as_ref().is_none_or(|job| job == name))
}

impl Plan {
    fn carry_out(self, app: &App) -> Result<Planning, Error> {
        let (timetable, today) = app.timetable()?;
        let from = self.from.unwrap_or(today);
        let to = self.to.unwrap_or(from.saturating_add(6.days()));
        period(from, to).map(drop)?;
        let items = slots_of(app, &timetable, &wanted(app, &self.job, &timetable)?, [from, to])?;
        let limited_to = Some(app.access.clone()).filter(|access| !access.is_unlimited());
        Ok(Planning { items, warnings: calendar_warnings(&timetable, to), limited_to })
    }
}

/// Forecast each deadline from history, with the chain of jobs that decides it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CriticalPath {
    pub job: Option<String>,
    /// The first business date. The default is today's.
    #[schemars(with = "Option<String>")]
    pub from: Option<Date>,
    /// The last. The default is the first.
    #[schemars(with = "Option<String>")]
    pub to: Option<Date>,
}
operation!(CriticalPath, Viewer, Vec<Outlook>, |it| it.job.clone().map_or(Filtered, Job));

impl CriticalPath {
    fn carry_out(self, app: &App) -> Result<Vec<Outlook>, Error> {
        const MOST: usize = 50_000;
        let ((timetable, today), store) = (app.timetable()?, app.store()?);
        let (from, wanted) = (self.from.unwrap_or(today), wanted(app, &self.job, &timetable)?);
        let (mut forecast, mut outlooks) = (Forecast::new(store, &timetable, store.tide()?.now), Vec::new());
        for date in period(from, self.to.unwrap_or(from))? {
            for (job, due) in timetable
                .jobs
                .keys()
                .filter(|job| wanted(job))
                .filter_map(|job| Some((job, timetable.deadline(job, date)?)))
            {
                outlooks.extend(forecast.outlook(job, date, due)?);
            }
            if outlooks.len() > MOST {
                return Err(Fault::definition(format!("the period has over {MOST} deadlines"))
                    .hint("shorten it")
                    .into());
            }
        }
        for outlook in &mut outlooks {
            outlook.path.retain(|leg| app.may_see(&leg.job));
            let is_hidden = |it: &&mut Obstacle| it.job.as_ref().is_some_and(|job| !app.may_see(job));
            if let Some(hidden) = outlook.obstacle.as_mut().filter(is_hidden) {
                *hidden =
                    Obstacle { job: None, run: None, message: "a job that you may not see is held up".to_owned() };
            }
        }
        outlooks.sort_by_key(|outlook| outlook.deadline);
        Ok(outlooks)
    }
}
