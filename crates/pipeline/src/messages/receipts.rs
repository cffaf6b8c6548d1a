//! The `dayend_` tables by which a database knows the messages that it has taken, and who may send more.

use std::collections::HashSet;
use std::time::Duration;

use dayend_port::{Database, Dialect, Param, in_transaction, params};
use dayend_record::{Fault, FaultKind, Result};

use crate::ledger::in_definitions;

const TABLES: [(&str, &str); 2] = [
    ("dayend_routes", "(route {bytewise_key} primary key, name {text} not null, fence bigint not null){engine}"),
    // Receipts are compared as bytes, which is quick and keeps a route's together.
    ("dayend_receipts", "(receipt {bytewise_key} primary key, delivered_at bigint not null){engine}"),
];
const IDS_A_STATEMENT: usize = 500;

/// Whose receipts they are.
#[derive(Clone, Default)]
pub(super) struct Sender {
    /// For whoever reads the table.
    pub name: String,
    pub fence: i64,
}

pub(super) struct Receipts {
    prefix: String,
    dialect: Dialect,
    /// Stands before each message's id, with a colon. One short column keeps the index cheap.
    route: String,
    lock: i64,
    fence: i64,
}

impl Receipts {
    /// In the schema of `beside`. Makes the tables if they are missing.
    pub fn open(database: &mut dyn Database, beside: Option<&str>, sender: &Sender) -> Result<Receipts> {
        let digest = blake3::hash(sender.name.as_bytes());
        let receipts = Receipts {
            prefix: database.describe(beside.unwrap_or(TABLES[0].0), false)?.sql_prefix,
            dialect: database.dialect(),
            route: digest.to_hex()[..16].to_owned(),
            lock: i64::from_be_bytes(std::array::from_fn(|index| digest.as_bytes()[index])) & i64::MAX,
            fence: sender.fence,
        };
        receipts.install(database)?;
        // A frozen owner keeps its locks for ever. A live one lets go in a moment.
        let mut evicted = database.evict(receipts.lock, false);
        for _ in 0..40 {
            if evicted.as_ref().is_err_and(|fault| fault.kind == FaultKind::Blocked) {
                std::thread::sleep(Duration::from_millis(25));
                evicted = database.evict(receipts.lock, false);
            }
        }
        evicted?;
        let (prefix, route) = (&receipts.prefix, &receipts.route);
        let unless_there = receipts.dialect.facts().unless_present.replace("{column}", "fence");
        let enrol = format!("insert into {prefix}dayend_routes values (?, ?, 0) {unless_there}");
        in_transaction(database, |database| database.execute(&enrol, params![route, &sender.name]))?;
        Ok(receipts)
    }

    fn install(&self, database: &mut dyn Database) -> Result<()> {
        let mut statements = Vec::new();
        for (name, columns) in TABLES {
            if !database.describe(&format!("{}{name}", self.prefix), false)?.exists {
                let columns = self.dialect.table_definition(columns);
                statements.push(format!("create table if not exists {}{name} {columns}", self.prefix));
            }
        }
        if statements.is_empty() {
            return Ok(());
        }
        let create =
            |database: &mut dyn Database| statements.iter().try_for_each(|it| database.execute(it, &[]).map(drop));
        in_definitions(database, create).map_err(|fault| {
            let grants =
                TABLES.iter().filter_map(|(name, _)| database.grant(&format!("{}{name}", self.prefix)).ok()?);
            let sql: Vec<String> = statements.iter().cloned().chain(grants).collect();
            let fault = fault.context("cannot set up the dayend_ tables that keep each message's receipt");
            fault.hint(format!("ask your DBA to run this once:\n{};", sql.join(";\n")))
        })
    }

    /// Begins every transaction. Its lock waits for one whose commit is in doubt, so what follows reads the truth.
    pub fn enter(&self, database: &mut dyn Database) -> Result<()> {
        database.hold(self.lock)?;
        let raise = format!("update {}dayend_routes set fence = ? where route = ? and fence <= ?", self.prefix);
        match database.execute(&raise, params![self.fence, &self.route, self.fence])? {
            0 => Err(Fault::blocked(format!("a later owner of the route has written to {}", database.label()))),
            _ => Ok(()),
        }
    }

    fn receipts(&self, ids: &[&str]) -> Vec<String> {
        ids.iter().map(|id| [&self.route, ":", id].concat()).collect()
    }

    /// Calls `run` with a condition on `receipt` and its values, as often as it takes to cover them all.
    fn in_parts(&self, receipts: &[String], mut run: impl FnMut(&str, &[Param]) -> Result<()>) -> Result<()> {
        if self.dialect.facts().has_arrays && !receipts.is_empty() {
            // Hidden from the planner, which would scan a table that it takes to be small.
            return run("receipt = any(array(select unnest(?::text[])))", params![&array_literal(receipts)]);
        }
        receipts.chunks(IDS_A_STATEMENT).try_for_each(|some| {
            let values: Vec<Param> = some.iter().map(Param::from).collect();
            run(&format!("receipt in ({})", vec!["?"; some.len()].join(", ")), &values)
        })
    }

    pub fn found(&self, database: &mut dyn Database, ids: &[&str]) -> Result<Vec<bool>> {
        let (receipts, mut found) = (self.receipts(ids), HashSet::<String>::new());
        self.in_parts(&receipts, |condition, values| {
            let select = format!("select receipt from {}dayend_receipts where {condition}", self.prefix);
            database.query(&select, values)?.iter_mut().try_for_each(|row| row.take().map(|it| _ = found.insert(it)))
        })?;
        Ok(receipts.iter().map(|receipt| found.contains(receipt)).collect())
    }

    pub fn add(&self, database: &mut dyn Database, ids: &[&str]) -> Result<()> {
        let (receipts, table, now) =
            (self.receipts(ids), format!("{}dayend_receipts", self.prefix), self.dialect.now_ms());
        if self.dialect.facts().has_arrays {
            let insert = format!("insert into {table} select unnest(?::text[]), (select {now})");
            return database.execute(&insert, params![&array_literal(&receipts)]).map(drop);
        }
        let now: i64 = database.query_one(&format!("select {now}"), &[])?.take()?;
        database.insert_rows(&table, &receipts.iter().map(|it| params![it, now].to_vec()).collect::<Vec<_>>())
    }

    pub fn delete(&self, database: &mut dyn Database, ids: &[&str]) -> Result<()> {
        self.in_parts(&self.receipts(ids), |condition, values| {
            database.execute(&format!("delete from {}dayend_receipts where {condition}", self.prefix), values).map(drop)
        })
    }

    pub fn prune(&self, database: &mut dyn Database, age: Duration) -> Result<u64> {
        let (prefix, now) = (&self.prefix, self.dialect.now_ms());
        let delete = format!(
            "delete from {prefix}dayend_receipts where receipt >= ? and receipt < ? and delivered_at <= {now} - ?"
        );
        let (first, past) = (format!("{}:", self.route), format!("{};", self.route));
        database.execute(&delete, params![&first, &past, i64::try_from(age.as_millis()).unwrap_or(i64::MAX)])
    }
}

fn array_literal(texts: &[String]) -> String {
    let mut literal = String::from("{");
    for text in texts {
        literal.push_str(if literal.len() > 1 { ",\"" } else { "\"" });
        match text.contains(['"', '\\']) {
            true => literal.push_str(&text.replace('\\', "\\\\").replace('"', "\\\"")),
            false => literal.push_str(text),
        }
        literal.push('"');
    }
    literal + "}"
}
