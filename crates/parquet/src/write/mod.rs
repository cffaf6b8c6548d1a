//! Writes row groups. While one is being filled a second thread encodes the one before it, and whatever columns are
//! left of that when the filling is done are shared between the two threads.

mod chunk;
mod fit;
mod group;
mod needs;
mod plan;

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};

use dayend_port::{Encoder, FileRecords, FileShape, FileWriter, WriteFormat};
use dayend_record::{Fault, Result};
use parquet::errors::ParquetError;
use parquet::file::writer::SerializedFileWriter;

use crate::Compression;
use chunk::{Chunk, Settings};
use fit::{FitCheck, Noted};
use group::Group;
use plan::Node;

pub struct ParquetFormat(pub Compression);

impl WriteFormat for ParquetFormat {
    fn bind(&self, shape: &FileShape) -> Result<Box<dyn FileWriter>> {
        if shape.header.is_some() || shape.trailer.is_some() {
            return Err(Fault::definition("a Parquet file has no place for a header or a trailer record"));
        }
        let mut columns = 0;
        let nodes = plan::nodes(&shape.body, &mut columns)?.into();
        Ok(Box::new(ParquetWriter { nodes, noted: Noted::new(columns), settings: Settings::new(self.0) }))
    }
}

struct ParquetWriter {
    nodes: Arc<[Node]>,
    noted: Noted,
    settings: Settings,
}

type File<'o> = SerializedFileWriter<&'o mut (dyn Write + Send)>;

impl FileWriter for ParquetWriter {
    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(FitCheck::new(self.nodes.clone(), self.noted.clone()))
    }

    fn appendable(&self) -> Option<(Vec<u8>, Vec<u8>)> {
        None
    }

    /// Every row must have been through an encoder of this writer, since that is what settles the column types.
    fn write_file(&self, mut records: FileRecords<'_>, out: &mut (dyn Write + Send)) -> Result<()> {
        let schema = plan::message(&self.nodes, &self.noted.lock()).map_err(fault_of)?;
        let mut file = File::new(out, schema, self.settings.of_file()).map_err(fault_of)?;
        let (mut filling, mut encoding) = (Group::new(file.schema_descr()), None);
        let mut hand_over = |filling: &mut Group, file: &mut File| {
            let spare = encoding.take().map(|earlier: Encoding| earlier.finish(file)).transpose()?.flatten();
            if filling.records > 0 {
                let full = std::mem::replace(filling, spare.unwrap_or_else(|| Group::new(file.schema_descr())));
                encoding = Some(Encoding::start(full, self.settings.clone())?);
            }
            Ok(())
        };
        records.each_row(|values, _| {
            filling.add(&self.nodes, values).map_err(|node| {
                Fault::failed(format!("field {}: a value was not checked, and does not fit its column", node.name))
            })?;
            if filling.is_full() { hand_over(&mut filling, &mut file) } else { Ok(()) }
        })?;
        // Once to start on the last records, and once to finish them.
        hand_over(&mut filling, &mut file)?;
        hand_over(&mut filling, &mut file)?;
        file.close().map(drop).map_err(fault_of)
    }
}

fn fault_of(error: ParquetError) -> Fault {
    match error {
        ParquetError::External(cause) => match cause.downcast::<io::Error>() {
            Ok(error) => Fault::from(*error),
            Err(cause) => Fault::failed(format!("cannot write Parquet: {cause}")),
        },
        error => Fault::failed(format!("cannot write Parquet: {error}")),
    }
}

type Encoded = Vec<(usize, Result<Chunk, ParquetError>)>;

struct Work {
    group: Group,
    settings: Settings,
    /// The columns, largest first, so that both threads end at about the same time.
    order: Vec<usize>,
    taken: AtomicUsize,
}

impl Work {
    fn share(&self) -> Encoded {
        let next = std::iter::from_fn(|| self.order.get(self.taken.fetch_add(1, Ordering::Relaxed)));
        next.map(|&index| (index, chunk::encode(&self.group.columns[index], &self.settings))).collect()
    }
}

struct Encoding {
    work: Arc<Work>,
    helper: JoinHandle<Encoded>,
}

impl Encoding {
    fn start(group: Group, settings: Settings) -> Result<Encoding> {
        let mut order: Vec<usize> = (0..group.columns.len()).collect();
        order.sort_by_key(|&index| std::cmp::Reverse(group.columns[index].bytes.len()));
        let work = Arc::new(Work { group, settings, order, taken: AtomicUsize::new(0) });
        let shared = work.clone();
        Ok(Encoding { work, helper: thread::Builder::new().name("parquet".into()).spawn(move || shared.share())? })
    }

    /// Writes the row group, and gives back its memory.
    fn finish(self, file: &mut File) -> Result<Option<Group>> {
        let mut chunks = self.work.share();
        chunks.extend(self.helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        chunks.sort_by_key(|(index, _)| *index);
        let mut row_group = file.next_row_group().map_err(fault_of)?;
        for (_, chunk) in chunks {
            chunk.and_then(|(bytes, closed)| row_group.append_column(&bytes, closed)).map_err(fault_of)?;
        }
        row_group.close().map_err(fault_of)?;
        let mut spare = Arc::into_inner(self.work).map(|work| work.group);
        spare.iter_mut().for_each(Group::clear);
        Ok(spare)
    }
}
