//! Takes each batch of files through its states, and tries again when a connection is lost.
//!
//! `acts` are what is done to one file, and `vanished` decides what a draft that is gone means.

mod acts;
mod vanished;

use std::time::Duration;

use dayend_port::url::without_passwords;
use dayend_record::{Fault, FaultKind, Result};

use crate::end::End;
use crate::memo::{Memo, State, new_id};
use crate::place::{Place, has_wildcard};
use crate::site::Surroundings;
use crate::{Context, IfMissing, Options, Outcome};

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
        let saved = memo.to_text();
        if context.sends_again {
            memo.unseen().into_iter().for_each(|slot| memo.batch[slot] = State::Waiting);
        }
        if memo.from != source.place.show_whole() || memo.to != target.place.show_whole() {
            if memo.has_delivered() {
                return Err(Fault::blocked(format!("this step began to transfer {} to {}", memo.from, memo.to))
                    .hint("put `from` and `to` back to finish that, or `rerun` the step to start afresh"));
            }
            memo = Memo::default();
        }
        let tried = memo.batch.len();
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
            failures: 0,
        })
    }

    pub fn finish(mut self) -> Result<Outcome> {
        while let Err(fault) = self.advance() {
            if let Err(fault) = self.recover(fault) {
                self.tidy(fault.kind);
                return Err(Fault { message: without_passwords(&fault.message), ..fault });
            }
        }
        if let Some(outcome) = self.in_doubt() {
            return Ok(outcome);
        }
        let place = &self.target.place;
        Ok(Outcome::Done(self.memo.delivered().map(|name| place.show(place.name_for(name))).collect()))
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

    /// Goes on to the end, or to a file that is in doubt.
    fn advance(&mut self) -> Result<()> {
        self.context.stop.check()?;
        if self.memo.names.is_empty() {
            self.list()?;
        }
        // A move has a stricter test of its own.
        if self.are_drafts_old && self.is_upload && !self.options.moves {
            self.look_for_uploads()?;
        }
        if !self.memo.unseen().is_empty() {
            return Ok(());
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
