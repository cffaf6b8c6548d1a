//! How an output's work file becomes its finished files.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};

use dayend_port::{Encoder, FileRecords, FileWriter, Position, each_batch};
use dayend_project::Packing;
use dayend_record::{Arena, Fault, Problem, Result, Value, pack};
use dayend_rules::{Aggregate, Totals};

use crate::Context;
use crate::aside::{Aside, Attempt, Ready, at};
use crate::input::spool::{self, SpoolSource};
use crate::plan::FileOutput;
use crate::produce::Encoding;

/// More than this for one key is taken for a mistake, such as naming files after a unique id.
const MOST_FILES: usize = 100_000;
/// How much is gathered in memory before it is dealt out to the keys' own spools.
const DEALING_BYTES: usize = 16 << 20;

impl FileOutput {
    pub fn is_split(&self) -> bool {
        self.picks.file_name.is_some()
    }

    /// What goes before and after the rows, if they can be written as they come. Otherwise they are spooled.
    pub fn ends(&self) -> Option<(Vec<u8>, Vec<u8>)> {
        self.writer.appendable().filter(|_| !self.is_split() && self.header.is_none() && self.trailer.is_none())
    }

    /// Whether the work file is the finished file, but for its name and its tail.
    pub fn is_direct(&self) -> bool {
        self.ends().is_some() && Packing::of(&self.name).0 == Packing::Plain
    }

    pub fn encoding(&self) -> Encoding {
        let encoder = match self.ends() {
            Some(_) => self.writer.encoder(),
            None => Box::new(SpoolEncoder { check: self.writer.encoder(), width: self.width, scratch: Vec::new() }),
        };
        Encoding { picks: self.picks.clone(), encoder }
    }

    /// `is_exact` says that this process's encoder has accepted the spooled rows and no others.
    pub fn finish(
        &self,
        work: &mut Aside,
        is_exact: bool,
        attempt: &mut Attempt,
        context: &Context,
    ) -> Result<Vec<Ready>> {
        let path = context.definition.folder.join(&self.name);
        if let Some((_, tail)) = self.ends() {
            work.write_all(&tail).map_err(at(&path))?;
            let copy = |out: &mut (dyn io::Write + Send)| Ok(io::copy(&mut File::open(&work.path)?, out).map(drop)?);
            return Ok(vec![if self.is_direct() { work.finish(&path)? } else { attempt.write(&path, copy)? }]);
        }
        let fresh = if is_exact { None } else { Some(self.writer_shown(&work.path)?) };
        let writer = fresh.as_deref().unwrap_or(&*self.writer);
        if !self.is_split() {
            return Ok(vec![self.write_from_spool(writer, &work.path, &path, attempt, context)?]);
        }
        // An attempt that has lost the step may still be filling its own.
        let folder = context.work_folder()?.join(format!("keys-{}", uuid::Uuid::new_v4()));
        fs::create_dir_all(&folder).map_err(at(&folder))?;
        let write_one = |(name, spool): (String, PathBuf)| {
            context.stop.check()?;
            self.write_from_spool(writer, &spool, &context.definition.folder.join(name), attempt, context)
        };
        self.deal_out(&work.path, &folder)?.into_iter().map(write_one).collect()
    }

    fn read_spool(&self, path: &Path, width: usize) -> Result<SpoolSource<File>> {
        Ok(SpoolSource::new(File::open(path).map_err(at(path))?, width, Position::default()))
    }

    /// A writer may size its columns by what its encoders have seen, and the same rows must give the same bytes.
    fn writer_shown(&self, spool: &Path) -> Result<Box<dyn FileWriter>> {
        let (width, writer) = (self.width + usize::from(self.is_split()), self.format.bind(&self.shape)?);
        let (mut encoder, mut scratch) = (writer.encoder(), Vec::new());
        each_batch(&mut self.read_spool(spool, width)?, width, |batch| {
            scratch.clear();
            let shown = batch
                .rows
                .iter()
                .try_for_each(|row| encoder.encode(&row.values[..self.width], batch.arena, &mut scratch));
            shown.map_err(|problem| Fault::failed(problem.to_string()))
        })?;
        drop(encoder);
        Ok(writer)
    }

