//! Finds the steps of a triggered job that go round the run's own copy of its file, or rely on that copy's path.

use dayend_project::{FILE_PARAM, Job, Step, Trigger};
use dayend_record::Fault;
use wildmatch::WildMatch;

pub(crate) fn check(job: &Job, step: &Step) -> Vec<Fault> {
    let Some(trigger) = job.policy.trigger.as_deref().filter(|it| it.file.is_some()) else { return Vec::new() };
    let spelled = paths_in(step).filter(|(_, path)| is_watched(path, trigger)).map(|(key, path)| {
        Fault::definition(format!("the step names {path}, where the next file may lie by the time that it runs"))
            .hint("write ${file}, or $DAYEND_PARAM_FILE in a shell, which is the run's own copy")
            .under(&[key])
    });
    let keyed = keys_that_are_the_path(step).map(|field| {
        Fault::definition(format!(
            "`{field}` is in the key, and is the path of a copy, which differs for each delivery"
        ))
        .hint("take the name alone: split_part(params.file, '/', -1)")
        .under(&["write"])
    });
    spelled.chain(keyed).collect()
}

/// Whatever may be a path that the step reads or moves, with the key that it is under.
fn paths_in(step: &Step) -> impl Iterator<Item = (&'static str, &str)> {
    let read = step.read.iter().flat_map(|read| &read.file).map(|path| ("read", path.as_str()));
    let sent = step.transfer.iter().map(|transfer| ("transfer", transfer.from.as_str()));
    let arguments = step.run.iter().flatten().map(|argument| ("run", argument.as_str()));
    let passed = step.params.values().map(|value| ("params", value.as_str()));
    let words = step.shell.iter().flat_map(|line| line.split(|c: char| c.is_whitespace() || "\"';|&<>()".contains(c)));
    read.chain(sent).chain(arguments).chain(passed).chain(words.map(|word| ("shell", word)))
}

/// A server's files are left where they are, so a transfer may rightly name those.
fn is_watched(path: &str, trigger: &Trigger) -> bool {
    let Some(watched) = trigger.file.as_deref().filter(|it| !it.contains(':')) else { return false };
    let [(folder, name), (watched_folder, pattern)] =
        [path, watched].map(|it| it.trim_start_matches("./")).map(|it| it.rsplit_once('/').unwrap_or(("", it)));
    let is_marker = trigger.marker.as_ref().is_some_and(|marker| name.ends_with(marker));
    // With no folder, any word would match `*`, and `*` any pattern.
    let overlaps = || WildMatch::new(pattern).matches(name) || WildMatch::new(name).matches(pattern);
    folder == watched_folder && !is_marker && (name == pattern || !folder.is_empty() && !name.is_empty() && overlaps())
}

fn keys_that_are_the_path(step: &Step) -> impl Iterator<Item = &String> {
    step.write.iter().flat_map(move |write| {
        write.key.iter().filter(move |field| {
            let mapped = write.map.get(*field).or(step.map.get(*field));
            mapped.is_some_and(|it| it.trim().strip_prefix("params.") == Some(FILE_PARAM))
        })
    })
}
