//! Reading records that a copybook describes.

mod decode;
mod diagnose;
mod frame;
mod guess;
mod moving;
mod padded;
mod plan;
mod sample;
mod source;

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use dayend_port::{Content, Hints, Layout, Movable, Position, ReadFormat, RecordType, Source};
use dayend_record::{Fault, Result, Schema};

pub use diagnose::diagnose;
pub use guess::guess;
pub use moving::ebcdic_bytes;

use crate::cobol::{self, Item};
use crate::codec::{CodePage, Dialect};
use crate::options::{READ, padded_length};
use crate::{Descriptor, Framing, Load, ReadOptions, Signs};
use frame::{Framer, Window};
use plan::Plan;
use sample::Sample;

pub fn reader(options: &ReadOptions, load: Load) -> Result<Box<dyn ReadFormat>> {
    Ok(Box::new(Reader(Arc::new(Format::load(options, load)?))))
}

/// The options, compiled.
#[derive(Clone)]
struct Format {
    options: ReadOptions,
    records: Arc<[Item]>,
    dialect: Dialect,
    plan: Arc<Plan>,
    /// Of every record in fixed framing, and otherwise of the longest.
    record_length: usize,
}

impl Format {
    fn load(options: &ReadOptions, load: Load) -> Result<Format> {
        let given = [
            ("rdw", options.rdw != Descriptor::default()),
            ("bdw", options.bdw != Descriptor::default()),
            ("length_field", options.length_field.is_some()),
        ];
        options.framing.refuse_unused(READ, &given)?;
        Format::new(options.clone(), cobol::parse(&options.path, options.source_format, READ, load)?.into())
    }

    fn new(options: ReadOptions, records: Arc<[Item]>) -> Result<Format> {
        let page = CodePage::named(options.encoding.as_deref())?;
        let dialect = Dialect { page, floats: options.floats, native_endian: options.native_endian, signs: Signs::Ibm };
        let plan = Arc::new(Plan::new(&records, &options, &dialect)?);
        let record_length = padded_length(READ, options.record_length, plan.longest())?;
        Ok(Format { options, records, dialect, plan, record_length })
    }
}

struct Reader(Arc<Format>);

impl ReadFormat for Reader {
    fn declared_schema(&self) -> Option<Schema> {
        Some(self.0.plan.schema.clone())
    }

    fn record_types(&self) -> &[RecordType] {
        &self.0.plan.types
    }

    fn survey(&self, content: Arc<dyn Content>, _: &Hints) -> Result<Box<dyn Layout>> {
        let format = self.0.clone();
        let sample = Sample::for_format(&*content, &format)?;
        diagnose::refuse_misreading(&format, &sample)?;
        let before = read_span(&*content, 0..sample.span.start)?;
        let after = read_span(&*content, sample.span.end..content.size())?;
        Ok(Box::new(Surveyed { format, content, span: sample.span, surround: (before, after) }))
    }
}

fn read_span(content: &dyn Content, span: Range<u64>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if !span.is_empty() {
        content.read_from(span.start)?.take(span.end - span.start).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

struct Surveyed {
    format: Arc<Format>,
    content: Arc<dyn Content>,
    /// Where the records are.
    span: Range<u64>,
    surround: (Vec<u8>, Vec<u8>),
}

impl Layout for Surveyed {
    fn schema(&self) -> &Schema {
        &self.format.plan.schema
    }

    fn surround(&self) -> (Vec<u8>, Vec<u8>) {
        self.surround.clone()
    }

    fn describe(&self) -> Vec<(String, String)> {
        let Format { options, dialect, record_length, .. } = &*self.format;
        let bound = if options.framing == Framing::Fixed { "" } else { "up to " };
        vec![
            ("encoding".into(), dialect.page.name.clone()),
            ("framing".into(), options.framing.to_string()),
            ("record length".into(), format!("{bound}{record_length}")),
        ]
    }

    fn open(&self, at: Option<&Position>) -> Result<Box<dyn Source>> {
        Ok(Box::new(self.records(at)?))
    }

    fn movable(&self) -> Option<Box<dyn Movable + '_>> {
        Some(Box::new(moving::Moving::new(self)))
    }
}

impl Surveyed {
    fn records(&self, at: Option<&Position>) -> Result<source::Records> {
        let start = at.map_or(0, |at| at.offset).max(self.span.start);
        if start > self.span.end {
            return Err(Fault::failed(format!(
                "cannot go on from offset {start}: the records end at {}",
                self.span.end
            )));
        }
        let window = Window::new(self.content.read_from(start)?, start..self.span.end);
        let (format, content) = (self.format.clone(), self.content.clone());
        Ok(source::Records { format, content, framer: Framer::new(window, at), padded: Vec::new() })
    }
}
