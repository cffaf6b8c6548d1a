//! Who may move a checkpoint, and how that right passes from one holder to the next.

use std::time::{Duration, Instant};

use dayend_port::{Database, params};
use dayend_record::{Fault, Result};

use super::{Checkpoint, Hold, Holder, Ledger, Load, Part, lock_key, part_key, to_json};
use crate::Context;

/// How long a takeover keeps ending the transactions that its predecessor begins.
const PURSUIT: Duration = Duration::from_secs(2);

impl Ledger {
    pub(super) fn own_name(&self) -> String {
        to_json(&self.tenure.holder)
    }

    /// Marks the transactions in which a step settles its load, for the step's next attempt to find.
    pub(super) fn step_key(&self) -> i64 {
        lock_key(&format!("step {}", self.tenure.holder.step))
    }

    /// Where the store has ruled against this step's earlier attempts, their loads stop counting as live.
    pub fn oust_predecessors(&self, database: &mut dyn Database, context: &Context) -> Result<()> {
        if !context.takes_over {
            return Ok(());
        }
        database.evict(self.step_key(), true)?;
        self.unfinished_loads(database)?.iter().try_for_each(|load| self.oust(load, &load.parts, context))
    }

    /// Like [`oust_predecessors`](Self::oust_predecessors), for some of a load's partitions.
    pub fn oust(&self, load: &Load, parts: &[Part], context: &Context) -> Result<()> {
        let own = &self.tenure.holder;
        let is_predecessor = |holder: &&Holder| context.takes_over && holder.step == own.step && *holder != own;
        let calls: Vec<String> =
            parts.iter().flat_map(|part| &part.owner).filter(is_predecessor).map(|it| it.call.clone()).collect();
        if !calls.is_empty() {
            // We may have lost the step in our turn, and these be our successors. The store would now refuse us.
            context.stop.check()?;
            context.observer.load_found(&load.id)?;
            self.tenure.ousted().extend(calls);
        }
        Ok(())
    }

