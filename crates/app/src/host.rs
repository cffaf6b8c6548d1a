//! A server or a worker: its services, and the way in for callers from outside.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use dayend_pipeline::Progress;
use dayend_port::{Connect, Stop};
use dayend_project::Project;
use dayend_record::{Fault, Result};
use dayend_scheduler::{
    Arrivals, Courier, Deadlines, ExpiringTokens, Followers, Publisher, Retention, Service, Site, Slots, keep,
};
use dayend_store::{Access, DeadlineState, LogLevel, Role, RunState};
use dayend_workflow::{Health, Membership, Reporter};

use crate::callers::{Caller, Callers};
use crate::home::Home;
use crate::operations::{ListRoutes, RouteView};
use crate::routing::RouteKeeper;
use crate::{App, Error};

pub struct Host {
    pub(crate) home: Arc<Home>,
    folder: PathBuf,
    connect: Connect,
    membership: Membership,
    health: Health,
    pub(crate) callers: Callers,
    stop: Stop,
}

/// For a monitoring system.
#[derive(Clone, Debug)]
pub struct Measures {
    pub runs_live: BTreeMap<RunState, u64>,
    /// By this node.
    pub runs_ended: BTreeMap<RunState, u64>,
    pub steps_ready: usize,
    pub steps_running: usize,
    pub workers: usize,
    pub deadlines_at_risk: usize,
    pub alerts_undelivered: u64,
    pub project_version: i64,
    pub routes: Vec<RouteView>,
}

/// A run's lines are in the store, where `dayend log` finds them from any node.
struct Unwatched;

impl Reporter for Unwatched {
    fn line(&self, _: &str, _: LogLevel, _: &str) {}

    fn progressed(&self, _: &str, _: Progress) {}

    fn ended(&self, _: &str) {}
}

impl App<'_> {
    /// Opens the store. A server in a project's folder also makes that the current version, and then follows it.
    pub fn host(&self, membership: Membership) -> Result<(Host, Option<Publisher>), Error> {
        let site = self.site()?;
        let project = Project::find(&self.folder).filter(|_| membership.serves);
        let mut publisher = project.map(|project| Publisher::new(project, &format!("server {}", membership.name)));
        publisher.as_mut().map_or(Ok(Ok(())), |publisher| publisher.start(site))?.map_err(Error::Mistakes)?;
        if site.library.current(site.store)?.version == 0 {
            tracing::warn!("there is no project here or in the store; run `dayend project publish` in one");
        }
        let home = self.home.get().cloned().ok_or_else(|| Fault::failed("the store is not open"))?;
        let (folder, connect, stop) = (self.folder.clone(), self.connect.clone(), self.stop.clone());
        let host =
            Host { home, folder, connect, membership, health: Health::default(), callers: Callers::default(), stop };
        if host.serves() {
            // Before the first caller publishes.
            RouteKeeper::new(&host, self.broker()?).pass(site)?;
        }
        Ok((host, publisher))
    }
}

impl Host {
    /// Until the stop, and then until the steps in hand are over or handed on.
    pub fn work(&self, publisher: Option<Publisher>) -> Result<()> {
        let (app, over) = (self.own_app(), Stop::default());
        let site = Site { store: &self.home.store, library: &self.home.library, stop: &over };
        let broker = self.membership.serves.then(|| app.broker()).transpose()?;
        let mut services: Vec<Box<dyn Service + Send + '_>> = Vec::new();
        if self.membership.serves {
            services.extend([Box::new(Slots::default()) as _, Box::new(Followers::default()) as _]);
            services.extend([Box::new(Arrivals::new(false)) as _, Box::new(Arrivals::new(true)) as _]);
            services.extend([Box::new(Deadlines::default()) as _, Box::new(Courier) as _]);
            services.extend([Box::new(Retention::default()) as _, Box::new(ExpiringTokens) as _]);
            services.extend(publisher.map(|publisher| Box::new(publisher) as _));
        }
        if let Some(mut keeper) = broker.map(|broker| RouteKeeper::new(self, broker)) {
            keeper.pass(site)?;
            services.push(Box::new(keeper));
        }
        std::thread::scope(|threads| {
            // Routes are handed on at once, while steps drain.
            broker.into_iter().for_each(|broker| drop(threads.spawn(move || broker.serve(self, &self.stop))));
            let keepers: Vec<_> =
                services.iter_mut().map(|service| threads.spawn(move || keep(&mut **service, site))).collect();
            let worked = app.engine(&self.home).work(&self.membership, &self.health, &self.stop);
            self.stop.request();
            over.request();
            keepers.iter().for_each(|keeper| keeper.thread().unpark());
            worked
        })
    }

    pub(crate) fn own_app(&self) -> App<'static> {
        self.app_for(Caller { name: self.membership.name.clone(), access: ADMIN })
    }

    pub fn serves(&self) -> bool {
        self.membership.serves
    }

    pub fn is_ready(&self) -> bool {
        self.health.is_ready() && !self.stop.is_requested()
    }

    pub fn app_for(&self, caller: Caller) -> App<'static> {
        App {
            folder: self.folder.clone(),
            store: None,
            actor: caller.name,
            access: caller.access,
            is_remote: true,
            connect: self.connect.clone(),
            reporter: &Unwatched,
            stop: Stop::default(),
            home: OnceLock::from(self.home.clone()),
        }
    }

    /// The zone in which people read times, and when their day begins.
    pub fn business_day(&self) -> Result<dayend_calendar::BusinessDay> {
        Ok(self.home.library.current(&self.home.store)?.day.clone())
    }

    pub fn measures(&self) -> Result<Measures> {
        let (store, live) = (&self.home.store, [RunState::Queued, RunState::Running]);
        let (work, deadlines) = (store.served_work()?, store.open_deadlines()?);
        Ok(Measures {
            runs_live: live.into_iter().map(|state| Ok((state, store.count_runs(state)?))).collect::<Result<_>>()?,
            runs_ended: self.health.runs_ended(),
            steps_ready: work.iter().filter(|work| !work.is_running).count(),
            steps_running: work.iter().filter(|work| work.is_running).count(),
            workers: store.nodes()?.iter().filter(|node| !node.is_lost(store.is_shared())).count(),
            deadlines_at_risk: deadlines.iter().filter(|deadline| deadline.state == DeadlineState::AtRisk).count(),
            alerts_undelivered: store.undelivered_alerts()?,
            project_version: store.tide()?.project,
            routes: self.own_app().ask(ListRoutes {}).map_err(crate::error::as_fault)?,
        })
    }
}

pub(crate) const ADMIN: Access = Access::unlimited(Role::Admin);
