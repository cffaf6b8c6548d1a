//! Seeded property tests of the values that every other crate relies on.

mod conversions;
mod dates;
mod decimals;
mod packing;
mod support;