    /// The partition's holder, unless it is known to have no more claim to it.
    fn holder_of<'l>(&self, load: &'l Load, part: usize) -> Option<&'l Holder> {
        load.parts[part].owner.as_ref().filter(|holder| {
            let has_left = holder.is_part && load.has_finished(part) || holder.is_running() == Some(false);
            !has_left && **holder != self.tenure.holder && !self.tenure.ousted().contains(&holder.call)
        })
    }

    pub fn refuse_if_live(&self, load: &Load) -> Result<()> {
        (0..load.parts.len()).try_for_each(|part| self.refuse_if_part_is_live(load, part))
    }

    fn refuse_if_part_is_live(&self, load: &Load, part: usize) -> Result<()> {
        match self.holder_of(load, part).filter(|holder| holder.is_alive(load.parts[part].silent_for)) {
            None => Ok(()),
            Some(Holder { process, .. }) => {
                Err(Fault::blocked(format!("{} is still being worked on by {process}", load.describe()))
                    .hint("wait for it to end, or stop it"))
            }
        }
    }

    /// Ends the holder's transaction. One that lives may begin another at once and then freeze, and PostgreSQL would
    /// let us wait for that one for ever.
    fn clear_the_way(&self, database: &mut dyn Database, load: &Load, part: usize) -> Result<()> {
        let (began, gone) = (Instant::now(), self.holder_of(load, part).is_none());
        let grab =
            self.sql("select part from {p}dayend_checkpoints where load_id = ? and part = ? for update skip locked");
        loop {
            database.evict(part_key(&load.id, part), gone)?;
            if !self.dialect.facts().waits_for_ever
                || !database.query(&grab, params![&load.id, part])?.is_empty()
                || began.elapsed() > PURSUIT
            {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Fences out whoever had the load, and gives it as it then stands. Only what is read under the checkpoints' locks
    /// can be trusted: a commit of the last owner may have been on its way.
    pub fn take_over(&self, database: &mut dyn Database, load: &Load) -> Result<Load> {
        (0..load.parts.len()).try_for_each(|part| self.clear_the_way(database, load, part))?;
        let raise = self
            .sql("update {p}dayend_checkpoints set fence = fence + 1, owner = ?, seen_at = {now} where load_id = ?");
        database.execute(&raise, params![&self.own_name(), &load.id])?;
        self.load(database, &load.id)?.ok_or_else(taken_over)
    }

    /// Like [`take_over`](Self::take_over) for one partition, which needs no lock on the ledger: whoever changes the
    /// load raises its fences. `None` if someone has done so since it was read.
    pub fn take_part(&self, database: &mut dyn Database, load: &Load, part: usize) -> Result<Option<Load>> {
        self.refuse_if_part_is_live(load, part)?;
        self.clear_the_way(database, load, part)?;
        database.hold(part_key(&load.id, part))?;
        let raise = "update {p}dayend_checkpoints set fence = fence + 1, owner = ?, seen_at = {now} where load_id = ? \
            and part = ? and fence = ?";
        match database.execute(&self.sql(raise), params![&self.own_name(), &load.id, part, load.parts[part].fence])? {
            1 => self.load(database, &load.id),
            _ => Ok(None),
        }
    }

    /// Like a takeover, from our own lost connection.
    pub fn regain(&self, database: &mut dyn Database, hold: &mut Hold) -> Result<Checkpoint> {
        self.own_part(database, hold)?;
        database.evict(hold.lock_key(), true)?;
        database.hold(hold.lock_key())?;
        let raise = "update {p}dayend_checkpoints set fence = fence + 1, seen_at = {now} where load_id = ? and part = \
            ? and owner = ?";
        if database.execute(&self.sql(raise), params![&hold.load, hold.part, &self.own_name()])? != 1 {
            return Err(taken_over());
        }
        let Part { fence, checkpoint, .. } = self.own_part(database, hold)?;
        hold.fence = fence;
        Ok(checkpoint)
    }

    /// Fails unless it is still ours. It takes no lock.
    pub fn own_part(&self, database: &mut dyn Database, hold: &Hold) -> Result<Part> {
        let part = self.load(database, &hold.load)?.and_then(|load| load.parts.into_iter().nth(hold.part));
        part.filter(|part| part.owner.as_ref() == Some(&self.tenure.holder)).ok_or_else(taken_over)
    }

    /// The first thing in every chunk. It locks the checkpoint, and fails unless that is still ours and still at
    /// `from`.
    pub fn enter(&self, database: &mut dyn Database, hold: &Hold, from: &Checkpoint) -> Result<()> {
        database.hold(hold.lock_key())?;
        let touch = "update {p}dayend_checkpoints set seen_at = {now} where load_id = ? and part = ? and fence = ? \
            and records_read = ?";
        let touched =
            database.execute(&self.sql(touch), params![&hold.load, hold.part, hold.fence, from.counts.read])?;
        if touched == 1 { Ok(()) } else { Err(taken_over()) }
    }

    /// Like [`enter`](Self::enter), for a transaction that changes the load as a whole.
    pub fn enter_all(&self, database: &mut dyn Database, load: &Load) -> Result<()> {
        database.hold(part_key(&load.id, 0))?;
        let touch = self.sql("update {p}dayend_checkpoints set seen_at = {now} where load_id = ? and owner = ?");
        let touched = database.execute(&touch, params![&load.id, &self.own_name()])?;
        if touched == load.parts.len() as u64 { Ok(()) } else { Err(taken_over()) }
    }

    /// Spares the next owner from waiting out a lease.
    pub fn release(&self, database: &mut dyn Database, load: &str) -> Result<()> {
        let release = self.sql("update {p}dayend_checkpoints set owner = null where load_id = ? and owner = ?");
        database.execute(&release, params![load, &self.own_name()]).map(drop)
    }
}

fn taken_over() -> Fault {
    Fault::blocked("another process has taken this load over").hint("let it finish; nothing was lost or doubled")
}
