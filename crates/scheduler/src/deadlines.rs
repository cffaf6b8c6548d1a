//! Deadlines as durable timers. They are made with the plan, so each fires even if its job never starts.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use dayend_record::Result;
use dayend_store::{Deadline, DeadlineKind, DeadlineState, NewAlert, Run, RunState, Tide};
use dayend_workflow::Catalog;
use jiff::{SignedDuration, Timestamp, ToSpan};

use crate::{Forecast, Outlook, Service, Site, calendar_warnings, moved, time_until};

/// Timers have been made for every deadline up to this instant.
const PLANNED: &str = "deadlines_through";
/// The business date on which calendars were last looked at.
const WARNED: &str = "calendars_checked";
const AHEAD: SignedDuration = SignedDuration::from_hours(36);
const PLAN_EVERY: SignedDuration = SignedDuration::from_hours(1);
/// A holiday shift can part a slot from its business date by this much, and an outage is made up for as long.
const DAYS_AROUND: i64 = 10;
/// Forecasts may take this part of the time.
const REST_FACTOR: u32 = 1000;
/// Points of priority for a run on the critical path to a deadline, and for one on the path to a likely miss.
const ON_PATH: i64 = 100;
const ON_LATE_PATH: i64 = 1000;

#[derive(Default)]
pub struct Deadlines {
    planned: Option<(Arc<Catalog>, Timestamp)>,
    next_due: Option<Timestamp>,
    next_forecast: Timestamp,
}

fn local(catalog: &Catalog, job: &str, time: Timestamp) -> String {
    let zone = catalog.timetable.jobs.get(job).map_or(&catalog.day.zone, |listing| &listing.day.zone);
    time.to_zoned_datetime(zone.clone()).strftime("%F %T %Z").to_string()
}

fn path_of(catalog: &Catalog, outlook: &Outlook) -> String {
    let line = |leg: &crate::Leg| {
        let state = leg
            .run
            .zip(leg.state)
            .map_or("has no run yet".to_owned(), |(run, it)| format!("run {run} is {}", it.word()));
        format!("{}: {state}; it ends at about {}", leg.job, local(catalog, &outlook.job, leg.ends_at))
    };
    let open = outlook.path.iter().filter(|leg| leg.state != Some(RunState::Succeeded));
    let obstacle = outlook.obstacle.iter().map(|it| format!("it needs a person: {}", it.message));
    open.take(20).map(line).chain(obstacle).collect::<Vec<_>>().join("\n")
}

impl Deadlines {
    fn plan(&mut self, site: Site, catalog: &Catalog, now: Timestamp) -> Result<()> {
        let from = site.store.mark(PLANNED)?.and_then(|mark| mark.parse().ok()).map_or(now, |mark| now.min(mark));
        let (until, today, timetable) = (moved(now, AHEAD), catalog.day.date_at(now), &catalog.timetable);
        let mut planned = Vec::new();
        for (job, listing) in &timetable.jobs {
            let by = listing.policy.trigger.as_ref().and_then(|trigger| trigger.by);
            let dates = (-DAYS_AROUND..=DAYS_AROUND).map(|days| today.saturating_add(days.days()));
            for business_date in dates.filter(|_| by.is_some() || listing.policy.deadline.is_some()) {
                let of_file = by.filter(|_| listing.expects_file_on(business_date));
                let dues = [
                    (DeadlineKind::Finish, timetable.deadline(job, business_date)),
                    (DeadlineKind::File, of_file.map(|by| listing.day.instant(business_date, by.0))),
                ];
                for (kind, due) in dues {
                    let deadline =
                        |due| Deadline { job: job.clone(), business_date, kind, due, state: DeadlineState::Open };
                    planned.extend(due.filter(|due| (from..=until).contains(due)).map(deadline));
                }
            }
        }
        let key = |it: &Deadline| (it.job.clone(), it.business_date, it.kind.word());
        let (wanted, warnings): (HashSet<_>, _) =
            (planned.iter().map(key).collect(), calendar_warnings(timetable, today));
        site.store.transact(|store| {
            for gone in store.open_deadlines()?.iter().filter(|it| it.due > now && !wanted.contains(&key(it))) {
                store.move_deadline(gone, None)?;
            }
            planned.iter().try_for_each(|deadline| store.plan_deadline(deadline))?;
            store.set_mark(PLANNED, &until.to_string())?;
            let week_ago = today.saturating_sub(7.days()).to_string();
            if !warnings.is_empty() && store.mark(WARNED)?.is_none_or(|last| last <= week_ago) {
                let (summary, detail) = (warnings[0].clone(), warnings[1..].join("\n"));
                store.raise(&NewAlert { kind: "calendar", summary, detail, ..NewAlert::default() })?;
                store.set_mark(WARNED, &today.to_string())?;
            }
            Ok(())
        })
    }

