//! What every text format needs below its own syntax: character sets, a window on the input, and the output file.

mod charset;
mod moving;
mod output;
mod source;
mod window;

pub(crate) use charset::Charset;
pub use output::LineEnding;
pub(crate) use output::{TextEncoder, TextWriter, refuse_header_and_trailer};
pub(crate) use source::{Rows, source};
pub(crate) use window::{Input, Window, count_breaks, too_long};
