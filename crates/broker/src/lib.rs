//! Carries messages from topics and outside sources, through routes, to their destinations.
//!
//! `supervise` holds the routes' leases, and gives each a `worker` thread and, for an outside source, an `intake`.
//! A worker takes a page of messages. `triage` finds each one's key; `deliver` applies the rules, delivers, and holds
//! back what stands behind a failure; and the store settles the result in one transaction. `marks` records which
//! destinations have a message, `isolate` finds the one that stops a route, and `adopt` follows a changed definition.

mod adopt;
mod bind;
mod consumers;
mod controller;
mod deliver;
mod federation;
mod feed;
mod forward;
mod intake;
mod isolate;
mod marks;
mod outbox;
mod publish;
mod queue;
mod secrets;
mod send;
mod shift;
mod signal;
mod supervise;
mod triage;
mod wire;
mod worker;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use dayend_port::Connect;
use dayend_project::{Route, Topics};
use dayend_record::Result;
use dayend_store::Store;
use dayend_store::messages::Submit;

pub use self::bind::check;
pub use self::controller::{CaptureAct, Mender, Trial, TrialOutput, capture, try_route};
pub use self::wire::{Asking, Body, Handout, Handouts, Ids, Wanted};

/// What the broker needs of the rest of Dayend.
pub trait Host: Send + Sync {
    /// A route's name, if it is about one, and what happened.
    fn log(&self, route: &str, text: &str);

    /// The names of a job's parameters. Here and below, a `Definition` fault suspends the message.
    fn params_of(&self, job: &str) -> Result<Vec<String>>;

    /// `identity` is the same only for the same request of the same message. A job's runs for one `key` keep their order.
    fn plan_run(
        &self,
        job: &str,
        params: &[(String, String)],
        identity: &str,
        key: Option<&str>,
        cause: &str,
    ) -> Result<Submit>;

    /// Once the run is over: its exit code, and a JSON document with its log.
    fn run_result(&self, run: i64) -> Result<Option<(i64, Vec<u8>)>>;
}

/// The routes in force.
#[derive(Clone, Default)]
pub struct Definitions {
    pub routes: BTreeMap<String, Arc<Route>>,
    pub topics: Topics,
}

/// One process's way to the messages. Any process may publish and consume; one that [serves](Self::serve) delivers too.
pub struct Broker {
    store: Store,
    /// Where the database lets routes settle while publishers write.
    second_store: Option<Store>,
    id: String,
    connect: Connect,
    queue: publish::Queue,
    signals: signal::Signals,
    definitions: Mutex<Option<Arc<Definitions>>>,
}

impl Broker {
    pub fn open(store_url: &str, connect: Connect) -> Result<Broker> {
        let store = Store::open(store_url)?;
        let is_server = dayend_port::url::sqlite_path(store_url).is_none();
        Ok(Broker {
            id: store.broker_id()?,
            store,
            second_store: is_server.then(|| Store::open(store_url)).transpose()?,
            connect,
            queue: publish::Queue::default(),
            signals: signal::Signals::default(),
            definitions: Mutex::default(),
        })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    fn routes_store(&self) -> &Store {
        self.second_store.as_ref().unwrap_or(&self.store)
    }

    /// Marks a message's stay on a topic here.
    fn hop(&self, topic: &str) -> String {
        format!("{}/{topic}", self.id)
    }
}
