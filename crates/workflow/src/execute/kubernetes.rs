//! A step, or one of its partitions, as a Kubernetes Job. A command's pod runs the command; any other's runs Dayend,
//! which comes back here as `execute_in_pod` and leaves its result in the store.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use dayend_command::Secrets;
use dayend_kubernetes::{Event, Exit, Options, Task};
use dayend_port::{Stop, url};
use dayend_record::{Fault, Result, locked};
use dayend_store::{Claim, LogLevel};
use serde::{Deserialize, Serialize};

use super::{Controls, Execution, is_repeatable, stopped};
use crate::Engine;
use crate::dispatch::{Assignment, Finish};

/// How soon a pod's lines reach the store, together with their count.
const RELAY_EVERY: Duration = Duration::from_millis(500);
const LINE_BYTES: usize = 8 << 10;
/// Past this much, only the last lines are kept, for when the pod ends.
const HEAD_BYTES: usize = 1 << 20;
const LAST_LINES: usize = 100;
/// Kubernetes cuts a termination message here, without a sign.
const MESSAGE_BYTES: usize = 4096;

/// The step's note of its Job, from which any worker can go on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Remote {
    key: String,
    namespace: Option<String>,
    /// Which try of the step the Job is for.
    occasion: String,
    was_started: bool,
    lines_seen: u64,
    bytes_logged: usize,
    /// Noted before the Job is deleted, so that a kill in between loses nothing.
    exited: Option<Exited>,
    is_gone: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Exited {
    code: i32,
    output: Option<String>,
    last_words: Option<String>,
}

impl Remote {
    fn remove(&self) -> Result<()> {
        let options = Options { namespace: self.namespace.clone(), ..Options::default() };
        if self.is_gone { Ok(()) } else { dayend_kubernetes::remove(&options, &self.key) }
    }
}

/// A pod's lines on their way to the log.
#[derive(Default)]
struct Heard {
    fresh: Vec<String>,
    /// The last of those that the log does not take as they come, and how many came before them.
    held: VecDeque<String>,
    dropped: u64,
    last_words: Option<String>,
    /// The step's own, and those that the cluster gives its pod.
    secrets: Secrets,
}

