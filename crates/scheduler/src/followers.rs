//! Starts the jobs that have nothing but an `after`, when one of the jobs that they name succeeds.

use std::time::Duration;

use dayend_calendar::Slot;
use dayend_record::Result;
use dayend_store::{Run, Transaction};
use dayend_workflow::{Catalog, Loaded, is_trial};

use crate::slots::fill;
use crate::{Service, Site, listing_then};

/// The store's revision up to which runs have been followed, and under which version of the project, so that a run that
/// ends while no server runs still counts.
const FOLLOWED: &str = "followed_through";
/// In revisions. Following a run twice does no harm, so the mark may lag.
const MARK_EVERY: i64 = 1000;

#[derive(Default)]
pub struct Followers {
    seen: Option<i64>,
    marked: Option<(i64, i64)>,
}

impl Service for Followers {
    fn pass(&mut self, site: Site) -> Result<Duration> {
        let tide = site.store.tide()?;
        let catalog = site.library.catalog_at(site.store, tide.project)?;
        let marked = if self.seen.is_none() { site.store.mark(FOLLOWED)? } else { None };
        let marked = marked.and_then(|mark| mark.split_once(' ').and_then(|(a, b)| a.parse().ok().zip(b.parse().ok())));
        let seen = self.seen.or(marked.map(|(revision, _)| revision)).unwrap_or(tide.revision);
        let then = marked.map(|(_, version)| site.store.entries(version)).transpose()?;
        let has_followers = catalog.timetable.has_followers();
        let runs = if has_followers && seen < tide.revision { site.store.runs_since(seen)? } else { Vec::new() };
        let mut due = Vec::new();
        for run in runs.iter().filter(|run| catalog.stands_for_its_date(run)) {
            let job = &run.job;
            for follower in catalog.timetable.followers_of(job) {
                // What ended before a job came to follow it starts nothing.
                let was = then.as_ref().map(|then| listing_then(site, &catalog, then, follower)).transpose()?;
                if was
                    .is_some_and(|was| was.is_none_or(|it| !it.policy.is_follower() || !it.policy.after.contains(job)))
                {
                    continue;
                }
                due.push((site.job(&catalog, follower)?, run));
            }
        }
        let is_stale =
            |(revision, version): (i64, i64)| tide.revision - revision > MARK_EVERY || version != catalog.version;
        if !due.is_empty() || self.marked.is_none_or(is_stale) {
            let mark = format!("{} {}", tide.revision, catalog.version);
            site.store.transact(|store| {
                let ended_meanwhile = if due.is_empty() { Vec::new() } else { store.runs_since(tide.revision)? };
                for (follower, run) in &due {
                    for earlier in still_to_follow(store, &catalog, follower, run, &ended_meanwhile)? {
                        follow(store, &catalog, follower, &earlier)?;
                    }
                    follow(store, &catalog, follower, run)?;
                }
                store.set_mark(FOLLOWED, &mark)
            })?;
            self.marked = Some((tide.revision, catalog.version));
        }
        self.seen = Some(tide.revision);
        Ok(Duration::from_millis(if has_followers { 250 } else { 1000 }))
    }

    fn follows_news(&self) -> bool {
        true
    }
}

fn follow(store: &mut Transaction, catalog: &Catalog, follower: &Loaded, run: &Run) -> Result<()> {
    let (day, business_date) = (&catalog.listing(&follower.definition.name)?.day, run.business_date);
    let at = day.instant(business_date, day.starts);
    let cause = format!("after run {} of {}", run.id, run.job);
    fill(store, follower, None, Slot { at, unshifted: at, business_date }, cause)
}

/// The runs for earlier dates that a `sequential` job has yet to follow. Only a run of its own for each of those dates
/// holds the later one back.
fn still_to_follow(
    store: &mut Transaction,
    catalog: &Catalog,
    follower: &Loaded,
    run: &Run,
    ended_meanwhile: &[Run],
) -> Result<Vec<Run>> {
    let policy = &follower.definition.job.policy;
    let mut earlier = Vec::new();
    for job in policy.after.iter().filter(|_| policy.sequential) {
        earlier.extend(store.unfinished_before(job, run.business_date)?);
        let is_earlier = |it: &&Run| it.job == *job && it.business_date < run.business_date;
        earlier.extend(ended_meanwhile.iter().filter(is_earlier).filter(|it| catalog.stands_for_its_date(it)).cloned());
    }
    earlier.retain(|it| !is_trial(it, &catalog.timetable));
    Ok(earlier)
}
