//! `time_a_day`: the run time that a job or a user may have in a business day. It is booked while it is used.

use std::time::Duration;

use dayend_calendar::BusinessDay;
use dayend_port::Period;
use dayend_project::{Definition, Job, Policy, Settings};
use dayend_record::Result;
use dayend_store::{Run, Step, StepState, WaitKind, Waiting};
use jiff::Timestamp;

use super::Pass;
use super::needs::{is_users, waiting};
use crate::advance::takes_time;

/// A run's time is booked more often as less is left, since other runs may be using that up too.
const SHORTEST_BOOKING: Duration = Duration::from_millis(250);
const LONGEST_BOOKING: Duration = Duration::from_secs(30);

pub(super) struct Allowance {
    name: String,
    most: Period,
}

pub(super) fn allowances(run: &Run, policy: &Policy, settings: &Settings) -> Vec<Allowance> {
    let of_job = policy.limits.time_a_day.map(|most| Allowance { name: format!("job {}", run.job), most });
    let of_user = settings.limits_of(&run.actor).time_a_day.filter(|_| is_users(run));
    of_job.into_iter().chain(of_user.map(|most| Allowance { name: format!("user {}", run.actor), most })).collect()
}

/// Where a running run stands with its allowances.
pub(super) struct Booking {
    pub is_out_of_time: bool,
    next: Option<Timestamp>,
}

impl Pass<'_, '_> {
    /// The least that any has left, or else the wait for one that is used up.
    pub(super) fn time_left(
        &mut self,
        allowances: &[Allowance],
        day: &BusinessDay,
    ) -> Result<Result<Duration, Waiting>> {
        let mut least = Duration::MAX;
        for Allowance { name, most } in allowances {
            least = least.min(most.0.saturating_sub(self.store.usage(name, day.date_at(self.now))?));
            if least.is_zero() {
                return Ok(Err(waiting(
                    WaitKind::Limit,
                    name,
                    format!("{name} has had its {most} of run time for today"),
                )));
            }
        }
        Ok(Ok(least))
    }

    /// Books the time since the run was last looked at, and notes whether it must wait for the next day.
    pub(super) fn book_time(&mut self, run: &Run, definition: &Definition) -> Result<Option<Booking>> {
        let listed = self.catalog.and_then(|catalog| catalog.timetable.jobs.get(&run.job));
        let allowances = allowances(run, listed.map_or(&definition.job.policy, |it| &it.policy), &definition.settings);
        if allowances.is_empty() {
            return self.note(run, None).map(|()| None);
        }
        // Any longer, and no server was running.
        let (time, day) =
            (self.store.stop_clock(run.id)?.min(2 * LONGEST_BOOKING), definition.settings.business_day()?);
        for allowance in allowances.iter().filter(|_| !time.is_zero()) {
            self.store.add_usage(&allowance.name, day.date_at(self.now), time)?;
        }
        let left = self.time_left(&allowances, &day)?;
        let spent = left.as_ref().err().filter(|_| run.served && !run.waived);
        self.note(run, spent)?;
        let rest = left.as_ref().map_or(LONGEST_BOOKING, |left| (*left / 8).clamp(SHORTEST_BOOKING, LONGEST_BOOKING));
        Ok(Some(Booking { is_out_of_time: spent.is_some(), next: self.now.checked_add(rest).ok() }))
    }

    /// Starts the run's clock if it has work going on. Gives when to book again.
    pub(super) fn keep_time(&mut self, run: &Run, job: &Job, booking: Booking) -> Result<Option<Timestamp>> {
        let mut steps = self.store.steps(run.id)?;
        steps.retain(|step| step.state.is_under_way());
        let is_timed = |step: &&Step| job.steps.get_index_of(&step.name).is_some_and(|index| takes_time(job, index));
        let mut has_children = false;
        for step in steps.iter().filter(is_timed) {
            let tally = self.store.tally(run.id, &step.name)?;
            if step.state != StepState::Waiting || tally.ready + tally.running > 0 {
                return self.store.start_clock(run.id).map(|()| booking.next);
            }
            has_children |= step.awaits.is_some() || tally.awaiting > 0;
        }
        if has_children && !self.store.waits_only_for_answers(run.id)? {
            self.store.start_clock(run.id)?;
        }
        Ok(booking.next.filter(|_| has_children || booking.is_out_of_time))
    }
}
