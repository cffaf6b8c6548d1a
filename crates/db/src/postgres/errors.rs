//! Sorts PostgreSQL's errors into those that reject a record, those worth a retry, and the rest.

use std::error::Error as _;
use std::io;

use dayend_record::{Fault, FaultKind};
use postgres::Error;
use postgres::error::{DbError, SqlState};

/// The error with its causes, on one line.
pub(super) fn describe(error: &Error) -> String {
    if let Some(server) = error.as_db_error() {
        return describe_server_error(server);
    }
    let causes = std::iter::successors(error.source(), |cause| (*cause).source());
    causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}"))
}

pub(super) fn describe_server_error(error: &DbError) -> String {
    match error.detail() {
        Some(detail) => format!("{} ({})", error.message(), detail.trim_end_matches('.').replace('\n', " ")),
        None => error.message().to_owned(),
    }
}

pub(super) fn fault(error: &Error) -> Fault {
    let kind = if is_transient(error) { FaultKind::Transient } else { FaultKind::Failed };
    let hint = match error.code() {
        Some(&SqlState::READ_ONLY_SQL_TRANSACTION) => {
            Some("the server may be a standby; with several hosts, add target_session_attrs=read-write to the URL")
        }
        // The driver keeps the statement with which it looks up an enum or a domain.
        Some(&SqlState::INVALID_SQL_STATEMENT_NAME | &SqlState::DUPLICATE_PSTATEMENT) => {
            Some("behind PgBouncer, use version 1.21 or later with max_prepared_statements above 0")
        }
        _ => error.as_db_error().and_then(DbError::hint),
    };
    Fault { hint: hint.map(str::to_owned), ..Fault::new(kind, describe(error)) }
}

/// A query that writes meets our own read-only transaction, which no other server would change.
pub(super) fn query_fault(error: &Error) -> Fault {
    match error.code() {
        Some(&SqlState::READ_ONLY_SQL_TRANSACTION) => Fault::failed(describe(error)),
        _ => fault(error),
    }
}

fn is_transient(error: &Error) -> bool {
    const PASSING: [SqlState; 10] = [
        // During a failover, the address can lead to a server that is not yet, or no longer, the primary.
        SqlState::READ_ONLY_SQL_TRANSACTION,
        SqlState::T_R_SERIALIZATION_FAILURE,
        SqlState::T_R_DEADLOCK_DETECTED,
        SqlState::LOCK_NOT_AVAILABLE,
        SqlState::TOO_MANY_CONNECTIONS,
        SqlState::ADMIN_SHUTDOWN,
        SqlState::CRASH_SHUTDOWN,
        SqlState::CANNOT_CONNECT_NOW,
        SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT,
        SqlState::IDLE_SESSION_TIMEOUT,
    ];
    match error.code() {
        Some(code) => PASSING.contains(code) || code.code().starts_with("08"),
        // A certificate that does not verify comes as invalid data, and will not get better.
        None => {
            let network = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
            error.is_closed() || network.is_some_and(|cause| cause.kind() != io::ErrorKind::InvalidData)
        }
    }
}

/// PostgreSQL's classes of error, but for bad values (22), constraints (23), a view's check (44) and what PL/pgSQL
/// raises (P0). A class that it does not define is a trigger's own way to refuse a row.
const OTHER_CLASSES: &str = "00 01 02 03 08 09 0A 0B 0F 0L 0P 0Z 10 20 21 24 25 26 27 28 2B 2D 2F 34 38 39 3B 3D 3F \
                             40 42 53 54 55 57 58 72 F0 HV XX";

/// The error, if a row's data caused it.
pub(super) fn as_data_error(error: &Error) -> Option<&DbError> {
    error.as_db_error().filter(|error| match error.code().code() {
        // The stream itself is wrong, which no record is to blame for.
        "22P03" | "22P04" => false,
        // A sequence that has run out would refuse every record from here on.
        "2200H" => false,
        // A value too big for its index, and two keys that only a collation makes equal.
        "54000" | "21000" => true,
        // A row-level security policy shares its code with a missing privilege.
        "42501" => error.routine() == Some("ExecWithCheckOptions"),
        code => !OTHER_CLASSES.split(' ').any(|class| code.starts_with(class)),
    })
}
