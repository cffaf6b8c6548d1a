//! Ends the backend of an owner that is gone. A client that froze or vanished in the middle of a COPY keeps its locks
//! through every timeout that the server has.

use std::time::{Duration, Instant};

use dayend_port::{Connection, LEASE, params};
use dayend_record::{Fault, Result};

/// How long a backend gets to leave, whether by our doing or because its client has just died.
const PATIENCE: Duration = Duration::from_secs(5);

const HOLDERS: &str = "
    select a.pid, coalesce(a.usename::text, ''), coalesce(host(a.client_addr), 'the server itself'),
           coalesce(a.wait_event_type = 'Client' and a.state_change < clock_timestamp() - ? * interval '1 second', \
           false),
           pg_has_role('pg_signal_backend', 'usage') or coalesce(pg_has_role(a.usesysid, 'usage'), false)
    from pg_locks l join pg_stat_activity a using (pid)
    where l.locktype = 'advisory' and l.objsubid = 1 and (l.classid::int8 << 32 | l.objid::int8) = ?
      and l.database = (select oid from pg_database where datname = current_database()) and l.pid <> pg_backend_pid()";

pub(super) fn evict(connection: &mut dyn Connection, key: i64, gone: bool) -> Result<()> {
    let start = Instant::now();
    loop {
        // Within a transaction the server would keep showing the first answer.
        connection.execute("select pg_stat_clear_snapshot()", &[])?;
        let Some(mut holder) = connection.query(HOLDERS, params![LEASE.as_secs(), key])?.pop() else { return Ok(()) };
        let (pid, user, client): (i64, String, String) = (holder.take()?, holder.take()?, holder.take()?);
        let (silent, may_end): (bool, bool) = (holder.take()?, holder.take()?);
        if !(gone || silent) || start.elapsed() > PATIENCE {
            return Err(Fault::blocked(format!(
                "PostgreSQL backend {pid} (user {user}, from {client}) is working on this load"
            ))
            .hint(format!("if its client is gone, run `select pg_terminate_backend({pid})`, then try again")));
        }
        if may_end {
            connection.execute("select pg_terminate_backend(?::int)", params![pid])?;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}
