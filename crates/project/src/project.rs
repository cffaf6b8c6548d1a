use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dayend_port::url;
use dayend_record::{Fault, Result, names};
use dayend_yaml::Diagnostic;
use walkdir::{DirEntry, WalkDir};

use crate::files::{job_name, open_document};
use crate::rules::RulesFile;
use crate::{SETTINGS_FILE, Settings};

/// A folder with a `dayend.yaml`.
#[derive(Clone, Debug)]
pub struct Project {
    pub folder: PathBuf,
}

/// A project as the jobs in it need it. Its folder need not exist.
#[derive(Clone, Debug)]
pub struct Surroundings {
    pub folder: PathBuf,
    pub settings: Arc<Settings>,
}

impl Project {
    /// The nearest one at or above `folder`.
    pub fn find(folder: &Path) -> Option<Project> {
        folder.ancestors().find(|it| it.join(SETTINGS_FILE).is_file()).map(|it| Project { folder: it.to_owned() })
    }

    pub fn settings_path(&self) -> PathBuf {
        self.folder.join(SETTINGS_FILE)
    }

    /// As much of the settings as can be read, and what is wrong with them.
    pub fn settings(&self) -> (Settings, Vec<Diagnostic>) {
        Settings::read_for_storing(open_document(&self.settings_path()))
    }

    /// With the mistakes in its settings.
    pub fn surroundings(&self) -> (Surroundings, Vec<Diagnostic>) {
        let (settings, mistakes) = self.settings();
        (Surroundings { folder: self.folder.clone(), settings: Arc::new(settings) }, mistakes)
    }

    /// Those in the settings and in `rules/`, which may belong to no job.
    pub fn shared_mistakes(&self) -> Vec<Diagnostic> {
        let in_rules = self.yaml_files("rules").into_iter().flat_map(|path| {
            let (document, found) = open_document(&path);
            found.into_iter().chain(document.into_iter().flat_map(|document| document.read::<RulesFile>().1))
        });
        self.settings().1.into_iter().chain(in_rules.map(|it| it.concealing(url::without_passwords))).collect()
    }

    pub fn job_paths(&self) -> Vec<PathBuf> {
        self.yaml_files("jobs")
    }

    pub fn route_paths(&self) -> Vec<PathBuf> {
        self.yaml_files("routes")
    }

    pub fn yaml_files(&self, folder: &str) -> Vec<PathBuf> {
        self.yaml_files_within(folder, 1..=1)
    }

    /// Those in its subfolders.
    pub fn deeper_yaml_files(&self, folder: &str) -> Vec<PathBuf> {
        self.yaml_files_within(folder, 2..=usize::MAX)
    }

    fn yaml_files_within(&self, folder: &str, depths: RangeInclusive<usize>) -> Vec<PathBuf> {
        let is_shown = |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
        let entries = WalkDir::new(self.folder.join(folder)).max_depth(*depths.end()).into_iter();
        let entries = entries.filter_entry(is_shown).flatten().filter(|entry| depths.contains(&entry.depth()));
        let mut paths: Vec<PathBuf> = entries.map(DirEntry::into_path).filter(|path| is_yaml(path)).collect();
        paths.sort();
        paths
    }

    pub fn case_paths(&self) -> Vec<PathBuf> {
        self.yaml_files_within("tests", 1..=usize::MAX)
    }

    pub fn job_path(&self, name: &str) -> Result<PathBuf> {
        self.file_in("jobs", "job", name)
    }

    /// The YAML file of this name in one of its folders. `noun` is what such a file is called.
    pub fn file_in(&self, folder: &str, noun: &str, name: &str) -> Result<PathBuf> {
        let usual = self.folder.join(folder).join(format!("{name}.yaml"));
        if job_name(&usual) == name && is_yaml(&usual) && usual.is_file() {
            return Ok(usual);
        }
        let paths = self.yaml_files(folder);
        paths.iter().find(|path| job_name(path) == name).cloned().ok_or_else(|| {
            let message = format!("there is no {noun} `{name}` in {}", self.folder.join(folder).display());
            let known = paths.iter().map(|path| job_name(path));
            Fault::definition(message).hint(names::suggest(name, &format!("{noun}s"), known))
        })
    }
}

fn is_yaml(path: &Path) -> bool {
    !job_name(path).starts_with('.') && path.extension().is_some_and(|it| it == "yaml" || it == "yml")
}
