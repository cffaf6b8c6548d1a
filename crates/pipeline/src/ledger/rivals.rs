//! A step meets a load that another run was working on. That is its own work only if it would write the same rows.

use std::collections::HashSet;

use dayend_command::names_a_secret;
use dayend_project::ParamType;
use dayend_record::{Fault, Result};

use super::Load;
use super::load::Worker;
use super::settle::{Resumption, Wish};
use crate::input::patterns_of;

const ITEM: &str = "item";

fn digest(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..16].to_owned()
}

impl Wish<'_> {
    pub(super) fn worker(&self) -> Worker {
        let (step, context) = (self.step, self.context);
        let render = |text: &str| context.render(text).unwrap_or_default();
        let writes: Vec<_> = step.write.iter().map(|write| (&write.when, &write.map, &write.sql)).collect();
        let rules = format!("{:?}", (&step.lookup, &step.map, &step.check, &step.filter, writes));
        let rules = rules.replace("\\n", " ").replace("\\t", " ").to_lowercase();
        let words: HashSet<&str> = rules.split(|c: char| !c.is_alphanumeric() && !"_.:".contains(c)).collect();
        let is_used = |name: &str| {
            ["params.", ":params.", ":"].iter().any(|lead| words.contains(&*format!("{lead}{}", name.to_lowercase())))
        };
        // A mended file may come under another path.
        let params = context.definition.job.params.iter();
        let params = params.filter(|(name, it)| it.ty != ParamType::Path && !names_a_secret(name) && is_used(name));
        let mut used: Vec<String> = params.map(|(name, _)| format!("params.{name}")).collect();
        let uses_item = words.iter().any(|word| word.trim_start_matches(':').split('.').next() == Some(ITEM));
        used.extend(uses_item.then(|| ITEM.to_owned()));
        let given = used.into_iter().map(|name| (name.clone(), render(&format!("${{{name}}}"))));
        let mut found = context.variables.mentioned_in(&rules);
        found.retain(|name, _| name.starts_with("steps.") || name.starts_with("env.") && !names_a_secret(name));
        Worker {
            token: context.token.clone(),
            patterns: digest(&patterns_of(step, context)),
            params: given.chain(found).map(|(name, value)| (name, digest(&value))).collect(),
        }
    }

    /// Whoever last worked on the load, unless that was this step.
    pub(super) fn rival_of<'l>(&self, load: &'l Load) -> Option<&'l Worker> {
        load.plan.worker.as_ref().filter(|worker| worker.token != self.context.token)
    }

    /// A name in the rules that the rival had another value for.
    pub(super) fn other_param(&self, load: &Load) -> Option<String> {
        let rival = self.rival_of(load)?;
        let mut own = self.worker().params.into_iter();
        own.find(|(name, value)| rival.params.get(name).is_some_and(|other| other != value)).map(|(name, _)| name)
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
        self.rival_of(load).filter(|rival| rival.patterns != self.worker().patterns)?;
        let own = resumption.left_out.iter().map(|&index| &self.inputs()[index].note);
        own.chain(resumption.dropped_from(load)).next().map(|note| &*note.name)
    }

    /// The items of a `for_each` may each want other records of one file, which can be appended only once.
    pub(super) fn refuse_other_item(&self, load: &Load, input: &str) -> Result<()> {
        let Some(rival) = self.rival_of(load).filter(|rival| rival.params.contains_key(ITEM)) else { return Ok(()) };
        let own = self.worker();
        if rival.patterns != own.patterns || own.params.get(ITEM).is_none_or(|item| *item == rival.params[ITEM]) {
            return Ok(());
        }
        Err(Fault::blocked(format!("{input} was already appended for another item, by {}", load.describe()))
            .hint("load all of it in one step; or, if each item writes other rows, add --allow-duplicate"))
    }
}
