//! Which files a step reads.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use dayend_port::url::without_passwords;
use dayend_project::{Latest, Read, Step};
use dayend_record::{Fault, Result};

use super::bucket::{Copies, remote};
use crate::Context;
use crate::retry::Retry;

/// The paths and patterns as this run fills them in, to tell its input from another run's.
pub(crate) fn patterns_of(step: &Step, context: &Context) -> String {
    let filled = step.read.iter().flat_map(|read| &read.file).map(|it| context.render(it).unwrap_or_default());
    without_passwords(&filled.collect::<Vec<_>>().join("\n"))
}

/// Each pattern's files, in the order of the patterns. With `planned`, those of these names, whichever is the latest.
pub(super) fn list_files(
    read: &Read,
    planned: Option<&[(String, String)]>,
    copies: &mut Copies,
    context: &Context,
) -> Result<Vec<PathBuf>> {
    // Each path or URL, and for an object its pattern's index and its name.
    let mut files: Vec<(PathBuf, Option<(usize, String)>)> = Vec::new();
    let mut remotes = Vec::new();
    for written in &read.file {
        let (before, in_key) = (files.len(), |fault: Fault| fault.under(&["file"]));
        let shown = match context.render(written).and_then(|text| remote(&text, context)).map_err(in_key)? {
            Some(_) if read.latest == Some(Latest::Modified) => {
                let fault = Fault::definition("objects in S3 cannot be chosen by their time");
                return Err(fault.hint("use `latest: name`").under(&["latest"]));
            }
            Some(mut remote) => {
                let (names, shown) = (Retry::brief().until_ok(context, || remote.names())?, remote.show(None));
                files.extend(names.into_iter().map(|it| (remote.show(Some(&it)).into(), Some((remotes.len(), it)))));
                remotes.push(remote);
                shown
            }
            None => {
                let pattern = context.path(written).map_err(in_key)?;
                files.extend(files_matching(&pattern)?.into_iter().map(|path| (path, None)));
                pattern.display().to_string()
            }
        };
        if files.len() == before {
            let lack = if shown.contains(['*', '?']) { "no file matches" } else { "there is no file" };
            return Err(Fault::failed(format!("{lack} {shown}")));
        }
    }
    let mut seen = HashSet::new();
    files.retain(|(path, _)| seen.insert(path.clone()));
    let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
    let chosen: Vec<_> = match (planned, read.latest) {
        (Some(planned), _) => {
            let names: HashSet<&str> = planned.iter().map(|(name, _)| name.as_str()).collect();
            let is_planned = |(path, object): &(PathBuf, Option<(usize, String)>)| match object {
                Some((_, name)) => names.contains(name.as_str()),
                None => names.contains(&*path.file_name().unwrap_or_default().to_string_lossy()),
            };
            files.into_iter().filter(is_planned).collect()
        }
        (None, None) => files,
        (None, Some(Latest::Name)) => files.into_iter().max().into_iter().collect(),
        (None, Some(Latest::Modified)) => {
            files.into_iter().max_by_key(|(path, _)| modified(path)).into_iter().collect()
        }
    };
    let at_hand = |(path, object): (PathBuf, Option<(usize, String)>)| match object {
        Some((pattern, name)) => copies.fetch(&mut remotes[pattern], &name, context),
        None => Ok(path),
    };
    chosen.into_iter().map(at_hand).collect()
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
