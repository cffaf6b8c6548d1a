//! The real binary, used as people use it, against real servers.

mod console;
mod corpus;
mod databases;
mod definitions;
mod examples;
mod files;
mod formats;
mod jobs;
mod kills;
#[cfg(feature = "kubernetes")]
mod kubernetes;
mod mainframe;
mod manual;
mod mending;
mod messages;
mod operator;
mod partitions;
mod people;
mod postgresql;
mod projects;
mod repeats;
mod retention;
mod rivals;
mod rules;
mod second_time;
mod server;
mod snapshots;
mod sqlite;
mod support;
