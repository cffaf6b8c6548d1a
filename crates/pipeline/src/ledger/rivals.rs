//! A step meets a load that another run was working on. That is its own work only if it would write the same rows.

use std::collections::HashSet;

use dayend_record::{Fault, Result};

use super::settle::{Resumption, Wish};
use super::worker::{ITEM, rules_use_the_date};
use super::{Load, Worker};

impl Wish<'_> {
    /// Whoever last worked on the load, unless that was this step.
    pub(super) fn rival_of<'l>(&self, load: &'l Load) -> Option<&'l Worker> {
        load.plan.worker.as_ref().filter(|worker| worker.token != self.worker.token)
    }

    /// A name in the rules that the rival had another value for.
    pub(super) fn other_param(&self, load: &Load) -> Option<String> {
        let rival = self.rival_of(load)?;
        self.worker.params.keys().find(|name| self.worker.differs_from(rival, name)).cloned()
    }

    /// Whether going on would give this run's rows another date than it stands for.
    pub(super) fn is_of_another_date(&self, load: &Load) -> Result<bool> {
        let differs = load.plan.business_date != self.context.business_date && !self.context.takes_any_date;
        Ok(differs && rules_use_the_date(self.step, self.context)?)
    }

    /// Whether a rival's finished load has left this step nothing to do.
    pub(super) fn is_all_in(&self, load: &Load) -> bool {
        let loaded: HashSet<&str> = load.plan.inputs.iter().map(|note| &*note.digest).collect();
        load.plan.writes_to(self.targets)
            && self.other_param(load).is_none()
            && self.inputs().iter().all(|input| !input.note.has_records() || loaded.contains(&*input.note.digest))
    }

    /// A file that only one of the two steps' patterns finds, and that going on would leave unloaded.
    pub(super) fn stranded<'s>(&'s self, load: &'s Load, resumption: &Resumption) -> Option<&'s str> {
        self.rival_of(load).filter(|rival| rival.patterns != self.worker.patterns)?;
        let own = resumption.left_out.iter().map(|&index| &self.inputs()[index].note);
        own.chain(resumption.dropped_from(load)).next().map(|note| &*note.name)
    }

    /// The items of a `for_each` may each want other records of one file, which can be appended only once.
    pub(super) fn refuse_other_item(&self, load: &Load, input: &str) -> Result<()> {
        let is_other_item =
            |rival: &Worker| rival.patterns == self.worker.patterns && self.worker.differs_from(rival, ITEM);
        if !self.rival_of(load).is_some_and(is_other_item) {
            return Ok(());
        }
        Err(Fault::blocked(format!("{input} was already appended for another item, by {}", load.describe()))
            .hint("load all of it in one step; or, if each item writes other rows, add --allow-duplicate"))
    }
}
