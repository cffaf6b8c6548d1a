//! Looks for files that have arrived whole.

mod completion;
mod take;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use dayend_port::Stop;
use dayend_port::url::without_passwords;
use dayend_record::{Fault, FaultKind, Result};

pub use completion::Completion;
pub use take::Taken;

use crate::end::End;
use crate::options::source_fault;
use crate::place::{Place, check_listed, has_wildcard, matcher};
use crate::site::{Sighting, Surroundings};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Watched {
    /// A file, or a pattern for files in one folder, written as a transfer's `from` is.
    pub pattern: String,
    pub completion: Completion,
}

/// A complete file, as a poll saw it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Arrival {
    /// The file's absolute path, or its URL without credentials.
    pub place: String,
    pub name: String,
    pub size: u64,
    /// It changes whenever the file does, as far as its server shows, and stays the same across restarts.
    pub stamp: String,
    version: String,
}

impl Arrival {
    fn is(&self, file: &Sighting) -> bool {
        self.size == file.size && self.version == file.version
    }
}

/// It keeps its connection between calls, and makes a new one when it needs to.
pub struct Watcher {
    id: u64,
    source: End,
    completion: Completion,
    /// The project's, as an absolute path.
    folder: PathBuf,
    /// For each name, its stamp and when that was first seen.
    unchanged: HashMap<String, (String, Instant)>,
    refused: Vec<Fault>,
}

impl Watcher {
    /// Checks the definition. It opens no connection.
    pub fn new(
        watched: Watched,
        folder: &Path,
        connection: &dyn Fn(&str) -> Result<Option<String>>,
    ) -> Result<Watcher> {
        let Watched { pattern, completion } = watched;
        source_fault(&Place::path_in(&pattern)?).map_or(Ok(()), Err)?;
        let place = Place::resolve(&pattern, connection)?;
        completion.check(&place.name)?;
        let folder = std::path::absolute(Path::new(".").join(folder))?;
        let source = End::new(place, &Surroundings::usual(&folder, Stop::default()));
        Ok(Watcher {
            id: fastrand::u64(..),
            source,
            completion,
            folder,
            unchanged: HashMap::new(),
            refused: Vec::new(),
        })
    }

    pub fn is_remote(&self) -> bool {
        self.source.is_remote()
    }

    /// Every complete file, oldest first, whether or not an earlier poll gave it. A missing folder is empty.
    pub fn poll(&mut self, stop: &Stop) -> Result<Vec<Arrival>> {
        // Quiet counts from the end of one look to the start of another, so that a slow server adds nothing to it.
        let start = Instant::now();
        let files = self.connected(stop, Watcher::survey)?;
        let (end, before) = (Instant::now(), std::mem::take(&mut self.unchanged));
        let mut complete = Vec::new();
        for (name, file) in files.iter().filter(|(name, _)| self.completion.may_be_data(name)) {
            let stamp = format!("{} {} {}", file.size, file.modified.unwrap_or_default(), file.version);
            let is_complete = match &self.completion {
                Completion::Renamed => true,
                Completion::Marker(_) => self.completion.is_marked(name, &files)?,
                Completion::Quiet(quiet) => {
                    let since = before.get(name).filter(|(seen, _)| *seen == stamp).map_or(end, |(_, since)| *since);
                    self.unchanged.insert(name.clone(), (stamp.clone(), since));
                    start.saturating_duration_since(since) >= *quiet
                }
            };
            if is_complete {
                let (place, version) = (self.place_of(name), file.version.clone());
                complete.push((file.modified, Arrival { place, name: name.clone(), size: file.size, stamp, version }));
            }
        }
        complete.sort_unstable_by(|one, other| (one.0, &one.1.name).cmp(&(other.0, &other.1.name)));
        Ok(complete.into_iter().map(|(_, arrival)| arrival).collect())
    }

    /// The files that the last poll passed over because their names are unsafe. They hold up no others.
    pub fn refused(&self) -> &[Fault] {
        &self.refused
    }

    /// Whether it differs from an earlier stamp only in the time of its inode, which is the stamp's last word.
    pub fn is_same_file(&self, arrival: &Arrival, stamp: &str) -> bool {
        let [now, before] = [&arrival.stamp, stamp].map(|it| it.rsplit_once(' ').map(|(rest, _)| rest));
        !self.is_remote() && now == before
    }

    /// Copies the file into a folder of its own under `into`. Gives the blake3 hash of its bytes, in hex, and the
    /// copy's path. `None` if it has changed or gone since the poll.
    pub fn take(&mut self, arrival: &Arrival, into: &Path, stop: &Stop) -> Result<Option<(String, PathBuf)>> {
        check_listed(&arrival.name)?;
        let into = self.folder.join(into);
        self.connected(stop, |watcher| take::copy(&mut watcher.source, arrival, &into, watcher.id))
    }

    /// Tries once more if a kept connection fails, since servers close idle ones.
    fn connected<T>(&mut self, stop: &Stop, act: impl Fn(&mut Watcher) -> Result<T>) -> Result<T> {
        self.source.heed(stop);
        loop {
            stop.check()?;
            let was_kept = self.source.is_connected();
            let fault = match act(self) {
                Ok(done) => return Ok(done),
                Err(fault) => fault,
            };
            self.source.disconnect();
            stop.check()?;
            if !was_kept || fault.kind != FaultKind::Transient {
                return Err(Fault { message: without_passwords(&fault.message), ..fault });
            }
        }
    }

    /// The files that match, and those that may be their markers.
    fn survey(&mut self) -> Result<HashMap<String, Sighting>> {
        let (pattern, completion) = (self.source.place.name.clone(), &self.completion);
        if !has_wildcard(&pattern) {
            let mut files = HashMap::new();
            for name in [pattern.clone()].into_iter().chain(completion.markers_of(&pattern)) {
                files.extend(self.source.at(&name, |site, path| site.look(path))?.map(|file| (name, file)));
            }
            return Ok(files);
        }
        let (matches, shown, refused) = (matcher(&pattern), self.source.place.show_whole(), RefCell::new(Vec::new()));
        let wanted = |name: &str| match completion.may_be_data(name) && matches(name) {
            true => check_listed(name).map_err(|fault| refused.borrow_mut().push(fault.context(&shown))).is_ok(),
            false => completion.is_marker(name) && check_listed(name).is_ok(),
        };
        let files = self.source.at("", |site, folder| site.survey(folder, &wanted))?;
        self.refused = refused.into_inner();
        Ok(files.into_iter().collect())
    }

    fn path_of(&self, name: &str) -> PathBuf {
        self.folder.join(self.source.place.path(name)).components().collect()
    }

    fn place_of(&self, name: &str) -> String {
        let place = &self.source.place;
        if self.is_remote() { place.server.show(&place.path(name)) } else { self.path_of(name).display().to_string() }
    }
}
