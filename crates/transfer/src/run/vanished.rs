//! A whole draft that is gone after an interruption was renamed, or was cleaned away. A wrong guess doubles or loses it.

use dayend_port::url::without_passwords;
use dayend_record::{Fault, FaultKind, Result};

use super::Run;
use crate::end::Content;
use crate::memo::State;
use crate::{IfExists, Outcome};

impl Run<'_> {
    pub(super) fn has_draft(&mut self, name: &str, draft: &str) -> Result<bool> {
        Ok(self.target.at(&self.destination(name), |site, path| site.draft_size(path, draft))?.is_some())
    }

    pub(super) fn delivered_earlier(&mut self, name: &str, content: Content) -> Result<State> {
        let to = self.destination(name);
        self.target.at(&to, |site, path| site.sync(path))?;
        let (from, to) = (self.source.place.show(name), self.target.place.show(&to));
        self.note(&format!("{from} was copied to {to} before the interruption"));
        Ok(State::Delivered { content })
    }

    /// Makes each upload whose draft is gone either delivered or unseen.
    pub(super) fn look_for_uploads(&mut self) -> Result<()> {
        let (mut batch, mut unpublished) = (self.memo.batch.clone(), self.tried);
        for (slot, state) in batch.iter_mut().enumerate().take(self.tried) {
            let name = self.memo.name(slot);
            let content = match state.clone() {
                State::Whole { draft, .. } if self.has_draft(&name, &draft)? => {
                    unpublished = slot;
                    break;
                }
                State::Whole { content, .. } | State::Unseen { content } => content,
                _ => continue,
            };
            *state = match self.has_arrived(&name, &content)? {
                true => self.delivered_earlier(&name, content)?,
                false => State::Unseen { content },
            };
        }
        self.memo.batch = batch;
        // The later files must not get there first.
        if self.memo.unseen().is_empty() { Ok(()) } else { self.withdraw(unpublished) }
    }

    fn has_arrived(&mut self, name: &str, content: &Content) -> Result<bool> {
        let to = self.destination(name);
        // The name was free, unless a file may be replaced. Then the old one may well have the same size.
        false_if_refused(match self.options.if_exists {
            IfExists::Replace => self.target.holds(&to, content),
            _ => self.target.stat(&to).map(|found| found.is_some_and(|it| it.size == content.stamp.size)),
        })
    }

    /// `None` if no file is unseen.
    pub(super) fn in_doubt(&self) -> Option<Outcome> {
        let unseen = self.memo.unseen();
        let is_last = self.memo.done + unseen.last()? + 1 == self.memo.names.len();
        let shown = |&slot: &usize| self.target.place.show(&self.destination(&self.memo.name(slot)));
        let names = Vec::from_iter(unseen.iter().map(shown)).join(", ");
        let why = format!("neither {names} nor its temporary file is there: it was collected, or it never arrived");
        Some(Outcome::InDoubt { why: without_passwords(&why), has_more: !is_last || self.takes_sources() })
    }

    /// For a move: the only copy is not deleted on a guess.
    pub(super) fn refuse_if_unseen(&mut self, name: &str, content: &Content) -> Result<()> {
        let to = self.destination(name);
        let has_arrived = false_if_refused(self.target.holds(&to, content))?;
        if has_arrived || self.source.stat(name)?.as_ref() != Some(&content.stamp) {
            return Ok(());
        }
        let (from, to) = (self.source.place.show(name), self.target.place.show(&to));
        let message = format!(
            "the copy of {from} is not at {to}, and its temporary file is gone: it was collected, or it never arrived"
        );
        Err(Fault::blocked(message).hint(format!("if it arrived, delete {from} and resume; if not, `rerun` the step")))
    }
}

/// A partner's folder may be for writing only.
fn false_if_refused(answer: Result<bool>) -> Result<bool> {
    answer.or_else(|fault| if fault.kind == FaultKind::Failed { Ok(false) } else { Err(fault) })
}
