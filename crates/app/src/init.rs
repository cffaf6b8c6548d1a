//! `init`: a small project to start from, and what an editor needs to complete its files.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use dayend_project::{FileKind, Project, SETTINGS_FILE};
use dayend_record::{Fault, Result};
use serde::Serialize;
use serde_json::json;

use crate::App;

/// Dayend's own, and written anew each time.
pub const SCHEMA_FOLDER: &str = ".dayend-schemas";
const EDITOR_SETTINGS: &str = ".vscode/settings.json";

/// The settings come last. They make the folder a project, so an `init` that was cut short can be repeated.
const STARTER: [(&str, &str); 6] = [
    (".gitignore", "# The store, and the starter job's database\n/.dayend/\n/shop.db*\n"),
    ("in/orders.csv", include_str!("../starter/in/orders.csv")),
    ("in/prices.csv", include_str!("../starter/in/prices.csv")),
    ("jobs/load-orders.yaml", include_str!("../starter/jobs/load-orders.yaml")),
    ("tests/load-orders.yaml", include_str!("../starter/tests/load-orders.yaml")),
    (SETTINGS_FILE, include_str!("../starter/dayend.yaml")),
];

#[derive(Debug, Serialize)]
pub struct Initialized {
    pub folder: PathBuf,
    /// The folder was no project before.
    pub is_new: bool,
    pub written: Vec<String>,
    /// Files that were there already, and are as they were.
    pub kept: Vec<String>,
    /// What the editor's settings should say, if they were kept and do not name the schemas.
    pub editor_settings: Option<serde_json::Value>,
}

impl App<'_> {
    /// In a project that exists, it only brings the schemas up to date.
    pub fn init(&self, folder: Option<&Path>) -> Result<Initialized> {
        let folder: PathBuf = match folder {
            Some(folder) => self.folder.join(folder).components().collect(),
            None => Project::find(&self.folder).map_or(self.folder.clone(), |project| project.folder),
        };
        let is_new = !folder.join(SETTINGS_FILE).exists();
        let mut made = Initialized { folder, is_new, written: Vec::new(), kept: Vec::new(), editor_settings: None };
        let mut patterns = serde_json::Map::new();
        for kind in FileKind::ALL {
            let name = format!("{SCHEMA_FOLDER}/{}.json", kind.name());
            let in_folder = |folder| {
                let below = if folder == "tests" { "**/" } else { "" };
                json!(["yaml", "yml"].map(|extension| format!("/{folder}/{below}*.{extension}")))
            };
            patterns.insert(format!("./{name}"), kind.folder().map_or(json!(format!("/{SETTINGS_FILE}")), in_folder));
            // Whatever stands in the way of this shows when the file is made.
            let _ = fs::remove_file(made.folder.join(&name));
            made.add(&name, &format!("{:#}\n", kind.schema()))?;
        }
        let settings = json!({"yaml.schemas": patterns});
        made.add(EDITOR_SETTINGS, &format!("{settings:#}\n"))?;
        let in_place = fs::read_to_string(made.folder.join(EDITOR_SETTINGS)).unwrap_or_default();
        made.editor_settings = Some(settings).filter(|_| !in_place.contains(SCHEMA_FOLDER));
        STARTER.iter().filter(|_| is_new).try_for_each(|(name, text)| made.add(name, text))?;
        Ok(made)
    }
}

impl Initialized {
    fn add(&mut self, name: &str, text: &str) -> Result<()> {
        let path = self.folder.join(name);
        let failed = |error: io::Error| Fault::from(error).context(format!("cannot write {}", path.display()));
        path.parent().map_or(Ok(()), fs::create_dir_all).map_err(failed)?;
        match File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes())) {
            Ok(()) => self.written.push(name.to_owned()),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => self.kept.push(name.to_owned()),
            Err(error) => return Err(failed(error)),
        }
        Ok(())
    }
}
