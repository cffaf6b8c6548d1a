//! The `dayend_` tables in a target's database. They own each load's identity, position, counts and rejects, so that
//! those commit with its rows. For a file target they stand in the store's database.

mod claims;
mod fence;
mod load;
mod overtaken;
pub(crate) mod posting;
mod relocate;
mod repeats;
mod resume;
mod rivals;
mod samples;
mod schema;
pub(crate) mod settle;
mod snapshots;
mod tenure;
mod worker;

use std::sync::Arc;
use std::time::Duration;

use dayend_port::{Database, Dialect, Param, SqlRow, params};
use dayend_record::{Counts, Reject, Result};
use jiff::Timestamp;

pub(crate) use self::load::{Checkpoint, Load, LoadPlan, LoadState, Part, Reach, Spread, TargetNote, Worker};
pub(crate) use self::resume::starts_the_same;
pub(crate) use self::schema::in_definitions;
pub use self::schema::install_in_store;
use self::tenure::{Holder, Tenure};
use crate::Context;
use crate::partition::Mark;

#[derive(Clone, Debug)]
pub(crate) struct Ledger {
    /// The tables stand beside the one that is loaded, so that every user finds the same claims.
    prefix: String,
    dialect: Dialect,
    tenure: Arc<Tenure>,
}

/// The right to move one checkpoint.
#[derive(Clone, Debug)]
pub(crate) struct Hold {
    pub load: String,
    pub part: usize,
    pub fence: i64,
}

impl Hold {
    fn lock_key(&self) -> i64 {
        part_key(&self.load, self.part)
    }
}

fn part_key(load: &str, part: usize) -> i64 {
    lock_key(&format!("{load} {part}"))
}

/// Names a piece of work among the database's locks.
pub(crate) fn lock_key(name: &str) -> i64 {
    blake3::hash(name.as_bytes()).as_bytes().first_chunk().map_or(0, |bytes| i64::from_le_bytes(*bytes) & i64::MAX)
}

fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("our own types serialise")
}

impl Ledger {
    pub fn new(prefix: &str, dialect: Dialect) -> Ledger {
        Ledger { prefix: prefix.to_owned(), dialect, tenure: Arc::new(Tenure::passing()) }
    }

    /// For a step that will hold a load. Its hold ends with this value and its clones, at the latest.
    pub fn for_step(&self, context: &Context) -> Ledger {
        Ledger { tenure: Arc::new(Tenure::begin(context)), ..self.clone() }
    }

    pub fn sql(&self, template: &str) -> String {
        template.replace("{now}", self.dialect.now_ms()).replace("{p}", &self.prefix)
    }

    /// Until the transaction ends, nobody else begins, takes over or abandons a load here.
    pub fn lock(&self, database: &mut dyn Database) -> Result<()> {
        database.hold(self.step_key())?;
        database.execute(&self.sql("update {p}dayend_ledger set version = version"), &[]).map(drop)
    }

    pub fn load(&self, database: &mut dyn Database, id: &str) -> Result<Option<Load>> {
        Ok(self.loads_where(database, "id = ?", params![id])?.pop())
    }

    /// Open or abandoned, oldest first.
    pub fn unfinished_loads(&self, database: &mut dyn Database) -> Result<Vec<Load>> {
        self.loads_where(database, "state in ('open', 'abandoned')", &[])
    }

    /// Those that have been worked on since. It goes by age, as the database's clock may differ from ours.
    fn loads_since(&self, database: &mut dyn Database, instant: Timestamp) -> Result<Vec<Load>> {
        let age = Timestamp::now().as_millisecond() - instant.as_millisecond();
        let condition = "id in (select load_id from {p}dayend_checkpoints where {now} - seen_at <= ?)";
        self.loads_where(database, condition, params![age])
    }

    /// The others that have been worked on since it began.
    fn loads_after(&self, database: &mut dyn Database, load: &Load) -> Result<Vec<Load>> {
        let condition = "id in (select load_id from {p}dayend_checkpoints where seen_at > ?) and id <> ?";
        self.loads_where(database, condition, params![load.started.as_millisecond(), &load.id])
    }

