//! Every file format, by its key and by its extensions. A new one is added here, and as a key of `Read` or `Write`.

use std::path::Path;

use dayend_format::fields::Fields;
use dayend_format::{csv, fixed, json, jsonl, xml};
use dayend_port::{ReadFormat, WriteFormat};
use dayend_record::{Fault, Result};

use crate::{Files, Read, Write};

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
    Some(match extension(Packing::of(name).1).as_str() {
        "csv" | "tsv" | "tab" | "psv" | "txt" => "csv",
        "jsonl" | "ndjson" => "jsonl",
        "json" => "json",
        "xml" => "xml",
        "xlsx" | "xlsm" => "xlsx",
        "parquet" => "parquet",
        _ => return None,
    })
}

fn implied_separator(name: &str) -> Option<String> {
    match extension(Packing::of(name).1).as_str() {
        "tsv" | "tab" => Some("\t".to_owned()),
        "psv" => Some("|".to_owned()),
        _ => None,
    }
}

macro_rules! keys_given {
    ($options:expr, $($key:ident),*) => {
        [$($options.$key.as_ref().map(|_| stringify!($key))),*].into_iter().flatten().collect()
    };
}

fn choose(given: &[&'static str], name: &str, side: &str) -> Result<&'static str> {
    match given {
        [key] => Ok(key),
        [] => format_of(name).ok_or_else(|| {
            let hint = format!(
                "name it, as with `--set {side}.csv={{}}`, or give a mainframe file's layout with `--copybook FILE`"
            );
            Fault::definition(format!("the name `{name}` does not say what format the file has"))
                .hint(hint)
                .under(&["file"])
        }),
        [first, second, ..] => {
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
        keys_given!(self, csv, jsonl, json, fixed, xml, copybook, xlsx, parquet)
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
            read.csv = Some(csv::ReadOptions { fields, zone, null, date_format, decimal, ..Default::default() });
        }
        read
    }

    /// The `fields` of the format for a file of this name, if that takes types by name alone.
    pub(crate) fn fields_mut(&mut self, name: &str) -> Option<&mut Fields> {
        Some(match choose(&self.formats_given(), name, "read").ok()? {
            "csv" => &mut self.csv.get_or_insert_default().fields,
            "jsonl" => &mut self.jsonl.get_or_insert_default().fields,
            "json" => &mut self.json.get_or_insert_default().fields,
            "xml" => &mut self.xml.get_or_insert_default().fields,
            "xlsx" => &mut self.xlsx.get_or_insert_default().fields,
            _ => return None,
        })
    }

    /// The format for a file of this name.
    pub fn format(&self, name: &str, files: &Files) -> Result<Box<dyn ReadFormat>> {
        let key = choose(&self.formats_given(), name, "read")?;
        let format = match key {
            "jsonl" => jsonl::reader(&or_default(&self.jsonl)),
            "json" => json::reader(&or_default(&self.json)),
            "fixed" => fixed::reader(&or_default(&self.fixed)),
            "xml" => xml::reader(&or_default(&self.xml)),
            "copybook" => dayend_copybook::reader(&or_default(&self.copybook), &mut |path| files.text(path)),
            "xlsx" => dayend_xlsx::reader(&or_default(&self.xlsx)),
            "parquet" => dayend_parquet::reader(&or_default(&self.parquet)),
            _ => {
                let mut options = or_default(&self.csv);
                options.separator = options.separator.or_else(|| implied_separator(name));
                csv::reader(&options)
            }
        };
        format.map_err(|fault| fault.under(&[key]))
    }
}

impl Write {
    pub fn formats_given(&self) -> Vec<&'static str> {
        keys_given!(self, csv, jsonl, json, fixed, xml, copybook, xlsx, parquet, report)
    }

    /// The format for a file of this name, and its key.
    pub fn format(&self, name: &str, files: &Files) -> Result<(Box<dyn WriteFormat>, &'static str)> {
        let key = choose(&self.formats_given(), if name == "-" { "standard output.jsonl" } else { name }, "write")?;
        let load = &mut |path: &str| files.text(path);
        let format = match key {
            "jsonl" => jsonl::writer(&or_default(&self.jsonl)),
            "json" => json::writer(&or_default(&self.json)),
            "fixed" => fixed::writer(&or_default(&self.fixed)),
            "xml" => xml::writer(&or_default(&self.xml)),
            "copybook" => dayend_copybook::writer(&or_default(&self.copybook), load),
            "xlsx" => dayend_xlsx::writer(&or_default(&self.xlsx)),
            "parquet" => dayend_parquet::writer(&or_default(&self.parquet)),
            "report" => self
                .report
                .as_ref()
                .map_or_else(|| unreachable!("only its key chooses it"), |it| dayend_report::writer(it, load)),
            _ => {
                let mut options = or_default(&self.csv);
                options.separator = options.separator.or_else(|| implied_separator(name));
                csv::writer(&options)
            }
        };
        format.map(|format| (format, key)).map_err(|fault| fault.under(&[key]))
    }
}
