//! The acts that take one file of the batch to its next state.

use dayend_record::{Fault, FaultKind, Result};

use super::Run;
use crate::IfExists;
use crate::end::Content;
use crate::memo::State;
use crate::retire::retire;
use crate::site::{Stamp, transient};

impl Run<'_> {
    pub(super) fn discard(&mut self, slot: usize) -> Result<()> {
        if let State::Copying { draft } = &self.memo.batch[slot] {
            self.target.at(&self.destination(&self.memo.name(slot)), |site, path| site.discard(path, draft))?;
            self.memo.batch[slot] = State::Waiting;
        }
        Ok(())
    }

    /// Each try has a draft of its own, since a server may still be writing the last one.
    pub(super) fn reserve(&mut self, slot: usize, name: &str) -> Result<Option<State>> {
        let State::Waiting = self.memo.batch[slot] else { return Ok(None) };
        let tag = format!("{:016x}", fastrand::u64(..));
        Ok(Some(State::Copying {
            draft: self.target.at(&self.destination(name), |site, path| site.reserve(path, &tag))?,
        }))
    }

    pub(super) fn copy(&mut self, slot: usize, name: &str) -> Result<Option<State>> {
        let State::Copying { draft } = self.memo.batch[slot].clone() else { return Ok(None) };
        self.spoilt.push(slot);
        self.tried = self.tried.min(slot);
        let to = self.destination(name);
        let state = match self.source.stat(name)? {
            Some(stamp) => {
                let copy = |run: &mut Self| run.source.copy(name, &stamp, &mut run.target, &to, &draft);
                // A server may give a file out only once, so one that is wanted anyway is not read just to compare it.
                let is_wanted = self.source.is_remote() && self.options.if_exists == IfExists::Replace;
                let copied = is_wanted.then(|| copy(self)).transpose()?;
                match self.meet_existing(name, &stamp, copied.clone())? {
                    Some(state) => state,
                    None => {
                        let content = copied.map_or_else(|| copy(self), Ok)?;
                        self.spoilt.pop();
                        return Ok(Some(State::Whole { draft, content }));
                    }
                }
            }
            None => {
                let message = format!("{} was listed, but is gone", self.source.place.show(name));
                self.missing(message, "put it back, or set `if_missing: skip` to go on without it")?;
                State::Skipped
            }
        };
        self.discard(slot)?;
        self.spoilt.pop();
        Ok(Some(state))
    }

    /// The state that a file at the destination leads to, or `None` if the way is free.
    fn meet_existing(&mut self, name: &str, stamp: &Stamp, known: Option<Content>) -> Result<Option<State>> {
        let to = self.destination(name);
        let Some(existing) = self.target.stat(&to)? else { return Ok(None) };
        let shown = self.target.place.show(&to);
        if existing.size == stamp.size {
            let content = known.map_or_else(|| self.source.content(name, stamp), Ok)?;
            if self.target.holds(&to, &content)? {
                if self.takes_sources() {
                    self.source.check_distinct(name, &mut self.target, &to, &self.memo.id)?;
                }
                self.target.at(&to, |site, path| site.sync(path))?;
                self.note(&format!("{shown} is there already, with the same content"));
                return Ok(Some(State::Delivered { content }));
            }
        }
        match self.options.if_exists {
            IfExists::Replace => Ok(None),
            IfExists::Skip => {
                self.note(&format!("{shown} exists with other content, so {} stays", self.source.place.show(name)));
                Ok(Some(State::Skipped))
            }
            IfExists::Fail => Err(Fault::failed(format!("{shown} exists with other content"))
                .hint("move it away, or set `if_exists` to replace or skip")),
        }
    }

    pub(super) fn publish_all(&mut self) -> Result<()> {
        if !self.memo.batch.iter().any(|state| matches!(state, State::Whole { .. })) {
            return Ok(());
        }
        self.save()?;
        self.each(Run::publish)
    }

    fn publish(&mut self, slot: usize, name: &str) -> Result<Option<State>> {
        let State::Whole { draft, content } = self.memo.batch[slot].clone() else { return Ok(None) };
        let to = self.destination(name);
        let (from_shown, to_shown) = (self.source.place.show(name), self.target.place.show(&to));
        if slot < self.tried && !self.has_draft(name, &draft)? {
            if self.are_drafts_old && self.options.moves {
                self.refuse_if_unseen(name, &content)?;
            }
            return self.delivered_earlier(name, content).map(Some);
        }
        // Drafts are published in order, so none after this one has been.
        self.tried = self.tried.min(slot + 1);
        if self.options.if_exists != IfExists::Replace && self.target.stat(&to)?.is_some() {
            self.withdraw(slot)?;
            return Err(transient(format!("{to_shown} appeared during the copy")));
        }
        self.tried = slot + 1;
        if let Err(fault) = self.target.at(&to, |site, path| site.publish(path, &draft)) {
            if fault.kind == FaultKind::Failed {
                self.withdraw(slot)?;
            }
            return Err(fault);
        }
        self.note(&format!("copied {from_shown} to {to_shown} ({} bytes)", content.stamp.size));
        Ok(Some(State::Delivered { content }))
    }

    /// Records that the drafts from this slot on were not published, so that their absence will mean nothing.
    pub(super) fn withdraw(&mut self, first: usize) -> Result<()> {
        let mut batch = self.memo.batch.clone();
        for (slot, state) in batch.iter_mut().enumerate().skip(first) {
            if let State::Whole { draft, .. } = state {
                *state = State::Copying { draft: std::mem::take(draft) };
                self.spoilt.push(slot);
            }
        }
        // Until that is saved, no draft may be discarded.
        let before = std::mem::replace(&mut self.memo.batch, batch);
        self.save().inspect_err(|_| self.memo.batch = before)
    }

    pub(super) fn retire(&mut self, slot: usize, name: &str) -> Result<Option<State>> {
        let State::Delivered { content } = &self.memo.batch[slot] else { return Ok(None) };
        let outcome = retire(&mut self.source, self.archive.as_mut(), name, content, self.doubt, &self.memo.id)?;
        self.note(&outcome);
        Ok(Some(State::Finished))
    }
}
