use std::path::{Path, PathBuf};

use dayend_port::url;
use dayend_record::{Fault, Result, names};
use dayend_yaml::{Diagnostic, Document};
use indexmap::IndexMap;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use serde::Deserialize;

use crate::ClockTime;
use crate::files::read_yaml;

const SETTINGS_FILE: &str = "dayend.yaml";

/// A folder with a `dayend.yaml`.
#[derive(Clone, Debug)]
pub struct Project {
    pub folder: PathBuf,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Settings {
    /// Names for URLs, which may hold `${env.NAME}`.
    pub connections: IndexMap<String, String>,
    pub zone: Option<String>,
    pub day_starts: Option<ClockTime>,
}

impl Project {
    /// The nearest one at or above `folder`.
    pub fn find(folder: &Path) -> Option<Project> {
        folder.ancestors().find(|it| it.join(SETTINGS_FILE).is_file()).map(|it| Project { folder: it.to_owned() })
    }

    pub fn settings_path(&self) -> PathBuf {
        self.folder.join(SETTINGS_FILE)
    }

    /// As much of the settings as can be read, the document if there is one, and what is wrong with them.
    pub fn settings(&self) -> (Settings, Option<Document>, Vec<Diagnostic>) {
        let (document, mut diagnostics) = open_document(&self.settings_path());
        let (settings, more) = document.as_ref().map_or((None, Vec::new()), Document::read::<Settings>);
        let settings = settings.unwrap_or_default();
        diagnostics.extend(more);
        if let (Some(document), Err(fault)) = (&document, settings.time_zone()) {
            diagnostics.push(document.place(&fault.under(&["zone"])));
        }
        (settings, document, diagnostics)
    }

    /// The files in `jobs/`, in order.
    pub fn job_paths(&self) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(self.folder.join("jobs")).into_iter().flatten().flatten();
        let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).filter(|path| is_yaml(path)).collect();
        paths.sort();
        paths
    }

    pub fn job_path(&self, name: &str) -> Result<PathBuf> {
        let paths = self.job_paths();
        paths.iter().find(|path| job_name(path) == name).cloned().ok_or_else(|| {
            let message = format!("there is no job `{name}` in {}", self.folder.join("jobs").display());
            Fault::definition(message).hint(names::suggest(name, "jobs", paths.iter().map(|path| job_name(path))))
        })
    }
}

impl Settings {
    /// The machine's own, unless the project names one.
    pub fn time_zone(&self) -> Result<TimeZone> {
        self.zone.as_deref().map_or(Ok(TimeZone::system()), |name| {
            let unknown = |_| {
                Fault::definition(format!("unknown time zone `{name}`")).hint("write one such as America/Vancouver")
            };
            TimeZone::get(name).map_err(unknown)
        })
    }

    pub fn business_date(&self, now: Timestamp) -> Result<Date> {
        let local = self.time_zone()?.to_datetime(now);
        let day_has_started = self.day_starts.is_none_or(|start| local.time() >= start.0);
        Ok(if day_has_started { local.date() } else { local.date().saturating_sub(1.day()) })
    }

    /// The URL that `db:` means, with any `${...}` in it still to be filled.
    pub fn connection<'s>(&'s self, db: &'s str) -> Result<&'s str> {
        match self.connections.get(db) {
            Some(url) => Ok(url),
            None if url::dialect_of(db).is_some() => Ok(db),
            None => {
                let known = names::suggest(db, "connections", self.connections.keys().map(String::as_str));
                Err(Fault::definition(format!("unknown connection `{}`", url::without_passwords(db))).hint(format!(
                    "name it under `connections` in {SETTINGS_FILE}, or write a URL such as sqlite:PATH; {known}"
                )))
            }
        }
    }
}

fn is_yaml(path: &Path) -> bool {
    !job_name(path).starts_with('.') && path.extension().is_some_and(|it| it == "yaml" || it == "yml")
}

pub(crate) fn job_name(path: &Path) -> &str {
    path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}

/// Messages name the file from the current folder where they can.
pub(crate) fn open_document(path: &Path) -> (Option<Document>, Vec<Diagnostic>) {
    let here = std::env::current_dir().unwrap_or_default();
    let name = path.strip_prefix(here).unwrap_or(path).display().to_string();
    match read_yaml(path) {
        Ok(text) => Document::parse(&name, &text),
        Err(fault) => (None, vec![Diagnostic::of_file(&name, fault.message, fault.hint)]),
    }
}
