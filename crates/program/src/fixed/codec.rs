//! Records of one layout, to bytes and back, through the copybook crate's file formats.

use std::io::{self, Read};
use std::sync::Arc;

use dayend_copybook::{Endian, Floats, Load, Odo, ReadOptions, Signs, WriteOptions};
use dayend_port::{Content, FileShape, FileWriter, Hints, ReadFormat};
use dayend_record::{Arena, Batch, Fault, Result, Row, Schema};

use crate::CopybookOptions;

/// The options with nothing left open.
pub fn settle(options: &CopybookOptions, is_ebcdic: bool) -> WriteOptions {
    let own_endian = if cfg!(target_endian = "big") { Endian::Big } else { Endian::Little };
    let (signs, floats, endian) = match is_ebcdic {
        true => (Signs::Ibm, Floats::Ibm, Endian::Big),
        false => (Signs::Ascii, Floats::Ieee, own_endian),
    };
    WriteOptions {
        path: options.path.clone(),
        source_format: options.source_format,
        record: options.record.clone(),
        encoding: options.encoding.clone().or(Some("ascii".into())),
        signs: options.signs.unwrap_or(signs),
        floats: options.floats.unwrap_or(floats),
        native_endian: options.native_endian.unwrap_or(endian),
        null_numbers: options.null_numbers,
        odo: Odo::Max,
        ..WriteOptions::default()
    }
}

pub fn writer(options: &WriteOptions, fields: Schema, load: Load) -> Result<Box<dyn FileWriter>> {
    dayend_copybook::writer(options, load)?.bind(&FileShape { body: fields, ..FileShape::default() })
}

pub struct Decoder {
    format: Box<dyn ReadFormat>,
    pub schema: Schema,
}

impl Decoder {
    pub fn new(options: &WriteOptions, load: Load) -> Result<Decoder> {
        let WriteOptions { path, source_format, record, encoding, floats, native_endian, odo, .. } = options.clone();
        let options =
            ReadOptions { path, source_format, record, encoding, floats, native_endian, odo, ..Default::default() };
        let format = dayend_copybook::reader(&options, load)?;
        Ok(Decoder { schema: format.declared_schema().unwrap_or_default(), format })
    }

    /// A row for each record of `length` bytes. One that does not decode is rejected.
    pub fn decode<'a>(&self, records: Vec<u8>, length: usize, arena: &'a Arena) -> Result<Vec<Row<'a>>> {
        let count = records.len() / length;
        let content = Arc::new(Unveiled { size: records.len() as u64, bytes: Default::default() });
        let layout = self.format.survey(content.clone(), &Hints::default())?;
        content.bytes.get_or_init(|| records.into());
        let (mut source, mut rows) = (layout.open(None)?, Vec::with_capacity(count));
        while rows.len() < count {
            let mut batch = Batch::new(arena, self.schema.len(), count);
            source.fill(&mut batch)?;
            if batch.rows.is_empty() {
                return Err(Fault::failed(format!("expected {count} records, found {}", rows.len())));
            }
            rows.append(&mut batch.rows);
        }
        Ok(rows)
    }
}

/// Content that shows its bytes only after the survey. A survey looks for a wrong encoding or framing, and would take
/// a few bad answers for one; here both are known.
struct Unveiled {
    size: u64,
    bytes: std::sync::OnceLock<Arc<[u8]>>,
}

impl Content for Unveiled {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_from(&self, offset: u64) -> io::Result<Box<dyn Read + Send>> {
        let mut reader = io::Cursor::new(self.bytes.get().cloned().unwrap_or_default());
        reader.set_position(offset);
        Ok(Box::new(reader))
    }
}
