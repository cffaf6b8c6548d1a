//! Advances one run as far as it can go, and ends it when it is over.

use dayend_project::{Job, Phase};
use dayend_record::{Fault, Result};
use dayend_store::{Ending, LogLevel, Move, NewAlert, Run, RunState, Step, StepState, StopCause};
use jiff::Timestamp;

use super::{Memory, Pass, alert_about};
use crate::SCHEDULER;
use crate::advance::{EXIT_FAILED, EXIT_WARNING, Next, Situation, advance, sum_up, takes_time};
use crate::scope::JobScope;

/// Of one step's items, so that a pass never has many rows to place.
const MOST_ITEMS_AT_ONCE: usize = 1024;

impl Pass<'_, '_> {
    pub(super) fn tend(&mut self, run: Run, memory: &mut Memory) -> Result<()> {
        let mut run = self.whole(run);
        let loaded = match self.job_of(&run)? {
            Ok(loaded) => loaded,
            Err(fault) => return self.give_up(&run, &fault),
        };
        let job = &loaded.definition.job;
        let scope = match JobScope::new(&loaded.definition, Some((&run.params, run.business_date))) {
            Ok(scope) => scope,
            Err(fault) => return self.give_up(&run, &fault),
        };
        let time_up = self.mind_timeout(&mut run, job)?;
        let booking = self.book_time(&run, &loaded.definition)?;
        let is_out_of_time = booking.as_ref().is_some_and(|booking| booking.is_out_of_time);
        loop {
            let mut steps = self.store.steps(run.id)?;
            steps.retain(|step| job.steps.contains_key(&step.name));
            let any_hold = run.held || steps.iter().any(|step| step.held);
            if !any_hold && !run.served {
                memory.were_free.insert(run.id);
            }
            let (mut moves, mut wakes) = (Vec::new(), Vec::from_iter(time_up));
            for (index, step) in steps.iter_mut().enumerate().filter(|(_, step)| step.state.is_under_way()) {
                moves.extend(self.tend_step(&run, job, index, step, is_out_of_time, &mut wakes)?);
            }
            let situation = Situation {
                job,
                steps: &steps,
                is_held: run.held,
                waits_for_release: run.served || memory.were_free.contains(&run.id),
                is_out_of_time,
                stop: run.stop,
                now: self.now,
            };
            match advance(&situation, &|index| scope.when(index, &steps)) {
                Next::End(state, exit_code) if moves.is_empty() => {
                    self.say_if_held(&run, any_hold && state == RunState::Blocked, memory)?;
                    memory.were_free.remove(&run.id);
                    return self.end(&run, None, state, exit_code, &steps);
                }
                Next::Moves(more) => moves.extend(more),
                Next::Wait if moves.is_empty() => moves = self.stop_waiting_for_answers(&run, job, &steps)?,
                Next::Wait | Next::End(..) => {}
            }
            for change in &moves {
                self.announce(&run, job, change)?;
                self.store.apply(run.id, change)?;
            }
            if moves.iter().all(|change| matches!(change, Move::Ready(_))) {
                let is_busy = !moves.is_empty() || steps.iter().any(|step| step.state == StepState::Running);
                self.say_if_held(&run, any_hold && !is_busy, memory)?;
                wakes.extend(booking.map(|booking| self.keep_time(&run, job, booking)).transpose()?.flatten());
                return self.store.look_again(run.id, wakes.into_iter().filter(|wake| *wake > self.now).min());
            }
        }
    }

    /// Gives the time at which the attempt will have run too long.
    fn mind_timeout(&mut self, run: &mut Run, job: &Job) -> Result<Option<Timestamp>> {
        let Some((timeout, begun)) = job.policy.timeout.zip(run.begun).filter(|_| run.stop.is_none()) else {
            return Ok(None);
        };
        let time_up = begun.checked_add(timeout.0).ok();
        if time_up.is_some_and(|time| time <= self.now) {
            self.say(run, "", LogLevel::Error, &format!("the run timed out after {timeout}"))?;
            self.store.begin_stopping(run.id, StopCause::Timeout)?;
            run.stop = Some(StopCause::Timeout);
        }
        Ok(time_up)
    }

