//! What a route's threads have in common: the lease, and going on after trouble.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use dayend_command::Secrets;
use dayend_port::{LEASE, Stop};
use dayend_project::Route;
use dayend_record::{Fault, FaultKind, Result, locked};
use dayend_store::messages::{Lease, Settlement};

use crate::bind::Setting;
use crate::{Broker, Host};

const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(5);

/// This process's time with one route, which its threads and the supervisor share.
pub struct Tenure {
    pub route: Arc<Route>,
    pub lease: Lease,
    pub stop: Stop,
    pub secrets: Secrets,
    pub renewed: Mutex<Instant>,
    /// The worker's, and the intake's.
    pub troubles: Mutex<[Option<String>; 2]>,
}

#[derive(Clone, Copy)]
pub enum Part {
    Worker,
    Intake,
}

/// One thread's view of a tenure.
#[derive(Clone, Copy)]
pub struct Shift<'s> {
    pub broker: &'s Broker,
    pub host: &'s dyn Host,
    pub tenure: &'s Tenure,
    pub part: Part,
}

pub fn told(fault: &Fault) -> String {
    fault.hint.iter().fold(fault.message.clone(), |text, hint| format!("{text}; {hint}"))
}

impl Shift<'_> {
    pub fn with_setting<T>(&self, work: impl FnOnce(&Setting) -> T) -> T {
        let route = &self.tenure.route;
        work(&Setting {
            surroundings: &route.surroundings,
            connect: &self.broker.connect,
            stop: self.tenure.stop.clone(),
            log: &|text| self.host.log(&route.name, &self.tenure.secrets.mask(text)),
            stream: self.broker.stream_of(route),
        })
    }

    /// Calls `pass` until it gives `false` or the tenure ends. After a fault, says so and waits longer each time.
    pub fn persist(&self, mut pass: impl FnMut() -> Result<bool>) {
        let mut wait = FIRST_WAIT;
        while !self.tenure.stop.is_requested() {
            match pass() {
                Ok(false) => return,
                Ok(true) => {
                    self.report(None);
                    wait = FIRST_WAIT;
                }
                Err(fault) if fault.kind == FaultKind::Stopped => self.tenure.stop.request(),
                Err(_) if self.tenure.stop.is_requested() => {}
                Err(fault) => {
                    self.report(Some(told(&fault)));
                    let _ = self.tenure.stop.sleep(wait);
                    wait = (wait * 2).min(LONGEST_WAIT);
                }
            }
        }
    }

    pub fn report(&self, trouble: Option<String>) {
        let trouble = trouble.map(|text| self.tenure.secrets.mask(&text));
        let known = &mut locked(&self.tenure.troubles)[self.part as usize];
        if *known != trouble {
            self.host.log(&self.tenure.route.name, trouble.as_deref().unwrap_or("it works again"));
            *known = trouble;
        }
    }

    pub fn settle(&self, mut settlement: Settlement) -> Result<()> {
        let Shift { broker, tenure, .. } = *self;
        for reason in settlement.fates.iter_mut().filter_map(|(delivery, _)| delivery.reason.as_mut()) {
            *reason = tenure.secrets.mask(reason);
        }
        let settled = broker.routes_store().settle(&tenure.lease, &settlement)?.ok_or_else(Fault::stopped)?;
        broker.signals.wake(&settled.woken);
        Ok(())
    }

    /// No fence reaches a service or a broker, so nothing is sent when another node may be about to take over.
    pub fn require_lease(&self) -> Result<()> {
        self.tenure.stop.check()?;
        match locked(&self.tenure.renewed).elapsed() < LEASE / 2 {
            true => Ok(()),
            false => Err(Fault::failed("its lease could not be renewed")),
        }
    }
}

impl Broker {
    /// Names the route's receipts in its databases.
    pub(crate) fn stream_of(&self, route: &Route) -> String {
        format!("{}/{}", self.id, route.name)
    }
}