    fn loads_where(&self, database: &mut dyn Database, condition: &str, params: &[Param]) -> Result<Vec<Load>> {
        let select = format!(
            "select id, state, plan, started_at, fence, owner, {{now}} - seen_at, records_read, written, filtered, \
             rejected, mark, output
             from {{p}}dayend_loads join {{p}}dayend_checkpoints on load_id = id where {condition} order by \
             started_at, id, part"
        );
        let mut loads: Vec<Load> = Vec::new();
        for mut row in database.query(&self.sql(&select), params)? {
            let (id, state): (String, String) = (row.take()?, row.take()?);
            let state = LoadState::ALL.into_iter().find(|known| known.word() == state).unwrap_or(LoadState::Abandoned);
            let (plan, started) = (row.take_json()?, Timestamp::from_millisecond(row.take()?).unwrap_or_default());
            let part = read_part(&mut row)?;
            match loads.last_mut().filter(|load| load.id == id) {
                Some(load) => load.parts.push(part),
                None => loads.push(Load { id, state, plan, started, parts: vec![part] }),
            }
        }
        Ok(loads)
    }

    /// For a table that is gone: what was loaded into it says nothing about a new one of its name.
    pub fn forget_target(&self, database: &mut dyn Database, target: &str) -> Result<()> {
        database.execute(&self.sql("delete from {p}dayend_claims where target = ?"), params![target])?;
        database.execute(&self.sql("delete from {p}dayend_openings where target = ?"), params![target])?;
        for mut load in self.unfinished_loads(database)? {
            let targets_before = load.plan.targets.len();
            load.plan.targets.retain(|it| it.name != target);
            if load.plan.targets.is_empty() {
                self.erase(database, &load.id)?;
            } else if load.plan.targets.len() < targets_before {
                self.set_plan(database, &load.id, &load.plan)?;
                self.set_state(database, &load.id, LoadState::Abandoned)?;
            }
        }
        Ok(())
    }

    /// Begins a load that we hold.
    pub fn insert(&self, database: &mut dyn Database, plan: &LoadPlan) -> Result<String> {
        let id = uuid::Uuid::new_v4().to_string();
        let insert = self.sql("insert into {p}dayend_loads (id, state, plan, started_at) values (?, 'open', ?, {now})");
        database.execute(&insert, params![&id, &to_json(plan)])?;
        let insert = self.sql("insert into {p}dayend_checkpoints values (?, ?, 1, ?, {now}, 0, 0, 0, 0, ?, '')");
        for (part, start) in plan.split.starts.iter().enumerate() {
            database.execute(&insert, params![&id, part, &self.own_name(), &to_json(start)])?;
        }
        Ok(id)
    }

    /// Only for a load that has left nothing in its target.
    pub fn erase(&self, database: &mut dyn Database, load: &str) -> Result<()> {
        for table in ["checkpoints", "rejects", "claims", "openings", "samples"] {
            database
                .execute(&self.sql(&format!("delete from {{p}}dayend_{table} where load_id = ?")), params![load])?;
        }
        database.execute(&self.sql("delete from {p}dayend_loads where id = ?"), params![load]).map(drop)
    }

    pub fn set_plan(&self, database: &mut dyn Database, load: &str, plan: &LoadPlan) -> Result<()> {
        database
            .execute(&self.sql("update {p}dayend_loads set plan = ? where id = ?"), params![&to_json(plan), load])
            .map(drop)
    }

    pub fn set_state(&self, database: &mut dyn Database, load: &str, state: LoadState) -> Result<()> {
        database
            .execute(&self.sql("update {p}dayend_loads set state = ? where id = ?"), params![state.word(), load])
            .map(drop)
    }

    /// Ends an open load. With rows written it stays, to keep its input from being loaded over them.
    pub fn give_up(&self, database: &mut dyn Database, load: &Load) -> Result<Counts> {
        let load = self.take_over(database, load)?;
        match load.state {
            LoadState::Open if load.counts().written == 0 => self.erase(database, &load.id)?,
            LoadState::Open => self.set_state(database, &load.id, LoadState::Abandoned)?,
            LoadState::Finished | LoadState::Abandoned => {}
        }
        self.release(database, &load.id).map(|()| load.counts())
    }

