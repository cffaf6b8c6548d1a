//! `http` and `transfer` steps.

use dayend_http::Answer;
use dayend_record::{Fault, Result};
use dayend_store::{Ending, LogLevel, StepState};
use dayend_transfer::Outcome;

use super::{Execution, is_repeatable, succeeded};
use crate::advance::{EXIT_FAILED, failure};

impl Execution<'_> {
    pub(super) fn http(&self, written: &dayend_http::Options) -> Result<Ending> {
        let mut options = written.clone();
        self.with_context(|context| {
            options.texts_mut().into_iter().try_for_each(|(keys, text)| {
                let rendered = if keys == ["url"] {
                    context.render_url(text, &dayend_http::escape_for_url)
                } else {
                    context.render(text)
                };
                *text = rendered.map_err(|fault| {
                    fault.under(&keys.iter().map(String::as_str).collect::<Vec<_>>()).under(&["http"])
                })?;
                Ok(())
            })
        })?;
        match dayend_http::call(&options, &self.definition.folder, &self.key(), &self.stop, &self.secrets()?)? {
            Answer::Answered { status, is_ok: true, body, is_whole } => {
                self.say(LogLevel::Info, &format!("answered with status {status}"));
                Ok(Ending { output: is_whole.then_some(body), ..succeeded(String::new()) })
            }
            Answer::Answered { status, body, .. } => {
                let fault = Fault::failed(format!("answered with status {status}: {}", dayend_record::quote(&body)));
                Ok(Ending { output: Some(body), ..failure(fault, EXIT_FAILED) })
            }
            Answer::InDoubt(_) if self.stop.is_requested() => Ok(self.interrupted()),
            Answer::InDoubt(why) if is_repeatable(self.step(), self.definition) => Err(Fault::failed(why)),
            Answer::InDoubt(why) => Ok(self.in_doubt(&why)),
        }
    }

    pub(super) fn transfer(&self, written: &dayend_transfer::Options) -> Result<Ending> {
        let mut options = written.clone();
        let outcome = self.with_context(|context| {
            for (key, text) in options.texts_mut() {
                *text = context.render(text).map_err(|fault| fault.under(&["transfer", key]))?;
            }
            let connection =
                |name: &str| self.definition.settings.connections.get(name).map(|url| context.render(url)).transpose();
            let step = &self.claim.step;
            let context = dayend_transfer::Context {
                folder: &self.definition.folder,
                connection: &connection,
                // What blocks a transfer is its memo, so a rerun starts afresh.
                memo: step.memo.as_deref().filter(|_| step.rerun_from != Some(StepState::Blocked)),
                save_memo: &|memo| self.engine.store.set_memo(self.claim, memo),
                sends_again: step.rerun_from == Some(StepState::InDoubt),
                stop: &self.stop,
                note: &|text| self.say(LogLevel::Info, text),
            };
            dayend_transfer::transfer(&options, context)
        })?;
        Ok(match outcome {
            Outcome::Done(moved) => succeeded(moved.join("\n")),
            Outcome::InDoubt { why, has_more: false } => self.in_doubt(&why),
            Outcome::InDoubt { why, has_more: true } => {
                let hint = format!(
                    "`dayend rerun {} {}` sends it again, and does the rest of the step. If it did arrive, first move \
                     its source away and set `if_missing: skip`",
                    self.run.id,
                    self.claim.step.label()
                );
                Ending { hint: Some(hint), ..self.in_doubt(&why) }
            }
        })
    }
}
