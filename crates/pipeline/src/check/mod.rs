//! Finds a step's mistakes with no input and no connection.

mod reads;
mod rules;
mod writes;

use dayend_port::{BoundSql, Mode, url};
use dayend_project::{Checkpoint, Definition, Read, Step};
use dayend_record::{Fault, Result, Schema, names};
use dayend_rules::{Template, Variables};

use self::rules::names_only;
use crate::bindings::Bindings;
use crate::order::order_matters;
use crate::rejects;

/// Each takes two threads and a connection.
const MOST_PARTITIONS: usize = 64;

/// What to make of a rule that reads a field which `fields` does not declare. The file may have it all the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strictness {
    DeclaredOnly,
    /// Left until the file is read.
    Lenient,
    /// What the step reads has mistakes already, so its fields cannot be trusted.
    SyntaxOnly,
}

#[derive(Debug, Default)]
pub struct Checked {
    /// Their keys start at the step.
    pub faults: Vec<Fault>,
    /// What only a run can verify.
    pub unverified: Vec<String>,
}

struct Checker<'c> {
    definition: &'c Definition,
    variables: &'c Variables,
    found: Checked,
}

/// A route's rules, lookups and tables, as far as they are those of a step.
pub(crate) fn check_route(step: &Step, definition: &Definition, variables: &Variables) -> Vec<Fault> {
    let mut checker = Checker { definition, variables, found: Checked::default() };
    for (index, write, db) in step.write.iter().enumerate().filter_map(|(at, it)| Some((at, it, it.db.as_ref()?))) {
        checker.under(&["write", &index.to_string()], |checker| checker.table(write, db));
    }
    checker.lookups(step);
    checker.syntax(step);
    checker.found.faults
}

/// A records or sort step. `variables` may hold nulls for what is not known yet.
pub fn check(step: &Step, definition: &Definition, variables: &Variables, strictness: Strictness) -> Checked {
    let mut checker = Checker { definition, variables, found: Checked::default() };
    let format = step.read.as_ref().and_then(|read| checker.under(&["read"], |checker| checker.read(read)));
    if strictness != Strictness::SyntaxOnly {
        checker.require(step.read.is_some(), &[], "`read` is missing", "add `read: {file: PATH}`");
        checker.require(
            !step.write.is_empty(),
            &[],
            "`write` is missing",
            "add `write: {db: NAME, table: NAME}` or `write: {file: PATH}`",
        );
        checker.require(
            step.rate != Some(0),
            &["rate"],
            "expected 1 or more records a second, found 0",
            "remove it for full speed",
        );
        let takes_every_date = |read: &Read| {
            read.latest.is_none() && read.file.iter().any(|file| file.contains(['*', '?']) && !file.contains("${"))
        };
        checker.require(
            !(step.snapshot && step.read.as_ref().is_some_and(takes_every_date)),
            &["read", "file"],
            "a snapshot of this pattern would load earlier dates' files again under each new date",
            "put ${business_date} or a parameter in it, or add `latest`",
        );
        if step.sort.is_some() {
            checker.sort_output(step)
        } else {
            checker.writes(step)
        }
        checker.lookups(step);
        checker.partitions(step);
    }
    let is_exact = step.read.as_ref().is_some_and(|read| read.copybook.is_some());
    let declared = format.as_ref().and_then(|format| format.declared_schema()).filter(|schema| match strictness {
        _ if !step.lookup.is_empty() => false,
        Strictness::DeclaredOnly => true,
        Strictness::Lenient => is_exact || names_only(step, schema),
        Strictness::SyntaxOnly => false,
    });
    match (&declared, &format) {
        (Some(schema), Some(format)) => checker.bind(step, checker.shape(schema, &**format), is_exact),
        _ => checker.syntax(step),
    }
    if let Some(nested) = rejects::step_for(step) {
        let (mut inner, schema) = (Checker { definition, variables, found: Checked::default() }, rejects::schema());
        inner.writes(&nested);
        inner.bind(&nested, inner.shape(&schema, &crate::input::spool::SpoolFormat(Schema::default())), true);
        checker.found.faults.extend(inner.found.faults.into_iter().map(rejects::in_rejects));
    }
    checker.found
}

