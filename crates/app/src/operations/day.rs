//! A business date as a whole: all that is planned for it, is at work or is over.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use dayend_record::{Counts, Result};
use dayend_store::{Pace, Run, RunFilter, RunState, StepState, WaitKind, Waiting};
use dayend_workflow::Catalog;
use jiff::Timestamp;
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{operation, page_size};
use crate::{App, Error};

/// This many runs of earlier dates are shown with today's.
const MOST_LEFT_OVER: u64 = 2000;

/// Show a business date's runs, planned ones too, with trouble first and the reason for each wait.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShowDay {
    /// The default is today's, with what earlier dates have left unfinished.
    #[schemars(with = "Option<String>")]
    pub date: Option<Date>,
    /// List this group alone. All are still counted.
    pub only: Option<Standing>,
    /// Any part of a job's name or of a business key.
    pub text: Option<String>,
    /// In each group.
    pub limit: Option<u64>,
    pub offset: Option<usize>,
}
operation!(ShowDay, Viewer, Day, |_| Filtered);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// It goes no further without a person.
    Trouble,
    Running,
    Queued,
    Planned,
    Finished,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Day {
    #[schemars(with = "String")]
    pub date: Date,
    pub groups: Vec<DayGroup>,
    /// The jobs whose deadline, or whose file, is at risk or missed, each with a few words on it.
    pub late: Vec<(String, String)>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DayGroup {
    pub standing: Standing,
    pub count: usize,
    pub items: Vec<DayItem>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct DayItem {
    pub job: String,
    /// `None` while it is only planned.
    pub run: Option<i64>,
    pub state: Option<RunState>,
    pub exit_code: Option<i64>,
    #[schemars(with = "String")]
    pub business_date: Date,
    pub key: Option<String>,
    /// When it started, was queued or is planned to start.
    #[schemars(with = "Option<String>")]
    pub at: Option<Timestamp>,
    #[schemars(with = "Option<String>")]
    pub ended_at: Option<Timestamp>,
    pub steps: usize,
    pub steps_through: usize,
    pub written: u64,
    pub rejected: u64,
    pub pace: Option<Pace>,
    pub waits_for: Option<WaitKind>,
    /// What has gone wrong, what it waits for, or what it is doing.
    pub reason: Option<String>,
}

fn standing_of(run: &Run) -> Standing {
    match run.state {
        RunState::Queued
            if run.waiting.as_ref().is_some_and(|it| matches!(it.kind, WaitKind::Deadlock | WaitKind::Calendar)) =>
        {
            Standing::Trouble
        }
        RunState::Queued => Standing::Queued,
        RunState::Running => Standing::Running,
        state if state.can_resume() => Standing::Trouble,
        _ => Standing::Finished,
    }
}

impl ShowDay {
    fn carry_out(self, app: &App) -> Result<Day, Error> {
        let (site, now) = (app.site()?, Timestamp::now());
        let (store, catalog) = (site.store, site.library.current(site.store)?);
        let today = catalog.day.date_at(now);
        let date = self.date.unwrap_or(today);
        let mut runs = store.runs(&RunFilter { business_date: Some(date), ..RunFilter::default() })?;
        let text = self.text.unwrap_or_default().to_lowercase();
        let mentions = |name: &str| text.is_empty() || name.to_lowercase().contains(&text);
        let planned = planned(&catalog, &runs, date, now, &|job| app.may_see(job) && mentions(job));
        if date == today {
            runs.extend(store.unfinished_before(date, MOST_LEFT_OVER)?);
        }
        runs.retain(|run| {
            app.may_see(&run.job) && (mentions(&run.job) || run.business_key.as_deref().is_some_and(mentions))
        });

        let window = |standing| match self.only {
            Some(only) if only != standing => (0, 0),
            _ => (self.offset.unwrap_or(0), page_size(self.limit) as usize),
        };
        let (nodes, mut groups) = (store.nodes()?, Vec::new());
        for standing in [Standing::Trouble, Standing::Running, Standing::Queued, Standing::Finished] {
            let mut own: Vec<&Run> = runs.iter().filter(|run| standing_of(run) == standing).collect();
            match standing {
                Standing::Queued => own.sort_by_key(|run| run.rank()),
                _ => own.sort_by_key(|run| Reverse((run.business_date, run.ended, run.id))),
            }
            let (offset, most) = window(standing);
            let items = own.iter().skip(offset).take(most).map(|run| item_of(app, &catalog, &nodes, run));
            groups.push(DayGroup { standing, count: own.len(), items: items.collect::<Result<_>>()? });
        }
        let ((offset, most), paused) = (window(Standing::Planned), store.paused_jobs()?.into_iter().collect());
        let items = planned.iter().skip(offset).take(most).map(|(at, job)| DayItem {
            job: (*job).to_owned(),
            business_date: date,
            at: *at,
            reason: Some(awaited(app, &catalog, job, &paused)),
            ..DayItem::default()
        });
        groups.push(DayGroup { standing: Standing::Planned, count: planned.len(), items: items.collect() });
        groups.sort_by_key(|group| group.standing);
        Ok(Day { date, groups, late: late(app, date)? })
    }
}

/// The slots to come, and then the jobs that a file or another job is to start.
fn planned<'c>(
    catalog: &'c Catalog,
    runs: &[Run],
    date: Date,
    now: Timestamp,
    wanted: &dyn Fn(&str) -> bool,
) -> Vec<(Option<Timestamp>, &'c str)> {
    let (timetable, mut planned) = (&catalog.timetable, Vec::new());
    let begun: HashSet<&str> = runs.iter().map(|run| run.job.as_str()).collect();
    let is_open = date >= catalog.day.date_at(now);
    for (job, listing) in timetable.jobs.iter().filter(|(job, _)| wanted(job)) {
        let has_run = begun.contains(job.as_str());
        match &listing.schedule {
            Some(schedule) if has_run && schedule.is_at_most_daily() => {}
            Some(schedule) => {
                planned
                    .extend(schedule.slots_on(date).filter(|slot| slot.at > now).map(|slot| (Some(slot.at), &**job)));
            }
            None if is_open && !has_run && timetable.planned_start(job, date).is_some() => planned.push((None, job)),
            None => {}
        }
    }
    planned.sort_by_key(|(at, job)| (at.is_none(), *at, *job));
    planned
}

fn awaited(app: &App, catalog: &Catalog, job: &str, paused: &BTreeMap<String, String>) -> String {
    let listing = &catalog.timetable.jobs[job];
    let file = listing.policy.trigger.as_ref().and_then(|trigger| trigger.file.as_deref());
    let after: Vec<&str> = listing.policy.after.iter().map(String::as_str).filter(|job| app.may_see(job)).collect();
    let parts = [
        paused.get(job).map(|actor| format!("paused by {actor}")),
        listing.schedule.as_ref().map(|schedule| schedule.describe()),
        file.map(|file| format!("waits for {}", dayend_port::url::without_passwords(file))),
        (!after.is_empty()).then(|| format!("after {}", after.join(", "))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

fn late(app: &App, date: Date) -> Result<Vec<(String, String)>> {
    use dayend_store::DeadlineKind::{File, Finish};
    use dayend_store::DeadlineState::{AtRisk, Missed};
    let deadlines = app.store()?.deadlines_on(date)?.into_iter().filter(|deadline| app.may_see(&deadline.job));
    let told = deadlines.filter_map(|deadline| {
        let words = match (deadline.kind, deadline.state) {
            (File, Missed) => "had no file in time",
            (Finish, Missed) => "has missed its deadline",
            (Finish, AtRisk) => "is at risk of missing its deadline",
            _ => return None,
        };
        Some((deadline.job, words.to_owned()))
    });
    Ok(told.collect())
}

fn item_of(app: &App, catalog: &Catalog, nodes: &[dayend_store::Node], run: &Run) -> Result<DayItem> {
    let (site, is_running) = (app.site()?, run.state == RunState::Running);
    let (store, steps) = (site.store, site.store.steps(run.id)?);
    let waiting = match &run.waiting {
        Some(stored) if run.state == RunState::Queued => Some(stored.clone()),
        _ if run.state.is_live() => {
            let is_waiting = steps.iter().any(|step| step.state == StepState::Waiting);
            let job = is_waiting.then(|| site.library.job_by_digest(store, catalog, &run.snapshot).ok()).flatten();
            super::waiting::reason(store, run, job.as_ref().map(|it| &it.definition.job), &steps, nodes)?
        }
        _ => None,
    };
    let is_notable = |step: &&dayend_store::Step| match run.state {
        RunState::Running | RunState::Interrupted => step.state.is_under_way(),
        _ => !step.state.is_through() && step.state != StepState::Pending,
    };
    let notable = steps.iter().filter(is_notable).min_by_key(|step| step.message.is_none()).map(|step| {
        match step.message.as_deref().and_then(|message| message.lines().next()) {
            Some(message) => format!("{}: {message}", step.name),
            None => format!("at {}", step.name),
        }
    });
    let counts = steps.iter().filter_map(|step| step.counts).fold(Counts::default(), |sum, counts| sum + counts);
    let paces = if is_running { store.paces(run.id)? } else { Vec::new() };
    let (waits_for, wait) = waiting.map(|Waiting { kind, message, .. }| (kind, message)).unzip();
    Ok(DayItem {
        job: run.job.clone(),
        run: Some(run.id),
        state: Some(run.state),
        exit_code: run.exit_code,
        business_date: run.business_date,
        key: run.business_key.clone(),
        at: Some(if run.state == RunState::Queued { run.queued } else { run.begun.unwrap_or(run.started) }),
        ended_at: run.ended,
        steps: steps.len(),
        steps_through: steps.iter().filter(|step| step.state.is_through()).count(),
        written: counts.written,
        rejected: counts.rejected,
        pace: Pace::together(paces.into_iter().map(|(.., pace)| pace)),
        waits_for,
        reason: wait.or(notable),
    })
}
