//! Standard error: what a run says, with a progress bar on a terminal and a plain line now and then elsewhere.

use std::collections::HashMap;
use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use dayend_app::{LogLevel, Progress, Reporter};
use dayend_record::thousands;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use crate::render::{duration, printable};

/// A step that is over sooner shows no progress at all.
const QUIET_START: Duration = Duration::from_millis(250);
const FIRST_LINE: Duration = Duration::from_secs(2);
const BETWEEN_LINES: Duration = Duration::from_secs(10);
const BETWEEN_DRAWS: Duration = Duration::from_millis(100);
const BAR_STEPS: u64 = 1000;

pub struct Terminal {
    /// `None` unless standard error is a terminal.
    bars: Option<MultiProgress>,
    steps: Mutex<HashMap<String, Followed>>,
}

struct Followed {
    since: Instant,
    /// Rates are of this attempt's work alone.
    first: Progress,
    next_due: Instant,
    bar: Option<ProgressBar>,
}

impl Terminal {
    pub fn new() -> Terminal {
        let bars = Some(MultiProgress::new()).filter(|bars| io::stderr().is_terminal() && !bars.is_hidden());
        Terminal { bars, steps: Mutex::default() }
    }

    pub fn print(&self, text: &str) {
        // Nobody may be listening, and that must not fail the work.
        let print = || drop(io::stderr().write_all(format!("{}\n", printable(text)).as_bytes()));
        self.bars.as_ref().map_or_else(print, |bars| bars.suspend(print));
    }

    fn steps(&self) -> MutexGuard<'_, HashMap<String, Followed>> {
        self.steps.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Followed {
    fn describe(&self, now: Progress) -> String {
        let seconds = self.since.elapsed().as_secs_f64();
        let rate = (now.counts.read.saturating_sub(self.first.counts.read) as f64 / seconds) as u64;
        let done = now.fraction.zip(self.first.fraction).filter(|(now, first)| now > first);
        let left =
            done.and_then(|(now, first)| Duration::try_from_secs_f64(seconds * (1.0 - now) / (now - first)).ok());
        let parts = [
            now.fraction.map(|fraction| format!("{:.0}%", fraction * 100.0)),
            Some(format!("{} read", thousands(now.counts.read))),
            (now.counts.rejected > 0).then(|| format!("{} rejected", thousands(now.counts.rejected))),
            Some(format!("{} records/s", thousands(rate))),
            left.map(|left| format!("{} left", duration(Duration::from_secs(left.as_secs() + 1)))),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

impl Reporter for Terminal {
    fn line(&self, step: &str, level: LogLevel, text: &str) {
        let (label, parting) = match level {
            LogLevel::Error => ("error: ", ": "),
            LogLevel::Warning => ("warning: ", ": "),
            LogLevel::Info => ("", ": "),
            LogLevel::Output => ("", " | "),
        };
        self.print(&format!("{label}{step}{}{text}", if step.is_empty() { "" } else { parting }));
    }

    fn progressed(&self, step: &str, progress: Progress) {
        let (now, mut steps) = (Instant::now(), self.steps());
        let first_due = now + if self.bars.is_some() { QUIET_START } else { FIRST_LINE };
        let followed = steps.entry(step.to_owned()).or_insert(Followed {
            since: now,
            first: progress,
            next_due: first_due,
            bar: None,
        });
        if now < followed.next_due {
            return;
        }
        let text = followed.describe(progress);
        let Some(bars) = &self.bars else {
            followed.next_due = now + BETWEEN_LINES;
            return self.line(step, LogLevel::Info, &text);
        };
        followed.next_due = now + BETWEEN_DRAWS;
        let bar = followed.bar.get_or_insert_with(|| {
            let template = if progress.fraction.is_some() { "{prefix} [{wide_bar}] {msg}" } else { "{prefix} {msg}" };
            let style = ProgressStyle::with_template(template).expect("the template is valid").progress_chars("=> ");
            bars.add(ProgressBar::new(BAR_STEPS).with_style(style).with_prefix(step.to_owned()))
        });
        bar.set_message(text);
        bar.set_position((progress.fraction.unwrap_or(0.0) * BAR_STEPS as f64) as u64);
    }

    fn ended(&self, step: &str) {
        self.steps().remove(step).and_then(|followed| followed.bar).iter().for_each(ProgressBar::finish_and_clear);
    }
}