/// Statements with no record in scope, which stand under `key` beside their `db`.
pub fn check_sql(
    db: &str,
    key: &str,
    statements: &[String],
    definition: &Definition,
    variables: &Variables,
) -> Vec<Fault> {
    let mut checker = Checker { definition, variables, found: Checked::default() };
    checker.database(db);
    checker.statements(statements, key, true);
    checker.found.faults
}

impl Checker<'_> {
    fn require(&mut self, holds: bool, keys: &[&str], message: &str, hint: &str) {
        if !holds {
            self.found.faults.push(Fault::definition(message).hint(hint).under(keys));
        }
    }

    fn note<T>(&mut self, result: Result<T>, keys: &[&str]) -> Option<T> {
        result.map_err(|fault| self.found.faults.push(fault.under(keys))).ok()
    }

    /// Places whatever `check` finds under these keys.
    fn under<T>(&mut self, keys: &[&str], check: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.found.faults.len();
        let checked = check(self);
        let own = self.found.faults.split_off(before);
        self.found.faults.extend(own.into_iter().map(|fault| fault.under(keys)));
        checked
    }

    /// The text, if it can be known already.
    fn template(&mut self, text: &str, key: &str) -> Option<String> {
        self.note(Template::compile(text, self.variables), &[key])?.render().ok()
    }

    fn database(&mut self, db: &str) {
        if let Some(name) = self.template(db, "db").filter(|name| url::dialect_of(name).is_none()) {
            self.note(
                self.definition.settings.connection(&name).and_then(|url| Template::compile(url, self.variables)),
                &["db"],
            );
        }
    }

    fn statements(&mut self, statements: &[String], key: &str, are_constant: bool) {
        for (index, text) in statements.iter().enumerate() {
            let keys = [key, &index.to_string()];
            self.require(!text.contains("${"), &keys, "SQL takes no ${...}", "write :name, which binds the value");
            let first_word =
                text.trim_start().split(|c: char| !c.is_alphabetic()).next().unwrap_or_default().to_lowercase();
            let ends_transaction =
                ["begin", "start", "commit", "end", "rollback", "abort"].contains(&first_word.as_str());
            self.require(
                !ends_transaction,
                &keys,
                "Dayend begins and commits the transaction itself",
                "remove this statement",
            );
            if are_constant {
                self.note(Bindings::constant(&BoundSql::sure_and_possible_names(text).0, self.variables), &keys);
            }
        }
    }

    fn partitions(&mut self, step: &Step) {
        let Some(partitions) = step.partitions.as_ref().filter(|partitions| partitions.count != 1) else { return };
        let mut refuse =
            |is_wrong: bool, message: &str, hint: &str| self.require(!is_wrong, &["partitions"], message, hint);
        refuse(
            !(1..=MOST_PARTITIONS).contains(&partitions.count),
            &format!("expected 1 to {MOST_PARTITIONS} partitions"),
            "about one for each of the database's cores",
        );
        refuse(
            step.write.iter().any(|write| write.file.is_some()),
            "a file is written in order, so it takes no partitions",
            "remove `partitions`",
        );
        let is_one_transaction =
            step.checkpoint == Checkpoint::None || step.write.iter().any(|write| write.mode == Some(Mode::Replace));
        refuse(
            is_one_transaction,
            "a load that is all or nothing is one transaction, so it takes no partitions",
            "remove `partitions`",
        );
        let reads_query = step.read.as_ref().is_some_and(|read| read.db.is_some());
        refuse(
            partitions.range.is_some() && (!reads_query || !partitions.key.is_empty()),
            "`range` is for a query, and takes no `key`",
            "use `key` alone for a file",
        );
        for write in step.write.iter().filter(|write| write.mode == Some(Mode::Upsert)) {
            let changed = step.map.keys().chain(write.map.keys()).map(String::as_str);
            let as_read: Vec<String> = write
                .key
                .iter()
                .filter(|it| names::find(it, changed.clone()).is_none() && write.explode.is_none())
                .cloned()
                .collect();
            self.note(order_matters(step, "in an upsert the last record for a key wins", &as_read), &[]);
        }
    }
}
