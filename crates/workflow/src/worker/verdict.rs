//! What the store is to be told of an execution: after a timeout, with a retry, or handed on.

use dayend_port::Period;
use dayend_record::Fault;
use dayend_store::{Ending, LogLevel, StepState};
use jiff::Timestamp;

use super::hands::Interruption;
use crate::Engine;
use crate::advance::{EXIT_FAILED, failure};
use crate::dispatch::{Assignment, Finish};

impl Engine<'_> {
    pub(super) fn verdict(
        &self,
        assignment: &Assignment,
        interruption: Option<Interruption>,
        finish: Finish,
    ) -> Finish {
        let Assignment { claim, run, job } = assignment;
        let (label, step) = (claim.step.label(), &job.definition.job.steps[&claim.step.name]);
        self.reporter.ended(&self.library.label(run, &label));
        let Finish::Ended(mut ending) = finish else { return finish };
        // The store would spell a NUL out, and a later step would take that for the output.
        ending.output.take_if(|output| ending.state == StepState::Succeeded && output.contains('\0'));
        match (interruption, ending.state, step.timeout) {
            (Some(Interruption::OutOfTime), StepState::Stopped, _) => {
                ending = Ending { counts: ending.counts, ..Ending::of(StepState::Ready, None) };
            }
            (Some(Interruption::Leaving), StepState::Stopped, _) => {
                self.say(run, &label, LogLevel::Info, "handed on, since its worker is going or has lost the store");
                ending = Ending { counts: ending.counts, ..Ending::of(StepState::Ready, None) };
            }
            (Some(Interruption::TimedOut), StepState::Stopped | StepState::InDoubt, Some(timeout)) => {
                // What a request or an upload had done by then is as unknown as after any other interruption.
                let is_unknown = ending.state == StepState::InDoubt && !step.is_command();
                let state = if is_unknown { StepState::InDoubt } else { StepState::Failed };
                ending = Ending { state, ..failure(Fault::failed(format!("timed out after {timeout}")), EXIT_FAILED) };
            }
            _ => {}
        }
        let (tries, is_stopping) = (claim.step.tries, interruption == Some(Interruption::Ordered));
        let retry =
            step.retry.filter(|it| ending.state == StepState::Failed && tries < it.times.into() && !is_stopping);
        let told = Fault { hint: ending.hint.clone(), ..Fault::failed(ending.message.clone().unwrap_or_default()) };
        match (retry, ending.state) {
            (Some(retry), _) => {
                let wait = retry.wait_after(tries as u32);
                let next = format!("try {} of {} comes in {}", tries + 2, retry.times + 1, Period(wait));
                self.say(run, &label, LogLevel::Warning, &format!("{told}\n  {next}"));
                let wake = Some(Timestamp::now().checked_add(wait).unwrap_or(Timestamp::MAX));
                ending = Ending { state: StepState::Waiting, wake, is_retry: true, ..ending };
            }
            (None, StepState::Failed | StepState::Blocked | StepState::InDoubt) => {
                self.say(run, &label, LogLevel::Error, &told.to_string());
            }
            (None, StepState::Duplicate | StepState::Stopped) => {
                self.say(run, &label, LogLevel::Warning, &told.to_string());
            }
            (None, _) => {}
        }
        Finish::Ended(ending)
    }
}
