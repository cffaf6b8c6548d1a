//! Starts a job for each file that arrives: once it is complete, and once for each content.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use dayend_port::url::without_passwords;
use dayend_project::Trigger;
use dayend_record::{Fault, Result};
use dayend_transfer::{Completion, Watched, Watcher};
use dayend_workflow::{Catalog, stamp_of};
use percent_encoding::percent_decode_str;

use crate::delivery::{Delivery, alert};
use crate::{Service, Site, with_environment};

/// Under the project's folder: where files are copied to, unless the trigger says `into`.
pub(crate) const ARRIVALS_FOLDER: &str = ".dayend/arrivals";
/// The defaults for `every` and `quiet`: of a local folder, and of a server, where uploads stall for longer.
const LOCAL: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(5));
const REMOTE: (Duration, Duration) = (Duration::from_secs(30), Duration::from_secs(60));
/// Looking at local folders may take this part of the time.
const REST_FACTOR: u32 = 200;
/// A partner's server is often away for a moment.
const FAILURES_BEFORE_ALERT: u32 = 3;

/// Local folders and servers have one each, so that a server that hangs holds up no local file.
pub struct Arrivals {
    of_servers: bool,
    catalog: Option<Arc<Catalog>>,
    watches: BTreeMap<String, Watch>,
}

struct Watch {
    trigger: Trigger,
    watcher: Result<Watcher>,
    due: Instant,
    /// The stamp of each file that has been dealt with, by its place.
    seen: Option<HashMap<String, String>>,
    failures: u32,
}

fn watcher_for(trigger: &Trigger, catalog: &Catalog) -> Result<Watcher> {
    let pattern = with_environment(trigger.file.as_deref().unwrap_or_default())?;
    let connections = &catalog.project.settings.connections;
    let connection = |name: &str| connections.get(name).map(|url| with_environment(url)).transpose();
    let make = |completion| {
        Watcher::new(Watched { pattern: pattern.clone(), completion }, &catalog.project.folder, &connection)
    };
    let usual = if make(Completion::Renamed)?.is_remote() { REMOTE.1 } else { LOCAL.1 };
    make(match &trigger.marker {
        Some(marker) => Completion::Marker(marker.clone()),
        None if trigger.renamed => Completion::Renamed,
        None => Completion::Quiet(trigger.quiet.map_or(usual, |quiet| quiet.0)),
    })
}

/// For a trigger that is not on a server.
fn local_folder(trigger: &Trigger, catalog: &Catalog) -> Result<PathBuf> {
    let pattern = with_environment(trigger.file.as_deref().unwrap_or_default())?;
    let connections = &catalog.project.settings.connections;
    let (base, rest) = match pattern.split_once(':').and_then(|(name, rest)| Some((connections.get(name)?, rest))) {
        Some((url, rest)) => (with_environment(url)?, rest.trim_start_matches('/')),
        None if pattern.starts_with("file://") => (pattern.clone(), ""),
        None => (String::new(), pattern.as_str()),
    };
    let base = percent_decode_str(base.trim_start_matches("file://")).decode_utf8_lossy();
    let mut path = catalog.project.folder.join(&*base).join(rest);
    path.pop();
    Ok(path)
}

pub(crate) fn arrivals_folder(trigger: &Trigger, catalog: &Catalog) -> Result<PathBuf> {
    Ok(catalog.project.folder.join(with_environment(trigger.into.as_deref().unwrap_or(ARRIVALS_FOLDER))?))
}

