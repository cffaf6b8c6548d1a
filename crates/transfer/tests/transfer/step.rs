//! Runs a transfer as a job's step does.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use dayend_port::Stop;
use dayend_record::{Fault, FaultKind, Result};
use dayend_transfer::{Context, Options, Outcome, transfer};
use serde_json::Value;
use tempfile::TempDir;

use crate::partner::{Partner, Shelf};

/// The moments at which a transfer calls out: around each save, and after each act.
#[derive(Clone, Copy)]
pub enum Event<'a> {
    Saving,
    Saved(&'a str),
    Note(&'a str),
}

pub struct Step<'a> {
    pub project: TempDir,
    pub here: Shelf<'a>,
    pub there: Shelf<'a>,
    /// Of the connection `partner`.
    pub url: String,
    pub memo: RefCell<Option<String>>,
    /// A person has asked for a rerun since the memo was saved.
    pub is_rerun: Cell<bool>,
    pub stop: Stop,
}

impl<'a> Step<'a> {
    pub fn new(partner: &'a Partner) -> Step<'a> {
        partner.proxy.reset();
        let (project, (there, url)) = (TempDir::new().unwrap(), partner.new_base());
        let here = Shelf::Folder(project.path().to_owned());
        Step { project, here, there, url, memo: RefCell::default(), is_rerun: Cell::new(false), stop: Stop::default() }
    }

    /// Where a place that starts with this prefix is.
    pub fn side(&self, prefix: &str) -> &Shelf<'a> {
        if prefix.is_empty() { &self.here } else { &self.there }
    }

    /// In a new run, with no memo.
    pub fn run(&self, options: &Value) -> Result<Vec<String>> {
        self.memo.take();
        self.resume(options)
    }

    pub fn resume(&self, options: &Value) -> Result<Vec<String>> {
        self.watch(options, &|_| ())
    }

    pub fn watch(&self, options: &Value, watcher: &dyn Fn(Event)) -> Result<Vec<String>> {
        let options: Options = serde_json::from_value(options.clone()).unwrap();
        let memo = self.memo.borrow().clone();
        let context = Context {
            folder: self.project.path(),
            connection: &|name| Ok((name == "partner").then(|| self.url.clone())),
            memo: memo.as_deref(),
            save_memo: &|text| {
                watcher(Event::Saving);
                self.memo.replace(Some(without_secret(text).to_owned()));
                self.is_rerun.set(false);
                watcher(Event::Saved(text));
                Ok(())
            },
            sends_again: self.is_rerun.get(),
            stop: &self.stop,
            note: &|text| watcher(Event::Note(without_secret(text))),
        };
        let result = transfer(&options, context);
        without_secret(&format!("{result:?}"));
        match result? {
            Outcome::Done(delivered) => Ok(delivered),
            Outcome::InDoubt { why, has_more } => Err(Fault::blocked(format!("in doubt: {why}; more: {has_more}"))),
        }
    }

    /// Dies at the first event that `is_fatal`. Unwinding runs none of the transfer's own cleaning up, so it leaves
    /// what a kill would. False if the transfer finished first.
    pub fn kill(&self, options: &Value, is_fatal: &dyn Fn(Event) -> bool) -> bool {
        struct Killed;
        let watcher = |event: Event| {
            if is_fatal(event) {
                resume_unwind(Box::new(Killed));
            }
        };
        let ended = catch_unwind(AssertUnwindSafe(|| self.watch(options, &watcher).unwrap()));
        ended.is_err_and(|cause| cause.is::<Killed>() || resume_unwind(cause))
    }

    pub fn kill_at(&self, options: &Value, events: usize) -> bool {
        let seen = Cell::new(0);
        self.kill(options, &|_| seen.replace(seen.get() + 1) == events)
    }
}

/// Every test server's password starts so.
pub fn without_secret(text: &str) -> &str {
    assert!(!text.contains("s3cret") && !text.contains("X-Amz-"), "{text}");
    text
}

#[track_caller]
pub fn assert_fault(result: Result<Vec<String>>, kind: FaultKind, words: &str) -> Fault {
    let fault = result.unwrap_err();
    assert!(fault.kind == kind && fault.to_string().contains(words), "{fault:?}");
    fault
}
