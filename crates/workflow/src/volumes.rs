//! Finds the files that a records step would write on its pod's own disk, where they go with the pod.

use std::path::{Component, Path, PathBuf};

use dayend_kubernetes::Options;
use dayend_port::url::sqlite_path;
use dayend_project::{Definition, Step, Write};
use dayend_record::{Fault, quote};

/// `options` are the step's, over the project's.
pub(crate) fn check(step: &Step, options: &Options, definition: &Definition) -> Vec<Fault> {
    let outputs = step.write.iter().enumerate().map(|(index, write)| match step.write.len() {
        1 => (vec!["write".to_owned()], write),
        _ => (vec!["write".to_owned(), index.to_string()], write),
    });
    let rejects = step.rejects.write.as_deref().map(|write| (vec!["rejects".to_owned(), "write".to_owned()], write));
    let refuse = |(keys, write): (Vec<String>, &Write)| {
        let path = file_of(write, definition).filter(|path| !may_be_kept(path, options, &definition.folder))?;
        let fault = Fault::definition(format!("{} is on no writable volume, and would go with the pod", quote(path)))
            .hint("write it under the `mount` of one of `kubernetes.volumes`; a relative path needs a `folder` on one");
        Some(fault.under(&keys.iter().map(String::as_str).collect::<Vec<_>>()))
    };
    outputs.chain(rejects).filter_map(refuse).collect()
}

/// An output file, or a SQLite database.
fn file_of<'w>(write: &'w Write, definition: &'w Definition) -> Option<&'w str> {
    match &write.db {
        Some(db) => sqlite_path(definition.settings.connection(db).ok()?)?.to_str(),
        None => write.file.as_deref().filter(|_| !write.is_standard_output()),
    }
}

/// What `${...}` is filled in with may lead anywhere below the text before it.
fn may_be_kept(path: &str, options: &Options, project: &Path) -> bool {
    // A pod that has the project's folder starts relative paths there, and any other at its working folder.
    let starts = [project.to_str(), options.folder.as_deref()].into_iter().flatten();
    let places: Vec<_> = starts.map(|start| known_part(&Path::new(start).join(path).to_string_lossy())).collect();
    options.volumes.iter().filter(|volume| !volume.read_only).any(|volume| {
        let (mount, is_mount_whole) = known_part(&volume.mount);
        let may_meet = |(place, is_whole): &(String, bool)| match (is_whole, is_mount_whole) {
            (_, true) if Path::new(place).starts_with(&mount) => true,
            (_, false) if place.starts_with(&mount) => true,
            (is_whole, _) => !is_whole && mount.starts_with(place),
        };
        path.starts_with("${") || places.iter().any(may_meet)
    })
}

/// The text before the first `${`, with each `..` followed, and whether that is all of it.
fn known_part(path: &str) -> (String, bool) {
    let mut plain = PathBuf::new();
    for part in Path::new(path).components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    let plain = plain.to_string_lossy();
    plain.split_once("${").map_or((plain.to_string(), true), |(known, _)| (known.to_owned(), false))
}
