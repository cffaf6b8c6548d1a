//! The seams between the engine and the outside: formats that read, formats that write, and databases.
//! Everything here is synchronous, and knows no driver.

mod bindings;
mod column;
mod database;
mod dialect;
mod folder;
pub mod isolate;
pub mod messaging;
mod owner;
mod period;
mod read;
mod rows;
mod sql;
mod stop;
mod topic;
pub mod url;
mod write;

pub use bindings::BoundSql;
pub use column::{Column, Limits, Literal};
pub use database::{Connect, Database, Destination, Effect, Mode, Refusals, Table};
pub use dialect::{Dialect, Facts};
pub use folder::{idle_in, make_private_folder};
pub use owner::{LEASE, Owner};
pub use period::Period;
pub use read::{
    Blocks, Change, Content, Hints, Layout, Leeway, MAX_RECORD_BYTES, Movable, Position, ReadFormat, RecordForm,
    RecordType, Source, TextBytes, Wanted, each_batch,
};
pub use rows::EncodedRows;
pub use sql::{Connection, FromSql, Param, SqlRow, SqlValue, in_transaction};
pub use stop::{Stop, Watchdog};
pub use topic::{TopicPattern, check_topic};
pub use write::{Encoder, FileRecords, FileShape, FileWriter, WriteFormat};
