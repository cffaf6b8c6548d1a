//! What a load remembers of the step that works on it: the values in its rules, which another run may have otherwise.

use std::collections::{BTreeMap, BTreeSet};

use dayend_command::names_a_secret;
use dayend_port::BoundSql;
use dayend_port::url::without_passwords;
use dayend_project::{ParamType, Step};
use dayend_record::Result;
use dayend_rules::{Expression, Template};

use super::{Load, Worker};
use crate::Context;
use crate::input::patterns_of;

pub(super) const ITEM: &str = "item";
/// A variable may be a secret whatever its name, so its digest is too short to confirm a guess.
const ENV_DIGITS: usize = 4;

impl Worker {
    pub fn of(step: &Step, context: &Context) -> Result<Worker> {
        let params = values_of(&names_in_rules(step, context)?, context);
        Ok(Worker { token: context.token.clone(), patterns: digest(&patterns_of(step, context)), params })
    }

    pub(super) fn is_of_the_run_of(&self, load: &Load) -> bool {
        load.plan.worker.as_ref().is_some_and(|other| self.token.split('/').next() == other.token.split('/').next())
    }

    /// A name that only one of them uses came with an edit of the job, and says nothing of their values.
    pub(super) fn differs_from(&self, other: &Worker, name: &str) -> bool {
        self.params.get(name).zip(other.params.get(name)).is_some_and(|(own, others)| own != others)
    }
}

fn digest(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..16].to_owned()
}

fn environment_variable(name: &str) -> Option<&str> {
    name.split_once('.').filter(|(space, _)| space.eq_ignore_ascii_case("env")).map(|(_, variable)| variable)
}

/// A program finds the date in its environment.
pub(super) fn rules_use_the_date(step: &Step, context: &Context) -> Result<bool> {
    let is_the_date = |name: &String| name.eq_ignore_ascii_case("business_date");
    Ok(step.program.is_some() || names_in_rules(step, context)?.iter().any(is_the_date))
}

/// All that may decide what the step makes of a record.
fn names_in_rules(step: &Step, context: &Context) -> Result<BTreeSet<String>> {
    let mut expressions = Vec::from_iter(step.map.values().chain(step.check.values()).chain(&step.filter));
    let (mut templates, mut statements, mut names) = (Vec::new(), Vec::new(), BTreeSet::new());
    // In a template and in SQL, a parameter also goes by its bare name.
    let mut loose_names = Vec::new();
    for lookup in step.lookup.values() {
        expressions.extend(lookup.key.values());
        templates.extend(lookup.table.iter().chain(&lookup.file));
        statements.extend(&lookup.query);
        let Some(db) = &lookup.db else { continue };
        for text in context.definition.settings.connections.get(&context.render(db)?).into_iter().chain([db]) {
            // The environment may spell the way to one database otherwise on each machine.
            loose_names.extend(Template::names_in(text)?.into_iter().filter(|it| environment_variable(it).is_none()));
        }
    }
    for write in &step.write {
        expressions.extend(write.map.values().chain(&write.when));
        statements.extend(&write.sql);
    }
    if let Some(program) = &step.program {
        let env = step.env.iter().filter(|(name, _)| !names_a_secret(name));
        templates.extend(program.run.iter().chain(env.map(|(_, text)| text)));
        // It finds these in its own environment. The path of the file that is read has no say, as below.
        let is_input = item_is_the_input(step)?;
        let is_item = |name: &str| name.starts_with(ITEM) && !is_input;
        let given = context.variables.names().filter(|name| name.starts_with("params.") || is_item(name));
        names.extend(given.map(str::to_owned));
    }
    for text in expressions {
        names.extend(Expression::names_in(text)?);
    }
    for text in templates {
        loose_names.extend(Template::names_in(text)?);
    }
    loose_names.extend(statements.into_iter().flat_map(|sql| BoundSql::sure_and_possible_names(sql).1));
    names.extend(loose_names.into_iter().flat_map(|name| [format!("params.{name}"), name]));
    Ok(names)
}

fn item_is_the_input(step: &Step) -> Result<bool> {
    let paths = step.read.iter().flat_map(|read| &read.file).map(|path| Template::names_in(path));
    let names = paths.collect::<Result<Vec<_>>>()?.concat();
    Ok(step.for_each.iter().any(|each| !each.files.is_empty()) && names.iter().any(|it| it.eq_ignore_ascii_case(ITEM)))
}

/// A digest of each value, by the name that it was declared with.
fn values_of(names: &BTreeSet<String>, context: &Context) -> BTreeMap<String, String> {
    // A mended file may come under another path.
    let is_path = |name: &str| context.definition.job.params.get(name).is_some_and(|it| it.ty == ParamType::Path);
    let mut values: BTreeMap<String, String> = BTreeMap::new();
    for (name, value) in BTreeMap::from_iter(names.iter().filter_map(|name| context.variables.spell(name))) {
        let key = match name.split_once('.').unwrap_or((name, "")) {
            ("params", param) if !is_path(param) && !names_a_secret(param) => name,
            ("steps", _) => name,
            (ITEM, _) => ITEM,
            _ => continue,
        };
        // All the columns of an item make one value.
        let so_far = values.entry(key.to_owned()).or_default();
        *so_far = digest(&format!("{so_far}{value}"));
    }
    // One that is unset counts too.
    for name in names.iter().filter_map(|name| environment_variable(name)).filter(|name| !names_a_secret(name)) {
        let value = std::env::var(name).map_or(String::new(), |value| digest(&without_passwords(&value)));
        values.insert(format!("env.{name}"), value.chars().take(ENV_DIGITS).collect());
    }
    values
}
