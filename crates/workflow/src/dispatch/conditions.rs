//! What a queued run waits for besides its turn: a person, its calendar, other runs, its window, and its time for the day.

use std::collections::BTreeSet;

use dayend_project::Policy;
use dayend_record::Result;
use dayend_store::{Run, RunState, WaitKind, Waiting};
use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};

use super::Pass;
use super::allowance::allowances;
use super::needs::waiting;
use crate::{Catalog, SCHEDULER, is_extra};

/// It holds until the time comes, or what it watches changes.
#[derive(Clone, Debug, Default)]
pub(super) struct Verdict {
    pub waiting: Option<Waiting>,
    pub until: Option<Timestamp>,
    pub watches: Option<Watched>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Watched {
    Run(i64),
    /// Any run of a job for a date.
    Day(String, Date),
}

fn wait(kind: WaitKind, on: &str, message: String) -> Verdict {
    Verdict { waiting: Some(waiting(kind, on, message)), ..Verdict::default() }
}

impl Pass<'_, '_> {
    pub(super) fn judge(&mut self, run: &Run, queued_ahead: Option<&Run>, policy: &Policy) -> Result<Verdict> {
        if run.held {
            return Ok(wait(WaitKind::Person, "", format!("it is held; `dayend release {}` lets it go", run.id)));
        }
        // A person at a terminal has said when.
        let Some(catalog) = self.catalog.filter(|_| !run.waived) else { return Ok(Verdict::default()) };
        if let Some(actor) = self.store.paused_by(&run.job)? {
            let message = format!("{actor} has paused the job; `dayend unpause {}` lets it go", run.job);
            return Ok(wait(WaitKind::Person, &actor, message));
        }
        if let Some(verdict) = self.calendar(run, catalog)? {
            return Ok(verdict);
        }
        if let Some(verdict) = self.line(run, queued_ahead)? {
            return Ok(verdict);
        }
        if run.corrects.is_none()
            && run.parent.is_none()
            && let Some(verdict) = self.other_runs(run, policy, catalog)?
        {
            return Ok(verdict);
        }
        if let Err(spent) = self.time_left(&allowances(run, policy, &catalog.project.settings), &catalog.day)? {
            let until = Some(catalog.day.next_time(catalog.day.starts, self.just_after()));
            return Ok(Verdict { waiting: Some(spent), until, watches: None });
        }
        // A parent has said when, and was itself let go.
        let Some(window) = policy.window.filter(|_| run.parent.is_none()) else { return Ok(Verdict::default()) };
        let day = catalog.timetable.jobs.get(&run.job).map_or(&catalog.day, |listing| &listing.day);
        let [opens, closes] = [window.from, window.to].map(|time| day.next_time(time.0, self.just_after()));
        let hours = format!("{} to {}", window.from.0.strftime("%R"), window.to.0.strftime("%R"));
        let message = format!("it starts only from {hours}");
        Ok(Verdict {
            waiting: (opens < closes).then(|| waiting(WaitKind::Window, &hours, message)),
            until: Some(opens.min(closes)),
            watches: None,
        })
    }

    /// A slot past its calendar's end may be on a holiday. Once the calendar is extended, it goes by what that says.
    fn calendar(&mut self, run: &Run, catalog: &Catalog) -> Result<Option<Verdict>> {
        let Some(listing) = catalog.timetable.jobs.get(&run.job) else { return Ok(None) };
        let name = listing.policy.schedule.as_ref().and_then(|options| options.calendar.as_ref());
        let (Some(schedule), Some(name), Some(slot)) = (&listing.schedule, name, run.slot) else { return Ok(None) };
        if run.attempt > 1 || run.actor != SCHEDULER || !self.store.has_slot(&run.job, slot)? {
            return Ok(None);
        }
        let (id, date) = (run.id, run.business_date);
        let why = if let Some(through) = schedule.calendar_ends_before(date) {
            format!("the calendar {name} knows no holidays after {through}; add the later ones, or move its `through`")
        } else if schedule.calendar_rules_out(date) {
            format!("by the calendar {name}, the job no longer runs for {date}; `dayend abandon {id}` gives it up")
        } else {
            let mut postponed = schedule.slots_on(date).take_while(|it| it.at > it.unshifted);
            let shifted = postponed.find(|it| it.unshifted == slot).filter(|it| it.at > self.now);
            return Ok(shifted.map(|it| Verdict {
                until: Some(it.at),
                ..wait(WaitKind::Time, &it.at.to_string(), format!("the calendar {name} has moved it to {}", it.at))
            }));
        };
        let message = format!("{why}, or `dayend release {id} --now` starts it all the same");
        Ok(Some(wait(WaitKind::Calendar, name, message)))
    }

