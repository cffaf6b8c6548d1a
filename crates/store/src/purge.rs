//! Removes history that is past its retention. Runs that can be resumed stay, and so do the claims on loaded files.

use dayend_port::params;
use dayend_record::Result;
use jiff::Timestamp;

use crate::Store;
use crate::schema::RUN_TABLES;
use crate::session::Session;

/// Small, so that the store's lock is never held for long.
const RUNS_AT_ONCE: i64 = 50;
const LOADS_AT_ONCE: i64 = 500;
const ROWS_AT_ONCE: i64 = 2000;
/// Runs up to this number have been looked at in this sweep.
pub type Sweep = i64;

impl Store {
    /// Takes the next few runs that ended before that time. Gives where to go on, until the sweep is over.
    pub fn purge_runs(&self, before: Timestamp, sweep: Sweep) -> Result<Option<Sweep>> {
        let before = before.as_millisecond();
        // Numbers rise with time, so the sweep ends at the first run that is too young.
        let select = "select id, job, business_date, once, state in ('succeeded', 'duplicate', 'abandoned',
                        'superseded') and ended_at < ? and not exists (
                          select 1 from dayend_runs kin where kin.id in (r.parent, r.corrects))
                      from dayend_runs r where id > ? order by id limit ?";
        let first = "select queued_at from dayend_runs where id > ? and attempt = 1 order by id limit 1";
        let first: Vec<i64> = self.read(|session| session.query_as(first, params![sweep], |row| row.take()))?;
        if first.last().is_some_and(|queued| *queued >= before) {
            return Ok(None);
        }
        self.change(|session| {
            let (mut reached, mut purged) = (None, 0);
            for mut row in session.query(select, params![before, sweep, RUNS_AT_ONCE])? {
                let (id, job, date, once): (i64, String, String, bool) =
                    (row.take()?, row.take()?, row.take()?, row.take()?);
                reached = Some(id);
                if row.take::<Option<bool>>()? == Some(true) && !session.is_being_corrected(id)? {
                    session.purge_run(id, once.then_some((&job, &date)))?;
                    purged += 1;
                }
            }
            if purged > 0 {
                session.audit("dayend", "purge", None, &format!("{purged} runs up to run {}", reached.unwrap_or(0)))?;
            }
            Ok(reached)
        })
    }

    /// Takes some of the checkpoints and rejects that finished output files have left in the store, once no run knows
    /// of them. Says whether there may be more.
    pub fn purge_outputs(&self, before: Timestamp) -> Result<bool> {
        // A PostgreSQL store may share these tables with loads into tables, which have no `output` and must stay.
        let select = "select id from dayend_loads l where state = 'finished' and started_at < ?
                        and not exists (select 1 from dayend_steps where load_id = l.id)
                        and exists (select 1 from dayend_checkpoints where load_id = l.id and output <> '') limit ?";
        let loads: Vec<String> =
            self.read(|session| match session.database.describe("dayend_loads", false)?.exists {
                true => session.query_as(select, params![before.as_millisecond(), LOADS_AT_ONCE], |row| row.take()),
                false => Ok(Vec::new()),
            })?;
        if loads.is_empty() {
            return Ok(false);
        }
        self.change_unlocked(|session| {
            for rows in ["rejects where load_id", "checkpoints where load_id", "loads where id"] {
                let delete = format!("delete from dayend_{rows} = ?");
                loads.iter().try_for_each(|load| session.execute(&delete, params![load]).map(drop))?;
            }
            Ok(true)
        })
    }

    /// What the scheduler kept beside the runs of that time.
    pub fn purge_records(&self, before: Timestamp) -> Result<()> {
        let (day, before) = (before.strftime("%F").to_string(), before.as_millisecond());
        let delivered = "select id from dayend_alerts where at < ? and addressed = 1
                         and id not in (select alert from dayend_deliveries where due_at is not null)";
        self.change(|session| {
            session.execute(&format!("delete from dayend_deliveries where alert in ({delivered})"), params![before])?;
            session.execute(&format!("delete from dayend_alerts where id in ({delivered})"), params![before])?;
            session.execute("delete from dayend_slots where through < ?", params![before])?;
            session.execute("delete from dayend_usage where day < ?", params![&day])?;
            let settled = "delete from dayend_deadlines where state in ('met', 'missed') and due_at < ?";
            session.execute(settled, params![before]).map(drop)
        })
    }

    /// Takes the oldest entries, and remembers the last one's hash. Says whether there may be more.
    pub fn purge_audit(&self, before: Timestamp) -> Result<bool> {
        self.change(|session| {
            let oldest = session.audit_where("true order by id limit ?", params![ROWS_AT_ONCE])?;
            let Some(last) = oldest.iter().take_while(|entry| entry.at < before).last() else { return Ok(false) };
            session.execute("delete from dayend_audit where id <= ?", params![last.id])?;
            session.set_mark(crate::audit::BASE, &last.hash)?;
            session.audit("dayend", "purge", None, &format!("the audit trail up to entry {}", last.id)).map(|()| true)
        })
    }
}

impl Session<'_> {
    fn is_being_corrected(&mut self, run: i64) -> Result<bool> {
        self.exists(&format!("dayend_runs where corrects = ? and {}", crate::admit::UNFINISHED), params![run])
    }

    /// `dated` is the job and the date of a run that was to happen once.
    fn purge_run(&mut self, id: i64, dated: Option<(&String, &String)>) -> Result<()> {
        if let Some((job, date)) = dated {
            let note = "insert into dayend_jobs (job, purged_through) values (?, ?)
                        on conflict (job) do update set purged_through = excluded.purged_through
                        where coalesce(dayend_jobs.purged_through, '') < excluded.purged_through";
            self.execute(note, params![job, date])?;
        }
        for table in RUN_TABLES {
            self.execute(&format!("delete from {table} where run_id = ?"), params![id])?;
        }
        self.execute("delete from dayend_runs where id = ?", params![id]).map(drop)
    }
}
