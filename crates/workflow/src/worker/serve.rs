//! A node of a server or a cluster: it joins the store, keeps its lease, works, and drains when it is told to go.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use dayend_port::{Owner, Stop};
use dayend_record::{FaultKind, Result, locked};
use dayend_store::{Node, RunState};

use super::Worker;
use super::hands::{Hands, Interruption, TICK};
use crate::Engine;

const HEARTBEAT: Duration = Duration::from_secs(2);
/// A node that cannot renew its lease stops its work this long before the others may take it: a command that ignores
/// TERM has five seconds until it is killed.
const MARGIN: Duration = Duration::from_secs(6);
/// How often the other nodes are looked at, and a shared store is polled in case a notification was lost.
const LOOK: Duration = Duration::from_secs(1);
/// SQLite has no notifications, so another process's change is found this way.
const FILE_POLL: Duration = Duration::from_millis(200);

#[derive(Clone, Debug)]
pub struct Membership {
    pub name: String,
    /// It also starts queued runs.
    pub serves: bool,
    pub labels: Vec<String>,
    pub capacity: usize,
    /// How long a step that cannot be handed on may take to finish once the node is to go.
    pub grace: Duration,
}

/// For probes and metrics to read.
#[derive(Debug, Default)]
pub struct Health {
    is_ready: AtomicBool,
    ended: Mutex<BTreeMap<RunState, u64>>,
}

impl Health {
    /// It reaches the store, and is not going.
    pub fn is_ready(&self) -> bool {
        self.is_ready.load(Ordering::Relaxed)
    }

    /// How many runs this node has ended, in each state.
    pub fn runs_ended(&self) -> BTreeMap<RunState, u64> {
        locked(&self.ended).clone()
    }
}

impl Membership {
    pub fn node(&self) -> Node {
        Node {
            id: uuid::Uuid::new_v4().simple().to_string()[..16].to_owned(),
            name: self.name.clone(),
            owner: Owner::this_process().clone(),
            serves: self.serves,
            labels: self.labels.clone(),
            capacity: self.capacity,
            draining: false,
            started: jiff::Timestamp::now(),
            silent_for: Duration::ZERO,
            steady_for: Duration::ZERO,
        }
    }
}

impl Engine<'_> {
    /// Works until the stop, and then drains.
    pub fn work(&self, membership: &Membership, health: &Health, stop: &Stop) -> Result<()> {
        let (node, hands, over, store) = (&membership.node(), &Hands::default(), &Stop::default(), self.store);
        let main = &std::thread::current();
        store.join(node)?;
        std::thread::scope(|threads| {
            let heart = threads.spawn(move || self.keep_lease(node, hands, health, [stop, over]));
            threads.spawn(move || store.listen(over, &|nodes| node.serves || nodes.contains(&node.id)));
            threads.spawn(move || {
                let mut going_since = None;
                while !over.is_requested() {
                    hands.mind_timeouts();
                    if stop.is_requested() {
                        let is_late = going_since.get_or_insert_with(Instant::now).elapsed() >= membership.grace;
                        hands.interrupt(Interruption::Leaving, |hand| is_late || hand.is_portable);
                        main.unpark();
                    }
                    if !hands.has_lease() {
                        hands.interrupt(Interruption::Leaving, |_| true);
                    }
                    std::thread::sleep(if hands.is_empty() { 8 * TICK } else { TICK });
                }
            });
            let mut worker = Worker::new(self, hands, Some(node.id.clone()));
            let (mut looked, mut is_draining) = (Instant::now(), false);
            let mut look = |worker: &mut Worker<'_>| {
                if stop.is_requested() && !is_draining {
                    store.set_draining(&node.id, true, &node.name).or_else(ignore_if_gone)?;
                    is_draining = true;
                }
                if looked.elapsed() >= LOOK {
                    looked = Instant::now();
                    let is_odd = |other: &Node| other.silent_for >= Node::QUIET || other.is_lost(store.is_shared());
                    let nodes = store.nodes()?;
                    if nodes.iter().any(is_odd) || nodes.iter().all(|other| other.id != node.id) {
                        worker.seen = None;
                    }
                }
                Ok(())
            };
            let poll = if store.is_shared() { LOOK } else { FILE_POLL };
            let worked = loop {
                match look(&mut worker).and_then(|()| worker.turn(threads, poll)) {
                    Ok(Some(turn)) => {
                        for run in &turn.ended {
                            *locked(&health.ended).entry(run.state).or_default() += 1;
                            let (state, exit_code) = (run.state.word(), run.exit_code);
                            tracing::info!(run = run.id, job = run.job, state, exit_code, "a run has ended");
                        }
                        if turn.is_expelled && !stop.is_requested() {
                            tracing::warn!("the others took this node for lost; it joins again");
                            drop(store.join(node));
                        }
                    }
                    Ok(None) => {}
                    Err(fault) if stop.is_requested() => break Err(fault),
                    Err(fault) => {
                        tracing::error!("{fault}");
                        let _ = stop.sleep(LOOK);
                    }
                }
                if stop.is_requested() && hands.is_empty() && worker.finished.is_empty() {
                    break store.transact(|store| store.remove_node(node, "leave"));
                }
            };
            hands.interrupt(Interruption::Leaving, |_| true);
            over.request();
            heart.thread().unpark();
            worked
        })
    }

    fn keep_lease(&self, node: &Node, hands: &Hands, health: &Health, [stop, over]: [&Stop; 2]) {
        let mut is_cut_off = false;
        while !over.is_requested() {
            let asked = Instant::now();
            let renewed = self.store.renew(&node.id);
            // An idle node writes nothing else, so this is where it finds out.
            match (&renewed, std::mem::replace(&mut is_cut_off, renewed.is_err())) {
                (Err(fault), false) => tracing::error!("this node can start nothing: {fault}"),
                (Ok(_), true) => tracing::info!("the store can be written again"),
                _ => {}
            }
            let is_member = renewed == Ok(true);
            if is_member && self.store.is_shared() {
                hands.extend_lease(asked + Node::LEASE - MARGIN);
            }
            health.is_ready.store(is_member && !stop.is_requested(), Ordering::Relaxed);
            std::thread::park_timeout(if is_member { HEARTBEAT } else { HEARTBEAT / 8 });
        }
    }
}

/// A node that the others have taken out has nothing to drain.
fn ignore_if_gone(fault: dayend_record::Fault) -> Result<()> {
    if fault.kind == FaultKind::Definition { Ok(()) } else { Err(fault) }
}
