use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use dayend_port::url::without_passwords;
use dayend_record::{Fault, Result, names};
use dayend_yaml::{Diagnostic, Document};
use serde::{Deserialize, Serialize};

use crate::exposed::exposed;
use crate::files::{job_name, open_document};
use crate::job::JobFile;
use crate::rules::merge_shared;
use crate::secrets::{conceal_job, restore_secrets};
use crate::{Files, Job, NOT_STORED, Project, Settings, Surroundings};

/// A job this small has all its earlier steps in scope, so that a misspelt one gets its hint.
const SMALL_JOB: usize = 50;

/// A job with all that it needs to run.
#[derive(Debug)]
pub struct Definition {
    pub name: String,
    /// `None` for a job that a command made up.
    pub path: Option<PathBuf>,
    /// Where relative paths start.
    pub folder: PathBuf,
    pub job: Job,
    pub settings: Arc<Settings>,
    pub files: Files,
    pub document: Document,
    /// The files of shared rules that its steps name.
    rule_documents: BTreeMap<String, Document>,
    /// The folder of the project that it belongs to.
    project: Option<PathBuf>,
    mentioned: OnceLock<Vec<usize>>,
}

/// A definition as the store keeps it. It holds no password and no connection.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub name: String,
    pub path: Option<PathBuf>,
    pub folder: PathBuf,
    pub text: String,
    pub files: BTreeMap<String, String>,
}

impl Snapshot {
    /// Its file, from the project's folder.
    pub fn place(&self) -> Option<&Path> {
        self.path.as_deref().map(|path| path.strip_prefix(&self.folder).unwrap_or(path))
    }
}

/// As much of a definition as could be read, and what is wrong with it.
pub type Opened = (Option<Definition>, Vec<Diagnostic>);

impl Definition {
    /// `path` is absolute. The job belongs to the project that it lies in, if any.
    pub fn open(path: &Path) -> Opened {
        let own_folder = path.parent().unwrap_or(path);
        let folder = Project::find(own_folder).map_or(own_folder.to_owned(), |project| project.folder);
        Definition::for_storing(job_name(path), Some(path), &folder, open_document(path), None)
    }

    /// For many jobs of one project, whose settings are then read once.
    pub fn open_in(project: &Surroundings, path: &Path) -> Opened {
        Definition::for_storing(job_name(path), Some(path), &project.folder, open_document(path), Some(project))
    }

    /// As if the file at `path` held this text. Its mistakes go by the job's name.
    pub fn of_draft(project: &Project, path: &Path, text: &str) -> Opened {
        let name = job_name(path);
        Definition::for_storing(name, Some(path), &project.folder, Document::parse(name, text), None)
    }

    /// For a job with no file. `shown_as` stands for the file's name in messages.
    pub fn from_text(name: &str, shown_as: &str, text: &str, folder: &Path) -> Opened {
        Definition::for_storing(name, None, folder, Document::parse(shown_as, text), None)
    }

    /// A file in `rules/`, as a job of one step that has those rules and nothing else.
    pub fn of_rules(project: &Surroundings, name: &str) -> Opened {
        let text = serde_json::json!({"steps": {"rules": {"rules": [name]}}}).to_string();
        Definition::assemble(name, None, &project.folder, Document::parse(name, &text), BTreeMap::new(), Some(project))
    }

    pub fn from_snapshot(snapshot: &Snapshot) -> Opened {
        let Snapshot { name, path, folder, text, files } = snapshot;
        Definition::assemble(name, path.as_deref(), folder, Document::parse(name, text), files.clone(), None)
    }

    /// As if the project stood in this one's folder. Passwords come back from the files there, if there are any.
    pub fn from_snapshot_in(project: &Surroundings, snapshot: &Snapshot) -> Opened {
        let place = snapshot.place();
        let restored = |path: &Path, text: &str| restore_secrets(text, &project.folder.join(path), &conceal_job);
        let text = place.map_or(snapshot.text.clone(), |place| restored(place, &snapshot.text));
        let files = snapshot.files.iter().map(|(path, text)| (path.clone(), restored(Path::new(path), text))).collect();
        let document = Document::parse(&place.map_or(snapshot.name.clone(), |it| it.display().to_string()), &text);
        let path = place.map(|place| project.folder.join(place));
        Definition::assemble(&snapshot.name, path.as_deref(), &project.folder, document, files, Some(project))
    }

    /// A text that is yet to be stored may have no secret that its snapshot would hold.
    fn for_storing(
        name: &str,
        path: Option<&Path>,
        folder: &Path,
        document: (Option<Document>, Vec<Diagnostic>),
        known: Option<&Surroundings>,
    ) -> Opened {
        let (definition, mut mistakes) = Definition::assemble(name, path, folder, document, BTreeMap::new(), known);
        if let Some(Definition { document, rule_documents, .. }) = &definition {
            mistakes.extend(exposed(document, &conceal_job));
            mistakes.extend(rule_documents.values().flat_map(|rules| exposed(rules, &without_passwords)));
        }
        (definition, mistakes)
    }

