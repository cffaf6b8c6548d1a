//! `dayend serve`, alone and in a cluster.

mod alerts;
mod api;
mod chaos;
mod cluster;
mod connector;
mod copies;
mod dispatch;
mod lifetime;
mod limits;
mod schedules;
mod triggers;

use jiff::{SignedDuration, Timestamp};

/// A step that notes that it has begun, and then waits for the file `go-NAME`, where NAME is the parameter `name`.
const GATED: &str = "params: {name: {default: x}}
steps:
  work: {shell: 'echo $DAYEND_PARAM_NAME >> began; echo at work; until test -e go-$DAYEND_PARAM_NAME; do sleep \
  0.02; done'}
";

/// The time of day in UTC, this many seconds from now.
fn clock_in(seconds: i64) -> String {
    (Timestamp::now() + SignedDuration::from_secs(seconds)).strftime("'%T'").to_string()
}

/// Settings under which the business day began twelve hours ago, so that no test meets its end.
fn at_midday() -> String {
    format!("zone: UTC\nday_starts: {}\n", clock_in(-12 * 3600))
}
