//! Which files a step reads.

use std::path::{Path, PathBuf};

use dayend_project::Latest;
use dayend_record::{Fault, Result};

/// Each pattern's files by name, in the order of the patterns. A path that exists is never taken for a glob.
pub fn list_files(patterns: &[String], folder: &Path, latest: Option<Latest>) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for pattern in patterns {
        let path: PathBuf = folder.join(pattern).components().collect();
        if path.exists() {
            files.push(path);
            continue;
        }
        let mut matches = matching(&path)?;
        if matches.is_empty() {
            let what = if pattern.contains(['*', '?', '[']) { "no file matches" } else { "there is no file" };
            return Err(Fault::failed(format!("{what} {}", path.display())));
        }
        matches.sort();
        files.extend(matches);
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

fn matching(pattern: &Path) -> Result<Vec<PathBuf>> {
    // Folders that exist are meant as they are, brackets and all.
    let base = pattern.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new(""));
    let escaped =
        Path::new(&glob::Pattern::escape(&base.to_string_lossy())).join(pattern.strip_prefix(base).unwrap_or(pattern));
    // Files on their way in are hidden by convention, and ours are too.
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let found = glob::glob_with(&escaped.to_string_lossy(), options)
        .map_err(|error| Fault::definition(format!("{} is not a valid glob: {}", pattern.display(), error.msg)))?;
    let found = found.collect::<Result<Vec<_>, _>>().map_err(|error| Fault::failed(error.to_string()))?;
    Ok(found.into_iter().filter(|path| !path.is_dir()).collect())
}
