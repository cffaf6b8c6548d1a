//! Chooses a file's format, by its key or by its extension, and opens it. No match on a `Format` has a wildcard, so
//! that the compiler asks for a new one's arms.

use std::path::Path;

use dayend_format::fields::Fields;
use dayend_format::{csv, fixed, json, jsonl, xml};
use dayend_port::{ReadFormat, WriteFormat};
use dayend_record::{Fault, Result};

use crate::format_table::formats;
use crate::{Destination, Files, Lookup, Read, Write};

formats! { code }

/// How a file is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    Plain,
    Gzip,
    Zstd,
    Zip,
}

impl Packing {
    /// With the name that is left without the extension.
    pub fn of(name: &str) -> (Packing, &str) {
        let packing = match extension(name).as_str() {
            "gz" | "gzip" => Packing::Gzip,
            "zst" | "zstd" => Packing::Zstd,
            "zip" => Packing::Zip,
            _ => return (Packing::Plain, name),
        };
        (packing, name.rsplit_once('.').map_or(name, |(rest, _)| rest))
    }
}

fn extension(name: &str) -> String {
    Path::new(name).extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// The key of the format that a file's name implies.
pub fn format_of(name: &str) -> Option<&'static str> {
    implied_format(name).map(Format::key)
}

fn implied_format(name: &str) -> Option<Format> {
    let extension = extension(Packing::of(name).1);
    Format::EXTENSIONS.iter().find(|(_, known)| known.contains(&extension.as_str())).map(|(format, _)| *format)
}

fn implied_separator(name: &str) -> Option<String> {
    match extension(Packing::of(name).1).as_str() {
        "tsv" | "tab" => Some("\t".to_owned()),
        "psv" => Some("|".to_owned()),
        _ => None,
    }
}

fn choose(given: &[Format], name: &str, side: &str) -> Result<Format> {
    match given {
        [format] => Ok(*format),
        [] => implied_format(name).ok_or_else(|| {
            let hint = format!(
                "name it, as with `--set {side}.csv={{}}`, or give a mainframe file's layout with `--copybook FILE`"
            );
            Fault::definition(format!("the name `{name}` does not say what format the file has"))
                .hint(hint)
                .under(&["file"])
        }),
        [first, second, ..] => {
            let (first, second) = (first.key(), second.key());
            Err(Fault::definition(format!("a file has one format, found {first} and {second}")).under(&[second]))
        }
    }
}

/// The options as given, or else their defaults.
fn or_default<T: Clone + Default>(options: &Option<T>) -> T {
    options.clone().unwrap_or_default()
}

