//! Inputs in S3. An input is read more than once, so it is copied here first.

use std::fs;
use std::path::{Path, PathBuf};

use dayend_record::{Fault, Result};
use dayend_transfer::Remote;
use tempfile::TempDir;

use crate::Context;
use crate::retry::Retry;

const FOLDER_PREFIX: &str = "dayend-fetched-";

pub(crate) fn is_s3_url(text: &str) -> bool {
    text.get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("s3://"))
}

/// `None` unless the text is an S3 URL, or a path under a connection that is one.
pub(super) fn remote(text: &str, context: &Context) -> Result<Option<Remote>> {
    let connection =
        |name: &str| context.definition.settings.connections.get(name).map(|url| context.render(url)).transpose();
    let named = text.split_once(':').filter(|_| !is_s3_url(text)).map(|(name, _)| connection(name)).transpose()?;
    if !is_s3_url(named.flatten().as_deref().unwrap_or(text)) {
        return Ok(None);
    }
    Remote::new(text, &context.definition.folder, &connection, &context.stop).map(Some)
}

/// The copies that one reading has made. They go when it does.
#[derive(Default)]
pub(crate) struct Copies(Vec<TempDir>);

impl Copies {
    /// The copy has the object's name, which says how it is packed.
    pub(super) fn fetch(&mut self, remote: &mut Remote, name: &str, context: &Context) -> Result<PathBuf> {
        let place = if context.store.is_some() { context.work_folder()?.to_owned() } else { std::env::temp_dir() };
        let folder = TempDir::with_prefix_in(FOLDER_PREFIX, &place)
            .map_err(|error| Fault::from(error).context(format!("cannot write in {}", place.display())))?;
        let path = folder.path().join(name);
        self.0.push(folder);
        Retry::patient().until_ok(context, || remote.fetch(name, &path)).map(|()| path)
    }

    /// Removes those that a killed attempt has left.
    pub fn sweep(work_folder: &Path) {
        for entry in fs::read_dir(work_folder).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(FOLDER_PREFIX) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
    }
}
