//! The seams between the engine and the outside: formats that read, formats that write, and databases.
//! Everything here is synchronous, and knows no driver.

mod read;
mod write;

pub use read::{Content, Hints, Layout, MAX_RECORD_BYTES, Position, ReadFormat, RecordType, Source};
pub use write::{Encoder, FileRecords, FileShape, FileWriter, WriteFormat};
