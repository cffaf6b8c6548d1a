//! Views as text for people.

mod graph;
mod inspection;
mod lists;
mod messages;
mod project;
mod report;
mod run;
mod tasks;

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;

pub use self::inspection::{inspection, inspection_data};
pub use self::lists::{alerts, audit, backfilled, critical_paths, jobs, plan, tokens, users, versions, workers};
pub use self::messages::{causes, message, messages, routes, topics, trials};
pub use self::project::{case_result, initialized, plan_changes};
pub use self::report::report;
pub use self::run::{closing, log_line, next_step, reject, run, runs};
pub use self::tasks::{changed_task, task, tasks, trail};

/// Text from a file or a command must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(
            |c| {
                if c.is_control() && !matches!(c, '\n' | '\t') { c.escape_default().to_string() } else { c.to_string() }
            },
        )
        .collect()
}

/// As in `1 job` and `2 jobs`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", dayend_record::thousands(count as u64), if count == 1 { "" } else { "s" })
}

pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        ..10 if duration.subsec_millis() > 0 => format!("{:.2}s", duration.as_secs_f64()),
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

fn local(at: Timestamp, format: &str) -> String {
    at.to_zoned_datetime(TimeZone::system()).strftime(format).to_string()
}

/// Aligned columns. Those among `numbers` stand to the right.
fn table(rows: &[Vec<String>], numbers: std::ops::Range<usize>) -> String {
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    let line = |row: &Vec<String>| {
        let pad = |(column, (cell, &width)): (usize, (&String, &usize))| {
            if numbers.contains(&column) { format!("{cell:>width$}") } else { format!("{cell:<width$}") }
        };
        printable(row.iter().zip(&widths).enumerate().map(pad).collect::<Vec<_>>().join("  ").trim_end())
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| word.to_string()).collect()
}
