//! A step meets a load that another run was working on. That is its own work only if it would write the same rows.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::iter::once;

use dayend_command::names_a_secret;
use dayend_port::url::without_passwords;
use dayend_project::{ParamType, Step};
use dayend_record::{Fault, Result, names};

use super::Load;
use super::load::Worker;
use super::settle::{Resumption, Wish};
use crate::Context;
use crate::input::patterns_of;

const ITEM: &str = "item";
/// A variable may be a secret whatever its name, so its digest is too short to confirm a guess.
const ENV_DIGITS: usize = 4;

fn digest(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..16].to_owned()
}

/// All that decides what the step makes of a record.
fn text_of_rules(step: &Step, context: &Context) -> String {
    let mut texts: Vec<&String> = step.map.values().chain(step.check.values()).chain(&step.filter).collect();
    for lookup in step.lookup.values() {
        texts.extend(lookup.key.values().chain(&lookup.table).chain(&lookup.query).chain(&lookup.file));
    }
    for write in &step.write {
        texts.extend(write.map.values().chain(&write.when).chain(&write.sql));
    }
    // The environment may spell the way to one database otherwise on each machine.
    let databases = step.lookup.values().flat_map(|lookup| &lookup.db);
    let mut others = Vec::from_iter(databases.map(|db| db.to_lowercase().replace("env.", "env_")));
    if let Some(program) = &step.program {
        // It finds these in its own environment. A file's path has no say, as below.
        let is_item = |name: &str| name.starts_with(ITEM) && step.for_each.iter().all(|each| each.files.is_empty());
        let given = context.variables.names().filter(|name| name.starts_with("params.") || is_item(name));
        others.extend(given.map(str::to_owned));
        let env = step.env.iter().filter(|(name, _)| !names_a_secret(name));
        texts.extend(program.run.iter().chain(env.map(|(_, text)| text)));
    }
    texts.into_iter().chain(&others).map(|text| text.replace('"', "").replace("::", " ") + "\n").collect()
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || "_.".contains(c)
}

/// A hyphen may be part of a name, or a minus.
fn words_in(text: &str) -> impl Iterator<Item = &str> {
    let hyphenated = text.split(|c| !is_in_word(c) && c != '-');
    hyphenated.flat_map(|word| once(word).chain(word.split('-')))
}

/// Every dotted name in the rules. Inside `${...}` and after SQL's colon, a word may also be a parameter's bare name.
fn names_in(rules: &str) -> BTreeSet<String> {
    let filled = rules.split("${").skip(1).flat_map(|rest| rest.split('}').take(1)).flat_map(words_in);
    let bound = rules.split(':').skip(1).filter_map(|rest| rest.split(|c| !is_in_word(c)).next());
    let params = filled.chain(bound).map(|word| format!("params.{word}"));
    params.chain(words_in(rules).map(str::to_owned)).collect()
}

/// A digest of each value in the rules that another run may have otherwise, by its name.
fn values_in_rules(step: &Step, context: &Context) -> BTreeMap<String, String> {
    let rules = text_of_rules(step, context);
    let used = names_in(&rules);
    let is_used = |name: &str| used.iter().any(|it| names::fold(it) == names::fold(name));
    // A mended file may come under another path.
    let is_path = |name: &str| context.definition.job.params.get(name).is_some_and(|it| it.ty == ParamType::Path);
    let mut values: BTreeMap<String, String> = BTreeMap::new();
    for (name, value) in context.variables.mentioned_in(&rules) {
        let key = match name.split_once('.').unwrap_or((&name, "")) {
            ("params", param) if is_used(&name) && !is_path(param) && !names_a_secret(param) => &name,
            ("steps", _) => &name,
            (ITEM, column) if !column.is_empty() || is_used(ITEM) => ITEM,
            _ => continue,
        };
        // All the columns of an item make one value.
        let so_far = values.entry(key.to_owned()).or_default();
        *so_far = digest(&format!("{so_far}{value}"));
    }
    // By the names, since one that is unset counts too.
    for (space, name) in used.iter().filter_map(|it| it.split_once('.')) {
        if space.eq_ignore_ascii_case("env") && !names_a_secret(name) {
            let value = std::env::var(name).map_or(String::new(), |value| digest(&without_passwords(&value)));
            values.insert(format!("env.{name}"), value.chars().take(ENV_DIGITS).collect());
        }
    }
    values
}

impl Wish<'_> {
    pub(super) fn worker(&self) -> Worker {
        Worker { token: self.context.token.clone(), patterns: self.patterns(), params: self.values() }
    }

    fn patterns(&self) -> String {
        digest(&patterns_of(self.step, self.context))
    }

    fn values(&self) -> BTreeMap<String, String> {
        values_in_rules(self.step, self.context)
    }

    /// Whoever last worked on the load, unless that was this step.
    pub(super) fn rival_of<'l>(&self, load: &'l Load) -> Option<&'l Worker> {
        load.plan.worker.as_ref().filter(|worker| worker.token != self.context.token)
    }

    /// A name in the rules that the rival had another value for.
    pub(super) fn other_param(&self, load: &Load) -> Option<String> {
        let rival = self.rival_of(load)?;
        let mut own = self.values().into_iter();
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
        self.rival_of(load).filter(|rival| rival.patterns != self.patterns())?;
        let own = resumption.left_out.iter().map(|&index| &self.inputs()[index].note);
        own.chain(resumption.dropped_from(load)).next().map(|note| &*note.name)
    }

    /// The items of a `for_each` may each want other records of one file, which can be appended only once.
    pub(super) fn refuse_other_item(&self, load: &Load, input: &str) -> Result<()> {
        let Some(rival) = self.rival_of(load).filter(|rival| rival.params.contains_key(ITEM)) else { return Ok(()) };
        if rival.patterns != self.patterns() || self.values().get(ITEM).is_none_or(|item| *item == rival.params[ITEM]) {
            return Ok(());
        }
        Err(Fault::blocked(format!("{input} was already appended for another item, by {}", load.describe()))
            .hint("load all of it in one step; or, if each item writes other rows, add --allow-duplicate"))
    }
}
