mod column;
mod file;
mod meaning;
mod pages;
mod plan;
mod source;
mod thrift;

use std::collections::BTreeSet;
use std::sync::Arc;

use dayend_port::{Content, Hints, Layout, Position, ReadFormat, Source};
use dayend_record::{Fault, Result, Schema, quote};
use parquet::basic::Compression;
use parquet::file::metadata::ParquetMetaData;

use file::{damaged, guard, read_footer};
use source::ParquetSource;

pub struct ParquetReader;

struct Plan {
    /// One for each field of the schema.
    nodes: Vec<plan::Node>,
    schema: Schema,
}

struct ParquetLayout {
    content: Arc<dyn Content>,
    plan: Arc<Plan>,
    records: u64,
    facts: Vec<(String, String)>,
}

impl ReadFormat for ParquetReader {
    fn declared_schema(&self) -> Option<Schema> {
        None
    }

    fn survey(&self, content: Arc<dyn Content>, _: &Hints) -> Result<Box<dyn Layout>> {
        guard(|| {
            let footer = read_footer(&*content)?;
            let (nodes, schema) = plan::plan(footer.file_metadata().schema())?;
            let (records, facts) = (count_records(&footer)?, describe(&footer)?);
            Ok(Box::new(ParquetLayout { content, plan: Arc::new(Plan { nodes, schema }), records, facts }) as _)
        })
    }
}

fn count_records(footer: &ParquetMetaData) -> Result<u64> {
    let mut groups = footer.row_groups().iter();
    let counted = groups.try_fold(0u64, |sum, group| sum.checked_add(group.num_rows().try_into().ok()?));
    let stated = footer.file_metadata().num_rows();
    let has_columns = footer.file_metadata().schema_descr().num_columns() > 0;
    let agreed = counted.filter(|counted| Ok(*counted) == stated.try_into() && (has_columns || stated == 0));
    agreed.ok_or_else(|| damaged(format!("it states {stated} records, and its row groups do not hold that many")))
}

/// Also refuses, before the first record, what would stop the reading halfway.
fn describe(footer: &ParquetMetaData) -> Result<Vec<(String, String)>> {
    let mut compressions = BTreeSet::new();
    for chunk in footer.row_groups().iter().flat_map(|group| group.columns()) {
        let unread = |what: &str| {
            Fault::failed(format!("column {} {what}, which Dayend does not read", quote(&chunk.column_path().string())))
        };
        let other = |name| unread(&format!("is compressed with {name}")).hint("ask for snappy, zstd, gzip or lz4");
        compressions.insert(match chunk.compression() {
            _ if chunk.file_path().is_some_and(|path| !path.is_empty()) => return Err(unread("lies in another file")),
            Compression::UNCOMPRESSED => "none",
            Compression::SNAPPY => "snappy",
            Compression::GZIP(_) => "gzip",
            Compression::ZSTD(_) => "zstd",
            Compression::LZ4 | Compression::LZ4_RAW => "lz4",
            Compression::BROTLI(_) => return Err(other("Brotli")),
            Compression::LZO => return Err(other("LZO")),
        });
    }
    let facts = [
        ("format", "Parquet".to_string()),
        ("written by", footer.file_metadata().created_by().map(quote).unwrap_or_default()),
        ("row groups", footer.num_row_groups().to_string()),
        ("compression", Vec::from_iter(compressions).join(", ")),
    ];
    Ok(facts.into_iter().filter(|(_, fact)| !fact.is_empty()).map(|(label, fact)| (label.into(), fact)).collect())
}

impl Layout for ParquetLayout {
    fn schema(&self) -> &Schema {
        &self.plan.schema
    }

    fn describe(&self) -> Vec<(String, String)> {
        self.facts.clone()
    }

    fn stated_records(&self) -> Option<u64> {
        Some(self.records)
    }

    fn open(&self, at: Option<&Position>) -> Result<Box<dyn Source>> {
        let (content, records) = (self.content.clone(), at.map_or(0, |at| at.records));
        let source = guard(|| ParquetSource::new(content, self.plan.clone(), read_footer(&*self.content)?, records));
        Ok(Box::new(source?))
    }
}
