//! A job as it is defined, and its schedule's year.

use dayend_project::Job;
use dayend_record::Fault;
use jiff::civil::Date;
use jiff::{Timestamp, ToSpan};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{JobView, operation};
use crate::{App, Error, Role};

/// A day's slots are counted no further.
pub const MOST_SLOTS_COUNTED: usize = 100;

/// Show a job's parameters and steps, and to an operator its text.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShowJob {
    pub job: String,
}
operation!(ShowJob, Viewer, Outline, |it| Job(it.job.clone()));

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Outline {
    #[serde(flatten)]
    pub about: JobView,
    pub params: Vec<ParamOutline>,
    pub steps: Vec<StepOutline>,
    /// Without its secrets.
    pub text: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ParamOutline {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: String,
    pub default: Option<String>,
    pub description: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StepOutline {
    pub name: String,
    /// The key that makes it what it is, as `read` or `sql`.
    pub kind: Option<String>,
    /// `steps`, `on_failure` or `finally`.
    pub phase: String,
    pub after: Vec<String>,
}

pub(super) fn steps_of(job: &Job) -> Vec<StepOutline> {
    let outline = |(index, (name, step)): (usize, (&String, &dayend_project::Step))| StepOutline {
        name: name.clone(),
        kind: step.kind_key().map(str::to_owned),
        phase: job.phase(index).key().to_owned(),
        after: job.predecessors(index).into_iter().map(|other| job.name_of(other).to_owned()).collect(),
    };
    job.steps.iter().enumerate().map(outline).collect()
}

impl ShowJob {
    fn carry_out(self, app: &App) -> Result<Outline, Error> {
        let site = app.site()?;
        let catalog = site.library.current(site.store)?;
        let listing = catalog.listing(&self.job).map_err(|_| unknown_job(&self.job))?;
        let definition = &site.library.current_job(site.store, &self.job)?.definition;
        let params = definition.job.params.iter().map(|(name, param)| ParamOutline {
            name: name.clone(),
            ty: param.ty.to_string(),
            default: param.default.as_deref().map(dayend_port::url::without_passwords),
            description: param.description.clone(),
        });
        Ok(Outline {
            about: JobView::of(&self.job, listing, &site.store.paused_jobs()?),
            params: params.collect(),
            steps: steps_of(&definition.job),
            text: (app.access.role >= Role::Operator).then(|| definition.snapshot().text),
        })
    }
}

/// It names no other job, since the caller may not be one who sees them.
fn unknown_job(job: &str) -> Error {
    Error::Unknown(Fault::definition(format!("the server has no job `{job}`")))
}

/// Show each business date of a year: the job's slots, and the holidays of its calendar.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShowYear {
    pub job: String,
    pub year: i16,
}
operation!(ShowYear, Viewer, Vec<YearDay>, |it| Job(it.job.clone()));

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct YearDay {
    #[schemars(with = "String")]
    pub date: Date,
    /// Up to 100. A job that a file or another job starts has one on each date that it is expected.
    pub slots: usize,
    #[schemars(with = "Option<String>")]
    pub first_at: Option<Timestamp>,
    /// A holiday has moved the first.
    pub shifted: bool,
    pub holiday: Option<String>,
}

impl ShowYear {
    fn carry_out(self, app: &App) -> Result<Vec<YearDay>, Error> {
        let site = app.site()?;
        let timetable = &site.library.current(site.store)?.timetable;
        let listing = timetable.jobs.get(&self.job).ok_or_else(|| unknown_job(&self.job))?;
        let first = Date::new(self.year, 1, 1).ok().filter(|_| (1970..=2999).contains(&self.year));
        let first = first
            .ok_or_else(|| Fault::definition(format!("expected a year from 1970 to 2999, found {}", self.year)))?;
        let named = listing.policy.schedule.as_ref().and_then(|it| timetable.calendars.get(it.calendar.as_ref()?));
        let calendar = named.or(listing.arrivals.as_ref());
        let day = |date| {
            let first_at = timetable.planned_start(&self.job, date);
            let slots = listing.schedule.as_ref().map(|it| it.slots_on(date).take(MOST_SLOTS_COUNTED).count());
            YearDay {
                date,
                slots: slots.unwrap_or(first_at.iter().len()),
                first_at,
                shifted: listing.first_slot_on(date).is_some_and(|slot| slot.at != slot.unshifted),
                holiday: calendar.and_then(|calendar| calendar.holiday(date)),
            }
        };
        Ok(first.series(1.day()).take_while(|date| date.year() == self.year).map(day).collect())
    }
}
