//! Every command that can also be given through a server. Each is a request that serialises, with its reply, the role
//! that it takes and the job that it concerns; [`App::ask`] is the one place that checks them.

mod accounts;
mod backfill;
mod cluster;
mod control;
mod day;
mod design;
mod flows;
mod foresight;
mod history;
mod jobs;
mod log;
mod messages;
mod outline;
mod oversight;
mod permission;
mod plan;
mod rejects;
mod report;
mod reshape;
mod resources;
mod routes;
mod rules;
mod submit;
mod tasks;
mod topics;
mod trail;
mod waiting;

use dayend_record::{Fault, Result};
use dayend_store::Role;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::accounts::*;
pub use self::backfill::*;
pub use self::cluster::*;
pub use self::control::*;
pub use self::day::*;
pub use self::design::*;
pub use self::flows::*;
pub use self::foresight::*;
pub use self::history::*;
pub use self::jobs::*;
pub use self::log::*;
pub use self::messages::*;
pub use self::outline::*;
pub use self::oversight::*;
pub use self::permission::Concern;
pub use self::plan::*;
pub use self::rejects::*;
pub use self::report::*;
pub use self::reshape::*;
pub use self::resources::*;
pub use self::routes::*;
pub use self::rules::*;
pub use self::submit::*;
pub use self::tasks::*;
pub use self::topics::*;
pub use self::trail::*;
use crate::{App, Error};

const USUAL_PAGE: u64 = 50;
pub const LARGEST_PAGE: u64 = 1000;

pub trait Operation: Serialize + DeserializeOwned + JsonSchema + Send + 'static {
    const ROLE: Role;
    type Reply: Serialize + DeserializeOwned + JsonSchema + Send;

    fn concern(&self) -> Concern;

    /// Callers go through [`App::ask`].
    fn perform(self, app: &App) -> Result<Self::Reply, Error>;
}

/// Declares an operation's role, reply and concern. Its work is its own method `carry_out`.
macro_rules! operation {
    ($name:ident, $role:ident, $reply:ty, |$it:pat_param| $concern:expr) => {
        impl $crate::operations::Operation for $name {
            const ROLE: dayend_store::Role = dayend_store::Role::$role;
            type Reply = $reply;

            fn concern(&self) -> $crate::operations::Concern {
                use $crate::operations::Concern::*;
                let $it = self;
                $concern
            }

            fn perform(self, app: &$crate::App) -> Result<$reply, $crate::Error> {
                self.carry_out(app)
            }
        }
    };
}
pub(crate) use operation;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "PageOf{T}")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Give it as `cursor` to get the next page. `None` on the last.
    pub next: Option<String>,
}

/// The reply of a command that has nothing else to say.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Done {
    pub message: String,
}

fn done(message: String) -> Result<Done, Error> {
    Ok(Done { message })
}

/// For the fault of looking up what the caller has named.
fn unknown(fault: Fault) -> Error {
    if fault.kind == dayend_record::FaultKind::Definition { Error::Unknown(fault) } else { fault.into() }
}

fn page_size(limit: Option<u64>) -> u64 {
    limit.unwrap_or(USUAL_PAGE).clamp(1, LARGEST_PAGE)
}

fn read_cursor<T: DeserializeOwned>(cursor: &Option<String>) -> Result<Option<T>> {
    let bad = |_| Fault::definition("`cursor` is not one that a page gave as `next`");
    cursor.as_deref().map(|cursor| serde_json::from_str(cursor).map_err(bad)).transpose()
}

impl<T> Page<T> {
    /// A full page may have another after it.
    fn of<C: Serialize>(items: Vec<T>, size: u64, cursor_of: impl Fn(&T) -> C) -> Page<T> {
        let last = items.last().filter(|_| items.len() as u64 >= size);
        Page { next: last.and_then(|last| serde_json::to_string(&cursor_of(last)).ok()), items }
    }

    fn keeping(mut self, keep: impl Fn(&T) -> bool) -> Page<T> {
        self.items.retain(keep);
        self
    }
}

impl App<'_> {
    pub fn ask<O: Operation>(&self, operation: O) -> Result<O::Reply, Error> {
        self.allow(O::ROLE, operation.concern())?;
        operation.perform(self)
    }
}
