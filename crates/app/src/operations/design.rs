//! Editing a job's file. A draft is only text, which the caller keeps; nothing is written until it is saved.

use std::collections::BTreeMap;
use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use dayend_pipeline::Strictness;
use dayend_project::{Definition, Diagnostic, Listing, Opened, Project, Timetable};
use dayend_record::{Fault, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::outline::steps_of;
use super::reshape::Edit;
use super::{StepOutline, operation};
use crate::{App, Error};

const BOM: char = '\u{feff}';

/// Get a job's file as it is in the server's folder. A job that has none yet gets an empty text.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OpenJobFile {
    pub job: String,
}
// Whoever writes a job can run anything on the server, so a limit to some jobs would mean nothing.
operation!(OpenJobFile, Admin, JobFile, |_| Everything);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct JobFile {
    pub text: String,
    /// Give it as `base` to save. Empty if there is no file.
    pub base: String,
}

/// Check a text as the job's file, after one change to its steps if that is given. Nothing is written.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DraftJob {
    pub job: String,
    pub text: String,
    pub edit: Option<Edit>,
    /// The step whose own text is wanted.
    pub step: Option<String>,
}
operation!(DraftJob, Admin, Draft, |_| Everything);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Draft {
    pub text: String,
    /// As many as can be read.
    pub steps: Vec<StepOutline>,
    pub step_text: Option<String>,
    pub mistakes: Vec<Mistake>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Mistake {
    /// `None` if it is in another file, which the message then names.
    pub line: Option<usize>,
    pub step: Option<String>,
    pub message: String,
    pub hint: Option<String>,
}

/// Write a job's file. It is refused if the text has a mistake, or if the file has changed since it was opened.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SaveJobFile {
    pub job: String,
    pub text: String,
    pub base: String,
}
operation!(SaveJobFile, Admin, JobFile, |_| Everything);

/// A job's place in the project.
struct Place<'p> {
    job: &'p str,
    project: Project,
    path: PathBuf,
}

