#![cfg(feature = "codec")]

mod reading;
mod round_trip;

use std::io::{Cursor, Read};
use std::sync::Arc;

use dayend_port::{Hints, Layout, Position};
use dayend_record::{Arena, Batch, Fate, Result};

/// `options` is JSON.
fn survey(file: &[u8], options: &str, hints: &Hints) -> Result<Box<dyn Layout>> {
    dayend_xlsx::reader(&serde_json::from_str(options).unwrap())?.survey(Arc::new(file.to_vec()), hints)
}

/// Up to `most` records, as their values or as their raw line and first problem, and the place after them.
fn read(layout: &dyn Layout, at: Option<&Position>, most: usize) -> Result<(Vec<String>, Position)> {
    let (mut source, mut records, arena) = (layout.open(at)?, Vec::new(), Arena::new());
    while records.len() < most {
        let mut batch = Batch::new(&arena, layout.schema().len(), 1);
        source.fill(&mut batch)?;
        let Some(row) = batch.rows.first() else { break };
        records.push(match &row.fate {
            Fate::Rejected(problems) => {
                format!("row {}: {}{}", row.origin.line, str::from_utf8(row.raw).unwrap(), problems[0])
            }
            _ => row.values.iter().map(ToString::to_string).collect::<Vec<_>>().join("|"),
        });
    }
    Ok((records, source.position()))
}

/// The fields and then the records, or else the fault.
fn show(file: &[u8], options: &str) -> String {
    let shown = survey(file, options, &Hints::default()).and_then(|layout| {
        let fields: Vec<_> =
            layout.schema().fields.iter().map(|field| format!("{} {}", field.name, field.ty)).collect();
        Ok([vec![fields.join("|")], read(&*layout, None, usize::MAX)?.0].concat().join("\n"))
    });
    shown.unwrap_or_else(|fault| fault.to_string())
}

fn parts(file: &[u8]) -> Vec<(String, Vec<u8>)> {
    let mut archive = zip::ZipArchive::new(Cursor::new(file)).unwrap();
    let part = |index| {
        let (mut part, mut bytes) = (archive.by_index(index).unwrap(), Vec::new());
        part.read_to_end(&mut bytes).unwrap();
        (String::from_utf8_lossy(part.name_raw()).into_owned(), bytes)
    };
    (0..zip::ZipArchive::new(Cursor::new(file)).unwrap().len()).map(part).collect()
}
