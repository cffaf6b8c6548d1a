//! The claims that a process is executing, and the means to stop each. Nothing here waits for the store.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use dayend_port::Mode;
use dayend_project::{Checkpoint, Phase};
use dayend_record::locked;
use dayend_store::{Claim, Work};

use crate::dispatch::{Assignment, is_for};
use crate::execute::Controls;

/// How soon a signal or a timeout is acted on.
pub(super) const TICK: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Interruption {
    /// Its run is stopping, or it is no longer ours.
    Ordered,
    TimedOut,
    /// Its run has had its time for the day, and goes on with it later.
    OutOfTime,
    /// This node is going, so another is to go on with it.
    Leaving,
}

pub(super) struct Hand {
    claim: Claim,
    controls: Controls,
    /// Cleaning up is the one thing that a stop still allows.
    heeds_stop: bool,
    /// Another worker can go on from where it is, with next to nothing lost.
    pub is_portable: bool,
    /// It keeps what it has done when it is interrupted.
    has_checkpoints: bool,
    deadline: Option<Instant>,
    interruption: Option<Interruption>,
}

#[derive(Default)]
pub(super) struct Hands {
    hands: Mutex<Vec<Hand>>,
    /// When the others may take this node's work. `None` where nobody would.
    lease_ends: Mutex<Option<Instant>>,
}

impl Hand {
    fn interrupt(&mut self, why: Interruption) {
        match *self.interruption.get_or_insert(why) {
            Interruption::Leaving if self.controls.is_remote => self.controls.leave.request(),
            _ => self.controls.stop.request(),
        }
    }
}

impl Hands {
    pub fn add(&self, Assignment { claim, job, .. }: &Assignment) {
        let job = &job.definition.job;
        let Some((index, _, step)) = job.steps.get_full(&claim.step.name) else { return };
        // These two keep their own time, since they wait as rows.
        let timeout = step.timeout.filter(|_| step.wait.is_none() && step.job.is_none());
        let is_remote = step.kubernetes.is_some();
        let is_load = step.read.is_some() && step.sort.is_none();
        let is_all_or_nothing =
            step.checkpoint == Checkpoint::None || step.write.iter().any(|write| write.mode == Some(Mode::Replace));
        locked(&self.hands).push(Hand {
            claim: claim.clone(),
            controls: Controls { is_remote, ..Controls::default() },
            heeds_stop: job.phase(index) == Phase::Main,
            is_portable: is_remote || is_load,
            has_checkpoints: is_load && !is_all_or_nothing,
            deadline: timeout.and_then(|timeout| Instant::now().checked_add(timeout.0)),
            interruption: None,
        });
    }

    pub fn take(&self, claim: &Claim) -> Option<Interruption> {
        let mut hands = locked(&self.hands);
        hands.iter().position(|hand| hand.claim == *claim).and_then(|at| hands.swap_remove(at).interruption)
    }

    pub fn controls_of(&self, claim: &Claim) -> Controls {
        let hands = locked(&self.hands);
        hands.iter().rfind(|hand| hand.claim == *claim).map(|hand| hand.controls.clone()).unwrap_or_default()
    }

    pub fn claims(&self) -> Vec<Claim> {
        locked(&self.hands).iter().map(|hand| hand.claim.clone()).collect()
    }

    pub fn is_empty(&self) -> bool {
        locked(&self.hands).is_empty()
    }

    /// Brings each in line with what the store says of it.
    pub fn obey(&self, held: &[Work]) {
        for hand in locked(&self.hands).iter_mut() {
            match held.iter().find(|work| is_for(work, &hand.claim)) {
                None => hand.interrupt(Interruption::Leaving),
                Some(work) if work.stop.is_some() && hand.heeds_stop => hand.interrupt(Interruption::Ordered),
                Some(work) if work.is_out_of_time && hand.heeds_stop && hand.has_checkpoints => {
                    hand.interrupt(Interruption::OutOfTime);
                }
                Some(work) => hand.controls.rate.set(work.rate),
            }
        }
    }

    pub fn stop_run(&self, run: i64) {
        self.interrupt(Interruption::Ordered, |hand| hand.heeds_stop && hand.claim.attempt.run == run);
    }

    pub fn interrupt(&self, why: Interruption, which: impl Fn(&Hand) -> bool) {
        locked(&self.hands).iter_mut().filter(|hand| which(hand)).for_each(|hand| hand.interrupt(why));
    }

    pub fn mind_timeouts(&self) {
        self.interrupt(Interruption::TimedOut, |hand| hand.deadline.is_some_and(|deadline| deadline <= Instant::now()));
    }

    pub fn extend_lease(&self, until: Instant) {
        *locked(&self.lease_ends) = Some(until);
    }

    pub fn has_lease(&self) -> bool {
        locked(&self.lease_ends).is_none_or(|until| Instant::now() < until)
    }
}