    /// A run that has failed keeps its place, as a suspended message does: the order is what a key promises.
    fn line(&mut self, run: &Run, queued_ahead: Option<&Run>) -> Result<Option<Verdict>> {
        let ahead = match queued_ahead {
            Some(queued) => Some(queued.clone()),
            None => self.store.first_ahead_in_line(run)?,
        };
        Ok(ahead.map(|ahead| {
            let message = format!("run {}, whose message has the same key, goes first", ahead.id);
            Verdict { watches: Some(Watched::Run(ahead.id)), ..wait(WaitKind::Job, &run.job, message) }
        }))
    }

    fn just_after(&self) -> Timestamp {
        self.now.saturating_add(SignedDuration::from_millis(1)).unwrap_or(self.now)
    }

    fn other_runs(&mut self, run: &Run, policy: &Policy, catalog: &Catalog) -> Result<Option<Verdict>> {
        let date = run.business_date;
        let state_of = |Run { id, job, business_date, state, .. }: &Run| {
            format!("run {id} of {job} for {business_date} is {}", state.word())
        };
        let for_run = |other: &Run| Verdict {
            watches: Some(Watched::Run(other.id)),
            ..wait(WaitKind::Job, &other.job, state_of(other))
        };
        for job in &policy.after {
            let counts = |other: &&Run| other.state.is_live() || !is_extra(other, &catalog.timetable);
            if let Some(unfinished) = self.store.unfinished_on(job, date)?.iter().find(counts) {
                return Ok(Some(for_run(unfinished)));
            }
            let runs = self.store.runs_on(job, date)?;
            let standing: Vec<i64> = runs.iter().filter(|it| catalog.stands_for_its_date(it)).map(|it| it.id).collect();
            standing.iter().try_for_each(|cause| self.store.note_starters_of(*cause, run.id))?;
            if !standing.is_empty() || catalog.timetable.planned_start(job, date).is_none() {
                continue;
            }
            let message = match runs.first() {
                None => format!("{job} has not run for {date} yet"),
                Some(extra) if extra.state == RunState::Succeeded => {
                    format!("{job} has not run for {date} yet: run {} had no --date, so it was an extra one", extra.id)
                }
                Some(latest) => state_of(latest),
            };
            return Ok(Some(Verdict {
                watches: Some(Watched::Day(job.clone(), date)),
                ..wait(WaitKind::Job, job, message)
            }));
        }
        if !policy.sequential {
            return Ok(None);
        }
        if let Some(earlier) = self.store.earlier_unfinished(run)? {
            return Ok(Some(for_run(&earlier)));
        }
        let unfollowed = if policy.is_follower() { self.unfollowed_before(run, policy, catalog)? } else { None };
        // One that has succeeded is about to be followed, which changes nothing that could be watched.
        let soon = self.now.saturating_add(SignedDuration::from_millis(250)).ok();
        Ok(unfollowed.map(|it| Verdict { until: soon.filter(|_| it.state == RunState::Succeeded), ..for_run(&it) }))
    }

    /// A run that will start this job for an earlier date, for which it has no run yet.
    fn unfollowed_before(&mut self, run: &Run, policy: &Policy, catalog: &Catalog) -> Result<Option<Run>> {
        let through_others = policy.after.iter().flat_map(|job| catalog.timetable.leading_to(job));
        let leading: BTreeSet<&String> = policy.after.iter().chain(through_others.map(|(job, _)| job)).collect();
        let mut earlier = Vec::new();
        for job in &leading {
            earlier.extend(self.store.unfinished_before(job, run.business_date)?);
        }
        // Only a server follows.
        if let Some((revision, _)) = self.store.followed_through()?.filter(|_| run.served) {
            let is_due = |it: &Run| {
                leading.contains(&it.job) && it.business_date < run.business_date && catalog.stands_for_its_date(it)
            };
            earlier.extend(self.store.runs_since(revision)?.into_iter().filter(is_due));
        }
        for other in earlier.into_iter().filter(|it| !is_extra(it, &catalog.timetable)) {
            if self.store.runs_on(&run.job, other.business_date)?.is_empty() {
                return Ok(Some(other));
            }
        }
        Ok(None)
    }
}
