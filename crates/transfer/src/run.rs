//! Takes each batch of files through its states, and tries again when a connection is lost.

use std::time::Duration;

use dayend_port::url::without_passwords;
use dayend_record::{Fault, FaultKind, Result};

use crate::end::{Content, End};
use crate::memo::{Memo, State, new_id};
use crate::place::{Place, has_wildcard};
use crate::retire::retire;
use crate::site::{Stamp, Surroundings, transient};
use crate::{Context, IfExists, IfMissing, Options, Outcome};

const LONGEST_PAUSE_SECONDS: u64 = 30;

pub(crate) struct Run<'a> {
    options: &'a Options,
    context: Context<'a>,
    source: End,
    target: End,
    archive: Option<End>,
    memo: Memo,
    /// The memo as it was last saved.
    saved: String,
    /// The slots whose draft an earlier try may have written to.
    spoilt: Vec<usize>,
    /// No draft from this slot on has been published, whatever became of it.
    tried: usize,
    /// Whether an earlier try may have taken a source away.
    doubt: bool,
    /// Whether the drafts are an earlier attempt's, which others have had time to remove.
    are_drafts_old: bool,
    /// Whether the files go to another party, whose cleaning up is not ours to know.
    is_upload: bool,
    /// The slots that a person must speak for.
    unseen: Vec<usize>,
    /// Tries that failed since a file last got further.
    failures: u32,
}

