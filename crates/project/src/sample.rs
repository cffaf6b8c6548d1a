//! A test case's input or a lookup's rows, as a file that is read in place of the real thing.

use std::path::{Path, PathBuf};

use dayend_format::fields::{FieldOptions, Fields};
use dayend_record::json_schema::or;
use dayend_record::{Fault, Field, Result, Type, iso, names};
use dayend_yaml::Node;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Definition, Packing, Read, format_of};

pub type Record = IndexMap<String, Node>;

/// Written as a file's path, or as a mapping.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, remote = "Self")]
#[schemars(!remote, transform = or::<String>)]
pub struct Sample {
    /// Fields and their values, whatever the real format is.
    pub records: Option<Vec<Record>>,
    /// A file in the real format, from the project's folder.
    pub file: Option<String>,
    /// The content of such a file.
    pub text: Option<String>,
    /// Types, such as a database's columns would give.
    pub fields: Fields,
}

crate::units::word_or_mapping!(Sample, "a file's path, or a mapping with `records`, `file` or `text`", |path| {
    Ok(Sample { file: Some(path.to_owned()), ..Sample::default() })
});

fn json_of(record: &Record) -> String {
    Node::mapping(record.clone()).to_json()
}

fn declare(fields: &mut Fields, name: &str, options: FieldOptions) {
    if names::find(name, fields.keys().map(String::as_str)).is_none() {
        fields.insert(name.to_owned(), options);
    }
}

fn of_type(ty: Type) -> FieldOptions {
    FieldOptions { ty: Some(ty), ..FieldOptions::default() }
}

/// A file may have fields that are not declared. But one that is much like a missing one would leave that null.
fn refuse_misspelt(records: &[Record], declared: &[Field]) -> Result<()> {
    let declared = || declared.iter().map(|field| field.name.as_str());
    for (index, record) in records.iter().enumerate() {
        let given = || record.keys().map(String::as_str);
        let missing = || declared().filter(|name| names::find(name, given()).is_none());
        for name in given().filter(|name| names::find(name, declared()).is_none()) {
            if let Some(meant) = names::nearest(name, missing()) {
                return Err(Fault::definition(format!("the step declares no field `{name}`"))
                    .hint(format!("did you mean `{meant}`? If not, add `{meant}: null`"))
                    .under(&["records", &index.to_string(), name]));
            }
        }
    }
    Ok(())
}

/// The type that a value has by its spelling. Quotes make it text.
pub fn type_by_spelling(value: &Node) -> Type {
    match (value.as_number(), value.as_plain().unwrap_or_default()) {
        (Some(digits), _) if digits.parse::<i64>().is_ok() => Type::Integer,
        (Some(_), _) => Type::Decimal(None),
        (_, "true" | "false") => Type::Boolean,
        (_, text) if iso::parse_date(text.as_bytes()).is_some() => Type::Date,
        (_, text) if iso::parse_timestamp(text.as_bytes()).is_some() => Type::Timestamp,
        _ => Type::Text,
    }
}

impl Sample {
    pub(crate) fn check(&self) -> Option<Fault> {
        let given = [self.records.is_some(), self.file.is_some(), self.text.is_some()];
        (given.into_iter().filter(|is_given| *is_given).count() != 1)
            .then(|| Fault::definition("expected one of `records`, `file` and `text`"))
    }

    fn path(&self, folder: &Path) -> Result<Option<PathBuf>> {
        match self.file.as_ref().map(|file| folder.join(file)) {
            Some(path) if !path.is_file() => Err(Fault::definition(format!("there is no file {}", path.display()))
                .hint("a path starts at the project's folder")
                .under(&["file"])),
            path => Ok(path),
        }
    }

    /// As the bodies of messages: each record is one, and so is a whole file.
    pub fn bodies(&self, folder: &Path) -> Result<Vec<Vec<u8>>> {
        let written = self.records.iter().flatten().map(json_of).chain(self.text.clone()).map(String::into_bytes);
        Ok(written.chain(self.path(folder)?.map(std::fs::read).transpose()?).collect())
    }

    /// What to read in place of `real`. A file that must be made is `scratch`, with an extension.
    pub fn in_place_of(&self, real: &Read, scratch: &Path, definition: &Definition) -> Result<Read> {
        let mut read = Read { db: None, query: None, table: None, latest: None, ..real.clone() };
        let made = |extension: &str, text: &str| {
            let path = scratch.with_extension(extension);
            std::fs::write(&path, text).map(|()| path)
        };
        let path = match (&self.records, self.path(&definition.folder)?) {
            (Some(records), _) => {
                let jsonl = dayend_format::jsonl::ReadOptions {
                    fields: self.fields_of(records, real, definition)?,
                    ..Default::default()
                };
                read = Read { jsonl: Some(jsonl), ..Read::default() };
                made("jsonl", &records.iter().map(|record| json_of(record) + "\n").collect::<String>())?
            }
            (_, Some(path)) => path,
            _ => {
                let named = real.file.first().filter(|name| format_of(name).is_some());
                let extension = named.and_then(|name| Packing::of(name).1.rsplit('.').next());
                made(extension.unwrap_or("csv"), self.text.as_deref().unwrap_or_default())?
            }
        };
        let name = path.to_string_lossy();
        read.member.take_if(|_| Packing::of(&name).0 != Packing::Zip);
        if !self.fields.is_empty() {
            let fields = read.fields_mut(&name).ok_or_else(|| {
                Fault::definition("this format has the types of its fields already").under(&["fields"])
            })?;
            self.fields.iter().for_each(|(name, options)| declare(fields, name, options.clone()));
        }
        Ok(Read { file: vec![name.replace("${", "$${")], ..read })
    }

    /// Types come from the case, then from the real format, then from the spelling. JSON would keep dates as text.
    fn fields_of(&self, records: &[Record], real: &Read, definition: &Definition) -> Result<Fields> {
        let mut fields = self.fields.clone();
        if !real.formats_given().is_empty() {
            let format = real.format("", &definition.files)?;
            if !format.record_types().is_empty() {
                let fault = Fault::definition("records of several types cannot be written out in a case");
                return Err(fault.hint("give a sample `file`").under(&["records"]));
            }
            let declared = format.declared_schema().unwrap_or_default().fields;
            refuse_misspelt(records, &declared)?;
            declared
                .into_iter()
                .filter(|it| !it.ty.is_nested() && it.ty != Type::Unknown)
                .for_each(|it| declare(&mut fields, &it.name, of_type(it.ty)));
        }
        let mut spelt: IndexMap<&str, Option<Type>> = IndexMap::new();
        for (name, value) in records.iter().flatten().filter(|(_, value)| !value.is_null()) {
            let ty = type_by_spelling(value);
            spelt.entry(name).or_insert(Some(ty.clone())).take_if(|earlier| *earlier != ty);
        }
        for (name, ty) in spelt {
            if let Some(ty @ (Type::Date | Type::Timestamp)) = ty {
                declare(&mut fields, name, of_type(ty));
            }
        }
        Ok(fields)
    }
}
