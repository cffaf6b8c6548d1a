//! A `wait` step. Between looks it is a row in the store, and holds no thread.

use std::time::Duration;

use dayend_project::Wait;
use dayend_record::{Fault, Result};
use dayend_store::{Ending, LogLevel, StepState};
use jiff::Timestamp;

use super::{Execution, succeeded};
use crate::original::stamp_of;

/// A run that has waited long looks less often, since there may be thousands.
const MESSAGE_POLL: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(10)];
const FILE_POLL: Duration = Duration::from_millis(500);

enum Look {
    Settled,
    Settling,
    /// It has changed since a look that was past the timeout.
    ChangedTooLate,
}

impl Execution<'_> {
    pub(super) fn wait(&self, wait: &Wait) -> Result<Ending> {
        let now = Timestamp::now();
        // The memo holds when the wait began, so that a resume does not start it again.
        let began: Option<Timestamp> =
            self.claim.step.memo.as_deref().and_then(|memo| memo.split(' ').next()?.parse().ok());
        if began.is_none() {
            self.engine.store.set_memo(self.claim, &now.to_string())?;
        }
        let later = |from: Timestamp, wait: Duration| from.checked_add(wait).unwrap_or(Timestamp::MAX);
        let since = began.unwrap_or(now);
        let mut deadline = self.step().timeout.map(|timeout| (later(since, timeout.0), timeout));
        let time = [
            wait.duration.map(|period| later(since, period.0)),
            wait.until.map(|time| self.instant_of(time.0)).transpose()?,
        ];
        let (wake, what) = match (time.into_iter().flatten().max().filter(|time| *time > now), &wait.file) {
            (Some(time), _) => (
                time,
                format!("until {}", time.to_zoned_datetime(self.definition.business_day()?.zone).strftime("%F %T")),
            ),
            (None, None) => {
                match wait.topic.as_ref().map(|topic| self.look_for_message(wait, topic, since)).transpose()? {
                    None => return Ok(succeeded(String::new())),
                    Some(Ok(ending)) => return Ok(ending),
                    Some(Err(what)) => {
                        let waited = Duration::try_from(now.duration_since(since)).unwrap_or_default();
                        (later(now, (waited / 20).clamp(MESSAGE_POLL[0], MESSAGE_POLL[1])), what)
                    }
                }
            }
            (None, Some(pattern)) => {
                let path = self
                    .with_context(|context| context.path(pattern))
                    .map_err(|fault| fault.under(&["wait", "file"]))?;
                if let Some(file) = dayend_pipeline::files_matching(&path)?.first()
                    && let Some(stamp) = stamp_of(file)
                {
                    let is_late = deadline.is_some_and(|(at, _)| at <= now);
                    match self.look_at(&format!("{stamp} {}", file.display()), wait.quiet().0, since, is_late)? {
                        Look::Settled => return Ok(succeeded(file.display().to_string())),
                        // It may have been whole by the deadline.
                        Look::Settling if is_late => deadline = None,
                        Look::Settling | Look::ChangedTooLate => {}
                    }
                }
                (later(now, FILE_POLL), format!("for {}", path.display()))
            }
        };
        if let Some((_, timeout)) = deadline.filter(|(deadline, _)| *deadline <= now) {
            self.engine.store.set_memo(self.claim, "")?;
            return Err(Fault::failed(format!("timed out after {timeout}, waiting {what}")));
        }
        let message = format!("waiting {what}");
        if self.claim.step.message.as_ref() != Some(&message) {
            self.say(LogLevel::Info, &message);
        }
        let wake = deadline.map_or(wake, |(deadline, _)| wake.min(deadline));
        Ok(Ending { wake: Some(wake), message: Some(message), ..Ending::of(StepState::Waiting, None) })
    }

    /// A file that is still being written must not be taken for the whole. Its own time cannot tell, since a share has
    /// another clock. So the memo also holds when the file was first seen as it is now, and whether a look was late.
    fn look_at(&self, state: &str, quiet: Duration, since: Timestamp, is_late: bool) -> Result<Look> {
        let (now, memo) = (Timestamp::now(), self.claim.step.memo.as_deref().unwrap_or_default());
        let mut words = memo.splitn(4, ' ').skip(1);
        let first_seen = words.next().and_then(|time| time.parse().ok());
        let (was_late, is_same) = (words.next() == Some("true"), words.next() == Some(state));
        if is_late && was_late && !is_same {
            return Ok(Look::ChangedTooLate);
        }
        let first_seen = first_seen.filter(|_| is_same).unwrap_or(now);
        let seen = format!("{since} {first_seen} {is_late} {state}");
        if seen != memo {
            self.engine.store.set_memo(self.claim, &seen)?;
        }
        let unchanged_for: Duration = now.duration_since(first_seen).try_into().unwrap_or_default();
        Ok(if unchanged_for >= quiet { Look::Settled } else { Look::Settling })
    }

    /// That time within the run's business day, which may reach past midnight.
    fn instant_of(&self, time: jiff::civil::Time) -> Result<Timestamp> {
        Ok(self.definition.business_day()?.instant(self.run.business_date, time))
    }
}
