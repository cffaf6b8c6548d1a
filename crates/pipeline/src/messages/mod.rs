//! The record side of routes: from a message's bytes to its fate, on the formats, plans and tables of a batch step.
//!
//! `decode` reads each message alone, and finds the form that it shares with others. `bind` makes a plan for a form,
//! once, and the `engine` puts the messages of each plan through it together. What comes out are parcels, which `tables`
//! commits with their `receipts`.

mod bind;
mod decode;
mod engine;
mod envelope;
mod outlet;
mod probe;
mod receipts;
mod recipe;
mod route;
mod tables;

use std::path::PathBuf;

use dayend_record::{Problem, Result};

pub use self::probe::Probe;
pub use self::route::Route;

#[derive(Clone, Copy, Debug, Default)]
pub struct Message<'m> {
    /// Unique in the route's stream, and the same on every try. Its receipt is made of it.
    pub id: &'m str,
    pub key: Option<&'m str>,
    pub sender: Option<&'m str>,
    pub topic: &'m str,
    /// A JSON object, or nothing.
    pub headers: &'m str,
    pub body: &'m [u8],
    /// [`Route::split`] made it.
    pub is_part: bool,
}

pub trait CrossReferences {
    /// An answer for each key, in order.
    fn find(&mut self, map: &str, keys: &[&str]) -> Result<Vec<Option<String>>>;
}

#[derive(Debug)]
pub enum Prepared {
    /// Never empty.
    Ready(Vec<Parcel>),
    Filtered,
    /// No destination takes it.
    Unrouted,
    Rejected(Problem),
    /// A cross-reference that it needs is not there yet.
    Missed {
        map: String,
        key: String,
    },
}

/// One row or one body, for one destination.
#[derive(Clone, Debug, Default)]
pub struct Parcel {
    /// The destination's place in `to`.
    pub to: usize,
    pub body: Vec<u8>,
    /// The outlet's `values` and `templates`.
    pub values: Vec<Option<String>>,
    pub texts: Vec<String>,
    pub file: Option<PathBuf>,
    row: Option<tables::RowNote>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Delivery {
    Delivered,
    /// It had a receipt, so nothing was written.
    Repeated,
    Refused(Problem),
    /// An earlier message with its key was refused, so it was not written.
    Held,
}
