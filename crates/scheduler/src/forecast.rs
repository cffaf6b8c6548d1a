//! When each job is likely to finish for a business date, and the chain of jobs that decides it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::Duration;

use dayend_calendar::Schedule;
use dayend_project::{Listing, Timetable};
use dayend_record::Result;
use dayend_store::{Run, RunState, Store, WaitKind};
use dayend_workflow::is_extra;
use jiff::Timestamp;
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An estimate is the upper quartile of this many of a job's latest runs.
const RUNS_REMEMBERED: u64 = 20;

/// One job on the way to a deadline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Leg {
    pub job: String,
    pub run: Option<i64>,
    pub state: Option<RunState>,
    #[schemars(with = "String")]
    pub starts_at: Timestamp,
    #[schemars(with = "String")]
    pub ends_at: Timestamp,
    /// `None` for a job with no history, which is taken to need no time.
    pub usual_seconds: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Outlook {
    pub job: String,
    #[schemars(with = "String")]
    pub business_date: Date,
    #[schemars(with = "String")]
    pub deadline: Timestamp,
    #[schemars(with = "String")]
    pub forecast: Timestamp,
    /// Below 0 if the deadline is likely to be missed.
    pub slack_seconds: f64,
    /// Each waits for the one before it.
    pub path: Vec<Leg>,
    /// On the path or off it. The forecast is for the case that it is mended now.
    pub obstacle: Option<Obstacle>,
}

/// What keeps a job from ending until a person acts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Obstacle {
    /// `None` if the caller may not see it.
    pub job: Option<String>,
    pub run: Option<i64>,
    pub message: String,
}

struct Link {
    leg: Leg,
    /// The job that it waits for longest.
    before: Option<String>,
    /// Its own, or that of any job that it waits for.
    obstacle: Option<Obstacle>,
}

/// It remembers what it has worked out, so it holds for one instant.
pub struct Forecast<'f> {
    store: &'f Store,
    timetable: &'f Timetable,
    now: Timestamp,
    usual: HashMap<String, Option<Duration>>,
    paused: Option<HashMap<String, String>>,
    /// `None` for a job that has no part in that date.
    legs: HashMap<(String, Date), Option<Link>>,
}

