//! The exit codes that commands give by themselves. A run's comes with its view.

pub const WRONG: i64 = 2;
pub const WARNING: i64 = 4;
pub const FAILED: i64 = 8;
pub const DONE_ALREADY: i64 = 10;
pub const BLOCKED: i64 = 12;
pub const STOPPED: i64 = 16;

pub const HELP: &str = "Exit codes:
   0  finished clean
   2  wrong usage or definition; nothing started
   4  finished, with rejects inside the limit or another warning
   8  failed; can be resumed
  10  already done; nothing was done again
  12  blocked until a person chooses; nothing was done
  16  stopped; can be resumed";
