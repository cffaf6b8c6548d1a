//! The loop that owns an attempt: advance, claim, execute, record.

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::Scope;
use std::time::{Duration, Instant};

use dayend_pipeline::Choices;
use dayend_port::{LEASE, Stop};
use dayend_project::{Definition, Phase};
use dayend_record::{Fault, Result};
use dayend_store::{Attempt, Claim, Ending, LogLevel, Move, Pulse, Run, RunState, Step, StepState, Store};
use jiff::Timestamp;

use crate::Engine;
use crate::advance::{EXIT_FAILED, Next, Situation, advance, failure, sum_up};
use crate::execute::{Execution, Finish};
use crate::scope::JobScope;

/// How soon a signal or a timeout is acted on.
const TICK: Duration = Duration::from_millis(25);
/// How soon an operator's stop, hold or release is.
const LOOK: Duration = Duration::from_millis(200);
/// Each takes a thread, and often a process or a connection.
const MOST_AT_ONCE: usize = 64;

pub(crate) fn drive(
    engine: &Engine,
    definition: &Definition,
    run: &Run,
    attempt: Attempt,
    choices: Choices,
    stop: &Stop,
) -> Result<()> {
    // The run's own, so that stopping a job that is another's step does not stop that job's neighbours.
    let stopping = Stop::default();
    let driven = JobScope::new(definition, Some((&run.params, run.business_date))).and_then(|scope| {
        std::thread::scope(|threads| {
            let ((endings, ended), (_alive, over)) = (channel(), channel::<()>());
            let stopping = &stopping;
            threads.spawn(move || heartbeat(engine.store, attempt, stopping, &over));
            let mut driver = Driver {
                engine,
                definition,
                run,
                attempt,
                choices,
                scope: &scope,
                stops: [stop, stopping],
                running: Vec::new(),
                endings,
                ended,
                was_free: false,
                said_held: false,
            };
            driver.drive(threads).inspect_err(|_| driver.running.iter().for_each(|running| running.stop.request()))
        })
    });
    let (state, exit_code) = driven?;
    engine.store.end_run(attempt, state, exit_code)?;
    let _ = std::fs::remove_dir(engine.work_folder.join(&run.uuid));
    Ok(())
}

/// On a connection of its own, so that a long change on the shared one cannot make a live owner look dead.
fn heartbeat(shared: &Store, attempt: Attempt, stopping: &Stop, over: &Receiver<()>) {
    let (mut own, mut renewed) = (None, Instant::now());
    while over.recv_timeout(LOOK) == Err(RecvTimeoutError::Timeout) {
        own = own.or_else(|| Store::open(shared.url()).ok());
        let renew = renewed.elapsed() > LEASE / 4;
        match own.as_ref().map(|store| store.pulse(attempt, renew)) {
            Some(Ok(Pulse::GoOn)) if renew => renewed = Instant::now(),
            Some(Ok(Pulse::Stop | Pulse::Lost)) => stopping.request(),
            _ => {}
        }
        let _ = shared.flush_log();
    }
}

struct Driver<'d> {
    engine: &'d Engine<'d>,
    definition: &'d Definition,
    run: &'d Run,
    attempt: Attempt,
    choices: Choices,
    scope: &'d JobScope<'d>,
    stops: [&'d Stop; 2],
    running: Vec<Running>,
    endings: Sender<(Claim, Finish)>,
    ended: Receiver<(Claim, Finish)>,
    /// There was a moment in this attempt when nothing was held.
    was_free: bool,
    said_held: bool,
}

struct Running {
    index: usize,
    part: i64,
    stop: Stop,
    deadline: Option<Instant>,
    timed_out: bool,
}

/// A step's index, and the most claims to take of it.
type Wanted = (usize, usize);

impl<'d> Driver<'d> {
    fn is_stopping(&self) -> bool {
        self.stops.iter().any(|stop| stop.is_requested())
    }

