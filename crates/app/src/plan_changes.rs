//! Which slots the project's folder adds, removes and moves, against another version of the project.

use std::collections::BTreeMap;
use std::path::Path;

use dayend_project::{SETTINGS_FILE, Timetable};
use dayend_record::Fault;
use dayend_store::Access;
use jiff::civil::Date;
use jiff::{Timestamp, ToSpan};
use serde::Serialize;

use crate::operations::{Plan, Planning, period, plan_warnings, slots_of, unknown_job};
use crate::{App, Error, Planned};

/// Plans are compared so many days at a time, since a year of a job that runs every minute is a long list.
const DAYS_AT_ONCE: usize = 28;
const MOST_CHANGES: usize = 200_000;

/// What the folder is compared with.
pub enum Baseline<'b> {
    /// The version in force in the store.
    Store,
    /// The same, as a server answers.
    Server(&'b dyn Fn(Plan) -> Result<Planning, Error>),
    Folder(&'b Path),
}

#[derive(Debug, Serialize)]
pub struct SlotChange {
    /// added, removed or moved.
    pub change: &'static str,
    pub job: String,
    pub business_date: Date,
    /// RFC 3339, as the baseline has it.
    pub was: Option<String>,
    /// As the folder has it.
    pub at: Option<String>,
}

#[derive(Debug)]
pub struct PlanChanges {
    pub period: [Date; 2],
    pub items: Vec<SlotChange>,
    pub warnings: Vec<String>,
}

impl App<'_> {
    /// The period is a year unless it is given: a changed calendar seldom shows within a week.
    pub fn plan_changes(&self, Plan { job, from, to }: Plan, baseline: Baseline) -> Result<PlanChanges, Error> {
        self.project()?;
        let (timetable, today) = self.timetable()?;
        let from = from.unwrap_or(today);
        let to = to.unwrap_or(from.saturating_add(1.year()).saturating_sub(1.day()));
        let earlier = self.timetable_of(&baseline)?;
        let is_wanted = |name: &str| job.as_ref().is_none_or(|job| job == name);
        let mut is_known =
            job.as_ref().is_none_or(|it| timetable.jobs.contains_key(it) || earlier.jobs.contains_key(it));
        let unknown = job.as_ref().map(|job| unknown_job(self, job, &timetable));

        let (mut items, mut limited_to) = (Vec::new(), None::<Access>);
        for dates in period(from, to)?.collect::<Vec<_>>().chunks(DAYS_AT_ONCE) {
            let [from, to] = [dates[0], dates[dates.len() - 1]];
            let before = match &baseline {
                Baseline::Server(ask) => match ask(Plan { job: job.clone(), from: Some(from), to: Some(to) }) {
                    Err(Error::Fault(fault)) if unknown.as_ref().is_some_and(|it| it.message == fault.message) => {
                        Vec::new()
                    }
                    planning => {
                        let planning = planning?;
                        (is_known, limited_to) = (true, planning.limited_to);
                        planning.items
                    }
                },
                _ => slots_of(self, &earlier, &is_wanted, [from, to])?,
            };
            // A job that the server hides from this caller is not thereby new.
            let is_compared = |name: &str| is_wanted(name) && limited_to.as_ref().is_none_or(|it| it.covers_job(name));
            items.extend(changes(before, slots_of(self, &timetable, &is_compared, [from, to])?));
            if items.len() > MOST_CHANGES {
                let fault = Fault::definition(format!("over {MOST_CHANGES} slots change"));
                return Err(fault.hint("ask for a shorter period, or for one job").into());
            }
        }
        let mut warnings = plan_warnings(&timetable, job.as_deref(), to);
        warnings.extend(limited_to.map(|_| "only the jobs that the token may see are compared".to_owned()));
        match unknown.filter(|_| !is_known) {
            Some(fault) => Err(Error::Unknown(fault)),
            None => Ok(PlanChanges { period: [from, to], items, warnings }),
        }
    }

    /// A server keeps its own.
    fn timetable_of(&self, baseline: &Baseline) -> Result<Timetable, Error> {
        match baseline {
            Baseline::Server(_) => Ok(Timetable::default()),
            Baseline::Folder(folder) if self.folder.join(folder).join(SETTINGS_FILE).is_file() => {
                Ok(self.in_project(folder).timetable()?.0)
            }
            Baseline::Folder(folder) => {
                let fault = Fault::definition(format!("there is no {SETTINGS_FILE} in {}", folder.display()));
                Err(fault.hint("name the folder of another checkout of the project").into())
            }
            Baseline::Store => {
                let site = self.site()?;
                let catalog = Some(site.library.current(site.store)?).filter(|catalog| catalog.version > 0);
                catalog.map(|catalog| catalog.timetable.clone()).ok_or_else(|| {
                    let fault = Fault::definition("no version of the project is in force in this store");
                    fault.hint("name the one in use with --server or --store, or a folder with --against").into()
                })
            }
        }
    }
}

/// By date and job. A date's slots have moved if it loses as many as it gains.
fn changes(before: Vec<Planned>, after: Vec<Planned>) -> Vec<SlotChange> {
    // For each instant, how the two plans spell it. A holiday may shift two slots to one instant.
    let mut days = BTreeMap::<(Date, String), BTreeMap<Option<Timestamp>, [Vec<String>; 2]>>::new();
    for (side, slots) in [before, after].into_iter().enumerate() {
        for Planned { job, business_date, at, .. } in slots {
            days.entry((business_date, job)).or_default().entry(at.parse().ok()).or_default()[side].push(at);
        }
    }
    let mut changes = Vec::new();
    for ((business_date, job), instants) in days {
        let (mut lost, mut gained) = (Vec::new(), Vec::new());
        for [was, is] in instants.into_values() {
            let kept = was.len().min(is.len());
            lost.extend(was.into_iter().skip(kept).map(Some));
            gained.extend(is.into_iter().skip(kept).map(Some));
        }
        let change = |change, was, at| SlotChange { change, job: job.clone(), business_date, was, at };
        if lost.len() == gained.len() {
            changes.extend(lost.into_iter().zip(gained).map(|(was, at)| change("moved", was, at)));
        } else {
            changes.extend(lost.into_iter().map(|was| change("removed", was, None)));
            changes.extend(gained.into_iter().map(|at| change("added", None, at)));
        }
    }
    changes
}
