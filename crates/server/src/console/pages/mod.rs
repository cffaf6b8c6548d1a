pub mod access;
pub mod action;
pub mod audit;
pub mod backfill;
pub mod calendar;
pub mod deadlines;
pub mod designer;
pub mod history;
pub mod job;
pub mod log;
pub mod message;
pub mod rejects;
pub mod routes;
pub mod run;
pub mod search;
pub mod sign_in;
pub mod tasks;
pub mod today;
pub mod trends;
pub mod workers;

/// What nearly every page needs.
mod prelude {
    pub use dayend_app::Role;
    pub use dayend_app::operations::*;
    pub use dayend_command::escape_for_url;
    pub use dayend_record::thousands;
    pub use maud::{Markup, html};

    pub use crate::console::frame::{Answer, Page, Section, go};
    pub use crate::console::ui::{fact, icon};
    pub use crate::console::visit::{Visit, invalid};
    pub(in crate::console) use crate::console::{ui, words};
    pub use crate::refusal::Refusal;
}