    fn drive(&mut self, threads: &'d Scope<'d, '_>) -> Result<(RunState, i64)> {
        let (store, job) = (self.engine.store, &self.definition.job);
        for gone in store.steps(self.run.id)?.iter().filter(|step| !job.steps.contains_key(&step.name)) {
            self.say(&gone.name, LogLevel::Warning, "it ran in an earlier attempt, and is no longer in the job");
        }
        loop {
            let (is_held, mut steps) = (store.run(self.run.id)?.held, self.steps()?);
            let any_hold = is_held || steps.iter().any(|step| step.held);
            self.was_free |= !any_hold;
            let (mut moves, mut wanted) = self.tend_items(&mut steps, is_held)?;
            let situation = Situation {
                job,
                steps: &steps,
                is_held,
                waits_for_release: self.was_free,
                is_stopping: self.is_stopping(),
                now: Timestamp::now(),
            };
            match advance(&situation, &|index| self.scope.when(index, &steps)) {
                Next::End(state, exit_code) if moves.is_empty() && self.running.is_empty() => {
                    self.say_if_held(any_hold && state == RunState::Blocked);
                    return Ok((state, exit_code));
                }
                Next::Moves(more) => moves.extend(more),
                Next::Wait | Next::End(..) => {}
            }
            let becomes_ready =
                |step: &Step| step.state == StepState::Ready || moves.contains(&Move::Ready(step.name.clone()));
            let may_start = |index: usize| !situation.is_stopping || job.phase(index) != Phase::Main;
            wanted.extend(
                (0..steps.len())
                    .filter(|&index| may_start(index) && becomes_ready(&steps[index]))
                    .map(|index| (index, 1)),
            );
            let mut room = MOST_AT_ONCE.saturating_sub(self.running.len());
            let within_room = |(index, most): (usize, usize)| {
                let most = most.min(room);
                room -= most;
                (most > 0).then(|| (job.name_of(index), most))
            };
            let wanted: Vec<(&str, usize)> = wanted.into_iter().filter_map(within_room).collect();
            if !moves.is_empty() || !wanted.is_empty() {
                self.announce(&moves);
                for claim in store.advance(self.attempt, &moves, &wanted)? {
                    self.start(claim, &steps, threads);
                }
            }
            if moves.iter().all(|change| matches!(change, Move::Ready(_))) {
                self.say_if_held(any_hold);
                self.wait(steps.iter().filter_map(|step| step.wake).filter(|wake| *wake > situation.now).min())?;
            }
        }
    }

    /// One for each of the job's steps.
    fn steps(&self) -> Result<Vec<Step>> {
        let job = &self.definition.job;
        let mut steps = self.engine.store.steps(self.run.id)?;
        steps.retain(|step| job.steps.contains_key(&step.name));
        if steps.len() == job.steps.len() {
            Ok(steps)
        } else {
            Err(Fault::blocked("another process has taken this run over"))
        }
    }

    /// Ends the steps whose items are all over, and says how many more items of the others to claim.
    /// A step with an item running is shown to `advance` as running itself.
    fn tend_items(&self, steps: &mut [Step], is_held: bool) -> Result<(Vec<Move>, Vec<Wanted>)> {
        let (store, job) = (self.engine.store, &self.definition.job);
        let (mut moves, mut wanted) = (Vec::new(), Vec::new());
        for (index, step) in
            steps.iter_mut().enumerate().filter(|(_, step)| step.state == StepState::Waiting && step.wake.is_none())
        {
            let running = self.running.iter().filter(|running| running.index == index).count();
            let is_stopping = self.is_stopping() && job.phase(index) == Phase::Main;
            match store.items_under_way(self.run.id, &step.name)? {
                None => moves.push(Move::End(step.name.clone(), sum_up(&store.items(self.run.id, &step.name)?))),
                Some(Some(due)) if due <= Timestamp::now() && !is_stopping && !is_held && !step.held => {
                    wanted.push((index, job.steps[index].parallel().saturating_sub(running)));
                }
                Some(_) => {}
            }
            if running > 0 {
                step.state = StepState::Running;
            }
        }
        Ok((moves, wanted))
    }

    fn say(&self, step: &str, level: LogLevel, text: &str) {
        self.engine.say(self.run.id, step, level, text);
    }

    fn say_if_held(&mut self, any_hold: bool) {
        let is_waiting = any_hold && self.running.is_empty();
        if is_waiting && !self.said_held {
            self.say("", LogLevel::Warning, &format!("held; `dayend release {}` lets it go on", self.run.id));
        }
        self.said_held = is_waiting;
    }

    fn announce(&self, moves: &[Move]) {
        let job = &self.definition.job;
        for change in moves {
            match change {
                Move::End(name, Ending { state: StepState::Skipped, .. })
                    if job.steps.get_index_of(name).is_some_and(|it| job.phase(it) != Phase::OnFailure) =>
                {
                    self.say(name, LogLevel::Info, "skipped, since its `when` does not hold");
                }
                Move::End(name, Ending { state: StepState::Succeeded, output: Some(items), .. }) => {
                    self.say(name, LogLevel::Info, &format!("all {items} items are through"));
                }
                Move::End(name, Ending { state: StepState::Failed, message: Some(message), .. }) => {
                    self.say(name, LogLevel::Error, message)
                }
                Move::End(..) | Move::Ready(_) => {}
            }
        }
    }

