//! What joins the broker to the rest: the project's routes, and the jobs that messages start.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use dayend_broker::{Broker, Definitions, Host};
use dayend_project::{Project, Route, SETTINGS_FILE, job_name};
use dayend_record::{Fault, Result, names};
use dayend_scheduler::{Service, Site};
use dayend_workflow::{Catalog, parse_snapshot};

use crate::error::flawless;
use crate::{App, Error};

/// A job's topic trigger is a route of this name and the job's.
const TRIGGER: &str = "trigger:";
/// A file can change in no more than a password, which makes no new version.
const LOOK_AT_FILES: Duration = Duration::from_secs(5);

/// From its file, unless that or the project's settings have a mistake.
pub(crate) fn open_route(project: &Project, path: &Path) -> Result<Route, Error> {
    let (surroundings, in_settings) = project.surroundings();
    let (route, in_route) = Route::open(&surroundings, path);
    let route = flawless((route, [in_settings, in_route].concat()))?;
    let mistakes = dayend_broker::check(&route);
    flawless((Some(route), mistakes))
}

/// Each route's name, with the entry that defines it.
fn route_entries(catalog: &Catalog) -> impl Iterator<Item = (String, &String, &String)> {
    catalog.entries.iter().filter_map(|(place, digest)| {
        let name = job_name(Path::new(place));
        let has_trigger = || catalog.timetable.jobs.get(name).is_some_and(|job| job.policy.topic_trigger().is_some());
        match place.split_once('/')?.0 {
            "routes" => Some((name.to_owned(), place, digest)),
            "jobs" if has_trigger() => Some((format!("{TRIGGER}{name}"), place, digest)),
            _ => None,
        }
    })
}

fn load(site: Site, catalog: &Catalog, name: &str, digest: &str) -> Result<Route, Error> {
    let job = name
        .strip_prefix(TRIGGER)
        .and_then(|job| Some((job, catalog.timetable.jobs.get(job)?.policy.topic_trigger()?)));
    let Some((job, (topic, when))) = job else {
        return flawless(Route::from_snapshot(&catalog.project, &parse_snapshot(&site.store.snapshot(digest)?)?));
    };
    let from =
        dayend_project::Source { topic: Some(topic.clone()), when: when.map(str::to_owned), ..Default::default() };
    flawless((Route::to_job(&catalog.project, name, from, job), Vec::new()))
}

impl App<'_> {
    pub(crate) fn broker(&self) -> Result<&Broker> {
        let home = self.home(None)?;
        match home.broker.get() {
            Some(broker) => Ok(broker),
            None => Broker::open(home.store.url(), self.connect.clone()).map(|it| home.broker.get_or_init(|| it)),
        }
    }

    /// As the servers have it.
    pub(crate) fn route_in_force(&self, name: &str) -> Result<Option<Route>, Error> {
        let site = self.site()?;
        let catalog = site.library.current(site.store)?;
        let found = route_entries(&catalog).find(|(known, ..)| known == name);
        found.map(|(_, _, digest)| load(site, &catalog, name, digest)).transpose()
    }

    /// As the caller's folder has it, or else as the servers do.
    pub(crate) fn route_at_hand(&self, name: &str) -> Result<Route, Error> {
        let project = Project::find(&self.folder).filter(|_| !self.is_remote);
        let paths = project.as_ref().map(Project::route_paths).unwrap_or_default();
        if let Some((project, path)) = project.zip(paths.iter().find(|path| job_name(path) == name)) {
            return open_route(&project, path);
        }
        self.route_in_force(name)?.ok_or_else(|| {
            let hint = names::suggest(name, "routes", paths.iter().map(|path| job_name(path)));
            Error::Unknown(Fault::definition(format!("there is no route `{name}`")).hint(hint))
        })
    }

    /// The other routes of the folder, or the servers, from which [`route_at_hand`](Self::route_at_hand) takes this one.
    fn routes_beside(&self, name: &str) -> Result<Vec<Route>, Error> {
        let project = Project::find(&self.folder).filter(|_| !self.is_remote);
        let paths = project.as_ref().map(Project::route_paths).unwrap_or_default();
        let mut names: Vec<String> = paths.iter().map(|path| job_name(path).to_owned()).collect();
        if !names.iter().any(|known| known == name) {
            let site = self.site()?;
            names = route_entries(&*site.library.current(site.store)?).map(|(name, ..)| name).collect();
        }
        Ok(names.iter().filter(|other| *other != name).filter_map(|other| self.route_at_hand(other).ok()).collect())
    }

    /// Gives the script, or what is wrong with the triggers, or nothing.
    pub fn capture(&self, route: &str, act: dayend_broker::CaptureAct) -> Result<Vec<String>, Error> {
        let said =
            dayend_broker::capture(&self.route_at_hand(route)?, &self.routes_beside(route)?, act, &self.connect)?;
        match act {
            dayend_broker::CaptureAct::Install => self.store()?.audit(&self.actor, "install-capture", route)?,
            dayend_broker::CaptureAct::Remove { .. } => self.store()?.audit(&self.actor, "remove-capture", route)?,
            _ => {}
        }
        Ok(said)
    }
}

