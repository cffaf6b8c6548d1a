//! One end of a transfer, and the checked copy from one end to another.

use std::io::{self, Read};
use std::sync::Arc;

use dayend_port::Stop;
use dayend_record::{Fault, FaultKind, Result};
use serde::{Deserialize, Serialize};

use crate::place::{Place, check_listed, draft_name, has_wildcard, matcher};
use crate::site::{self, Site, Stamp, Surroundings, pour, transient};
use crate::url::Scheme;

/// What a file held when it was read.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Content {
    pub stamp: Stamp,
    pub hash: String,
    /// Its server would not give it out again.
    #[serde(skip)]
    pub is_spent: bool,
}

/// A place with its connection, which is made on first use.
pub(crate) struct End {
    pub place: Place,
    surroundings: Surroundings,
    site: Option<Box<dyn Site>>,
    has_folder: bool,
}

impl End {
    pub fn new(place: Place, surroundings: &Surroundings) -> End {
        End { place, surroundings: surroundings.clone(), site: None, has_folder: false }
    }

    pub fn disconnect(&mut self) {
        self.site = None;
    }

    pub fn is_remote(&self) -> bool {
        self.place.server.scheme != Scheme::File
    }

    pub fn is_connected(&self) -> bool {
        self.site.is_some()
    }

    /// A connection heeds the stop that it was made with, so another stop takes a new one.
    pub fn heed(&mut self, stop: &Stop) {
        if !Arc::ptr_eq(&self.surroundings.stop.0, &stop.0) {
            self.surroundings.stop = stop.clone();
            self.disconnect();
        }
    }

    /// Does something to the file of this name, and names the file in any fault.
    pub fn at<T>(&mut self, name: &str, act: impl FnOnce(&mut dyn Site, &str) -> Result<T>) -> Result<T> {
        let (path, shown) = (self.place.path(name), self.place.show(name));
        self.site().and_then(|site| act(site, &path)).map_err(|fault| fault.context(shown))
    }

    fn site(&mut self) -> Result<&mut dyn Site> {
        let site = self.site.take().map_or_else(|| site::connect(&self.place.server, &self.surroundings), Ok)?;
        Ok(self.site.insert(site).as_mut())
    }

    pub fn stat(&mut self, name: &str) -> Result<Option<Stamp>> {
        self.at(name, |site, path| site.stat(path))
    }

    /// The files that the place names, in order.
    pub fn names(&mut self) -> Result<Vec<String>> {
        let pattern = self.place.name.clone();
        let mut listed = match has_wildcard(&pattern) {
            true => self.at("", |site, folder| site.list(folder, &matcher(&pattern)))?,
            false => vec![pattern],
        };
        listed.sort_unstable();
        listed.dedup();
        let mut names = Vec::new();
        for name in listed.into_iter().filter(|name| name != "." && name != "..") {
            self.surroundings.stop.check()?;
            check_listed(&name).map_err(|fault| fault.context(self.place.show_whole()))?;
            names.extend(self.stat(&name)?.map(|_| name));
        }
        Ok(names)
    }

    pub fn make_folder(&mut self) -> Result<()> {
        if !self.has_folder {
            self.at("", |site, folder| site.make_folder(folder))?;
            self.has_folder = true;
        }
        Ok(())
    }

    /// Reads the whole file, to learn its hash.
    pub fn content(&mut self, name: &str, stamp: &Stamp) -> Result<Content> {
        self.read(name, stamp, |reader| pour(reader, |_| Ok(())))
    }

    /// Whether the file is there and holds this content.
    pub fn holds(&mut self, name: &str, content: &Content) -> Result<bool> {
        match self.stat(name)? {
            Some(stamp) if stamp.size == content.stamp.size => Ok(self.content(name, &stamp)?.hash == content.hash),
            _ => Ok(false),
        }
    }

    /// Copies a file into the target's draft for `to`, and makes sure that all of it arrived.
    pub fn copy(&mut self, name: &str, stamp: &Stamp, target: &mut End, to: &str, draft: &str) -> Result<Content> {
        target.make_folder()?;
        let content =
            self.read(name, stamp, |reader| target.at(to, |site, path| site.fill(path, draft, stamp.size, reader)))?;
        target.at(to, |site, path| match site.draft_size(path, draft)? {
            Some(size) if size == stamp.size => Ok(content),
            Some(size) => Err(transient(format!("sent {} bytes, but {size} arrived", stamp.size))),
            None => Err(Fault::failed("the temporary file was gone before it could be renamed")
                .hint("whatever collects files there must leave .dayend-*.part alone")),
        })
    }