    fn assemble(
        name: &str,
        path: Option<&Path>,
        folder: &Path,
        (document, mut diagnostics): (Option<Document>, Vec<Diagnostic>),
        files: BTreeMap<String, String>,
        known: Option<&Surroundings>,
    ) -> Opened {
        let project = known.cloned().or_else(|| {
            let project = Project::find(folder)?;
            let (settings, in_settings) = project.settings();
            diagnostics.extend(in_settings);
            Some(Surroundings { folder: project.folder, settings: Arc::new(settings) })
        });
        let (project, settings) = project.map(|project| (Some(project.folder), project.settings)).unwrap_or_default();
        let definition = document.and_then(|document| {
            let (file, in_job) = document.read::<JobFile>();
            diagnostics.extend(in_job);
            let (job, mut faults) = file?.into_job();
            faults.extend(job.policy.check(&job.params, &settings));
            diagnostics.extend(faults.iter().map(|fault| document.place(fault)));
            let (name, path, files) = (name.to_owned(), path.map(Path::to_owned), Files::new(folder, files));
            let mut definition = Definition {
                name,
                path,
                folder: folder.to_owned(),
                job,
                settings,
                files,
                document,
                rule_documents: BTreeMap::new(),
                project,
                mentioned: OnceLock::new(),
            };
            (0..definition.job.steps.len()).for_each(|step| definition.merge_rules(step, &mut diagnostics));
            Some(definition)
        });
        (definition, diagnostics.into_iter().map(|it| it.concealing(without_passwords)).collect())
    }

    /// In the zone of its schedule, if that has its own.
    pub fn business_day(&self) -> Result<dayend_calendar::BusinessDay> {
        let zone = self.job.policy.schedule.as_ref().and_then(|schedule| schedule.zone.clone());
        let (zone, day_starts) = (zone.or(self.settings.zone.clone()), self.settings.day_starts);
        Settings { zone, day_starts, ..Settings::default() }.business_day()
    }

    fn merge_rules(&mut self, step: usize, diagnostics: &mut Vec<Diagnostic>) {
        for name in self.job.steps[step].rules.clone().iter().rev() {
            let (document, mut found, faults) =
                merge_shared(name, &self.files, &self.folder, &mut self.job.steps[step]);
            found.extend(faults.iter().map(|fault| self.place_in_step(step, fault)));
            self.rule_documents.extend(document.map(|document| (name.clone(), document)));
            found.retain(|diagnostic| !diagnostics.contains(diagnostic));
            diagnostics.extend(found);
        }
    }

    /// The job that a `job` step names: one of the project's, or a file.
    pub fn child_path(&self, name: &str) -> Result<PathBuf> {
        match Project::find(&self.folder) {
            _ if name.ends_with(".yaml") || name.ends_with(".yml") => Ok(self.folder.join(name).components().collect()),
            Some(project) => project.job_path(name),
            None => Ok(self.folder.join(format!("{name}.yaml"))),
        }
    }

    pub fn child(&self, name: &str) -> Result<Definition> {
        match Definition::open(&self.child_path(name)?) {
            (Some(child), diagnostics) if diagnostics.is_empty() => Ok(child),
            (_, diagnostics) => {
                Err(Fault::failed(diagnostics.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")))
            }
        }
    }

    /// Tells this job from others of its name. A project may move, so its own jobs go by their place in it.
    pub fn origin(&self) -> String {
        let in_project = self.project.clone().unwrap_or_default();
        self.path
            .as_deref()
            .map(|path| path.strip_prefix(in_project).unwrap_or(path).display().to_string())
            .unwrap_or_default()
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot {
            name: self.name.clone(),
            path: self.path.clone(),
            folder: self.folder.clone(),
            text: conceal_job(&self.document.text),
            files: self.files.read_so_far().into_iter().map(|(path, text)| (path, without_passwords(&text))).collect(),
        }
    }

    /// It came from the store without a secret that its file has.
    pub fn lacks_secret(&self, step: usize) -> bool {
        self.document.text.contains(NOT_STORED) && self.work_of(step).contains(NOT_STORED)
    }

    /// What a step does, as text, without its name and its place in the graph.
    pub fn work_of(&self, step: usize) -> String {
        let node = self.document.root.get(&[self.job.phase(step).key(), self.job.name_of(step)]);
        let keys =
            node.into_iter().flat_map(|node| node.keys()).filter(|key| !["description", "after", "when"].contains(key));
        without_passwords(&keys.filter_map(|key| Some(format!("{key}: {}\n", node?.get(&[key])?))).collect::<String>())
    }

    /// The steps that any expression could be about. Setting every step's variables for every step would be quadratic.
    pub fn mentioned_steps(&self) -> &[usize] {
        self.mentioned.get_or_init(|| {
            let text = self.rule_documents.values().fold(self.document.text.clone(), |text, rules| text + &rules.text);
            let (text, steps) = (names::fold(&text.replace(['"', '\\'], "")), &self.job.steps);
            let is_mentioned =
                |name: &str| steps.len() <= SMALL_JOB || text.contains(&names::fold(&format!("steps.{name}.")));
            (0..steps.len()).filter(|&step| is_mentioned(self.job.name_of(step))).collect()
        })
    }

    /// Shows where in the job's file a fault's keys lead.
    pub fn place(&self, fault: &Fault) -> Diagnostic {
        self.document.place(fault).concealing(without_passwords)
    }

    /// For a fault whose keys start at a step. It may lie in the step's shared rules.
    pub fn place_in_step(&self, step: usize, fault: &Fault) -> Diagnostic {
        let in_job = fault.clone().under(&[self.job.phase(step).key(), self.job.name_of(step)]);
        let has = |document: &Document, keys: &[String], depth: usize| {
            document.root.get(&keys.iter().take(depth).map(String::as_str).collect::<Vec<_>>()).is_some()
        };
        let mut shared = self.job.steps[step].rules.iter().filter_map(|name| self.rule_documents.get(name));
        match shared.find(|rules| !has(&self.document, &in_job.keys, 4) && has(rules, &fault.keys, 2)) {
            Some(rules) => rules.place(fault).concealing(without_passwords),
            None => self.place(&in_job),
        }
    }
}