impl<'p> Place<'p> {
    fn of(app: &App, job: &'p str) -> Result<Place<'p>> {
        let project = Project::find(&app.folder).ok_or_else(|| {
            Fault::blocked("this server has no project folder, so it has no file to edit")
                .hint("use the console of a server that was started in the project's folder")
        })?;
        let is_plain = |c: char| c.is_alphanumeric() || "-_".contains(c);
        let path = match project.job_path(job) {
            Ok(path) => path,
            Err(_) if (1..=100).contains(&job.len()) && job.chars().all(is_plain) => {
                project.folder.join("jobs").join(format!("{job}.yaml"))
            }
            Err(_) => {
                let fault = Fault::definition(format!("{} cannot be a new job's name", dayend_record::quote(job)));
                return Err(fault.hint("use up to 100 letters, digits, hyphens and underscores"));
            }
        };
        Ok(Place { job, project, path })
    }

    fn written(&self) -> Result<Option<String>> {
        match fs::read_to_string(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(Some).map_err(|error| Fault::from(error).context(self.path.display())),
        }
    }

    fn read(&self, text: &str) -> Opened {
        Definition::of_draft(&self.project, &self.path, text)
    }

    /// Names and hashes only: viewers read the audit trail, and a secret could never be taken out of it.
    fn change_between(&self, before: &JobFile, after: &JobFile) -> String {
        let [old, new] = [before, after].map(|file| {
            let Some(it) = self.read(&file.text).0 else { return BTreeMap::new() };
            let written = |step: StepOutline| {
                let text = it.document.entry_text(&[&step.phase, &step.name]);
                (step.name, text.unwrap_or_else(|| file.text.clone()))
            };
            steps_of(&it.job).into_iter().map(written).collect()
        });
        let touched = new.iter().filter(|(name, text)| old.get(*name) != Some(text));
        let touched =
            touched.map(|(name, _)| format!("{} {name}", if old.contains_key(name) { "changed" } else { "added" }));
        let removed = old.keys().filter(|name| !new.contains_key(*name)).map(|name| format!("removed {name}"));
        let was = if before.base.is_empty() { "new" } else { &before.base };
        let hashes = format!("the file was {was}, and is {}", after.base);
        touched.chain(removed).chain([hashes]).collect::<Vec<_>>().join("; ")
    }

    /// All that `dayend check` would say of the job.
    fn mistakes(&self, app: &App, (definition, known): &Opened) -> Result<Vec<Diagnostic>> {
        let Some(definition) = definition else { return Ok(known.clone()) };
        let mut mistakes = dayend_workflow::check(definition, known.clone(), Strictness::DeclaredOnly).mistakes;
        let site = app.site()?;
        let Timetable { jobs, calendars, .. } = &site.library.current(site.store)?.timetable;
        let faults = match Listing::of(definition, calendars) {
            Ok(listing) if !listing.policy.after.is_empty() => {
                let mut jobs = jobs.clone();
                jobs.insert(self.job.to_owned(), Arc::new(listing));
                let is_known = |job: &str| jobs.contains_key(job) || self.project.job_path(job).is_ok();
                let between = Timetable::new(jobs.clone(), calendars.clone()).check(&is_known);
                between.into_iter().filter(|(job, _)| job == self.job).map(|(_, fault)| fault).collect()
            }
            listing => listing.err().unwrap_or_default(),
        };
        for mistake in faults.iter().map(|fault| definition.place(fault)) {
            mistakes.extend((!mistakes.contains(&mistake)).then_some(mistake));
        }
        Ok(mistakes)
    }
}

fn plain(text: &str) -> String {
    text.trim_start_matches(BOM).replace("\r\n", "\n")
}

impl JobFile {
    fn of(written: Option<&str>) -> JobFile {
        let base = written.map(|text| blake3::hash(text.as_bytes()).to_string());
        JobFile { text: plain(written.unwrap_or_default()), base: base.unwrap_or_default() }
    }
}

impl OpenJobFile {
    fn carry_out(self, app: &App) -> Result<JobFile, Error> {
        Ok(JobFile::of(Place::of(app, &self.job)?.written()?.as_deref()))
    }
}

impl DraftJob {
    fn carry_out(self, app: &App) -> Result<Draft, Error> {
        let (place, text) = (Place::of(app, &self.job)?, plain(&self.text));
        let text = self.edit.map_or(Ok(text.clone()), |edit| edit.apply(&text, &|text| place.read(text).0))?;
        let opened = place.read(&text);
        let steps = opened.0.as_ref().map(|definition| steps_of(&definition.job)).unwrap_or_default();
        let chosen = steps.iter().find(|step| Some(&step.name) == self.step.as_ref()).zip(opened.0.as_ref());
        let mistake = |Diagnostic { file, line, message, hint, keys, .. }| match file == self.job {
            true => {
                let step = steps.iter().find(|step| keys.starts_with(&[step.phase.clone(), step.name.clone()]));
                Mistake { line: Some(line), step: step.map(|step| step.name.clone()), message, hint }
            }
            false => Mistake { line: None, step: None, message: format!("{file}:{line}: {message}"), hint },
        };
        Ok(Draft {
            step_text: chosen.and_then(|(step, it)| it.document.entry_text(&[&step.phase, &step.name])),
            mistakes: place.mistakes(app, &opened)?.into_iter().map(mistake).collect(),
            steps,
            text,
        })
    }
}

impl SaveJobFile {
    fn carry_out(self, app: &App) -> Result<JobFile, Error> {
        static SAVING: Mutex<()> = Mutex::new(());
        let (place, text) = (Place::of(app, &self.job)?, plain(&self.text));
        let mistakes = place.mistakes(app, &place.read(&text))?;
        if !mistakes.is_empty() {
            return Err(Error::Mistakes(mistakes));
        }
        let alone = SAVING.lock().unwrap_or_else(PoisonError::into_inner);
        let written = place.written()?;
        let before = JobFile::of(written.as_deref());
        if before.text == text {
            return Ok(before);
        }
        if before.base != self.base {
            let fault = Fault::blocked(format!("the file of {} has been changed since you opened it", self.job));
            return Err(fault.hint("nothing was saved; compare the two, and take over what should stay").into());
        }
        let written = written.unwrap_or_default();
        let mut bytes = if written.contains("\r\n") { text.replace('\n', "\r\n") } else { text.clone() };
        if written.starts_with(BOM) {
            bytes.insert(0, BOM);
        }
        let after = JobFile::of(Some(&bytes));
        let detail = place.change_between(&before, &after);
        let commit = stage(&place.path, &bytes).map_err(|error| Fault::from(error).context(place.path.display()))?;
        // First, so that no change is ever without its entry.
        app.store()?.transact(|store| store.audit_job(&app.actor, "job-edit", &self.job, &detail))?;
        commit()?;
        drop(alone);
        app.catalog_after_edits(&self.job)?;
        Ok(after)
    }
}

/// Writes beside the file, and gives what puts that in its place: a server that follows the folder never sees half.
fn stage(path: &Path, text: &str) -> std::io::Result<impl FnOnce() -> std::io::Result<()> + use<>> {
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = target.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().prefix(".").make_in(folder, |path| fs::File::create_new(path))?;
    if let Ok(metadata) = target.metadata() {
        file.as_file().set_permissions(metadata.permissions())?;
    }
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    Ok(move || file.persist(target).map(drop).map_err(|failed| failed.error))
}
