//! What a server does besides executing steps: it follows the project's folder, makes runs when their time, their file
//! or their predecessor comes, watches deadlines, sends alerts and removes old history.
//!
//! Each service is one pass, which a test can call with a clock of its own, and [`keep`] is the loop round it. Every
//! server of a cluster runs them all: the store's keys let each thing happen once.

mod alerts;
mod arrivals;
mod backfill;
mod deadlines;
mod delivery;
mod folder;
mod followers;
mod forecast;
mod plan;
mod publish;
mod retention;
mod slots;
mod tokens;

use std::sync::Arc;
use std::time::{Duration, Instant};

use dayend_port::Stop;
use dayend_project::Listing;
use dayend_record::Result;
use dayend_rules::{Template, Variables};
use dayend_store::{Entries, Store};
use dayend_workflow::{Catalog, Library, Loaded};
use jiff::Timestamp;

pub use self::alerts::{Courier, send_test};
pub use self::arrivals::Arrivals;
pub use self::backfill::PastSlot;
pub use self::deadlines::Deadlines;
pub use self::folder::{Folder, Survey, calendar_warnings};
pub use self::followers::Followers;
pub use self::forecast::{Forecast, Leg, Obstacle, Outlook};
pub use self::plan::{Planned, plan};
pub use self::publish::Publisher;
pub use self::retention::Retention;
pub use self::slots::Slots;
pub use self::tokens::ExpiringTokens;

/// What every service works with.
#[derive(Clone, Copy)]
pub struct Site<'s> {
    pub store: &'s Store,
    pub library: &'s Library,
    pub stop: &'s Stop,
}

impl Site<'_> {
    pub fn job(&self, catalog: &Catalog, name: &str) -> Result<Arc<Loaded>> {
        self.library.job_named(self.store, catalog, name)
    }
}

pub trait Service {
    /// Does what is due, and says how long it is until more may be.
    fn pass(&mut self, site: Site) -> Result<Duration>;

    /// Whether a change in the store can give it something to do.
    fn follows_news(&self) -> bool {
        false
    }
}

/// Until the stop, after which its thread is to be unparked.
pub fn keep(service: &mut dyn Service, site: Site) {
    /// A busy store has news all the time, and one pass can take in much of it.
    const BREATH: Duration = Duration::from_millis(25);
    if service.follows_news() {
        site.store.wake_on_news();
    }
    while !site.stop.is_requested() {
        let rest = service.pass(site).unwrap_or_else(|fault| {
            if !site.stop.is_requested() {
                tracing::error!("{fault}");
            }
            Duration::from_secs(2)
        });
        let began = Instant::now();
        std::thread::park_timeout(rest);
        std::thread::sleep(rest.min(BREATH).saturating_sub(began.elapsed()));
    }
}

/// The text with each `${env.NAME}` filled in.
pub fn with_environment(text: &str) -> Result<String> {
    Template::compile(text, &Variables::default())?.render()
}

/// A job as an earlier version had it, whose entries are `then`.
fn listing_then(site: Site, catalog: &Catalog, then: &Entries, job: &str) -> Result<Option<Arc<Listing>>> {
    let now = catalog.timetable.jobs.get(job).cloned();
    let Some(digest) = ["yaml", "yml"].iter().find_map(|it| then.get(&format!("jobs/{job}.{it}"))) else {
        return Ok(None);
    };
    if catalog.digest_of(job) == Ok(digest) {
        return Ok(now);
    }
    let body = site.store.snapshot(digest)?;
    let read = site.library.job(catalog, digest, |_| Ok(body)).ok();
    // One that today's settings and calendars make no sense of is taken to have been as it is.
    Ok(read.and_then(|old| Listing::of(&old.definition, &catalog.timetable.calendars).ok()).map(Arc::new).or(now))
}

/// How long it is until then, or `most` if that is less.
fn time_until(then: Option<Timestamp>, now: Timestamp, most: Duration) -> Duration {
    then.map_or(most, |then| Duration::try_from(then.duration_since(now)).unwrap_or_default().min(most))
}

fn moved(time: Timestamp, by: jiff::SignedDuration) -> Timestamp {
    time.saturating_add(by).unwrap_or(time)
}
