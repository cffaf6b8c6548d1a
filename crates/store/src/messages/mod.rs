//! Messages: one log that all topics share, and each subscription's place in it.
//!
//! Publishers take turns on one row, so ids have no gaps and become visible in order. A subscription is *offered* runs
//! of ids, and reads them up to a position. A message that it has read and not finished is a *hold*, in the *lane* of
//! its key. So an ordinary message costs one row, however many take it, and no work grows with what is held.
//!
//! Locks are taken in this order: the subscription's position, the log's head, holds.

mod adopt;
mod alerts;
mod browse;
mod consume;
mod control;
mod events;
mod jobs;
mod message;
mod offers;
mod publish;
mod replay;
mod retention;
mod settle;
mod subscriptions;
mod tables;
mod take;
mod xrefs;

use dayend_port::{Dialect, FromSql, Param, SqlRow};
use dayend_record::Result;

pub use self::adopt::Adopted;
pub use self::browse::{Cause, Event, Listed, MessageFilter, MessageState, Trace, Traffic};
pub use self::consume::{Handed, Verdict};
pub use self::control::{Edit, Target};
pub use self::jobs::{JobStart, OwedReply, Submit};
pub use self::message::{Content, Details, MOST_BODY_BYTES, Message, Posting, check_key, json_field, line_as_body};
pub use self::publish::{Appended, Full, Published};
pub use self::retention::Swept;
pub use self::settle::{Fate, Settled, Settlement};
pub use self::subscriptions::{Lease, Subscriber, Subscription, SubscriptionKind};
pub(crate) use self::tables::TABLES;
pub use self::take::{Delivery, Lane, Page, label_in};
pub use self::xrefs::Xref;
use crate::session::Session;

impl Session<'_> {
    /// Fills `{in ids}` and `{texts}`, which take a JSON list as one parameter. The latter is a table with a `value`.
    /// A statement that takes a lock returns `{unfrozen}`, so that a process that freezes with it does not keep it.
    fn with_lists(&self, sql: &str) -> String {
        let (in_ids, texts, unfrozen) = match self.database.dialect() {
            Dialect::Postgres => (
                "= any(array(select json_array_elements_text(?::json)::bigint))",
                "json_array_elements_text(?::json)",
                "set_config('idle_in_transaction_session_timeout', '10s', true)",
            ),
            _ => ("in (select value from json_each(?))", "json_each(?)", "0"),
        };
        // The `||` keeps the indexes by subscription, under which there may be a million, out of the plan.
        let sql = sql.replace("{holds of ids}", "subscription || '' = ? and message_id {in ids}");
        sql.replace("{in ids}", in_ids).replace("{texts}", texts).replace("{unfrozen}", unfrozen)
    }

    fn run_listed(&mut self, sql: &str, params: &[Param]) -> Result<u64> {
        self.execute(&self.with_lists(sql), params)
    }

    fn rows<T>(&mut self, sql: &str, params: &[Param], read: impl Fn(&mut SqlRow) -> Result<T>) -> Result<Vec<T>> {
        self.query_as(&self.with_lists(sql), params, read)
    }

    fn column<T: FromSql>(&mut self, sql: &str, params: &[Param]) -> Result<Vec<T>> {
        self.rows(sql, params, SqlRow::take)
    }

    fn number(&mut self, sql: &str, params: &[Param]) -> Result<i64> {
        Ok(self.column::<Option<i64>>(sql, params)?.pop().flatten().unwrap_or(0))
    }

    /// Keeps publishers out until the transaction ends.
    fn lock_head(&mut self) -> Result<()> {
        self.query(&self.with_lists("update dayend_broker set nudges = nudges returning {unfrozen}"), &[]).map(drop)
    }

    /// Has every route look again, on every node.
    fn nudge(&mut self) -> Result<()> {
        self.execute("update dayend_broker set nudges = nudges + 1", &[]).map(drop)
    }
}

/// Marks a transaction's work, so that it is known again if the answer to its commit is lost.
fn new_mark() -> i64 {
    uuid::Uuid::new_v4().as_u64_pair().1 as i64
}