/// The digests of a route and of the settings, and when their files here were changed.
type Source = ([Option<String>; 2], [Option<SystemTime>; 2]);

/// Keeps the broker's routes those of the project's current version. One that has not changed is not disturbed.
pub(crate) struct RouteKeeper<'k> {
    host: &'k dyn Host,
    broker: &'k Broker,
    looked: Option<(Arc<Catalog>, Instant)>,
    sources: Option<BTreeMap<String, Source>>,
}

impl<'k> RouteKeeper<'k> {
    pub fn new(host: &'k dyn Host, broker: &'k Broker) -> RouteKeeper<'k> {
        RouteKeeper { host, broker, looked: None, sources: None }
    }
}

impl Service for RouteKeeper<'_> {
    fn pass(&mut self, site: Site) -> Result<Duration> {
        let catalog = site.library.current(site.store)?;
        let is_same = self.looked.as_ref().is_some_and(|(known, _)| Arc::ptr_eq(known, &catalog));
        if is_same && self.looked.as_ref().is_some_and(|(_, at)| at.elapsed() < LOOK_AT_FILES) {
            return Ok(LOOK_AT_FILES);
        }
        let changed = |place: &str| catalog.project.folder.join(place).metadata().and_then(|it| it.modified()).ok();
        let (settings, settings_changed) = (catalog.entries.get(SETTINGS_FILE), changed(SETTINGS_FILE));
        let source = |(name, place, digest): (String, &String, &String)| {
            (name, ([Some(digest.clone()), settings.cloned()], [changed(place), settings_changed]))
        };
        let sources: BTreeMap<String, Source> = route_entries(&catalog).map(source).collect();
        if !is_same || self.sources.as_ref() != Some(&sources) {
            let before = self.broker.in_force().unwrap_or_default();
            let mut definitions =
                Definitions { topics: catalog.project.settings.topics.clone(), ..Definitions::default() };
            for (name, _, digest) in route_entries(&catalog) {
                let is_unchanged = self.sources.as_ref().is_some_and(|known| known.get(&name) == sources.get(&name));
                let kept = before.routes.get(&name).filter(|_| is_unchanged).cloned();
                match kept.map_or_else(|| load(site, &catalog, &name, digest).map(Arc::new), Ok) {
                    Ok(route) => drop(definitions.routes.insert(name, route)),
                    Err(Error::Fault(fault)) => return Err(fault),
                    Err(error) => tracing::error!(route = name, "it is left out: {error}"),
                }
            }
            self.broker.define(definitions, self.host)?;
        }
        (self.looked, self.sources) = (Some((catalog, Instant::now())), Some(sources));
        Ok(LOOK_AT_FILES)
    }

    fn follows_news(&self) -> bool {
        true
    }
}
