//! A JSON array of objects, read as a stream.

mod frame;
mod read;
mod write;

use dayend_port::{ReadFormat, WriteFormat};
use dayend_record::{Fault, Result, json, quote};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Nesting;
use crate::fields::{DecimalMark, Fields, Words};
pub(crate) use read::JsonReader;
pub(crate) use write::JsonWriter;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "JsonReadOptions")]
pub struct ReadOptions {
    /// The keys that lead to the array, with dots between them.
    pub records: Option<String>,
    /// Such as utf-8, windows-1252 or utf-16le.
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
    /// The JSON Schema that a route validates each message by.
    pub schema: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "JsonWriteOptions")]
pub struct WriteOptions {
    /// The keys to put the array under, with dots between them.
    pub records: Option<String>,
    /// Which field goes where in a nested record.
    pub layout: Option<IndexMap<String, Nesting>>,
}

/// Which of the two formats the job asks for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    Lines,
    Array,
}

pub fn reader(options: &ReadOptions) -> Result<Box<dyn ReadFormat>> {
    Ok(Box::new(JsonReader::new(options, Style::Array)?))
}

pub fn writer(options: &WriteOptions) -> Result<Box<dyn WriteFormat>> {
    let path = parse_path(options.records.as_deref())?;
    Ok(Box::new(JsonWriter { style: Style::Array, path, layout: options.layout.clone() }))
}

fn parse_path(records: Option<&str>) -> Result<Vec<String>> {
    let Some(records) = records else { return Ok(Vec::new()) };
    if records.split('.').any(str::is_empty) {
        let message = format!("expected keys with dots between them, such as data.claims, found {}", quote(records));
        return Err(Fault::definition(message).under(&["records"]));
    }
    Ok(records.split('.').map(String::from).collect())
}

/// What stands before and after the items of the array at `path`.
fn around_array(path: &[String]) -> (String, String) {
    let mut before = Vec::new();
    for key in path {
        before.push(b'{');
        json::write_string(key, &mut before);
        before.push(b':');
    }
    (format!("{}[", String::from_utf8_lossy(&before)), format!("\n]{}\n", "}".repeat(path.len())))
}
