//! What named locks are for: finding and ending the session of an owner that is gone, and one replacement at a time.

use std::time::{Duration, Instant};

use dayend_port::{LEASE, Table};
use dayend_record::{Fault, Result};

use crate::errors::{self, KILL_DENIED, UNKNOWN_SESSION, fault, transient};
use crate::session::Session;

/// A named lock has one holder, so a key has this many names for the transactions that work on it at once.
const SEATS: usize = 64;

/// How long a session gets to leave, whether by our doing or because its client has just died.
const PATIENCE: Duration = Duration::from_secs(5);

fn seats(key: i64) -> impl Iterator<Item = String> {
    (0..SEATS).map(move |seat| format!("dayend:{key:x}:{seat}"))
}

pub(crate) fn hold(session: &mut Session, key: i64) -> Result<()> {
    for seat in seats(key) {
        if session.lock(seat, "0")? {
            return Ok(());
        }
    }
    Err(transient(format!("{SEATS} other sessions are working on this load")))
}

pub(crate) fn evict(session: &mut Session, key: i64, gone: bool) -> Result<()> {
    let others: Vec<String> =
        seats(key).map(|seat| format!("nullif(is_used_lock('{seat}'), connection_id())")).collect();
    let any_holder = format!("select coalesce({})", others.join(", "));
    let (start, mut ended) = (Instant::now(), None);
    while let Some(id) = session.row::<Option<u64>>(&any_holder, ())? {
        // Another user's session shows only to someone with the PROCESS privilege.
        let about =
            "select user, host, command = 'Sleep' and time >= ? from information_schema.processlist where id = ?";
        let seen: Option<(String, String, bool)> = session.rows(about, (LEASE.as_secs(), id))?.pop();
        let may_end = gone || ended == Some(id) || seen.as_ref().is_some_and(|(_, _, silent)| *silent);
        if ended == Some(id) && start.elapsed() > PATIENCE {
            return Err(transient(format!("session {id} was ended, and is still rolling back its part of this load")));
        }
        if !may_end || start.elapsed() > PATIENCE {
            if session.row::<Option<u64>>(&any_holder, ())? != Some(id) {
                continue;
            }
            let who = seen.map(|(user, host, _)| format!(" (user {user}, from {host})")).unwrap_or_default();
            return Err(Fault::blocked(format!("MySQL session {id}{who} is working on this load"))
                .hint(format!("if its client is gone, run `kill {id}`, then try again")));
        }
        match session.send(&format!("kill connection {id}"), ()) {
            Ok(_) => ended = Some(id),
            Err(error) if matches!(errors::code(&error), Some(UNKNOWN_SESSION | KILL_DENIED)) => {}
            Err(error) => return Err(fault(error)),
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}

pub(crate) fn clear(session: &mut Session, table: &Table) -> Result<()> {
    const MOST_PASSES: usize = 10;
    // Without the lock, two replacements could each miss the other's rows, and both would stay.
    let name = format!("dayend:replace:{}", &blake3::hash(table.name.as_bytes()).to_hex()[..32]);
    if !session.lock(name, "@@innodb_lock_wait_timeout")? {
        return Err(transient(format!("another session is replacing the rows of {}", table.name)));
    }
    // Read committed locks no gaps, so a pass can delete half of what another writer adds meanwhile.
    for _ in 0..MOST_PASSES {
        if session.send(&format!("delete from {}", table.sql_name), ()).map_err(fault)?.1 == 0 {
            return Ok(());
        }
    }
    Err(transient(format!("other sessions keep adding rows to {} while it is being emptied", table.name)))
}
