//! `run` and `shell` steps.

use std::time::Instant;

use dayend_command::{Exit, Launch};
use dayend_record::{Fault, Result};
use dayend_store::{Ending, LogLevel, StepState};

use super::Execution;
use crate::advance::failure;

impl Execution<'_> {
    pub(super) fn launch(&self) -> Result<Launch> {
        let step = self.step();
        self.with_context(|context| match (&step.run, &step.shell) {
            (Some(arguments), _) => context.launch(arguments, &step.env).map_err(|fault| fault.under(&["run"])),
            (None, text) => {
                let Launch { folder, env, token, .. } = context.launch(&[], &step.env)?;
                Ok(Launch::shell(text.as_deref().unwrap_or_default(), folder, env, token))
            }
        })
    }

    pub(super) fn command(&self) -> Result<Ending> {
        let (launch, secrets) = (self.launch()?, self.secrets()?);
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
        let rc = match finished.exit {
            Exit::Stopped => return Ok(self.interrupted()),
            Exit::Code(code) => i64::from(code),
            Exit::Signal(signal) => i64::from(128 + signal),
        };
        let (is_ok, took) = (self.is_ok(rc), began.elapsed().as_secs_f64());
        let how = if is_ok { format!("{} after {took:.2} s", finished.exit) } else { finished.exit.to_string() };
        let output = Some(finished.output).filter(|_| finished.is_whole || !is_ok);
        Ok(self.ending_of_command(rc, &how, output, finished.tail.last().cloned()))
    }

    fn is_ok(&self, rc: i64) -> bool {
        rc == 0 || self.step().ok.contains(&rc)
    }

    pub(super) fn ending_of_command(
        &self,
        rc: i64,
        how: &str,
        output: Option<String>,
        last_words: Option<String>,
    ) -> Ending {
        if self.is_ok(rc) {
            self.say(LogLevel::Info, how);
            return Ending { output, ..Ending::of(StepState::Succeeded, Some(rc)) };
        }
        let last_words = last_words.map(|line| format!(": {line}")).unwrap_or_default();
        Ending { output, ..failure(Fault::failed(format!("the command {how}{last_words}")), rc) }
    }
}
