//! Which files a step reads.

use std::path::{Path, PathBuf};

use dayend_project::Latest;
use dayend_record::{Fault, Result};

/// Each pattern's files, in the order of the patterns.
pub(super) fn list_files(patterns: &[PathBuf], latest: Option<Latest>) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for pattern in patterns {
        match files_matching(pattern)? {
            none if none.is_empty() && pattern.to_string_lossy().contains(['*', '?']) => {
                return Err(Fault::failed(format!("no file matches {}", pattern.display())));
            }
            none if none.is_empty() => return Err(Fault::failed(format!("there is no file {}", pattern.display()))),
            some => files.extend(some),
        }
    }
    let mut seen = std::collections::HashSet::new();
    files.retain(|path| seen.insert(path.clone()));
    let modified = |path: &PathBuf| path.metadata().and_then(|metadata| metadata.modified()).ok();
    Ok(match latest {
        None => files,
        Some(Latest::Name) => files.into_iter().max().into_iter().collect(),
        Some(Latest::Modified) => files.into_iter().max_by_key(modified).into_iter().collect(),
    })
}

/// In the order of their names. A path that exists is never taken for a glob.
pub fn files_matching(pattern: &Path) -> Result<Vec<PathBuf>> {
    if pattern.exists() {
        return Ok(vec![pattern.to_owned()]);
    }
    // Folders that exist are meant as they are, brackets and all.
    let base = pattern.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new(""));
    let escaped =
        Path::new(&glob::Pattern::escape(&base.to_string_lossy())).join(pattern.strip_prefix(base).unwrap_or(pattern));
    // Files on their way in are hidden by convention, and ours are too.
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let found = glob::glob_with(&escaped.to_string_lossy(), options)
        .map_err(|error| Fault::definition(format!("{} is not a valid glob: {}", pattern.display(), error.msg)))?;
    let mut found = found.collect::<Result<Vec<_>, _>>().map_err(|error| Fault::failed(error.to_string()))?;
    found.retain(|path| !path.is_dir());
    found.sort();
    Ok(found)
}
