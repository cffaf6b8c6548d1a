//! All of a project's jobs seen together: on which days each is planned, and which follows which.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use dayend_calendar::{BusinessDay, Calendar, CalendarOptions, Schedule, Slot};
use dayend_record::{Fault, Result, names};
use dayend_yaml::{Diagnostic, Document};
use jiff::Timestamp;
use jiff::civil::Date;

use crate::{Definition, Files, Policy};

pub type Calendars = BTreeMap<String, Arc<Calendar>>;

/// The little that a server keeps in memory of each job.
#[derive(Clone, Debug)]
pub struct Listing {
    pub description: Option<String>,
    pub policy: Policy,
    pub schedule: Option<Schedule>,
    /// On whose business days its file is expected.
    pub arrivals: Option<Arc<Calendar>>,
    pub day: BusinessDay,
}

#[derive(Clone, Debug, Default)]
pub struct Timetable {
    pub jobs: BTreeMap<String, Arc<Listing>>,
    pub calendars: Calendars,
    followers: HashMap<String, Vec<String>>,
}

/// `files` gives the ICS files that it names.
pub fn read_calendar(
    (document, diagnostics): (Option<Document>, Vec<Diagnostic>),
    files: &Files,
) -> Result<Calendar, Vec<Diagnostic>> {
    let Some(document) = document.filter(|_| diagnostics.is_empty()) else { return Err(diagnostics) };
    match document.read::<CalendarOptions>() {
        (Some(options), none) if none.is_empty() => Calendar::new(&options, &|path| files.text(path))
            .map_err(|faults| faults.iter().map(|fault| document.place(fault)).collect()),
        (_, diagnostics) => Err(diagnostics),
    }
}

impl Listing {
    pub fn of(definition: &Definition, calendars: &Calendars) -> Result<Listing, Vec<Fault>> {
        let policy = &definition.job.policy;
        let day = definition.settings.business_day().map_err(|fault| vec![fault])?;
        let calendar = |name: &Option<String>, key: &str| {
            let find = |name: &String| {
                calendars.get(name).cloned().ok_or_else(|| {
                    let fault = Fault::definition(format!("there is no sound calendars/{name}.yaml"))
                        .hint(names::suggest(name, "calendars", calendars.keys().map(String::as_str)));
                    vec![fault.under(&[key, "calendar"])]
                })
            };
            name.as_ref().map(find).transpose()
        };
        let schedule = policy.schedule.as_ref().map(|options| {
            Schedule::new(options, day.clone(), calendar(&options.calendar, "schedule")?)
                .map_err(|faults| faults.into_iter().map(|fault| fault.under(&["schedule"])).collect::<Vec<_>>())
        });
        let schedule = schedule.transpose()?;
        Ok(Listing {
            description: definition.job.description.clone(),
            policy: policy.clone(),
            arrivals: policy.trigger.as_ref().map_or(Ok(None), |trigger| calendar(&trigger.calendar, "trigger"))?,
            day: schedule.as_ref().map_or(day, |schedule| schedule.day().clone()),
            schedule,
        })
    }

    pub fn expects_file_on(&self, date: Date) -> bool {
        self.has_file_trigger() && self.arrivals.as_ref().is_none_or(|calendar| calendar.is_business_day(date))
    }

    fn has_file_trigger(&self) -> bool {
        self.policy.trigger.as_ref().is_some_and(|trigger| trigger.file.is_some())
    }

    pub fn is_started_by_server(&self) -> bool {
        self.schedule.is_some() || self.policy.is_follower()
    }

    pub fn first_slot_on(&self, date: Date) -> Option<Slot> {
        self.schedule.as_ref()?.slots_on(date).next()
    }
}

impl Timetable {
    pub fn new(jobs: BTreeMap<String, Arc<Listing>>, calendars: Calendars) -> Timetable {
        let mut followers: HashMap<String, Vec<String>> = HashMap::new();
        for (name, listing) in jobs.iter().filter(|(_, listing)| listing.policy.is_follower()) {
            listing.policy.after.iter().for_each(|it| followers.entry(it.clone()).or_default().push(name.clone()));
        }
        Timetable { jobs, calendars, followers }
    }