    /// Lets `consume` read the file, and fails unless it was the stamped one from start to end.
    pub fn read(
        &mut self,
        name: &str,
        stamp: &Stamp,
        consume: impl FnOnce(&mut dyn Read) -> Result<()>,
    ) -> Result<Content> {
        let (path, shown, stop) = (self.place.path(name), self.place.show(name), self.surroundings.stop.clone());
        let read = self.site().and_then(|site| site.open(&path)).map_err(|fault| fault.context(&shown));
        let read = read.and_then(|inner| {
            let mut meter = Meter { inner, stop, hasher: blake3::Hasher::new(), most: stamp.size, fault: None };
            // A fault in reading passes through the writer, which would put its own file's name on it.
            consume(&mut meter).map_err(|fault| meter.fault.take().map_or(fault, |own| own.context(&shown)))?;
            Ok(meter.hasher)
        });
        let hasher = read.inspect_err(|_| self.disconnect())?;
        // A mailbox such as Sterling's gives a file out once, and then hides it or refuses to speak of it.
        let may_be_spent = self.is_remote() && hasher.count() == stamp.size;
        let is_spent = match self.stat(name) {
            Ok(Some(now)) if now == *stamp => false,
            Ok(None) | Err(Fault { kind: FaultKind::Failed, .. }) if may_be_spent => true,
            Ok(_) => return Err(changed().context(shown)),
            Err(fault) => return Err(fault),
        };
        if hasher.count() != stamp.size {
            return Err(transient(format!("{shown}: expected {} bytes, but {} came", stamp.size, hasher.count())));
        }
        Ok(Content { stamp: stamp.clone(), hash: hasher.finalize().to_hex().to_string(), is_spent })
    }

    /// Refuses to let a file count as its own copy, since deleting the source would then delete both.
    pub fn check_distinct(&mut self, name: &str, other: &mut End, other_name: &str, tag: &str) -> Result<()> {
        let own = self.at(name, |site, path| Ok(site.identity(path)))?;
        let same = (own.is_some() && own == other.at(other_name, |site, path| Ok(site.identity(path)))?)
            || (name.to_lowercase() == other_name.to_lowercase() && self.shares_folder(other, other_name, tag)?);
        if same {
            let (own, others) = (self.place.show(name), other.place.show(other_name));
            return Err(Fault::failed(format!("{own} and {others} are the same file")).hint("name another folder"));
        }
        Ok(())
    }

    /// Two URLs can lead to one folder in many ways. A draft that is made at one and shows at the other settles it.
    fn shares_folder(&mut self, other: &mut End, name: &str, tag: &str) -> Result<bool> {
        let draft = other.fresh_draft(name, tag)?;
        other.at(name, |site, path| site.fill(path, &draft, 0, &mut io::empty()))?;
        let shows = self.stat(&draft_name(tag));
        other.at(name, |site, path| site.discard(path, &draft))?;
        Ok(shows?.is_some())
    }

    /// A draft under a tag that an earlier attempt may have used.
    pub fn fresh_draft(&mut self, name: &str, tag: &str) -> Result<String> {
        self.at(&draft_name(tag), |site, path| if site.stat(path)?.is_some() { site.remove(path) } else { Ok(()) })?;
        self.at(name, |site, path| site.reserve(path, tag))
    }
}

fn changed() -> Fault {
    transient("it changed while it was read").hint("its writer should use another name until the file is whole")
}

/// Hashes what passes, and ends the reading at a stop or when the file outgrows its stamp.
struct Meter<'a> {
    inner: Box<dyn Read + 'a>,
    stop: Stop,
    hasher: blake3::Hasher,
    most: u64,
    fault: Option<Fault>,
}

impl Meter<'_> {
    fn pass(&mut self, buffer: &mut [u8]) -> Result<usize> {
        self.stop.check()?;
        let count = self.inner.read(buffer)?;
        if self.hasher.update(&buffer[..count]).count() > self.most { Err(changed()) } else { Ok(count) }
    }
}

impl Read for Meter<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.pass(buffer).map_err(|fault| self.fault.insert(fault).clone().into())
    }
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};
    use std::time::{Duration, SystemTime};

    use super::*;

    #[test]
    fn a_file_that_changes_or_a_stop_ends_the_reading() {
        let (folder, stop) = (tempfile::tempdir().unwrap(), Stop::default());
        let (folder, stop, path) = (folder.path(), &stop, folder.path().join("a"));
        let surroundings = Surroundings { folder: folder.to_owned(), stop: stop.clone(), stall: Duration::MAX };
        let mut end = End::new(Place::resolve("a", &|_| Ok(None)).unwrap(), &surroundings);
        let cases: [(&dyn Fn(), &str); 4] = [
            (&|| fs::write(&path, "grown longer").unwrap(), "a: it changed while it was read"),
            (&|| fs::write(&path, "cut").unwrap(), "a: it changed while it was read"),
            (&|| fs::write(&path, "CONTENT").unwrap(), "a: it changed while it was read"),
            (&|| stop.request(), "a: stopped on request"),
        ];
        for (disturb, expected) in cases {
            fs::write(&path, "content").unwrap();
            File::options().write(true).open(&path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
            let stamp = end.stat("a").unwrap().unwrap();
            let read = end.read("a", &stamp, |reader| {
                reader.read_exact(&mut [0; 2])?;
                disturb();
                pour(reader, |_| Ok(()))
            });
            assert_eq!(read.err().unwrap().message, expected);
        }
    }
}