    /// Looks after a step that is under way. One that has work going on is shown to `advance` as running.
    fn tend_step(
        &mut self,
        run: &Run,
        job: &Job,
        index: usize,
        step: &mut Step,
        is_out_of_time: bool,
        wakes: &mut Vec<Timestamp>,
    ) -> Result<Option<Move>> {
        let is_stopping = run.stop.is_some() && job.phase(index) == Phase::Main;
        let is_paused = is_stopping || run.held || step.held || is_out_of_time && takes_time(job, index);
        wakes.extend(step.wake);
        if is_paused && self.store.withdraw(run.id, &step.name)? > 0 && step.state == StepState::Ready {
            step.state = StepState::Pending;
        }
        if is_stopping {
            for child in self.store.awaited_by(run.id, &step.name)? {
                self.store.request_stop(child, SCHEDULER)?;
            }
            if step.state == StepState::Ready || step.awaits.is_some() {
                step.state = StepState::Running;
            }
        }
        if !step.waits_for_items() {
            return Ok(None);
        }
        let tally = self.store.tally(run.id, &step.name)?;
        let busy = tally.ready + tally.running + tally.awaiting;
        wakes.extend(tally.wake);
        if busy == 0 && !tally.any_pending && tally.wake.is_none() {
            let ending = sum_up(&self.store.items(run.id, &step.name)?);
            return Ok(match step.is_split() && ending.state == StepState::Succeeded {
                // The load has yet to be closed.
                true => (!is_paused).then(|| Move::Ready(step.name.clone())),
                false => Some(Move::End(step.name.clone(), ending)),
            });
        }
        let at_once = if step.is_split() { usize::MAX } else { job.steps[index].parallel() };
        let room = at_once.min(MOST_ITEMS_AT_ONCE).saturating_sub(busy);
        if !is_paused && (room > 0 && tally.any_pending || tally.wake.is_some_and(|wake| wake <= self.now)) {
            self.store.ready_items(run.id, &step.name, room)?;
            if job.steps[index].task.is_some() {
                step.state = StepState::Running;
            }
        }
        if busy > 0 {
            step.state = StepState::Running;
        }
        Ok(None)
    }

    fn say_if_held(&mut self, run: &Run, is_waiting: bool, memory: &mut Memory) -> Result<()> {
        if !is_waiting {
            memory.said_held.remove(&run.id);
        } else if memory.said_held.insert(run.id) {
            self.say(run, "", LogLevel::Warning, &format!("held; `dayend release {}` lets it go on", run.id))?;
        }
        Ok(())
    }

    fn announce(&mut self, run: &Run, job: &Job, change: &Move) -> Result<()> {
        match change {
            Move::End(name, Ending { state: StepState::Skipped, .. })
                if job.steps.get_index_of(name).is_some_and(|it| job.phase(it) != Phase::OnFailure) =>
            {
                self.say(run, name, LogLevel::Info, "skipped, since its `when` does not hold")
            }
            Move::End(name, Ending { state: StepState::Succeeded, output: Some(items), .. }) => {
                self.say(run, name, LogLevel::Info, &format!("all {items} items are through"))
            }
            Move::End(name, Ending { state: StepState::Failed, message: Some(message), .. }) => {
                self.say(run, name, LogLevel::Error, message)
            }
            Move::End(..) | Move::Ready(_) => Ok(()),
        }
    }

    /// For a run whose definition cannot be used here. No other run suffers for it.
    pub(super) fn give_up(&mut self, run: &Run, fault: &Fault) -> Result<()> {
        self.say(run, "", LogLevel::Error, &fault.to_string())?;
        self.store.interrupt_steps(run.id)?;
        self.end(run, Some(fault), RunState::Failed, EXIT_FAILED, &[])
    }

    fn end(&mut self, run: &Run, fault: Option<&Fault>, state: RunState, exit_code: i64, steps: &[Step]) -> Result<()> {
        self.store.end_run(run.current_attempt(), state, exit_code)?;
        let run = Run { state, exit_code: Some(exit_code), ..run.clone() };
        // Whoever runs a job by hand sees its exit code, and a parent tells of its children's failures.
        let alert =
            alert_for(&run, steps).filter(|alert| run.served && (run.parent.is_none() || alert.kind == "in_doubt"));
        if let Some(mut alert) = alert {
            fault.into_iter().for_each(|fault| alert.detail.insert_str(0, &format!("{fault}\n")));
            self.store.raise(&alert)?;
        }
        self.turn.ended.push(run);
        Ok(())
    }
}

fn alert_for(run: &Run, steps: &[Step]) -> Option<NewAlert> {
    let (kind, how) = match run.state {
        _ if steps.iter().any(|step| step.state == StepState::InDoubt) => ("in_doubt", "has a step in doubt"),
        RunState::Failed if run.stop == Some(StopCause::Timeout) => ("failure", "timed out"),
        RunState::Failed => ("failure", "failed"),
        RunState::Blocked => ("failure", "is blocked"),
        RunState::Stopped if run.stop.is_none() => ("failure", "was stopped"),
        RunState::Duplicate => ("warning", "met an input that was loaded before"),
        RunState::Succeeded if run.exit_code == Some(EXIT_WARNING) => ("warning", "finished with a warning"),
        _ => return None,
    };
    let trouble = |step: &Step| {
        let rejected = step.counts.map(|it| it.rejected).filter(|count| *count > 0).map(|it| format!("{it} rejected"));
        let message = step.message.clone().filter(|_| !step.state.is_through()).or(rejected);
        let message = message.or((step.rc == Some(EXIT_WARNING)).then(|| format!("return code {EXIT_WARNING}")))?;
        Some(format!("{}: {}", step.name, Fault { hint: step.hint.clone(), ..Fault::failed(message) }))
    };
    let mut lines: Vec<String> = steps.iter().filter_map(trouble).take(10).collect();
    lines.push(format!("`dayend show {} --report` has the whole story", run.id));
    Some(alert_about(run, kind, how, lines.join("\n")))
}