impl Execution<'_> {
    fn kubernetes_options(&self) -> Result<Options> {
        let own = self.step().kubernetes.as_deref().cloned().unwrap_or_default();
        let mut options = own.over(&self.definition.settings.kubernetes);
        self.with_context(|context| {
            options.texts_mut().into_iter().try_for_each(|text| context.render(text).map(|filled| *text = filled))
        })?;
        Ok(options)
    }

    fn remote(&self) -> Option<Remote> {
        serde_json::from_str(self.claim.step.remote.as_deref()?).ok()
    }

    fn note(&self, remote: &Remote) -> Result<()> {
        self.engine.store.set_remote(self.claim, serde_json::to_string(remote).ok().as_deref())
    }

    pub(super) fn abandon_on_kubernetes(&self) -> Result<()> {
        self.remote().map_or(Ok(()), |remote| remote.remove())
    }

    pub(super) fn on_kubernetes(&self) -> Result<Finish> {
        let (attempt, row) = (self.claim.attempt.number, &self.claim.step);
        let occasion = format!("{}/{attempt}/{}/{}/{}", self.key(), row.tries, row.part, row.is_split());
        let adopted = self.remote().filter(|remote| remote.occasion == occasion);
        if let Some(remote @ Remote { exited: Some(exited), .. }) = &adopted {
            return self.collect(remote.clone(), exited);
        }
        let may_be_running = adopted.as_ref().is_some_and(|remote| remote.was_started);
        let is_repeatable = is_repeatable(self.step(), self.definition);
        let (mut remote, exit, Heard { last_words, secrets, .. }) = match self.follow_job(adopted, occasion) {
            Ok(followed) => followed,
            Err(_) if self.controls.leave.is_requested() => return Ok(Finish::Ended(stopped())),
            Err(fault) if may_be_running && !is_repeatable => {
                return Ok(Finish::Ended(self.in_doubt(&format!("its Job cannot be adopted: {}", fault.message))));
            }
            Err(fault) => return Err(fault),
        };
        let ending = match exit {
            Exit::Left => return Ok(Finish::Ended(stopped())),
            Exit::Code { code, message } => {
                let (whole, masked) = (message.trim_end_matches(['\n', '\r']), secrets.mask(message.trim_end()));
                let is_whole =
                    masked == whole.trim_end() && message.len() < MESSAGE_BYTES && !whole.contains('\u{fffd}');
                let output = (is_whole && !message.is_empty()).then(|| whole.to_owned());
                let exited =
                    Exited { code, output, last_words: Some(masked).filter(|it| !it.is_empty()).or(last_words) };
                remote.exited = Some(exited.clone());
                return self.collect(remote, &exited);
            }
            Exit::Stopped { had_started: false } => Ok(stopped()),
            Exit::Stopped { had_started: true } => Ok(self.interrupted()),
            Exit::Lost(why) if !is_repeatable => Ok(self.in_doubt(&why)),
            Exit::Lost(why) | Exit::NeverStarted(why) => Err(Fault::failed(why)),
        };
        self.clear_away(remote);
        ending.map(Finish::Ended)
    }

    /// Gives the note as it now stands, how the Job ended, and what was heard of its pod.
    fn follow_job(&self, adopted: Option<Remote>, occasion: String) -> Result<(Remote, Exit, Heard)> {
        let (mut options, store) = (self.kubernetes_options()?, self.engine.store);
        let remote = match adopted {
            Some(remote) => Remote { is_gone: false, ..remote },
            None => {
                store.transact(|store| store.confirm(self.claim))?;
                self.abandon_on_kubernetes()?;
                // Every try has the same key, so each waits for the pod of the one before: two never run at once.
                let key = blake3::hash(format!("{}/{}", self.token(), self.claim.step.part).as_bytes()).to_string();
                Remote { key, namespace: options.namespace.clone(), occasion, ..Remote::default() }
            }
        };
        options.namespace.clone_from(&remote.namespace);
        let (task, secrets) = (self.task(&options, &remote)?, self.secrets()?);
        self.note(&remote)?;
        let (remote, heard) = (&Mutex::new(remote), &Mutex::new(Heard { secrets, ..Heard::default() }));
        let exit = std::thread::scope(|threads| {
            let (_following, ticks) = channel::<()>();
            threads.spawn(move || {
                while ticks.recv_timeout(RELAY_EVERY) == Err(RecvTimeoutError::Timeout) {
                    self.relay(remote, heard);
                }
            });
            let on = |event: Event| self.hear(event, remote, heard);
            dayend_kubernetes::run(&options, &task, &self.stop, &self.controls.leave, &on)
        });
        self.relay(remote, heard);
        let (remote, heard) = (locked(remote).clone(), std::mem::take(&mut *locked(heard)));
        // After a fault there is nothing to delete, unless an earlier call made it.
        let exit = exit.inspect_err(|_| drop(self.note(&Remote { is_gone: !remote.was_started, ..remote.clone() })))?;
        let is_said_already = !self.step().is_command() && !matches!(exit, Exit::Code { code: 1.., .. });
        if exit != Exit::Left && !is_said_already {
            let gap = (heard.dropped > 0).then(|| format!("[{} lines left out]", heard.dropped));
            gap.iter().chain(&heard.held).for_each(|line| self.say(LogLevel::Output, line));
        }
        Ok((remote, exit, heard))
    }

    fn hear(&self, event: Event, remote: &Mutex<Remote>, heard: &Mutex<Heard>) {
        match event {
            Event::Created => {
                let mut remote = locked(remote);
                remote.was_started = true;
                self.note(&remote).unwrap_or_else(|_| self.controls.leave.request());
            }
            // The rest of a database's URL is in our own messages too.
            Event::Secret(value) if url::dialect_of(value).is_some() => locked(heard).secrets.add_url(value),
            Event::Secret(value) => locked(heard).secrets.add_named("secret", value),
            Event::Line(line) => {
                let mut heard = locked(heard);
                let line = heard.secrets.mask_start(line.as_bytes(), LINE_BYTES);
                if !line.trim().is_empty() {
                    heard.last_words = Some(line[..line.floor_char_boundary(400)].to_owned());
                }
                heard.fresh.push(line);
            }
            Event::Waiting(why) => {
                let why = locked(heard).secrets.mask(why);
                self.relay(remote, heard);
                self.say(LogLevel::Warning, &why);
                drop(self.engine.store.set_message(self.claim, Some(&why)));
            }
            Event::Running => drop(self.engine.store.set_message(self.claim, None)),
        }
    }

    fn relay(&self, remote: &Mutex<Remote>, heard: &Mutex<Heard>) {
        let (mut remote, mut heard) = (locked(remote), locked(heard));
        let seen_before = remote.lines_seen;
        for line in std::mem::take(&mut heard.fresh) {
            // Dayend in a pod writes to the store's log itself, so what it prints matters only if it fails.
            if self.step().is_command() && remote.bytes_logged < HEAD_BYTES {
                remote.lines_seen += 1;
                remote.bytes_logged += line.len().max(32);
                self.say(LogLevel::Output, &line);
            } else {
                heard.held.push_back(line);
                if heard.held.len() > LAST_LINES {
                    heard.held.pop_front();
                    heard.dropped += 1;
                }
            }
        }
        drop(heard);
        if remote.lines_seen > seen_before {
            // If this fails, the worst is that an adopter repeats these lines.
            drop(self.note(&remote));
        }
    }

    /// Deletes the Job and its Secret, once the store has the note. Failing that, the cluster does in time.
    fn clear_away(&self, remote: Remote) {
        drop(
            self.note(&remote)
                .and_then(|()| remote.remove())
                .and_then(|()| self.note(&Remote { is_gone: true, ..remote })),
        );
    }

    fn collect(&self, remote: Remote, Exited { code, output, last_words }: &Exited) -> Result<Finish> {
        self.clear_away(remote);
        let how = format!("exited with code {code}");
        match (self.step().is_command(), code) {
            (true, _) => {
                Ok(Finish::Ended(self.ending_of_command((*code).into(), &how, output.clone(), last_words.clone())))
            }
            (false, 0) => self.result_of_pod(),
            (false, _) => {
                let last_words = last_words.as_ref().map(|line| format!(": {line}")).unwrap_or_default();
                Err(Fault::failed(format!("Dayend in the pod {how}{last_words}")))
            }
        }
    }

    fn task(&self, options: &Options, remote: &Remote) -> Result<Task> {
        let (run, step, store) = (self.run, &self.claim.step, self.engine.store);
        let (arguments, mut env) = if self.step().is_command() {
            self.launch().map(|launch| (launch.arguments, launch.env))?
        } else if run.served && store.is_shared() {
            let dayend = options.dayend.clone().unwrap_or_else(|| "dayend".to_owned());
            let place = [run.id.to_string(), run.attempt.to_string(), step.name.clone(), step.part.to_string()];
            ([dayend, "execute".to_owned(), "--".to_owned()].into_iter().chain(place).collect(), self.environment())
        } else {
            let fault = Fault::definition("a pod that works on records must reach the store and the published project");
            return Err(fault.hint("submit the job to a server whose store is in PostgreSQL").under(&["kubernetes"]));
        };
        // A command's pod is given no way into the store.
        env.retain(|(name, _)| name != "DAYEND_STORE" || !self.step().is_command());
        Ok(Task {
            key: remote.key.clone(),
            label: format!("run {} of {}, step {}", run.id, run.job, step.label()),
            arguments,
            env,
            repeatable: is_repeatable(self.step(), self.definition),
            lines_seen: remote.lines_seen,
            was_started: remote.was_started,
        })
    }

    fn result_of_pod(&self) -> Result<Finish> {
        let result = self.engine.store.step(self.run.id, &self.claim.step.name, self.claim.step.part)?.output;
        serde_json::from_str(&result.unwrap_or_default())
            .map_err(|_| Fault::failed("the pod ended, and left no result"))
    }
}

impl Engine<'_> {
    /// Does a step or an item for the worker that has claimed it. After a stop, nothing is left: another pod goes on.
    pub fn execute_in_pod(&self, run: i64, attempt: i64, step: &str, part: i64, stop: &Stop) -> Result<()> {
        let (run, step) = (self.store.run(run)?, self.store.step(run, step, part)?);
        let claim = Claim { attempt: dayend_store::Attempt { run: run.id, number: attempt }, step, fence: None };
        self.store.transact(|store| store.confirm(&claim))?;
        let job = self.library.job_by_digest(self.store, &*self.library.current(self.store)?, &run.snapshot)?;
        let controls = Controls { stop: stop.clone(), ..Controls::default() };
        controls.rate.set(run.rate);
        let assignment = Assignment { claim, run, job };
        let finish = Execution::run(self, &assignment, controls);
        self.store.flush_log().and_then(|()| stop.check())?;
        let result = serde_json::to_string(&finish).map_err(|error| Fault::failed(error.to_string()))?;
        self.store.set_output(&assignment.claim, &result)
    }
}
