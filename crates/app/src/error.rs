use std::fmt;

use dayend_project::Diagnostic;
use dayend_record::Fault;

/// Why a command did nothing.
#[derive(Debug)]
pub enum Error {
    Fault(Fault),
    /// In definitions, each with its place.
    Mistakes(Vec<Diagnostic>),
    /// The run or the job that the command names does not exist.
    Unknown(Fault),
    /// The caller's role, or its limit to some jobs, does not allow it.
    Forbidden(Fault),
    /// It may well work later.
    Busy(Fault),
}

impl Error {
    pub fn exit_code(&self) -> i64 {
        match self {
            Error::Fault(fault) | Error::Unknown(fault) | Error::Forbidden(fault) | Error::Busy(fault) => {
                dayend_workflow::exit_code_of(fault)
            }
            Error::Mistakes(_) => dayend_workflow::exit_code_of(&Fault::definition("")),
        }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Error {
        Error::Fault(fault)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Error {
        Error::Fault(error.into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Fault(fault) | Error::Unknown(fault) | Error::Forbidden(fault) | Error::Busy(fault) => {
                write!(f, "error: {fault}")
            }
            Error::Mistakes(mistakes) => {
                f.write_str(&mistakes.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n\n"))
            }
        }
    }
}

pub(crate) fn as_fault(error: Error) -> Fault {
    match error {
        Error::Fault(fault) | Error::Unknown(fault) => fault,
        other => Fault::failed(other.to_string()),
    }
}

/// What was opened, unless anything is wrong with it.
pub(crate) fn flawless<T>((opened, mistakes): (Option<T>, Vec<Diagnostic>)) -> Result<T, Error> {
    opened.filter(|_| mistakes.is_empty()).ok_or(Error::Mistakes(mistakes))
}
