//! What the store must know of a route's definition, for the messages that wait to follow a change in it.

use std::collections::{BTreeMap, BTreeSet};

use dayend_port::params;
use dayend_record::{Fault, Result};

use super::offers::PAGE_MESSAGES;
use super::{Lane, Lease};
use crate::Store;
use crate::session::{Session, to_json};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Adopted {
    /// What the lanes of the holds were found by. `None` if they must be found again.
    pub keyed_by: Option<String>,
    /// For each of the route's databases, the name that its receipts go by.
    pub receipt_names: BTreeMap<String, String>,
}

impl Store {
    pub fn adopted(&self, name: &str) -> Result<Adopted> {
        let select = "select keyed_by, receipt_names from dayend_positions where subscription = ?";
        let mut found = self.read(|session| {
            session.rows(select, params![name], |row| {
                Ok(Adopted { keyed_by: row.take()?, receipt_names: row.take_json::<Option<_>>()?.unwrap_or_default() })
            })
        })?;
        Ok(found.pop().unwrap_or_default())
    }

    pub fn adopt(&self, lease: &Lease, adopted: &Adopted) -> Result<()> {
        let update = "update dayend_positions set keyed_by = ?, receipt_names = ? where subscription = ?";
        let names = to_json(&adopted.receipt_names);
        self.change_unlocked(|session| {
            session.lock_leased(lease)?;
            session.execute(update, params![adopted.keyed_by.as_deref(), &names, &lease.subscription]).map(drop)
        })
    }

    /// The next messages after this id that the subscription has read and not finished.
    pub fn holds_after(&self, name: &str, after: i64) -> Result<Vec<i64>> {
        let select = "select message_id from dayend_holds where subscription = ? and message_id > ?
                      and state <> 'unrouted' order by message_id limit ?";
        self.read(|session| session.column(select, params![name, after, PAGE_MESSAGES]))
    }

    /// Moves each hold from its first lane to its second.
    pub fn move_holds(&self, lease: &Lease, moves: &[(i64, Lane, Lane)]) -> Result<()> {
        let update = "update dayend_holds set lane = ?,
                        state = case when state in ('ready', 'held') then ? else state end
                      where message_id = ? and subscription = ?";
        let name = &lease.subscription;
        self.change_unlocked(|session| {
            session.lock_leased(lease)?;
            for (id, _, lane) in moves {
                let state = if *lane == Lane::Free { "ready" } else { "held" };
                session.execute(update, params![&lane.stored(), state, *id, name])?;
            }
            let entered: BTreeSet<String> = moves.iter().map(|it| it.2.stored()).collect();
            session.hold_ready(name, &entered)?;
            session.order_lanes(name, entered.into_iter().chain(moves.iter().map(|it| it.1.stored())).collect())
        })
    }
}

impl Session<'_> {
    fn lock_leased(&mut self, lease: &Lease) -> Result<()> {
        let is_ours = self.lock_subscription(&lease.subscription)?.fence == lease.fence;
        if is_ours { Ok(()) } else { Err(Fault::stopped()) }
    }
}