impl<'a> Run<'a> {
    pub fn new(options: &'a Options, context: Context<'a>) -> Result<Run<'a>> {
        let is_connection = |name: &str| !matches!((context.connection)(name), Ok(None));
        if let Some(fault) = options.faults(&is_connection, |_| true).into_iter().next() {
            return Err(fault);
        }
        let stall = Duration::from_secs(options.stall_seconds.into());
        let surroundings = Surroundings { folder: context.folder.to_owned(), stop: context.stop.clone(), stall };
        let end = |key: &str, text: &str| match Place::resolve(text, context.connection) {
            Ok(place) => Ok(End::new(place, &surroundings)),
            Err(fault) => Err(fault.under(&[key])),
        };
        let (source, target) = (end("from", &options.from)?, end("to", &options.to)?);
        let archive = options.archive.as_deref().map(|text| end("archive", text)).transpose()?;
        let mut memo = Memo::parse(context.memo)?;
        if memo.from != source.place.show_whole() || memo.to != target.place.show_whole() {
            if memo.has_delivered() {
                return Err(Fault::blocked(format!("this step began to transfer {} to {}", memo.from, memo.to))
                    .hint("put `from` and `to` back to finish that, or `rerun` the step to start afresh"));
            }
            memo = Memo::default();
        }
        let (saved, tried) = (memo.to_text(), memo.batch.len());
        let spoilt = (0..tried).collect();
        Ok(Run {
            options,
            context,
            source,
            target,
            archive,
            memo,
            saved,
            spoilt,
            tried,
            doubt: true,
            are_drafts_old: true,
            is_upload: options.is_upload(&is_connection),
            unseen: Vec::new(),
            failures: 0,
        })
    }

    pub fn finish(mut self) -> Result<Outcome> {
        while let Err(fault) = self.advance() {
            if !self.unseen.is_empty() {
                return Ok(self.in_doubt());
            }
            if let Err(fault) = self.recover(fault) {
                self.tidy(fault.kind);
                return Err(Fault { message: without_passwords(&fault.message), ..fault });
            }
        }
        let place = &self.target.place;
        Ok(Outcome::Done(self.memo.delivered().map(|name| place.show(place.name_for(name))).collect()))
    }

    fn in_doubt(&self) -> Outcome {
        let shown = |&slot: &usize| self.target.place.show(&self.destination(&self.memo.name(slot)));
        let names = Vec::from_iter(self.unseen.iter().map(shown)).join(", ");
        let why = format!("neither {names} nor its temporary file is there: it was collected, or it never arrived");
        let is_last = self.unseen.last().is_some_and(|slot| self.memo.done + slot + 1 == self.memo.names.len());
        Outcome::InDoubt { why: without_passwords(&why), has_more: !is_last || self.takes_sources() }
    }

    /// Prepares another try, or gives the fault that ends the step.
    fn recover(&mut self, fault: Fault) -> Result<()> {
        [&mut self.source, &mut self.target].into_iter().chain(&mut self.archive).for_each(End::disconnect);
        self.context.stop.check()?;
        if fault.kind != FaultKind::Transient {
            return Err(fault);
        }
        if self.failures >= self.options.reconnects {
            let message = format!("{} (try {} of {1})", fault.message, u64::from(self.failures) + 1);
            return Err(Fault { message, ..fault });
        }
        // No pause at first: most often the server only closed an idle connection.
        let pause = (2u64.saturating_pow(self.failures) / 2).min(LONGEST_PAUSE_SECONDS);
        self.note(&format!("{}; trying again in {pause} s", fault.message));
        self.failures += 1;
        self.doubt = true;
        self.context.stop.sleep(Duration::from_secs(pause))
    }

    /// Removes unfinished drafts, and lets the next attempt list afresh if this one plainly failed to deliver anything.
    /// Whatever goes wrong here, the memo still tells the next attempt what to do.
    fn tidy(&mut self, kind: FaultKind) {
        let plainly_failed = matches!(kind, FaultKind::Failed | FaultKind::Definition);
        let is_reachable = plainly_failed || !self.target.is_remote();
        if self.withdraw(self.tried).is_err() || !is_reachable {
            return;
        }
        let discarded = (0..self.memo.batch.len()).try_for_each(|slot| self.discard(slot));
        if plainly_failed && discarded.is_ok() && !self.memo.has_delivered() {
            self.memo = Memo::default();
        }
        let _ = self.save();
    }

    fn advance(&mut self) -> Result<()> {
        self.context.stop.check()?;
        if self.memo.names.is_empty() {
            self.list()?;
        }
        // A move has a stricter test of its own.
        if self.are_drafts_old && self.is_upload && !self.options.moves {
            self.take_back_unseen()?;
        }
        while !self.memo.batch.is_empty() {
            // Drafts that were whole before a kill come first: until they are settled, nothing else is known.
            self.publish_all()?;
            self.are_drafts_old = false;
            while let Some(&slot) = self.spoilt.last() {
                self.discard(slot)?;
                self.spoilt.pop();
            }
            self.each(Run::reserve)?;
            self.save()?;
            self.each(Run::copy)?;
            self.publish_all()?;
            if self.takes_sources() {
                self.save()?;
                self.each(Run::retire)?;
            }
            self.next_batch();
        }
        self.save()
    }

    /// Gives each file of the batch to `step`, which answers with its next state if it has one for it.
    fn each(&mut self, step: fn(&mut Self, usize, &str) -> Result<Option<State>>) -> Result<()> {
        for slot in 0..self.memo.batch.len() {
            self.context.stop.check()?;
            if let Some(state) = step(self, slot, &self.memo.name(slot))? {
                if !matches!(state, State::Copying { .. }) {
                    self.failures = 0;
                }
                // The only copy of a file must not be discarded with the batch, should a later file fail.
                let is_only_copy = matches!(&state, State::Whole { content, .. } if content.is_spent);
                self.memo.batch[slot] = state;
                if is_only_copy {
                    self.publish_all()?;
                }
            }
        }
        Ok(())
    }

    fn list(&mut self) -> Result<()> {
        let (names, from) = (self.source.names()?, self.source.place.show_whole());
        if names.is_empty() {
            let what = if has_wildcard(&self.source.place.name) { "no file matches" } else { "there is no file" };
            return self.missing(format!("{what} {from}"), "if that is in order, set `if_missing: skip`");
        }
        self.memo = Memo { id: new_id(), from, to: self.target.place.show_whole(), names, ..Memo::default() };
        self.next_batch();
        Ok(())
    }

    fn next_batch(&mut self) {
        self.memo.next_batch();
        (self.tried, self.doubt) = (0, false);
    }

    fn missing(&self, message: String, hint: &str) -> Result<()> {
        if self.options.if_missing == IfMissing::Fail {
            return Err(Fault::failed(message).hint(hint));
        }
        self.note(&message);
        Ok(())
    }

    fn discard(&mut self, slot: usize) -> Result<()> {
        if let State::Copying { draft } = &self.memo.batch[slot] {
            self.target.at(&self.destination(&self.memo.name(slot)), |site, path| site.discard(path, draft))?;
            self.memo.batch[slot] = State::Waiting;
        }
        Ok(())
    }

    /// Each try has a draft of its own, since a server may still be writing the last one.
    fn reserve(&mut self, slot: usize, name: &str) -> Result<Option<State>> {
        let State::Waiting = self.memo.batch[slot] else { return Ok(None) };
        let tag = format!("{:016x}", fastrand::u64(..));
        Ok(Some(State::Copying {
            draft: self.target.at(&self.destination(name), |site, path| site.reserve(path, &tag))?,
        }))
    }

    fn copy(&mut self, slot: usize, name: &str) -> Result<Option<State>> {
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

    fn publish_all(&mut self) -> Result<()> {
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
        if slot < self.tried && self.target.at(&to, |site, path| site.draft_size(path, &draft))?.is_none() {
            if self.are_drafts_old && self.options.moves {
                self.refuse_if_unseen(name, &content)?;
            }
            self.target.at(&to, |site, path| site.sync(path))?;
            self.note(&format!("{from_shown} was copied to {to_shown} before the interruption"));
            return Ok(Some(State::Delivered { content }));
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

    /// Readies the files whose draft is gone, with nothing in its place, to be sent again. Fails unless that is allowed.
    fn take_back_unseen(&mut self) -> Result<()> {
        let (mut unseen, mut unpublished) = (Vec::new(), self.tried);
        for slot in 0..self.tried {
            let State::Whole { draft, content } = self.memo.batch[slot].clone() else { continue };
            let to = self.destination(&self.memo.name(slot));
            if self.target.at(&to, |site, path| site.draft_size(path, &draft))?.is_some() {
                unpublished = slot;
                break;
            }
            // The name was free, unless a file may be replaced. Then the old one may well have the same size.
            let has_arrived = match self.options.if_exists {
                IfExists::Replace => self.target.holds(&to, &content),
                _ => self.target.stat(&to).map(|found| found.is_some_and(|it| it.size == content.stamp.size)),
            };
            unseen.extend((!false_if_refused(has_arrived)?).then_some(slot));
        }
        if unseen.is_empty() {
            return Ok(());
        }
        for &slot in &unseen {
            self.memo.batch[slot] = State::Waiting;
            self.note(&format!("nothing shows that {} arrived", self.source.place.show(&self.memo.name(slot))));
        }
        self.unseen = if self.context.repeatable { Vec::new() } else { unseen };
        // The later files must not get there first.
        self.withdraw(unpublished)?;
        if self.unseen.is_empty() { Ok(()) } else { Err(Fault::blocked("an upload is in doubt")) }
    }

    /// A draft that is gone was renamed, or was cleaned away. The only copy is not deleted on a guess.
    fn refuse_if_unseen(&mut self, name: &str, content: &Content) -> Result<()> {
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

    /// Records that the drafts from this slot on were not published, so that their absence will mean nothing.
    fn withdraw(&mut self, first: usize) -> Result<()> {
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

    fn retire(&mut self, slot: usize, name: &str) -> Result<Option<State>> {
        let State::Delivered { content } = &self.memo.batch[slot] else { return Ok(None) };
        let outcome = retire(&mut self.source, self.archive.as_mut(), name, content, self.doubt, &self.memo.id)?;
        self.note(&outcome);
        Ok(Some(State::Finished))
    }

    fn takes_sources(&self) -> bool {
        self.options.moves || self.archive.is_some()
    }

    fn destination(&self, name: &str) -> String {
        self.target.place.name_for(name).to_owned()
    }

    fn save(&mut self) -> Result<()> {
        let text = self.memo.to_text();
        if text != self.saved {
            (self.context.save_memo)(&text)?;
            self.saved = text;
        }
        Ok(())
    }

    fn note(&self, text: &str) {
        (self.context.note)(&without_passwords(text));
    }
}

/// A partner's folder may be for writing only.
fn false_if_refused(answer: Result<bool>) -> Result<bool> {
    answer.or_else(|fault| if fault.kind == FaultKind::Failed { Ok(false) } else { Err(fault) })
}
