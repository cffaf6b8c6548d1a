//! XML, read as a stream of the elements at one path.

mod document;
mod element;
mod read;
mod write;

use dayend_port::{ReadFormat, WriteFormat};
use dayend_record::Result;
use serde::Deserialize;

use crate::fields::{DecimalMark, Fields, Words};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReadOptions {
    /// The names from the root down to a record, with slashes between them. By default, the root's children.
    pub records: Option<String>,
    /// Outranks the document's declaration.
    pub encoding: Option<String>,
    pub decimal: Option<DecimalMark>,
    pub date_format: Option<String>,
    pub zone: Option<String>,
    pub null: Option<Words>,
    pub fields: Fields,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WriteOptions {
    /// `records` by default.
    pub root: Option<String>,
    /// `record` by default.
    pub record: Option<String>,
    pub encoding: Option<String>,
}

pub fn reader(options: &ReadOptions) -> Result<Box<dyn ReadFormat>> {
    Ok(Box::new(read::XmlReader::new(options)?))
}

pub fn writer(options: &WriteOptions) -> Result<Box<dyn WriteFormat>> {
    Ok(Box::new(write::XmlWriter::new(options)?))
}
