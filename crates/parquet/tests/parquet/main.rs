#![cfg(feature = "codec")]

mod foreign;
mod round_trip;

use std::sync::Arc;

use dayend_parquet::{ReadOptions, reader};
use dayend_port::{Hints, Layout, Position};
use dayend_record::{Arena, Batch, Fate, Result, json};

fn survey(file: &[u8]) -> Result<Box<dyn Layout>> {
    reader(&ReadOptions::default())?.survey(Arc::new(file.to_vec()), &Hints::default())
}

fn types(layout: &dyn Layout) -> String {
    layout.schema().fields.iter().map(|field| field.ty.to_string()).collect::<Vec<_>>().join(" ")
}

/// Up to `most` records as JSON, or as their raw line and their problems, and the place after them.
fn read(layout: &dyn Layout, at: Option<&Position>, most: usize) -> Result<(Vec<String>, Position)> {
    let (mut source, mut lines) = (layout.open(at)?, Vec::new());
    loop {
        let arena = Arena::new();
        let mut batch = Batch::new(&arena, layout.schema().len(), Batch::ROWS.min(most - lines.len()));
        source.fill(&mut batch)?;
        if batch.rows.is_empty() {
            return Ok((lines, source.position()));
        }
        for row in &batch.rows {
            assert_eq!(row.origin.record, at.map_or(0, |at| at.records) + lines.len() as u64 + 1);
            let mut line = row.raw.to_vec();
            match &row.fate {
                Fate::Rejected(problems) => {
                    problems.iter().for_each(|problem| line.extend(format!("{problem}\n").bytes()))
                }
                _ => json::write_object(row.values, layout.schema(), &mut line),
            }
            lines.push(String::from_utf8(line).unwrap());
        }
    }
}

fn read_all(file: &[u8]) -> Result<Vec<String>> {
    Ok(read(&*survey(file)?, None, usize::MAX)?.0)
}
