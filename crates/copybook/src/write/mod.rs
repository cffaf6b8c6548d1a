//! Writing records that a copybook describes.

mod bind;
mod encode;
mod file;
mod listed;

use std::sync::Arc;

use dayend_port::{FileShape, FileWriter, WriteFormat};
use dayend_record::{Fault, Result, Schema};

use crate::choose::{Choice, Key};
use crate::cobol::{self, Item};
use crate::codec::{CodePage, Dialect};
use crate::descriptor::{MOST_DESCRIBED, WORD_BYTES};
use crate::options::{WRITE, padded_length};
use crate::{Descriptor, Endian, Framing, Load, WriteOptions};
use bind::Binder;
use file::{Bound, Form, Output, Stamp};

/// Half a track of a 3390 disk, which z/OS chooses when it is left to.
const USUAL_BLOCK_SIZE: usize = 27_998;
const LARGEST_BLOCK_SIZE: usize = 256 << 10;

pub fn writer(options: &WriteOptions, load: Load) -> Result<Box<dyn WriteFormat>> {
    let given = [
        ("rdw", options.rdw != Descriptor::default()),
        ("bdw", options.bdw != Descriptor::default()),
        ("length_field", options.length_field.is_some()),
        ("block_size", options.block_size.is_some()),
        ("spanned", options.spanned),
    ];
    options.framing.refuse_unused(WRITE, &given)?;
    let block_size = block_size(options)?;
    let page = CodePage::named(options.encoding.as_deref())?;
    let dialect = Dialect { page, floats: options.floats, native_endian: options.native_endian, signs: options.signs };
    let records = cobol::parse(&options.path, options.source_format, WRITE, load)?;
    let types = options.record_types.as_ref().map_or(Ok(Vec::new()), |types| types.choices(&records))?;
    let named = |key: &str, name: &Option<String>| {
        name.as_ref().map(|name| Choice::named(&records, name).map_err(|fault| fault.under(&[key]))).transpose()
    };
    let (body, header) = (named("record", &options.record)?, named("header_record", &options.header_record)?);
    let trailer = named("trailer_record", &options.trailer_record)?;
    Ok(Box::new(Writer { options: options.clone(), dialect, block_size, records, types, body, header, trailer }))
}

fn block_size(options: &WriteOptions) -> Result<usize> {
    if options.spanned && options.rdw.endian == Endian::Little {
        let fault = Fault::definition("a little-endian RDW has no room to mark a spanned record");
        return Err(fault.hint(format!("remove {WRITE}.spanned")).under(&["spanned"]));
    }
    let most = if options.bdw.endian == Endian::Big { LARGEST_BLOCK_SIZE } else { MOST_DESCRIBED };
    match options.block_size.unwrap_or(USUAL_BLOCK_SIZE) {
        size if size > 2 * WORD_BYTES && size <= most => Ok(size),
        size => Err(Fault::definition(format!("expected {WRITE}.block_size to be from 9 to {most}, found {size}"))
            .hint("use the data set's BLKSIZE")
            .under(&["block_size"])),
    }
}

struct Writer {
    options: WriteOptions,
    dialect: Dialect,
    block_size: usize,
    records: Vec<Item>,
    types: Vec<(String, Choice)>,
    /// The layouts that the options name.
    body: Option<Choice>,
    header: Option<Choice>,
    trailer: Option<Choice>,
}

impl Writer {
    fn header_or_trailer(&self, role: &str, named: &Option<Choice>, by_position: Option<&String>) -> Result<Choice> {
        named
            .clone()
            .map_or_else(|| Choice::named(&self.records, by_position.map_or(role, String::as_str)), Ok)
            .map_err(|_| {
                Fault::definition(format!("cannot tell which of the copybook's layouts is the {role}"))
                    .hint(format!("name it in {WRITE}.{role}_record"))
            })
    }

