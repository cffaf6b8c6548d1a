//! One task, from the making of its Job to its end. Each turn looks at the cluster afresh and does what is due, so that
//! a lost answer, an outage and an adoption need no paths of their own.

use std::thread;
use std::time::{Duration, Instant};

use dayend_port::{Period, Stop};
use dayend_record::{Fault, Result};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use crate::cluster::{Cluster, Flow, HEED, Trouble};
use crate::log::Log;
use crate::state::{self, State};
use crate::{Event, Exit, Options, Task, manifest};

const START_TIMEOUT: Period = Period(Duration::from_secs(600));
/// The pause between looks grows from the first to the second while nothing changes.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
/// How long a stop waits for word that the pods are gone.
const STOP_PATIENCE: Duration = Duration::from_secs(120);
const MOST_PODS: u32 = 10;
const LOG_TRIES: u32 = 4;

pub fn run(options: &Options, task: &Task, stop: &Stop, leave: &Stop, on: &(dyn Fn(Event) + Sync)) -> Result<Exit> {
    if let Some(fault) = options.check().into_iter().next() {
        return Err(fault);
    }
    if task.arguments.is_empty() {
        return Err(Fault::definition("there is no command to run"));
    }
    let mut follower = Follower {
        options,
        task,
        stop,
        leave,
        on,
        log: Log::new(task.lines_seen, on),
        cluster: Cluster::connect(options, &task.key, leave)?,
        job_uid: None,
        had_job: task.was_started,
        may_have_run: task.was_started,
        has_run: false,
        earlier_pod_ran: false,
        waiting_since: Instant::now(),
        reason: None,
        pause: SHORTEST_PAUSE,
        log_tries: 0,
    };
    follower.run()
}

pub fn remove(options: &Options, key: &str) -> Result<()> {
    let cluster = Cluster::connect(options, key, &Stop::default())?;
    cluster.remove().map_err(|trouble| Fault::failed(trouble.reason()).context(format!("Job {}", cluster.job_name)))
}

struct Follower<'f> {
    options: &'f Options,
    task: &'f Task,
    stop: &'f Stop,
    leave: &'f Stop,
    on: &'f (dyn Fn(Event) + Sync),
    log: Log<'f>,
    cluster: Cluster,
    job_uid: Option<String>,
    /// There is or was a Job, so finding none does not mean that one is to be made.
    had_job: bool,
    /// The latest look did not rule out that this Job's process has started.
    may_have_run: bool,
    has_run: bool,
    earlier_pod_ran: bool,
    waiting_since: Instant,
    /// The latest `Event::Waiting`, unless `Event::Running` has come since.
    reason: Option<String>,
    pause: Duration,
    log_tries: u32,
}

