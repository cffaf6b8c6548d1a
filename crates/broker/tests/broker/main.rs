//! Routes at work in one process, on SQLite. `tests/dayend/` has them behind the server, and against real peers.

mod changes;
mod definitions;
mod order;
mod smallest;
mod stuck;
mod support;
mod topics;
