//! Reads what is visible and deletes exactly that. A cursor would pass over a row whose transaction commits late.

use dayend_port::{Database, Dialect, Param, SqlRow, in_transaction, params};
use dayend_record::{FaultKind, Result};

use crate::Capture;
use crate::triggers::Triggers;

const ROWS_A_STATEMENT: usize = 500;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// The same however often it is read, and never another's, even in an outbox that was made anew.
    pub id: String,
    pub key: Option<String>,
    /// `insert`, `update` or `delete`.
    pub operation: String,
    /// Empty if the query gave null.
    pub body: Vec<u8>,
    row: i64,
}

impl Capture {
    fn outbox(&self, database: &mut dyn Database) -> Result<&str> {
        if let Some(name) = self.outbox.get() {
            return Ok(name);
        }
        let triggers = Triggers::of(self, database)?;
        if !triggers.table.exists {
            triggers.try_out(database)?;
        }
        Ok(self.outbox.get_or_init(|| triggers.qualified("outbox")))
    }

    /// The oldest changes. They come again until they are [deleted](Self::delete).
    pub fn read(&self, database: &mut dyn Database, most: usize) -> Result<Vec<Change>> {
        let body = match database.dialect() {
            Dialect::Postgres => "convert_to(body, 'UTF8')",
            Dialect::Mysql => "cast(body as binary)",
            Dialect::Sqlite => "cast(body as blob)",
        };
        let outbox = self.outbox(database)?;
        let select = format!("select id, token, message_key, operation, {body} from {outbox} order by id limit ?");
        let rows = database.query(&select, params![most]).map_err(|fault| match fault.kind {
            FaultKind::Transient | FaultKind::Stopped => fault,
            _ => fault.hint("if the capture is not installed yet, `dayend capture install` does that"),
        })?;
        let change = |mut row: SqlRow| {
            let (number, id, key, operation) = (row.take()?, row.take()?, row.take()?, row.take()?);
            Ok(Change { id, key, operation, body: row.take::<Option<Vec<u8>>>()?.unwrap_or_default(), row: number })
        };
        rows.into_iter().map(change).collect()
    }

    /// Once they are stored.
    pub fn delete(&self, database: &mut dyn Database, changes: &[Change]) -> Result<()> {
        let from = match (database.dialect(), self.outbox(database)?) {
            // A scan would wait for the rows that the application has not committed.
            (Dialect::Mysql, outbox) => format!("outbox from {outbox} outbox force index (primary)"),
            (Dialect::Postgres | Dialect::Sqlite, outbox) => format!("from {outbox}"),
        };
        in_transaction(database, |database| {
            changes.chunks(ROWS_A_STATEMENT).try_for_each(|some| {
                let marks = vec!["?"; some.len()].join(", ");
                let (rows, ids) = (some.iter().map(|it| it.row.into()), some.iter().map(|it| (&it.id).into()));
                let values: Vec<Param> = rows.chain(ids).collect();
                database
                    .execute(&format!("delete {from} where id in ({marks}) and token in ({marks})"), &values)
                    .map(drop)
            })
        })
    }
}