    pub fn has_followers(&self) -> bool {
        !self.followers.is_empty()
    }

    /// The jobs that this one's success starts.
    pub fn followers_of(&self, job: &str) -> &[String] {
        self.followers.get(job).map_or(&[], Vec::as_slice)
    }

    /// The soonest that the job is planned to start for this business date. `None` if it is not planned.
    pub fn planned_start(&self, job: &str, date: Date) -> Option<Timestamp> {
        // A follower starts after the last of the scheduled and triggered jobs that lead to it.
        let start = |listing: &Listing| {
            let by_file = || listing.expects_file_on(date).then(|| listing.day.instant(date, listing.day.starts));
            listing.first_slot_on(date).map(|slot| slot.at).or_else(by_file)
        };
        self.leading_to(job).filter_map(|(_, listing)| start(listing)).max()
    }

    /// The job itself and, if it is a follower, all that it follows.
    pub fn leading_to<'t>(&'t self, job: &'t str) -> impl Iterator<Item = (&'t String, &'t Listing)> {
        let (mut seen, mut pending) = (BTreeSet::from([job]), vec![job]);
        std::iter::from_fn(move || {
            let (name, listing) = std::iter::from_fn(|| pending.pop()).find_map(|it| self.jobs.get_key_value(it))?;
            if listing.policy.is_follower() {
                pending.extend(listing.policy.after.iter().map(String::as_str).filter(|other| seen.insert(other)));
            }
            Some((name, &**listing))
        })
    }

    /// The first time that its `deadline` comes round once it is planned to have started.
    pub fn deadline(&self, job: &str, date: Date) -> Option<Timestamp> {
        let listing = self.jobs.get(job)?;
        Some(listing.day.next_time(listing.policy.deadline?.0, self.planned_start(job, date)?))
    }

    /// What is wrong between jobs, with the job at fault. `is_known` says whether a job has a file, sound or not.
    pub fn check(&self, is_known: &dyn Fn(&str) -> bool) -> Vec<(String, Fault)> {
        let mut faults = Vec::new();
        for (name, listing) in &self.jobs {
            for other in listing.policy.after.iter().filter(|other| !is_known(other)) {
                let fault = Fault::definition(format!("there is no job `{other}`")).hint(names::suggest(
                    other,
                    "jobs",
                    self.jobs.keys().map(String::as_str),
                ));
                faults.push((name.clone(), fault.under(&["after"])));
            }
            // One that it follows may be left out for a mistake of its own.
            let may_be_planned = |it: &Listing| {
                let is_lacking = it.policy.after.iter().any(|other| !self.jobs.contains_key(other));
                it.schedule.is_some() || it.has_file_trigger() || is_lacking
            };
            if listing.policy.deadline.is_some() && !self.leading_to(name).any(|(_, it)| may_be_planned(it)) {
                let fault = Fault::definition("nothing says on which days this deadline holds")
                    .hint("give the job a `schedule` or a file `trigger`, or put it `after` a job that has one");
                faults.push((name.clone(), fault.under(&["deadline"])));
            }
        }
        let cycle = self.on_cycles();
        let listed = cycle.iter().copied().collect::<Vec<_>>().join(", ");
        let fault = Fault::definition(format!("these jobs wait for each other in a cycle: {listed}"))
            .hint("take one out of an `after`")
            .under(&["after"]);
        faults.extend(cycle.into_iter().map(|name| (name.to_owned(), fault.clone())));
        faults
    }

    /// What is left when jobs that wait for none of the rest, or for which none of the rest waits, are taken away.
    fn on_cycles(&self) -> BTreeSet<&str> {
        let mut edges: Vec<(&str, &str)> = self
            .jobs
            .iter()
            .flat_map(|(name, it)| it.policy.after.iter().map(move |other| (name.as_str(), other.as_str())))
            .collect();
        loop {
            let ((waiting, awaited), before): ((BTreeSet<&str>, BTreeSet<&str>), _) =
                (edges.iter().copied().unzip(), edges.len());
            edges.retain(|(name, other)| awaited.contains(name) && waiting.contains(other));
            if edges.len() == before {
                return waiting;
            }
        }
    }
}
