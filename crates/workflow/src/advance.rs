//! What a run does next, given its definition and the state of its steps. Nothing here touches the world.

use dayend_project::{Job, Phase};
use dayend_record::{Counts, Fault, FaultKind, Result};
use dayend_store::{Ending, Move, RunState, Step, StepState, StopCause};
use jiff::Timestamp;

pub(crate) const EXIT_CLEAN: i64 = 0;
pub(crate) const EXIT_DEFINITION: i64 = 2;
pub(crate) const EXIT_WARNING: i64 = 4;
pub(crate) const EXIT_FAILED: i64 = 8;
pub(crate) const EXIT_DONE_ALREADY: i64 = 10;
pub(crate) const EXIT_BLOCKED: i64 = 12;
pub(crate) const EXIT_STOPPED: i64 = 16;

/// For a fault that ends a command outside any step.
pub fn exit_code_of(fault: &Fault) -> i64 {
    match fault.kind {
        FaultKind::Definition => EXIT_DEFINITION,
        FaultKind::Failed | FaultKind::Transient => EXIT_FAILED,
        FaultKind::Blocked => EXIT_BLOCKED,
        FaultKind::Stopped => EXIT_STOPPED,
    }
}

pub(crate) struct Situation<'s> {
    pub job: &'s Job,
    /// One for each of the job's steps, in its order.
    pub steps: &'s [Step],
    pub is_held: bool,
    /// The hold came during this attempt, so its release is likely to come too.
    pub waits_for_release: bool,
    /// It has had its run time for the day.
    pub is_out_of_time: bool,
    pub stop: Option<StopCause>,
    pub now: Timestamp,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Next {
    Moves(Vec<Move>),
    /// Nothing can change until a step ends, a time comes or a person acts.
    Wait,
    End(RunState, i64),
}

/// `when` says whether the step at an index is to run.
pub(crate) fn advance(situation: &Situation, when: &dyn Fn(usize) -> Result<bool>) -> Next {
    let main = match situation.advance_phase(Phase::Main, true, when) {
        Ok(state) => state,
        Err(next) => return next,
    };
    let cleaning = [(Phase::OnFailure, main == RunState::Failed), (Phase::Finally, true)];
    let mut state = main;
    for (phase, is_due) in cleaning {
        match situation.advance_phase(phase, is_due, when) {
            // A handler never turns a failure into a success, but its own failure counts.
            Ok(own) if state == RunState::Succeeded => state = own,
            Ok(_) => {}
            Err(next) => return next,
        }
    }
    Next::End(state, situation.exit_code(state))
}

/// Whether the step counts against a `time_a_day`. Waiting does not, and cleaning up is always allowed.
pub(crate) fn takes_time(job: &Job, index: usize) -> bool {
    job.phase(index) == Phase::Main && job.steps[index].wait.is_none() && job.steps[index].task.is_none()
}