impl<'f> Forecast<'f> {
    pub fn new(store: &'f Store, timetable: &'f Timetable, now: Timestamp) -> Forecast<'f> {
        Forecast { store, timetable, now, usual: HashMap::new(), paused: None, legs: HashMap::new() }
    }

    pub fn outlook(&mut self, job: &str, business_date: Date, deadline: Timestamp) -> Result<Option<Outlook>> {
        self.work_out(job, business_date)?;
        let leg_of = |job: &str| self.legs.get(&(job.to_owned(), business_date))?.as_ref();
        let chain = std::iter::successors(leg_of(job), |link| leg_of(link.before.as_ref()?));
        let mut path: Vec<Leg> = chain.take(self.legs.len()).map(|link| link.leg.clone()).collect();
        path.reverse();
        let obstacle = leg_of(job).and_then(|link| link.obstacle.clone());
        Ok(path.last().map(|last| last.ends_at).map(|forecast| {
            let slack_seconds = deadline.duration_since(forecast).as_secs_f64().floor();
            Outlook { job: job.to_owned(), business_date, deadline, forecast, slack_seconds, path, obstacle }
        }))
    }

    /// Predecessors first, with no recursion: a chain may be thousands long.
    fn work_out(&mut self, job: &str, date: Date) -> Result<()> {
        let mut pending = vec![(job.to_owned(), false)];
        while let Some((job, is_prepared)) = pending.pop() {
            if is_prepared {
                let leg = self.leg(&job, date)?;
                self.legs.insert((job, date), leg);
            } else if let Entry::Vacant(unseen) = self.legs.entry((job.clone(), date)) {
                unseen.insert(None);
                let before = self.timetable.jobs.get(&job).map(|it| it.policy.after.clone()).unwrap_or_default();
                pending.push((job, true));
                pending.extend(before.into_iter().map(|job| (job, false)));
            }
        }
        Ok(())
    }

    fn usual(&mut self, job: &str) -> Result<Option<Duration>> {
        if !self.usual.contains_key(job) {
            let mut durations = self.store.durations(job, RUNS_REMEMBERED)?;
            durations.sort();
            self.usual.insert(job.to_owned(), durations.get(durations.len() * 3 / 4).copied());
        }
        Ok(self.usual[job])
    }

    /// `run` is the one that counts for the date, and `latest` the last that it has had.
    fn own_obstacle(
        &mut self,
        job: &str,
        listing: &Listing,
        run: Option<&Run>,
        latest: Option<&Run>,
    ) -> Result<Option<Obstacle>> {
        let of_run = |run: &Run, how: &str| {
            let message = format!("run {} of {job} {how}", run.id);
            Some(Obstacle { job: Some(job.to_owned()), run: Some(run.id), message })
        };
        let by_state = |run: &Run| of_run(run, &format!("is {}", run.state.word()));
        let comes_once =
            listing.is_started_by_server() && listing.schedule.as_ref().is_none_or(Schedule::is_at_most_daily);
        Ok(match run {
            Some(run) if run.state == RunState::Succeeded => None,
            Some(run) if run.state.can_resume() => by_state(run),
            Some(run) if run.held => of_run(run, "is held"),
            Some(run) if run.waiting.as_ref().is_some_and(|it| it.kind == WaitKind::Deadlock) => {
                of_run(run, "is in a deadlock")
            }
            None if comes_once && latest.is_some() => latest.and_then(by_state),
            Some(run) if run.state == RunState::Running => self.store.steps(run.id)?.iter().find_map(|step| {
                let is_held = step.held && !step.state.is_through();
                let how = if step.state.is_lost() { Some(step.state.word()) } else { is_held.then_some("held") }?;
                of_run(run, &format!("has its step {} {}", step.name, how.replace('_', " ")))
            }),
            Some(run) if run.waived => None,
            _ => {
                let paused = match &mut self.paused {
                    Some(paused) => paused,
                    none => none.insert(self.store.paused_jobs()?.into_iter().collect()),
                };
                let message = paused.get(job).map(|actor| format!("{actor} has paused {job}"));
                message.map(|message| Obstacle { job: Some(job.to_owned()), run: run.map(|run| run.id), message })
            }
        })
    }

    fn leg(&mut self, job: &str, date: Date) -> Result<Option<Link>> {
        let Some(listing) = self.timetable.jobs.get(job) else { return Ok(None) };
        let mut runs = self.store.runs_on(job, date)?;
        runs.retain(|run| run.state.is_live() || !is_extra(run, self.timetable));
        let is_open = |run: &&Run| run.state.is_live() || run.state.can_resume();
        let run = runs.iter().rfind(is_open).or(runs.iter().find(|run| run.state == RunState::Succeeded));
        let Some(planned) = run.map(|run| run.queued).or_else(|| self.timetable.planned_start(job, date)) else {
            return Ok(None);
        };
        let own = self.own_obstacle(job, listing, run, runs.first())?;
        let link_of = |other: &String| self.legs.get(&(other.clone(), date))?.as_ref();
        let awaited =
            listing.policy.after.iter().filter(|_| run.is_none_or(|it| it.state == RunState::Queued && !it.waived));
        let inherited = awaited.filter_map(link_of).filter_map(|link| link.obstacle.clone());
        // The pause of a job that has no run yet must not hide a run that needs a person now.
        let obstacle = own.into_iter().chain(inherited).min_by_key(|obstacle| obstacle.run.is_none());
        let ends = |other: &'f String| Some((link_of(other)?.leg.ends_at, other));
        // One that is over before this job is due does not decide when it starts.
        let last = listing.policy.after.iter().filter_map(ends).max();
        let before = last.filter(|(ends, _)| *ends >= planned || listing.policy.is_follower());
        let usual = self.usual(job)?;
        let after = |start: Timestamp, time: Duration| start.checked_add(time).unwrap_or(Timestamp::MAX);
        let (starts_at, ends_at) = match run {
            Some(run) if run.state == RunState::Succeeded => (run.started, run.ended.unwrap_or(self.now)),
            Some(run) if run.state == RunState::Running => {
                // One that has overrun is not about to end just because it should have.
                let (begun, usual) = (run.begun.unwrap_or(run.started), usual.unwrap_or_default());
                (begun, after(begun, usual).max(after(self.now, usual / 10)))
            }
            _ => {
                let mut start = planned.max(self.now).max(last.map_or(planned, |(ends, _)| ends));
                if let Some(window) = listing.policy.window.filter(|_| run.is_none_or(|run| !run.waived)) {
                    let [opens, closes] = [window.from, window.to].map(|time| listing.day.next_time(time.0, start));
                    start = if opens < closes { opens } else { start };
                }
                (start, after(start, usual.unwrap_or_default()))
            }
        };
        let (state, usual_seconds) = (run.map(|run| run.state), usual.map(|usual| usual.as_secs_f64()));
        let leg = Leg { job: job.to_owned(), run: run.map(|run| run.id), state, starts_at, ends_at, usual_seconds };
        Ok(Some(Link { leg, before: before.map(|(_, job)| job.clone()), obstacle }))
    }
}
