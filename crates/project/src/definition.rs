use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use dayend_port::url::without_passwords;
use dayend_record::Fault;
use dayend_yaml::{Diagnostic, Document};
use serde::{Deserialize, Serialize};

use crate::project::{job_name, open_document};
use crate::{Files, Job, Project, Settings};

/// A job with all that it needs to run.
#[derive(Debug)]
pub struct Definition {
    pub name: String,
    /// `None` for a job that a command made up.
    pub path: Option<PathBuf>,
    /// Where relative paths start.
    pub folder: PathBuf,
    pub job: Job,
    pub settings: Settings,
    pub files: Files,
    pub document: Document,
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

/// As much of a definition as could be read, and what is wrong with it.
pub type Opened = (Option<Definition>, Vec<Diagnostic>);

impl Definition {
    /// `path` is absolute. The job belongs to the project that it lies in, if any.
    pub fn open(path: &Path) -> Opened {
        let own_folder = path.parent().unwrap_or(path);
        let folder = Project::find(own_folder).map_or(own_folder.to_owned(), |project| project.folder);
        Definition::assemble(job_name(path), Some(path), &folder, open_document(path), BTreeMap::new())
    }

    /// For a job with no file. `shown_as` stands for the file's name in messages.
    pub fn from_text(name: &str, shown_as: &str, text: &str, folder: &Path) -> Opened {
        Definition::assemble(name, None, folder, Document::parse(shown_as, text), BTreeMap::new())
    }

    pub fn from_snapshot(snapshot: &Snapshot) -> Opened {
        let Snapshot { name, path, folder, text, files } = snapshot;
        Definition::assemble(name, path.as_deref(), folder, Document::parse(name, text), files.clone())
    }

    fn assemble(
        name: &str,
        path: Option<&Path>,
        folder: &Path,
        (document, mut diagnostics): (Option<Document>, Vec<Diagnostic>),
        files: BTreeMap<String, String>,
    ) -> Opened {
        let (settings, _, in_settings) = Project::find(folder).map(|project| project.settings()).unwrap_or_default();
        diagnostics.extend(in_settings);
        let definition = document.and_then(|document| {
            let (job, in_job) = document.read::<Job>();
            diagnostics.extend(in_job);
            let (name, path, files) = (name.to_owned(), path.map(Path::to_owned), Files::new(folder, files));
            Some(Definition { name, path, folder: folder.to_owned(), job: job?, settings, files, document })
        });
        (definition, diagnostics.into_iter().map(|it| it.concealing(without_passwords)).collect())
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot {
            name: self.name.clone(),
            path: self.path.clone(),
            folder: self.folder.clone(),
            text: without_passwords(&self.document.text),
            files: self.files.read_so_far(),
        }
    }

    /// Shows where in the job's file a fault's keys lead.
    pub fn place(&self, fault: &Fault) -> Diagnostic {
        self.document.place(fault).concealing(without_passwords)
    }
}