impl Follower<'_> {
    fn run(&mut self) -> Result<Exit> {
        let mut pods = 1;
        loop {
            let exit = match self.watch()? {
                exit @ (Exit::Code { .. } | Exit::Left) => return Ok(exit),
                exit if !self.had_job => return Ok(exit),
                exit => self.tear_down(exit),
            };
            match exit {
                Exit::Lost(why) if self.task.repeatable && !self.stop.is_requested() => {
                    if pods == MOST_PODS {
                        return Ok(Exit::Lost(format!("{pods} pods were lost, and the last because {why}")));
                    }
                    self.say_waiting(format!("{why}, so another pod takes its place"));
                }
                exit => return Ok(exit),
            }
            pods += 1;
            (self.job_uid, self.had_job, self.may_have_run, self.has_run) = (None, false, false, false);
            (self.earlier_pod_ran, self.waiting_since) = (true, Instant::now());
        }
    }

    /// Follows one Job until its process has ended, or there is a reason to delete it.
    fn watch(&mut self) -> Result<Exit> {
        loop {
            let is_stopping = self.stop.is_requested();
            let turn = self.turn(is_stopping);
            if self.leave.is_requested() {
                return Ok(Exit::Left);
            }
            match turn {
                Ok(Some(exit)) => return Ok(exit),
                _ if is_stopping => {
                    return Ok(Exit::Stopped { had_started: self.may_have_run || self.earlier_pod_ran });
                }
                Ok(None) => {}
                Err(Trouble::Passing(reason)) => {
                    self.cluster.reconnect();
                    self.say_waiting(reason);
                    // A Job that is out of sight may be running, however long this lasts.
                    if !self.may_have_run
                        && !self.had_job
                        && let Some(exit) = self.overdue()
                    {
                        return Ok(exit);
                    }
                }
                Err(Trouble::Refused(reason)) => {
                    if self.had_job {
                        // It is still held back, so it does no harm if it stays.
                        let _ = self.cluster.remove();
                    }
                    return Err(Fault::failed(reason));
                }
            }
            self.rest(true);
        }
    }

    fn look(&self) -> Result<(Option<Job>, Vec<Pod>), Trouble> {
        let sight = self.cluster.job().and_then(|job| Ok((job, self.cluster.pods()?)));
        // Credentials that lapse do not end the pod, so they must not end the step.
        sight.map_err(|trouble| if self.had_job { Trouble::Passing(trouble.reason()) } else { trouble })
    }

    /// Without them nothing starts, and the log of what has started is not read.
    fn tell_secrets(&self) -> Result<(), Trouble> {
        for name in &self.options.secrets {
            let values = self.cluster.secret_values(name).map_err(|trouble| match trouble {
                Trouble::Refused(why) => {
                    let why = format!("Dayend's Role needs `get` on the Secret {name}, to mask it in the log: {why}");
                    if self.had_job { Trouble::Passing(why) } else { Trouble::Refused(why) }
                }
                passing => passing,
            })?;
            values.iter().for_each(|value| (self.on)(Event::Secret(value)));
        }
        Ok(())
    }

    fn turn(&mut self, is_stopping: bool) -> Result<Option<Exit>, Trouble> {
        let (job, pods) = self.look()?;
        // After the look, so that a Secret which the pod has waited for is read before its log is.
        if !self.has_run {
            self.tell_secrets()?;
        }
        let job = match job {
            Some(job) if job.metadata.deletion_timestamp.is_none() => job,
            _ if self.had_job => return Ok(Some(Exit::Lost(format!("Job {} was deleted", self.cluster.job_name)))),
            _ if is_stopping => return Ok(None),
            leaving => {
                if let Some(pod) = pods.iter().find(|pod| state::is_live(pod)) {
                    self.say_waiting(format!("an earlier {} has not ended yet", state::describe(pod)));
                } else if leaving.is_none() {
                    let job = manifest::job(&self.cluster.job_name, self.options, self.task, self.log.lines_given);
                    self.cluster.create(&job)?;
                    self.pause = Duration::ZERO;
                    return Ok(None);
                }
                return Ok(self.overdue());
            }
        };
        if self.job_uid != job.uid() {
            if !self.had_job && !self.earlier_pod_ran {
                (self.on)(Event::Created);
            }
            (self.job_uid, self.had_job, self.has_run, self.log_tries) = (job.uid(), true, false, 0);
            self.log.turn_to(manifest::lines_before(&job));
        }
        if manifest::is_released(&job) {
            return Ok(self.judge(&job, self.own_pod(&pods)));
        }
        self.may_have_run = false;
        if is_stopping || self.stop.is_requested() || self.leave.is_requested() {
            return Ok(None);
        }
        if let Some(exit) = self.overdue().filter(|_| self.reason.is_some()) {
            return Ok(Some(exit));
        }
        self.may_have_run = true;
        self.cluster.release(&job, &manifest::secret(&job, self.task)).map(|()| None)
    }

    fn own_pod<'p>(&self, pods: &'p [Pod]) -> Option<&'p Pod> {
        let is_own = |pod: &&Pod| pod.owner_references().iter().any(|owner| Some(&owner.uid) == self.job_uid.as_ref());
        pods.iter().filter(is_own).min_by_key(|pod| pod.creation_timestamp())
    }

    fn judge(&mut self, job: &Job, pod: Option<&Pod>) -> Option<Exit> {
        let state = pod.map_or_else(|| state::of_job(job), state::of_pod);
        self.may_have_run = self.has_run || !matches!(state, State::Blocked(_) | State::CannotStart(_));
        // Resuming it would run the process a second time.
        if job.spec.as_ref().is_some_and(|spec| spec.suspend == Some(true)) {
            return Some(Exit::Lost(format!("Job {} was suspended", job.name_any())));
        }
        match state {
            State::Starting => {
                let uid = pod.map_or_else(|| job.uid(), Pod::uid).filter(|_| self.pause == LONGEST_PAUSE);
                if let Some(warning) = uid.and_then(|uid| self.cluster.latest_warning(&uid)) {
                    self.say_waiting(format!("the pod cannot start: {}", without_pod_name(&warning, job)));
                }
                self.overdue()
            }
            State::Blocked(reason) => {
                self.say_waiting(reason);
                self.overdue()
            }
            State::CannotStart(reason) => Some(Exit::NeverStarted(reason)),
            State::Running => {
                self.say_running();
                self.log.follow(&self.cluster, &pod?.name_any());
                None
            }
            State::Leaving(reason) => {
                self.has_run = true;
                self.say_waiting(reason);
                self.log.follow(&self.cluster, &pod?.name_any());
                None
            }
            State::Exited { code, message } => {
                if !self.has_run {
                    self.say_running();
                }
                if let Some(Err(why)) = pod.map(|pod| self.log.drain(&self.cluster, &pod.name_any(), self.leave)) {
                    self.log_tries += 1;
                    if self.log_tries < LOG_TRIES && !self.stop.is_requested() {
                        return None;
                    }
                    self.log.remark(&format!("[the pod's log cannot be read to its end: {why}]"));
                }
                Some(Exit::Code { code, message })
            }
            State::Lost(why) => {
                // A lost pod's log often goes with it.
                let _ = pod.map(|pod| self.log.drain(&self.cluster, &pod.name_any(), self.leave));
                Some(Exit::Lost(why))
            }
        }
    }

    fn overdue(&self) -> Option<Exit> {
        let limit = self.options.start_timeout.unwrap_or(START_TIMEOUT);
        let why = self.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        (self.waiting_since.elapsed() >= limit.0 && !self.has_run)
            .then(|| Exit::NeverStarted(format!("no pod started within {limit}{why}")))
    }

    /// Deletes the Job and waits until no pod is left. What the pod does meanwhile can change the outcome.
    fn tear_down(&mut self, mut exit: Exit) -> Exit {
        let (began, mut stopped_at) = (Instant::now(), None);
        self.pause = Duration::ZERO;
        loop {
            let obstacle = self.delete_once(&mut exit).unwrap_or_else(|trouble| {
                self.cluster.reconnect();
                Some(trouble.reason())
            });
            let Some(obstacle) = obstacle else { return exit };
            if self.leave.is_requested() {
                return Exit::Left;
            }
            if self.stop.is_requested() && stopped_at.get_or_insert_with(Instant::now).elapsed() > STOP_PATIENCE {
                return Exit::Lost(format!("Job {} may still be running: {obstacle}", self.cluster.job_name));
            }
            if began.elapsed() > LONGEST_PAUSE {
                self.say_waiting(obstacle);
            } else {
                self.pause = Duration::ZERO;
            }
            self.rest(false);
        }
    }

    /// Says what is left.
    fn delete_once(&mut self, exit: &mut Exit) -> Result<Option<String>, Trouble> {
        let (job, pods) = self.look()?;
        let job = match job {
            // Another server has made a successor, which it does only when the pods are gone.
            Some(job) if self.job_uid.is_some() && job.uid() != self.job_uid => return Ok(None),
            job => job,
        };
        match (self.own_pod(&pods).map(state::of_pod), &mut *exit) {
            (Some(State::Exited { code: 0, message }), _) => *exit = Exit::Code { code: 0, message },
            (Some(State::Running | State::Leaving(_)), Exit::Stopped { had_started }) => *had_started = true,
            (Some(State::Running | State::Leaving(_) | State::Exited { .. }), Exit::NeverStarted(why)) => {
                *exit = Exit::Lost(format!("{why}, and then it started while it was being deleted"));
            }
            _ => {}
        }
        if let Some(job) = job.as_ref().filter(|job| job.metadata.deletion_timestamp.is_none()) {
            self.cluster.delete(job)?;
        }
        let live = pods.iter().find(|pod| state::is_live(pod)).map(state::describe);
        let left = live.or(job.map(|job| format!("Job {}", job.name_any())));
        Ok(left.map(|left| format!("{left} is being deleted, and is not gone yet")))
    }

    /// Passes on the log until the next look is due.
    fn rest(&mut self, heeds_stop: bool) {
        let due = Instant::now() + self.pause;
        self.pause = (self.pause * 3 / 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        while !(self.leave.is_requested() || heeds_stop && self.stop.is_requested()) {
            match self.log.read(&self.cluster) {
                None => thread::sleep(HEED),
                // The process has most likely ended. A log that keeps ending must not keep the pace up, though.
                Some(Flow::Ended) if self.log_tries == 0 => {
                    (self.log_tries, self.pause) = (1, SHORTEST_PAUSE);
                    return;
                }
                Some(_) => {}
            }
            if Instant::now() >= due {
                return;
            }
        }
    }

    fn say_waiting(&mut self, reason: String) {
        if self.reason.as_ref() != Some(&reason) && !self.leave.is_requested() {
            (self.on)(Event::Waiting(&reason));
            self.reason = Some(reason);
        }
    }

    fn say_running(&mut self) {
        if self.reason.take().is_some() || !self.has_run {
            self.has_run = true;
            (self.on)(Event::Running);
        }
    }
}

/// Each try at making a pod gives it a new name, which would make one obstacle look like many.
fn without_pod_name<'w>(warning: &'w str, job: &Job) -> &'w str {
    let named = format!("Error creating: pods \"{}-", job.name_any());
    warning.strip_prefix(&named).and_then(|rest| rest.split_once(": ")).map_or(warning, |(_, why)| why)
}
