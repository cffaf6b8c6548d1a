//! Reading a definition's file, and the files that it names.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use dayend_record::{Fault, Result};
use dayend_yaml::{Diagnostic, Document};

/// No job, copybook or template is larger. It stops a data file that was named by mistake.
const MOST_BYTES: u64 = 4 << 20;

/// The files that a job names, such as copybooks. Each is read once, so that a run keeps what it began with.
#[derive(Debug, Default)]
pub struct Files {
    folder: PathBuf,
    texts: Mutex<BTreeMap<String, String>>,
    asked_for: Mutex<Vec<PathBuf>>,
}

impl Files {
    pub fn new(folder: &Path, texts: BTreeMap<String, String>) -> Files {
        Files { folder: folder.to_owned(), texts: Mutex::new(texts), asked_for: Mutex::default() }
    }

    pub fn text(&self, path: &str) -> Result<String> {
        let mut texts = self.texts.lock().unwrap_or_else(PoisonError::into_inner);
        if !texts.contains_key(path) {
            self.asked_for.lock().unwrap_or_else(PoisonError::into_inner).push(self.folder.join(path));
            // A copybook's comments are often in some other encoding. Replacing a byte keeps the columns in place.
            let bytes = read_definition_file(&self.folder.join(path))?;
            texts.insert(path.to_owned(), String::from_utf8_lossy(&bytes).into_owned());
        }
        Ok(texts[path].clone())
    }

    /// Those that were looked for in the folder, whether or not they were there.
    pub fn asked_for(&self) -> Vec<PathBuf> {
        self.asked_for.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn read_so_far(&self) -> BTreeMap<String, String> {
        self.texts.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

fn read_definition_file(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes));
    match read.map_err(|error| Fault::definition(format!("cannot read {}: {error}", path.display())))? as u64 {
        ..=MOST_BYTES => Ok(bytes),
        _ => Err(Fault::definition(format!(
            "{} is over {} MiB, too large for a definition",
            path.display(),
            MOST_BYTES >> 20
        ))),
    }
}

fn read_yaml(path: &Path) -> Result<String> {
    String::from_utf8(read_definition_file(path)?)
        .map_err(|error| Fault::definition(format!("it is not UTF-8: {}", error.utf8_error())).hint("save it as UTF-8"))
}

pub fn job_name(path: &Path) -> &str {
    path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}

/// From the current folder, where it lies under it.
pub(crate) fn shown_path(path: &Path) -> String {
    path.strip_prefix(std::env::current_dir().unwrap_or_default()).unwrap_or(path).display().to_string()
}

pub fn open_document(path: &Path) -> (Option<Document>, Vec<Diagnostic>) {
    let name = shown_path(path);
    match read_yaml(path) {
        Ok(text) => Document::parse(&name, &text),
        Err(fault) => (None, vec![Diagnostic::of_file(&name, fault.message, fault.hint)]),
    }
}
