//! Reads a file that has arrived, and makes sure that it is still the one that was seen.

use std::path::{Path, PathBuf};

use dayend_port::Stop;
use dayend_record::{FaultKind, Result};
use jiff::{SignedDuration, Timestamp};

use super::Arrival;
use crate::end::{Content, End};
use crate::place::{Place, draft_name, is_draft};
use crate::site::{Stamp, Surroundings};

const FOLDER_DIGITS: usize = 16;
/// A live download writes far more often than this, or gives up.
const ABANDONED_AFTER: SignedDuration = SignedDuration::from_hours(1);

pub(super) fn hash(source: &mut End, arrival: &Arrival) -> Result<Option<String>> {
    let content = unless_changed(source, arrival, |source, stamp| source.content(&arrival.name, stamp))?;
    Ok(content.map(|content| content.hash))
}

pub(super) fn fetch(source: &mut End, arrival: &Arrival, into: &Path) -> Result<Option<(String, PathBuf)>> {
    let mut target = End::new(Place::local_folder(into), &Surroundings::usual(into, Stop::default()));
    remove_abandoned_drafts(&mut target)?;
    let draft = draft_name(&format!("{:016x}", fastrand::u64(..)));
    let fetched = fetch_through(source, arrival, &mut target, &draft);
    let removed = target.at(&draft, |site, path| site.remove(path));
    fetched.and_then(|fetched| removed.map(|()| fetched.map(|(hash, path)| (hash, into.join(path)))))
}

fn fetch_through(
    source: &mut End,
    arrival: &Arrival,
    target: &mut End,
    draft: &str,
) -> Result<Option<(String, String)>> {
    let name = &arrival.name;
    let copied = unless_changed(source, arrival, |source, stamp| source.copy(name, stamp, target, name, draft))?;
    let Some(content) = copied else { return Ok(None) };
    let folder = &content.hash[..FOLDER_DIGITS];
    let path = format!("{folder}/{name}");
    // A run may be reading an earlier copy, and would take a new file for a change.
    if target.holds(&path, &content)? {
        target.at(&path, |site, path| site.sync(path))?;
    } else {
        target.at(folder, |site, folder| site.make_folder(folder))?;
        target.at(&path, |site, path| site.publish(path, draft))?;
    }
    Ok(Some((content.hash, path)))
}

fn unless_changed(
    source: &mut End,
    arrival: &Arrival,
    read: impl FnOnce(&mut End, &Stamp) -> Result<Content>,
) -> Result<Option<Content>> {
    let is_there = |source: &mut End| {
        source.at(&arrival.name, |site, path| Ok(site.look(path)?.is_some_and(|file| arrival.is(&file))))
    };
    let stamp = match source.stat(&arrival.name)? {
        Some(stamp) if is_there(source)? => stamp,
        _ => return Ok(None),
    };
    match read(source, &stamp) {
        // The reading has compared all that a server tells, and ours may now be the only copy.
        Ok(content) => Ok((source.is_remote() || is_there(source)?).then_some(content)),
        Err(fault) if fault.kind != FaultKind::Stopped && is_there(source) == Ok(false) => Ok(None),
        Err(fault) => Err(fault),
    }
}

/// A kill leaves a draft behind. Other watchers may be writing theirs in the same folder.
fn remove_abandoned_drafts(target: &mut End) -> Result<()> {
    for (name, draft) in target.at("", |site, folder| site.survey(folder, &is_draft))? {
        if draft.modified.is_some_and(|time| Timestamp::now().duration_since(time) > ABANDONED_AFTER) {
            target.at(&name, |site, path| site.remove(path))?;
        }
    }
    Ok(())
}
