//! `run` and `shell` steps.

use std::time::Instant;

use dayend_command::{Exit, Launch};
use dayend_record::{Fault, Result};
use dayend_store::{Ending, LogLevel, StepState};

use super::Execution;
use crate::advance::failure;

impl Execution<'_> {
    pub(super) fn command(&self) -> Result<Ending> {
        let step = self.step();
        let (launch, secrets) = self.with_context(|context| {
            let launch = match (&step.run, &step.shell) {
                (Some(arguments), _) => context.launch(arguments, &step.env).map_err(|fault| fault.under(&["run"]))?,
                (None, text) => {
                    let Launch { folder, env, token, .. } = context.launch(&[], &step.env)?;
                    Launch::shell(text.as_deref().unwrap_or_default(), folder, env, token)
                }
            };
            Ok((launch, context.secrets()))
        })?;
        // An earlier attempt's copy may have outlived the Dayend that started it.
        if self.claim.step.started.is_some() || self.claim.step.round > 0 {
            match dayend_command::end_tree(&launch.token)? {
                0 => {}
                ended => self
                    .say(LogLevel::Warning, &format!("ended {ended} processes that an earlier attempt left running")),
            }
        }
        let began = Instant::now();
        let finished = dayend_command::run(&launch, &self.stop, &secrets, &|line| self.say(LogLevel::Output, line))?;
        let (rc, how) = match finished.exit {
            Exit::Stopped => return Ok(self.interrupted()),
            Exit::Code(code) => (i64::from(code), format!("exited with code {code}")),
            Exit::Signal(signal) => (i64::from(128 + signal), format!("was ended by signal {signal}")),
        };
        if rc == 0 || step.ok.contains(&rc) {
            self.say(LogLevel::Info, &format!("{how} after {:.2} s", began.elapsed().as_secs_f64()));
            return Ok(Ending {
                output: finished.is_whole.then_some(finished.output),
                ..Ending::of(StepState::Succeeded, Some(rc))
            });
        }
        let last_words = finished.tail.last().map(|line| format!(": {line}")).unwrap_or_default();
        Ok(Ending {
            output: Some(finished.output),
            ..failure(Fault::failed(format!("the command {how}{last_words}")), rc)
        })
    }
}