impl Watch {
    fn look(&mut self, site: Site, catalog: &Catalog, job: &str) -> Result<()> {
        let watcher = self.watcher.as_mut().map_err(|fault| fault.clone())?;
        let seen = match &mut self.seen {
            Some(seen) => seen,
            none => none.insert(site.store.sightings(job)?.into_iter().collect()),
        };
        let arrivals = watcher.poll(site.stop)?;
        // To a watcher it is empty, but it is more likely misspelt or not mounted.
        if arrivals.is_empty() && !watcher.is_remote() {
            let folder = local_folder(&self.trigger, catalog)?;
            if !folder.is_dir() {
                let fault = Fault::failed(format!("there is no folder {}", folder.display()));
                return Err(fault.hint("make it or mount it, or mend `trigger.file`"));
            }
        }
        let mut trouble = watcher.refused().first().cloned();
        for arrival in &arrivals {
            if seen.get(&arrival.place) == Some(&arrival.stamp) {
                continue;
            }
            // Before the copy, which is refused if the file has changed since the poll.
            let stamp = if watcher.is_remote() { None } else { stamp_of(arrival.place.as_ref()) };
            let taken = watcher.take(arrival, &arrivals_folder(&self.trigger, catalog)?, site.stop);
            // One file that cannot be read holds up no other.
            let Ok(Some((hash, path))) = taken.inspect_err(|fault| trouble = Some(fault.clone())) else { continue };
            // A file with nothing in it is a signal, and each one counts.
            let content = if arrival.size == 0 { format!("{} {}", arrival.place, arrival.stamp) } else { hash };
            let lay_there = seen.get(&arrival.place).is_some_and(|last| watcher.is_same_file(arrival, last));
            let loaded = site.job(catalog, job)?;
            let delivery = Delivery { job: &loaded, place: &arrival.place, stamp, lay_there, content, copy: &path };
            let other_run = site.store.transact(|store| {
                if store.set_sighting(job, &arrival.place, Some(&arrival.stamp))? {
                    delivery.receive(store)?;
                }
                delivery.other_run(store)
            })?;
            if let Some(run) = other_run {
                delivery.give_up_copy(run.as_ref());
            }
            seen.insert(arrival.place.clone(), arrival.stamp.clone());
        }
        if seen.len() > 2 * arrivals.len() + 1000 {
            let here: HashSet<&String> = arrivals.iter().map(|arrival| &arrival.place).collect();
            let gone: Vec<String> = seen.extract_if(|place, _| !here.contains(place)).map(|(place, _)| place).collect();
            site.store
                .transact(|store| gone.iter().try_for_each(|place| store.set_sighting(job, place, None).map(drop)))?;
        }
        trouble.map_or(Ok(()), Err)
    }
}

impl Arrivals {
    pub fn new(of_servers: bool) -> Arrivals {
        Arrivals { of_servers, catalog: None, watches: BTreeMap::new() }
    }

    fn adopt(&mut self, catalog: &Arc<Catalog>) {
        let same_connections =
            |old: &Arc<Catalog>| old.project.settings.connections == catalog.project.settings.connections;
        let mut before = std::mem::take(&mut self.watches);
        before.retain(|_, _| self.catalog.as_ref().is_some_and(same_connections));
        for (job, listing) in &catalog.timetable.jobs {
            let Some(trigger) = listing.policy.trigger.as_deref().filter(|it| it.file.is_some()) else { continue };
            let watch = before.remove(job).filter(|watch| watch.trigger == *trigger).unwrap_or_else(|| {
                let watcher = watcher_for(trigger, catalog);
                Watch { trigger: trigger.clone(), watcher, due: Instant::now(), seen: None, failures: 0 }
            });
            if watch.watcher.as_ref().is_ok_and(Watcher::is_remote) == self.of_servers {
                self.watches.insert(job.clone(), watch);
            }
        }
        self.catalog = Some(catalog.clone());
    }
}

impl Service for Arrivals {
    fn pass(&mut self, site: Site) -> Result<Duration> {
        let catalog = site.library.current(site.store)?;
        if self.catalog.as_ref().is_none_or(|known| !Arc::ptr_eq(known, &catalog)) {
            self.adopt(&catalog);
        }
        let (began, usual) = (Instant::now(), if self.of_servers { REMOTE.0 } else { LOCAL.0 });
        let mut is_idle = true;
        for (job, watch) in self.watches.iter_mut().filter(|(_, watch)| watch.due <= began) {
            let known = watch.seen.as_ref().map(HashMap::len);
            let looked = watch.look(site, &catalog, job);
            site.stop.check()?;
            is_idle &= known == watch.seen.as_ref().map(HashMap::len);
            watch.due =
                Instant::now() + watch.trigger.every.map_or(usual, |every| every.0).max(Duration::from_millis(50));
            watch.failures = if looked.is_ok() { 0 } else { watch.failures.saturating_add(1) };
            if let Some(fault) = looked.err().filter(|_| watch.failures == FAILURES_BEFORE_ALERT) {
                let (summary, detail) =
                    (format!("cannot look for the files of {job}"), without_passwords(&fault.to_string()));
                site.store.transact(|store| {
                    store.raise(&alert("missing_file", job, None, summary.clone(), detail.clone()))
                })?;
            }
        }
        let next = self.watches.values().map(|watch| watch.due.saturating_duration_since(Instant::now())).min();
        // Only many folders are worth resting for; one slow look is more likely a large file or a busy machine.
        let is_many = is_idle && !self.of_servers && self.watches.len() > 100;
        let least = if is_many { (began.elapsed() * REST_FACTOR).min(Duration::from_secs(15)) } else { Duration::ZERO };
        Ok(next.unwrap_or(LOCAL.0).min(LOCAL.0).max(least))
    }
}
