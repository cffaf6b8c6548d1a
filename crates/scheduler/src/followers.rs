//! Starts the jobs that have nothing but an `after`, when one of the jobs that they name succeeds.

use std::time::Duration;

use dayend_calendar::Slot;
use dayend_record::Result;
use dayend_store::Run;

use crate::slots::fill;
use crate::{Service, Site, listing_then};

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
        let marked = if self.seen.is_none() { site.store.followed_through()? } else { None };
        let seen = self.seen.or(marked.map(|(revision, _)| revision)).unwrap_or(tide.revision);
        let then = marked.map(|(_, version)| site.store.entries(version)).transpose()?;
        let has_followers = catalog.timetable.has_followers();
        let runs = if has_followers && seen < tide.revision { site.store.runs_since(seen)? } else { Vec::new() };
        let mut due = Vec::new();
        for Run { id, job, business_date, .. } in runs.iter().filter(|run| catalog.stands_for_its_date(run)) {
            for follower in catalog.timetable.followers_of(job) {
                // What ended before a job came to follow it starts nothing.
                let was = then.as_ref().map(|then| listing_then(site, &catalog, then, follower)).transpose()?;
                if was
                    .is_some_and(|was| was.is_none_or(|it| !it.policy.is_follower() || !it.policy.after.contains(job)))
                {
                    continue;
                }
                let day = &catalog.listing(follower)?.day;
                let at = day.instant(*business_date, day.starts);
                let loaded = site.job(&catalog, follower)?;
                due.push((
                    loaded,
                    Slot { at, unshifted: at, business_date: *business_date },
                    format!("after run {id} of {job}"),
                ));
            }
        }
        let is_stale =
            |(revision, version): (i64, i64)| tide.revision - revision > MARK_EVERY || version != catalog.version;
        if !due.is_empty() || self.marked.is_none_or(is_stale) {
            site.store.transact(|store| {
                due.iter().try_for_each(|(job, slot, cause)| fill(store, job, None, *slot, cause.clone()))?;
                store.set_followed_through(tide.revision, catalog.version)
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
