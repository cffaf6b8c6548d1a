//! XML, read as a stream of the elements at one path.

mod document;
mod element;
mod read;
mod write;

use dayend_port::{ReadFormat, WriteFormat};
use dayend_record::Result;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) use self::element::parse as parse_element;
pub use self::read::root_text;
use crate::Nesting;
use crate::fields::{DecimalMark, Fields, Words};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "XmlReadOptions")]
pub struct ReadOptions {
    /// The names from the root down to a record, with slashes between them. By default, the root's children.
    pub records: Option<String>,
    /// Outranks the document's declaration.
    pub encoding: Option<String>,
    /// The decimal mark.
    pub decimal: Option<DecimalMark>,
    /// A strftime pattern, such as "%d/%m/%Y".
    pub date_format: Option<String>,
    /// The time zone of instants that have no offset.
    pub zone: Option<String>,
    /// Words that mean null.
    pub null: Option<Words>,
    /// Types, by field name.
    pub fields: Fields,
    /// The XSD that a route validates each message by.
    pub schema: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "XmlWriteOptions")]
pub struct WriteOptions {
    /// `records` by default.
    pub root: Option<String>,
    /// `record` by default.
    pub record: Option<String>,
    /// Such as utf-8, windows-1252 or utf-16le.
    pub encoding: Option<String>,
    /// Of the elements that have no prefix.
    pub namespace: Option<String>,
    /// By prefix.
    pub namespaces: IndexMap<String, String>,
    /// Which field goes where in a nested record.
    pub layout: Option<IndexMap<String, Nesting>>,
}

pub fn reader(options: &ReadOptions) -> Result<Box<dyn ReadFormat>> {
    Ok(Box::new(read::XmlReader::new(options)?))
}

pub fn writer(options: &WriteOptions) -> Result<Box<dyn WriteFormat>> {
    Ok(Box::new(write::XmlWriter::new(options, false)?))
}

/// Writes one record as a whole document, whose root it is.
pub fn message_writer(options: &WriteOptions) -> Result<Box<dyn WriteFormat>> {
    Ok(Box::new(write::XmlWriter::new(options, true)?))
}
