//! Keeps a step from writing a file over something that it needs.

use std::path::{Component, Path, PathBuf};

use dayend_port::url;
use dayend_project::Step;
use dayend_record::{Fault, Result};

use crate::Context;
use crate::input::files_matching;

/// The one spelling of a path whose last parts may not exist yet.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut real, part| {
        match part {
            Component::ParentDir => _ = real.pop(),
            part => real.push(part),
        }
        real.canonicalize().unwrap_or(real)
    })
}

/// A name that cannot be filled in yet, such as one for each key, is left to the step.
pub(crate) fn refuse_overwrites(step: &Step, context: &Context) -> Result<()> {
    let writes = || step.write.iter().chain(step.rejects.write.as_deref());
    let read_files =
        step.read.iter().flat_map(|read| &read.file).chain(step.lookup.values().flat_map(|lookup| &lookup.file));
    let inputs =
        read_files.flat_map(|pattern| context.path(pattern)).flat_map(|pattern| files_matching(&pattern)).flatten();
    let mut taken: Vec<(PathBuf, &str)> = inputs.map(|path| (real_path(&path), "is also the step's input")).collect();
    let databases = step
        .read
        .iter()
        .flat_map(|read| &read.db)
        .chain(step.lookup.values().flat_map(|it| &it.db))
        .chain(writes().flat_map(|it| &it.db));
    let urls = databases.flat_map(|db| context.url(db)).chain(context.store.iter().map(|store| store.url.to_owned()));
    taken.extend(urls.filter_map(|url| Some((real_path(url::sqlite_path(&url)?), "is a database that the step uses"))));

    for (index, write) in writes().enumerate().filter(|(_, write)| !write.is_standard_output()) {
        let Some(path) = write.file.as_ref().and_then(|name| context.path(name).ok()).map(|path| real_path(&path))
        else {
            continue;
        };
        let is_rejects = index == step.write.len();
        let is_corrected = context.corrects.is_some() && context.earlier_load.is_none() && path.exists();
        let clash = taken.iter().find(|(other, _)| *other == path).map(|(_, why)| *why);
        if let Some(why) = clash.or(is_corrected.then_some("would be replaced by the corrections alone")) {
            let entry = index.to_string();
            let keys = if is_rejects { ["rejects", "write", "file"] } else { ["write", &entry, "file"] };
            return Err(Fault::definition(format!("{} {why}", path.display())).hint("write another file").under(&keys));
        }
        taken.push((path, "is written twice"));
    }
    Ok(())
}