impl Read {
    pub fn formats_given(&self) -> Vec<&'static str> {
        self.formats().into_iter().map(Format::key).collect()
    }

    pub(crate) fn chosen(&self, name: &str) -> Result<Format> {
        choose(&self.formats(), name, "read")
    }

    /// How to read the file of this name that holds corrected rejects. It has no header or trailer record, and the
    /// rejects of a workbook or a Parquet file come as text.
    pub fn for_corrections(&self, name: &str) -> Read {
        let mut read = self.clone();
        read.copybook.iter_mut().for_each(|options| options.corrections = true);
        if read.parquet.is_some() && format_of(name) != Some("parquet") {
            (read.parquet, read.jsonl) = (None, Some(Default::default()));
        }
        if let Some(sheet) = read.xlsx.take_if(|_| format_of(name) != Some("xlsx")) {
            let dayend_xlsx::ReadOptions { fields, zone, null, date_format, decimal, .. } = sheet;
            let formulas = Some(csv::ReadFormulas::Keep);
            read.csv =
                Some(csv::ReadOptions { fields, zone, null, date_format, decimal, formulas, ..Default::default() });
        }
        read
    }

    /// The `fields` of the format for a file of this name, if that takes types by name alone.
    pub(crate) fn fields_mut(&mut self, name: &str) -> Option<&mut Fields> {
        Some(match self.chosen(name).ok()? {
            Format::Csv => &mut self.csv.get_or_insert_default().fields,
            Format::Jsonl => &mut self.jsonl.get_or_insert_default().fields,
            Format::Json => &mut self.json.get_or_insert_default().fields,
            Format::Xml => &mut self.xml.get_or_insert_default().fields,
            Format::Xlsx => &mut self.xlsx.get_or_insert_default().fields,
            Format::Fixed | Format::Copybook | Format::Parquet | Format::Report => return None,
        })
    }

    /// The format for a file of this name.
    pub fn format(&self, name: &str, files: &Files) -> Result<Box<dyn ReadFormat>> {
        let chosen = self.chosen(name)?;
        let format = match chosen {
            Format::Jsonl => jsonl::reader(&or_default(&self.jsonl)),
            Format::Json => json::reader(&or_default(&self.json)),
            Format::Fixed => fixed::reader(&or_default(&self.fixed)),
            Format::Xml => xml::reader(&or_default(&self.xml)),
            Format::Copybook => dayend_copybook::reader(&or_default(&self.copybook), &mut |path| files.text(path)),
            Format::Xlsx => dayend_xlsx::reader(&or_default(&self.xlsx)),
            Format::Parquet => dayend_parquet::reader(&or_default(&self.parquet)),
            Format::Report => Err(Fault::definition("a report cannot be read")),
            Format::Csv => {
                let mut options = or_default(&self.csv);
                options.separator = options.separator.or_else(|| implied_separator(name));
                csv::reader(&options)
            }
        };
        format.map_err(|fault| fault.under(&[chosen.key()]))
    }
}

impl Write {
    pub fn formats_given(&self) -> Vec<&'static str> {
        self.formats().into_iter().map(Format::key).collect()
    }

    /// The format for a file of this name, and its key.
    pub fn format(&self, name: &str, files: &Files) -> Result<(Box<dyn WriteFormat>, &'static str)> {
        let chosen = choose(&self.formats(), if name == "-" { "standard output.jsonl" } else { name }, "write")?;
        let load = &mut |path: &str| files.text(path);
        let format = match chosen {
            Format::Jsonl => jsonl::writer(&or_default(&self.jsonl)),
            Format::Json => json::writer(&or_default(&self.json)),
            Format::Fixed => fixed::writer(&or_default(&self.fixed)),
            Format::Xml => xml::writer(&or_default(&self.xml)),
            Format::Copybook => dayend_copybook::writer(&or_default(&self.copybook), load),
            Format::Xlsx => dayend_xlsx::writer(&or_default(&self.xlsx)),
            Format::Parquet => dayend_parquet::writer(&or_default(&self.parquet)),
            Format::Report => self
                .report
                .as_ref()
                .map_or_else(|| unreachable!("only its key chooses it"), |it| dayend_report::writer(it, load)),
            Format::Csv => {
                let mut options = or_default(&self.csv);
                options.separator = options.separator.or_else(|| implied_separator(name));
                csv::writer(&options)
            }
        };
        format.map(|format| (format, chosen.key())).map_err(|fault| fault.under(&[chosen.key()]))
    }
}

#[cfg(test)]
mod tests {
    use dayend_yaml::Document;

    use super::*;

    #[test]
    fn a_formats_key_reaches_every_place_that_takes_one() {
        for key in ["csv", "jsonl", "json", "xml"] {
            let document = Document::parse("test", &format!("{{key: {{}}, {key}: {{}}}}")).0.unwrap();
            let lookup: Lookup = document.read().0.unwrap();
            assert_eq!(Lookup::default().with_source(lookup.source()).source().formats_given(), [key]);
            let destination: Destination =
                Document::parse("test", &format!("{key}: {{}}")).0.unwrap().read().0.unwrap();
            assert_eq!(destination.outlet().write.formats_given(), [key]);
            assert!(destination.media_type().is_some());
            assert_eq!(format_of(&format!("a.{}.gz", key.to_uppercase())), Some(key));
        }
    }
}
