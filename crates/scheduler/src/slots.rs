//! Turns each slot of each schedule into a run, once, and says so when one is dropped.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use dayend_calendar::{CatchUp, Schedule, Slot};
use dayend_record::Result;
use dayend_store::{Admission, NewAlert, SlotRecord, Transaction};
use dayend_workflow::{Asking, Catalog, Loaded, Request, SCHEDULER};
use jiff::{SignedDuration, Timestamp};

use crate::{Service, Site, listing_then, moved, time_until};

/// Every slot up to an instant has been dealt with, under a version of the project: `INSTANT VERSION`.
const THROUGH: &str = "scheduled_through";
/// The most missed slots of one job that are caught up, and the most of its slots that stand in the queue.
const MOST_CAUGHT_UP: usize = 500;
/// A slot that is no later than this has not been missed.
const ON_TIME: SignedDuration = SignedDuration::from_secs(5);
/// With `catch_up: none`, the latest slot still runs if it is no later than this.
const GRACE: SignedDuration = SignedDuration::from_secs(60);
const MARK_EVERY: SignedDuration = SignedDuration::from_secs(60);
/// A job that is back within this time was only away for a checkout, and has missed its slots.
const BRIEFLY: SignedDuration = SignedDuration::from_mins(10);
const INSTANT: SignedDuration = SignedDuration::from_millis(1);
const JOBS_AT_ONCE: usize = 100;

#[derive(Default)]
pub struct Slots {
    catalog: Option<Arc<Catalog>>,
    /// Each job's next slot.
    upcoming: BTreeSet<(Timestamp, String)>,
    marked: Timestamp,
    /// When each job that has lately gone did so, and the last schedule that it had.
    gone: HashMap<String, (Timestamp, Schedule)>,
}

/// What is due of one job.
struct Due {
    job: Arc<Loaded>,
    schedule: Schedule,
    slots: VecDeque<Slot>,
    dropped: Option<SlotRecord>,
}

fn read_mark(text: Option<String>) -> Option<(Timestamp, i64)> {
    let (through, version) = text.as_deref()?.split_once(' ')?;
    Some((through.parse().ok()?, version.parse().ok()?))
}

fn schedule_of<'c>(catalog: &'c Catalog, job: &str) -> Option<&'c Schedule> {
    catalog.timetable.jobs.get(job)?.schedule.as_ref()
}

/// A daily slot is the same run as a person gets by naming its date. Any other is a run of its own.
pub(crate) fn request_for(job: &Loaded, schedule: Option<&Schedule>, slot: Slot) -> Result<Request> {
    let (definition, is_daily) = (&job.definition, schedule.is_none_or(Schedule::is_at_most_daily));
    Ok(Request {
        params: definition.job.bind_params(&[], &definition.folder, &definition.folder)?,
        date: Some(slot.business_date),
        is_dated: true,
        again: !is_daily,
        slot: Some(slot.unshifted),
        occasion: (!is_daily).then(|| slot.unshifted.to_string()),
        ..Request::default()
    })
}

pub(crate) fn record_of(slot: Slot, run: Option<i64>) -> SlotRecord {
    let Slot { unshifted, business_date, .. } = slot;
    SlotRecord { unshifted, business_date, run, dropped: run.is_none().into(), through: unshifted }
}

/// Inserts the slot with its run, unless it is there.
pub(crate) fn fill(
    store: &mut Transaction,
    job: &Loaded,
    schedule: Option<&Schedule>,
    slot: Slot,
    cause: String,
) -> Result<()> {
    let name = &job.definition.name;
    let is_daily = schedule.is_none_or(Schedule::is_at_most_daily);
    if store.has_slot(name, slot.unshifted)?
        || is_daily && store.run_of_date(name, slot.business_date, slot.unshifted)?.is_some()
    {
        return Ok(());
    }
    let asking = Asking::by_scheduler(cause);
    // Whatever is wrong with one job's slot must not keep the others' from being filled.
    match store.try_alone(|store| asking.submit(store, job, &request_for(job, schedule, slot)?))? {
        Ok(Admission::Started(attempt)) => store.record_slot(name, &record_of(slot, Some(attempt.run))),
        Ok(Admission::Live(run) | Admission::Over(run) | Admission::Earlier(run) | Admission::InDoubt(run, _)) => {
            store.audit(SCHEDULER, "attach", Some(run.id), &format!("it stands for {}", asking.cause))?;
            if run.state.can_resume() {
                let summary = format!(
                    "{name} is due for {}, and its run {} for that date is {}",
                    run.business_date,
                    run.id,
                    run.state.word()
                );
                let (job, detail) = (Some(name.clone()), format!("`dayend resume {}` goes on with it", run.id));
                store.raise(&NewAlert {
                    kind: "failure",
                    job,
                    run: Some(run.id),
                    business_date: Some(run.business_date),
                    summary,
                    detail,
                })?;
            }
            store.record_slot(name, &record_of(slot, Some(run.id)))
        }
        Ok(Admission::Purged(_)) => drop_slots(store, name, &record_of(slot, None), "its date is past retention"),
        Err(fault) => drop_slots(store, name, &record_of(slot, None), &fault.message),
    }
}

