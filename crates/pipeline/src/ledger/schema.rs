//! The ledger's tables, and their versions.

use dayend_port::{Database, in_transaction};
use dayend_record::{Fault, FaultKind, Result};

use super::Ledger;

/// Entry N takes the tables from version N to N + 1. A released entry never changes: add another.
const MIGRATIONS: [&[&str]; 2] = [
    &[
        "create table if not exists {p}dayend_loads (
  id {key} primary key, state {key} not null, plan {text} not null, started_at bigint not null){engine}",
        "create table if not exists {p}dayend_checkpoints (
  load_id {key} not null, part bigint not null, fence bigint not null, owner {text}, seen_at bigint not null,
  records_read bigint not null, written bigint not null, filtered bigint not null, rejected bigint not null,
  mark {text} not null, output {text} not null, primary key (load_id, part)){engine}",
        "create table if not exists {p}dayend_claims (
  target {key} not null, content {key} not null, load_id {key} not null, primary key (target, content)){engine}",
        "create table if not exists {p}dayend_rejects (
  load_id {key} not null, part bigint not null, ordinal bigint not null, file {text} not null,
  record bigint not null, byte_offset bigint not null, line bigint not null, field {text}, reason {text} not null,
  raw {bytes} not null, carried {text} not null, primary key (load_id, part, ordinal)){engine}",
        "create table if not exists {p}dayend_marks (id {key} primary key, label {text} not null, output {text}){engine}",
        "create table if not exists {p}dayend_ledger (id bigint primary key, version bigint not null){engine}",
        "insert into {p}dayend_ledger select 1, 1 from (select 1) as one where not exists (select 1 from {p}dayend_ledger)",
    ],
    &[
        "create table if not exists {p}dayend_openings (
  target {key} not null, opening bigint not null, load_id {key} not null, input bigint not null,
  primary key (target, opening, load_id, input)){engine}",
        "create table if not exists {p}dayend_samples (
  load_id {key} not null, input bigint not null, part bigint not null, sample {text} not null,
  primary key (load_id, input, part)){engine}",
    ],
];

const TABLES: [&str; 8] = [
    "dayend_loads",
    "dayend_checkpoints",
    "dayend_claims",
    "dayend_openings",
    "dayend_samples",
    "dayend_rejects",
    "dayend_marks",
    "dayend_ledger",
];

/// Creates or alters tables, one process at a time where the database can hold that in a transaction.
pub(crate) fn in_definitions<T>(
    database: &mut dyn Database,
    work: impl FnOnce(&mut dyn Database) -> Result<T>,
) -> Result<T> {
    if database.dialect().facts().definitions_commit {
        return work(database);
    }
    in_transaction(database, |database| database.lock_definitions().and_then(|()| work(database)))
}

impl Ledger {
    /// The one in the schema of the table that `name` names, or would name.
    pub fn beside(database: &mut dyn Database, name: Option<&str>) -> Result<Ledger> {
        Ok(Ledger::new(&database.describe(name.unwrap_or("dayend_ledger"), false)?.sql_prefix, database.dialect()))
    }

    /// Makes the tables, or brings them up to date. A user who may not is shown the SQL for someone who may.
    pub fn install(&self, database: &mut dyn Database) -> Result<()> {
        let version =
            self.version(database).map_err(|fault| self.with_sql_for_dba(database, MIGRATIONS.len(), fault))?;
        if version > MIGRATIONS.len() {
            let message = format!(
                "the dayend_ tables in {} are of version {version}, and this Dayend knows {}",
                database.label(),
                MIGRATIONS.len()
            );
            return Err(Fault::failed(message).hint("upgrade Dayend"));
        }
        if version == MIGRATIONS.len() {
            return Ok(());
        }
        let installed = in_definitions(database, |database| {
            let version = self.version(database)?;
            self.statements_from(version).iter().try_for_each(|sql| database.execute(sql, &[]).map(drop))
        });
        // In MySQL a rival may have got there first.
        let installed =
            installed.or_else(|fault| if self.version(database) == Ok(MIGRATIONS.len()) { Ok(()) } else { Err(fault) });
        installed.map_err(|fault| self.with_sql_for_dba(database, version, fault))
    }

    /// Like [`install`](Self::install), for work on a load that must be here already. `false` if there is no ledger.
    pub fn upgrade(&self, database: &mut dyn Database) -> Result<bool> {
        if self.version(database)? == 0 { Ok(false) } else { self.install(database).map(|()| true) }
    }

    /// 0 where there is no ledger yet.
    pub fn version(&self, database: &mut dyn Database) -> Result<usize> {
        if !database.describe(&format!("{}dayend_ledger", self.prefix), false)?.exists {
            return Ok(0);
        }
        database
            .query(&self.sql("select version from {p}dayend_ledger"), &[])?
            .pop()
            .map_or(Ok(0), |mut row| row.take())
    }

    fn statements_from(&self, version: usize) -> Vec<String> {
        let steps = MIGRATIONS.iter().skip(version).flat_map(|statements| statements.iter());
        let mut statements: Vec<String> = steps.map(|sql| self.sql(&self.dialect.table_definition(sql))).collect();
        if version < MIGRATIONS.len() {
            statements.push(self.sql(&format!("update {{p}}dayend_ledger set version = {}", MIGRATIONS.len())));
        }
        statements
    }

    fn with_sql_for_dba(&self, database: &mut dyn Database, version: usize, fault: Fault) -> Fault {
        let grants = TABLES.map(|table| database.grant(&format!("{}{table}", self.prefix)).ok().flatten());
        if fault.kind != FaultKind::Failed || grants.contains(&None) {
            return fault;
        }
        let statements: Vec<String> =
            self.statements_from(version).into_iter().chain(grants.into_iter().flatten()).collect();
        fault
            .context(format!(
                "cannot set up the dayend_ tables that keep each load's checkpoint in {}",
                database.label()
            ))
            .hint(format!("ask your DBA to run this once:\n{};", statements.join(";\n")))
    }
}

/// For a store that is to take over another's tables.
pub fn install_in_store(database: &mut dyn Database) -> Result<()> {
    Ledger::beside(database, None)?.install(database)
}
