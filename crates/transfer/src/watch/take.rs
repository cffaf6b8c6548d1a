//! Copies a file that has arrived, and makes sure that it is still the one that was seen.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use dayend_port::{Stop, idle_in, make_private_folder};
use dayend_record::{Fault, FaultKind, Result};

use super::Arrival;
use crate::end::{Content, End};
use crate::place::{Place, draft_name, is_draft};
use crate::site::{Stamp, Surroundings};

/// More than a date and a time have, so that a folder of the user's is not taken for one of these.
const FOLDER_DIGITS: usize = 20;
/// A live download writes far more often than this, or gives up.
const ABANDONED_AFTER: Duration = Duration::from_hours(1);

/// Where a copy came from, as the name of its folder says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Taken {
    Fetched,
    Copied,
}

impl Taken {
    fn prefix(self) -> &'static str {
        match self {
            Taken::Fetched => "fetched-",
            Taken::Copied => "copy-",
        }
    }

    /// `None` for a folder that no watcher made.
    pub fn of_folder(name: &str) -> Option<Taken> {
        let are_ours = |digits: &str| digits.len() == FOLDER_DIGITS && digits.bytes().all(|it| it.is_ascii_hexdigit());
        [Taken::Fetched, Taken::Copied].into_iter().find(|it| name.strip_prefix(it.prefix()).is_some_and(are_ours))
    }
}

/// Each run may change its copy, so no other watcher or delivery gets the same folder. A second try does.
pub(super) fn copy(
    source: &mut End,
    arrival: &Arrival,
    into: &Path,
    watcher: u64,
) -> Result<Option<(String, PathBuf)>> {
    make_private_folder(into).map_err(|error| Fault::from(error).context(into.display()))?;
    let mut target = End::new(Place::local_folder(into), &Surroundings::usual(into, Stop::default()));
    // A kill leaves a draft behind. Other watchers may be writing theirs in the same folder.
    for draft in idle_in(into, |name| is_draft(name).then_some(ABANDONED_AFTER)) {
        let _ = fs::remove_file(draft);
    }
    let digits = blake3::hash(format!("{watcher} {} {}", arrival.place, arrival.stamp).as_bytes()).to_hex();
    let taken = if source.is_remote() { Taken::Fetched } else { Taken::Copied };
    let folder = format!("{}{}", taken.prefix(), &digits[..FOLDER_DIGITS]);
    let (name, draft) = (&arrival.name, draft_name(&format!("{:016x}", fastrand::u64(..))));
    let path = format!("{folder}/{name}");
    let copied = unless_changed(source, arrival, |source, stamp| {
        let content = source.copy(name, stamp, &mut target, name, &draft)?;
        if !source.is_remote() {
            resemble(arrival.place.as_ref(), &into.join(&draft))?;
        }
        Ok(content)
    });
    let published = copied.and_then(|copied| {
        let Some(content) = copied else { return Ok(None) };
        target.at(&folder, |site, folder| site.make_folder(folder))?;
        target.at(&path, |site, path| site.publish(path, &draft))?;
        Ok(Some((content.hash, into.join(&path))))
    });
    let removed = target.at(&draft, |site, path| site.remove(path));
    published.and_then(|published| removed.map(|()| published))
}

/// The copy may be archived in the original's stead. Some shares keep neither times nor permissions.
fn resemble(original: &Path, copy: &Path) -> io::Result<()> {
    let (original, copy) = (original.metadata()?, fs::File::options().write(true).open(copy)?);
    let _ = original.modified().and_then(|time| copy.set_modified(time));
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let _ = copy.set_permissions(fs::Permissions::from_mode(original.permissions().mode() & 0o777 | 0o600));
    }
    Ok(())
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
