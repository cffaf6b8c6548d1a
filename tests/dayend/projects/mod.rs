//! The tools for writing a project.

mod cases;
mod changes;
mod schemas;
mod starting;
