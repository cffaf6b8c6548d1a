use std::time::Duration;

use dayend_copybook::{Endian, Floats, NullNumbers, Signs, SourceFormat};
use dayend_port::Period;
use dayend_record::{Fault, Result, Type};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "ProgramOptions")]
pub struct Options {
    /// The program and its arguments.
    pub run: Vec<String>,
    /// Fields that the program adds, or gives another type.
    #[serde(default)]
    pub fields: IndexMap<String, Type>,
    /// The longest wait for one answer.
    pub timeout: Option<Period>,
    /// Speak fixed-length records instead of JSON Lines.
    pub copybook: Option<CopybookOptions>,
}

/// What is left out is as a compiler on this machine has it or, with an EBCDIC encoding, as on a mainframe.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CopybookOptions {
    /// The copybook.
    pub path: String,
    /// Which columns of the copybook hold code. Found from its text unless given.
    pub source_format: Option<SourceFormat>,
    /// The one 01 level, REDEFINES or group to use.
    pub record: Option<String>,
    /// ascii by default.
    pub encoding: Option<String>,
    pub signs: Option<Signs>,
    /// The form of COMP-1 and COMP-2.
    pub floats: Option<Floats>,
    /// The byte order of COMP-5 and of IEEE floats.
    pub native_endian: Option<Endian>,
    /// What is sent for a number that is null. Without it, such a record is a reject.
    pub null_numbers: Option<NullNumbers>,
}

impl Options {
    pub(crate) fn timeout(&self) -> Duration {
        self.timeout.map_or(TIMEOUT, |period| period.0)
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.run.first().is_none_or(String::is_empty) {
            let fault = Fault::definition("expected the program and its arguments, as in [python3, score.py]");
            return Err(fault.under(&["run"]));
        }
        if self.timeout().is_zero() {
            return Err(Fault::definition("expected `timeout` to be more than 0").under(&["timeout"]));
        }
        Ok(())
    }
}
