//! Decides which routes this process works for, and keeps their leases.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::thread::{Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use dayend_port::{LEASE, Stop};
use dayend_project::Route;
use dayend_record::{Result, locked};
use dayend_store::messages::{Lease, Subscriber, Subscription};

use crate::bind::Setting;
use crate::secrets::secrets_of;
use crate::shift::{Part, Shift, Tenure};
use crate::{Broker, Definitions, Host};

/// What other processes do to the store is seen within the first when they are busy, and the second when not.
const LOOK_EVERY: [Duration; 2] = [Duration::from_millis(10), Duration::from_millis(250)];
const REVIEW_EVERY: Duration = Duration::from_secs(1);
const RENEW_EVERY: Duration = Duration::from_secs(LEASE.as_secs() / 5);
const ALERT_EVERY: Duration = Duration::from_secs(2);
/// A restart of a destination is over sooner, and wakes nobody.
const STALLED_AFTER: Duration = Duration::from_secs(60);
const SWEEP_EVERY: Duration = Duration::from_secs(60);

struct Running<'s> {
    tenure: Arc<Tenure>,
    threads: Vec<ScopedJoinHandle<'s, ()>>,
    /// As the store has it.
    trouble: Option<String>,
    /// When it stalled, until that has been alerted.
    stalled: Option<Instant>,
}

struct Supervisor<'s, 'e> {
    broker: &'e Broker,
    host: &'e dyn Host,
    scope: &'s Scope<'s, 'e>,
    running: HashMap<String, Running<'s>>,
    pulse: (i64, i64),
    offered: HashMap<String, i64>,
    reviewed: Option<Instant>,
    renewed: Instant,
    alerted: Instant,
}

impl Broker {
    /// Puts these routes in force. From when it returns, they are offered what is published.
    pub fn define(&self, definitions: Definitions, host: &dyn Host) -> Result<()> {
        let subscriber = |route: &Arc<Route>| Subscriber {
            name: route.name.clone(),
            pattern: route.from.topic.clone().filter(|_| !route.from.is_outside()),
            condition: None,
            backlog_limit: route.backlog.limit.map(i64::from),
            backlog_alert: route.backlog.alert.map(i64::from),
        };
        for name in self.store.define_routes(&definitions.routes.values().map(subscriber).collect::<Vec<_>>())? {
            host.log(&name, "it is not started, since a consumer's subscription has its name");
        }
        *locked(&self.definitions) = Some(Arc::new(definitions));
        self.signals.supervisor.wake();
        Ok(())
    }

    pub fn in_force(&self) -> Option<Arc<Definitions>> {
        locked(&self.definitions).clone()
    }

    /// Delivers for every route that no other process has, until it is stopped.
    pub fn serve(&self, host: &dyn Host, stop: &Stop) {
        std::thread::scope(|scope| {
            let (running, offered, renewed) = (HashMap::new(), HashMap::new(), Instant::now());
            let mut supervisor = Supervisor {
                broker: self,
                host,
                scope,
                running,
                pulse: (0, 0),
                offered,
                reviewed: None,
                renewed,
                alerted: renewed,
            };
            let (mut wait, mut seen, mut sweeper) = (LOOK_EVERY[0], u64::MAX, None::<ScopedJoinHandle<()>>);
            let mut swept = None::<Instant>;
            while !stop.is_requested() {
                let was_woken = std::mem::replace(&mut seen, self.signals.supervisor.count()) != seen;
                let has_moved = supervisor.pass(was_woken).inspect_err(|fault| {
                    host.log("", &fault.message);
                    let _ = stop.sleep(REVIEW_EVERY);
                });
                wait = if has_moved == Ok(true) { LOOK_EVERY[0] } else { (wait * 2).min(LOOK_EVERY[1]) };
                if let Some(definitions) = self.in_force()
                    && swept.is_none_or(|at| {
                        at.elapsed() >= definitions.topics.shortest_retention().clamp(REVIEW_EVERY, SWEEP_EVERY)
                    })
                    && sweeper.as_ref().is_none_or(ScopedJoinHandle::is_finished)
                {
                    swept = Some(Instant::now());
                    sweeper = Some(scope.spawn(move || self.sweep(&definitions, host, stop)));
                }
                std::thread::sleep(LOOK_EVERY[0]);
                self.signals.supervisor.wait(seen, wait - LOOK_EVERY[0]);
            }
            supervisor.running.values().for_each(|running| running.tenure.stop.request());
            self.signals.wake_all();
            for (_, running) in std::mem::take(&mut supervisor.running) {
                supervisor.finish(running);
            }
        });
    }

    /// It rests as long as it works, and afterwards for a hundred times what it spent on messages that must stay.
    fn sweep(&self, definitions: &Definitions, host: &dyn Host, stop: &Stop) {
        let (topics, mut after, mut in_vain) = (&definitions.topics, Some(0), Duration::ZERO);
        while let Some(id) = after.take() {
            let began = Instant::now();
            match self.store.sweep_messages(id, topics.shortest_retention(), &|topic| topics.retention_of(topic)) {
                Ok(swept) => {
                    in_vain += if swept.removed == 0 { began.elapsed() } else { Duration::ZERO };
                    after = swept.next.filter(|_| stop.sleep(began.elapsed()).is_ok());
                }
                Err(fault) => host.log("", &format!("old messages were not removed: {}", fault.message)),
            }
        }
        let _ = stop.sleep(in_vain * 100);
    }
}

