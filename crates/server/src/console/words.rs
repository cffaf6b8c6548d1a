//! Times, lengths of time and numbers, as people read them.

use dayend_app::Pace;
use dayend_record::thousands;

pub fn duration(seconds: f64) -> String {
    let whole = seconds.abs().round() as u64;
    match whole {
        _ if seconds.abs() < 9.95 => format!("{:.1} s", seconds.abs()),
        ..60 => format!("{whole} s"),
        60..3600 => format!("{} min {} s", whole / 60, whole % 60),
        3600..172_800 => format!("{} h {} min", whole / 3600, whole % 3600 / 60),
        _ => format!("{} days", whole / 86_400),
    }
}

/// `noun` takes an s.
pub fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", thousands(number as u64), if number == 1 { "" } else { "s" })
}

pub fn pace(pace: &Pace) -> String {
    let left = pace.seconds_left.map(|left| format!(", {} left", duration(left))).unwrap_or_default();
    format!("{} records/s{left}", thousands(pace.records_a_second.round() as u64))
}

/// For our own messages, which are written to follow `error:`. One that starts with a name is left as it is.
pub fn sentence(text: &str) -> String {
    const OPENINGS: &[&str] = &["a", "an", "the", "there", "this", "that", "run", "too", "no", "nothing", "expected"];
    match text.split_once(' ') {
        Some((first, _)) if OPENINGS.contains(&first) => capital(text),
        _ => text.to_owned(),
    }
}

/// As `In doubt` for `in_doubt`.
pub fn label(word: &str) -> String {
    capital(&word.replace(['_', '-'], " "))
}

fn capital(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}