fn drop_slots(store: &mut Transaction, job: &str, slots: &SlotRecord, why: &str) -> Result<()> {
    let summary = match slots.dropped {
        1 => format!("the run of {job} that was planned for {} was dropped", slots.unshifted),
        count => format!("{count} runs of {job}, planned from {} to {}, were dropped", slots.unshifted, slots.through),
    };
    store.record_slot(job, slots)?;
    store.audit_job(SCHEDULER, "drop", job, &format!("{summary}: {why}"))?;
    let (job, business_date) = (Some(job.to_owned()), Some(slots.business_date));
    let detail = format!("{why}\n`dayend backfill` can make up for it");
    store.raise(&NewAlert { kind: "dropped", job, run: slots.run, business_date, summary, detail })
}

impl Due {
    /// The slots after `after` that have come by `now`, parted into those to run and those to drop.
    fn new(job: Arc<Loaded>, schedule: &Schedule, after: Timestamp, now: Timestamp) -> Due {
        let (mut slots, mut dropped) = (VecDeque::<Slot>::new(), None::<SlotRecord>);
        let mut drop_one = |slot: Slot| match &mut dropped {
            Some(record) => (record.dropped, record.through) = (record.dropped + 1, slot.unshifted),
            None => dropped = Some(record_of(slot, None)),
        };
        for slot in schedule.slots_after(after).take_while(|slot| slot.at <= now) {
            let is_overtaken = |first: &mut Slot| first.at < slot.at && first.at < moved(now, -ON_TIME);
            while let Some(missed) = slots.pop_front_if(|it| schedule.catch_up() != CatchUp::All && is_overtaken(it)) {
                drop_one(missed);
            }
            slots.push_back(slot);
            (slots.len() > MOST_CAUGHT_UP).then(|| slots.pop_front().map(&mut drop_one));
        }
        while let Some(missed) =
            slots.pop_front_if(|it| schedule.catch_up() == CatchUp::None && it.at < moved(now, -GRACE))
        {
            drop_one(missed);
        }
        Due { job, schedule: schedule.clone(), slots, dropped }
    }

    fn apply(&self, store: &mut Transaction) -> Result<()> {
        let (name, takes_all) = (&self.job.definition.name, self.schedule.catch_up() == CatchUp::All);
        if let Some(dropped) = &self.dropped
            && !store.has_slot(name, dropped.unshifted)?
        {
            let why = match takes_all {
                true => format!("no server was running, and at most {MOST_CAUGHT_UP} slots are caught up"),
                false => "no server was running, and the schedule's `catch_up` does not take them all".to_owned(),
            };
            drop_slots(store, name, dropped, &why)?;
        }
        if self.slots.is_empty() {
            return Ok(());
        }
        // A job that takes longer than its interval must not pile up runs without end.
        let since = moved(store.now(), -ON_TIME);
        let mut queued = store.unbegun(name, SCHEDULER)?;
        queued.retain(|run| !run.held && run.queued < since);
        let excess = if takes_all { queued.len().saturating_sub(2 * MOST_CAUGHT_UP) } else { queued.len() };
        for run in &queued[..excess] {
            let (why, at) = ("it had not started when later ones were due", run.slot.unwrap_or_default());
            store.drop_run(run, why)?;
            let slot = Slot { at, unshifted: at, business_date: run.business_date };
            drop_slots(store, name, &SlotRecord { dropped: 1, ..record_of(slot, Some(run.id)) }, why)?;
        }
        for &slot in &self.slots {
            fill(store, &self.job, Some(&self.schedule), slot, format!("the slot of {}", slot.at))?;
        }
        Ok(())
    }
}

impl Slots {
    /// A fresh store catches up nothing, and nor does a job that had no schedule when a server last looked.
    fn begin(&mut self, site: Site, catalog: &Catalog, now: Timestamp) -> Result<()> {
        let (through, version) = read_mark(site.store.mark(THROUGH)?).unwrap_or((now, 0));
        let then = site.store.entries(version)?;
        for (job, listing) in &catalog.timetable.jobs {
            let Some(schedule) = &listing.schedule else { continue };
            let old = listing_then(site, catalog, &then, job)?.and_then(|listing| listing.schedule.clone());
            let after = if old.is_some() { through } else { now };
            self.plan_next(job, schedule, after);
            Slots::keep_moved_slot(site, catalog, job, old.as_ref(), after)?;
        }
        Ok(())
    }

    fn plan_next(&mut self, job: &str, schedule: &Schedule, after: Timestamp) {
        self.upcoming.extend(schedule.slots_after(after).next().map(|slot| (slot.at, job.to_owned())));
    }

