//! Sorts the server's errors into those that reject a record, those worth a retry, and the rest.

use std::io;

use dayend_record::{Fault, FaultKind};
use mysql::{DriverError, Error, MySqlError};

pub(crate) const NO_SUCH_DATABASE: u16 = 1049;
pub(crate) const UNKNOWN_SESSION: u16 = 1094;
pub(crate) const KILL_DENIED: u16 = 1095;
pub(crate) const TABLE_DENIED: u16 = 1142;
pub(crate) const NO_SUCH_TABLE: u16 = 1146;
pub(crate) const INCOMPLETE_ROLLBACK: u16 = 1196;
pub(crate) const NO_SUCH_SAVEPOINT: u16 = 1305;

pub(crate) fn code(error: &Error) -> Option<u16> {
    if let Error::MySqlError(server) = error { Some(server.code) } else { None }
}

pub(crate) fn transient(message: impl Into<String>) -> Fault {
    Fault::new(FaultKind::Transient, message)
}

pub(crate) fn fault(error: Error) -> Fault {
    match error {
        Error::MySqlError(server) => server_fault(&server),
        Error::IoError(error) => error.downcast().unwrap_or_else(|error| network_fault(&error)),
        Error::CodecError(error) => match std::error::Error::source(&error).and_then(|cause| cause.downcast_ref()) {
            Some(cause) => network_fault(cause),
            None => Fault::failed(error.to_string()).hint(hint(1153).unwrap_or_default()),
        },
        Error::DriverError(error @ (DriverError::ConnectTimeout | DriverError::CouldNotConnect(_))) => {
            transient(error.to_string())
        }
        Error::DriverError(DriverError::TlsNotSupported) => {
            Fault::failed("the server offers no TLS").hint("turn it on there, or change the URL's ssl-mode")
        }
        Error::DriverError(error) => Fault::failed(error.to_string()),
        Error::TlsError(error) => Fault::failed(format!("TLS cannot be set up: {error}")),
        other => Fault::failed(other.to_string()),
    }
}

fn network_fault(error: &io::Error) -> Fault {
    // A certificate that does not verify comes as invalid data, and will not get better.
    if error.kind() == io::ErrorKind::InvalidData {
        return Fault::failed(error.to_string()).hint(
            "name the server's certificate authority with ssl-ca=FILE, and use the host name in its certificate",
        );
    }
    transient(format!("the connection was lost: {error}"))
}

fn server_fault(error: &MySqlError) -> Fault {
    let kind = match error.code {
        // A lock timeout, deadlocks, and a row that changed under a snapshot.
        1205 | 1213 | 3058 | 1020 => FaultKind::Transient,
        // Too many connections, a server or cluster node that is not ready, and a session that was ended.
        1040 | 1203 | 1047 | 1053 | 1317 | 1927 | 3169 | 4031 => FaultKind::Transient,
        // The same for one account. Its other limits go by the hour.
        1226 if error.message.contains("max_user_connections") => FaultKind::Transient,
        // Group replication's conflict at the commit, and a statement whose tables changed under it.
        3101 | 1615 => FaultKind::Transient,
        // A server that is offline or read-only, as the old primary is after a failover. 1290 is about any option.
        3032 | 1836 => FaultKind::Transient,
        1290 if error.message.replace('_', "-").contains("read-only") => FaultKind::Transient,
        // The server's own network errors.
        1152 | 1154..=1161 | 1184 => FaultKind::Transient,
        _ => FaultKind::Failed,
    };
    let message = format!("{} (error {})", error.message, error.code);
    Fault { hint: hint(error.code).map(str::to_owned), ..Fault::new(kind, message) }
}

fn hint(code: u16) -> Option<&'static str> {
    match code {
        1045 => Some("give the password in the URL or in MYSQL_PWD"),
        1071 => Some("a key holds at most three text columns that Dayend sizes: create the table with narrower ones"),
        1153 => Some("raise the server's max_allowed_packet"),
        1197 | 3100 => Some(
            "the transaction may be too large to replicate: set a smaller `checkpoint`, or raise the server's \
             max_binlog_cache_size or group_replication_transaction_size_limit",
        ),
        1665 => Some("Dayend writes at read committed, which needs the server's binlog_format to be ROW or MIXED"),
        _ => None,
    }
}

/// Whether a row's data caused it.
pub(crate) fn is_data_error(error: &MySqlError) -> bool {
    match error.code {
        // A counter that has run out, or a trigger's ambiguous column, would refuse every record.
        167 | 1052 => false,
        // A row too large, a cut value, a wrong value, a function's wrong argument, and no partition for the row.
        1118 | 1265 | 1366 | 1411 | 1526 => true,
        // A trigger's SIGNAL, and MySQL's CHECK.
        1644 | 3819 => true,
        _ => error.state.starts_with("22") || error.state.starts_with("23"),
    }
}

/// Whether a warning says nothing about the data: deprecated syntax, replication, or a trigger's empty SELECT INTO.
pub(crate) fn is_harmless_warning(code: u16) -> bool {
    matches!(code, 1287 | 1681 | 1592 | 1329)
}

/// Whether a query's warning says that a value was cut or dropped, or that rows were left out.
pub(crate) fn cuts_a_result(code: u16) -> bool {
    matches!(code, 1260 | 1301 | 1931)
}