    fn start(&mut self, claim: Claim, steps: &[Step], threads: &'d Scope<'d, '_>) {
        let Some((index, _, step)) = self.definition.job.steps.get_full(&claim.step.name) else { return };
        let (stop, endings) = (Stop::default(), self.endings.clone());
        let deadline =
            step.timeout.filter(|_| step.wait.is_none()).and_then(|timeout| Instant::now().checked_add(timeout.0));
        self.running.push(Running { index, part: claim.step.part, stop: stop.clone(), deadline, timed_out: false });
        let (engine, definition, run, choices) = (self.engine, self.definition, self.run, self.choices);
        let variables = self.scope.for_step(index, Some(steps));
        threads.spawn(move || {
            let execution = Execution { engine, definition, run, claim: &claim, index, variables, choices, stop };
            let finish = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| execution.run()));
            let bug = || {
                Fault::failed("Dayend has a bug: see the panic above")
                    .hint("nothing was lost or doubled; please report it")
            };
            let _ = endings.send((claim, finish.unwrap_or_else(|_| Finish::Ended(failure(bug(), EXIT_FAILED)))));
        });
    }

    /// Until a claim ends, `wake` comes, or it is time to look at the store again.
    fn wait(&mut self, wake: Option<Timestamp>) -> Result<()> {
        let until_wake = wake.map(|wake| Duration::try_from(wake.duration_since(Timestamp::now())).unwrap_or_default());
        let until = Instant::now() + until_wake.unwrap_or(LOOK).min(LOOK);
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            let is_stopping = self.is_stopping();
            for running in &mut self.running {
                running.timed_out |=
                    !running.stop.is_requested() && running.deadline.is_some_and(|deadline| deadline <= Instant::now());
                if running.timed_out || is_stopping && self.definition.job.phase(running.index) == Phase::Main {
                    running.stop.request();
                }
            }
            if let Ok(first) = self.ended.recv_timeout(left.min(TICK)) {
                let ended: Vec<_> = std::iter::once(first).chain(self.ended.try_iter()).collect();
                return ended.into_iter().try_for_each(|(claim, finish)| self.record(&claim, finish));
            }
        }
        Ok(())
    }

    fn record(&mut self, claim: &Claim, finish: Finish) -> Result<()> {
        let (job, label) = (&self.definition.job, claim.step.label());
        let is_it =
            |running: &Running| job.name_of(running.index) == claim.step.name && running.part == claim.step.part;
        let Some(running) = self.running.iter().position(is_it).map(|at| self.running.swap_remove(at)) else {
            return Ok(());
        };
        self.engine.reporter.ended(&label);
        let mut ending = match finish {
            Finish::Items(items) => return self.engine.store.expand(claim, items.as_deref()),
            Finish::Ended(ending) => ending,
        };
        let step = &job.steps[running.index];
        if let Some(timeout) = step
            .timeout
            .filter(|_| running.timed_out && matches!(ending.state, StepState::Stopped | StepState::InDoubt))
        {
            // What a request or an upload had done by then is as unknown as after any other interruption.
            let state = if ending.state == StepState::InDoubt && !step.is_command() {
                StepState::InDoubt
            } else {
                StepState::Failed
            };
            ending = Ending { state, ..failure(Fault::failed(format!("timed out after {timeout}")), EXIT_FAILED) };
        }
        let retry = step.retry.filter(|retry| {
            ending.state == StepState::Failed && claim.step.tries < retry.times.into() && !self.is_stopping()
        });
        let told = Fault { hint: ending.hint.clone(), ..Fault::failed(ending.message.clone().unwrap_or_default()) }
            .to_string();
        match (retry, ending.state) {
            (Some(retry), _) => {
                let wait = retry.wait_after(claim.step.tries as u32);
                self.say(
                    &label,
                    LogLevel::Warning,
                    &format!(
                        "{told}\n  try {} of {} comes in {}",
                        claim.step.tries + 2,
                        retry.times + 1,
                        dayend_port::Period(wait)
                    ),
                );
                ending = Ending {
                    state: StepState::Waiting,
                    wake: Timestamp::now().checked_add(wait).ok(),
                    is_retry: true,
                    ..ending
                };
            }
            (None, StepState::Failed | StepState::Blocked | StepState::InDoubt) => {
                self.say(&label, LogLevel::Error, &told)
            }
            (None, StepState::Duplicate | StepState::Stopped) => self.say(&label, LogLevel::Warning, &told),
            (None, _) => {}
        }
        self.engine.store.finish(claim, &ending)
    }
}

impl Engine<'_> {
    /// To the log and to whoever is watching. `step` is empty for the run as a whole.
    pub(crate) fn say(&self, run: i64, step: &str, level: LogLevel, text: &str) {
        self.store.log(run, Some(step).filter(|step| !step.is_empty()), level, text);
        self.reporter.line(step, level, text);
    }
}