    fn judge(
        site: Site,
        catalog: &Catalog,
        forecast: &mut Forecast,
        deadline: &Deadline,
        now: Timestamp,
    ) -> Result<()> {
        let Deadline { job, business_date: date, due, .. } = deadline;
        let (runs, is_due, time) = (site.store.runs_on(job, *date)?, *due <= now, local(catalog, job, *due));
        let settle = |state, alert: Option<(&'static str, String, String)>| {
            let alert = alert.map(|(kind, summary, detail)| {
                let run = runs.first().map(|run| run.id);
                NewAlert { kind, job: Some(job.clone()), run, business_date: Some(*date), summary, detail }
            });
            site.store.transact(|store| match (store.move_deadline(deadline, Some(state))?, &alert) {
                (true, Some(alert)) => store.raise(alert),
                _ => Ok(()),
            })
        };
        if deadline.kind == DeadlineKind::File {
            let trigger = catalog.timetable.jobs.get(job).and_then(|it| it.policy.trigger.as_ref()?.file.as_deref());
            let detail = format!("it looks for {}", dayend_port::url::without_passwords(trigger.unwrap_or_default()));
            let alert = ("missing_file", format!("no file has come for {job} by {time}"), detail);
            return match runs.is_empty() {
                false => settle(DeadlineState::Met, None),
                true if is_due => settle(DeadlineState::Missed, Some(alert)),
                true => Ok(()),
            };
        }
        let is_in_time = |run: &Run| catalog.stands_for_its_date(run) && run.ended.is_some_and(|ended| ended <= *due);
        if runs.iter().any(is_in_time) {
            return settle(DeadlineState::Met, None);
        }
        let outlook = forecast.outlook(job, *date, *due)?;
        let detail = outlook.as_ref().map(|outlook| path_of(catalog, outlook)).unwrap_or_default();
        let is_likely_late = outlook.as_ref().is_some_and(|outlook| outlook.forecast > *due);
        let urgency = if is_likely_late { ON_LATE_PATH } else { ON_PATH };
        for leg in outlook.iter().flat_map(|outlook| &outlook.path).filter(|it| it.state.is_some_and(RunState::is_live))
        {
            if let Some(run) = leg.run.filter(|run| site.store.run(*run).is_ok_and(|run| run.urgency < urgency)) {
                site.store.transact(|store| store.set_urgency(run, urgency))?;
            }
        }
        if is_due {
            let summary = format!("{job} for {date} has missed its deadline of {time}");
            return settle(DeadlineState::Missed, Some(("late", summary, detail)));
        }
        let risk = outlook.and_then(|outlook| {
            if is_likely_late {
                let likely = local(catalog, job, outlook.forecast);
                return Some(format!("{job} for {date} is likely to miss its deadline of {time}, and end at {likely}"));
            }
            // The forecast takes an obstacle as mended at once. A pause is none until it keeps a run waiting.
            let obstacle = outlook.obstacle.filter(|it| it.run.is_some())?;
            Some(format!("{job} for {date} needs a person, to meet its deadline of {time}: {}", obstacle.message))
        });
        match (risk, deadline.state) {
            (Some(summary), DeadlineState::Open) => settle(DeadlineState::AtRisk, Some(("at_risk", summary, detail))),
            // So that the next risk is alerted too.
            (None, DeadlineState::AtRisk) => settle(DeadlineState::Open, None),
            _ => Ok(()),
        }
    }

    pub fn next_due(&self) -> Option<Timestamp> {
        self.next_due
    }
}

impl Service for Deadlines {
    fn pass(&mut self, site: Site) -> Result<Duration> {
        const REST: Duration = Duration::from_secs(1);
        let Tide { project, now, .. } = site.store.tide()?;
        let catalog = site.library.catalog_at(site.store, project)?;
        if self.planned.as_ref().is_none_or(|(it, at)| !Arc::ptr_eq(it, &catalog) || moved(*at, PLAN_EVERY) <= now) {
            self.plan(site, &catalog, now)?;
            (self.planned, self.next_forecast) = (Some((catalog.clone(), now)), now);
        }
        let wants_forecast = self.next_forecast <= now;
        if wants_forecast || self.next_due.is_some_and(|due| due <= now) {
            let (began, open) = (Instant::now(), site.store.open_deadlines()?);
            let mut forecast = Forecast::new(site.store, &catalog.timetable, now);
            for deadline in open.iter().filter(|deadline| wants_forecast || deadline.due <= now) {
                Deadlines::judge(site, &catalog, &mut forecast, deadline, now)?;
            }
            self.next_due = open.iter().map(|deadline| deadline.due).find(|due| *due > now);
            if wants_forecast {
                let rest = (began.elapsed() * REST_FACTOR).clamp(REST, Duration::from_secs(120));
                self.next_forecast = now.checked_add(rest).unwrap_or(now);
            }
        }
        Ok(time_until(self.next_due, now, REST))
    }
}