    /// Moving a day's run to a time that has passed must not lose it. Slots were filled up to `through`.
    fn keep_moved_slot(
        site: Site,
        catalog: &Catalog,
        job: &str,
        old: Option<&Schedule>,
        through: Timestamp,
    ) -> Result<()> {
        let both =
            old.zip(schedule_of(catalog, job)).filter(|(old, new)| old.is_at_most_daily() && new.is_at_most_daily());
        let moved = both.and_then(|(old, new)| new.slots_on(old.slots_after(through).next()?.business_date).next());
        let Some(slot) = moved.filter(|slot| slot.at <= through) else { return Ok(()) };
        let loaded = site.job(catalog, job)?;
        let cause = format!("the slot that was moved to {}", slot.at);
        site.store.transact(|store| fill(store, &loaded, schedule_of(catalog, job), slot, cause.clone()))
    }

    fn adopt(&mut self, site: Site, old: &Catalog, new: &Catalog, now: Timestamp) -> Result<()> {
        let pending: HashMap<&str, Timestamp> = self.upcoming.iter().map(|(at, job)| (job.as_str(), *at)).collect();
        // Whatever was due and not yet dealt with stays due.
        let through = |job: &str| pending.get(job).map_or(now, |at| moved(*at, -INSTANT).min(now));
        let mut upcoming = BTreeSet::new();
        self.gone.retain(|_, (since, _)| moved(*since, BRIEFLY) > now);
        for (job, listing) in old.timetable.jobs.iter().filter(|(job, _)| !new.timetable.jobs.contains_key(*job)) {
            self.gone.extend(listing.schedule.clone().map(|schedule| (job.clone(), (through(job), schedule))));
        }
        for (job, listing) in &new.timetable.jobs {
            let Some(schedule) = &listing.schedule else { continue };
            if old.timetable.jobs.get(job).is_some_and(|it| Arc::ptr_eq(it, listing)) {
                upcoming.extend(pending.get(job.as_str()).map(|at| (*at, job.clone())));
                continue;
            }
            let (through, was) = match self.gone.get(job).filter(|_| !old.timetable.jobs.contains_key(job)) {
                Some((since, was)) => {
                    let loaded = site.job(new, job)?;
                    let missed = Due::new(loaded, schedule, *since, now);
                    site.store.transact(|store| missed.apply(store))?;
                    Slots::keep_moved_slot(site, new, job, Some(was), *since)?;
                    (now, None)
                }
                None => (through(job), schedule_of(old, job)),
            };
            upcoming.extend(schedule.slots_after(through).next().map(|slot| (slot.at, job.clone())));
            Slots::keep_moved_slot(site, new, job, was, through)?;
        }
        self.upcoming = upcoming;
        Ok(())
    }

    /// Deals with the first few jobs that are due, and marks how far all have come.
    fn fire(&mut self, site: Site, catalog: &Catalog, now: Timestamp) -> Result<()> {
        let mut first: Vec<_> =
            self.upcoming.iter().take_while(|(at, _)| *at <= now).take(JOBS_AT_ONCE + 1).cloned().collect();
        let is_all = first.len() <= JOBS_AT_ONCE;
        first.truncate(JOBS_AT_ONCE);
        // Another server may have been here first.
        let mark = site.store.mark(THROUGH)?;
        let through = read_mark(mark.clone()).map(|(through, _)| through).unwrap_or(Timestamp::MIN);
        let mut due = Vec::new();
        for (at, job) in &first {
            let Some(schedule) = schedule_of(catalog, job) else { continue };
            let loaded = site.job(catalog, job)?;
            due.push(Due::new(loaded, schedule, moved(*at, -INSTANT).max(through), now));
        }
        let is_done = site.store.transact(|store| {
            if store.mark(THROUGH)? != mark || store.project_version()? != catalog.version {
                return Ok(false);
            }
            due.iter().try_for_each(|due| due.apply(store))?;
            if is_all {
                store.set_mark(THROUGH, &format!("{} {}", now.max(through), catalog.version))?;
            }
            Ok(true)
        })?;
        for entry in first.iter().filter(|_| is_done) {
            self.upcoming.remove(entry);
            schedule_of(catalog, &entry.1).into_iter().for_each(|schedule| self.plan_next(&entry.1, schedule, now));
        }
        self.marked = if is_done && is_all { now } else { Timestamp::MIN };
        Ok(())
    }

    pub fn next_due(&self) -> Option<Timestamp> {
        self.upcoming.first().map(|(at, _)| *at)
    }
}

impl Service for Slots {
    fn pass(&mut self, site: Site) -> Result<Duration> {
        let version = site.store.tide()?.project;
        let catalog = site.library.catalog_at(site.store, version)?;
        let now = site.store.tide()?.now;
        match self.catalog.clone() {
            Some(known) if Arc::ptr_eq(&known, &catalog) => {}
            known => {
                match known {
                    Some(old) => self.adopt(site, &old, &catalog, now)?,
                    None => self.begin(site, &catalog, now).inspect_err(|_| self.upcoming.clear())?,
                }
                (self.catalog, self.marked) = (Some(catalog.clone()), Timestamp::MIN);
            }
        }
        if self.next_due().is_some_and(|at| at <= now) || self.marked < moved(now, -MARK_EVERY) {
            return self.fire(site, &catalog, now).map(|()| Duration::ZERO);
        }
        Ok(time_until(self.next_due(), now, Duration::from_secs(1)))
    }

    fn follows_news(&self) -> bool {
        true
    }
}
