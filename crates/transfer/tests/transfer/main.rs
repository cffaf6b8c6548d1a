// Without every protocol only the local tests are built, and they use part of the helpers.
#![cfg_attr(not(all(feature = "ftp", feature = "sftp", feature = "s3")), allow(dead_code))]

mod conformance;
mod definitions;
mod local;
mod partner;
mod proxy;
mod s3_refusals;
mod servers;
mod step;
mod watching;