impl<'s> Supervisor<'s, '_> {
    /// Says whether anything had happened in the store.
    fn pass(&mut self, was_woken: bool) -> Result<bool> {
        let broker = self.broker;
        if self.renewed.elapsed() >= RENEW_EVERY {
            self.renew()?;
        }
        let pulse = broker.store.message_pulse()?;
        let is_due =
            was_woken || pulse.1 != self.pulse.1 || self.reviewed.is_none_or(|at| at.elapsed() >= REVIEW_EVERY);
        let has_moved = pulse != self.pulse;
        if !has_moved && !is_due {
            return Ok(false);
        }
        let subscriptions = broker.store.subscriptions()?;
        for found in &subscriptions {
            let name = &found.wants.name;
            if self.offered.insert(name.clone(), found.offered) != Some(found.offered) || pulse.1 != self.pulse.1 {
                broker.signals.wake(std::slice::from_ref(name));
            }
        }
        self.pulse = pulse;
        if is_due {
            self.reviewed = Some(Instant::now());
            self.review(&subscriptions)?;
        }
        if self.alerted.elapsed() >= ALERT_EVERY {
            self.alerted = Instant::now();
            let mut with_news = subscriptions.iter().filter(|found| found.has_news());
            with_news.try_for_each(|found| broker.store.raise_message_alerts(&found.wants.name))?;
        }
        Ok(has_moved)
    }

    fn renew(&mut self) -> Result<()> {
        let began = Instant::now();
        let tenures: Vec<&Arc<Tenure>> = self.running.values().map(|running| &running.tenure).collect();
        let leases: Vec<Lease> = tenures.iter().map(|tenure| tenure.lease.clone()).collect();
        let held = if leases.is_empty() { Vec::new() } else { self.broker.routes_store().renew_routes(&leases)? };
        for (tenure, is_held) in tenures.into_iter().zip(held) {
            match is_held {
                true => *locked(&tenure.renewed) = began,
                false => tenure.stop.request(),
            }
        }
        self.renewed = began;
        Ok(())
    }

    fn review(&mut self, subscriptions: &[Subscription]) -> Result<()> {
        let (broker, definitions) = (self.broker, self.broker.in_force().unwrap_or_default());
        for (name, running) in &mut self.running {
            let Tenure { route, stop, troubles, lease, .. } = &*running.tenure;
            let is_current = definitions.routes.get(name).is_some_and(|defined| Arc::ptr_eq(defined, route));
            if !is_current || stop.is_requested() || running.threads.iter().any(ScopedJoinHandle::is_finished) {
                stop.request();
                broker.signals.wake(std::slice::from_ref(name));
                // It will be over in a moment, and a successor may be waiting.
                self.reviewed = None;
            }
            let trouble = locked(troubles).iter().flatten().next().cloned();
            if trouble != running.trouble {
                broker.store.set_route_trouble(lease, trouble.as_deref())?;
                let since = if running.trouble.is_none() { Some(Instant::now()) } else { running.stalled };
                (running.stalled, running.trouble) = (since.filter(|_| trouble.is_some()), trouble);
            }
            if running.stalled.take_if(|since| since.elapsed() >= STALLED_AFTER).is_some() {
                broker.store.raise_stalled(name, running.trouble.as_deref().unwrap_or_default())?;
            }
        }
        let is_over = |_: &String, running: &mut Running| running.threads.iter().all(ScopedJoinHandle::is_finished);
        let over: Vec<Running> = self.running.extract_if(is_over).map(|(_, running)| running).collect();
        over.into_iter().for_each(|running| self.finish(running));
        for found in subscriptions.iter().filter(|it| it.is_free_route()) {
            let name = &found.wants.name;
            if let Some(route) = definitions.routes.get(name).filter(|_| !self.running.contains_key(name))
                && let Some(lease) = broker.store.acquire_route(name)?
            {
                self.start(route.clone(), lease);
            }
        }
        Ok(())
    }

    fn start(&mut self, route: Arc<Route>, lease: Lease) {
        let parts = if route.from.is_outside() { &[Part::Worker, Part::Intake][..] } else { &[Part::Worker] };
        let renewed = Mutex::new(Instant::now());
        let setting = Setting::quiet(&route.surroundings, &self.broker.connect);
        let secrets = setting.context().map(|context| secrets_of(&route, &context)).unwrap_or_default();
        let tenure =
            Arc::new(Tenure { route, lease, stop: Stop::default(), secrets, renewed, troubles: Mutex::default() });
        let (broker, host) = (self.broker, self.host);
        let spawn = |&part: &Part| {
            let tenure = tenure.clone();
            self.scope.spawn(move || {
                let shift = Shift { broker, host, tenure: &tenure, part };
                if let Part::Worker = part {
                    shift.work()
                } else {
                    shift.take_in()
                }
                broker.signals.supervisor.wake();
            })
        };
        let threads = parts.iter().map(spawn).collect();
        self.running.insert(tenure.route.name.clone(), Running { tenure, threads, trouble: None, stalled: None });
    }

    fn finish(&self, Running { tenure, threads, .. }: Running<'s>) {
        let name = &tenure.route.name;
        if threads.into_iter().filter_map(|thread| thread.join().err()).count() > 0 {
            self.host.log(name, "it met a bug in Dayend, and starts again");
            std::thread::sleep(REVIEW_EVERY);
        }
        if let Err(fault) = self.broker.store.release_route(&tenure.lease) {
            self.host.log(name, &fault.message);
        }
    }
}
