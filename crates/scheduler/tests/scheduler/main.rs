//! The real scheduler, dispatcher and store, on a clock of the test's own and with no step really run.

mod catch_up;
mod deadlines;
mod retention;
mod tokens;
mod week;
mod world;
