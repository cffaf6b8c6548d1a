//! A project's files as definitions. This crate knows what the keys are, not what they do, and opens no connection.

mod case;
mod definition;
mod exposed;
mod files;
mod format_table;
mod formats;
mod job;
mod kinds;
mod limits;
mod locate;
mod lookup;
mod params;
mod phase;
mod policy;
mod project;
mod publish;
mod records;
mod route;
mod route_ends;
mod route_records;
mod rules;
mod sample;
mod schema;
mod secrets;
mod settings;
mod step;
mod task;
mod timetable;
mod topics;
mod units;

pub use case::{Case, Envelope, Expected, ExpectedReject};
pub use dayend_yaml::{Diagnostic, Document, Node};
pub use definition::{Definition, Opened, Snapshot};
pub use files::{Files, job_name, open_document};
pub use formats::{Packing, format_of};
pub use job::Job;
pub use kinds::{KINDS, Kind, KindKey};
pub use limits::Limits;
pub use lookup::Lookup;
pub use params::{Param, ParamType};
pub use phase::Phase;
pub use policy::{FILE_PARAM, PRIORITIES, Policy, Trigger, Window};
pub use project::{Project, Surroundings};
pub use publish::Publish;
pub use records::{Checkpoint, Duplicates, Latest, Partitions, Read, RejectLimit, Rejects, Write};
pub use route::{Backlog, OpenedRoute, Route};
pub use route_ends::{Destination, Federation, Remember, Sink, Source};
pub use route_records::{Outlet, RouteRecords, Xref};
pub use sample::{Record, Sample, type_by_spelling};
pub use schema::FileKind;
pub use secrets::{NOT_STORED, restore_secrets};
pub use settings::{Retention, SETTINGS_FILE, Settings};
pub use step::{ForEach, OnResume, Retry, Sql, Step, Wait};
pub use task::{Due, OnReject, Task, TaskField};
pub use timetable::{Calendars, Listing, Timetable, read_calendar};
pub use topics::Topics;
pub use units::ClockTime;

/// A mistake at these keys, with what to do about it.
fn refusal(keys: &[&str], message: impl Into<String>, hint: impl Into<String>) -> dayend_record::Fault {
    dayend_record::Fault::definition(message).hint(hint).under(keys)
}