    fn body(&self, ends: &[&Choice]) -> Result<Choice> {
        let other = self.options.record_types.as_ref().and_then(|types| types.other.as_deref());
        let is_free = |choice: &Choice| ends.iter().all(|end| end.chosen != choice.chosen);
        if let Some(body) = &self.body {
            return Ok(body.clone());
        }
        if self.records.len() == 1 && ends.is_empty() && self.types.is_empty() {
            return Choice::only(&self.records, WRITE);
        }
        let layouts: Vec<Choice> = match self.types.is_empty() {
            true => {
                self.records.iter().filter_map(|record| Choice::named(&self.records, record.label()).ok()).collect()
            }
            false => self.types.iter().map(|(_, choice)| choice.clone()).collect(),
        };
        match (
            Choice::named(&self.records, other.unwrap_or("detail")),
            &layouts.into_iter().filter(is_free).collect::<Vec<_>>()[..],
        ) {
            (Ok(detail), _) if is_free(&detail) => Ok(detail),
            (_, [only]) => Ok(only.clone()),
            _ if self.records.len() == 1 => Choice::only(&self.records, WRITE),
            _ => Err(Fault::definition("cannot tell which of the copybook's records the rows are").hint(format!(
                "name one of {} in {WRITE}.record",
                self.records.iter().map(Item::label).collect::<Vec<_>>().join(", ")
            ))),
        }
    }

    fn form(&self, choice: &Choice, schema: &Schema, all: &[&Choice]) -> Result<Form> {
        let Writer { options, dialect, records, .. } = self;
        let counters = choice.counters(options.odo, WRITE)?;
        let mut binder = Binder { dialect, null_numbers: options.null_numbers, computed: Vec::new(), counters };
        let mut form = Form {
            steps: Vec::new(),
            blank: binder.blank(&choice.record, choice.record.end())?,
            stamp: None,
            length_field: options
                .length_field
                .as_ref()
                .map(|option| Key::length(option, all, records, options.odo))
                .transpose()?,
        };
        let tags = options.record_types.as_ref().map(|types| types.tags(all, records, options.odo, dialect));
        if let Some((key, tags)) = tags.transpose()?.flatten() {
            let is_ours = |name: &str| Choice::named(records, name).is_ok_and(|named| named.chosen == choice.chosen);
            let ours: Vec<_> = tags.into_iter().filter(|tag| is_ours(&tag.type_name)).collect();
            form.stamp = (!ours.is_empty()).then(|| Stamp {
                unset: key.bytes(&form.blank).unwrap_or_default().to_vec(),
                key,
                tags: ours,
            });
        }
        let keys = form.stamp.iter().map(|stamp| &stamp.key).chain(form.length_field.iter().map(|(key, _)| key));
        binder.computed = keys.clone().map(|key| key.offset).collect();
        form.steps = binder.record(&choice.record, schema)?;
        match keys.into_iter().find(|key| key.end() > form.blank.len()) {
            Some(key) => Err(choice
                .record
                .fault(format!("it ends before the field {}", key.name), "give every record that field")),
            None => Ok(form),
        }
    }
}

impl WriteFormat for Writer {
    fn bind(&self, shape: &FileShape) -> Result<Box<dyn FileWriter>> {
        let types = self.options.record_types.as_ref();
        let (first, last) = (types.and_then(|types| types.first.as_ref()), types.and_then(|types| types.last.as_ref()));
        let header =
            shape.header.as_ref().map(|_| self.header_or_trailer("header", &self.header, first)).transpose()?;
        let trailer =
            shape.trailer.as_ref().map(|_| self.header_or_trailer("trailer", &self.trailer, last)).transpose()?;
        let mut all: Vec<&Choice> = header.iter().chain(&trailer).collect();
        let body = self.body(&all)?;
        all.extend([&body].into_iter().chain(self.types.iter().map(|(_, choice)| choice)));
        let longest = all.iter().map(|choice| choice.full_length).max().unwrap_or_default();
        let end = |choice: &Option<Choice>, schema: &Option<Schema>| {
            choice.as_ref().zip(schema.as_ref()).map(|(choice, schema)| self.form(choice, schema, &all)).transpose()
        };
        Ok(Box::new(Output(Arc::new(Bound {
            options: self.options.clone(),
            dialect: self.dialect.clone(),
            record_length: padded_length(WRITE, self.options.record_length, longest)?,
            block_size: self.block_size,
            pads: self.options.framing == Framing::Fixed
                || self.options.record_length.is_some() && self.options.framing != Framing::None,
            header: end(&header, &shape.header)?,
            body: self.form(&body, &shape.body, &all)?,
            trailer: end(&trailer, &shape.trailer)?,
        }))))
    }
}
