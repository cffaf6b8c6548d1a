//! What would run when, and how each deadline is likely to go. Nothing is started.

use dayend_project::{Calendars, Project, Timetable};
use dayend_record::{Fault, Result, names};
use dayend_scheduler::{Folder, Forecast, Obstacle, Outlook, Planned, calendar_warnings};
use jiff::civil::Date;
use jiff::{Timestamp, ToSpan};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::operation;
use crate::{App, Error};

const MOST_DAYS: i32 = 3660;

impl App<'_> {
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
    /// The first and the last business date.
    #[schemars(with = "[String; 2]")]
    pub period: [Date; 2],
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

/// An empty list for a job with no schedule does not mean that it never runs.
pub(crate) fn plan_warnings(timetable: &Timetable, job: Option<&str>, through: Date) -> Vec<String> {
    let mut warnings = calendar_warnings(timetable, through);
    if let Some((job, listing)) = job.and_then(|job| timetable.jobs.get_key_value(job))
        && listing.schedule.is_none()
    {
        let start = match &listing.policy {
            policy if policy.is_follower() => format!("it starts after {}", policy.after.join(", ")),
            policy if policy.trigger.is_some() => "its trigger starts it".to_owned(),
            _ => "it starts only when it is asked to".to_owned(),
        };
        warnings.push(format!("{job} has no schedule, and so no slots: {start}"));
    }
    warnings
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
        let warnings = plan_warnings(&timetable, self.job.as_deref(), to);
        Ok(Planning { period: [from, to], items, warnings, limited_to })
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