    /// Gives each file's name with a spool of its own rows. No more than one file is open at a time.
    fn deal_out(&self, spool: &Path, folder: &Path) -> Result<Vec<(String, PathBuf)>> {
        let mut hands: BTreeMap<String, (PathBuf, Vec<u8>)> = BTreeMap::new();
        let flush = |hands: &mut BTreeMap<String, (PathBuf, Vec<u8>)>| {
            hands.values_mut().filter(|(_, rows)| !rows.is_empty()).try_for_each(|(path, rows)| {
                let opened = File::options().create(true).append(true).open(&path);
                opened.and_then(|mut file| file.write_all(&std::mem::take(rows))).map_err(at(path))
            })
        };
        let mut gathered = 0;
        each_batch(&mut self.read_spool(spool, self.width + 1)?, self.width + 1, |batch| {
            for row in &batch.rows {
                let (Value::Text(name), count) = (row.values[self.width], hands.len()) else { continue };
                if !hands.contains_key(name) {
                    hands.insert(name.to_owned(), (folder.join(count.to_string()), Vec::new()));
                }
                if let Some((_, rows)) = hands.get_mut(name) {
                    let before = rows.len();
                    spool::write_row(&row.values[..self.width], None, rows);
                    gathered += rows.len() - before;
                }
            }
            if hands.len() > MOST_FILES {
                return Err(Fault::failed(format!("{} names more than {MOST_FILES} files", self.name))
                    .hint("use a key with fewer values"));
            }
            if gathered > DEALING_BYTES {
                gathered = 0;
                flush(&mut hands)?;
            }
            Ok(())
        })?;
        flush(&mut hands)?;
        Ok(hands.into_iter().map(|(name, (path, _))| (name, path)).collect())
    }

    fn write_from_spool(
        &self,
        writer: &dyn FileWriter,
        spool: &Path,
        path: &Path,
        attempt: &mut Attempt,
        context: &Context,
    ) -> Result<Ready> {
        let arena = Arena::new();
        let mut computed = self.computed_values(spool, &arena).map_err(|fault| fault.context(path.display()))?;
        let trailer = self.trailer.as_ref().map(|fields| computed.split_off(computed.len() - fields.len()));
        let header = self.header.as_ref().map(|_| &computed[..]);
        let body = &mut self.read_spool(spool, self.width)?.until(context.stop.clone());
        attempt.write(path, |out| {
            writer.write_file(FileRecords { header, body, trailer: trailer.as_deref(), width: self.width }, out)
        })
    }

    /// The header's values, then the trailer's. A field outside a total is the last row's, such as the file's key.
    fn computed_values<'a>(&self, spool: &Path, arena: &'a Arena) -> Result<Vec<Value<'a>>> {
        let mut totals: Vec<Totals> = self.header.iter().chain(&self.trailer).flatten().map(Aggregate::start).collect();
        let mut last = Vec::new();
        if !totals.is_empty() {
            each_batch(&mut self.read_spool(spool, self.width)?, self.width, |batch| {
                last.clear();
                batch
                    .rows
                    .last()
                    .into_iter()
                    .flat_map(|row| row.values.iter())
                    .for_each(|value| pack::write(value, &mut last));
                let mut rows = batch.rows.iter();
                rows.try_for_each(|row| {
                    totals.iter_mut().try_for_each(|it| it.add(row.values, row.origin.record, batch.arena))
                })
                .map_err(Fault::failed)
            })?;
        }
        let packed = &mut &*arena.alloc_slice_copy(&last);
        let last: Vec<Value> = (0..self.width).map(|_| pack::read(packed, arena).unwrap_or(Value::Null)).collect();
        totals.iter().map(|total| total.finish(&last, arena).map_err(Fault::failed)).collect()
    }
}

/// Lets the format refuse a row now, while it can still be a reject, and keeps the row's values for later.
struct SpoolEncoder {
    check: Box<dyn Encoder>,
    width: usize,
    scratch: Vec<u8>,
}

impl Encoder for SpoolEncoder {
    fn encode<'a>(&mut self, values: &[Value<'a>], arena: &'a Arena, out: &mut Vec<u8>) -> Result<(), Problem> {
        self.scratch.clear();
        self.check.encode(&values[..self.width], arena, &mut self.scratch)?;
        spool::write_row(values, None, out);
        Ok(())
    }
}
