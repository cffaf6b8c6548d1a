//! A `sql` step. Its statements commit together with a mark that says they ran, so they never run twice.

use dayend_port::{BoundSql, Database, in_transaction, params};
use dayend_project::Sql;
use dayend_record::{Arena, Fault, Result};

use crate::Context;
use crate::bindings::Bindings;
use crate::ledger::{Ledger, lock_key};
use crate::retry::Retry;
use crate::target::tables::refuse_the_store;

const WITHHELD: &str = "***";

/// `key` names this running of the step. The output is the last statement's first value, or else its number of rows.
/// It is `None` if it holds a secret.
pub fn run_sql(sql: &Sql, key: &str, context: &Context) -> Result<Option<String>> {
    refuse_the_store(&sql.db, context).map_err(|fault| fault.under(&["sql"]))?;
    let mut database = context.open_database(&sql.db).map_err(|fault| fault.under(&["sql"]))?;
    // Asking for a table that may be made lets a SQLite file be made too.
    database.describe("dayend_marks", true)?;
    let ledger = Ledger::beside(&mut *database, None)?;
    ledger.install(&mut *database)?;
    let mut is_repeat = false;
    let output = Retry::patient().until_ok(context, || {
        if std::mem::replace(&mut is_repeat, true) {
            database.reconnect()?;
        }
        in_transaction(&mut *database, |database| run_once(&sql.statements, key, &ledger, database, context))
    })?;
    Ok(Some(output).filter(|output| output != WITHHELD))
}

fn run_once(
    statements: &[String],
    key: &str,
    ledger: &Ledger,
    database: &mut dyn Database,
    context: &Context,
) -> Result<String> {
    // An earlier attempt's session may still be at work, with nobody left to commit for it.
    let lock = lock_key(key);
    database.evict(lock, true)?;
    database.hold(lock)?;
    if let Some(mut mark) =
        database.query(&ledger.sql("select output from {p}dayend_marks where id = ?"), params![key])?.pop()
    {
        context.note("an earlier attempt committed these statements, so they are not run again");
        return mark.take::<Option<String>>()?.ok_or_else(|| {
            Fault::blocked(
                "an earlier attempt committed only some of the statements, as MySQL does at a CREATE, \
                ALTER, DROP or TRUNCATE",
            )
            .hint("finish them by hand and use `dayend mark-ok`")
        });
    }
    database
        .execute(&ledger.sql("insert into {p}dayend_marks (id, label) values (?, ?)"), params![key, &context.label])?;
    let mut output = String::new();
    for (index, text) in statements.iter().enumerate() {
        let (sql, arena) = (BoundSql::new(text, database.dialect()), Arena::new());
        let place = |fault: Fault| {
            fault.context(format!("statement {}", index + 1)).under(&["sql", "statements", &index.to_string()])
        };
        let values = Bindings::constant(&sql.names, &context.variables)
            .map_err(place)?
            .evaluate(&[], 0, &arena)
            .map_err(Fault::failed)?;
        let effect = database
            .run_statement(&sql, &values)
            .map_err(place)?
            .map_err(|problem| place(Fault::failed(problem.to_string())))?;
        context.note(&format!("statement {}: {} rows", index + 1, effect.rows));
        output = effect.first_value.unwrap_or_else(|| effect.rows.to_string());
    }
    if context.secrets().mask(&output) != output {
        output = WITHHELD.to_owned();
    }
    database.execute(&ledger.sql("update {p}dayend_marks set output = ? where id = ?"), params![&output, key])?;
    context.stop.check().map(|()| output)
}
