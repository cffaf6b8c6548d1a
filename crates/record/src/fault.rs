use std::{fmt, io};

pub type Result<T, E = Fault> = std::result::Result<T, E>;

/// What stops a step or a command. What is wrong with a single record is a [`Problem`](crate::Problem) instead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    /// Where, what was expected and what was found.
    pub message: String,
    /// What to do about it.
    pub hint: Option<String>,
    /// The keys that lead to the part of the definition at fault, outermost first.
    pub keys: Vec<String>,
    /// For callers that can supply it, or explain it better.
    pub missing: Option<Box<Missing>>,
}

/// What a definition asks for, and does not find.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Missing {
    /// In an expression or a template, with its dots.
    Name(String),
    /// Of those that an output is to write.
    Field(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// The command or the definition is wrong, and running it again unchanged cannot help.
    Definition,
    /// The input or the world is not as it should be.
    Failed,
    /// A lost connection or a deadlock: worth trying again.
    Transient,
    /// Going on could lose or double rows, so a person must choose.
    Blocked,
    /// An operator or a signal asked for a stop.
    Stopped,
}

impl Fault {
    pub fn new(kind: FaultKind, message: impl Into<String>) -> Fault {
        Fault { kind, message: message.into(), hint: None, keys: Vec::new(), missing: None }
    }

    pub fn definition(message: impl Into<String>) -> Fault {
        Fault::new(FaultKind::Definition, message)
    }

    pub fn failed(message: impl Into<String>) -> Fault {
        Fault::new(FaultKind::Failed, message)
    }

    pub fn blocked(message: impl Into<String>) -> Fault {
        Fault::new(FaultKind::Blocked, message)
    }

    pub fn stopped() -> Fault {
        Fault::new(FaultKind::Stopped, "stopped on request")
    }

    pub fn of_unknown_name(name: &str) -> Fault {
        let missing = Some(Box::new(Missing::Name(name.to_owned())));
        Fault { missing, ..Fault::definition(format!("unknown name `{name}`")) }
    }

    pub fn of_unknown_field(name: &str) -> Fault {
        let missing = Some(Box::new(Missing::Field(name.to_owned())));
        Fault { missing, ..Fault::definition(format!("there is no field `{name}` to write")) }
    }

    pub fn unknown_name(&self) -> Option<&str> {
        if let Missing::Name(name) = self.missing.as_deref()? { Some(name) } else { None }
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Fault {
        self.hint = Some(hint.into());
        self
    }

    /// Places the fault under these keys of the definition. Callers further out add theirs in front.
    #[must_use]
    pub fn under(mut self, keys: &[&str]) -> Fault {
        self.keys.splice(..0, keys.iter().map(|key| key.to_string()));
        self
    }

    /// Says first what was being done, or to which file.
    #[must_use]
    pub fn context(mut self, context: impl fmt::Display) -> Fault {
        self.message = format!("{context}: {}", self.message);
        self
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, "\n  hint: {hint}"))
    }
}

impl std::error::Error for Fault {}

/// A fault that had to pass through `Read` or `Write` comes out whole.
impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Fault {
        error.downcast().unwrap_or_else(|error| Fault::failed(error.to_string()))
    }
}

impl From<Fault> for io::Error {
    fn from(fault: Fault) -> io::Error {
        io::Error::other(fault)
    }
}

/// Users' text for a message: in quotes, with control characters escaped, and cut if it is long.
pub fn quote(text: &str) -> String {
    const MOST_SHOWN: usize = 80;
    match text.char_indices().nth(MOST_SHOWN) {
        Some((cut, _)) => format!("{:?}...", &text[..cut]),
        None => format!("{text:?}"),
    }
}

/// A count for people: `2,000,000`.
pub fn thousands(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", thousands(count / 1000), count % 1000),
    }
}
