//! Making up for past business dates, and seeing first what that would do.

use dayend_calendar::Slot;
use dayend_record::{Fault, Result};
use dayend_scheduler::PastSlot;
use dayend_store::{Admission, RunState, StepState, Transaction};
use dayend_workflow::Asking;
use jiff::Timestamp;
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::plan::period;
use super::{Leave, operation};
use crate::{App, Error};

const MOST_SLOTS: usize = 10_000;
/// So that the store's lock is never held for long.
const SLOTS_AT_ONCE: usize = 50;

/// Queue a job's runs for past business dates, oldest first. Those that are done stay done.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Backfill {
    pub job: String,
    #[schemars(with = "String")]
    pub from: Date,
    #[schemars(with = "String")]
    pub to: Date,
    /// Also those that are done.
    #[serde(default)]
    pub again: bool,
}
operation!(Backfill, Operator, Vec<Backfilled>, |it| Job(it.job.clone()));

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Backfilled {
    #[schemars(with = "String")]
    pub business_date: Date,
    pub run: Option<i64>,
    pub queued: bool,
    /// Whether it had succeeded already.
    pub done: bool,
    /// Why it was not queued.
    pub message: Option<String>,
}

impl Backfill {
    fn carry_out(self, app: &App) -> Result<Vec<Backfilled>, Error> {
        let engine = app.engine(app.home(None)?);
        let filled = |(slot, admission): (Slot, Admission)| {
            let done = matches!(admission, Admission::Over(_));
            let (run, message) = match engine.refusal(admission, false) {
                Ok(start) => (Some(start.run), start.refusal.map(|refusal| refusal.message)),
                Err(fault) => (None, Some(fault.message)),
            };
            Backfilled { business_date: slot.business_date, run, queued: message.is_none(), done, message }
        };
        Ok(self.with_each_slot(app, |store, slot, asking| slot.fill(store, asking))?.into_iter().map(filled).collect())
    }

    fn with_each_slot<T>(
        &self,
        app: &App,
        work: impl Fn(&mut Transaction, &PastSlot, &Asking) -> Result<T>,
    ) -> Result<Vec<(Slot, T)>, Error> {
        let (site, catalog, now) = (app.site()?, app.catalog_with(&self.job)?, Timestamp::now());
        let (listing, dates) = (catalog.listing(&self.job)?, period(self.from, self.to)?);
        let (job, schedule) = (&*site.job(&catalog, &self.job)?, listing.schedule.as_ref());
        let whole_day = |business_date| {
            let at = listing.day.instant(business_date, listing.day.starts);
            Slot { at, unshifted: at, business_date }
        };
        let is_planned =
            |date: &Date| !listing.policy.is_follower() || catalog.timetable.planned_start(&self.job, *date).is_some();
        let slots: Box<dyn Iterator<Item = Slot>> = match schedule {
            Some(schedule) => Box::new(dates.flat_map(|date| schedule.slots_on(date))),
            None => Box::new(dates.filter(is_planned).map(whole_day)),
        };
        let slots: Vec<Slot> = slots.take(MOST_SLOTS + 1).filter(|slot| slot.at <= now).collect();
        if slots.is_empty() || slots.len() > MOST_SLOTS {
            let count = if slots.is_empty() { "no".to_owned() } else { format!("over {MOST_SLOTS}") };
            let fault =
                Fault::definition(format!("{} had {count} runs due from {} to {}", self.job, self.from, self.to));
            return Err(fault
                .hint("a backfill takes only times that have passed; `dayend plan` shows the slots")
                .into());
        }
        let mut results = Vec::new();
        for slots in slots.chunks(SLOTS_AT_ONCE) {
            let askings: Vec<_> = slots.iter().map(|_| app.asking(true, &Leave::default(), &None, self)).collect();
            results.extend(site.store.transact(|store| {
                let one = |(&slot, asking): (&Slot, &Asking)| {
                    Ok((slot, work(store, &PastSlot { job, schedule, slot, again: self.again }, asking)?))
                };
                slots.iter().zip(&askings).map(one).collect::<Result<Vec<_>>>()
            })?);
        }
        Ok(results)
    }
}

/// Say what a backfill would do. Nothing is queued.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct ForeseeBackfill(pub Backfill);
operation!(ForeseeBackfill, Operator, BackfillForesight, |it| Job(it.0.job.clone()));

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct BackfillForesight {
    pub slots: Vec<ForeseenSlot>,
    /// The jobs that each success starts, for a date on which they have not run.
    pub followers: Vec<String>,
    /// The digest of the definition that the runs would have.
    pub definition: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ForeseenSlot {
    #[schemars(with = "String")]
    pub business_date: Date,
    #[schemars(with = "String")]
    pub planned_at: Timestamp,
    /// The one that it has now.
    pub run: Option<i64>,
    pub state: Option<RunState>,
    /// As a new run, or as a resume of that one.
    pub queued: bool,
    pub effect: String,
}

impl ForeseeBackfill {
    fn carry_out(self, app: &App) -> Result<BackfillForesight, Error> {
        let ForeseeBackfill(backfill) = self;
        let slots = backfill.with_each_slot(app, |store, slot, asking| {
            let (run, queued, effect) = match slot.precedent(store, asking)? {
                None if slot.again => (None, true, "gets a new run, even if it has had one"),
                None => (None, true, "gets a new run"),
                Some(Admission::Live(run)) if run.state.is_live() => (Some(run), false, "is under way already"),
                Some(Admission::Live(run)) => {
                    match store.steps(run.id)?.iter().any(|it| it.state == StepState::InDoubt) {
                        true => (Some(run), false, "has a step in doubt, and waits for a person"),
                        false => (Some(run), true, "is resumed"),
                    }
                }
                Some(Admission::Over(run)) => (Some(run), false, "stays done"),
                Some(_) => (None, false, "is past retention, so it may have run"),
            };
            let (Slot { business_date, at: planned_at, .. }, (run, state)) =
                (slot.slot, run.map(|it| (it.id, it.state)).unzip());
            Ok(ForeseenSlot { business_date, planned_at, run, state, queued, effect: effect.to_owned() })
        })?;
        let catalog = app.catalog_with(&backfill.job)?;
        let followers = catalog.timetable.followers_of(&backfill.job).iter().filter(|job| app.may_see(job));
        Ok(BackfillForesight {
            slots: slots.into_iter().map(|(_, slot)| slot).collect(),
            followers: followers.cloned().collect(),
            definition: catalog.digest_of(&backfill.job)?.to_owned(),
        })
    }
}
