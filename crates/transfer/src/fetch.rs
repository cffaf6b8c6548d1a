//! Copies of files on a server, for a step that reads them where they are.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use dayend_port::Stop;
use dayend_port::url::without_passwords;
use dayend_record::{Fault, Result};

use crate::end::End;
use crate::place::Place;
use crate::site::{Surroundings, pour};

/// A file or a pattern, written as a transfer's `from` is. After a `Transient` fault, a call may be made again.
pub struct Remote(End);

impl Remote {
    pub fn new(
        from: &str,
        folder: &Path,
        connection: &dyn Fn(&str) -> Result<Option<String>>,
        stop: &Stop,
    ) -> Result<Remote> {
        crate::options::source_fault(&Place::path_in(from)?).map_or(Ok(()), Err)?;
        let surroundings = Surroundings::usual(folder, stop.clone());
        Ok(Remote(End::new(Place::resolve(from, connection)?, &surroundings)))
    }

    /// As the job wrote it, without secrets.
    pub fn show(&self, name: Option<&str>) -> String {
        self.0.place.show(name.unwrap_or(&self.0.place.name))
    }

    /// The names of the files that are there, in order.
    pub fn names(&mut self) -> Result<Vec<String>> {
        self.with_end(End::names)
    }

    /// Fails unless the file stayed the same from start to end.
    pub fn fetch(&mut self, name: &str, to: &Path) -> Result<()> {
        let in_copy = |error: std::io::Error| Fault::from(error).context(format!("cannot write {}", to.display()));
        self.with_end(|end| {
            let stamp = end.stat(name)?.ok_or_else(|| Fault::failed(format!("{} is gone", end.place.show(name))))?;
            let mut copy = File::create(to).map_err(in_copy)?;
            end.read(name, &stamp, |reader| pour(reader, |block| copy.write_all(block).map_err(in_copy))).map(drop)
        })
    }

    fn with_end<T>(&mut self, work: impl FnOnce(&mut End) -> Result<T>) -> Result<T> {
        work(&mut self.0).map_err(|fault| {
            self.0.disconnect();
            Fault { message: without_passwords(&fault.message), ..fault }
        })
    }
}