impl Situation<'_> {
    fn in_phase(&self, phase: Phase) -> impl Iterator<Item = (usize, &Step)> + Clone {
        self.steps.iter().enumerate().filter(move |(index, _)| self.job.phase(*index) == phase)
    }

    /// For each step, whether it comes after one that is being done again, beyond steps that stay done.
    fn behind_a_repeat(&self) -> Vec<bool> {
        let mut behind = vec![false; self.steps.len()];
        let is_repeating = |step: &Step| step.round > 0 && !step.state.is_through();
        if self.steps.iter().any(is_repeating) {
            let mut successors = vec![Vec::new(); self.steps.len()];
            for index in 0..self.steps.len() {
                self.job.predecessors(index).into_iter().for_each(|before| successors[before].push(index));
            }
            let mut pending: Vec<usize> = (0..self.steps.len()).filter(|it| is_repeating(&self.steps[*it])).collect();
            while let Some(index) = pending.pop() {
                pending.extend(successors[index].iter().filter(|it| !std::mem::replace(&mut behind[**it], true)));
            }
        }
        behind
    }

    /// How the phase ended, or else what to do until it does.
    fn advance_phase(
        &self,
        phase: Phase,
        is_due: bool,
        when: &dyn Fn(usize) -> Result<bool>,
    ) -> Result<RunState, Next> {
        // Cleaning up is the one thing that a stop still allows.
        let is_stopping = self.stop.is_some() && phase == Phase::Main;
        let is_lost = phase == Phase::Main && self.in_phase(phase).any(|(_, it)| it.state.is_lost());
        // An answer that comes while the run cleans up must start nothing.
        let has_begun = |phase| self.in_phase(phase).any(|(_, it)| it.state != StepState::Pending);
        let is_given_up = is_lost && (has_begun(Phase::OnFailure) || has_begun(Phase::Finally));
        let (mut moves, mut is_busy, mut is_held) = (Vec::new(), false, false);
        let behind_a_repeat = self.behind_a_repeat();
        for (index, step) in self.in_phase(phase) {
            let end = |ending| Move::End(step.name.clone(), ending);
            let is_next = step.state == StepState::Pending
                && !behind_a_repeat[index]
                && self.job.predecessors(index).iter().all(|&it| self.steps[it].state.is_through());
            let is_awake = step.state == StepState::Waiting && step.wake.is_some_and(|wake| wake <= self.now);
            match step.state {
                StepState::Running => is_busy = true,
                _ if is_stopping || is_given_up => {}
                StepState::Pending if !is_due => moves.push(end(Ending::of(StepState::Skipped, None))),
                _ if (is_next || is_awake) && (step.held || self.is_held) => is_held = true,
                _ if is_next && self.is_out_of_time && takes_time(self.job, index) => is_busy |= !is_lost,
                _ if is_awake => moves.push(Move::Ready(step.name.clone())),
                _ if is_next => moves.push(match when(index) {
                    Ok(true) => Move::Ready(step.name.clone()),
                    Ok(false) => end(Ending::of(StepState::Skipped, None)),
                    Err(fault) => end(failure(fault, EXIT_FAILED)),
                }),
                // A task outlives its attempt, so one that cannot succeed does not wait for the answer.
                StepState::Waiting if is_lost && self.job.steps[index].task.is_some() => {}
                state => is_busy |= state.is_under_way(),
            }
        }
        if !moves.is_empty() {
            return Err(Next::Moves(moves));
        }
        if is_busy || is_held && self.waits_for_release && self.stop.is_none() {
            return Err(Next::Wait);
        }
        let states = self.in_phase(phase).map(|(_, step)| step.state);
        let any = |wanted: &[StepState]| states.clone().any(|state| wanted.contains(&state));
        Ok(match () {
            () if states.clone().all(StepState::is_through) => RunState::Succeeded,
            () if any(&[StepState::Failed]) => RunState::Failed,
            () if is_stopping && self.stop == Some(StopCause::Timeout) => RunState::Failed,
            () if is_stopping => RunState::Stopped,
            () if any(&[StepState::Blocked, StepState::InDoubt]) => RunState::Blocked,
            () if any(&[StepState::Stopped]) => RunState::Stopped,
            () if is_held => RunState::Blocked,
            () if any(&[StepState::Duplicate]) && !any(&[StepState::Pending]) && self.loaded_beside_duplicates() => {
                RunState::Succeeded
            }
            () if any(&[StepState::Duplicate]) => RunState::Duplicate,
            () => RunState::Failed,
        })
    }

    /// Whether a step that leads to no duplicate has written records. Then the run was not "already done".
    fn loaded_beside_duplicates(&self) -> bool {
        let duplicates = self.steps.iter().enumerate().filter(|(_, step)| step.state == StepState::Duplicate);
        let leading: Vec<Vec<bool>> = duplicates.map(|(index, _)| self.job.ancestors(index)).collect();
        self.in_phase(Phase::Main)
            .any(|(index, step)| step.counts.is_some_and(|it| it.written > 0) && leading.iter().all(|it| !it[index]))
    }

    fn exit_code(&self, state: RunState) -> i64 {
        let did_nothing = |(_, step): (usize, &Step)| match step.state {
            StepState::Failed => step.rc == Some(EXIT_DEFINITION) && step.counts.is_some_and(|counts| counts.read == 0),
            state => matches!(state, StepState::Pending | StepState::Skipped),
        };
        match state {
            RunState::Succeeded
                if self
                    .steps
                    .iter()
                    .any(|step| step.rc == Some(EXIT_WARNING) || step.state == StepState::Duplicate) =>
            {
                EXIT_WARNING
            }
            RunState::Succeeded => EXIT_CLEAN,
            RunState::Duplicate => EXIT_DONE_ALREADY,
            RunState::Blocked => EXIT_BLOCKED,
            RunState::Stopped => EXIT_STOPPED,
            _ if self.in_phase(Phase::Main).all(did_nothing)
                && self.in_phase(Phase::Main).any(|(_, it)| it.state == StepState::Failed) =>
            {
                EXIT_DEFINITION
            }
            _ => EXIT_FAILED,
        }
    }
}

pub(crate) fn failure(fault: Fault, rc: i64) -> Ending {
    Ending { message: Some(fault.message), hint: fault.hint, ..Ending::of(StepState::Failed, Some(rc)) }
}

/// How a step ends once none of its items is under way: as its worst item did.
pub(crate) fn sum_up(items: &[Step]) -> Ending {
    let counts = items.iter().filter_map(|item| item.counts).fold(Counts::default(), |sum, counts| sum + counts);
    let in_state = |state: StepState| items.iter().filter(move |item| item.state == state);
    let duplicates = in_state(StepState::Duplicate).count();
    let troubles =
        [StepState::Failed, StepState::InDoubt, StepState::Blocked, StepState::Stopped, StepState::Duplicate];
    let worst = troubles.into_iter().find_map(|state| in_state(state).next());
    let ending = match worst.filter(|worst| worst.state != StepState::Duplicate || duplicates == items.len()) {
        Some(item) => {
            let (count, why) = (in_state(item.state).count(), item.message.as_deref().unwrap_or_default());
            let message = format!(
                "{count} of {} items ended as {}. The first is {}: {why}",
                items.len(),
                item.state.word(),
                item.label()
            );
            Ending { message: Some(message), hint: item.hint.clone(), ..Ending::of(item.state, item.rc) }
        }
        None => {
            let highest = items.iter().filter(|item| item.state.is_through()).filter_map(|item| item.rc).max();
            Ending::of(
                StepState::Succeeded,
                Some(if duplicates > 0 { EXIT_WARNING } else { highest.unwrap_or(EXIT_CLEAN) }),
            )
        }
    };
    Ending { counts: Some(counts), output: Some(items.len().to_string()), ..ending }
}
