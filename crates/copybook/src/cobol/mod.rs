//! From a copybook's text to its items, by the rules of IBM Enterprise COBOL.

mod copy;
mod entry;
mod item;
mod lex;
mod picture;

use std::sync::Arc;

use dayend_record::{Fault, Result};

pub use entry::{Literal, snake_case};
pub use item::Item;

use crate::{Load, SourceFormat};

/// A line of a copybook.
#[derive(Clone, Debug)]
pub struct Place {
    file: Arc<str>,
    line: usize,
}

impl Place {
    pub fn fault(&self, message: impl AsRef<str>, hint: impl Into<String>) -> Fault {
        Fault::definition(format!("{}:{}: {}", self.file, self.line, message.as_ref())).hint(hint).under(&["path"])
    }
}

/// The copybook's records: one for each 01 level, and at least one.
pub fn parse(path: &str, format: Option<SourceFormat>, side: &str, load: Load) -> Result<Vec<Item>> {
    if path.is_empty() {
        return Err(Fault::definition(format!("{side}.path is missing")).hint("give the path of the copybook"));
    }
    let entries = entry::parse(&copy::expand(path, format, side, load)?).map_err(|(_, fault)| *fault)?;
    let records = item::build(entries)?;
    if records.is_empty() {
        let start = Place { file: path.into(), line: 1 };
        return Err(start.fault("the copybook describes no data", "expected entries such as `05 NAME PIC X(20).`"));
    }
    Ok(records)
}
