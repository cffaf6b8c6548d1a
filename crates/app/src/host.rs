//! A server or a worker: its services, and the way in for callers from outside.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, OnceLock};

use argon2::{Argon2, PasswordHash, PasswordVerifier};
use dayend_pipeline::Progress;
use dayend_port::{Connect, Stop};
use dayend_project::Project;
use dayend_record::{Fault, Result};
use dayend_scheduler::{Arrivals, Courier, Deadlines, Followers, Publisher, Retention, Service, Site, Slots, keep};
use dayend_store::{Access, DeadlineState, LogLevel, Role, RunState, Token, TokenKind};
use dayend_workflow::{Health, Membership, Reporter};
use jiff::{SignedDuration, Timestamp};

use crate::callers::{Caller, Callers};
use crate::home::Home;
use crate::operations::{Issued, ListRoutes, RouteView, SignIn, digest_of, hash_password, issue};
use crate::routing::RouteKeeper;
use crate::{App, Error};

const SESSION: SignedDuration = SignedDuration::from_hours(12);
const FIRST_CODE: SignedDuration = SignedDuration::from_hours(24);

pub struct Host {
    pub(crate) home: Arc<Home>,
    folder: PathBuf,
    connect: Connect,
    membership: Membership,
    health: Health,
    callers: Callers,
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
            services.push(Box::new(Retention::default()));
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

    /// `None` for a token that is unknown, revoked or expired.
    pub fn identify(&self, token: &str) -> Result<Option<Caller>> {
        self.callers.identify(&self.home.store, token)
    }

    /// The same without waiting, if the token was looked up a moment ago.
    pub fn recall(&self, token: &str) -> Option<Caller> {
        self.callers.recall(token)
    }

    /// Ends the session, here and on every other server.
    pub fn sign_out(&self, caller: &Caller, token: &str) -> Result<()> {
        self.home.store.end_session(&digest_of(token), &caller.name)
    }

    /// The zone in which people read times, and when their day begins.
    pub fn business_day(&self) -> Result<dayend_calendar::BusinessDay> {
        Ok(self.home.library.current(&self.home.store)?.day.clone())
    }

    /// A way in that works once, while the store has no user and no token.
    pub fn first_code(&self) -> Result<Option<String>> {
        let about = token("first-admin", TokenKind::FirstCode, ADMIN, FIRST_CODE);
        Ok(issue(&self.home.store, about, None)?.map(|issued| issued.token))
    }

    /// `None` for anything wrong, and after the same time, so that a guess learns nothing.
    pub fn sign_in(&self, request: &SignIn) -> Result<Option<Issued>> {
        static NOBODYS: LazyLock<String> = LazyLock::new(|| hash_password("").unwrap_or_default());
        let store = &self.home.store;
        if let Some(code) = &request.code {
            let first = store.token(&digest_of(code))?.filter(|token| token.kind == TokenKind::FirstCode);
            return first
                .map_or(Ok(None), |it| issue(store, token(&it.name, TokenKind::Session, ADMIN, SESSION), Some(code)));
        }
        let name = request.name.as_deref().filter(|name| !name.contains('\0')).unwrap_or_default();
        let user = store.user(name)?.filter(|(user, _)| !user.provider);
        let password = request.password.as_deref().unwrap_or_default();
        let hash = PasswordHash::new(user.as_ref().map_or(&NOBODYS, |(_, hash)| hash));
        let is_right = hash.is_ok_and(|hash| Argon2::default().verify_password(password.as_bytes(), &hash).is_ok());
        match user {
            Some((user, _)) if is_right => self.open_session(&user.name, user.access),
            // An unknown name may be a password in the wrong box.
            Some(_) => store.audit(name, "sign-in-refused", "").map(|()| None),
            None => store.audit("(unknown)", "sign-in-refused", "").map(|()| None),
        }
    }

    pub(crate) fn open_session(&self, name: &str, access: Access) -> Result<Option<Issued>> {
        issue(&self.home.store, token(name, TokenKind::Session, access, SESSION), None)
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
            routes: self.own_app().ask(ListRoutes {}).map_err(crate::routing::as_fault)?,
        })
    }
}

const ADMIN: Access = Access::unlimited(Role::Admin);

fn token(name: &str, kind: TokenKind, access: Access, lasts: SignedDuration) -> Token {
    let created_at = Timestamp::now();
    let (name, created_by, expires_at) = (name.to_owned(), name.to_owned(), created_at.checked_add(lasts).ok());
    Token { name, kind, access, created_by, created_at, expires_at }
}
