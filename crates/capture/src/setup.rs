//! Printing, installing, verifying and removing.

use std::collections::{BTreeMap, BTreeSet};

use dayend_port::{Database, Dialect, in_transaction};
use dayend_record::{Fault, Result, thousands};
use serde::de::IgnoredAny;

use crate::triggers::Triggers;
use crate::{Capture, Change, Operation};

/// All or nothing, where the database can do that.
fn run(database: &mut dyn Database, statements: &[String]) -> Result<()> {
    let run_all =
        |database: &mut dyn Database| statements.iter().try_for_each(|sql| database.execute(sql, &[]).map(drop));
    match database.dialect() {
        Dialect::Mysql => run_all(database).inspect_err(|_| _ = database.execute("unlock tables", &[])),
        Dialect::Postgres | Dialect::Sqlite => {
            in_transaction(database, |database| database.lock_definitions().and_then(|()| run_all(database)))
        }
    }
}

fn exists(database: &mut dyn Database, sql_name: &str) -> Result<bool> {
    Ok(database.describe(&sql_name.replace('`', "\""), false)?.exists)
}

/// None wait in an outbox that is not there.
fn count_waiting(database: &mut dyn Database, outbox: &str) -> Result<u64> {
    if !exists(database, outbox)? {
        return Ok(0);
    }
    database.query_one(&format!("select count(*) from {outbox}"), &[])?.take()
}

impl Capture {
    /// What [`install`](Self::install) would run, for the database's own client.
    pub fn script(&self, database: &mut dyn Database) -> Result<String> {
        let triggers = Triggers::of(self, database)?;
        triggers.try_out(database)?;
        let statements = triggers.install()?;
        Ok(match database.dialect() {
            Dialect::Mysql => format!("delimiter //\n\n{}\n//\n\ndelimiter ;\n", statements.join("\n//\n\n")),
            Dialect::Postgres | Dialect::Sqlite => format!("begin;\n\n{};\n\ncommit;\n", statements.join(";\n\n")),
        })
    }

    /// Makes the outbox and the triggers, or brings the triggers up to date. Messages in the outbox stay.
    pub fn install(&self, database: &mut dyn Database) -> Result<()> {
        let triggers = Triggers::of(self, database)?;
        triggers.try_out(database)?;
        if self.verify(database)?.is_empty() {
            return Ok(());
        }
        let fail = |fault: Fault| fault.context(format!("cannot install the triggers on {}", triggers.table.name));
        run(database, &triggers.install()?).map_err(fail)
    }

    /// What keeps the capture from working as it is defined. Nothing, if all is well.
    pub fn verify(&self, database: &mut dyn Database) -> Result<Vec<String>> {
        let triggers = Triggers::of(self, database)?;
        match triggers.try_out(database) {
            Err(fault) if fault.kind == dayend_record::FaultKind::Definition => return Ok(vec![fault.message]),
            tried => tried?,
        }
        let mut wrong = Vec::new();
        for table in ["outbox"].into_iter().chain(triggers.locks_keys().then_some("keys")) {
            if !exists(database, &triggers.qualified(table))? {
                wrong.push(format!("the table {} is missing", triggers.name(table)));
            }
        }
        for operation in Operation::ALL {
            let trouble = match (self.options.on.contains(&operation), triggers.installed(database, operation)?) {
                (true, None) => "is missing",
                (false, Some(_)) => "is not in the route's definition",
                (true, Some((text, _))) if !text.contains(&triggers.stamp(operation)?) => {
                    "was made for another definition, or for other columns"
                }
                (true, Some((_, false))) => "is not enabled always, so some changes pass it by",
                _ => continue,
            };
            wrong.push(format!("the trigger {} {trouble}", triggers.name(operation.word())));
        }
        Ok(wrong)
    }

    /// The table's columns that this change lacks, and later ones will too. It takes no more rights than reading does.
    pub fn left_out(&self, database: &mut dyn Database, change: &Change) -> Result<Vec<String>> {
        let lists_columns = match database.dialect() {
            Dialect::Mysql | Dialect::Sqlite => true,
            Dialect::Postgres => false,
        };
        if self.options.query.is_some() || !lists_columns {
            return Ok(Vec::new());
        }
        let Ok(row) = serde_json::from_slice::<BTreeMap<String, IgnoredAny>>(&change.body) else {
            return Ok(Vec::new());
        };
        let triggers = Triggers::of(self, database)?;
        let names = triggers.table.columns.iter().map(|column| column.name.clone());
        let lacking: Vec<String> = names.filter(|name| !row.contains_key(name)).collect();
        let Some(&operation) = self.options.on.first().filter(|_| !lacking.is_empty()) else { return Ok(Vec::new()) };
        // It may be older than both the column and the triggers.
        let stamp = triggers.stamp(operation)?;
        let is_current = triggers.installed(database, operation)?.is_some_and(|(text, _)| text.contains(&stamp));
        Ok(if is_current { Vec::new() } else { lacking })
    }

    pub fn has_outbox(&self, database: &mut dyn Database) -> Result<bool> {
        let outbox = Triggers::of(self, database)?.qualified("outbox");
        exists(database, &outbox)
    }

    /// Tells of each capture on the table, other than this and `others`, in whose outbox messages wait.
    pub fn strays(&self, database: &mut dyn Database, others: &[Capture]) -> Result<Vec<String>> {
        let triggers = Triggers::of(self, database)?;
        let names = if triggers.table.exists { triggers.all_names(database)? } else { Vec::new() };
        let suffixes = names.iter().flat_map(|name| {
            Operation::ALL.into_iter().filter_map(|it| name.strip_prefix(&format!("dayend_{}_", it.word())))
        });
        let is_stray = |suffix: &&str| {
            suffix.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                && others.iter().chain([self]).all(|known| known.suffix != *suffix)
        };
        let mut strays = Vec::new();
        for suffix in suffixes.filter(is_stray).collect::<BTreeSet<_>>() {
            let outbox = format!("{}dayend_outbox_{suffix}", triggers.table.sql_prefix);
            if let waiting @ 1.. = count_waiting(database, &outbox)? {
                strays.push(format!(
                    "{} changes to this table wait in {outbox}, which no route here reads; if a route was renamed, \
                     give its old name as `capture.name`",
                    thousands(waiting)
                ));
            }
        }
        Ok(strays)
    }

    /// Blocked while messages wait in the outbox, unless they may be discarded.
    pub fn remove(&self, database: &mut dyn Database, discard: bool) -> Result<()> {
        let triggers = Triggers::of(self, database)?;
        let outbox = triggers.qualified("outbox");
        let refuse_to_lose = |database: &mut dyn Database| {
            if discard {
                return Ok(());
            }
            match count_waiting(database, &outbox)? {
                0 => Ok(()),
                waiting => Err(Fault::blocked(format!("{} messages wait in {outbox}", thousands(waiting)))
                    .hint("let the route read them first, or discard them")),
            }
        };
        refuse_to_lose(database)?;
        run(database, &triggers.drop_triggers())?;
        refuse_to_lose(database).map_err(|fault| fault.context("the triggers are gone"))?;
        run(database, &["outbox", "keys"].map(|table| format!("drop table if exists {}", triggers.qualified(table))))
    }
}