    /// After [`enter`](Self::enter), in the same transaction.
    pub fn advance(&self, database: &mut dyn Database, hold: &Hold, to: &Checkpoint) -> Result<()> {
        let Counts { read, written, filtered, rejected } = to.counts;
        let update = "update {p}dayend_checkpoints set seen_at = {now}, records_read = ?, written = ?, filtered = ?,
                      rejected = ?, mark = ?, output = ? where load_id = ? and part = ?";
        let mark = to_json(&to.mark);
        database
            .execute(
                &self.sql(update),
                params![read, written, filtered, rejected, &mark, &to.output, &hold.load, hold.part],
            )
            .map(drop)
    }

    /// After a takeover, where the input's bytes have moved.
    pub fn move_mark(&self, database: &mut dyn Database, load: &str, part: usize, mark: &Mark) -> Result<()> {
        let update = self.sql("update {p}dayend_checkpoints set mark = ? where load_id = ? and part = ?");
        database.execute(&update, params![&to_json(mark), load, part]).map(drop)
    }

    /// The rejects that the other partitions have committed. Until the transaction ends, no other that asks goes on.
    pub fn rejected_elsewhere(&self, database: &mut dyn Database, hold: &Hold) -> Result<u64> {
        database.execute(&self.sql("update {p}dayend_loads set state = state where id = ?"), params![&hold.load])?;
        let select = self.sql("select rejected from {p}dayend_checkpoints where load_id = ? and part <> ?");
        database.query(&select, params![&hold.load, hold.part])?.iter_mut().map(|row| row.take::<u64>()).sum()
    }

    /// `before` is the number of rejects that the checkpoint has already.
    pub fn add_rejects(&self, database: &mut dyn Database, hold: &Hold, before: u64, rejects: &[Reject]) -> Result<()> {
        let rows = rejects.iter().zip(before + 1..).map(|(reject, ordinal)| {
            [params![&hold.load, hold.part, ordinal].as_slice(), &Param::of_reject(reject)].concat()
        });
        database.insert_rows(&self.sql("{p}dayend_rejects"), &rows.collect::<Vec<_>>())
    }

    /// Some of the rejects after the first `after`, in order; none when there are no more.
    pub fn rejects_after(&self, database: &mut dyn Database, hold: &Hold, after: u64) -> Result<Vec<Reject>> {
        let select = "select file, record, byte_offset, line, field, reason, raw, carried from {p}dayend_rejects
                      where load_id = ? and part = ? and ordinal > ? order by ordinal limit 1000";
        database
            .query(&self.sql(select), params![&hold.load, hold.part, after])?
            .iter_mut()
            .map(SqlRow::take_reject)
            .collect()
    }

    /// Like [`rejects_after`](Self::rejects_after), over all partitions, one after another.
    pub fn rejects_of_load_after(&self, database: &mut dyn Database, id: &str, mut after: u64) -> Result<Vec<Reject>> {
        for (part, Part { checkpoint, .. }) in
            self.load(database, id)?.into_iter().flat_map(|load| load.parts).enumerate()
        {
            if after < checkpoint.counts.rejected {
                return self.rejects_after(database, &Hold { load: id.to_owned(), part, fence: 0 }, after);
            }
            after -= checkpoint.counts.rejected;
        }
        Ok(Vec::new())
    }

    pub fn drop_rejects(&self, database: &mut dyn Database, load: &str) -> Result<()> {
        database.execute(&self.sql("delete from {p}dayend_rejects where load_id = ?"), params![load]).map(drop)
    }
}

fn read_part(row: &mut SqlRow) -> Result<Part> {
    let (fence, owner, silent_ms): (i64, _, i64) = (row.take()?, row.take_json()?, row.take()?);
    let checkpoint = Checkpoint { counts: row.take_counts()?, mark: row.take_json()?, output: row.take()? };
    Ok(Part { fence, owner, silent_for: Duration::from_millis(silent_ms.max(0) as u64), checkpoint })
}
